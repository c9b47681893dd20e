use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Once;

use tablegate_core::{Error, Result};
use tempfile::TempDir;

const PREFIX: &str = "tablegate-";
const LOCK: &str = "tablegate.lock";

/// A temporary folder that goes when it is dropped. If its process is killed, the next process that
/// makes one removes it.
#[derive(Debug)]
pub struct ScratchFolder {
    _lock: File,
    folder: TempDir,
}

impl ScratchFolder {
    /// Makes one in the system's folder for temporary files.
    pub fn new() -> Result<Self> {
        static SWEEP: Once = Once::new();
        let parent = std::env::temp_dir();
        SWEEP.call_once(|| remove_abandoned(&parent));
        let made = Self::inside(&parent);
        made.map_err(|error| Error::store(format!("cannot make a temporary folder: {error}")))
    }

    fn inside(parent: &Path) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
        // The file gets its name only once it is locked, so that no sweep finds it free.
        let unnamed = folder.path().join("unlocked");
        let lock = File::create_new(&unnamed)?;
        if lock.lock().is_ok() {
            fs::rename(unnamed, folder.path().join(LOCK))?;
        }
        Ok(Self { _lock: lock, folder })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn remove_abandoned(parent: &Path) {
    for entry in parent.read_dir().into_iter().flatten().flatten() {
        let lock = entry.path().join(LOCK);
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && lock.symlink_metadata().is_ok_and(|it| it.is_file())
            && File::open(lock).is_ok_and(|file| file.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_folder_whose_lock_is_free_is_swept() {
        let parent = tempfile::tempdir().unwrap();
        let live = ScratchFolder::inside(parent.path()).unwrap();
        let [dead, foreign] =
            ["tablegate-dead", "tablegate-0.1.0"].map(|it| parent.path().join(it));
        [&dead, &foreign].map(fs::create_dir).into_iter().for_each(Result::unwrap);
        fs::write(dead.join(LOCK), "").unwrap();
        remove_abandoned(parent.path());
        assert_eq!([live.path(), &dead, &foreign].map(Path::exists), [true, false, true]);
    }
}
