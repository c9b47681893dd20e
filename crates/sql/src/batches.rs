use std::ops::Range;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use tablegate_connectors::Batches;
use tablegate_core::{Error, Result};

/// The batches, or their error as the only item.
pub fn or_error(batches: Result<Batches>) -> Batches {
    batches.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
}

/// A user's batches, each of which must have the columns that were declared for them.
pub fn declared_as(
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
pub fn slice(batches: Batches, rows: Range<u64>) -> Batches {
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

/// A column that goes by its position, under a name that no table gives one.
pub fn unnamed(data_type: DataType) -> FieldRef {
    Field::new("\0", data_type, true).into()
}

/// The batch with one more [`unnamed`] column.
pub fn with_column(batch: RecordBatch, column: ArrayRef) -> Result<RecordBatch> {
    let (schema, mut columns, _) = batch.into_parts();
    let fields = schema.fields().iter().cloned().chain([unnamed(column.data_type().clone())]);
    columns.push(column);
    RecordBatch::try_new(Schema::new(Vec::from_iter(fields)).into(), columns)
        .map_err(|error| Error::compute("cannot add a column to the rows").with_cause(error))
}
