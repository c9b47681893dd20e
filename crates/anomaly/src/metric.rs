//! The names of the metrics, and the scale on which each is compared.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2};

use tablegate_core::Metrics;

pub(crate) const ROW_COUNT: &str = "row_count";
pub(crate) const DISTINCT_SHARE: &str = "distinct_share";
pub(crate) const NULL_SHARE: &str = "null_share";
pub(crate) const GEOMETRIC_MEAN: &str = "geometric_mean";
pub(crate) const MEAN_LENGTH: &str = "mean_length";
pub(crate) const MEAN_DATE: &str = "mean_date";
pub(crate) const FREQUENT_VALUES: &str = "frequent_values";

/// On the arcsine scale any share has a standard deviation of 1/2 for each row. That understates
/// how often a rare thing is absent altogether, which this larger figure covers.
pub(crate) const SHARE_DEVIATION: f64 = FRAC_1_SQRT_2;

/// A scale on which a metric's noise is about the same at every level.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Scale {
    Arcsine,
    Log,
    Linear,
}

impl Scale {
    /// A metric's scale, and the least change on it that matters however steady the past has been.
    pub(crate) fn of(metric: &str) -> (Self, f64) {
        match metric {
            ROW_COUNT => (Self::Log, 0.2),
            DISTINCT_SHARE => (Self::Log, 0.15),
            GEOMETRIC_MEAN => (Self::Log, 0.25),
            MEAN_LENGTH => (Self::Log, 0.1),
            // A column may hold the first day of the month.
            MEAN_DATE => (Self::Linear, 35.0),
            FREQUENT_VALUES => (Self::Linear, 0.1),
            _ if metric.ends_with("_share") => (Self::Arcsine, 0.15),
            // A quantile of small whole numbers doubles when it goes from 1 to 2.
            _ => (Self::Log, 0.75),
        }
    }

    pub(crate) fn apply(self, value: f64) -> f64 {
        match self {
            Self::Arcsine => value.clamp(0.0, 1.0).sqrt().asin(),
            Self::Log => value.max(f64::MIN_POSITIVE).ln(),
            Self::Linear => value,
        }
    }

    pub(crate) fn invert(self, value: f64) -> f64 {
        match self {
            Self::Arcsine => value.clamp(0.0, FRAC_PI_2).sin().powi(2),
            Self::Log => value.exp().min(1e308),
            Self::Linear => value,
        }
    }
}

/// Five digits keep run records small, and hide the order in which threads added up.
pub(crate) fn rounded(value: f64) -> f64 {
    format!("{value:.4e}").parse().ok().filter(|it: &f64| it.is_finite()).unwrap_or(value)
}

/// Adds a metric of `count` values, whose standard deviation on its scale is `deviation`.
pub(crate) fn record(metrics: &mut Metrics, name: &str, value: f64, count: u64, deviation: f64) {
    if count > 0 && value.is_finite() && deviation.is_finite() {
        metrics.values.insert(name.to_owned(), (rounded(value), count, rounded(deviation)));
    }
}

pub(crate) fn record_share(metrics: &mut Metrics, name: &str, part: u64, count: u64) {
    record(metrics, name, part as f64 / count as f64, count, SHARE_DEVIATION);
}
