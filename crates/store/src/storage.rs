//! Every call that the store makes to its disk or bucket. This is not a stable interface.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};

/// A place for files. Nothing survives a power cut until it and its folder have been synced.
pub trait Storage: Send + Sync {
    /// A file's content, from its start.
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read>>;
    /// Whether a file is there.
    fn exists(&self, path: &Path) -> io::Result<bool>;
    /// The files in a folder, in any order.
    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>>;
    /// Makes a folder and its parents, unless they exist.
    fn create_folder(&self, folder: &Path) -> io::Result<()>;
    /// Starts a file that must not exist.
    fn create(&self, path: &Path) -> io::Result<Box<dyn NewFile>>;
    /// Gives a file a second name in one step, or fails if that name is taken.
    fn link(&self, existing: &Path, new: &Path) -> io::Result<()>;
    /// Sets a file's content, which may be lost or torn without harm. `draft` is a free name.
    fn overwrite(&self, draft: &Path, path: &Path, bytes: &[u8]) -> io::Result<()>;
    /// Removes a file.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Makes the names in a folder durable.
    fn sync_folder(&self, folder: &Path) -> io::Result<()>;
    /// Creates a lease, which shows this process to be alive for as long as the guard is.
    fn hold(&self, lease: &Path) -> io::Result<Guard>;
    /// What has become of the holder of a lease that was last written this long ago.
    fn holder(&self, lease: &Path, age: std::time::Duration) -> io::Result<Holder>;

    /// Whether a call that failed may yet take effect.
    fn is_remote(&self) -> bool {
        false
    }

    /// The names in a folder, in any order.
    fn names(&self, folder: &Path) -> io::Result<Vec<String>> {
        Ok(self.list(folder)?.into_iter().map(|entry| entry.name).collect())
    }

    /// The whole of a file.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(path)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Makes a file appear whole, unless its name is taken. Its folder is still to be synced.
    fn publish(&self, draft: &Path, path: &Path, bytes: &[u8], sync: bool) -> io::Result<()> {
        let published = self.create(draft).and_then(|mut file| {
            file.write_all(bytes)?;
            if sync {
                file.sync()?;
            }
            self.link(draft, path)
        });
        // Nothing reads a draft that is left behind.
        let _ = self.remove(draft);
        published
    }

    /// Removes as many of these files as it can. One that is gone already is no error.
    fn remove_all(&self, paths: &[PathBuf]) -> io::Result<()> {
        let mut outcome = Ok(());
        for path in paths {
            outcome = outcome.and(if_found(self.remove(path)).map(drop));
        }
        outcome
    }
}

/// A file that is being written.
pub trait NewFile: Write + Send {
    /// Closes it and makes its content durable.
    fn sync(self: Box<Self>) -> io::Result<()>;
}

/// A file in a listing.
#[derive(Debug, Clone)]
pub struct Entry {
    /// Its name in the folder.
    pub name: String,
    /// Its size.
    pub bytes: u64,
    /// When it was last written.
    pub modified: DateTime<Utc>,
}

/// Something that has its effect until it is dropped.
pub type Guard = Box<dyn Send + Sync>;

/// The process behind a lease.
pub enum Holder {
    /// It is at work.
    Alive,
    /// It has given no sign for too long, but may only be slow.
    Silent,
    /// It does not hold the lease, and cannot take it while the guard lasts.
    Gone(Guard),
}

/// `None` in place of the error that says a file is not there.
pub(crate) fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// The machine's own file system.
#[derive(Debug, Clone, Copy)]
pub struct LocalDisk;

impl Storage for LocalDisk {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(File::open(path)?))
    }

    fn exists(&self, path: &Path) -> io::Result<bool> {
        fs::exists(path)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if let Some(file) = if_found(entry.metadata())?.filter(|found| !found.is_dir()) {
                let name = entry.file_name().to_string_lossy().into();
                entries.push(Entry { name, bytes: file.len(), modified: file.modified()?.into() });
            }
        }
        Ok(entries)
    }

    fn names(&self, folder: &Path) -> io::Result<Vec<String>> {
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
    }

    fn create_folder(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn NewFile>> {
        Ok(Box::new(File::create_new(path)?))
    }

    fn link(&self, existing: &Path, new: &Path) -> io::Result<()> {
        fs::hard_link(existing, new)
    }

    /// Writing in place would reach into backups that are made of hard links.
    fn overwrite(&self, draft: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
        fs::write(draft, bytes).and_then(|()| fs::rename(draft, path)).inspect_err(|_| {
            let _ = fs::remove_file(draft);
        })
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        File::open(folder)?.sync_all()
    }

    fn hold(&self, lease: &Path) -> io::Result<Guard> {
        loop {
            let file = File::create_new(lease)?;
            file.lock()?;
            // Until it was locked, a vacuum could take it for a dead run's.
            if fs::exists(lease)? {
                return Ok(Box::new(file));
            }
        }
    }

    fn holder(&self, lease: &Path, _: std::time::Duration) -> io::Result<Holder> {
        let file = File::open(lease)?;
        // Exclusive locks need a file that is open for writing on NFS, and a dry run may not write.
        match file.try_lock_shared() {
            Ok(()) => Ok(Holder::Gone(Box::new(file))),
            Err(TryLockError::WouldBlock) => Ok(Holder::Alive),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl NewFile for File {
    fn sync(self: Box<Self>) -> io::Result<()> {
        self.sync_all()
    }
}
