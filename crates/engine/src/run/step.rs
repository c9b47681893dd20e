//! Carries out the steps, in order.

use std::collections::BTreeSet;
use std::sync::Arc;

use tablegate_append::{Change, Role};
use tablegate_connectors::FileTable;
use tablegate_core::{ErrorKind, Result, TableReport};
use tablegate_gating::{FirstPass, Gating, Part, Projection, Rows, Workers};
use tablegate_operators::internal::has_offences;
use tablegate_operators::{DataQuality, Gated, Operator};
use tablegate_sql::Relation;

use super::dilution::OverNewFiles;
use super::merge::{self, Merge};
use super::pass::Pass;
use super::pruned::Pruned;
use super::retry::Returned;
use super::{SecondLook, by_file, features, not_kept, offences, replay};
use crate::model::{Step, Work};
use crate::plan::{BoundTable, Context, Fault, InputFiles, Planner, StepOutput};
use crate::run::Findings;
use crate::run::staged::StagedTables;
use crate::stream::PolledRows;
use crate::{Progress, plan};

pub(super) struct Steps<'s, 'a> {
    context: &'a Context<'a>,
    workers: Workers<'a>,
    tables: &'s mut StagedTables<'a>,
    files: InputFiles,
    findings: &'s mut Findings,
    /// The tables that a step or an expectation reads.
    read: BTreeSet<&'a str>,
}

impl<'s, 'a> Steps<'s, 'a> {
    pub(super) fn new(
        tables: &'s mut StagedTables<'a>,
        files: InputFiles,
        findings: &'s mut Findings,
    ) -> Self {
        let StagedTables { context, workers, .. } = *tables;
        Self { context, workers, tables, files, findings, read: context.tables_read() }
    }

    pub(super) fn compute(&mut self) -> Result<(), Fault> {
        let context = self.context;
        self.register_inputs()?;
        for step in context.scope.steps().map(|at| &context.model.steps[at]) {
            let Some(work) = &step.work else { continue };
            if step.needs().any(|input| self.findings.held_back.contains(input)) {
                step.outputs.iter().for_each(|table| self.findings.skip(&context.model, table));
                continue;
            }
            let tables = step.needs().chain(&step.outputs).cloned().collect();
            let name = step.outputs.first().map_or("", String::as_str);
            let _span = tracing::info_span!("table", name).entered();
            context.options.tell(Progress::Gating { table: name, rows: 0 });
            self.step(step, work).map_err(|error| {
                let error = match (error.kind(), work) {
                    (ErrorKind::Compute, Work::Query(_) | Work::Features { .. }) => error
                        .context(format_args!("cannot compute `{name}`"))
                        .at(context.model.tables[name].yaml_path.place()),
                    _ => error,
                };
                Fault { error, tables }
            })?;
        }
        Ok(())
    }

    /// Makes readable what the run reads and does not compute.
    fn register_inputs(&mut self) -> Result<(), Fault> {
        let Context { model, scope, .. } = self.context;
        for table in self.read.clone().into_iter().filter(|it| !scope.has_table(model, it)) {
            self.register_input(table)
                .map_err(|error| Fault { error, tables: vec![table.to_owned()] })?;
        }
        Ok(())
    }

    fn register_input(&mut self, table: &str) -> Result<()> {
        let context = self.context;
        self.files.infer_full_schema(table, context)?;
        if let Some(dataset) = context.model.datasets.get(table) {
            let files = self.files.open(table, || dataset.open())?;
            self.findings
                .report
                .warnings
                .extend(files.warnings().into_iter().map(|it| it.on_table(table)));
            return self
                .workers
                .session
                .register(table, self.workers.stage_for_cluster(table, files)?.into());
        }
        context
            .committed(table)
            .map_or(Ok(()), |committed| self.tables.register_unchanged(table, &committed))
    }

    /// Leaves out the columns of an external table that the run does not need.
    fn prune(&self, made: &mut StepOutput, bound: &mut BoundTable) -> Result<()> {
        let (Rows::Connector(source), Some(needed)) =
            (&made.rows, self.files.needed_columns.get(&made.table))
        else {
            return Ok(());
        };
        let Context { model, clock, .. } = self.context;
        // The source was opened again, and its columns may have moved since they were chosen.
        let needed = needed.iter().map(|name| bound.input.schema.index_of(name).ok());
        let Some(needed) = needed.collect::<Option<Vec<_>>>() else { return Ok(()) };
        let pruned = Pruned {
            source: source.clone(),
            made: made.schema.clone(),
            input: bound.input.clone(),
        };
        (made.rows, made.schema) = pruned.rows(&needed);
        bound.input = Projection::all(made.schema.clone());
        bound.gate = plan::rules::gate(
            model,
            clock,
            &made.table,
            made.schema.clone(),
            self.workers.session,
        )?;
        self.tables.pruned.lock().insert(made.table.clone(), pruned);
        Ok(())
    }

