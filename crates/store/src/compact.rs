//! Joins the small files that appends leave, with every row in its place.

use std::collections::BTreeMap;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::datatypes::{Field, SchemaRef};
use bytes::Bytes;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use tablegate_core::{Error, Result};

use crate::bounds::keep_bounds;
use crate::checksum::crc32;
use crate::store::cannot;
use crate::widen::widen;
use crate::{DataFile, Snapshot, TableVersion, Transaction};

/// A file is small below this size. Each is read whole, so it also bounds memory.
const SMALL_BYTES: u64 = 16 << 20;

/// One transaction writes a file for each thread, and so many are not worth joining.
const FEW_FILES: usize = 64;

/// Neighbouring files of a table, and those that hold the same rows.
#[derive(Debug, Clone)]
pub(crate) struct Merge {
    pub(crate) table: String,
    schema: SchemaRef,
    pub(crate) old: Vec<DataFile>,
    pub(crate) new: Vec<DataFile>,
}

impl Merge {
    /// The merges that a version calls for, with no file written yet.
    pub(crate) fn plan(snapshot: &Snapshot) -> Vec<Self> {
        let is_small = |file: &DataFile| file.bytes() < SMALL_BYTES;
        let mut merges = Vec::new();
        for (name, table) in snapshot.tables() {
            let runs = table.files().chunk_by(|a, b| is_small(a) && is_small(b));
            let is_mixed = |run: &[DataFile]| run.iter().any(|file| file.owner() != run[0].owner());
            let runs = runs.filter(|run| run.len() > FEW_FILES || is_mixed(run));
            merges.extend(runs.map(|run| Self {
                table: name.to_owned(),
                schema: table.schema(),
                old: run.to_vec(),
                new: Vec::new(),
            }));
        }
        merges
    }

    /// Has no effect on a table that has lost those files or changed its columns since.
    pub(crate) fn apply(&self, tables: &mut BTreeMap<String, TableVersion>) {
        if let Some(table) = tables.get_mut(&self.table) {
            table.swap(&self.schema, &self.old, &self.new);
        }
    }

    /// Writes the new files. Gives `None` if a column has a type that does not widen to the table's.
    pub(crate) fn write(mut self, transaction: &Transaction) -> Result<Option<Self>> {
        let store = transaction.store();
        let bounded = self.old.iter().flat_map(|file| file.bounds.iter().flat_map(|it| it.iter()));
        keep_bounds(transaction, &self.table, bounded.map(|bounds| bounds.0.clone()));
        let mut writer = transaction.staging().writer(&self.table, &self.schema)?;
        for file in &self.old {
            let path = store.root().join(file.path());
            let damaged = || {
                Error::store(format!(
                    "cannot compact `{}`: {} is damaged",
                    self.table,
                    path.display()
                ))
                .with_help("`tablegate verify` names every such file")
            };
            let bytes = store.storage.read(&path).map_err(cannot("read", &path))?;
            // Damage must not be given a new checksum.
            if crc32(&bytes) != file.crc32 {
                return Err(damaged());
            }
            let batches = ParquetRecordBatchReaderBuilder::try_new(Bytes::from(bytes))
                .and_then(ParquetRecordBatchReaderBuilder::build)
                .map_err(|cause| damaged().with_detail(cause))?;
            for batch in batches {
                let batch = batch.map_err(|cause| damaged().with_detail(cause))?;
                let columns = self.schema.fields().iter().map(|field| column(&batch, field));
                let Some(columns) = columns.collect() else { return Ok(None) };
                let batch = RecordBatch::try_new(self.schema.clone(), columns);
                writer.write(&batch.map_err(|cause| damaged().with_detail(cause))?)?;
            }
        }
        self.new = writer.finish()?;
        Ok(Some(self))
    }
}

fn column(batch: &RecordBatch, field: &Field) -> Option<ArrayRef> {
    match batch.column_by_name(field.name()) {
        Some(found) => widen(found, field.data_type()),
        None => Some(new_null_array(field.data_type(), batch.num_rows())),
    }
}
