use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::{self, JoinHandle};

use arrow::datatypes::Schema;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use tablegate_core::{Error, ErrorKind, Result};
use uuid::Uuid;

use crate::checksum::Summed;
use crate::compact::Merge;
use crate::lease::Lease;
use crate::permit::Permit;
use crate::storage::NewFile;
use crate::store::{DATA, cannot};
use crate::{DataFile, Operation, Snapshot, Store, TableVersion, TableWriter};

/// Past this many files waiting for the disk, writers wait too.
const MAX_SYNCS: usize = 16;

/// A handle through which any thread writes files and stages tables in a
/// [`Transaction`](crate::Transaction). It refuses to once the transaction has ended.
#[derive(Debug, Clone)]
pub struct Staging(pub(crate) Arc<Shared>);

#[derive(Debug)]
pub(crate) struct Shared {
    pub(crate) store: Store,
    pub(crate) base: Snapshot,
    pub(crate) uuid: Uuid,
    pub(crate) changes: Mutex<Changes>,
}

/// What a transaction has done so far. In the maps, `None` is a removal.
#[derive(Debug, Default)]
pub(crate) struct Changes {
    pub(crate) tables: BTreeMap<String, Option<TableVersion>>,
    pub(crate) metadata: BTreeMap<String, Option<Value>>,
    pub(crate) tables_read: BTreeSet<String>,
    pub(crate) metadata_read: BTreeSet<String>,
    pub(crate) operation: Operation,
    pub(crate) restores: Option<Snapshot>,
    pub(crate) merges: Vec<Merge>,
    /// By table, the columns whose bounds its new files keep.
    pub(crate) bounded: BTreeMap<String, BTreeSet<String>>,
    /// The versions before this one are given up, and these transactions too.
    pub(crate) oldest: u64,
    pub(crate) revoked: Vec<Uuid>,
    pub(crate) lease: Option<Lease>,
    /// No vacuum gives up this version while the lease holds.
    pub(crate) needs: u64,
    /// Each file that it has created, with the checksum of its content.
    pub(crate) files: BTreeMap<String, Arc<AtomicU32>>,
    pub(crate) syncs: VecDeque<JoinHandle<Result<()>>>,
    pub(crate) refusal: Option<Error>,
    pub(crate) writers: Writers,
    pub(crate) ended: bool,
}

/// Which processes write a transaction's files.
#[derive(Debug, Default)]
pub(crate) enum Writers {
    #[default]
    One,
    /// It has given out a permit.
    Many,
    /// This is one of the others, with an id that keeps its files' names apart.
    Guest(Permit, Uuid),
}

impl Staging {
    /// A writer of new files for a table. Any number may be at work at once.
    pub fn writer(&self, table: &str, schema: &Schema) -> Result<TableWriter> {
        TableWriter::new(self.clone(), table, schema)
    }

    /// Sets a table to the rows of these files, in this order. They are this transaction's own
    /// or, to append, committed ones.
    pub fn stage(&self, table: &str, schema: &Schema, mut files: Vec<DataFile>) -> Result<()> {
        let writer = self.writer(table, schema)?;
        let schema = writer.schema();
        files.retain(|file| file.rows > 0);
        if files.is_empty() {
            // Other engines learn a table's columns from its files.
            files.push(writer.empty_file()?);
        }
        let staged = TableVersion::new(self.0.base.version() + 1, schema, files);
        self.open()?.tables.insert(table.to_owned(), Some(staged));
        Ok(())
    }

    /// Makes the transaction's commit fail, for this reason.
    pub fn poison(&self, reason: Error) {
        self.0.changes.lock().refusal.get_or_insert(reason);
    }

    fn open(&self) -> Result<MutexGuard<'_, Changes>> {
        Some(self.0.changes.lock())
            .filter(|changes| !changes.ended)
            .ok_or_else(|| Error::new(ErrorKind::Interrupted, "the transaction has ended"))
    }

    /// A new data file and its path in the store.
    pub(crate) fn create(&self, table: &str) -> Result<(String, Box<dyn NewFile>)> {
        let Shared { store, uuid, .. } = &*self.0;
        // Held to the end, so that an abort cannot miss the file.
        let mut changes = self.open()?;
        let mut number = changes.files.len().to_string();
        if let Writers::Guest(permit, guest) = &changes.writers {
            permit.check(store)?;
            number = format!("{}.{number}", guest.simple());
        } else if changes.files.is_empty() {
            self.0.lease(&mut changes)?;
            store.create_folder(DATA)?;
        }
        // The table's name is there only for people who look in the folder.
        let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
        let label: String = table.chars().take(40).map(safe).collect();
        let name = format!("{DATA}/{}-{number}-{label}.parquet", uuid.simple());
        let path = store.root().join(&name);
        let sum = changes.files.entry(name.clone()).or_default().clone();
        let file = store.storage.create(&path).map_err(cannot("create", &path))?;
        Ok((name, Box::new(Summed::new(file, sum))))
    }

    /// The checksum of a finished file.
    pub(crate) fn crc32(&self, name: &str) -> Result<u32> {
        Ok(self.open()?.files[name].load(Ordering::Acquire))
    }

    /// Starts to sync a finished file, on another thread so that encoding goes on meanwhile.
    pub(crate) fn sync(&self, name: &str, file: Box<dyn NewFile>) -> Result<()> {
        if !self.0.store.durable {
            return Ok(());
        }
        let path = self.0.store.root().join(name);
        let mut changes = self.open()?;
        // The file may be read at once, and neither S3 nor another machine has it whole until this ends.
        if self.0.store.storage.is_remote() || !matches!(changes.writers, Writers::One) {
            drop(changes);
            return file.sync().map_err(cannot("sync", &path));
        }
        if changes.syncs.len() >= MAX_SYNCS {
            changes.await_sync();
        }
        let sync = thread::Builder::new()
            .spawn(move || file.sync().map_err(cannot("sync", &path)))
            .map_err(cannot("start a thread to sync", name.as_ref()))?;
        changes.syncs.push_back(sync);
        Ok(())
    }
}

impl Shared {
    /// Takes the lease that a transaction on an empty store begins without.
    pub(crate) fn lease(&self, changes: &mut Changes) -> Result<()> {
        if changes.lease.is_none() {
            changes.lease = Some(Lease::take(&self.store, self.uuid, 0)?);
            changes.needs = self.store.latest_version()?;
        }
        Ok(())
    }
}

impl Changes {
    /// Waits for the oldest sync, if there is one. Its failure bars the commit.
    pub(crate) fn await_sync(&mut self) -> bool {
        let Some(sync) = self.syncs.pop_front() else { return false };
        if let Err(error) = sync.join().unwrap_or_else(|_| Err(Error::store("a sync panicked"))) {
            self.refusal.get_or_insert(error);
        }
        true
    }
}
