//! Row-level data quality rules as Arrow kernels.
//!
//! A [`Classifier`] is data. Binding it to a schema gives a [`BoundVerdict`] for each of its
//! columns, which turns arrays into [`Verdicts`]; [`Counts`] add those up over batches and threads.
//!
//! ```
//! use arrow::array::Float64Array;
//! use arrow::datatypes::{DataType, Field, Schema};
//! use tablegate_classifiers::{Classifier, Counts, IsBetween, Registry};
//!
//! let schema = Schema::new(vec![Field::new("kg", DataType::Float64, true)]);
//! let classifier: Classifier = IsBetween::new(["kg"], 0.01..=31.5).tag("parcel").into();
//! let binding = classifier.bind(&schema, &Registry::default())?;
//! let bound = &binding.verdicts[0];
//! assert_eq!(bound.name(), "@td.dq.kg_is_between");
//!
//! let kg = Float64Array::from(vec![Some(2.0), Some(40.0), Some(f64::NAN), None]);
//! let verdicts = bound.judge(&kg)?;
//! assert_eq!(verdicts.codes().values(), &[1, 0, 254, 255]);
//! assert_eq!(verdicts.ok(true, false).count_set_bits(), 2);
//!
//! let mut counts = Counts::default();
//! counts.add(&verdicts);
//! assert_eq!(bound.report(&counts).failed, Some(1));
//! # Ok::<(), tablegate_core::Error>(())
//! ```

mod bind;
mod bits;
mod bound;
mod builder;
mod classifier;
mod columns;
mod counts;
mod dictionary;
mod family;
mod kernel;
mod kind;
mod moment;
mod native;
mod nested;
mod numeral;
mod path;
mod registry;
mod row;
mod scale;
mod syntax;
mod text;
mod verdicts;

pub use arrow;
pub use bind::{Binding, Skipped};
pub use bound::BoundVerdict;
pub use classifier::{Classifier, OnProblem};
pub use columns::{Column, Columns};
pub use counts::Counts;
pub use family::builders;
#[doc(inline)]
pub use family::builders::*;
pub use family::custom::{CustomClassifier, Judge};
pub use family::custom_row::{RowClassifier, RowJudge};
pub use family::range::ClosedOn;
pub use nested::PathValues;
pub use path::ColumnPath;
pub use registry::Registry;
pub use scale::{
    ExponentialScale, IdentityScale, LinearScale, LogarithmicScale, MonomialScale, Scale,
};
pub use verdicts::{Verdict, Verdicts};
