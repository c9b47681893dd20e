//! Decodes a wide row group on several threads, by its columns, where its rows cannot be divided.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::error::ArrowError;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use tablegate_runtime::parallel;

use crate::panics::catch_quietly;

/// Fewer cells of each batch do not repay a thread.
const MIN_LANE_CELLS: usize = 1 << 18;

/// The columns of each lane, of which there is at least one.
pub(super) fn divide(columns: &[usize], batch_rows: usize, threads: usize) -> Vec<&[usize]> {
    match threads.min(columns.len() * batch_rows / MIN_LANE_CELLS) {
        0 | 1 => vec![columns],
        lanes => columns.chunks(columns.len().div_ceil(lanes)).collect(),
    }
}

/// Decoders of the same rows in batches of the same size, in the order of their columns.
pub(super) struct Lanes(pub(super) Vec<ParquetRecordBatchReader>);

impl Lanes {
    pub(super) fn next(&mut self) -> Result<Option<RecordBatch>, ArrowError> {
        if let [only] = &mut self.0[..] {
            return only.next().transpose();
        }
        let threads = self.0.len();
        let decode = |lane: &mut ParquetRecordBatchReader| {
            let undecodable = || ArrowError::ParquetError("a column cannot be decoded".into());
            catch_quietly(|| lane.next()).unwrap_or_else(|| Some(Err(undecodable())))
        };
        let parts = parallel::map(&mut self.0, threads, decode).into_iter().flatten();
        let parts = parts.collect::<Result<Vec<_>, _>>()?;
        if parts.len() < threads {
            let uneven = ArrowError::ParquetError("its columns differ in length".into());
            return if parts.is_empty() { Ok(None) } else { Err(uneven) };
        }
        let fields = parts.iter().flat_map(|part| part.schema_ref().fields()).cloned();
        let columns = parts.iter().flat_map(RecordBatch::columns).cloned();
        RecordBatch::try_new(Arc::new(Schema::new(Vec::from_iter(fields))), columns.collect())
            .map(Some)
    }
}
