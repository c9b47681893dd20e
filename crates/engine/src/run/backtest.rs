//! Today's rules on the rows that a table and its quarantines already hold.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanBufferBuilder, UInt64Array};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use tablegate_append::{RUN_ID, Role, TableFiles};
use tablegate_core::names::{Match, resolve};
use tablegate_core::{Backtest, Code, Error, Outcome, Report, Result, Warning};
use tablegate_evidence::Batching;
use tablegate_expectations::{History, RowScope};
use tablegate_gating::{FirstPass, Rows, Scratch, Workers};
use tablegate_runtime::on_own_thread;
use tablegate_yaml::in_file_order;

use super::replay::{identity, marked};
use super::{Findings, evaluate_expectations};
use crate::catalog::Mask;
use crate::model::ResolvedExpectation;
use crate::plan::{self, BoundTable, Context, RunKind, StepOutput, TableColumns};
use crate::{Options, Project};

impl Project {
    /// Judges a table's committed and quarantined rows by the rules as they now stand, and writes
    /// nothing. The rows go in batches by the values of the column `by`, or else by the run that
    /// brought them. The expectations judge all the rows that would be kept, together.
    pub fn backtest(&self, table: &str, by: Option<&str>, options: &Options) -> Result<Backtest> {
        on_own_thread(|| {
            let context = Context::inspect(self, options, &RunKind::Check)?;
            in_file_order(context.errors.clone())?;
            Error::all(options.cluster.as_ref().map(|_| {
                Error::project("a backtest runs in this process, so it takes no `cluster`")
            }))?;
            let (session, scratch) = (context.session(), Scratch::default());
            for (name, committed) in context.base.tables() {
                session.register(name, TableFiles::of(&context.store, committed).relation())?;
            }
            let workers = Workers {
                session: &session,
                executor: None,
                scratch: &scratch,
                clock: &context.clock,
                on_rows: &|_, _| {},
            };
            backtest(&context, workers, context.model.find(table)?, by)
        })
    }
}

