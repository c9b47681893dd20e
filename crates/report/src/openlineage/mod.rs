//! A run's report as OpenLineage events, for a data catalog.
//!
//! A run is one transaction, and so one run of one [`Job`]. The standard puts the results of checks
//! on inputs, so each table that was judged is an input, and an output too if it was committed.

mod dataset;
mod endpoint;
pub(crate) mod findings;

use std::time::Duration;

use chrono::{DateTime, SecondsFormat, Utc};
pub use dataset::Dataset;
pub use endpoint::Endpoint;
use serde_json::{Value, json};
use tablegate_core::{Outcome, Report};
use uuid::Uuid;

const PRODUCER: &str = concat!("urn:tablegate:", env!("CARGO_PKG_VERSION"));
const SPECIFICATION: &str = "https://openlineage.io/spec";

/// What a catalog calls the work that is run again and again, and the datasets of one run of it.
#[derive(Debug, Clone)]
#[must_use]
pub struct Job {
    namespace: String,
    name: String,
    owner: Option<String>,
    inputs: Vec<Dataset>,
    outputs: Vec<Dataset>,
}

impl Job {
    /// A job with no datasets yet.
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        let (namespace, name) = (namespace.into(), name.into());
        Self { namespace, name, owner: None, inputs: Vec::new(), outputs: Vec::new() }
    }

    /// Sets the email address of its owner.
    pub fn owner(self, owner: impl Into<String>) -> Self {
        Self { owner: Some(owner.into()), ..self }
    }

    /// Adds a dataset that the run read or judged. The checks of one that is added twice are joined.
    pub fn input(mut self, dataset: Dataset) -> Self {
        match self.inputs.iter_mut().find(|known| known.is(&dataset)) {
            Some(known) => known.add_checks_of(dataset),
            None => self.inputs.push(dataset),
        }
        self
    }

    /// Adds a dataset that the run wrote. It is left out unless the run committed a version.
    pub fn output(mut self, dataset: Dataset) -> Self {
        self.outputs.push(dataset);
        self
    }

    /// The run's `START` event, and its `COMPLETE` or `FAIL` event with the datasets.
    pub fn events(&self, report: &Report) -> Vec<Value> {
        // A project that does not load ends before its run has an id and a time.
        let (id, started) = match report.run_id.parse::<Uuid>() {
            Ok(id) => (id, report.started_at),
            Err(_) => (Uuid::now_v7(), Utc::now()),
        };
        let ended = started + Duration::try_from_secs_f64(report.seconds).unwrap_or_default();
        let kind = if report.outcome == Outcome::Passed { "COMPLETE" } else { "FAIL" };
        let mut tags = vec![tag("outcome", json!(report.outcome))];
        tags.extend(report.error.as_ref().map(|error| tag("error_kind", json!(error.kind))));
        let published = self.outputs.iter().filter(|_| report.version.is_some());

        let mut end = self.event(kind, id, ended);
        end["run"]["facets"] = Facet::all([(Facet::RUN_TAGS, Some(json!({"tags": tags})))]);
        end["inputs"] = self.inputs.iter().map(Dataset::as_input).collect();
        end["outputs"] = published.map(Dataset::as_output).collect();
        vec![self.event("START", id, started), end]
    }

    fn event(&self, kind: &str, id: Uuid, time: DateTime<Utc>) -> Value {
        let owners = self.owner.as_ref().map(|name| json!({"owners": [owner(name, "MAINTAINER")]}));
        json!({
            "eventType": kind,
            "eventTime": time.to_rfc3339_opts(SecondsFormat::Micros, true),
            "producer": PRODUCER,
            "schemaURL": format!("{SPECIFICATION}/2-0-2/OpenLineage.json#/$defs/RunEvent"),
            "run": {"runId": id},
            "job": {
                "namespace": self.namespace,
                "name": self.name,
                "facets": Facet::all([(Facet::JOB_OWNERSHIP, owners)]),
            },
            "inputs": [],
            "outputs": [],
        })
    }
}

/// A facet of the standard: its key, and the version and name of its schema.
#[derive(Clone, Copy)]
struct Facet(&'static str, &'static str, &'static str);

impl Facet {
    const ASSERTIONS: Self =
        Self("dataQualityAssertions", "1-1-0", "DataQualityAssertionsDatasetFacet");
    const COLUMN_LINEAGE: Self = Self("columnLineage", "1-2-0", "ColumnLineageDatasetFacet");
    const INPUT_METRICS: Self =
        Self("dataQualityMetrics", "1-0-3", "DataQualityMetricsInputDatasetFacet");
    const JOB_OWNERSHIP: Self = Self("ownership", "1-0-1", "OwnershipJobFacet");
    const METRICS: Self = Self("dataQualityMetrics", "1-0-0", "DataQualityMetricsDatasetFacet");
    const OWNERSHIP: Self = Self("ownership", "1-0-1", "OwnershipDatasetFacet");
    const RUN_TAGS: Self = Self("tags", "1-0-0", "TagsRunFacet");
    const SCHEMA: Self = Self("schema", "1-2-0", "SchemaDatasetFacet");
    const TAGS: Self = Self("tags", "1-0-0", "TagsDatasetFacet");
    const VERSION: Self = Self("version", "1-0-1", "DatasetVersionDatasetFacet");

    /// The map of those that have a body.
    fn all(facets: impl IntoIterator<Item = (Self, Option<Value>)>) -> Value {
        let signed = |(Self(key, version, name), body): (Self, Option<Value>)| {
            let mut body = body?;
            body["_producer"] = PRODUCER.into();
            body["_schemaURL"] =
                format!("{SPECIFICATION}/facets/{version}/{name}.json#/$defs/{name}").into();
            Some((key, body))
        };
        facets.into_iter().filter_map(signed).collect()
    }
}

fn owner(name: &str, kind: &str) -> Value {
    json!({"name": name, "type": kind})
}

fn tag(key: &str, value: impl Into<Value>) -> Value {
    json!({"key": key, "value": value.into(), "source": "TABLEGATE"})
}
