//! Scans Parquet into batches.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, RecordBatch, new_null_array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::util::display::array_value_to_string;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use tablegate_core::Result;

use super::ParquetTable;
use super::footer::{Footer, guarded};
use super::lanes::{self, Lanes};
use super::pieces::{Piece, partitions};
use super::widths;
use crate::partition::span;
use crate::scan::{self, Scan, ScanOptions};
use crate::typed::convert::convert;
use crate::typed::misfits::{Misfits, misfit};
use crate::types::logical;

impl ParquetTable {
    pub(crate) fn scan(&self, options: &ScanOptions) -> Result<Scan> {
        self.scan_for(options, false)
    }

    pub(crate) fn split(&self, options: &ScanOptions) -> Result<Vec<(Range<usize>, Self)>> {
        let footers = self.footers()?;
        let (columns, _) = options.output(&self.schema, |_| DataType::Utf8)?;
        let portion = |mut pieces: Vec<Piece>| {
            let own = span(pieces.iter().map(|piece| piece.file));
            pieces.iter_mut().for_each(|piece| piece.file -= own.start);
            let footers: Arc<[_]> = footers[own.clone()].into();
            let placed =
                footers.iter().map(|it| (it.input.clone(), it.positions.clone())).collect();
            let table =
                Self { placed, assigned: Some(pieces), footers: footers.into(), ..self.alike() };
            (self.first_file + own.start..self.first_file + own.end, table)
        };
        Ok(partitions(footers, options, &columns)?.into_iter().map(portion).collect())
    }

    pub(crate) fn bad_records(&self) -> Result<Scan> {
        self.scan_for(&ScanOptions::new(1).partitions(1), true)
    }

    fn scan_for(&self, options: &ScanOptions, wants_bad: bool) -> Result<Scan> {
        let footers = self.footers()?.clone();
        let (columns, schema) = options.output(&self.schema, |column| match options.compact {
            false => DataType::Utf8,
            true if footers.iter().all(|footer| footer.suits_dictionary(column)) => {
                DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into())
            }
            true => DataType::Utf8View,
        })?;
        let partitions = match &self.assigned {
            Some(pieces) => vec![pieces.clone()],
            None => partitions(&footers, options, &columns)?,
        };
        let sifted = self.declared.iter().filter(|_| self.is_lenient);
        let sifted: Vec<_> =
            sifted.map(|&column| (column, self.schema.field(column).clone())).collect();
        let is_read = |piece: &Piece| {
            !wants_bad
                || sifted.iter().any(|(column, field)| footers[piece.file].differs(*column, field))
        };
        let numbered = |pieces: Vec<_>| {
            pieces.into_iter().filter(is_read).map(|piece| (piece, self.first_file)).collect()
        };
        let partitions = partitions.into_iter().map(numbered).collect();
        let unasked = self.declared.iter().filter(|column| !columns.contains(column));
        let plan = Arc::new(Plan {
            unasked: unasked.map(|&column| (column, self.schema.field(column).clone())).collect(),
            batch_rows: options.batch_rows(columns.len()),
            schema: schema.clone(),
            footers,
            columns,
            sifted,
            wants_bad,
            lines: options.lines,
        });
        Ok(Scan::new(schema, partitions, move |(piece, _)| {
            let mut reader = Reader::open(plan.clone(), piece)?;
            Ok(move || reader.next())
        }))
    }
}

struct Plan {
    footers: Arc<[Footer]>,
    columns: Vec<usize>,
    schema: SchemaRef,
    /// Columns with a declared type that are not among `columns`.
    unasked: Vec<(usize, Field)>,
    batch_rows: usize,
    /// Columns whose misfits are set aside.
    sifted: Vec<(usize, Field)>,
    /// Whether the batches are of those rows instead.
    wants_bad: bool,
    lines: bool,
}

/// Reads one piece. A batch never spans row groups, which would cost it its dictionaries.
struct Reader {
    plan: Arc<Plan>,
    /// Its rows are those still to come.
    piece: Piece,
    batches: Lanes,
    /// The positions of the file's columns that are read, in order.
    read: Vec<usize>,
}

