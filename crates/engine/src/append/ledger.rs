//! These types are part of the store's format: see `docs/store.md` before changing one.

use std::collections::BTreeMap;

use datafusion::arrow::buffer::BooleanBuffer;
use serde::{Deserialize, Serialize};
use tablegate_core::Result;
use tablegate_store::{Snapshot, Transaction};

use crate::catalog::{all_stored, store, stored};

const PREFIX: &str = "append/";

/// What a commit knows of an appended table besides its rows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Ledger {
    /// Changes whenever a committed row goes. Within one epoch the table only grows at its end, so
    /// a count of rows is a position in it.
    pub(crate) epoch: String,
    pub(crate) segments: Segments,
    /// The columns that came from its source or query, as against from its gate.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) columns: Vec<String>,
    /// It holds rows that a filter removed from another table.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) quarantine: bool,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) files: BTreeMap<String, TakenFile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) consumed: Option<Consumed>,
    /// Where a stream publisher goes on from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) position: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct TakenFile {
    pub(crate) fingerprint: String,
    /// The source's folder when the file was last seen. Release 0.1.0 recorded none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) folder: Option<String>,
    /// Its path below that folder, unless that is its key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) name: Option<String>,
    /// How many of its rows are taken, if a stream's batch ended inside it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) rows: Option<u64>,
}

/// How far an incremental query has read its input.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Consumed {
    pub(crate) table: String,
    pub(crate) epoch: String,
    pub(crate) rows: u64,
}

impl Ledger {
    pub(crate) fn all_stored(snapshot: &Snapshot) -> Result<BTreeMap<String, Self>> {
        let ledgers = all_stored(snapshot, PREFIX)?.into_iter();
        Ok(ledgers.filter(|(table, _)| snapshot.table(table).is_some()).collect())
    }

    pub(crate) fn stored(snapshot: &Snapshot, table: &str) -> Result<Option<Self>> {
        stored(snapshot, &format!("{PREFIX}{table}"))
    }

    pub(crate) fn store(&self, table: &str, transaction: &Transaction) -> Result<()> {
        store(transaction, format!("{PREFIX}{table}"), self).map(drop)
    }

    pub(crate) fn remove(table: &str, transaction: &Transaction) {
        transaction.remove_metadata(&format!("{PREFIX}{table}"));
    }
}

/// A table's rows from first to last, as runs of so many rows from one input file or from none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Segments(Vec<(Option<String>, u64)>);

impl Segments {
    pub(crate) fn rows(&self) -> u64 {
        self.0.iter().map(|(_, rows)| rows).sum()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Option<&str>, u64)> {
        self.0.iter().map(|(file, rows)| (file.as_deref(), *rows))
    }

    pub(crate) fn push(&mut self, file: Option<&str>, rows: u64) {
        match self.0.last_mut() {
            _ if rows == 0 => {}
            Some((last, count)) if last.as_deref() == file => *count += rows,
            _ => self.0.push((file.map(str::to_owned), rows)),
        }
    }

    pub(crate) fn extend(&mut self, later: &Self) {
        later.0.iter().for_each(|(file, rows)| self.push(file.as_deref(), *rows));
    }

    /// A bit for each row: whether `wanted` takes its file.
    pub(crate) fn mask(&self, wanted: impl Fn(Option<&str>) -> bool) -> BooleanBuffer {
        let mut mask = datafusion::arrow::array::BooleanBufferBuilder::new(self.rows() as usize);
        self.0
            .iter()
            .for_each(|(file, rows)| mask.append_n(*rows as usize, wanted(file.as_deref())));
        mask.finish()
    }

    /// The segments of the rows whose bit is set.
    pub(crate) fn filter(&self, mask: &BooleanBuffer) -> Self {
        let (mut kept, mut start) = (Self::default(), 0);
        for (file, rows) in &self.0 {
            kept.push(file.as_deref(), mask.slice(start, *rows as usize).count_set_bits() as u64);
            start += *rows as usize;
        }
        kept
    }
}
