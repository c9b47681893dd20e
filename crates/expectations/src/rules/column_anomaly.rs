//! A batch's columns against those of earlier batches.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{Datelike, NaiveDate};
use tablegate_anomaly::compare;
use tablegate_core::{Anomaly, Code, Error, Profile, Result};

use super::{Finding, Judge, Rule, rule};
use crate::binder::{Binder, Operand, Slot, all};
use crate::context::PastBatch;
use crate::functions::{EXAMPLES, profilers};
use crate::query::Aggregate;
use crate::{History, sql};

/// Once so many runs have been read that are older than its first batch, it is taken to be new.
const RUNS_WITHOUT_IT: usize = 20;

rule! {
    /// `column_anomaly`: the columns of a batch are like those of earlier batches, in their nulls,
    /// sizes, lengths, kinds of character and frequent values.
    ColumnAnomaly {
        /// A column of dates. The batch is then the rows of the logical date, and the table's earlier dates are its history. Without it, the batch is the rows that a run brings.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        by: Option<String>,
        /// The columns to watch. The default is all.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        columns: Vec<String>,
        /// Columns that are not watched.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        exclude: Vec<String>,
        /// How many of the latest batches are compared.
        #[serde(default = "defaults::window")]
        window: usize,
        /// With fewer earlier batches than this it passes with a warning.
        #[serde(default = "defaults::min_runs")]
        min_runs: usize,
        /// The share of ordinary batches that may fail, for the whole table: 0.01 is 1%.
        #[serde(default = "defaults::false_alarms")]
        false_alarms: f64,
    }
}

mod defaults {
    pub(super) fn window() -> usize {
        56
    }

    pub(super) fn min_runs() -> usize {
        14
    }

    pub(super) fn false_alarms() -> f64 {
        0.01
    }
}

impl Default for ColumnAnomaly {
    fn default() -> Self {
        Self::of(
            None,
            Vec::new(),
            Vec::new(),
            defaults::window(),
            defaults::min_runs(),
            defaults::false_alarms(),
        )
    }
}

impl ColumnAnomaly {
    /// Rejects each column that has an anomaly. Whole rows count as one more column.
    pub fn new() -> Self {
        Self::default()
    }

    /// Compares the rows of the logical date with those of earlier dates in this column.
    #[must_use]
    pub fn by(self, column: impl Into<String>) -> Self {
        Self { by: Some(column.into()), ..self }
    }

    /// Watches only these columns.
    #[must_use]
    pub fn columns(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { columns: columns.into_iter().map(Into::into).collect(), ..self }
    }

    /// Does not watch these columns.
    #[must_use]
    pub fn exclude(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { exclude: columns.into_iter().map(Into::into).collect(), ..self }
    }

    /// Compares this many of the latest batches, in place of 56.
    #[must_use]
    pub fn window(self, window: usize) -> Self {
        Self { window, ..self }
    }

    /// Judges once there are this many earlier batches, in place of 14.
    #[must_use]
    pub fn min_runs(self, min_runs: usize) -> Self {
        Self { min_runs, ..self }
    }

    /// Lets this share of ordinary batches fail, in place of 0.01.
    #[must_use]
    pub fn false_alarms(self, false_alarms: f64) -> Self {
        Self { false_alarms, ..self }
    }

    /// Whether its batches are runs, and not the dates of a column.
    pub fn is_by_run(&self) -> bool {
        self.by.is_none()
    }

    fn basis(&self) -> String {
        let by = self.by.as_ref().map_or_else(|| "run".to_owned(), |column| format!("by {column}"));
        by + &sql::filter(self.filter.as_deref())
    }

