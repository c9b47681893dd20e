//! BigQuery's types, values and expressions.
//!
//! An expression is parsed, typed node by node, and written out again as DataFusion SQL. A node
//! with no rule here is an error, so nothing reaches DataFusion with a meaning of its own.

mod calls;
pub(crate) mod cast;
mod comparisons;
pub(crate) mod dates;
pub(crate) mod parse;
pub(crate) mod patterns;
mod subquery;
mod temporal;
mod translate;
mod typed;
mod types;
pub(crate) mod value;

pub(crate) use comparisons::check_comparisons;
pub(crate) use translate::{Scope, constant};
pub(crate) use typed::Typed;
pub(crate) use types::{Kind, Limit, Type, unpacked};
pub(crate) use value::Value;
