//! Clients of S3, Google Cloud Storage and Azure Blob Storage, set up by the environment.
//!
//! This crate is internal, and its interface may change in any release.

#[cfg(feature = "client")]
mod client;

use std::path::Path;

#[cfg(feature = "client")]
pub use client::{Buckets, EncodedKeys, Settings, check_conditional_writes, create, plain};
use tablegate_core::{Error, Result};

/// A kind of object store.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Service {
    /// Amazon S3, or a server that speaks its protocol.
    S3,
    /// Google Cloud Storage.
    Google,
    /// Azure Blob Storage, whose buckets are called containers.
    Azure,
}

impl Service {
    /// What its URLs start with, before `://`.
    pub fn scheme(self) -> &'static str {
        match self {
            Self::S3 => "s3",
            Self::Google => "gs",
            Self::Azure => "az",
        }
    }

    /// What the names of its environment variables start with.
    fn prefix(self) -> &'static str {
        match self {
            Self::S3 => "AWS_",
            Self::Google => "GOOGLE_",
            Self::Azure => "AZURE_",
        }
    }
}

/// A URL such as `gs://bucket/key`, in its parts. No character of it is escaped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ObjectUrl<'a> {
    /// Where the bucket is.
    pub service: Service,
    /// The bucket's name.
    pub bucket: &'a str,
    /// An object's key or a prefix, which may be empty.
    pub key: &'a str,
}

impl<'a> ObjectUrl<'a> {
    /// The parts of a path, if it is a URL of an object store.
    pub fn parse(path: &'a Path) -> Option<Self> {
        let (scheme, rest) = path.to_str()?.split_once("://")?;
        let services = [Service::S3, Service::Google, Service::Azure];
        let service = services.into_iter().find(|it| it.scheme() == scheme)?;
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        Some(Self { service, bucket, key })
    }

    /// The URL of its bucket, with no slash at the end.
    pub fn root(&self) -> String {
        format!("{}://{}", self.service.scheme(), self.bucket)
    }

    /// Checks it without showing it, since a wrong one may hold a password.
    pub fn check(&self) -> Result<()> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b".-_${}".contains(&byte);
        if !self.bucket.is_empty() && self.bucket.bytes().all(is_allowed) {
            return Ok(());
        }
        let (scheme, prefix) = (self.service.scheme(), self.service.prefix());
        Err(Error::project(format!(
            "the URL must start with a bucket's name: `{scheme}://bucket/key`"
        ))
        .with_help(format!(
            "keys and the endpoint come from the `{prefix}*` environment variables"
        )))
    }
}
