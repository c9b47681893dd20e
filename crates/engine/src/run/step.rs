//! Carries out the steps, in order.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use tablegate_classifiers::Classifier;
use tablegate_connectors::FileTable;
use tablegate_core::{Error, ErrorKind, Result};
use tablegate_operators::{DataQuality, Gate, Gated, Manifest, Operator};

use super::dilution::ByFile;
use super::gate::Gating;
use super::keep::Change;
use super::keys::Placed;
use super::{Run, by_file, gaps, set_aside};
use crate::Progress;
use crate::append::Content;
use crate::catalog::lost_columns;
use crate::model::{Role, Step, Work};
use crate::plan::{Bound, Context, Fault, Made, Projection, Rows};
use crate::relational::Key;
use crate::sql::{Relation, Session};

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
        if matches!(made.rows, Rows::Batches(_)) {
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
        let gate = self.context.open_gate(name, schema.clone())?;
        let (scratch, written) = (self.scratch.transaction()?, [name]);
        let mut gating = self.gating(&scratch, &written);
        gating.cluster = gating.cluster.filter(|_| rows.are_portable());
        let _copied =
            gate.finish(gating.rows(rows, &gate, &Projection::all(schema))?, &gating.sink)?;
        let staged =
            scratch.table(name).ok_or_else(|| Error::store(format!("`{name}` was not staged")))?;
        Ok(Content::of(scratch.store(), &staged).relation())
    }

    fn step(&mut self, step: &Step<'_>, work: &Work<'_>) -> Result<()> {
        let table = step.outputs.first().map_or("", String::as_str);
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
                    let change = unconsumed
                        .as_ref()
                        .map_or_else(|| self.change_of(work, &made.table), |(_, it)| it.clone());
                    self.gate((step, work), &mut made, &bound, change)?
                }
            };
            self.report.warnings.extend(bound.warnings(&made.table, &made.rows));
            self.report.warnings.extend(gated.warnings);
            let gaps = gaps::of_classifiers(&bound.gate, &gated.report, &self.report.warnings);
            self.report.warnings.extend(gaps);
            if !gated.report.failures.is_empty() {
                self.held_back.extend(bound.outputs().map(|it| it.table().to_owned()));
            }
            self.report.tables.insert(made.table, gated.report);
        }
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

        let counts_only =
            written.iter().all(|name| context.model.tables[*name].role == Role::Summary);
        let declared = &context.model.tables[&made.table];
        let mut operators = declared.checks.iter().flat_map(DataQuality::operators);
        let changes_rows = operators.any(Operator::changes_table);
        let several_files = match &made.rows {
            Rows::Files(files)
                if matches!(work, Work::Files { .. }) && files.file_names().len() > 1 =>
            {
                Some(files.clone())
            }
            _ => None,
        };
        let can_be_diluted = context.expectations().any(|expected| {
            expected.tables[0] == made.table && expected.check.expectation().can_be_diluted()
        });
        let mut source_files = None;
        let mut gated = match (&made.rows, self.files.intake(&made.table)) {
            (Rows::Files(files), Some(intake)) => {
                context.gate_by_file(&gating, files, intake, bound, &mut change)?
            }
            (Rows::Files(files), None)
                if several_files.is_some()
                    && can_be_diluted
                    && (changes_rows || !files.is_portable()) =>
            {
                by_file::gate_apart(&gating, files, bound, &mut change)?
            }
            (rows, _) => {
                // A copy for a cluster needs a column, and a count may read none.
                let is_portable = matches!(rows, Rows::Files(files) if files.is_portable());
                let (mut gated, has_bad_batch) =
                    if counts_only && bound.aside.is_empty() && is_portable {
                        self.count(&gating, made, bound)?
                    } else {
                        finish(
                            &bound.gate,
                            gating.rows(&mut made.rows, &bound.gate, &bound.input)?,
                            &gating,
                        )?
                    };
                if let Some(files) = &several_files {
                    // The batches of a copy may span several files.
                    if has_bad_batch || gating.cluster.is_some() && !is_portable {
                        by_file::assess_apart(&gating, files, bound, &mut gated)?;
                    }
                    source_files = can_be_diluted.then(|| ByFile::Source(bound.relation(files)));
                }
                gated
            }
        };
        match (&made.rows, self.files.intake(&made.table)) {
            (_, Some(intake)) => gated.warnings.extend(intake.warnings.iter().cloned()),
            (Rows::Files(files), None) if bound.aside(Role::BadRecords).is_some() => {
                let apart = declared.bad_record_threshold.is_some();
                let parts = if apart { files.per_file() } else { vec![files.clone()] };
                let named = files.file_names().into_iter().zip(parts);
                let files = named.map(|(name, file)| (None, name, file));
                set_aside::bad_records(&gating, (bound, declared), files, &mut gated, &mut change)?;
            }
            _ => {}
        }
        gated.warnings.extend(lost_columns(&made.table, bound.input.lost()));
        if bound.input.schema.fields().len() > context.kept_columns(&made.table).len() {
            gated
                .warnings
                .extend(bound.input.lost().map(|column| gaps::renamed(&made.table, column)));
        }
        if !bound.gate.is_stopped() {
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

    /// Gates files of which no row is written, decoding only the columns that rules name.
    fn count(&self, gating: &Gating<'_>, made: &mut Made, bound: &Bound) -> Result<(Gated, bool)> {
        let (context, checks) = (self.context, &self.context.model.tables[&made.table].checks);
        // A column that no rule names may still fit one that names none, once its type is final.
        let mut names =
            checks.iter().flat_map(DataQuality::classifiers).map(Classifier::verdict_names);
        if !self.files.is_sampled(&made.table) || names.all(|names| names.is_some()) {
            let input = bound.input.narrowed(&bound.gate.columns_judged());
            let gate = context.gate(&made.table, input.schema.clone(), self.session)?;
            let manifest = gating.rows(&mut made.rows, &gate, &input)?;
            // Failing rows are shown whole, which is worth a second read.
            let judges_all = gate.verdict_inputs() == bound.gate.verdict_inputs();
            if judges_all && gate.assess(manifest.tally())?.passed() {
                return finish(&gate, manifest, gating);
            }
        }
        finish(&bound.gate, gating.rows(&mut made.rows, &bound.gate, &bound.input)?, gating)
    }
}

/// The result, and whether some batch reached a percent threshold by itself.
fn finish(gate: &Gate, manifest: Manifest, gating: &Gating<'_>) -> Result<(Gated, bool)> {
    let has_bad_batch = manifest.has_bad_batch();
    Ok((gate.finish(manifest, &gating.sink)?, has_bad_batch))
}
