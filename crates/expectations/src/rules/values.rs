//! Expectations that count rows by the value of one column.

use std::cmp::Ordering;

use tablegate_core::{Error, Literal, Result};

use super::counts::{Count, two_bounds, wrong_order};
use super::{Finding, Judge, Rule, elements, judge_offenders, rejected, rule};
use crate::bigquery::{self, Kind};
use crate::binder::{Binder, Operand};
use crate::domain::{is_member, is_outside, may_be_member};
use crate::functions::library;

/// Rejects the rows that meet a condition, with the column's values as examples.
fn reject(binder: &mut Binder<'_>, condition: &str, column: &Operand) -> Result<Judge> {
    binder.rejected = Some(rejected::rows_where(binder, column, condition));
    let offenders = match column.has_elements {
        true => elements::rows_where(binder, column, condition),
        false => binder.measure(format!("tg_offenders({condition}, {})", column.sql)),
    };
    Ok(judge_offenders(binder, offenders))
}

fn listed(values: &[Literal]) -> Option<String> {
    Some(format!("[{}]", values.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")))
}

rule! {
    /// `not_null`: a column has no nulls.
    NotNull {
        /// A column, or a BigQuery expression.
        column: String,
    }
}

impl NotNull {
    /// Rejects the nulls. NaN is not null.
    pub fn new(column: impl Into<String>) -> Self {
        Self::of(column.into())
    }
}

impl Rule for NotNull {
    fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
        let column = binder.operand_or_elements(&self.column)?;
        if column.has_elements {
            return reject(binder, &format!("{} IS NULL", column.sql), &column);
        }
        binder.rejected =
            Some(rejected::rows_where(binder, &column, &format!("{} IS NULL", column.sql)));
        let (rows, values) = (binder.rows(), binder.measure(format!("count({})", column.sql)));
        Ok(Box::new(move |readings| {
            let rows = readings.count(rows)?;
            Some(Finding::new(rows.checked_sub(readings.count(values)?)?, rows))
        }))
    }

    fn column(&self) -> Option<String> {
        Some(self.column.clone())
    }
}

rule! {
    /// `null`, or `all_null` in a project: a column has nothing but nulls.
    AllNull {
        /// A column, or a BigQuery expression.
        column: String,
    }
}

impl AllNull {
    /// Rejects the values that are not null.
    pub fn new(column: impl Into<String>) -> Self {
        Self::of(column.into())
    }
}

impl Rule for AllNull {
    fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
        let column = binder.operand_or_elements(&self.column)?;
        reject(binder, &format!("{} IS NOT NULL", column.sql), &column)
    }

    fn column(&self) -> Option<String> {
        Some(self.column.clone())
    }
}

rule! {
    /// `type`: BigQuery's `SAFE_CAST` would take every value, and none has a fraction that an
    /// integer type would lose.
    Type {
        /// A column, or a BigQuery expression.
        column: String,
        /// A BigQuery type, such as `INT64` or `NUMERIC(5, 2)`.
        #[serde(rename = "type")]
        name: String,
    }
}

impl Type {
    /// `name` is a BigQuery type, such as `INT64`, `NUMERIC(5, 2)` or `STRING(10)`.
    pub fn new(column: impl Into<String>, name: impl Into<String>) -> Self {
        Self::of(column.into(), name.into())
    }
}

impl Rule for Type {
    fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
        let (column, wanted) =
            (binder.operand_or_elements(&self.column)?, self.name.parse::<bigquery::Type>()?);
        let condition = if column.kind().is_scalar() {
            format!(
                "NOT {}",
                library::IS_TYPE.sql(false, &[&column.sql], &[&self.name, binder.zone()])
            )
        } else if wanted.describes(&column.data_type)
            || (column.kind(), wanted.kind) == (Kind::Interval, Kind::Text)
        {
            "false".to_owned()
        } else {
            format!("{} IS NOT NULL", column.sql)
        };
        reject(binder, &condition, &column)
    }

    fn validate(&self) -> Result<()> {
        if self.name.parse::<bigquery::Type>()?.is_within_bigquery() {
            return Ok(());
        }
        Err(Error::project(format!("`{}` has too many digits", self.name))
            .with_help(
                "NUMERIC has up to 29 before the point and 9 after it, and BIGNUMERIC 38 and 38",
            )
            .about(&self.name))
    }

    fn column(&self) -> Option<String> {
        Some(self.column.clone())
    }

    fn target_value(&self) -> Option<String> {
        Some(self.name.clone())
    }
}

