//! Has a condition compare the values that a text column spells, and not its text.
//!
//! As text, `10` is less than `9` and `n/a` is after every date. A cell that spells no value makes
//! the condition fail on its row, which then cannot be evaluated.

use std::sync::Arc;

use chrono_tz::Tz;
use datafusion::arrow::array::{AsArray, StringArray};
use datafusion::arrow::compute;
use datafusion::arrow::compute::kernels::cast_utils::string_to_datetime;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, DataFusionError, ExprSchema};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, Operator, Volatility, cast, create_udf,
};
use tablegate_core::reading::{Certainty, Notation, Reading, ValueKind};

/// Rewrites each comparison and cast in which a text column meets values of its own kind.
pub(super) fn read(expr: Expr, schema: &DFSchema, zone: Tz) -> Result<Expr, DataFusionError> {
    use Operator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    let rewrite = |expr: Expr| {
        let is_cast = match &expr {
            Expr::BinaryExpr(it) if matches!(it.op, Eq | NotEq | Lt | LtEq | Gt | GtEq) => false,
            Expr::Between(_) | Expr::InList(_) => false,
            Expr::Cast(_) => true,
            _ => return Ok(Transformed::no(expr)),
        };
        let mut kinds = Vec::from_iter(is_cast.then(|| kind_of(&expr, schema)));
        expr.apply_children(|operand| {
            kinds.push(kind_of(operand, schema));
            Ok(TreeNodeRecursion::Continue)
        })?;
        let Some(kind) = kinds[0].filter(|_| kinds.iter().all(|kind| *kind == kinds[0])) else {
            return Ok(Transformed::no(expr));
        };
        expr.map_children(|operand| {
            let Some(reading) = reading_of(&operand, schema) else {
                return Ok(Transformed::no(operand));
            };
            let text = plain(operand, kind, reading.notation, zone);
            Ok(Transformed::yes(match kind {
                _ if is_cast => text,
                ValueKind::Number => cast(text, DataType::Float64),
                ValueKind::Date => cast(text, DataType::Timestamp(TimeUnit::Microsecond, None)),
                ValueKind::Boolean => cast(text, DataType::Boolean),
            }))
        })
    };
    expr.transform_up(rewrite).data()
}

/// The reading of a column that is text only because of some odd cells, or of its notation.
fn reading_of(expr: &Expr, schema: &DFSchema) -> Option<Reading> {
    let Expr::Column(column) = expr else { return None };
    let field = schema.field_from_column(column).ok().filter(|it| it.data_type().is_string())?;
    let is_meant =
        |it: &Reading| it.certainty == Certainty::Values || it.kind == Some(ValueKind::Date);
    Reading::of(field.metadata()).filter(is_meant)
}

/// What kind of values an operand has or spells.
fn kind_of(expr: &Expr, schema: &DFSchema) -> Option<ValueKind> {
    if let Some(text) = expr.as_literal().and_then(|it| it.try_as_str().flatten()) {
        return string_to_datetime(&Tz::UTC, text).ok().map(|_| ValueKind::Date);
    }
    match expr.get_type(schema).ok()? {
        DataType::Boolean => Some(ValueKind::Boolean),
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => Some(ValueKind::Date),
        other if other.is_numeric() => Some(ValueKind::Number),
        _ => reading_of(expr, schema)?.kind,
    }
}

/// A column's cells in plain notation, with times on the project's clocks.
fn plain(column: Expr, kind: ValueKind, notation: Notation, zone: Tz) -> Expr {
    let respell = move |cell: &str| {
        let plain = notation.plain(kind, cell)?;
        Some(match kind {
            ValueKind::Date if plain.contains(':') => {
                string_to_datetime(&zone, &plain).ok()?.naive_local().to_string()
            }
            _ => plain.into_owned(),
        })
    };
    let body = Arc::new(move |arguments: &[ColumnarValue]| {
        let text = compute::cast(&ColumnarValue::values_to_arrays(arguments)?[0], &DataType::Utf8)?;
        let unread =
            || DataFusionError::Execution(format!("a cell is not among {}", kind.plural()));
        let cells = text.as_string::<i32>().iter().map(|cell| {
            let cell = cell.map(str::trim).filter(|cell| !cell.is_empty());
            cell.map(|cell| respell(cell).ok_or_else(unread)).transpose()
        });
        Ok(ColumnarValue::Array(Arc::new(cells.collect::<Result<StringArray, _>>()?)))
    });
    create_udf("plain", vec![DataType::Utf8], DataType::Utf8, Volatility::Immutable, body)
        .call(vec![column])
}
