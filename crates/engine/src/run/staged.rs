//! The tables of a run as they would be committed, which later steps and expectations read.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::pruned::Pruned;
use datafusion::arrow::buffer::BooleanBuffer;
use parking_lot::Mutex;
use tablegate_append::{Ledger, TableFiles};
use tablegate_core::{Error, Result};
use tablegate_gating::Workers;
use tablegate_store::Transaction;

use super::dilution::Provenance;
use crate::plan::{Context, Intake};

pub(super) struct StagedTables<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) workers: Workers<'a>,
    /// A check writes nothing to it.
    pub(super) transaction: Arc<Transaction>,
    /// The appended tables that the run has changed, each with all its rows.
    pub(super) appended: BTreeMap<String, (TableFiles, Ledger)>,
    pub(super) provenance: BTreeMap<String, Provenance>,
    pub(super) pruned: Mutex<BTreeMap<String, Pruned>>,
}

impl<'a> StagedTables<'a> {
    pub(super) fn new(
        context: &'a Context<'a>,
        workers: Workers<'a>,
        transaction: Transaction,
    ) -> Self {
        let (appended, provenance, pruned) = Default::default();
        Self { context, workers, transaction: Arc::new(transaction), appended, provenance, pruned }
    }

    /// An appended table as this run has left it so far.
    pub(super) fn appended(&self, table: &str) -> Result<Option<(TableFiles, Ledger)>> {
        if let Some(own) = self.appended.get(table) {
            return Ok(Some(own.clone()));
        }
        let Some((content, ledger)) = self.context.committed(table).zip(self.context.ledger(table))
        else {
            return Ok(None);
        };
        if content.rows() != ledger.segments.rows() {
            return Err(Error::store(format!(
                "`{table}` was changed by something that did not keep its positions"
            ))
            .with_help("restore an earlier version, or rebuild it with `mode: replace`"));
        }
        Ok(Some((content, ledger.clone())))
    }

    /// Records the source's folder for each taken file that has come to lie in it. New identities go
    /// along with any change to the ledger, and are not worth a commit of their own.
    pub(super) fn relocate(&mut self, table: &str, intake: Option<&Intake>) -> Result<()> {
        let Some(intake) = intake else { return Ok(()) };
        if !intake.relocated.is_empty()
            && let Some(committed) = self.appended(table)?
        {
            self.appended.insert(table.to_owned(), committed);
        }
        let Some((_, ledger)) = self.appended.get_mut(table) else { return Ok(()) };
        for key in &intake.relocated {
            ledger
                .files
                .get_mut(key)
                .into_iter()
                .for_each(|file| file.folder = Some(intake.folder.clone()));
        }
        for (key, identity) in &intake.restamped {
            ledger
                .files
                .get_mut(key)
                .into_iter()
                .for_each(|file| file.stamp = Some(identity.clone()));
        }
        Ok(())
    }

    /// Lets the run read a table that it leaves as it is.
    pub(super) fn register_unchanged(&self, name: &str, committed: &TableFiles) -> Result<()> {
        self.transaction.mark_read(name);
        self.workers.session.register(name, committed.relation())
    }

    pub(super) fn new_ledger(&self) -> Ledger {
        Ledger { epoch: self.context.clock.stamp.id().to_owned(), ..Ledger::default() }
    }

    /// Keeps the rows whose bit is set. If any goes, positions in the table mean nothing any more.
    pub(super) fn drop_rows(
        &self,
        table: &str,
        content: &mut TableFiles,
        ledger: &mut Ledger,
        stays: &BooleanBuffer,
        transaction: &Transaction,
    ) -> Result<()> {
        if stays.count_set_bits() < stays.len() {
            content.retain(stays, table, transaction, self.context.resources())?;
            (ledger.segments, ledger.epoch) =
                (ledger.segments.filter(stays), self.new_ledger().epoch);
        }
        Ok(())
    }

    pub(super) fn put(&mut self, table: &str, content: TableFiles, ledger: Ledger) -> Result<()> {
        if self.context.kind.commits() {
            content.stage(table, &self.transaction)?;
        }
        self.workers.session.register(table, content.relation())?;
        self.appended.insert(table.to_owned(), (content, ledger));
        Ok(())
    }
}
