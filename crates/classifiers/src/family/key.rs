//! Whether a row's key is the first of its kind, or is in another table. These verdicts depend on
//! other rows, so the rules are only data here, and the engine supplies their verdicts.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use tablegate_core::Error;

use super::RowRule;
use crate::builder::{Settings, builder, keys};
use crate::classifier::{blank, invalid, pairs};
use crate::{Column, Columns};

builder! {
    /// Passes the first row of each key, and fails the others. All the columns make one key. It
    /// works only in a project's run.
    IsUnique { key: "is_unique", row_settings: Unique }
}
builder! {
    /// Passes a row whose key is in another table. It works only in a project's run.
    References { key: "references", row_settings: Reference }
}

impl IsUnique {
    /// Judges the key that these columns make together.
    pub fn new(columns: impl IntoIterator<Item: Into<String>>) -> Self {
        Self::of(texts(columns), Unique { name: None })
    }

    /// Names the verdict, in place of `<columns>_is_unique`.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.rule.name = Some(name.into());
        self
    }
}

impl References {
    /// Looks for the key of `columns` among those of `target_columns` in `target_table`.
    pub fn new(
        columns: impl IntoIterator<Item: Into<String>>,
        target_table: impl Into<String>,
        target_columns: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        let (column, target_column) = (texts(columns), texts(target_columns));
        let target_table = target_table.into();
        Self::of(column.clone(), Reference { column, name: None, target_table, target_column })
    }

    /// Names the verdict, in place of `<columns>_references`.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.rule.name = Some(name.into());
        self
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(crate) struct Unique {
    /// The verdict's name; for `custom`, the name under which the classifier is registered.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schemars", schemars(with = "String"))]
    name: Option<String>,
}

impl Settings for Unique {
    const KEYS: &[&str] = keys!("column_names", "name");
}

impl RowRule for Unique {
    fn verdict(&self) -> Option<&str> {
        self.name.as_deref()
    }

    fn faults(&self, key: Option<&[Column]>) -> Vec<Error> {
        let key = key.unwrap_or_default();
        let faults =
            [blank("name", self.verdict()), key.is_empty().then(|| no_key("column_names"))];
        faults.into_iter().flatten().chain(pairs("a key", key)).collect()
    }

    fn describe(&self, key: &[&str]) -> String {
        if key.len() > 1 { format!("({})", key.join(", ")) } else { String::new() }
    }

    fn call(&self) -> Option<(&str, Value)> {
        None
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(crate) struct Reference {
    /// A column, or a list of them for a compound key.
    column: Vec<String>,
    /// The verdict's name; for `custom`, the name under which the classifier is registered.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schemars", schemars(with = "String"))]
    name: Option<String>,
    /// The table that must hold each key.
    pub(crate) target_table: String,
    /// Its key, with as many parts as `column`.
    pub(crate) target_column: Vec<String>,
}

impl Settings for Reference {
    const KEYS: &[&str] = keys!("column", "target_table", "target_column", "name");
}

impl RowRule for Reference {
    fn verdict(&self) -> Option<&str> {
        self.name.as_deref()
    }

    fn columns(&self) -> Option<Columns> {
        Some((&self.column).into())
    }

    fn faults(&self, _: Option<&[Column]>) -> Vec<Error> {
        let parts = match (self.column.len(), self.target_column.len()) {
            (0, _) => Some(no_key("column")),
            (ours, theirs) => (ours != theirs).then(|| {
                invalid("target_column", format!("has {theirs} parts and `column` {ours}"))
            }),
        };
        let table = blank("target_table", Some(&self.target_table));
        [blank("name", self.verdict()), table, parts].into_iter().flatten().collect()
    }

    fn describe(&self, key: &[&str]) -> String {
        let (table, theirs) = (&self.target_table, self.target_column.join(", "));
        match key {
            [_] => format!("{table}.{theirs}"),
            _ => format!("({}) -> {table} ({theirs})", key.join(", ")),
        }
    }

    fn call(&self) -> Option<(&str, Value)> {
        None
    }
}

fn texts(names: impl IntoIterator<Item: Into<String>>) -> Vec<String> {
    names.into_iter().map(Into::into).collect()
}

fn no_key(setting: &str) -> Error {
    invalid(setting, "names no column").with_help("list those of the key")
}

/// A `name:` with nothing after it is an empty name, which is refused, and not the lack of one.
pub(super) fn given<'de, D: Deserializer<'de>>(name: D) -> Result<Option<String>, D::Error> {
    String::deserialize(name).map(Some)
}
