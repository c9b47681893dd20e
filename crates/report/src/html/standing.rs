//! Each table's latest result, out of runs that may each cover only some tables.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use tablegate_core::names::{Match, resolve};
use tablegate_core::{ExpectationResult, Outcome, Report, Status, TableReport, Warning};
use tablegate_metaflags::{Catalog, Kind, Object};

use super::state::State;
use super::text::anchor;

/// What one run says of one table.
pub(super) struct Visit<'a> {
    pub(super) run: &'a Report,
    pub(super) gated: Option<&'a TableReport>,
    pub(super) results: Vec<&'a ExpectationResult>,
    pub(super) warnings: Vec<&'a Warning>,
    pub(super) skipped: bool,
    /// The table whose operator wrote it, and the rows that it was sent.
    pub(super) derived: Option<(&'a str, u64)>,
}

pub(super) struct Standing<'a> {
    pub(super) name: String,
    pub(super) object: Option<Object<'a>>,
    /// The runs that covered it, newest first.
    pub(super) history: Vec<Visit<'a>>,
    /// The position in `history` of the last run that got as far as the table.
    reached: usize,
    /// The latest result of each of its expectations.
    pub(super) results: Vec<(&'a Report, &'a ExpectationResult)>,
    /// A later run that stopped on an error, and that may have been meant to cover it.
    pub(super) stopped: Option<&'a Report>,
    pub(super) is_stale: bool,
    pub(super) state: State,
}

pub(super) struct Standings<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) latest: Option<&'a Report>,
    tables: BTreeMap<String, Standing<'a>>,
}

/// A name, with the section of the page that tells of it.
pub(super) struct Link<'a> {
    pub(super) name: &'a str,
    pub(super) owner: Option<&'a str>,
    pub(super) anchor: Option<String>,
}

impl<'a> Visit<'a> {
    fn new(run: &'a Report) -> Self {
        let (results, warnings) = (Vec::new(), Vec::new());
        Self { run, gated: None, results, warnings, skipped: false, derived: None }
    }

    /// Whether the run came to the table itself, and not just to an expectation that names it.
    fn reaches(&self) -> bool {
        self.gated.is_some() || self.skipped || self.derived.is_some()
    }

    pub(super) fn state(&self) -> State {
        self.state_with(self.results.iter().copied())
    }

    fn state_with(&self, results: impl Iterator<Item = &'a ExpectationResult>) -> State {
        let facts = [
            (self.gated.is_some_and(|it| !it.failures.is_empty()), State::Failed),
            (self.skipped, State::Skipped),
            (!self.warnings.is_empty(), State::Warning),
            (self.run.outcome != Outcome::Passed, State::HeldBack),
            (self.gated.is_some_and(|it| !it.verdicts.is_empty()), State::Passed),
        ];
        let states = facts.into_iter().filter_map(|(holds, state)| holds.then_some(state));
        states.chain(results.map(State::of_result)).min().unwrap_or(State::NoChecks)
    }
}

impl<'a> Standing<'a> {
    /// `visits` and `runs` are newest first. `runs` need only be those that erred or left tables stale.
    fn new(name: &str, mut visits: Vec<Visit<'a>>, runs: &[&'a Report], of: &'a Catalog) -> Self {
        let is_gated = visits.iter().any(Visit::reaches);
        let reached = visits.iter().position(Visit::reaches).unwrap_or(0);
        let (last, since) = (visits.get(reached), &visits[..visits.len().min(reached + 1)]);
        let results = latest_results(since);

        let is_later = |run: &&Report| last.is_some_and(|it| run.started_at > it.run.started_at);
        let mut later = runs.iter().copied().take_while(is_later);
        // A record does not say what its run was to cover, but it lists that run's expectations.
        let may_cover = |run: &Report| {
            results.is_empty() || since.iter().any(|visit| std::ptr::eq(visit.run, run))
        };
        let cut_short = last.filter(|it| !it.reaches() && it.state() == State::Skipped);
        let mut ends = later.clone().filter(|run| may_cover(run)).chain(cut_short.map(|it| it.run));
        let stopped = ends.find(|run| run.outcome == Outcome::Error);
        let is_stale = later.any(|run| run.stale.iter().any(|it| it == name));

        let own = last.map(|visit| visit.state_with(results.iter().map(|(_, result)| *result)));
        let doubts = [stopped.map(|_| State::NotChecked), is_stale.then_some(State::Stale)];
        let state = own.map_or(State::NotRun, |it| doubts.into_iter().flatten().fold(it, Ord::min));

