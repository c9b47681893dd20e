//! Arrow IPC, in its file form and its stream form. Each file is read by one thread.

use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::{
    ArrayRef, Int64Array, RecordBatch, RecordBatchIterator, RecordBatchReader, new_null_array,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ipc::reader::{FileReader, StreamReader, read_footer_length};
use arrow::ipc::root_as_footer;
use arrow::ipc::writer::FileWriter;
use arrow::util::display::array_value_to_string;
use serde::{Deserialize, Serialize};
use tablegate_core::{Error, Result, Warning};
use tablegate_store::stored_schema;

use crate::columns::{Columns, Positions};
use crate::file::{InputFile, guarded};
use crate::partition::span;
use crate::scan::{self, OfFile, Scan, ScanOptions, divide};
use crate::sink::value_failure;
use crate::table::{ColumnStatistics, Statistics};
use crate::typed::column_type;
use crate::typed::convert::convert;
use crate::typed::misfits::{Misfits, misfit};

const FORMAT: &str = "Arrow IPC";
const FILE_START: &[u8; 6] = b"ARROW1";
/// The most that alignment and the mark of the end put between two parts of a file.
const PADDING_BYTES: u64 = 128;
/// A stream ends in a message of no length.
const STREAM_END: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct IpcTable {
    schema: SchemaRef,
    files: Vec<IpcFile>,
    /// The columns with a declared type, whose values are checked whether or not they are asked for.
    declared: Vec<usize>,
    /// Whether rows that do not fit a declared type are set aside.
    is_lenient: bool,
    /// It is one partition of a table, and is not divided again.
    is_portion: bool,
    #[serde(skip)]
    rows: OnceLock<Option<u64>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct IpcFile {
    /// Its place among the files that were opened with it.
    index: usize,
    input: InputFile,
    positions: Positions,
}

impl OfFile for IpcFile {
    fn file(&self) -> usize {
        self.index
    }
}

impl IpcTable {
    pub(crate) fn open(
        inputs: Vec<InputFile>,
        declared: &[(String, DataType)],
        is_lenient: bool,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let (mut columns, mut files, mut schemas) = (Columns::default(), Vec::new(), Vec::new());
        for (index, input) in inputs.into_iter().enumerate() {
            let schema = stored_schema(&batches(&input)?.schema());
            let positions =
                columns.add(&input, schema.fields().iter().map(|it| it.name().as_str()))?;
            files.push(IpcFile { index, input, positions });
            schemas.push(schema);
        }
        warnings
            .extend(columns.warnings(files.iter().map(|it| (&it.input, &it.positions)), declared));
        let declared = columns.declared(declared)?;
        let fields = columns.names.iter().enumerate().map(|(column, name)| {
            let found = files.iter().zip(&schemas).filter_map(|(file, schema)| {
                Some((&file.input, schema.field(file.positions.of(column)?).data_type()))
            });
            Ok(Field::new(name, column_type(name, declared[column].as_ref(), found)?, true))
        });
        let schema = Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?));
        let declared = (0..declared.len()).filter(|&column| declared[column].is_some()).collect();
        Ok(Self { schema, files, declared, is_lenient, is_portion: false, rows: OnceLock::new() })
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    pub(crate) fn inputs(&self) -> Vec<&InputFile> {
        self.files.iter().map(|file| &file.input).collect()
    }

    fn portion(&self, files: Vec<IpcFile>) -> Self {
        let (schema, declared) = (self.schema(), self.declared.clone());
        Self { schema, files, declared, is_portion: true, rows: OnceLock::new(), ..*self }
    }

    pub(crate) fn per_file(&self) -> impl Iterator<Item = Self> {
        self.files.iter().map(|file| self.portion(vec![file.clone()]))
    }

    pub(crate) fn split(&self, options: &ScanOptions) -> Vec<(Range<usize>, Self)> {
        let portion = |mut files: Vec<IpcFile>| {
            let own = span(files.iter().map(|file| file.index));
            files.iter_mut().for_each(|file| file.index -= own.start);
            (own, self.portion(files))
        };
        self.partitions(options).into_iter().map(portion).collect()
    }

    fn partitions(&self, options: &ScanOptions) -> Vec<Vec<IpcFile>> {
        let count = if self.is_portion { 1 } else { options.workers() };
        divide(self.files.clone(), count, |file| file.input.len())
    }

    /// The format has no count of its rows, so the first call reads them.
    pub(crate) fn statistics(&self) -> Option<Statistics> {
        let count = || {
            let scan = self.scan(&ScanOptions::new(1).projection(Vec::new())).ok()?;
            scan.read(0).map(|batch| Some(batch.ok()?.num_rows() as u64)).sum()
        };
        let columns = vec![ColumnStatistics::default(); self.schema.fields().len()];
        self.rows.get_or_init(count).map(|rows| Statistics { rows, columns })
    }

    pub(crate) fn bad_records(&self) -> Result<Scan> {
        let files = if self.is_lenient { self.files.clone() } else { Vec::new() };
        let rows = ScanOptions::new(1).batch_rows(self.schema.fields().len());
        Ok(self.read(crate::bad::schema(), vec![files], rows, |slice| {
            slice.misfits().records(&slice.file.input, &slice.rows, slice.first_line)
        }))
    }

    pub(crate) fn scan(&self, options: &ScanOptions) -> Result<Scan> {
        let (columns, schema) = options.output(&self.schema, |_| DataType::Utf8)?;
        let (rows, has_lines) = (options.batch_rows(columns.len()), options.lines);
        Ok(self.read(schema.clone(), self.partitions(options), rows, move |slice| {
            let misfits = slice.misfits();
            let kept = misfits.remove_from(&slice.rows)?;
            for column in slice.table.declared.iter().filter(|it| !columns.contains(it)) {
                slice.column(&kept, *column)?;
            }
            let laid_out = |(&column, field): (&usize, &Arc<Field>)| {
                cast(&slice.column(&kept, column)?, field.data_type())
                    .map_err(|error| Error::input("a column cannot be read").with_cause(error))
            };
            let mut arrays: Vec<_> =
                columns.iter().zip(schema.fields()).map(laid_out).collect::<Result<_>>()?;
            if has_lines {
                let lines = (0..slice.rows.num_rows()).filter(|&row| !misfits.has(row));
                let lines = lines.map(|row| (slice.first_line + row as u64) as i64);
                arrays.push(Arc::new(Int64Array::from_iter_values(lines)));
            }
            scan::batch(&schema, arrays, kept.num_rows())
        }))
    }

    /// A scan whose batches `make` makes, each from at most this many rows of a file.
    fn read(
        &self,
        schema: SchemaRef,
        partitions: Vec<Vec<IpcFile>>,
        batch_rows: usize,
        make: impl Fn(Slice<'_>) -> Result<RecordBatch> + Send + Sync + 'static,
    ) -> Scan {
        let shared = Arc::new((self.portion(Vec::new()), make));
        Scan::new(schema, partitions, move |file: IpcFile| {
            let (shared, mut reader) = (shared.clone(), batches(&file.input)?);
            let stored = stored_schema(&reader.schema());
            let (mut rest, mut first_line) = (RecordBatch::new_empty(reader.schema()), 1);
            Ok(move || {
                while rest.num_rows() == 0 {
                    let next = guarded(&file.input, FORMAT, || reader.next().transpose())?;
                    let Some(next) = next else { return Ok(None) };
                    rest = next;
                }
                let count = batch_rows.min(rest.num_rows());
                let arrays = rest.columns().iter().zip(stored.fields());
                let arrays =
                    arrays.map(|(array, field)| cast(&array.slice(0, count), field.data_type()));
                let arrays = guarded(&file.input, FORMAT, || arrays.collect())?;
                let rows = scan::batch(&stored, arrays, count)?;
                let slice = Slice { table: &shared.0, file: &file, rows, first_line };
                rest = rest.slice(count, rest.num_rows() - count);
                first_line += count as u64;
                shared.1(slice).map(Some)
            })
        })
    }
}

/// Some rows with the columns of their own file.
struct Slice<'a> {
    table: &'a IpcTable,
    file: &'a IpcFile,
    rows: RecordBatch,
    first_line: u64,
}

impl Slice<'_> {
    fn misfits(&self) -> Misfits<'_> {
        let sifted = self.table.declared.iter().filter(|_| self.table.is_lenient);
        Misfits::find(sifted.filter_map(|&column| {
            Some((
                self.rows.column(self.file.positions.of(column)?),
                self.table.schema.field(column),
            ))
        }))
    }

    /// One of the table's columns, in the rows that are `kept`.
    fn column(&self, kept: &RecordBatch, column: usize) -> Result<ArrayRef> {
        let field = self.table.schema.field(column);
        let Some(array) = self.file.positions.of(column).map(|at| kept.column(at)) else {
            return Ok(new_null_array(field.data_type(), kept.num_rows()));
        };
        convert(array, field.data_type()).map_err(|row| {
            misfit(field)
                .context(format!("{}, row {}", self.file.input, self.first_line + row as u64))
                .with_detail(array_value_to_string(array, row).unwrap_or_default())
        })
    }
}

