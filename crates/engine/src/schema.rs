//! The JSON Schema of a project file: that of its types, and the short forms that the YAML reader
//! takes for any type.

use schemars::generate::SchemaSettings;
use schemars::transform::{RemoveRefSiblings, Transform, transform_subschemas};
use schemars::{Schema, json_schema};
use serde_json::{Map, Value, json};

use crate::project::{Connectors, keys};

/// The JSON Schema (draft 7) of a project file and of the files that it includes, for editors.
///
/// It checks keys and shapes. [`Project::load`](crate::Project::load) and validation check the rest.
pub fn project_schema() -> String {
    with_connectors(&Connectors::default())
}

pub(crate) fn with_connectors(connectors: &Connectors) -> String {
    let mut generator = SchemaSettings::draft07().into_generator();
    let mut root = json_schema!({
        "$schema": generator.settings().meta_schema,
        "title": "Tablegate project",
    });
    root.ensure_object().append(keys::map(&mut generator, keys::FILE).ensure_object());
    let shared = keys::map(&mut generator, keys::ANY_SUBSCRIBER);
    let sources = connectors.sources.schema(&mut generator, None);
    let sinks = connectors.sinks.schema(&mut generator, shared.get("properties"));
    let mut definitions = generator.take_definitions(false);
    definitions.extend([(keys::SOURCE_KINDS.into(), sources), (keys::SINK_KINDS.into(), sinks)]);
    root.insert("definitions".into(), definitions.clone().into());
    AsYaml(definitions).transform(&mut root);
    RemoveRefSiblings::default().transform(&mut root);
    format!("{:#}", root.as_value())
}

/// Widens the schemas of types to what the YAML reader takes for them. It holds the definitions.
struct AsYaml(Map<String, Value>);

impl Transform for AsYaml {
    fn transform(&mut self, schema: &mut Schema) {
        transform_subschemas(self, schema);
        // The names of Rust's number types mean nothing to an editor.
        schema.remove("format");
        if let Some(Value::String(text)) = schema.get_mut("description") {
            *text = summary(text);
        }

        let value = schema.as_value();
        let is = |name: &str| value["type"] == name || list(&value["type"]).contains(&name.into());
        let is_free = ["const", "enum", "pattern"].iter().all(|key| value.get(key).is_none());
        if is("string") && is_free {
            schema.insert("type".into(), json!(["string", "number", "boolean", "null"]));
        } else if is("array") {
            let (item, description) = (value["items"].clone(), schema.remove("description"));
            schema.insert("type".into(), json!(["array", "null"]));
            *schema = json_schema!({"anyOf": [schema, item]});
            schema.ensure_object().extend(description.map(|text| ("description".into(), text)));
        } else if needs_no_key(value) {
            schema.insert("type".into(), json!(["object", "null"]));
        } else if let Some(variants) = schema.remove("oneOf") {
            schema.insert("anyOf".into(), self.variants(list(&variants)).into());
        }
    }
}

impl AsYaml {
    /// An enum is a name alone where that says enough, or a map of one name to its settings.
    fn variants(&self, variants: &[Value]) -> Vec<Value> {
        let (mut forms, mut units, mut properties) = (Vec::new(), Vec::new(), Map::new());
        for variant in variants {
            if variant["type"] == "string" {
                let names = list(&variant["enum"]).iter().chain(variant.get("const"));
                units.extend(names.filter_map(Value::as_str));
                forms.push(variant.clone());
            }
            for (name, settings) in variant["properties"].as_object().into_iter().flatten() {
                let defined = self.resolve(settings);
                let own = variant["description"].as_str().filter(|it| !it.starts_with("See "));
                let description = summary(own.or(defined["description"].as_str()).unwrap_or(name));
                if needs_no_key(defined) || list(&defined["anyOf"]).iter().any(needs_no_key) {
                    forms.push(json!({"const": name, "description": description}));
                }
                let mut settings = settings.clone();
                settings["description"] = description.into();
                properties.insert(name.clone(), settings);
            }
        }
        let mut map = json!({
            "type": "object",
            "properties": properties,
            "additionalProperties": false,
            "minProperties": 1,
            "maxProperties": 1,
        });
        if !units.is_empty() {
            // As a pattern, `append: {}` is accepted without being offered.
            let nothing = json!({"type": ["object", "null"], "maxProperties": 0});
            map["patternProperties"] = json!({format!("^({})$", units.join("|")): nothing});
        }
        forms.push(map);
        forms
    }

    fn resolve<'a>(&'a self, schema: &'a Value) -> &'a Value {
        let name = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next());
        name.and_then(|name| self.0.get(name)).unwrap_or(schema)
    }
}

/// Whether it is a map of settings that all have defaults.
fn needs_no_key(schema: &Value) -> bool {
    schema["additionalProperties"] == false
        && list(&schema["required"]).is_empty()
        && schema.get("anyOf").is_none()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The first paragraph of a doc comment, on one line and with no links to Rust items.
fn summary(doc: &str) -> String {
    let first = doc.split("\n\n").next().unwrap_or(doc);
    first.replace('\n', " ").replace("[`", "`").replace("`]", "`")
}
