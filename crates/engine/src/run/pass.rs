//! Chooses how a table's rows go through its gate: all together, a file at a time, or only counted.

use tablegate_append::{Change, Role};
use tablegate_classifiers::Classifier;
use tablegate_connectors::FileTable;
use tablegate_connectors::internal::Partitioned;
use tablegate_core::Result;
use tablegate_gating::{Gating, Rows};
use tablegate_operators::{DataQuality, Gate, Gated, Manifest, Operator};

use super::dilution::ByFile;
use super::{by_file, gaps, set_aside};
use crate::catalog::lost_columns;
use crate::plan::{BoundTable, Context, InputFiles, rules};

/// One pass of a table's rows through its gate.
pub(super) struct Pass<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) gating: &'a Gating<'a>,
    pub(super) bound: &'a BoundTable,
    pub(super) files: &'a InputFiles,
    /// Whether the rows are the table's input files, as against a copy of what a query gave.
    pub(super) reads_source: bool,
}

impl Pass<'_> {
    /// Judges the rows. With the result come the source's files, if they are the table's rows as
    /// they stand and an expectation may have to judge each of them.
    pub(super) fn run(
        &self,
        rows: &mut Rows,
        change: &mut Change,
    ) -> Result<(Gated, Option<ByFile>)> {
        let Self { context, gating, bound, .. } = *self;
        let table = bound.gate.table();
        let source = match rows {
            Rows::Files(files) if self.reads_source => Some(files.clone()),
            _ => None,
        };
        let (mut gated, by_file) = match (source, self.files.intake(table)) {
            (Some(files), Some(intake)) => {
                let mut gated =
                    by_file::gate_by_file(context, gating, &files, intake, bound, change)?;
                gated.warnings.extend(intake.warnings.iter().cloned());
                (gated, None)
            }
            (Some(files), None) => self.of_files(&files, change)?,
            (None, _) => (self.together(rows)?.0, None),
        };
        let columns = context.columns(table);
        let lost = || bound.input.lost().filter(|column| !columns.is_optional(column));
        gated.warnings.extend(lost_columns(table, lost()));
        if bound.input.schema.fields().len() > columns.kept.len() {
            gated.warnings.extend(lost().map(|column| gaps::renamed(table, column)));
        }
        Ok((gated, by_file))
    }

    /// Judges the files of a table that is replaced or external.
    fn of_files(&self, files: &FileTable, change: &mut Change) -> Result<(Gated, Option<ByFile>)> {
        let Self { context, gating, bound, .. } = *self;
        let (table, names) = (bound.gate.table(), files.file_names());
        let declared = &context.model.tables[table];
        let mut operators = declared.checks.iter().flat_map(DataQuality::operators);
        let is_copied = gating.workers.executor.is_some() && !files.is_portable();
        let can_be_diluted = names.len() > 1
            && context
                .expectations()
                .any(|it| it.tables[0] == table && it.check.expectation().can_be_diluted());

        let mut by_file = None;
        let mut gated = if can_be_diluted && (is_copied || operators.any(Operator::changes_table)) {
            by_file::gate_apart(gating, files, bound, change)?
        } else {
            let (mut gated, has_bad_batch) = self.together(&mut Rows::Files(files.clone()))?;
            // A batch of a copy may hold the rows of several files.
            if names.len() > 1 && gated.passed() && (has_bad_batch || is_copied) {
                by_file::assess_apart(gating, files, bound, &mut gated)?;
            }
            by_file = can_be_diluted.then(|| ByFile::Source(bound.relation(files)));
            gated
        };
        let parts = match declared.bad_record_threshold {
            Some(_) => files.per_file(),
            None => vec![files.clone()],
        };
        let parts = names.into_iter().zip(parts).map(|(name, part)| (None, name, part));
        set_aside::bad_records(gating, (bound, declared), parts, &mut gated, change)?;
        Ok((gated, by_file))
    }

    /// The result on all the rows, and whether some batch reached a percent threshold by itself.
    fn together(&self, rows: &mut Rows) -> Result<(Gated, bool)> {
        let Self { context, gating, bound, .. } = *self;
        let finish = |gate: &Gate, manifest: Manifest| {
            let has_bad_batch = manifest.has_bad_batch();
            Ok((gate.finish(manifest, &gating.sink)?, has_bad_batch))
        };
        if self.needs_only_judged_columns(rows) {
            let input = bound.input.narrowed(&bound.gate.columns_judged());
            let gate = rules::gate(
                &context.model,
                &context.clock,
                bound.gate.table(),
                input.schema.clone(),
                gating.workers.session,
            )?;
            let manifest = gating.rows(rows, &gate, &input)?;
            // Failing rows are shown whole, which is worth a second read.
            let judges_all = gate.verdict_inputs() == bound.gate.verdict_inputs();
            if judges_all && gate.assess(manifest.tally())?.passed() {
                return finish(&gate, manifest);
            }
        }
        finish(&bound.gate, gating.rows(rows, &bound.gate, &bound.input)?)
    }

    /// Whether no row is written, so that the columns which no rule names need not be decoded.
    fn needs_only_judged_columns(&self, rows: &Rows) -> bool {
        let (tables, table) = (&self.context.model.tables, self.bound.gate.table());
        let classifiers = tables[table].checks.iter().flat_map(DataQuality::classifiers);
        self.gating.written.iter().all(|name| tables[*name].role == Role::Summary)
            && self.bound.aside.is_empty()
            // A copy for a cluster needs a column, and a count may read none.
            && matches!(rows, Rows::Files(files) if files.is_portable())
            // A column that no rule names may still fit one that names none, once its type is final.
            && (!self.files.is_sampled(table)
                || classifiers.map(Classifier::verdict_names).all(|names| names.is_some()))
    }
}
