//! Numbers as people write them.

use serde::{Deserialize, Serialize};

/// What comes before a number's fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl Mark {
    /// The mark that the setting `decimal` names, or else what the setting must be.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        match text {
            "." | "point" => Ok(Self::Point),
            "," | "comma" => Ok(Self::Comma),
            _ => Err("`point` or `comma`, or that character"),
        }
    }

    /// The number with a point and no thousands separators, if it is one that has this mark.
    pub fn plain(self, cell: &[u8]) -> Option<Vec<u8>> {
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

/// A cell with an ordinary sign and ordinary digits, if it has others: accounts write a negative
/// amount as `(5)` or `5-`, and East Asian keyboards type `５`.
pub fn normalized(cell: &str) -> Option<String> {
    const FULL_WIDTH: std::ops::RangeInclusive<char> = '（'..='９';
    let narrow = |c: char| match FULL_WIDTH.contains(&c) {
        true => char::from_u32(u32::from(c) - u32::from('（') + u32::from('(')).unwrap_or(c),
        false => c,
    };
    let bracketed = cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    match bracketed.or_else(|| cell.strip_suffix('-')) {
        Some(amount) => Some(format!("-{amount}")),
        None => {
            cell.contains(|c| FULL_WIDTH.contains(&c)).then(|| cell.chars().map(narrow).collect())
        }
    }
}
