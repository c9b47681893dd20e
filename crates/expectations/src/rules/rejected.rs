//! The queries that give the rows which a rule rejects, whole. They run only after it has failed.

use datafusion::arrow::datatypes::Fields;
use datafusion::logical_expr::LogicalPlan;

use crate::binder::{Binder, Operand};
use crate::sql;

#[derive(Debug, Clone)]
pub(crate) enum Rejected {
    Rows(Selection),
    Plan(Box<LogicalPlan>),
}

/// Some of the rows under test. Its SQL names every column, so it is written only when it is needed.
#[derive(Debug, Clone)]
pub(crate) struct Selection {
    fields: Fields,
    /// The table and its filter.
    from: String,
    /// The columns that are added to each row, by which it is chosen.
    added: String,
    /// Whether those unnest a list.
    has_elements: bool,
    /// A query of keys, and how they are matched. With none, `tg_is_rejected` chooses.
    keys: Option<(String, String)>,
}

/// The rows under test that meet a condition on an operand, or in which an element does.
pub(super) fn rows_where(binder: &Binder<'_>, operand: &Operand, condition: &str) -> Rejected {
    let added = format!("{condition} AS tg_is_rejected");
    Rejected::Rows(Selection::new(binder, added, operand.has_elements))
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
    let equal = Vec::from_iter(
        (0..parts.len()).map(|at| format!("(tg_keys.k{at} IS NOT DISTINCT FROM tg_k{at})")),
    );
    let keys = Some((keys.to_owned(), sql::all(&equal)));
    Rejected::Rows(Selection { keys, ..Selection::new(binder, named.join(", "), has_elements) })
}

impl Selection {
    fn new(binder: &Binder<'_>, added: String, has_elements: bool) -> Self {
        let from = format!("{}{}", binder.table.sql(), sql::filter(binder.filter.as_deref()));
        Self { fields: binder.table.schema.fields().clone(), from, added, has_elements, keys: None }
    }

    /// A query that gives each chosen row once.
    pub(crate) fn sql(&self) -> String {
        let Self { fields, from, added, has_elements, keys } = self;
        let columns = Vec::from_iter(fields.iter().map(|field| sql::name(field.name()))).join(", ");
        let number = if *has_elements { ", row_number() OVER () AS tg_row" } else { "" };
        let rows = format!("SELECT *, {added} FROM (SELECT {columns}{number} FROM {from})");
        let chosen = match keys {
            None => format!("({rows}) WHERE tg_is_rejected"),
            Some((keys, on)) => {
                format!("({keys}) tg_keys RIGHT SEMI JOIN ({rows}) tg_rows ON {on}")
            }
        };
        match has_elements {
            false => format!("SELECT {columns} FROM {chosen}"),
            true => format!(
                "SELECT {columns} FROM (SELECT {columns}, row_number() OVER (PARTITION BY tg_row) AS tg_nth FROM {chosen}) WHERE tg_nth = 1"
            ),
        }
    }
}
