//! Run records and a catalog as one HTML page, which has no script and needs no network.
//!
//! ```
//! use tablegate_metaflags::Graph;
//!
//! let page = tablegate_report::html::page(&[], &Graph::new().resolve()?)?;
//! assert_eq!(page.headline, "No runs yet");
//! assert!(page.html.starts_with("<!doctype html>"));
//! # Ok::<(), tablegate_core::Error>(())
//! ```

mod band;
mod chart;
mod checks;
mod findings;
mod graph;
mod layout;
mod section;
mod standing;
mod state;
mod text;

use std::collections::BTreeMap;

use askama::Template;
use chart::{Bar, Chart};
use findings::Findings;
use graph::Lineage;
use section::Section;
use standing::Standings;
use state::State;
use tablegate_core::{Error, Outcome, Report, Result};
use tablegate_metaflags::Catalog;
use text::{counted, moment};

/// How many of the latest runs a chart shows.
const CHARTED_RUNS: usize = 60;
/// How many items of a list are in view before the reader asks for more.
const IN_VIEW: usize = 10;

/// The report.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// How things stand, such as `2 of 14 tables failed`.
    pub headline: String,
    /// The whole document.
    pub html: String,
}

impl Page {
    /// Puts the document in place of any file at `path`. A reader finds the old file or the new
    /// one, and never a part of either.
    pub fn save(&self, path: &std::path::Path) -> std::io::Result<()> {
        let mut staged = tablegate_runtime::AtomicFile::create(path)?;
        std::io::Write::write_all(staged.file(), self.html.as_bytes())?;
        staged.replace()
    }
}

/// Draws each table's latest result in `runs`, which are oldest first, with its history and the
/// lineage in `catalog`.
///
/// It masks nothing: samples are shown as the records hold them.
pub fn page(runs: &[Report], catalog: &Catalog) -> Result<Page> {
    let standings = Standings::new(runs, catalog);
    let findings = Findings::new(&standings);
    let lineage = Lineage::new(&standings, &findings);
    let mut sections: Vec<_> =
        standings.shown().map(|table| Section::new(table, &lineage)).collect();
    sections.sort_by_key(|section| section.table.state);
    let mut counts = BTreeMap::new();
    sections.iter().for_each(|section| *counts.entry(section.table.state).or_insert(0) += 1);

    let (state, headline) = headline(runs.last(), &counts, &findings);
    let document = Document {
        state,
        headline: &headline,
        latest: runs.last(),
        outcomes: outcomes(runs),
        counts,
        findings: &findings,
        sections,
        lineage: &lineage,
    };
    let html = document
        .render()
        .map_err(|cause| Error::compute(format!("cannot draw the report: {cause}")))?;
    Ok(Page { headline, html })
}

#[derive(Template)]
#[template(path = "page.html", whitespace = "minimize")]
struct Document<'a> {
    state: State,
    headline: &'a str,
    latest: Option<&'a Report>,
    outcomes: Option<Chart>,
    counts: BTreeMap<State, usize>,
    findings: &'a Findings<'a>,
    sections: Vec<Section<'a>>,
    lineage: &'a Lineage<'a>,
}

impl Document<'_> {
    const STYLE: &'static str = include_str!("../../templates/page.css");

    fn rules_not_checked(&self) -> String {
        counted(self.findings.not_checked, "rule")
    }

    fn is_open(&self, position: &usize, section: &Section<'_>) -> bool {
        let table = section.table;
        let is_brief = self.sections.len() <= IN_VIEW && table.has_checks();
        *position < IN_VIEW && (table.state <= State::Warning || is_brief)
    }
}

fn headline(
    latest: Option<&Report>,
    counts: &BTreeMap<State, usize>,
    findings: &Findings<'_>,
) -> (State, String) {
    let Some(latest) = latest else { return (State::NotRun, "No runs yet".into()) };
    let worst = counts.keys().next().copied().unwrap_or(State::NoChecks);
    let share = |states: &[State]| {
        let count: usize = states.iter().filter_map(|state| counts.get(state)).sum();
        format!("{count} of {}", counted(counts.values().sum::<usize>(), "table"))
    };
    let warnings = findings.warnings;
    match (latest.outcome, worst) {
        (Outcome::Error, _) => (State::Error, "The latest run stopped on an error".into()),
        (_, State::Error | State::Failed) => {
            (State::Failed, format!("{} failed", share(&[State::Error, State::Failed])))
        }
        (Outcome::Failed, _) => (State::Failed, "The latest run failed".into()),
        (_, State::Skipped | State::NotChecked | State::NotRun) => {
            let unchecked = share(&[State::Skipped, State::NotChecked, State::NotRun]);
            (State::Skipped, format!("{unchecked} went unchecked"))
        }
        (_, _) if findings.not_checked > 0 => {
            let rules = counted(findings.not_checked, "rule");
            (State::Warning, format!("Passed, with {rules} not checked"))
        }
        (_, _) if warnings > 0 => {
            (State::Warning, format!("Passed, with {}", counted(warnings, "warning")))
        }
        (_, State::HeldBack | State::Stale) => {
            (worst, format!("Passed, with {} out of date", share(&[State::HeldBack, State::Stale])))
        }
        _ if counts.contains_key(&State::Passed) => (State::Passed, "Passed".into()),
        _ => (State::NoChecks, "Passed, with no checks".into()),
    }
}

fn outcomes(runs: &[Report]) -> Option<Chart> {
    let shown = &runs[runs.len().saturating_sub(CHARTED_RUNS)..];
    let bar = |run| {
        let state = State::of_run(run);
        Bar::new(Some(state.height()), state, format!("{}: {}", moment(run), ending(run)))
    };
    let failed = shown.iter().filter(|run| run.outcome != Outcome::Passed).count();
    let note = format!("{failed} did not pass");
    let bars = shown.iter().map(bar).collect();
    let chart = Chart::over_runs("Outcomes", note, shown.iter().collect(), runs.len(), bars)?;
    Some(chart.low())
}

fn ending(run: &Report) -> String {
    match (run.outcome, run.version) {
        (_, Some(version)) => format!("committed version {version}"),
        (Outcome::Passed, None) => "passed with nothing new".into(),
        (Outcome::Failed, None) => "failed and committed nothing".into(),
        (Outcome::Error, None) => "stopped on an error and committed nothing".into(),
    }
}
