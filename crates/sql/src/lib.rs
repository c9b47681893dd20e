//! DataFusion, set up so that it reads what is stored and means what the project says.
//!
//! This crate is internal, and its interface may change in any release.

#![allow(missing_docs, reason = "only the engine uses it")]

mod batches;
mod clocks;
mod corrections;
mod errors;
mod execution;
mod group_keys;
mod joins;
mod lambdas;
pub mod lineage;
mod local_time;
mod long_rows;
mod marks;
mod memory_plan;
mod names;
pub mod parameters;
mod planner;
mod positions;
mod provider;
mod query;
mod read;
mod relation;
mod remote;
mod resources;
mod session;
mod sizes;
mod structs;
mod windows;
mod zoned;

pub use batches::{declared_as, or_error, slice, unnamed, with_column};
pub use corrections::correct;
pub use errors::{planning_error, running_error};
pub use execution::Execution;
pub use group_keys::GroupKeys;
pub use lambdas::fields_of;
pub use local_time::in_zone;
pub use marks::Marks;
pub use positions::Numbered;
pub use query::Query;
pub use read::Read;
pub use relation::{DESCRIPTION, Relation, relabel, schema_of};
pub use remote::{Cluster, QueryExecutor, register_functions};
pub use resources::{Resources, pool_bytes};
pub use session::Session;
pub use tablegate_connectors::Batches;
