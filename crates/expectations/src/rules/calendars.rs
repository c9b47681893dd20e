//! Expectations on the days that a table has rows for.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Datelike, Days, Months, NaiveDate};
use serde::{Deserialize, Serialize};
use tablegate_core::{Code, Error, Result};

use super::counts::{Count, refuse_filter};
use super::{Finding, Judge, Rule, rule};
use crate::bigquery::dates::read_date;
use crate::bigquery::{Typed, Value, constant, parse};
use crate::binder::{Binder, Slot, about, all};
use crate::{Calendar, sql};

/// A date: `2025-01-31`, or a BigQuery expression such as `current_date - 30`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct Day(String);

impl From<NaiveDate> for Day {
    fn from(date: NaiveDate) -> Self {
        Self(date.to_string())
    }
}

impl From<&str> for Day {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl Day {
    fn fixed(&self) -> Option<NaiveDate> {
        let (date, rest) = read_date(self.0.trim())?;
        (rest.is_empty() && (1..=9999).contains(&date.year())).then_some(date)
    }

    pub(super) fn on(&self, calendar: &Calendar) -> Result<NaiveDate> {
        if let Some(date) = self.fixed() {
            return Ok(date);
        }
        let value =
            parse::expression(&self.0).and_then(|expression| constant(&expression, calendar));
        let date = match value {
            Err(error) if self.0.contains('(') => return Err(about(error, &self.0)),
            value => value.ok().and_then(|value| date_of(value, calendar)),
        };
        date.ok_or_else(|| {
            Error::project(format!("`{}` is not a date", self.0))
                .with_help("write YYYY-MM-DD")
                .about(&self.0)
        })
    }

