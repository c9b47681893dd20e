//! The kinds of run, and what each covers.

use std::borrow::Cow;

use tablegate_connectors::FileSource;

use crate::model::Selection;
use crate::stream::Batch;

#[derive(Clone)]
pub(crate) enum RunKind {
    /// It computes, judges and commits.
    Run,
    /// It gives the verdicts of a run, and leaves the store as it is.
    Check,
    /// It judges the quarantined rows of this table again, or mended rows in their place.
    Replay(String, Option<Box<Mended>>),
    /// It takes one batch of a stream to all that is downstream of it.
    Batch(Batch),
}

/// A file of rows that stand in for the quarantined rows of their keys.
#[derive(Clone)]
pub(crate) struct Mended {
    pub(crate) file: FileSource,
    pub(crate) key: Vec<String>,
}

impl RunKind {
    pub(crate) fn commits(&self) -> bool {
        !matches!(self, Self::Check)
    }

    pub(crate) fn batch(&self) -> Option<&Batch> {
        match self {
            Self::Batch(batch) => Some(batch),
            _ => None,
        }
    }

    /// The batch, if it is one of this table.
    pub(crate) fn batch_of(&self, table: &str) -> Option<&Batch> {
        self.batch().filter(|batch| batch.table == table)
    }

    /// The replayed table, as the caller spelled it.
    pub(crate) fn replayed(&self) -> Option<&str> {
        match self {
            Self::Replay(table, _) => Some(table),
            _ => None,
        }
    }

    /// What it covers, given what the caller asked for.
    pub(crate) fn selection<'a>(&self, asked: &'a Selection) -> Cow<'a, Selection> {
        let table = match self {
            Self::Run | Self::Check => return Cow::Borrowed(asked),
            Self::Replay(table, _) => table.clone(),
            Self::Batch(batch) => format!("{}+", batch.table),
        };
        Cow::Owned(Selection { tables: vec![table], modules: Vec::new() })
    }
}
