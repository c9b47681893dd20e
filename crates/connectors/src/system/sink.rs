//! The settings of a subscriber that writes to another system.

use std::fmt;
use std::path::Path;

use arrow::datatypes::SchemaRef;
use tablegate_core::{Code, Error, ErrorKind, Result};

use super::{Batches, Delivery, Position, Resume, Secret, lacking};

/// A Postgres table to write to.
#[derive(Debug, Clone, PartialEq)]
pub struct PostgresSink {
    pub(crate) url: Secret,
    pub(crate) table: String,
    pub(crate) append: bool,
}

impl PostgresSink {
    /// Replaces the rows of a table, named as in SQL, and creates it if need be.
    pub fn new(url: impl Into<String>, table: impl Into<String>) -> Self {
        Self { url: Secret(url.into()), table: table.into(), append: false }
    }

    /// Adds only the rows that the table has not been sent.
    #[must_use]
    pub fn append(mut self) -> Self {
        self.append = true;
        self
    }
}

/// A Delta table to write to.
#[derive(Debug, Clone, PartialEq)]
pub struct DeltaSink {
    pub(crate) path: String,
    pub(crate) append: bool,
}

impl DeltaSink {
    /// Replaces the rows of the table in a local folder, and creates it if need be.
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), append: false }
    }

    /// Adds only the rows that the table has not been sent.
    #[must_use]
    pub fn append(mut self) -> Self {
        self.append = true;
        self
    }
}

/// Where in another system a table is written to. It displays with no secret.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum SystemSink {
    /// Needs the cargo feature `postgres`.
    Postgres(PostgresSink),
    /// Needs the cargo feature `delta`.
    Delta(DeltaSink),
}

impl SystemSink {
    /// Checks the settings, and that this build can use them. It does not connect.
    pub fn validate(&self) -> Result<()> {
        match self {
            #[cfg(feature = "postgres")]
            Self::Postgres(sink) => sink.validate(),
            #[cfg(feature = "delta")]
            Self::Delta(sink) => crate::delta::validate(&sink.path),
            #[allow(unreachable_patterns)]
            _ => Err(lacking(matches!(self, Self::Postgres(_)))),
        }
    }

    /// Whether it adds only the rows that its destination has not been sent.
    pub fn appends(&self) -> bool {
        match self {
            Self::Postgres(sink) => sink.append,
            Self::Delta(sink) => sink.append,
        }
    }

    /// Brings the destination up to `target` in one transaction of its own. `rows_from(n)` gives
    /// the table's rows from offset `n` to the target.
    ///
    /// Every error but an interruption is of kind [`ErrorKind::Delivery`].
    pub fn deliver(
        &self,
        base: &Path,
        subscriber: &str,
        schema: SchemaRef,
        target: &Position,
        rows_from: &dyn Fn(u64) -> Result<Batches>,
    ) -> Result<()> {
        self.deliver_with(base, subscriber, schema, target, rows_from, Resume::If(&|_| Ok(true)))
    }

    /// As [`deliver`](Self::deliver), which trusts any position that has the subscriber's name.
    /// Here `resume` decides.
    pub fn deliver_with(
        &self,
        base: &Path,
        subscriber: &str,
        schema: SchemaRef,
        target: &Position,
        rows_from: &dyn Fn(u64) -> Result<Batches>,
        resume: Resume<'_>,
    ) -> Result<()> {
        let delivery = Delivery { base, subscriber, schema, target, rows_from, resume };
        let delivered: Result<()> = match self {
            #[cfg(feature = "postgres")]
            Self::Postgres(sink) => sink.deliver(&delivery),
            #[cfg(feature = "delta")]
            Self::Delta(sink) => sink.deliver(&delivery),
            #[allow(unreachable_patterns)]
            _ => Err(lacking(matches!(self, Self::Postgres(_)))),
        };
        delivered.map_err(|cause| {
            if cause.kind() == ErrorKind::Interrupted {
                return cause;
            }
            let message = format!("cannot write {self}: {}", cause.message());
            let mut error = Error::new(ErrorKind::Delivery, message);
            if cause.code() == Code::ForeignDestination {
                error = error.with_code(cause.code());
            }
            let error = cause.detail().into_iter().fold(error, Error::with_detail);
            cause.help().into_iter().fold(error, Error::with_help)
        })
    }
}

impl fmt::Display for SystemSink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Postgres(sink) => write!(f, "the Postgres table {}", sink.table),
            Self::Delta(sink) => write!(f, "the Delta table {}", sink.path),
        }
    }
}

impl From<PostgresSink> for SystemSink {
    fn from(sink: PostgresSink) -> Self {
        Self::Postgres(sink)
    }
}

impl From<DeltaSink> for SystemSink {
    fn from(sink: DeltaSink) -> Self {
        Self::Delta(sink)
    }
}
