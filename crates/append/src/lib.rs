//! Tables that grow: what the store remembers of them, and how their committed rows are edited.
//!
//! This crate is internal, and its interface may change in any release.

#![allow(missing_docs, reason = "only the engine uses it")]

mod change;
mod groups;
mod inventory;
mod keys;
mod ledger;
pub mod metadata;
mod table_files;
pub mod widening;

pub use change::{Action, Change, Role};
pub use groups::StaleGroups;
pub use inventory::{Inventory, source_folder};
pub use keys::{RowKeys, digest};
pub use ledger::{Consumed, Ledger, Segments, TakenFile};
pub use table_files::TableFiles;

/// The column that tells in which run a row came to an appended quarantine or summary.
pub const RUN_ID: &str = "_run_id";

/// The entry of a commit's metadata that changes at each `restore`.
pub const RESTORED: &str = "restored";

fn arrow_error(error: datafusion::arrow::error::ArrowError) -> tablegate_core::Error {
    tablegate_core::Error::compute("cannot rearrange the committed rows").with_cause(error)
}
