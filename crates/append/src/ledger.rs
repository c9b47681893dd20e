//! These types are part of the store's format: see `docs/store.md` before changing one.

use std::collections::BTreeMap;

use datafusion::arrow::buffer::BooleanBuffer;
use serde::{Deserialize, Serialize};
use tablegate_core::Result;
use tablegate_store::{Snapshot, Transaction};

use crate::metadata::{store, stored};

const PREFIX: &str = "append/";

/// What a commit knows of an appended table besides its rows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    /// Changes whenever a committed row goes. Within one epoch the table only grows at its end, so
    /// a count of rows is a position in it.
    pub epoch: String,
    pub segments: Segments,
    /// The columns that came from its source or query, as against from its gate.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
    /// It holds rows that a filter removed from another table.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub quarantine: bool,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, TakenFile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub consumed: Option<Consumed>,
    /// Where a stream publisher goes on from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TakenFile {
    pub fingerprint: String,
    /// The source's folder when the file was last seen. Release 0.1.0 recorded none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// Its path below that folder, unless that is its key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// How many of its rows are taken, if a stream's batch ended inside it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows: Option<u64>,
    /// While the file has this size, these times and this inode, it is not read again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stamp: Option<String>,
}

/// How far an incremental query has read its input.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Consumed {
    pub table: String,
    pub epoch: String,
    pub rows: u64,
    /// For an aggregate, a hash of all else that its groups depend on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definition: Option<String>,
}

impl Consumed {
    /// Whether the input has only grown at its end from here to `later`.
    pub fn is_continued_by(&self, later: &Self) -> bool {
        (&self.table, &self.epoch, &self.definition)
            == (&later.table, &later.epoch, &later.definition)
            && self.rows <= later.rows
    }
}

impl Ledger {
    pub fn all_stored(snapshot: &Snapshot) -> Result<BTreeMap<String, Self>> {
        let ledger = |(table, _): (&str, _)| {
            Some(Self::stored(snapshot, table).transpose()?.map(|it| (table.to_owned(), it)))
        };
        snapshot.tables().filter_map(ledger).collect()
    }

    pub fn stored(snapshot: &Snapshot, table: &str) -> Result<Option<Self>> {
        stored(snapshot, &format!("{PREFIX}{table}"))
    }

    pub fn store(&self, table: &str, transaction: &Transaction) -> Result<()> {
        store(transaction, format!("{PREFIX}{table}"), self).map(drop)
    }

    pub fn remove(table: &str, transaction: &Transaction) {
        transaction.remove_metadata(&format!("{PREFIX}{table}"));
    }
}

/// A table's rows from first to last, as runs of so many rows from one input file or from none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Segments(Vec<(Option<String>, u64)>);

impl Segments {
    pub fn rows(&self) -> u64 {
        self.0.iter().map(|(_, rows)| rows).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Option<&str>, u64)> {
        self.0.iter().map(|(file, rows)| (file.as_deref(), *rows))
    }

    pub fn push(&mut self, file: Option<&str>, rows: u64) {
        match self.0.last_mut() {
            _ if rows == 0 => {}
            Some((last, count)) if last.as_deref() == file => *count += rows,
            _ => self.0.push((file.map(str::to_owned), rows)),
        }
    }

    pub fn extend(&mut self, later: &Self) {
        later.0.iter().for_each(|(file, rows)| self.push(file.as_deref(), *rows));
    }

    /// The file of each row, in order.
    pub fn each_row(&self) -> impl Iterator<Item = Option<&str>> {
        self.iter().flat_map(|(file, rows)| std::iter::repeat_n(file, rows as usize))
    }

    /// A bit for each row: whether `wanted` takes its file.
    pub fn mask(&self, wanted: impl Fn(Option<&str>) -> bool) -> BooleanBuffer {
        let mut mask = datafusion::arrow::array::BooleanBufferBuilder::new(self.rows() as usize);
        self.0
            .iter()
            .for_each(|(file, rows)| mask.append_n(*rows as usize, wanted(file.as_deref())));
        mask.finish()
    }

    /// The segments of the rows whose bit is set.
    pub fn filter(&self, mask: &BooleanBuffer) -> Self {
        let (mut kept, mut start) = (Self::default(), 0);
        for (file, rows) in &self.0 {
            kept.push(file.as_deref(), mask.slice(start, *rows as usize).count_set_bits() as u64);
            start += *rows as usize;
        }
        kept
    }
}
