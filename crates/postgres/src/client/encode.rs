//! From Arrow's types and values to Postgres's binary ones.

use arrow::array::{Array, ArrayRef, AsArray, PrimitiveArray, RecordBatch};
use arrow::datatypes::IntervalUnit::MonthDayNano;
use arrow::datatypes::TimeUnit::Microsecond;
use arrow::datatypes::*;
use tablegate_connector_api::convert::{cast_exactly, in_column, logical};
use tablegate_core::{Error, Result};
use tokio_postgres::types::Type;

use super::json::to_json;
use super::{EPOCH_DAYS, EPOCH_MICROS, NUMERIC_NEGATIVE, TYPE_KEY, names};

/// The signature, no flags and no extension.
pub(super) const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub(super) const TRAILER: &[u8] = &(-1_i16).to_be_bytes();
const NULL: [u8; 4] = (-1_i32).to_be_bytes();

/// How a field is sent.
pub(super) struct Column {
    pub(super) name: String,
    /// The type as `format_type` spells it.
    pub(super) sql: String,
    /// The type of a value, or of an array's items.
    pub(super) scalar: Type,
    /// What the values are cast to first.
    layout: DataType,
    is_array: bool,
}

impl Column {
    pub(super) fn new(field: &Field) -> Result<Self> {
        use DataType::*;
        names::check(field.name())?;
        let (leaf, is_array) = match logical(field.data_type()) {
            List(item) | LargeList(item) | FixedSizeList(item, _)
                if !item.data_type().is_nested() =>
            {
                (logical(item.data_type()), true)
            }
            other => (other, false),
        };
        let mut metadata = [TYPE_KEY, "ARROW:extension:name"].into_iter();
        let marked = metadata.find_map(|key| field.metadata().get(key)).map(String::as_str);
        let numeric;
        let (scalar, sql, layout) = match (leaf, marked) {
            (Utf8, Some("uuid")) => (Type::UUID, "uuid", Utf8),
            (FixedSizeBinary(16), Some("arrow.uuid")) => (Type::UUID, "uuid", Binary),
            (Utf8, Some("json")) => (Type::JSON, "json", Utf8),
            (Utf8, Some("jsonb" | "arrow.json")) => (Type::JSONB, "jsonb", Utf8),
            (leaf, _) => match leaf {
                Null | Utf8 => (Type::TEXT, "text", Utf8),
                Boolean => (Type::BOOL, "boolean", Boolean),
                Int8 | UInt8 | Int16 => (Type::INT2, "smallint", Int16),
                UInt16 | Int32 => (Type::INT4, "integer", Int32),
                UInt32 | Int64 => (Type::INT8, "bigint", Int64),
                UInt64 => (Type::NUMERIC, "numeric(20,0)", Decimal128(20, 0)),
                Float16 | Float32 => (Type::FLOAT4, "real", Float32),
                Float64 => (Type::FLOAT8, "double precision", Float64),
                Decimal32(p, s @ 0..) | Decimal64(p, s @ 0..) | Decimal128(p, s @ 0..) => {
                    numeric = format!("numeric({p},{s})");
                    (Type::NUMERIC, &*numeric, Decimal128(p, s))
                }
                Decimal256(p, s @ 0..) => {
                    numeric = format!("numeric({p},{s})");
                    (Type::NUMERIC, &*numeric, leaf)
                }
                Binary | FixedSizeBinary(_) => (Type::BYTEA, "bytea", Binary),
                Date32 | Date64 => (Type::DATE, "date", Date32),
                Time32(_) | Time64(_) => {
                    (Type::TIME, "time without time zone", Time64(Microsecond))
                }
                Timestamp(_, None) => {
                    (Type::TIMESTAMP, "timestamp without time zone", Timestamp(Microsecond, None))
                }
                Timestamp(_, zone) => {
                    (Type::TIMESTAMPTZ, "timestamp with time zone", Timestamp(Microsecond, zone))
                }
                Duration(_) => (Type::INTERVAL, "interval", Duration(Microsecond)),
                Interval(_) => (Type::INTERVAL, "interval", Interval(MonthDayNano)),
                nested if nested.is_nested() => (Type::JSONB, "jsonb", nested),
                other => {
                    let error = Error::input(format!("Postgres has no type for {other}"));
                    return Err(in_column(field.name())(error));
                }
            },
        };
        let sql = format!("{sql}{}", if is_array { "[]" } else { "" });
        Ok(Self { name: field.name().clone(), sql, scalar, layout, is_array })
    }

