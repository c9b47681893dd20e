//! A commit as the log holds it. This is the store's format: see `docs/store.md` before changing it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tablegate_core::{Error, Result};
use uuid::Uuid;

use crate::checksum::crc32;
use crate::edit::{TableEdit, ValueEdit};
use crate::{DataFile, RunStamp, TableVersion};

/// The newest layout of a store that this build reads, and the one that it writes.
pub(crate) const FORMAT_VERSION: u64 = 2;

/// What made a commit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Operation {
    /// A vacuum joined small files. No table's rows changed.
    Compact,
    /// A vacuum gave up old versions or silent transactions. No table changed.
    Vacuum,
    /// An earlier version was brought back.
    Restore,
    /// A transaction changed tables or metadata.
    #[default]
    #[serde(other)]
    Write,
}

/// A checkpoint, which describes the whole store, or else the edits to an earlier version.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) format_version: u64,
    pub(crate) version: u64,
    pub(crate) uuid: Uuid,
    pub(crate) run: RunStamp,
    /// Never before that of the version before, whatever the writers' clocks say.
    pub(crate) committed_at: DateTime<Utc>,
    pub(crate) operation: Operation,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) restores: Option<u64>,
    /// The first version that no vacuum has given up.
    pub(crate) oldest: u64,
    /// The transactions that may no longer commit, each with the version that said so.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) revoked: BTreeMap<Uuid, u64>,
    pub(crate) written: Vec<String>,
    /// Only a checkpoint has these two.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) tables: BTreeMap<String, TableVersion>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) metadata: BTreeMap<String, Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) edits: Option<Edits>,
}

/// How a version differs from its base.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Edits {
    pub(crate) base: u64,
    /// It tells the base from a record of the same number that came from another store's backup.
    pub(crate) base_uuid: Uuid,
    /// `None` is a removal.
    pub(crate) tables: BTreeMap<String, Option<TableEdit>>,
    pub(crate) metadata: BTreeMap<String, ValueEdit>,
}

impl Record {
    /// The files that the record itself names.
    fn files(&self) -> impl Iterator<Item = &DataFile> {
        let edited = self.edits.iter().flat_map(|edits| edits.tables.values().flatten());
        self.tables.values().flat_map(TableVersion::files).chain(edited.flat_map(TableEdit::added))
    }

    pub(crate) fn to_bytes(&self) -> serde_json::Result<Vec<u8>> {
        let mut bytes = serde_json::to_vec(self)?;
        bytes.pop();
        bytes.extend(ending(&bytes).into_bytes());
        Ok(bytes)
    }

    /// Refuses a record that says it is of a newer format.
    pub(crate) fn check_format(bytes: &[u8], path: &Path) -> Result<()> {
        #[derive(Deserialize)]
        struct Header {
            format_version: u64,
        }
        match serde_json::from_slice(bytes) {
            Ok(Header { format_version }) if format_version > FORMAT_VERSION => {
                Err(Error::store(format!(
                    "{} has store format version {format_version}, and this build reads up to \
                     version {FORMAT_VERSION}",
                    path.display()
                ))
                .with_help("upgrade Tablegate"))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn parse(bytes: &[u8], version: u64, path: &Path) -> Result<Self> {
        let damaged = |cause: &dyn Display| damaged(path, cause);
        let record = serde_json::from_slice::<Self>(bytes);
        if !record.as_ref().is_ok_and(|record| record.format_version <= FORMAT_VERSION) {
            Self::check_format(bytes, path)?;
        }
        let record = record.map_err(|cause| damaged(&cause))?;
        if record.edits.as_ref().is_some_and(|edits| edits.base >= version) {
            return Err(damaged(&"it is based on a later version"));
        }
        if record.version != version {
            return Err(damaged(&format_args!("it holds version {}", record.version)));
        }
        if !record.files().all(DataFile::is_inside) {
            return Err(damaged(&"it names a file outside the store"));
        }
        let (body, end) = bytes.split_at(bytes.len().saturating_sub(ending(&[]).len()));
        if end != ending(body).as_bytes() {
            return Err(damaged(&"it does not match its checksum"));
        }
        Ok(record)
    }
}

/// A record's last key, which is the checksum of all before it.
fn ending(body: &[u8]) -> String {
    format!(",\"crc32\":\"{:08x}\"}}\n", crc32(body))
}

pub(crate) fn damaged(path: &Path, cause: &dyn Display) -> Error {
    Error::store(format!("the commit record {} is damaged", path.display()))
        .with_detail(cause)
        .with_help("put it back from a backup")
}
