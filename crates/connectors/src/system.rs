//! Tables that live in other systems: Postgres and Delta Lake.
//!
//! The settings exist in every build. What connects needs the cargo feature of the system's name.
#![cfg_attr(not(all(feature = "postgres", feature = "delta")), allow(unused))]

mod address;
mod convert;
mod delivery;
#[cfg(any(feature = "postgres", feature = "delta"))]
mod runtime;
mod sink;
#[cfg(test)]
#[cfg(any(feature = "postgres", feature = "delta"))]
mod tests;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tablegate_core::{Error, Result, Warning};

pub use address::Address;
pub(crate) use address::PostgresTable;
pub(crate) use convert::{cast_exactly, in_column};
pub(crate) use delivery::{Delivery, Start, fingerprint};
pub use delivery::{HeldPosition, Position, Resume};
#[cfg(any(feature = "postgres", feature = "delta"))]
pub(crate) use runtime::Runtime;
pub use sink::{DeltaSink, PostgresSink, SystemSink};

/// The rows of a table, a batch at a time.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// The batches that a function gives, up to its first error.
pub(crate) fn batches(
    next: impl FnMut() -> Result<Option<RecordBatch>> + Send + 'static,
) -> Batches {
    let mut open = Some(next);
    Box::new(std::iter::from_fn(move || {
        let batch = open.as_mut()?().transpose();
        open.take_if(|_| !matches!(batch, Some(Ok(_))));
        batch
    }))
}

/// A connection URL as it was written, which may hold a password.
#[derive(Clone, PartialEq)]
pub(crate) struct Secret(pub(crate) String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// A table, a view or a query in Postgres.
#[derive(Debug, Clone, PartialEq)]
pub struct PostgresSource {
    pub(crate) url: Secret,
    pub(crate) selection: Selection,
    pub(crate) allows_row_security: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Selection {
    Table(String),
    Query(String),
}

impl PostgresSource {
    /// A table or view, named as in SQL: `orders`, `public.orders` or `"Sales"."Order lines"`.
    pub fn table(url: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            url: Secret(url.into()),
            selection: Selection::Table(name.into()),
            allows_row_security: false,
        }
    }

    /// The result of one statement, which runs in a read-only transaction.
    pub fn query(url: impl Into<String>, sql: impl Into<String>) -> Self {
        Self {
            url: Secret(url.into()),
            selection: Selection::Query(sql.into()),
            allows_row_security: false,
        }
    }

    /// Says that the rows which row-level security hides from the role are meant to be left out.
    /// Without this, a source that a policy applies to gives the warning `unchecked`.
    #[must_use]
    pub fn allow_row_security(self, allow: bool) -> Self {
        Self { allows_row_security: allow, ..self }
    }
}

/// A Delta table in a local folder.
#[derive(Debug, Clone, PartialEq)]
pub struct DeltaSource {
    pub(crate) path: String,
}

impl DeltaSource {
    /// The table whose `_delta_log` is in this folder.
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into() }
    }
}

/// Where in another system a table is read from. It displays with no secret.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum SystemSource {
    /// Needs the cargo feature `postgres`.
    Postgres(PostgresSource),
    /// Needs the cargo feature `delta`.
    Delta(DeltaSource),
}

impl SystemSource {
    /// Checks the settings, and that this build can use them. It does not connect.
    pub fn validate(&self) -> Result<()> {
        match self {
            #[cfg(feature = "postgres")]
            Self::Postgres(source) => source.validate(),
            #[cfg(feature = "delta")]
            Self::Delta(source) => crate::delta::validate(&source.path),
            #[allow(unreachable_patterns)]
            _ => Err(lacking(matches!(self, Self::Postgres(_)))),
        }
    }

    /// Finds the table's schema. Paths are relative to `base`.
    ///
    /// Wrong settings are of kind [`Project`](tablegate_core::ErrorKind::Project), and the rest
    /// [`Input`](tablegate_core::ErrorKind::Input).
    pub fn open(&self, base: &Path) -> Result<SystemTable> {
        self.open_in(base, None)
    }

    /// As [`open`](Self::open). The tables of one Postgres database that are opened with the same
    /// `snapshots` are all read as they were when the first of them was read.
    pub fn open_in(&self, base: &Path, snapshots: Option<&Snapshots>) -> Result<SystemTable> {
        let opened: Result<SystemTable> = match self {
            #[cfg(feature = "postgres")]
            Self::Postgres(source) => source.open(base, snapshots.cloned()),
            #[cfg(feature = "delta")]
            Self::Delta(source) => source.open(base),
            #[allow(unreachable_patterns)]
            _ => Err(lacking(matches!(self, Self::Postgres(_)))),
        };
        let reading = format!("cannot read {self}");
        let SystemTable { schema, warnings, read } =
            opened.map_err(|error| error.context(&reading))?;
        let read = move || -> Result<Batches> {
            let reading = reading.clone();
            let placed = move |error: Error| error.context(&reading);
            Ok(Box::new(read().map_err(&placed)?.map(move |batch| batch.map_err(&placed))))
        };
        Ok(SystemTable { schema, warnings, read: Arc::new(read) })
    }
}

/// The moments at which a run reads its Postgres databases. It keeps a transaction open in each
/// until it and the tables that were opened with it are dropped.
#[derive(Clone, Default)]
pub struct Snapshots {
    #[cfg(feature = "postgres")]
    pub(crate) exported: Arc<crate::postgres::Exported>,
    _private: (),
}

/// An opened table of another system.
#[derive(Clone)]
pub struct SystemTable {
    pub(crate) schema: SchemaRef,
    pub(crate) warnings: Vec<Warning>,
    pub(crate) read: Arc<dyn Fn() -> Result<Batches> + Send + Sync>,
}

impl SystemTable {
    /// The columns of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The reasons why the rows that are read may not be all that the table has.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Streams the rows of one snapshot. This and the iterator block, so async code calls them
    /// from `spawn_blocking`.
    pub fn read(&self) -> Result<Batches> {
        (self.read)()
    }
}

impl fmt::Debug for SystemTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SystemTable").field("schema", &self.schema).finish_non_exhaustive()
    }
}

fn lacking(is_postgres: bool) -> Error {
    let feature = if is_postgres { "postgres" } else { "delta" };
    Error::project(format!("this build lacks the cargo feature `{feature}`"))
        .with_help(format!("build with `--features {feature}`"))
}

impl fmt::Display for SystemSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Postgres(source) => match &source.selection {
                Selection::Table(name) => write!(f, "the Postgres table {name}"),
                Selection::Query(_) => f.write_str("a Postgres query"),
            },
            Self::Delta(source) => write!(f, "the Delta table {}", source.path),
        }
    }
}

impl From<PostgresSource> for SystemSource {
    fn from(source: PostgresSource) -> Self {
        Self::Postgres(source)
    }
}

impl From<DeltaSource> for SystemSource {
    fn from(source: DeltaSource) -> Self {
        Self::Delta(source)
    }
}