fn batches(input: &InputFile) -> Result<Box<dyn RecordBatchReader + Send>> {
    let mut content = BufReader::new(input.open()?);
    guarded(input, FORMAT, || -> Result<Box<dyn RecordBatchReader + Send>, ArrowError> {
        let (mut start, mut end) = ([0; 6], [0; 8]);
        content.read_exact(&mut start)?;
        if &start == FILE_START {
            check_is_one_file(&mut content)?;
            return Ok(Box::new(FileReader::try_new(content, None)?));
        }
        // The library takes a stream that breaks off between two batches for a whole one.
        content.seek(SeekFrom::End(-8))?;
        content.read_exact(&mut end)?;
        if end != STREAM_END {
            return Err(ArrowError::IpcError("the mark of a stream's end is missing".into()));
        }
        content.rewind()?;
        let mut stream = StreamReader::try_new(content, None)?;
        let schema = stream.schema();
        let whole = std::iter::from_fn(move || {
            stream.next().or_else(|| match stream.get_mut().fill_buf() {
                Ok([]) => None,
                Ok(_) => Some(Err(ArrowError::IpcError(
                    "more follows the end of its first stream".into(),
                ))),
                Err(error) => Some(Err(error.into())),
            })
        });
        Ok(Box::new(RecordBatchIterator::new(whole, schema)))
    })
}

