//! Reads back all that a store should hold.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufReader};
use std::path::Path;
use std::sync::Arc;

use flate2::CrcWriter;
use serde::Serialize;
use tablegate_core::{Error, Result};

use crate::log::record_name;
use crate::storage::if_found;
use crate::store::cannot;
use crate::{DataFile, Snapshot, Store};

/// How many records past the end of the log are named as missing: the number may itself be damaged.
const MOST_LOST: u64 = 100;

/// What [`Store::verify`] found.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Verified {
    /// How many versions it checked.
    pub versions: u64,
    /// How many data files they name.
    pub files: usize,
    /// The size that those should have.
    pub bytes: u64,
    /// Each file that is not as it should be, sorted by path. A sound store has none.
    pub problems: Vec<Problem>,
}

/// A file that is not as it should be.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// The file, relative to the store.
    pub path: String,
    /// What is wrong with it.
    pub fault: Fault,
    /// The table whose rows it holds, unless it is a record.
    pub table: Option<String>,
    /// The newest version that needs it. None needs a run record.
    pub version: Option<u64>,
}

/// What is wrong with a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fault {
    /// It is not there.
    Missing,
    /// Its content is not what was written.
    Damaged,
    /// It is there, and reading it fails.
    Unreadable,
}

impl Store {
    /// Checks every kept commit record, every file that they name against its size and checksum,
    /// and every run record. It writes nothing.
    pub fn verify(&self) -> Result<Verified> {
        let mut found = Verified::default();
        let mut problems = Vec::new();
        let mut note =
            |path, fault, table, version| problems.push(Problem { path, fault, table, version });

        // Run records show a log that has lost its end.
        let mut newest = self.latest_version()?;
        for name in self.run_names()? {
            match self.run_record(&name)? {
                Some(Ok(report)) => newest = newest.max(report.version.unwrap_or(0)),
                Some(Err(_)) => note(name, Fault::Damaged, None, None),
                None => {}
            }
        }

        let listed = self.last_listed()?;
        let newest = newest.clamp(listed, listed.saturating_add(MOST_LOST));

        // Nothing that an earlier call has read may stand in for what is on the disk now.
        let log = Self { last_read: Arc::default(), ..self.clone() };
        let (mut files, mut unsound) = (BTreeMap::new(), BTreeSet::new());
        let (mut later, mut oldest, mut version) = (Snapshot::default(), 1, newest);
        while version >= oldest {
            match log.try_read(version)? {
                Ok(snapshot) => {
                    log.remember(&snapshot);
                    oldest = oldest.max(snapshot.oldest());
                    for (table, file) in snapshot.files_besides(&later) {
                        let entry = files.entry(file.path().to_owned());
                        entry.or_insert_with(|| (file.clone(), table.to_owned(), version));
                    }
                    later = snapshot;
                }
                Err(record) => {
                    // Its own record may be sound, and still say which versions are kept.
                    oldest =
                        oldest.max(self.record(version).ok().flatten().map_or(1, |it| it.oldest));
                    if unsound.insert(record.version) {
                        note(record_name(record.version), record.fault, None, Some(version));
                    }
                }
            }
            found.versions += 1;
            version -= 1;
        }
        found.files = files.len();
        for (path, (file, table, version)) in files {
            found.bytes += file.bytes();
            if let Some(fault) = self.fault_of(&file)? {
                note(path, fault, Some(table), Some(version));
            }
        }
        // What a vacuum took meanwhile is not missing.
        let oldest = log.latest().map_or(oldest, |now| now.oldest());
        problems.retain(|problem| problem.version.is_none_or(|version| version >= oldest));
        problems.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Verified { problems, ..found })
    }

    fn fault_of(&self, file: &DataFile) -> Result<Option<Fault>> {
        let path = self.root().join(file.path());
        let mut sum = CrcWriter::new(io::sink());
        let read = |content| io::copy(&mut BufReader::with_capacity(1 << 20, content), &mut sum);
        Ok(match if_found(self.storage.open(&path).and_then(read)) {
            Ok(Some(bytes)) if (bytes, sum.crc().sum()) == (file.bytes(), file.crc32) => None,
            Ok(Some(_)) => Some(Fault::Damaged),
            Ok(None) => Some(Fault::Missing),
            // That says more of the network than of the file.
            Err(cause) if self.storage.is_remote() => return Err(cannot("read", &path)(cause)),
            Err(_) => Some(Fault::Unreadable),
        })
    }
}

/// Fails unless the file at `path` is as it was written. Call it before its rows are written again,
/// or damage would get a new checksum.
pub fn check_file(path: &Path, file: &DataFile) -> Result<()> {
    let root = path.ancestors().nth(Path::new(file.path()).components().count());
    match Store::open(root.unwrap_or(path))?.fault_of(file)? {
        None => Ok(()),
        Some(_) => Err(Error::store(format!("{} is missing or damaged", path.display()))
            .with_help("`tablegate verify` names every such file")),
    }
}
