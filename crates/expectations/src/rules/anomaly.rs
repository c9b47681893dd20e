//! A run's row count against those of recent runs.

use chrono::{Datelike, NaiveDate};
use tablegate_core::{Code, Error, Result, grouped};

use super::calendars::Day;
use super::counts::{Count, refuse_filter};
use super::{Finding, Judge, Rule, rule};
use crate::binder::Binder;
use crate::{Calendar, History};

/// Makes the median absolute deviation of normally distributed counts their standard deviation.
const MAD_TO_DEVIATION: f64 = 1.4826;

/// However wide the spread, a count fails if the smallest earlier count is over this many times it.
const DEEPEST_DROP: i64 = 4;

rule! {
    /// `row_count_anomaly`: the row count is near the median of recent runs. For a table that is
    /// appended to, the count is the rows that a run adds.
    RowCountAnomaly {
        /// How many of the latest runs are compared.
        #[serde(default = "defaults::window")]
        window: usize,
        /// With fewer runs than this it uses `expected`, or else passes with a warning.
        #[serde(default = "defaults::min_runs")]
        min_runs: usize,
        /// How far from the median the count may lie, in robust standard deviations.
        #[serde(default = "defaults::deviations")]
        deviations: f64,
        /// The fraction of the median by which the count may always differ: 0.1 is 10%.
        #[serde(default = "defaults::tolerance")]
        tolerance: f64,
        /// Compares only runs that fell on this run's day of the week.
        #[serde(default)]
        same_weekday: bool,
        /// Leaves out the runs before this day, as after a real change of level.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        start_date: Option<Day>,
        /// The count that stands for the median until there are `min_runs` runs.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        expected: Option<Count>,
    }
}

mod defaults {
    pub(super) fn window() -> usize {
        30
    }

    pub(super) fn min_runs() -> usize {
        5
    }

    pub(super) fn deviations() -> f64 {
        3.5
    }

    pub(super) fn tolerance() -> f64 {
        0.1
    }
}

impl Default for RowCountAnomaly {
    fn default() -> Self {
        use defaults::{deviations, min_runs, tolerance, window};
        Self::of(window(), min_runs(), deviations(), tolerance(), false, None, None)
    }
}

impl RowCountAnomaly {
    /// Rejects how far the count lies outside the range that recent runs allow.
    pub fn new() -> Self {
        Self::default()
    }

    /// Compares this many of the latest runs, in place of 30.
    #[must_use]
    pub fn window(self, window: usize) -> Self {
        Self { window, ..self }
    }

    /// Judges by earlier runs once there are this many, in place of 5.
    #[must_use]
    pub fn min_runs(self, min_runs: usize) -> Self {
        Self { min_runs, ..self }
    }

    /// Allows this many robust standard deviations from the median, in place of 3.5.
    #[must_use]
    pub fn deviations(self, deviations: f64) -> Self {
        Self { deviations, ..self }
    }

    /// Always allows this fraction of the median, in place of 0.1.
    #[must_use]
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Compares only runs that fell on this run's day of the week.
    #[must_use]
    pub fn same_weekday(self) -> Self {
        Self { same_weekday: true, ..self }
    }

    /// Leaves out the runs before this day.
    #[must_use]
    pub fn start_date(self, day: impl Into<Day>) -> Self {
        Self { start_date: Some(day.into()), ..self }
    }

    /// Lets this count stand for the median while there are too few runs.
    #[must_use]
    pub fn expected(self, rows: u64) -> Self {
        Self { expected: Some(Count(rows)), ..self }
    }

    /// The earlier runs that it may compare with.
    fn runs(&self, table: &str, history: &History, calendar: &Calendar) -> Result<Runs> {
        let (additions, today) = (history.additions.get(table), calendar.today);
        let mut runs = additions.map(|it| it.runs.clone()).unwrap_or_else(|| {
            let counts = history.counts.get(table).into_iter().flatten();
            counts.map(|&(day, rows)| (day, signed(rows))).collect()
        });
        let first = self.start_date.as_ref().map(|day| day.on(calendar)).transpose()?;
        runs.retain(|(day, _)| {
            (first.unwrap_or(NaiveDate::MIN)..=today).contains(day)
                && (!self.same_weekday || day.weekday() == today.weekday())
        });
        Ok(Runs::new(runs, today, additions.is_some()))
    }

    /// The day of the earliest run that it needs, unless that may be older than all of `history`.
    pub(crate) fn earliest_day(
        &self,
        table: &str,
        history: &History,
        calendar: &Calendar,
    ) -> Option<NaiveDate> {
        // The last run may be one that this run repeats, and the first may lack its own reruns.
        let runs = self.runs(table, history, calendar).ok()?.counts;
        let in_window = runs.len().checked_sub(self.window.saturating_add(2)).map(|at| runs[at].0);
        in_window.or_else(|| {
            let first = self.start_date.as_ref()?.on(calendar).ok()?;
            Some(history.counts.get(table)?.get(1)?.0).filter(|earliest| *earliest < first)
        })
    }