impl Reader {
    fn open(plan: Arc<Plan>, piece: Piece) -> Result<Self> {
        let footer = &plan.footers[piece.file];
        let mut fields = footer.schema.fields().to_vec();
        let mut read = Vec::new();
        for (&column, wanted) in plan.columns.iter().zip(plan.schema.fields()) {
            let Some(position) = footer.positions.of(column) else { continue };
            read.push(position);
            let found = footer.schema.field(position);
            if found.data_type() != wanted.data_type()
                && found.data_type() == &logical(wanted.data_type())
            {
                fields[position] = found.clone().with_data_type(wanted.data_type().clone()).into();
            }
        }
        let checked = plan.unasked.iter().filter(|(column, field)| footer.differs(*column, field));
        read.extend(checked.filter_map(|(column, _)| footer.positions.of(*column)));
        read.sort_unstable();
        read.dedup();

        let group = footer.metadata.row_group(piece.group);
        let mask =
            |columns: &[usize]| ProjectionMask::roots(group.schema_descr(), columns.to_vec());
        let chunks = |mask: ProjectionMask| {
            let all = group.columns().iter().enumerate();
            all.filter_map(move |(leaf, chunk)| mask.leaf_included(leaf).then_some(chunk))
        };
        let (start, end) = (piece.rows.start as usize, piece.rows.end as usize);
        let (rows, wanted) = (group.num_rows() as usize, plan.batch_rows.min(end - start));
        let batch_rows = widths::batch_rows(&footer.input, chunks(mask(&read)), rows, wanted)?;

        let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
        let metadata = || ArrowReaderMetadata::try_new(footer.metadata.clone(), options);
        let metadata = guarded(&footer.input, metadata)?;
        let lanes = lanes::divide(&read, batch_rows, piece.threads).into_iter().map(|columns| {
            let extents = chunks(mask(columns)).map(|chunk| chunk.byte_range());
            let file =
                footer.input.open_chunks(extents.map(|(at, size)| at..at + size).collect())?;
            let mut builder =
                ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata.clone())
                    .with_row_groups(vec![piece.group])
                    .with_projection(mask(columns))
                    .with_batch_size(batch_rows);
            if piece.rows != (0..group.num_rows().unsigned_abs()) {
                builder = builder.with_offset(start).with_limit(end - start);
            }
            guarded(&footer.input, || builder.build())
        });
        let batches = Lanes(lanes.collect::<Result<_>>()?);
        Ok(Self { plan, piece, batches, read })
    }

    fn next(&mut self) -> Result<Option<RecordBatch>> {
        let footer = &self.plan.footers[self.piece.file];
        let left = self.piece.rows.end - self.piece.rows.start;
        let found = guarded(&footer.input, || match self.batches.next() {
            Ok(Some(batch)) if batch.num_rows() as u64 <= left => Ok(Some(batch)),
            Ok(None) if left == 0 => Ok(None),
            Ok(_) => Err("it does not have the rows that its footer counts".to_owned()),
            Err(error) => Err(error.to_string()),
        })?;
        let Some(all) = found else { return Ok(None) };
        for (&position, array) in self.read.iter().zip(all.columns()) {
            if footer.has_unchecked_text(position) {
                guarded(&footer.input, || array.to_data().validate_full())?;
            }
        }
        let first_line = self.piece.first_row + self.piece.rows.start + 1;
        let sifted =
            self.plan.sifted.iter().filter(|(column, field)| footer.differs(*column, field));
        let misfits = Misfits::find(
            sifted.filter_map(|(column, field)| Some((self.array(&all, *column)?, field))),
        );
        if self.plan.wants_bad {
            self.piece.rows.start += all.num_rows() as u64;
            return misfits.records(&footer.input, &all, first_line).map(Some);
        }
        let found = misfits.remove_from(&all)?;
        for (column, field) in &self.plan.unasked {
            if footer.differs(*column, field) {
                self.column(&found, *column, field)?;
            }
        }
        let columns = self.plan.columns.iter().zip(self.plan.schema.fields());
        let mut arrays: Vec<_> = columns
            .map(|(&column, field)| self.column(&found, column, field))
            .collect::<Result<_>>()?;
        if self.plan.lines {
            let kept = (0..all.num_rows()).filter(|&row| !misfits.has(row));
            let lines = kept.map(|row| (first_line + row as u64) as i64);
            arrays.push(Arc::new(Int64Array::from_iter_values(lines)));
        }
        self.piece.rows.start += all.num_rows() as u64;
        let batch = scan::batch(&self.plan.schema, arrays, found.num_rows());
        batch.map(Some).map_err(|error| error.context(&footer.input))
    }

    fn array<'a>(&self, found: &'a RecordBatch, column: usize) -> Option<&'a ArrayRef> {
        let position = self.plan.footers[self.piece.file].positions.of(column)?;
        Some(found.column(self.read.partition_point(|&read| read < position)))
    }

    fn column(&self, found: &RecordBatch, column: usize, field: &Field) -> Result<ArrayRef> {
        let footer = &self.plan.footers[self.piece.file];
        let Some(array) = self.array(found, column) else {
            return Ok(new_null_array(field.data_type(), found.num_rows()));
        };
        convert(array, field.data_type()).map_err(|row| {
            let number = self.piece.first_row + self.piece.rows.start + row as u64 + 1;
            misfit(field)
                .context(format!("{}, row {number}", footer.input))
                .with_detail(array_value_to_string(array, row).unwrap_or_default())
        })
    }
}
