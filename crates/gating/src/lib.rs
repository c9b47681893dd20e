//! Takes one table's rows through its gate, on threads or on a cluster.
//!
//! It adds the classifiers that need a query engine. The condition of `satisfies` is a row
//! classifier like any other. `is_unique` and `references` need a [first pass](FirstPass) over the
//! whole input, which marks rows by their position.
//!
//! This crate is internal, and its interface may change in any release.

#![allow(missing_docs, reason = "only the engine uses it")]

mod condition;
mod first_pass;
mod gating;
mod key_rule;
mod projection;
mod recipe;
mod remote;
mod scratch;
mod send;
mod suspects;
mod workers;

pub use first_pass::FirstPass;
pub use gating::{Gating, Part, Rows, merged};
pub use key_rule::KeyRule;
pub use projection::Projection;
pub use recipe::{BoundGate, Recipe, RunClock};
pub use remote::{Executor, GateTask};
pub use scratch::Scratch;
pub use workers::Workers;
