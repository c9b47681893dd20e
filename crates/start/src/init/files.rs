//! Which files make which tables.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use chrono::NaiveDate;
use indexmap::{IndexMap, IndexSet};
use tablegate_connectors::{FileSource, Format};
use tablegate_core::{Code, Error, ErrorKind, Result, names};
use tablegate_store::internal::remote;

use super::{reading, words};
use crate::draft::Draft;
use crate::paths::{self, literal};

const COMPRESSIONS: &str = "gz zst zstd";
const FORMATS: &str = "csv tsv parquet jsonl ndjson json xlsx";
/// Endings that tell no format, and are taken for delimited text when a user names the file.
const DELIMITED: &str = "txt tab psv dat";
/// Names that say nothing of a table, so that its folder's is better.
const UNTELLING: &str = "part data export file chunk batch output snappy zstd gz c";

/// The files of one table.
pub(super) struct Group {
    /// A path or a glob, as the project spells it.
    pub(super) path: String,
    pub(super) files: usize,
    /// Whether it is a glob of files whose paths differ in a date.
    pub(super) is_dated: bool,
    /// Names for it, the best first.
    pub(super) names: Vec<String>,
}

struct Found {
    /// Relative to the project's folder.
    path: String,
    /// The folder or the glob that it was found in.
    within: Option<usize>,
    /// How many of the path's first parts the user spelt out.
    spelt: usize,
    columns: BTreeSet<String>,
}

/// A name's stem, and the ending that tells its format, in lower case.
fn split(path: &str) -> (&str, String) {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_packed = |ending: &str| words::is_listed(&ending.to_lowercase(), COMPRESSIONS);
    let name = name.rsplit_once('.').filter(|it| is_packed(it.1)).map_or(name, |it| it.0);
    let (stem, ending) = name.rsplit_once('.').unwrap_or((name, ""));
    (stem, ending.to_lowercase())
}

pub(super) fn ending(path: &str) -> String {
    split(path).1
}

pub(super) fn needs_format(path: &str) -> bool {
    !words::is_listed(&ending(path), FORMATS)
}

pub(super) fn groups(
    data: &[PathBuf],
    given: &FileSource,
    folder: &Path,
    draft: &mut Draft,
) -> Result<Vec<Group>> {
    let found = find(data, given, folder, draft)?;
    let mut families: IndexMap<_, Vec<&Found>> = IndexMap::new();
    for files in found.chunk_by(|a, b| a.within == b.within) {
        // Two lists of `id` and `name` are alike, and yet no parts of one table.
        let are_parts = files[0].within.is_some()
            && files[0].columns.len() > 2
            && files.iter().all(|file| file.columns == files[0].columns);
        for file in files {
            let kin = if are_parts { Ok(file.within) } else { Err(shape(&file.path)) };
            families.entry((kin, ending(&file.path), &file.columns)).or_default().push(file);
        }
    }

    let mut groups = Vec::new();
    for files in families.values() {
        let paths: Vec<&str> = files.iter().map(|file| file.path.as_str()).collect();
        let is_partition =
            files[0].within.is_some() && paths[0].split('/').rev().skip(1).any(is_hive);
        let globs = [("*", true), ("*", false), ("[0-9]*", false)].into_iter();
        let next = (paths.len() == 1).then(|| next_in_series(files[0])).flatten();
        let series: Vec<&str> = paths.iter().copied().chain(next.as_deref()).collect();
        let mut globs = globs.filter(|_| series.len() > 1 || is_partition);
        let exact = globs.find_map(|(wildcard, hive)| {
            let (glob, told) = glob(&series, wildcard, hive)?;
            let matched = list(&glob, folder).ok()?;
            (BTreeSet::from_iter(matched.iter().map(String::as_str))
                == paths.iter().copied().collect())
            .then(|| Group {
                is_dated: !has_date(&glob) && paths.iter().all(|path| has_date(path)),
                path: glob,
                files: paths.len(),
                names: table_names(&told, true),
            })
        });
        if exact.is_none() && paths.len() > 1 {
            draft.warn(format!(
                "{} and {} more look like parts of one table, but a glob for them would also take \
                 files that were not named, cannot be read or have other columns; each is a table \
                 of its own",
                paths[0],
                paths.len() - 1
            ));
        }
        let alone = |path: &&str| Group {
            path: literal(path),
            files: 1,
            is_dated: false,
            names: table_names(path, files[0].within.is_some()),
        };
        groups.extend(exact.map_or_else(|| paths.iter().map(alone).collect(), |it| vec![it]));
    }
    // A name that two tables want goes to neither.
    let wanted: Vec<_> = groups.iter().flat_map(|it| &it.names).map(|it| names::fold(it)).collect();
    let is_own = |name: &String| wanted.iter().filter(|it| **it == names::fold(name)).count() == 1;
    for group in groups.iter_mut().filter(|group| group.names.iter().any(is_own)) {
        group.names.retain(is_own);
    }
    Ok(groups)
}

