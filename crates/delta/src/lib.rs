//! Delta Lake as a source and a sink of Tablegate.
//!
//! The settings exist in every build, so that every build reads the same project files. Using them
//! needs the cargo feature `client`.
#![cfg_attr(not(feature = "client"), allow(unused))]

#[cfg(feature = "client")]
mod client;

use std::fmt;
use std::path::Path;

use serde::Deserialize;
use tablegate_connector_api::{
    DeliveryRequest, Location, SinkConnector, SourceConnector, SourceContext, SourceTable,
};
use tablegate_core::{Mode, Result};

/// The result of a call that needs `client`, or an error in a build without it.
macro_rules! with_client {
    ($call:expr) => {{
        #[cfg(feature = "client")]
        let result = $call;
        #[cfg(not(feature = "client"))]
        let result =
            Err(tablegate_core::Error::project("this build lacks the cargo feature `delta`")
                .with_help("build with `--features delta`"));
        result
    }};
}

/// A Delta table in a folder or a bucket.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// The folder of a Delta table, or its `s3://`, `gs://` or `az://` URL.
    path: String,
}

impl Source {
    /// The table whose `_delta_log` is in this folder.
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into() }
    }
}

impl SourceConnector for Source {
    fn validate(&self) -> Result<()> {
        with_client!(client::check(&self.path))
    }

    fn location(&self, _: &Path) -> Option<Location> {
        Some(Location::Path(self.path.clone()))
    }

    fn open(&self, context: &SourceContext<'_>) -> Result<Box<dyn SourceTable>> {
        with_client!(client::open(&self.path, context.base()))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the Delta table {}", self.path)
    }
}

/// A Delta table to write to.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Sink {
    /// The folder of a Delta table, or its `s3://`, `gs://` or `az://` URL.
    path: String,
    /// Whether the table is replaced or appended to.
    mode: Option<Mode>,
}

impl Sink {
    /// Replaces the rows of the table in a folder or a bucket, and creates it if need be.
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), mode: None }
    }

    /// Adds only the rows that the table has not been sent.
    #[must_use]
    pub fn append(self) -> Self {
        Self { mode: Some(Mode::Append), ..self }
    }
}

impl SinkConnector for Sink {
    fn validate(&self) -> Result<()> {
        with_client!(client::check(&self.path))
    }

    fn location(&self, _: &Path) -> Option<Location> {
        Some(Location::Path(self.path.clone()))
    }

    fn appends(&self) -> bool {
        self.mode == Some(Mode::Append)
    }

    fn deliver(&self, request: &DeliveryRequest<'_>) -> Result<()> {
        with_client!(client::deliver(&self.path, request, self.appends()))
    }
}

impl fmt::Display for Sink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the Delta table {}", self.path)
    }
}
