//! The JSON Schema of a classifier, put together from the lists that it is read by.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use super::{Own, keys};
use crate::classifier::Shared;
use crate::family::Rule;
use crate::{Classifier, Column};

impl JsonSchema for Classifier {
    fn schema_name() -> Cow<'static, str> {
        "Classifier".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let own = Own::json_schema(generator).to_value();
        let shared = Shared::json_schema(generator).to_value();
        let columns = generator.subschema_for::<Vec<Column>>();
        let rules = Rule::KEYS.iter().zip(Rule::DOCS).map(|(&rule, doc)| {
            let mut settings = settings(keys(rule), &own, &shared);
            if rule == "references" {
                settings
                    .insert("required".into(), json!(["column", "target_table", "target_column"]));
            } else if rule == "is_unique" {
                let key = json!({
                    "description": "The columns that make the key together.",
                    "type": "array",
                    "items": {"type": "string"},
                });
                settings.ensure_object()["properties"]["column_names"] = key.clone();
                settings.insert("required".into(), json!(["column_names"]));
                settings = json_schema!({"anyOf": [settings, key]});
            } else if settings.get("required") == Some(&Value::Array(Vec::new())) {
                settings = json_schema!({"anyOf": [settings, columns]});
            }
            json_schema!({
                "description": doc.trim(),
                "type": "object",
                "properties": {rule: settings},
                "required": [rule],
                "additionalProperties": false,
            })
        });
        json_schema!({"oneOf": Vec::from_iter(rules)})
    }
}

/// The map of these keys, each as the schema of [`Own`] or of [`Shared`] has it.
fn settings(keys: &[&str], own: &Value, shared: &Value) -> Schema {
    let properties = keys.iter().filter_map(|&key| {
        let found = own["properties"].get(key).or(shared["properties"].get(key))?;
        Some((key.to_owned(), found.clone()))
    });
    let required = own["required"].as_array().into_iter().flatten();
    let required =
        required.filter(|required| keys.iter().any(|key| required.as_str() == Some(key)));
    json_schema!({
        "type": "object",
        "properties": Map::from_iter(properties),
        "required": Vec::from_iter(required),
        "additionalProperties": false,
    })
}

impl JsonSchema for Column {
    fn schema_name() -> Cow<'static, str> {
        "JudgedColumn".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A column's name, or a pair `[column, verdict column]`.",
            "anyOf": [
                {"type": "string"},
                {"type": "array", "items": {"type": "string"}, "minItems": 1, "maxItems": 2},
            ],
        })
    }
}
