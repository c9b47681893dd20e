//! The crate as its users see it.
#![allow(clippy::unwrap_used)]

mod csv;
mod dialects;
mod envelopes;
mod json;
mod layout;
mod mangled;
mod origin;
mod parquet;
mod samples;
mod sink;
mod source;
mod xlsx;

use std::path::Path;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat_batches;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use tablegate_connectors::{FileSource, FileTable, ScanOptions, parse_type};
use tablegate_core::Result;
use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    /// Its name has glob characters, which must mean nothing.
    fn new() -> Self {
        Self(TempDir::with_prefix(".a[1]*").unwrap())
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
        self
    }

    fn open(&self, source: impl Into<FileSource>, declared: &[(&str, &str)]) -> Result<FileTable> {
        let declared =
            declared.iter().map(|(name, kind)| (name.to_string(), parse_type(kind).unwrap()));
        source.into().open(self.path(), &declared.collect::<Vec<_>>())
    }
}

fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true)))
        .unwrap()
}

fn scan(table: &FileTable, options: ScanOptions) -> Result<RecordBatch> {
    let scan = table.scan(options)?;
    let batches = (0..scan.partitions()).flat_map(|index| scan.read(index));
    Ok(concat_batches(&scan.schema(), &batches.collect::<Result<Vec<_>>>()?).unwrap())
}

fn all(table: &FileTable) -> RecordBatch {
    scan(table, ScanOptions::new(2)).unwrap()
}

/// A column's values with `|` between them, and `∅` for null.
fn shown(batch: &RecordBatch, column: &str) -> String {
    let options = FormatOptions::new().with_null("∅");
    let formatter = ArrayFormatter::try_new(&batch[column], &options).unwrap();
    (0..batch.num_rows()).map(|row| formatter.value(row).to_string()).collect::<Vec<_>>().join("|")
}

/// Each column as `name:values`, with a space between.
fn columns(batch: &RecordBatch) -> String {
    let schema = batch.schema();
    let names = schema.fields().iter().map(|field| field.name());
    names.map(|name| format!("{name}:{}", shown(batch, name))).collect::<Vec<_>>().join(" ")
}

fn bad_records(table: &FileTable) -> RecordBatch {
    let batches = table.bad_records().collect::<Result<Vec<_>>>().unwrap();
    concat_batches(&FileTable::bad_record_schema(), &batches).unwrap()
}

fn warnings(table: &FileTable) -> String {
    table.warnings().iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn assert_says(text: impl ToString, words: &[&str]) {
    let text = text.to_string();
    assert!(words.iter().all(|word| text.contains(word)), "{text:?} lacks one of {words:?}");
}
