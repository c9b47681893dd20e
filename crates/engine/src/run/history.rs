//! What earlier runs tell the expectations that look back.

use std::collections::BTreeSet;

use chrono::NaiveDate;
use tablegate_core::{Outcome, Report, Result, Warning};
use tablegate_expectations::internal::earliest_day;
use tablegate_expectations::{Expectation, History};
use tablegate_store::internal::RecentRuns;

use crate::model::ResolvedExpectation;
use crate::plan::Context;

/// How many run records are read at first. Each further reading doubles their number.
const FIRST_RUNS: usize = 40;
const MOST_FAILED_RUNS: usize = 500;

/// What these expectations need to know of earlier runs, and a warning for each damaged record. It
/// reads the newest records, until an older one could change no verdict.
pub(super) fn of(
    context: &Context<'_>,
    expectations: &[&ResolvedExpectation],
) -> Result<(History, Vec<Warning>)> {
    if expectations.is_empty() {
        return Ok(Default::default());
    }
    let tables = expectations.iter().map(|it| it.tables[0].as_str()).collect();
    // A table may still hold the rows of a date that failed, which are then judged again.
    let reads_dates = expectations.iter().any(|it| matches!(it.check.expectation(), Expectation::ColumnAnomaly(rule) if !rule.is_by_run()));
    let mut runs = RecentRuns::of(&context.store)?;
    loop {
        runs.read(runs.reports.len().max(FIRST_RUNS))?;
        let failed = if reads_dates { runs.failed(MOST_FAILED_RUNS)? } else { Vec::new() };
        let history = of_runs(context, &tables, &runs, &failed);
        let reach =
            |it: &&ResolvedExpectation| earliest_day(&it.check, &history, &context.model.calendar);
        if runs.is_complete()
            || expectations
                .iter()
                .map(reach)
                .min()
                .flatten()
                .is_some_and(|day| !runs.has_unread_after(day))
        {
            return Ok((history, runs.warnings));
        }
    }
}

/// The row counts and the profiles that these runs left, and the last committed schema, of each of `tables`.
fn of_runs(
    context: &Context<'_>,
    tables: &BTreeSet<&str>,
    recent: &RecentRuns<'_>,
    failed: &[Report],
) -> History {
    let runs = &recent.reports;
    // A crash just after a commit leaves it with no run record.
    let is_unrecorded = runs.iter().all(|run| run.run_id != context.base.run_id())
        && (recent.is_complete()
            || runs.front().is_none_or(|run| run.started_at <= context.base.time()));
    let mut history = History::default().replay(context.kind.replayed().is_some());
    history = context.options.accept.iter().fold(history, History::accept);
    let mut profiled = Vec::from_iter(runs.iter().chain(failed));
    profiled.sort_by_key(|run| run.started_at);
    for (run, result) in
        profiled.into_iter().flat_map(|run| run.expectations.iter().map(move |it| (run, it)))
    {
        if let Some(profile) =
            result.profile.as_ref().filter(|_| tables.contains(result.table.as_str()))
        {
            let passed = result.passed && run.outcome == Outcome::Passed;
            history = history.batch(&result.table, run.today, profile.clone(), passed);
        }
    }
    for &table in tables {
        let committed = context.base.table(table);
        let unrecorded =
            committed.filter(|it| is_unrecorded && it.version() == context.base.version());
        let recorded = runs.iter().filter_map(|run| Some((run.today, *run.row_counts.get(table)?)));
        let counts: Vec<_> =
            recorded.chain(unrecorded.map(|it| (context.base.today(), it.rows()))).collect();
        if context.model.tables.get(table).is_some_and(|it| it.write_mode.appends()) {
            // What a backfill added must not be put down to the run that follows it.
            let added = counts.iter().scan(0, |before, &(day, rows)| {
                Some((day, rows as i64 - std::mem::replace(before, rows) as i64))
            });
            // Only the first run that a table had is known to have started from no rows.
            let has_earlier = !recent.is_complete()
                || runs.front().is_some_and(|run| {
                    run.version > Some(1)
                        && run.row_counts.get(table).is_some_and(|rows| {
                            run.tables.get(table).is_none_or(|it| it.rows_out != *rows)
                        })
                });
            let added = added.skip(has_earlier.into());
            let kept = context.ledger(table).and(committed).map_or(0, |it| it.rows());
            history = history.additions(table, kept, without_backfills(context, added));
        }
        history = history.counts(table, without_backfills(context, counts));
        if let Some(schema) =
            committed.map(|it| it.schema()).or_else(|| context.stored.get(table)?.schema())
        {
            history = history.schema(table, schema);
        }
    }
    history
}

/// A run that is dated before an earlier one is a backfill, and no step in time. Those of this
/// run's own date stay, so that it can tell that it repeats one.
fn without_backfills<T>(
    context: &Context<'_>,
    runs: impl IntoIterator<Item = (NaiveDate, T)>,
) -> Vec<(NaiveDate, T)> {
    let mut latest = NaiveDate::MIN;
    let in_time = runs.into_iter().filter(|&(day, _)| {
        latest = latest.max(day);
        day == latest || day == context.clock.stamp.today()
    });
    in_time.collect()
}
