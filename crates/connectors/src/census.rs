//! Counts what a column's cells are, to tell how rules should read it if it turns out to be text.
//!
//! Inference asks which type holds every cell. A census asks what most cells are.

use chrono::Month;
use serde::{Deserialize, Serialize};
use tablegate_core::reading::{Certainty, LocalDate, Notation, ValueKind, normalized};

use crate::infer::is_marker;
use crate::settings::Options;
use crate::spelling::{Mark, is_local_date, is_marked_number, iso_date};
use crate::values::{self, Numeral};

/// So many values are enough to see that a column is ordinary text.
pub(crate) const QUORUM: u64 = 256;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Census {
    numbers: u64,
    dates: u64,
    booleans: u64,
    /// Other cells that hold no digit.
    words: u64,
    /// Other cells that hold one.
    codes: u64,
    /// Cells such as `n/a` and `***`. They stand in for a value of any kind, so they have no vote.
    markers: u64,
    /// A bit for each of the signs below that some cell showed.
    signs: u16,
}

/// What the rest of a file suggests of a column's decimal mark.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Habit {
    /// The mark of its columns of numbers, if they agree on one that suits its delimiter.
    pub(crate) mark: Option<Mark>,
    /// Whether its delimiter is one that programs use beside decimal commas.
    pub(crate) suits_commas: bool,
}

/// `1.5` and `1,234.5`.
const POINT: u16 = 1;
/// `1,5` and `1.234,5`.
const COMMA: u16 = 1 << 1;
/// `1.234`, which is a number by either mark.
const OPEN_POINT: u16 = 1 << 2;
/// `1,234`.
const OPEN_COMMA: u16 = 1 << 3;
/// `00501`, and other numbers that are more often codes.
const CODE_LIKE: u16 = 1 << 4;
/// A JSON integer that INT64 cannot hold.
const OVERSIZED: u16 = 1 << 5;
/// `25/03/2025`.
const DAY_FIRST: u16 = 1 << 6;
/// `03/25/2025`.
const MONTH_FIRST: u16 = 1 << 7;
/// `04/03/2025`.
const OPEN_ORDER: u16 = 1 << 8;
/// `04/03/25`, of which neither the order nor the century is certain.
const SHORT_YEAR: u16 = 1 << 9;
/// Any date that is not in ISO 8601.
const LOCAL_DATE: u16 = 1 << 10;
/// `(5)`, `5-` and `５`.
const UNUSUAL: u16 = 1 << 11;

impl Census {
    /// Takes in a cell that is trimmed and not empty.
    pub(crate) fn add(&mut self, cell: &[u8], options: &Options) {
        let fits_format = || {
            let format = options.date_format.as_ref()?;
            iso_date(cell, |cell| format.plain(cell))
        };
        if is_marker(cell) || cell.iter().all(u8::is_ascii_punctuation) {
            self.markers += 1;
        } else if let Some(signs) = unusual_number_signs(cell) {
            (self.numbers, self.signs) = (self.numbers + 1, self.signs | signs | UNUSUAL);
        } else if !cell.iter().any(u8::is_ascii_digit) {
            let is_boolean = values::boolean(cell).is_some();
            self.booleans += u64::from(is_boolean);
            self.words += u64::from(!is_boolean && !values::is_nan_or_infinity(cell));
        } else if starts_like_iso_date(cell) || fits_format().is_some() {
            self.dates += 1;
        } else if starts_with_word(cell) {
            self.codes += 1;
        } else if let Some(signs) = number_signs(cell) {
            (self.numbers, self.signs) = (self.numbers + 1, self.signs | signs);
        } else if let Some(signs) = date_signs(cell) {
            (self.dates, self.signs) = (self.dates + 1, self.signs | signs | LOCAL_DATE);
        } else {
            self.codes += 1;
        }
    }

    /// Takes in a JSON number or boolean, whose notation is beyond doubt.
    #[inline]
    pub(crate) fn add_bare(&mut self, cell: &[u8]) {
        const INT64_DIGITS: usize = 19;
        if matches!(cell.first(), Some(b't' | b'f')) {
            return self.booleans += 1;
        }
        self.numbers += 1;
        if cell.contains(&b'.') {
            self.signs |= POINT;
        } else if cell.len() >= INT64_DIGITS && Numeral::parse_quantity(cell).is_none() {
            self.signs |= OVERSIZED;
        }
    }