    /// What earlier runs recorded of it, up to this day and in the order of their days.
    fn recorded<'a>(
        &self,
        table: &str,
        history: &'a History,
        today: NaiveDate,
    ) -> Vec<&'a PastBatch> {
        let (basis, batches) = (self.basis(), history.batches.get(table).into_iter().flatten());
        let mut batches: Vec<_> =
            batches.filter(|it| it.profile.basis == basis && it.day <= today).collect();
        batches.sort_by_key(|it| it.day);
        batches
    }

    /// The batches of the runs that passed. A run and its reruns are one.
    fn norm<'a>(&self, table: &str, history: &'a History, today: NaiveDate) -> Vec<&'a PastBatch> {
        let mut batches = self.recorded(table, history, today);
        batches.retain(|it| it.passed && it.profile.rows > 0);
        if !history.additions.contains_key(table) || !self.is_by_run() {
            batches.reverse();
            batches.dedup_by_key(|it| (it.day, self.is_by_run().then_some(it.profile.rows)));
            batches.reverse();
        }
        batches
    }

    /// The day of the earliest run that it needs, unless that may be older than all of `history`.
    pub(crate) fn earliest_day(
        &self,
        table: &str,
        history: &History,
        today: NaiveDate,
    ) -> Option<NaiveDate> {
        let in_window =
            self.norm(table, history, today).iter().rev().nth(self.window).map(|it| it.day);
        let first = self.recorded(table, history, today).first().map_or(today, |it| it.day);
        in_window.or_else(|| {
            (history.counts.get(table)?.get(RUNS_WITHOUT_IT)?.0 < first).then_some(first)
        })
    }

    fn watched(&self, binder: &Binder<'_>) -> Result<Vec<Operand>> {
        let Binder { table, calendar, .. } = *binder;
        let operands =
            |names: &[String]| all(names.iter().map(|name| Operand::new(name, table, calendar)));
        let every = Vec::from_iter(table.schema.fields().iter().map(|field| field.name().clone()));
        let excluded = operands(&[&self.exclude, self.by.as_slice()].concat())?;
        let mut seen = BTreeSet::from_iter(excluded.into_iter().map(|it| it.label));
        let mut watched = operands(if self.columns.is_empty() { &every } else { &self.columns })?;
        watched.retain(|it| seen.insert(it.label.clone()));
        // Only a name tells which masked column a metric is of.
        let expression =
            watched.iter().find(|it| table.path(&it.label).is_ok_and(|path| path.is_none()));
        Error::all(
            expression.map(|it| {
                Error::project(format!("`{}` is not a column", it.label)).about(&it.label)
            }),
        )?;
        all(watched.iter().map(|it| it.check_single("`column_anomaly`")))?;
        if watched.is_empty() {
            return Err(
                Error::project("`column_anomaly` has no column left to watch").about("exclude")
            );
        }
        Ok(watched)
    }

    /// An aggregate that profiles today's batch and, with `by`, those of the window. With `by` there
    /// is also one that lists the dates of the rows under test.
    fn measure(
        &self,
        binder: &mut Binder<'_>,
        columns: &[Operand],
    ) -> Result<(Slot, Option<Slot>)> {
        let today = format!("DATE {}", sql::text(&binder.calendar.today.to_string()));
        let call = |day: &str| {
            format!(
                "tg_profile({day}, {})",
                Vec::from_iter(columns.iter().map(|it| it.sql.as_str())).join(", ")
            )
        };
        let Some(by) = &self.by else { return Ok((binder.measure(call(&today)), None)) };
        let by = Operand::new(by, binder.table, binder.calendar)?;
        by.check_single("`by`")?;
        let (day, whole) = (by.date(binder.zone())?, binder.tables.get(&binder.check.table)?);
        let until_today = sql::all(&Vec::from_iter(
            binder.filter.clone().into_iter().chain([format!("{day} <= {today}")]),
        ));
        let (table, days) = (whole.sql(), self.window.saturating_add(1).min(i32::MAX as usize));
        let latest = format!(
            "SELECT DISTINCT {day} AS tg_day FROM {table} WHERE {until_today} ORDER BY tg_day DESC LIMIT {days}"
        );
        let filter = format!("{until_today} AND {day} >= (SELECT min(tg_day) FROM ({latest}))");
        let profiles =
            Aggregate { filter: Some(filter), alone: true, ..Aggregate::new(whole, call(&day)) };
        let distinct = format!(
            "(SELECT DISTINCT {day} AS tg_day FROM {}{})",
            binder.table.sql(),
            sql::filter(binder.filter.as_deref())
        );
        let dates =
            Aggregate { table: distinct, ..Aggregate::new(whole, "array_agg(tg_day)".to_owned()) };
        Ok((binder.add(profiles), Some(binder.add(dates))))
    }

    /// Judges the logical date, and each earlier one that no run has passed as it is now.
    fn judge_dates(
        &self,
        by: &str,
        days: &BTreeMap<NaiveDate, Profile>,
        is_due: impl Fn(NaiveDate) -> bool,
    ) -> Finding {
        let (mut all, mut earlier) = (Finding::default(), Vec::new());
        for (&day, profile) in days {
            let is_today = days.last_key_value().is_some_and(|(last, _)| *last == day);
            let mut found = if is_today || is_due(day) {
                self.judge((day, profile), &earlier, false)
            } else {
                Finding::default()
            };
            if found.anomalies.is_empty() {
                earlier.push((day, profile));
            }
            for anomaly in found.anomalies.iter_mut().filter(|_| !is_today) {
                anomaly.segment.get_or_insert_default().insert(by.to_owned(), day.to_string());
                anomaly.history.clear();
            }
            all.anomalies.splice(0..0, found.anomalies);
            all.warning = found.warning.or(all.warning);
        }
        all
    }

    fn judge(
        &self,
        (today, profile): (NaiveDate, &Profile),
        earlier: &[(NaiveDate, &Profile)],
        is_repeat: bool,
    ) -> Finding {
        let earlier = &earlier[earlier.len().saturating_sub(self.window)..];
        let needs = self.min_runs;
        if earlier.len() < needs {
            return unjudged(format!(
                "could not judge this batch: it has {} of the {needs} earlier batches that it needs",
                earlier.len()
            ));
        }
        if profile.rows == 0 {
            let is_day_off = (today - earlier[0].0).num_days() >= 14
                && earlier.iter().all(|(day, _)| day.weekday() != today.weekday());
            return Finding {
                anomalies: Vec::from_iter((!is_repeat && !is_day_off).then(|| no_rows(earlier))),
                ..Finding::default()
            };
        }
        let found = compare((today, profile), earlier, needs, self.false_alarms);
        let why = format!(
            "could not judge `{}`, which fewer than {needs} earlier batches have",
            found.new_columns.join("`, `")
        );
        let finding = if found.new_columns.is_empty() { Finding::default() } else { unjudged(why) };
        Finding { anomalies: found.anomalies, ..finding }
    }
}

