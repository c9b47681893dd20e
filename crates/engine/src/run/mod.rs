//! A run: one transaction over all the tables that it covers.

mod alerts;
mod by_file;
mod commit;
mod deliver;
mod dilution;
mod expect;
mod features;
mod gaps;
mod gate;
mod keep;
mod keys;
mod pass;
mod replay;
mod retry;
mod scratch;
mod send;
mod set_aside;
mod step;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use tablegate_core::{
    Code, Criticality, Error, ErrorKind, ErrorReport, Outcome, Report, Result, Status, Warning,
    counted,
};
use tablegate_metaflags::Catalog;
use tablegate_store::{Snapshot, Transaction};

use self::dilution::Provenance;
use self::scratch::Scratch;
use crate::append::{Content, Ledger};
use crate::catalog::{Mask, Records};
use crate::plan::{Context, Fault, Files, Purpose, Survey, on_own_thread};
use crate::sql::Session;
use crate::{Options, Project};

/// A run that could not be carried out. Nothing was committed.
#[derive(Debug)]
pub struct RunError {
    error: Error,
    report: Box<Report>,
}

impl RunError {
    /// What went wrong.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// What the run had found until then, with the outcome `error`.
    pub fn report(&self) -> &Report {
        &self.report
    }

    fn new(error: Error, mut report: Report) -> Self {
        report.outcome = Outcome::Error;
        report.row_counts.clear();
        report.error = Some(ErrorReport::from(&error));
        Self { error, report: report.into() }
    }
}

/// An error from before a run began.
impl From<Error> for RunError {
    fn from(error: Error) -> Self {
        Self::new(error, Report::default())
    }
}

