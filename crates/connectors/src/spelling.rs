//! Numbers and dates as people write them, and their plain spelling.

use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use chrono::format::{Item, Parsed, StrftimeItems};
use chrono::{DateTime, Datelike};

use crate::decode::{Cells, Origin, decode};

/// What comes before a number's fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Mark {
    Point,
    Comma,
}

impl Mark {
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        match text {
            "." | "point" => Ok(Self::Point),
            "," | "comma" => Ok(Self::Comma),
            _ => Err("`point` or `comma`, or that character"),
        }
    }

    /// The number with a point and no thousands separators, if it is one that has this mark.
    pub(crate) fn plain(self, cell: &[u8]) -> Option<Vec<u8>> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let cell = std::str::from_utf8(cell).ok()?;
        let unsigned = cell.strip_prefix(['-', '+', '−']).unwrap_or(cell);
        let sign = cell[..cell.len() - unsigned.len()].replace('−', "-");
        let (digits, exponent) =
            unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
        let (whole, fraction) =
            digits.split_once(mark).map_or((digits, None), |(a, b)| (a, Some(b)));
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
        let separator =
            whole.chars().find(|c| [other, ' ', '\u{a0}', '\u{202f}', '\'', '’'].contains(c));
        let is_sound = separator.map_or(is_digits(whole), |separator| {
            let mut groups = whole.split(separator);
            groups.next().is_some_and(|it| is_digits(it) && it.len() <= 3 && !it.starts_with('0'))
                && groups.all(|group| is_digits(group) && group.len() == 3)
        });
        let has_sound_exponent =
            exponent.get(1..).is_none_or(|it| is_digits(it.strip_prefix(['-', '+']).unwrap_or(it)));
        (is_sound && fraction.is_none_or(is_digits) && has_sound_exponent).then(|| {
            let fraction = fraction.into_iter().flat_map(|it| ".".bytes().chain(it.bytes()));
            let whole = whole.bytes().filter(u8::is_ascii_digit);
            sign.bytes().chain(whole).chain(fraction).chain(exponent.bytes()).collect()
        })
    }
}

/// Whether a cell is a number by either mark, and not just digits and spaces as a code may be.
pub(crate) fn is_marked_number(cell: &[u8]) -> bool {
    cell.iter().any(|byte| b".,".contains(byte) || !byte.is_ascii())
        && !crate::values::is_code(cell)
        && [Mark::Point, Mark::Comma].iter().any(|mark| mark.plain(cell).is_some())
}

/// Whether a cell starts with a date such as `03/04/2025`, `3.4.25`, `2025/04/03` or `3 Apr 2025`.
pub(crate) fn is_local_date(cell: &[u8]) -> bool {
    let mut parts = cell.split(|byte| b"/.-, ".contains(byte)).filter(|part| !part.is_empty());
    let (Some(a), Some(b), Some(c)) = (parts.next(), parts.next(), parts.next()) else {
        return false;
    };
    let number = |part: &[u8]| std::str::from_utf8(part).ok()?.parse::<u16>().ok();
    let is_day = |part: &[u8]| part.len() <= 2 && matches!(number(part), Some(1..=31));
    let is_year = |part: &[u8]| matches!(number(part), Some(1900..=2199));
    let is_month =
        |part| std::str::from_utf8(part).is_ok_and(|it| it.parse::<chrono::Month>().is_ok());
    let separator = cell.get(a.len()).copied().unwrap_or_default();
    // `1.2.10` is more often a version than a date.
    let is_short_year =
        c.len() == 2 && number(c).is_some() && (separator == b'/' || a.len() + b.len() >= 4);
    let is_numeric = b"/.-".contains(&separator);
    let has_day_and_month =
        is_day(a) && (is_month(b) || is_numeric && is_day(b)) || is_month(a) && is_day(b);
    parts.next().is_none_or(|time| time.contains(&b':'))
        && (has_day_and_month && (is_year(c) || is_short_year)
            || is_numeric && separator != b'-' && is_year(a) && is_day(b) && is_day(c))
}

/// A `strftime` pattern that holds a whole date.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct DateFormat {
    items: Arc<[Item<'static>]>,
    pattern: Arc<str>,
}

impl TryFrom<String> for DateFormat {
    type Error = &'static str;

