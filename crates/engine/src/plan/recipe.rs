//! A gate as data, so that any process can bind it.

use std::ops::Deref;

use chrono::{DateTime, NaiveDate, Utc};
use chrono_tz::Tz;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use serde::{Deserialize, Serialize};
use tablegate_classifiers::Registry;
use tablegate_core::{Error, Result};
use tablegate_operators::{DataQuality, Gate, Manifest, Sink};

use super::Context;
use crate::append::RUN_ID;
use crate::model::Role;
use crate::relational::{self, Conditions, Key, Setting, Targets};
use crate::sql::Session;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Recipe {
    table: String,
    schema: SchemaRef,
    checks: Vec<DataQuality>,
    targets: Targets,
    zone: String,
    today: NaiveDate,
    now: DateTime<Utc>,
    run_id: String,
    /// The outputs that get a column with the run's id.
    stamped: Vec<String>,
}

/// A gate, with what it was bound from.
pub(crate) struct BoundGate {
    gate: Gate,
    keys: Vec<Key>,
    pub(crate) recipe: Recipe,
}

impl Deref for BoundGate {
    type Target = Gate;

    fn deref(&self) -> &Gate {
        &self.gate
    }
}

impl BoundGate {
    /// The keys that need a first pass. Each batch comes with a column of marks for each.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &Key> {
        self.keys.iter()
    }

    /// Whether a row's verdicts depend on the rows before it.
    pub(crate) fn has_unique_key(&self) -> bool {
        self.keys().any(|key| key.target.is_none())
    }

    /// A batch as the inner gate takes it.
    pub(crate) fn supply(&self, batch: RecordBatch) -> Result<RecordBatch> {
        relational::supply(&self.keys, self.recipe.schema.fields().len(), batch)
    }

    pub(crate) fn run(
        &self,
        batches: impl Iterator<Item = Result<RecordBatch>>,
        sink: &Sink,
    ) -> Result<Manifest> {
        self.gate.run(batches.map(|batch| self.supply(batch?)), sink)
    }

    /// The gate with none of its checks.
    pub(crate) fn open(&self) -> Result<Self> {
        Recipe { checks: Vec::new(), ..self.recipe.clone() }.bind(&Registry::default())
    }
}

impl Recipe {
    pub(crate) fn bind(self, registry: &Registry) -> Result<BoundGate> {
        let zone = self.zone.parse::<Tz>().map_err(|error| Error::compute(error.to_string()))?;
        let Self { table, schema, targets, today, now, .. } = &self;
        let setting = Setting {
            table: table.clone(),
            schema: schema.clone(),
            targets: targets.clone(),
            zone,
            today: *today,
            now: *now,
        };
        let mut registry = registry.clone();
        registry.set_time_zone(zone).register_row("satisfies", Conditions::new(setting.clone()));
        let mut keys = Vec::new();
        let mut gate = Gate::bind_by(table, schema.clone(), &self.checks, &mut |rule| {
            let Some(binding) = rule.bind_key(schema).transpose()? else {
                return rule.bind(schema, &registry);
            };
            keys.extend(setting.key(rule, &binding)?);
            Ok(binding)
        })?;
        let outputs: Vec<_> = gate.outputs().iter().map(|it| it.table().to_owned()).collect();
        for table in outputs.iter().filter(|table| self.stamped.contains(table)) {
            gate = gate.with_constant(table, RUN_ID, &self.run_id)?;
        }
        Ok(BoundGate { gate, keys, recipe: self })
    }
}

impl Context<'_> {
    /// A gate that passes every row as it is. `name` need not be a table of the project.
    pub(crate) fn open_gate(&self, name: &str, schema: SchemaRef) -> Result<BoundGate> {
        self.recipe(name, schema).bind(&self.registry)
    }

    /// A table's gate, which adds the run's id to each appended quarantine or summary. `session`
    /// has the tables that it looks in, as far as they are known.
    pub(crate) fn gate(
        &self,
        table: &str,
        schema: SchemaRef,
        session: &Session,
    ) -> Result<BoundGate> {
        let declared = &self.model.tables[table];
        let outputs = declared.derived.iter().map(String::as_str).chain([table]);
        let stamped = outputs.filter(|table| {
            let table = &self.model.tables[*table];
            table.keeping.appends()
                && matches!(table.role, Role::Quarantine | Role::Summary | Role::BadRecords)
        });
        let (checks, stamped) = (declared.checks.clone(), stamped.map(str::to_owned).collect());
        let targets = self.model.named_targets(table).filter_map(|written| {
            let name = self.model.find(written).ok()?;
            let schema = session.relation(name).ok().map(|it| it.schema);
            Some((written.to_owned(), (name.to_owned(), schema)))
        });
        Recipe { checks, stamped, targets: targets.collect(), ..self.recipe(table, schema) }
            .bind(&self.registry)
    }

    fn recipe(&self, table: &str, schema: SchemaRef) -> Recipe {
        Recipe {
            table: table.to_owned(),
            schema,
            checks: Vec::new(),
            targets: Targets::new(),
            today: self.stamp.today(),
            now: self.stamp.time(),
            zone: self.model.project.time_zone.name().to_owned(),
            run_id: self.stamp.id().to_owned(),
            stamped: Vec::new(),
        }
    }
}
