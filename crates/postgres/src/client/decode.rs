//! From Postgres's types and binary values to Arrow's.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, BooleanArray, ListArray, PrimitiveArray, StringArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::TimeUnit::Microsecond;
use arrow::datatypes::*;
use tablegate_core::{Error, Result};
use tokio_postgres::types::{Kind, Type};

use super::printing::{as_text, items_as_text};
use super::{DAY_MICROS, EPOCH_DAYS, EPOCH_MICROS, NUMERIC_NEGATIVE, TYPE_KEY, UTC};

/// The field for a column, and the expression that makes the server send `value` as [`decode`]
/// expects it.
pub(super) fn field(name: &str, value: &str, of: &Type, modifier: i32) -> (Field, String) {
    let data_type = match *of {
        Type::BOOL => DataType::Boolean,
        Type::INT2 => DataType::Int16,
        Type::INT4 => DataType::Int32,
        Type::INT8 => DataType::Int64,
        Type::FLOAT4 => DataType::Float32,
        Type::FLOAT8 => DataType::Float64,
        Type::NUMERIC => match decimal(modifier) {
            Some(decimal) => decimal,
            None => return text(name, value, of),
        },
        // `char(n)` is not here: its cast to text drops the padding, which Postgres ignores too.
        Type::TEXT | Type::VARCHAR => DataType::Utf8,
        Type::BYTEA => DataType::Binary,
        Type::DATE => DataType::Date32,
        Type::TIME => DataType::Time64(Microsecond),
        Type::TIMESTAMP => DataType::Timestamp(Microsecond, None),
        Type::TIMESTAMPTZ => DataType::Timestamp(Microsecond, Some(UTC.into())),
        _ => match of.kind() {
            Kind::Domain(base) => return field(name, value, base, modifier),
            // `int2vector` and `oidvector` claim to be arrays, but count from 0.
            Kind::Array(items) if !matches!(*of, Type::INT2_VECTOR | Type::OID_VECTOR) => {
                let (item, sent) = field(Field::LIST_FIELD_DEFAULT_NAME, value, items, modifier);
                let list =
                    Field::new(name, DataType::new_list(item.data_type().clone(), true), true);
                let sent = if sent == value { sent } else { items_as_text(value, items) };
                return (list.with_metadata(item.metadata().clone()), sent);
            }
            _ => return text(name, value, of),
        },
    };
    (Field::new(name, data_type, true), value.to_owned())
}

/// A column of any type, as the text that Postgres prints.
pub(super) fn text(name: &str, value: &str, of: &Type) -> (Field, String) {
    let is_remembered = matches!(*of, Type::UUID | Type::JSON | Type::JSONB);
    let metadata = is_remembered.then(|| (TYPE_KEY.to_owned(), of.name().to_owned()));
    let field = Field::new(name, DataType::Utf8, true).with_metadata(HashMap::from_iter(metadata));
    (field, as_text(value, of))
}

/// The modifier less 4 has the precision in its upper half, and a signed scale in its last 11 bits.
fn decimal(modifier: i32) -> Option<DataType> {
    if modifier < 4 {
        return Some(DataType::Decimal256(76, 38));
    }
    let (precision, scale) = ((modifier - 4) >> 16, (modifier - 4) << 21 >> 21);
    let (precision, scale) = ((precision - scale.min(0)).max(scale), scale.max(0));
    match precision {
        ..=38 => Some(DataType::Decimal128(precision as u8, scale as i8)),
        39..=76 => Some(DataType::Decimal256(precision as u8, scale as i8)),
        _ => None,
    }
}

/// A column of the type that [`field`] chose.
pub(super) fn decode(cells: &[Option<&[u8]>], data_type: &DataType) -> Result<ArrayRef> {
    let moment = |cell: &[u8]| match i64::from_be_bytes(whole(cell)?) {
        i64::MIN | i64::MAX => Err(unfit("a timestamp is infinite")),
        micros => micros.checked_add(EPOCH_MICROS).ok_or_else(|| unfit("a timestamp is too late")),
    };
    macro_rules! primitive {
        ($arrow:ty, $read:expr) => {
            Arc::new(
                each::<_, PrimitiveArray<$arrow>>(cells, $read)?.with_data_type(data_type.clone()),
            )
        };
    }
    Ok(match *data_type {
        DataType::Boolean => Arc::new(each::<_, BooleanArray>(cells, |cell| Ok(cell != [0]))?),
        DataType::Int16 => primitive!(Int16Type, |cell| whole(cell).map(i16::from_be_bytes)),
        DataType::Int32 => primitive!(Int32Type, |cell| whole(cell).map(i32::from_be_bytes)),
        DataType::Int64 => primitive!(Int64Type, |cell| whole(cell).map(i64::from_be_bytes)),
        DataType::Float32 => primitive!(Float32Type, |cell| whole(cell).map(f32::from_be_bytes)),
        DataType::Float64 => primitive!(Float64Type, |cell| whole(cell).map(f64::from_be_bytes)),
        DataType::Decimal128(digits, scale) => {
            primitive!(Decimal128Type, |cell| numeric::<Decimal128Type>(cell, digits, scale))
        }
        DataType::Decimal256(digits, scale) => {
            primitive!(Decimal256Type, |cell| numeric::<Decimal256Type>(cell, digits, scale))
        }
        DataType::Date32 => primitive!(Date32Type, |cell| match i32::from_be_bytes(whole(cell)?) {
            i32::MIN | i32::MAX => Err(unfit("a date is infinite")),
            days => days.checked_add(EPOCH_DAYS).ok_or_else(malformed),
        }),
        DataType::Time64(_) => {
            primitive!(Time64MicrosecondType, |cell| match i64::from_be_bytes(whole(cell)?) {
                DAY_MICROS => Err(unfit("a time is 24:00:00")),
                micros => Ok(micros),
            })
        }
        DataType::Timestamp(..) => primitive!(TimestampMicrosecondType, moment),
        DataType::Utf8 => Arc::new(each::<_, StringArray>(cells, |cell| {
            str::from_utf8(cell).map_err(|_| Error::input("text is not UTF-8"))
        })?),
        DataType::List(ref item) => list(cells, item)?,
        _ => Arc::new(each::<_, BinaryArray>(cells, Ok)?),
    })
}

