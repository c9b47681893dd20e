//! dbt's four built-in tests, and its constraints. All but `not_null` pass over nulls.

use datafusion::arrow::datatypes::DataType;
use serde_json::json;
use tablegate_core::{Literal, Number};

use super::{Tables, holder, is_false, unquoted};
use crate::start::draft::{Entry, key};
use crate::start::import::measure::{Demand, Measure, Set, quoted};
use crate::start::import::rules::Clause;
use crate::start::import::{At, Importer, items};

const SETTINGS: &str = "severity where warn_if error_if enabled";
const ARGUMENTS: &str = "column_name values quote to field";
const DESCRIPTIVE: &str = "name tags meta store_failures store_failures_as schema database alias";

/// One test, with its settings and arguments wherever dbt takes them.
struct Test<'a> {
    clause: Clause<'a>,
    settings: At<'a>,
}

impl<'a> Test<'a> {
    fn holder(&self, key: &str) -> At<'a> {
        let arguments = self.settings.get("arguments").filter(|map| map.get(key).is_some());
        arguments.or(holder(self.settings, key)).unwrap_or(self.settings)
    }
}

/// The source and the name in `ref('orders')` or `source('shop', 'orders')`.
fn referred(call: &str) -> Option<(Option<String>, String)> {
    let call = call.trim().trim_start_matches("{{").trim_end_matches("}}").trim();
    let (function, arguments) = call.strip_suffix(')')?.split_once('(')?;
    let text = |argument: &str| {
        let inside = |quote| argument.trim().strip_prefix(quote)?.strip_suffix(quote);
        inside('\'').or(inside('"')).filter(|it| !it.trim().is_empty()).map(str::to_owned)
    };
    match (function.trim(), &arguments.split(',').map(text).collect::<Option<Vec<_>>>()?[..]) {
        ("ref", [name] | [_, name]) => Some((None, name.clone())),
        ("source", [source, name]) => Some((Some(source.clone()), name.clone())),
        _ => None,
    }
}

/// What a count must meet for a condition such as `>10` not to hold.
fn opposite(condition: &str) -> Option<Demand> {
    let operators =
        [("!=", "="), ("<>", "="), (">=", "<"), ("<=", ">"), (">", "<="), ("<", ">="), ("=", "<>")];
    operators.into_iter().find_map(|(written, opposite)| {
        let bound: u64 = condition.trim().strip_prefix(written)?.trim().parse().ok()?;
        Some(Demand::of(opposite, bound))
    })
}

