//! Plans a query on this machine so that it stays within the memory pool.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::execution::SessionState;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;

use crate::sizes::read_bytes;
use crate::{joins, long_rows, windows};

/// Changes how a join or a window works where it might take more than half of the pool.
#[derive(Debug)]
pub(super) struct MemoryPlanner {
    pub(super) pool_bytes: usize,
}

#[async_trait]
impl QueryPlanner for MemoryPlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let room = self.pool_bytes / 2;
        let bounded = plan.clone().transform_up_with_subqueries(|node| match &node {
            LogicalPlan::Window(window)
                if read_bytes(&window.input)? > room && windows::streams(window, session) =>
            {
                windows::without_views(window).map(Transformed::yes)
            }
            _ => Ok(Transformed::no(node)),
        });
        let plan = &bounded.data()?;
        if let Some(state) = session.as_any().downcast_ref::<SessionState>()
            && joins::hashed_bytes(plan)? > room
            && joins::can_merge(plan)?
        {
            let mut state = Box::new(state.clone());
            let options = state.config_mut().options_mut();
            options.optimizer.prefer_hash_join = false;
            // With one partition, DataFusion always hashes.
            options.execution.target_partitions = options.execution.target_partitions.max(2);
            return long_rows::create_physical_plan(plan, &*state, self.pool_bytes).await;
        }
        long_rows::create_physical_plan(plan, session, self.pool_bytes).await
    }
}
