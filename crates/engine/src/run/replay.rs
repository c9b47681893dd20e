//! Quarantined rows judged again by today's rules.

use std::sync::Arc;

use datafusion::arrow::array::{BooleanArray, BooleanBufferBuilder};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use tablegate_append::{RUN_ID, RowKeys, TableFiles};
use tablegate_core::{DerivedTable, Error, Report, Result};
use tablegate_gating::{FirstPass, Projection, Rows};
use tablegate_operators::{Gated, Tally};
use tablegate_runtime::on_own_thread;
use tablegate_sql::{Batches, Read};

use super::dilution::Provenance;
use super::{RunError, merge};
use crate::plan::{BoundTable, Context, RunKind};
use crate::run::staged::StagedTables;
use crate::{Options, Project};

impl Project {
    /// Judges an appended table's quarantined rows by today's rules, and moves those that no filter
    /// now removes to its end, in one transaction. They skip Fail, face the expectations, and are
    /// new rows to whatever is downstream.
    pub fn replay(&self, table: &str, options: &Options) -> Result<Report, RunError> {
        on_own_thread(|| self.carry_out(options, &RunKind::Replay(table.to_owned())))
    }
}

/// Refuses to replay a table that has no quarantine.
pub(crate) fn check(context: &Context<'_>) -> Result<()> {
    // A name that is wrong has been reported with the scope.
    let named = context.kind.replayed();
    let Some(name) = named.filter(|name| context.model.find(name.trim_matches('+')).is_ok()) else {
        return Ok(());
    };
    let table = context.model.find(name)?;
    let declared = &context.model.tables[table];
    let (fault, help) = match &declared.derived_from {
        Some(parent) => ("is a derived table", format!("replay `{parent}`")),
        None if !declared.write_mode.appends() => {
            ("is not an append table", "a run judges all its rows again".into())
        }
        None if context.quarantines(table).is_empty() => (
            "has no committed quarantine",
            "that takes a `filter` whose `to_table` is appended to, and a run".into(),
        ),
        None => return Ok(()),
    };
    Err(Error::project(format!("`{table}` {fault}, so there is nothing to replay")).with_help(help))
}

/// Moves the quarantined rows that no filter now removes to the end of their table.
pub(super) fn release(tables: &mut StagedTables<'_>, bound: &BoundTable) -> Result<Gated> {
    let (context, gate, transaction) =
        (tables.context, &bound.gate, Arc::clone(&tables.transaction));
    let (table, resources) = (gate.table(), context.resources());
    if let Some(skipped) = gate.warnings().first().filter(|_| !gate.is_stopped()) {
        return Err(Error::project(format!(
            "a replay would release rows that a rule cannot judge: {}",
            skipped.message
        )));
    }
    for name in bound.outputs().map(|output| output.table()) {
        context
            .committed(name)
            .into_iter()
            .try_for_each(|it| tables.register_unchanged(name, &it))?;
    }
    let Some((mut content, mut ledger)) = tables.appended(table)?.filter(|_| !gate.is_stopped())
    else {
        return gate.assess(&Tally::default());
    };
    let mut writer = transaction.staging().writer(table, &gate.outputs()[0].schema())?;
    let (mut tally, mut left, before) = (Tally::default(), Vec::new(), content.rows());

    // Equal rows of one run had equal verdicts, so each is in all the same quarantines.
    let mut identity = bound.input.schema.fields().to_vec();
    identity.push(Field::new(RUN_ID, DataType::Utf8, true).into());
    let mut judged_already = RowKeys::new(Arc::new(Schema::new(identity)))?;
    let quarantines = context.quarantines(table);
    // Equal rows are told apart by `is_unique`, and nothing says which of them are one row.
    if quarantines.len() > 1 && gate.has_unique_key() {
        return Err(Error::project(format!(
            "`{table}` has `is_unique` and several quarantines, so a replay could repeat or lose a row"
        ))
        .with_help("a table with `is_unique` can be replayed from one quarantine"));
    }
    let earlier = merge::committed_keys(tables, bound, &Rows::none(), None)?;
    for (at, &name) in quarantines.iter().enumerate() {
        let Some((mut held, mut held_ledger)) = tables.appended(name)? else { continue };
        let (first_seen, mut read) = (judged_already.lacks(&held, resources)?, 0);
        let mut moved = BooleanBufferBuilder::new(first_seen.len());
        let mut passes = BooleanBufferBuilder::new(first_seen.len());
        for batch in marked(
            &FirstPass { workers: tables.workers, committed: earlier.as_ref() },
            &held,
            bound,
        )? {
            let batch = &gate.supply(resources.keep_going().and(batch)?)?;
            let unseen = first_seen.slice(read, batch.num_rows());
            read += batch.num_rows();
            let kept = gate.judge(batch)?.kept_rows().clone();
            moved.append_buffer(&(&kept & &unseen));
            passes.append_buffer(&kept);
            let rows = filter_record_batch(batch, &BooleanArray::new(unseen, None));
            let judged = gate.judge(&rows.map_err(|error| Error::compute(error.to_string()))?)?;
            tally.merge(judged.tally().clone());
            writer.write(judged.kept())?;
        }
        let passes = passes.finish();
        if at + 1 < quarantines.len() {
            judged_already.add(&held, resources)?;
        }
        ledger.segments.extend(&held_ledger.segments.filter(&moved.finish()));
        tables.drop_rows(name, &mut held, &mut held_ledger, &!&passes, &transaction)?;
        let mut derived = DerivedTable::default();
        (derived.table, derived.operator, derived.rows) =
            (name.to_owned(), "filter".into(), held.rows());
        left.push(derived);
        if passes.count_set_bits() > 0 {
            tables.put(name, held, held_ledger)?;
        }
    }
    content.schema = context.columns(table).schema_after(&gate.outputs()[0].schema())?;
    let mut added = TableFiles::empty(content.schema.clone());
    added.add(writer.finish()?, &transaction);
    let appended = Some((content.clone(), added.clone()));
    tables.provenance.insert(table.to_owned(), Provenance { appended, files: None });
    content.extend(added);
    if content.rows() > before {
        tables.put(table, content, ledger)?;
    }
    let mut gated = gate.assess_without_thresholds(&tally)?;
    gated.report.derived = left;
    Ok(gated)
}

/// A quarantine's rows in the table's columns, with the marks of each key.
fn marked(first_pass: &FirstPass<'_>, held: &TableFiles, bound: &BoundTable) -> Result<Batches> {
    let (mut held, input) = (held.clone(), Projection::all(bound.input.schema.clone()));
    held.schema = input.schema.clone();
    let reads = Read::split(&held.relation().files, &first_pass.workers.resources().scan(), 1)?;
    let marked = first_pass.marked(&reads, &bound.gate, &input)?;
    Ok(Box::new(marked.into_iter().flat_map(|read| read.batches())))
}