fn backtest(
    context: &Context<'_>,
    workers: Workers<'_>,
    table: &str,
    by: Option<&str>,
) -> Result<Backtest> {
    let (model, resources) = (&context.model, context.resources());
    let committed = context.committed(table).filter(|_| model.tables[table].role == Role::Own);
    let committed = committed.ok_or_else(|| {
        Error::project(format!("`{table}` is not a gated table that the store holds"))
    })?;
    let columns = context.stored.get(table).into_iter().flat_map(|record| &record.columns);
    let verdicts = Vec::from_iter(
        columns
            .filter(|it| it.direct.iter().any(|source| source.table == table))
            .map(|it| &it.name),
    );
    let own = committed.schema.fields().iter().filter(|field| !verdicts.contains(&field.name()));
    let own = Arc::new(Schema::new(Vec::from_iter(own.cloned())));
    let output =
        StepOutput::new(table, own.clone(), Rows::Files(committed.read_as(&own).relation().files));
    let columns = TableColumns::new(model, table, None, None);
    let bound =
        BoundTable::bind(&output, &columns, &context.tombstones, &context.clock, workers.session)?;
    let (gate, schema) = (&bound.gate, &bound.input.schema);

    // The table's own rows come first, so that each keeps the place of the first row of its key.
    let declared = model.tables[table]
        .derived
        .iter()
        .map(String::as_str)
        .filter(|it| model.tables[*it].role == Role::Quarantine);
    let names = std::collections::BTreeSet::from_iter(declared.chain(context.quarantines(table)));
    let held =
        Vec::from_iter(names.into_iter().filter_map(|name| Some((name, context.committed(name)?))));
    let (mut all, mut counted, identity) =
        (committed.clone(), BooleanBufferBuilder::new(0), identity(&bound)?);
    counted.append_n(committed.rows() as usize, true);
    for (at, (_, rows)) in held.iter().enumerate() {
        counted.append_buffer(&identity.lacking(
            rows,
            identity.of(held[..at].iter().map(|it| &it.1)),
            resources,
        )?);
        all.extend(rows.clone());
    }
    let names = || schema.fields().iter().map(|field| field.name().as_str());
    let by = by.map(|by| match resolve(by, names()) {
        Match::One(at) => Ok(at),
        _ => Err(Error::project(format!("`{table}` has no column `{by}`"))
            .with_code(Code::UnknownColumn)
            .with_nearest(by, names())),
    });
    let (by, runs) = (by.transpose()?, Runs::new(context, table)?);
    let stretches = if by.is_some() { Vec::new() } else { runs.stretches(&committed, &held)? };
    let mut run_of_row =
        stretches.into_iter().flat_map(|(run, rows)| std::iter::repeat_n(run, rows as usize));

    let expectations = Vec::from_iter(model.expectations.iter().filter(|it| it.tables[0] == table));
    let scratch = workers.scratch.transaction()?;
    let mut writer = scratch.staging().writer(table, &gate.outputs()[0].schema())?;
    let (counted, mut batching, mut start) = (counted.finish(), Batching::default(), 0);
    for batch in marked(&FirstPass { workers, committed: None }, &all, &bound)? {
        let batch = gate.supply(resources.keep_going().and(batch)?)?;
        let labels: ArrayRef = match by {
            Some(at) => batch.column(at).clone(),
            None => {
                Arc::new(UInt64Array::from_iter_values(run_of_row.by_ref().take(batch.num_rows())))
            }
        };
        let were_kept = start < committed.rows() as usize;
        let kept = batching.add(
            gate,
            &batch,
            &labels,
            &counted.slice(start, batch.num_rows()),
            were_kept,
        )?;
        kept.iter().filter(|_| !expectations.is_empty()).try_for_each(|kept| writer.write(kept))?;
        start += batch.num_rows();
    }
    let mut kept = TableFiles::empty(writer.schema());
    kept.add(writer.finish()?, &scratch);
    workers.session.register(table, kept.relation())?;

    let (mut batches, tally) = batching.finish(gate)?;
    let mut findings = Findings::new(&context.clock.stamp);
    findings.records = context.stored.clone();
    for (name, mut record) in plan::records(model, None, &output, &bound)? {
        context.stored.get(&name).into_iter().for_each(|stored| record.keep_lineage_of(stored));
        findings.records.insert(name, record);
    }
    findings.report.warnings = gate.assess_without_thresholds(&tally)?.warnings;
    let left_out = |it: &&ResolvedExpectation| {
        it.check.needs_history()
            || it.check.expectation().scope() == RowScope::NewRows
            || !it.tables.iter().all(|it| workers.session.has(it))
    };
    let (skipped, expectations): (Vec<_>, Vec<_>) = expectations.into_iter().partition(left_out);
    findings.report.expectations = expectations.iter().map(|it| it.check.skipped()).collect();
    let evaluated = evaluate_expectations(
        model,
        &expectations,
        workers.session,
        (&History::default(), &BTreeMap::new()),
        &|_, _| Ok(true),
        &mut findings,
    );
    findings.faults.extend(evaluated.err());

    let catalog = context.catalog(&findings.records)?;
    let mask = Mask { catalog: &catalog, tags: &model.project.masked_tags };
    let outcome = findings.conclude(
        &mask,
        expectations.into_iter(),
        &model.project.strictness(context.options),
    )?;
    for label in batches.iter_mut().filter_map(|batch| batch.batch.as_mut()) {
        match by {
            Some(at) if mask.column(table, schema.field(at).name()) => *label = "***".into(),
            Some(_) => {}
            None => *label = runs.label(label.parse().unwrap_or_default()),
        }
    }
    let mut backtest = Backtest::default();
    let has_failed =
        batches.iter().any(|batch| batch.outcome == Outcome::Failed) || gate.is_stopped();
    backtest.outcome = if has_failed { Outcome::Failed } else { outcome };
    (backtest.batches, backtest.warnings, backtest.expectations) =
        (batches, findings.report.warnings, findings.report.expectations);
    for result in skipped.into_iter().map(|it| it.check.skipped()) {
        let message = format!(
            "`{}` needs a run or a table that is not in the store, so a backtest cannot judge it",
            result.title()
        );
        backtest
            .warnings
            .push(Warning::coded(Code::Unchecked, message).on_table(table).on_rule(result.title()));
        backtest.expectations.push(result);
    }
    Ok(backtest)
}

