//! The rules under `quality`: a metric or a query, and the operators that its value must meet.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Ident, ObjectName, Statement, visit_relations_mut};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use serde_json::json;
use tablegate_core::{Literal, Number};

use super::types::from_ecma;
use super::{DESCRIPTIVE, Object};
use crate::draft::Entry;
use crate::import::measure::{self, Demand, Measure, Set, quoted};
use crate::import::rules::Clause;
use crate::import::{At, Importer, items};

const OPERATORS: [(&str, &str); 6] = [
    ("mustBe", "="),
    ("mustNotBe", "<>"),
    ("mustBeGreaterThan", ">"),
    ("mustBeGreaterOrEqualTo", ">="),
    ("mustBeLessThan", "<"),
    ("mustBeLessOrEqualTo", "<="),
];
const RANGES: [(&str, [&str; 2]); 2] =
    [("mustBeBetween", [">", "<"]), ("mustNotBeBetween", ["<=", ">="])];
const ARGUMENTS: &str = "validValues missingValues pattern properties";

type Lost<T> = Result<T, String>;

/// The map that has an argument. Version 3.0 puts them beside the rule.
fn holder<'a>(rule: At<'a>, key: &str) -> At<'a> {
    rule.get("arguments").filter(|arguments| arguments.get(key).is_some()).unwrap_or(rule)
}

