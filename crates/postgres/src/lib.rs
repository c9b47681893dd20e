//! Postgres as a source and a sink of Tablegate.
//!
//! The settings exist in every build, so that every build reads the same project files. Using them
//! needs the cargo feature `client`.
#![cfg_attr(not(feature = "client"), allow(unused))]

#[cfg(feature = "client")]
mod client;

use std::any::Any;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tablegate_connector_api::{
    DeliveryRequest, Location, SinkConnector, SourceConnector, SourceContext, SourceTable,
    TableLocation,
};
use tablegate_core::{Mode, Result};

/// The result of a call into `client`, or an error in a build without it.
macro_rules! with_client {
    ($call:expr) => {{
        #[cfg(feature = "client")]
        let result = $call;
        #[cfg(not(feature = "client"))]
        let result =
            Err(tablegate_core::Error::project("this build lacks the cargo feature `postgres`")
                .with_help("build with `--features postgres`"));
        result
    }};
}

/// A connection URL as it was written, which may hold a password.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(transparent)]
struct Secret(String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// A table, a view or a query in Postgres.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(rename = "Postgres"))]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// A Postgres URL. `${VAR}` reads the environment.
    #[cfg_attr(feature = "schemars", schemars(with = "String"))]
    url: Secret,
    /// A table or a view, named as in SQL.
    table: Option<String>,
    /// One statement, in place of `table`.
    query: Option<String>,
    /// The rows that row-level security hides from the role are meant to be left out.
    #[serde(default)]
    allow_row_security: bool,
}

impl Source {
    /// A table or view, named as in SQL: `orders`, `public.orders` or `"Sales"."Order lines"`.
    pub fn table(url: impl Into<String>, name: impl Into<String>) -> Self {
        let (url, table) = (Secret(url.into()), Some(name.into()));
        Self { url, table, query: None, allow_row_security: false }
    }

    /// The result of one statement, which runs in a read-only transaction.
    pub fn query(url: impl Into<String>, sql: impl Into<String>) -> Self {
        let (url, query) = (Secret(url.into()), Some(sql.into()));
        Self { url, table: None, query, allow_row_security: false }
    }

    /// Says that the rows which row-level security hides from the role are meant to be left out.
    #[must_use]
    pub fn allow_row_security(self, allow: bool) -> Self {
        Self { allow_row_security: allow, ..self }
    }
}

impl SourceConnector for Source {
    fn validate(&self) -> Result<()> {
        with_client!(self.check())
    }

    fn location(&self, base: &Path) -> Option<Location> {
        Some(PostgresTable::location(&self.url, self.table.as_ref()?, base))
    }

    fn open(&self, context: &SourceContext<'_>) -> Result<Box<dyn SourceTable>> {
        with_client!(self.prepare(context))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.table {
            Some(name) => write!(f, "the Postgres table {name}"),
            None => f.write_str("a Postgres query"),
        }
    }
}

/// A Postgres table to write to.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Sink {
    /// A Postgres URL. `${VAR}` reads the environment.
    #[cfg_attr(feature = "schemars", schemars(with = "String"))]
    url: Secret,
    /// The Postgres table, named as in SQL.
    to_table: String,
    /// Whether the table is replaced or appended to.
    mode: Option<Mode>,
}

impl Sink {
    /// Replaces the rows of a table, named as in SQL, and creates it if need be.
    pub fn new(url: impl Into<String>, table: impl Into<String>) -> Self {
        Self { url: Secret(url.into()), to_table: table.into(), mode: None }
    }

    /// Adds only the rows that the table has not been sent.
    #[must_use]
    pub fn append(self) -> Self {
        Self { mode: Some(Mode::Append), ..self }
    }
}

impl SinkConnector for Sink {
    fn validate(&self) -> Result<()> {
        with_client!(self.check())
    }

    fn location(&self, base: &Path) -> Option<Location> {
        Some(PostgresTable::location(&self.url, &self.to_table, base))
    }

    fn appends(&self) -> bool {
        self.mode == Some(Mode::Append)
    }

    fn deliver(&self, request: &DeliveryRequest<'_>) -> Result<()> {
        with_client!(self.send(request))
    }
}

impl fmt::Display for Sink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the Postgres table {}", self.to_table)
    }
}

#[derive(Debug)]
struct PostgresTable {
    url: Secret,
    name: String,
    base: PathBuf,
}

impl PostgresTable {
    fn location(url: &Secret, name: &str, base: &Path) -> Location {
        let (url, name, base) = (url.clone(), name.to_owned(), base.to_owned());
        Location::Table(Box::new(Self { url, name, base }))
    }
}

impl TableLocation for PostgresTable {
    fn is_spelled_as(&self, other: &dyn Any) -> bool {
        other.downcast_ref::<Self>().is_some_and(|it| it.url == self.url && it.name == self.name)
    }

    /// If either server cannot be reached, the tables are taken to differ.
    #[cfg(feature = "client")]
    fn is_alias_of(&self, other: &dyn Any) -> bool {
        other.downcast_ref::<Self>().is_some_and(|other| self.is(other).unwrap_or(false))
    }
}
