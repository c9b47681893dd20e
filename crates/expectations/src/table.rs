//! The tables that a check reads, as the session has them.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, SchemaRef};
use datafusion::catalog::TableProvider;
use datafusion::common::{ScalarValue, Statistics, TableReference};
use datafusion::execution::SessionState;
use tablegate_classifiers::ColumnPath;
use tablegate_core::names::{self, Match};
use tablegate_core::{Code, Error, Result};

use crate::{Check, TableName, session, sql};

pub(crate) struct Table {
    /// The name under which it is registered.
    pub(crate) name: String,
    /// The name that the user gave.
    pub(crate) label: String,
    pub(crate) provider: Arc<dyn TableProvider>,
    pub(crate) schema: SchemaRef,
}

impl Table {
    async fn find(state: &SessionState, registered: &str, name: &TableName) -> Result<Self> {
        let failed =
            |error| session::error(error, Error::input(format!("`{name}` cannot be opened")));
        let schema = state.schema_for_ref(TableReference::bare(registered)).map_err(failed)?;
        let all = if schema.table_exist(registered) {
            vec![registered.to_owned()]
        } else {
            schema.table_names()
        };
        let all = all.iter().map(String::as_str);
        if let Match::One(at) = names::resolve(registered, all.clone())
            && let Some(found) = all.clone().nth(at)
            && let Some(provider) = schema.table(found).await.map_err(failed)?
        {
            let (name, label) = (found.to_owned(), name.table.clone());
            return Ok(Self { name, label, schema: provider.schema(), provider });
        }
        Err(Error::project(format!("there is no table `{name}`")).with_nearest(&name.table, all))
    }

    pub(crate) fn sql(&self) -> String {
        sql::name(&self.name)
    }

    fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.schema.fields().iter().map(|field| field.name().as_str())
    }

    pub(crate) fn has(&self, column: &str) -> bool {
        names::resolve(column, self.names()) != Match::Missing
    }

    pub(crate) fn field(&self, column: &str) -> Result<&Field> {
        match names::resolve(column, self.names()) {
            Match::One(at) => Ok(self.schema.field(at)),
            Match::Missing => Err(self.missing(column)),
            Match::Ambiguous(all) => {
                let all: Vec<&str> =
                    all.iter().map(|at| self.schema.field(*at).name().as_str()).collect();
                let message =
                    format!("`{column}` could be `{}` in `{}`", all.join("` or `"), self.label);
                Err(Error::project(message).with_help("spell it as the table does").about(column))
            }
        }
    }

    /// The column of this name, or the values inside one that the name leads to.
    pub(crate) fn path(&self, name: &str) -> Result<Option<ColumnPath>> {
        if self.has(name) {
            // Its error for a name that two columns share also names the table.
            self.field(name)?;
        }
        ColumnPath::resolve(name, &self.schema)
    }

    pub(crate) fn missing(&self, column: &str) -> Error {
        Error::project(format!("`{}` has no column `{column}`", self.label))
            .with_code(Code::UnknownColumn)
            .with_nearest(column, self.names())
    }

    /// Its row count and how far apart an integer column's values lie, where the provider knows.
    pub(crate) fn size(&self, column: Option<&str>) -> Option<(u64, Option<u64>)> {
        let Statistics { num_rows, column_statistics, .. } = self.provider.statistics()?;
        let span = || {
            let known = column_statistics.get(self.schema.index_of(column?).ok()?)?;
            ScalarValue::distance(known.max_value.get_value()?, known.min_value.get_value()?)
        };
        Some((*num_rows.get_value()? as u64, span().map(|span| span as u64)))
    }
}

/// Every table of one check, or why it could not be found.
pub(crate) struct Tables {
    dataset: Option<String>,
    found: BTreeMap<TableName, Result<Table>>,
    /// The rows under test, if they are only a part of their table.
    pub(crate) part: Option<Result<Table>>,
}

impl Tables {
    pub(crate) async fn find(state: &SessionState, check: &Check) -> Self {
        let mut found = BTreeMap::new();
        for name in check.tables() {
            found.insert(
                name.clone(),
                Table::find(state, check.registered_name(&name), &name).await,
            );
        }
        let part = match &check.rows {
            Some(rows) => Some(Table::find(state, rows, &check.table).await),
            None => None,
        };
        Self { dataset: check.table.dataset.clone(), found, part }
    }

    /// The rows that a check judges: a part of its table, or else all of it.
    pub(crate) fn under_test(&self, check: &Check) -> Result<&Table> {
        let part = self.part.as_ref().map(|part| part.as_ref().map_err(Clone::clone));
        part.unwrap_or_else(|| self.get(&check.table))
    }

    /// The dataset of the table under test.
    pub(crate) fn dataset(&self) -> Option<&str> {
        self.dataset.as_deref()
    }

    pub(crate) fn get(&self, name: &TableName) -> Result<&Table> {
        let unknown = || Error::project(format!("there is no table `{name}`"));
        self.found.get(name).ok_or_else(unknown)?.as_ref().map_err(Clone::clone)
    }
}
