//! Finding and reading versions.

use std::path::PathBuf;

use tablegate_core::{Error, Result};
use uuid::Uuid;

use crate::checksum::crc32;
use crate::record::{Record, damaged};
use crate::storage::if_found;
use crate::store::{LOG, cannot};
use crate::{Fault, Snapshot, Store};

const HINT: &str = "log/latest";

/// How far past the last known record to look, so that a hole does not pass for the log's end.
const LOOK_AHEAD: u64 = 8;

/// A commit record that cannot be used.
pub(crate) struct Unsound {
    pub(crate) version: u64,
    pub(crate) fault: Fault,
    error: Error,
}

impl Store {
    /// The newest version: version 0, with no tables, if nothing was ever committed.
    pub fn latest(&self) -> Result<Snapshot> {
        let mut version = self.latest_version()?;
        loop {
            let error = match self.read(version) {
                Ok(snapshot) => return Ok(snapshot),
                Err(error) => error,
            };
            // It may have been followed and vacuumed in the meantime.
            version = self.latest_version().ok().filter(|now| *now > version).ok_or(error)?;
        }
    }

    /// A committed version that no vacuum has removed.
    pub fn at(&self, version: u64) -> Result<Snapshot> {
        let latest = self.latest_version()?;
        // Older versions stay readable when the newest record is damaged.
        let oldest = self.read(latest).map_or(1, |newest| newest.oldest());
        if (oldest..=latest).contains(&version) {
            return self.read(version);
        }
        let message = match (1..oldest).contains(&version) {
            true => format!("version {version} was removed by a vacuum"),
            false => format!("the store has no version {version}"),
        };
        Err(Error::project(message).with_help(match latest {
            0 => "nothing has been committed".to_owned(),
            _ => format!("versions run from {oldest} to {latest}"),
        }))
    }

    /// What `describe` makes of each version that is kept, oldest first.
    pub fn history<T>(&self, mut describe: impl FnMut(&Snapshot) -> Result<T>) -> Result<Vec<T>> {
        self.steadily(|newest| {
            (newest.oldest()..=newest.version()).map(|it| describe(&self.read(it)?)).collect()
        })
    }

    /// Does `work` on the newest version, and again if a vacuum pulled records from under it.
    pub(crate) fn steadily<T>(&self, mut work: impl FnMut(&Snapshot) -> Result<T>) -> Result<T> {
        let mut newest = self.latest()?;
        loop {
            let error = match work(&newest) {
                Ok(done) => return Ok(done),
                Err(error) => error,
            };
            newest =
                self.latest().ok().filter(|now| now.oldest() > newest.oldest()).ok_or(error)?;
        }
    }

    pub(crate) fn record_path(&self, version: u64) -> PathBuf {
        self.root().join(record_name(version))
    }

    pub(crate) fn latest_version(&self) -> Result<u64> {
        let mut latest = match self.hinted() {
            Some(version) => version,
            None => self.last_listed()?,
        };
        let mut probe = latest;
        while probe < latest.saturating_add(LOOK_AHEAD) {
            probe += 1;
            let path = self.record_path(probe);
            if self.storage.exists(&path).map_err(cannot("read", &path))? {
                latest = probe;
            }
        }
        Ok(latest)
    }

    pub(crate) fn last_listed(&self) -> Result<u64> {
        Ok(self.list(LOG)?.iter().filter_map(|entry| version_of(&entry.name)).max().unwrap_or(0))
    }

    /// A version that is durable, and most likely the newest.
    ///
    /// A hint with a checksum was written after its commit, so it shows a record that is lost. Any
    /// other may be damaged itself, and counts only if its record is there or a run recorded it.
    pub(crate) fn hinted(&self) -> Option<u64> {
        let bytes = self.storage.read(&self.root().join(HINT)).ok()?;
        let version = version_in(str::from_utf8(&bytes).ok()?.lines().next()?, "")?;
        let is_sound = bytes == hint(version).as_bytes()
            || self.storage.exists(&self.record_path(version)).unwrap_or(true)
            || self.last_recorded_version().is_ok_and(|recorded| recorded >= version);
        is_sound.then_some(version)
    }

