//! From a project to schemas, bound gates and lineage, with no row read.

mod bind;
mod columns;
mod context;
mod describe;
mod features;
mod fields;
mod files;
mod intake;
mod kind;
pub(crate) mod notices;
mod outliers;
mod output;
mod pruning;
mod readings;
pub(crate) mod rules;
mod survey;
#[cfg(test)]
mod tests;
mod widening;

pub(crate) use bind::{BoundTable, bad_file_schema};
pub(crate) use columns::TableColumns;
pub(crate) use context::{Context, Fault};
pub(crate) use describe::records;
pub(crate) use features::Features;
pub(crate) use files::InputFiles;
pub(crate) use intake::{FolderMemory, Intake, Opener, whole_files};
pub(crate) use kind::{Mended, RunKind};
pub(crate) use output::{Planner, StepOutput, group_keys};
use serde::Serialize;
pub(crate) use survey::{Purpose, Survey};
use tablegate_core::{Code, Result, Warning};
use tablegate_metaflags::Catalog;
use tablegate_runtime::on_own_thread;

use crate::{Options, Project};

/// What a run of a project would do.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// The tables that it would compute or check, in that order.
    pub tables: Vec<PlannedTable>,
    /// The expectations that it would evaluate, in the order written.
    pub expectations: Vec<PlannedExpectation>,
    /// The queries that evaluate them.
    pub queries: Vec<PlannedQuery>,
    /// The subscribers that it would deliver.
    pub subscribers: Vec<String>,
    /// What can be said without reading rows.
    pub warnings: Vec<Warning>,
    /// How many rules would not be checked, in whole or in part.
    pub not_checked: u64,
    /// The codes of the warnings that would fail a run, because `fail_on` asks for that.
    pub failed_on: Vec<Code>,
    /// Every object of the project, with its flags and lineage.
    #[serde(skip)]
    pub catalog: Catalog,
}

/// A table of a [`Plan`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct PlannedTable {
    /// Its name.
    pub name: String,
    /// `source`, `stream`, `external`, `sql`, `featureset` or `function`.
    pub origin: &'static str,
    /// The tables that it reads.
    pub inputs: Vec<String>,
    /// Whether it is first copied to Parquet, because a cluster's executors cannot read it.
    pub staged: bool,
    /// Its verdict columns.
    pub verdicts: Vec<PlannedVerdict>,
    /// Its operators.
    pub operators: Vec<PlannedOperator>,
}

/// A verdict column of a [`PlannedTable`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct PlannedVerdict {
    /// Its name.
    pub name: String,
    /// The column that it judges, or the first of them.
    pub column_name: String,
    /// All the columns that it judges.
    pub columns: Vec<String>,
}

/// An operator of a [`PlannedTable`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct PlannedOperator {
    /// Its name, such as `filter`.
    pub name: &'static str,
    /// The table that it writes.
    pub table: Option<String>,
}

/// An expectation of a [`Plan`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct PlannedExpectation {
    /// Its name, such as `foreignkey`.
    pub name: String,
    /// The table under test.
    pub table: String,
    /// The column, columns or expression under test.
    pub column: Option<String>,
    /// The table's columns that `column` reads.
    pub columns: Vec<String>,
}

/// A query of a [`Plan`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct PlannedQuery {
    /// Its SQL.
    pub sql: String,
    /// The positions in [`Plan::expectations`] of those that share it.
    pub expectations: Vec<usize>,
}

impl Project {
    /// Checks the project against schemas alone: footers, headers and a sample of each text file.
    /// The error holds all that is wrong.
    pub fn validate(&self, options: &Options) -> Result<Plan> {
        self.plan(options, Purpose::Validate)
    }

    /// As [`validate`](Self::validate), but the committed schema stands in for an input that cannot
    /// be read. This is the way to the [catalog](Plan::catalog) on a machine with no input files.
    pub fn describe(&self, options: &Options) -> Result<Plan> {
        self.plan(options, Purpose::Describe)
    }

    fn plan(&self, options: &Options, purpose: Purpose) -> Result<Plan> {
        on_own_thread(|| {
            let context = Context::inspect(self, options, &RunKind::Check)?;
            Ok(Survey::take(&context, purpose)?.plan)
        })
    }
}
