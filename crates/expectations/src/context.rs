//! What expectations know besides the tables: the time, and earlier runs.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, NaiveDate, Utc};
use chrono_tz::Tz;
use datafusion::arrow::datatypes::SchemaRef;
use tablegate_core::Profile;

use crate::{Check, Expectation};

/// One "now" and one "today" for a whole run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Calendar {
    pub(crate) now: DateTime<Utc>,
    pub(crate) today: NaiveDate,
    pub(crate) zone: Tz,
}

impl Calendar {
    /// `freshness` and `CURRENT_TIMESTAMP` use `now`; calendars and `CURRENT_DATE` use `today`.
    /// `zone` gives a timestamp its date, and is the zone of a timestamp that has none.
    pub fn new(now: DateTime<Utc>, today: NaiveDate, zone: Tz) -> Self {
        Self { now, today, zone }
    }
}

/// What earlier runs committed, by the name under which each table is registered.
#[derive(Debug, Clone, Default)]
pub struct History {
    pub(crate) counts: HashMap<String, Vec<(NaiveDate, u64)>>,
    pub(crate) schemas: HashMap<String, SchemaRef>,
    pub(crate) additions: HashMap<String, Additions>,
    pub(crate) is_replay: bool,
    pub(crate) batches: HashMap<String, Vec<PastBatch>>,
    pub(crate) accepted: HashSet<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct PastBatch {
    pub(crate) day: NaiveDate,
    pub(crate) passed: bool,
    pub(crate) profile: Profile,
}

#[derive(Debug, Clone)]
pub(crate) struct Additions {
    pub(crate) committed: u64,
    pub(crate) runs: Vec<(NaiveDate, i64)>,
}

impl History {
    /// Sets the date and the table's row count of each committed run, oldest first.
    #[must_use]
    pub fn counts(mut self, table: impl Into<String>, counts: Vec<(NaiveDate, u64)>) -> Self {
        self.counts.insert(table.into(), counts);
        self
    }

    /// Says that the table is appended to, and held `committed` rows before this run. `runs` are
    /// the date of each committed run and the rows that the table gained by it, oldest first.
    #[must_use]
    pub fn additions(
        mut self,
        table: impl Into<String>,
        committed: u64,
        runs: Vec<(NaiveDate, i64)>,
    ) -> Self {
        self.additions.insert(table.into(), Additions { committed, runs });
        self
    }

    /// Adds the profile that `column_anomaly` took of a table in an earlier run. Add the oldest first.
    /// Only a batch that `passed` becomes part of the norm.
    #[must_use]
    pub fn batch(
        mut self,
        table: impl Into<String>,
        day: NaiveDate,
        profile: Profile,
        passed: bool,
    ) -> Self {
        self.batches.entry(table.into()).or_default().push(PastBatch { day, passed, profile });
        self
    }

    /// Says that any anomalies in the table's batch are a real change, so that it passes.
    #[must_use]
    pub fn accept(mut self, table: impl Into<String>) -> Self {
        self.accepted.insert(table.into());
        self
    }

    /// Says whether this run only releases quarantined rows, so that its size means nothing.
    #[must_use]
    pub fn replay(self, is_replay: bool) -> Self {
        Self { is_replay, ..self }
    }

    /// Sets the table's schema as it was last committed.
    #[must_use]
    pub fn schema(mut self, table: impl Into<String>, schema: SchemaRef) -> Self {
        self.schemas.insert(table.into(), schema);
        self
    }
}

/// The day of the earliest run that a check needs, unless that may be older than all of `history`.
pub fn earliest_day(check: &Check, history: &History, calendar: &Calendar) -> Option<NaiveDate> {
    match &check.expectation {
        Expectation::RowCountAnomaly(rule) => {
            rule.earliest_day(check.registered_name(&check.table), history, calendar)
        }
        Expectation::ColumnAnomaly(rule) => {
            rule.earliest_day(check.registered_name(&check.table), history, calendar.today)
        }
        Expectation::Schema(_) => Some(NaiveDate::MAX),
        _ => None,
    }
}
