//! Chooses how tables are joined. A hash join is quicker, and cannot spill. A sort-merge join can.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::DataType;
use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source_as_provider;
use datafusion::execution::SessionState;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::{ExprSchemable, LogicalPlan, TableScan};
use datafusion::physical_plan::ExecutionPlan;

use crate::long_rows;

/// What a hash table takes for each row, beyond its cells.
const ENTRY_BYTES: usize = 32;
/// A guess at a cell of text or of a nested type.
const VARIABLE_BYTES: usize = 48;

/// Sorts and merges where a hash table might take more than half of the memory pool.
#[derive(Debug)]
pub(super) struct JoinPlanner {
    pub(super) pool_bytes: usize,
}

#[async_trait]
impl QueryPlanner for JoinPlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if let Some(state) = session.as_any().downcast_ref::<SessionState>()
            && hashed_bytes(plan)? > self.pool_bytes / 2
            && can_merge(plan)?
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

/// Whether every key is of a type that DataFusion's merge can compare.
fn can_merge(plan: &LogicalPlan) -> Result<bool> {
    use DataType::*;
    let is_compared = |data_type: DataType| {
        data_type.is_integer()
            || data_type.is_string()
            || matches!(
                data_type,
                Boolean | Float32 | Float64 | Decimal128(..) | Date32 | Date64 | Timestamp(_, None)
            )
    };
    let others = sum_over(plan, |node| {
        let LogicalPlan::Join(join) = node else { return Ok(0) };
        Ok(join
            .on
            .iter()
            .filter(|(key, _)| !key.get_type(join.left.schema()).is_ok_and(is_compared))
            .count())
    });
    Ok(others? == 0)
}

/// A guess at the memory of all of a plan's hash tables. Each holds the smaller side of its join.
fn hashed_bytes(plan: &LogicalPlan) -> Result<usize> {
    sum_over(plan, |node| match node {
        LogicalPlan::Join(join) if !join.on.is_empty() => {
            let side = |side| {
                sum_over(side, |node| {
                    Ok(if let LogicalPlan::TableScan(scan) = node {
                        scanned_bytes(scan)
                    } else {
                        0
                    })
                })
            };
            Ok(side(&join.left)?.min(side(&join.right)?))
        }
        _ => Ok(0),
    })
}

fn sum_over(plan: &LogicalPlan, amount: impl Fn(&LogicalPlan) -> Result<usize>) -> Result<usize> {
    let mut sum = 0_usize;
    plan.apply_with_subqueries(|node| {
        sum = sum.saturating_add(amount(node)?);
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(sum)
}

fn scanned_bytes(scan: &TableScan) -> usize {
    let statistics = source_as_provider(&scan.source).ok().and_then(|table| table.statistics());
    let rows = statistics.and_then(|it| it.num_rows.get_value().copied()).unwrap_or(0);
    let cells = scan
        .projected_schema
        .fields()
        .iter()
        .map(|it| it.data_type().primitive_width().unwrap_or(VARIABLE_BYTES));
    let row_bytes = cells.sum::<usize>().max(long_rows::measured_row_bytes(scan));
    rows.saturating_mul(ENTRY_BYTES + row_bytes)
}
