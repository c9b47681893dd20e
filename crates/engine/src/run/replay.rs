//! Quarantined rows judged again by today's rules.

use std::sync::Arc;

use datafusion::arrow::array::{BooleanArray, BooleanBufferBuilder};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use tablegate_append::{Change, Ledger, RUN_ID, RowKeys, Segments, TableFiles};
use tablegate_connectors::FileSource;
use tablegate_core::{DerivedTable, Error, Report, Result};
use tablegate_gating::{FirstPass, Projection, Rows};
use tablegate_operators::{Gated, Tally};
use tablegate_runtime::on_own_thread;
use tablegate_sql::{Batches, Read};
use tablegate_store::TableWriter;

use super::dilution::Provenance;
use super::merge::SUPERSEDES;
use super::{RunError, merge};
use crate::plan::{BoundTable, Context, Mended, RunKind};
use crate::run::staged::StagedTables;
use crate::{Options, Project};

impl Project {
    /// Judges an appended table's quarantined rows by today's rules, and moves those that no filter
    /// now removes to its end, in one transaction. They skip Fail, face the expectations, and are
    /// new rows to whatever is downstream.
    pub fn replay(&self, table: &str, options: &Options) -> Result<Report, RunError> {
        on_own_thread(|| self.carry_out(options, &RunKind::Replay(table.to_owned(), None)))
    }

    /// As [`replay`](Self::replay), for the rows of a file, which stand in for the quarantined rows
    /// that have the same `key`. Those that a filter still removes go back to quarantine.
    ///
    /// The file has the table's columns. Any other that its quarantine has is ignored.
    pub fn replay_from(
        &self,
        table: &str,
        file: impl Into<FileSource>,
        key: impl IntoIterator<Item: Into<String>>,
        options: &Options,
    ) -> Result<Report, RunError> {
        let mended = Mended { file: file.into(), key: key.into_iter().map(Into::into).collect() };
        on_own_thread(|| {
            self.carry_out(options, &RunKind::Replay(table.to_owned(), Some(mended.into())))
        })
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
    let (context, gate) = (tables.context, &bound.gate);
    let table = gate.table();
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
    let Some((content, ledger)) = tables.appended(table)?.filter(|_| !gate.is_stopped()) else {
        return gate.assess(&Tally::default());
    };
    // Equal rows are told apart by `is_unique`, and nothing says which of them are one row.
    if context.quarantines(table).len() > 1 && gate.has_unique_key() {
        return Err(Error::project(format!("`{table}` has `is_unique` and several quarantines, so a replay could repeat or lose a row"))
            .with_help("a table with `is_unique` can be replayed from one quarantine"));
    }
    let mut held = Vec::new();
    for name in context.quarantines(table) {
        let Some((rows, ledger)) = tables.appended(name)? else { continue };
        rows.check()?;
        held.push(Held {
            name,
            stays: BooleanBuffer::new_set(rows.rows() as usize),
            rows,
            ledger,
            gained: None,
        });
    }
    merge::keep_key_bounds(context, bound, &tables.transaction);
    let writer = tables.transaction.staging().writer(table, &gate.outputs()[0].schema())?;
    let mut release = Release {
        tables,
        bound,
        held,
        writer,
        tally: Tally::default(),
        segments: Segments::default(),
    };
    let warning = match context.kind {
        RunKind::Replay(_, Some(mended)) => super::mend::judge(&mut release, mended)?,
        _ => release.judge_held().map(|()| None)?,
    };
    let mut gated = release.finish(content, ledger)?;
    gated.warnings.extend(warning);
    Ok(gated)
}

/// A quarantine during a replay.
pub(super) struct Held<'a> {
    pub(super) name: &'a str,
    pub(super) rows: TableFiles,
    pub(super) ledger: Ledger,
    pub(super) stays: BooleanBuffer,
    /// The mended rows that a filter still sends here.
    pub(super) gained: Option<(TableFiles, Segments)>,
}

/// The rows that leave a table's quarantines.
pub(super) struct Release<'r, 'a> {
    pub(super) tables: &'r mut StagedTables<'a>,
    pub(super) bound: &'r BoundTable,
    pub(super) held: Vec<Held<'a>>,
    pub(super) writer: TableWriter,
    pub(super) tally: Tally,
    /// Where the released rows came from.
    pub(super) segments: Segments,
}

impl Release<'_, '_> {
    fn judge_held(&mut self) -> Result<()> {
        let (gate, resources) = (&self.bound.gate, self.tables.context.resources());
        let (identity, earlier) = (identity(self.bound)?, self.committed_keys()?);
        let first_pass = FirstPass { workers: self.tables.workers, committed: earlier.as_ref() };
        for at in 0..self.held.len() {
            let (before, held) = (self.held[..at].iter().map(|it| &it.rows), &self.held[at]);
            let first_seen = identity.lacking(&held.rows, identity.of(before), resources)?;
            let mut passes = BooleanBufferBuilder::new(first_seen.len());
            for batch in marked(&first_pass, &held.rows, self.bound)? {
                let batch = &gate.supply(resources.keep_going().and(batch)?)?;
                let unseen =
                    BooleanArray::new(first_seen.slice(passes.len(), batch.num_rows()), None);
                passes.append_buffer(gate.judge(batch)?.kept_rows());
                let rows = filter_record_batch(batch, &unseen);
                let judged =
                    gate.judge(&rows.map_err(|error| Error::compute(error.to_string()))?)?;
                self.tally.merge(judged.tally().clone());
                self.writer.write(judged.kept())?;
            }
            let passes = passes.finish();
            self.segments.extend(&held.ledger.segments.filter(&(&passes & &first_seen)));
            self.held[at].stays = !&passes;
        }
        Ok(())
    }

