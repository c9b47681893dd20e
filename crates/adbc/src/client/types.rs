//! Between a driver's columns and ours, with no value changed on the way.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::datatypes::TimeUnit::{Microsecond, Nanosecond};
use arrow::datatypes::{DataType, Decimal128Type, Field, Float64Type, Int64Type};
use tablegate_connector_api::convert::{cast_exactly, logical};
use tablegate_core::{Error, Result};

use super::dialect::Dialect;

/// The type of a column as it is read. Postgres's driver gives `numeric` as text.
pub(super) fn read_as(field: &Field) -> DataType {
    let metadata = |key: &str| field.metadata().get(key).map(String::as_str);
    if metadata("ADBC:postgresql:typname") == Some("numeric") {
        let packed = metadata("POSTGRESQL:typmod").and_then(|it| it.parse::<i32>().ok());
        return match packed.map(|it| ((it - 4) >> 16, (it - 4) & 0xffff)) {
            Some((digits @ 1..=38, scale)) if scale <= digits => {
                DataType::Decimal128(digits as u8, scale as i8)
            }
            Some((digits @ 39..=76, scale)) if scale <= digits => {
                DataType::Decimal256(digits as u8, scale as i8)
            }
            _ => DataType::Decimal256(76, 38),
        };
    }
    if is_uuid(field) { DataType::Utf8 } else { logical(field.data_type()) }
}

fn postgres_type(field: &Field) -> Option<&str> {
    field.metadata().get("POSTGRESQL:type").map(String::as_str)
}

/// Drivers give `infinity` as a number at either end of its type, and a long integer as a decimal
/// with too many digits.
fn check_range(array: &ArrayRef) -> Result<()> {
    let most = match array.data_type() {
        DataType::Decimal128(digits, _) => {
            let fits = array.as_primitive::<Decimal128Type>().validate_decimal_precision(*digits);
            return fits
                .map_err(|_| Error::input(format!("a number has more than {digits} digits")));
        }
        DataType::Date32 => 2_000_000_000,
        DataType::Timestamp(Nanosecond, _) => i64::MAX.unsigned_abs() - 1,
        DataType::Timestamp(..) => 9_000_000_000_000_000_000,
        _ => return Ok(()),
    };
    let numbers = cast_exactly(array, &DataType::Int64)?;
    match numbers.as_primitive::<Int64Type>().iter().flatten().all(|it| it.unsigned_abs() <= most) {
        true => Ok(()),
        false => {
            Err(Error::input("a date or a timestamp is infinite")
                .with_help("replace it in a `query`"))
        }
    }
}

fn is_uuid(field: &Field) -> bool {
    field.extension_type_name() == Some("arrow.uuid")
        && field.data_type() == &DataType::FixedSizeBinary(16)
}

/// Whether the driver gives a column's inner form, in which no rule would see its values.
pub(super) fn is_opaque(field: &Field) -> bool {
    postgres_type(field) == Some("money")
        || field.extension_type_name() == Some("arrow.opaque") && read_as(field) == DataType::Binary
}

/// A driver's array as the type that was announced for its column.
pub(super) fn received(array: &ArrayRef, field: &Field, announced: &DataType) -> Result<ArrayRef> {
    // A driver is trusted with nothing: SQLite's, for one, passes on text that is not UTF-8.
    array
        .to_data()
        .validate_full()
        .map_err(|it| Error::input("a value is not valid").with_detail(it))?;
    if array.logical_null_count() == array.len() {
        return Ok(arrow::array::new_null_array(announced, array.len()));
    }
    if &read_as(field) != announced {
        return Err(Error::input("its type has changed since the run began"));
    }
    check_range(array)?;
    if let (Some(texts), Some("bpchar")) = (array.as_string_opt::<i32>(), postgres_type(field)) {
        // Postgres ignores the padding of `char(n)` when it compares.
        let trimmed = texts.iter().map(|text| Some(text?.trim_end_matches(' ')));
        return Ok(Arc::new(StringArray::from_iter(trimmed)));
    }
    if is_uuid(field) {
        let text = |bytes: &[u8]| {
            let digits: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
            [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &digits[part]).join("-")
        };
        return Ok(Arc::new(StringArray::from_iter(
            array.as_fixed_size_binary().iter().map(|it| it.map(text)),
        )));
    }
    if let (Some(texts), DataType::Decimal128(_, scale) | DataType::Decimal256(_, scale)) =
        (array.as_string_opt::<i32>(), announced)
    {
        let fractions = texts.iter().flatten().filter_map(|text| text.split_once('.'));
        if fractions.map(|it| it.1.trim_end_matches('0').len()).any(|it| it > *scale as usize) {
            return Err(Error::input(format!("a number has more than {scale} decimal places"))
                .with_help("round it in a `query`"));
        }
    }
    cast_exactly(array, announced)
}

/// The type in which a column is created. Drivers wrap or cut the values of some others.
pub(super) fn created_as(data_type: &DataType, dialect: Dialect) -> DataType {
    use DataType::*;
    match (logical(data_type), dialect) {
        (Null, _) => Utf8,
        (it, Dialect::Sqlite) if it.is_integer() || it == Boolean => Int64,
        (it, Dialect::Sqlite) if it.is_floating() => Float64,
        (it, Dialect::Sqlite) if it.is_numeric() || it.is_temporal() => Utf8,
        (UInt8, _) => Int16,
        (UInt16, _) => Int32,
        (UInt32, _) => Int64,
        (UInt64, _) => Decimal128(20, 0),
        (Timestamp(_, zone), _) => Timestamp(Microsecond, zone.map(|_| "UTC".into())),
        (Time32(_) | Time64(_), _) => Time64(Microsecond),
        (FixedSizeList(item, _), _) => List(item),
        (other, _) => other,
    }
}

/// Whether values of one type can mean the same in the other.
pub(super) fn can_hold(destination: &DataType, sent: &DataType, dialect: Dialect) -> bool {
    use DataType::*;
    match (logical(sent), destination) {
        (Null, _) => true,
        (sent, Utf8) => created_as(&sent, dialect) == Utf8,
        (Boolean, to) if to.is_integer() => true,
        (Timestamp(_, from), Timestamp(_, to)) => from.is_some() == to.is_some(),
        (Time32(_) | Time64(_), Time32(_) | Time64(_)) => true,
        (List(from) | LargeList(from) | FixedSizeList(from, _), List(to) | LargeList(to)) => {
            can_hold(to.data_type(), from.data_type(), dialect)
        }
        (sent, to) => sent.is_numeric() && to.is_numeric() || sent.equals_datatype(to),
    }
}

/// The same values in a destination's type.
pub(super) fn sent(array: &ArrayRef, to: &DataType, dialect: Dialect) -> Result<ArrayRef> {
    let (from, converted) = (array.data_type(), cast_exactly(array, to)?);
    let may_be_rounded = from != to && !from.is_null() && logical(to) != DataType::Utf8;
    if may_be_rounded && cast_exactly(&converted, from).ok().as_ref() != Some(array) {
        return Err(Error::input(format!(
            "the destination's type, {to}, would change a value of {from}"
        )));
    }
    let floats = converted.as_primitive_opt::<Float64Type>().filter(|_| dialect == Dialect::Sqlite);
    if floats.into_iter().flatten().flatten().any(f64::is_nan) {
        return Err(Error::input("SQLite would store a NaN as null"));
    }
    Ok(converted)
}