    /// A database may change between two reads, so all that reads it reads one copy.
    fn register_external(&self, made: &mut StepOutput, bound: &BoundTable) -> Result<()> {
        self.workers.materialize(&made.table, &mut made.rows, made.schema.clone())?;
        let Rows::Files(files) = &made.rows else { return Ok(()) };
        let files = self.workers.stage_for_cluster(&made.table, files.clone())?;
        self.workers.session.register(&made.table, bound.relation(&files))
    }

    fn step(&mut self, step: &Step<'_>, work: &Work<'_>) -> Result<()> {
        let table = step.outputs.first().map_or("", String::as_str);
        if let (Work::Publisher(publisher), false) = (work, self.context.is_replayed(table)) {
            let polled = PolledRows::of_run(self.context, table, publisher)?;
            self.files.polled.extend(polled.map(|polled| (table.to_owned(), polled)));
        }
        // A query cannot start over, so what it reads in place must have its final types; and files
        // can be told apart, or their bad records listed, only then.
        let by_file = self.files.intake(table).is_some();
        if by_file
            || step.is_external() && self.read.contains(table)
            || self.sets_records_aside(table)
        {
            self.files.infer_full_schema(table, self.context)?;
        }
        loop {
            match self.attempt(step, work) {
                Err(error)
                    if error.kind() == ErrorKind::Input
                        && self.files.retry_with_full_schema(table, self.context)? => {}
                ended => return ended,
            }
        }
    }

    fn sets_records_aside(&self, table: &str) -> bool {
        let tables = &self.context.model.tables;
        tables
            .get(table)
            .is_some_and(|table| table.derived.iter().any(|it| tables[it].role == Role::BadRecords))
    }

    /// Records nothing of a table until all its rows are judged, so that it may be tried again.
    fn attempt(&mut self, step: &Step<'_>, work: &Work<'_>) -> Result<()> {
        let context @ Context { model, tombstones, clock, .. } = self.context;
        let unconsumed = super::incremental::unconsumed(self.tables, step)?;
        let session = unconsumed.as_ref().map_or(self.workers.session, |(session, _)| session);
        for mut made in (Planner { context, session }).outputs(step, work, &mut self.files)? {
            let table = &made.table.clone();
            let mut bound = BoundTable::bind(
                &made,
                &context.columns(table),
                tombstones,
                clock,
                self.workers.session,
            )?;
            self.findings.records.extend(plan::records(model, Some(context), &made, &bound)?);
            // It looks in another output of the same function.
            if model.targets(table).any(|target| self.findings.held_back.contains(target)) {
                self.findings.skip(model, table);
                continue;
            }
            if let Some(features) = &mut made.features {
                let mut report = TableReport::default();
                report.failures = features::extract(self.workers, table, features)?;
                if !report.failures.is_empty() {
                    self.findings.report.tables.insert(table.clone(), report);
                    self.findings.hold_back(model, table);
                    continue;
                }
                made.rows = Rows::Frame(features.join()?.into());
            }
            self.prune(&mut made, &mut bound)?;
            if step.is_external() && self.read.contains(table.as_str()) {
                self.register_external(&mut made, &bound)?;
            }
            let gated = if context.is_replayed(table) {
                replay::release(self.tables, &bound)?
            } else {
                let mut change = unconsumed
                    .as_ref()
                    .map_or_else(|| self.change_of(work, table), |(_, it)| it.clone());
                if let (Some(stale), Rows::Frame(frame)) = (&change.stale, &mut made.rows) {
                    **frame = stale.filter(frame.as_ref().clone())?;
                }
                if matches!(work, Work::Function(_)) && step.inputs.is_empty() {
                    self.skip_retry(&mut made, &mut change)?;
                }
                self.gate((step, work), &mut made, &bound, change)?
            };
            self.findings.add(model, made, &bound, gated);
        }
        Ok(())
    }

    fn change_of(&self, work: &Work<'_>, table: &str) -> Change {
        let context = self.context;
        let position = self.files.polled.get(table).map(|polled| polled.to.clone());
        let nothing_new = match (work, self.files.intake(table)) {
            (Work::Publisher(_), _) => position.is_none(),
            (_, intake) => intake.is_some_and(|intake| intake.arrivals.is_empty()),
        };
        Change {
            idle: nothing_new && context.ledger(table).is_some(),
            position,
            ..Change::default()
        }
    }

    /// Leaves a publisher's appended table as it is, if the run only repeats the last one.
    fn skip_retry(&self, made: &mut StepOutput, change: &mut Change) -> Result<()> {
        let (context, table) = (self.context, &made.table);
        let write_mode = &context.model.tables[table].write_mode;
        if !write_mode.appends() || !write_mode.replace_by.is_empty() {
            return Ok(());
        }
        let rows = self.workers.spool(table, &mut made.rows, made.schema.clone())?;
        let last = context.ledger(table).and_then(|ledger| ledger.position.as_deref());
        let returned =
            Returned::compare(&rows, last, context.clock.stamp.today(), context.resources())?;
        made.rows = match returned.is_retry {
            true => Rows::none(),
            false => Rows::Files(rows.relation().files),
        };
        made.warnings.extend(returned.warning.map(|warning| warning.on_table(table)));
        (change.idle, change.position) = (returned.is_retry, returned.position);
        Ok(())
    }