rule! {
    /// `values_to_contain`: at least so many rows have a value.
    ValuesToContain {
        /// A column, or a BigQuery expression.
        column: String,
        /// The value to count.
        value: Literal,
        /// The fewest rows that must have it.
        minimum: Count,
    }
}

impl ValuesToContain {
    /// Rejects how far those rows fall short of `minimum`, out of `minimum`.
    pub fn new(column: impl Into<String>, value: impl Into<Literal>, minimum: u64) -> Self {
        Self::of(column.into(), value.into(), Count(minimum))
    }
}

impl Rule for ValuesToContain {
    fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
        let column = binder.operand_or_elements(&self.column)?;
        let equal = is_member(&column, std::slice::from_ref(&self.value), binder.calendar)?;
        let equal = match column.has_elements {
            true => elements::count_rows_where(binder, &column, &equal),
            false => binder.measure(format!("count(nullif({equal}, false))")),
        };
        let (value, minimum) = (self.value.to_string(), self.minimum.0);
        Ok(Box::new(move |readings| {
            let short = Finding::new(minimum.saturating_sub(readings.count(equal)?), minimum);
            Some(Finding { examples: vec![value.clone()], ..short })
        }))
    }

    fn validate(&self) -> Result<()> {
        has_a_value(std::slice::from_ref(&self.value))
    }

    fn column(&self) -> Option<String> {
        Some(self.column.clone())
    }

    fn target_value(&self) -> Option<String> {
        Some(self.value.to_string())
    }
}

fn has_a_value(values: &[Literal]) -> Result<()> {
    Error::all(values.iter().all(|value| *value == Literal::Null).then(|| {
        Error::project("`value` needs a value that is not null")
            .with_help("`not_null` and `all_null` judge nulls")
            .about("value")
    }))
}

rule! {
    /// `values_to_be_between`: every value lies between two bounds, both included.
    ValuesToBeBetween {
        /// A column, or a BigQuery expression.
        column: String,
        /// The lower bound and the upper.
        value: Vec<Literal>,
    }
}

impl ValuesToBeBetween {
    /// Rejects the values outside, and NaN. Text takes the column's type.
    pub fn new(
        column: impl Into<String>,
        low: impl Into<Literal>,
        high: impl Into<Literal>,
    ) -> Self {
        Self::of(column.into(), vec![low.into(), high.into()])
    }
}

impl Rule for ValuesToBeBetween {
    fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
        let (column, [low, high]) =
            (binder.operand_or_elements(&self.column)?, two_bounds(&self.value)?);
        let outside = is_outside(&column, low, high, binder.calendar)?;
        reject(binder, &outside.ok_or_else(|| wrong_order(low, high))?, &column)
    }

    fn validate(&self) -> Result<()> {
        match two_bounds(&self.value)? {
            [Literal::Null, _] | [_, Literal::Null] => {
                Err(Error::project("a bound cannot be null")
                    .with_help("`inf` and `-inf` bound no number")
                    .about("value"))
            }
            [Literal::Number(low), Literal::Number(high)]
                if low.compare(high) == Some(Ordering::Greater) =>
            {
                Err(wrong_order(low, high))
            }
            _ => Ok(()),
        }
    }

    fn column(&self) -> Option<String> {
        Some(self.column.clone())
    }

    fn target_value(&self) -> Option<String> {
        listed(&self.value)
    }
}

macro_rules! set {
    ($(#[$doc:meta])* $name:ident, $rejects:literal, $is_member:ident) => {
        rule! {
            $(#[$doc])*
            $name {
                /// A column, or a BigQuery expression.
                column: String,
                /// The members of the set.
                value: Vec<Literal>,
            }
        }

        impl $name {
            /// Text takes the column's type. Nulls are never rejected.
            pub fn new(column: impl Into<String>, values: impl IntoIterator<Item = impl Into<Literal>>) -> Self {
                Self::of(column.into(), values.into_iter().map(Into::into).collect())
            }
        }

        impl Rule for $name {
            fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
                let column = binder.operand_or_elements(&self.column)?;
                reject(binder, &format!($rejects, $is_member(&column, &self.value, binder.calendar)?), &column)
            }

            fn validate(&self) -> Result<()> {
                has_a_value(&self.value)
            }

            fn column(&self) -> Option<String> {
                Some(self.column.clone())
            }

            fn target_value(&self) -> Option<String> {
                listed(&self.value)
            }
        }
    };
}

set! {
    /// `values_to_be_in_set`: every value is listed.
    ValuesToBeInSet, "NOT {}", is_member
}

set! {
    /// `values_to_not_be_in_set`: no value is listed.
    ValuesToNotBeInSet, "{}", may_be_member
}
