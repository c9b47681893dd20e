//! What a cluster needs of the engine. This is not a stable interface: `tablegate-cluster` is its
//! one user, and all the processes of a cluster are of one version.

mod task;

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{DataFusionError, Statistics};
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::{SessionConfig, SessionContext};
use tablegate_core::{Error, Result};
use tablegate_operators::Manifest;

pub use tablegate_connectors::Batches;
pub use task::{GateTask, Read};

/// The stack that a thread needs to plan or to gate.
pub const STACK_BYTES: usize = crate::sql::STACK_BYTES;

/// An error from while rows were read, in the engine's words.
pub fn running_error(error: DataFusionError) -> Error {
    crate::sql::running_error(error)
}

/// Registers the functions that a run's plans may call.
pub fn register_functions(context: &SessionContext) {
    tablegate_expectations::register_functions(context);
    crate::sql::register_functions(context);
}

/// The bytes for joins, sorts and aggregates under a memory limit, or under the default one.
pub fn pool_bytes(limit: Option<usize>) -> usize {
    crate::memory::pool_bytes(limit)
}

/// Where a run's gates and queries are carried out, if not on its own threads.
#[async_trait]
pub trait Executor: Debug + Send + Sync {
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

/// An executor that has answered.
#[derive(Debug, Clone)]
pub(crate) struct Cluster {
    pub(crate) executor: Arc<dyn Executor>,
    pub(crate) threads: usize,
}

impl Cluster {
    /// Enough to even out slow executors and to lose little with one that dies.
    const TASKS_PER_THREAD: usize = 4;

    pub(crate) fn most_tasks(&self) -> usize {
        self.threads * Self::TASKS_PER_THREAD
    }
}
