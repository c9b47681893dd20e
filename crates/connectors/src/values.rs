//! Reads one cell, already trimmed, as a value. Nothing here rounds unless it says so.

use arrow::datatypes::{ArrowNativeTypeOp, TimeUnit};
use chrono::{Datelike, NaiveDate};

/// Every decimal of this many digits survives a `f64`.
const FLOAT_DIGITS: usize = 15;
/// Up to here a `f64` holds every integer.
pub(crate) const MAX_FLOAT_INTEGER: u64 = 1 << 53;
/// With this many digits or more, `+` starts a telephone number.
const PHONE_DIGITS: usize = 7;
const DAY_SECONDS: i64 = 86_400;

#[inline]
pub(crate) fn boolean(cell: &[u8]) -> Option<bool> {
    // One comparison for both words, as a branch between them would be mispredicted.
    let is_true = cell.len() == 4;
    let ending = u32::from_le_bytes(*cell.last_chunk()?) | 0x2020_2020;
    let expected = u32::from_le_bytes(if is_true { *b"true" } else { *b"alse" });
    let starts_well = is_true | ((cell.len() == 5) & (cell[0] | 0x20 == b'f'));
    (starts_well & (ending == expected)).then_some(is_true)
}

/// A boolean as Postgres writes it. Only a declared type makes it one.
pub(crate) fn flag(cell: &[u8]) -> Option<bool> {
    match cell {
        b"t" | b"T" => Some(true),
        b"f" | b"F" => Some(false),
        _ => None,
    }
}

/// `7.0` as `7`, since pandas writes a column of integers so once it has a null. `7.000` stays as
/// it is, because it may be seven thousand.
pub(crate) fn without_zero_fraction(cell: &[u8]) -> &[u8] {
    let Some(point) = cell.iter().position(|&byte| byte == b'.') else { return cell };
    let (whole, zeros) = (&cell[..point], &cell[point + 1..]);
    let may_be_thousands =
        zeros.len() == 3 && matches!(signed(whole).1, [b'1'..=b'9', rest @ ..] if rest.len() < 3);
    let is_whole = !zeros.is_empty() && zeros.iter().all(|&byte| byte == b'0');
    if is_whole && !may_be_thousands { whole } else { cell }
}

/// The value of 1 to 8 digits.
#[inline]
fn short_digits(digits: &[u8]) -> Option<u64> {
    const ZEROS: u64 = 0x3030_3030_3030_3030;
    let (Some(head), Some(tail)) = (digits.first_chunk(), digits.last_chunk()) else {
        let step =
            |sum, digit: &u8| digit.is_ascii_digit().then(|| sum * 10 + u64::from(digit - b'0'));
        return digits.iter().try_fold(0, step);
    };
    // Two overlapping loads, padded with zeros to eight digits, need no branch on the length.
    let padding = 8 * (8 - digits.len());
    let word = u64::from(u32::from_le_bytes(*tail)) << 32
        | u64::from(u32::from_le_bytes(*head)) << padding
        | ZEROS & ((1 << padding) - 1);
    let values = word.wrapping_sub(ZEROS);
    if (values | word.wrapping_add(0x4646_4646_4646_4646)) & 0x8080_8080_8080_8080 != 0 {
        return None;
    }
    let pairs = (values * 10 + (values >> 8)) & 0x00ff_00ff_00ff_00ff;
    let quads = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((quads * 10_000 + (quads >> 32)) & 0xffff_ffff)
}

/// The value of 1 to 19 digits.
#[inline]
fn digits(digits: &[u8]) -> Option<u64> {
    match digits.len() {
        1..=8 => short_digits(digits),
        9..=19 => digits
            .rchunks(8)
            .rev()
            .try_fold(0, |sum, part| Some(sum * 100_000_000 + short_digits(part)?)),
        _ => None,
    }
}

#[inline]
fn signed(cell: &[u8]) -> (bool, &[u8]) {
    match cell {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, cell),
    }
}

/// Whether a cell is a code that would not be the same as a number: `00501`, `+4930123456`.
#[inline]
pub(crate) fn is_code(cell: &[u8]) -> bool {
    match cell {
        [b'+', rest @ ..] if rest.len() >= PHONE_DIGITS && rest.iter().all(u8::is_ascii_digit) => {
            true
        }
        _ => matches!(signed(cell).1, [b'0', b'0'..=b'9', ..]),
    }
}

#[inline]
pub(crate) fn integer(cell: &[u8]) -> Option<i64> {
    match signed(cell) {
        (true, rest) => 0_i64.checked_sub_unsigned(digits(rest)?),
        (false, rest) => digits(rest)?.try_into().ok(),
    }
}

/// The nearest float, unless that is infinite and the cell is not.
pub(crate) fn nearest_float<F: lexical_core::FromLexical + Into<f64>>(cell: &[u8]) -> Option<F> {
    let value: F = lexical_core::parse(cell).ok()?;
    (value.into().is_finite() || is_nan_or_infinity(cell)).then_some(value)
}

