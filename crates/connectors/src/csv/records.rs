//! Reads a stretch of a file as blocks of whole, well-formed records.

use std::io::{self, Read};

use arrow::datatypes::DataType;

use super::Dialect;
use super::tokenize::{Span, Stop, Tokens};
use crate::decode::Cells;
use crate::scan::BATCH_BYTES;
use crate::text::MAX_RECORD_BYTES;

const FIRST_READ_BYTES: usize = 8 << 10;
const READ_BYTES: usize = 128 << 10;

/// Why a record cannot be read.
#[derive(Debug)]
pub(super) enum Cause {
    Io(io::Error),
    Width(usize),
    UnclosedQuote,
    AfterQuote,
    TooLong,
    NotUtf8,
    /// A cell is not of its column's type.
    Type {
        column: String,
        expected: DataType,
        cell: String,
    },
}

/// A record that cannot be read, and how many bytes into the uncompressed file it starts.
#[derive(Debug)]
pub(super) struct Fault {
    pub(super) offset: u64,
    pub(super) cause: Cause,
}

pub(super) struct Records {
    input: Box<dyn Read + Send>,
    is_drained: bool,
    buffer: Vec<u8>,
    /// Where in the file the buffer starts.
    offset: u64,
    read_bytes: usize,
    tokens: Tokens,
    dialect: Dialect,
    /// `None` for a header, which sets the width.
    width: Option<usize>,
    /// Where in the buffer the block starts.
    start: usize,
    /// The block's bad records, if they are passed over.
    skipped: Option<Vec<Fault>>,
    /// Where the first record starts whose quotes may have joined several records into one.
    pub(super) joined: Option<u64>,
}

impl Records {
    /// `input` starts at a record, `offset` bytes into its file.
    pub(super) fn new(
        input: Box<dyn Read + Send>,
        offset: u64,
        dialect: &Dialect,
        width: Option<usize>,
    ) -> Self {
        Self {
            input,
            is_drained: false,
            buffer: Vec::new(),
            offset,
            read_bytes: FIRST_READ_BYTES,
            tokens: Tokens::default(),
            dialect: dialect.clone(),
            width,
            start: 0,
            skipped: None,
            joined: None,
        }
    }

    /// Passes over bad records, so that a block may have no good one.
    pub(super) fn lenient(self) -> Self {
        Self { skipped: Some(Vec::new()), ..self }
    }

    /// Moves to the next block, and returns how many records it has: none at the end.
    ///
    /// A block ends before a bad record, so that a caller who finds faults of its own in the good
    /// ones still meets the earliest first.
    pub(super) fn advance(&mut self, max_rows: usize) -> Result<usize, Fault> {
        self.tokens.truncate(0);
        self.skipped.iter_mut().for_each(Vec::clear);
        // After an unclosed quote the buffer is many blocks long.
        if self.tokens.end >= self.buffer.len() / 2 {
            self.discard_read();
        }
        self.start = self.tokens.end;
        let block = self.end();
        let max_cells = max_rows.saturating_mul(self.width.unwrap_or(1));
        let mut cause = self.tokenize(max_cells)?;
        while let Some(bad) = cause.take_if(|_| self.skipped.is_some()) {
            if self.skip(bad)? < max_rows && self.end() - block < BATCH_BYTES as u64 {
                cause = self.tokenize(max_cells)?;
            }
        }
        let mut not_utf8 = Vec::new();
        if std::str::from_utf8(&self.buffer[self.start..self.tokens.end]).is_err() {
            let is_text = |cell: &Span| std::str::from_utf8(cell.of(&self.buffer)).is_ok();
            let rows = self.tokens.cells.chunks(self.width()).enumerate();
            not_utf8.extend(
                rows.filter(|(_, cells)| !cells.iter().all(is_text))
                    .map(|(row, _)| (row, Cause::NotUtf8)),
            );
        }
        if let (Some(&(row, _)), None) = (not_utf8.first(), &self.skipped) {
            let first = row * self.width();
            self.tokens.end = self.start_of(self.tokens.cells[first]);
            self.tokens.truncate(first);
            cause = Some(Cause::NotUtf8);
        }
        self.tokens.unescape(&mut self.buffer, &self.dialect);
        self.reject(not_utf8);
        match cause {
            Some(cause) if self.tokens.cells.is_empty() => Err(self.fault(cause)),
            _ => Ok(self.tokens.cells.len() / self.width()),
        }
    }

    /// How much of the buffer can be tokenized: not a CR that an LF may yet follow.
    fn ready(&self) -> usize {
        self.buffer.len() - usize::from(!self.is_drained && self.buffer.last() == Some(&b'\r'))
    }

    /// Adds records to the block until it is full, or one is bad.
    fn tokenize(&mut self, max_cells: usize) -> Result<Option<Cause>, Fault> {
        Ok(loop {
            let data = &self.buffer[..self.ready()];
            let stop = self.tokens.extend(data, &self.dialect, self.width, max_cells);
            self.joined =
                self.joined.or(self.tokens.joined.take().map(|at| self.offset + at as u64));
            let pending = self.buffer.len() - self.tokens.end;
            match stop {
                Stop::Full => break None,
                Stop::Width(count) => break Some(Cause::Width(count)),
                Stop::AfterQuote => break Some(Cause::AfterQuote),
                Stop::Starved if self.is_drained => {
                    break (pending > 0).then_some(Cause::UnclosedQuote);
                }
                Stop::Starved if pending > MAX_RECORD_BYTES => break Some(Cause::TooLong),
                Stop::Starved if self.tokens.cells.is_empty() => self.discard_read(),
                Stop::Starved if self.tokens.end - self.start >= BATCH_BYTES => break None,
                Stop::Starved => {}
            }
            // A long record is tokenized again after each read, so reads grow with it.
            self.fill(self.read_bytes.max(pending))
                .map_err(|error| self.fault(Cause::Io(error)))?;
        })
    }

