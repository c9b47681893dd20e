//! The work that is sent to another process.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use serde::{Deserialize, Serialize};
use tablegate_classifiers::Registry;
use tablegate_connectors::Batches;
use tablegate_core::{Error, Result};
use tablegate_operators::{Manifest, Sink};
use tablegate_runtime::ScratchFolder;
use tablegate_sql::{QueryExecutor, Read};
use tablegate_store::internal::Permit;
use tablegate_store::{RunStamp, Store, Transaction};

use crate::{Projection, Recipe};

/// A gate, and where it writes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GateTask {
    pub recipe: Recipe,
    pub input: Projection,
    /// The outputs that are written, under this permit.
    pub written: Option<(Vec<String>, Permit)>,
}

impl GateTask {
    /// Gates one partition. `registry` holds the custom classifiers.
    pub fn run(&self, batches: Batches, registry: &Registry) -> Result<Manifest> {
        let on_executor = |error: Error| error.context("on an executor");
        let gate = self.recipe.clone().bind(registry);
        let gate = gate.map_err(|error| {
            on_executor(Error::compute(error.message()))
                .with_help("start the executors from a program that registers the same classifiers")
        })?;
        let run = |tables: &[String], transaction: &Transaction| {
            gate.run(self.input.apply(batches), &Sink::new(transaction).only(tables))
        };
        match &self.written {
            Some((tables, permit)) => {
                let mut reached = false;
                let written = permit.write(|transaction| {
                    reached = true;
                    run(tables, transaction)
                });
                written.map_err(|error| {
                    if reached {
                        error
                    } else {
                        error.context("an executor cannot reach the store")
                    }
                })
            }
            None => {
                let nowhere = ScratchFolder::new().map_err(on_executor)?;
                run(&[], &Store::scratch(nowhere.path())?.begin(RunStamp::default())?)
            }
        }
    }
}

/// Where a run's gates are carried out, if not on its own threads.
#[async_trait]
pub trait Executor: QueryExecutor {
    /// What the task makes of each read, in order.
    async fn gate_files(&self, task: &GateTask, reads: &[Read]) -> Result<Vec<Result<Manifest>>>;

    /// What the task makes of each partition of a plan, in order.
    async fn gate_query(
        &self,
        task: &GateTask,
        plan: Arc<dyn ExecutionPlan>,
        config: &SessionConfig,
    ) -> Result<Vec<Result<Manifest>>>;
}
