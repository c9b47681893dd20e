//! What earlier runs tell the expectations that look back.

use std::collections::BTreeSet;

use chrono::NaiveDate;
use tablegate_core::Result;
use tablegate_expectations::History;

use crate::plan::Context;

/// The row counts that passing runs left, and the last committed schema, of each of `tables`.
pub(super) fn of(context: &Context<'_>, tables: &BTreeSet<&str>) -> Result<History> {
    let runs = if tables.is_empty() { Vec::new() } else { context.store.runs()? };
    // A crash just after a commit leaves it with no run record.
    let is_unrecorded = runs.iter().all(|run| run.run_id != context.base.run_id());
    let mut history = History::default().replay(context.kind.replayed().is_some());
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
    Ok(history)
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
