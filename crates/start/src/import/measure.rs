//! Counts of offending rows, and what a contract demands of a count.
//!
//! A demand for none at all becomes an expectation of that meaning. Any other becomes a query.

use datafusion::arrow::datatypes::DataType;
use serde_json::json;
use tablegate_core::{Literal, Number};

use super::Importer;
use super::rules::Clause;
use crate::draft::{Entry, key};

/// A name in DataFusion's SQL.
pub(super) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn text(text: impl ToString) -> String {
    format!("'{}'", text.to_string().replace('\'', "''"))
}

/// The condition of an expectation that none of the columns is null.
pub(super) fn are_present(columns: &[impl AsRef<str>]) -> String {
    let present = |column: &_| format!("`{}` IS NOT NULL", AsRef::<str>::as_ref(column));
    columns.iter().map(present).collect::<Vec<_>>().join(" AND ")
}

pub(super) fn query(sql: impl Into<String>) -> Entry {
    Entry::new("sql", json!({"query": sql.into()}))
}

/// Comparisons that a number must meet.
#[derive(Clone, Default)]
pub(super) struct Demand {
    pub(super) bounds: Vec<(&'static str, Literal)>,
    /// One of them is enough.
    pub(super) is_either: bool,
    /// The bounds are percentages of the table's rows.
    pub(super) is_percent: bool,
}

impl Demand {
    pub(super) fn of(operator: &'static str, bound: impl Into<Literal>) -> Self {
        Self { bounds: vec![(operator, bound.into())], ..Self::default() }
    }

    pub(super) fn none() -> Self {
        Self::of("=", 0)
    }

    pub(super) fn is_none(&self) -> bool {
        match &self.bounds[..] {
            [("=" | "<=", bound)] => *bound == 0.into(),
            [("<", bound)] => *bound == 1.into() && !self.is_percent,
            _ => false,
        }
    }

    /// The `threshold` that means the same.
    fn threshold(&self) -> Option<Number> {
        let [("<", Literal::Number(percent))] = &self.bounds[..] else { return None };
        let share: Number = format!("{percent}e-2").parse().ok().filter(|_| self.is_percent)?;
        Some(share).filter(|share| share.to_f64() > 0.0 && share.to_f64() <= 1.0)
    }

    /// The rule that the one value of a query meets it. No value, or a null, does not.
    pub(super) fn on_query(&self, table: &str, measure: &str) -> Entry {
        let bounds = self.bounds.iter().map(|(operator, bound)| match bound {
            _ if self.is_percent => format!(
                "100 * measure {operator} CAST({} AS DECIMAL(18, 9)) * (SELECT greatest(count(*), 1) FROM {})",
                text(bound),
                quoted(table)
            ),
            Literal::Text(bound) => format!("measure {operator} {}", text(bound)),
            _ => format!("measure {operator} {bound}"),
        });
        let met = bounds.collect::<Vec<_>>().join(if self.is_either { " OR " } else { " AND " });
        query(format!(
            "SELECT measure FROM (SELECT ({measure}) AS measure) WHERE ({met}) IS NOT TRUE"
        ))
    }
}

pub(super) struct Measure {
    /// Expectations that all pass just when there is no offender, if there are such.
    pub(super) rules: Vec<Entry>,
    /// Whether the one rule's `total` is the table's rows, and its `rejected` the count.
    has_share: bool,
    /// A query with a row for each offender.
    offenders: String,
    /// The aggregate over those rows that gives the count.
    pub(super) count: &'static str,
}

impl Measure {
    fn new(rules: Vec<Entry>, offenders: String) -> Self {
        Self { has_share: rules.len() == 1, rules, offenders, count: "count(*)" }
    }

    /// The values that meet a condition. `rows` is a table or a subquery in SQL, here and below.
    pub(super) fn of(rules: Vec<Entry>, rows: &str, column: &str, condition: &str) -> Self {
        Self::new(rules, format!("SELECT {} FROM {rows} WHERE {condition}", quoted(column)))
    }

    pub(super) fn nulls(rows: &str, column: &str) -> Self {
        let rule = Entry::new("not_null", json!({"column": column}));
        Self::of(vec![rule], rows, column, &format!("{} IS NULL", quoted(column)))
    }

    /// The keys with no null part that repeat, each with its rows as `n`.
    pub(super) fn repeats(rows: &str, columns: &[String]) -> Self {
        let name = if columns.len() == 1 { "unique" } else { "primarykey_named" };
        let rule = Entry::new(name, json!({"column": key(columns), "where": are_present(columns)}));
        let columns: Vec<_> = columns.iter().map(|column| quoted(column)).collect();
        let (present, columns) = (columns.join(" IS NOT NULL AND "), columns.join(", "));
        let offenders = format!(
            "SELECT count(*) AS n FROM {rows} WHERE {present} IS NOT NULL GROUP BY {columns} HAVING count(*) > 1"
        );
        Self { has_share: false, ..Self::new(vec![rule], offenders) }
    }

