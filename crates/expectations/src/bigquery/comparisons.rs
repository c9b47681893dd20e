//! Comparisons in a `where` that are valid SQL and can never look at a row, so that the
//! expectation would pass with no row judged.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, Value, visit_expressions};
use tablegate_core::{Error, Result};

use crate::table::Table;

/// Refuses `depot = NULL`, and `"depot" = 'N1'`, in which the name is a text.
pub(crate) fn check_comparisons(condition: &Expr, table: &Table) -> Result<()> {
    let found = visit_expressions(condition, |expr| {
        fault(expr, table).map_or(ControlFlow::Continue(()), ControlFlow::Break)
    });
    found.break_value().map_or(Ok(()), Err)
}

fn value(expr: &Expr) -> Option<&Value> {
    match expr {
        Expr::Value(literal) => Some(&literal.value),
        _ => None,
    }
}

fn fault(expr: &Expr, table: &Table) -> Option<Error> {
    let (tested, others) = match expr {
        Expr::BinaryOp { left, op: BinaryOperator::Eq | BinaryOperator::NotEq, right } => {
            if value(left).is_none() && value(right) == Some(&Value::Null) {
                let error = Error::project(format!("`{expr}` is true of no row"));
                return Some(error.with_help("write `IS NULL` or `IS NOT NULL`"));
            }
            (left, std::slice::from_ref(&**right))
        }
        Expr::Like { expr, pattern, .. } => (expr, std::slice::from_ref(&**pattern)),
        Expr::InList { expr, list, .. } => (expr, &list[..]),
        Expr::IsNull(expr) | Expr::IsNotNull(expr) => (expr, &[][..]),
        _ => return None,
    };
    let Value::SingleQuotedString(text) = value(tested)? else { return None };
    (table.has(text) && others.iter().all(|other| value(other).is_some())).then(|| {
        Error::project(format!("\"{text}\" is a text here, so the column `{text}` is not read"))
            .with_help("in BigQuery's SQL a column's name stands bare, or between backticks")
    })
}
