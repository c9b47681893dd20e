//! Changes a column's type for another system, and never a value.

use arrow::array::ArrayRef;
use arrow::compute::{CastOptions, can_cast_types, cast_with_options};
use arrow::datatypes::TimeUnit::Nanosecond;
use arrow::datatypes::{DataType, FieldRef};
use tablegate_core::{Error, Result};

/// The type apart from its layout: a dictionary of text, for example, is text.
pub fn logical(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Dictionary(_, values) => logical(values),
        DataType::RunEndEncoded(_, values) => logical(values.data_type()),
        DataType::LargeUtf8 | DataType::Utf8View => DataType::Utf8,
        DataType::LargeBinary | DataType::BinaryView => DataType::Binary,
        other => other.clone(),
    }
}

/// The same values as another type. A value that overflows it, or a time that it would cut short,
/// is an error.
pub fn cast_exactly(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let from = array.data_type();
    if from == to {
        return Ok(array.clone());
    }
    let cast = |array, to| {
        cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
            .map_err(|cause| Error::input("a value does not fit its type").with_detail(cause))
    };
    let converted = cast(array, to)?;
    if may_be_cut(from) && !(can_cast_types(to, from) && &cast(&converted, from)? == array) {
        return Err(Error::input("a time is finer than the destination's type")
            .with_help("round it to microseconds with `date_trunc`, or cast it to text"));
    }
    Ok(converted)
}

/// Even a strict cast drops a fraction of these.
fn may_be_cut(data_type: &DataType) -> bool {
    use DataType::*;
    let any = |field: &FieldRef| may_be_cut(field.data_type());
    match data_type {
        Timestamp(Nanosecond, _) | Time64(Nanosecond) | Duration(Nanosecond) | Date64 => true,
        List(item) | LargeList(item) | FixedSizeList(item, _) | Map(item, _) => any(item),
        Struct(fields) => fields.iter().any(any),
        Dictionary(_, values) => may_be_cut(values),
        _ => false,
    }
}

/// Puts a column's name before an error's message.
pub fn in_column(name: &str) -> impl Fn(Error) -> Error {
    move |error| error.context(format_args!("column `{name}`"))
}
