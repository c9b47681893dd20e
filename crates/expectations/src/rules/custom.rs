//! Expectations that a program adds.

use std::fmt;
use std::sync::Arc;

use datafusion::common::TableReference;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::{DataFrame, SessionContext};
use serde_json::Value;
use tablegate_core::{Error, Result};

use super::sql::judge_rejected;
use super::{Judge, Rule, rule};
use crate::binder::Binder;
use crate::table::Table;
use crate::{Check, session};

/// An expectation of your own. It says which rows of a table it rejects, as a lazy frame.
///
/// It is counted, held to its threshold, masked and reported as an `sql` expectation is.
///
/// ```
/// use datafusion::prelude::{DataFrame, ident, lit};
/// use tablegate_expectations::CustomExpectation;
///
/// struct Balanced;
///
/// impl CustomExpectation for Balanced {
///     fn rejected(
///         &self,
///         rows: DataFrame,
///         _settings: &serde_json::Value,
///     ) -> datafusion::error::Result<DataFrame> {
///         rows.filter((ident("debit") - ident("credit")).not_eq(lit(0)))
///     }
/// }
/// ```
pub trait CustomExpectation: Send + Sync + 'static {
    /// The frame that has a row for each fault in `rows`. Its first rows become the examples.
    ///
    /// It is also called on a table with no rows, to validate a project, so it must only plan.
    fn rejected(&self, rows: DataFrame, settings: &Value) -> datafusion::error::Result<DataFrame>;
}

impl fmt::Debug for dyn CustomExpectation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CustomExpectation")
    }
}

rule! {
    /// `custom`: an expectation that a program has registered under its `name` rejects no rows.
    Custom {

        /// What it is given besides the rows.
        #[serde(default, rename = "settings", skip_serializing_if = "Value::is_null")]
        arguments: Value,
    }
}

impl Custom {
    /// The [`CustomExpectation`] of this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self::of(Value::Null).named(name)
    }

    /// Sets what it is given besides the rows.
    #[must_use]
    pub fn with_settings(mut self, settings: Value) -> Self {
        self.arguments = settings;
        self
    }

    /// The name under which it is registered.
    pub fn name(&self) -> &str {
        self.label.as_deref().unwrap_or_default()
    }

    /// The plan of the rows that it rejects.
    pub(crate) fn plan(
        &self,
        context: &SessionContext,
        check: &Check,
        table: &Table,
    ) -> Result<LogicalPlan> {
        let name = self.name();
        let expectation = check.custom.as_ref().ok_or_else(|| {
            Error::project(format!("no expectation is registered as `{name}`"))
                .with_help("a Rust program registers one with `Project::expectation`")
                .about(name)
        })?;
        let source = provider_as_source(Arc::clone(&table.provider));
        let rows = LogicalPlanBuilder::scan(TableReference::bare(&*table.name), source, None);
        let rows = rows.and_then(LogicalPlanBuilder::build);
        let rejected = rows.and_then(|rows| {
            expectation.rejected(DataFrame::new(context.state(), rows), &self.arguments)
        });
        rejected.map(DataFrame::into_unoptimized_plan).map_err(|error| {
            session::error(error, Error::project(format!("`{name}` cannot be planned")).about(name))
        })
    }
}

impl Rule for Custom {
    fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
        judge_rejected(binder, format!("{}({})", self.name(), self.arguments))
    }

    fn validate(&self) -> Result<()> {
        if self.label.is_none() {
            return Err(Error::project("`custom` needs the `name` under which it is registered"));
        }
        if self.filter.is_none() {
            return Ok(());
        }
        Err(Error::project("`custom` takes no `where`")
            .with_help("filter the rows in the expectation's own code")
            .about("where"))
    }
}
