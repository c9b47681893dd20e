//! How a vacuum learns what running transactions need.
//!
//! A lease is a file `leases/<owner>-<version>`. While its holder lives, no file whose name starts
//! with the owner's id is removed, and no version from that one on.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use chrono::{DateTime, Utc};
use tablegate_core::Result;
use uuid::Uuid;

use crate::Store;
use crate::storage::{Guard, Holder, if_found};
use crate::store::cannot;

const LEASES: &str = "leases";

pub(crate) struct Lease {
    store: Store,
    path: PathBuf,
    /// Whether the file is to outlast the guard, as that of a killed process does.
    abandoned: bool,
    guard: Option<Guard>,
}

impl Lease {
    pub(crate) fn take(store: &Store, owner: Uuid, keep_from: u64) -> Result<Self> {
        let path = store.create_folder(LEASES)?.join(format!("{}-{keep_from}", owner.simple()));
        let mut lease = Self { store: store.clone(), path, abandoned: false, guard: None };
        lease.guard = Some(store.storage.hold(&lease.path).map_err(cannot("create", &lease.path))?);
        Ok(lease)
    }

    pub(crate) fn path(&self) -> &PathBuf {
        &self.path
    }

    pub(crate) fn is_in_place(&self) -> Result<bool> {
        self.store.storage.exists(&self.path).map_err(cannot("read", &self.path))
    }

    pub(crate) fn abandon(&mut self) {
        self.abandoned = true;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.guard = None;
        if !self.abandoned {
            // One that stays behind is a dead run's to the next vacuum.
            let _ = self.store.storage.remove(&self.path);
        }
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Lease").field(&self.path).finish()
    }
}

/// The transaction that made the file of this name.
pub(crate) fn owner_of(name: &str) -> Option<Uuid> {
    name.split_once('-')?.0.parse().ok()
}

/// The leases of a store at one moment.
#[derive(Debug, Default)]
pub(crate) struct Census {
    pub(crate) alive: BTreeSet<Uuid>,
    /// The oldest version that one of those needs.
    pub(crate) keep_from: Option<u64>,
    /// What these made may go only once a commit has revoked them.
    pub(crate) silent: Vec<(Uuid, PathBuf)>,
}

impl Census {
    /// With `tidy`, it removes the leases of the dead.
    pub(crate) fn take(store: &Store, now: DateTime<Utc>, tidy: bool) -> Result<Self> {
        let mut census = Self::default();
        for entry in store.list(LEASES)? {
            let version = entry.name.split_once('-').and_then(|(_, it)| it.parse::<u64>().ok());
            let Some((owner, version)) = owner_of(&entry.name).zip(version) else { continue };
            let path = store.root().join(LEASES).join(&entry.name);
            let age = (now - entry.modified).to_std().unwrap_or_default();
            match if_found(store.storage.holder(&path, age)).map_err(cannot("read", &path))? {
                Some(Holder::Alive) => {
                    census.alive.insert(owner);
                    census.keep_from = Some(census.keep_from.map_or(version, |it| it.min(version)));
                }
                Some(Holder::Silent) => census.silent.push((owner, path)),
                Some(Holder::Gone(_guard)) if tidy => {
                    if_found(store.storage.remove(&path)).map_err(cannot("remove", &path))?;
                }
                _ => {}
            }
        }
        Ok(census)
    }
}
