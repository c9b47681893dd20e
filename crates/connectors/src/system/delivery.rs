//! Which rows a destination lacks, and whether they are this store's to send.

use std::path::Path;

use arrow::datatypes::SchemaRef;
use tablegate_core::{Code, Error, Result};
use twox_hash::XxHash3_128;

use super::Batches;

/// How far a table has grown. Within one epoch it gains rows only at its end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Position {
    pub(crate) epoch: String,
    pub(crate) rows: u64,
    pub(crate) writer: Option<String>,
}

impl Position {
    /// The end of the first `rows` rows of an epoch.
    pub fn new(epoch: String, rows: u64) -> Self {
        Self { epoch, rows, writer: None }
    }

    /// Names what brought the table to this position, so that a store can later tell its own
    /// positions from those of another store.
    #[must_use]
    pub fn written_by(self, writer: String) -> Self {
        Self { writer: Some(writer), ..self }
    }
}

/// The position that a destination holds. Delta can keep only numbers, so its texts can be
/// compared and not read.
#[derive(Debug, Clone, Copy)]
pub struct HeldPosition {
    pub(crate) epoch: i64,
    pub(crate) rows: u64,
    pub(crate) writer: Option<i64>,
}

impl HeldPosition {
    /// How many rows were delivered.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Whether it is in this epoch.
    pub fn is_in(&self, epoch: &str) -> bool {
        self.epoch == fingerprint(epoch)
    }

    /// Whether it names a writer. A position of release 0.1.0 does not.
    pub fn has_writer(&self) -> bool {
        self.writer.is_some()
    }

    /// Whether it names this writer.
    pub fn is_written_by(&self, writer: &str) -> bool {
        self.writer == Some(fingerprint(writer))
    }
}

/// Delta tables hold these numbers, so the function must never change.
pub(crate) fn fingerprint(text: &str) -> i64 {
    XxHash3_128::oneshot(text.as_bytes()) as i64 & i64::MAX
}

/// What an appending sink does with the rows that its destination already has.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Resume<'a> {
    /// It goes on from their position if this function accepts it, and fails otherwise.
    If(&'a dyn Fn(&HeldPosition) -> Result<bool>),
    /// It replaces them, whoever wrote them.
    Never,
}

/// The arguments of [`SystemSink::deliver_with`](super::SystemSink::deliver_with).
pub(crate) struct Delivery<'a> {
    pub(crate) base: &'a Path,
    pub(crate) subscriber: &'a str,
    pub(crate) schema: SchemaRef,
    pub(crate) target: &'a Position,
    pub(crate) rows_from: &'a dyn Fn(u64) -> Result<Batches>,
    pub(crate) resume: Resume<'a>,
}

/// Where writing begins.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Start {
    /// The first row, in place of what is there.
    Afresh,
    /// After this many rows, which stay.
    After(u64),
}

impl Start {
    pub(crate) fn offset(self) -> u64 {
        match self {
            Self::Afresh => 0,
            Self::After(rows) => rows,
        }
    }
}

impl Delivery<'_> {
    /// Where an appending sink begins, if anything is outstanding. `held` is the destination's
    /// position, if this subscriber wrote it.
    pub(crate) fn start(
        &self,
        held: Option<HeldPosition>,
        has_rows: impl FnOnce() -> Result<bool>,
    ) -> Result<Option<Start>> {
        let Resume::If(is_own) = self.resume else { return Ok(Some(Start::Afresh)) };
        let name = self.subscriber;
        let fault = match held {
            Some(held) if !is_own(&held)? => format!(
                "`{name}` last wrote it from another store or table, or from a copy of this store \
                 that has gone its own way"
            ),
            Some(held) if held.is_in(&self.target.epoch) => {
                return Ok((held.rows < self.target.rows).then_some(Start::After(held.rows)));
            }
            Some(_) => return Ok(Some(Start::Afresh)),
            None => format!("it has rows that `{name}` did not write"),
        };
        if !has_rows()? {
            return Ok(Some(Start::Afresh));
        }
        Err(Error::input(fault).with_code(Code::ForeignDestination).with_help(format!(
            "to replace all its rows with this store's, use `tablegate run --resend {name}`"
        )))
    }
}
