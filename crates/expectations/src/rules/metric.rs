//! A statistic of a column, against bounds or against another table's.

use datafusion::arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};
use tablegate_core::{Error, Number, Result};

use super::counts::wrong_order;
use super::{Finding, Judge, Rule, rule};
use crate::bigquery::Kind;
use crate::binder::{Binder, Operand, all};
use crate::functions::library;
use crate::query::Aggregate;
use crate::sql;
use crate::table::Table;

/// The type in which statistics of integers and decimals are compared.
const EXACT: DataType = DataType::Decimal256(76, 34);
/// Floats add up differently in each order, so two of their statistics may always differ this much.
const ROUNDING: f64 = 1e-12;

/// What a [`Metric`] measures. All but `null_share` leave nulls out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Statistic {
    /// The arithmetic mean.
    Mean,
    /// The middle value, or the mean of the two in the middle.
    Median,
    /// The value below which the share `q` of the values lies, interpolated linearly.
    Quantile,
    /// The sum.
    Sum,
    /// The least value.
    Min,
    /// The greatest value.
    Max,
    /// The sample standard deviation.
    Stddev,
    /// The number of different values.
    Distinct,
    /// The share of rows that are null, from 0 to 1.
    NullShare,
    /// The number of values, or of rows if no column is named.
    Count,
}

/// The table whose statistic must be the same.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(inline))]
#[serde(deny_unknown_fields)]
pub(crate) struct EqualTo {
    /// The other table.
    table: String,
    /// Its column, if that has another name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    column: Option<String>,
}

rule! {
    /// `metric`: a statistic of a column lies within bounds, or equals that of another table.
    Metric {
        /// The statistic.
        of: Statistic,
        /// A column or a BigQuery expression. Only `count` needs none.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        column: Option<String>,
        /// For `quantile`, a share from 0 to 1.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        q: Option<f64>,
        /// The least that it may be.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        min_val: Option<Number>,
        /// The most that it may be.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        max_val: Option<Number>,
        /// Columns whose values divide the rows into groups, each of which is judged by itself.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        group_by: Vec<String>,
        /// The `table`, and perhaps its `column`, whose statistic must be the same.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        equal_to: Option<EqualTo>,
        /// The fraction of the other table's statistic by which the two may differ: 0.001 is 0.1%.
        #[serde(default)]
        tolerance: f64,
    }
}

impl Metric {
    /// Rejects each group whose statistic is out of bounds, null or NaN.
    pub fn new(of: Statistic, column: impl Into<String>) -> Self {
        Self { of, column: Some(column.into()), ..Self::rows() }
    }

    /// The number of rows.
    pub fn rows() -> Self {
        Self::of(Statistic::Count, None, None, None, None, Vec::new(), None, 0.0)
    }

    /// Sets the share of a [`Statistic::Quantile`].
    #[must_use]
    pub fn q(self, q: f64) -> Self {
        Self { q: Some(q), ..self }
    }

    /// Sets the least that it may be.
    #[must_use]
    pub fn min_val(self, bound: impl Into<Number>) -> Self {
        Self { min_val: Some(bound.into()), ..self }
    }

    /// Sets the most that it may be.
    #[must_use]
    pub fn max_val(self, bound: impl Into<Number>) -> Self {
        Self { max_val: Some(bound.into()), ..self }
    }

    /// Judges the rows of each combination of these columns' values by themselves.
    #[must_use]
    pub fn group_by(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { group_by: columns.into_iter().map(Into::into).collect(), ..self }
    }

    /// Requires the statistic of another table's column, or of its column of the same name.
    #[must_use]
    pub fn equal_to(self, table: impl Into<String>, column: Option<&str>) -> Self {
        Self {
            equal_to: Some(EqualTo { table: table.into(), column: column.map(str::to_owned) }),
            ..self
        }
    }