    /// Takes in a JSON list or object.
    pub(crate) fn add_nested(&mut self) {
        self.codes += 1;
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.numbers += other.numbers;
        self.dates += other.dates;
        self.booleans += other.booleans;
        self.words += other.words;
        self.codes += other.codes;
        self.markers += other.markers;
        self.signs |= other.signs;
    }

    pub(crate) fn votes(&self) -> u64 {
        self.numbers + self.dates + self.booleans + self.words + self.codes
    }

    fn count(&self, kind: ValueKind) -> u64 {
        match kind {
            ValueKind::Number => self.numbers,
            ValueKind::Date => self.dates,
            ValueKind::Boolean => self.booleans,
        }
    }

    fn shows(&self, signs: u16) -> bool {
        self.signs & signs != 0
    }

    /// What at least half of the values are.
    pub(crate) fn kind(&self) -> Option<ValueKind> {
        ValueKind::ALL.into_iter().find(|&kind| 2 * self.count(kind) >= self.votes().max(1))
    }

    pub(crate) fn certainty(&self, kind: ValueKind) -> Certainty {
        let with_digits = self.numbers + self.dates + self.codes;
        let own = if kind == ValueKind::Boolean { 0 } else { self.count(kind) };
        if with_digits > own || self.shows(CODE_LIKE) {
            Certainty::Codes
        } else if self.odd_cells(kind) > 0
            || kind == ValueKind::Date
            || self.shows(COMMA | OPEN_COMMA | OVERSIZED | UNUSUAL)
        {
            Certainty::Values
        } else {
            Certainty::Unknown
        }
    }

    pub(crate) fn odd_cells(&self, kind: ValueKind) -> u64 {
        self.markers + self.votes() - self.count(kind)
    }

    /// Whether so few of the cells so far are values that the column is taken for ordinary text.
    pub(crate) fn is_ordinary_text(&self) -> bool {
        8 * (self.numbers + self.dates + self.booleans) < self.votes()
    }

    /// Whether further cells are not worth counting: the column is ordinary text, or holds codes
    /// and integers, which have no notation to find.
    pub(crate) fn is_conclusive(&self) -> bool {
        let has_codes = self.codes > 0 || self.shows(CODE_LIKE);
        self.is_ordinary_text() || has_codes && self.dates == 0 && !self.shows(!CODE_LIKE)
    }

    pub(crate) fn has_local_dates(&self) -> bool {
        self.shows(LOCAL_DATE)
    }

    /// Whether it holds only JSON numbers, some of them integers that INT64 cannot hold.
    pub(crate) fn has_oversized_integers(&self) -> bool {
        self.shows(OVERSIZED) && self.odd_cells(ValueKind::Number) == 0
    }

    /// The order of day and month that the cells show.
    pub(crate) fn date_order(&self) -> Notation {
        match (self.shows(DAY_FIRST), self.shows(MONTH_FIRST)) {
            (true, true) => Notation::Mixed,
            (true, false) => Notation::DayFirst,
            (false, true) => Notation::MonthFirst,
            (false, false) => Notation::Open,
        }
    }

    /// The notation of one file's cells.
    pub(crate) fn notation(&self, kind: ValueKind, habit: Habit, options: &Options) -> Notation {
        match (kind, options.decimal, &options.date_format) {
            (ValueKind::Boolean, ..) => Notation::Open,
            (ValueKind::Date, _, Some(format)) => Notation::Pattern(format.clone()),
            (ValueKind::Date, ..) => self.date_order(),
            (ValueKind::Number, Some(mark), _) => Notation::Decimal(mark),
            (ValueKind::Number, ..) => match (self.shows(POINT), self.shows(COMMA), habit.mark) {
                (true, true, _) => Notation::Mixed,
                (true, false, _) => Notation::Decimal(Mark::Point),
                (false, true, _) if self.shows(OPEN_POINT) && !habit.suits_commas => {
                    Notation::Mixed
                }
                (false, true, _) => Notation::Decimal(Mark::Comma),
                _ if !self.shows(OPEN_POINT | OPEN_COMMA) => Notation::Open,
                (.., Some(mark)) => Notation::Decimal(mark),
                _ if self.shows(OPEN_COMMA) => Notation::Mixed,
                // `2.500` between semicolons proves nothing, so other files and nights decide.
                _ if habit.suits_commas => Notation::Open,
                _ => Notation::Decimal(Mark::Point),
            },
        }
    }

