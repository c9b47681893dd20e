//! Finds the cells in bytes that are in memory.

use super::Dialect;

/// Where a cell's text is, inside its quotes if it has them.
#[derive(Debug, Clone, Copy)]
pub(super) struct Span {
    pub(super) start: u32,
    pub(super) end: u32,
}

impl Span {
    #[inline]
    pub(super) fn of(self, data: &[u8]) -> &[u8] {
        &data[self.start as usize..self.end as usize]
    }

    /// Before any other cell comes a delimiter, a space, a line end or nothing.
    #[inline]
    pub(super) fn is_quoted(self, data: &[u8], dialect: &Dialect) -> bool {
        self.start > 0 && Some(data[self.start as usize - 1]) == dialect.quote
    }

    /// Where the cell starts, with its quote if it has one.
    pub(super) fn outer_start(self, data: &[u8], dialect: &Dialect) -> usize {
        self.start as usize - usize::from(self.is_quoted(data, dialect))
    }
}

/// Why tokenizing went no further.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    /// There are as many records as were asked for.
    Full,
    /// The data ends before the next record does.
    Starved,
    /// The next record has this many cells, which is not the width.
    Width(usize),
    /// In the next record, a closing quote does not end its cell.
    AfterQuote,
}

/// The cells of whole records, row after row.
#[derive(Debug, Default)]
pub(super) struct Tokens {
    pub(super) cells: Vec<Span>,
    /// The indexes of cells that hold a doubled quote or an escape.
    pub(super) escaped: Vec<usize>,
    /// Where the next record starts.
    pub(super) end: usize,
    /// Where the first record starts whose quotes may have joined several records into one.
    pub(super) joined: Option<usize>,
    /// Whether the last record has a line end inside quotes.
    spans_lines: bool,
}

impl Tokens {
    /// Adds records until there are `max_cells` cells. With no `width`, any record will do.
    ///
    /// `data` is under 4 GiB, and does not end between a CR and an LF.
    pub(super) fn extend(
        &mut self,
        data: &[u8],
        dialect: &Dialect,
        width: Option<usize>,
        max_cells: usize,
    ) -> Stop {
        let mut marks = Marks::new(data, self.end, dialect);
        while self.cells.len() < max_cells {
            let first = self.cells.len();
            let stop = match self.record(&mut marks, dialect) {
                Ok(end) => {
                    let count = self.cells.len() - first;
                    let is_blank = |cell: Span| {
                        !cell.is_quoted(data, dialect) && cell.of(data).trim_ascii().is_empty()
                    };
                    if count == 1 && width != Some(1) && is_blank(self.cells[first]) {
                        self.cells.pop();
                    } else if width.is_some_and(|width| width != count) {
                        self.truncate(first);
                        return Stop::Width(count);
                    }
                    if std::mem::take(&mut self.spans_lines)
                        && self.joined.is_none()
                        && is_several_records(&data[self.end..end], count, dialect)
                    {
                        self.joined = Some(self.end);
                    }
                    self.end = end;
                    continue;
                }
                Err(stop) => stop,
            };
            self.truncate(first);
            return stop;
        }
        Stop::Full
    }

    pub(super) fn truncate(&mut self, cells: usize) {
        self.cells.truncate(cells);
        self.escaped.truncate(self.escaped.partition_point(|&cell| cell < cells));
    }

    /// Adds the cells of one record, and returns where it ends.
    #[inline]
    fn record(&mut self, marks: &mut Marks<'_>, dialect: &Dialect) -> Result<usize, Stop> {
        let (data, &Dialect { quote, escape, skips_spaces, .. }) = (marks.data, dialect);
        let mut start = self.end;
        loop {
            let mut at = marks.next()?;
            let mut cell = Span { start: start as u32, end: at as u32 };
            if Some(data[at]) == quote {
                // Only a cell's first byte opens a quote, so `5" disk` is plain text.
                if at != start {
                    continue;
                }
                loop {
                    let closing = marks.next()?;
                    if data[closing] != marks.quote {
                        self.spans_lines |= data[closing] != marks.delimiter;
                        continue;
                    }
                    if let Some(escape) = escape {
                        self.mark_escaped();
                        let before = data[start..closing].iter().rev();
                        if before.take_while(|&&byte| byte == escape).count() % 2 == 1 {
                            continue;
                        }
                    }
                    at = marks.next()?;
                    if at != closing + 1 {
                        return Err(Stop::AfterQuote);
                    }
                    if data[at] != marks.quote {
                        cell = Span { start: cell.start + 1, end: closing as u32 };
                        break;
                    }
                    self.mark_escaped();
                }
            }
            self.cells.push(cell);
            start = at + 1;
            if data[at] != marks.delimiter {
                if data[at] == b'\r' && data.get(start) == Some(&b'\n') {
                    start = marks.next()? + 1;
                }
                return Ok(start);
            }
            while skips_spaces && data.get(start) == Some(&b' ') {
                start += 1;
            }
        }
    }

