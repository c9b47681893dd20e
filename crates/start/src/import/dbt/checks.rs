//! dbt's tests and constraints. Of the four built-in tests, all but `not_null` pass over nulls.

use datafusion::arrow::datatypes::DataType;
use serde_json::json;
use tablegate_core::{Literal, Number};

use super::sql::Concat;
use super::subject::{Subject, condition, know};
use super::{Tables, holder, is_false, packages, unquoted};
use crate::draft::{Entry, key};
use crate::import::measure::{Demand, Measure, Set, quoted};
use crate::import::rules::Clause;
use crate::import::{At, Importer, items};

const SETTINGS: &str = "severity where warn_if error_if enabled";
/// Each test with its own arguments.
const BUILT_IN: [(&str, &str); 4] = [
    ("unique", ""),
    ("not_null", ""),
    ("accepted_values", "values quote"),
    ("relationships", "to field"),
];
const DESCRIPTIVE: &str = "name tags meta store_failures store_failures_as schema database alias";

/// One test, with its settings and arguments wherever dbt takes them.
pub(super) struct Test<'a> {
    pub(super) clause: Clause<'a>,
    settings: At<'a>,
}

impl<'a> Test<'a> {
    pub(super) fn holder(&self, key: &str) -> At<'a> {
        let arguments = self.settings.get("arguments").filter(|map| map.get(key).is_some());
        arguments.or(holder(self.settings, key)).unwrap_or(self.settings)
    }
}

/// The source and the name in `ref('orders')` or `source('shop', 'orders')`.
pub(super) fn referred(call: &str) -> Option<(Option<String>, String)> {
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
        let built_in = BUILT_IN.into_iter().find(|(name, _)| *name == clause.key);
        let Some(arguments) =
            built_in.map(|it| it.1.to_owned()).or_else(|| packages::arguments(clause.key))
        else {
            return self.give_up(clause, "it is a macro that has no counterpart here");
        };
        if is_false(settings, "enabled") {
            return self.give_up(clause, "it is disabled");
        }
        if settings.text().is_none() {
            let taken = format!("test_name arguments config column_name {SETTINGS} {arguments}");
            self.rest(settings, &taken, &format!("description {DESCRIPTIVE}"));
            for map in ["arguments", "config"].into_iter().filter_map(|key| settings.get(key)) {
                self.rest(map, &format!("column_name {SETTINGS} {arguments}"), DESCRIPTIVE);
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
        let column = named.as_deref().or(column);
        let written = ["where", "row_condition", "from_condition"]
            .into_iter()
            .filter_map(|key| self.argument(test, key));
        let written = written.reduce(|a, b| format!("({a}\n) AND ({b}\n)"));
        let filter = written.map(|written| condition(self, clause, &written));
        if filter == Some(None) {
            return;
        }
        let filter = filter.flatten();
        let table = quoted(&self.draft.tables[clause.table].name);
        let rows = filter
            .as_ref()
            .map_or(table.clone(), |it| format!("(SELECT * FROM {table} WHERE {it}\n)"));
        let measured = if built_in.is_some() || packages::same_as(clause.key).is_some() {
            self.built_in(tables, test, column, &rows, filter.as_deref())
        } else {
            let measure = packages::measure(self, tables, test, column, &rows, filter.as_deref());
            measure.map(|measure| (!measure.rules.is_empty(), measure))
        };
        let Some((is_expression, measure)) = measured else { return };
        // SQL that an expectation refuses must not fall back on a query in another dialect.
        let of_filter = filter.map(|it| Measure::rows_where(&it).rules).unwrap_or_default();
        let mut trials = of_filter.iter().chain(measure.rules.iter().filter(|_| is_expression));
        if let Err(error) = trials.try_for_each(|rule| self.bind(clause.table, rule)) {
            return self.give_up(clause, error.message());
        }
        self.demand_by_severity(test, &measure, is_expression);
    }

    /// Whether the test judges an expression, and what it counts. With `None`, it is listed as lost.
    fn built_in(
        &mut self,
        tables: &mut Tables,
        test: &Test<'_>,
        column: Option<&str>,
        rows: &str,
        filter: Option<&str>,
    ) -> Option<(bool, Measure)> {
        let clause = &test.clause;
        let Some(written) = column else {
            self.give_up(clause, "it has no `column_name`");
            return None;
        };
        let kind = packages::same_as(clause.key).unwrap_or(clause.key);
        let concat = if kind == "not_null" { Concat::GivesNull } else { Concat::SkipsNulls };
        let subject = Subject::read(self, clause, written, concat)?;
        let column = subject.text.as_str();
        let measure = match kind {
            "not_null" => Ok(Measure::nulls(rows, column)),
            "unique" => Ok(Measure::repeats(rows, &[column.into()])),
            "accepted_values" => self.accepted_values(test, rows, column),
            _ => self.relationship(tables, test, rows, column),
        };
        let mut measure = measure.map_err(|cause| self.give_up(clause, cause)).ok()?;
        for rule in &mut measure.rules {
            let own = rule.value.get("where").map(|_| format!("{} IS NOT NULL", subject.operand()));
            let both = own.as_ref().zip(filter).map(|(own, it)| format!("{own} AND ({it})"));
            if let Some(condition) = both.or(own).or(filter.map(String::from)) {
                rule.value["where"] = condition.into();
            }
        }
        Some((subject.is_expression, measure))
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

    /// The table that an argument names. It is added if the file lacks it.
    pub(super) fn referred_table(
        &mut self,
        tables: &mut Tables,
        test: &Test<'_>,
        key: &str,
    ) -> Result<usize, &'static str> {
        let call = self.argument(test, key).and_then(|call| referred(&call));
        let (source, name) =
            call.ok_or("the table that it refers to is not a plain `ref()` or `source()`")?;
        if let Some(known) = tables.get(&(source.clone(), name.clone())) {
            return Ok(*known);
        }
        if self.is_manifest {
            return Err("the table that it refers to is not in the database under one name");
        }
        let table = self.dbt_table(tables, source, name, None);
        self.draft.tables[table].comment = "A test refers to it; another file describes it.".into();
        Ok(table)
    }

    fn relationship(
        &mut self,
        tables: &mut Tables,
        test: &Test<'_>,
        rows: &str,
        column: &str,
    ) -> Result<Measure, &'static str> {
        let field = self.argument(test, "field").ok_or("it has no `field`")?;
        let target = self.referred_table(tables, test, "to")?;
        let on_target = Clause { table: target, ..test.clause.clone() };
        let field = Subject::read(self, &on_target, &field, Concat::SkipsNulls);
        let field = field.ok_or("its `field` is not understood")?;
        let measure = Measure::orphans(rows, column, &self.draft.tables[target].name, &field.text);
        Ok(measure)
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
        columns.iter().for_each(|column| know(self, table, std::slice::from_ref(column)));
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