    /// The combinations of values that repeat, where a null is a value like any other.
    pub(super) fn repeated_combinations(rows: &str, columns: &[String]) -> Self {
        let columns = columns.iter().map(|column| quoted(column)).collect::<Vec<_>>().join(", ");
        let offenders =
            format!("SELECT {columns} FROM {rows} GROUP BY {columns} HAVING count(*) > 1");
        Self::new(Vec::new(), offenders)
    }

    /// The rows that meet a BigQuery condition, for which there is a rule and no query.
    pub(super) fn rows_where(condition: &str) -> Self {
        Self::of_rule(Entry::new("table_count_equal", json!({"value": 0, "where": condition})))
    }

    pub(super) fn of_rule(rule: Entry) -> Self {
        Self::new(vec![rule], String::new())
    }

    /// One offender if a condition on the aggregates of all rows is false.
    pub(super) fn whole(rows: &str, condition: &str) -> Self {
        Self::new(
            Vec::new(),
            format!(
                "SELECT is_met FROM (SELECT {condition} AS is_met FROM {rows}) WHERE NOT is_met"
            ),
        )
    }

    pub(super) fn orphans(rows: &str, column: &str, table: &str, target: &str) -> Self {
        let settings = json!({"column": column, "target_table": table, "target_column": target});
        let (ours, table, target) = (quoted(column), quoted(table), quoted(target));
        let offenders = format!(
            "SELECT child.{ours} FROM {rows} AS child LEFT JOIN {table} AS parent ON child.{ours} = parent.{target} \
             WHERE child.{ours} IS NOT NULL AND parent.{target} IS NULL"
        );
        Self::new(vec![Entry::new("foreignkey", settings)], offenders)
    }

    /// Counts each offending value once.
    pub(super) fn distinct(self) -> Self {
        Self { offenders: self.offenders.replacen("SELECT", "SELECT DISTINCT", 1), ..self }
    }
}

/// The listed values that a column can hold.
pub(super) struct Set {
    values: Vec<Literal>,
    /// The condition that a value which is not null is one of them.
    pub(super) holds: String,
}

impl Set {
    pub(super) fn new(column: &str, data_type: &DataType, mut values: Vec<Literal>) -> Self {
        values.retain(|value| *value != Literal::Null);
        let mut column = quoted(column);
        let number = |value: &Literal| value.to_string().parse::<Number>().ok();
        let are_numbers = values.iter().all(|value| matches!(value, Literal::Number(_)));
        let listed: Vec<_> = if data_type.is_numeric() || data_type.is_null() && are_numbers {
            values = values.iter().filter_map(number).map(Literal::from).collect();
            values.iter().map(Literal::to_string).collect()
        } else {
            if data_type.is_string() {
                values = values.iter().map(|value| value.to_string().into()).collect();
            } else if data_type.is_null() {
                column = format!("CAST({column} AS VARCHAR)");
            } else {
                values.retain(|value| {
                    let text = value.to_string().to_lowercase();
                    text.starts_with(|c: char| c.is_ascii_digit()) || text.parse::<bool>().is_ok()
                });
            }
            values.iter().map(text).collect()
        };
        let holds = if values.is_empty() {
            "false".into()
        } else {
            format!("{column} IN ({})", listed.join(", "))
        };
        Self { values, holds }
    }

    pub(super) fn rule(&self, name: &str, column: &str) -> Option<Entry> {
        let rule = Entry::new(name, json!({"column": column, "value": self.values}));
        (!self.values.is_empty()).then_some(rule)
    }
}

/// The condition that a column's text has a match of a pattern.
pub(super) fn matches(column: &str, pattern: &str) -> String {
    format!("regexp_like(CAST({} AS VARCHAR), {})", quoted(column), text(pattern))
}

impl Importer<'_> {
    pub(super) fn demand(&mut self, clause: &Clause<'_>, measure: &Measure, demand: &Demand) {
        let Measure { rules, has_share, offenders, count } = measure;
        if demand.is_none() {
            return self.expect_first(clause, [rules.clone(), vec![query(offenders)]]);
        }
        let threshold = demand.threshold().filter(|_| *has_share);
        let with_threshold =
            threshold.map(|share| rules[0].clone().with("threshold", json!(share)));
        let table = &self.draft.tables[clause.table].name;
        let counted = demand.on_query(table, &format!("SELECT {count} FROM ({offenders})"));
        self.expect_first(clause, [Vec::from_iter(with_threshold), vec![counted]]);
    }
}
