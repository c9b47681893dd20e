use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::memory_pool::{FairSpillPool, MemoryConsumer, MemoryPool};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlan, Partitioning, collect};
use datafusion::prelude::{SessionConfig, SessionContext};
use tablegate_expectations::internal::never_starving;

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
    assert_eq!(spills(never_starving(full())).await?, Some(0));
    assert!(MemoryConsumer::new("sort").register(&never_starving(full())).try_grow(2).is_err());
    Ok(())
}

#[test]
fn a_sort_gets_its_first_batch_and_room_to_merge_while_another_holds_the_pool() {
    let pool = never_starving(Arc::new(FairSpillPool::new(3200)));
    let reservation = |name| MemoryConsumer::new(name).register(&pool);
    let greedy = reservation("ExternalSorterMerge[0]");
    greedy.try_grow(3200).unwrap();
    let (sort, merge) = (reservation("ExternalSorter[1]"), reservation("ExternalSorterMerge[1]"));
    assert_eq!([500, 1].map(|bytes| sort.try_grow(bytes).is_ok()), [true, false]);
    assert_eq!([400, 400, 1].map(|bytes| merge.try_grow(bytes).is_ok()), [true, true, false]);
    assert!(reservation("HashJoinInput[0]").try_grow(1).is_err());
    assert_eq!(pool.reserved(), 4500);
}

#[test]
fn an_operator_that_can_spill_leaves_room_to_do_so_and_another_may_take_all() {
    for (can_spill, most) in [(true, 2000), (false, 3000)] {
        let pool = never_starving(never_starving(Arc::new(FairSpillPool::new(3000))));
        let reservation = MemoryConsumer::new("groups").with_can_spill(can_spill).register(&pool);
        while reservation.try_grow(100).is_ok() {}
        assert_eq!([reservation.size(), pool.reserved()], [most; 2]);
    }
}
