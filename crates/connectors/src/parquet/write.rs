//! Writes batches as one Parquet file.

use std::io::Write;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::TimeUnit::{Millisecond, Second};
use arrow::datatypes::{DataType, Field, Schema};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, LogicalType, Type as PhysicalType};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use tablegate_core::{Error, Result};
use tablegate_store::internal::parquet_layout;

use crate::scan;
use crate::sink::{io_failure, value_failure};
use crate::types::logical;

/// The writer holds a row group in memory.
const ROW_GROUP_BYTES: usize = 64 << 20;

pub(crate) fn write_parquet(
    out: impl Write + Send,
    schema: &Schema,
    batches: impl Iterator<Item = Result<RecordBatch>>,
) -> Result<()> {
    let fields = schema
        .fields()
        .iter()
        .map(|field| Field::clone(field).with_data_type(portable(field.data_type())));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_bytes(Some(ROW_GROUP_BYTES));
    let layout = parquet_layout(&schema).map_err(failure)?;
    for leaf in layout.columns() {
        if matches!(leaf.physical_type(), PhysicalType::FLOAT | PhysicalType::DOUBLE)
            || leaf.logical_type_ref() == Some(&LogicalType::Float16)
        {
            properties = properties
                .set_column_statistics_enabled(leaf.path().clone(), EnabledStatistics::None);
        }
    }
    let options =
        ArrowWriterOptions::new().with_properties(properties.build()).with_parquet_schema(layout);
    let mut writer =
        ArrowWriter::try_new_with_options(out, schema.clone(), options).map_err(failure)?;
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    for batch in batches {
        let batch = batch?;
        let columns = batch
            .columns()
            .iter()
            .zip(schema.fields())
            .map(|(array, field)| cast_with_options(array, field.data_type(), &strict));
        let columns = columns.collect::<Result<_, _>>().map_err(value_failure)?;
        writer.write(&scan::batch(&schema, columns, batch.num_rows())?).map_err(failure)?;
    }
    writer.close().map(drop).map_err(failure)
}

/// Not all readers know Arrow's layouts, and Parquet would hold these times as bare integers.
fn portable(data_type: &DataType) -> DataType {
    match logical(data_type) {
        DataType::Timestamp(Second, zone) => DataType::Timestamp(Millisecond, zone),
        DataType::Time32(Second) => DataType::Time32(Millisecond),
        DataType::Date64 => DataType::Date32,
        other => other,
    }
}

fn failure(error: ParquetError) -> Error {
    match error {
        ParquetError::External(cause) if cause.is::<std::io::Error>() => io_failure(cause),
        other => value_failure(other),
    }
}
