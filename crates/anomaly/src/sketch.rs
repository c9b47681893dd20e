//! Summaries of many values that take bounded memory, merge, and travel between processes.

use datafusion::common::{Result, exec_datafusion_err};
use datasketches::ddsketch::DdSketch;
use datasketches::frequencies::{ErrorType, FrequentItemsSketch};
use datasketches::hll::{HllSketch, HllType, HllUnion};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tablegate_core::Metrics;

use crate::metric::{DISTINCT_SHARE, Scale, record, rounded};

/// With fewer values than this, their own spread says little of the error of their mean.
const FEWEST_FOR_A_MEAN: u64 = 10;
/// The relative error of a count of distinct values in 2^12 registers.
const DISTINCT_ERROR: f64 = 0.017;
/// The error of a quantile is read off the values that lie this many standard errors from it.
const QUANTILE_REACH: f64 = 5.0;
const LEAST_FREQUENT_SHARE: f64 = 0.02;
const MOST_FREQUENT_VALUES: usize = 20;

macro_rules! sketch {
    ($name:ident($inner:ty), $new:expr) => {
        #[derive(Debug)]
        pub(crate) struct $name(pub(crate) $inner);

        impl Default for $name {
            fn default() -> Self {
                Self($new.expect("the settings are valid constants"))
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_bytes(&self.0.serialize())
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <$inner>::deserialize(<&[u8]>::deserialize(deserializer)?)
                    .map(Self)
                    .map_err(D::Error::custom)
            }
        }
    };
}

sketch!(Distinct(HllSketch), HllSketch::new(12, HllType::Hll8));
sketch!(Quantiles(DdSketch), DdSketch::new(0.02));
sketch!(Frequent(FrequentItemsSketch<String>), FrequentItemsSketch::new(512));

impl Distinct {
    pub(crate) fn merge(&mut self, other: &Self) -> Result<()> {
        let mut union =
            HllUnion::new(self.0.lg_config_k()).map_err(|it| exec_datafusion_err!("{it}"))?;
        union.update(&self.0);
        union.update(&other.0);
        self.0 = union.to_sketch(HllType::Hll8);
        Ok(())
    }

    pub(crate) fn record(&self, metrics: &mut Metrics, count: u64) {
        let all = count as f64;
        let distinct = self.0.composite_estimate().min(all).max(1.0);
        let error = ((distinct.min(all - distinct) + 1.0).sqrt() / distinct).hypot(DISTINCT_ERROR);
        record(metrics, DISTINCT_SHARE, distinct / all, count, error * all.sqrt());
    }
}

impl Quantiles {
    pub(crate) fn merge(&mut self, other: &Self) -> Result<()> {
        self.0.merge(&other.0).map_err(|it| exec_datafusion_err!("{it}"))
    }

    /// Records each quantile that has enough values on both sides of it to tell its error.
    pub(crate) fn record(&self, metrics: &mut Metrics, sign: &str) {
        let count = self.0.total_weight();
        for (name, rank) in [("p10", 0.1), ("median", 0.5), ("p90", 0.9)] {
            let reach = QUANTILE_REACH * (rank * (1.0 - rank) / count as f64).sqrt();
            let at = |rank| self.0.quantile(rank).ok().flatten().map(f64::ln);
            if let [Some(low), Some(own), Some(high)] = [rank - reach, rank, rank + reach].map(at) {
                let error = (high - own).max(own - low) / QUANTILE_REACH;
                record(
                    metrics,
                    &format!("{sign}_{name}"),
                    own.exp(),
                    count,
                    error * (count as f64).sqrt(),
                );
            }
        }
    }
}

impl Frequent {
    pub(crate) fn record(&self, metrics: &mut Metrics, count: u64) {
        let found = self.0.frequent_items(ErrorType::NoFalseNegatives);
        let shares = found
            .iter()
            .filter(|it| it.lower_bound() > 2)
            .map(|it| (it.item().clone(), rounded(it.lower_bound() as f64 / count as f64)));
        let mut shares: Vec<_> =
            shares.filter(|(_, share)| *share >= LEAST_FREQUENT_SHARE).collect();
        shares.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        metrics.frequent.extend(shares.into_iter().take(MOST_FREQUENT_VALUES));
    }
}

/// What the mean and the standard deviation of some values follow from.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Moments {
    count: u64,
    sum: f64,
    squares: f64,
}

impl Moments {
    pub(crate) fn add(&mut self, value: f64, times: u64) {
        self.count += times;
        self.sum += value * times as f64;
        self.squares += value * value * times as f64;
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.sum += other.sum;
        self.squares += other.squares;
    }

    /// The values must have been added on the metric's scale.
    pub(crate) fn record(&self, metrics: &mut Metrics, name: &str) {
        if self.count >= FEWEST_FOR_A_MEAN {
            let mean = self.sum / self.count as f64;
            let variance = (self.squares / self.count as f64 - mean * mean).max(0.0);
            record(metrics, name, Scale::of(name).0.invert(mean), self.count, variance.sqrt());
        }
    }
}
