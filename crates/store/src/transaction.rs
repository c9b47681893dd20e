use std::sync::Arc;
use std::time::Instant;

use arrow::datatypes::Schema;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use tablegate_core::Result;
use uuid::Uuid;

use crate::lease::Lease;
use crate::staging::{Changes, Shared};
use crate::stamp::fresh_id;
use crate::{DataFile, RunStamp, Snapshot, Staging, Store, TableVersion};

/// Changes to many tables that readers see all at once or never.
///
/// Dropping it without a commit removes the files that it wrote.
#[derive(Debug)]
pub struct Transaction {
    staging: Staging,
    pub(crate) run: RunStamp,
    pub(crate) began: Instant,
}

impl Transaction {
    /// `also_needs` is a version before the newest that no vacuum may remove meanwhile.
    pub(crate) fn begin(store: &Store, run: RunStamp, also_needs: Option<u64>) -> Result<Self> {
        let uuid = fresh_id(run.time());
        let known = store.hinted().map_or_else(|| store.last_listed(), Ok)?;
        let earliest = |version: u64| version.min(also_needs.unwrap_or(version));
        // The lease comes first, so a vacuum that misses it has seen nothing newer than the base.
        // In an empty store there is nothing to keep until the first write.
        let lease =
            (store.writable && known > 0).then(|| Lease::take(store, uuid, earliest(known)));
        let lease = lease.transpose()?;
        let base = if known > 0 { store.latest()? } else { Snapshot::default() };
        let changes = Changes { lease, needs: earliest(base.version()), ..Changes::default() };
        Ok(Self::on(store.clone(), base, uuid, changes, run))
    }

    pub(crate) fn on(
        store: Store,
        base: Snapshot,
        uuid: Uuid,
        changes: Changes,
        run: RunStamp,
    ) -> Self {
        let shared = Shared { store, base, uuid, changes: Mutex::new(changes) };
        Self { staging: Staging(Arc::new(shared)), run, began: Instant::now() }
    }

    /// The store that it writes to.
    pub fn store(&self) -> &Store {
        &self.staging.0.store
    }

    /// The version that it started from.
    pub fn base(&self) -> &Snapshot {
        &self.staging.0.base
    }

    /// The handle that writes its files, which may be cloned for other threads.
    pub fn staging(&self) -> &Staging {
        &self.staging
    }

    /// Sets a table to the rows of these files. See [`Staging::stage`].
    pub fn stage(&self, table: &str, schema: &Schema, files: Vec<DataFile>) -> Result<()> {
        self.staging.stage(table, schema, files)
    }

    /// A table as a commit would leave it: staged, or else as in the base.
    pub fn table(&self, name: &str) -> Option<TableVersion> {
        let staged = self.changes().tables.get(name).cloned();
        staged.unwrap_or_else(|| self.base().table(name).cloned())
    }

    /// Takes back whatever was staged of a table, which then stays as it is in the base.
    pub fn unstage(&self, name: &str) {
        self.changes().tables.remove(name);
    }

    /// Leaves a table out of the next version. Earlier versions keep it.
    pub fn remove_table(&self, name: &str) {
        self.changes().tables.insert(name.to_owned(), None);
    }

    /// Sets an entry of [`Snapshot::metadata`].
    pub fn set_metadata(&self, key: impl Into<String>, value: Value) {
        self.changes().metadata.insert(key.into(), Some(value));
    }

    /// Removes an entry of [`Snapshot::metadata`].
    pub fn remove_metadata(&self, key: &str) {
        self.changes().metadata.insert(key.to_owned(), None);
    }

    /// Makes it a conflict if another run changes this table first.
    pub fn mark_read(&self, table: &str) {
        self.changes().tables_read.insert(table.to_owned());
    }

    /// Makes it a conflict if another run changes this metadata entry first.
    pub fn mark_metadata_read(&self, key: &str) {
        self.changes().metadata_read.insert(key.to_owned());
    }

    pub(crate) fn changes(&self) -> MutexGuard<'_, Changes> {
        self.staging.0.changes.lock()
    }
}

/// Removes the files that no record names.
impl Drop for Transaction {
    fn drop(&mut self) {
        let mut changes = self.changes();
        changes.ended = true;
        while changes.await_sync() {}
        // One that stays behind is never read, and the next vacuum removes it.
        let _ = self.claim(&mut changes);
        let root = self.store().root();
        let paths: Vec<_> = changes.files.keys().map(|name| root.join(name)).collect();
        let _ = self.store().storage.remove_all(&paths);
        changes.lease = None;
    }
}