pub(crate) fn is_nan_or_infinity(cell: &[u8]) -> bool {
    let word = signed(cell).1;
    [&b"nan"[..], b"inf", b"infinity"].iter().any(|known| word.eq_ignore_ascii_case(known))
}

/// The float that gives back every digit of the cell.
#[inline]
pub(crate) fn exact_float(cell: &[u8]) -> Option<f64> {
    short_float(cell).or_else(|| long_float(cell))
}

/// A few digits over a power of ten: both are exact, so the quotient is correctly rounded.
#[inline]
fn short_float(cell: &[u8]) -> Option<f64> {
    const POWERS: [f64; FLOAT_DIGITS] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
    let (negative, rest) = signed(cell);
    if rest.len() > FLOAT_DIGITS || !rest.first()?.is_ascii_digit() {
        return None;
    }
    let (mut mantissa, mut point) = (0_i64, None);
    for (at, &byte) in rest.iter().enumerate() {
        match byte {
            b'0'..=b'9' => mantissa = mantissa * 10 + i64::from(byte - b'0'),
            b'.' if point.is_none() => point = Some(at),
            _ => return None,
        }
    }
    let value = mantissa as f64 / POWERS[point.map_or(0, |at| rest.len() - 1 - at)];
    Some(if negative { -value } else { value })
}

fn long_float(cell: &[u8]) -> Option<f64> {
    let value: f64 = nearest_float(cell)?;
    if !value.is_finite() {
        return Some(value);
    }
    let written = Numeral::parse(cell)?;
    let count = written.digit_count();
    let prints_as = |text: &[u8]| {
        Numeral::parse(text).is_some_and(|printed| {
            printed.power == written.power && printed.digits().eq(written.digits())
        })
    };
    let is_exact = if written.is_digit_string {
        integer(cell)?.unsigned_abs() <= MAX_FLOAT_INTEGER
    } else {
        // Programs print a float in the fewest digits that identify it, or in a fixed number.
        count == 0
            || count <= FLOAT_DIGITS && value.is_normal()
            || prints_as(lexical_core::write(value, &mut [0; lexical_core::BUFFER_SIZE]))
            || count < usize::from(u16::MAX)
                && prints_as(format!("{value:.*e}", count - 1).as_bytes())
    };
    is_exact.then_some(value)
}

/// A finite number as its significant digits and a power of ten.
pub(crate) struct Numeral<'a> {
    negative: bool,
    /// From before and after the point, with no zeros at the outer ends.
    parts: [&'a [u8]; 2],
    power: i64,
    is_digit_string: bool,
}

impl<'a> Numeral<'a> {
    pub(crate) fn parse(cell: &'a [u8]) -> Option<Self> {
        let leading =
            |text: &'a [u8]| text.split_at(text.iter().take_while(|b| b.is_ascii_digit()).count());
        let (negative, rest) = signed(cell);
        let (mut whole, rest) = leading(rest);
        let is_digit_string = rest.is_empty();
        let (mut fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), leading);
        let exponent = match rest {
            _ if whole.is_empty() && fraction.is_empty() => return None,
            [] => 0,
            [b'e' | b'E', exponent @ ..] => i32::try_from(integer(exponent)?).ok()?,
            _ => return None,
        };
        while let [rest @ .., b'0'] = fraction {
            fraction = rest;
        }
        let mut power = i64::from(exponent) - fraction.len() as i64;
        while let ([rest @ .., b'0'], []) = (whole, fraction) {
            (whole, power) = (rest, power + 1);
        }
        while let [b'0', rest @ ..] = whole {
            whole = rest;
        }
        while let ([], [b'0', rest @ ..]) = (whole, fraction) {
            fraction = rest;
        }
        let power = if whole.is_empty() && fraction.is_empty() { 0 } else { power };
        Some(Self { negative, parts: [whole, fraction], power, is_digit_string })
    }

    /// As [`parse`](Self::parse), but a digit string too long for an `i64` is an identifier.
    pub(crate) fn parse_quantity(cell: &'a [u8]) -> Option<Self> {
        Self::parse(cell).filter(|numeral| !numeral.is_digit_string || integer(cell).is_some())
    }

    fn digits(&self) -> impl Iterator<Item = &u8> {
        self.parts[0].iter().chain(self.parts[1])
    }

    fn digit_count(&self) -> usize {
        self.parts[0].len() + self.parts[1].len()
    }

    /// How many digits it needs before the point, and after.
    pub(crate) fn size(&self) -> (u64, u64) {
        let whole = self.digit_count() as i64 + self.power;
        (whole.max(0).unsigned_abs(), self.power.min(0).unsigned_abs())
    }

    /// The value in units of the last place of a decimal type.
    pub(crate) fn scaled<N: ArrowNativeTypeOp>(&self, precision: u8, scale: i8) -> Option<N> {
        if self.digit_count() == 0 {
            return Some(N::ZERO);
        }
        let zeros = usize::try_from(self.power + i64::from(scale)).ok()?;
        if self.digit_count() + zeros > usize::from(precision) {
            return None;
        }
        let digits = self.digits().map(|digit| digit - b'0').chain(std::iter::repeat_n(0, zeros));
        let step = |sum: N, digit| {
            sum.mul_wrapping(N::usize_as(10)).add_wrapping(N::usize_as(usize::from(digit)))
        };
        let value = digits.fold(N::ZERO, step);
        Some(if self.negative { value.neg_wrapping() } else { value })
    }
}

