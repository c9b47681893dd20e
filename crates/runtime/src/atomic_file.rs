use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

const PREFIX: &str = ".tablegate-partial-";

/// A file that is written beside its path and then takes that path's place. A reader finds the old
/// file or the new one, and never a part of either.
#[derive(Debug)]
pub struct AtomicFile {
    staged: NamedTempFile,
    path: PathBuf,
    new_folders: usize,
}

impl AtomicFile {
    /// Makes the path's folders if need be. The file gets the permissions of the one that it
    /// replaces, and a link goes on pointing at it.
    pub fn create(path: &Path) -> io::Result<Self> {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let old = path.metadata().ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        let folder = path.parent().unwrap_or(&path);
        let new_folders = folder.ancestors().take_while(|folder| !folder.exists()).count();
        fs::create_dir_all(folder)?;
        remove_abandoned(folder);
        // A temporary file's own permissions would keep other users from reading it.
        let staged =
            tempfile::Builder::new().prefix(PREFIX).make_in(folder, |it| File::create_new(it))?;
        // Where there are no locks, nothing can take one to remove the file either.
        let _ = staged.as_file().lock();
        old.into_iter().try_for_each(|old| staged.as_file().set_permissions(old.permissions()))?;
        Ok(Self { staged, path, new_folders })
    }

    /// Where the content goes.
    pub fn file(&mut self) -> &mut File {
        self.staged.as_file_mut()
    }

    /// Makes the content durable and puts it in place of any file at the path.
    pub fn replace(self) -> io::Result<()> {
        self.publish(|staged, path| staged.persist(path))
    }

    /// As [`replace`](Self::replace), but it fails if the path has a file.
    pub fn publish_new(self) -> io::Result<()> {
        self.publish(|staged, path| staged.persist_noclobber(path))
    }

    fn publish(
        self,
        rename: fn(NamedTempFile, &Path) -> Result<File, tempfile::PersistError>,
    ) -> io::Result<()> {
        self.staged.as_file().sync_all()?;
        rename(self.staged, &self.path)?;
        let changed = self.path.ancestors().skip(1).take(self.new_folders + 1);
        changed.filter(|_| cfg!(unix)).try_for_each(|folder| File::open(folder)?.sync_all())
    }
}

/// Removes what killed writers left. A live one locks its file before it writes the first byte.
fn remove_abandoned(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|it| it.is_file() && it.len() > 0)
            && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok())
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_killed_writer_is_cleared_away_and_a_live_one_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let (path, left) = (folder.path().join("a.csv"), folder.path().join(format!("{PREFIX}x")));
        fs::write(&left, "half").unwrap();
        let mut slow = AtomicFile::create(&path).unwrap();
        slow.file().write_all(b"slow").unwrap();
        AtomicFile::create(&path).unwrap().publish_new().unwrap();
        slow.replace().unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "slow");
        assert!(AtomicFile::create(&path).unwrap().publish_new().is_err());
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
