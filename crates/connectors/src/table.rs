//! A table whose files have been found.

use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use serde::{Deserialize, Serialize};
use tablegate_core::reading::Reading;
use tablegate_core::{Result, Warning};

use crate::csv::CsvTable;
use crate::extras::{Extras, ORIGIN};
use crate::file::InputFile;
use crate::ipc::IpcTable;
use crate::json::JsonTable;
use crate::memory::MemoryTable;
use crate::parquet::ParquetTable;
use crate::partition::{Partitioned, ScanPartition};
use crate::scan::{Scan, ScanOptions};
use crate::text::TextFile;

/// Files that make one table. Clones are cheap, and no file is held open.
#[derive(Debug, Clone)]
pub struct FileTable {
    body: Body,
    extras: Arc<Extras>,
    /// Those that names and headers gave, which settling does not change.
    warnings: Arc<[Warning]>,
}

// The arrays of a table in memory never change, so a panic cannot leave it half changed.
impl UnwindSafe for FileTable {}
impl RefUnwindSafe for FileTable {}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Body {
    Csv(Arc<CsvTable>),
    Json(Arc<JsonTable>),
    Parquet(Arc<ParquetTable>),
    Arrow(Arc<IpcTable>),
    #[serde(skip)]
    Memory(Arc<MemoryTable>),
}

/// The same call on a table of any format.
macro_rules! each {
    ($body:expr, $table:ident => $call:expr) => {
        match $body {
            Body::Csv($table) => $call,
            Body::Json($table) => $call,
            Body::Parquet($table) => $call,
            Body::Arrow($table) => $call,
            Body::Memory($table) => $call,
        }
    };
}

impl Body {
    pub(crate) fn schema(&self) -> SchemaRef {
        each!(self, table => table.schema())
    }

    pub(crate) fn scan(&self, options: &ScanOptions) -> Result<Scan> {
        each!(self, table => table.scan(options))
    }

    pub(crate) fn inputs(&self) -> Vec<&InputFile> {
        each!(self, table => table.inputs())
    }

    /// A table for each partition, with the files that it holds.
    fn split(&self, options: &ScanOptions) -> Result<Vec<(Range<usize>, Self)>> {
        fn each<T>(
            tables: Vec<(Range<usize>, T)>,
            body: fn(Arc<T>) -> Body,
        ) -> Vec<(Range<usize>, Body)> {
            tables.into_iter().map(|(files, table)| (files, body(table.into()))).collect()
        }
        Ok(match self {
            Self::Csv(table) => each(table.split(options)?, Self::Csv),
            Self::Json(table) => each(table.split(options)?, Self::Json),
            Self::Parquet(table) => each(table.split(options)?, Self::Parquet),
            Self::Arrow(table) => each(table.split(options), Self::Arrow),
            Self::Memory(table) => each(table.split(options), Self::Memory),
        })
    }

    /// The text columns that one file writes in a notation of its own, with their readings there.
    pub(crate) fn readings_in(&self, file: usize) -> Vec<(&str, Reading)> {
        match self {
            Self::Csv(table) => table.readings_in(file).collect(),
            Self::Json(table) => table.readings_in(file).collect(),
            Self::Parquet(_) | Self::Arrow(_) | Self::Memory(_) => Vec::new(),
        }
    }

    pub(crate) fn is_portable(&self) -> bool {
        match self {
            _ if self.inputs().iter().any(|file| file.is_piped()) => false,
            Self::Csv(table) => !table.texts().next().is_some_and(TextFile::is_sheet),
            Self::Json(_) | Self::Parquet(_) | Self::Arrow(_) => true,
            Self::Memory(_) => false,
        }
    }

    fn per_file(&self) -> Vec<Self> {
        match self {
            Self::Csv(table) => table.per_file().map(|one| Self::Csv(one.into())).collect(),
            Self::Json(table) => table.per_file().map(|one| Self::Json(one.into())).collect(),
            Self::Parquet(table) => table.per_file().map(|one| Self::Parquet(one.into())).collect(),
            Self::Arrow(table) => table.per_file().map(|one| Self::Arrow(one.into())).collect(),
            Self::Memory(_) => vec![self.clone()],
        }
    }
}

/// What is known exactly of a table with no scan.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// The number of rows.
    pub rows: u64,
    /// One entry for each column of the schema.
    pub columns: Vec<ColumnStatistics>,
}

/// What is known exactly of a column with no scan.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ColumnStatistics {
    /// The number of nulls.
    pub nulls: Option<u64>,
    /// The least and the greatest of a column of integers, or of dates as days since 1970.
    pub bounds: Option<(i64, i64)>,
}

impl FileTable {
    pub(crate) fn new(body: Body, warnings: Vec<Warning>) -> Self {
        Self { body, extras: Arc::default(), warnings: warnings.into() }
    }

    pub(crate) fn with_extras(self, extras: Extras) -> Self {
        Self { extras: extras.into(), ..self }
    }

