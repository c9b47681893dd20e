//! Gates Arrow batches: judges each row with classifiers, then keeps, routes and counts the rows
//! as operators say. It needs no query engine.
//!
//! A [`DataQuality`] check is data. Bound to a schema it is a [`Gate`], which judges a batch in
//! memory:
//!
//! ```
//! use tablegate_operators::arrow::array::record_batch;
//! # use tablegate_operators::arrow::{array as arrow_array, datatypes as arrow_schema};
//! use tablegate_operators::classifiers::{IsBetween, IsNotNull, Registry};
//! use tablegate_operators::{AnyFailed, DataQuality, Fail, Filter, Gate, RowCountThreshold};
//!
//! let check = DataQuality::on("orders")
//!     .classifier(IsNotNull::new(["order_id"]).tag("critical"))
//!     .classifier(IsBetween::new(["amount"], 0..=10_000))
//!     .operator(Fail::new(AnyFailed::tagged("critical"), RowCountThreshold(1)))
//!     .operator(Filter::new(AnyFailed::default()).to_table("orders_rejected"));
//!
//! let batch = record_batch!(("order_id", Int64, [1, 2, 3]), ("amount", Int64, [40, -5, 900]))?;
//! let gate = Gate::bind("orders", batch.schema(), &[check], &Registry::default())?;
//! assert!(gate.warnings().is_empty());
//!
//! let judged = gate.judge(&batch)?;
//! assert_eq!(judged.kept().num_rows(), 2);
//! assert_eq!(judged.routed("orders_rejected"), Some(&batch.slice(1, 1)));
//! assert!(gate.assess(judged.tally())?.passed());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! With the default feature `transactions`, `Gate::stage` gates a stream of batches into a store,
//! and `Gate::run` and `Gate::finish` do so with many threads.

mod assess;
mod bind;
mod check;
mod criteria;
mod files;
mod gate;
mod judge;
mod offences;
mod operator;
#[cfg(feature = "transactions")]
mod sink;
mod summary;
mod tally;

pub use arrow;
pub use assess::Gated;
pub use check::DataQuality;
pub use criteria::{AllOk, AnyFailed, Bin, Criteria, InBins, NotInBins};
pub use gate::{Gate, Output};
pub use judge::Judged;
pub use operator::{Enrich, Fail, Filter, Operator, Per, QualityColumns, Select, Summary};
#[cfg(feature = "transactions")]
pub use sink::{Manifest, Sink};
pub use tablegate_classifiers as classifiers;
pub use tablegate_core::{Error, Mode, PercentThreshold, Result, RowCountThreshold, Threshold};
#[cfg(feature = "transactions")]
pub use tablegate_store as store;
pub use tally::Tally;

/// What Tablegate's other crates need. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::offences::{Offence, has_offences, offences};
    pub use crate::tally::sample_row;
}
