//! Reads one JSON file as good records and bad ones.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};
use tablegate_core::reading::Notation;
use tablegate_core::{Error, Result};

use super::frames::{Block, Frames, Framing};
use super::parse::{self, Members, Value};
use super::shape::{Keys, build};
use crate::bad::{self, BadRecord, misfit};
use crate::settings::Options;
use crate::spelling::Spelling;
use crate::text::{END, Lines, Piece, TextFile};

const BLOCK_ROWS: usize = 256;
const PIECE_BYTES: u64 = 4 << 20;
/// Records with more keys between them are keyed by their data.
const MAX_COLUMNS: usize = 10_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct JsonFile {
    pub(super) text: TextFile,
    framing: Framing,
    body: u64,
    pub(super) options: Arc<Options>,
    dates: Spelling,
    /// The keys whose dates are read in the notation that they were found to have.
    pub(super) local_dates: Vec<(String, Spelling)>,
    /// Keys whose values may not be of their declared type.
    pub(super) checks: Vec<Check>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Check {
    pub(super) key: String,
    pub(super) column: String,
    pub(super) data_type: DataType,
}

pub(super) struct Record<'a> {
    pub(super) offset: u64,
    text: &'a [u8],
    /// An error comes with its column, if it has one.
    pub(super) members: Result<Members<'a>, (Option<String>, Error)>,
}

/// What a piece holds.
pub(super) struct Survey {
    pub(super) piece: Piece,
    pub(super) keys: Keys,
    pub(super) first_bad: Option<(u64, Error)>,
}

impl JsonFile {
    pub(super) fn open(
        text: TextFile,
        is_named_lines: bool,
        options: Arc<Options>,
    ) -> Result<Self> {
        let (framing, body) = match options.records_path() {
            Some(_) => (Framing::Array, text.start),
            None => Framing::of(&text, is_named_lines)?,
        };
        let dates = options
            .date_format
            .clone()
            .map(Notation::Pattern)
            .map_or(Spelling::Plain, Spelling::Date);
        Ok(Self {
            text,
            framing,
            body,
            options,
            dates,
            local_dates: Vec::new(),
            checks: Vec::new(),
        })
    }

    /// How the dates of a key are written.
    pub(super) fn dates(&self, key: &str) -> &Spelling {
        let local = self.local_dates.iter().find(|(own, _)| own == key);
        local.map_or(&self.dates, |(_, spelling)| spelling)
    }

    pub(super) fn pieces(&self, index: usize) -> Result<Vec<Piece>> {
        let (mut pieces, mut start) = (Vec::new(), self.body);
        let can_split = self.framing == Framing::Lines && self.text.is_seekable();
        while can_split && start + PIECE_BYTES < self.text.input.len() {
            let end = self.text.after_lines(start + PIECE_BYTES, 1)?;
            pieces.push(Piece::new(index, start..end));
            start = end;
        }
        pieces.push(Piece::new(index, start..END));
        Ok(pieces)
    }

    pub(super) fn frames(&self, piece: &Piece) -> Result<Frames> {
        Frames::new(&self.text, self.framing, self.options.records_path(), piece.range.clone())
    }

    pub(super) fn survey(&self, piece: &Piece) -> Result<Survey> {
        let piece = Piece::new(piece.file, piece.range.clone());
        let mut frames = self.frames(&piece)?;
        let mut survey = Survey { piece, keys: Keys::default(), first_bad: None };
        while (self.options.is_lenient || survey.first_bad.is_none())
            && let Some(block) = frames.next(BLOCK_ROWS)?
        {
            for record in self.records(&block, true) {
                match record.members {
                    Ok(members) => {
                        survey.keys.add_record(&members, |key| self.dates(key), &self.options);
                        survey.piece.rows += 1;
                    }
                    Err((_, error)) => {
                        survey.first_bad.get_or_insert((record.offset, error));
                        survey.piece.bad += 1;
                    }
                }
            }
            self.check_width(&survey.keys)?;
            self.options.allowance.keep_going()?;
        }
        Ok(survey)
    }

    pub(super) fn check_width(&self, keys: &Keys) -> Result<()> {
        if keys.0.len() > MAX_COLUMNS {
            let file = &self.text.input;
            return Err(Error::input(format!(
                "the records of {file} have more than {MAX_COLUMNS} different keys"
            )));
        }
        Ok(())
    }

    pub(super) fn records<'a>(&self, block: &'a Block, may_misfit: bool) -> Vec<Record<'a>> {
        let parse = |(offset, text)| {
            let members = parse::record(text, &self.options.null_values);
            Record { offset, text, members: members.map_err(|error| (None, error)) }
        };
        let mut records: Vec<_> = block.records().map(parse).collect();
        for Check { key, column, data_type } in self.checks.iter().filter(|_| may_misfit) {
            let values: Vec<_> = records.iter().map(|record| record.value(key)).collect();
            let fits = |values| build(values, data_type, self.dates(key)).is_ok();
            if fits(&values) {
                continue;
            }
            let misfits = (0..values.len()).filter(|&row| !fits(&values[row..=row]));
            let error =
                |row: usize| misfit(column, data_type, values[row].text().unwrap_or_default());
            for (row, error) in misfits.map(|row| (row, error(row))).collect::<Vec<_>>() {
                records[row].members = Err((Some(column.clone()), error));
            }
        }
        records
    }

    pub(super) fn bad_records(&self, block: &Block, lines: &mut Lines) -> Result<RecordBatch> {
        let mut found = Vec::new();
        for Record { offset, text, members } in self.records(block, true) {
            if let Err((column, error)) = members {
                let (line, text) = (lines.line_at(offset)?, String::from_utf8_lossy(text).into());
                found.push(BadRecord { line, column, error, text });
            }
        }
        bad::batch(&self.text.input, &found)
    }
}

impl<'a> Record<'a> {
    fn value(&self, key: &str) -> &Value<'a> {
        let member = self.members.iter().flatten().find(|(found, _)| found == key);
        member.map_or(&Value::Null, |(_, value)| value)
    }
}
