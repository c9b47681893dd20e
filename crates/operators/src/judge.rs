use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, StringArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use arrow::datatypes::{FieldRef, Schema};
use arrow::error::ArrowError;
use tablegate_classifiers::Verdicts;
use tablegate_core::{Error, Result};

use crate::criteria::Question;
use crate::gate::{Rows, Selection};
use crate::{Gate, Output, Tally};

/// What a gate made of one batch.
#[derive(Debug, Clone)]
pub struct Judged {
    kept: RecordBatch,
    kept_rows: BooleanBuffer,
    routed: Vec<(String, RecordBatch, BooleanBuffer)>,
    tally: Tally,
}

impl Judged {
    /// The rows that no filter removed, with any verdict columns that `enrich` adds.
    pub fn kept(&self) -> &RecordBatch {
        &self.kept
    }

    /// A bit for each row of the batch: whether it is one of those.
    pub fn kept_rows(&self) -> &BooleanBuffer {
        &self.kept_rows
    }

    /// The rows that go to a derived table. A summary has none: see [`Gate::summary`].
    pub fn routed(&self, table: &str) -> Option<&RecordBatch> {
        self.routed.iter().find(|(name, ..)| name == table).map(|(_, rows, _)| rows)
    }

    /// A bit for each row of the batch: whether it is one of those.
    pub fn routed_rows(&self, table: &str) -> Option<&BooleanBuffer> {
        self.routed.iter().find(|(name, ..)| name == table).map(|(.., bits)| bits)
    }

    /// The batch's counts.
    pub fn tally(&self) -> &Tally {
        &self.tally
    }
}

/// A batch with its verdicts and selections, from which any output's rows can be cut.
pub(crate) struct Marked<'a> {
    batch: Cow<'a, RecordBatch>,
    pub(crate) verdicts: Vec<Verdicts>,
    pub(crate) selected: Vec<BooleanBuffer>,
    kept: BooleanBuffer,
}

impl Gate {
    /// Judges one batch in memory. Its columns have the names and the order of the bound schema,
    /// in any layout.
    ///
    /// Thresholds are for the table as a whole: merge the tallies and [`assess`](Self::assess) them.
    pub fn judge(&self, batch: &RecordBatch) -> Result<Judged> {
        let mut tally = self.empty_tally();
        let marked = self.mark(batch, &mut tally)?;
        let routed = self.outputs[1..].iter().filter(|output| output.rows != Rows::Summary);
        let bits = |output: &Output| match output.rows {
            Rows::Selected(at) => marked.selected[at].clone(),
            _ => BooleanBuffer::new_set(batch.num_rows()),
        };
        let routed = routed
            .map(|output| Ok((output.table.clone(), self.cut(&marked, output)?, bits(output))));
        let routed = routed.collect::<Result<_>>()?;
        Ok(Judged {
            kept: self.cut(&marked, &self.outputs[0])?,
            kept_rows: marked.kept,
            routed,
            tally,
        })
    }

    pub(crate) fn empty_tally(&self) -> Tally {
        Tally {
            verdicts: vec![Default::default(); self.verdicts.len()],
            selections: vec![Default::default(); self.selections.len()],
            removed_wrong: vec![0; self.verdicts.len()],
            ..Tally::default()
        }
    }