    fn judge(&self, count: i64, runs: &Runs) -> Finding {
        let earlier = runs.before(count);
        let recent = &earlier[earlier.len().saturating_sub(self.window)..];
        let (usual, basis) = match self.expected {
            _ if recent.len() >= self.min_runs => {
                let counts = recent.iter().map(|(_, count)| *count).collect();
                (counts, format!("the median of {}", counted(recent.len() as i64, "run")))
            }
            Some(Count(rows)) => (vec![signed(rows)], "`expected`".to_owned()),
            None => {
                let (has, needs) = (recent.len(), self.min_runs);
                let why = format!("it has {has} of the {needs} earlier runs that it needs");
                return unjudged(count, &why);
            }
        };
        let (median, low, high) = self.range(usual);
        let has_grown_today = earlier.last().is_some_and(|(day, _)| *day == runs.today);
        let is_repeat = runs.appends && count == 0 && has_grown_today;
        let rejected = if is_repeat { 0 } else { count.abs_diff(count.clamp(low, high)) };
        let example = format!(
            "{}{}, where {basis} is {} and {} to {} are allowed",
            counted(count, "row"),
            if runs.appends { " added" } else { "" },
            written(median),
            written(low),
            written(high),
        );
        Finding {
            examples: vec![example],
            target_value: Some(format!("[{low}, {high}]")),
            ..Finding::new(rejected, count.unsigned_abs())
        }
    }

    /// The median of some counts, and the least and the greatest count that they allow.
    fn range(&self, counts: Vec<i64>) -> (i64, i64, i64) {
        let centre = median(counts.clone());
        let spread = median(counts.iter().map(|count| signed(count.abs_diff(centre))).collect());
        let by_spread = self.deviations * MAD_TO_DEVIATION * spread as f64;
        let tolerated = (self.tolerance * (centre as f64).abs()).round() as i64;
        let reach = (by_spread.round() as i64).max(tolerated);
        // A wide spread reaches below zero, and would then allow a nearly empty run.
        let floor = counts.into_iter().min().filter(|least| *least >= 0).map(|least| {
            (least / DEEPEST_DROP).min(centre.saturating_sub(tolerated)).max(least.min(1))
        });
        let low = centre.saturating_sub(reach).max(floor.unwrap_or(i64::MIN));
        (centre, low, centre.saturating_add(reach))
    }
}

impl Rule for RowCountAnomaly {
    fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
        let (history, table) = (binder.history, binder.check.registered_name(&binder.check.table));
        let (runs, additions) =
            (self.runs(table, history, binder.calendar)?, history.additions.get(table));
        let (committed, is_replay) = (additions.map_or(0, |it| it.committed), history.is_replay);
        let (rule, rows) = (self.clone(), binder.rows());
        Ok(Box::new(move |readings| {
            let count = signed(readings.count(rows)?) - signed(committed);
            Some(match is_replay {
                true => unjudged(count, "a replay is not like other runs"),
                false => rule.judge(count, &runs),
            })
        }))
    }

    fn validate(&self) -> Result<()> {
        let faults = [
            (self.min_runs == 0, "min_runs", "must be at least 1"),
            (
                self.window < self.min_runs,
                "window",
                "must be at least `min_runs`, which is 5 unless set",
            ),
            (!(0.0..f64::INFINITY).contains(&self.deviations), "deviations", "must be 0 or more"),
            (
                !(0.0..=1.0).contains(&self.tolerance),
                "tolerance",
                "must be from 0 to 1: 0.1 is 10%",
            ),
        ];
        let faults = faults.into_iter().filter(|(is_wrong, ..)| *is_wrong);
        let faults =
            faults.map(|(_, key, why)| Error::project(format!("`{key}` {why}")).about(key));
        let filter = self.filter.is_some().then(refuse_filter);
        let start = self.start_date.as_ref().and_then(|day| day.validate().err());
        Error::all(faults.chain(filter).chain(start))
    }

    fn needs_history(&self) -> bool {
        true
    }
}

/// The date and the count of earlier runs, oldest first. A run and its reruns are one.
struct Runs {
    counts: Vec<(NaiveDate, i64)>,
    today: NaiveDate,
    appends: bool,
}

impl Runs {
    fn new(mut counts: Vec<(NaiveDate, i64)>, today: NaiveDate, appends: bool) -> Self {
        counts.dedup_by(|(day, count), (kept_day, kept)| {
            let is_idle = *count == 0 || *kept == 0;
            let is_rerun = day == kept_day && if appends { is_idle } else { count == kept };
            if is_rerun && *kept == 0 {
                *kept = *count;
            }
            is_rerun
        });
        Self { counts, today, appends }
    }

    /// All but the run that this one takes the place of, so that a rerun gets the same verdict.
    fn before(&self, count: i64) -> &[(NaiveDate, i64)] {
        let replaced = (self.today, if self.appends { 0 } else { count });
        self.counts.strip_suffix(&[replaced]).unwrap_or(&self.counts)
    }
}

fn unjudged(count: i64, why: &str) -> Finding {
    let warning = Some((Code::NoHistory, format!("could not judge this run: {why}")));
    Finding { warning, ..Finding::new(0, count.unsigned_abs()) }
}

/// `values` is not empty.
fn median(mut values: Vec<i64>) -> i64 {
    values.sort_unstable();
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

fn signed(count: u64) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

fn written(count: i64) -> String {
    format!("{}{}", if count < 0 { "-" } else { "" }, grouped(count.unsigned_abs()))
}

fn counted(count: i64, noun: &str) -> String {
    format!("{} {noun}{}", written(count), if count == 1 { "" } else { "s" })
}
