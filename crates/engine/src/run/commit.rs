//! The commit, unless it would say nothing new.

use std::sync::Arc;

use tablegate_core::{Error, Result};
use tablegate_metaflags::Catalog;
use tablegate_store::Snapshot;

use super::Run;
use crate::append::{Content, Ledger};
use crate::catalog::{Record, RuleHashes};
use crate::model::Role;
use crate::plan::Context;
use crate::{Progress, provenance};

impl Run<'_> {
    /// Publishes the staged tables with their flags and lineage, and gives the version that holds them.
    pub(super) fn commit(self, catalog: &Catalog) -> Result<Snapshot> {
        let context @ Context { model, scope, base, .. } = self.context;
        let transaction = &*self.transaction;
        let tables: Vec<_> =
            scope.steps().flat_map(|at| model.written_by(&model.steps[at])).collect();
        let mut changed = context.tombstones.commit(model, scope, &context.stored, transaction)?;
        for table in &tables {
            let rows = if model.is_external(table) {
                transaction.remove_table(table);
                self.report.tables.get(table).map(|gated| gated.rows_out)
            } else {
                transaction.table(table).map(|staged| staged.rows())
            };
            let Some(rows) = rows else { continue };
            self.report.row_counts.insert(table.clone(), rows);
            changed |= self.records[table].clone().store(table, catalog, transaction)?;
            if !model.tables[table].keeping.appends() {
                changed |= context.ledgers.contains_key(table);
                Ledger::remove(table, transaction);
                RuleHashes::remove(table, transaction);
            } else if model.tables[table].role == Role::Own {
                changed |= RuleHashes::of(model, table).store(table, transaction)?;
            }
        }
        for (table, (_, ledger)) in &self.appended {
            let places = |it: &Ledger| (it.files.clone(), it.consumed.clone(), it.position.clone());
            changed |= context.ledger(table).map(places) != Some(places(ledger));
            ledger.store(table, transaction)?;
        }
        for outlet in context.outlets() {
            changed |= Record::of_subscriber(outlet).store(
                &outlet.subscriber.name,
                catalog,
                transaction,
            )?;
        }
        let appends = tables
            .iter()
            .map(|table| &model.tables[table])
            .any(|it| it.role == Role::Own && it.keeping.appends());
        if appends && !changed && self.rows_are_as_committed(&tables)? {
            return Ok(base.clone());
        }

        provenance::record(model, &tables, context.stamp.id(), transaction)?;
        context.options.keep_going()?;
        let _span = tracing::info_span!("commit").entered();
        context.options.tell(Progress::Committing);
        let transaction = Arc::into_inner(self.transaction)
            .ok_or_else(|| Error::store("the transaction is still in use"))?;
        let snapshot = transaction.commit()?;
        self.report.version = Some(snapshot.version());
        self.report.written = snapshot.written().to_vec();
        self.report.stale = scope.stale(model);
        Ok(snapshot)
    }

    /// Whether each table has the rows that it had, in whatever order. An appended summary aside:
    /// that has one more row to say that nothing happened.
    fn rows_are_as_committed(&self, tables: &[String]) -> Result<bool> {
        let context @ Context { model, store, .. } = self.context;
        let mut rewritten = Vec::new();
        for table in tables.iter().filter(|it| {
            model.tables[*it].role != Role::Summary || !model.tables[*it].keeping.appends()
        }) {
            match (self.transaction.table(table), context.base.table(table)) {
                (new, old) if new.as_ref() == old => {}
                (Some(new), Some(old)) if new.rows() == old.rows() => {
                    rewritten.push([&new, old].map(|version| Content::of(store, version)));
                }
                _ => return Ok(false),
            }
        }
        for [new, old] in rewritten {
            if !new.has_same_rows(&old, context.options)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
