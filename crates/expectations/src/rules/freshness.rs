use std::time::Duration;

use chrono::TimeDelta;
use tablegate_core::{Code, Error, Result};

use super::{Finding, Judge, Rule, rule};
use crate::bigquery::dates::from_local;
use crate::bigquery::value::Cells;
use crate::bigquery::{Kind, Value};
use crate::binder::Binder;
use crate::functions::library;

/// How far ahead a fast clock or another time zone can put a value.
const LEEWAY: TimeDelta = TimeDelta::days(1);

rule! {
    /// `freshness`: the newest value of a column is at most so old. A table with none fails.
    Freshness {
        /// A column of dates or timestamps, or a BigQuery expression.
        column: String,
        /// Such as `36h` or `2d`.
        max_age: String,
    }
}

impl Freshness {
    /// A timestamp's age is measured from the calendar's now; a date's in whole days from today.
    pub fn new(column: impl Into<String>, max_age: Duration) -> Self {
        Self::of(column.into(), humantime::format_duration(max_age).to_string())
    }

    fn max_age(&self) -> Result<TimeDelta> {
        let age = humantime::parse_duration(&self.max_age)
            .ok()
            .and_then(|age| TimeDelta::from_std(age).ok());
        age.ok_or_else(|| {
            Error::project(format!("`{}` is not a length of time", self.max_age))
                .with_help("write it as `90min`, `36h` or `2 days`")
                .about("max_age")
        })
    }
}

impl Rule for Freshness {
    fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
        let (column, max_age) = (binder.operand(&self.column)?, self.max_age()?);
        let values = match column.kind() {
            Kind::Text => library::CAST.sql(false, &[&column.sql], &["TIMESTAMP", binder.zone()]),
            kind if kind.has_date() => column.sql,
            _ => return Err(column.wrong_type("a date or a timestamp")),
        };
        let (newest, calendar) =
            (binder.measure(format!("max({values})")), binder.calendar.clone());
        Ok(Box::new(move |readings| {
            let cells = Cells::new(&readings.0[newest.0].to_array().ok()?).ok()?;
            let (age, shown) = match cells.reader()(0) {
                Value::Date(day) => (calendar.today - day, day.to_string()),
                Value::Datetime(at) => {
                    (calendar.now - from_local(at, calendar.zone), format!("{at:?}"))
                }
                Value::Timestamp(at) => (calendar.now - at, format!("{at:?}")),
                _ => return Some(Finding::new(1, 1)),
            };
            let warning = (age < -LEEWAY).then(|| {
                let why = "cannot tell how fresh the table is: its newest value lies in the future; \
                           leave such rows out with `where`";
                (Code::Unchecked, why.to_owned())
            });
            Some(Finding {
                warning,
                ..Finding::of((age > max_age).then_some(shown).into_iter(), 1)
            })
        }))
    }

    fn validate(&self) -> Result<()> {
        self.max_age().map(drop)
    }

    fn column(&self) -> Option<String> {
        Some(self.column.clone())
    }

    fn target_value(&self) -> Option<String> {
        Some(self.max_age.clone())
    }
}
