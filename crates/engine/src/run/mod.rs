//! A run: one transaction over all the tables that it covers.
//!
//! Its stages follow each other here. [`Steps`] gates each table into [`StagedTables`], [`expect`]
//! checks the tables as they would be committed, and both add to the run's [`Findings`]. If those
//! pass, [`commit`] publishes the tables, [`deliver`] sends them on, and [`alerts`] tells the owners.

mod alerts;
mod backtest;
mod by_file;
mod commit;
mod deliver;
mod dilution;
mod discard;
mod expect;
mod features;
mod findings;
mod gaps;
mod history;
mod incremental;
mod mend;
mod merge;
mod offences;
mod pass;
mod pruned;
mod refusals;
mod replay;
mod retry;
mod set_aside;
mod staged;
mod step;

use std::fmt;
use std::time::Instant;

pub(crate) use expect::evaluate as evaluate_expectations;
pub(crate) use findings::Findings;
pub(crate) use offences::{SecondLook, not_kept};
pub(crate) use replay::check as check_replay;
use tablegate_core::{Code, Error, ErrorKind, ErrorReport, Outcome, Report, Result, Warning};
use tablegate_gating::{Scratch, Workers};
use tablegate_metaflags::Catalog;
use tablegate_runtime::on_own_thread;
use tablegate_store::{Snapshot, Transaction};

use crate::catalog::Mask;
use crate::plan::{Context, Purpose, RunKind, Survey, notices};
use crate::run::staged::StagedTables;
use crate::run::step::Steps;
use crate::{Options, Progress, Project};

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
        on_own_thread(|| self.carry_out(options, &RunKind::Run))
    }

    /// Gives the verdicts of [`run`](Self::run), and leaves the store as it is.
    pub fn check(&self, options: &Options) -> Result<Report, RunError> {
        on_own_thread(|| self.carry_out(options, &RunKind::Check))
    }

    pub(crate) fn carry_out(&self, options: &Options, kind: &RunKind) -> Result<Report, RunError> {
        let (stamp, started, commits) = (self.stamp(options), Instant::now(), kind.commits());
        let mut findings = Findings::new(&stamp);
        let _span = tracing::info_span!("run", id = stamp.id(), commits).entered();
        let (context, transaction) = match Context::begin(self, options, kind, stamp) {
            Ok(begun) => begun,
            Err(error) => return Err(RunError::new(error, findings.report)),
        };
        findings.report.expectations =
            context.expectations().map(|it| it.check.skipped()).collect();
        let session = context.session();
        let scratch = match options.cluster {
            Some(_) => Scratch::in_store(context.store.root(), commits),
            None => Scratch::default(),
        };
        let workers = Workers {
            session: &session,
            executor: options.cluster.as_deref(),
            scratch: &scratch,
            clock: &context.clock,
            on_rows: &|table, rows| options.tell(Progress::Gating { table, rows }),
        };
        let judged = judge(&context, workers, transaction, &mut findings);
        let mut report = findings.report;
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
                report.subscribers = deliver::all(&context, snapshot, catalog, &session);
            }
            alerts::send(self, report);
            report.seconds = started.elapsed().as_secs_f64();
        }
        ended
    }
}

/// Gives the version that holds the tables, unless the run failed or is a check.
fn judge(
    context: &Context<'_>,
    workers: Workers<'_>,
    transaction: Transaction,
    findings: &mut Findings,
) -> Result<Option<(Snapshot, Catalog)>> {
    let Survey { files, records, .. } = Survey::take(context, Purpose::Run)?;
    deliver::check_resend(context)?;
    workers.session.join_cluster()?;
    findings.records = records;
    let mut tables = StagedTables::new(context, workers, transaction);
    let computed = Steps::new(&mut tables, files, findings).compute();
    let expected = computed.and_then(|()| expect::of_run(&tables, findings));
    findings.faults.extend(expected.err());

    let catalogs = context.catalog(&findings.records).and_then(|catalog| {
        let warnings = &findings.report.warnings;
        Ok((context.masking_catalog(&findings.records, &catalog, warnings)?, catalog))
    });
    // With no catalog to say which values are masked, none may be shown.
    let (masking, catalog) = catalogs.inspect_err(|_| findings.report = Report::default())?;
    findings.report.warnings.extend(notices::lifecycle_warnings(context, &catalog));
    let judged = findings.report.tables.keys().map(String::as_str);
    match notices::change_warnings(context, &findings.records, judged, true) {
        Ok(changes) => findings.report.warnings.extend(changes),
        Err(error) => findings.faults.push(error.into()),
    }
    findings.report.warnings.extend(commit::dropped_rows(context, findings));

    let project = context.model.project;
    let mask = Mask { catalog: masking.as_ref().unwrap_or(&catalog), tags: &project.masked_tags };
    let concluded =
        findings.conclude(&mask, context.expectations(), &project.strictness(context.options));
    findings.trace_causes(&context.model, context.expectations());
    offences::write(context, findings, &catalog);
    findings.report.alerts = alerts::of(context, &findings.report, &catalog);
    if concluded? == Outcome::Failed || !context.kind.commits() {
        return Ok(None);
    }
    Ok(Some((commit::publish(tables, findings, &catalog)?, catalog)))
}
