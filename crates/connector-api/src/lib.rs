//! The traits by which Tablegate reads tables from other systems and writes tables to them.
//!
//! A [`SourceConnector`] opens a table, and a [`SinkConnector`] carries out a [`DeliveryRequest`].
//! The connectors for Postgres and Delta Lake use nothing of Tablegate but this crate and
//! `tablegate-core`. The manual's page `docs/connectors.md` shows how to write another.
//!
//! Everything here is synchronous, and is called from threads that may block.

pub mod convert;
mod delivery;
mod location;
pub mod paths;
mod position;
#[cfg(feature = "runtime")]
mod runtime;
mod source;

use arrow::array::RecordBatch;
pub use delivery::{DeliveryRequest, Resume, SinkConnector, Start};
pub use location::{Location, TableLocation};
pub use position::{HeldPosition, Position, fingerprint};
#[cfg(feature = "runtime")]
pub use runtime::Runtime;
pub use source::{OpenedSource, RunState, SourceConnector, SourceContext, SourceTable};
use tablegate_core::Result;

/// The rows of a table, a batch at a time.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// The batches that a function gives, until it gives `None` or its first error.
pub fn batches(next: impl FnMut() -> Result<Option<RecordBatch>> + Send + 'static) -> Batches {
    let mut open = Some(next);
    Box::new(std::iter::from_fn(move || {
        let batch = open.as_mut()?().transpose();
        open.take_if(|_| !matches!(batch, Some(Ok(_))));
        batch
    }))
}