        visits.retain(|it| it.reaches() || !is_gated || it.run.outcome == Outcome::Error);
        let reached = visits.iter().position(Visit::reaches).unwrap_or(0);
        let (name, object) = (name.to_owned(), of.get(name));
        Self { name, object, history: visits, reached, results, stopped, is_stale, state }
    }

    pub(super) fn last(&self) -> Option<&Visit<'a>> {
        self.history.get(self.reached)
    }

    pub(super) fn gated(&self) -> Option<&'a TableReport> {
        self.last()?.gated
    }

    pub(super) fn warnings(&self) -> &[&'a Warning] {
        self.last().map_or(&[], |visit| &visit.warnings)
    }

    pub(super) fn has_checks(&self) -> bool {
        !self.results.is_empty() || self.gated().is_some_and(|it| !it.verdicts.is_empty())
    }

    /// The table whose operator writes it.
    pub(super) fn parent(&self) -> Option<&'a str> {
        match self.last() {
            Some(visit) if visit.reaches() => Some(visit.derived?.0),
            _ => self.object?.owner_from().filter(|it| Some(*it) != self.object).map(Object::name),
        }
    }

    /// A derived table is told of with its parent, unless there is more to say.
    pub(super) fn is_shown(&self) -> bool {
        self.parent().is_none() || self.has_checks() || !self.warnings().is_empty()
    }
}

impl<'a> Standings<'a> {
    pub(super) fn new(runs: &'a [Report], catalog: &'a Catalog) -> Self {
        let declared = catalog.objects().filter(|it| is_table(*it)).map(Object::name);
        let declared: Vec<_> = declared.collect();
        let mut visits: BTreeMap<Cow<'_, str>, Vec<_>> =
            declared.iter().map(|&name| (name.into(), Vec::new())).collect();
        for run in runs.iter().rev() {
            for (name, visit) in visits_of(run, &declared, catalog) {
                visits.entry(name).or_default().push(visit);
            }
        }
        visits.retain(|name, _| !catalog.get(name).is_some_and(|it| is_table(it) && it.deleted()));

        let unsettling = |run: &&Report| run.outcome == Outcome::Error || !run.stale.is_empty();
        let unsettling: Vec<_> = runs.iter().rev().filter(unsettling).collect();
        let tables = visits.into_iter().map(|(name, visits)| {
            (name.to_string(), Standing::new(&name, visits, &unsettling, catalog))
        });
        Self { catalog, latest: runs.last(), tables: tables.collect() }
    }

    /// The tables that have a section, by name.
    pub(super) fn shown(&self) -> impl Iterator<Item = &Standing<'a>> {
        self.tables.values().filter(|table| table.is_shown())
    }

    pub(super) fn of(&self, object: Object<'_>) -> Option<&Standing<'a>> {
        self.tables.get(object.name()).filter(|_| is_table(object))
    }

    pub(super) fn link<'s>(&'s self, name: &'s str) -> Link<'s> {
        let table = self.tables.get(name);
        let parent = table.and_then(|table| self.tables.get(table.parent()?));
        let section = table.into_iter().chain(parent).find(|table| table.is_shown());
        let owner = self.catalog.get(name).and_then(Object::owner);
        Link { name, owner, anchor: section.map(|table| anchor(&table.name)) }
    }
}

/// A run of another table evaluates the expectations here that name that one, so the latest results
/// may be from several runs. They have no identity, and give way only to as many of the same title.
fn latest_results<'a>(newest_first: &[Visit<'a>]) -> Vec<(&'a Report, &'a ExpectationResult)> {
    let (mut results, mut listed, mut judged) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for visit in newest_first {
        let mut twins = BTreeMap::new();
        visit.results.iter().for_each(|it| *twins.entry(it.title()).or_insert(0) += 1);
        let key = |result: &ExpectationResult| (result.title(), twins[&result.title()]);
        // Being skipped does not mend a failure.
        let standing = visit.results.iter().filter(|result| match result.status {
            Status::Failed => !judged.contains(&key(result)),
            _ => !listed.contains(&key(result)),
        });
        results.splice(0..0, standing.map(|&result| (visit.run, result)));
        judged.extend(visit.results.iter().filter(|it| it.total.is_some()).map(|it| key(it)));
        listed.extend(twins);
    }
    results
}

fn is_table(object: Object<'_>) -> bool {
    matches!(object.kind(), Kind::Table | Kind::Featureset)
}

fn visits_of<'a>(
    run: &'a Report,
    declared: &[&'a str],
    catalog: &Catalog,
) -> BTreeMap<Cow<'a, str>, Visit<'a>> {
    let (mut visits, new) = (BTreeMap::<Cow<'_, str>, _>::new(), || Visit::new(run));
    for (name, gated) in &run.tables {
        visits.entry(name.into()).or_insert_with(new).gated = Some(gated);
        for derived in &gated.derived {
            visits.entry((&derived.table).into()).or_insert_with(new).derived =
                Some((name.as_str(), derived.rows));
        }
    }
    for name in &run.skipped {
        visits.entry(name.into()).or_insert_with(new).skipped = true;
    }
    for result in &run.expectations {
        // A script spells a table its own way, and may name one that is outside the project.
        let written = result.table.as_str();
        let name = match &result.dataset {
            None => written.into(),
            _ if visits.contains_key(written) || catalog.get(written).is_some() => written.into(),
            Some(dataset) => match resolve(written, declared.iter().copied()) {
                Match::One(at) => declared[at].into(),
                _ => format!("{dataset}.{written}").into(),
            },
        };
        visits.entry(name).or_insert_with(new).results.push(result);
    }
    for warning in &run.warnings {
        let visit = warning.table.as_deref().and_then(|table| visits.get_mut(table));
        visit.into_iter().for_each(|visit| visit.warnings.push(warning));
    }
    visits
}
