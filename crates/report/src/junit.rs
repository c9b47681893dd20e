//! A run's report as the test results that CI systems show.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use tablegate_core::{
    Code, Criticality, Error, ExpectationResult, Outcome, Report, Result, Sample, Status,
    TableReport, grouped,
};

use crate::openlineage::findings::{counts, failures_of, is_clean};

/// The suite of what belongs to no table.
const RUN: &str = "tablegate";

/// A report as JUnit XML: a suite for each table, and a case for each verdict column and each
/// expectation. It holds a failure or an error exactly when the run did not pass, or something was
/// not delivered.
#[derive(Debug, Clone)]
#[must_use]
pub struct Junit<'a> {
    report: &'a Report,
    fail_on_warning: bool,
    errors: Vec<(String, String)>,
}

#[derive(Clone, Copy)]
enum Mark {
    Passed,
    Skipped,
    Failed,
    Error,
}

#[derive(Default)]
struct Suites {
    suites: BTreeMap<String, TestSuite>,
    /// How often each case's name has come up in each suite.
    names: HashMap<(String, String), usize>,
}

impl<'a> Junit<'a> {
    /// The report of a run, which has masked its values already.
    pub fn new(report: &'a Report) -> Self {
        Self { report, fail_on_warning: false, errors: Vec::new() }
    }

    /// Says that any warning failed the run, so that each is a failure and not a skipped case.
    /// The warnings that the report itself [failed on](Report::failed_on) are failures anyway.
    pub fn fail_on_warning(self) -> Self {
        Self { fail_on_warning: true, ..self }
    }

    /// Adds a case for something that went wrong after the run.
    pub fn error(mut self, case: impl Into<String>, error: &Error) -> Self {
        self.errors.push((case.into(), error.to_string()));
        self
    }

    /// The XML document.
    pub fn to_xml(&self) -> Result<String> {
        let (report, mut suites) = (self.report, Suites::default());
        self.add_run(&mut suites);
        report.tables.iter().for_each(|(name, table)| suites.add_table(name, table));
        for table in &report.skipped {
            suites.add(table, "gate", Mark::Skipped, &["not computed: an input failed".into()]);
        }
        report.expectations.iter().for_each(|result| self.add_expectation(result, &mut suites));
        for warning in &report.warnings {
            let on = warning.column.as_ref().map(|column| format!(" on {column}"));
            let (suite, name) = (warning.table.as_deref(), on.unwrap_or_default());
            let lines = [format!("[{}] {warning}", warning.code)];
            suites.add(
                suite.unwrap_or(RUN),
                &format!("warning{name}"),
                self.warned(warning.code),
                &lines,
            );
        }

        let mut document = quick_junit::Report::new(RUN);
        document.add_test_suites(suites.suites.into_values());
        document.time = Duration::try_from_secs_f64(report.seconds).ok();
        if let Ok(id) = report.run_id.parse() {
            document.set_uuid(id).set_timestamp(report.started_at);
        }
        document.to_string().map_err(|cause| Error::compute(format!("cannot write XML: {cause}")))
    }

    /// A warning is never green: many say that a check was skipped.
    fn warned(&self, code: Code) -> Mark {
        let fails = self.fail_on_warning && self.report.outcome != Outcome::Passed;
        if fails || self.report.failed_on.contains(&code) { Mark::Failed } else { Mark::Skipped }
    }

    fn add_run(&self, suites: &mut Suites) {
        let report = self.report;
        let (mark, ending) = match (report.outcome, report.version) {
            (Outcome::Passed, Some(at)) => (Mark::Passed, format!("committed version {at}")),
            (Outcome::Passed, None) => (Mark::Passed, "passed, and made no version".into()),
            (Outcome::Failed, _) => (Mark::Failed, "a check failed; nothing was committed".into()),
            (Outcome::Error, _) => {
                (Mark::Error, report.error.iter().map(|error| error.message.as_str()).collect())
            }
        };
        suites.add(RUN, "outcome", mark, &ending.lines().map(str::to_owned).collect::<Vec<_>>());
        for delivery in &report.subscribers {
            let mark = if delivery.delivered { Mark::Passed } else { Mark::Error };
            suites.add(
                RUN,
                &format!("subscriber {}", delivery.name),
                mark,
                delivery.error.as_slice(),
            );
        }
        for (case, error) in &self.errors {
            suites.add(RUN, case, Mark::Error, std::slice::from_ref(error));
        }
    }

