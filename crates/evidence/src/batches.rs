//! Judges stored rows again in batches, and counts how the verdicts have changed.

use std::collections::BTreeMap;

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch, UInt32Array};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::take_record_batch;
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::arrow::util::display::array_value_to_string;
use tablegate_core::{BacktestBatch, Error, Outcome, Result, grouped};
use tablegate_operators::{Gate, Tally};

use crate::arrow_error;

const MOST_BATCHES: usize = 10_000;

/// The counts so far of each batch, in the order of their labels.
#[derive(Default)]
pub struct Batching(BTreeMap<Box<[u8]>, (BacktestBatch, Tally)>);

impl Batching {
    /// Judges the `counted` ones of some rows, each in the batch of its label. It gives those that
    /// today's rules keep.
    pub fn add(
        &mut self,
        gate: &Gate,
        rows: &RecordBatch,
        labels: &ArrayRef,
        counted: &BooleanBuffer,
        were_kept: bool,
    ) -> Result<Vec<RecordBatch>> {
        let converter = RowConverter::new(vec![SortField::new(labels.data_type().clone())])
            .map_err(arrow_error)?;
        let keys = converter.convert_columns(std::slice::from_ref(labels)).map_err(arrow_error)?;
        let mut members = BTreeMap::<_, Vec<u32>>::new();
        counted
            .set_indices_u32()
            .for_each(|row| members.entry(keys.row(row as usize).data()).or_default().push(row));

        let mut kept = Vec::new();
        for (key, members) in members {
            let first = members[0] as usize;
            let judged = match members.len() == rows.num_rows() {
                true => gate.judge(rows)?,
                false => gate.judge(
                    &take_record_batch(rows, &UInt32Array::from(members)).map_err(arrow_error)?,
                )?,
            };
            let (batch, tally) = self.0.entry(key.into()).or_default();
            if tally.rows_in() == 0 && labels.is_valid(first) {
                batch.batch = Some(array_value_to_string(labels, first).map_err(arrow_error)?);
            }
            let (rows_in, rows_out) = (judged.tally().rows_in(), judged.tally().rows_out());
            match were_kept {
                true => batch.newly_rejected += rows_in - rows_out,
                false => batch.newly_kept += rows_out,
            }
            tally.merge(judged.tally().clone());
            kept.push(judged.kept().clone());
        }
        if self.0.len() > MOST_BATCHES {
            let message =
                format!("the rows fall into more than {} batches", grouped(MOST_BATCHES as u64));
            return Err(Error::project(message)
                .with_help("batch them by a column with fewer values, such as a day"));
        }
        Ok(kept)
    }

    /// Each batch under the gate's thresholds, and the tally of all of them.
    pub fn finish(self, gate: &Gate) -> Result<(Vec<BacktestBatch>, Tally)> {
        let mut all = Tally::default();
        let batches = self.0.into_values().map(|(mut batch, tally)| {
            let gated = gate.assess(&tally)?;
            batch.outcome = if gated.passed() { Outcome::Passed } else { Outcome::Failed };
            batch.failures =
                gated.report.failures.into_iter().map(|failure| failure.message).collect();
            batch.rows = tally.rows_in();
            all.merge(tally);
            Ok(batch)
        });
        Ok((batches.collect::<Result<_>>()?, all))
    }
}
