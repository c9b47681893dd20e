//! The connectors that a project file can name with `kind`.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tablegate_connector_api::{SinkConnector, SourceConnector};
use tablegate_core::Error;
use tablegate_yaml::{Node, Reader};

use super::{Sink, Source};

/// The sources and sinks that a project file can name with `kind`. The default has those that come
/// with Tablegate. Add your own, and pass it to a [`Loader`](super::Loader).
#[derive(Debug, Clone)]
pub struct Connectors {
    pub(crate) sources: Kinds<Source>,
    pub(crate) sinks: Kinds<Sink>,
}

impl Default for Connectors {
    fn default() -> Self {
        Self { sources: Kinds(BTreeMap::new()), sinks: Kinds(BTreeMap::new()) }
            .source::<tablegate_adbc::Source>("adbc")
            .sink::<tablegate_adbc::Sink>("adbc")
            .source::<tablegate_delta::Source>("delta")
            .sink::<tablegate_delta::Sink>("delta")
            .source::<tablegate_postgres::Source>("postgres")
            .sink::<tablegate_postgres::Sink>("postgres")
    }
}

impl Connectors {
    /// Lets a `source` or an `external` table have this `kind`, in place of any connector that had
    /// it. The other keys beside `kind` are the fields of `T`.
    #[must_use]
    pub fn source<T>(mut self, kind: impl Into<String>) -> Self
    where
        T: SourceConnector + DeserializeOwned + JsonSchema,
    {
        let read: Read<Source> = |reader, node| reader.read::<T>(node).map(Source::connector);
        self.sources.0.insert(kind.into(), Kind { read, schema: T::json_schema });
        self
    }

    /// Lets a subscriber have this `kind`, in place of any connector that had it. The subscriber's
    /// keys are the fields of `T`, except for `kind`, `table` and the metaflags, such as `owner`.
    #[must_use]
    pub fn sink<T>(mut self, kind: impl Into<String>) -> Self
    where
        T: SinkConnector + DeserializeOwned + JsonSchema,
    {
        let read: Read<Sink> = |reader, node| reader.read::<T>(node).map(Sink::connector);
        self.sinks.0.insert(kind.into(), Kind { read, schema: T::json_schema });
        self
    }

    /// As [`project_schema`](crate::project_schema), for project files that use these connectors.
    pub fn project_schema(&self) -> String {
        crate::schema::with_connectors(self)
    }
}

type Read<T> = fn(&Reader, &Arc<Node>) -> Option<T>;

#[derive(Clone)]
struct Kind<T> {
    read: Read<T>,
    schema: fn(&mut SchemaGenerator) -> Schema,
}

/// The kinds of source, or of sink, by name.
#[derive(Clone)]
pub(crate) struct Kinds<T>(BTreeMap<String, Kind<T>>);

impl<T> Kinds<T> {
    /// Reads a map that has a `kind`. Its `shared` keys are not the connector's.
    pub(super) fn read(&self, reader: &Reader, node: &Node, shared: &[&str]) -> Option<T> {
        let kind = node.get("kind")?;
        let name: String = reader.read(kind)?;
        let Some(known) = self.0.get(&name) else {
            let error = Error::project(format!("unknown kind `{name}`"));
            let error = error.with_nearest(&name, self.0.keys().map(String::as_str));
            reader.report(error.at(kind.place()));
            return None;
        };
        (known.read)(reader, &node.with_keys(|key| key != "kind" && !shared.contains(&key)))
    }

    /// The schema of a map of any of these kinds, which may also have the `shared` properties.
    pub(crate) fn schema(&self, generator: &mut SchemaGenerator, shared: Option<&Value>) -> Value {
        let forms = self.0.iter().map(|(name, kind)| {
            let mut settings = (kind.schema)(generator);
            let mut form = Value::Object(std::mem::take(settings.ensure_object()));
            form["properties"]["kind"] = json!({"const": name, "description": "The connector."});
            for (key, schema) in shared.and_then(Value::as_object).into_iter().flatten() {
                form["properties"][key] = schema.clone();
            }
            let required = form["required"].as_array().into_iter().flatten().cloned();
            form["required"] = required.chain(["kind".into()]).collect();
            form
        });
        json_schema!({"anyOf": Vec::from_iter(forms)}).to_value()
    }
}

impl<T> fmt::Debug for Kinds<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}
