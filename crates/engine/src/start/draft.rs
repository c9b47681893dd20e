//! A project with its comments, before it is text.

use serde_json::{Map, Value, json};
pub(super) use tablegate_core::counted;
use tablegate_core::{Code, Warning, names};

use super::StartedTable;

#[derive(Default)]
pub(super) struct Draft {
    /// The comment that opens the file.
    pub(super) heading: String,
    pub(super) owner: Option<String>,
    /// Besides `PII`.
    pub(super) masked_tags: Vec<String>,
    pub(super) tables: Vec<Table>,
    pub(super) warnings: Vec<Warning>,
}

#[derive(Default)]
pub(super) struct Table {
    pub(super) name: String,
    pub(super) comment: String,
    pub(super) rows: Option<u64>,
    pub(super) source: Vec<Entry>,
    pub(super) flags: Map<String, Value>,
    pub(super) columns: Vec<Entry>,
    pub(super) classifiers: Vec<Entry>,
    /// Whether a NaN verdict passes.
    pub(super) nan_is_ok: bool,
    pub(super) expect: Vec<Entry>,
}

/// A setting, a column or a rule.
#[derive(Clone)]
pub(super) struct Entry {
    pub(super) key: String,
    pub(super) value: Value,
    pub(super) comment: String,
    /// It is written as a comment, for a person to switch on.
    pub(super) is_off: bool,
}

impl Entry {
    pub(super) fn new(key: &str, value: impl Into<Value>) -> Self {
        Self { key: key.into(), value: value.into(), comment: String::new(), is_off: false }
    }

    pub(super) fn because(self, comment: impl Into<String>) -> Self {
        Self { comment: comment.into(), ..self }
    }

    pub(super) fn off(self) -> Self {
        Self { is_off: true, ..self }
    }

    pub(super) fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.value[key] = value.into();
        self
    }

    /// As an item of a list of rules.
    pub(super) fn tagged(&self) -> Value {
        json!({ &self.key: self.value })
    }
}

impl Draft {
    pub(super) fn warn(&mut self, message: impl Into<String>) {
        self.warnings.push(Warning::coded(Code::NeedsReview, message));
    }

    /// The first of `wanted` that no table has, or else the last with a number.
    pub(super) fn free_name(&self, wanted: &[String]) -> String {
        let last = wanted.last().map_or("table", String::as_str);
        let is_free =
            |name: &String| self.tables.iter().all(|it| names::fold(&it.name) != names::fold(name));
        let numbered = (2..).map(|number| format!("{last}_{number}"));
        wanted.iter().cloned().chain(numbered).find(is_free).unwrap_or_default()
    }
}

impl Table {
    pub(super) fn summary(&self) -> StartedTable {
        let source = self.source.first().and_then(|entry| entry.value.as_str());
        StartedTable {
            name: self.name.clone(),
            source: source.unwrap_or_default().to_owned(),
            rows: self.rows,
            rules: self.classifiers.iter().chain(&self.expect).filter(|it| !it.is_off).count(),
        }
    }
}

/// A key's one column, or its list of them.
pub(super) fn key(columns: &[impl AsRef<str>]) -> Value {
    match columns {
        [one] => one.as_ref().into(),
        _ => columns.iter().map(AsRef::as_ref).collect(),
    }
}
