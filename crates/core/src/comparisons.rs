//! What `backtest`, `diff` and `discard` found. These types are their JSON.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{ExpectationResult, Outcome, Sample, Warning};

/// What today's rules make of the rows that a table and its quarantines hold.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use = "the outcome says whether the past would have passed"]
pub struct Backtest {
    /// `Failed` if a batch or a critical expectation would have failed, or a warning that `fail_on` names is raised.
    pub outcome: Outcome,
    /// The batches, in order.
    pub batches: Vec<BacktestBatch>,
    /// The table's expectations, on all the rows that today's rules would keep.
    pub expectations: Vec<ExpectationResult>,
    /// What could not be judged.
    pub warnings: Vec<Warning>,
}

impl Default for Backtest {
    fn default() -> Self {
        Self {
            outcome: Outcome::Passed,
            batches: Vec::new(),
            expectations: Vec::new(),
            warnings: Vec::new(),
        }
    }
}

/// One batch of a [`Backtest`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BacktestBatch {
    /// The value that its rows share, or the run that brought them. It is `None` for a null.
    pub batch: Option<String>,
    /// Whether a `fail` would have stopped it.
    pub outcome: Outcome,
    /// How many rows it has, in the table and in quarantine.
    pub rows: u64,
    /// The table's rows that a filter would now remove.
    pub newly_rejected: u64,
    /// The quarantined rows that no filter would now remove.
    pub newly_kept: u64,
    /// Why it would have failed.
    pub failures: Vec<String>,
}

impl Default for BacktestBatch {
    fn default() -> Self {
        Self {
            batch: None,
            outcome: Outcome::Passed,
            rows: 0,
            newly_rejected: 0,
            newly_kept: 0,
            failures: Vec::new(),
        }
    }
}

/// How a table differs between two versions. Its samples are masked.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diff {
    /// The earlier version.
    pub from: u64,
    /// The later version.
    pub to: u64,
    /// The rows whose key only the later version has.
    pub added: u64,
    /// The rows whose key only the earlier version has.
    pub removed: u64,
    /// The rows whose key both have, with other values.
    pub changed: u64,
    /// For each column that changed, in how many rows.
    pub columns: IndexMap<String, u64>,
    /// The columns that only the later version has. They are not compared.
    pub added_columns: Vec<String>,
    /// The columns that only the earlier version has. They are not compared.
    pub removed_columns: Vec<String>,
    /// The first few added rows.
    pub added_rows: Sample,
    /// The first few removed rows.
    pub removed_rows: Sample,
    /// The first few changed rows as they were.
    pub changed_from: Sample,
    /// The same rows as they became.
    pub changed_to: Sample,
}

/// What was taken out of a quarantine.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Discarded {
    /// The rows that went.
    pub rows: u64,
    /// The rows that stay.
    pub left: u64,
    /// The version that was committed, unless no row went.
    pub version: Option<u64>,
}
