//! Whether a cell is null or NaN.

use arrow::array::Array;
use arrow::datatypes::DataType;
use tablegate_core::Result;
use tablegate_core::reading::Certainty;

use super::Family;
use crate::bits::filled;
use crate::builder::builder;
use crate::kernel::Kernel;
use crate::kind::Kind;
use crate::native::{self, Native, with_native};
use crate::text::Needs;
use crate::{Registry, Verdicts};

builder! {
    /// Passes nulls, in a column of any type. NaN is not null.
    IsNull { key: "is_null", family: Presence::Null }
}
builder! {
    /// Fails nulls, in a column of any type. NaN is not null.
    IsNotNull { key: "is_not_null", family: Presence::Null, negated: true }
}
builder! {
    /// Passes nulls and NaNs, in a column of any type.
    IsNullOrNan { key: "is_null_or_nan", family: Presence::NullOrNan }
}
builder! {
    /// Fails nulls and NaNs, in a column of any type.
    IsNotNullNorNan { key: "is_not_null_nor_nan", family: Presence::NullOrNan, negated: true }
}
builder! {
    /// Passes NaNs, in a column of floats. A null's verdict is null.
    IsNan { key: "is_nan", family: Presence::Nan }
}
builder! {
    /// Fails NaNs, in a column of floats. A null's verdict is null.
    IsNotNan { key: "is_not_nan", family: Presence::Nan, negated: true }
}

#[derive(PartialEq)]
pub(crate) enum Presence {
    Null,
    NullOrNan,
    Nan,
}

impl Family for Presence {
    fn fits(&self, kind: Kind) -> bool {
        *self != Self::Nan || kind == Kind::Number
    }

    fn needs(&self, _: Kind, certainty: Certainty) -> Option<Needs> {
        (*self != Self::Nan && certainty == Certainty::Values).then_some(Needs::Presence)
    }

    fn kernel(&self, data_type: &DataType, _: &Registry) -> Result<Option<Kernel>> {
        let kernel = if *self != Self::Null && data_type.is_floating() {
            with_native!(data_type, passing_nans())
        } else {
            let nothing = |array: &dyn Array| Verdicts::of(array, filled(false, array.len()));
            (*self != Self::Nan || data_type.is_null()).then(|| Kernel::new(nothing))
        };
        Ok(if *self == Self::Nan { kernel } else { kernel.map(|k| k.deciding_nulls(true)) })
    }

    fn takes(&self) -> &'static str {
        "floats"
    }
}

fn passing_nans<T: Native>() -> Kernel {
    Kernel::new(|array| {
        let nans = T::nans(&native::values(array));
        Verdicts::of(array, nans.unwrap_or_else(|| filled(false, array.len())))
    })
}