    /// Whether some cell could be two values in this notation.
    pub(crate) fn is_ambiguous(&self, kind: ValueKind, notation: &Notation) -> bool {
        match (kind, notation) {
            (ValueKind::Number, Notation::Mixed | Notation::Open) => {
                self.shows(OPEN_POINT | OPEN_COMMA)
            }
            (ValueKind::Date, Notation::Mixed) => true,
            (ValueKind::Date, Notation::Open) => self.shows(OPEN_ORDER | SHORT_YEAR),
            (ValueKind::Date, Notation::Pattern(_)) => self.shows(LOCAL_DATE),
            (ValueKind::Date, _) => self.shows(SHORT_YEAR),
            _ => false,
        }
    }
}

/// An impossible day such as `2025-02-30` is a bad date, and not a code.
fn starts_like_iso_date(cell: &[u8]) -> bool {
    match *cell {
        [a, b, c, d, b'-', e, f, b'-', g, h, ref rest @ ..] => {
            [a, b, c, d, e, f, g, h].iter().all(u8::is_ascii_digit)
                && matches!(rest, [] | [b' ' | b'T' | b't', ..])
        }
        _ => false,
    }
}

/// Whether a cell starts with letters that are not a month's name, as most ordinary text does.
fn starts_with_word(cell: &[u8]) -> bool {
    let letters = &cell[..cell.iter().take_while(|byte| byte.is_ascii_alphabetic()).count()];
    !letters.is_empty() && !std::str::from_utf8(letters).is_ok_and(|it| it.parse::<Month>().is_ok())
}

/// What a number shows of its column's notation, or `None` if the cell is no number.
fn number_signs(cell: &[u8]) -> Option<u16> {
    let is_plain = Numeral::parse(cell).is_some();
    if is_plain && (values::is_code(cell) || Numeral::parse_quantity(cell).is_none()) {
        return Some(CODE_LIKE);
    }
    let (has_point, has_comma) = (cell.contains(&b'.'), cell.contains(&b','));
    // The cells of a clean file need no second spelling.
    if is_plain && !cell.rchunks(4).next().is_some_and(|end| end.len() == 4 && end[0] == b'.') {
        return Some(if has_point { POINT } else { 0 });
    }
    let when = |holds: bool, sign: u16| if holds { sign } else { 0 };
    let by_point = is_plain || Mark::Point.plain(cell).is_some();
    match (by_point, Mark::Comma.plain(cell).is_some()) {
        (false, false) => None,
        (true, false) => Some(POINT),
        (false, true) => Some(COMMA),
        (true, true) => Some(
            when(has_point, OPEN_POINT)
                | when(has_comma, OPEN_COMMA)
                | when(!is_marked_number(cell), CODE_LIKE),
        ),
    }
}

/// The same for a number with an unusual sign or unusual digits.
fn unusual_number_signs(cell: &[u8]) -> Option<u16> {
    if cell.last().is_some_and(u8::is_ascii_alphanumeric) && cell.is_ascii() {
        return None;
    }
    number_signs(normalized(std::str::from_utf8(cell).ok()?)?.as_bytes())
}

/// What a date shows of its column's notation, or `None` if the cell is no date.
fn date_signs(cell: &[u8]) -> Option<u16> {
    let Some(date) = LocalDate::parse(std::str::from_utf8(cell).ok()?) else {
        // With a whole year, it is a day that the calendar lacks.
        let has_year = cell.windows(4).any(|part| part.iter().all(u8::is_ascii_digit));
        return is_local_date(cell).then_some(if has_year { 0 } else { SHORT_YEAR });
    };
    Some(match (date.day_first, date.month_first) {
        (Some(_), None) => DAY_FIRST,
        (None, _) => MONTH_FIRST,
        (one, other) if one == other => 0,
        _ => OPEN_ORDER,
    })
}
