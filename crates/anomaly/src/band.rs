//! The range in which a metric's next value is to be expected.

use chrono::{Datelike, NaiveDate};
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// Makes the median absolute deviation of normal values their standard deviation.
const MAD_TO_DEVIATION: f64 = 1.4826;
/// The variance of a median of normal values, as a multiple of that of their mean.
const MEDIAN_VARIANCE: f64 = std::f64::consts::FRAC_PI_2;
/// Real batches stray further than normal ones, by this much.
const HEAVY_TAILS: f64 = 1.25;
/// A batch may stray this many times as far as the furthest earlier one did on that side.
const BEYOND_THE_FURTHEST: f64 = 2.0;
/// A forecast other than the median must leave at most this share of the median's error.
const CLEARLY_BETTER: f64 = 0.7;

/// One batch's value of a metric, on the metric's scale.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Point {
    pub(crate) day: NaiveDate,
    pub(crate) value: f64,
    /// How many values it was taken from, and their standard deviation.
    pub(crate) count: f64,
    pub(crate) deviation: f64,
}

/// How many standard deviations an ordinary value strays with a given small chance, on either side.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Critical {
    /// If the standard deviation is known.
    known: f64,
    /// If it is estimated from the earlier batches.
    estimated: f64,
}

impl Critical {
    pub(crate) fn new(chance: f64, batches: usize) -> Self {
        let tail = (chance / 2.0).max(1e-12);
        let student = StudentsT::new(0.0, 1.0, batches as f64 - 1.0);
        Self {
            known: -Normal::standard().inverse_cdf(tail),
            estimated: student.map_or(f64::INFINITY, |it| -it.inverse_cdf(tail)),
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Band {
    pub(crate) centre: f64,
    pub(crate) below: f64,
    pub(crate) above: f64,
    /// How many values an earlier batch usually had.
    pub(crate) usual_count: f64,
}

impl Band {
    /// `earlier` is oldest first and not empty. `caution` widens what history alone allows.
    pub(crate) fn new(
        earlier: &[Point],
        now: Point,
        critical: Critical,
        least_change: f64,
        caution: f64,
    ) -> Self {
        let Forecast { centre, errors, variance } = Forecast::best(earlier, now.day);
        let usual_count = median(earlier.iter().map(|it| it.count));
        let deviation = median(earlier.iter().map(|it| it.deviation)).max(now.deviation);
        let by_sampling =
            critical.known * deviation * (1.0 / now.count + variance / usual_count).sqrt();
        // Rows often come in clusters, so a small batch is noisier than sampling would explain.
        let caution = caution * (usual_count / now.count).max(1.0).sqrt();
        let spread = MAD_TO_DEVIATION * median(errors.iter().map(|it| it.abs()));
        let least =
            by_sampling.max(least_change).max(caution * HEAVY_TAILS * critical.estimated * spread);
        let reach = |side: f64| {
            let furthest = errors.iter().map(|error| side * error).fold(0.0, f64::max);
            least.max(caution * BEYOND_THE_FURTHEST * furthest)
        };
        Self { centre, below: reach(-1.0), above: reach(1.0), usual_count }
    }
}

/// A guess at the next value.
struct Forecast {
    centre: f64,
    /// How far each earlier value lay from the same kind of guess.
    errors: Vec<f64>,
    /// The variance of the guess, as a multiple of one batch's.
    variance: f64,
}

impl Forecast {
    fn best(earlier: &[Point], day: NaiveDate) -> Self {
        let level = Self::level(earlier);
        let bar = CLEARLY_BETTER * level.mean_error();
        let others = [Self::weekday(earlier, day), Self::last(earlier)].into_iter().flatten();
        others
            .filter(|it| it.mean_error() < bar)
            .min_by(|a, b| a.mean_error().total_cmp(&b.mean_error()))
            .unwrap_or(level)
    }

    fn mean_error(&self) -> f64 {
        self.errors.iter().map(|error| error.abs()).sum::<f64>() / self.errors.len() as f64
    }

    fn level(earlier: &[Point]) -> Self {
        let centre = median(earlier.iter().map(|it| it.value));
        Self {
            centre,
            errors: earlier.iter().map(|it| it.value - centre).collect(),
            variance: MEDIAN_VARIANCE / earlier.len() as f64,
        }
    }

    /// The median of the same day of the week.
    fn weekday(earlier: &[Point], day: NaiveDate) -> Option<Self> {
        let mut week: [Vec<f64>; 7] = Default::default();
        let at = |day: NaiveDate| day.weekday().num_days_from_monday() as usize;
        earlier.iter().for_each(|it| week[at(it.day)].push(it.value));
        let own = Some(&week[at(day)]).filter(|own| own.len() > 1)?;
        let errors = week.iter().filter(|values| values.len() > 1).flat_map(|values| {
            (0..values.len()).map(|at| {
                values[at] - median(values[..at].iter().chain(&values[at + 1..]).copied())
            })
        });
        Some(Self {
            centre: median(own.iter().copied()),
            errors: errors.collect(),
            variance: MEDIAN_VARIANCE / own.len() as f64,
        })
    }

    /// The value before, for what climbs or wanders.
    fn last(earlier: &[Point]) -> Option<Self> {
        let steps = earlier.windows(2).map(|pair| pair[1].value - pair[0].value);
        Some(Self {
            centre: earlier.last()?.value,
            errors: steps.flat_map(|step| [step, -step]).collect(),
            variance: 1.0,
        })
    }
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_unstable_by(f64::total_cmp);
    values
        .get(values.len() / 2)
        .map_or(f64::NAN, |upper| upper.midpoint(values[(values.len() - 1) / 2]))
}
