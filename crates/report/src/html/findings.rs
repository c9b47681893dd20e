//! What is wrong now, who owns it, and what it affects.

use std::collections::{BTreeMap, BTreeSet};

use tablegate_core::{Alert, Code, Report, Status, Warning};
use tablegate_metaflags::{Id, Object};

use super::standing::{Link, Standing, Standings};
use super::state::State;
use super::text::moment;

#[derive(Clone)]
pub(super) struct Finding<'a> {
    pub(super) state: State,
    pub(super) table: Option<&'a str>,
    pub(super) message: String,
    /// The columns at fault, where the message does not name them.
    pub(super) columns: &'a [String],
    pub(super) examples: &'a [String],
    /// When it was found, unless that was in the latest run.
    pub(super) when: Option<String>,
}

/// All that one owner has to look at.
#[derive(Default)]
pub(super) struct Docket<'a> {
    pub(super) owner: Option<&'a str>,
    pub(super) findings: Vec<Finding<'a>>,
    pub(super) affected: BTreeSet<&'a str>,
}

/// A run that ended in an error, and the tables that no run has reached since.
pub(super) struct Stop<'a> {
    pub(super) run: &'a Report,
    pub(super) unchecked: BTreeSet<&'a str>,
}

pub(super) struct Findings<'a> {
    standings: &'a Standings<'a>,
    pub(super) stops: Vec<Stop<'a>>,
    /// Worst first.
    pub(super) dockets: Vec<Docket<'a>>,
    /// The tables and subscribers that depend on what failed.
    pub(super) affected: BTreeSet<Id>,
    pub(super) warnings: usize,
    /// How many rules went unchecked in the latest run of their table.
    pub(super) not_checked: u64,
}

impl<'a> Findings<'a> {
    pub(super) fn new(standings: &'a Standings<'a>) -> Self {
        let (stops, dockets, affected) = (stops(standings), Vec::new(), BTreeSet::new());
        let current = standings.shown().flat_map(Standing::warnings).map(|&it| it.clone());
        let not_checked = Warning::rules_not_checked(&current.collect::<Vec<_>>());
        let mut all = Self { standings, stops, dockets, affected, warnings: 0, not_checked };
        standings.shown().for_each(|table| all.add_table(table));
        standings
            .shown()
            .filter(|it| it.state == State::Skipped)
            .for_each(|it| all.add_skipped(it));
        if let Some(run) = standings.latest {
            let told = standings.shown().flat_map(Standing::warnings);
            let told: BTreeSet<_> = told.map(|&warning| std::ptr::from_ref(warning)).collect();
            let untold = run.warnings.iter().filter(|&it| !told.contains(&std::ptr::from_ref(it)));
            untold.for_each(|warning| all.add_warning(run, warning));
        }
        all.dockets.iter_mut().for_each(|it| it.findings.sort_by_key(|finding| finding.state));
        all.dockets.sort_by_key(|it| (it.findings[0].state, it.owner.is_none(), it.owner));
        all
    }

