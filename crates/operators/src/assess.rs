use arrow::array::RecordBatch;
use tablegate_core::{
    DerivedTable, Error, Failure, Result, Sample, TableReport, Threshold, VerdictReport, Warning,
    counted, grouped,
};

use crate::criteria::Question;
use crate::gate::{Rows, Selection};
use crate::judge::assemble;
use crate::offences::Cause;
use crate::summary::summary;
use crate::tally::Examples;
use crate::{Criteria, Gate, Output, Tally};

/// What a gate found in a whole table.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[must_use = "it says whether the table passed"]
pub struct Gated {
    /// The counts, and the checks that failed.
    pub report: TableReport,
    /// What was not checked: the gate's own [`warnings`](Gate::warnings), then the cells that could
    /// not be evaluated and were let through.
    pub warnings: Vec<Warning>,
    /// What stopped the table or some file of it, each with its place among the failures if it is of the whole.
    pub(crate) causes: Vec<(Cause, Option<usize>)>,
}

impl Gated {
    /// Whether no check failed the transaction.
    pub fn passed(&self) -> bool {
        self.report.failures.is_empty()
    }
}

impl Gate {
    /// Applies the thresholds to the tally of a whole table.
    pub fn assess(&self, tally: &Tally) -> Result<Gated> {
        self.assessed(tally, true)
    }

    /// As [`assess`](Self::assess), but no Fail operator fires.
    pub fn assess_without_thresholds(&self, tally: &Tally) -> Result<Gated> {
        self.assessed(tally, false)
    }

    pub(crate) fn assessed(&self, tally: &Tally, thresholds: bool) -> Result<Gated> {
        let mut total = self.empty_tally();
        let shape = |tally: &Tally| (tally.verdicts.len(), tally.selections.len());
        if tally.rows_in > 0 && shape(tally) != shape(&total) {
            let message = format!("the counts given for `{}` are another gate's", self.table());
            return Err(Error::compute(message));
        }
        total.merge(tally.clone());

        let mut gated =
            Gated { report: TableReport::default(), warnings: self.warnings(), causes: Vec::new() };
        let report = &mut gated.report;
        (report.rows_in, report.rows_out) = (total.rows_in, total.rows_out);
        report.failures.clone_from(&self.stops);
        for (at, (verdict, (counts, examples))) in
            self.verdicts.iter().zip(&total.verdicts).enumerate()
        {
            report.verdicts.insert(verdict.name().to_owned(), verdict.report(counts));
            let wrong = counts.wrong_values() - total.removed_wrong[at];
            if wrong == 0 {
                continue;
            }
            let (column, classifier) = (verdict.column_name(), verdict.classifier());
            let (unit, subject) = match verdict.judges_rows() {
                true => ("row", format!("for `{}`", verdict.bare_name())),
                false => ("cell", format!("of `{column}`")),
            };
            let wrong = counted(wrong, unit);
            let message = format!("`{classifier}` could not evaluate {wrong} {subject}");
            if verdict.fails_on_wrong_value() {
                let message = format!("{message}, and `on_wrong_value` is `fail`");
                gated.causes.push((Cause::WrongValues(at), Some(report.failures.len())));
                report.failures.push(self.failure(message, [at].into_iter(), examples));
            } else {
                let message =
                    format!("{message}, which no filter removes; the verdict there is null");
                let mut warning = self.warning(&message).on_rule(verdict.rule());
                let example = examples.0.iter().find(|cells| cells.iter().any(Option::is_some));
                warning.detail = example.map(|cells| {
                    Vec::from_iter(cells.iter().map(|it| it.as_deref().unwrap_or("null")))
                        .join(", ")
                });
                // With no column, its detail is masked if any of the table's is.
                warning.column = (verdict.column_indices().len() == 1).then(|| column.to_owned());
                gated.warnings.push(warning);
            }
        }

        for (at, (selection, (selected, examples))) in
            self.selections.iter().zip(&total.selections).enumerate()
        {
            let threshold = selection.operator.threshold().filter(|_| thresholds);
            let Some(threshold) = threshold.filter(|t| t.is_reached(*selected, total.rows_in))
            else {
                continue;
            };
            let message = selection.reached(*selected, total.rows_in, threshold);
            let failure = self.failure_of(selection, message, report, examples);
            gated.causes.push((Cause::Selection(at), Some(report.failures.len())));
            report.failures.push(failure);
        }

        // A table that fails lets no cell through.
        if !report.failures.is_empty() {
            gated.warnings.truncate(self.warnings.len());
        }

        report.derived.extend(self.outputs[1..].iter().map(|output| {
            let mut derived = DerivedTable::default();
            derived.table.clone_from(&output.table);
            derived.operator.extend(output.operator);
            derived.rows = output.count(&total);
            derived
        }));
        Ok(gated)
    }

