//! A line, with its bar and its trend, for each verdict column and each expectation.

use askama::Template;
use askama::filters::HtmlSafe;
use tablegate_core::{ExpectationResult, Report, Status, VerdictReport, grouped};

use super::CHARTED_RUNS;
use super::chart::tally;
use super::standing::{Standing, Visit};
use super::state::State;
use super::text::{moment, percent, share};

#[derive(Template)]
#[template(path = "check.html", whitespace = "minimize")]
pub(super) struct Check<'a> {
    pub(super) state: State,
    subject: &'a str,
    rule: String,
    outcome: String,
    /// Each class of the bar with the percentage at which it ends, in the order of painting.
    bar: Vec<(&'static str, f64)>,
    /// The share of rows that did not pass.
    pub(super) rate: Option<f64>,
    /// That share in recent runs, oldest first.
    trend: Vec<f64>,
    examples: &'a [String],
    note: Option<String>,
}

impl HtmlSafe for Check<'_> {}

/// The checks of a table, worst first.
pub(super) fn of_table<'a>(table: &Standing<'a>) -> Vec<Check<'a>> {
    let verdicts = table.gated().into_iter().flat_map(|gated| &gated.verdicts);
    let verdicts = verdicts.filter(|(_, verdict)| verdict.bin_counts.is_none());
    let verdicts = verdicts.map(|(name, verdict)| Check::of_verdict(name, verdict, table));
    let results = table.results.iter().map(|(run, result)| Check::of_result(run, result, table));
    let mut checks: Vec<_> = verdicts.chain(results).collect();
    let rate = |check: &Check<'_>| check.rate.unwrap_or(0.0);
    checks.sort_by(|a, b| a.state.cmp(&b.state).then(rate(b).total_cmp(&rate(a))));
    checks
}

/// The highest share of rows that any check did not pass.
pub(super) fn highest_rate(visit: &Visit<'_>) -> Option<f64> {
    let verdicts = visit.gated.into_iter().flat_map(|gated| gated.verdicts.values());
    let results = visit.results.iter().filter_map(|result| result_rate(result));
    verdicts.filter_map(verdict_rate).chain(results).reduce(f64::max)
}

fn verdict_rate(verdict: &VerdictReport) -> Option<f64> {
    let passed = verdict.passed.filter(|_| verdict.total > 0)?;
    Some(share(verdict.total.saturating_sub(passed), verdict.total))
}

fn result_rate(result: &ExpectationResult) -> Option<f64> {
    let (rejected, total) = result.rejected.zip(result.total).filter(|counts| *counts != (0, 0))?;
    Some(share(rejected, total))
}

/// A few rows in millions must still be seen, at either end of the bar.
fn length(share: f64) -> f64 {
    if share == 0.0 || share == 1.0 { 100.0 * share } else { (100.0 * share).clamp(1.5, 98.5) }
}

fn trend(table: &Standing<'_>, rate: impl Fn(&Visit<'_>) -> Option<f64>) -> Vec<f64> {
    table.history.iter().take(CHARTED_RUNS).rev().filter_map(rate).collect()
}

impl<'a> Check<'a> {
    fn of_verdict(name: &str, verdict: &'a VerdictReport, table: &Standing<'a>) -> Self {
        let mut failures = table.gated().into_iter().flat_map(|gated| &gated.failures);
        let rate = verdict_rate(verdict);
        let state = match rate {
            None => State::NoChecks,
            Some(0.0) => State::Passed,
            _ if failures.any(|it| it.columns.contains(&verdict.column_name)) => State::Failed,
            _ => State::SomeRows,
        };
        let (nulls, nans) = (Some(verdict.nulls), Some(verdict.nans));
        let outcome = match tally([(verdict.failed, "failed"), (nulls, "null"), (nans, "NaN")]) {
            Some(counts) => counts,
            None if rate.is_none() => "no rows".into(),
            None => format!("all {} passed", grouped(verdict.total)),
        };
        let failed = share(verdict.failed.unwrap_or(0), verdict.total);
        let bar =
            rate.map(|rate| [("good", 100.0), ("out", length(rate)), ("bad", length(failed))]);
        Self {
            state,
            subject: &verdict.column_name,
            rule: format!("{} {}", verdict.classifier, verdict.settings),
            outcome,
            bar: bar.into_iter().flatten().collect(),
            rate,
            trend: trend(table, |visit| verdict_rate(visit.gated?.verdicts.get(name)?)),
            examples: &[],
            note: None,
        }
    }

    fn of_result(run: &Report, result: &'a ExpectationResult, table: &Standing<'a>) -> Self {
        let (state, rate) = (State::of_result(result), result_rate(result));
        let is_idle = result.status == Status::Passed && rate.is_none();
        let target = result.target_table.as_ref().map(|target| format!(" → {target}"));
        let dataset = result.dataset.as_ref().map(|dataset| format!(" in {dataset}"));
        let is_own = table.last().is_some_and(|last| std::ptr::eq(last.run, run));
        let when = (!is_own).then(|| format!("In the run of {}", moment(run)));
        let past_rate = |visit: &Visit<'_>| {
            let mut same = visit.results.iter().filter(|it| {
                (&it.name, &it.column, &it.target_table, &it.target_value)
                    == (&result.name, &result.column, &result.target_table, &result.target_value)
            });
            // Of two that look alike, neither is known to be this one.
            result_rate(same.next().filter(|_| same.next().is_none())?)
        };
        let class = if state == State::Warning { "warn" } else { "bad" };
        let bar = rate.map(|rate| [("good", 100.0), (class, length(rate))]);
        Self {
            state: if is_idle { State::NoChecks } else { state },
            subject: result.column.as_deref().unwrap_or_default(),
            rule: [Some(result.name.clone()), target, dataset].into_iter().flatten().collect(),
            outcome: if is_idle { "nothing to judge".into() } else { result.verdict() },
            bar: bar.into_iter().flatten().collect(),
            rate,
            trend: trend(table, past_rate),
            examples: &result.examples,
            note: result.error.clone().or(when).or_else(|| result.whereabouts()),
        }
    }

    /// The points of the trend in a box of 100 by 20, and its highest value, if it ever moved.
    fn line(&self) -> Option<(String, String)> {
        let peak = self.trend.iter().copied().fold(0.0, f64::max);
        let steps = self.trend.iter().any(|&rate| rate < peak).then(|| self.trend.len() - 1)?;
        let point = |(at, rate): (usize, &f64)| {
            format!("{},{:.0} ", 100 * at / steps, 19.0 - 18.0 * rate / peak)
        };
        Some((self.trend.iter().enumerate().map(point).collect(), percent(peak)))
    }
}
