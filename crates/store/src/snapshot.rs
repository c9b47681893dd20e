use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::path::{Component, Path};
use std::sync::{Arc, OnceLock};

use arrow::datatypes::SchemaRef;
use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use crate::Operation;
use crate::bounds::ColumnBounds;
use crate::lease::owner_of;
use crate::record::Record;

/// One version of all tables. It never changes, and is cheap to clone.
#[derive(Debug, Clone, Default)]
pub struct Snapshot(pub(crate) Arc<State>);

/// What a record means, given the version that it is based on.
#[derive(Debug, Default)]
pub(crate) struct State {
    pub(crate) record: Record,
    pub(crate) base: Option<Snapshot>,
    pub(crate) tables: BTreeMap<String, TableVersion>,
    /// Worked out when it is first wanted, since most versions that are read are only bases.
    metadata: OnceLock<BTreeMap<String, Value>>,
}

impl Snapshot {
    /// `None` unless `base` is the version that the record's edits were made for.
    pub(crate) fn new(mut record: Record, base: Option<Self>) -> Option<Self> {
        let (mut tables, mut metadata) = (mem::take(&mut record.tables), OnceLock::new());
        match &record.edits {
            None => metadata = mem::take(&mut record.metadata).into(),
            Some(edits) => {
                let base = base.as_ref().filter(|base| base.0.record.uuid == edits.base_uuid)?;
                tables.clone_from(&base.0.tables);
                for (name, edit) in &edits.tables {
                    match edit {
                        Some(edit) => tables.insert(name.clone(), edit.apply(base.table(name))?),
                        None => tables.remove(name),
                    };
                }
            }
        }
        Some(Self(Arc::new(State { record, base, tables, metadata })))
    }

    /// This version, the one that it is based on, and so on back to a checkpoint.
    pub(crate) fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |snapshot| snapshot.0.base.as_ref())
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &DataFile> {
        self.0.tables.values().flat_map(TableVersion::files)
    }

    /// Its files with their tables, less some that `other` has too. It is quick between neighbours.
    pub(crate) fn files_besides<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a str, &'a DataFile)> {
        self.tables().flat_map(|(name, table)| {
            let theirs = other.table(name).map_or(&[][..], TableVersion::files);
            let same =
                table.files().iter().zip(theirs).take_while(|(a, b)| a.path == b.path).count();
            table.files()[same..].iter().map(move |file| (name, file))
        })
    }

    /// One entry of its metadata.
    pub(crate) fn entry(&self, key: &str) -> Option<Cow<'_, Value>> {
        let (None, Some(base), Some(edits)) =
            (self.0.metadata.get(), &self.0.base, &self.0.record.edits)
        else {
            return self.0.metadata.get()?.get(key).map(Cow::Borrowed);
        };
        match edits.metadata.get(key) {
            Some(edit) => edit.apply(base.entry(key).map(Cow::into_owned)).map(Cow::Owned),
            None => base.entry(key),
        }
    }

    /// The keys of the entries that its own record names.
    pub(crate) fn named_keys(&self) -> Vec<&String> {
        match &self.0.record.edits {
            Some(edits) => edits.metadata.keys().collect(),
            None => self.0.metadata.get().into_iter().flat_map(BTreeMap::keys).collect(),
        }
    }

    /// The commit's number, from 1. Version 0 is the store before any commit: it has no tables, an
    /// empty run id and the dates of 1970-01-01.
    pub fn version(&self) -> u64 {
        self.0.record.version
    }

    /// The run that made the commit.
    pub fn run_id(&self) -> &str {
        self.0.record.run.id()
    }

    /// When that run began.
    pub fn time(&self) -> DateTime<Utc> {
        self.0.record.run.time()
    }

    /// That run's logical date.
    pub fn today(&self) -> NaiveDate {
        self.0.record.run.today()
    }

    /// What made the commit.
    pub fn operation(&self) -> Operation {
        self.0.record.operation
    }

    /// The version that this commit brought back, if it is a restore.
    pub fn restores(&self) -> Option<u64> {
        self.0.record.restores
    }

    /// The first version that no vacuum had removed by this commit.
    pub fn oldest(&self) -> u64 {
        self.0.record.oldest.max(1)
    }

    /// The tables that this commit wrote, sorted.
    pub fn written(&self) -> &[String] {
        &self.0.record.written
    }

    /// Every table, sorted by name.
    pub fn tables(&self) -> impl ExactSizeIterator<Item = (&str, &TableVersion)> + Clone {
        self.0.tables.iter().map(|(name, table)| (name.as_str(), table))
    }

    /// The table of exactly this name.
    pub fn table(&self, name: &str) -> Option<&TableVersion> {
        self.0.tables.get(name)
    }

    /// Entries that the store carries from commit to commit without looking inside.
    pub fn metadata(&self) -> &BTreeMap<String, Value> {
        self.0.metadata.get_or_init(|| self.metadata_starting(""))
    }

    /// The entries of [`metadata`](Self::metadata) whose keys start with `prefix`. In a walk through
    /// many versions this saves working out the others.
    pub fn metadata_starting(&self, prefix: &str) -> BTreeMap<String, Value> {
        let keys = self.chain().flat_map(Self::named_keys).filter(|key| key.starts_with(prefix));
        let entry = |key: &String| Some((key.clone(), self.entry(key)?.into_owned()));
        BTreeSet::from_iter(keys).into_iter().filter_map(entry).collect()
    }
}

/// A table as one commit left it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableVersion {
    pub(crate) version: u64,
    rows: u64,
    #[serde(with = "crate::schema::ipc")]
    schema: SchemaRef,
    files: Arc<[DataFile]>,
}

impl TableVersion {
    pub(crate) fn new(version: u64, schema: SchemaRef, files: Vec<DataFile>) -> Self {
        Self { version, rows: files.iter().map(DataFile::rows).sum(), schema, files: files.into() }
    }

    /// The columns, as [`stored_schema`](crate::stored_schema) gives them.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// How many rows it holds.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Its files in row order. There is always at least one.
    pub fn files(&self) -> &[DataFile] {
        &self.files
    }

    /// The commit that wrote these rows; for a staged table, the one after the transaction's base.
    /// Compaction leaves it as it is, and a restore takes it back.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// Puts `new` in place of neighbouring files that hold the same rows when read as `schema`.
    pub(crate) fn swap(&mut self, schema: &SchemaRef, old: &[DataFile], new: &[DataFile]) {
        let start = self.files.iter().position(|file| Some(file) == old.first());
        if let Some(start) = start.filter(|at| self.files[*at..].starts_with(old))
            && self.schema == *schema
        {
            self.files =
                [&self.files[..start], new, &self.files[start + old.len()..]].concat().into();
        }
    }
}

/// A Parquet file in a store.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DataFile {
    pub(crate) path: Arc<str>,
    pub(crate) rows: u64,
    pub(crate) bytes: u64,
    pub(crate) crc32: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) bounds: Option<Arc<[ColumnBounds]>>,
}

impl DataFile {
    /// Where it is, relative to the store.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// How many rows it holds.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Its size.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(crate) fn owner(&self) -> Option<Uuid> {
        owner_of(self.path.rsplit('/').next()?)
    }

    pub(crate) fn is_inside(&self) -> bool {
        Path::new(self.path()).components().all(|part| matches!(part, Component::Normal(_)))
    }
}