    /// Passes over the next record, and counts those passed over. Where its quotes are in disorder
    /// it has no certain end, so only its first line goes.
    fn skip(&mut self, cause: Cause) -> Result<usize, Fault> {
        let fault = self.fault(cause);
        if let Cause::Width(_) = fault.cause {
            let (cells, data) = (self.tokens.cells.len(), &self.buffer[..self.ready()]);
            self.tokens.extend(data, &self.dialect, None, cells + 1);
            self.tokens.joined = None;
            self.tokens.truncate(cells);
        } else {
            self.tokens.end += loop {
                let rest = &self.buffer[self.tokens.end..self.ready()];
                match memchr::memchr2(b'\r', b'\n', rest) {
                    Some(at) => break at + 1 + usize::from(rest[at..].starts_with(b"\r\n")),
                    None if rest.len() > MAX_RECORD_BYTES => return Err(self.fault(Cause::TooLong)),
                    None => self
                        .fill(self.read_bytes.max(rest.len()))
                        .map_err(|error| self.fault(Cause::Io(error)))?,
                }
            };
        }
        let skipped = self.skipped.get_or_insert_default();
        skipped.push(fault);
        Ok(skipped.len())
    }

    /// If bad records are passed over, takes these rows out of the block and counts them. A row
    /// keeps its first cause.
    pub(super) fn reject(&mut self, mut rows: Vec<(usize, Cause)>) -> usize {
        if rows.is_empty() || self.skipped.is_none() {
            return 0;
        }
        rows.sort_by_key(|(row, _)| *row);
        rows.dedup_by_key(|(row, _)| *row);
        let (width, count) = (self.width(), rows.len());
        let mut is_kept = vec![true; self.tokens.cells.len() / width];
        for (row, cause) in rows {
            is_kept[row] = false;
            let fault = Fault { offset: self.offset_of(row), cause };
            self.skipped.get_or_insert_default().push(fault);
        }
        let mut cells = 0..;
        self.tokens.cells.retain(|_| cells.next().is_some_and(|cell| is_kept[cell / width]));
        count
    }

    pub(super) fn has_skipped(&self) -> bool {
        self.skipped.as_ref().is_some_and(|skipped| !skipped.is_empty())
    }

    /// The block's bad records in order, each with where the next record starts.
    pub(super) fn take_skipped(&mut self) -> Vec<(Fault, u64)> {
        let mut faults = self.skipped.as_mut().map(std::mem::take).unwrap_or_default();
        faults.sort_by_key(|fault| fault.offset);
        let good = (0..self.tokens.cells.len() / self.width()).map(|row| self.offset_of(row));
        let mut starts: Vec<_> =
            good.chain(faults.iter().map(|it| it.offset)).chain([self.end()]).collect();
        starts.sort_unstable();
        let end = |fault: &Fault| starts[starts.partition_point(|&start| start <= fault.offset)];
        faults
            .into_iter()
            .map(|fault| {
                let end = end(&fault);
                (fault, end)
            })
            .collect()
    }

    fn discard_read(&mut self) {
        (self.offset, self.start) = (self.end(), 0);
        self.buffer.drain(..std::mem::take(&mut self.tokens.end));
    }

    fn fill(&mut self, bytes: usize) -> io::Result<()> {
        self.buffer.reserve(bytes);
        self.is_drained =
            self.input.by_ref().take(bytes as u64).read_to_end(&mut self.buffer)? < bytes;
        self.read_bytes = READ_BYTES.min(self.read_bytes * 2);
        if self.is_drained && !matches!(self.buffer.last(), None | Some(b'\n' | b'\r')) {
            self.buffer.push(b'\n');
        }
        Ok(())
    }

    fn fault(&self, cause: Cause) -> Fault {
        Fault { offset: self.end(), cause }
    }

    fn start_of(&self, cell: Span) -> usize {
        cell.outer_start(&self.buffer, &self.dialect)
    }

    pub(super) fn width(&self) -> usize {
        self.width.unwrap_or(self.tokens.cells.len().max(1))
    }

    /// Where in the file the block ends.
    pub(super) fn end(&self) -> u64 {
        self.offset + self.tokens.end as u64
    }

    /// Where in the file a record of the block starts.
    pub(super) fn offset_of(&self, row: usize) -> u64 {
        self.offset + self.start_of(self.tokens.cells[row * self.width()]) as u64
    }

    pub(super) fn text(&self, row: usize, position: usize) -> String {
        String::from_utf8_lossy(self.tokens.cells[row * self.width() + position].of(&self.buffer))
            .into_owned()
    }

    /// The block's cells at one position.
    #[inline]
    pub(super) fn column(&self, position: usize) -> impl Cells<'_> {
        let (data, null_values) = (&self.buffer[..], &self.dialect.null_values[..]);
        self.tokens.cells.chunks_exact(self.width()).map(move |record| {
            let cell = record[position].of(data);
            let is_null = cell.is_empty() && !record[position].is_quoted(data, &self.dialect)
                || !null_values.is_empty() && is_listed(cell, null_values);
            (!is_null).then_some(cell)
        })
    }
}

fn is_listed(cell: &[u8], null_values: &[String]) -> bool {
    let trimmed = cell.trim_ascii();
    null_values.iter().any(|null| null.as_bytes() == trimmed || null.as_bytes() == cell)
}
