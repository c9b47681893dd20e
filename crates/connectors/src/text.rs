//! A file as UTF-8 text, whatever its compression and encoding, and the lines in it.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use serde::{Deserialize, Serialize};
use tablegate_core::{Code, Error, Result};

use crate::file::{InputFile, unreadable};
use crate::format::{Compression, Name};
use crate::settings::Options;

/// The end of a range that runs to the end of its file, whose size as text may be unknown.
pub(crate) const END: u64 = u64::MAX;
/// Bounds the memory that an unclosed quote can take.
pub(crate) const MAX_RECORD_BYTES: usize = 64 << 20;
/// About how much text shrinks when it is compressed.
const COMPRESSION_RATIO: u64 = 4;

type Bytes = Box<dyn Read + Send>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TextFile {
    pub(crate) input: InputFile,
    /// Where the text starts, after any byte order mark.
    pub(crate) start: u64,
    /// Where the text is taken to end, before any footer.
    end: u64,
    compression: Option<Compression>,
    /// Unless it is UTF-8.
    #[serde(with = "crate::partition::encoding")]
    encoding: Option<&'static Encoding>,
    sheet: Option<Arc<Sheet>>,
}

/// What stands in for the sheet of a workbook.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Sheet {
    /// CSV whose lines are the sheet's rows, compressed with zstd.
    pub(crate) csv: Arc<[u8]>,
    /// The positions of columns whose cells would not stay distinct as numbers.
    pub(crate) text_columns: Vec<usize>,
    /// The line and the positions of each range of merged cells, if a header needs them.
    pub(crate) merged: Vec<(u64, Range<usize>)>,
}

impl TextFile {
    pub(crate) fn open(input: InputFile, options: &Options) -> Result<Self> {
        let compression = Name::of(input.path()).compression;
        let mut file = Self { input, start: 0, end: END, compression, encoding: None, sheet: None };
        let marked = Encoding::for_bom(&file.read(0..3)?);
        file.encoding =
            marked.map(|(encoding, _)| encoding).or(options.encoding).filter(|it| *it != UTF_8);
        // Decoding drops the mark of any other encoding.
        file.start =
            marked.filter(|_| file.encoding.is_none()).map_or(0, |(_, length)| length as u64);
        Ok(file)
    }

    pub(crate) fn of_sheet(input: InputFile, sheet: Sheet) -> Self {
        Self {
            input,
            start: 0,
            end: END,
            compression: Some(Compression::Zstd),
            encoding: None,
            sheet: Some(sheet.into()),
        }
    }

    pub(crate) fn is_sheet(&self) -> bool {
        self.sheet.is_some()
    }

    pub(crate) fn is_text_column(&self, position: usize) -> bool {
        self.sheet.as_ref().is_some_and(|sheet| sheet.text_columns.contains(&position))
    }

    /// The ranges of cells that are merged in the row that starts at `offset`.
    pub(crate) fn merged_cells(&self, offset: u64) -> Result<Vec<Range<usize>>> {
        let Some(sheet) = self.sheet.as_ref().filter(|it| !it.merged.is_empty()) else {
            return Ok(Vec::new());
        };
        let line = self.lines(0, 1)?.line_at(offset)?;
        Ok(sheet.merged.iter().filter(|it| it.0 == line).map(|it| it.1.clone()).collect())
    }

    /// Leaves out all text from this offset on.
    pub(crate) fn end_at(&mut self, offset: u64) {
        self.end = offset;
    }

    /// Where the text ends, if it [is seekable](Self::is_seekable).
    pub(crate) fn stored_end(&self) -> u64 {
        self.end.min(self.input.len())
    }

    /// Whether its end can be reached in little time, compared with reading its records.
    pub(crate) fn has_cheap_tail(&self) -> bool {
        const SMALL: u64 = 1 << 20;
        self.is_seekable()
            || self.is_sheet()
            || self.compression.is_none() && self.input.len() <= SMALL
    }

