//! Kinds of columns and of literals, and what a literal means to a column of each kind.

use arrow::datatypes::DataType;
use tablegate_core::reading::ValueKind;
use tablegate_core::{Literal, Number};

use crate::Registry;
use crate::moment::{self, Moment};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Null,
    Boolean,
    Number,
    Text,
    /// Dates and timestamps.
    Moment,
    TimeOfDay,
    Other,
}

impl Kind {
    pub(crate) fn of(value_type: &DataType) -> Self {
        match value_type {
            DataType::Null => Self::Null,
            DataType::Boolean => Self::Boolean,
            DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => Self::Moment,
            DataType::Time32(_) | DataType::Time64(_) => Self::TimeOfDay,
            other if other.is_numeric() => Self::Number,
            other if other.is_string() => Self::Text,
            _ => Self::Other,
        }
    }

    /// The kind that literals have in common, nulls aside. A mixture is text.
    pub(crate) fn shared_by<'a>(literals: impl Iterator<Item = &'a Literal> + Clone) -> Self {
        let literals = literals.filter(|literal| **literal != Literal::Null);
        // YAML's own spellings are `.nan` and `.inf`, so a plain `nan` among numbers comes as text.
        let numbers = literals.clone().any(|literal| matches!(literal, Literal::Number(_)));
        let kinds = literals.map(|literal| match literal {
            Literal::Bool(_) => Self::Boolean,
            Literal::Number(_) => Self::Number,
            Literal::Text(text) if Moment::parse(text).is_some() => Self::Moment,
            Literal::Text(text) if moment::time_of_day(text).is_some() => Self::TimeOfDay,
            _ => match number(literal) {
                None | Some(Number::Finite(_)) => Self::Text,
                Some(_) if numbers => Self::Number,
                Some(_) => Self::Text,
            },
        });
        kinds.reduce(|a, b| if a == b { a } else { Self::Text }).unwrap_or(Self::Null)
    }
}

impl From<ValueKind> for Kind {
    fn from(kind: ValueKind) -> Self {
        match kind {
            ValueKind::Number => Self::Number,
            ValueKind::Date => Self::Moment,
            ValueKind::Boolean => Self::Boolean,
        }
    }
}

/// The type of the values in a dictionary or in runs, or else the type itself.
pub(crate) fn value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => value_type(values),
        DataType::RunEndEncoded(_, values) => value_type(values.data_type()),
        plain => plain,
    }
}

/// The number that a literal is or spells.
pub(crate) fn number(literal: &Literal) -> Option<Number> {
    match literal {
        Literal::Number(number) => Some(number.clone()),
        Literal::Text(text) => text.trim().parse().ok(),
        _ => None,
    }
}

/// A number in the units that a numeric column stores, which for decimals are not ones.
pub(crate) fn scaled(number: Number, data_type: &DataType) -> Number {
    use DataType::{Decimal32, Decimal64, Decimal128, Decimal256};
    match (number, data_type) {
        (
            Number::Finite(exact),
            Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale),
        ) => {
            let (digits, own_scale) = exact.into_bigint_and_scale();
            Number::Finite((digits, own_scale - i64::from(*scale)).into())
        }
        (number, _) => number,
    }
}

/// A literal in the units that a column of numbers, dates or times stores, without rounding.
/// `None` if the column's type cannot take it.
pub(crate) fn stored(
    literal: &Literal,
    data_type: &DataType,
    registry: &Registry,
) -> Option<Number> {
    match literal {
        _ if data_type.is_numeric() => Some(scaled(number(literal)?, data_type)),
        Literal::Text(text) => {
            moment::ticks(text, data_type, registry.time_zone()).map(Number::Finite)
        }
        _ => None,
    }
}
