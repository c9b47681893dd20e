use std::fmt;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options, concat_batches};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use parquet::errors::ParquetError;
use tablegate_core::{Error, Result};

use crate::bounds::RunningBounds;
use crate::encoding::SAMPLE_ROWS;
use crate::parquet_file::ParquetFile;
use crate::schema::{stored_type, writable_schema};
use crate::{DataFile, Staging};

/// The rows encoded at a time, and so the step by which a row group can overshoot its limit.
const STEP_ROWS: usize = 8192;
/// The most memory that small batches may hold while they wait to be joined.
const HELD_BYTES: usize = 8 << 20;
/// A file ends with the row group that takes it past this, so the disk syncs it as work goes on.
const FILE_BYTES: usize = 60 << 20;

/// Writes batches as Parquet files of a transaction, in bounded memory.
///
/// After an error it writes nothing more and gives no files.
pub struct TableWriter {
    staging: Staging,
    table: String,
    schema: SchemaRef,
    held: Vec<RecordBatch>,
    held_rows: usize,
    held_bytes: usize,
    current: Option<OpenFile>,
    files: Vec<DataFile>,
    failure: Option<Error>,
}

struct OpenFile {
    path: String,
    file: ParquetFile,
    bounds: RunningBounds,
}

impl TableWriter {
    pub(crate) fn new(staging: Staging, table: &str, schema: &Schema) -> Result<Self> {
        Ok(Self {
            staging,
            table: table.to_owned(),
            schema: writable_schema(table, schema)?,
            held: Vec::new(),
            held_rows: 0,
            held_bytes: 0,
            current: None,
            files: Vec::new(),
            failure: None,
        })
    }

    /// The schema that the files have.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// Adds rows. Columns go by position, and may be in any layout of their type.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.failure.is_none() {
            self.failure = self.accept(batch).err();
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// The files in row order, ready to be staged. With no rows there are none.
    pub fn finish(mut self) -> Result<Vec<DataFile>> {
        self.failure.take().map_or(Ok(()), Err)?;
        self.release()?;
        self.close_file()?;
        Ok(self.files)
    }

    pub(crate) fn empty_file(self) -> Result<DataFile> {
        self.close(self.open_file(RecordBatch::new_empty(self.schema()).columns())?)
    }

    fn accept(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        if batch.num_rows() >= SAMPLE_ROWS {
            self.release()?;
            return self.encode(&self.conform(batch, encoder_takes)?);
        }
        // A few rows of a view or a dictionary keep all its buffers alive; the cast lets them go.
        let batch = RecordBatch::try_new(self.schema(), self.conform(batch, |_| false)?)
            .map_err(|cause| self.error(cause.into()))?;
        self.held_rows += batch.num_rows();
        self.held_bytes += batch.get_array_memory_size();
        self.held.push(batch);
        if self.held_rows >= SAMPLE_ROWS || self.held_bytes >= HELD_BYTES {
            self.release()?;
        }
        Ok(())
    }

    /// The columns in their stored types, except for the layouts that may stay.
    fn conform(&self, batch: &RecordBatch, stays: fn(&DataType) -> bool) -> Result<Vec<ArrayRef>> {
        let (table, fields) = (&self.table, self.schema.fields());
        if batch.num_columns() != fields.len() {
            let (found, wanted) = (batch.num_columns(), fields.len());
            let message = format!("a batch of `{table}` has {found} columns instead of {wanted}");
            return Err(Error::compute(message));
        }
        let exact = CastOptions { safe: false, ..CastOptions::default() };
        let columns = fields.iter().zip(batch.columns()).map(|(field, column)| {
            let (found, wanted) = (column.data_type(), field.data_type());
            if found != wanted && !stored_type(found).equals_datatype(wanted) {
                return Err(Error::compute(format!(
                    "a batch of `{table}` has {found} instead of {wanted} in column `{}`",
                    field.name()
                )));
            }
            if found == wanted || stays(found) {
                return Ok(column.clone());
            }
            cast_with_options(column, wanted, &exact).map_err(|cause| self.error(cause.into()))
        });
        columns.collect()
    }

    fn release(&mut self) -> Result<()> {
        if self.held.is_empty() {
            return Ok(());
        }
        (self.held_rows, self.held_bytes) = (0, 0);
        let joined = concat_batches(&self.schema, &std::mem::take(&mut self.held));
        self.encode(joined.map_err(|cause| self.error(cause.into()))?.columns())
    }

    fn encode(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let rows = columns[0].len();
        for start in (0..rows).step_by(STEP_ROWS) {
            let length = STEP_ROWS.min(rows - start);
            let step: Vec<_> = columns.iter().map(|column| column.slice(start, length)).collect();
            let OpenFile { file, bounds, .. } = match &mut self.current {
                Some(current) => current,
                None => self.current.insert(self.open_file(&step)?),
            };
            bounds.add(&step);
            if file.write(&step).map_err(|cause| self.error(cause))? >= FILE_BYTES {
                self.close_file()?;
            }
        }
        Ok(())
    }

    fn open_file(&self, sample: &[ArrayRef]) -> Result<OpenFile> {
        let (path, file) = self.staging.create(&self.table)?;
        let file = ParquetFile::new(file, self.schema(), sample).map_err(|e| self.error(e))?;
        let bounded = self.staging.0.changes.lock().bounded.get(&self.table).cloned();
        let columns = bounded.into_iter().flatten().filter_map(|it| self.schema.index_of(&it).ok());
        Ok(OpenFile { path, file, bounds: RunningBounds::new(columns) })
    }

    fn close_file(&mut self) -> Result<()> {
        if let Some(current) = self.current.take() {
            self.files.push(self.close(current)?);
        }
        Ok(())
    }

    fn close(&self, OpenFile { path, file, bounds }: OpenFile) -> Result<DataFile> {
        let rows = file.rows();
        let (file, bytes) = file.finish().map_err(|cause| self.error(cause))?;
        self.staging.sync(&path, file)?;
        Ok(DataFile {
            crc32: self.staging.crc32(&path)?,
            path: path.into(),
            rows,
            bytes,
            bounds: bounds.finish(&self.schema),
        })
    }

    fn error(&self, cause: ParquetError) -> Error {
        let root = self.staging.0.store.root().display();
        let message = format!("cannot write `{}` to {root}", self.table);
        match cause {
            ParquetError::External(cause) if cause.is::<std::io::Error>() => {
                Error::store(format!("{message}: {cause}"))
            }
            cause => Error::store(message).with_detail(cause),
        }
    }
}

impl fmt::Debug for TableWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TableWriter").field("table", &self.table).finish_non_exhaustive()
    }
}

/// The layouts of text and bytes that the Parquet encoder reads in place.
fn encoder_takes(layout: &DataType) -> bool {
    use DataType::*;
    match layout {
        Dictionary(_, values) => matches!(**values, Utf8 | LargeUtf8 | Binary | LargeBinary),
        other => matches!(other, LargeUtf8 | Utf8View | LargeBinary | BinaryView),
    }
}