    fn try_from(pattern: String) -> Result<Self, Self::Error> {
        Self::parse(&pattern)
    }
}

impl From<DateFormat> for String {
    fn from(format: DateFormat) -> Self {
        format.pattern.to_string()
    }
}

impl DateFormat {
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        const WANTED: &str = "a pattern with a day, a month and a year, such as `%d/%m/%Y`";
        const LETTERS: [(&str, &str); 5] =
            [("YYYY", "%Y"), ("YY", "%y"), ("MMM", "%b"), ("MM", "%m"), ("DD", "%d")];
        let pattern = match text.contains('%') {
            true => text.to_owned(),
            false => {
                LETTERS.iter().fold(text.to_uppercase(), |it, (from, to)| it.replace(from, to))
            }
        };
        let items = StrftimeItems::new(&pattern).parse_to_owned().map_err(|_| WANTED)?;
        let format = Self { items: items.into(), pattern: pattern.into() };
        let mut example = String::new();
        let written =
            DateTime::UNIX_EPOCH.format_with_items(format.items.iter()).write_to(&mut example);
        written.ok().and(format.plain(example.as_bytes())).map(|_| format).ok_or(WANTED)
    }

    /// The cell in ISO 8601. A pattern for a date alone also takes a time of day after it.
    pub(crate) fn plain(&self, cell: &[u8]) -> Option<Vec<u8>> {
        let mut parsed = Parsed::new();
        let cell = std::str::from_utf8(cell).ok()?;
        let rest =
            chrono::format::parse_and_remainder(&mut parsed, cell, self.items.iter()).ok()?;
        // `%Y` would take the 25 of `03/04/25` for a year of the first century.
        let date = parsed.to_naive_date().ok().filter(|date| date.year() >= 1000)?;
        let plain = match (parsed.hour_mod_12(), rest.strip_prefix([' ', 'T'])) {
            (None, Some(time)) if time.find(':') == Some(1) => format!("{date} 0{time}"),
            (None, Some(time)) => format!("{date} {time}"),
            _ if !rest.is_empty() => return None,
            (None, None) => date.to_string(),
            (Some(_), _) => {
                let offset = parsed.to_fixed_offset().map(|offset| offset.to_string());
                format!("{date} {}{}", parsed.to_naive_time().ok()?, offset.unwrap_or_default())
            }
        };
        crate::values::Moment::timestamp(plain.as_bytes()).map(|_| plain.into_bytes())
    }
}

/// How one column of one file spells its values.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Spelling {
    #[default]
    Plain,
    Number(Mark),
    Date(DateFormat),
}

impl Spelling {
    /// A trimmed cell as the parsers of values know it.
    pub(crate) fn plain<'a>(&self, cell: &'a [u8]) -> Cow<'a, [u8]> {
        let plain = match self {
            Self::Plain => None,
            Self::Date(format) => format.plain(cell),
            // Among decimal commas, `1.5` must not pass for a number.
            Self::Number(Mark::Comma) if cell.contains(&b'.') => {
                Mark::Comma.plain(cell).or_else(|| {
                    let foreign = cell.iter().map(|&byte| if byte == b'.' { b',' } else { byte });
                    crate::values::Numeral::parse(cell).map(|_| foreign.collect())
                })
            }
            Self::Number(mark) => mark.plain(cell),
        };
        plain.map_or(Cow::Borrowed(cell), Cow::Owned)
    }

    /// As [`decode`], for cells in this spelling. Text stays as it is.
    #[inline]
    pub(crate) fn decode<'a>(
        &self,
        cells: impl Cells<'a>,
        data_type: &DataType,
        origin: Origin,
    ) -> Result<ArrayRef, usize> {
        if *self == Self::Plain || data_type.is_string() {
            return decode(cells, data_type, origin);
        }
        let plain: Vec<_> = cells.map(|cell| Some(self.plain(cell?.trim_ascii()))).collect();
        decode_all(&plain, data_type, origin)
    }
}

/// Keeps `decode` to one copy for all cells that were spelt anew.
pub(crate) fn decode_all(
    cells: &[Option<Cow<'_, [u8]>>],
    data_type: &DataType,
    origin: Origin,
) -> Result<ArrayRef, usize> {
    decode(cells.iter().map(Option::as_deref), data_type, origin)
}
