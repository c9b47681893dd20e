//! The commit, unless it would say nothing new.

use std::sync::Arc;

use tablegate_append::{Ledger, Role, TableFiles};
use tablegate_core::{Code, Error, Result, Warning, counted};
use tablegate_metaflags::Catalog;
use tablegate_store::Snapshot;

use crate::catalog::{Record, RuleHashes};
use crate::plan::Context;
use crate::run::Findings;
use crate::run::staged::StagedTables;
use crate::{Progress, provenance};

/// Publishes the staged tables with their flags and lineage, and gives the version that holds them.
pub(super) fn publish(
    staged: StagedTables<'_>,
    findings: &mut Findings,
    catalog: &Catalog,
) -> Result<Snapshot> {
    let context @ Context { model, scope, base, .. } = staged.context;
    let transaction = &*staged.transaction;
    let tables: Vec<_> = scope.steps().flat_map(|at| model.written_by(&model.steps[at])).collect();
    let mut changed = context.tombstones.commit(model, scope, &context.stored, transaction)?;
    for table in &tables {
        let rows = if model.is_external(table) {
            transaction.remove_table(table);
            findings.report.tables.get(table).map(|gated| gated.rows_out)
        } else {
            transaction.table(table).map(|it| it.rows())
        };
        let Some(rows) = rows else { continue };
        findings.report.row_counts.insert(table.clone(), rows);
        changed |= findings.records[table].clone().store(table, catalog, transaction)?;
        if !model.tables[table].write_mode.appends() {
            changed |= context.ledgers.contains_key(table);
            Ledger::remove(table, transaction);
            RuleHashes::remove(table, transaction);
        } else if model.tables[table].role == Role::Own {
            changed |= RuleHashes::of(model, table).store(table, transaction)?;
        }
    }
    for (table, (_, ledger)) in &staged.appended {
        let places = |it: &Ledger| (it.files.clone(), it.consumed.clone(), it.position.clone());
        changed |= context.ledger(table).map(places) != Some(places(ledger));
        ledger.store(table, transaction)?;
    }
    for subscriber in context.subscribers() {
        changed |= Record::of_subscriber(subscriber).store(
            &subscriber.declared.name,
            catalog,
            transaction,
        )?;
    }
    let appends = tables
        .iter()
        .map(|table| &model.tables[table])
        .any(|it| it.role == Role::Own && it.write_mode.appends());
    if appends && !changed && rows_are_as_committed(&staged, &tables)? {
        return Ok(base.clone());
    }

    provenance::record(model, &tables, context.clock.stamp.id(), transaction)?;
    context.options.resources.keep_going()?;
    let _span = tracing::info_span!("commit").entered();
    context.options.tell(Progress::Committing);
    let transaction = Arc::into_inner(staged.transaction)
        .ok_or_else(|| Error::store("the transaction is still in use"))?;
    let snapshot = transaction.commit()?;
    findings.report.version = Some(snapshot.version());
    findings.report.written = snapshot.written().to_vec();
    findings.report.stale = scope.stale(model);
    Ok(snapshot)
}

/// Whether each table has the rows that it had, in whatever order. An appended summary aside:
/// that has one more row to say that nothing happened.
fn rows_are_as_committed(staged: &StagedTables<'_>, tables: &[String]) -> Result<bool> {
    let context @ Context { model, store, .. } = staged.context;
    let mut rewritten = Vec::new();
    for table in tables.iter().filter(|it| {
        model.tables[*it].role != Role::Summary || !model.tables[*it].write_mode.appends()
    }) {
        match (staged.transaction.table(table), context.base.table(table)) {
            (new, old) if new.as_ref() == old => {}
            (Some(new), Some(old)) if new.rows() == old.rows() => {
                rewritten.push([&new, old].map(|version| TableFiles::of(store, version)));
            }
            _ => return Ok(false),
        }
    }
    for [new, old] in rewritten {
        if !new.has_same_rows(&old, context.resources())? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Tells of each table that would lose rows which a later run does not bring back by itself.
pub(super) fn dropped_rows(context: &Context<'_>, findings: &Findings) -> Vec<Warning> {
    let Context { model, base, ledgers, .. } = context;
    let passed =
        findings.report.tables.iter().filter(|(name, _)| !findings.held_back.contains(*name));
    let dropped = passed.filter_map(|(name, gated)| {
        let (declared, rows) = (&model.tables[name], base.table(name)?.rows());
        let why = match ledgers.contains_key(name) {
            _ if rows == 0 || declared.write_mode.appends() => None,
            _ if model.is_external(name) => Some("it has become external"),
            true => Some("it was appended to, and is replaced from this run on"),
            false => (gated.rows_out == 0).then_some("this run gives it no rows"),
        }?;
        let message = format!("{why}, so the store gives up its {}", counted(rows, "row"));
        Some(Warning::coded(Code::RowsDropped, message).on_table(name))
    });
    dropped.collect()
}
