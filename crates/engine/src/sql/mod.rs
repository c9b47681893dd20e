//! DataFusion, set up so that it reads what is stored and means what the project says.

mod batches;
mod clocks;
mod corrections;
mod errors;
mod execution;
mod lambdas;
mod local_time;
mod names;
mod planner;
mod provider;
mod query;
mod relation;
mod session;
mod structs;
mod zoned;

pub(crate) use batches::{declared_as, or_error, slice};
pub(crate) use corrections::{correct, register_functions};
pub(crate) use errors::{planning_error, running_error};
pub(crate) use execution::Execution;
pub(crate) use lambdas::fields_of;
pub(crate) use local_time::in_zone;
pub(crate) use query::Query;
pub(crate) use relation::{Relation, relabel};
pub(crate) use session::{STACK_BYTES, Session};
pub(crate) use tablegate_connectors::Batches;
