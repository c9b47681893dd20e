use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::memory_pool::{FairSpillPool, MemoryConsumer, MemoryPool};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlan, Partitioning, collect};
use datafusion::prelude::{SessionConfig, SessionContext};
use tablegate_expectations::internal::without_queues;

async fn spills(pool: Arc<dyn MemoryPool>) -> Result<Option<usize>> {
    let runtime = RuntimeEnvBuilder::new().with_memory_pool(pool).build_arc()?;
    let context = SessionContext::new_with_config_rt(SessionConfig::new(), runtime);
    let row = context.sql("SELECT 1").await?.create_physical_plan().await?;
    let plan = Arc::new(RepartitionExec::try_new(row, Partitioning::RoundRobinBatch(2))?);
    collect(plan.clone(), context.task_ctx()).await?;
    Ok(plan.metrics().and_then(|metrics| metrics.spilled_rows()))
}

#[tokio::test]
async fn queues_never_spill_and_all_else_is_limited() -> Result<()> {
    let full = || Arc::new(FairSpillPool::new(1));
    assert_eq!(spills(full()).await?, Some(1));
    assert_eq!(spills(without_queues(full())).await?, Some(0));
    assert!(MemoryConsumer::new("sort").register(&without_queues(full())).try_grow(2).is_err());
    Ok(())
}
