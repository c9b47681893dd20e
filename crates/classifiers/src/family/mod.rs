//! The rules, a module for each family. A family checks its settings and makes its kernels.

pub(crate) mod categorizer;
pub(crate) mod custom;
pub(crate) mod length;
pub(crate) mod pattern;
pub(crate) mod presence;
pub(crate) mod range;
pub(crate) mod relational;
pub(crate) mod set;
pub(crate) mod sign;
pub(crate) mod truth;

use arrow::datatypes::DataType;
use tablegate_core::Result;
use tablegate_core::reading::Certainty;

use self::presence::Presence;
use self::sign::Sign;
use self::truth::Truth;
use crate::kernel::Kernel;
use crate::kind::Kind;
use crate::text::Needs;
use crate::{Registry, Scale};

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

macro_rules! rules {
    ($($key:literal $variant:ident $(($settings:ident: $type:ty))? => $family:expr, $negated:literal;)*) => {
        #[derive(Debug, Clone, PartialEq)]
        pub(crate) enum Rule {
            $($variant $(($type))?,)*
        }

        impl Rule {
            pub(crate) const KEYS: &[&str] = &[$($key),*];

            /// The doc comment of each rule's builder, in the order of the keys.
            #[cfg(feature = "schemars")]
            pub(crate) const DOCS: &[&str] = &[$(crate::$variant::DOC),*];

            /// The rule's name in a project file.
            pub(crate) fn key(&self) -> &'static str {
                match self {
                    $(Self::$variant { .. } => $key,)*
                }
            }

            pub(crate) fn family(&self) -> &dyn Family {
                match self {
                    $(Self::$variant $(($settings))? => $family,)*
                }
            }

            /// Whether it passes what its family fails.
            pub(crate) fn is_negated(&self) -> bool {
                match self {
                    $(Self::$variant { .. } => $negated,)*
                }
            }
        }
    };
}

impl Rule {
    pub(crate) fn relational(&self) -> Option<&relational::Relational> {
        match self {
            Self::Satisfies(rule) | Self::IsUnique(rule) | Self::References(rule) => Some(rule),
            _ => None,
        }
    }
}

rules! {
    "is_null" IsNull => &Presence::Null, false;
    "is_not_null" IsNotNull => &Presence::Null, true;
    "is_null_or_nan" IsNullOrNan => &Presence::NullOrNan, false;
    "is_not_null_nor_nan" IsNotNullNorNan => &Presence::NullOrNan, true;
    "is_nan" IsNan => &Presence::Nan, false;
    "is_not_nan" IsNotNan => &Presence::Nan, true;
    "is_positive" IsPositive => &Sign::Positive, false;
    "is_negative" IsNegative => &Sign::Negative, false;
    "is_zero" IsZero => &Sign::Zero, false;
    "is_not_zero" IsNotZero => &Sign::Zero, true;
    "is_positive_or_zero" IsPositiveOrZero => &Sign::Negative, true;
    "is_negative_or_zero" IsNegativeOrZero => &Sign::Positive, true;
    "is_true" IsTrue => &Truth, false;
    "is_false" IsFalse => &Truth, true;
    "is_between" IsBetween(range: range::Range) => range, false;
    "is_not_between" IsNotBetween(range: range::Range) => range, true;
    "is_in" IsIn(set: set::Set) => set, false;
    "is_not_in" IsNotIn(set: set::Set) => set, true;
    "matches" Matches(pattern: pattern::Pattern) => pattern, false;
    "does_not_match" DoesNotMatch(pattern: pattern::Pattern) => pattern, true;
    "has_length" HasLength(length: length::Length) => length, false;
    "scale_categorizer" ScaleCategorizer(scale: Box<Scale>) => &**scale, false;
    "satisfies" Satisfies(rule: relational::Relational) => rule, false;
    "is_unique" IsUnique(rule: relational::Relational) => rule, false;
    "references" References(rule: relational::Relational) => rule, false;
    "custom" Custom(call: custom::Call) => call, false;
}
