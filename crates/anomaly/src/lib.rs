//! Measures batches of rows, compares them with earlier ones, and finds where a fault lies.
//!
//! A [`Profiler`] sums a batch up, [`compare`] holds the result against earlier batches, and
//! [`locate`] explains a failed check. `docs/anomalies.md` describes the methods.
//!
//! This crate is internal, and its interface may change in any release.

#![allow(missing_docs, reason = "only Tablegate's own crates use it")]

mod band;
mod column;
mod compare;
mod forms;
mod groups;
mod locate;
mod metric;
mod profiler;
mod sketch;

pub use compare::{Comparison, compare};
pub use locate::{explains, locate};
pub use profiler::Profiler;
