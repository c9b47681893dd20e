//! The first or last lines of a file, split into cells so that its layout can be judged.

use super::Dialect;
use super::tokenize::{Span, Stop, Tokens};
use crate::infer::{Evidence, is_marker};

const MAX_ROWS: usize = 100;

/// What a cell looks like.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Nothing, or a marker for null.
    Blank,
    Text,
    Number,
    Date,
    Boolean,
    Email,
    /// Mostly digits, as in `A-1001` or `$12.50`.
    Code,
}

impl Kind {
    pub(super) fn of(cell: &[u8]) -> Self {
        let cell = cell.trim_ascii();
        let digits = cell.iter().filter(|byte| byte.is_ascii_digit()).count();
        let domain = memchr::memchr(b'@', cell).filter(|&at| at > 0).map(|at| &cell[at..]);
        if cell.is_empty() || is_marker(cell) {
            Self::Blank
        } else if cell.eq_ignore_ascii_case(b"true") || cell.eq_ignore_ascii_case(b"false") {
            Self::Boolean
        } else if domain.is_some_and(|domain| domain.contains(&b'.')) && !cell.contains(&b' ') {
            Self::Email
        } else if digits == 0 {
            Self::Text
        } else if digits == cell.len() {
            Self::Number
        } else {
            match Evidence::of([cell]) {
                evidence if evidence.has_values() && evidence.may_be_number() => Self::Number,
                evidence if evidence.has_values() => Self::Date,
                _ if digits >= 3 && digits * 5 >= cell.len() * 2 => Self::Code,
                _ => Self::Text,
            }
        }
    }

    /// The kind of most cells at a position that are not blank. With no such kind it is text.
    pub(super) fn of_column(rows: &[Row<'_>], position: usize) -> Self {
        let kinds = rows.iter().map(|row| row.kind(position));
        let kinds: Vec<_> = kinds.filter(|kind| *kind != Self::Blank).collect();
        let is_usual =
            |kind: &Self| kinds.iter().filter(|it| *it == kind).count() * 2 > kinds.len();
        let otherwise = if kinds.is_empty() { Self::Blank } else { Self::Text };
        kinds.iter().copied().find(is_usual).unwrap_or(otherwise)
    }

    pub(super) fn is_value(self) -> bool {
        !matches!(self, Self::Blank | Self::Text)
    }
}

/// A record that is not blank.
pub(super) struct Row<'a> {
    pub(super) start: usize,
    pub(super) end: usize,
    pub(super) cells: Vec<&'a [u8]>,
    /// Whether a blank line, or one of delimiters alone, is above it.
    pub(super) follows_gap: bool,
    /// Whether a space follows each delimiter that anything follows.
    pub(super) is_spaced: bool,
}

impl<'a> Row<'a> {
    /// The cell without its outer spaces. Past the row's end it is empty.
    pub(super) fn cell(&self, position: usize) -> &'a [u8] {
        self.cells.get(position).copied().unwrap_or_default().trim_ascii()
    }

    pub(super) fn has(&self, position: usize) -> bool {
        !self.cell(position).is_empty()
    }

    pub(super) fn kind(&self, position: usize) -> Kind {
        Kind::of(self.cell(position))
    }

    pub(super) fn filled(&self) -> impl Iterator<Item = &'a [u8]> {
        self.cells.iter().map(|cell| cell.trim_ascii()).filter(|cell| !cell.is_empty())
    }

    pub(super) fn filled_count(&self) -> usize {
        self.filled().count()
    }

    /// Whether it is one stretch of text, in which a delimiter is only punctuation.
    pub(super) fn is_sentence(&self) -> bool {
        self.cell(0).starts_with(b"#") || self.has(0) && self.is_spaced
    }
}

/// The first rows of `text`, which ends with a line end. A line whose quotes are in disorder is one cell.
pub(super) fn rows<'a>(text: &'a [u8], dialect: &Dialect) -> Vec<Row<'a>> {
    let (mut rows, mut tokens) = (Vec::new(), Tokens::default());
    let mut follows_gap = false;
    while tokens.end < text.len() && rows.len() < MAX_ROWS {
        let (start, rest) = (tokens.end, &text[tokens.end..]);
        let length = memchr::memchr2(b'\r', b'\n', rest).unwrap_or(rest.len());
        let end = start + length + 1 + usize::from(rest[length..].starts_with(b"\r\n"));
        let mut row =
            Row { start, end, cells: vec![&rest[..length]], follows_gap, is_spaced: true };
        tokens.truncate(0);
        if row.has(0) && tokens.extend(text, dialect, None, 1) == Stop::Full {
            row.cells = tokens.cells.iter().map(|cell| cell.of(text)).collect();
            row.is_spaced = is_spaced(&tokens.cells[1..], text, dialect);
            row.end = tokens.end;
        }
        tokens.end = row.end;
        follows_gap = row.filled().next().is_none();
        rows.extend((!follows_gap).then_some(row));
    }
    rows
}

/// Whether a space comes before each of these cells that is not empty. Where spaces are skipped,
/// a quoted cell beside such cells needs none, since many readers would miss its quote after one.
fn is_spaced(cells: &[Span], text: &[u8], dialect: &Dialect) -> bool {
    let has_space = |cell: &Span| {
        cell.of(text).starts_with(b" ")
            || dialect.skips_spaces && text[cell.outer_start(text, dialect) - 1] == b' '
    };
    let spares_quotes = dialect.skips_spaces && cells.iter().any(has_space);
    cells.iter().all(|cell| {
        cell.of(text).is_empty()
            || has_space(cell)
            || spares_quotes && cell.is_quoted(text, dialect)
    })
}
