//! Which way tables can be joined. A hash join is quicker, and cannot spill. A sort-merge join can.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::logical_expr::{ExprSchemable, LogicalPlan};

use crate::sizes::{read_bytes, sum_over};

/// Whether every key is of a type that DataFusion's merge can compare.
pub(super) fn can_merge(plan: &LogicalPlan) -> Result<bool> {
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
pub(super) fn hashed_bytes(plan: &LogicalPlan) -> Result<usize> {
    sum_over(plan, |node| match node {
        LogicalPlan::Join(join) if !join.on.is_empty() => {
            Ok(read_bytes(&join.left)?.min(read_bytes(&join.right)?))
        }
        _ => Ok(0),
    })
}
