//! Postgres and Delta Lake, for Rust programs.
//!
//! The crates `tablegate-postgres` and `tablegate-delta` do the work. These types wrap theirs and
//! are not re-exports, because the check of the public API takes an item that has moved to another
//! crate for one that is gone.

#[cfg(test)]
#[cfg(any(feature = "postgres", feature = "delta"))]
mod tests;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use tablegate_connector_api::{
    self as api, DeliveryRequest, OpenedSource, SinkConnector, SourceConnector, SourceContext,
};
use tablegate_core::Result;

/// The rows of a table, a batch at a time.
pub type Batches = api::Batches;

/// A table, a view or a query in Postgres.
#[derive(Debug, Clone, PartialEq)]
pub struct PostgresSource(tablegate_postgres::Source);

impl PostgresSource {
    /// A table or view, named as in SQL: `orders`, `public.orders` or `"Sales"."Order lines"`.
    pub fn table(url: impl Into<String>, name: impl Into<String>) -> Self {
        Self(tablegate_postgres::Source::table(url, name))
    }

    /// The result of one statement, which runs in a read-only transaction.
    pub fn query(url: impl Into<String>, sql: impl Into<String>) -> Self {
        Self(tablegate_postgres::Source::query(url, sql))
    }

    /// Says that the rows which row-level security hides from the role are meant to be left out.
    /// Without this, a source that a policy applies to gives the warning `unchecked`.
    #[must_use]
    pub fn allow_row_security(self, allow: bool) -> Self {
        Self(self.0.allow_row_security(allow))
    }
}

/// A Delta table in a folder or a bucket.
#[derive(Debug, Clone, PartialEq)]
pub struct DeltaSource(tablegate_delta::Source);

impl DeltaSource {
    /// The table whose `_delta_log` is in this folder.
    pub fn new(path: impl Into<String>) -> Self {
        Self(tablegate_delta::Source::new(path))
    }
}

/// A Postgres table to write to.
#[derive(Debug, Clone, PartialEq)]
pub struct PostgresSink(tablegate_postgres::Sink);

impl PostgresSink {
    /// Replaces the rows of a table, named as in SQL, and creates it if need be.
    pub fn new(url: impl Into<String>, table: impl Into<String>) -> Self {
        Self(tablegate_postgres::Sink::new(url, table))
    }

    /// Adds only the rows that the table has not been sent.
    #[must_use]
    pub fn append(self) -> Self {
        Self(self.0.append())
    }
}

/// A Delta table to write to.
#[derive(Debug, Clone, PartialEq)]
pub struct DeltaSink(tablegate_delta::Sink);

impl DeltaSink {
    /// Replaces the rows of the table in a folder or a bucket, and creates it if need be.
    pub fn new(path: impl Into<String>) -> Self {
        Self(tablegate_delta::Sink::new(path))
    }

    /// Adds only the rows that the table has not been sent.
    #[must_use]
    pub fn append(self) -> Self {
        Self(self.0.append())
    }
}

/// Defines the choice between Postgres and Delta, for sources or for sinks.
macro_rules! either_system {
    ($(#[$doc:meta])* $name:ident($postgres:ty, $delta:ty): $connector:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq)]
        #[non_exhaustive]
        pub enum $name {
            /// Needs the cargo feature `postgres`.
            Postgres($postgres),
            /// Needs the cargo feature `delta`.
            Delta($delta),
        }

        impl $name {
            /// The connector that does its work.
            pub fn connector(&self) -> Arc<dyn $connector> {
                match self {
                    Self::Postgres(settings) => Arc::new(settings.0.clone()),
                    Self::Delta(settings) => Arc::new(settings.0.clone()),
                }
            }

            /// Checks the settings, and that this build can use them. It does not connect.
            pub fn validate(&self) -> Result<()> {
                self.connector().validate()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.connector(), f)
            }
        }

        impl From<$postgres> for $name {
            fn from(settings: $postgres) -> Self {
                Self::Postgres(settings)
            }
        }

        impl From<$delta> for $name {
            fn from(settings: $delta) -> Self {
                Self::Delta(settings)
            }
        }
    };
}
either_system! {
    /// Where in another system a table is read from. It displays with no secret.
    SystemSource(PostgresSource, DeltaSource): SourceConnector
}
either_system! {
    /// Where in another system a table is written to. It displays with no secret.
    SystemSink(PostgresSink, DeltaSink): SinkConnector
}

impl SystemSource {
    /// Finds the table's schema. Paths are relative to `base`.
    ///
    /// Wrong settings are of kind [`Project`](tablegate_core::ErrorKind::Project), and the rest
    /// [`Input`](tablegate_core::ErrorKind::Input).
    pub fn open(&self, base: &Path) -> Result<SystemTable> {
        OpenedSource::open(&*self.connector(), &SourceContext::new(base)).map(SystemTable)
    }
}

/// An opened table of Postgres or Delta Lake.
#[derive(Clone)]
pub struct SystemTable(OpenedSource);

impl SystemTable {
    /// The columns of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    /// Streams the rows of one snapshot. This and the iterator block, so async code calls them
    /// from `spawn_blocking`.
    pub fn read(&self) -> Result<Batches> {
        let (table, columns) = (self.0.clone(), Vec::from_iter(0..self.schema().fields().len()));
        let first = table.read(0, &columns)?;
        let rest = (1..table.partitions()).flat_map(move |partition| {
            table.read(partition, &columns).unwrap_or_else(|it| Box::new([Err(it)].into_iter()))
        });
        Ok(Box::new(first.chain(rest)))
    }
}

impl fmt::Debug for SystemTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SystemTable").field("schema", &self.schema()).finish_non_exhaustive()
    }
}

/// How far a table has grown. Within one epoch it gains rows only at its end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Position {
    epoch: String,
    rows: u64,
}

impl Position {
    /// The end of the first `rows` rows of an epoch.
    pub fn new(epoch: String, rows: u64) -> Self {
        Self { epoch, rows }
    }
}

impl SystemSink {
    /// Brings the destination up to `target` in one transaction of its own. `rows_from(n)` gives
    /// the table's rows from offset `n` to the target.
    ///
    /// Every error but an interruption is of kind [`Delivery`](tablegate_core::ErrorKind::Delivery).
    pub fn deliver(
        &self,
        base: &Path,
        subscriber: &str,
        schema: SchemaRef,
        target: &Position,
        rows_from: &dyn Fn(u64) -> Result<Batches>,
    ) -> Result<()> {
        let target = api::Position::new(subscriber, &target.epoch, target.rows);
        DeliveryRequest::new(base, schema, target, rows_from).send_to(&*self.connector())
    }
}
