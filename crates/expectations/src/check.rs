use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use datafusion::logical_expr::LogicalPlan;
use tablegate_core::{ExpectationResult, Place};

use crate::bigquery::parse;
use crate::{CustomExpectation, Expectation, RowScope};

/// A table as a project or a script names it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TableName {
    /// Such as `acme.post`. A project's own tables have none.
    pub dataset: Option<String>,
    /// The table's name within its dataset.
    pub table: String,
}

impl TableName {
    pub(crate) fn new(dataset: Option<&str>, table: &str) -> Self {
        Self { dataset: dataset.map(str::to_owned), table: table.to_owned() }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.dataset.iter().try_for_each(|dataset| write!(f, "{dataset}."))?;
        f.write_str(&self.table)
    }
}

/// An expectation on a table.
#[derive(Debug, Clone)]
pub struct Check {
    pub(crate) table: TableName,
    pub(crate) expectation: Expectation,
    pub(crate) target_dataset: Option<String>,
    pub(crate) registered: BTreeMap<TableName, String>,
    pub(crate) sql_plan: Option<Box<LogicalPlan>>,
    /// The registered name of the rows under test, if they are not the whole table.
    pub(crate) rows: Option<String>,
    pub(crate) custom: Option<Arc<dyn CustomExpectation>>,
    place: Option<Place>,
}

impl Check {
    /// `table` is one name in the session's default schema. It may hold any text, dots included.
    pub fn new(table: &str, expectation: impl Into<Expectation>) -> Self {
        Self {
            table: TableName::new(None, table),
            expectation: expectation.into(),
            target_dataset: None,
            registered: BTreeMap::new(),
            sql_plan: None,
            rows: None,
            custom: None,
            place: None,
        }
    }

    /// Sets where it was written, which its errors then name.
    #[must_use]
    pub fn at(mut self, place: impl Into<Option<Place>>) -> Self {
        self.place = place.into();
        self
    }

    /// Where it was written.
    pub fn place(&self) -> Option<&Place> {
        self.place.as_ref()
    }

    /// The table under test.
    pub fn table(&self) -> &TableName {
        &self.table
    }

    /// What is expected of the table.
    pub fn expectation(&self) -> &Expectation {
        &self.expectation
    }

    /// The table under test, then every other table that it reads.
    pub fn tables(&self) -> Vec<TableName> {
        let conditions = self.expectation.conditions().filter_map(|(_, parsed)| parsed.ok());
        let in_conditions =
            conditions.flat_map(|c| parse::tables(&c, self.table.dataset.as_deref()));
        let in_query = self.sql_query().map(crate::rules::sql::tables).unwrap_or_default();
        let mut tables = vec![self.table.clone()];
        for table in self.target().into_iter().chain(in_conditions).chain(in_query) {
            if !tables.contains(&table) {
                tables.push(table);
            }
        }
        tables
    }

    /// Says under which name each of its [tables](Self::tables) is registered in the session. By
    /// default that is the table's name without its dataset. Results keep the names as written.
    #[must_use]
    pub fn map_tables(mut self, mut registered: impl FnMut(&TableName) -> String) -> Self {
        self.registered =
            self.tables().into_iter().map(|name| (name.clone(), registered(&name))).collect();
        self
    }

    /// Judges the rows that are registered under this name, as a part of the table under test. A
    /// target, a subquery or a query that names that table still reads what is registered for it.
    #[must_use]
    pub fn on_rows(mut self, registered: impl Into<String>) -> Self {
        self.rows = Some(registered.into());
        self
    }

    /// Whether it compares the table with what a [`History`](crate::History) says of it.
    pub fn needs_history(&self) -> bool {
        self.expectation.parts().0.needs_history()
    }

    /// The query of an `sql` expectation.
    pub fn sql_query(&self) -> Option<&str> {
        match &self.expectation {
            Expectation::Sql(sql) => Some(&sql.query),
            _ => None,
        }
    }

    /// Gives the plan of its [query](Self::sql_query), for callers that resolve names their own way.
    #[must_use]
    pub fn with_sql_plan(mut self, plan: LogicalPlan) -> Self {
        self.sql_plan = Some(Box::new(plan));
        self
    }

    /// Gives the code that a [`Custom`](crate::Custom) expectation names.
    #[must_use]
    pub fn with_custom(mut self, expectation: Arc<dyn CustomExpectation>) -> Self {
        self.custom = Some(expectation);
        self
    }

    /// Its result when its table is not reached.
    pub fn skipped(&self) -> ExpectationResult {
        let (rule, settings) = self.expectation.parts();
        let mut result = ExpectationResult::default();
        result.name = match &self.expectation {
            Expectation::Custom(custom) => custom.name().to_owned(),
            other => other.name().to_owned(),
        };
        result.label = settings.label.filter(|label| *label != result.name).map(str::to_owned);
        result.dataset = self.table.dataset.clone();
        result.table = self.table.table.clone();
        result.judged = false;
        result.new_rows_only = settings.scope == RowScope::NewRows;
        result.column = rule.column();
        result.threshold = settings.threshold;
        result.criticality = settings.criticality;
        result.target_dataset = self.target_dataset.clone();
        result.target_table = rule.target().map(str::to_owned);
        result.target_value = rule.target_value();
        result
    }

    pub(crate) fn target(&self) -> Option<TableName> {
        let target = self.expectation.parts().0.target()?;
        Some(TableName::new(self.target_dataset.as_deref(), target))
    }

    pub(crate) fn registered_name<'a>(&'a self, name: &'a TableName) -> &'a str {
        self.registered.get(name).unwrap_or(&name.table)
    }
}
