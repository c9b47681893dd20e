//! The five scales and their settings.

mod edges;
mod precise;

use std::fmt;
use std::ops::RangeInclusive;

use bigdecimal::{BigDecimal, One, Signed, ToPrimitive};
use serde::{Deserialize, Serialize};
use tablegate_core::verdict::MAX_BIN;
use tablegate_core::{Error, Number, Result};

use self::edges::{Curve, Spacing};
use crate::classifier::invalid;

/// How a range of numbers is cut into bins. Bins count from 1 and close on the right.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scale {
    /// Bins of one width.
    Linear(LinearScale),
    /// A bin for each integer.
    Identity(IdentityScale),
    /// Bins of one width after taking a root.
    Monomial(MonomialScale),
    /// Bins that widen upward by one ratio.
    Exponential(ExponentialScale),
    /// Bins that narrow upward.
    Logarithmic(LogarithmicScale),
}

fn most_bins() -> u32 {
    MAX_BIN.into()
}

macro_rules! scale {
    ($(#[$doc:meta])* $variant:ident($name:ident) { $($fields:tt)* }
     new($($parameter:ident),*) { $($values:tt)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
        #[serde(deny_unknown_fields)]
        #[must_use]
        pub struct $name {
            /// Where the first bin starts.
            min_val: Number,
            /// Where the last bin ends.
            max_val: Number,
            $($fields)*
            /// Puts the minimum alone in bin 0.
            #[serde(default)]
            use_bin_zero: bool,
        }

        impl $name {
            /// A scale over a range such as `0..=30`.
            pub fn new(
                range: RangeInclusive<impl Into<Number>>,
                $($parameter: impl Into<Number>,)*
            ) -> Self {
                let (min, max) = range.into_inner();
                Self {
                    min_val: min.into(),
                    max_val: max.into(),
                    use_bin_zero: false,
                    $($parameter: $parameter.into(),)*
                    $($values)*
                }
            }

            /// Chooses whether the minimum is alone in bin 0, or in bin 1.
            pub fn use_bin_zero(mut self, use_bin_zero: bool) -> Self {
                self.use_bin_zero = use_bin_zero;
                self
            }
        }

        impl From<$name> for Scale {
            fn from(scale: $name) -> Self {
                Self::$variant(scale)
            }
        }
    };
}

scale! {
    /// Bins of one width.
    Linear(LinearScale) {
        /// The number of bins, from 1 to 100.
        #[serde(default = "most_bins")] bins: u32,
    }
    new() { bins: most_bins() }
}
scale! {
    /// Each integer of the range ends a bin.
    Identity(IdentityScale) {}
    new() {}
}
scale! {
    /// Bins of one width after taking the `power`th root, which must be above zero.
    Monomial(MonomialScale) {
        /// The number of bins, from 1 to 100.
        #[serde(default = "most_bins")] bins: u32,
        /// Which root is taken. It must be above zero.
        power: Number,
    }
    new(power) { bins: most_bins() }
}
scale! {
    /// Bins that widen upward by one ratio.
    Exponential(ExponentialScale) {
        /// The number of bins, from 1 to 100.
        #[serde(default = "most_bins")] bins: u32,
    }
    new() { bins: most_bins() }
}
scale! {
    /// Bins of one width after raising a base to each value, so that they narrow upward.
    Logarithmic(LogarithmicScale) {
        /// The number of bins, from 1 to 100.
        #[serde(default = "most_bins")] bins: u32,
        /// Above 0 and not 1. The default is e.
        #[serde(default, skip_serializing_if = "Option::is_none")] base: Option<Number>,
    }
    new() { bins: most_bins(), base: None }
}

macro_rules! with_bins {
    ($($name:ident),*) => {$(
        impl $name {
            /// Sets the number of bins, from 1 to 100. The default is 100.
            pub fn bins(mut self, bins: u32) -> Self {
                self.bins = bins;
                self
            }
        }
    )*};
}
with_bins!(LinearScale, MonomialScale, ExponentialScale, LogarithmicScale);

impl LogarithmicScale {
    /// Sets the base. The default is e.
    pub fn base(mut self, base: impl Into<Number>) -> Self {
        self.base = Some(base.into());
        self
    }
}

/// What all scales have. Only `identity` has no `bins`.
struct Common<'a> {
    name: &'static str,
    min: &'a Number,
    max: &'a Number,
    bins: Option<u32>,
    use_bin_zero: bool,
}

impl Scale {
    fn common(&self) -> Common<'_> {
        macro_rules! common {
            ($name:literal, $scale:ident, $bins:expr) => {
                Common {
                    name: $name,
                    min: &$scale.min_val,
                    max: &$scale.max_val,
                    bins: $bins,
                    use_bin_zero: $scale.use_bin_zero,
                }
            };
        }
        match self {
            Self::Linear(scale) => common!("linear", scale, Some(scale.bins)),
            Self::Identity(scale) => common!("identity", scale, None),
            Self::Monomial(scale) => common!("monomial", scale, Some(scale.bins)),
            Self::Exponential(scale) => common!("exponential", scale, Some(scale.bins)),
            Self::Logarithmic(scale) => common!("logarithmic", scale, Some(scale.bins)),
        }
    }

    pub(crate) fn uses_bin_zero(&self) -> bool {
        self.common().use_bin_zero
    }

    /// The upper edge of each bin from bin 0, whose edge is the minimum.
    pub(crate) fn edges(&self) -> Result<Vec<BigDecimal>> {
        let mut edges = self.check()?.edges();
        if matches!(self, Self::Identity(_)) && !self.uses_bin_zero() {
            edges.insert(0, edges[0].clone());
        }
        Ok(edges)
    }

    pub(crate) fn check(&self) -> Result<Spacing> {
        let Common { min, max, bins, use_bin_zero, .. } = self.common();
        let ends = both(finite("min_val", min), finite("max_val", max));
        let steps = ends.clone().and_then(|(min, max)| match bins {
            None => identity_steps(&min, &max, use_bin_zero),
            Some(_) if min >= max => {
                Err(invalid("min_val", format_args!("({min}) must be below `max_val` ({max})")))
            }
            Some(bins) => Ok(bins),
        });
        let count = match bins {
            Some(bins) if bins == 0 || bins > most_bins() => {
                Err(invalid("bins", format_args!("must be from 1 to {MAX_BIN}, not {bins}")))
            }
            _ => Ok(()),
        };
        let ((steps, ()), curve) = both(both(steps, count), self.curve())?;
        ends.map(|(min, max)| Spacing { min, max, steps, curve })
    }

    fn curve(&self) -> Result<Curve> {
        let positive = |key, number| match finite(key, number)? {
            exact if exact.is_positive() => Ok(exact),
            _ => Err(invalid(key, format_args!("must be above 0, not {number}"))),
        };
        Ok(match self {
            Self::Linear(_) | Self::Identity(_) => Curve::Linear,
            Self::Monomial(scale) => Curve::Monomial(positive("power", &scale.power)?),
            Self::Exponential(_) => Curve::Exponential,
            Self::Logarithmic(scale) => {
                match scale.base.as_ref().map(|base| positive("base", base)).transpose()? {
                    Some(base) if base.is_one() => return Err(invalid("base", "cannot be 1")),
                    base => Curve::Logarithmic(base),
                }
            }
        })
    }
}