#[inline]
fn two_digits(tens: u8, ones: u8) -> Option<u32> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10).then(|| u32::from(tens) * 10 + u32::from(ones))
}

/// `YYYY-MM-DD`, as days since 1970.
#[inline]
pub(crate) fn date(cell: &[u8]) -> Option<i32> {
    const DAYS_BEFORE_1970: i32 = 719_163;
    let &[a, b, c, d, b'-', e, f, b'-', g, h] = cell else { return None };
    let year = two_digits(a, b)? * 100 + two_digits(c, d)?;
    let date = NaiveDate::from_ymd_opt(year as i32, two_digits(e, f)?, two_digits(g, h)?)?;
    Some(date.num_days_from_ce() - DAYS_BEFORE_1970)
}

/// A time since midnight, or since 1970 on the clock that it was written by.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub(crate) seconds: i64,
    nanos: i64,
    /// Seconds ahead of UTC.
    pub(crate) offset: Option<i64>,
}

impl Moment {
    /// `HH:MM`, then perhaps seconds, a fraction of one, and an offset.
    #[inline]
    pub(crate) fn time(cell: &[u8]) -> Option<Self> {
        let &[a, b, b':', c, d, ref after @ ..] = cell else { return None };
        let (mut seconds, mut nanos, mut rest) = (clock([a, b, c, d])?, 0, after);
        if let &[b':', a, b, ref after @ ..] = rest {
            seconds += i64::from(two_digits(a, b).filter(|&second| second < 60)?);
            rest = after;
            if let [b'.', after @ ..] = rest {
                let fraction;
                (fraction, rest) =
                    after.split_at(after.iter().take_while(|b| b.is_ascii_digit()).count());
                let (kept, finer) = fraction.split_at(fraction.len().min(9));
                nanos = digits(kept).filter(|_| finer.iter().all(|&digit| digit == b'0'))? as i64
                    * 10_i64.pow(9 - kept.len() as u32);
            }
        }
        let offset = match rest.trim_ascii_start() {
            [] => None,
            b"Z" | b"z" | b"UTC" => Some(0),
            [sign @ (b'+' | b'-'), rest @ ..] => {
                let size = match *rest {
                    [a, b] => clock([a, b, b'0', b'0'])?,
                    [a, b, c, d] | [a, b, b':', c, d] => clock([a, b, c, d])?,
                    _ => return None,
                };
                Some(if *sign == b'-' { -size } else { size })
            }
            _ => return None,
        };
        Some(Self { seconds, nanos, offset })
    }

    /// A date, which means its midnight, or a date and a time with `T` or a space between.
    #[inline]
    pub(crate) fn timestamp(cell: &[u8]) -> Option<Self> {
        let (day, rest) = cell.split_at_checked(10)?;
        let time = match rest {
            [] => Self { seconds: 0, nanos: 0, offset: None },
            [b'T' | b't' | b' ', time @ ..] => Self::time(time)?,
            _ => return None,
        };
        Some(Self { seconds: i64::from(date(day)?) * DAY_SECONDS + time.seconds, ..time })
    }

    /// The count of `unit`, in UTC if there is an offset. `None` if that cuts a fraction or overflows.
    #[inline]
    pub(crate) fn count(self, unit: TimeUnit) -> Option<i64> {
        let (per_second, fraction) = match unit {
            TimeUnit::Second => (1, 0),
            TimeUnit::Millisecond => (1_000, self.nanos / 1_000_000),
            TimeUnit::Microsecond => (1_000_000, self.nanos / 1_000),
            TimeUnit::Nanosecond => (1_000_000_000, self.nanos),
        };
        let whole = (self.seconds - self.offset.unwrap_or(0)).checked_mul(per_second)?;
        whole.checked_add(fraction).filter(|_| fraction * 1_000_000_000 == self.nanos * per_second)
    }
}

/// The seconds in `HHMM`.
#[inline]
fn clock([a, b, c, d]: [u8; 4]) -> Option<i64> {
    let (hours, minutes) = (two_digits(a, b)?, two_digits(c, d)?);
    (hours < 24 && minutes < 60).then(|| i64::from(hours * 3600 + minutes * 60))
}
