//! Guesses at the memory that a plan's rows take.

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{LogicalPlan, TableScan};

use crate::provider::Provider;

/// What a hash table takes for each row, beyond its cells.
const ENTRY_BYTES: usize = 32;
/// A guess at a cell of text or of a nested type.
const VARIABLE_BYTES: usize = 48;

/// What it would take to hold all the rows that a plan reads.
pub(super) fn read_bytes(plan: &LogicalPlan) -> Result<usize> {
    sum_over(plan, |node| match node {
        LogicalPlan::TableScan(scan) => Ok(scanned_bytes(scan)),
        _ => Ok(0),
    })
}

pub(super) fn sum_over(
    plan: &LogicalPlan,
    amount: impl Fn(&LogicalPlan) -> Result<usize>,
) -> Result<usize> {
    let mut sum = 0_usize;
    plan.apply_with_subqueries(|node| {
        sum = sum.saturating_add(amount(node)?);
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(sum)
}

/// The bytes of text, lists and structs in a row of a scan, or 0 if they were not measured.
pub(super) fn measured_row_bytes(scan: &TableScan) -> usize {
    let table = source_as_provider(&scan.source).ok();
    let table = table.as_ref().and_then(|table| table.downcast_ref::<Provider>());
    table.map_or(0, |table| table.variable_bytes(scan.projection.as_ref()))
}

fn scanned_bytes(scan: &TableScan) -> usize {
    let statistics = source_as_provider(&scan.source).ok().and_then(|table| table.statistics());
    let rows = statistics.and_then(|it| it.num_rows.get_value().copied()).unwrap_or(0);
    let cells = scan
        .projected_schema
        .fields()
        .iter()
        .map(|it| it.data_type().primitive_width().unwrap_or(VARIABLE_BYTES));
    let row_bytes = cells.sum::<usize>().max(measured_row_bytes(scan));
    rows.saturating_mul(ENTRY_BYTES + row_bytes)
}
