//! The queries that give the rows which a rule rejects, whole. They run only after it has failed.

use datafusion::logical_expr::LogicalPlan;

use crate::binder::{Binder, Operand};
use crate::sql;

#[derive(Debug, Clone)]
pub(crate) enum Rejected {
    Sql(String),
    Plan(Box<LogicalPlan>),
}

/// The rows under test that meet a condition on an operand, or in which an element does.
pub(super) fn rows_where(binder: &Binder<'_>, operand: &Operand, condition: &str) -> Rejected {
    let rows = with(binder, &format!("{condition} AS tg_is_rejected"), operand.has_elements);
    each_once(binder, &format!("({rows}) WHERE tg_is_rejected"), operand.has_elements)
}

/// The rows under test whose key is among those of a query, which calls the parts `k0`, `k1` and so on.
pub(super) fn rows_with(
    binder: &Binder<'_>,
    parts: &[String],
    has_elements: bool,
    keys: &str,
) -> Rejected {
    let named =
        Vec::from_iter(parts.iter().enumerate().map(|(at, part)| format!("{part} AS tg_k{at}")));
    let rows = with(binder, &named.join(", "), has_elements);
    let equal = Vec::from_iter(
        (0..parts.len()).map(|at| format!("(tg_keys.k{at} IS NOT DISTINCT FROM tg_k{at})")),
    );
    each_once(
        binder,
        &format!("({keys}) tg_keys RIGHT SEMI JOIN ({rows}) tg_rows ON {}", sql::all(&equal)),
        has_elements,
    )
}

fn columns(binder: &Binder<'_>) -> String {
    Vec::from_iter(binder.table.schema.fields().iter().map(|field| sql::name(field.name())))
        .join(", ")
}

/// The rows under test with more columns. If those unnest a list, `tg_row` tells the rows apart.
fn with(binder: &Binder<'_>, more: &str, has_elements: bool) -> String {
    let number = if has_elements { ", row_number() OVER () AS tg_row" } else { "" };
    let (table, filter) = (binder.table.sql(), sql::filter(binder.filter.as_deref()));
    format!("SELECT *, {more} FROM (SELECT {}{number} FROM {table}{filter})", columns(binder))
}

fn each_once(binder: &Binder<'_>, rows: &str, has_elements: bool) -> Rejected {
    let columns = columns(binder);
    Rejected::Sql(match has_elements {
        false => format!("SELECT {columns} FROM {rows}"),
        true => format!(
            "SELECT {columns} FROM (SELECT {columns}, row_number() OVER (PARTITION BY tg_row) AS tg_nth FROM {rows}) WHERE tg_nth = 1"
        ),
    })
}
