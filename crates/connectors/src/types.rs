//! The names of types, and which Arrow types are one type in different layouts.

use arrow::datatypes::DataType;
use arrow::datatypes::TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
pub(crate) use tablegate_connector_api::convert::logical;
use tablegate_core::{Error, Result, names};

pub(crate) const UTC: &str = "UTC";

/// Each type with its canonical name.
fn named_types() -> [(DataType, &'static str); 13] {
    let zoned = DataType::Timestamp(Microsecond, Some(UTC.into()));
    [
        (DataType::Int64, "INT64"),
        (DataType::Int32, "INT32"),
        (DataType::Float64, "FLOAT64"),
        (DataType::Float32, "FLOAT32"),
        (DataType::Decimal128(38, 9), "NUMERIC"),
        (DataType::Decimal256(76, 38), "BIGNUMERIC"),
        (DataType::Boolean, "BOOL"),
        (DataType::Utf8, "STRING"),
        (DataType::Binary, "BYTES"),
        (DataType::Date32, "DATE"),
        (DataType::Time64(Microsecond), "TIME"),
        (DataType::Timestamp(Microsecond, None), "DATETIME"),
        (zoned, "TIMESTAMP"),
    ]
}

/// The type that a name such as `INT64`, `varchar(20)` or `NUMERIC(10, 2)` means.
///
/// Where BigQuery and standard SQL differ it has BigQuery's meaning: `INT` has 64 bits, and
/// `TIMESTAMP` is an instant.
pub fn parse_type(text: &str) -> Result<DataType> {
    let wrong = |why: &str| Error::project(format!("the type `{text}` {why}")).about(text);
    let (name, parameters) = match text.split_once('(') {
        None => (text.to_owned(), Vec::new()),
        Some((before, rest)) => {
            let (inside, after) = rest.split_once(')').ok_or_else(|| wrong("lacks a `)`"))?;
            let numbers = inside.split(',').map(|number| number.trim().parse::<u32>().ok());
            let numbers: Option<_> = numbers.collect();
            (format!("{before} {after}"), numbers.ok_or_else(|| wrong("needs whole numbers"))?)
        }
    };
    let name = name.split_whitespace().collect::<Vec<_>>().join(" ").to_uppercase();
    let types = named_types();
    let canonical = names::canonical_type(&name);
    let Some((plain, _)) = types.iter().find(|(_, name)| Some(*name) == canonical) else {
        return Err(wrong("is unknown").with_nearest(&name, names::type_names()).about(text));
    };
    let decimal = |precision: u32, scale: u32| match precision {
        _ if scale > precision => Err(wrong("has a scale above its precision")),
        1..=38 => Ok(DataType::Decimal128(precision as u8, scale as i8)),
        39..=76 => Ok(DataType::Decimal256(precision as u8, scale as i8)),
        _ => Err(wrong("needs a precision from 1 to 76")),
    };
    match (plain, &parameters[..]) {
        (_, []) | (DataType::Utf8 | DataType::Binary, [_]) => Ok(plain.clone()),
        (DataType::Decimal128(..) | DataType::Decimal256(..), &[digits]) => decimal(digits, 0),
        (DataType::Decimal128(..) | DataType::Decimal256(..), &[digits, scale]) => {
            decimal(digits, scale)
        }
        (DataType::Time64(_) | DataType::Timestamp(..), [0..=6]) => Ok(plain.clone()),
        (DataType::Time64(_), [7..=9]) => Ok(DataType::Time64(Nanosecond)),
        (DataType::Timestamp(_, zone), [7..=9]) => {
            Ok(DataType::Timestamp(Nanosecond, zone.clone()))
        }
        _ => Err(wrong("does not take these parameters")),
    }
}

/// What a message calls a type.
pub(crate) fn type_name(data_type: &DataType) -> String {
    let named = named_types().into_iter().find(|(named, _)| named == data_type);
    match (data_type, named) {
        (DataType::Decimal128(digits, scale) | DataType::Decimal256(digits, scale), _) => {
            format!("NUMERIC({digits}, {scale})")
        }
        (_, Some((_, name))) => name.to_owned(),
        (DataType::Timestamp(unit, zone), None) => {
            let digits = match unit {
                Second => 0,
                Millisecond => 3,
                Microsecond => 6,
                Nanosecond => 9,
            };
            format!("{}({digits})", if zone.is_some() { "TIMESTAMP" } else { "DATETIME" })
        }
        (other, None) => other.to_string(),
    }
}
