//! Tables that grow: what the store remembers of them, and how their committed rows are edited.

mod change;
mod content;
mod inventory;
mod keys;
mod ledger;

pub(crate) use change::{Action, Change};
pub(crate) use content::Content;
pub(crate) use inventory::{Inventory, source_folder};
pub(crate) use keys::RowKeys;
pub(crate) use ledger::{Consumed, Ledger, Segments, TakenFile};

/// The column that tells in which run a row came to an appended quarantine or summary.
pub(crate) const RUN_ID: &str = "_run_id";

/// The entry of a commit's metadata that changes at each `restore`.
pub(crate) const RESTORED: &str = "restored";

fn arrow_error(error: datafusion::arrow::error::ArrowError) -> tablegate_core::Error {
    tablegate_core::Error::compute("cannot rearrange the committed rows").with_detail(error)
}
