//! A table's rows as partitions.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};
use tablegate_core::{Error, Result};

const PARTITION_ROWS: u64 = 1 << 19;
/// Less work than this does not pay for a thread and an output file of its own.
const MIN_PARTITION_CELLS: u64 = 1 << 19;
const BATCH_ROWS: usize = 8192;
const BATCH_CELLS: usize = 1 << 21;
/// However low a memory limit is, it leaves this much for the row groups of an ordinary table.
const LEAST_ROOM: u64 = 128 << 20;
/// Long values end a batch early.
pub(crate) const BATCH_BYTES: usize = 16 << 20;

/// What a scan reads, and in what shape.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ScanOptions {
    threads: usize,
    projection: Option<Vec<usize>>,
    batch_size: Option<usize>,
    partitions: Option<usize>,
    pub(crate) compact: bool,
    pub(crate) views: bool,
    /// Whether a last column holds the line on which each row starts.
    pub(crate) lines: bool,
    /// The bytes that all readers of Parquet together may hold of their files.
    #[serde(default = "unlimited")]
    pub(crate) room: u64,
}

fn unlimited() -> u64 {
    u64::MAX
}

/// The same scan, which reads fewer wide row groups at once, or refuses one, to stay within a limit.
pub fn within_memory(options: ScanOptions, limit: usize) -> ScanOptions {
    ScanOptions { room: LEAST_ROOM.max(limit as u64), ..options }
}

impl ScanOptions {
    /// Every column, in partitions for this many threads to take from a queue.
    pub fn new(threads: usize) -> Self {
        Self {
            threads: threads.max(1),
            projection: None,
            batch_size: None,
            partitions: None,
            compact: false,
            views: false,
            lines: false,
            room: unlimited(),
        }
    }

    /// Gives only these columns, in this order. With none, batches carry only a row count.
    #[must_use]
    pub fn projection(mut self, columns: Vec<usize>) -> Self {
        self.projection = Some(columns);
        self
    }

    /// Sets the most rows in a batch. The default is 8,192, or fewer for a very wide table.
    #[must_use]
    pub fn batch_size(mut self, rows: usize) -> Self {
        self.batch_size = Some(rows.max(1));
        self
    }

    /// Lets text come in the layout that is cheapest to read: `Dictionary(Int32, Utf8)`, `Utf8View`
    /// or `Utf8`.
    #[must_use]
    pub fn compact(mut self) -> Self {
        self.compact = true;
        self
    }

    /// Gives all text as `Utf8View`, whether or not the scan is [`compact`](Self::compact).
    #[must_use]
    pub fn views(mut self) -> Self {
        self.views = true;
        self
    }

    /// Makes at most this many partitions, evenly loaded.
    #[must_use]
    pub fn partitions(mut self, count: usize) -> Self {
        self.partitions = Some(count.max(1));
        self
    }

    /// The columns that are asked for, and their schema, in which `text` lays out each text column.
    pub(crate) fn output(
        &self,
        table: &Schema,
        text: impl Fn(usize) -> DataType,
    ) -> Result<(Vec<usize>, SchemaRef)> {
        let width = table.fields().len();
        let columns = self.projection.clone().unwrap_or_else(|| (0..width).collect());
        let field = |&column: &usize| match table.fields().get(column) {
            Some(field) if field.data_type() == &DataType::Utf8 => {
                let layout = if self.views { DataType::Utf8View } else { text(column) };
                Ok(Arc::new(Field::clone(field).with_data_type(layout)))
            }
            Some(field) => Ok(field.clone()),
            None => {
                Err(Error::compute(format!("a table of {width} columns has no column {column}")))
            }
        };
        let mut fields = columns.iter().map(field).collect::<Result<Vec<_>>>()?;
        fields.extend(self.lines.then(|| Field::new("line", DataType::Int64, true).into()));
        Ok((columns, Arc::new(Schema::new(fields))))
    }

    pub(crate) fn batch_rows(&self, width: usize) -> usize {
        self.batch_size.unwrap_or_else(|| default_batch_rows(width))
    }

    /// How many partitions are read at once.
    pub(crate) fn workers(&self) -> u64 {
        self.partitions.unwrap_or(self.threads) as u64
    }

    pub(crate) fn partition_count(&self, rows: u64, width: usize) -> u64 {
        let even = rows.div_ceil(PARTITION_ROWS).next_multiple_of(self.threads as u64);
        let worthwhile = rows.saturating_mul(width.max(1) as u64) / MIN_PARTITION_CELLS;
        self.partitions.map_or(even.min(worthwhile).max(1), |count| count as u64)
    }
}

