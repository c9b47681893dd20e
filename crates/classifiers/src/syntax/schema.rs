//! The JSON Schema of a classifier, put together from the lists that it is read by.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use crate::builder::Definition;
use crate::classifier::Shared;
use crate::family::Rule;
use crate::{Classifier, Column, CustomRow, IsUnique};

impl JsonSchema for Classifier {
    fn schema_name() -> Cow<'static, str> {
        "Classifier".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let own = Rule::schemas(generator);
        let shared = Shared::json_schema(generator).to_value();
        let columns = generator.subschema_for::<Vec<Column>>();
        let names = |description: &str| json!({"description": description, "type": "array", "items": {"type": "string"}});
        let rules = own.into_iter().map(|(rule, doc, own)| {
            let mut settings = settings(Rule::setting_keys(rule), own.as_value(), &shared);
            if rule == CustomRow::KEY {
                settings.ensure_object()["properties"]["column_names"] =
                    names("The columns that the classifier is given, in this order.");
            } else if rule == IsUnique::KEY {
                let key = names("The columns that make the key together.");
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

/// The map of these keys, each as the schema of the rule's own settings or of [`Shared`] has it.
fn settings(keys: &[&str], own: &Value, shared: &Value) -> Schema {
    let properties = keys.iter().filter_map(|&key| {
        let found = own["properties"].get(key).or(shared["properties"].get(key))?;
        Some((key.to_owned(), found.clone()))
    });
    let required = own["required"].as_array().map_or(&[][..], Vec::as_slice);
    let required = keys.iter().filter(|&&key| required.contains(&key.into()));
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
