//! What was measured of a batch of rows, and what stood out.

use std::collections::BTreeMap;
use std::fmt;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::{Number, grouped};

/// The rows that have these values in these columns. The key `_file` names an input file.
pub type Segment = BTreeMap<String, String>;

/// The metrics of one batch, which later batches are compared with.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Profile {
    /// How the batch's rows were chosen. Only profiles with the same basis are compared.
    pub basis: String,
    /// How many rows the batch has.
    pub rows: u64,
    /// The metrics of the whole batch, of each column, and of each column in the larger segments.
    pub parts: Vec<Metrics>,
}

/// The metrics of one column, or of whole rows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Metrics {
    /// It is `None` for whole rows.
    pub column: Option<String>,
    /// The rows that were measured, unless they are all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub segment: Option<Segment>,
    /// For each metric: its value, how many values it was taken from, and their standard deviation.
    pub values: BTreeMap<String, (f64, u64, f64)>,
    /// The share of each text that is frequent.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub frequent: BTreeMap<String, f64>,
}

/// A metric that lies outside the band which earlier batches allow.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Anomaly {
    /// It is `None` for the row count and for repeated rows.
    pub column: Option<String>,
    /// Such as `null_share`.
    pub metric: String,
    /// What was measured. It and the bounds are `None` if they would show a masked value.
    pub value: Option<f64>,
    /// The least that is allowed.
    pub low: Option<f64>,
    /// The most that is allowed.
    pub high: Option<f64>,
    /// Where the change lies, unless it is all over.
    pub segment: Option<Segment>,
    /// The metric in the earlier batches, oldest first. Only the worst anomalies have it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<(NaiveDate, f64)>,
}

/// Whether a metric is of the values themselves, and not of how many there are or of their form.
fn shows_values(metric: &str) -> bool {
    !metric.ends_with("_share") && !matches!(metric, "mean_length" | "frequent_values")
}

impl Profile {
    /// Takes out all that could show a value of a masked column.
    pub fn mask(&mut self, is_masked: impl Fn(&str) -> bool) {
        self.parts
            .retain(|part| !part.segment.iter().flatten().any(|(column, _)| is_masked(column)));
        for part in
            self.parts.iter_mut().filter(|part| part.column.as_deref().is_some_and(&is_masked))
        {
            part.values.retain(|metric, _| !shows_values(metric) && metric != "frequent_values");
            part.frequent.clear();
        }
    }
}

impl Anomaly {
    /// Takes out all that could show a value of a masked column.
    pub fn mask(&mut self, is_masked: impl Fn(&str) -> bool) {
        self.segment.take_if(|segment| segment.keys().any(|column| is_masked(column)));
        if self.column.as_deref().is_some_and(is_masked) && shows_values(&self.metric) {
            (self.value, self.low, self.high, self.history) = Default::default();
        }
    }

    /// What was measured, such as `null_share of customer where country = DE`.
    pub fn title(&self) -> String {
        let column = self.column.as_ref().map(|column| format!(" of {column}"));
        let segment =
            self.segment.as_ref().map(|segment| format!(" where {}", conditions(segment)));
        [Some(self.metric.clone()), column, segment].into_iter().flatten().collect()
    }

    /// A value of its metric as a person would write it.
    pub fn format(&self, value: f64) -> String {
        let digits = |value: f64| match value.abs() {
            100.0..1e15 => format!(
                "{}{}",
                if value < 0.0 { "-" } else { "" },
                grouped(value.abs().round() as u64)
            ),
            _ => Number::from(format!("{value:.2e}").parse().unwrap_or(value)).to_string(),
        };
        match (self.metric.as_str(), NaiveDate::from_epoch_days(value as i32)) {
            ("mean_date", Some(date)) => date.to_string(),
            (metric, _) if metric.ends_with("_share") || metric == "frequent_values" => {
                format!("{}%", digits(100.0 * value))
            }
            _ => digits(value),
        }
    }
}

impl fmt::Display for Anomaly {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match [self.value, self.low, self.high].map(|it| it.map(|it| self.format(it))) {
            [Some(value), Some(low), Some(high)] => {
                write!(f, "{} is {value}, and {low} to {high} is usual", self.title())
            }
            _ => write!(f, "{} is unusual", self.title()),
        }
    }
}

fn conditions(segment: &Segment) -> String {
    Vec::from_iter(segment.iter().map(|(column, value)| format!("{column} = {value}")))
        .join(" and ")
}

/// A sentence such as `921 of 923 are in 2011-02-28.csv`.
pub(crate) fn whereabouts(segment: Option<&Segment>, rows: Option<[u64; 2]>) -> Option<String> {
    let (mut segment, [inside, all]) = (segment?.clone(), rows?.map(grouped));
    let file = segment.remove("_file").map(|file| format!("are in {file}"));
    let values = (!segment.is_empty()).then(|| format!("have {}", conditions(&segment)));
    Some(format!(
        "{inside} of {all} {}",
        Vec::from_iter(file.into_iter().chain(values)).join(" and ")
    ))
}
