//! From a bucket's URL to the objects that it means, by the rules of paths on a disk.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use tablegate_core::{Error, Result, expand_variables};
use tablegate_store::internal::remote::{self, Object};

use crate::file::{SourceFile, unreadable};
use crate::paths::{is_delta, is_passed_over};

const DELTA_LOG: &str = "_delta_log";

/// The URL that a path is once its variables are resolved, unless it is not in a bucket.
pub(crate) fn url(written: &str) -> Result<Option<PathBuf>> {
    let url = Some(PathBuf::from(expand_variables(written)?)).filter(|path| remote::is_url(path));
    url.as_deref().map(remote::check_url).transpose()?;
    Ok(url)
}

/// The object at a URL, those below it or those that it matches as a glob, sorted.
pub(crate) fn list(url: &Path) -> Result<Vec<SourceFile>> {
    let failed = |error: io::Error| unreadable(url.display(), &error);
    let bucket = remote::bucket(url).map_err(failed)?;
    let text = url.to_string_lossy();
    let wildcard = text.find(['*', '?', '[']);
    let mut exact = None;
    if !text.ends_with('/') && text.matches('/').count() > 2 {
        exact = match bucket.object(url) {
            Ok(object) => Some(object),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            // S3 says this of a missing object to those who may list only some prefixes.
            Err(error) if error.kind() == ErrorKind::PermissionDenied && wildcard.is_some() => None,
            Err(error) => return Err(failed(error)),
        };
    }
    // An empty object may stand for the folder of its name.
    let mut objects = match &exact {
        None => bucket.objects_below(url).map_err(failed)?,
        Some(object) if object.bytes == 0 => {
            if_allowed(bucket.objects_below(url)).map_err(failed)?
        }
        Some(_) => Vec::new(),
    };
    if let Some(object) = exact.filter(|_| objects.is_empty()) {
        return Ok(vec![SourceFile::in_bucket(object, url)]);
    }
    let (mut root, mut glob) = (&*text, "");
    if let Some(wildcard) = wildcard.filter(|_| objects.is_empty()) {
        (root, glob) = text.split_at(text[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
        objects = bucket.objects_starting(&text[..wildcard]).map_err(failed)?;
        // The listing for `table/part-*` leaves out the log that would show a Delta table.
        let is_parquet = |it: &Object| it.path.extension().is_some_and(|it| it == "parquet");
        if wildcard > root.len() && objects.iter().any(is_parquet) {
            let log = bucket.objects_below(&Path::new(root).join(DELTA_LOG));
            objects.extend(if_allowed(log).map_err(failed)?);
        }
    }
    // A folder that has been emptied is not there at all.
    if objects.is_empty() && glob.is_empty() && !text.ends_with('/') {
        return Err(Error::input(format!("there is no file at `{text}`")));
    }
    let mut files = matching(&objects, root, glob.trim_end_matches('/'))?;
    files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(files
        .into_iter()
        .map(|object| SourceFile::in_bucket(object.clone(), root.as_ref()))
        .collect())
}

/// A listing beyond what the source names, which its reader may have no right to.
fn if_allowed(listing: io::Result<Vec<Object>>) -> io::Result<Vec<Object>> {
    match listing {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(Vec::new()),
        other => other,
    }
}

/// The objects that a glob below `root` matches, or whose folders it does.
fn matching<'a>(objects: &'a [Object], root: &str, glob: &str) -> Result<Vec<&'a Object>> {
    let pattern = Pattern::new(glob).map_err(|error| {
        Error::input(format!("`{root}{glob}` is not a valid glob: {}", error.msg))
    })?;
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let spelt = glob.split('/').filter(|part| is_passed_over(part));
    let spelt: Vec<_> = spelt.filter_map(|part| Pattern::new(part).ok()).collect();
    let is_meant = |part: &str| !is_passed_over(part) || spelt.iter().any(|it| it.matches(part));

    let folders: HashSet<_> = objects.iter().flat_map(|it| it.path.ancestors().skip(1)).collect();
    // One slash follows each part of the root, and two follow `s3:`.
    let slashes = root.split('/').filter(|part| !part.is_empty()).count() + 1;
    let is_matched = |object: &&Object| {
        // A key is matched as text, since a path would take `a//b` for `a/b`.
        let url = object.path.to_string_lossy();
        let below = url.splitn(slashes + 1, '/').last().unwrap_or_default();
        // Consoles and Hadoop stand an empty object in for a folder.
        let is_folder = url.ends_with('/')
            || object.bytes == 0
                && (object.path.extension().is_none() || folders.contains(&*object.path));
        let mut ends = below.match_indices('/').map(|(at, _)| at).chain([0, below.len()]);
        !is_folder
            && below.split('/').all(is_meant)
            && ends.any(|end| pattern.matches_with(&below[..end], options))
    };
    let files: Vec<_> = objects.iter().filter(is_matched).collect();
    let mut above = files.iter().flat_map(|file| file.path.ancestors().skip(1));
    match above.find(|folder| folders.contains(&*folder.join(DELTA_LOG))) {
        Some(table) => Err(is_delta(table)),
        None => Ok(files),
    }
}
