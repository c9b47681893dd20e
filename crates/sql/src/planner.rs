//! Sends every query of a session to a cluster.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use futures::{TryStreamExt, stream};

use crate::remote::QueryExecutor;

#[derive(Debug)]
pub(super) struct ClusterPlanner(pub(super) Arc<dyn QueryExecutor>);

#[async_trait]
impl QueryPlanner for ClusterPlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let plan = DefaultPhysicalPlanner::default().create_physical_plan(plan, session).await?;
        let schema = plan.schema();
        let job = Job { executor: Arc::clone(&self.0), schema: plan.schema(), plan };
        Ok(Arc::new(StreamingTableExec::try_new(
            schema,
            vec![Arc::new(job)],
            None,
            [],
            false,
            None,
        )?))
    }
}

#[derive(Debug, Clone)]
struct Job {
    executor: Arc<dyn QueryExecutor>,
    plan: Arc<dyn ExecutionPlan>,
    schema: SchemaRef,
}

impl PartitionStream for Job {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, task: Arc<TaskContext>) -> SendableRecordBatchStream {
        let Self { executor, plan, schema } = self.clone();
        let batches =
            stream::once(async move { executor.query(plan, task.session_config()).await });
        let batches = batches.map_ok(|all| stream::iter(all.into_iter().map(Ok))).try_flatten();
        Box::pin(RecordBatchStreamAdapter::new(schema, batches))
    }
}