    /// The last `length` bytes of text, and where they start.
    pub(crate) fn tail(&self, length: u64) -> Result<(u64, Vec<u8>)> {
        let known = if self.is_seekable() { self.stored_end().saturating_sub(length) } else { 0 };
        let mut offset = known.max(self.start);
        let (mut bytes, mut tail) = (self.bytes(offset..END)?, Vec::new());
        loop {
            let read = bytes.by_ref().take(length).read_to_end(&mut tail);
            let is_last = (read.map_err(|error| self.unreadable(&error))? as u64) < length;
            let excess = tail.len().saturating_sub(length as usize);
            tail.drain(..excess);
            offset += excess as u64;
            if is_last {
                return Ok((offset, tail));
            }
        }
    }

    /// Whether reading can start anywhere with no look at what comes before.
    pub(crate) fn is_seekable(&self) -> bool {
        self.compression.is_none() && self.encoding.is_none()
    }

    /// About how many bytes of text are in a range.
    pub(crate) fn weight(&self, range: &Range<u64>) -> u64 {
        match self.is_seekable() {
            true => range.end.min(self.stored_end()).saturating_sub(range.start),
            false => self.input.len() * COMPRESSION_RATIO,
        }
    }

    pub(crate) fn bytes(&self, range: Range<u64>) -> Result<Bytes> {
        let failed = |error| self.unreadable(&error);
        if self.is_seekable() {
            let mut file = self.input.open()?;
            file.seek(SeekFrom::Start(range.start)).map_err(failed)?;
            return Ok(Box::new(file.take(self.weight(&range))));
        }
        let mut bytes: Bytes = match &self.sheet {
            Some(sheet) => Box::new(io::Cursor::new(sheet.csv.clone())),
            None => Box::new(self.input.open()?),
        };
        bytes = match self.compression {
            Some(Compression::Gzip) => Box::new(MultiGzDecoder::new(bytes)),
            Some(Compression::Zstd) => Box::new(zstd::Decoder::new(bytes).map_err(failed)?),
            None => bytes,
        };
        if self.encoding.is_some() {
            bytes = Box::new(DecodeReaderBytesBuilder::new().encoding(self.encoding).build(bytes));
        }
        io::copy(&mut bytes.by_ref().take(range.start), &mut io::sink()).map_err(failed)?;
        Ok(Box::new(bytes.take(range.end.min(self.end).saturating_sub(range.start))))
    }

    pub(crate) fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let room = self.weight(&range).min(range.end - range.start);
        let mut bytes = Vec::with_capacity(room as usize);
        self.bytes(range)?.read_to_end(&mut bytes).map_err(|error| self.unreadable(&error))?;
        Ok(bytes)
    }

    /// Where the text goes on after `count` line ends from `offset`. It may be inside quotes.
    pub(crate) fn after_lines(&self, offset: u64, mut count: u64) -> Result<u64> {
        let (mut at, mut previous) = (offset, 0);
        for byte in BufReader::new(self.bytes(offset..END)?).bytes() {
            let byte = byte.map_err(|error| self.unreadable(&error))?;
            count -= u64::from(previous == b'\n' || previous == b'\r' && byte != b'\n');
            if count == 0 {
                break;
            }
            (at, previous) = (at + 1, byte);
        }
        Ok(at)
    }

    /// Counts on from `offset`, where `line` starts.
    pub(crate) fn lines(&self, offset: u64, line: u64) -> Result<Lines> {
        let bytes = BufReader::with_capacity(1 << 16, self.bytes(offset..END)?);
        Ok(Lines { file: self.clone(), bytes, offset, line, previous: 0, in_quotes: false })
    }

    /// `file:line` of a byte.
    pub(crate) fn place(&self, offset: u64) -> Result<String> {
        Ok(format!("{}:{}", self.input, self.lines(0, 1)?.line_at(offset)?))
    }

    /// Puts `file:line` before an error.
    pub(crate) fn locate(&self, offset: u64, error: Error) -> Error {
        self.place(offset).map_or_else(|unreadable| unreadable, |place| error.context(place))
    }

    pub(crate) fn unreadable(&self, error: &io::Error) -> Error {
        unreadable(&self.input, error)
    }
}

/// A second reader that follows the one of records, so that a scan that needs no lines never pays
/// for them. It only moves forward.
pub(crate) struct Lines {
    file: TextFile,
    bytes: BufReader<Bytes>,
    offset: u64,
    line: u64,
    previous: u8,
    in_quotes: bool,
}

impl Lines {
    pub(crate) fn line_at(&mut self, offset: u64) -> Result<u64> {
        self.pass(offset, |_| {})?;
        Ok(self.line)
    }

