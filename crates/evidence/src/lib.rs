//! What helps a person to mend a red night: offending rows, run records as tables, and comparisons.
//!
//! This crate is internal, and its interface may change in any release.
#![allow(missing_docs, reason = "only the engine uses it")]

mod batches;
mod buckets;
mod diff;
mod offending;
pub mod records;
mod views;

pub use batches::Batching;
pub use diff::diff;
pub use offending::{CHECK, OffendingRows, read_failures};
pub use views::create_view;

fn arrow_error(error: datafusion::arrow::error::ArrowError) -> tablegate_core::Error {
    tablegate_core::Error::compute("cannot arrange the rows").with_detail(error)
}
pub use tablegate_anomaly::explains;
