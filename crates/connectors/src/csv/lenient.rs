//! Reads past bad records, for a source that sets them aside.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::datatypes::DataType;
use tablegate_core::Result;
use tablegate_runtime::{interrupted, parallel};

use super::file::CsvFile;
use super::records::{Cause, Records};
use super::survey::{BLOCK_ROWS, Survey};
use super::{CsvTable, Layout};
use crate::bad::{self, BadRecord};
use crate::decode::Origin;
use crate::scan::{Scan, default_batch_rows};
use crate::text::{END, Piece};

impl Layout {
    /// Moves lenient records to their next block, and takes out those with a cell that is not of
    /// its declared type. `None` at the end, or else how many are left.
    pub(super) fn sift(
        &self,
        file: &CsvFile,
        records: &mut Records,
        max_rows: usize,
    ) -> Result<Option<usize>> {
        let rows = records.advance(max_rows).map_err(|fault| file.error(fault))?;
        let mut misfits = Vec::new();
        for (column, declared) in self.declared.iter().enumerate() {
            let declared = declared.as_ref().filter(|declared| **declared != DataType::Utf8);
            let Some((declared, position)) = declared.zip(file.positions.of(column)) else {
                continue;
            };
            let spelling = &file.spellings[position];
            let Err(first) = spelling.decode(records.column(position), declared, Origin::Declared)
            else {
                continue;
            };
            for (row, cell) in records.column(position).enumerate().skip(first) {
                if spelling.decode([cell].into_iter(), declared, Origin::Declared).is_err() {
                    misfits.push((
                        row,
                        self.type_fault(records, row, position, column, declared).cause,
                    ));
                }
            }
        }
        let left = rows - records.reject(misfits);
        Ok((left > 0 || records.has_skipped()).then_some(left))
    }

    /// Surveys each file from its start, since a bad record decides where the next one begins.
    pub(super) fn survey_leniently(
        &self,
        threads: usize,
        stop: &AtomicBool,
    ) -> Result<(Survey, Vec<Piece>)> {
        let survey_file = |index: usize| -> Result<_> {
            let file = &self.files[index];
            let mut records = file.records(file.body..END)?.lenient();
            let mut survey = Survey::new(self.names.len());
            let (mut pieces, mut piece) = (Vec::new(), Piece::new(index, file.body..END));
            while let Some(rows) = self.sift(file, &mut records, BLOCK_ROWS)? {
                if stop.load(Ordering::Relaxed) {
                    return Err(interrupted());
                }
                self.observe(file, &records, &mut survey);
                piece.rows += rows as u64;
                piece.bad += records.take_skipped().len() as u64;
                if file.text.is_seekable() && records.end() - piece.range.start >= self.sizes.piece
                {
                    piece.range.end = records.end();
                    pieces
                        .push(std::mem::replace(&mut piece, Piece::new(index, records.end()..END)));
                }
            }
            pieces.push(piece);
            survey.rows = pieces.iter().map(|piece| piece.rows).sum();
            survey.bytes = records.end();
            Ok((survey, pieces))
        };
        let (mut total, mut all) = (Survey::new(self.names.len()), Vec::new());
        for surveyed in parallel::map(0..self.files.len(), threads, survey_file) {
            let (survey, pieces) = surveyed?;
            total.merge(&survey);
            all.extend(pieces);
        }
        Ok((total, all))
    }
}

impl CsvTable {
    pub(crate) fn bad_records(&self) -> Result<Scan> {
        let mut files = self.settled.clone().unwrap_or_default();
        Piece::join(&mut files);
        files.retain(|piece| piece.bad > 0);
        let layout = self.layout.clone();
        Ok(Scan::new(bad::schema(), vec![files], move |piece: Piece| {
            let layout = Arc::clone(&layout);
            let mut records = layout.files[piece.file].records(piece.range)?.lenient();
            let mut lines = layout.files[piece.file].text.lines(0, 1)?;
            Ok(move || {
                let file = &layout.files[piece.file];
                let (max_rows, mut found) = (default_batch_rows(file.width), Vec::new());
                while found.is_empty() {
                    if layout.sift(file, &mut records, max_rows)?.is_none() {
                        return Ok(None);
                    }
                    for (fault, end) in records.take_skipped() {
                        let column = match &fault.cause {
                            Cause::Type { column, .. } => Some(column.clone()),
                            _ => None,
                        };
                        let (line, text) = (lines.line_at(fault.offset)?, lines.text_until(end)?);
                        found.push(BadRecord {
                            line,
                            column,
                            error: file.explain(fault.cause),
                            text,
                        });
                    }
                }
                bad::batch(&file.text.input, &found).map(Some)
            })
        }))
    }
}