    /// Runs the classifiers and criteria, and counts. No row is copied.
    pub(crate) fn mark<'a>(&self, batch: &'a RecordBatch, tally: &mut Tally) -> Result<Marked<'a>> {
        self.check_columns(batch)?;
        let (rows, width) = (batch.num_rows(), self.schema.fields().len());
        let mut supplied = batch.columns()[width..].iter();
        let own = match supplied.len() {
            0 => Cow::Borrowed(batch),
            _ => Cow::Owned(batch.project(&Vec::from_iter(0..width)).map_err(|e| self.error(e))?),
        };
        let batch = &*own;
        let mut verdicts = Vec::with_capacity(self.verdicts.len());
        for (verdict, (counts, _)) in self.verdicts.iter().zip(&mut tally.verdicts) {
            let judged = match verdict.is_supplied().then(|| supplied.next()).flatten() {
                Some(codes) => verdict.judge(codes)?,
                None => verdict.judge_batch(batch)?,
            };
            counts.add(&judged);
            verdicts.push(judged);
        }

        let selected: Vec<_> = self.selections.iter().map(|s| s.select(&verdicts, rows)).collect();
        let counted = self.selections.iter().zip(&selected).zip(&mut tally.selections);
        for ((selection, selected), (count, examples)) in counted {
            *count += selected.count_set_bits() as u64;
            if selection.operator.threshold().is_some() {
                examples.add(batch, selected);
            }
        }
        let kept = self
            .filters()
            .fold(BooleanBuffer::new_set(rows), |kept, filter| &kept & &!&selected[filter]);
        let counted = tally.verdicts.iter_mut().zip(&mut tally.removed_wrong);
        for ((verdict, judged), ((_, examples), removed)) in
            self.verdicts.iter().zip(&verdicts).zip(counted)
        {
            match judged.wrong_values() {
                Some(wrong) if verdict.fails_on_wrong_value() => examples.add(batch, wrong),
                Some(wrong) => {
                    let cells = batch.project(verdict.column_indices());
                    let let_through = wrong & &kept;
                    *removed += (wrong.count_set_bits() - let_through.count_set_bits()) as u64;
                    examples.add(&cells.map_err(|cause| self.error(cause))?, &let_through);
                }
                None => {}
            }
        }
        tally.rows_in += rows as u64;
        tally.rows_out += kept.count_set_bits() as u64;
        Ok(Marked { batch: own, verdicts, selected, kept })
    }

    /// Columns go by position, so one that is moved or renamed would be judged by the wrong rules.
    fn check_columns(&self, batch: &RecordBatch) -> Result<()> {
        let (found, bound) = (batch.schema_ref().fields(), self.schema.fields());
        let misplaced = |(found, bound): &(&FieldRef, &FieldRef)| found.name() != bound.name();
        let width = bound.len() + self.verdicts.iter().filter(|it| it.is_supplied()).count();
        let fault = match found.iter().zip(bound).find(misplaced) {
            Some((found, bound)) => format!("`{}` in place of `{}`", found.name(), bound.name()),
            None if found.len() == width => return Ok(()),
            None => format!("{} columns instead of {width}", found.len()),
        };
        Err(Error::compute(format!("a batch of `{}` has {fault}", self.table())))
    }

    /// An output's share of a batch.
    pub(crate) fn cut(&self, marked: &Marked<'_>, output: &Output) -> Result<RecordBatch> {
        let Marked { batch, verdicts, selected, kept } = marked;
        let mask = match output.rows {
            Rows::Kept => Some(kept),
            Rows::Selected(selection) => Some(&selected[selection]),
            Rows::All | Rows::Summary => None,
        };
        let rows = mask.map_or(batch.num_rows(), BooleanBuffer::count_set_bits);
        let verdicts = output.verdicts.iter().map(|at| &verdicts[*at]);
        let mut columns;
        match mask.filter(|_| rows < batch.num_rows()) {
            None => {
                columns = batch.columns().to_vec();
                columns.extend(verdicts.map(|verdict| Arc::new(verdict.codes()) as ArrayRef));
            }
            Some(mask) => {
                let filtered = filter_record_batch(batch, &BooleanArray::new(mask.clone(), None));
                (_, columns, _) = filtered.map_err(|cause| self.error(cause))?.into_parts();
                if !output.verdicts.is_empty() {
                    let positions: Vec<u32> = mask.set_indices_u32().collect();
                    columns.extend(verdicts.map(|v| Arc::new(v.codes_at(&positions)) as ArrayRef));
                }
            }
        }
        assemble(output, columns, rows).map_err(|cause| self.error(cause))
    }

    pub(crate) fn error(&self, cause: ArrowError) -> Error {
        Error::compute(format!("cannot gate the rows of `{}`", self.table())).with_detail(cause)
    }
}

impl Selection {
    fn select(&self, verdicts: &[Verdicts], rows: usize) -> BooleanBuffer {
        let mut read = self.verdicts.iter().map(|at| &verdicts[*at]);
        let answer = match self.criteria.question() {
            Question::AllOk { none_is_ok, nan_is_ok } => {
                read.fold(BooleanBuffer::new_set(rows), |mut all, verdict| {
                    all &= &verdict.ok(none_is_ok, nan_is_ok);
                    all
                })
            }
            Question::InBins { bins, .. } => {
                let Some(verdict) = read.next() else { return BooleanBuffer::new_unset(rows) };
                let mut listed = [false; 256];
                bins.iter().for_each(|bin| listed[usize::from(bin.code())] = true);
                let codes = verdict.codes();
                BooleanBuffer::collect_bool(rows, |row| listed[usize::from(codes.values()[row])])
            }
        };
        if self.criteria.is_negated() { !&answer } else { answer }
    }
}

/// A batch with the output's fields, in whatever layouts its columns came.
pub(crate) fn assemble(
    output: &Output,
    mut columns: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch, ArrowError> {
    let constant = |text| Arc::new(StringArray::new_repeated(text, rows)) as ArrayRef;
    columns.extend(output.constants.iter().map(constant));
    let fields = output.schema.fields().iter().zip(&columns).map(|(field, column)| {
        let nullable = field.is_nullable() || column.null_count() > 0;
        if field.data_type() == column.data_type() && field.is_nullable() == nullable {
            return field.clone();
        }
        let field = field.as_ref().clone().with_data_type(column.data_type().clone());
        Arc::new(field.with_nullable(nullable))
    });
    let schema =
        Schema::new_with_metadata(fields.collect::<Vec<_>>(), output.schema.metadata().clone());
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema.into(), columns, &options)
}