    /// These Parquet files, in this order, read as `schema`. Columns are matched by their exact
    /// names, and one that a file lacks is null. No file is touched until the table is scanned or
    /// asked for its statistics.
    pub fn parquet(paths: Vec<PathBuf>, schema: SchemaRef) -> Self {
        Self::new(Body::Parquet(ParquetTable::with_schema(paths, &schema).into()), Vec::new())
    }

    /// The columns. Text is `Utf8`, and no column is a dictionary or a view.
    pub fn schema(&self) -> SchemaRef {
        self.extras.schema(self.body.schema())
    }

    /// Whether the schema is known to hold for every row.
    ///
    /// If it is not, a scan checks the schema as it goes. One in which every partition ends without
    /// an error gives just what a settled table would. After an error, [`settle`](Self::settle) the
    /// table and start over: the rows so far and the error itself count for nothing.
    pub fn is_settled(&self) -> bool {
        !matches!(&self.body, Body::Csv(table) if !table.is_settled())
    }

    /// Reads every record, for the final types or else the earliest record that cannot be read.
    /// It gives up soon after `stop` is set.
    pub fn settle(&self, threads: usize, stop: &AtomicBool) -> Result<Self> {
        let mut settled = self.clone();
        if let Body::Csv(table) = &mut settled.body
            && !table.is_settled()
        {
            *table = table.settle(threads, stop)?.into();
        }
        Ok(settled)
    }

    /// What a person should know of how the files were read.
    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = self.warnings.to_vec();
        if let Body::Csv(table) = &self.body {
            warnings.extend(table.warnings());
        }
        warnings
    }

    /// The place and the cell that made text of a column whose other cells are mostly of a type.
    /// It holds a value from the table. The first call reads as far as the last such cell.
    pub fn text_cause(&self, column: &str) -> Option<String> {
        match &self.body {
            Body::Csv(table) => table.text_cause(column),
            _ => None,
        }
    }

    /// What Parquet footers, or the reading of every record, have told. `None` if not even the row count.
    pub fn statistics(&self) -> Option<Statistics> {
        let mut statistics = each!(&self.body, table => table.statistics())?;
        statistics.columns.extend(vec![ColumnStatistics::default(); self.extras.len()]);
        Some(statistics)
    }

    /// Divides the rows into partitions that can be read at the same time.
    pub fn scan(&self, options: ScanOptions) -> Result<Scan> {
        self.extras.scan(self.body.schema(), &options, |options| self.body.scan(options))
    }

    /// A table for each file, in order, each with this table's schema. If this table is
    /// [settled](Self::is_settled), their statistics have exact row counts.
    pub fn per_file(&self) -> Vec<Self> {
        self.body.per_file().into_iter().map(|body| Self { body, ..self.clone() }).collect()
    }

    /// The [name](crate::SourceFile::name) of each file that was opened, in order.
    pub fn file_names(&self) -> Vec<String> {
        self.body.inputs().into_iter().map(|file| file.name().to_owned()).collect()
    }

    /// The columns whose values come from the names of `key=value` folders.
    pub fn partition_columns(&self) -> Vec<String> {
        self.extras.partition_columns()
    }

    /// The records that scans leave out, in the order of files and lines. There are none unless the
    /// source has [`on_bad_record`](crate::FileSource::on_bad_record).
    pub fn bad_records(&self) -> Box<dyn Iterator<Item = Result<RecordBatch>> + Send> {
        match each!(&self.body, table => table.bad_records()) {
            Ok(scan) => {
                Box::new(scan.read(0).filter(|it| !it.as_ref().is_ok_and(|it| it.num_rows() == 0)))
            }
            Err(error) => Box::new(std::iter::once(Err(error))),
        }
    }

    /// The columns of [`bad_records`](Self::bad_records): `file`, `line`, `column_name`, `reason`
    /// and `text`. Only the last holds values from the table.
    pub fn bad_record_schema() -> SchemaRef {
        crate::bad::schema()
    }
}

impl Partitioned for FileTable {
    fn split(&self, options: &ScanOptions) -> Result<Vec<ScanPartition>> {
        let bodies = self.body.split(&self.extras.of_data(&self.body.schema(), options)?)?;
        let partition = |(files, body)| ScanPartition {
            body,
            extras: self.extras.of_files(files).into(),
            options: options.clone(),
        };
        Ok(bodies.into_iter().map(partition).collect())
    }

    fn is_portable(&self) -> bool {
        self.body.is_portable()
    }
}

/// One Parquet file, with the columns that it has.
pub fn open_parquet(path: PathBuf) -> Result<FileTable> {
    let file = InputFile::new(path, std::path::Path::new(""))?;
    let table = ParquetTable::open(vec![file], &[], &Default::default(), &mut Vec::new())?;
    Ok(FileTable::new(Body::Parquet(table.into()), Vec::new()))
}

/// The table with `_file` and `_line` as its last columns, unless it has a column of either name or
/// was not opened from files.
pub fn with_origin(table: &FileTable) -> Option<FileTable> {
    let (schema, names) = (table.schema(), table.file_names());
    let is_taken = ORIGIN.iter().any(|name| schema.index_of(name).is_ok());
    let extras = Extras::clone(&table.extras);
    (!is_taken && !names.is_empty()).then(|| table.clone().with_extras(extras.with_origin(names)))
}
