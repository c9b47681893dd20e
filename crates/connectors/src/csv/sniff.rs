//! Finds a file's delimiter and its header from its first lines.
//!
//! Lines are passed over only if what follows them looks like a header, and in silence only if
//! they look like a title as well. A broken table then stays an error.

use super::Dialect;
use super::header::{self, Likeness};
use super::rows::{Kind, Row, rows};
use crate::infer::Evidence;

pub(super) const DELIMITERS: [u8; 4] = *b",;\t|";
const MAX_NOTES: usize = 30;

/// How one dialect makes a table of the text.
pub(super) struct Reading<'a> {
    pub(super) dialect: Dialect,
    pub(super) rows: Vec<Row<'a>>,
    /// Which of the rows is the header.
    pub(super) header: usize,
    /// Whether what is above the header could also be a broken table.
    pub(super) is_header_in_doubt: bool,
    pub(super) is_delimiter_in_doubt: bool,
    pub(super) width: usize,
    /// The percentage of records that are as wide as the header.
    fit: usize,
}

/// The best reading of `head`, which ends with a line end. The dialect's own delimiter is the
/// default, and `others` are tried too.
pub(super) fn sniff<'a>(
    head: &'a [u8],
    dialect: &Dialect,
    others: &[u8],
    may_have_notes: bool,
) -> Reading<'a> {
    let usual = Reading::of(head, dialect.clone(), may_have_notes);
    let others = alternatives(head, dialect, others, may_have_notes);
    let mut readings: Vec<_> = others.filter(|it| it.fit >= 50 && it.width > 1).collect();
    if usual.width <= 1 && readings.is_empty() {
        return usual;
    }
    readings.extend((usual.width > 1).then_some(usual));
    readings.sort_by_key(|reading| (reading.fit, reading.width));
    let best = readings.remove(readings.len() - 1);
    let is_rival = |other: &Reading<'_>| {
        other.width >= best.width
            && other.start() == best.start()
            && (other.fit == best.fit || other.dialect.delimiter == dialect.delimiter)
    };
    Reading { is_delimiter_in_doubt: readings.iter().any(is_rival), ..best }
}

/// A reading by each of the delimiters that `head` has.
pub(super) fn alternatives<'a>(
    head: &'a [u8],
    dialect: &Dialect,
    delimiters: &[u8],
    may_have_notes: bool,
) -> impl Iterator<Item = Reading<'a>> {
    delimiters.iter().filter(|delimiter| head.contains(delimiter)).map(move |&delimiter| {
        Reading::of(head, Dialect { delimiter, ..dialect.clone() }, may_have_notes)
    })
}

impl<'a> Reading<'a> {
    fn of(head: &'a [u8], dialect: Dialect, may_have_notes: bool) -> Self {
        let (dialect, rows) = split(head, dialect);
        let candidates = 1..if may_have_notes { rows.len().min(MAX_NOTES) } else { 0 };
        let mut below_notes = candidates.filter_map(|at| Some((at, doubt(&rows, at)?)));
        let (header, is_header_in_doubt) = below_notes.next().unwrap_or_default();
        let width = rows.get(header).map_or(0, |header| header.cells.len());
        let records = rows.get(header + 1..).unwrap_or_default();
        let ends_in_delimiter = |row: &Row<'_>| row.cells.len() == width + 1 && !row.has(width);
        let fitting = match records.iter().all(ends_in_delimiter) {
            true => records.len(),
            false => records.iter().filter(|row| row.cells.len() == width).count(),
        };
        let fit = (fitting * 100).checked_div(records.len()).unwrap_or(100);
        Self { dialect, rows, header, is_header_in_doubt, is_delimiter_in_doubt: false, width, fit }
    }

    /// Where the header starts.
    pub(super) fn start(&self) -> usize {
        self.rows.get(self.header).map_or(0, |header| header.start)
    }

    /// Whether the header may be a title or a part of a header, since it does not name each column.
    pub(super) fn is_poor(&self) -> bool {
        self.fit < 50
            || self.width == 1
            || self.rows.get(self.header).is_some_and(|header| {
                header.filled_count() < self.width
                    || header.cells.windows(2).any(|pair| pair[0] == pair[1])
            })
    }
}

