//! A cell's value as text.

use calamine::{DataRef, ExcelDateTime};

use crate::spelling::Mark;
use crate::values::MAX_FLOAT_INTEGER;

pub(super) fn text(value: &DataRef<'_>, decimal: Option<Mark>) -> String {
    let number = |number: f64| {
        let number = as_shown(number);
        let is_short = number == 0.0 || (1e-9..=MAX_FLOAT_INTEGER as f64).contains(&number.abs());
        let text = if is_short { number.to_string() } else { format!("{number:e}") };
        if decimal == Some(Mark::Comma) { text.replace('.', ",") } else { text }
    };
    match value {
        DataRef::Empty => String::new(),
        DataRef::Int(value) => value.to_string(),
        DataRef::Float(value) => number(*value),
        DataRef::Bool(value) => value.to_string(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.clone()
        }
        DataRef::DateTime(value) => moment(value).unwrap_or_else(|| number(value.as_f64())),
        DataRef::Error(error) => error.to_string(),
    }
}

/// A fraction to the 15 digits that Excel shows. Further digits are left by binary arithmetic, as in
/// the 3.3000000000000003 of `=1.1*3`. An integer may be an identifier, and keeps all of its own.
fn as_shown(number: f64) -> f64 {
    if number.fract() == 0.0 || number.abs() >= 1e15 {
        return number;
    }
    format!("{number:.14e}").parse().unwrap_or(number)
}

/// A date, a date and time, or hours, minutes and seconds.
fn moment(value: &ExcelDateTime) -> Option<String> {
    /// The day after the year 9999.
    const LAST_DAY: f64 = 2_958_466.0;
    let days = Some(value.as_f64()).filter(|days| (0.0..LAST_DAY).contains(days))?;
    if value.is_duration() || days < 1.0 {
        let millis = value.as_duration()?.num_milliseconds();
        let (seconds, fraction) = (millis / 1000, millis % 1000);
        let clock = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
        return Some(if fraction == 0 { clock } else { format!("{clock}.{fraction:03}") });
    }
    Some(value.as_datetime()?.to_string().trim_end_matches(" 00:00:00").to_owned())
}

/// Whether a number format has places for digits, as `#,##0.00 EUR` has. The library takes the
/// letters of such a unit for those of a date.
pub(super) fn is_number_format(code: &str) -> bool {
    let (mut tokens, mut chars) = (String::new(), code.chars());
    while let Some(c) = chars.next() {
        match c {
            ';' => break,
            '"' => drop(chars.find(|&c| c == '"')),
            '[' => drop(chars.find(|&c| c == ']')),
            '\\' | '_' | '*' => drop(chars.next()),
            _ => tokens.push(c.to_ascii_lowercase()),
        }
    }
    // A time has zeros too, for the fraction of its seconds.
    let is_moment = ["yy", "dd", ":", "s.0", "s,0"].iter().any(|part| tokens.contains(part));
    tokens.contains(['#', '0']) && !is_moment
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_after_digits_makes_no_date() {
        for code in ["#,##0.00 EUR", "0 days", "USD #,##0", "0.0 m;[Red]-0.0 m"] {
            assert!(is_number_format(code), "{code}");
        }
        for code in ["d-mmm-yy", "mm:ss.0", "[$-409]d mmm", "d \"0\" m", "yyyy-mm-dd 00:00"] {
            assert_eq!(is_number_format(code), code == "{code}");
        }
    }
}
