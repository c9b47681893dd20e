//! Looking after a project's store.

use datafusion::arrow::datatypes::Schema;
use tablegate_append::{Ledger, RESTORED};
use tablegate_core::Result;
use tablegate_metaflags::Kind;
use tablegate_store::{Snapshot, Store, Transaction, Vacuum, Vacuumed, Verified};

use crate::catalog::{Record, Tombstones};
use crate::{Options, Project, provenance};

impl Project {
    /// Joins small files, and removes versions past retention and what dead runs left. It is safe
    /// beside running transactions.
    pub fn vacuum(&self, settings: Vacuum, options: &Options) -> Result<Vacuumed> {
        Store::open(self.store_path(options)?)?.vacuum(&self.stamp(options), settings)
    }

    /// Reads every kept record and file, and names those that are missing or damaged.
    pub fn verify(&self, options: &Options) -> Result<Verified> {
        Store::open(self.store_path(options)?)?.verify()
    }

    /// Brings back the tables, flags and source positions of an earlier version as a new commit,
    /// whose version it returns. Tombstones stay as they are, and so what is deleted stays deleted.
    pub fn restore(&self, version: u64, options: &Options) -> Result<u64> {
        let (store, stamp) = (Store::open(self.store_path(options)?)?, self.stamp(options));
        let transaction = store.restore(stamp.clone(), version)?;
        let old = store.at(version)?;
        let tombstones = Tombstones::of(transaction.base())?;
        tombstones.replace(&Tombstones::of(&old)?, &transaction)?;
        keep_deleted(&old, &tombstones, &transaction)?;
        provenance::record_restore(stamp.id(), &transaction)?;
        transaction.set_metadata(RESTORED, stamp.id().into());
        Ok(transaction.commit()?.version())
    }
}

/// Takes out of a restore whatever has a tombstone now.
fn keep_deleted(old: &Snapshot, tombstones: &Tombstones, restore: &Transaction) -> Result<()> {
    for (name, mut record) in Record::all_stored(old)? {
        // A quarantine holds the columns of its table.
        let parent = record.derived_from.clone();
        let is_live = |column: &str| {
            parent.iter().chain([&name]).all(|table| tombstones.find(table, Some(column)).is_none())
        };
        let mut is_gone = tombstones.find(&name, None).is_some();
        if let Some(table) = old.table(&name).filter(|_| !is_gone) {
            let mut fields = table.schema().fields().to_vec();
            fields.retain(|field| is_live(field.name()));
            is_gone = fields.is_empty();
            if !is_gone && fields.len() < table.schema().fields().len() {
                restore.stage(&name, &Schema::new(fields), table.files().to_vec())?;
            }
        }
        if is_gone {
            restore.remove_table(&name);
            Record::remove(&record.kind, &name, restore);
            Ledger::remove(&name, restore);
            continue;
        }
        let parts = record.columns.len() + record.extractors.len();
        record.columns.retain(|column| is_live(&column.name));
        record
            .extractors
            .retain(|extractor| !tombstones.has(Kind::Extractor, &name, Some(&extractor.name)));
        if record.columns.len() + record.extractors.len() < parts {
            record.store_as_it_is(&name, restore)?;
        }
    }
    Ok(())
}