/// The rows, read without the spaces after delimiters if every delimiter has one.
fn split(head: &[u8], dialect: Dialect) -> (Dialect, Vec<Row<'_>>) {
    let plain = rows(head, &dialect);
    let first = plain.iter().find(|row| row.filled_count() > 1);
    if dialect.delimiter != b' ' && first.is_some_and(|row| row.is_spaced) {
        let dialect = Dialect { skips_spaces: true, ..dialect.clone() };
        let spaced = rows(head, &dialect);
        if spaced.iter().all(|row| row.is_spaced) {
            return (dialect, spaced);
        }
    }
    (dialect, plain)
}

/// If the rows before `at` are notes above a header, whether that is in doubt.
fn doubt(rows: &[Row<'_>], at: usize) -> Option<bool> {
    let (notes, header, records) = (&rows[..at], &rows[at], &rows[at + 1..]);
    if !header.follows_gap && !notes[0].is_sentence() {
        return None;
    }
    let width = header.cells.len();
    let fitting = || records.iter().filter(|row| row.cells.len() == width);
    let names = header.filled_count();
    let is_text = |cell: &[u8]| Evidence::of([cell]).is_surely_text();
    let is_all_text = header.filled().all(is_text);
    let has_labels = || {
        header.filled().take(1).all(is_text)
            && header::has_number_labels(header, records)
            && header::judge(header, records) == Likeness::Names
    };
    if names < 2 || fitting().count() * 2 < records.len() || !is_all_text && !has_labels() {
        return None;
    }
    let heads_values = (0..width)
        .any(|at| header.has(at) && Evidence::of(fitting().map(|row| row.cells[at])).has_values());
    let is_set_apart = header.follows_gap && heads_values;
    let is_note = |note: &Row<'_>| {
        note.filled_count() < names || is_set_apart && note.is_sentence() && !header.is_sentence()
    };
    let is_prose = notes.iter().all(Row::is_sentence);
    let is_padded = notes.iter().all(|note| note.cells.len() == width && note.filled_count() == 1);
    let has_signs =
        heads_values || !header.is_sentence() && (header.follows_gap || is_padded && width > 2);
    if !notes.iter().all(is_note)
        || !(is_prose && has_signs || is_set_apart)
        || has_earlier_header(notes, header)
    {
        return None;
    }
    let has_words = notes[0].filled().any(|cell| cell.contains(&b' '));
    let is_title = is_prose && (is_set_apart || has_words && (heads_values || header.follows_gap));
    Some(!is_title || !is_all_text || may_be_table(notes, header))
}

/// A note's cells, whichever of the usual delimiters it has.
fn pieces<'a>(note: &Row<'a>) -> impl Iterator<Item = &'a [u8]> {
    let pieces = note.filled().flat_map(|cell| cell.split(|byte| DELIMITERS.contains(byte)));
    pieces.map(<[u8]>::trim_ascii)
}

/// The most of the header's names that a note has, among the notes that another follows.
fn shared_names(notes: &[Row<'_>], header: &Row<'_>) -> usize {
    let is_name = |piece: &&[u8]| header.filled().any(|name| name.eq_ignore_ascii_case(piece));
    let notes = notes.iter().rev().skip(1).filter(|note| !note.cell(0).starts_with(b"#"));
    notes.map(|note| pieces(note).filter(is_name).count()).max().unwrap_or(0)
}

/// Whether the notes are an export of the same table, to which a second one was joined.
pub(super) fn has_earlier_header(notes: &[Row<'_>], header: &Row<'_>) -> bool {
    shared_names(notes, header) > 1
}

/// Whether lines that read as a title could be a table of one column, or with another delimiter.
fn may_be_table(notes: &[Row<'_>], header: &Row<'_>) -> bool {
    let is_record = |note: &&Row<'_>| {
        !note.cell(0).starts_with(b"#") && pieces(note).any(|piece| Kind::of(piece).is_value())
    };
    let is_split = |note: &&Row<'_>| pieces(note).count() > 1;
    let width = pieces(&notes[0]).count();
    let records = || notes[1..].iter().filter(is_record).filter(|it| pieces(it).count() == width);
    shared_names(notes, header) > 0 || records().count() > 1 || records().any(|it| is_split(&it))
}
