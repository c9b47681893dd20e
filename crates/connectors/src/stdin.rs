//! Standard input as a file. Its rows are read more than once, so it is copied to the disk first.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, SeekFrom};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tablegate_core::{Error, Result};

use crate::file::{SourceFile, unreadable};
use crate::format::Format;

/// The path that means standard input.
pub(crate) const PATH: &str = "-";
pub(crate) const TITLE: &str = "standard input";

/// A reader of the copy, at a position of its own. The copy has no name, and goes with the process.
#[derive(Debug, Clone)]
pub(crate) struct Piped {
    file: Arc<Mutex<File>>,
    pub(crate) bytes: u64,
    position: u64,
}

/// All of standard input, which a process can read only once.
pub(crate) fn file(format: Option<Format>) -> Result<SourceFile> {
    static COPY: OnceLock<Result<SourceFile>> = OnceLock::new();
    if format.is_none() {
        return Err(Error::project(format!("{TITLE} has no name to tell its format"))
            .with_help("write `source: {path: \"-\", format: csv}`")
            .about(PATH));
    }
    if io::stdin().is_terminal() {
        return Err(Error::input(format!("{TITLE} is a terminal"))
            .with_help("pipe the rows into the command"));
    }
    let copy = || -> io::Result<_> {
        let mut file = tempfile::tempfile()?;
        let bytes = io::copy(&mut io::stdin().lock(), &mut file)?;
        Ok(Piped { file: Arc::new(file.into()), bytes, position: 0 })
    };
    COPY.get_or_init(|| SourceFile::piped(copy().map_err(|error| unreadable(TITLE, &error))?))
        .clone()
}

impl PartialEq for Piped {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.file, &other.file)
    }
}

impl Eq for Piped {}

// Each read seeks first, so a panic cannot leave it half changed.
impl UnwindSafe for Piped {}
impl RefUnwindSafe for Piped {}

impl Read for Piped {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(self.position))?;
        file.read(into).inspect(|length| self.position += *length as u64)
    }
}

impl Seek for Piped {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(self.position))?;
        file.seek(to).inspect(|position| self.position = *position)
    }
}