    /// The rows of the summary table of this name.
    pub fn summary(&self, table: &str, gated: &Gated) -> Result<RecordBatch> {
        let output = self.outputs.iter().find(|o| o.table == table && o.rows == Rows::Summary);
        let output = output.ok_or_else(|| {
            Error::project(format!("`{table}` is not a summary of `{}`", self.table()))
        })?;
        let names = output.verdicts.iter().map(|at| self.verdicts[*at].name());
        let rows = names.filter_map(|name| Some((name, gated.report.verdicts.get(name)?)));
        let counts = summary(&rows.collect::<Vec<_>>()).map(RecordBatch::into_parts);
        counts
            .and_then(|(_, columns, rows)| assemble(output, columns, rows))
            .map_err(|cause| self.error(cause))
    }

    /// The failure of a Fail operator on the rows that have these counts.
    pub(crate) fn failure_of(
        &self,
        selection: &Selection,
        message: String,
        counts: &TableReport,
        examples: &Examples,
    ) -> Failure {
        let verdicts = selection.verdicts.iter().copied();
        self.failure(
            message,
            verdicts.filter(|at| selection.blames(&counts.verdicts[*at])),
            examples,
        )
    }

    fn failure(
        &self,
        message: String,
        verdicts: impl Iterator<Item = usize>,
        examples: &Examples,
    ) -> Failure {
        let columns = self.schema.fields().iter().map(|field| field.name().clone());
        let mut failure = Failure::default();
        failure.message = message;
        let verdicts: Vec<_> = verdicts.collect();
        failure.columns = self.columns_of(verdicts.iter().copied());
        // A field inside a column may have an owner of its own.
        for path in verdicts.iter().map(|&at| self.verdicts[at].column_name()) {
            if !failure.columns.iter().any(|column| column == path) {
                failure.columns.push(path.to_owned());
            }
        }
        failure.sample = Sample::new(columns.collect(), examples.0.clone());
        failure
    }
}

impl Output {
    /// How many rows it holds.
    pub(crate) fn count(&self, tally: &Tally) -> u64 {
        match self.rows {
            Rows::Kept => tally.rows_out,
            Rows::All => tally.rows_in,
            Rows::Selected(at) => tally.selected(at),
            Rows::Summary => self.verdicts.len() as u64,
        }
    }
}

impl Selection {
    /// Whether a verdict with these counts had a part in selecting rows.
    fn blames(&self, verdict: &VerdictReport) -> bool {
        match (&self.criteria, self.criteria.question()) {
            (Criteria::AnyFailed(_), Question::AllOk { none_is_ok, nan_is_ok }) => {
                verdict.failed > Some(0)
                    || (verdict.nulls > 0 && !none_is_ok)
                    || (verdict.nans > 0 && !nan_is_ok)
            }
            _ => true,
        }
    }

    pub(crate) fn reached(&self, selected: u64, rows: u64, threshold: Threshold) -> String {
        format!(
            "`fail` on {} selected {} of {}, which reaches its threshold of {threshold}",
            self.describe(),
            grouped(selected),
            counted(rows, "row")
        )
    }

    fn describe(&self) -> String {
        let mut text = format!("`{}`", self.criteria.name());
        if let Question::InBins { verdict, bins } = self.criteria.question() {
            let bins: Vec<_> = bins.iter().map(ToString::to_string).collect();
            text += &format!(" [{}] of `{verdict}`", bins.join(", "));
        }
        let tags = [self.operator.tags(), self.criteria.tags()].concat();
        if !tags.is_empty() {
            text += &format!(" (tags: {})", tags.join(", "));
        }
        text
    }
}
