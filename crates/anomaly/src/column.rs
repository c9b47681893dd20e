//! What is summed up of one column.

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Date32Type, Float64Type};
use datafusion::common::Result;
use serde::{Deserialize, Serialize};
use tablegate_core::Metrics;

use crate::forms::{FORMS, forms_of};
use crate::groups::{Groups, label, value_type};
use crate::metric::{GEOMETRIC_MEAN, MEAN_DATE, MEAN_LENGTH, NULL_SHARE, record_share};
use crate::sketch::{Distinct, Frequent, Moments, Quantiles};

/// A text is counted only where it has at least one in so many of an array's rows.
const RAREST_COUNTED: u64 = 200;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ColumnSummary {
    rows: u64,
    values: u64,
    distinct: Distinct,
    kind: Kind,
}

#[derive(Debug, Serialize, Deserialize)]
enum Kind {
    Number(Box<Numbers>),
    Text(Box<Texts>),
    Date(Moments),
    Boolean { trues: u64 },
    Other,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Numbers {
    zeros: u64,
    not_finite: u64,
    /// Of the logarithms of the sizes of the others.
    sizes: Moments,
    positive: Quantiles,
    negative: Quantiles,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Texts {
    /// Of the logarithms of the lengths. An empty text counts as one character.
    lengths: Moments,
    forms: [u64; FORMS.len()],
    frequent: Frequent,
}

impl ColumnSummary {
    pub(crate) fn new(data_type: &DataType) -> Self {
        let kind = match value_type(data_type) {
            number if number.is_numeric() || matches!(number, DataType::Duration(_)) => {
                Kind::Number(Box::default())
            }
            text if text.is_string() => Kind::Text(Box::default()),
            DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => {
                Kind::Date(Moments::default())
            }
            DataType::Boolean => Kind::Boolean { trues: 0 },
            _ => Kind::Other,
        };
        Self { rows: 0, values: 0, distinct: Distinct::default(), kind }
    }

    /// Adds an array, and gives the logarithm of the size of each number, which is NaN where there is none.
    pub(crate) fn add(&mut self, array: &ArrayRef, groups: &Groups) -> Result<Vec<f64>> {
        self.rows += array.len() as u64;
        self.values += (array.len() - array.logical_null_count()) as u64;
        groups.all.iter().for_each(|group| self.distinct.0.update(group.hash));
        match &mut self.kind {
            Kind::Number(numbers) => return numbers.add(array, groups),
            Kind::Text(texts) => texts.add(array, groups)?,
            Kind::Date(days) => {
                let dates = cast(array, &DataType::Date32)?;
                dates
                    .as_primitive::<Date32Type>()
                    .iter()
                    .flatten()
                    .for_each(|day| days.add(day.into(), 1));
            }
            Kind::Boolean { trues } => {
                *trues += cast(array, &DataType::Boolean)?.as_boolean().true_count() as u64
            }
            Kind::Other => {}
        }
        Ok(Vec::new())
    }

    pub(crate) fn merge(&mut self, other: &Self) -> Result<()> {
        self.rows += other.rows;
        self.values += other.values;
        match (&mut self.kind, &other.kind) {
            (Kind::Number(own), Kind::Number(other)) => {
                own.zeros += other.zeros;
                own.not_finite += other.not_finite;
                own.sizes.merge(&other.sizes);
                own.positive.merge(&other.positive)?;
                own.negative.merge(&other.negative)?;
            }
            (Kind::Text(own), Kind::Text(other)) => {
                own.lengths.merge(&other.lengths);
                own.forms.iter_mut().zip(other.forms).for_each(|(own, other)| *own += other);
                own.frequent.0.merge(&other.frequent.0);
            }
            (Kind::Date(own), Kind::Date(other)) => own.merge(other),
            (Kind::Boolean { trues }, Kind::Boolean { trues: other }) => *trues += other,
            _ => {}
        }
        self.distinct.merge(&other.distinct)
    }

    pub(crate) fn metrics(&self) -> Metrics {
        let (mut metrics, values) = (Metrics::default(), self.values);
        record_share(&mut metrics, NULL_SHARE, self.rows - values, self.rows);
        self.distinct.record(&mut metrics, values);
        match &self.kind {
            Kind::Number(numbers) => {
                record_share(&mut metrics, "zero_share", numbers.zeros, values);
                record_share(
                    &mut metrics,
                    "negative_share",
                    numbers.negative.0.total_weight(),
                    values,
                );
                record_share(&mut metrics, "not_finite_share", numbers.not_finite, values);
                numbers.sizes.record(&mut metrics, GEOMETRIC_MEAN);
                numbers.positive.record(&mut metrics, "positive");
                numbers.negative.record(&mut metrics, "negative");
            }
            Kind::Text(texts) => {
                FORMS
                    .iter()
                    .zip(texts.forms)
                    .for_each(|(name, part)| record_share(&mut metrics, name, part, values));
                texts.lengths.record(&mut metrics, MEAN_LENGTH);
                texts.frequent.record(&mut metrics, values);
                record_share(&mut metrics, crate::metric::FREQUENT_VALUES, 0, values);
            }
            Kind::Date(days) => days.record(&mut metrics, MEAN_DATE),
            Kind::Boolean { trues } => record_share(&mut metrics, "true_share", *trues, values),
            Kind::Other => {}
        }
        metrics
    }
}

impl Numbers {
    fn add(&mut self, array: &ArrayRef, groups: &Groups) -> Result<Vec<f64>> {
        let numbers = cast(array, &DataType::Float64)?;
        let numbers = numbers.as_primitive::<Float64Type>();
        let sizes = groups.all.iter().map(|group| {
            let number = numbers.value(group.first_row);
            match number {
                0.0 => self.zeros += group.rows,
                _ if !number.is_finite() => self.not_finite += group.rows,
                _ => {
                    let (size, side) = (
                        number.abs().ln(),
                        if number > 0.0 { &mut self.positive } else { &mut self.negative },
                    );
                    side.0.update_with_weight(number.abs(), group.rows);
                    self.sizes.add(size, group.rows);
                    return size;
                }
            }
            f64::NAN
        });
        let sizes: Vec<_> = sizes.collect();
        Ok(groups.of_rows.iter().map(|at| at.map_or(f64::NAN, |at| sizes[at as usize])).collect())
    }
}

impl Texts {
    fn add(&mut self, array: &ArrayRef, groups: &Groups) -> Result<()> {
        let texts = cast(array, &DataType::Utf8View)?;
        let texts = texts.as_string_view();
        for group in &groups.all {
            let text = texts.value(group.first_row);
            self.lengths.add((text.chars().count().max(1) as f64).ln(), group.rows);
            for (count, is_so) in self.forms.iter_mut().zip(forms_of(text)) {
                *count += group.rows * u64::from(is_so);
            }
            if group.rows * RAREST_COUNTED >= array.len() as u64 {
                self.frequent.0.update_with_weight(label(text), group.rows);
            }
        }
        Ok(())
    }
}