    pub(super) fn validate(&self) -> Result<()> {
        let any_day = DateTime::UNIX_EPOCH;
        self.on(&Calendar::new(any_day, any_day.date_naive(), chrono_tz::UTC)).map(drop)
    }
}

pub(crate) fn date_of(value: Value<'_>, calendar: &Calendar) -> Option<NaiveDate> {
    match Typed::from(value).cast("DATE", false, calendar.zone.name()).ok()?.constant? {
        Value::Date(date) => Some(date),
        _ => None,
    }
}

/// Measures the rows of each day from `first` to `last`.
fn rows_by_day(
    binder: &mut Binder<'_>,
    column: &str,
    first: NaiveDate,
    last: NaiveDate,
) -> Result<Slot> {
    let date = binder.operand(column)?.date(binder.zone())?;
    let [first, last] = [first, last].map(|day| sql::text(&day.to_string()));
    Ok(binder.measure(format!("tg_rows_by_day({date}, DATE {first}, DATE {last})")))
}

/// The day on which a calendar expects rows for the nth time.
type Step = fn(NaiveDate, u32) -> Option<NaiveDate>;

struct Schedule {
    first: NaiveDate,
    last: NaiveDate,
    step: Step,
    exceptions: BTreeSet<NaiveDate>,
    minimum: u64,
}

impl Schedule {
    fn judge(&self, counts: &[u64]) -> Finding {
        let due =
            (0..).map_while(|nth| (self.step)(self.first, nth).filter(|day| *day <= self.last));
        let mut due = due.peekable();
        let days = self.first.iter_days().take_while(|day| *day <= self.last);
        let rows = counts.iter().copied().chain(std::iter::repeat(0));
        let days = days.zip(rows).map(|(day, rows)| (day, rows, due.next_if_eq(&day).is_some()));
        let checked = days
            .filter(|(day, rows, is_due)| (*is_due || *rows > 0) && !self.exceptions.contains(day));
        let checked: Vec<_> = checked.collect();
        let rejected =
            checked.iter().filter(|(_, rows, is_due)| !is_due || *rows < self.minimum.max(1));
        Finding::of(rejected.map(|(day, ..)| day.to_string()), checked.len())
            .or_warn(Code::Unchecked, "had no day to check")
    }
}

macro_rules! calendar {
    ($(#[$doc:meta])* $name:ident, $step:expr) => {
        rule! {
            $(#[$doc])*
            $name {
                /// A column of dates or timestamps, or a BigQuery expression.
                column: String,
                /// The first day: `2025-01-31`, or such as `current_date - 30`.
                start_date: Day,
                /// The last day, in place of today.
                #[serde(default, skip_serializing_if = "Option::is_none")]
                end_date: Option<Day>,
                /// Days that are not checked.
                #[serde(default, skip_serializing_if = "Vec::is_empty")]
                exception: Vec<Day>,
                /// The fewest rows that a day may have. The default is 1.
                #[serde(default, skip_serializing_if = "Option::is_none")]
                minimum: Option<Count>,
            }
        }

        impl $name {
            /// Checks from `start_date` to today, both included.
            pub fn new(column: impl Into<String>, start_date: impl Into<Day>) -> Self {
                Self::of(column.into(), start_date.into(), None, Vec::new(), None)
            }

            /// Checks up to this day in place of today.
            #[must_use]
            pub fn end_date(mut self, day: impl Into<Day>) -> Self {
                self.end_date = Some(day.into());
                self
            }

            /// Leaves these days unchecked.
            #[must_use]
            pub fn exception(mut self, days: impl IntoIterator<Item = impl Into<Day>>) -> Self {
                self.exception.extend(days.into_iter().map(Into::into));
                self
            }

            /// Rejects a day with fewer rows than this. A day with none is always rejected.
            #[must_use]
            pub fn minimum(mut self, rows: u64) -> Self {
                self.minimum = Some(Count(rows));
                self
            }
        }

        impl Rule for $name {
            fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
                let calendar = binder.calendar;
                let schedule = Schedule {
                    first: self.start_date.on(calendar)?,
                    last: self.end_date.as_ref().map_or(Ok(calendar.today), |day| day.on(calendar))?,
                    step: $step,
                    exceptions: self.exception.iter().map(|day| day.on(calendar)).collect::<Result<_>>()?,
                    minimum: self.minimum.map_or(1, |minimum| minimum.0),
                };
                compile(binder, &self.column, schedule)
            }

            fn validate(&self) -> Result<()> {
                validate(&self.start_date, self.end_date.as_ref(), &self.exception)
            }

            fn column(&self) -> Option<String> {
                Some(self.column.clone())
            }

            fn target_value(&self) -> Option<String> {
                self.minimum.map(|minimum| minimum.0.to_string())
            }
        }
    };
}

fn compile(binder: &mut Binder<'_>, column: &str, schedule: Schedule) -> Result<Judge> {
    (binder.result.start_date, binder.result.end_date) =
        (Some(schedule.first), Some(schedule.last));
    let counts = rows_by_day(binder, column, schedule.first, schedule.last)?;
    Ok(Box::new(move |readings| Some(schedule.judge(&readings.counts(counts)?))))
}

fn validate(start: &Day, end: Option<&Day>, exceptions: &[Day]) -> Result<()> {
    all([start].into_iter().chain(end).chain(exceptions).map(Day::validate))?;
    match start.fixed().zip(end.and_then(Day::fixed)) {
        Some((start, end)) if start > end => {
            Err(Error::project(format!("`end_date` {end} is before `start_date` {start}"))
                .about("end_date"))
        }
        _ => Ok(()),
    }
}

calendar! {
    /// `everyday_since`: every day has rows.
    EveryDaySince, |first, nth| first.checked_add_days(Days::new(nth.into()))
}

calendar! {
    /// `everyweek_since`: every seventh day has rows, and no other day has.
    EveryWeekSince, |first, nth| first.checked_add_days(Days::new(7 * u64::from(nth)))
}

calendar! {
    /// `everymonth_since`: the same day of every month has rows, and no other day has. A month
    /// that is too short for that day has them on its last.
    EveryMonthSince, |first, nth| first.checked_add_months(Months::new(nth))
}

rule! {
    /// `everyday_increasing_since`: the table's row count never drops from one day to the next.
    #[cfg_attr(feature = "schemars", schemars(transform = crate::json_schema::alias("start_date", "value")))]
    EveryDayIncreasingSince {
        /// The first day: `2025-01-31`, or such as `current_date - 30`.
        #[serde(alias = "value")]
        start_date: Day,
        /// Compares the rows of the dates in this column, in place of earlier runs.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        column: Option<String>,
    }
}

impl EveryDayIncreasingSince {
    /// Compares each earlier day's last count in the [`History`](crate::History), then this run's.
    pub fn new(start_date: impl Into<Day>) -> Self {
        Self::of(start_date.into(), None)
    }

    /// Compares the rows of the successive dates in this column instead, up to today.
    #[must_use]
    pub fn column(mut self, column: impl Into<String>) -> Self {
        self.column = Some(column.into());
        self
    }
}

fn drops(counts: impl Iterator<Item = (NaiveDate, u64)>) -> Finding {
    let counts: Vec<_> = counts.collect();
    let drops = counts.windows(2).filter(|step| step[1].1 < step[0].1);
    let drops = drops.map(|step| format!("{} ({} rows after {})", step[1].0, step[1].1, step[0].1));
    Finding::of(drops, counts.len().saturating_sub(1)).or_warn(
        Code::NoHistory,
        "passed, but nothing was compared: there is no earlier day's count",
    )
}

impl Rule for EveryDayIncreasingSince {
    fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
        let (first, today) = (self.start_date.on(binder.calendar)?, binder.calendar.today);
        (binder.result.start_date, binder.result.end_date) = (Some(first), Some(today));
        if let Some(column) = &self.column {
            let counts = rows_by_day(binder, column, first, today)?;
            return Ok(Box::new(move |readings| {
                Some(drops(
                    first.iter_days().zip(readings.counts(counts)?).filter(|(_, rows)| *rows > 0),
                ))
            }));
        }
        let runs = binder.history.counts.get(binder.check.registered_name(&binder.check.table));
        let mut days = BTreeMap::new();
        days.extend(
            runs.into_iter().flatten().copied().filter(|(day, _)| (first..today).contains(day)),
        );
        let rows = binder.rows();
        Ok(Box::new(move |readings| {
            Some(drops(days.clone().into_iter().chain([(today, readings.count(rows)?)])))
        }))
    }

    fn validate(&self) -> Result<()> {
        if self.column.is_none() && self.filter.is_some() {
            let help = "give a date `column`, or check a table that holds only those rows";
            return Err(refuse_filter().with_help(help));
        }
        self.start_date.validate()
    }

    fn column(&self) -> Option<String> {
        self.column.clone()
    }

    fn needs_history(&self) -> bool {
        self.column.is_none()
    }
}
