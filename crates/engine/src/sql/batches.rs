use std::ops::Range;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use tablegate_connectors::Batches;
use tablegate_core::{Error, Result};

/// The batches, or their error as the only item.
pub(crate) fn or_error(batches: Result<Batches>) -> Batches {
    batches.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
}

/// A user's batches, each of which must have the columns that were declared for them.
pub(crate) fn declared_as(
    table: &str,
    schema: &SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
) -> Batches {
    let (table, schema) = (table.to_owned(), schema.clone());
    Box::new(batches.map(move |batch| {
        let batch = batch?;
        let columns = batch.schema_ref().fields().iter().map(|field| field.name());
        if !columns.eq(schema.fields().iter().map(|field| field.name())) {
            return Err(Error::compute(format!(
                "a batch of `{table}` has other columns than its schema"
            )));
        }
        Ok(batch)
    }))
}

/// Only these of the rows.
pub(crate) fn slice(batches: Batches, rows: Range<u64>) -> Batches {
    Box::new(batches.scan(0, move |seen: &mut u64, batch| {
        (*seen < rows.end).then(|| {
            let batch = batch?;
            let within = |row: u64| row.saturating_sub(*seen).min(batch.num_rows() as u64) as usize;
            let (start, end) = (within(rows.start), within(rows.end));
            *seen += batch.num_rows() as u64;
            Ok(batch.slice(start, end - start))
        })
    }))
}
