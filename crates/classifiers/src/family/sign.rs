//! How a number compares with zero.

use arrow::datatypes::DataType;
use tablegate_core::{Number, Result};

use super::Family;
use super::range::{ClosedOn, between};
use crate::Registry;
use crate::builder::builder;
use crate::kernel::Kernel;
use crate::native::with_native;

builder! {
    /// Passes numbers above zero.
    IsPositive { key: "is_positive", family: Sign::Positive }
}
builder! {
    /// Passes numbers below zero.
    IsNegative { key: "is_negative", family: Sign::Negative }
}
builder! {
    /// Passes zero, of either sign.
    IsZero { key: "is_zero", family: Sign::Zero }
}
builder! {
    /// Fails zero, of either sign.
    IsNotZero { key: "is_not_zero", family: Sign::Zero, negated: true }
}
builder! {
    /// Fails numbers below zero.
    IsPositiveOrZero { key: "is_positive_or_zero", family: Sign::Negative, negated: true }
}
builder! {
    /// Fails numbers above zero.
    IsNegativeOrZero { key: "is_negative_or_zero", family: Sign::Positive, negated: true }
}

pub(crate) enum Sign {
    Positive,
    Negative,
    Zero,
}

impl Family for Sign {
    fn kernel(&self, data_type: &DataType, _: &Registry) -> Result<Option<Kernel>> {
        if !data_type.is_numeric() {
            return Ok(data_type.is_null().then(Kernel::all_null));
        }
        let zero = Some(&Number::from(0));
        let (min, max, closed_on) = match self {
            Self::Positive => (zero, None, ClosedOn::None),
            Self::Negative => (None, zero, ClosedOn::None),
            Self::Zero => (zero, zero, ClosedOn::Both),
        };
        Ok(with_native!(data_type, between(min, max, closed_on)))
    }

    fn takes(&self) -> &'static str {
        "numbers"
    }
}
