//! Quarantined rows judged again by today's rules.

use std::sync::Arc;

use datafusion::arrow::array::{BooleanArray, BooleanBufferBuilder};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use tablegate_core::{DerivedTable, Error, Report, Result};
use tablegate_operators::{Gated, Tally};

use super::dilution::Provenance;
use super::{Run, RunError};
use crate::append::{Change, Content, RUN_ID, RowKeys};
use crate::plan::{Bound, Context, Made, Projection};
use crate::remote::Read;
use crate::sql::Batches;
use crate::{Options, Project};

impl Project {
    /// Judges an appended table's quarantined rows by today's rules, and moves those that no filter
    /// now removes to its end, in one transaction. They skip Fail, face the expectations, and are
    /// new rows to whatever is downstream.
    pub fn replay(&self, table: &str, options: &Options) -> Result<Report, RunError> {
        let mut options = options.clone();
        (options.tables, options.modules, options.replay) =
            (vec![table.to_owned()], Vec::new(), true);
        self.run(&options)
    }
}

impl Context<'_> {
    pub(crate) fn is_replayed(&self, table: &str) -> bool {
        self.options.replay
            && self.model.find(&self.options.tables[0]).is_ok_and(|replayed| replayed == table)
    }

    /// The committed tables of rows that a filter removed from `table`, declared today or not.
    pub(crate) fn quarantines(&self, table: &str) -> Vec<&str> {
        let is_derived = |name: &str| {
            self.stored.get(name).is_some_and(|it| it.derived_from.as_deref() == Some(table))
        };
        let names = self.ledgers.keys().map(String::as_str).filter(|name| is_derived(name));
        names.filter(|name| self.ledger(name).is_some_and(|ledger| ledger.quarantine)).collect()
    }

    pub(crate) fn check_replay(&self) -> Result<()> {
        // A name that is wrong has been reported with the scope.
        let named = self.options.tables.first().filter(|_| self.options.replay);
        let Some(name) = named.filter(|name| self.model.find(name.trim_matches('+')).is_ok())
        else {
            return Ok(());
        };
        let table = self.model.find(name)?;
        let declared = &self.model.tables[table];
        let (fault, help) = match &declared.derived_from {
            Some(parent) => ("is a derived table", format!("replay `{parent}`")),
            None if !declared.keeping.appends() => {
                ("is not an append table", "a run judges all its rows again".into())
            }
            None if self.quarantines(table).is_empty() => (
                "has no committed quarantine",
                "that takes a `filter` whose `to_table` is appended to, and a run".into(),
            ),
            None => return Ok(()),
        };
        Err(Error::project(format!("`{table}` {fault}, so there is nothing to replay"))
            .with_help(help))
    }
}

impl Run<'_> {
    pub(super) fn replay(&mut self, made: &Made, bound: &Bound) -> Result<Gated> {
        let (context, gate, transaction) =
            (self.context, &bound.gate, Arc::clone(&self.transaction));
        let (table, options) = (gate.table(), context.options);
        if let Some(skipped) = gate.warnings().first().filter(|_| !gate.is_stopped()) {
            return Err(Error::project(format!(
                "a replay would release rows that a rule cannot judge: {}",
                skipped.message
            )));
        }
        for name in bound.outputs().map(|output| output.table()) {
            context.committed(name).into_iter().try_for_each(|it| self.leave(name, &it))?;
        }
        let Some((mut content, mut ledger)) = self.appended(table)?.filter(|_| !gate.is_stopped())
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
        let earlier = self.earlier(made, bound, &Change::default())?;
        for (at, &name) in quarantines.iter().enumerate() {
            let Some((mut held, mut held_ledger)) = self.appended(name)? else { continue };
            let (first_seen, mut read) = (judged_already.lacks(&held, options)?, 0);
            let mut moved = BooleanBufferBuilder::new(first_seen.len());
            let mut passes = BooleanBufferBuilder::new(first_seen.len());
            for batch in self.marked(&held, bound, earlier.as_ref())? {
                let batch = &gate.supply(options.keep_going().and(batch)?)?;
                let unseen = first_seen.slice(read, batch.num_rows());
                read += batch.num_rows();
                let kept = gate.judge(batch)?.kept_rows().clone();
                moved.append_buffer(&(&kept & &unseen));
                passes.append_buffer(&kept);
                let rows = filter_record_batch(batch, &BooleanArray::new(unseen, None));
                let judged =
                    gate.judge(&rows.map_err(|error| Error::compute(error.to_string()))?)?;
                tally.merge(judged.tally().clone());
                writer.write(judged.kept())?;
            }
            let passes = passes.finish();
            if at + 1 < quarantines.len() {
                judged_already.add(&held, options)?;
            }
            ledger.segments.extend(&held_ledger.segments.filter(&moved.finish()));
            self.drop_rows(name, &mut held, &mut held_ledger, &!&passes, &transaction)?;
            let mut derived = DerivedTable::default();
            (derived.table, derived.operator, derived.rows) =
                (name.to_owned(), "filter".into(), held.rows());
            left.push(derived);
            if passes.count_set_bits() > 0 {
                self.put(name, held, held_ledger)?;
            }
        }
        content.schema = context.schema_after(table, &gate.outputs()[0].schema())?;
        let mut added = Content::empty(content.schema.clone());
        added.add(writer.finish()?, &transaction);
        let appended = Some((content.clone(), added.clone()));
        self.provenance.insert(table.to_owned(), Provenance { appended, files: None });
        content.extend(added);
        if content.rows() > before {
            self.put(table, content, ledger)?;
        }
        let mut gated = gate.assess_without_thresholds(&tally)?;
        gated.report.derived = left;
        Ok(gated)
    }

    /// A quarantine's rows in the table's columns, with the marks of each key.
    fn marked(&self, held: &Content, bound: &Bound, earlier: Option<&Content>) -> Result<Batches> {
        let (mut held, input) = (held.clone(), Projection::all(bound.input.schema.clone()));
        held.schema = input.schema.clone();
        let read =
            Read::split(&held.relation().files, &self.context.options.scan(), 1)?.swap_remove(0);
        let mut placed = [(read, &input)];
        for key in bound.gate.keys() {
            let marks = self.mark(bound.gate.table(), key, &placed, earlier)?;
            placed[0].0.marks.extend(marks);
        }
        Ok(placed[0].0.batches())
    }
}