fn unjudged(why: String) -> Finding {
    Finding { warning: Some((Code::NoHistory, why)), ..Finding::default() }
}

fn no_rows(earlier: &[(NaiveDate, &Profile)]) -> Anomaly {
    let mut anomaly = Anomaly::default();
    anomaly.history = earlier.iter().map(|(day, it)| (*day, it.rows as f64)).collect();
    let counts = || anomaly.history.iter().map(|it| it.1);
    (anomaly.low, anomaly.high) = (counts().reduce(f64::min), counts().reduce(f64::max));
    (anomaly.metric, anomaly.value) = ("row_count".into(), Some(0.0));
    anomaly
}

impl Rule for ColumnAnomaly {
    fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
        let watched = self.watched(binder)?;
        let (profiles, dates) = self.measure(binder, &watched)?;
        let (history, today, table) = (
            binder.history,
            binder.calendar.today,
            binder.check.registered_name(&binder.check.table),
        );
        let mut norm: Vec<_> =
            self.norm(table, history, today).into_iter().rev().take(self.window).cloned().collect();
        norm.reverse();
        let is_repeat =
            history.additions.contains_key(table) && norm.last().is_some_and(|it| it.day == today);
        // The rows of an appended table's first run are its history.
        let are_rows_new = history.additions.get(table).is_some_and(|it| it.committed > 0);
        let recorded = self.recorded(table, history, today);
        let passed = recorded.iter().rfind(|it| it.passed).and_then(|it| it.day.succ_opt());
        let first_due = passed.or(recorded.first().map(|it| it.day)).unwrap_or(today);
        let (rule, is_replay, is_accepted) =
            (self.clone(), history.is_replay, history.accepted.contains(table));
        let (names, columns): (Vec<_>, Vec<_>) =
            watched.into_iter().map(|it| (it.label, it.columns)).unzip();
        Ok(Box::new(move |readings| {
            if is_replay {
                return Some(unjudged(
                    "could not judge this run: a replay is not like other runs".into(),
                ));
            }
            let mut days = BTreeMap::from_iter(
                profilers(&readings.0[profiles.0])?
                    .into_iter()
                    .map(|(day, it)| (day, it.profile(&names))),
            );
            days.entry(today).or_default().basis = rule.basis();
            let finding = match rule.by.as_ref().zip(dates) {
                None => rule.judge(
                    (today, &days[&today]),
                    &Vec::from_iter(norm.iter().map(|it| (it.day, &it.profile))),
                    is_repeat,
                ),
                Some((by, dates)) => {
                    let mut new = readings.dates(dates)?;
                    new.retain(|day| are_rows_new || day.is_none());
                    let mut finding = rule
                        .judge_dates(by, &days, |day| day >= first_due || new.contains(&Some(day)));
                    if new.iter().any(|day| day.is_none_or(|day| !days.contains_key(&day))) {
                        let why = format!(
                            "did not judge some rows, whose `{by}` is null, after the logical date or before its window"
                        );
                        finding.warning = Some((Code::Unchecked, why));
                    }
                    finding
                }
            };
            let profile = days.remove(&today)?;
            let at_fault =
                BTreeSet::from_iter(finding.anomalies.iter().map(|it| it.column.as_ref()));
            let read =
                names.iter().zip(&columns).filter(|(name, _)| at_fault.contains(&Some(name)));
            Some(Finding {
                rejected: if is_accepted { 0 } else { at_fault.len() as u64 },
                total: names.len() as u64 + 1,
                examples: finding.anomalies.iter().take(EXAMPLES).map(Anomaly::to_string).collect(),
                columns: read.flat_map(|(_, columns)| columns.clone()).collect(),
                profile: Some(profile),
                ..finding
            })
        }))
    }

    fn validate(&self) -> Result<()> {
        let faults = [
            (self.min_runs < 5, "min_runs", "must be at least 5"),
            (
                self.window < self.min_runs,
                "window",
                "must be at least `min_runs`, which is 14 unless set",
            ),
            (
                !(self.false_alarms > 0.0 && self.false_alarms < 1.0),
                "false_alarms",
                "must be above 0 and below 1: 0.01 is 1%",
            ),
        ];
        let faults = faults.into_iter().filter(|(is_wrong, ..)| *is_wrong);
        Error::all(faults.map(|(_, key, why)| Error::project(format!("`{key}` {why}")).about(key)))
    }

    fn needs_history(&self) -> bool {
        true
    }
}
