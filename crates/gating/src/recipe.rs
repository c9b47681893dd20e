//! A gate as data, so that any process can bind it.

use std::ops::Deref;

use chrono::{DateTime, NaiveDate, Utc};
use chrono_tz::Tz;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use serde::{Deserialize, Serialize};
use tablegate_append::RUN_ID;
use tablegate_classifiers::Registry;
use tablegate_core::{Error, Result};
use tablegate_operators::{DataQuality, Gate, Manifest, Sink};
use tablegate_store::RunStamp;

use crate::condition::Conditions;
use crate::key_rule::{self, KeyRule, RuleContext, Targets};

/// What a gate knows of the run that it is in.
#[derive(Debug, Clone)]
pub struct RunClock {
    pub stamp: RunStamp,
    pub zone: Tz,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Recipe {
    table: String,
    schema: SchemaRef,
    pub checks: Vec<DataQuality>,
    pub targets: Targets,
    /// The outputs that get a column with the run's id.
    pub stamped: Vec<String>,
    zone: String,
    today: NaiveDate,
    now: DateTime<Utc>,
    run_id: String,
}

/// A gate, with what it was bound from.
pub struct BoundGate {
    gate: Gate,
    keys: Vec<KeyRule>,
    pub recipe: Recipe,
}

impl Deref for BoundGate {
    type Target = Gate;

    fn deref(&self) -> &Gate {
        &self.gate
    }
}

impl BoundGate {
    /// The keys that need a first pass. Each batch comes with a column of marks for each.
    pub fn keys(&self) -> impl Iterator<Item = &KeyRule> {
        self.keys.iter()
    }

    /// Whether a row's verdicts depend on the rows before it.
    pub fn has_unique_key(&self) -> bool {
        self.keys().any(|key| key.target.is_none())
    }

    /// A batch as the inner gate takes it.
    pub fn supply(&self, batch: RecordBatch) -> Result<RecordBatch> {
        key_rule::supply(&self.keys, self.recipe.schema.fields().len(), batch)
    }

    pub fn run(
        &self,
        batches: impl Iterator<Item = Result<RecordBatch>>,
        sink: &Sink,
    ) -> Result<Manifest> {
        self.gate.run(batches.map(|batch| self.supply(batch?)), sink)
    }

    /// The gate with none of its checks.
    pub fn open(&self) -> Result<Self> {
        Recipe { checks: Vec::new(), ..self.recipe.clone() }.bind(&Registry::default())
    }
}

impl Recipe {
    /// A gate that passes every row as it is.
    pub fn new(table: &str, schema: SchemaRef, clock: &RunClock) -> Self {
        Self {
            table: table.to_owned(),
            schema,
            checks: Vec::new(),
            targets: Targets::new(),
            stamped: Vec::new(),
            zone: clock.zone.name().to_owned(),
            today: clock.stamp.today(),
            now: clock.stamp.time(),
            run_id: clock.stamp.id().to_owned(),
        }
    }

    pub fn bind(self, registry: &Registry) -> Result<BoundGate> {
        let zone = self.zone.parse::<Tz>().map_err(|error| Error::compute(error.to_string()))?;
        let Self { table, schema, targets, today, now, .. } = &self;
        let rules = RuleContext {
            table: table.clone(),
            schema: schema.clone(),
            targets: targets.clone(),
            zone,
            today: *today,
            now: *now,
        };
        let mut registry = registry.clone();
        registry.set_time_zone(zone).register_row("satisfies", Conditions::new(rules.clone()));
        let mut keys = Vec::new();
        let mut gate = Gate::bind_by(table, schema.clone(), &self.checks, &mut |rule| {
            let Some(binding) = rule.bind_key(schema).transpose()? else {
                return rule.bind(schema, &registry);
            };
            keys.extend(rules.key(rule, &binding)?);
            Ok(binding)
        })?;
        let outputs: Vec<_> = gate.outputs().iter().map(|it| it.table().to_owned()).collect();
        for table in outputs.iter().filter(|table| self.stamped.contains(table)) {
            gate = gate.with_constant(table, RUN_ID, &self.run_id)?;
        }
        Ok(BoundGate { gate, keys, recipe: self })
    }
}
