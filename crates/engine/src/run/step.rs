//! Carries out the steps, in order.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use tablegate_connectors::FileTable;
use tablegate_core::{Error, ErrorKind, Result};
use tablegate_operators::Gated;

use super::dilution::OverNewFiles;
use super::keys::Placed;
use super::pass::Pass;
use super::retry::Returned;
use super::{Run, gaps};
use crate::Progress;
use crate::append::{Change, Content};
use crate::model::{Role, Step, Work};
use crate::plan::{Bound, Context, Fault, Made, Projection, Rows};
use crate::relational::Key;
use crate::sql::{Relation, Session};
use crate::stream::PolledRows;

impl Run<'_> {
    pub(super) fn compute(&mut self) -> Result<(), Fault> {
        let context = self.context;
        self.register_inputs()?;
        for step in context.scope.steps().map(|at| &context.model.steps[at]) {
            let Some(work) = &step.work else { continue };
            if step.needs().any(|input| self.held_back.contains(input)) {
                self.held_back.extend(context.model.written_by(step));
                self.report.skipped.extend(step.outputs.iter().cloned());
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
                        .at(context.model.tables[name].spot.place()),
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
        self.files.settle(table, context)?;
        if let Some(dataset) = context.model.datasets.get(table) {
            let files = self.files.open(table, || dataset.open())?;
            self.report.warnings.extend(files.warnings().into_iter().map(|it| it.on_table(table)));
            return self.session.register(table, self.in_reach(table, files)?.into());
        }
        context.committed(table).map_or(Ok(()), |committed| self.leave(table, &committed))
    }

    /// A database may change between two reads, so all that reads it reads one copy.
    fn register_external(&self, made: &mut Made, bound: &Bound) -> Result<()> {
        if matches!(made.rows, Rows::Batches(_) | Rows::Connector(_)) {
            made.rows =
                Rows::Files(self.copy(&made.table, &mut made.rows, made.schema.clone())?.files);
        }
        match &made.rows {
            Rows::Files(files) => {
                let files = self.in_reach(&made.table, files.clone())?;
                self.session.register(&made.table, bound.relation(&files))
            }
            _ => Ok(()),
        }
    }

    /// The files, or a copy of them if a cluster cannot read them.
    fn in_reach(&self, table: &str, files: FileTable) -> Result<FileTable> {
        if self.session.cluster().is_none() || files.is_portable() {
            return Ok(files);
        }
        let schema = files.schema();
        Ok(self.copy(table, &mut Rows::Files(files), schema)?.files)
    }

    /// Writes rows to the scratch transaction.
    pub(super) fn copy(&self, name: &str, rows: &mut Rows, schema: SchemaRef) -> Result<Relation> {
        Ok(self.spool(name, rows, schema)?.relation())
    }

    fn spool(&self, name: &str, rows: &mut Rows, schema: SchemaRef) -> Result<Content> {
        let gate = self.context.open_gate(name, schema.clone())?;
        let (scratch, written) = (self.scratch.transaction()?, [name]);
        let mut gating = self.gating(&scratch, &written);
        gating.cluster = gating.cluster.filter(|_| rows.are_portable());
        let _copied =
            gate.finish(gating.rows(rows, &gate, &Projection::all(schema))?, &gating.sink)?;
        let staged =
            scratch.table(name).ok_or_else(|| Error::store(format!("`{name}` was not staged")))?;
        Ok(Content::of(scratch.store(), &staged))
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
            self.files.settle(table, self.context)?;
        }
        loop {
            match self.attempt(step, work) {
                Err(error)
                    if error.kind() == ErrorKind::Input
                        && self.files.reconsider(table, self.context)? => {}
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
        let context = self.context;
        let unconsumed = self.unconsumed(step)?;
        let session: &Session = unconsumed.as_ref().map_or(self.session, |(session, _)| session);
        for mut made in context.make(step, work, session, &mut self.files)? {
            let bound = context.bind(&made, self.session)?;
            self.records.extend(context.records(step, &made, &bound)?);
            // It looks in another output of the same function.
            if context.model.targets(&made.table).any(|target| self.held_back.contains(target)) {
                self.held_back.extend(bound.outputs().map(|it| it.table().to_owned()));
                self.report.skipped.push(made.table);
                continue;
            }
            if let Rows::Features(features) = &mut made.rows
                && !self.extract(&made.table, features)?
            {
                self.held_back.extend(context.model.written_by(step));
                continue;
            }
            if step.is_external() && self.read.contains(made.table.as_str()) {
                self.register_external(&mut made, &bound)?;
            }
            let gated = match context.is_replayed(&made.table) {
                true => self.replay(&made, &bound)?,
                false => {
                    let mut change = unconsumed
                        .as_ref()
                        .map_or_else(|| self.change_of(work, &made.table), |(_, it)| it.clone());
                    if matches!(work, Work::Function(_)) && step.inputs.is_empty() {
                        self.skip_retry(&mut made, &mut change)?;
                    }
                    self.gate((step, work), &mut made, &bound, change)?
                }
            };
            self.report.warnings.append(&mut made.warnings);
            self.report.warnings.extend(bound.warnings(&made.table, &made.rows));
            let of_binding = bound.gate.warnings();
            self.report
                .warnings
                .extend(gated.warnings.into_iter().filter(|it| !of_binding.contains(it)));
            let gaps = gaps::of_classifiers(&bound.gate, &gated.report, &self.report.warnings);
            self.report.warnings.extend(gaps);
            if !gated.report.failures.is_empty() {
                self.held_back.extend(bound.outputs().map(|it| it.table().to_owned()));
            }
            self.report.tables.insert(made.table, gated.report);
        }
        Ok(())
    }

    /// Leaves a publisher's appended table as it is, if the run only repeats the last one.
    fn skip_retry(&self, made: &mut Made, change: &mut Change) -> Result<()> {
        let (context, table) = (self.context, &made.table);
        let keeping = &context.model.tables[table].keeping;
        if !keeping.appends() || !keeping.replace_by.is_empty() {
            return Ok(());
        }
        let rows = self.spool(table, &mut made.rows, made.schema.clone())?;
        let last = context.ledger(table).and_then(|ledger| ledger.position.as_deref());
        let returned = Returned::compare(&rows, last, context.stamp.today(), context.options)?;
        made.rows = match returned.is_retry {
            true => Rows::Batches(Box::new(std::iter::empty())),
            false => Rows::Files(rows.relation().files),
        };
        made.warnings.extend(returned.warning.map(|warning| warning.on_table(table)));
        (change.idle, change.position) = (returned.is_retry, returned.position);
        Ok(())
    }

    fn gate(
        &mut self,
        (step, work): (&Step<'_>, &Work<'_>),
        made: &mut Made,
        bound: &Bound,
        mut change: Change,
    ) -> Result<Gated> {
        let context = self.context;
        let outputs = bound.outputs().map(|output| output.table()).skip(step.is_external().into());
        // Which rows `replace_by` takes from one table depends on what went to the others.
        let all = self.commits || !context.model.tables[&made.table].keeping.replace_by.is_empty();
        let needed: Vec<_> = outputs.filter(|name| all || self.read.contains(name)).collect();
        // With nothing new, only the list of bad files is written, and what the store lacks.
        let is_stale = |name: &str| {
            let output = bound.outputs().find(|output| output.table() == name);
            context.model.tables[name].role == Role::BadFiles
                || output.is_some_and(|it| !context.is_as_committed(name, &it.schema()))
        };
        let (written, untouched): (Vec<_>, Vec<_>) =
            needed.into_iter().partition(|name| !change.idle || is_stale(name));
        if change.idle && !matches!(made.rows, Rows::Files(_)) {
            made.rows = Rows::Batches(Box::new(std::iter::empty()));
        }
        // A key has the rows read twice, and they must come in the same order.
        let has_keys = bound.gate.keys().next().is_some();
        if has_keys && !change.idle && !matches!(made.rows, Rows::Files(_)) {
            made.rows =
                Rows::Files(self.copy(&made.table, &mut made.rows, made.schema.clone())?.files);
        }
        let earlier = self.earlier(made, bound, &change)?;
        let marker = |key: &Key, reads: &[Placed<'_>]| {
            self.mark(bound.gate.table(), key, reads, earlier.as_ref())
        };
        let transaction = if self.commits || written.is_empty() {
            Arc::clone(&self.transaction)
        } else {
            self.scratch.transaction()?
        };
        let mut gating = self.gating(&transaction, &written);
        gating.marker = Some(&marker);

        let reads_source = matches!(work, Work::Files { .. });
        let pass = Pass { context, gating: &gating, bound, files: &self.files, reads_source };
        let (mut gated, source_files) = pass.run(&mut made.rows, &mut change)?;
        if let (Work::Query(query), [input]) = (work, &step.inputs[..])
            && let Some(provenance) = self.provenance.get(input)
        {
            OverNewFiles { context, query, input, provenance }
                .assess(&gating, bound, &mut gated)?;
        }
        if !bound.gate.is_stopped() {
            let appends = context.model.tables[&made.table].keeping.appends();
            change.afresh |= appends && context.ledger(&made.table).is_none();
            self.keep(bound, &written, &change, &transaction)?;
            for (name, committed) in
                untouched.into_iter().filter_map(|name| Some((name, context.committed(name)?)))
            {
                self.leave(name, &committed)?;
            }
            self.relocate(&made.table)?;
        }
        if source_files.is_some() {
            self.provenance.entry(made.table.clone()).or_default().files = source_files;
        }
        Ok(gated)
    }
}
