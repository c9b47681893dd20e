//! Scans CSV into batches.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::datatypes::{DataType, SchemaRef};
use tablegate_core::{Error, Result};

use super::file::CsvFile;
use super::records::{Cause, Fault, Records};
use super::{CsvTable, Layout};
use crate::decode::Origin;
use crate::file::InputFile;
use crate::scan::{self, Scan, ScanOptions};
use crate::text::{Lines, Piece, TextFile};

impl CsvTable {
    pub(crate) fn scan(self: &Arc<Self>, options: &ScanOptions) -> Result<Scan> {
        let (columns, schema) = options.output(&self.schema, |_| DataType::Utf8)?;
        // A type from the sample may have decided which columns are read, so all are put to the test.
        let mut is_unproven = vec![!self.is_settled(); self.layout.names.len()];
        columns.iter().for_each(|&column| is_unproven[column] = false);
        let unproven = (0..is_unproven.len()).filter(|&column| is_unproven[column]).collect();
        let batch_rows = options.batch_rows(self.layout.names.len());
        let plan = Arc::new(Plan {
            table: self.clone(),
            columns,
            unproven,
            schema: schema.clone(),
            batch_rows,
        });
        let has_lines = options.lines;
        Ok(Scan::new(schema, self.partitions(options)?, move |piece: Piece| {
            let plan = plan.clone();
            let file = &plan.table.layout.files[piece.file];
            let mut lines =
                has_lines.then(|| file.text.lines(piece.range.start, piece.line)).transpose()?;
            let records = file.records(piece.range)?;
            let mut records = if piece.bad > 0 { records.lenient() } else { records };
            Ok(move || {
                let file = &plan.table.layout.files[piece.file];
                plan.next(file, &mut records, piece.bad > 0, lines.as_mut())
            })
        }))
    }

    pub(crate) fn split(&self, options: &ScanOptions) -> Result<Vec<(Range<usize>, Self)>> {
        let Layout { files, options: settings, names, declared, sizes, text_columns } =
            &*self.layout;
        let portion = |mut pieces: Vec<Piece>| {
            let own = Piece::rebase(&mut pieces);
            let layout = Layout {
                files: files[own.clone()].to_vec(),
                options: settings.clone(),
                names: names.clone(),
                declared: declared.clone(),
                sizes: *sizes,
                text_columns: text_columns
                    .iter()
                    .map(|it| Some(it.as_ref()?.of_files(own.clone())))
                    .collect(),
            };
            let settled = self.is_settled().then(|| pieces.clone());
            let table = Self::new(layout.into(), self.survey.clone(), settled);
            (own, Self { assigned: Some(pieces), ..table })
        };
        Ok(self.partitions(options)?.into_iter().map(portion).collect())
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = &TextFile> {
        self.layout.files.iter().map(|file| &file.text)
    }

    pub(crate) fn inputs(&self) -> Vec<&InputFile> {
        self.texts().map(|text| &text.input).collect()
    }

    fn partitions(&self, options: &ScanOptions) -> Result<Vec<Vec<Piece>>> {
        if let Some(pieces) = &self.assigned {
            return Ok(vec![pieces.clone()]);
        }
        let pieces = self.pieces();
        let bytes = |piece: &Piece| self.layout.files[piece.file].text.weight(&piece.range);
        let row_bytes = (self.survey.bytes / self.survey.rows.max(1)).max(1);
        let rows = pieces.iter().map(bytes).sum::<u64>() / row_bytes;
        let count = options.partition_count(rows, self.layout.names.len());
        let mut partitions = scan::divide(pieces, count, bytes);
        for pieces in &mut partitions {
            Piece::join(pieces);
            if !self.is_settled() {
                pieces.iter_mut().try_for_each(|piece| self.layout.align(piece))?;
            }
        }
        if options.lines {
            Piece::number(&mut partitions, |file| &self.layout.files[file].text)?;
        }
        Ok(partitions)
    }
}

struct Plan {
    table: Arc<CsvTable>,
    columns: Vec<usize>,
    /// Columns that are read only to see that they are of their type.
    unproven: Vec<usize>,
    schema: SchemaRef,
    batch_rows: usize,
}

impl Plan {
    fn next(
        &self,
        file: &CsvFile,
        records: &mut Records,
        has_bad: bool,
        lines: Option<&mut Lines>,
    ) -> Result<Option<RecordBatch>> {
        let error = |fault: Fault| match fault.cause {
            Cause::Io(_) => file.error(fault),
            _ if self.table.is_settled() => file.error(fault),
            // The piece may start inside quotes, so the fault may be no fault of the file's.
            _ => Error::input(format!(
                "{} does not go on as its first records suggest",
                file.text.input
            ))
            .with_help("settle the table and scan it again"),
        };
        let rows = match has_bad {
            false => records.advance(self.batch_rows).map_err(error)?,
            true => loop {
                match self.table.layout.sift(file, records, self.batch_rows)? {
                    Some(0) => {}
                    rows => break rows.unwrap_or(0),
                }
            },
        };
        // Only a survey can raise the warning, so the table has to be settled.
        if let Some(offset) = records.joined.filter(|_| self.table.would_miss_joined_records()) {
            return Err(error(Fault { offset, cause: Cause::AfterQuote }));
        }
        if rows == 0 {
            return Ok(None);
        }
        for &column in &self.unproven {
            let data_type = self.table.schema.field(column).data_type();
            if data_type != &DataType::Utf8 || self.must_be_blank(column) {
                self.column(file, records, rows, column, data_type).map_err(error)?;
            }
        }
        let columns = self.columns.iter().zip(self.schema.fields());
        let arrays = columns
            .map(|(&column, field)| self.column(file, records, rows, column, field.data_type()));
        let mut arrays = arrays.collect::<Result<Vec<_>, _>>().map_err(error)?;
        if let Some(lines) = lines {
            arrays.push(lines.of((0..rows).map(|row| records.offset_of(row)))?);
        }
        scan::batch(&self.schema, arrays, rows).map(Some)
    }

    /// Whether the column is text only because the sample had no value in it.
    fn must_be_blank(&self, column: usize) -> bool {
        self.table.layout.declared[column].is_none()
            && !self.table.survey.columns[column].is_filled()
    }

    fn column(
        &self,
        file: &CsvFile,
        records: &Records,
        rows: usize,
        column: usize,
        data_type: &DataType,
    ) -> Result<ArrayRef, Fault> {
        let Some(position) = file.positions.of(column) else {
            return Ok(new_null_array(data_type, rows));
        };
        let layout = &self.table.layout;
        let fault = |row| layout.type_fault(records, row, position, column, data_type);
        let is_filled =
            |cell: Option<&[u8]>| cell.is_some_and(|cell| !cell.trim_ascii().is_empty());
        if self.must_be_blank(column)
            && let Some(row) = records.column(position).position(is_filled)
        {
            return Err(fault(row));
        }
        let origin =
            if layout.declared[column].is_some() { Origin::Declared } else { Origin::Inferred };
        file.spellings[position].decode(records.column(position), data_type, origin).map_err(fault)
    }
}