/// Both values, or all the errors.
fn both<A, B>(a: Result<A>, b: Result<B>) -> Result<(A, B)> {
    Error::all([a.as_ref().err(), b.as_ref().err()].into_iter().flatten().cloned())?;
    Ok((a?, b?))
}

/// Reports hold edges as floats, so a number must be finite as one of those too.
fn finite(key: &str, number: &Number) -> Result<BigDecimal> {
    match number {
        Number::Finite(exact) if number.to_f64().is_finite() => Ok(exact.clone()),
        _ => Err(invalid(key, format_args!("must be a finite number, not {number}"))),
    }
}

fn identity_steps(min: &BigDecimal, max: &BigDecimal, use_bin_zero: bool) -> Result<u32> {
    let fractions =
        [("min_val", min), ("max_val", max)].into_iter().filter(|(_, end)| !end.is_integer());
    Error::all(fractions.map(|(key, _)| invalid(key, "of an identity scale must be an integer")))?;
    if min > max {
        return Err(invalid("min_val", format_args!("({min}) is above `max_val` ({max})")));
    }
    let most = most_bins() - u32::from(!use_bin_zero);
    (max - min).to_u32().filter(|&steps| steps <= most).ok_or_else(|| {
        let help = format!("it can span {MAX_BIN} integers, or one more with `use_bin_zero`");
        invalid("max_val", format_args!("of an identity scale would fall past bin {MAX_BIN}"))
            .with_help(help)
    })
}

/// The scale in a few words, such as `linear 0..30 in 3 bins`.
impl fmt::Display for Scale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Common { name, min, max, bins, .. } = self.common();
        write!(f, "{name} {min}..{max}")?;
        match bins {
            None => Ok(()),
            Some(1) => f.write_str(" in 1 bin"),
            Some(bins) => write!(f, " in {bins} bins"),
        }
    }
}