fn each<'a, T, A: FromIterator<Option<T>>>(
    cells: &[Option<&'a [u8]>],
    read: impl Fn(&'a [u8]) -> Result<T>,
) -> Result<A> {
    let values: Result<Vec<_>> = cells.iter().map(|cell| cell.map(&read).transpose()).collect();
    Ok(values?.into_iter().collect())
}

/// A count of digits, the power of 10,000 of the first, a sign, a display scale, and the digits.
fn numeric<T: DecimalType>(cell: &[u8], precision: u8, scale: i8) -> Result<T::Native> {
    let [_, weight, sign, _, digits @ ..] = cell.as_chunks::<2>().0 else {
        return Err(malformed());
    };
    let sign = u16::from_be_bytes(*sign);
    if sign & !NUMERIC_NEGATIVE != 0 {
        return Err(unfit("a numeric is NaN or infinite"));
    }
    let number = |small: usize| T::Native::usize_as(small);
    let mut power = 4 * i32::from(i16::from_be_bytes(*weight)) + i32::from(scale);
    let sum = digits.iter().try_fold(T::Native::ZERO, |sum, digit| {
        let (digit, places) = (usize::from(u16::from_be_bytes(*digit)), power.unsigned_abs());
        let term = if power >= 0 {
            number(10).pow_checked(places).ok()?.mul_checked(number(digit)).ok()?
        } else {
            let unit = 10_usize.pow(places.min(4));
            number((digit % unit == 0).then_some(digit / unit)?)
        };
        power -= 4;
        sum.add_checked(term).ok()
    });
    match sum.filter(|sum| T::is_valid_decimal_precision(*sum, precision)) {
        Some(sum) => Ok(if sign == 0 { sum } else { sum.neg_wrapping() }),
        None => Err(unfit(&format!("a numeric does not fit NUMERIC({precision}, {scale})"))),
    }
}

/// Dimensions, flags and the items' type; each dimension's length and first index; the items.
fn list(cells: &[Option<&[u8]>], item: &FieldRef) -> Result<ArrayRef> {
    let (mut items, mut lengths) = (Vec::new(), Vec::new());
    for cell in cells {
        let before = items.len();
        if let Some(mut rest) = *cell {
            let (dimensions, _, _) = (int(&mut rest)?, int(&mut rest)?, int(&mut rest)?);
            if dimensions > 1 || dimensions == 1 && (int(&mut rest)?, int(&mut rest)?).1 != 1 {
                return Err(unfit("an array has several dimensions, or does not count from 1"));
            }
            while !rest.is_empty() {
                let length = usize::try_from(int(&mut rest)?).ok();
                let value = length.map(|length| rest.split_off(..length).ok_or_else(malformed));
                items.push(value.transpose()?);
            }
        }
        lengths.push(items.len() - before);
    }
    let (offsets, values) =
        (OffsetBuffer::from_lengths(lengths), decode(&items, item.data_type())?);
    let nulls = cells.iter().map(Option::is_some).collect();
    Ok(Arc::new(ListArray::new(item.clone(), offsets, values, Some(nulls))))
}

fn int(rest: &mut &[u8]) -> Result<i32> {
    whole(rest.split_off(..4).unwrap_or_default()).map(i32::from_be_bytes)
}

fn whole<const N: usize>(cell: &[u8]) -> Result<[u8; N]> {
    cell.try_into().map_err(|_| malformed())
}

fn malformed() -> Error {
    Error::input("the server sent a malformed value")
}

fn unfit(fault: &str) -> Error {
    Error::input(fault).with_help("use a `query` that casts the column, such as with `::text`")
}
