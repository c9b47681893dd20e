use std::fmt;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tablegate_core::verdict::{self, MAX_BIN};

/// Which rows an operator acts on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Criteria {
    /// See [`AllOk`].
    AllOk(AllOk),
    /// See [`AnyFailed`].
    AnyFailed(AnyFailed),
    /// See [`InBins`].
    InBins(InBins),
    /// See [`NotInBins`].
    NotInBins(NotInBins),
}

/// What a criteria asks of a row, before any negation.
pub(crate) enum Question<'a> {
    AllOk { none_is_ok: bool, nan_is_ok: bool },
    InBins { verdict: &'a str, bins: &'a [Bin] },
}

impl Criteria {
    /// The name that a project file gives it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::AllOk(_) => "all_ok",
            Self::AnyFailed(_) => "any_failed",
            Self::InBins(_) => "in_bins",
            Self::NotInBins(_) => "not_in_bins",
        }
    }

    pub(crate) fn tags(&self) -> &[String] {
        match self {
            Self::AllOk(AllOk { tags, .. })
            | Self::AnyFailed(AnyFailed { tags, .. })
            | Self::InBins(InBins { tags, .. })
            | Self::NotInBins(NotInBins { tags, .. }) => tags,
        }
    }

    pub(crate) fn question(&self) -> Question<'_> {
        match self {
            &Self::AllOk(AllOk { none_is_ok, nan_is_ok, .. })
            | &Self::AnyFailed(AnyFailed { none_is_ok, nan_is_ok, .. }) => {
                Question::AllOk { none_is_ok, nan_is_ok }
            }
            Self::InBins(InBins { column_name, bins, .. })
            | Self::NotInBins(NotInBins { column_name, bins, .. }) => {
                Question::InBins { verdict: column_name, bins }
            }
        }
    }

    pub(crate) fn is_negated(&self) -> bool {
        matches!(self, Self::AnyFailed(_) | Self::NotInBins(_))
    }
}

macro_rules! boolean_criteria {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
        #[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            /// Reads only the classifiers that carry one of these tags.
            tags: Vec<String>,
            /// Counts a null verdict as a pass.
            none_is_ok: bool,
            /// Counts a NaN verdict as a pass.
            nan_is_ok: bool,
        }

        impl $name {
            /// Reads only the classifiers that carry this tag.
            pub fn tagged(tag: impl Into<String>) -> Self {
                Self::default().tag(tag)
            }

            /// Counts a null verdict as a pass.
            #[must_use]
            pub fn none_is_ok(self, none_is_ok: bool) -> Self {
                Self { none_is_ok, ..self }
            }

            /// Counts a NaN verdict as a pass.
            #[must_use]
            pub fn nan_is_ok(self, nan_is_ok: bool) -> Self {
                Self { nan_is_ok, ..self }
            }
        }
    )*};
}
boolean_criteria! {
    /// Selects a row when every boolean verdict in scope passes.
    AllOk,
    /// Selects a row when some boolean verdict in scope does not pass.
    AnyFailed
}

macro_rules! bin_criteria {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            /// A categorizer's verdict, with or without its prefix.
            column_name: String,
            /// Numbers from 0 to 100, `none`, `nan`, `underflow` and `overflow`.
            bins: Vec<Bin>,
            /// Reads only the classifiers that carry one of these tags.
            #[serde(default)]
            tags: Vec<String>,
        }

        impl $name {
            /// Reads a categorizer's verdict, named with or without its prefix.
            pub fn new(
                column_name: impl Into<String>,
                bins: impl IntoIterator<Item = impl Into<Bin>>,
            ) -> Self {
                let bins = bins.into_iter().map(Into::into).collect();
                Self { column_name: column_name.into(), bins, tags: Vec::new() }
            }
        }
    )*};
}
bin_criteria! {
    /// Selects a row when its bin is listed.
    InBins,
    /// Selects a row when its bin is not listed.
    NotInBins
}

/// Gives each variant's type a `tag` builder and a conversion to the enum.
macro_rules! tagged_variants {
    ($enum:ident: $($name:ident),*) => {$(
        impl $name {
            /// Limits it to the classifiers that carry this tag or another that it was given.
            #[must_use]
            pub fn tag(mut self, tag: impl Into<String>) -> Self {
                self.tags.push(tag.into());
                self
            }
        }

        impl From<$name> for $enum {
            fn from(variant: $name) -> Self {
                Self::$name(variant)
            }
        }
    )*};
}
pub(crate) use tagged_variants;
tagged_variants!(Criteria: AllOk, AnyFailed, InBins, NotInBins);

/// A categorizer's verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bin {
    /// A bin of the scale.
    Number(u8),
    /// The value is null.
    None,
    /// The value is NaN.
    Nan,
    /// The value is below the scale.
    Underflow,
    /// The value is above the scale.
    Overflow,
}

const NAMED_BINS: [Bin; 4] = [Bin::None, Bin::Nan, Bin::Underflow, Bin::Overflow];
const BIN_NAMES: &[&str] = &["none", "nan", "underflow", "overflow"];

impl Bin {
    pub(crate) fn code(self) -> u8 {
        match self {
            Self::Number(number) => number,
            Self::None => verdict::NULL,
            Self::Nan => verdict::NAN,
            Self::Underflow => verdict::UNDERFLOW,
            Self::Overflow => verdict::OVERFLOW,
        }
    }
}

impl From<u8> for Bin {
    fn from(number: u8) -> Self {
        Self::Number(number)
    }
}

impl fmt::Display for Bin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match NAMED_BINS.iter().position(|bin| bin == self) {
            Some(named) => f.write_str(BIN_NAMES[named]),
            None => self.code().fmt(f),
        }
    }
}

impl Serialize for Bin {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Number(number) => serializer.serialize_u8(number),
            named => serializer.collect_str(&named),
        }
    }
}

impl<'de> Deserialize<'de> for Bin {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(BinVisitor)
    }
}

#[cfg(feature = "schemars")]
impl schemars::JsonSchema for Bin {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Bin".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let any_case = BIN_NAMES.iter().map(|name| {
            name.chars().flat_map(|c| ['[', c, c.to_ascii_uppercase(), ']']).collect::<String>()
        });
        let pattern = format!("^({})$", Vec::from_iter(any_case).join("|"));
        // Not `integer`, since YAML's `.nan` is a bin too.
        schemars::json_schema!({"anyOf": [
            {"enum": BIN_NAMES},
            {"type": ["number", "string", "null"], "minimum": 0, "maximum": MAX_BIN, "pattern": pattern},
        ]})
    }
}

struct BinVisitor;

impl Visitor<'_> for BinVisitor {
    type Value = Bin;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a bin from 0 to {MAX_BIN}, none, nan, underflow or overflow")
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Bin, E> {
        let wrong = |_| E::invalid_value(de::Unexpected::Unsigned(number), &self);
        number.try_into().map(Bin::Number).map_err(wrong)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Bin, E> {
        let wrong = |_| E::invalid_value(de::Unexpected::Signed(number), &self);
        number.try_into().map(Bin::Number).map_err(wrong)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Bin, E> {
        let wrong = || E::invalid_value(de::Unexpected::Float(number), &self);
        number.is_nan().then_some(Bin::Nan).ok_or_else(wrong)
    }

    fn visit_unit<E>(self) -> Result<Bin, E> {
        Ok(Bin::None)
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Bin, E> {
        let named = BIN_NAMES.iter().position(|known| known.eq_ignore_ascii_case(name));
        named.map(|at| NAMED_BINS[at]).ok_or_else(|| E::unknown_variant(name, BIN_NAMES))
    }
}
