//! Objects on S3, named by paths that hold `s3://bucket/key`. Every call blocks. This is not a
//! stable interface.

#[cfg(feature = "s3")]
mod bucket;
#[cfg(feature = "s3")]
mod client;
#[cfg(feature = "s3")]
mod profile;
mod reader;
#[cfg(feature = "s3")]
mod settings;
#[cfg(feature = "s3")]
mod transport;
#[cfg(feature = "s3")]
mod upload;

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tablegate_core::{Error, Result};

pub use self::reader::ObjectReader;
use crate::storage::Storage;

const SCHEME: &str = "s3://";
const NOT_BUILT: &str = "`s3://` needs the cargo feature `s3`, which this build lacks";

/// A bucket. A file that it creates appears, or replaces another, only when it is synced.
pub trait Bucket: Storage {
    /// What is at a path now.
    fn object(&self, path: &Path) -> io::Result<Object>;
    /// The objects whose URLs start with this text. A folder's marker ends in `/`.
    fn objects_starting(&self, prefix: &str) -> io::Result<Vec<Object>>;
    /// The objects at any depth in a folder.
    fn objects_below(&self, folder: &Path) -> io::Result<Vec<Object>> {
        self.objects_starting(&format!("{}/", folder.to_string_lossy().trim_end_matches('/')))
    }
    /// Some of an object's bytes, or an error if it has been replaced.
    fn range(&self, object: &Object, range: Range<u64>) -> io::Result<Bytes>;
}

/// An object at one moment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Object {
    /// Its URL.
    pub path: PathBuf,
    /// Its size.
    pub bytes: u64,
    /// When it was written.
    pub modified: SystemTime,
    /// The server's mark of its content.
    pub e_tag: Option<String>,
}

/// Whether a path names a place on S3.
pub fn is_url(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().starts_with(SCHEME.as_bytes())
}

/// Checks a URL without showing it, since a wrong one may hold a password.
pub fn check_url(url: &Path) -> Result<()> {
    if !cfg!(feature = "s3") {
        return Err(Error::project(NOT_BUILT));
    }
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b".-_${}".contains(&byte);
    match split(url) {
        Some((bucket, _)) if !bucket.is_empty() && bucket.bytes().all(is_allowed) => Ok(()),
        _ => Err(Error::project("an S3 URL must start with a bucket's name: `s3://bucket/key`")
            .with_help("keys and the endpoint come from the `AWS_*` environment variables")),
    }
}

/// The bucket that a URL is in, as the `AWS_*` environment variables and profile lead to it.
pub fn bucket(url: &Path) -> io::Result<Arc<dyn Bucket>> {
    check_url(url).map_err(io::Error::other)?;
    #[cfg(feature = "s3")]
    return Ok(Arc::new(client::Client::of(split(url).unwrap_or_default().0)?));
    #[cfg(not(feature = "s3"))]
    Err(io::Error::other(NOT_BUILT))
}

/// The bucket and the key.
fn split(url: &Path) -> Option<(&str, &str)> {
    let rest = url.to_str()?.strip_prefix(SCHEME)?;
    Some(rest.split_once('/').unwrap_or((rest, "")))
}
