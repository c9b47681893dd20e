//! The Parquet schema that an Arrow schema is written with.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::{LogicalType, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::{SchemaDescriptor, Type};

/// The name of Arrow's extension type for UUIDs.
pub(crate) const UUID: &str = "arrow.uuid";

pub(crate) fn is_uuid(field: &Field) -> bool {
    field.extension_type_name() == Some(UUID) && field.data_type() == &DataType::FixedSizeBinary(16)
}

/// The library's layout, with each column of UUIDs marked so that other engines know it as one.
pub fn parquet_layout(schema: &Schema) -> Result<SchemaDescriptor> {
    let usual = ArrowSchemaConverter::new().convert(schema)?;
    let columns = usual.root_schema().get_fields().iter().zip(schema.fields());
    let columns = columns.map(|(column, field)| {
        if !is_uuid(field) {
            return Ok(column.clone());
        }
        let info = column.get_basic_info();
        Type::primitive_type_builder(info.name(), Physical::FIXED_LEN_BYTE_ARRAY)
            .with_repetition(info.repetition())
            .with_id(info.has_id().then(|| info.id()))
            .with_length(16)
            .with_logical_type(Some(LogicalType::Uuid))
            .build()
            .map(Arc::new)
    });
    let root = Type::group_type_builder(usual.name()).with_fields(columns.collect::<Result<_>>()?);
    Ok(SchemaDescriptor::new(Arc::new(root.build()?)))
}