/// Every file at a path as the project would spell it, whatever its format.
fn list(path: &str, folder: &Path) -> Result<Vec<String>> {
    let files = FileSource::new(path).format(Format::Csv).list(folder)?;
    let spelt = files.iter().map(|file| file.path().strip_prefix(folder).unwrap_or(file.path()));
    spelt.map(paths::text).collect()
}

fn find(
    data: &[PathBuf],
    settings: &FileSource,
    folder: &Path,
    draft: &mut Draft,
) -> Result<Vec<Found>> {
    let (mut listed, mut seen, mut others) = (Vec::new(), IndexSet::new(), Vec::new());
    for (at, given) in data.iter().enumerate() {
        let path = paths::relative(given, folder)?;
        let spelt = if given.exists() { literal(&path) } else { path.replace("${", "[$]{") };
        let files = list(&spelt, folder)?;
        if files.is_empty() {
            return Err(Error::input(format!("there is no file at `{}`", given.display())));
        }
        let is_named = given.is_file() || remote::is_url(given) && files == [path.as_str()];
        for file in files.into_iter().filter(|file| seen.insert(file.clone())) {
            let spelt = file.split('/').zip(path.split('/')).take_while(|(a, b)| a == b).count();
            match !needs_format(&file) || is_named && words::is_listed(&ending(&file), DELIMITED) {
                true => listed.push((file, (!is_named).then_some(at), spelt)),
                false => others.push(file),
            }
        }
    }
    if !others.is_empty() {
        let more = (others.len() > 3).then(|| format!(" and {} more", others.len() - 3));
        others.truncate(3);
        let (files, more) = (others.join(", "), more.unwrap_or_default());
        draft.warn(format!("left out {files}{more}: the name tells no format that can be read"));
    }

    let (mut found, is_alone) = (Vec::new(), listed.len() == 1);
    for (path, within, spelt) in listed {
        let columns =
            if is_alone { Ok(Vec::new()) } else { reading::header(&path, settings, folder) };
        match columns {
            Ok(columns) => {
                let columns = columns.iter().map(|name| names::fold(name)).collect();
                found.push(Found { path, within, spelt, columns });
            }
            Err(error) if error.kind() != ErrorKind::Input => return Err(error),
            Err(error) if within.is_some() || error.code() == Code::EmptyFile => {
                draft.warn(format!("left out {path}: {}", error.message()));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(found)
}

/// A path like that of tomorrow's file, if a part that the user left open has a date or a serial
/// number: a word that starts with four digits.
fn next_in_series(file: &Found) -> Option<String> {
    let is_serial = |word: &str| word.bytes().take_while(u8::is_ascii_digit).count() >= 4;
    let other = |c: char| c.to_digit(10).and_then(|n| char::from_digit(9 - n, 10)).unwrap_or(c);
    let parts = file.path.split('/').enumerate().map(|(at, part)| {
        let varies = at >= file.spelt && part.split(|c: char| !c.is_alphanumeric()).any(is_serial);
        if varies { part.chars().map(other).collect() } else { part.to_owned() }
    });
    Some(parts.collect::<Vec<_>>().join("/")).filter(|next| *next != file.path)
}

/// Whether a path holds a date such as `2025-01-31` or `20250131`.
fn has_date(path: &str) -> bool {
    let starts = path
        .char_indices()
        .map(|(at, _)| at)
        .filter(|&at| !path[..at].ends_with(|c: char| c.is_ascii_digit()));
    let mut years = starts
        .map(|at| &path[at..])
        .filter(|rest| rest.starts_with("19") || rest.starts_with("20"));
    years.any(|rest| {
        ["%Y-%m-%d", "%Y_%m_%d", "%Y/%m/%d", "%Y%m%d"]
            .iter()
            .any(|pattern| NaiveDate::parse_and_remainder(rest, pattern).is_ok())
    })
}

fn is_hive(folder: &str) -> bool {
    folder.contains('=')
}

/// A path without the dates, numbers, hashes and partition values in it.
fn shape(path: &str) -> Vec<String> {
    let part = |part: &str| {
        let part = part.split('=').next().unwrap_or(part);
        let is_hash = |word: &str| word.len() >= 4 && word.chars().all(|c| c.is_ascii_hexdigit());
        let has_digits = part.contains(|c: char| c.is_ascii_digit());
        let words = part.split(|c: char| !c.is_alphanumeric());
        let words = words.filter(|word| !(has_digits && is_hash(word)));
        words.flat_map(str::chars).filter(|c| !c.is_ascii_digit()).collect()
    };
    path.split('/').map(part).collect()
}

/// A glob that takes these paths and tomorrow's, and the same with nothing for its wildcards.
fn glob(paths: &[&str], wildcard: &str, hive: bool) -> Option<(String, String)> {
    let paths: Vec<Vec<&str>> = paths.iter().map(|path| path.split('/').collect()).collect();
    let depth = paths[0].len();
    if paths.iter().any(|path| path.len() != depth) {
        return None;
    }
    let part = |at: usize| {
        let (names, first): (Vec<_>, _) = (paths.iter().map(|it| it[at]).collect(), paths[0][at]);
        let (start, end) = match first.split_once('=') {
            Some((key, _)) if hive && at + 1 < depth => (&first[..=key.len()], ""),
            _ if names.iter().all(|name| *name == first) => return (literal(first), first.into()),
            _ => shared_ends(&names),
        };
        (format!("{}{wildcard}{}", literal(start), literal(end)), format!("{start}{end}"))
    };
    let (glob, told): (Vec<String>, Vec<String>) = (0..depth).map(part).unzip();
    Some((glob.join("/"), told.join("/")))
}

/// How all names start and end, without the parts of a date or a word that they happen to share.
fn shared_ends<'a>(names: &[&'a str]) -> (&'a str, &'a str) {
    let first = names[0];
    let cuts = || (0..=first.len()).filter(|&at| first.is_char_boundary(at));
    let is_inside_word = |at: usize| {
        first[..at].ends_with(char::is_alphanumeric) && first[at..].starts_with(char::is_alphabetic)
    };
    let in_date = |c: char| c.is_ascii_digit() || "-_.: T".contains(c);
    let start = cuts().rfind(|&at| {
        let run = &first[first[..at].trim_end_matches(in_date).len()..at];
        names.iter().all(|name| name.starts_with(&first[..at]))
            && !is_inside_word(at)
            && !run.contains(|c: char| c.is_ascii_digit())
    });
    let start = start.unwrap_or(0);
    let end = cuts().find(|&at| {
        let end = &first[at..];
        let run = &end[..end.len() - end.trim_start_matches(in_date).len()];
        names.iter().all(|name| name[start..].ends_with(end))
            && !end.starts_with(char::is_alphanumeric)
            && !run.contains(|c: char| c.is_ascii_digit())
    });
    (&first[..start], &first[end.unwrap_or(first.len())..])
}

fn table_names(path: &str, may_use_folder: bool) -> Vec<String> {
    let (stem, ending) = split(path);
    let is_telling = |name: &&str| {
        let words = words::words(name);
        let mut words = words.iter().map(|it| it.trim_matches(|c: char| c.is_ascii_digit()));
        !is_hive(name) && words.any(|word| !word.is_empty() && !words::is_listed(word, UNTELLING))
    };
    let mut folders = path.rsplit('/').skip(1).filter(is_telling);
    let is_part = may_use_folder && (!is_telling(&stem) || stem.starts_with("part-"));
    let name = is_part.then(|| folders.next()).flatten().unwrap_or(stem);
    let inside = folders.next().map(|folder| format!("{folder}_{name}"));
    let names = [Some(name.to_owned()), inside, Some(format!("{name}_{ending}"))];
    names.iter().flatten().map(|name| words::identifier(name)).collect()
}
