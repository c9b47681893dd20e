//! The lines below a table's last record: totals, sources and footnotes.

use tablegate_core::Result;

use super::Dialect;
use super::rows::{Kind, Row, rows};
use crate::text::TextFile;

/// The text in which a footer is first looked for.
pub(super) const TAIL_BYTES: u64 = 32 << 10;
const MAX_LINES: usize = 80;
const TOTALS: [&str; 10] = [
    "total",
    "totals",
    "grand total",
    "sum",
    "summe",
    "gesamt",
    "insgesamt",
    "totaal",
    "totale",
    "total général",
];
const NOTE_WORDS: [&str; 7] =
    ["source", "sources", "note", "notes", "footnotes", "quelle", "fuente"];

/// Where the lines of `text` start, from the last that is not blank back to the second.
fn line_starts(text: &[u8], is_sheet: bool) -> impl Iterator<Item = usize> {
    let (text, mut in_quotes) = (text.trim_ascii_end(), false);
    (0..text.len()).rev().filter_map(move |at| {
        // A line end in a sheet's cell does not end the row.
        in_quotes ^= is_sheet && text[at] == b'"';
        let ends_line = text[at] == b'\n' || text[at] == b'\r' && text.get(at + 1) != Some(&b'\n');
        (ends_line && !in_quotes).then_some(at + 1)
    })
}

/// Ends the file before its last `lines` lines, of which there is at least one, and returns them.
pub(super) fn cut(file: &mut TextFile, lines: u64) -> Result<Vec<u8>> {
    let mut window = TAIL_BYTES;
    loop {
        let (offset, mut tail) = file.tail(window)?;
        let start = line_starts(&tail, file.is_sheet()).nth(lines as usize - 1);
        if let Some(start) = start.or((offset == file.start).then_some(0)) {
            file.end_at(offset + start as u64);
            tail.push(b'\n');
            return Ok(tail.split_off(start));
        }
        window = window.saturating_mul(8);
    }
}

/// The table that a footer is below.
pub(super) struct Table<'a> {
    pub(super) dialect: &'a Dialect,
    pub(super) width: usize,
    /// Its first records.
    pub(super) records: &'a [Row<'a>],
    pub(super) is_sheet: bool,
}

impl Table<'_> {
    /// If `tail` seems to end with a footer, where that starts and how many lines it has. `tail` is
    /// below the header and ends with a line end. It starts at a line if it `is_whole`.
    pub(super) fn find_footer(
        &self,
        tail: &[u8],
        is_whole: bool,
        takes_total: bool,
    ) -> Option<(usize, usize)> {
        let starts = || line_starts(tail, self.is_sheet).chain(is_whole.then_some(0));
        let fullest = self.records.iter().map(Row::filled_count).max()?;
        let is_sparse =
            |row: &Row<'_>| row.filled_count() * 2 <= fullest || row.cells.len() < self.width;
        let last = rows(&tail[starts().next()?..], self.dialect);
        if self.width < 2 || last.first().is_some_and(|row| !is_sparse(row) && !is_total(row)) {
            return None;
        }

        let from = starts().take(MAX_LINES).last()?;
        let rows = rows(&tail[from..], self.dialect);
        let body = rows.iter().rposition(|row| !is_sparse(row))? + 1;
        let opens_notes = |&at: &usize| is_total(&rows[at]) || is_note(&rows[at], &rows[..body]);
        let mut first = (body..rows.len()).find(opens_notes).unwrap_or(rows.len());
        if takes_total && is_total(&rows[first - 1]) && !rows[..first - 1].iter().any(is_total) {
            first -= 1;
        }
        let start = from + rows[..first].last().filter(|_| first < rows.len())?.end;
        Some((start, starts().take_while(|&line| line >= start).count()))
    }

    /// Whether lines that were left out as a footer look like records. A row of totals may be
    /// among them under any label, so text in the first column tells only in the very last line.
    pub(super) fn has_records(&self, footer: &[u8]) -> bool {
        let rows = rows(footer, self.dialect);
        let kinds: Vec<_> = (0..self.width).map(|at| Kind::of_column(self.records, at)).collect();
        let is_record = |row: &Row<'_>| {
            let filled = || (0..self.width).filter(|&at| row.kind(at) != Kind::Blank);
            row.cells.len() == self.width
                && row.has(0)
                && row.filled_count() * 2 > self.width
                && !is_total(row)
                && filled().all(|at| row.kind(at) == kinds[at] || !kinds[at].is_value())
                && filled().any(|at| kinds[at].is_value())
        };
        rows.last().is_some_and(is_record)
            || rows.iter().any(|row| kinds[0].is_value() && is_record(row))
    }
}

fn label(row: &Row<'_>) -> String {
    String::from_utf8_lossy(row.filled().next().unwrap_or_default()).to_lowercase()
}

fn is_total(row: &Row<'_>) -> bool {
    TOTALS.contains(&label(row).trim_end_matches(':'))
        && row.filled().any(|cell| Kind::of(cell).is_value())
}

/// Whether a row with few cells is a note, and no record that lacks values.
fn is_note(row: &Row<'_>, records: &[Row<'_>]) -> bool {
    let position = (0..row.cells.len()).find(|&at| row.has(at)).unwrap_or(0);
    let (label, column) = (label(row), Kind::of_column(records, position));
    let first_word = label.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    let words = |cell: &[u8]| cell.split(|byte| *byte == b' ').count();
    let longest = records.iter().map(|record| record.cell(position).len()).max().unwrap_or(0);
    let is_set_apart = row.follows_gap && records.last().is_some_and(|last| !last.follows_gap);
    let is_prose = |cell: &[u8]| Kind::of(cell) == Kind::Text && words(cell) > 1;
    // A footnote starts with its mark, as in `* Provisional` or `(1) Estimated`.
    let has_mark = |cell: &[u8]| cell.first().is_some_and(|it| b"*([123456789".contains(it));
    row.kind(position) == Kind::Text && matches!(column, Kind::Number | Kind::Date)
        || NOTE_WORDS.contains(&first_word) && (label.contains(':') || label == first_word)
        || words(label.as_bytes()) > 1
            && has_mark(label.as_bytes())
            && !records.iter().any(|record| has_mark(record.cell(position)))
        || is_set_apart && row.filled().any(is_prose)
        || words(label.as_bytes()) >= 5 && label.len() > longest * 2
}
