//! Paths as a project file spells them.

use std::path::{Component, Path, PathBuf};

use tablegate_core::{Error, Result};
use tablegate_store::internal::remote;

/// From the project's `folder`, which is absolute, to a path as the user gave it.
pub(super) fn relative(path: &Path, folder: &Path) -> Result<String> {
    if remote::is_url(path) {
        return text(path);
    }
    let failed = |error| Error::input(format!("cannot read {}: {error}", path.display()));
    let path = std::path::absolute(path).map_err(failed)?;
    let parts: PathBuf = match path.strip_prefix(folder) {
        Ok(below) if below.iter().all(|part| part != "..") => below.into(),
        // `..` leads out of the real folder, and not out of a link to it.
        _ => {
            let folder = folder.canonicalize().map_err(failed)?;
            let path = resolved(&path);
            let shared = folder.iter().zip(&path).take_while(|(a, b)| a == b).count();
            let up = folder.components().skip(shared).map(|_| Component::ParentDir);
            up.chain(path.components().skip(shared)).collect()
        }
    };
    let parts = parts.iter().map(|part| text(part.as_ref())).collect::<Result<Vec<_>>>()?;
    Ok(if parts.is_empty() { ".".into() } else { parts.join("/") })
}

/// With the links in its folders followed. The last part keeps its name, which may be a link to
/// the newest export, and so does whatever does not exist, such as a glob.
fn resolved(path: &Path) -> PathBuf {
    let real = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().skip(1).find_map(real).unwrap_or(path.into())
}

pub(super) fn text(path: &Path) -> Result<String> {
    path.to_str().map(str::to_owned).ok_or_else(|| {
        Error::input(format!("the name of {} is not UTF-8", path.display()))
            .with_help("rename it, since a project file could not spell it")
    })
}

/// Spelt so that nothing in it is a wildcard or a variable.
pub(super) fn literal(path: &str) -> String {
    glob::Pattern::escape(path).replace("${", "[$]{")
}