    /// The committed rows whose unique keys a released row must not repeat.
    pub(super) fn committed_keys(&self) -> Result<Option<TableFiles>> {
        let (tables, table) = (&*self.tables, self.bound.gate.table());
        let Some(mut committed) =
            merge::committed_keys(tables, self.bound, &Rows::none(), None, &Change::default())?
        else {
            return Ok(None);
        };
        if let Some(keys) = merge::replacing_keys(tables.context, self.bound)? {
            let updates =
                self.held.iter().map(|held| superseding(&held.rows, &held.ledger.segments, &keys));
            let stays = keys.lacking(
                &committed,
                Box::new(Vec::from_iter(updates).into_iter().flatten()),
                tables.context.resources(),
            )?;
            committed.retain(
                &stays,
                table,
                &*tables.workers.scratch.transaction()?,
                tables.context.resources(),
            )?;
        }
        Ok(Some(committed))
    }

    fn finish(self, mut content: TableFiles, mut ledger: Ledger) -> Result<Gated> {
        let Self { tables, bound, held, writer, tally, mut segments } = self;
        let (context, gate, transaction) =
            (tables.context, &bound.gate, Arc::clone(&tables.transaction));
        let (table, resources) = (gate.table(), context.resources());
        content.schema = context.columns(table).schema_after(&gate.outputs()[0].schema())?;
        let mut added = TableFiles::empty(content.schema.clone());
        added.add(writer.finish()?, &transaction);

        // A released update takes the place of the old rows that were kept for its key.
        let keys = merge::replacing_keys(context, bound)?;
        let updates = |keys| superseding(&added, &segments, keys);
        if let Some(keys) = &keys {
            let stays = keys.lacking(&content, updates(keys), resources)?;
            tables.drop_rows(table, &mut content, &mut ledger, &stays, &transaction)?;
        }

        let mut gated = gate.assess_without_thresholds(&tally)?;
        gated.report.derived.clear();
        for Held { name, mut rows, mut ledger, stays, gained } in held {
            let is_changed = stays.count_set_bits() < stays.len() || gained.is_some();
            tables.drop_rows(name, &mut rows, &mut ledger, &stays, &transaction)?;
            if let Some((gained, from)) = gained {
                rows.schema = context.columns(name).schema_after(&gained.schema)?;
                rows.extend(gained);
                ledger.segments.extend(&from);
            }
            if let Some(keys) = keys.as_ref().filter(|_| is_changed) {
                let waits = &ledger.segments.mask(|it| it == Some(SUPERSEDES))
                    & &keys.lacking(&rows, updates(keys), resources)?;
                ledger.segments = Segments::default();
                waits.iter().for_each(|bit| ledger.segments.push(bit.then_some(SUPERSEDES), 1));
            }
            let mut derived = DerivedTable::default();
            (derived.table, derived.operator, derived.rows) =
                (name.to_owned(), "filter".into(), rows.rows());
            gated.report.derived.push(derived);
            if is_changed {
                tables.put(name, rows, ledger)?;
            }
        }

        if keys.is_some() {
            segments = Segments::default();
            segments.push(None, added.rows());
        }
        let appended = Some((content.clone(), added.clone()));
        tables
            .provenance
            .insert(table.to_owned(), Provenance { appended, ..Provenance::default() });
        if added.rows() > 0 {
            content.extend(added);
            ledger.segments.extend(&segments);
            tables.put(table, content, ledger)?;
        }
        Ok(gated)
    }
}

/// The keys of the rows whose old rows were kept in the table.
fn superseding(rows: &TableFiles, segments: &Segments, keys: &RowKeys) -> Batches {
    rows.read_as(&keys.schema).selected(segments.mask(|label| label == Some(SUPERSEDES)))
}

/// Equal rows of one run had equal verdicts, so each is in all the same quarantines. These columns
/// tell that a row of one quarantine is also in another.
pub(crate) fn identity(bound: &BoundTable) -> Result<RowKeys> {
    let mut fields = bound.input.schema.fields().to_vec();
    fields.push(Field::new(RUN_ID, DataType::Utf8, true).into());
    RowKeys::new(Arc::new(Schema::new(fields)))
}

/// A quarantine's rows in the table's columns, with the marks of each key.
pub(crate) fn marked(
    first_pass: &FirstPass<'_>,
    held: &TableFiles,
    bound: &BoundTable,
) -> Result<Batches> {
    let (mut held, input) = (held.clone(), Projection::all(bound.input.schema.clone()));
    held.schema = input.schema.clone();
    let reads = Read::split(&held.relation().files, &first_pass.workers.resources().scan(), 1)?;
    let marked = first_pass.marked(&reads, &bound.gate, &input)?;
    Ok(Box::new(marked.into_iter().flat_map(|read| read.batches())))
}
