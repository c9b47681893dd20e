//! Queries that run on a cluster. All its processes are of one version.

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{DataFusionError, Statistics};
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::{SessionConfig, SessionContext};
use tablegate_core::Result;

use crate::Read;

/// Registers the functions that a run's plans may call.
pub fn register_functions(context: &SessionContext) {
    tablegate_expectations::register_functions(context);
    crate::corrections::register_functions(context);
}

/// Where a run's queries are carried out, if not on its own threads.
#[async_trait]
pub trait QueryExecutor: Debug + Send + Sync {
    /// How many tasks it works on at once, or why it cannot work.
    async fn threads(&self) -> Result<usize>;

    /// Adds the settings and the rules under which a plan can be run there.
    fn configure(&self, session: SessionStateBuilder) -> SessionStateBuilder;

    /// A plan with a partition for each of `reads`. It can also be executed in this process.
    fn scan(
        &self,
        reads: &[Read],
        schema: SchemaRef,
        statistics: Statistics,
    ) -> Result<Arc<dyn ExecutionPlan>>;

    /// The rows of a plan that gives few.
    async fn query(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        config: &SessionConfig,
    ) -> Result<Vec<RecordBatch>, DataFusionError>;
}

/// An executor that has answered.
#[derive(Debug, Clone)]
pub struct Cluster {
    pub executor: Arc<dyn QueryExecutor>,
    pub threads: usize,
}

impl Cluster {
    /// Enough to even out slow executors and to lose little with one that dies.
    const TASKS_PER_THREAD: usize = 4;

    pub fn most_tasks(&self) -> usize {
        self.threads * Self::TASKS_PER_THREAD
    }
}