    /// Notes that the cell which is being read needs [`unescape`](Self::unescape).
    fn mark_escaped(&mut self) {
        if self.escaped.last() != Some(&self.cells.len()) {
            self.escaped.push(self.cells.len());
        }
    }

    /// Halves the doubled quotes, and drops each escape before a quote or an escape, in place.
    pub(super) fn unescape(&mut self, data: &mut [u8], dialect: &Dialect) {
        let is_special = |byte: u8| Some(byte) == dialect.quote || Some(byte) == dialect.escape;
        for index in self.escaped.drain(..) {
            let cell = &mut self.cells[index];
            let (mut from, mut to) = (cell.start as usize, cell.start as usize);
            while from < cell.end as usize {
                from += usize::from(is_special(data[from]) && is_special(data[from + 1]));
                data[to] = data[from];
                (from, to) = (from + 1, to + 1);
            }
            cell.end = to as u32;
        }
    }
}

/// Whether each line of a record of `width` cells would be such a record if quotes were plain text.
/// Commas and semicolons are common in prose, so they need more lines and cells to tell.
#[cold]
fn is_several_records(record: &[u8], width: usize, dialect: &Dialect) -> bool {
    let least = if dialect.is_often_unquoted() { 2 } else { 3 };
    let lines = || record.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.is_empty());
    let cells = |line: &[u8]| memchr::memchr_iter(dialect.delimiter, line).count() + 1;
    width >= least && lines().all(|line| cells(line) == width) && lines().count() >= least
}

/// The positions of delimiters, quotes and line ends, found 64 bytes at a time.
struct Marks<'a> {
    data: &'a [u8],
    delimiter: u8,
    /// With no quote it is a line end, which is a mark anyway.
    quote: u8,
    base: usize,
    bits: u64,
}

impl<'a> Marks<'a> {
    fn new(data: &'a [u8], base: usize, dialect: &Dialect) -> Self {
        let (delimiter, quote) = (dialect.delimiter, dialect.quote.unwrap_or(b'\n'));
        Self { data, delimiter, quote, base, bits: mark_bits(&data[base..], delimiter, quote) }
    }

    #[inline]
    fn next(&mut self) -> Result<usize, Stop> {
        while self.bits == 0 {
            self.base += 64;
            let rest = self.data.get(self.base..).ok_or(Stop::Starved)?;
            self.bits = mark_bits(rest, self.delimiter, self.quote);
        }
        let at = self.base + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Ok(at)
    }
}

/// A bit for each of the first 64 bytes. Out of line, the comparisons compile to vector code.
#[inline(never)]
fn mark_bits(data: &[u8], delimiter: u8, quote: u8) -> u64 {
    /// Multiplying by it gathers the low bits of eight bytes in the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let is_mark =
        |byte: u8| (byte == delimiter) | (byte == quote) | (byte == b'\n') | (byte == b'\r');
    let Some(chunk) = data.first_chunk::<64>() else {
        return data.iter().rfold(0, |bits, &byte| bits << 1 | u64::from(is_mark(byte)));
    };
    let mut flags = [0; 64];
    for (flag, &byte) in flags.iter_mut().zip(chunk) {
        *flag = u8::from(is_mark(byte));
    }
    let words = flags.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
    words.rfold(0, |bits, word| bits << 8 | word.wrapping_mul(GATHER) >> 56)
}
