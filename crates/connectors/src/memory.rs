//! Batches in memory as a table, which is scanned and queried as files are.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use tablegate_core::{Error, Result};

use crate::file::InputFile;
use crate::scan::{self, OfFile, Scan, ScanOptions, divide};
use crate::table::{Body, ColumnStatistics, FileTable, Statistics};

/// These batches as a table. They all have one layout of the types of `schema`.
pub fn memory_table(schema: SchemaRef, batches: Vec<RecordBatch>) -> FileTable {
    FileTable::new(
        Body::Memory(MemoryTable { schema, batches, is_portion: false }.into()),
        Vec::new(),
    )
}

#[derive(Debug)]
pub(crate) struct MemoryTable {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
    /// It is one partition of a table, and is not divided again.
    is_portion: bool,
}

impl OfFile for RecordBatch {
    fn file(&self) -> usize {
        0
    }
}

impl MemoryTable {
    pub(crate) fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    pub(crate) fn inputs(&self) -> Vec<&InputFile> {
        Vec::new()
    }

    pub(crate) fn statistics(&self) -> Option<Statistics> {
        let columns = vec![ColumnStatistics::default(); self.schema.fields().len()];
        Some(Statistics { rows: self.rows(), columns })
    }

    pub(crate) fn bad_records(&self) -> Result<Scan> {
        Self { schema: crate::bad::schema(), batches: Vec::new(), is_portion: false }
            .scan(&ScanOptions::new(1))
    }

    pub(crate) fn split(&self, options: &ScanOptions) -> Vec<(Range<usize>, Self)> {
        let part = |batches| (0..0, Self { schema: self.schema(), batches, is_portion: true });
        self.partitions(options).into_iter().map(part).collect()
    }

    /// A compact scan copies nothing: it gives each column in the layout that it came in.
    pub(crate) fn scan(&self, options: &ScanOptions) -> Result<Scan> {
        let (columns, mut schema) = options.output(&self.schema, |_| DataType::Utf8)?;
        if let Some(first) = self.batches.first().filter(|_| options.compact && !options.views) {
            let fields = schema.fields().iter().zip(&columns).map(|(field, &at)| {
                Field::clone(field).with_data_type(first.column(at).data_type().clone())
            });
            schema = Arc::new(Schema::new(Vec::from_iter(fields)));
        }
        let batch_rows = options.batch_rows(columns.len());
        let partitions = self.partitions(options);
        Ok(Scan::new(schema.clone(), partitions, move |whole: RecordBatch| {
            let (schema, columns) = (schema.clone(), columns.clone());
            let mut starts = (0..whole.num_rows()).step_by(batch_rows);
            Ok(move || {
                let Some(start) = starts.next() else { return Ok(None) };
                let rows = batch_rows.min(whole.num_rows() - start);
                let arrays = columns.iter().zip(schema.fields()).map(|(&at, field)| {
                    cast(&whole.column(at).slice(start, rows), field.data_type())
                        .map_err(|error| Error::input("a column cannot be read").with_cause(error))
                });
                scan::batch(&schema, arrays.collect::<Result<_>>()?, rows).map(Some)
            })
        }))
    }

    fn rows(&self) -> u64 {
        self.batches.iter().map(|batch| batch.num_rows() as u64).sum()
    }

    /// One large batch is cut, so that it can still keep several threads busy.
    fn partitions(&self, options: &ScanOptions) -> Vec<Vec<RecordBatch>> {
        if self.is_portion {
            return vec![self.batches.clone()];
        }
        let count = options.partition_count(self.rows(), self.schema.fields().len());
        let most = self.rows().div_ceil(count).max(1) as usize;
        let slices = self.batches.iter().flat_map(|batch| {
            let rows = batch.num_rows();
            (0..rows).step_by(most).map(move |start| batch.slice(start, most.min(rows - start)))
        });
        divide(slices.collect(), count, |batch| batch.num_rows() as u64)
    }
}