    /// The column of lines for records that start at these offsets.
    pub(crate) fn of(&mut self, offsets: impl Iterator<Item = u64>) -> Result<ArrayRef> {
        let lines = offsets.map(|offset| Ok(self.line_at(offset)? as i64));
        Ok(Arc::new(Int64Array::from(lines.collect::<Result<Vec<_>>>()?)))
    }

    /// The text from here to `end`, without its last line ends.
    pub(crate) fn text_until(&mut self, end: u64) -> Result<String> {
        let mut text = Vec::new();
        self.pass(end, |chunk| text.extend(chunk.iter().take(MAX_RECORD_BYTES - text.len())))?;
        Ok(String::from_utf8_lossy(&text).trim_end_matches(['\r', '\n']).to_owned())
    }

    fn pass(&mut self, end: u64, mut take: impl FnMut(&[u8])) -> Result<()> {
        while self.offset < end {
            let chunk = self.bytes.fill_buf().map_err(|error| self.file.unreadable(&error))?;
            let chunk = &chunk[..(end - self.offset).min(chunk.len() as u64) as usize];
            let Some(&last) = chunk.last() else { break };
            let before = |at: usize| at.checked_sub(1).map_or(self.previous, |at| chunk[at]);
            if self.file.sheet.is_some() {
                for at in memchr::memchr2_iter(b'"', b'\n', chunk) {
                    self.in_quotes ^= chunk[at] == b'"';
                    self.line += u64::from(chunk[at] == b'\n' && !self.in_quotes);
                }
            } else {
                let ends = memchr::memchr2_iter(b'\r', b'\n', chunk);
                self.line +=
                    ends.filter(|&at| (before(at), chunk[at]) != (b'\r', b'\n')).count() as u64;
            }
            take(chunk);
            let length = chunk.len();
            (self.offset, self.previous) = (self.offset + length as u64, last);
            self.bytes.consume(length);
        }
        Ok(())
    }
}

pub(crate) fn not_utf8() -> Error {
    Error::input("bytes that are not UTF-8")
        .with_help("set `encoding` to the file's, such as `windows-1252` or `utf-16le`")
        .about("encoding")
}

pub(crate) fn empty(file: &InputFile) -> Error {
    Error::input(format!("{file} is empty: it has no header")).with_code(Code::EmptyFile)
}

/// A range of a file's text that holds whole records.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Piece {
    pub(crate) file: usize,
    pub(crate) range: Range<u64>,
    /// Its good records and its bad ones, once they have been counted.
    pub(crate) rows: u64,
    pub(crate) bad: u64,
    /// The line that it starts on, once that has been counted.
    pub(crate) line: u64,
}

impl Piece {
    pub(crate) fn new(file: usize, range: Range<u64>) -> Self {
        Self { file, range, ..Self::default() }
    }

    /// Makes one piece of all the neighbours that are of one file.
    pub(crate) fn join(pieces: &mut Vec<Self>) {
        pieces.dedup_by(|next, kept| {
            if next.file == kept.file {
                kept.range.end = next.range.end;
                (kept.rows, kept.bad) = (kept.rows + next.rows, kept.bad + next.bad);
            }
            next.file == kept.file
        });
    }

    /// The files that a partition's pieces are of, among which they are then numbered.
    pub(crate) fn rebase(pieces: &mut [Self]) -> Range<usize> {
        let files = crate::partition::span(pieces.iter().map(|piece| piece.file));
        pieces.iter_mut().for_each(|piece| piece.file -= files.start);
        files
    }

    /// Counts the line of each piece, in one pass.
    pub(crate) fn number<'a>(
        partitions: &mut [Vec<Self>],
        text: impl Fn(usize) -> &'a TextFile,
    ) -> Result<()> {
        let mut pieces: Vec<_> = partitions.iter_mut().flatten().collect();
        for pieces in pieces.chunk_by_mut(|a, b| a.file == b.file) {
            let mut lines = text(pieces[0].file).lines(0, 1)?;
            for piece in pieces {
                piece.line = lines.line_at(piece.range.start)?;
            }
        }
        Ok(())
    }
}

impl crate::scan::OfFile for Piece {
    fn file(&self) -> usize {
        self.file
    }
}
