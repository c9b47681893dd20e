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
    IsNull()
}
builder! {
    /// Fails nulls, in a column of any type. NaN is not null.
    IsNotNull()
}
builder! {
    /// Passes nulls and NaNs, in a column of any type.
    IsNullOrNan()
}
builder! {
    /// Fails nulls and NaNs, in a column of any type.
    IsNotNullNorNan()
}
builder! {
    /// Passes NaNs, in a column of floats. A null's verdict is null.
    IsNan()
}
builder! {
    /// Fails NaNs, in a column of floats. A null's verdict is null.
    IsNotNan()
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
