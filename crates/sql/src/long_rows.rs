//! Fits a query's batches to the memory limit. DataFusion gathers rows into batches of one count,
//! however long they are, so a query that reads long texts or lists needs a lower count.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};

use crate::sizes::measured_row_bytes;

/// A merge of spilled runs holds some dozens of batches at once.
const BATCHES_HELD: usize = 64;
const LEAST_BATCH_BYTES: usize = 2 << 20;

/// In a session's settings, this tells each scan that the batch size was lowered.
#[derive(Debug)]
pub(super) struct LongRows;

/// Plans an optimised query, with batches that fit the longest rows that it reads.
pub(super) async fn create_physical_plan(
    plan: &LogicalPlan,
    session: &dyn Session,
    pool_bytes: usize,
) -> Result<Arc<dyn ExecutionPlan>> {
    let mut longest = 1;
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node {
            longest = longest.max(measured_row_bytes(scan));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    let share = pool_bytes / session.config().target_partitions() / BATCHES_HELD;
    let rows = (share.max(LEAST_BATCH_BYTES) / longest).max(1);

    let planner = DefaultPhysicalPlanner::default();
    match session.as_any().downcast_ref::<SessionState>() {
        Some(state) if longest > 1 && rows < state.config().batch_size() => {
            let mut state = Box::new(state.clone());
            let config = state.config_mut();
            *config = config.clone().with_batch_size(rows).with_extension(Arc::new(LongRows));
            let input = planner.create_physical_plan(plan, &*state).await?;
            Ok(Arc::new(BatchSizeExec { input, task: state.task_ctx() }))
        }
        _ => planner.create_physical_plan(plan, session).await,
    }
}

/// The same rows, holding their own text. A view would keep its whole page in memory, and the pool
/// would be charged for that page with each batch.
pub(super) fn detached(batch: RecordBatch) -> Result<RecordBatch> {
    if batch.num_columns() == 0 {
        return Ok(batch);
    }
    let own = |column: &ArrayRef| match column.as_string_view_opt() {
        Some(views) => Arc::new(views.gc()),
        None => Arc::clone(column),
    };
    Ok(RecordBatch::try_new(batch.schema(), batch.columns().iter().map(own).collect())?)
}

/// Runs its input with the settings that it was planned with, since most operators look up the batch
/// size only when they start.
#[derive(Debug)]
struct BatchSizeExec {
    input: Arc<dyn ExecutionPlan>,
    task: Arc<TaskContext>,
}

impl DisplayAs for BatchSizeExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: rows={}", self.name(), self.task.session_config().batch_size())
    }
}

impl ExecutionPlan for BatchSizeExec {
    fn name(&self) -> &str {
        "BatchSizeExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { input: children.swap_remove(0), task: Arc::clone(&self.task) }))
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        self.input.execute(partition, Arc::clone(&self.task))
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroUsize;

    use datafusion::arrow::array::{Int64Array, ListArray, StringArray};
    use datafusion::arrow::datatypes::{DataType, Int64Type};
    use tablegate_connectors::internal::memory_table;

    use super::*;
    use crate::{Query, Resources};

    const ROWS: usize = 40_000;

    /// The table `long` has 100 texts of 100 kB. Each of the many rows of `short` has a short list.
    fn session(memory_limit: usize) -> crate::Session {
        let resources = Resources {
            threads: NonZeroUsize::new(1),
            memory_limit: Some(memory_limit),
            ..Resources::default()
        };
        let session = crate::Session::new(&resources, Default::default(), Default::default());
        let texts = (0..100).map(|at| format!("{at:010}").repeat(10_000));
        let lists = (0..ROWS).map(|_| Some([Some(7); 20]));
        let tables: [(_, ArrayRef); 2] = [
            ("long", Arc::new(StringArray::from_iter_values(texts))),
            ("short", Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists))),
        ];
        for (name, values) in tables {
            let numbers = Arc::new(Int64Array::from_iter_values(0..values.len() as i64));
            let rows = RecordBatch::try_from_iter([("n", numbers as _), ("x", values)]).unwrap();
            session.register(name, memory_table(rows.schema(), vec![rows]).into()).unwrap();
        }
        session
    }

    fn first_batch(session: &crate::Session, sql: &str) -> RecordBatch {
        let frame = session.query(&Query::parse(sql, &["long", "short"]).unwrap()).unwrap();
        session.prepare(frame).unwrap().into_batches().next().unwrap().unwrap()
    }

    #[test]
    fn only_a_query_that_reads_long_values_gets_small_batches() {
        let session = session(64 << 20);
        for (sql, rows) in [
            ("SELECT x FROM long WHERE n > 0 ORDER BY n DESC", 20),
            ("SELECT n FROM long ORDER BY n DESC", 100),
            ("SELECT * FROM short", 8192),
        ] {
            assert_eq!(first_batch(&session, sql).num_rows(), rows, "{sql}");
        }
    }

    #[test]
    fn a_high_limit_leaves_the_batches_large() {
        assert_eq!(first_batch(&session(8 << 30), "SELECT x FROM long").num_rows(), 100);
    }

    #[test]
    fn long_texts_keep_their_type_and_hold_no_more_than_their_own_bytes() {
        let batch = first_batch(&session(64 << 20), "SELECT x FROM long");
        assert_eq!(batch.column(0).data_type(), &DataType::Utf8View);
        assert!(batch.get_array_memory_size() <= LEAST_BATCH_BYTES);
    }
}