    /// Saves the next reader a search. A hint that is lost or stale costs only time.
    pub(crate) fn hint(&self, owner: Uuid, version: u64) {
        let _ = self.overwrite(owner, &self.root().join(HINT), hint(version).as_bytes());
    }

    /// Makes a version durable before anything leans on it: its writer may have died too soon to.
    pub(crate) fn settle(&self, version: u64) -> Result<()> {
        if self.storage.is_remote() || self.hinted().unwrap_or(0) >= version {
            return Ok(());
        }
        self.sync_folder(&self.root().join(LOG))
    }

    pub(crate) fn read(&self, version: u64) -> Result<Snapshot> {
        let snapshot = self.try_read(version)?.map_err(|unsound| unsound.error)?;
        self.remember(&snapshot);
        Ok(snapshot)
    }

    pub(crate) fn remember(&self, snapshot: &Snapshot) {
        *self.last_read.lock() = snapshot.clone();
    }

    /// A version, or else the record that is missing or damaged among those that it needs.
    pub(crate) fn try_read(&self, version: u64) -> Result<Result<Snapshot, Unsound>> {
        if version == 0 {
            return Ok(Ok(Snapshot::default()));
        }
        let last = self.last_read.lock().clone();
        let known =
            |uuid| last.chain().find(|it| it.version() > 0 && it.0.record.uuid == uuid).cloned();
        let (mut records, mut next, mut snapshot) = (Vec::new(), Some(version), None);
        while let Some(version) = next.filter(|_| snapshot.is_none()) {
            let path = self.record_path(version);
            let Some(bytes) = if_found(self.storage.read(&path)).map_err(cannot("read", &path))?
            else {
                return Ok(Err(Unsound {
                    version,
                    fault: Fault::Missing,
                    error: self.missing(version),
                }));
            };
            let record = match Record::parse(&bytes, version, &path) {
                Ok(record) => record,
                Err(error) => {
                    Record::check_format(&bytes, &path)?;
                    return Ok(Err(Unsound { version, fault: Fault::Damaged, error }));
                }
            };
            snapshot = known(record.uuid).filter(|it| it.version() == version);
            if snapshot.is_none() {
                next = record.edits.as_ref().map(|edits| edits.base);
                snapshot = record.edits.as_ref().and_then(|edits| known(edits.base_uuid));
                records.push(record);
            }
        }
        for record in records.into_iter().rev() {
            let version = record.version;
            snapshot = Snapshot::new(record, snapshot);
            if snapshot.is_none() {
                let error =
                    damaged(&self.record_path(version), &"it does not follow from its base");
                return Ok(Err(Unsound { version, fault: Fault::Damaged, error }));
            }
        }
        Ok(Ok(snapshot.unwrap_or_default()))
    }

    pub(crate) fn missing(&self, version: u64) -> Error {
        let path = self.record_path(version);
        Error::store(format!("the commit record {} is missing", path.display()))
            .with_help("put it back from a backup")
    }

    pub(crate) fn record(&self, version: u64) -> Result<Option<Record>> {
        let path = self.record_path(version);
        let bytes = if_found(self.storage.read(&path)).map_err(cannot("read", &path))?;
        bytes.map(|bytes| Record::parse(&bytes, version, &path)).transpose()
    }
}

fn hint(version: u64) -> String {
    format!("{version:020}\n{:08x}\n", crc32(&version.to_le_bytes()))
}

pub(crate) fn record_name(version: u64) -> String {
    format!("{LOG}/{version:020}.json")
}

/// The version whose record has this name in the log's folder.
pub(crate) fn version_of(name: &str) -> Option<u64> {
    version_in(name, ".json")
}

fn version_in(text: &str, suffix: &str) -> Option<u64> {
    text.strip_suffix(suffix).filter(|digits| digits.len() == 20)?.parse().ok()
}
