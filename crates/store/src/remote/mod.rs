//! Objects in buckets, named by paths that hold a URL such as `s3://bucket/key`. Every call blocks.
//! This is not a stable interface.

#[cfg(feature = "s3")]
mod bucket;
#[cfg(feature = "s3")]
mod client;
mod reader;
#[cfg(feature = "s3")]
mod upload;

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
pub use tablegate_cloud::ObjectUrl;
use tablegate_core::{Error, Result};

pub use self::reader::ObjectReader;
use crate::storage::Storage;

const NOT_BUILT: &str =
    "`s3://`, `gs://` and `az://` need the cargo feature `s3`, which this build lacks";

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

/// Whether a path names a place in a bucket.
pub fn is_url(path: &Path) -> bool {
    ObjectUrl::parse(path).is_some()
}

/// Checks a URL without showing it, since a wrong one may hold a password.
pub fn check_url(url: &Path) -> Result<ObjectUrl<'_>> {
    let url = ObjectUrl::parse(url).filter(|_| cfg!(feature = "s3"));
    let url = url.ok_or_else(|| Error::project(NOT_BUILT))?;
    url.check().map(|()| url)
}

/// The bucket that a URL is in, as the environment leads to it.
pub fn bucket(url: &Path) -> io::Result<Arc<dyn Bucket>> {
    let checked = check_url(url).map_err(io::Error::other);
    #[cfg(feature = "s3")]
    return Ok(Arc::new(client::Client::of(checked?)?));
    #[cfg(not(feature = "s3"))]
    checked.and(Err(io::Error::other(NOT_BUILT)))
}
