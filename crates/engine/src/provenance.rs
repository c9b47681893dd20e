//! Tells the positions that this store gave to its destinations from those of any other store.
//!
//! A store has no identity of its own, since a copy would share it. Instead a position names its
//! writer: the run that last changed the table. Only a store that has that run in its past may go on
//! from there. So a store that was moved goes on, and a copy that has fallen behind does not.
//!
//! The entries `writers/TABLE` are part of the store's format: see `docs/store.md`.

use tablegate_append::{Ledger, RESTORED};
use tablegate_connector_api::{HeldPosition, Position};
use tablegate_core::Result;
use tablegate_store::{Snapshot, Store, Transaction};

use crate::catalog::{all_stored, store, stored};
use crate::model::Model;

const PREFIX: &str = "writers/";

/// How many writers a commit lists. A destination that lags further is looked up in the log and in
/// the run records, which is slower.
const LISTED: usize = 16;

/// Notes that `run` wrote those of `tables` that it changed and that a subscriber appends from.
pub(crate) fn record(
    model: &Model<'_>,
    tables: &[String],
    run: &str,
    transaction: &Transaction,
) -> Result<()> {
    let base = transaction.base();
    for table in tables {
        let listed = writers(base, table)?;
        let is_appended_from =
            model.subscribers.iter().any(|it| it.declared.appends() && it.tables.contains(table));
        let is_changed = transaction.table(table).as_ref() != base.table(table);
        if is_changed && (is_appended_from || !listed.is_empty()) {
            add_writer(table, listed, run, transaction)?;
        }
    }
    Ok(())
}

/// A restore takes the tables back and not their writers, whose positions are still this store's.
pub(crate) fn record_restore(run: &str, restore: &Transaction) -> Result<()> {
    let mut lists = all_stored(restore.base(), PREFIX)?.into_iter();
    lists.try_for_each(|(table, listed)| add_writer(&table, listed, run, restore))
}

fn add_writer(
    table: &str,
    mut listed: Vec<String>,
    run: &str,
    transaction: &Transaction,
) -> Result<()> {
    listed.insert(0, run.to_owned());
    listed.truncate(LISTED);
    store(transaction, format!("{PREFIX}{table}"), &listed).map(drop)
}

/// The last runs that changed a table, the newest first.
fn writers(snapshot: &Snapshot, table: &str) -> Result<Vec<String>> {
    Ok(stored(snapshot, &format!("{PREFIX}{table}"))?.unwrap_or_default())
}

/// One run writes many tables, and a position in one of them says nothing of another.
fn writer(run: &str, table: &str) -> String {
    format!("{run}/{table}")
}

/// The end of a table's `rows` in a version. `run` is the run that delivers them.
pub(crate) fn position(
    subscriber: &str,
    snapshot: &Snapshot,
    table: &str,
    rows: u64,
    run: &str,
) -> Result<Position> {
    let position = Position::new(subscriber, epoch(snapshot, table, run)?, rows);
    let last =
        writers(snapshot, table)?.first().filter(|_| snapshot.table(table).is_some()).cloned();
    Ok(last.into_iter().fold(position, |position, run| position.written_by(writer(&run, table))))
}

/// Names a stretch of the table's life in which it only grew at its end. For an external table,
/// that is a single run.
fn epoch(snapshot: &Snapshot, table: &str, run: &str) -> Result<String> {
    let own = match (Ledger::stored(snapshot, table)?, snapshot.table(table)) {
        (Some(ledger), _) => ledger.epoch,
        (None, Some(table)) => table.files()[0].path().to_owned(),
        (None, None) => run.to_owned(),
    };
    Ok(own + &restore_mark(snapshot))
}

fn restore_mark(snapshot: &Snapshot) -> String {
    let restored = snapshot.metadata().get(RESTORED).and_then(|mark| mark.as_str());
    restored.map(|mark| format!("+{mark}")).unwrap_or_default()
}

/// Whether a destination's position is one that `table` has had in this store. The `recent`
/// versions nearly always tell, so they are asked first.
pub(crate) fn is_own(
    held: &HeldPosition,
    table: &str,
    store: &Store,
    recent: [&Snapshot; 2],
) -> Result<bool> {
    for snapshot in recent {
        if is_known_to(snapshot, held, table)? {
            return Ok(true);
        }
    }
    let kept = store.history(|it| Ok((is_known_to(it, held, table)?, restore_mark(it))))?;
    if kept.iter().any(|(is_known, _)| *is_known) {
        return Ok(true);
    }

    // A vacuum removes old versions, and leaves the records of their runs.
    let runs = store.runs()?;
    if held.has_writer() {
        return Ok(runs.iter().any(|run| held.is_written_by(&writer(&run.run_id, table))));
    }
    let mut marks: Vec<_> = kept.into_iter().map(|(_, mark)| mark).chain([String::new()]).collect();
    marks.dedup();
    let (newest, is_external) = (recent[0], recent[0].table(table).is_none());
    let listed = writers(newest, table)?;
    let began_epoch = |run: &str| marks.iter().any(|mark| held.is_in(&format!("{run}{mark}")));
    let had_rows = runs.iter().any(|run| {
        run.version.is_some_and(|version| version < newest.oldest())
            && run.row_counts.get(table) == Some(&held.rows())
            && !listed.contains(&run.run_id)
    });
    Ok((had_rows || is_external) && runs.iter().any(|run| began_epoch(&run.run_id)))
}

fn is_known_to(snapshot: &Snapshot, held: &HeldPosition, table: &str) -> Result<bool> {
    let listed = writers(snapshot, table)?;
    if held.has_writer() {
        return Ok(listed.iter().any(|run| held.is_written_by(&writer(run, table))));
    }
    // A position with no writer must be the very end of a version that would have given it none.
    // One with as many rows that has a writer is a copy's, which took other rows.
    let is_unlisted_write = snapshot.written().iter().any(|written| written == table)
        && !listed.iter().any(|run| run == snapshot.run_id());
    let is_at_end = match snapshot.table(table) {
        Some(version) => version.rows() == held.rows() && (listed.is_empty() || is_unlisted_write),
        None => true,
    };
    Ok(is_at_end && held.is_in(&epoch(snapshot, table, snapshot.run_id())?))
}
