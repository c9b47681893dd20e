//! Any database with an [ADBC](https://arrow.apache.org/adbc/) driver as a source and a sink of
//! Tablegate.
//!
//! The settings exist in every build, so that every build reads the same project files. Using them
//! needs the cargo feature `client`.
//!
//! ```
//! use tablegate_adbc::Database;
//!
//! let shop = Database::new("sqlite").uri("shop.db");
//! let (orders, clean) = (shop.table("orders"), shop.to_table("clean_orders").append());
//! ```
#![cfg_attr(not(feature = "client"), allow(unused))]

#[cfg(feature = "client")]
mod client;
mod database;
mod names;

use std::any::Any;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tablegate_connector_api::{
    DeliveryRequest, Location, SinkConnector, SourceConnector, SourceContext, SourceTable,
    TableLocation,
};
use tablegate_core::{Error, Mode, Result};

pub use crate::database::{Database, search_python_packages};
use crate::database::{Options, Secret};
use crate::names::TableName;

/// The result of a call into `client`, or an error in a build without it.
macro_rules! with_client {
    ($call:expr) => {{
        #[cfg(feature = "client")]
        let result = $call;
        #[cfg(not(feature = "client"))]
        let result = Err(Error::project("this build lacks the cargo feature `adbc`")
            .with_help("build with `--features adbc`"));
        result
    }};
}

/// Defines settings that start with a database's keys. Flattening would let unknown keys pass.
macro_rules! with_database {
    ($(#[$meta:meta])* $name:ident { $($own:tt)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq, Deserialize)]
        #[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            /// The name of an installed ADBC driver, or the path of its library or manifest.
            driver: String,
            /// The function that starts the driver, if its name is unusual.
            entrypoint: Option<String>,
            /// The database, as its driver names one. `${VAR}` reads the environment.
            #[cfg_attr(feature = "schemars", schemars(with = "Option<String>"))]
            uri: Option<Secret>,
            /// The driver's options for a database, such as `username`. `${VAR}` reads the environment.
            #[serde(default)]
            #[cfg_attr(feature = "schemars", schemars(with = "std::collections::BTreeMap<String, String>"))]
            options: Options,
            $($own)*
        }

        impl $name {
            fn database(&self) -> Database {
                let Self { driver, entrypoint, uri, options, .. } = self.clone();
                Database { driver, entrypoint, uri, options }
            }
        }
    };
}

with_database! {
    /// A table, a view or a query in a database that has an ADBC driver.
    Source {
        /// A table or a view, named as in SQL.
        table: Option<String>,
        /// One `SELECT` in the database's own dialect, in place of `table`.
        query: Option<String>,
    }
}

with_database! {
    /// A table to write to, in a database that has an ADBC driver.
    Sink {
        /// The table, named as in SQL.
        to_table: String,
        /// Whether the table is replaced or appended to.
        mode: Option<Mode>,
    }
}

impl Source {
    fn new(database: &Database, table: Option<String>, query: Option<String>) -> Self {
        let Database { driver, entrypoint, uri, options } = database.clone();
        Self { driver, entrypoint, uri, options, table, query }
    }
}

impl SourceConnector for Source {
    fn validate(&self) -> Result<()> {
        with_client!(match (&self.table, &self.query) {
            (Some(table), None) => TableName::parse(table).map(drop),
            (None, Some(_)) => Ok(()),
            _ => Err(Error::project("an ADBC source takes one of `table` and `query`")),
        })
    }

    fn location(&self, base: &Path) -> Option<Location> {
        DatabaseTable::location(self.database(), self.table.as_ref()?, base)
    }

    fn open(&self, context: &SourceContext<'_>) -> Result<Box<dyn SourceTable>> {
        with_client!(self.validate().and_then(|()| client::open(self, context.base())))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.table {
            Some(name) => write!(f, "the ADBC table {name}"),
            None => f.write_str("an ADBC query"),
        }
    }
}

impl Sink {
    fn new(database: &Database, to_table: String) -> Self {
        let Database { driver, entrypoint, uri, options } = database.clone();
        Self { driver, entrypoint, uri, options, to_table, mode: None }
    }

    /// Adds only the rows that the table has not been sent.
    #[must_use]
    pub fn append(self) -> Self {
        Self { mode: Some(Mode::Append), ..self }
    }
}

impl SinkConnector for Sink {
    fn validate(&self) -> Result<()> {
        with_client!(TableName::parse(&self.to_table).map(drop))
    }

    fn location(&self, base: &Path) -> Option<Location> {
        DatabaseTable::location(self.database(), &self.to_table, base)
    }

    fn appends(&self) -> bool {
        self.mode == Some(Mode::Append)
    }

    fn deliver(&self, request: &DeliveryRequest<'_>) -> Result<()> {
        with_client!(client::deliver(self, request))
    }
}

impl fmt::Display for Sink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the ADBC table {}", self.to_table)
    }
}

#[derive(Debug)]
struct DatabaseTable {
    database: Database,
    name: TableName,
    base: PathBuf,
}

impl DatabaseTable {
    fn location(database: Database, name: &str, base: &Path) -> Option<Location> {
        let (name, base) = (TableName::parse(name).ok()?, base.to_owned());
        Some(Location::Table(Box::new(Self { database, name, base })))
    }
}

impl TableLocation for DatabaseTable {
    fn is_spelled_as(&self, other: &dyn Any) -> bool {
        let other = other.downcast_ref::<Self>();
        other.is_some_and(|it| it.database == self.database && it.name == self.name)
    }

    /// If the database cannot be reached, the tables are taken to differ.
    #[cfg(feature = "client")]
    fn is_alias_of(&self, other: &dyn Any) -> bool {
        other.downcast_ref().is_some_and(|other| client::are_one(self, other).unwrap_or(false))
    }
}
