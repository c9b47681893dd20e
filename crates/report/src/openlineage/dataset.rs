use serde_json::{Map, Value, json};
use tablegate_core::{Criticality, ExpectationResult, Status, TableReport, Warning};
use tablegate_metaflags::{Kind, Object};

use super::findings::{counts, failures_of, is_clean};
use super::{Facet, owner, tag};

/// Something that a [`Job`](super::Job) reads or writes, and what is known of it.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Dataset {
    namespace: String,
    name: String,
    fields: Vec<Value>,
    owners: Vec<Value>,
    tags: Vec<Value>,
    version: Option<u64>,
    direct: Map<String, Value>,
    indirect: Vec<Value>,
    stored: Option<Value>,
    judged: Option<Value>,
    assertions: Vec<Value>,
}

impl Dataset {
    /// The namespace says where it is kept, as `file` or `s3://bucket` do.
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), name: name.into(), ..Self::default() }
    }

    /// Adds the owners and the effective tags of a table and of its columns.
    pub fn flags(mut self, table: Object<'_>) -> Self {
        self.owners.extend(table.owner().map(|name| owner(name, "MAINTAINER")));
        self.tags.extend(table.tags().into_iter().map(|key| tag(key, "true")));
        for part in table.children().filter(|part| !part.deleted()) {
            let own = part.owner().filter(|name| Some(*name) != table.owner());
            let own = own.map(|name| owner(name, "COLUMN_MAINTAINER"));
            self.owners.extend(own.filter(|own| !self.owners.contains(own)));
            if part.kind() != Kind::Extractor {
                self.tags.extend(part.tags().into_iter().map(|key| {
                    let mut tag = tag(key, "true");
                    tag["field"] = part.own_name().into();
                    tag
                }));
            }
        }
        self
    }

    /// Adds a column to its schema.
    pub fn column(mut self, name: &str, data_type: &str, description: Option<&str>) -> Self {
        self.fields.push(present(json!({
            "name": name,
            "type": data_type,
            "description": description,
            "ordinal_position": self.fields.len() + 1,
        })));
        self
    }

    /// Says that the value of `column` is computed from a column of `input`.
    pub fn computed_from(mut self, column: &str, input: &Self, input_column: &str) -> Self {
        let entry = self.direct.entry(column).or_insert_with(|| json!({"inputFields": []}));
        if let Some(inputs) = entry["inputFields"].as_array_mut() {
            inputs.push(input.field(input_column, "DIRECT"));
        }
        self
    }

    /// Says that a column of `input` filters, joins, groups or sorts its rows.
    pub fn shaped_by(mut self, input: &Self, input_column: &str) -> Self {
        self.indirect.push(input.field(input_column, "INDIRECT"));
        self
    }

    /// Sets the committed version that the job read or wrote, and its size.
    pub fn committed(self, version: u64, rows: u64, bytes: u64) -> Self {
        let stored = json!({"rowCount": rows, "bytes": bytes, "columnMetrics": {}});
        Self { version: Some(version), stored: Some(stored), ..self }
    }

    /// Adds what its gate found: an assertion for each boolean verdict column and each failure.
    pub fn gated(mut self, table: &TableReport) -> Self {
        let mut metrics = Map::new();
        for (name, verdict) in table.verdicts.iter().filter(|(_, it)| it.passed.is_some()) {
            let blocks = failures_of(table, verdict).next().is_some();
            self.assertions.push(present(json!({
                "assertion": verdict.classifier,
                "name": name,
                "column": verdict.column_name,
                "success": is_clean(verdict),
                "severity": (!is_clean(verdict)).then(|| severity(blocks)),
                "actual": counts(verdict),
                "params": {
                    "total": verdict.total,
                    "passed": verdict.passed,
                    "failed": verdict.failed,
                    "nulls": verdict.nulls,
                    "nans": verdict.nans,
                },
            })));
            let nulls = match verdict.classifier.as_str() {
                "is_null" => verdict.passed,
                "is_not_null" => verdict.failed,
                _ => continue,
            };
            metrics.insert(verdict.column_name.clone(), json!({"nullCount": nulls}));
        }
        self.assertions.extend(table.failures.iter().map(|failure| {
            json!({
                "assertion": "gate",
                "success": false,
                "severity": severity(true),
                "actual": failure.message,
            })
        }));
        Self { judged: Some(json!({"rowCount": table.rows_in, "columnMetrics": metrics})), ..self }
    }

    /// Adds an assertion for an expectation, unless it was skipped and so has no result.
    pub fn expected(mut self, result: &ExpectationResult) -> Self {
        let blocks = result.criticality == Criticality::Critical || result.status == Status::Error;
        let assertion = json!({
            "assertion": result.name,
            "name": result.title(),
            "column": result.columns.first().filter(|_| result.columns.len() == 1),
            "success": result.status == Status::Passed,
            "severity": severity(blocks),
            "actual": result.verdict(),
            "params": present(json!({
                "total": result.total,
                "rejected": result.rejected,
                "threshold": result.threshold,
            })),
        });
        self.assertions.extend((result.status != Status::Skipped).then(|| present(assertion)));
        self
    }

    /// Adds a warning as an assertion that failed, since it may tell of a check that was not made.
    pub fn warned(mut self, warning: &Warning) -> Self {
        self.assertions.push(json!({
            "assertion": "warning",
            "success": false,
            "severity": severity(false),
            "name": warning.code,
            "actual": warning.message,
        }));
        self
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        (&self.namespace, &self.name) == (&other.namespace, &other.name)
    }

    pub(super) fn add_checks_of(&mut self, other: Self) {
        self.assertions.extend(other.assertions);
        self.judged = self.judged.take().or(other.judged);
    }

    pub(super) fn as_input(&self) -> Value {
        let mut input = self.described([]);
        input["inputFacets"] = Facet::all([
            (Facet::ASSERTIONS, listed("assertions", &self.assertions)),
            (Facet::INPUT_METRICS, self.judged.clone()),
        ]);
        input
    }

    pub(super) fn as_output(&self) -> Value {
        let lineage = (!self.direct.is_empty() || !self.indirect.is_empty())
            .then(|| json!({"fields": self.direct, "dataset": self.indirect}));
        self.described([(Facet::COLUMN_LINEAGE, lineage), (Facet::METRICS, self.stored.clone())])
    }

    fn described(&self, more: impl IntoIterator<Item = (Facet, Option<Value>)>) -> Value {
        let facets = [
            (Facet::SCHEMA, listed("fields", &self.fields)),
            (Facet::VERSION, self.version.map(|it| json!({"datasetVersion": it.to_string()}))),
            (Facet::OWNERSHIP, listed("owners", &self.owners)),
            // Also when there are none, so that a catalog forgets a tag that was taken off.
            (Facet::TAGS, (!self.owners.is_empty()).then(|| json!({"tags": self.tags}))),
        ];
        let facets = Facet::all(facets.into_iter().chain(more));
        json!({"namespace": self.namespace, "name": self.name, "facets": facets})
    }

    fn field(&self, column: &str, dependency: &str) -> Value {
        json!({
            "namespace": self.namespace,
            "name": self.name,
            "field": column,
            "transformations": [{"type": dependency}],
        })
    }
}

fn severity(blocks: bool) -> &'static str {
    if blocks { "error" } else { "warn" }
}

fn listed(key: &str, items: &[Value]) -> Option<Value> {
    (!items.is_empty()).then(|| json!({key: items}))
}

/// The standard's optional keys may be absent, but not null.
fn present(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| !value.is_null()));
    object
}
