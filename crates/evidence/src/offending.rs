//! The rows that broke a table's checks in one run.

use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray, new_null_array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::common::DataFusionError;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tablegate_connectors::internal::open_parquet;
use tablegate_connectors::{FileSink, FileTable};
use tablegate_core::{Error, KeptFailures, Result, Segment};
use tablegate_sql::running_error;
use tablegate_store::{Store, stored_schema};

use crate::arrow_error;

/// The column that names the check which a row broke.
pub const CHECK: &str = "_check";
const MOST_ROWS: usize = 1_000_000;
const MOST_BYTES: usize = 128 << 20;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

/// A row for each row and check, up to a limit.
pub struct OffendingRows {
    fields: Vec<FieldRef>,
    batches: Vec<(String, RecordBatch)>,
    rows: usize,
    room: usize,
    is_cut: bool,
}

impl OffendingRows {
    /// `memory` is how many bytes the run can spare for them.
    pub fn new(table: &Schema, memory: usize) -> Self {
        let fields = stored_schema(table).fields().to_vec();
        Self { fields, batches: Vec::new(), rows: 0, room: memory.min(MOST_BYTES), is_cut: false }
    }

    /// Whether the limit has kept some rows out.
    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0 && !self.is_cut
    }

    /// Adds rows that broke a check. A query's rows may have other columns than the table's.
    pub fn add(&mut self, check: &str, rows: &RecordBatch) -> Result<()> {
        let taken = if self.room == 0 { 0 } else { rows.num_rows().min(MOST_ROWS - self.rows) };
        self.is_cut |= taken < rows.num_rows();
        if taken == 0 {
            return Ok(());
        }
        let mut columns = Vec::<(String, ArrayRef)>::new();
        for (field, column) in stored_schema(&rows.schema()).fields().iter().zip(rows.columns()) {
            let mut name = field.name().clone();
            let clashes = |name: &str| {
                columns.iter().any(|(own, _)| own == name)
                    || self
                        .fields
                        .iter()
                        .any(|it| it.name() == name && it.data_type() != field.data_type())
            };
            while clashes(&name) {
                name.push('_');
            }
            if self.fields.iter().all(|it| *it.name() != name) {
                self.fields.push(Field::new(&name, field.data_type().clone(), true).into());
            }
            columns.push((
                name,
                cast(&column.slice(0, taken), field.data_type()).map_err(arrow_error)?,
            ));
        }
        let rows = RecordBatch::try_from_iter(columns).map_err(arrow_error)?;
        self.room = self.room.saturating_sub(rows.get_array_memory_size());
        self.rows += taken;
        self.batches.push((check.to_owned(), rows));
        Ok(())
    }

    /// The rows of each check, in the order in which they came.
    pub fn batches(&self) -> &[(String, RecordBatch)] {
        &self.batches
    }

    /// The segment in which some of the rows lie, with how many of them do and how many there are.
    /// `is_chosen` takes a batch's position and its check. `all_rows` gives the rows that were judged, with at least the columns that it is told.
    pub fn locate<I: Iterator<Item = Result<RecordBatch>>>(
        &self,
        is_chosen: impl Fn(usize, &str) -> bool,
        judged: &[String],
        all_rows: impl FnOnce(&[&str]) -> Result<I>,
    ) -> Result<Option<(Segment, [u64; 2])>> {
        // The first rows say nothing of where the rest lie.
        let chosen = self
            .batches
            .iter()
            .enumerate()
            .filter(|(at, (check, _))| !self.is_cut && is_chosen(*at, check));
        let external = |error| DataFusionError::External(Box::new(error));
        let all_rows = |columns: &[&str]| {
            Ok(all_rows(columns).map_err(external)?.map(move |batch| batch.map_err(external)))
        };
        tablegate_anomaly::locate(
            &Vec::from_iter(chosen.map(|(_, (_, rows))| rows)),
            judged,
            all_rows,
        )
        .map_err(running_error)
    }

    /// The table's columns, then [`CHECK`], and then where each row came from.
    pub fn schema(&self) -> SchemaRef {
        let is_origin = |field: &&FieldRef| matches!(field.name().as_str(), "_file" | "_line");
        let mut check = CHECK.to_owned();
        while self.fields.iter().any(|field| *field.name() == check) {
            check.push('_');
        }
        let (origin, own): (Vec<_>, Vec<_>) = self.fields.iter().partition(is_origin);
        let check = Arc::new(Field::new(check, DataType::Utf8, true));
        Schema::new(Vec::from_iter(own.into_iter().chain([&check]).chain(origin).cloned())).into()
    }

    /// All the rows, with the columns of [`schema`](Self::schema).
    pub fn rows(&self) -> impl Iterator<Item = Result<RecordBatch>> {
        let schema = self.schema();
        self.batches.iter().map(move |(check, rows)| {
            let columns =
                schema.fields().iter().map(|field| match rows.column_by_name(field.name()) {
                    Some(column) => column.clone(),
                    None if self.fields.contains(field) => {
                        new_null_array(field.data_type(), rows.num_rows())
                    }
                    None => Arc::new(StringArray::new_repeated(check, rows.num_rows())),
                });
            RecordBatch::try_new(schema.clone(), columns.collect()).map_err(arrow_error)
        })
    }

    /// Writes them as a Parquet file in `folder`, whose name starts with `prefix`.
    pub fn write(&self, folder: &Path, prefix: &str, table: &str) -> Result<KeptFailures> {
        let name = format!("{prefix}{}.parquet", utf8_percent_encode(table, ESCAPED));
        FileSink::new(&name).write(folder, self.schema(), self.rows())?;
        let mut kept = KeptFailures::default();
        (kept.rows, kept.is_cut, kept.file) = (self.rows as u64, self.is_cut, name);
        Ok(kept)
    }
}

/// The offending rows that a run kept in the store.
pub fn read_failures(store: &Store, kept: &KeptFailures) -> Result<FileTable> {
    let name = Path::new(&kept.file).file_name().unwrap_or_default();
    open_parquet(store.root().join(tablegate_store::internal::FAILURES).join(name)).map_err(
        |cause| {
            Error::store("the offending rows of that run cannot be read")
                .with_cause(cause)
                .with_help("a vacuum removes them along with old versions")
        },
    )
}