    /// Lets the two statistics differ by this fraction of the other table's.
    #[must_use]
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// A query with a row for each group: its keys `g0`, `g1` and so on, and its statistic `v`.
    /// It also says whether `v` is of the type [`EXACT`], and not a float.
    fn query(
        &self,
        table: &Table,
        filter: Option<&str>,
        value: Option<Operand>,
        groups: &[Operand],
    ) -> Result<(String, bool)> {
        use Statistic::*;
        let is_count = matches!(self.of, Distinct | NullShare | Count);
        let (value, is_float) = match value {
            None => ("1".to_owned(), false),
            Some(value) if is_count => (value.key().sql, false),
            Some(value) if value.kind() == Kind::Text => {
                (library::CAST.sql(false, &[&value.sql], &["FLOAT64", "UTC"]), true)
            }
            Some(value)
                if value.kind() == Kind::Float
                    || value.data_type.is_numeric() && self.of == Stddev =>
            {
                (value.cast(&DataType::Float64).sql, true)
            }
            Some(value) if value.data_type.is_integer() => {
                (value.cast(&DataType::Decimal256(40, 0)).sql, false)
            }
            Some(value) if value.data_type.is_decimal() => {
                (value.cast(&DataType::Decimal256(60, 18)).sql, false)
            }
            Some(value) => return Err(value.wrong_type("a number")),
        };
        let keys = key_names(groups.len());
        let parts: String =
            groups.iter().zip(0..).map(|(it, at)| format!("{} AS g{at}, ", it.sql)).collect();
        let mut rows =
            format!("SELECT {parts}{value} AS x FROM {}{}", table.sql(), sql::filter(filter));
        let exact = |value: &str| sql::cast(value, &DataType::Decimal256(70, 30));
        let quotient = |dividend: &str, divisor: &str| {
            format!(
                "{} / {}",
                exact(dividend),
                sql::cast(&format!("nullif({divisor}, 0)"), &DataType::Decimal256(20, 0))
            )
        };
        let statistic = match self.of {
            Mean if is_float => "avg(x)".to_owned(),
            Mean => quotient("sum(x)", "count(x)"),
            Median | Quantile => {
                rows = ranked(&rows, &keys, self.q.unwrap_or(0.5), is_float);
                "least(greatest(sum(x * w) FILTER (WHERE w > 0), min(x) FILTER (WHERE w > 0)), max(x) FILTER (WHERE w > 0))".to_owned()
            }
            Sum => "sum(x)".to_owned(),
            Min => "min(x)".to_owned(),
            Max => "max(x)".to_owned(),
            Stddev => "stddev(x)".to_owned(),
            Distinct => "count(DISTINCT x)".to_owned(),
            NullShare => quotient("count(*) - count(x)", "count(*)"),
            Count => "count(x)".to_owned(),
        };
        let statistic = match is_float {
            true => format!(
                "CASE WHEN bool_or(isnan(x)) THEN {} ELSE {statistic} END",
                sql::float(f64::NAN)
            ),
            false => sql::cast(&statistic, &EXACT),
        };
        Ok((
            format!("SELECT {keys}{statistic} AS v FROM ({rows}){}", listed(" GROUP BY ", &keys)),
            !is_float,
        ))
    }

    /// The conditions under which `v` is within its bounds.
    fn bounds(&self, is_exact: bool) -> Vec<String> {
        let bounds = [(">=", &self.min_val), ("<=", &self.max_val)].into_iter();
        let within = bounds.filter_map(|(operator, bound)| {
            Some(match bound.as_ref()? {
                Number::Finite(exact) if is_exact && bound.as_ref()?.to_f64().abs() < 1e40 => {
                    format!(
                        "v {operator} {}",
                        sql::cast(&sql::text(&exact.to_plain_string()), &EXACT)
                    )
                }
                // Adding zero turns -0.0, which would sort below it, into 0.0.
                other => format!("{} + 0.0 {operator} {}", float("v"), sql::float(other.to_f64())),
            })
        });
        within.chain([format!("NOT isnan({})", float("v"))]).collect()
    }
}

fn float(value: &str) -> String {
    sql::cast(value, &DataType::Float64)
}

/// A statistic as an example shows it, with no zeros at its end.
fn written(value: &str, is_exact: bool) -> String {
    let digits = sql::cast(&sql::cast(value, &DataType::Decimal256(76, 12)), &DataType::Utf8);
    if is_exact { format!("rtrim(rtrim({digits}, '0'), '.')") } else { value.to_owned() }
}

/// Such as `g0, g1, `.
fn key_names(count: usize) -> String {
    (0..count).map(|at| format!("g{at}, ")).collect()
}

/// A clause that lists the keys, or nothing if there are none.
fn listed(clause: &str, keys: &str) -> String {
    keys.strip_suffix(", ").map(|keys| format!("{clause}{keys}")).unwrap_or_default()
}

/// The rows with the weight `w` that each has in the quantile. DataFusion's own quantiles round, and
/// hold all values in memory, while a sort can spill.
fn ranked(rows: &str, keys: &str, q: f64, is_float: bool) -> String {
    let (position, weight) = match is_float {
        true => (DataType::Float64, DataType::Float64),
        false => (DataType::Decimal128(24, 0), DataType::Decimal256(14, 12)),
    };
    let q = if is_float {
        sql::float(q)
    } else {
        sql::cast(&sql::text(&format!("{q:.12}")), &DataType::Decimal128(13, 12))
    };
    let groups = listed("PARTITION BY ", keys);
    let rank = sql::cast(&format!("row_number() OVER ({groups} ORDER BY x NULLS LAST)"), &position);
    let last = sql::cast(&format!("count(x) OVER ({groups}) - 1"), &position);
    let weight = sql::cast("greatest(1 - abs(d), 0)", &weight);
    format!(
        "SELECT {keys}x, {weight} AS w FROM (SELECT {keys}x, {rank} - 1 - {q} * {last} AS d FROM ({rows}))"
    )
}

