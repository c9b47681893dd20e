//! Reads records for their types: a sample of them, or all.

use std::sync::atomic::{AtomicBool, Ordering};

use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};
use tablegate_core::Result;
use tablegate_runtime::{interrupted, parallel};

use super::Layout;
use super::file::CsvFile;
use super::records::{Cause, Fault, Records};
use crate::decode::Origin;
use crate::infer::Evidence;
use crate::spelling::Spelling;
use crate::text::{END, Piece};

/// Small blocks stay in the cache, and keep a sample near its size.
pub(super) const BLOCK_ROWS: usize = 256;

/// What some records showed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Survey {
    /// Declared columns gather none.
    pub(super) columns: Vec<Evidence>,
    pub(super) rows: u64,
    pub(super) bytes: u64,
    /// The name of the first file in which quotes may have joined records, and the offset.
    pub(super) joined: Option<(String, u64)>,
}

impl Survey {
    pub(super) fn new(width: usize) -> Self {
        Self { columns: vec![Evidence::NONE; width], rows: 0, bytes: 0, joined: None }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.columns.iter_mut().zip(&other.columns).for_each(|(ours, theirs)| ours.merge(theirs));
        self.rows += other.rows;
        self.bytes += other.bytes;
        self.joined = self.joined.take().or_else(|| other.joined.clone());
    }
}

/// A survey of one piece, as far as its first bad record.
struct Outcome {
    survey: Survey,
    fault: Option<Fault>,
}

impl Outcome {
    /// Where the next piece must start, unless there is a fault that more bytes could not mend.
    fn next_start(&self, piece: &Piece) -> Option<u64> {
        match &self.fault {
            None => Some(piece.range.end),
            Some(Fault { offset, cause: Cause::UnclosedQuote }) if piece.range.end != END => {
                Some(*offset)
            }
            Some(_) => None,
        }
    }
}

impl Layout {
    /// Surveys the first records. If those are all there are, also returns their pieces.
    pub(super) fn sample(&self) -> Result<(Survey, Option<Vec<Piece>>)> {
        let mut survey = Survey::new(self.names.len());
        let mut pieces = Vec::new();
        for (index, file) in self.files.iter().enumerate() {
            let (piece, before) = (Piece::new(index, file.body..END), survey.rows);
            let is_enough = |survey: &Survey| survey.bytes > self.sample_bytes();
            if let Some(fault) = self.survey(&piece, &mut survey, is_enough)? {
                return Err(file.error(fault));
            }
            if is_enough(&survey) {
                return Ok((survey, None));
            }
            pieces.push(Piece { rows: survey.rows - before, ..piece });
        }
        Ok((survey, Some(pieces)))
    }

    /// Surveys every record, and returns pieces that start at records.
    ///
    /// Pieces are first cut at line ends and surveyed all at once. One that ends inside quotes hands
    /// its last record to the next, which is surveyed again in the following round.
    pub(super) fn survey_all(
        &self,
        threads: usize,
        stop: &AtomicBool,
    ) -> Result<(Survey, Vec<Piece>)> {
        let is_stopped = || stop.load(Ordering::Relaxed);
        let mut pieces = self.pieces();
        pieces.iter_mut().try_for_each(|piece| self.align(piece))?;
        let mut outcomes: Vec<Option<Outcome>> = pieces.iter().map(|_| None).collect();
        let mut total = Survey::new(self.names.len());
        let mut proven = 0;
        while proven < pieces.len() {
            let pending: Vec<_> =
                (proven..pieces.len()).filter(|&at| outcomes[at].is_none()).collect();
            let surveyed = parallel::map(&pending, threads, |&at| -> Result<_> {
                let mut survey = Survey::new(self.names.len());
                let fault = self.survey(&pieces[at], &mut survey, |_| is_stopped())?;
                Ok(Outcome { survey, fault })
            });
            if is_stopped() {
                return Err(interrupted());
            }
            for (at, outcome) in pending.into_iter().zip(surveyed) {
                outcomes[at] = Some(outcome?);
            }
            let unproven = proven..pieces.len();
            for at in unproven {
                let Some(outcome) = &mut outcomes[at] else { continue };
                let next_start = outcome.next_start(&pieces[at]);
                if at == proven {
                    match (next_start, outcome.fault.take()) {
                        (None, Some(fault)) => return Err(self.files[pieces[at].file].error(fault)),
                        (start, _) => pieces[at].range.end = start.unwrap_or(END),
                    }
                    pieces[at].rows = outcome.survey.rows;
                    total.merge(&outcome.survey);
                    proven += 1;
                }
                if let Some(start) = next_start.filter(|&start| start != END)
                    && pieces[at + 1].range.start != start
                {
                    pieces[at + 1].range.start = start;
                    outcomes[at + 1] = None;
                }
            }
        }
        Ok((total, pieces))
    }

    /// Adds a piece's records to `survey`, and returns the first that is bad.
    fn survey(
        &self,
        piece: &Piece,
        survey: &mut Survey,
        is_enough: impl Fn(&Survey) -> bool,
    ) -> Result<Option<Fault>> {
        let file = &self.files[piece.file];
        let mut records = file.records(piece.range.clone())?;
        // A record has at least a byte for each cell.
        let block_rows = BLOCK_ROWS.min((self.sample_bytes() as usize).div_ceil(file.width));
        while !is_enough(survey) {
            let start = records.end();
            let rows = match records.advance(block_rows) {
                Ok(0) => break,
                Ok(rows) => rows,
                Err(fault) => return Ok(Some(fault)),
            };
            self.observe(file, &records, survey);
            let faults = self.declared.iter().enumerate().filter_map(|(column, declared)| {
                let declared = declared.as_ref().filter(|declared| **declared != DataType::Utf8)?;
                let position = file.positions.of(column)?;
                let cells = records.column(position);
                let row =
                    file.spellings[position].decode(cells, declared, Origin::Declared).err()?;
                Some(self.type_fault(&records, row, position, column, declared))
            });
            if let Some(fault) = faults.min_by_key(|fault| fault.offset) {
                return Ok(Some(fault));
            }
            survey.rows += rows as u64;
            survey.bytes += records.end() - start;
        }
        Ok(None)
    }

    /// Adds a block's cells to the evidence of the columns whose type nobody declared.
    pub(super) fn observe(&self, file: &CsvFile, records: &Records, survey: &mut Survey) {
        if let (None, Some(offset)) = (&survey.joined, records.joined) {
            survey.joined = Some((file.text.input.to_string(), offset));
        }
        for (column, evidence) in survey.columns.iter_mut().enumerate() {
            let Some(position) = file.positions.of(column) else { continue };
            if !evidence.is_surely_text()
                && (self.declared[column].is_none() || self.stays_text(column))
            {
                let cells = records.column(position).flatten().map(<[u8]>::trim_ascii);
                let cells = cells.filter(|cell| !cell.is_empty());
                match &file.spellings[position] {
                    Spelling::Plain => cells.for_each(|cell| evidence.add(cell)),
                    spelling => cells.for_each(|cell| evidence.add(&spelling.plain(cell))),
                }
            }
        }
    }

    pub(super) fn type_fault(
        &self,
        records: &Records,
        row: usize,
        position: usize,
        column: usize,
        expected: &DataType,
    ) -> Fault {
        let (column, cell) = (self.names[column].clone(), records.text(row, position));
        Fault {
            offset: records.offset_of(row),
            cause: Cause::Type { column, expected: expected.clone(), cell },
        }
    }
}