    fn encoder(&self, array: &ArrayRef) -> Result<Encoder> {
        if !self.is_array {
            return self.values(array);
        }
        let lists = cast_exactly(array, &DataType::new_list(self.layout.clone(), true))?;
        let (lists, oid) = (lists.as_list::<i32>().clone(), self.scalar.oid());
        let item = self.values(lists.values())?;
        Ok(cells(array, move |row, out| {
            let range = lists.offsets()[row] as usize..lists.offsets()[row + 1] as usize;
            // One dimension, no flags, the items' type, their count and the first index.
            out.extend([1, 0, oid, range.len() as u32, 1].map(u32::to_be_bytes).as_flattened());
            range.into_iter().try_for_each(|index| item(index, out))
        }))
    }

    fn values(&self, array: &ArrayRef) -> Result<Encoder> {
        let mut array = cast_exactly(array, &self.layout)?;
        if self.layout.is_nested() {
            array =
                to_json(&array).map_err(|e| Error::input("it cannot be JSON").with_detail(e))?;
        }
        let array = &array;
        Ok(match *array.data_type() {
            DataType::Boolean => {
                let values = array.as_boolean().clone();
                cells(array, move |row, out| put(out, &[u8::from(values.value(row))]))
            }
            DataType::Int16 => each::<Int16Type>(array, |n, out| put(out, &n.to_be_bytes())),
            DataType::Int32 => each::<Int32Type>(array, |n, out| put(out, &n.to_be_bytes())),
            DataType::Int64 => each::<Int64Type>(array, |n, out| put(out, &n.to_be_bytes())),
            DataType::Float32 => each::<Float32Type>(array, |n, out| put(out, &n.to_be_bytes())),
            DataType::Float64 => each::<Float64Type>(array, |n, out| put(out, &n.to_be_bytes())),
            DataType::Decimal128(_, scale) => {
                each::<Decimal128Type>(array, move |n, out| numeric(&n.to_string(), scale, out))
            }
            DataType::Decimal256(_, scale) => {
                each::<Decimal256Type>(array, move |n, out| numeric(&n.to_string(), scale, out))
            }
            // The least and greatest integers mean infinity. The server refuses their neighbours.
            DataType::Date32 => each::<Date32Type>(array, |days, out| {
                put(out, &days.saturating_sub(EPOCH_DAYS).max(i32::MIN + 1).to_be_bytes())
            }),
            DataType::Timestamp(..) => each::<TimestampMicrosecondType>(array, |micros, out| {
                put(out, &micros.saturating_sub(EPOCH_MICROS).max(i64::MIN + 1).to_be_bytes())
            }),
            DataType::Time64(_) => {
                each::<Time64MicrosecondType>(array, |micros, out| put(out, &micros.to_be_bytes()))
            }
            DataType::Duration(_) => {
                each::<DurationMicrosecondType>(array, |micros, out| interval(micros, 0, 0, out))
            }
            DataType::Interval(_) => each::<IntervalMonthDayNanoType>(array, |span, out| {
                if span.nanoseconds % 1000 != 0 {
                    return Err(Error::input("an interval is finer than a microsecond"));
                }
                interval(span.nanoseconds / 1000, span.days, span.months, out)
            }),
            DataType::Binary => {
                let values = array.as_binary::<i32>().clone();
                cells(array, move |row, out| put(out, values.value(row)))
            }
            _ => {
                let (values, scalar) = (array.as_string::<i32>().clone(), self.scalar.clone());
                cells(array, move |row, out| text(values.value(row), &scalar, out))
            }
        })
    }
}