impl Rule for Metric {
    fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
        let calendar = binder.calendar;
        let parts = |table, column: Option<&String>| {
            let operand = |name: &String| {
                Operand::new(name, table, calendar)
                    .and_then(|it| it.check_single("`metric`").map(|()| it))
            };
            let groups = all(self.group_by.iter().map(operand))?.into_iter().map(Operand::key);
            Ok::<_, Error>((column.map(operand).transpose()?, Vec::from_iter(groups)))
        };
        binder.operands(&[self.column.as_slice(), &self.group_by].concat())?;
        binder.result.column = self.column();
        let (value, groups) = parts(binder.table, self.column.as_ref())?;
        let (mut query, is_exact) =
            self.query(binder.table, binder.filter.as_deref(), value, &groups)?;
        let (keys, mut conditions, mut shown) =
            (key_names(groups.len()), self.bounds(is_exact), written("v", is_exact));
        if let Some(EqualTo { column, .. }) = &self.equal_to {
            let (value, groups) =
                parts(binder.target()?, column.as_ref().or(self.column.as_ref()))?;
            let (theirs, is_theirs_exact) = self.query(binder.target()?, None, value, &groups)?;
            // A group that only one table has is null in the other, and so rejected.
            let both = format!(
                "SELECT {keys}v, NULL AS o FROM ({query}) UNION ALL SELECT {keys}NULL AS v, v AS o FROM ({theirs})"
            );
            query = format!(
                "SELECT {keys}max(v) AS v, max(o) AS o FROM ({both}){}",
                listed(" GROUP BY ", &keys)
            );
            let (own, other) = (float("v"), float("o"));
            conditions.push(match is_exact && is_theirs_exact && self.tolerance == 0.0 {
                true => "v = o".to_owned(),
                false => format!(
                    "abs({other}) < {} AND NOT isnan({own}) AND abs({own} - {other}) <= {} * abs({other})",
                    sql::float(f64::INFINITY), sql::float(self.tolerance + ROUNDING)
                ),
            });
            shown = format!("{shown}, {}", written("o", is_theirs_exact));
        }
        let over =
            |call| Aggregate { table: format!("({query})"), ..Aggregate::new(binder.table, call) };
        let offenders =
            over(format!("tg_offenders(({}) IS NOT TRUE, {keys}{shown})", sql::all(&conditions)));
        let all_groups = over("count(*)".to_owned());
        let (offenders, all_groups) = (binder.add(offenders), binder.add(all_groups));
        Ok(Box::new(move |readings| {
            let finding = readings.offenders(offenders, all_groups)?;
            Some(if finding.total > 0 {
                finding
            } else {
                Finding::of(["no rows".to_owned()].into_iter(), 1)
            })
        }))
    }

    fn validate(&self) -> Result<()> {
        let bounds = || self.min_val.iter().chain(&self.max_val);
        let faults = [
            (
                self.column.is_none() && self.of != Statistic::Count,
                "of",
                "needs a `column`, unless it is `count`",
            ),
            (
                self.q.is_some() != (self.of == Statistic::Quantile),
                "q",
                "goes with `of: quantile`, and that needs it",
            ),
            (
                self.q.is_some_and(|q| !(0.0..=1.0).contains(&q)),
                "q",
                "must be from 0 to 1: 0.95 is the 95th percentile",
            ),
            (
                bounds().next().is_none() && self.equal_to.is_none(),
                "metric",
                "needs `min_val`, `max_val` or `equal_to`",
            ),
            (bounds().any(|it| matches!(it, Number::Nan)), "metric", "cannot have NaN as a bound"),
            (
                !(0.0..=1.0).contains(&self.tolerance),
                "tolerance",
                "must be from 0 to 1: 0.001 is 0.1%",
            ),
            (self.tolerance != 0.0 && self.equal_to.is_none(), "tolerance", "goes with `equal_to`"),
        ];
        let faults = faults.into_iter().filter(|(is_wrong, ..)| *is_wrong);
        let order = self
            .min_val
            .as_ref()
            .zip(self.max_val.as_ref())
            .filter(|(low, high)| low.compare(high).is_some_and(|it| it.is_gt()));
        let order = order.map(|(low, high)| wrong_order(low, high).about("min_val"));
        Error::all(
            faults
                .map(|(_, key, why)| Error::project(format!("`{key}` {why}")).about(key))
                .chain(order),
        )
    }

    fn column(&self) -> Option<String> {
        let of = serde_json::to_value(self.of).ok()?;
        let arguments =
            Vec::from_iter(self.column.clone().into_iter().chain(self.q.map(|q| q.to_string())));
        let groups = if self.group_by.is_empty() {
            String::new()
        } else {
            format!(" by {}", self.group_by.join(", "))
        };
        Some(format!("{}({}){groups}", of.as_str()?, arguments.join(", ")))
    }

    fn target(&self) -> Option<&str> {
        Some(&self.equal_to.as_ref()?.table)
    }

    fn target_value(&self) -> Option<String> {
        let bound =
            |bound: &Option<Number>| bound.as_ref().map(Number::to_string).unwrap_or_default();
        self.min_val
            .as_ref()
            .or(self.max_val.as_ref())
            .map(|_| format!("{}..{}", bound(&self.min_val), bound(&self.max_val)))
    }
}
