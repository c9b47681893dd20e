//! Reads a column of cells as an Arrow array.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, PrimitiveArray, StringArray, StringViewArray,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::*;
use chrono::{DateTime, Offset, TimeZone};

use crate::values::{self, Moment, Numeral};

/// Where a column's type came from, which decides what its cells may hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// Only cells that inference would give this type.
    Inferred,
    /// Also codes such as `007`, digits that a float rounds, and timestamps with no offset.
    Declared,
}

/// Cells, with `None` for a null.
pub(crate) trait Cells<'a>: ExactSizeIterator<Item = Option<&'a [u8]>> {}

impl<'a, I: ExactSizeIterator<Item = Option<&'a [u8]>>> Cells<'a> for I {}

/// Whether text can be read as this type.
pub(crate) fn is_decodable(data_type: &DataType) -> bool {
    decode(std::iter::empty(), data_type, Origin::Declared).is_ok()
}

/// The cells as `data_type`, or else the index of the first that is not of it.
pub(crate) fn decode<'a>(
    cells: impl Cells<'a>,
    data_type: &DataType,
    origin: Origin,
) -> Result<ArrayRef, usize> {
    let declared = origin == Origin::Declared;
    macro_rules! read {
        ($type:ty, $parse:expr) => {{
            let (values, nulls) = parse_all(cells, $parse)?;
            Arc::new(
                PrimitiveArray::<$type>::new(values.into(), nulls)
                    .with_data_type(data_type.clone()),
            )
        }};
    }
    Ok(match data_type {
        DataType::Utf8 => Arc::new(text(cells)?),
        DataType::Utf8View => Arc::new(StringViewArray::from(&text(cells)?)),
        DataType::Boolean => {
            let (values, nulls) = parse_all(cells, |cell| {
                values::boolean(cell).or_else(|| values::flag(cell).filter(|_| declared))
            })?;
            Arc::new(BooleanArray::new(
                BooleanBuffer::collect_bool(values.len(), |at| values[at]),
                nulls,
            ))
        }
        DataType::Int64 if !declared => read!(Int64Type, |cell| values::integer(not_code(cell)?)),
        DataType::Float64 if !declared => {
            read!(Float64Type, |cell| values::exact_float(not_code(cell)?))
        }
        &DataType::Decimal128(digits, scale) if !declared => {
            read!(Decimal128Type, |cell| Numeral::parse_quantity(not_code(cell)?)?
                .scaled(digits, scale))
        }
        DataType::Int8 => read!(Int8Type, any_integer),
        DataType::Int16 => read!(Int16Type, any_integer),
        DataType::Int32 => read!(Int32Type, any_integer),
        DataType::Int64 => read!(Int64Type, any_integer),
        DataType::UInt8 => read!(UInt8Type, any_integer),
        DataType::UInt16 => read!(UInt16Type, any_integer),
        DataType::UInt32 => read!(UInt32Type, any_integer),
        DataType::UInt64 => read!(UInt64Type, any_integer),
        DataType::Float32 => read!(Float32Type, values::nearest_float),
        DataType::Float64 => read!(Float64Type, values::nearest_float),
        &DataType::Decimal128(digits, scale) => {
            read!(Decimal128Type, |cell| Numeral::parse(cell)?.scaled(digits, scale))
        }
        &DataType::Decimal256(digits, scale) => {
            read!(Decimal256Type, |cell| Numeral::parse(cell)?.scaled(digits, scale))
        }
        DataType::Date32 => read!(Date32Type, values::date),
        &DataType::Time64(unit) => {
            let time =
                |cell: &[u8]| Moment::time(cell).filter(|time| time.offset.is_none())?.count(unit);
            match unit {
                TimeUnit::Microsecond => read!(Time64MicrosecondType, time),
                TimeUnit::Nanosecond => read!(Time64NanosecondType, time),
                _ => return Err(0),
            }
        }
        DataType::Timestamp(unit, zone) => {
            let zone = zone.as_deref().map(str::parse::<Tz>).transpose().map_err(|_| 0_usize)?;
            let timestamp = |cell: &[u8]| {
                let mut moment = Moment::timestamp(cell)?;
                match (moment.offset, zone) {
                    (None, None) | (Some(_), Some(_)) => {}
                    (None, Some(zone)) if declared => {
                        moment.offset = Some(offset_in(zone, moment)?)
                    }
                    _ => return None,
                }
                moment.count(*unit)
            };
            match unit {
                TimeUnit::Second => read!(TimestampSecondType, timestamp),
                TimeUnit::Millisecond => read!(TimestampMillisecondType, timestamp),
                TimeUnit::Microsecond => read!(TimestampMicrosecondType, timestamp),
                TimeUnit::Nanosecond => read!(TimestampNanosecondType, timestamp),
            }
        }
        DataType::Binary => {
            let bytes = cells
                .enumerate()
                .map(|(row, cell)| cell.map(|cell| hex(cell).ok_or(row)).transpose());
            Arc::new(BinaryArray::from_iter(bytes.collect::<Result<Vec<_>, _>>()?))
        }
        _ => return Err(0),
    })
}

