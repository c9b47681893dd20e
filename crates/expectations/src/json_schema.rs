//! What the derived JSON Schemas lack.

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};
use tablegate_core::Criticality;

/// Lets `other` stand for the required `key`, as `#[serde(alias)]` does.
pub(crate) fn alias(key: &'static str, other: &'static str) -> impl FnMut(&mut Schema) {
    move |schema| {
        if let Some(properties) = schema.get_mut("properties") {
            properties[other] = properties[key].clone();
        }
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.retain(|name| name != key);
        }
        schema.insert("anyOf".into(), json!([{"required": [key]}, {"required": [other]}]));
    }
}

pub(crate) fn criticality(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"oneOf": [
        {"type": "string", "const": Criticality::Critical, "description": "Nothing is committed."},
        {"type": "string", "const": Criticality::Warning, "description": "It is reported."},
    ]})
}
