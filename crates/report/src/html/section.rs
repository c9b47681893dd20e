//! All that the page says of one table.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use askama::filters::HtmlSafe;
use tablegate_core::{Failure, Outcome, grouped};
use tablegate_metaflags::Object;

use super::CHARTED_RUNS;
use super::band::BandChart;
use super::chart::{Bar, Chart};
use super::checks::{self, Check, highest_rate};
use super::findings::worded;
use super::graph::Lineage;
use super::standing::{Link, Standing, Visit};
use super::state::State;
use super::text::{anchor, counted, moment, percent};

const MOST_SAMPLE_COLUMNS: usize = 24;
const MOST_HISTOGRAMS: usize = 48;
const RUNS_IN_STRIP: usize = 20;

#[derive(Template)]
#[template(path = "section.html", whitespace = "minimize")]
pub(super) struct Section<'a> {
    pub(super) table: &'a Standing<'a>,
    checks: Vec<Check<'a>>,
    bands: Vec<BandChart>,
    histograms: Vec<Chart>,
    undrawn: usize,
    history: Vec<Chart>,
    upstream: Vec<Link<'a>>,
    downstream: Vec<Link<'a>>,
}

impl HtmlSafe for Section<'_> {}

impl<'a> Section<'a> {
    pub(super) fn new(table: &'a Standing<'a>, lineage: &Lineage<'a>) -> Self {
        let verdicts = table.gated().into_iter().flat_map(|gated| gated.verdicts.values());
        let mut binned = verdicts.filter(|verdict| verdict.bin_counts.is_some());
        let histograms = binned.by_ref().take(MOST_HISTOGRAMS).filter_map(Chart::histogram);
        let (upstream, downstream) = lineage.neighbours(table);
        let rows = |visit: &Visit<'_>| Some(visit.gated?.rows_in as f64);
        let history = [
            over_runs(table, "Rows", rows, |rows| grouped(rows as u64)),
            over_runs(table, "Highest failure rate", highest_rate, percent)
                .map(|it| it.at_least(0.05)),
        ];
        Self {
            table,
            checks: checks::of_table(table),
            bands: table
                .results
                .iter()
                .flat_map(|(run, result)| {
                    result.anomalies.iter().filter_map(|it| BandChart::new(it, run.today))
                })
                .collect(),
            histograms: histograms.collect(),
            undrawn: binned.count(),
            history: history.into_iter().flatten().collect(),
            upstream,
            downstream,
        }
    }

    /// Its rows and its worst check, in a few words.
    fn gist(&self) -> String {
        let rows = self.table.gated().map(|gated| counted(gated.rows_in, "row"));
        let rate = self.checks.iter().filter_map(|check| check.rate).fold(0.0, f64::max);
        let rate = (rate > 0.0).then(|| format!("worst check {}", percent(rate)));
        rows.into_iter().chain(rate).collect::<Vec<_>>().join(" · ")
    }

    /// Where the rows went, unless they are simply the table.
    fn flow(&self) -> Vec<(String, String)> {
        let Some((last, gated)) = self.table.last().zip(self.table.gated()) else { return vec![] };
        let held = last.run.row_counts.get(&self.table.name).filter(|&&it| it != gated.rows_out);
        let counts = [
            Some((gated.rows_in, "in".to_owned())),
            (gated.rows_out != gated.rows_in).then(|| (gated.rows_out, "kept".into())),
        ];
        let routed = gated.derived.iter().filter(|derived| derived.operator != "summary");
        let routed = routed.map(|derived| (derived.rows, format!("→ {}", derived.table)));
        let held = held.map(|&rows| (rows, "in the table".into()));
        let all = counts.into_iter().flatten().chain(routed).chain(held);
        let flow: Vec<_> = all.map(|(rows, place)| (grouped(rows), place)).collect();
        if flow.len() > 1 { flow } else { Vec::new() }
    }

    /// What a reader must know before trusting the counts.
    fn notes(&self) -> Vec<(State, String)> {
        let (table, last) = (self.table, self.table.last());
        let stopped = table.stopped.map(|run| {
            format!(
                "The run of {} stopped on an error, and none has reached it since.",
                moment(run)
            )
        });
        let note = |holds: bool, text: &str| holds.then(|| text.to_owned());
        let is_skipped = last.is_some_and(|it| it.skipped);
        let is_held =
            last.is_some_and(|it| it.gated.is_some() && it.run.outcome != Outcome::Passed);
        let notes = [
            (State::NotRun, note(last.is_none(), "No run has reached it.")),
            (State::Skipped, note(is_skipped, "It was not computed, because an input failed.")),
            (State::NotChecked, stopped),
            (
                State::HeldBack,
                note(is_held, "The run committed nothing, so readers see no change."),
            ),
            (State::Stale, note(table.is_stale, "A table that it reads has changed since.")),
        ];
        notes.into_iter().filter_map(|(state, note)| Some((state, note?))).collect()
    }

    fn failures(&self) -> &'a [Failure] {
        self.table.gated().map_or(&[], |gated| &gated.failures)
    }

    /// The positions of the columns of a sample to show: those at fault, and then the first.
    fn sampled(failure: &Failure) -> Vec<(usize, bool)> {
        let at_fault: BTreeSet<_> = failure.columns.iter().collect();
        let columns = failure.sample.columns.iter().map(|column| at_fault.contains(column));
        let mut columns: Vec<_> = columns.enumerate().collect();
        columns.sort_by_key(|(_, at_fault)| !at_fault);
        columns.truncate(MOST_SAMPLE_COLUMNS);
        columns
    }

    /// Each tag that only some of its columns have, with those.
    fn column_tags(&self) -> BTreeMap<&'a str, Vec<&'a str>> {
        let mut tags = BTreeMap::<_, Vec<_>>::new();
        for column in self.table.object.into_iter().flat_map(Object::children) {
            for tag in column.tags().into_iter().filter(|tag| !column.top().has_tag(tag)) {
                tags.entry(tag).or_default().push(column.own_name());
            }
        }
        tags
    }

    /// For its latest runs, which end at the right: the left edge, the height and the state.
    fn strip(&self) -> impl Iterator<Item = (usize, f64, State)> {
        let states = self.table.history.iter().map(Visit::state);
        let places = (0..RUNS_IN_STRIP).rev().map(|at| 5 * at);
        places.zip(states).map(|(x, state)| (x, (20.0 * state.height()).round(), state))
    }
}

fn over_runs(
    table: &Standing<'_>,
    title: &str,
    measure: impl Fn(&Visit<'_>) -> Option<f64>,
    word: impl Fn(f64) -> String,
) -> Option<Chart> {
    let visits = table.history.iter().take(CHARTED_RUNS).rev();
    let values: Vec<_> = visits.clone().map(measure).collect();
    let measured = || values.iter().flatten().copied();
    let (least, most) = (word(measured().reduce(f64::min)?), word(measured().reduce(f64::max)?));
    let note = if least == most { format!("always {most}") } else { format!("{least} to {most}") };
    let bars = visits.clone().zip(&values).map(|(visit, &value)| {
        let (said, state) = (value.map_or("not measured".into(), &word), visit.state());
        Bar::new(value, state, format!("{}: {said} ({})", moment(visit.run), state.label()))
    });
    let runs = visits.map(|visit| visit.run).collect();
    Chart::over_runs(title, note, runs, table.history.len(), bars.collect())
}