impl From<RunError> for Error {
    fn from(failed: RunError) -> Self {
        failed.error
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl std::error::Error for RunError {}

impl Project {
    /// Computes and checks the tables, commits all of them or none, and then runs subscribers and
    /// sends alerts. Data that fails a check is a report whose outcome is `failed`, not an error.
    ///
    /// It blocks until the run ends, and works on threads of its own.
    pub fn run(&self, options: &Options) -> Result<Report, RunError> {
        on_own_thread(|| self.carry_out(options, true))
    }

    /// Gives the verdicts of [`run`](Self::run), and leaves the store as it is.
    pub fn check(&self, options: &Options) -> Result<Report, RunError> {
        on_own_thread(|| self.carry_out(options, false))
    }

    fn carry_out(&self, options: &Options, commits: bool) -> Result<Report, RunError> {
        let (stamp, started) = (self.stamp(options), Instant::now());
        let mut report = Report::default();
        (report.run_id, report.started_at) = (stamp.id().to_owned(), stamp.time());
        report.today = stamp.today();
        let _span = tracing::info_span!("run", id = stamp.id(), commits).entered();
        let (context, transaction) = match Context::open(self, options, stamp, commits) {
            Ok(opened) => opened,
            Err(error) => return Err(RunError::new(error, report)),
        };
        report.expectations = context.expectations().map(|it| it.check.skipped()).collect();

        let (session, scratch) = (context.session(), Scratch::new(&context, commits));
        let judged = Survey::take(&context, Purpose::Run).and_then(|survey| {
            context.check_resend(commits)?;
            session.join_cluster()?;
            let run = Run {
                context: &context,
                session: &session,
                commits,
                transaction: Arc::new(transaction),
                scratch: &scratch,
                read: context.tables_read(),
                files: survey.files,
                records: survey.records,
                appended: BTreeMap::new(),
                provenance: BTreeMap::new(),
                held_back: BTreeSet::new(),
                report: &mut report,
                faults: Vec::new(),
            };
            run.judge()
        });
        report.seconds = started.elapsed().as_secs_f64();
        let mut ended = match judged {
            Ok(_) => Ok(report),
            Err(ref error) => Err(RunError::new(error.clone(), report)),
        };
        if commits && !matches!(&judged, Err(error) if error.kind() == ErrorKind::Project) {
            let report = ended.as_mut().unwrap_or_else(|failed| &mut failed.report);
            // A record is evidence and no part of the transaction, so losing it changes no outcome.
            if let Err(error) = context.store.record_run(report) {
                report.warnings.push(Warning::coded(
                    Code::RunNotRecorded,
                    format!("this run left no record: {error}"),
                ));
            }
            if let Ok(Some((snapshot, catalog))) = &judged {
                context.deliver(snapshot, catalog, &session, report);
            }
            context.send_alerts(report);
            report.seconds = started.elapsed().as_secs_f64();
        }
        ended
    }
}

struct Run<'a> {
    context: &'a Context<'a>,
    session: &'a Session,
    /// A check writes nothing to `transaction`.
    commits: bool,
    transaction: Arc<Transaction>,
    scratch: &'a Scratch,
    /// The tables that a step or an expectation reads.
    read: BTreeSet<&'a str>,
    files: Files,
    records: Records,
    /// The appended tables that it has changed, each with all its rows.
    appended: BTreeMap<String, (Content, Ledger)>,
    provenance: BTreeMap<String, Provenance>,
    /// The tables that failed their checks or were not computed, so that nothing may read them.
    held_back: BTreeSet<String>,
    /// Unmasked until [`judge`](Self::judge) returns.
    report: &'a mut Report,
    faults: Vec<Fault>,
}

impl Run<'_> {
    /// Gives the version that holds the tables, unless the run failed or is a check.
    fn judge(mut self) -> Result<Option<(Snapshot, Catalog)>> {
        let context = self.context;
        if let Err(fault) = self.compute().and_then(|()| self.expect()) {
            self.faults.push(fault);
        }

        let catalogs = context.catalog(&self.records).and_then(|catalog| {
            let masking =
                context.masking_catalog(&self.records, &catalog, &self.report.warnings)?;
            Ok((catalog, masking))
        });
        let (catalog, masking) = catalogs.inspect_err(|_| {
            // With no catalog to say which values are masked, none may be shown.
            *self.report = Report::default();
        })?;
        let tags = &context.model.project.masked_tags;
        let mask = Mask { catalog: masking.as_ref().unwrap_or(&catalog), tags };
        self.report.warnings.extend(context.lifecycle_warnings(&catalog));
        let judged = self.report.tables.keys().map(String::as_str);
        match context.change_warnings(&self.records, judged, true) {
            Ok(changes) => self.report.warnings.extend(changes),
            Err(error) => self.faults.push(error.into()),
        }
        self.report.warnings.extend(self.dropped_rows());
        mask.report(self.report);
        for (result, expected) in self.report.expectations.iter_mut().zip(context.expectations()) {
            mask.expectation(result, &expected.tables, expected.query.is_some());
        }
        self.report.not_checked = Warning::rules_not_checked(&self.report.warnings);
        let strictness = context.model.project.strictness(context.options);
        self.report.failed_on = strictness.failing(raised_codes(self.report));
        self.report.alerts = context.alerts(self.report, &catalog);
        Error::all(self.faults.drain(..).map(|fault| mask.error(fault.error, &fault.tables)))?;

        self.report.outcome = if self.has_failed() { Outcome::Failed } else { Outcome::Passed };
        if self.report.outcome == Outcome::Failed || !self.commits {
            return Ok(None);
        }
        Ok(Some((self.commit(&catalog)?, catalog)))
    }

    /// Tells of each table that would lose rows which a later run does not bring back by itself.
    fn dropped_rows(&self) -> Vec<Warning> {
        let Context { model, base, ledgers, .. } = self.context;
        let passed = self.report.tables.iter().filter(|(name, _)| !self.held_back.contains(*name));
        let dropped = passed.filter_map(|(name, gated)| {
            let (declared, rows) = (&model.tables[name], base.table(name)?.rows());
            let why = match ledgers.contains_key(name) {
                _ if rows == 0 || declared.keeping.appends() => None,
                _ if model.is_external(name) => Some("it has become external"),
                true => Some("it was appended to, and is replaced from this run on"),
                false => (gated.rows_out == 0).then_some("this run gives it no rows"),
            }?;
            let message = format!("{why}, so the store gives up its {}", counted(rows, "row"));
            Some(Warning::coded(Code::RowsDropped, message).on_table(name))
        });
        dropped.collect()
    }

    fn has_failed(&self) -> bool {
        !self.held_back.is_empty()
            || !self.report.failed_on.is_empty()
            || has_failed_expectation(self.report, Criticality::Critical)
    }
}

fn has_failed_expectation(report: &Report, criticality: Criticality) -> bool {
    let mut results = report.expectations.iter();
    results.any(|result| result.status == Status::Failed && result.criticality == criticality)
}

fn raised_codes(report: &Report) -> impl Iterator<Item = Code> {
    let has_warned = has_failed_expectation(report, Criticality::Warning);
    let codes = report.warnings.iter().map(|warning| warning.code);
    codes.chain(has_warned.then_some(Code::WarningExpectation))
}
