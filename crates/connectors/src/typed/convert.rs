//! Gives a column another type without changing a value.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::compute::{can_cast_types, cast};
use arrow::datatypes::{DataType, Field, FieldRef};
use tablegate_store::internal::widen;

use crate::decode::{Origin, decode, is_decodable};
use crate::types::{UTC, logical};

/// The type for a column that is `a` in one file and `b` in another.
pub(crate) fn unify(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    if a == b {
        return Some(a.clone());
    }
    let child = |a: &FieldRef, b: &FieldRef| {
        let nullable = a.is_nullable() || b.is_nullable();
        Some(Arc::new(Field::new(a.name(), unify(a.data_type(), b.data_type())?, nullable)))
    };
    Some(match (logical(a), logical(b)) {
        (a, b) if a == b => a,
        (Null, other) | (other, Null) => other,
        (a, b) if a.is_integer() && b.is_integer() => match (a, b) {
            (UInt64, other) | (other, UInt64) if other.is_signed_integer() => Decimal128(20, 0),
            (UInt64, _) | (_, UInt64) => UInt64,
            _ => Int64,
        },
        (a, b) if a.is_numeric() && b.is_numeric() => match digits(&a).zip(digits(&b)) {
            None => Float64,
            Some((a, b)) => {
                let scale = a.1.max(b.1);
                match u8::try_from(a.0.max(b.0) + i16::from(scale)).ok()? {
                    precision @ ..=38 => Decimal128(precision, scale),
                    precision @ ..=76 => Decimal256(precision, scale),
                    _ => return None,
                }
            }
        },
        (Date32 | Date64, Date32 | Date64) => Date32,
        (Date32 | Date64, local @ Timestamp(_, None))
        | (local @ Timestamp(_, None), Date32 | Date64) => local,
        (Timestamp(a, a_zone), Timestamp(b, b_zone)) if a_zone.is_some() == b_zone.is_some() => {
            Timestamp(a.max(b), if a_zone == b_zone { a_zone } else { Some(UTC.into()) })
        }
        (Time32(a) | Time64(a), Time64(b)) | (Time64(a), Time32(b)) => Time64(a.max(b)),
        (List(a) | LargeList(a), List(b) | LargeList(b)) => List(child(&a, &b)?),
        (Map(a, _), Map(b, _)) => Map(child(&a, &b)?, false),
        (Struct(a), Struct(b)) => {
            let optional =
                |field: &FieldRef| Some(Arc::new(Field::clone(field).with_nullable(true)));
            let own = a.iter().map(|own| {
                b.find(own.name()).map_or_else(|| optional(own), |(_, other)| child(own, other))
            });
            let others = b.iter().filter(|other| a.find(other.name()).is_none()).map(optional);
            Struct(own.chain(others).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

/// How many digits an exact number has before its point, and after.
fn digits(data_type: &DataType) -> Option<(i16, i8)> {
    use DataType::*;
    match *data_type {
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale) => Some((i16::from(precision) - i16::from(scale), scale)),
        _ => data_type.is_integer().then_some((20, 0)),
    }
}

/// Whether values of one type can mean the same in the other. Arrow would also cast a number to a date.
pub(crate) fn is_possible(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    let is_meaningful = match (from, to) {
        (Null, _) => return true,
        (Utf8, _) => return is_decodable(to),
        (FixedSizeBinary(_), Binary) => true,
        (Struct(from), Struct(to)) => {
            let place = |field: &FieldRef| to.find(field.name()).map(|(_, it)| it.data_type());
            return from.iter().all(|field| {
                place(field).is_some_and(|to| is_part_possible(field.data_type(), to))
            });
        }
        (List(from), List(to)) => return is_part_possible(from.data_type(), to.data_type()),
        (_, Utf8) => !from.is_nested(),
        // Dropping a zone would move the clock.
        (Timestamp(_, Some(_)), Timestamp(_, None)) => false,
        (Date32 | Date64 | Timestamp(..), Date32 | Date64 | Timestamp(..)) => true,
        (Time32(_) | Time64(_), Time32(_) | Time64(_)) => true,
        _ => unify(from, to).is_some(),
    };
    is_meaningful && can_cast_types(from, to)
}

/// Inside a column, nothing is turned into text or parsed from it.
fn is_part_possible(from: &DataType, to: &DataType) -> bool {
    from == to || unify(from, to).is_some() && is_possible(from, to)
}

/// The same values as another type, or else the index of the first that would change.
pub(crate) fn convert(array: &ArrayRef, to: &DataType) -> Result<ArrayRef, usize> {
    let from = array.data_type();
    let cast = |array: &ArrayRef, to| cast(array, to).map_err(|_| 0_usize);
    match from {
        _ if from == to => return Ok(array.clone()),
        _ if array.logical_null_count() == array.len() => {
            return Ok(new_null_array(to, array.len()));
        }
        _ if from.is_nested()
            && let Some(wider) = widen(array, to) =>
        {
            return Ok(wider);
        }
        DataType::Utf8 if to != &DataType::Binary => {
            let cells = array.as_string::<i32>().iter().map(|cell| cell.map(str::as_bytes));
            return decode(cells, to, Origin::Declared);
        }
        _ => {}
    }
    // A value that does not fit becomes null, and one that is rounded does not come back.
    let converted = cast(array, to)?;
    let mut rows = 0..array.len();
    let changed = if logical(to) == DataType::Utf8 || has_untyped_part(from) {
        rows.find(|&row| array.is_valid(row) && converted.is_null(row))
    } else {
        let back = cast(&converted, from)?;
        (&back != array)
            .then(|| rows.find(|&row| *back.slice(row, 1) != *array.slice(row, 1)))
            .flatten()
    };
    changed.map_or(Ok(converted), Err)
}

/// Writers give lists that are all empty the item type `Null`, to which nothing casts back.
fn has_untyped_part(data_type: &DataType) -> bool {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) => has_untyped_part(item.data_type()),
        DataType::Struct(fields) => fields.iter().any(|field| has_untyped_part(field.data_type())),
        other => other.is_null(),
    }
}
