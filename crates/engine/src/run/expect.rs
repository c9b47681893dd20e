//! Expectations, on the tables as they would be committed.

use std::collections::BTreeSet;

use chrono::NaiveDate;
use tablegate_core::Result;
use tablegate_expectations::{Evaluated, History, RowScope};

use super::dilution::OnParts;
use super::{Run, gaps};
use crate::Progress;
use crate::model::Expected;
use crate::plan::{Context, Fault};

impl<'a> Run<'a> {
    pub(super) fn expect(&mut self) -> Result<(), Fault> {
        let (context, session) = (self.context, self.session);
        let reached = context.expectations().enumerate();
        let reached: Vec<_> =
            reached.filter(|(_, it)| it.tables.iter().all(|table| session.has(table))).collect();
        if reached.is_empty() {
            return Ok(());
        }
        let _span = tracing::info_span!("expectations", count = reached.len()).entered();
        context.options.tell(Progress::Expecting);
        let (on_new_rows, reached): (Vec<_>, Vec<_>) = reached
            .into_iter()
            .partition(|(_, it)| it.check.expectation().scope() == RowScope::NewRows);
        let checks = reached.iter().map(|(_, expected)| context.check(expected, session));
        let checks = checks.collect::<Result<Vec<_>>>()?;
        let remembered = reached.iter().filter(|(_, it)| it.check.needs_history());
        let history =
            context.history(&remembered.map(|(_, it)| it.tables[0].as_str()).collect())?;
        let suite = context.suite(&checks, session, &history)?;
        let evaluated = session.block_on(Box::pin(suite.evaluate()))?;

        let on_parts = |expected: &'a Expected| {
            let provenance = self.provenance.get(&expected.tables[0]);
            OnParts { context, session, expected, provenance }
        };
        let mut found: Vec<(_, Evaluated)> = reached.into_iter().zip(evaluated).collect();
        for (at, expected) in on_new_rows {
            let fault = |error| Fault { error, tables: expected.tables.clone() };
            found.push(((at, expected), on_parts(expected).new_rows().map_err(fault)?));
        }
        for ((at, expected), evaluated) in found {
            let dilution = on_parts(expected).dilution(&evaluated.result);
            let errors = evaluated.error.into_iter().chain(dilution.as_ref().err().cloned());
            self.faults
                .extend(errors.map(|error| Fault { error, tables: expected.tables.clone() }));
            self.report
                .warnings
                .extend(evaluated.warning.into_iter().chain(dilution.ok().flatten()));
            let gap =
                gaps::of_expectation(&expected.tables[0], &evaluated.result, &self.report.warnings);
            self.report.warnings.extend(gap);
            self.report.expectations[at] = evaluated.result;
        }
        Ok(())
    }
}

impl Context<'_> {
    /// The row counts that passing runs left, and the last committed schema, of each of `tables`.
    fn history(&self, tables: &BTreeSet<&str>) -> Result<History> {
        let runs = if tables.is_empty() { Vec::new() } else { self.store.runs()? };
        // A crash just after a commit leaves it with no run record.
        let is_unrecorded = runs.iter().all(|run| run.run_id != self.base.run_id());
        let mut history = History::default().replay(self.options.replay);
        for &table in tables {
            let committed = self.base.table(table);
            let unrecorded =
                committed.filter(|it| is_unrecorded && it.version() == self.base.version());
            let recorded =
                runs.iter().filter_map(|run| Some((run.today, *run.row_counts.get(table)?)));
            let counts: Vec<_> =
                recorded.chain(unrecorded.map(|it| (self.base.today(), it.rows()))).collect();
            if self.model.tables.get(table).is_some_and(|it| it.keeping.appends()) {
                // What a backfill added must not be put down to the run that follows it.
                let added = counts.iter().scan(0, |before, &(day, rows)| {
                    Some((day, rows as i64 - std::mem::replace(before, rows) as i64))
                });
                let kept = self.ledger(table).and(committed).map_or(0, |it| it.rows());
                history = history.additions(table, kept, self.without_backfills(added));
            }
            history = history.counts(table, self.without_backfills(counts));
            if let Some(schema) =
                committed.map(|it| it.schema()).or_else(|| self.stored.get(table)?.schema())
            {
                history = history.schema(table, schema);
            }
        }
        Ok(history)
    }

    /// A run that is dated before an earlier one is a backfill, and no step in time. Those of this
    /// run's own date stay, so that it can tell that it repeats one.
    fn without_backfills<T>(
        &self,
        runs: impl IntoIterator<Item = (NaiveDate, T)>,
    ) -> Vec<(NaiveDate, T)> {
        let mut latest = NaiveDate::MIN;
        let in_time = runs.into_iter().filter(|&(day, _)| {
            latest = latest.max(day);
            day == latest || day == self.stamp.today()
        });
        in_time.collect()
    }
}
