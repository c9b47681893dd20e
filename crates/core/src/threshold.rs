use std::fmt;

use bigdecimal::BigDecimal;
use serde::{Deserialize, Serialize};

use crate::{Error, Number, Result};

/// Reached when this many rows, or more, are selected. At least 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct RowCountThreshold(pub u64);

/// Reached when some rows are selected, and they are this percentage of all or more. From 0 to 100.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct PercentThreshold(pub f64);

/// How many selected rows fail a transaction.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Threshold {
    /// A number of rows.
    Rows(RowCountThreshold),
    /// A share of the rows.
    Percent(PercentThreshold),
}

impl Threshold {
    /// Refuses a count of 0 and a percentage outside 0 to 100.
    pub fn validate(&self) -> Result<()> {
        match *self {
            Self::Rows(RowCountThreshold(0)) => {
                Err(Error::project("a threshold of 0 rows is always reached")
                    .with_help("`rows: 1` fails on the first selected row")
                    .about("rows"))
            }
            Self::Percent(PercentThreshold(percent)) if !(0.0..=100.0).contains(&percent) => {
                Err(Error::project(format!("{percent} is not a percentage"))
                    .with_help("give a number from 0 to 100")
                    .about("percent"))
            }
            _ => Ok(()),
        }
    }

    /// Whether `selected` of `rows` reaches it, in exact arithmetic.
    pub fn is_reached(&self, selected: u64, rows: u64) -> bool {
        match *self {
            Self::Rows(RowCountThreshold(limit)) => selected >= limit,
            Self::Percent(PercentThreshold(percent)) => {
                let Number::Finite(percent) = percent.into() else { return selected > 0 };
                selected > 0 && BigDecimal::from(selected) * 100 >= percent * rows
            }
        }
    }
}

impl From<RowCountThreshold> for Threshold {
    fn from(threshold: RowCountThreshold) -> Self {
        Self::Rows(threshold)
    }
}

impl From<PercentThreshold> for Threshold {
    fn from(threshold: PercentThreshold) -> Self {
        Self::Percent(threshold)
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rows(RowCountThreshold(1)) => f.write_str("1 row"),
            Self::Rows(RowCountThreshold(rows)) => write!(f, "{rows} rows"),
            Self::Percent(PercentThreshold(percent)) => write!(f, "{percent}%"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tenth_of_a_percent_is_reached_exactly_at_its_count() {
        for tenths in 1..=1000_u32 {
            let threshold = Threshold::from(PercentThreshold(f64::from(tenths) / 10.0));
            assert!(threshold.is_reached(tenths.into(), 1000), "{threshold}");
            assert!(!threshold.is_reached(u64::from(tenths) - 1, 1000), "{threshold}");
        }
    }

    #[test]
    fn no_selected_row_reaches_nothing() {
        assert!(!Threshold::from(PercentThreshold(0.0)).is_reached(0, 0));
        assert!(Threshold::from(PercentThreshold(0.0)).is_reached(1, u64::MAX));
        assert!(Threshold::from(RowCountThreshold(0)).validate().is_err());
        assert!(Threshold::from(PercentThreshold(f64::NAN)).validate().is_err());
    }
}
