//! Expectations, on the tables as they would be committed.

use std::collections::BTreeMap;

use tablegate_core::{Criticality, ExpectationResult, Result, Status};
use tablegate_expectations::{Evaluated, History};
use tablegate_sql::Session;

use super::dilution::{OnParts, Provenance};
use super::{gaps, history, not_kept};
use crate::Progress;
use crate::model::{Model, ResolvedExpectation};
use crate::plan::{Fault, rules};
use crate::run::Findings;
use crate::run::staged::StagedTables;

/// A larger table is not read again only to find the segment of a warning.
const MOST_ROWS_SEARCHED: u64 = 1_000_000;

/// Evaluates the expectations of a run on the tables that it has staged.
pub(super) fn of_run(tables: &StagedTables<'_>, findings: &mut Findings) -> Result<(), Fault> {
    let (context, session) = (tables.context, tables.workers.session);
    let remembered =
        context.expectations().filter(|it| it.check.needs_history() && is_reached(it, session));
    let (history, warnings) = history::of(context, &Vec::from_iter(remembered))?;
    findings.report.warnings.extend(warnings);
    if context.expectations().any(|it| is_reached(it, session)) {
        context.options.tell(Progress::Expecting);
    }
    let expectations: Vec<_> = context.expectations().collect();
    let are_written = context.kind.commits() || context.options.failures.is_some();
    let wants_rows = |table: &str, result: &ExpectationResult| {
        let is_small = result.total.is_none_or(|rows| rows <= MOST_ROWS_SEARCHED);
        if !(are_written || is_small || result.criticality == Criticality::Critical) {
            return Ok(false);
        }
        let pruned = tables.pruned.lock().remove(table);
        pruned.map_or(Ok(()), |pruned| pruned.register_whole(table, tables.workers)).map(|()| true)
    };
    evaluate(
        &context.model,
        &expectations,
        session,
        (&history, &tables.provenance),
        &wants_rows,
        findings,
    )
}

fn is_reached(expectation: &ResolvedExpectation, session: &Session) -> bool {
    expectation.tables.iter().all(|table| session.has(table))
}

/// Evaluates each of `expectations` whose tables the session has. The report has an entry for each.
/// `wants_rows` says whether to read a failed one's offending rows, and gives the session all the
/// columns of its table if so.
pub(crate) fn evaluate(
    model: &Model<'_>,
    expectations: &[&ResolvedExpectation],
    session: &Session,
    (history, provenance): (&History, &BTreeMap<String, Provenance>),
    wants_rows: &dyn Fn(&str, &ExpectationResult) -> Result<bool>,
    findings: &mut Findings,
) -> Result<(), Fault> {
    let reached = expectations.iter().copied().enumerate();
    let reached: Vec<_> = reached.filter(|(_, it)| is_reached(it, session)).collect();
    if reached.is_empty() {
        return Ok(());
    }
    let _span = tracing::info_span!("expectations", count = reached.len()).entered();
    let (on_new_rows, reached): (Vec<_>, Vec<_>) =
        reached.into_iter().partition(|(_, it)| it.is_on_new_rows(model));
    let checks = reached.iter().map(|(_, expectation)| rules::check(expectation, session));
    let suite = rules::suite(model, &checks.collect::<Result<Vec<_>>>()?, session, history)?;
    let evaluated = session.block_on(Box::pin(suite.evaluate()))?;
    let on_parts = |at: usize| {
        let expectation = expectations[at];
        OnParts {
            model,
            session,
            history,
            expectation,
            provenance: provenance.get(&expectation.tables[0]),
        }
    };
    let mut found: Vec<(_, Evaluated)> = reached.into_iter().zip(evaluated).collect();
    for (at, expectation) in on_new_rows {
        let fault = |error| Fault { error, tables: expectation.tables.clone() };
        found.push(((at, expectation), on_parts(at).new_rows().map_err(fault)?));
    }

    for ((at, ResolvedExpectation { tables, .. }), mut evaluated) in found {
        let result = &mut evaluated.result;
        if result.status == Status::Failed {
            let kept = wants_rows(&tables[0], result).and_then(|is_wanted| match is_wanted {
                true => keep_rejected(&on_parts(at), result, findings),
                false => Ok(()),
            });
            findings.report.warnings.extend(kept.err().map(|error| not_kept(&tables[0], error)));
        }
        let Findings { report, faults, .. } = findings;
        let dilution = on_parts(at).dilution(&evaluated.result);
        let errors = evaluated.error.into_iter().chain(dilution.as_ref().err().cloned());
        faults.extend(errors.map(|error| Fault { error, tables: tables.clone() }));
        report.warnings.extend(evaluated.warning.into_iter().chain(dilution.ok().flatten()));
        report.warnings.extend(gaps::of_expectation(
            &tables[0],
            &evaluated.result,
            &report.warnings,
        ));
        report.expectations[at] = evaluated.result;
    }
    Ok(())
}

fn keep_rejected(
    check: &OnParts<'_>,
    result: &mut ExpectationResult,
    findings: &mut Findings,
) -> Result<()> {
    let (judged, table) = (check.judged_rows(result)?, &check.expectation.tables[0]);
    let Some(mut batches) = check.rejected_rows(judged.clone())? else { return Ok(()) };
    let kept = findings.offending_rows(
        table,
        &check.session.relation(table)?.schema,
        check.session.resources(),
    );
    let name = result.label.clone().unwrap_or_else(|| result.title());
    let first = kept.batches().len();
    while !kept.is_cut()
        && let Some(batch) = batches.next()
    {
        kept.add(&name, &batch?)?;
    }
    // The rows of a query need not be the table's.
    if check.expectation.query.is_none() {
        let mut passed_over = result.columns.clone();
        passed_over.extend((judged.files.file_names().len() == 1).then(|| "_file".to_owned()));
        let all_rows = |columns: &[&str]| judged.only(columns).batches();
        let found = match kept.locate(|at, _| at >= first, &passed_over, all_rows)? {
            None if judged.schema.index_of("_file").is_err() => check.file_at_fault(result)?,
            found => found,
        };
        (result.segment, result.segment_rows) = found.unzip();
    }
    Ok(())
}