    pub(super) fn link(&self, name: &'a str) -> Link<'a> {
        self.standings.link(name)
    }

    pub(super) fn links(&self, names: &BTreeSet<&'a str>) -> Vec<Link<'a>> {
        names.iter().map(|name| self.link(name)).collect()
    }

    fn add_table(&mut self, table: &'a Standing<'a>) {
        let (Some(last), name) = (table.last(), Some(&*table.name)) else { return };
        for failure in last.gated.iter().flat_map(|gated| &gated.failures) {
            let mut finding = self.finding(State::Failed, name, last.run, failure.message.clone());
            finding.columns = &failure.columns;
            self.add_failure(finding, last.run, &failure.columns);
        }
        for &(run, result) in &table.results {
            let message = format!("{} {}", result.title(), result.verdict());
            let mut finding = self.finding(State::of_result(result), name, run, message);
            finding.examples = &result.examples;
            match result.status {
                Status::Failed => self.add_failure(finding, run, &result.columns),
                Status::Error => self.add(finding, &result.columns),
                Status::Passed | Status::Skipped => {}
            }
        }
        last.warnings.iter().for_each(|warning| self.add_warning(last.run, warning));
    }

    /// A table that is listed under the failure that affects it needs no line of its own.
    fn add_skipped(&mut self, table: &'a Standing<'a>) {
        let is_listed = table.object.is_some_and(|object| self.affected.contains(&object.id()));
        let Some(last) = table.last().filter(|_| !is_listed) else { return };
        let why = match last.skipped {
            true => "was not computed, because an input failed",
            false => "has an expectation that was not evaluated",
        };
        self.add(self.finding(State::Skipped, Some(&table.name), last.run, why.into()), &[]);
    }

    fn finding(
        &self,
        state: State,
        table: Option<&'a str>,
        run: &Report,
        message: String,
    ) -> Finding<'a> {
        let is_latest = self.standings.latest.is_some_and(|latest| std::ptr::eq(latest, run));
        Finding {
            state,
            table,
            message,
            columns: &[],
            examples: &[],
            when: (!is_latest).then(|| moment(run)),
        }
    }

    fn add_warning(&mut self, run: &Report, warning: &'a Warning) {
        let finding = self.finding(State::Warning, warning.table.as_deref(), run, worded(warning));
        self.add(finding, warning.column.as_slice());
    }

    /// The columns that a check judged, or else its table, by owner.
    fn judged(
        &self,
        table: Option<&str>,
        columns: &[String],
    ) -> BTreeMap<&'a str, Vec<Object<'a>>> {
        let catalog = self.standings.catalog;
        let mut objects: Vec<_> =
            columns.iter().filter_map(|column| catalog.child(table?, column)).collect();
        if objects.is_empty() {
            objects.extend(table.and_then(|table| catalog.get(table)));
        }
        let mut by_owner = BTreeMap::<_, Vec<_>>::new();
        for (owner, object) in objects.into_iter().filter_map(|it| Some((it.owner()?, it))) {
            by_owner.entry(owner).or_default().push(object);
        }
        by_owner
    }

    fn add(&mut self, finding: Finding<'a>, columns: &[String]) {
        let owners = self.judged(finding.table, columns).into_keys().collect();
        self.file(finding, owners);
    }

    fn file(&mut self, finding: Finding<'a>, owners: Vec<&'a str>) {
        self.warnings += usize::from(finding.state == State::Warning);
        let nobody = owners.is_empty().then_some(None);
        for owner in owners.into_iter().map(Some).chain(nobody) {
            self.docket(owner).findings.push(finding.clone());
        }
    }

    fn add_failure(&mut self, finding: Finding<'a>, run: &'a Report, columns: &[String]) {
        let (catalog, judged) = (self.standings.catalog, self.judged(finding.table, columns));
        let mut owners: Vec<_> = judged.keys().copied().collect();
        if owners.is_empty() {
            // The catalog lacks a table that was never committed, but the run knew whom to tell.
            let alerts = run.alerts.iter().filter(|alert| tells_of(alert, finding.table, columns));
            owners.extend(alerts.map(|alert| alert.owner.as_str()));
        }
        for (owner, objects) in judged {
            let below = objects.iter().flat_map(|it| catalog.downstream(it.id()).objects());
            let table = objects[0].top();
            // A failed gate stops all that reads the table, whichever columns that uses.
            let gated = run.tables.get(table.name()).filter(|it| !it.failures.is_empty());
            let readers = gated.into_iter().flat_map(|_| catalog.downstream(table.id()).objects());
            let unmade = readers.filter(|it| run.skipped.iter().any(|name| name == it.name()));
            for object in below.chain(unmade).map(Object::top).filter(|it| *it != table) {
                self.affected.insert(object.id());
                self.docket(Some(owner)).affected.insert(object.name());
            }
        }
        self.file(finding, owners);
    }

    fn docket(&mut self, owner: Option<&'a str>) -> &mut Docket<'a> {
        let at = self.dockets.iter().position(|docket| docket.owner == owner);
        let at = at.unwrap_or_else(|| {
            self.dockets.push(Docket { owner, ..Docket::default() });
            self.dockets.len() - 1
        });
        &mut self.dockets[at]
    }
}

/// Newest first.
fn stops<'a>(standings: &'a Standings<'a>) -> Vec<Stop<'a>> {
    let latest = standings.latest.filter(|run| run.error.is_some()).map(|run| (run, None));
    let tables = standings.shown().filter_map(|it| Some((it.stopped?, Some(it.name.as_str()))));
    let mut stops = BTreeMap::new();
    for (run, table) in tables.chain(latest) {
        let stop = stops.entry((run.started_at, &run.run_id));
        stop.or_insert_with(|| Stop { run, unchecked: BTreeSet::new() }).unchecked.extend(table);
    }
    stops.into_values().rev().collect()
}

fn tells_of(alert: &Alert, table: Option<&str>, columns: &[String]) -> bool {
    alert.failures.iter().any(|it| {
        // In the records of release 0.1.0 only the message names the table.
        let named = it.table.as_deref().or_else(|| Some(it.message.split_once(": ")?.0));
        named == table && it.columns == columns
    })
}

/// A warning without the name of its table, and with its code.
pub(super) fn worded(warning: &Warning) -> String {
    let detail = warning.detail.as_ref().map(|detail| format!(" ({detail})"));
    let code = (warning.code != Code::Other).then(|| format!("`{}` ", warning.code));
    format!("{}{}{}", code.unwrap_or_default(), warning.message, detail.unwrap_or_default())
}