#[inline]
fn not_code(cell: &[u8]) -> Option<&[u8]> {
    (!values::is_code(cell)).then_some(cell)
}

fn any_integer<N: TryFrom<i128>>(cell: &[u8]) -> Option<N> {
    let long = || std::str::from_utf8(values::without_zero_fraction(cell)).ok()?.parse().ok();
    values::integer(cell).map(i128::from).or_else(long)?.try_into().ok()
}

fn offset_in(zone: Tz, moment: Moment) -> Option<i64> {
    let clock = DateTime::from_timestamp(moment.seconds, 0)?.naive_utc();
    Some(zone.offset_from_local_datetime(&clock).earliest()?.fix().local_minus_utc().into())
}

fn hex(cell: &[u8]) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let (pairs, []) = cell.trim_ascii().as_chunks() else { return None };
    pairs.iter().map(|&[high, low]| Some((digit(high)? * 16 + digit(low)?) as u8)).collect()
}

/// Parses trimmed cells. One with nothing but spaces is null.
#[inline]
fn parse_all<'a, T: Default + Clone>(
    cells: impl Cells<'a>,
    parse: impl Fn(&[u8]) -> Option<T>,
) -> Result<(Vec<T>, Option<NullBuffer>), usize> {
    let mut values = vec![T::default(); cells.len()];
    let mut nulls = Nulls::new(cells.len());
    for (row, (value, cell)) in values.iter_mut().zip(cells).enumerate() {
        match cell.map(<[u8]>::trim_ascii) {
            None | Some([]) => nulls.set(row),
            Some(cell) => *value = parse(cell).ok_or(row)?,
        }
    }
    Ok((values, nulls.finish()))
}

fn text<'a>(cells: impl Cells<'a>) -> Result<StringArray, usize> {
    let mut bytes = Vec::with_capacity(cells.len() * 8);
    let mut ends = vec![0; cells.len() + 1];
    let mut nulls = Nulls::new(cells.len());
    for (row, (end, cell)) in ends[1..].iter_mut().zip(cells).enumerate() {
        match cell {
            Some(cell) => bytes.extend_from_slice(cell),
            None => nulls.set(row),
        }
        *end = i32::try_from(bytes.len()).map_err(|_| row)?;
    }
    StringArray::try_new(OffsetBuffer::new(ends.into()), bytes.into(), nulls.finish())
        .map_err(|_| 0)
}

/// A validity bitmap that, unlike Arrow's builder, costs nothing for a row that has a value.
struct Nulls {
    bits: Vec<u8>,
    rows: usize,
}

impl Nulls {
    fn new(rows: usize) -> Self {
        Self { bits: vec![u8::MAX; rows.div_ceil(8)], rows }
    }

    #[inline]
    fn set(&mut self, row: usize) {
        arrow::util::bit_util::unset_bit(&mut self.bits, row);
    }

    fn finish(self) -> Option<NullBuffer> {
        let nulls = NullBuffer::new(BooleanBuffer::new(self.bits.into(), 0, self.rows));
        (nulls.null_count() > 0).then_some(nulls)
    }
}
