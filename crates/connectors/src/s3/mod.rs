//! From an `s3://` URL to the objects that it means, by the rules of paths on a disk.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use tablegate_core::{Error, Result, expand_variables};
use tablegate_store::s3::{self, Object};

use crate::file::{SourceFile, unreadable};
use crate::paths::{is_delta, is_passed_over};

/// The URL that a path is once its variables are resolved, unless it is not on S3.
pub(crate) fn url(written: &str) -> Result<Option<PathBuf>> {
    let url = Some(PathBuf::from(expand_variables(written)?)).filter(|path| s3::is_url(path));
    url.as_deref().map(s3::check_url).transpose()?;
    Ok(url)
}

/// The object at a URL, those below it or those that it matches as a glob, sorted.
pub(crate) fn list(url: &Path) -> Result<Vec<SourceFile>> {
    let failed = |error: io::Error| unreadable(url.display(), &error);
    let bucket = s3::bucket(url).map_err(failed)?;
    let text = url.to_string_lossy();
    if !text.ends_with('/') && text.matches('/').count() > 2 {
        match bucket.object(url) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            found => return Ok(vec![SourceFile::on_s3(found.map_err(failed)?, url)]),
        }
    }
    let (mut root, mut open) = (&*text, "");
    let mut objects = bucket.objects_below(url).map_err(failed)?;
    if let Some(wild) = text.find(['*', '?', '[']).filter(|_| objects.is_empty()) {
        (root, open) = text.split_at(text[..wild].rfind('/').map_or(0, |slash| slash + 1));
        objects = bucket.objects_below(root.as_ref()).map_err(failed)?;
    }
    let root = Path::new(root);
    // A folder that has been emptied is not there at all.
    if objects.is_empty() && open.is_empty() && !text.ends_with('/') {
        return Err(Error::input(format!("there is no file at `{text}`")));
    }
    let mut files = matching(&objects, root, open.trim_end_matches('/'))?;
    files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(files.into_iter().map(|object| SourceFile::on_s3(object.clone(), root)).collect())
}

/// The objects that a glob below `root` matches, or whose folders it does.
fn matching<'a>(objects: &'a [Object], root: &Path, glob: &str) -> Result<Vec<&'a Object>> {
    let pattern = Pattern::new(glob).map_err(|error| {
        Error::input(format!("`{}` is not a valid glob: {}", root.join(glob).display(), error.msg))
    })?;
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let spelt = glob.split('/').filter(|part| is_passed_over(part));
    let spelt: Vec<_> = spelt.filter_map(|part| Pattern::new(part).ok()).collect();
    let is_meant = |part: &str| !is_passed_over(part) || spelt.iter().any(|it| it.matches(part));

    let folders: HashSet<_> = objects.iter().flat_map(|it| it.path.ancestors().skip(1)).collect();
    let is_matched = |object: &&Object| {
        let below = object.path.strip_prefix(root).unwrap_or(&object.path);
        // Consoles stand an empty object in for a folder.
        let is_folder = object.bytes == 0 && below.extension().is_none();
        !is_folder
            && below.iter().all(|part| is_meant(&part.to_string_lossy()))
            && below.ancestors().any(|path| pattern.matches_path_with(path, options))
    };
    let files: Vec<_> = objects.iter().filter(is_matched).collect();
    let mut above = files.iter().flat_map(|file| file.path.ancestors().skip(1));
    match above.find(|folder| folders.contains(&*folder.join("_delta_log"))) {
        Some(table) => Err(is_delta(table)),
        None => Ok(files),
    }
}
