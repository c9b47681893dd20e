use std::fmt;
use std::io::{self, ErrorKind as Io};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tablegate_core::{Error, Result};
use uuid::Uuid;

use crate::storage::{Entry, LocalDisk, Storage, if_found};
use crate::{RunStamp, Snapshot, TableVersion, Transaction};

pub(crate) const DATA: &str = "data";
pub(crate) const LOG: &str = "log";
pub(crate) const RUNS: &str = "runs";
/// The folder of the rows that broke checks. They are evidence, and no commit names them.
pub const FAILURES: &str = "failures";
pub(crate) const DRAFT: &str = ".draft";

/// A folder or a bucket's prefix of versioned tables. Many threads and processes may use one at once.
#[derive(Clone)]
pub struct Store {
    pub(crate) root: Arc<Path>,
    pub(crate) storage: Arc<dyn Storage>,
    pub(crate) durable: bool,
    pub(crate) writable: bool,
    /// The version that was read last. The next is likely to be based on the same records.
    pub(crate) last_read: Arc<Mutex<Snapshot>>,
}

/// A store in any storage, such as one that a test can break.
pub fn store_on(storage: Arc<dyn Storage>, path: impl AsRef<Path>) -> Result<Store> {
    let path = path.as_ref();
    let root = std::path::absolute(path).map_err(cannot("open the store", path))?;
    Ok(Store {
        root: root.into(),
        storage,
        durable: true,
        writable: true,
        last_read: Arc::default(),
    })
}

impl Store {
    /// The store in a folder, or at an `s3://`, `gs://` or `az://` URL. Nothing is created before something is
    /// written.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if !crate::remote::is_url(path) {
            return store_on(Arc::new(LocalDisk), path);
        }
        crate::remote::check_url(path)?;
        let storage = crate::remote::bucket(path).map_err(cannot("open the store", path))?;
        Ok(Self {
            root: path.into(),
            storage,
            durable: true,
            writable: true,
            last_read: Arc::default(),
        })
    }

    /// A store in a folder that never syncs, for tables that need not outlive the process.
    pub fn scratch(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self { durable: false, ..store_on(Arc::new(LocalDisk), path)? })
    }

    /// The same store through a handle that never writes. Its transactions cannot commit, and a
    /// vacuum does not know of them.
    #[must_use]
    pub fn read_only(self) -> Self {
        Self { writable: false, ..self }
    }

    /// The folder as an absolute path, or the URL.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Starts a transaction on the newest version, which no vacuum removes until it ends.
    pub fn begin(&self, run: RunStamp) -> Result<Transaction> {
        Transaction::begin(self, run, None)
    }

    /// The absolute paths or URLs of a table's files, in row order.
    pub fn paths(&self, table: &TableVersion) -> Vec<PathBuf> {
        table.files().iter().map(|file| self.root.join(file.path())).collect()
    }

    pub(crate) fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let folder = self.root.join(folder);
        let entries = if_found(self.storage.list(&folder)).map_err(cannot("read", &folder))?;
        Ok(entries.unwrap_or_default())
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        let refusal = || cannot("write to", &self.root)(io::Error::other("it is open for reading"));
        self.writable.then_some(()).ok_or_else(refusal)
    }

    pub(crate) fn create_folder(&self, name: &str) -> Result<PathBuf> {
        self.check_writable()?;
        let folder = self.root.join(name);
        self.storage.create_folder(&folder).map_err(cannot("create", &folder))?;
        Ok(folder)
    }

    /// Makes a file appear whole, unless its name is taken. Its folder is still to be synced.
    pub(crate) fn publish(&self, owner: Uuid, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.storage.publish(&draft(owner, path), path, bytes, self.durable)
    }

    pub(crate) fn overwrite(&self, owner: Uuid, path: &Path, bytes: &[u8]) -> Result<()> {
        self.storage.overwrite(&draft(owner, path), path, bytes).map_err(cannot("write", path))
    }

    pub(crate) fn sync_folder(&self, folder: &Path) -> Result<()> {
        if !self.durable {
            return Ok(());
        }
        self.storage.sync_folder(folder).map_err(cannot("sync", folder))
    }

    /// Syncs the store's folder and every one above it: a run that died may have made any of them.
    pub(crate) fn sync_root(&self) -> Result<()> {
        self.sync_folder(&self.root)?;
        for folder in self.root.ancestors().skip(1).filter(|_| self.durable) {
            match self.storage.sync_folder(folder) {
                // A folder that is closed to us, or on a read-only volume, holds no new name of ours.
                Err(error)
                    if matches!(
                        error.kind(),
                        Io::PermissionDenied | Io::ReadOnlyFilesystem | Io::InvalidInput
                    ) => {}
                synced => synced.map_err(cannot("sync", folder))?,
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.root).finish()
    }
}

fn draft(owner: Uuid, beside: &Path) -> PathBuf {
    beside.with_file_name(format!("{}-{}{DRAFT}", owner.simple(), Uuid::new_v4().simple()))
}

pub(crate) fn cannot(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::store(format!("cannot {action} {}: {cause}", path.display()))
}
