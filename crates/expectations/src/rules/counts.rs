//! Expectations on the number of rows.

use serde::{Deserialize, Serialize};
use tablegate_core::{Error, Number, Result};

use super::{Finding, Judge, Rule, rule};
use crate::binder::Binder;
use crate::query::Aggregate;

/// A number of rows, which Tailer's procedures also take as text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(try_from = "Number")]
pub(crate) struct Count(pub(crate) u64);

impl TryFrom<Number> for Count {
    type Error = String;

    fn try_from(number: Number) -> Result<Self, String> {
        let whole = match &number {
            Number::Finite(exact) if exact.is_integer() => bigdecimal::ToPrimitive::to_u64(exact),
            _ => None,
        };
        whole.map(Self).ok_or_else(|| format!("{number} is not a number of rows"))
    }
}

/// Rejects as many rows as the count lies outside the bounds.
fn within(binder: &mut Binder<'_>, low: u64, high: u64) -> Result<Judge> {
    let rows = binder.rows();
    Ok(Box::new(move |readings| {
        let rows = readings.count(rows)?;
        Some(Finding::new(low.saturating_sub(rows).max(rows.saturating_sub(high)), rows))
    }))
}

rule! {
    /// `table_count_greater`: the table has at least so many rows.
    TableCountGreater {
        /// The fewest rows.
        value: Count,
    }
}

impl TableCountGreater {
    /// Rejects how far the count falls short of `rows`.
    pub fn new(rows: u64) -> Self {
        Self::of(Count(rows))
    }
}

impl Rule for TableCountGreater {
    fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
        within(binder, self.value.0, u64::MAX)
    }

    fn target_value(&self) -> Option<String> {
        Some(self.value.0.to_string())
    }
}

rule! {
    /// `table_count_between`: the row count lies between two bounds, both included.
    TableCountBetween {
        /// The fewest rows and the most.
        value: Vec<Count>,
    }
}

impl TableCountBetween {
    /// Rejects how far the count lies outside.
    pub fn new(low: u64, high: u64) -> Self {
        Self::of(vec![Count(low), Count(high)])
    }

    fn bounds(&self) -> Result<(u64, u64)> {
        let [Count(low), Count(high)] = *two_bounds(&self.value)?;
        if low > high { Err(wrong_order(low, high)) } else { Ok((low, high)) }
    }
}

/// The error for `where` on a rule that reads the counts of earlier runs.
pub(super) fn refuse_filter() -> Error {
    Error::project("`where` cannot choose among the rows of earlier runs")
        .with_help("check a table that holds only those rows")
        .about("where")
}

pub(super) fn two_bounds<T>(value: &[T]) -> Result<&[T; 2]> {
    value.try_into().map_err(|_| {
        Error::project(format!("`value` takes two bounds, not {}", value.len())).about("value")
    })
}

pub(super) fn wrong_order(low: impl std::fmt::Display, high: impl std::fmt::Display) -> Error {
    Error::project(format!("the bounds {low} and {high} are in the wrong order"))
        .with_help("give the lower one first")
        .about("value")
}

impl Rule for TableCountBetween {
    fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
        self.bounds().and_then(|(low, high)| within(binder, low, high))
    }

    fn validate(&self) -> Result<()> {
        self.bounds().map(drop)
    }

    fn target_value(&self) -> Option<String> {
        self.bounds().ok().map(|(low, high)| format!("[{low}, {high}]"))
    }
}

rule! {
    /// `table_count_equal`: the table has exactly so many rows.
    TableCountEqual {
        /// The number of rows.
        value: Count,
    }
}

impl TableCountEqual {
    /// Rejects the difference from `rows`.
    pub fn new(rows: u64) -> Self {
        Self::of(Count(rows))
    }
}

impl Rule for TableCountEqual {
    fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
        within(binder, self.value.0, self.value.0)
    }

    fn target_value(&self) -> Option<String> {
        Some(self.value.0.to_string())
    }
}

rule! {
    /// `table_count_equal_other_table`: the table has as many rows as another.
    #[cfg_attr(feature = "schemars", schemars(transform = crate::json_schema::alias("target_table", "target_tablename")))]
    TableCountEqualOtherTable {
        /// The table that it is compared with.
        #[serde(alias = "target_tablename")]
        target_table: String,
    }
}

impl TableCountEqualOtherTable {
    /// Rejects the difference. A filter applies to the table under test only.
    pub fn new(target_table: impl Into<String>) -> Self {
        Self::of(target_table.into())
    }
}

impl Rule for TableCountEqualOtherTable {
    fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
        let (rows, target) = (binder.rows(), binder.target()?);
        let theirs = binder.add(Aggregate::new(target, "count(*)".to_owned()));
        Ok(Box::new(move |readings| {
            let rows = readings.count(rows)?;
            Some(Finding::new(rows.abs_diff(readings.count(theirs)?), rows))
        }))
    }

    fn target(&self) -> Option<&str> {
        Some(&self.target_table)
    }
}