/// The rows of a batch in COPY's binary form.
pub(super) fn encode(batch: &RecordBatch, columns: &[Column]) -> Result<Vec<u8>> {
    let encoders = columns.iter().zip(batch.columns());
    let encoders = encoders.map(|(it, array)| it.encoder(array).map_err(in_column(&it.name)));
    let encoders = encoders.collect::<Result<Vec<_>>>()?;
    let mut out = Vec::new();
    for row in 0..batch.num_rows() {
        out.extend((columns.len() as u16).to_be_bytes());
        for (encoder, column) in encoders.iter().zip(columns) {
            encoder(row, &mut out).map_err(in_column(&column.name))?;
        }
    }
    Ok(out)
}

/// Writes the length and the value of one row.
type Encoder = Box<dyn Fn(usize, &mut Vec<u8>) -> Result<()>>;

fn cells(array: &ArrayRef, value: impl Fn(usize, &mut Vec<u8>) -> Result<()> + 'static) -> Encoder {
    let nulls = array.logical_nulls();
    Box::new(move |row, out| {
        out.extend(NULL);
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
            let start = out.len();
            value(row, out)?;
            let length = i32::try_from(out.len() - start);
            let length = length.map_err(|_| Error::input("a value is too long"))?;
            out[start - NULL.len()..start].copy_from_slice(&length.to_be_bytes());
        }
        Ok(())
    })
}

fn each<T: ArrowPrimitiveType>(
    array: &ArrayRef,
    write: impl Fn(T::Native, &mut Vec<u8>) -> Result<()> + 'static,
) -> Encoder {
    let values: PrimitiveArray<T> = array.as_primitive().clone();
    cells(array, move |row, out| write(values.value(row), out))
}

fn put(out: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
    out.extend_from_slice(bytes);
    Ok(())
}

fn text(value: &str, of: &Type, out: &mut Vec<u8>) -> Result<()> {
    if value.contains('\0') {
        return Err(Error::input("text holds a NUL, which Postgres cannot store")
            .with_help("remove it with `replace(column, chr(0), '')`"));
    }
    match *of {
        Type::UUID => {
            let uuid = uuid::Uuid::try_parse(value);
            put(
                out,
                uuid.map_err(|_| Error::input("a value is no UUID").with_detail(value))?.as_bytes(),
            )
        }
        // The version of the format comes first.
        Type::JSONB => put(out, &[1]).and_then(|()| put(out, value.as_bytes())),
        _ => put(out, value.as_bytes()),
    }
}

fn interval(micros: i64, days: i32, months: i32, out: &mut Vec<u8>) -> Result<()> {
    out.extend(micros.to_be_bytes());
    put(out, [days, months].map(i32::to_be_bytes).as_flattened())
}

/// Regroups an unscaled integer's digits in fours from the decimal point.
fn numeric(unscaled: &str, scale: i8, out: &mut Vec<u8>) -> Result<()> {
    let (digits, scale) = (unscaled.trim_start_matches('-'), scale.unsigned_abs() as usize);
    let padding = scale.next_multiple_of(4) - scale;
    let length = digits.len() + padding;
    let count = length.div_ceil(4);
    let weight = count as i16 - 1 - scale.div_ceil(4) as i16;
    let sign = if digits.len() < unscaled.len() { NUMERIC_NEGATIVE } else { 0 };
    out.extend(
        [count as u16, weight as u16, sign, scale as u16].map(u16::to_be_bytes).as_flattened(),
    );
    let mut group = 0;
    for (digit, left) in digits.bytes().chain([b'0'; 3]).zip((0..length).rev()) {
        group = group * 10 + u16::from(digit - b'0');
        if left % 4 == 0 {
            out.extend(std::mem::take(&mut group).to_be_bytes());
        }
    }
    Ok(())
}