    fn gate(
        &mut self,
        (step, work): (&Step<'_>, &Work<'_>),
        made: &mut StepOutput,
        bound: &BoundTable,
        mut change: Change,
    ) -> Result<Gated> {
        let (context, commits) = (self.context, self.context.kind.commits());
        let outputs = bound.outputs().map(|output| output.table()).skip(step.is_external().into());
        // Which rows `replace_by` takes from one table depends on what went to the others.
        let all = commits || !context.model.tables[&made.table].write_mode.replace_by.is_empty();
        let needed: Vec<_> = outputs.filter(|name| all || self.read.contains(name)).collect();
        // With nothing new, only the list of bad files is written, and what the store lacks.
        let is_stale = |name: &str| {
            let output = bound.outputs().find(|output| output.table() == name);
            context.model.tables[name].role == Role::BadFiles
                || output.is_some_and(|it| !context.columns(name).is_as_committed(&it.schema()))
        };
        let (written, untouched): (Vec<_>, Vec<_>) =
            needed.into_iter().partition(|name| !change.idle || is_stale(name));
        if change.idle && !matches!(made.rows, Rows::Files(_)) {
            made.rows = Rows::none();
        }
        // A key has the rows read twice, and they must come in the same order.
        if bound.gate.keys().next().is_some() && !change.idle {
            self.workers.materialize(&made.table, &mut made.rows, made.schema.clone())?;
        }
        let mut operators =
            context.model.tables[&made.table].checks.iter().flat_map(DataQuality::operators);
        if operators.any(|it| matches!(it, Operator::Fail(_))) && !change.idle {
            self.workers.keep_readable(&made.table, &mut made.rows, made.schema.clone())?;
        }
        let intake = self.files.intake(&made.table);
        let committed_keys = match change.idle || change.afresh {
            true => None,
            false => merge::committed_keys(self.tables, bound, &made.rows, intake, &change)?,
        };
        let transaction = if commits || written.is_empty() {
            Arc::clone(&self.tables.transaction)
        } else {
            self.workers.scratch.transaction()?
        };
        merge::keep_key_bounds(context, bound, &transaction);
        let mut gating = Gating::new(self.workers, &transaction, &written);
        gating.committed_keys = committed_keys.as_ref();
        let reads_source = matches!(work, Work::Files { .. });
        let pass = Pass { context, gating: &gating, bound, files: &self.files, reads_source };
        let (mut gated, source_files) = pass.run(&mut made.rows, &mut change)?;
        if let (Work::Query(query), [input]) = (work, &step.inputs[..])
            && let Some(provenance) = self.tables.provenance.get(input)
        {
            OverNewFiles { context, query, input, provenance }
                .assess(&gating, bound, &mut gated)?;
        }
        if has_offences(&gated) {
            let copied = self.workers.materialize(&made.table, &mut made.rows, made.schema.clone());
            let kept = copied.and_then(|()| {
                let Rows::Files(files) = &made.rows else { return Ok(()) };
                let first_pass =
                    FirstPass { workers: self.workers, committed: committed_keys.as_ref() };
                let parts = |files: &FileTable| match intake {
                    Some(intake) => by_file::parts(context, &made.table, files, intake).0,
                    None => vec![Part { file: files.clone(), rows: None }],
                };
                SecondLook::new(first_pass, bound, files, reads_source).keep(
                    parts,
                    &mut gated,
                    self.findings,
                )
            });
            gated.warnings.extend(kept.err().map(|error| not_kept(&made.table, error)));
        }
        if !bound.gate.is_stopped() {
            let appends = context.model.tables[&made.table].write_mode.appends();
            change.afresh |= appends && context.ledger(&made.table).is_none();
            let merge = Merge {
                tables: self.tables,
                bound,
                change: &change,
                transaction: &transaction,
                is_by_file: intake.is_some(),
            };
            self.findings.report.warnings.extend(merge.merge_committed(&written)?);
            for (name, committed) in
                untouched.into_iter().filter_map(|name| Some((name, context.committed(name)?)))
            {
                self.tables.register_unchanged(name, &committed)?;
            }
            self.tables.relocate(&made.table, intake)?;
        }
        let declared = &context.model.tables[&made.table];
        let mut operators = declared.checks.iter().flat_map(DataQuality::operators);
        if let Rows::Files(files) = &made.rows
            && reads_source
            && !declared.write_mode.appends()
            && !operators.any(Operator::changes_table)
        {
            let traced = offences::traced(files, &bound.input).map(|(files, input)| Relation {
                files,
                columns: input.read(),
                schema: input.schema,
                rows: None,
            });
            self.tables.provenance.entry(made.table.clone()).or_default().traced = traced;
        }
        if source_files.is_some() {
            self.tables.provenance.entry(made.table.clone()).or_default().files = source_files;
        }
        Ok(gated)
    }
}
