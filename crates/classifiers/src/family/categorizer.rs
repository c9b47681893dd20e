//! Which bin of a scale a number falls in.

use arrow::array::Array;
use arrow::datatypes::DataType;
use tablegate_core::verdict::{NAN, NULL, OVERFLOW, UNDERFLOW};
use tablegate_core::{Number, Result};

use super::Family;
use crate::builder::{builder, settings};
use crate::kernel::Kernel;
use crate::kind::scaled;
use crate::native::{self, Native, with_native};
use crate::{Columns, Registry, Scale, Verdicts, bits};

/// Up to this many edges, a vectorised pass for each is faster than a binary search.
const FEW: usize = 8;

builder! {
    /// Gives each number its bin on a [`Scale`]. Its verdicts are named `<column>_category`.
    ScaleCategorizer { key: "scale_categorizer", settings: Binning }
}

impl ScaleCategorizer {
    /// Sorts the values of these columns into the scale's bins.
    pub fn new(columns: impl Into<Columns>, scale: impl Into<Scale>) -> Self {
        Self::of(columns, Binning { scale: Box::new(scale.into()) })
    }
}

settings! {
    Binning {
        /// How the numbers are cut into bins.
        scale: Box<Scale>,
    }
}

impl Family for Binning {
    fn validate(&self) -> Result<()> {
        self.scale.check().map(drop)
    }

    fn describe(&self) -> String {
        self.scale.to_string()
    }

    fn kernel(&self, data_type: &DataType, _: &Registry) -> Result<Option<Kernel>> {
        if !data_type.is_numeric() && !data_type.is_null() {
            return Ok(None);
        }
        let edges: Vec<_> = self.scale.edges()?.into_iter().map(Number::Finite).collect();
        let bin_edges = Some(edges.iter().map(Number::to_f64).collect());
        let edges: Vec<_> = edges.into_iter().map(|edge| scaled(edge, data_type)).collect();
        let kernel = with_native!(data_type, binning(&edges, self.scale.uses_bin_zero()))
            .unwrap_or_else(|| Kernel::new(|array| Verdicts::bins(vec![NULL; array.len()])));
        Ok(Some(Kernel { bin_edges, ..kernel }))
    }

    fn takes(&self) -> &'static str {
        "numbers"
    }
}

/// `edges` are in the column's own units, and start with the scale's minimum.
fn binning<T: Native>(edges: &[Number], use_bin_zero: bool) -> Kernel {
    let least = edges.first().and_then(|min| T::above(min, true));
    let tops = edges.iter().skip(usize::from(!use_bin_zero));
    // The bins that lie below all values of the type drop out here.
    let tops: Vec<T> = tops.filter_map(|edge| T::below(edge, true)).collect();
    let (first, past_last) = ((edges.len() - tops.len()) as u8, edges.len() as u8);
    Kernel::new(move |array: &dyn Array| {
        let values = native::values::<T>(array);
        let mut codes = vec![first; values.len()];
        if tops.len() <= FEW {
            for &top in &tops {
                codes
                    .iter_mut()
                    .zip(&values)
                    .for_each(|(code, &value)| *code += u8::from(top < value));
            }
        } else {
            for (code, &value) in codes.iter_mut().zip(&values) {
                *code += tops.partition_point(|&top| top < value) as u8;
            }
        }
        for (code, &value) in codes.iter_mut().zip(&values) {
            let bin = if *code == past_last { OVERFLOW } else { *code };
            *code = if least.is_none_or(|least| value < least) { UNDERFLOW } else { bin };
        }
        for (rows, code) in [(T::nans(&values), NAN), (bits::nulls(array), NULL)] {
            rows.iter().flat_map(|rows| rows.set_indices()).for_each(|row| codes[row] = code);
        }
        Verdicts::bins(codes)
    })
}
