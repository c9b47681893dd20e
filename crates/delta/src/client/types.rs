//! Which of Delta's types holds each of Arrow's.

use std::sync::Arc;

use arrow::datatypes::TimeUnit::Microsecond;
use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use tablegate_connector_api::convert::logical;
use tablegate_core::{Error, Result};

use super::UTC;

/// A type with each leaf changed, in Parquet's order, and each field around one rebuilt by `wrap`.
pub(super) fn map_leaves(
    data_type: &DataType,
    wrap: fn(&Field, DataType) -> Field,
    leaf: &mut impl FnMut(&DataType) -> Result<DataType>,
) -> Result<DataType> {
    use DataType::*;
    let mut inner = |field: &FieldRef| -> Result<FieldRef> {
        Ok(Arc::new(wrap(field, map_leaves(field.data_type(), wrap, leaf)?)))
    };
    Ok(match data_type {
        List(item) | LargeList(item) | FixedSizeList(item, _) => List(inner(item)?),
        Map(entries, sorted) => Map(inner(entries)?, *sorted),
        Struct(fields) => Struct(fields.iter().map(inner).collect::<Result<Fields>>()?),
        other => leaf(other)?,
    })
}

/// A field with no metadata, such as the ids of column mapping.
pub(super) fn bare(field: &Field, data_type: DataType) -> Field {
    Field::new(field.name(), data_type, field.is_nullable())
}

/// The type, of those that Delta has, that holds the same values.
pub(super) fn widened(data_type: &DataType) -> Result<DataType> {
    use DataType::*;
    map_leaves(data_type, bare, &mut |leaf| {
        Ok(match logical(leaf) {
            Null => Utf8,
            UInt8 => Int16,
            UInt16 => Int32,
            UInt32 => Int64,
            UInt64 => Decimal128(20, 0),
            Float16 => Float32,
            Decimal32(digits, scale @ 0..)
            | Decimal64(digits, scale @ 0..)
            | Decimal128(digits, scale @ 0..)
            | Decimal256(digits @ ..=38, scale @ 0..) => Decimal128(digits, scale),
            FixedSizeBinary(_) => Binary,
            Date64 => Date32,
            Timestamp(_, zone) => Timestamp(Microsecond, zone.map(|_| UTC.into())),
            same @ (Boolean | Int8 | Int16 | Int32 | Int64 | Float32 | Float64 | Utf8 | Binary
            | Date32) => same,
            other => {
                return Err(Error::input(format!("Delta has no type for {other}"))
                    .with_help("cast it to text, or a decimal to at most 38 digits"));
            }
        })
    })
}
