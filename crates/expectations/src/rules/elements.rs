//! Measures of the rows in which any element of a list offends.
//!
//! The rows are numbered, each element gets a row of its own, and those that offend are grouped by
//! their number again. So a row counts once, however many of its elements offend.

use crate::binder::{Binder, Operand, Slot};
use crate::query::Aggregate;
use crate::sql;

/// Counts the rows of [`one_per_row`], with the smallest of their values as examples.
const OFFENDERS: &str = "tg_offenders(true, k0)";

/// The offenders among the rows under test: those with an element that meets the condition.
pub(super) fn rows_where(binder: &mut Binder<'_>, elements: &Operand, condition: &str) -> Slot {
    let offending = elements_where(binder, elements, condition);
    one_per_row(binder, &offending, OFFENDERS)
}

/// How many of the rows under test have an element that meets the condition.
pub(super) fn count_rows_where(
    binder: &mut Binder<'_>,
    elements: &Operand,
    condition: &str,
) -> Slot {
    let matching = elements_where(binder, elements, condition);
    one_per_row(binder, &matching, "count(*)")
}

/// The offenders among the rows under test: those with a `key` that is not null and that the query
/// `targets` lacks in its column `k0`. It takes a window, because an anti-join cannot spill.
pub(super) fn orphans(binder: &mut Binder<'_>, ours: &Operand, key: &str, targets: &str) -> Slot {
    let orphans = format!(
        "SELECT tg_row, k0 FROM (\n  SELECT tg_row, k0, min(tg_row) OVER \
         (PARTITION BY k0 ORDER BY tg_row ROWS UNBOUNDED PRECEDING) AS lowest\n  \
         FROM (SELECT tg_row, {key} AS k0 FROM ({})\n    \
         UNION ALL SELECT 0 AS tg_row, k0 FROM ({targets}))\n  \
         WHERE k0 IS NOT NULL) WHERE lowest > 0",
        numbered(binder, ours)
    );
    one_per_row(binder, &orphans, OFFENDERS)
}

/// The columns that the operand reads in the rows under test, which `tg_row` numbers from 1.
fn numbered(binder: &Binder<'_>, operand: &Operand) -> String {
    let columns: Vec<_> = operand.columns.iter().map(|column| sql::name(column)).collect();
    format!(
        "SELECT CAST(row_number() OVER () AS BIGINT) AS tg_row, {} FROM {}{}",
        columns.join(", "),
        binder.table.sql(),
        sql::filter(binder.filter.as_deref())
    )
}

fn elements_where(binder: &Binder<'_>, elements: &Operand, condition: &str) -> String {
    format!(
        "SELECT tg_row, k0 FROM (\n  SELECT tg_row, {} AS k0, {condition} AS is_chosen\n  \
         FROM ({})) WHERE is_chosen",
        elements.sql,
        numbered(binder, elements)
    )
}

/// Measures by `call` a row for each `tg_row` of a query, with the smallest of its values `k0`.
fn one_per_row(binder: &mut Binder<'_>, elements: &str, call: &str) -> Slot {
    let table = format!("(SELECT min(k0) AS k0 FROM ({elements}) GROUP BY tg_row)");
    binder.add(Aggregate { table, ..Aggregate::new(binder.table, call.to_owned()) })
}