pub(crate) fn default_batch_rows(width: usize) -> usize {
    (BATCH_CELLS / width.max(1)).clamp(1, BATCH_ROWS)
}

/// Cuts a list into at most `count` runs of about the same weight, and at least one.
pub(crate) fn divide<T>(pieces: Vec<T>, count: u64, weight: impl Fn(&T) -> u64) -> Vec<Vec<T>> {
    let weight = |piece: &T| u128::from(weight(piece).max(1));
    let total: u128 = pieces.iter().map(weight).sum();
    let mut runs = vec![Vec::new()];
    let (mut before, mut last_share) = (0, None);
    for piece in pieces {
        let share = (before + weight(&piece) / 2) * u128::from(count) / total;
        before += weight(&piece);
        match runs.last_mut() {
            Some(run) if last_share.is_none_or(|last| last == share) => run.push(piece),
            _ => runs.push(vec![piece]),
        }
        last_share = Some(share);
    }
    runs
}

pub(crate) fn batch(
    schema: &SchemaRef,
    columns: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema.clone(), columns, &options)
        .map_err(|error| Error::input("the rows do not fit the table's schema").with_detail(error))
}

/// A part of one of a table's files.
pub(crate) trait OfFile {
    fn file(&self) -> usize;
}

/// Each with the index of its file.
type Batches = Box<dyn Iterator<Item = Result<(usize, RecordBatch)>> + Send>;

/// A table's rows, in partitions. One after another they are the files' rows in order.
#[derive(Clone)]
pub struct Scan {
    schema: SchemaRef,
    partitions: usize,
    read: Arc<dyn Fn(usize) -> Batches + Send + Sync>,
}

impl Scan {
    /// `open` starts on a piece of a file, and returns what gives its next batch. Each partition has
    /// one piece open at a time.
    pub(crate) fn new<P, R>(
        schema: SchemaRef,
        partitions: Vec<Vec<P>>,
        open: impl Fn(P) -> Result<R> + Send + Sync + 'static,
    ) -> Self
    where
        P: OfFile + Clone + Send + Sync + 'static,
        R: FnMut() -> Result<Option<RecordBatch>> + Send + 'static,
    {
        let count = partitions.len();
        let open = Arc::new(open);
        let read = move |index: usize| -> Batches {
            let Some(pieces) = partitions.get(index).cloned() else {
                let error = Error::compute(format!(
                    "a scan of {count} partitions has no partition {index}"
                ));
                return Box::new(std::iter::once(Err(error)));
            };
            let open = open.clone();
            let mut batches = Some(pieces.into_iter().flat_map(move |piece| {
                let file = piece.file();
                let mut reader = open(piece);
                std::iter::from_fn(move || match &mut reader {
                    Ok(next) => Some(next().transpose()?.map(|batch| (file, batch))),
                    Err(error) => Some(Err(error.clone())),
                })
            }));
            Box::new(std::iter::from_fn(move || {
                Some(batches.as_mut()?.next()?.inspect_err(|_| batches = None))
            }))
        };
        Self { schema, partitions: count, read: Arc::new(read) }
    }

    /// Changes each batch, knowing which file it is from.
    pub(crate) fn map(
        self,
        schema: SchemaRef,
        change: impl Fn(usize, RecordBatch) -> Result<RecordBatch> + Send + Sync + 'static,
    ) -> Self {
        let change = Arc::new(change);
        let read =
            move |index| -> Batches {
                let change = change.clone();
                Box::new((self.read)(index).map(move |found| {
                    found.and_then(|(file, batch)| Ok((file, change(file, batch)?)))
                }))
            };
        Self { schema, partitions: self.partitions, read: Arc::new(read) }
    }

    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// How many partitions there are: at least one.
    pub fn partitions(&self) -> usize {
        self.partitions
    }

    /// The batches of one partition. An error is the last item.
    pub fn read(&self, index: usize) -> Box<dyn Iterator<Item = Result<RecordBatch>> + Send> {
        Box::new((self.read)(index).map(|found| Ok(found?.1)))
    }
}

impl fmt::Debug for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scan").field("partitions", &self.partitions).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_that_name_no_memory_limit_are_read_as_having_none() {
        let saved = r#"{"threads":2,"projection":[1],"compact":false,"views":true,"lines":false}"#;
        assert_eq!(serde_json::from_str::<ScanOptions>(saved).unwrap().room, u64::MAX);
    }
}
