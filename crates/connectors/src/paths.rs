//! From a path as it was written to the files that it means.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use glob::Pattern;
use tablegate_connector_api::paths::local;
pub(crate) use tablegate_connector_api::paths::resolve;
use tablegate_core::{Error, Result, expand_variables, expand_variables_with};
use tablegate_store::internal::remote;

use crate::file::{SourceFile, unreadable};

pub(crate) fn percent_decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Checks a path of files, which may also be in a bucket, with no look at the environment.
pub(crate) fn check(written: &str) -> Result<()> {
    match remote::is_url(written.as_ref()) {
        true => remote::check_url(written.as_ref()).map(drop),
        false => local(written).map(drop),
    }
}

/// The files at a path, in a folder or matched by a glob, sorted.
pub(crate) fn list(written: &str, base: &Path) -> Result<Vec<SourceFile>> {
    if let Some(url) = crate::remote::url(written)? {
        return crate::remote::list(&url);
    }
    let path = resolve(written, base)?;
    if path.try_exists().unwrap_or(true) {
        return list_at(&path);
    }
    let is_one_variable = written.starts_with("${") && written.find('}') == Some(written.len() - 1);
    let quote = if is_one_variable { str::to_owned } else { Pattern::escape };
    let pattern = PathBuf::from(local(&expand_variables_with(&local(written)?, quote)?)?);
    let plain = PathBuf::from(local(&expand_variables(&local(written)?)?)?);
    let is_fixed =
        |(part, plain): &(&OsStr, &OsStr)| **part == *Pattern::escape(&plain.to_string_lossy());
    let fixed: PathBuf =
        pattern.iter().zip(&plain).take_while(is_fixed).map(|(_, it)| it).collect();
    let open: PathBuf = pattern.iter().skip(fixed.iter().count()).collect();
    let root = std::path::absolute(Path::new(".").join(base).join(&fixed)).ok();
    let Some(root) = root.filter(|root| root.is_dir()) else {
        return Err(Error::input(format!("there is no file at `{written}`")));
    };
    let pattern = Path::new(&Pattern::escape(&root.to_string_lossy())).join(&open);
    let matches = glob::glob(&pattern.to_string_lossy()).map_err(|error| {
        Error::input(format!("`{written}` is neither a file nor a valid glob: {}", error.msg))
    })?;

    // A glob means a name that is otherwise passed over if it spells that: `.*`, `*.tmp`.
    let spelt = open.iter().filter_map(OsStr::to_str).filter(|part| is_passed_over(part));
    let spelt: Vec<_> = spelt.filter_map(|part| Pattern::new(part).ok()).collect();
    let is_meant = |part: &str| !is_passed_over(part) || spelt.iter().any(|it| it.matches(part));
    let mut files = Vec::new();
    for found in matches {
        let found = found.map_err(|error| unreadable(error.path().display(), error.error()))?;
        let below = found.strip_prefix(&root).unwrap_or(&found);
        if below.iter().all(|part| is_meant(&part.to_string_lossy())) {
            files.extend(files_at(&base.join(&fixed).join(below))?);
        }
    }
    files.sort();
    files.dedup();
    named(files, &base.join(fixed))
}

/// A file itself, or the files below a folder, sorted.
pub(crate) fn list_at(path: &Path) -> Result<Vec<SourceFile>> {
    named(files_at(path)?, path)
}

fn named(files: Vec<PathBuf>, root: &Path) -> Result<Vec<SourceFile>> {
    let folders = files.iter().flat_map(|file| file.ancestors().skip(1)).chain([root]);
    let folders: BTreeSet<_> = folders.filter(|folder| folder.starts_with(root)).collect();
    // Its files include rows that were deleted.
    if let Some(table) = folders.iter().find(|folder| folder.join("_delta_log").is_dir()) {
        return Err(is_delta(table));
    }
    Ok(files.iter().map(|file| SourceFile::new(file.clone(), root)).collect())
}

pub(crate) fn is_delta(table: &Path) -> Error {
    Error::project(format!("{} is a Delta table", table.display()))
        .with_help("give its folder as `path`, with `format: delta`")
}

/// Whether a name is hidden, a writer's own note, or that of a file still being written.
pub(crate) fn is_passed_over(name: &str) -> bool {
    let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
    name.starts_with('.')
        || name.starts_with("~$")
        || name.starts_with('_') && !name.contains('=')
        || ["tmp", "part", "crdownload"].iter().any(|known| known.eq_ignore_ascii_case(ending))
}

fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in entries(path)? {
        if !is_passed_over(&entry.file_name().unwrap_or_default().to_string_lossy()) {
            files.extend(files_at(&entry)?);
        }
    }
    Ok(files)
}

/// What a folder holds directly, sorted.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let read = || -> io::Result<Vec<_>> { folder.read_dir()?.map(|e| Ok(e?.path())).collect() };
    let mut entries = read().map_err(|error| unreadable(folder.display(), &error))?;
    entries.sort();
    Ok(entries)
}
