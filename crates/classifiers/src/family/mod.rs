//! The rules, a module for each family. A family declares its builders and its settings, checks
//! those settings and makes its kernels.

mod categorizer;
mod condition;
pub(crate) mod custom;
pub(crate) mod custom_row;
mod key;
mod length;
mod pattern;
mod presence;
pub(crate) mod range;
mod set;
mod sign;
mod truth;

use arrow::datatypes::DataType;
use serde_json::Value;
use tablegate_core::reading::Certainty;
use tablegate_core::{Error, Result};

use crate::builder::rules;
use crate::kernel::Kernel;
use crate::kind::Kind;
use crate::text::Needs;
use crate::{Column, Columns, Registry};

// Every classifier, in the order of the reference.
rules! {
    presence: IsNull, IsNotNull, IsNullOrNan, IsNotNullNorNan, IsNan, IsNotNan;
    sign: IsPositive, IsNegative, IsZero, IsNotZero, IsPositiveOrZero, IsNegativeOrZero;
    truth: IsTrue, IsFalse;
    range: IsBetween, IsNotBetween;
    set: IsIn, IsNotIn;
    pattern: Matches, DoesNotMatch;
    length: HasLength;
    categorizer: ScaleCategorizer;
    condition: Satisfies;
    key: IsUnique, References;
    custom: Custom;
    custom_row: CustomRow;
}

/// How a rule comes to its verdicts.
pub(crate) enum Logic<'a> {
    Column(&'a dyn Family),
    Row(&'a dyn RowRule),
}

/// A rule that gives each of its columns a verdict of its own.
pub(crate) trait Family {
    fn validate(&self) -> Result<()> {
        Ok(())
    }

    /// The settings in a few words.
    fn describe(&self) -> String {
        String::new()
    }

    /// Whether a column that the rule does not name is of the right kind to be judged.
    fn fits(&self, kind: Kind) -> bool {
        kind != Kind::Null
    }

    /// What a rule that takes text needs of a text column whose cells spell values of a kind.
    /// With `None` it judges the text. A rule that takes no text is given the values in any case.
    fn needs(&self, _kind: Kind, _certainty: Certainty) -> Option<Needs> {
        None
    }

    /// The kernel for plain arrays of a type, or `None` if the type is not supported.
    fn kernel(&self, data_type: &DataType, registry: &Registry) -> Result<Option<Kernel>>;

    /// The types that are supported, to follow "it takes".
    fn takes(&self) -> &'static str;
}

/// A rule that gives one verdict on all its columns together.
pub(crate) trait RowRule {
    /// The name that it gives its verdict, if it gives one.
    fn verdict(&self) -> Option<&str>;

    /// Its columns, if it names them in a setting of its own and not in `column_names`.
    fn columns(&self) -> Option<Columns> {
        None
    }

    /// What is wrong with its settings and with the columns that it names.
    fn faults(&self, columns: Option<&[Column]>) -> Vec<Error>;

    /// The settings in a few words.
    fn describe(&self, columns: &[&str]) -> String;

    /// The name of the [`RowClassifier`](crate::RowClassifier) that judges, and the settings for
    /// it. A key has none, because its verdict depends on other rows.
    fn call(&self) -> Option<(&str, Value)>;
}
