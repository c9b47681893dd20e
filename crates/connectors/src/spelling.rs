//! Numbers and dates as people write them, and their plain spelling.

use std::borrow::Cow;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};
use tablegate_core::reading::Notation;
pub(crate) use tablegate_core::reading::{DateFormat, Mark};

use crate::decode::{Cells, Origin, decode};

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

/// The cell as `respell` writes it, if that is a valid date or time in ISO 8601.
pub(crate) fn iso_date(cell: &[u8], respell: impl Fn(&str) -> Option<String>) -> Option<Vec<u8>> {
    let plain = respell(std::str::from_utf8(cell).ok()?)?.into_bytes();
    crate::values::Moment::timestamp(&plain).map(|_| plain)
}

/// How one column of one file spells its values.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Spelling {
    #[default]
    Plain,
    Number(Mark),
    Date(Notation),
}

impl Spelling {
    /// A trimmed cell as the parsers of values know it.
    pub(crate) fn plain<'a>(&self, cell: &'a [u8]) -> Cow<'a, [u8]> {
        let plain = match self {
            Self::Plain => None,
            Self::Date(notation) => iso_date(cell, |cell| notation.date(cell)),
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
