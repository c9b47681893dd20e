//! The offending rows that runs have kept.

use datafusion::arrow::datatypes::Schema;
use tablegate_core::names::fold;
use tablegate_core::{Error, Report, Result};
use tablegate_evidence::{OffendingRows, read_failures};
use tablegate_sql::{Relation, Session};

use super::{QueryRows, Reader};

pub(super) const SCHEMA: &str = "failures";

impl Reader<'_> {
    /// The rows that broke a table's checks in the run with this id, or else in the table's latest run.
    ///
    /// There is a row for each row and check. It has the table's columns, `_check`, and `_file` and
    /// `_line` if the rows came straight from files. No value is masked.
    pub fn failures(&self, table: &str, run: Option<&str>) -> Result<QueryRows> {
        let (_, rows) = self.failures_of(table, run)?;
        Ok(QueryRows { schema: rows.schema.clone(), batches: rows.batches()? })
    }

    /// Makes `failures.TABLE` readable, and gives the table's name as the project spells it.
    pub(super) fn register_failures(&self, table: &str, session: &Session) -> Result<String> {
        let (name, rows) = self.failures_of(table, None)?;
        session.register_in(SCHEMA, table, rows).map(|()| name)
    }

    fn failures_of(&self, table: &str, id: Option<&str>) -> Result<(String, Relation)> {
        let runs = self.runs()?;
        if let Some(id) = id.filter(|id| runs.iter().all(|run| run.run_id != *id)) {
            return Err(Error::project(format!("the store has no record of a run `{id}`"))
                .with_help("`tablegate log` lists the runs"));
        }
        let mut runs = runs.iter().rev().filter(|run| id.is_none_or(|id| run.run_id == id));
        let found = runs
            .clone()
            .find_map(|run| Some((run, judged(run).find(|it| fold(it) == fold(table))?)));
        let Some((run, name)) = found else {
            let error = Error::project(format!("no such run has judged a table `{table}`"));
            return Err(error.with_nearest(table, runs.next().into_iter().flat_map(judged)));
        };
        let rows = match run.kept_failures.get(name) {
            Some(kept) => read_failures(&self.store, kept)?.into(),
            None => {
                let columns = self
                    .snapshot
                    .table(name)
                    .map(|it| it.schema())
                    .unwrap_or_else(|| Schema::empty().into());
                Relation::empty(OffendingRows::new(&columns, 0).schema())
            }
        };
        Ok((name.to_owned(), rows))
    }
}

fn judged(run: &Report) -> impl Iterator<Item = &str> {
    let tables = run.kept_failures.keys().chain(run.tables.keys());
    tables.chain(run.expectations.iter().map(|result| &result.table)).map(String::as_str)
}
