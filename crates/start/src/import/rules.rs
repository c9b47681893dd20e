//! A rule is written only once it has been bound to the contract's columns.

use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use serde::de::DeserializeOwned;
use serde_json::json;
use tablegate_classifiers::Classifier;
use tablegate_core::{Code, Error, Result};
use tablegate_expectations::{Check, Expectation, History, Suite};
use tablegate_sql::{Query, Relation};
use tablegate_yaml::{self as yaml, Reader};

use super::{At, Importer};
use crate::draft::Entry;
use crate::writer;

/// What in a contract asks for a rule.
#[derive(Clone)]
pub(super) struct Clause<'a> {
    pub(super) table: usize,
    pub(super) node: At<'a>,
    /// Its key in the node, or what it is called.
    pub(super) key: &'a str,
    pub(super) is_warning: bool,
}

impl<'a> Clause<'a> {
    pub(super) fn new(table: usize, node: At<'a>, key: &'a str) -> Self {
        Self { table, node, key, is_warning: false }
    }
}

/// As the project's reader will take it.
fn parsed<T: DeserializeOwned>(rule: &Entry) -> Result<T> {
    let (reader, text) = (Reader::default(), writer::flow(&rule.tagged()));
    let parsed = reader.read(&yaml::parse(Path::new(""), &text, &mut Vec::new())?);
    Error::all(reader.into_errors())?;
    parsed.ok_or_else(|| Error::project("it cannot be written as a rule"))
}

impl Importer<'_> {
    pub(super) fn give_up(&mut self, clause: &Clause<'_>, cause: &str) {
        let (table, key) = (&self.draft.tables[clause.table].name, clause.key);
        let cause = cause.replace('\n', " ");
        self.lose(clause.node, key, format!("`{key}` on `{table}` is not carried over: {cause}"));
    }

    fn comment(&self, clause: &Clause<'_>) -> String {
        match clause.node.get(clause.key) {
            Some(value) => format!("Line {}: `{}`.", value.place().line, clause.key),
            None => self.origin(clause.node, &format!("`{}`", clause.key)),
        }
    }

    pub(super) fn expect(&mut self, clause: &Clause<'_>, rule: Entry) {
        self.expect_first(clause, [vec![rule]]);
    }

    /// Writes the first of several ways to say one thing whose rules can all be bound.
    pub(super) fn expect_first(
        &mut self,
        clause: &Clause<'_>,
        ways: impl IntoIterator<Item = Vec<Entry>>,
    ) {
        let mut fault = None;
        for rules in ways.into_iter().filter(|rules| !rules.is_empty()) {
            if let Err(error) = rules.iter().try_for_each(|rule| self.bind(clause.table, rule)) {
                fault.get_or_insert(error);
                continue;
            }
            for mut rule in rules {
                if !self.is_manifest {
                    rule.comment = self.comment(clause);
                }
                let rule =
                    if clause.is_warning { rule.with("criticality", "warning") } else { rule };
                let rule = self.test_name.iter().fold(rule, |rule, test| rule.named(test));
                let written = &mut self.draft.tables[clause.table].expect;
                match written.iter_mut().find(|other| other.tagged() == rule.tagged()) {
                    Some(same) => same.comment += &format!(" {}", rule.comment),
                    None => written.push(rule),
                }
            }
            return;
        }
        if let Some(error) = fault {
            let detail = error.detail().map(|detail| format!(": {detail}"));
            self.give_up(clause, &format!("{}{}", error.message(), detail.unwrap_or_default()));
        }
    }

    /// Binds a rule, and takes any other column that it reads to exist if the contract need not list it.
    pub(super) fn bind(&mut self, table: usize, rule: &Entry) -> Result<()> {
        loop {
            let Err(error) = self.try_binding(table, rule) else { return Ok(()) };
            let is_unlisted = self.has_unlisted_columns && error.code() == Code::UnknownColumn;
            // An expression that is not understood is also reported as an unknown column.
            match error.subject().filter(|name| is_unlisted && rule.value["column"] != *name) {
                Some(column) if !self.schemas[table].contains_key(column) => {
                    self.schemas[table].insert(column.into(), DataType::Null);
                }
                _ => return Err(error),
            }
        }
    }

    pub(super) fn try_binding(&self, table: usize, rule: &Entry) -> Result<()> {
        let session = &self.session;
        let mut check = Check::new(&self.draft.tables[table].name, parsed::<Expectation>(rule)?);
        let names: Vec<_> = self.draft.tables.iter().map(|table| table.name.as_str()).collect();
        let query = check.sql_query().map(|sql| Query::parse(sql, &names)).transpose()?;
        let read = check.tables();
        for (name, columns) in names.iter().zip(&self.schemas) {
            if query.is_some() || read.iter().any(|table| table.table == *name) {
                let fields = columns.iter().map(|(name, it)| Field::new(name, it.clone(), true));
                let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
                session.register(name, Relation::empty(schema))?;
            }
        }
        if let Some(query) = query {
            check = check.with_sql_plan(session.query(&query)?.into_unoptimized_plan());
        }
        let (checks, history) = ([check], History::default());
        let bind = Suite::bind(session.context()?, &checks, &self.calendar, &history);
        session.block_on(Box::pin(bind))?.map(drop)
    }

    /// Adds a classifier on one column, which fails the run for a value that does not meet it.
    pub(super) fn classify(&mut self, clause: &Clause<'_>, column: &str, rule: Entry) {
        let written = &self.draft.tables[clause.table].classifiers;
        let is_rival = |other: &&Entry| {
            let judged = &other.value["column_names"][0];
            other.key == rule.key && (judged == column || judged[0] == column)
        };
        let mut settings = match written.iter().filter(is_rival).count() {
            0 => json!({"column_names": [column]}),
            n => json!({"column_names": [[column, format!("{column}_{}_{}", rule.key, n + 1)]]}),
        };
        for (key, value) in rule.value.as_object().into_iter().flatten() {
            settings[key] = value.clone();
        }
        // A cell that cannot be judged has a null's verdict, which would pass.
        let rule = Entry::new(&rule.key, settings).with("on_wrong_value", "fail");
        match parsed::<Classifier>(&rule).and_then(|classifier| classifier.validate()) {
            Ok(()) => {
                let rule = rule.because(self.comment(clause));
                self.draft.tables[clause.table].classifiers.push(rule);
            }
            Err(error) => self.give_up(clause, error.message()),
        }
    }
}
