//! A project with its comments, before it is text.

use serde_json::{Map, Value, json};
pub(crate) use tablegate_core::counted;
use tablegate_core::{Code, Warning, names};

#[derive(Default)]
pub struct Draft {
    /// The comment that opens the file.
    pub heading: String,
    pub owner: Option<String>,
    /// Besides `PII`.
    pub masked_tags: Vec<String>,
    pub variables: Vec<Entry>,
    pub tables: Vec<Table>,
    pub warnings: Vec<Warning>,
}

#[derive(Default)]
pub struct Table {
    pub name: String,
    pub comment: String,
    pub rows: Option<u64>,
    pub source: Vec<Entry>,
    /// Its rows are checked where they are, and not stored.
    pub is_external: bool,
    pub flags: Map<String, Value>,
    pub columns: Vec<Entry>,
    pub classifiers: Vec<Entry>,
    /// Whether a NaN verdict passes.
    pub nan_is_ok: bool,
    pub expect: Vec<Entry>,
}

/// A setting, a column or a rule.
#[derive(Clone)]
pub struct Entry {
    pub key: String,
    pub value: Value,
    pub comment: String,
    /// It is written as a comment, for a person to switch on.
    pub is_off: bool,
}

impl Entry {
    pub fn new(key: &str, value: impl Into<Value>) -> Self {
        Self { key: key.into(), value: value.into(), comment: String::new(), is_off: false }
    }

    pub fn because(self, comment: impl Into<String>) -> Self {
        Self { comment: comment.into(), ..self }
    }

    pub fn off(self) -> Self {
        Self { is_off: true, ..self }
    }

    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.value[key] = value.into();
        self
    }

    /// An expectation that reports call by a test's name. One test may give a failure and a warning.
    pub fn named(self, test: &str) -> Self {
        let ending = if self.value["criticality"] == "warning" { "_warning" } else { "" };
        self.with("name", format!("{test}{ending}"))
    }

    /// As an item of a list of rules.
    pub fn tagged(&self) -> Value {
        json!({ &self.key: self.value })
    }
}

impl Draft {
    pub fn warn(&mut self, message: impl Into<String>) {
        self.warnings.push(Warning::coded(Code::NeedsReview, message));
    }

    /// The first of `wanted` that no table has, or else the last with a number.
    pub fn free_name(&self, wanted: &[String]) -> String {
        let last = wanted.last().map_or("table", String::as_str);
        let is_free =
            |name: &String| self.tables.iter().all(|it| names::fold(&it.name) != names::fold(name));
        let numbered = (2..).map(|number| format!("{last}_{number}"));
        wanted.iter().cloned().chain(numbered).find(is_free).unwrap_or_default()
    }
}

impl Table {
    /// Its path or its URL, or in a database its name.
    pub fn path(&self) -> &str {
        if self.is_external {
            let name = self.source.iter().find(|entry| entry.key == "table");
            return name.and_then(|entry| entry.value.as_str()).unwrap_or("a query");
        }
        self.source.first().and_then(|entry| entry.value.as_str()).unwrap_or_default()
    }

    /// How many classifiers and expectations it has that are switched on.
    pub fn rule_count(&self) -> usize {
        self.classifiers.iter().chain(&self.expect).filter(|it| !it.is_off).count()
    }
}

/// A key's one column, or its list of them.
pub(crate) fn key(columns: &[impl AsRef<str>]) -> Value {
    match columns {
        [one] => one.as_ref().into(),
        _ => columns.iter().map(AsRef::as_ref).collect(),
    }
}
