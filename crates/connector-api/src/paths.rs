//! Local paths as a project file has them.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use tablegate_core::{Error, Result, expand_variables};

/// The path that a `file://` URL means. What is not a URL is a path already. An empty path and any
/// other URL are errors.
pub fn local(text: &str) -> Result<String> {
    let is_scheme = |name: &str| name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'+');
    match text.split_once("://").filter(|(scheme, _)| is_scheme(scheme)) {
        None if text.is_empty() => Err(Error::project("the path is empty").about("path")),
        None => Ok(text.to_owned()),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("file") => {
            let path = rest.strip_prefix("localhost").filter(|path| path.starts_with('/'));
            local(&percent_decode_str(path.unwrap_or(rest)).decode_utf8_lossy())
        }
        // The rest of a URL may hold a password.
        Some((scheme, _)) => Err(Error::project(format!("`{scheme}://` URLs are not supported"))
            .with_help("give a local path, or a `file://`, `s3://`, `gs://` or `az://` URL")),
    }
}

/// The path with its variables and URL resolved, and no meaning given to glob characters.
pub fn resolve(written: &str, base: &Path) -> Result<PathBuf> {
    Ok(base.join(local(&expand_variables(&local(written)?)?)?))
}
