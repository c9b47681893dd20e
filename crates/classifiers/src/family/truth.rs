//! What a boolean holds.

use arrow::array::AsArray;
use arrow::datatypes::DataType;
use tablegate_core::Result;

use super::Family;
use crate::builder::builder;
use crate::kernel::Kernel;
use crate::{Registry, Verdicts};

builder! {
    /// Passes `true`, in a column of booleans.
    IsTrue { key: "is_true", family: Truth }
}
builder! {
    /// Passes `false`, in a column of booleans.
    IsFalse { key: "is_false", family: Truth, negated: true }
}

pub(crate) struct Truth;

impl Family for Truth {
    fn kernel(&self, data_type: &DataType, _: &Registry) -> Result<Option<Kernel>> {
        Ok(match data_type {
            DataType::Boolean => {
                Some(Kernel::new(|array| Verdicts::of(array, array.as_boolean().values().clone())))
            }
            other => other.is_null().then(Kernel::all_null),
        })
    }

    fn takes(&self) -> &'static str {
        "booleans"
    }
}
