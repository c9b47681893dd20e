//! Whether an SQL condition is true of a row. The engine registers the row classifier that knows.

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};
use tablegate_core::Error;

use super::RowRule;
use crate::builder::{Definition, Settings, builder, keys};
use crate::classifier::blank;
use crate::{Column, Columns};

builder! {
    /// Passes a row for which an SQL condition is true. It works only in a project's run.
    Satisfies { key: "satisfies", row_settings: Condition }
}

impl Satisfies {
    /// Judges by a condition such as `shipped >= ordered`, under a verdict of this name.
    pub fn new(name: impl Into<String>, condition: impl Into<String>) -> Self {
        Self::of(Columns::all(), Condition { name: name.into(), condition: condition.into() })
    }
}

// `condition` comes first, so that it is the one asked for when both are missing.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(crate) struct Condition {
    /// One SQL expression over the row's columns, such as `shipped >= ordered`.
    condition: String,
    /// The verdict's name; for `custom`, the name under which the classifier is registered.
    name: String,
}

impl Serialize for Condition {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([("name", &self.name), ("condition", &self.condition)])
    }
}

impl Settings for Condition {
    const KEYS: &[&str] = keys!("name", "condition");
}

impl RowRule for Condition {
    fn verdict(&self) -> Option<&str> {
        Some(&self.name)
    }

    fn faults(&self, _: Option<&[Column]>) -> Vec<Error> {
        let faults = [blank("name", self.verdict()), blank("condition", Some(&self.condition))];
        faults.into_iter().flatten().collect()
    }

    fn describe(&self, _: &[&str]) -> String {
        Vec::from_iter(self.condition.split_whitespace()).join(" ")
    }

    fn call(&self) -> Option<(&str, Value)> {
        Some((Satisfies::KEY, json!({"condition": self.condition})))
    }
}
