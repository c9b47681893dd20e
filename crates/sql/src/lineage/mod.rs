//! Which table columns each column of a query depends on.

mod cells;
#[cfg(test)]
mod soundness;
#[cfg(test)]
mod tests;
mod tracer;

use std::collections::BTreeSet;

use datafusion::logical_expr::LogicalPlan;
use serde::{Deserialize, Serialize};

/// A column of a table that a plan scans.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Source {
    pub table: String,
    pub column: String,
}

/// What a plan's output depends on. It may hold too much, never too little.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PlanLineage {
    /// Every table that is scanned, even if none of its columns is used.
    pub tables: BTreeSet<String>,
    /// For each output column, the columns that its value is computed from.
    pub columns: Vec<BTreeSet<Source>>,
    /// The columns that filter, join, group or sort rows anywhere in the plan.
    pub indirect: BTreeSet<Source>,
}

/// The plan must not be optimised: the optimiser drops dependencies that only today's statistics
/// and constraints make idle.
pub fn trace(plan: &LogicalPlan) -> PlanLineage {
    tracer::Tracer::default().trace(plan)
}
