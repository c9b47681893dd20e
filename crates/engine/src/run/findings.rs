//! What a run has found so far, and the outcome that follows from it.

use std::collections::{BTreeMap, BTreeSet};

use datafusion::arrow::datatypes::Schema;
use tablegate_core::{
    Code, Criticality, Error, Outcome, Report, Result, Status, Strictness, Warning,
};
use tablegate_evidence::OffendingRows;
use tablegate_operators::Gated;
use tablegate_sql::Resources;
use tablegate_store::RunStamp;

use super::gaps;
use crate::catalog::{Mask, Records};
use crate::model::{Model, ResolvedExpectation};
use crate::plan::{BoundTable, Fault, StepOutput};

#[derive(Default)]
pub(crate) struct Findings {
    /// It is not masked until [`conclude`](Self::conclude).
    pub(crate) report: Report,
    pub(crate) records: Records,
    /// The tables that failed their checks or were not computed, so that nothing may read them.
    pub(crate) held_back: BTreeSet<String>,
    pub(crate) faults: Vec<Fault>,
    pub(crate) offending: BTreeMap<String, OffendingRows>,
}

impl Findings {
    pub(crate) fn new(stamp: &RunStamp) -> Self {
        let mut report = Report::default();
        (report.run_id, report.started_at) = (stamp.id().to_owned(), stamp.time());
        report.today = stamp.today();
        Self { report, ..Self::default() }
    }

    /// Notes that a table is not computed, because it needs one that is held back.
    pub(crate) fn skip(&mut self, model: &Model<'_>, table: &str) {
        self.hold_back(model, table);
        self.report.skipped.push(table.to_owned());
    }

    /// Keeps a table, and those that are derived from it, from being read.
    pub(crate) fn hold_back(&mut self, model: &Model<'_>, table: &str) {
        self.held_back.insert(table.to_owned());
        self.held_back.extend(model.tables[table].derived.iter().cloned());
    }

    /// Adds what a table's gate found.
    pub(crate) fn add(
        &mut self,
        model: &Model<'_>,
        mut output: StepOutput,
        bound: &BoundTable,
        gated: Gated,
    ) {
        let (warnings, of_binding) = (&mut self.report.warnings, bound.gate.warnings());
        warnings.append(&mut output.warnings);
        warnings.extend(bound.warnings(&output.table, &output.rows));
        warnings.extend(gated.warnings.into_iter().filter(|it| !of_binding.contains(it)));
        warnings.extend(gaps::of_classifiers(&bound.gate, &gated.report, warnings));
        if !gated.report.failures.is_empty() {
            self.hold_back(model, &output.table);
        }
        self.report.tables.insert(output.table, gated.report);
    }

    /// Where the rows that break the checks of a table with these columns go.
    pub(crate) fn offending_rows(
        &mut self,
        table: &str,
        schema: &Schema,
        resources: &Resources,
    ) -> &mut OffendingRows {
        let rows = self.offending.entry(table.to_owned());
        rows.or_insert_with(|| OffendingRows::new(schema, resources.pool_bytes() / 4))
    }

    /// Notes for each table that failed or was skipped downstream of a failed one which came first.
    pub(super) fn trace_causes<'e>(
        &mut self,
        model: &Model<'_>,
        expectations: impl Iterator<Item = &'e ResolvedExpectation>,
    ) {
        let report = &mut self.report;
        let results = report.expectations.iter().zip(expectations);
        let results = results.filter(|(result, _)| {
            result.status == Status::Failed && result.criticality == Criticality::Critical
        });
        let failed: BTreeSet<_> =
            results.map(|(_, it)| &it.tables[0]).chain(&self.held_back).collect();
        let mut first = BTreeMap::<String, String>::new();
        for step in &model.steps {
            let upstream = step.needs().find_map(|input| first.get(input)).cloned();
            let own = step.outputs.iter().find(|table| failed.contains(table));
            if let Some(cause) = &upstream {
                let affected = step.outputs.iter().filter(|table| failed.contains(table));
                report.causes.extend(affected.map(|table| (table.clone(), cause.clone())));
            }
            if let Some(cause) = upstream.as_ref().or(own) {
                first
                    .extend(model.written_by(step).into_iter().map(|table| (table, cause.clone())));
            }
        }
    }

    /// Masks the report and sets its outcome, unless there are faults, which are then the error.
    pub(crate) fn conclude<'e>(
        &mut self,
        mask: &Mask<'_>,
        expectations: impl Iterator<Item = &'e ResolvedExpectation>,
        strictness: &Strictness,
    ) -> Result<Outcome> {
        let report = &mut self.report;
        mask.report(report);
        for (result, expectation) in report.expectations.iter_mut().zip(expectations) {
            mask.expectation(result, &expectation.tables, expectation.query.is_some());
        }
        report.not_checked = Warning::rules_not_checked(&report.warnings);
        report.failed_on = strictness.failing(raised_codes(report));
        Error::all(self.faults.drain(..).map(|fault| mask.error(fault.error, &fault.tables)))?;
        let has_failed = !self.held_back.is_empty()
            || !report.failed_on.is_empty()
            || has_failed_expectation(report, Criticality::Critical);
        report.outcome = if has_failed { Outcome::Failed } else { Outcome::Passed };
        Ok(report.outcome)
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
