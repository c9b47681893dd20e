//! Dates as people write them.

use std::sync::Arc;

use chrono::format::{Item, Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, Month, NaiveDate, NaiveTime};
use serde::{Deserialize, Serialize};

/// A `strftime` pattern that holds a whole date.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct DateFormat {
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
    /// The pattern that the setting `date_format` gives, or else what the setting must be.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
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
        written.ok().and(format.plain(&example)).map(|_| format).ok_or(WANTED)
    }

    /// The cell in ISO 8601. A pattern for a date alone also takes a time of day after it,
    /// which it does not check.
    pub fn plain(&self, cell: &str) -> Option<String> {
        let mut parsed = Parsed::new();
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
        Some(plain)
    }
}

/// A date with a year of four digits, such as `25/03/2025`, `2025/03/14` or `14 Mar 2025`, and
/// perhaps a time after it.
#[derive(Debug, Clone, Copy)]
pub struct LocalDate<'a> {
    /// The day that it is if a number that could be either is the day of the month.
    pub day_first: Option<NaiveDate>,
    /// The day that it is if that number is the month.
    pub month_first: Option<NaiveDate>,
    time: &'a str,
}

impl<'a> LocalDate<'a> {
    /// `None` unless the cell is a day of the calendar in at least one order.
    pub fn parse(cell: &'a str) -> Option<Self> {
        const SEPARATORS: [char; 5] = ['/', '.', '-', ',', ' '];
        let mut rest = cell;
        let [a, b, c] = [(); 3].map(|()| {
            let (part, after) = rest.split_once(SEPARATORS).unwrap_or((rest, ""));
            rest = after.trim_start_matches(SEPARATORS);
            part
        });
        let digits = |part: &str, most: usize| {
            part.parse::<u32>().ok().filter(|_| part.len() <= most && !part.starts_with('+'))
        };
        let named = |part: &str| Some(part.parse::<Month>().ok()?.number_from_month());
        let date = |year: &str, month: Option<u32>, day: &str| {
            let year = digits(year, 4).filter(|year| *year >= 1000)?;
            NaiveDate::from_ymd_opt(year.cast_signed(), month?, digits(day, 2)?)
        };
        // Three numbers with only spaces between them are not a date.
        let numbered =
            |part: &str| digits(part, 2).filter(|_| cell[a.len()..].starts_with(['/', '.', '-']));
        let evident = date(a, numbered(b).or_else(|| named(b)), c)
            .or_else(|| date(c, named(b), a))
            .or_else(|| date(c, named(a), b));
        let day_first = evident.or_else(|| date(c, numbered(b), a));
        let month_first = evident.or_else(|| date(c, numbered(a), b));
        let is_date =
            day_first.or(month_first).is_some() && (rest.is_empty() || rest.contains(':'));
        is_date.then_some(Self { day_first, month_first, time: rest })
    }

    /// The day, if the order of day and month makes no difference.
    pub fn evident(&self) -> Option<NaiveDate> {
        match (self.day_first, self.month_first) {
            (Some(one), Some(other)) => (one == other).then_some(one),
            (one, other) => one.or(other),
        }
    }

    /// The cell in ISO 8601, given which day it is. A time in an unknown form is kept as it is.
    pub(super) fn on(&self, day: NaiveDate) -> String {
        const CLOCKS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];
        if self.time.is_empty() {
            return day.to_string();
        }
        match CLOCKS.iter().find_map(|clock| NaiveTime::parse_from_str(self.time, clock).ok()) {
            Some(time) => format!("{day} {time}"),
            None => format!("{day} {}", self.time),
        }
    }
}
