//! How other processes write files for a transaction. This is not a stable interface.
//!
//! Their files bear the transaction's id, so its lease keeps them from a vacuum, and it finds them
//! by their names when it ends. It commits those that were staged, and removes the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tablegate_core::{Error, Result};
use uuid::Uuid;

use crate::lease::{Lease, owner_of};
use crate::staging::{Changes, Writers};
use crate::store::{DATA, cannot};
use crate::{RunStamp, Snapshot, Store, Transaction};

/// Lets another process write files for a transaction, until that ends.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Permit {
    root: PathBuf,
    owner: Uuid,
    lease: PathBuf,
    bounded: BTreeMap<String, BTreeSet<String>>,
}

impl Permit {
    /// Lets other processes write files for a transaction. From now on they can read each file that
    /// it finishes.
    pub fn of(transaction: &Transaction) -> Result<Self> {
        let (shared, mut changes) = (&transaction.staging().0, transaction.changes());
        shared.lease(&mut changes)?;
        shared.store.create_folder(DATA)?;
        changes.writers = Writers::Many;
        let lease = changes.lease.as_ref().map(Lease::path).cloned().unwrap_or_default();
        Ok(Self {
            root: shared.store.root().to_owned(),
            owner: shared.uuid,
            lease,
            bounded: changes.bounded.clone(),
        })
    }

    /// Calls `work` with a transaction whose files become the permit's, unless `work` fails.
    pub fn write<T>(&self, work: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        let store = Store::open(&self.root)?;
        self.check(&store)?;
        let writers = Writers::Guest(self.clone(), Uuid::new_v4());
        let changes = Changes { writers, bounded: self.bounded.clone(), ..Changes::default() };
        let guest =
            Transaction::on(store, Snapshot::default(), self.owner, changes, RunStamp::default());
        let done = work(&guest)?;
        guest.changes().files.clear();
        Ok(done)
    }

    /// A folder of the same name on another disk has no such lease.
    pub(crate) fn check(&self, store: &Store) -> Result<()> {
        if store.storage.exists(&self.lease).map_err(cannot("read", &self.root))? {
            return Ok(());
        }
        let root = self.root.display();
        Err(Error::store(format!("the store at {root} is not the one that the run has open"))
            .with_help(
                "the store must be one folder, at the same path on every machine, or in a bucket",
            ))
    }
}

impl Transaction {
    /// Takes the files that were written under its permits for its own.
    pub(crate) fn claim(&self, changes: &mut Changes) -> Result<()> {
        if matches!(changes.writers, Writers::Many) {
            let mut files = self.store().list(DATA)?;
            files.retain(|file| owner_of(&file.name) == Some(self.staging().0.uuid));
            for file in files {
                changes.files.entry(format!("{DATA}/{}", file.name)).or_default();
            }
            changes.writers = Writers::One;
        }
        Ok(())
    }
}