    fn add_expectation(&self, result: &ExpectationResult, suites: &mut Suites) {
        let mark = match (result.status, result.criticality) {
            (Status::Passed, _) if !result.judged => Mark::Skipped,
            (Status::Passed, _) => Mark::Passed,
            (Status::Failed, Criticality::Warning) => self.warned(Code::WarningExpectation),
            (Status::Failed, _) => Mark::Failed,
            (Status::Error, _) => Mark::Error,
            (Status::Skipped, _) => Mark::Skipped,
        };
        let mut lines = vec![result.verdict()];
        lines.extend(result.error.clone());
        lines.extend(result.whereabouts());
        if !result.examples.is_empty() {
            lines.push(format!("such as {}", result.examples.join("; ")));
        }
        let dataset = result.dataset.as_ref().map(|name| format!("{name}.")).unwrap_or_default();
        suites.add(&(dataset + &result.table), &result.title(), mark, &lines);
    }
}

impl Suites {
    fn add_table(&mut self, name: &str, table: &TableReport) {
        let routed = table.derived.iter().filter(|it| matches!(&*it.operator, "filter" | "select"));
        let routed = routed.map(|it| format!("{} -> {}", grouped(it.rows), it.table));
        let own =
            format!("{name}: {} in, {} kept", grouped(table.rows_in), grouped(table.rows_out));
        let flow = [own].into_iter().chain(routed).collect::<Vec<_>>().join(", ");
        for (case, verdict) in &table.verdicts {
            let mut lines = vec![counts(verdict)];
            lines.extend(failures_of(table, verdict).map(|failure| failure.message.clone()));
            let mark = if lines.len() > 1 { Mark::Failed } else { Mark::Passed };
            lines.extend((!is_clean(verdict)).then(|| flow.clone()));
            self.add(name, case, mark, &lines);
        }
        if table.failures.is_empty() {
            self.add(name, "gate", Mark::Passed, &[flow]);
        }
        for failure in &table.failures {
            let lines = [failure.message.clone()]
                .into_iter()
                .chain(failure.whereabouts())
                .chain(rows(&failure.sample));
            self.add(name, "gate", Mark::Failed, &lines.collect::<Vec<_>>());
        }
    }

    /// The first line is the case's message.
    fn add(&mut self, suite: &str, name: &str, mark: Mark, lines: &[String]) {
        let (suite, mut name) = (spelled(suite), spelled(name));
        // CI systems show just one of the cases that share a name.
        let seen = self.names.entry((suite.clone(), name.clone())).or_default();
        *seen += 1;
        if *seen > 1 {
            name += &format!(" #{seen}");
        }
        let lines: Vec<_> = lines.iter().map(|line| spelled(line)).collect();
        let mut case = TestCase::new(
            name,
            match mark {
                Mark::Passed => TestCaseStatus::success(),
                Mark::Skipped => TestCaseStatus::skipped(),
                Mark::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
                Mark::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
            },
        );
        case.set_classname(&suite);
        if let Some(first) = lines.first() {
            case.status.set_message(first).set_description(lines.join("\n"));
            case.system_out = matches!(mark, Mark::Passed).then(|| lines.join("\n").into());
        }
        self.suites.entry(suite).or_insert_with_key(|it| TestSuite::new(it)).add_test_case(case);
    }
}

fn rows(sample: &Sample) -> impl Iterator<Item = String> {
    sample.rows.iter().enumerate().map(|(at, row)| {
        let cells = sample.columns.iter().zip(row);
        let cells = cells.map(|(name, it)| format!("{name}: {}", it.as_deref().unwrap_or("null")));
        Vec::from_iter(sample.note(at).into_iter().chain(cells)).join(" | ")
    })
}

/// Spells out what XML cannot hold. The writer would drop some of it, and keep the rest.
fn spelled(text: &str) -> String {
    let mut spelled = String::new();
    for c in text.chars() {
        match c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') {
            true => spelled.extend(c.escape_default()),
            false => spelled.push(c),
        }
    }
    spelled
}