/// The recorded runs that committed a table. They are numbered from 1, and 0 stands for any other.
struct Runs<'a> {
    context: &'a Context<'a>,
    table: &'a str,
    reports: Vec<Report>,
}

impl<'a> Runs<'a> {
    fn new(context: &'a Context<'a>, table: &'a str) -> Result<Self> {
        let mut reports = context.store.runs()?;
        reports.retain(|run| run.written.iter().any(|it| it == table));
        Ok(Self { context, table, reports })
    }

    fn label(&self, number: usize) -> String {
        let run = number.checked_sub(1).and_then(|at| self.reports.get(at));
        run.map_or("runs with no record".into(), |run| {
            format!("version {} of {}", run.version.unwrap_or_default(), run.today)
        })
    }

    /// The run and the length of each stretch of the table's rows, and then of its quarantines'.
    fn stretches(&self, rows: &TableFiles, held: &[(&str, TableFiles)]) -> Result<Vec<(u64, u64)>> {
        let (context, table, numbered) =
            (self.context, self.table, || self.reports.iter().zip(1..));
        let Some(ledger) = context.ledger(table) else {
            return Ok(vec![(
                self.reports.len() as u64,
                held.iter().map(|it| it.1.rows()).sum::<u64>() + rows.rows(),
            )]);
        };
        let unknown = || {
            Error::project(format!("the runs that brought the rows of `{table}` are not known"))
                .with_help("name a column to batch them by")
        };
        if !context.model.tables[table].write_mode.replace_by.is_empty() {
            return Err(unknown());
        }
        let mut stretches = Vec::new();
        if !ledger.files.is_empty() {
            let taken = numbered().flat_map(|(run, at)| {
                run.tables
                    .get(table)
                    .into_iter()
                    .flat_map(|it| &it.files_taken)
                    .map(move |it| (it.as_str(), at))
            });
            let takers: HashMap<_, _> = taken.collect();
            let run_of = |key: &str| takers.get(ledger.files.get(key)?.name(key)).copied();
            for name in [table].into_iter().chain(held.iter().map(|it| it.0)) {
                let segments = context.ledger(name).ok_or_else(unknown)?.segments.iter();
                stretches
                    .extend(segments.map(|(key, rows)| (key.and_then(run_of).unwrap_or(0), rows)));
            }
            return Ok(stretches);
        }
        let mut end = rows.rows();
        for (at, run) in self.reports.iter().enumerate().rev() {
            let added = run.tables.get(table).map_or(0, |it| it.rows_out).min(end);
            stretches.push((at as u64 + 1, added));
            end -= added;
        }
        stretches.push((0, end));
        stretches.reverse();
        let numbers: HashMap<_, _> =
            numbered().map(|(run, at)| (run.run_id.as_str(), at)).collect();
        let ids = Arc::new(Schema::new(vec![Field::new(RUN_ID, DataType::Utf8, true)]));
        for batch in held.iter().flat_map(|(_, rows)| rows.read_as(&ids).batches()) {
            let runs = Vec::from_iter(
                batch?
                    .column(0)
                    .as_string::<i32>()
                    .iter()
                    .map(|id| id.and_then(|id| numbers.get(id)).copied().unwrap_or(0)),
            );
            stretches.extend(runs.chunk_by(|a, b| a == b).map(|same| (same[0], same.len() as u64)));
        }
        Ok(stretches)
    }
}