impl Importer<'_> {
    pub(super) fn quality(
        &mut self,
        objects: &[Object<'_>],
        table: usize,
        node: At<'_>,
        column: Option<&str>,
    ) {
        for node in items(node, "quality") {
            let metric = self.text(node, "metric").or(self.text(node, "rule"));
            let implied =
                if metric.is_none() && node.get("query").is_some() { "sql" } else { "library" };
            let kind = self.text(node, "type").unwrap_or(implied.into());
            let title = metric.filter(|_| kind == "library").unwrap_or(format!("type: {kind}"));
            let severity = self.text(node, "severity").unwrap_or("error".into()).to_lowercase();
            let is_warning = ["warning", "warn", "info"].contains(&severity.as_str());
            let clause = Clause { is_warning, ..Clause::new(table, node, &title) };
            let carried = match kind.as_str() {
                "library" => self.library_rule(&objects[table], &clause, column),
                "sql" => self.sql_rule(objects, &clause, column),
                "text" => Err("it is prose".into()),
                _ => Err(format!(
                    "it is for `{}`",
                    self.text(node, "engine").unwrap_or("another tool".into())
                )),
            };
            if let Err(cause) = carried {
                self.give_up(&clause, &cause);
                continue;
            }
            if !["error", "critical", "warning", "warn"].contains(&severity.as_str()) {
                let ours = if is_warning { "a warning" } else { "an error" };
                self.lose(
                    node,
                    "severity",
                    format!("the severity `{severity}` is taken for {ours}"),
                );
            }
            let operators = OPERATORS.map(|it| it.0).join(" ");
            let taken = format!(
                "id type metric rule query arguments unit severity description mustBeBetween \
                 mustNotBeBetween {operators} {ARGUMENTS}"
            );
            let descriptive = format!(
                "{DESCRIPTIVE} name dimension method businessImpact schedule scheduler tags"
            );
            self.rest(node, &taken, &descriptive);
            if let Some(arguments) = node.get("arguments") {
                self.rest(arguments, ARGUMENTS, "");
            }
        }
    }

    fn demands(&mut self, node: At<'_>) -> Vec<Demand> {
        let mut demands = Vec::new();
        for (key, operator) in OPERATORS {
            let bound = self.reader.get::<Literal>(node, key).map(|bound| match &bound {
                Literal::Text(text) => text.parse::<Number>().map_or(bound, Literal::from),
                _ => bound,
            });
            demands.extend(bound.map(|bound| Demand::of(operator, bound)));
        }
        for (key, operators) in RANGES {
            let Some(ends) = self.reader.get::<[Number; 2]>(node, key) else { continue };
            let bounds = operators.into_iter().zip(ends.map(Literal::from)).collect();
            demands.push(Demand {
                bounds,
                is_either: key == "mustNotBeBetween",
                is_percent: false,
            });
            let message = format!(
                "the ends of `{key}` are outside the range, as ODCS says; some tools include them"
            );
            self.lose(node, key, message);
        }
        demands
    }

    fn library_rule(
        &mut self,
        object: &Object<'_>,
        clause: &Clause<'_>,
        column: Option<&str>,
    ) -> Lost<()> {
        let (node, name) = (clause.node, self.draft.tables[clause.table].name.clone());
        let is_percent = match self.text(node, "unit").map(|it| it.to_lowercase()).as_deref() {
            None | Some("rows" | "row") => false,
            Some("percent" | "%") => true,
            Some(other) => return Err(format!("its unit `{other}` is neither rows nor percent")),
        };
        let mut demands = self.demands(node);
        demands.iter_mut().for_each(|demand| demand.is_percent = is_percent);
        // In version 3.0, some rules need no operator.
        if demands.is_empty() && ["nullCheck", "validValues"].contains(&clause.key) {
            demands.push(Demand::none());
        }
        let measure = match clause.key {
            "rowCount" | "countCheck" if !is_percent => None,
            _ => Some(self.metric(object, clause, column)?),
        };
        if demands.is_empty() {
            return Err("it has no operator such as `mustBe`".into());
        }
        for demand in &demands {
            match &measure {
                Some(measure) => self.demand(clause, measure, demand),
                None => {
                    let counted =
                        demand.on_query(&name, &format!("SELECT count(*) FROM {}", quoted(&name)));
                    self.expect_first(clause, [Vec::from_iter(row_count(demand)), vec![counted]]);
                }
            }
        }
        Ok(())
    }

    fn metric(
        &self,
        object: &Object<'_>,
        clause: &Clause<'_>,
        column: Option<&str>,
    ) -> Lost<Measure> {
        let (node, rows) = (clause.node, quoted(&self.draft.tables[clause.table].name));
        if ["duplicateValues", "duplicateCount"].contains(&clause.key) {
            let listed = self.reader.get::<Vec<String>>(holder(node, "properties"), "properties");
            let listed = listed.unwrap_or_default().into_iter();
            let listed = listed
                .map(|name| object.column(&name).ok_or(format!("there is no property `{name}`")));
            let mut columns = listed.collect::<Lost<Vec<_>>>()?;
            if columns.is_empty() {
                columns.push(column.ok_or("it names no `properties`")?.into());
            }
            let mut measure = Measure::repeats(&rows, &columns);
            measure.count = "coalesce(sum(n - 1), 0)";
            return Ok(measure);
        }
        let column = || column.ok_or("it is not on a property");
        let set = |key, column| {
            let holder = holder(node, key);
            let data_type = self.type_of(clause.table, column);
            // Among text, `1.10` and `True` keep their spelling.
            let values =
                items(holder, key).iter().filter_map(|item| match self.reader.read(item)? {
                    Literal::Null => None,
                    _ if data_type.is_string() => item.text().map(Literal::from),
                    value => Some(value),
                });
            holder.get(key).map(|_| Set::new(column, &data_type, values.collect()))
        };
        match clause.key {
            "nullValues" | "nullCheck" | "nullCount" => Ok(Measure::nulls(&rows, column()?)),
            "missingValues" => {
                let column = column()?;
                let empty =
                    || Set::new(column, &self.type_of(clause.table, column), vec!["".into()]);
                let set = set("missingValues", column).unwrap_or_else(empty);
                let mut rules = Measure::nulls(&rows, column).rules;
                rules.extend(set.rule("values_to_not_be_in_set", column));
                Ok(Measure::of(
                    rules,
                    &rows,
                    column,
                    &format!("{} IS NULL OR {}", quoted(column), set.holds),
                ))
            }
            "invalidValues" | "validValues" => {
                let column = column()?;
                let (set, pattern) =
                    (set("validValues", column), self.text(holder(node, "pattern"), "pattern"));
                let pattern = pattern.map(|pattern| from_ecma(&pattern));
                if let Some(pattern) = &pattern {
                    let trial = tablegate_classifiers::Classifier::from(
                        tablegate_classifiers::Matches::new([column], pattern),
                    );
                    trial.validate().map_err(|error| error.message().to_owned())?;
                }
                let rule = set.as_ref().and_then(|set| set.rule("values_to_be_in_set", column));
                let rules = Vec::from_iter(rule.filter(|_| pattern.is_none()));
                let valid = set
                    .map(|set| set.holds)
                    .into_iter()
                    .chain(pattern.map(|it| measure::matches(column, &it)));
                let valid = valid
                    .reduce(|a, b| format!("{a} AND {b}"))
                    .ok_or("it has no `validValues` or `pattern`")?;
                Ok(Measure::of(
                    rules,
                    &rows,
                    column,
                    &format!("{} IS NOT NULL AND NOT ({valid})", quoted(column)),
                ))
            }
            _ => Err("it is none of the standard's metrics".into()),
        }
    }

    fn sql_rule(
        &mut self,
        objects: &[Object<'_>],
        clause: &Clause<'_>,
        column: Option<&str>,
    ) -> Lost<()> {
        let (node, table) = (clause.node, self.draft.tables[clause.table].name.clone());
        let mut sql = self.text(node, "query").ok_or("it has no `query`")?;
        let names = [
            (["object", "table", "model"], Some(&*table)),
            (["property", "column", "field"], column),
        ];
        for (words, name) in
            names.into_iter().filter_map(|(words, name)| Some((words, quoted(name?))))
        {
            for word in
                words.into_iter().flat_map(|word| [format!("${{{word}}}"), format!("{{{word}}}")])
            {
                sql = sql.replace(&format!("\"{word}\""), &name).replace(&word, &name);
            }
        }
        tablegate_expectations::internal::check_query_size(&sql)
            .map_err(|error| error.message().to_owned())?;
        let mut statements =
            Parser::parse_sql(&GenericDialect, &sql).map_err(|error| error.to_string())?;
        let [Statement::Query(query)] = &mut statements[..] else {
            return Err("its `query` is not one SELECT".into());
        };
        let _ = visit_relations_mut(query, |relation| {
            let last =
                relation.0.last().and_then(|part| part.as_ident()).map(|it| it.value.clone());
            let last = last.unwrap_or_default();
            let called = objects.iter().position(|it| it.own.is_called(&last));
            let physical =
                || objects.iter().position(|it| it.own.physical.eq_ignore_ascii_case(&last));
            if let Some(at) = called.or_else(physical) {
                *relation =
                    ObjectName::from(vec![Ident::with_quote('"', &self.draft.tables[at].name)]);
            }
            ControlFlow::<()>::Continue(())
        });
        let (sql, demands) = (query.to_string(), self.demands(node));
        if demands.is_empty() {
            return Err("it has no operator such as `mustBe`".into());
        }
        if sql.split('\'').step_by(2).any(|outside_text| outside_text.contains('/')) {
            self.lose(
                node,
                "query",
                "in this `query`, `/` on two integers drops the fraction, as not every server does",
            );
        }
        demands.iter().for_each(|demand| self.expect(clause, demand.on_query(&table, &sql)));
        Ok(())
    }
}

/// The expectation on the number of rows that means the same, if there is one.
fn row_count(demand: &Demand) -> Option<Entry> {
    let (mut low, mut high) = (0_u64, None);
    for (operator, bound) in &demand.bounds {
        let bound: u64 = bound.to_string().parse().ok().filter(|_| !demand.is_either)?;
        match *operator {
            "=" => return Some(Entry::new("table_count_equal", json!({"value": bound}))),
            ">=" => low = bound,
            ">" => low = bound.checked_add(1)?,
            "<=" => high = Some(bound),
            "<" => high = Some(bound.checked_sub(1)?),
            _ => return None,
        }
    }
    Some(match high {
        Some(high) => Entry::new("table_count_between", json!({"value": [low, high]})),
        None => Entry::new("table_count_greater", json!({"value": low})),
    })
}