impl Importer<'_> {
    /// Those of a column, or with none of the table.
    pub(super) fn dbt_checks(
        &mut self,
        tables: &mut Tables,
        table: usize,
        node: At<'_>,
        column: Option<&str>,
    ) {
        for test in ["tests", "data_tests"].into_iter().flat_map(|key| items(node, key)) {
            let entries = if test.text().is_some() { &[] } else { self.reader.entries(test) };
            let (name, settings) = match (test.get("test_name"), entries) {
                (Some(name), _) => (name, test),
                (None, [(name, settings)]) => (name, settings),
                _ => (test, test),
            };
            let clause = Clause::new(table, name, name.text().unwrap_or("test"));
            self.dbt_test(tables, &Test { clause, settings }, column);
        }
        for constraint in items(node, "constraints") {
            self.constraint(table, constraint, column);
        }
    }

    fn argument(&self, test: &Test<'_>, key: &str) -> Option<String> {
        self.text(test.holder(key), key)
    }

    fn dbt_test(&mut self, tables: &mut Tables, test: &Test<'_>, column: Option<&str>) {
        let (clause, settings) = (&test.clause, test.settings);
        if !["unique", "not_null", "accepted_values", "relationships"].contains(&clause.key) {
            return self.give_up(clause, "only dbt's four built-in tests are known");
        }
        if is_false(settings, "enabled") {
            return self.give_up(clause, "it is disabled");
        }
        if settings.text().is_none() {
            let taken = format!("test_name arguments config {SETTINGS} {ARGUMENTS}");
            self.rest(settings, &taken, &format!("description {DESCRIPTIVE}"));
            for map in ["arguments", "config"].into_iter().filter_map(|key| settings.get(key)) {
                self.rest(map, &format!("{SETTINGS} {ARGUMENTS}"), DESCRIPTIVE);
            }
        }
        if self.argument(test, "enabled").is_some_and(|it| it.contains("{{")) {
            self.lose(
                test.holder("enabled"),
                "enabled",
                "`enabled` is a template, so the test always runs",
            );
        }
        let named = self.argument(test, "column_name");
        let Some(column) = named.as_deref().map(unquoted).or(column) else {
            return self.give_up(clause, "it has no `column_name`");
        };
        let is_expression = named.is_some() && column.contains(['(', '|', '+', '{']);
        let filter = self.argument(test, "where");
        let parts = [filter.as_deref(), is_expression.then_some(column)];
        if !parts.into_iter().all(|sql| self.is_portable(clause, sql)) {
            return;
        }
        if !is_expression && self.type_of(clause.table, column).is_null() {
            self.know(clause.table, column);
        }

        let table = quoted(&self.draft.tables[clause.table].name);
        let rows = filter
            .as_ref()
            .map_or(table.clone(), |it| format!("(SELECT * FROM {table} WHERE {it}\n)"));
        let measure = match clause.key {
            "not_null" => Ok(Measure::nulls(&rows, column)),
            "unique" => Ok(Measure::repeats(&rows, &[column.into()])),
            "accepted_values" => self.accepted_values(test, &rows, column),
            _ => self.relationship(tables, test, &rows, column),
        };
        let mut measure = match measure {
            Ok(measure) => measure,
            Err(cause) => return self.give_up(clause, cause),
        };
        for rule in &mut measure.rules {
            let own = rule.value["where"].as_str().map(|own| match is_expression {
                true => format!("({column}) IS NOT NULL"),
                false => own.to_owned(),
            });
            let both = own
                .as_ref()
                .zip(filter.as_ref())
                .map(|(own, it)| format!("{own} AND ({})", it.trim()));
            if let Some(condition) = both.or(own).or(filter.clone()) {
                rule.value["where"] = condition.into();
            }
        }
        // SQL that the expectation refuses must not fall back on a query in another dialect.
        if let Some(Err(error)) = measure.rules.first().map(|rule| self.bind(clause.table, rule))
            && (is_expression || filter.is_some())
        {
            return self.give_up(clause, error.message());
        }
        self.demand_by_severity(test, &measure, is_expression);
    }

    fn demand_by_severity(&mut self, test: &Test<'_>, measure: &Measure, is_expression: bool) {
        let severity = self.argument(test, "severity").map(|it| it.to_lowercase());
        if severity.as_deref().is_some_and(|it| !["warn", "error"].contains(&it)) {
            self.lose(test.holder("severity"), "severity", "this `severity` is taken for `error`");
        }
        let [warn, error] = ["warn_if", "error_if"].map(|key| {
            let Some(condition) = self.argument(test, key) else { return Demand::none() };
            opposite(&condition).filter(|it| it.is_none() || !is_expression).unwrap_or_else(|| {
                let message = format!("`{key}` is not carried over, so any failure counts");
                self.lose(test.holder(key), key, message);
                Demand::none()
            })
        });
        let is_error = severity.as_deref() != Some("warn");
        if is_error {
            self.demand(&test.clause, measure, &error);
        }
        if !is_error || !error.is_none() && error.bounds != warn.bounds {
            self.demand(&Clause { is_warning: true, ..test.clause.clone() }, measure, &warn);
        }
    }

    /// Whether SQL for some warehouse means the same as a condition here. If not, it says so.
    pub(super) fn is_portable(&mut self, clause: &Clause<'_>, sql: Option<&str>) -> bool {
        let Some(sql) = sql else { return true };
        let outside_text: String = sql.split('\'').step_by(2).collect();
        let cause = if sql.contains("{{") || sql.contains("{%") {
            "its SQL is a template"
        } else if outside_text.contains('"') || sql.contains('\\') {
            "warehouses differ on double quotes and backslashes; write backticks or single quotes"
        } else {
            if outside_text.contains('/') {
                let message = format!(
                    "in `{}`, `/` keeps the fraction, as not every warehouse does",
                    clause.key
                );
                self.lose(clause.node, clause.key, message);
            }
            return true;
        };
        self.give_up(clause, cause);
        false
    }

    /// Makes a column known that the file does not list.
    fn know(&mut self, table: usize, column: &str) {
        if !self.schemas[table].keys().any(|name| name.eq_ignore_ascii_case(column)) {
            self.schemas[table].insert(column.into(), DataType::Null);
        }
    }

    fn accepted_values(
        &mut self,
        test: &Test<'_>,
        rows: &str,
        column: &str,
    ) -> Result<Measure, &'static str> {
        let holder = test.holder("values");
        let written: Vec<Option<String>> =
            self.reader.get(holder, "values").ok_or("it has no `values`")?;
        let written: Vec<String> = written.into_iter().flatten().collect();
        if written.iter().any(|value| value.contains("{{")) {
            return Err("its `values` are a template");
        }
        let is_quoted = !is_false(test.holder("quote"), "quote");
        let value =
            |text: &String| match (text.parse::<Number>(), text.to_lowercase().parse::<bool>()) {
                _ if is_quoted => Some(Literal::from(text.as_str())),
                (Ok(number), _) => Some(number.into()),
                (_, Ok(truth)) => Some(truth.to_string().into()),
                _ => Some(text.strip_prefix('\'')?.strip_suffix('\'')?.replace("''", "'").into()),
            };
        let values: Option<Vec<_>> = written.iter().map(value).collect();
        let values = values.ok_or("with `quote: false`, its `values` are SQL")?;

        // A file that has only the digits of `[1, 2, X]` today would be read as numbers.
        let (table, is_number) =
            (test.clause.table, |text: &&String| text.parse::<Number>().is_ok());
        let numbers = written.iter().filter(is_number).count();
        if (1..written.len()).contains(&numbers) && self.type_of(table, column).is_null() {
            self.declare_as_text(table, column);
        }
        let set = Set::new(column, &self.type_of(table, column), values);
        let rules = Vec::from_iter(set.rule("values_to_be_in_set", column));
        let is_outside = format!("{} IS NOT NULL AND NOT ({})", quoted(column), set.holds);
        Ok(Measure::of(rules, rows, column, &is_outside).distinct())
    }

    fn declare_as_text(&mut self, table: usize, column: &str) {
        let Some(data_type) = self.schemas[table].get_mut(column) else { return };
        *data_type = DataType::Utf8;
        let columns = &mut self.draft.tables[table].columns;
        match columns.iter_mut().find(|entry| entry.key == column) {
            Some(entry) => entry.value["type"] = "STRING".into(),
            None => columns.push(Entry::new(column, json!({"type": "STRING"}))),
        }
    }

    fn relationship(
        &mut self,
        tables: &mut Tables,
        test: &Test<'_>,
        rows: &str,
        column: &str,
    ) -> Result<Measure, &'static str> {
        let field = self.argument(test, "field").ok_or("it has no `field`")?;
        let to = self.argument(test, "to").and_then(|call| referred(&call));
        let (source, name) = to.ok_or("`to` is not a plain `ref()` or `source()`")?;
        let target = tables.get(&(source.clone(), name.clone())).copied().unwrap_or_else(|| {
            let table = self.dbt_table(tables, source, name, None);
            self.draft.tables[table].comment =
                "A test refers to it; another file describes it.".into();
            table
        });
        self.know(target, unquoted(&field));
        Ok(Measure::orphans(rows, column, &self.draft.tables[target].name, unquoted(&field)))
    }

    fn constraint(&mut self, table: usize, node: At<'_>, column: Option<&str>) {
        let kind = self.text(node, "type").unwrap_or("constraint".into());
        let clause = Clause::new(table, node, &kind);
        let listed = self.reader.get::<Vec<String>>(node, "columns").unwrap_or_default();
        let columns: Vec<_> = column
            .into_iter()
            .chain(listed.iter().map(|it| unquoted(it)))
            .map(String::from)
            .collect();
        let rows = quoted(&self.draft.tables[table].name);
        match kind.as_str() {
            _ if columns.is_empty() => return self.give_up(&clause, "it names no column"),
            "not_null" => columns.iter().for_each(|column| {
                self.demand(&clause, &Measure::nulls(&rows, column), &Demand::none());
            }),
            "unique" => self.demand(&clause, &Measure::repeats(&rows, &columns), &Demand::none()),
            "primary_key" => {
                self.expect(
                    &clause,
                    Entry::new("primarykey_named", json!({"column": key(&columns)})),
                );
            }
            _ => {
                return self.give_up(
                    &clause,
                    "of constraints, only `not_null`, `unique` and `primary_key` are",
                );
            }
        }
        self.rest(node, "type columns", "name warn_unenforced warn_unsupported");
    }
}