/// Of two files that were joined, the library would read the first by the footer of the second.
fn check_is_one_file(content: &mut (impl Read + Seek)) -> Result<(), ArrowError> {
    let (mut tail, mut footer) = ([0; 10], Vec::new());
    content.seek(SeekFrom::End(-10))?;
    content.read_exact(&mut tail)?;
    let length = read_footer_length(tail)? as u64;
    let start = content.seek(SeekFrom::End(-10 - length as i64))?;
    content.take(length).read_to_end(&mut footer)?;
    let footer = root_as_footer(&footer).map_err(|it| ArrowError::IpcError(it.to_string()))?;
    let blocks = footer.recordBatches().into_iter().chain(footer.dictionaries()).flatten();
    let ends = blocks.map(|it| {
        it.offset().saturating_add(it.bodyLength()).saturating_add(it.metaDataLength().into())
    });
    // With no blocks there is only the schema, which the footer repeats.
    let end = ends.max().map_or(length + PADDING_BYTES, i64::unsigned_abs);
    match start <= end + PADDING_BYTES {
        true => Ok(()),
        false => Err(ArrowError::IpcError("more follows the end of its first file".into())),
    }
}

/// Writes the file form, with no compression.
pub(crate) fn write_ipc(
    out: impl Write,
    schema: &SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>>,
) -> Result<()> {
    let mut writer = FileWriter::try_new_buffered(out, schema).map_err(value_failure)?;
    for batch in batches {
        let batch = batch?;
        let arrays = batch.columns().iter().zip(schema.fields());
        let arrays: Result<_, _> =
            arrays.map(|(array, field)| cast(array, field.data_type())).collect();
        let batch = scan::batch(schema, arrays.map_err(value_failure)?, batch.num_rows())?;
        writer.write(&batch).map_err(value_failure)?;
    }
    writer.finish().map_err(value_failure)
}
