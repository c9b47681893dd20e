//! Keeps a window function from holding all the text that has passed through it.
//!
//! DataFusion appends each batch to the rows that a window still needs. An array of views that is
//! made so keeps the bytes of every earlier batch, and the memory pool is not told. An array with
//! offsets keeps only its own.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, DFSchema, ExprSchema, Result};
use datafusion::logical_expr::{Expr, LogicalPlan, Projection, Window, cast};
use datafusion::physical_planner::create_window_expr;

/// Whether it gives rows as they come. Any other window holds all of its input, which takes least
/// as views.
pub(super) fn streams(window: &Window, session: &dyn Session) -> bool {
    let (input, props) = (window.input.schema(), session.execution_props());
    window.window_expr.iter().all(|function| {
        create_window_expr(function, input, props, &Default::default())
            .is_ok_and(|function| function.uses_bounded_memory())
    })
}

/// The same rows and types, from a window whose input holds its text with offsets.
pub(super) fn without_views(window: &Window) -> Result<LogicalPlan> {
    let given = window.input.schema();
    let is_view =
        |column: &Column| given.data_type(column).is_ok_and(|it| *it == DataType::Utf8View);
    let project = |input: Arc<LogicalPlan>, names: &DFSchema, text: DataType| {
        let columns = names.columns().into_iter().map(|column| match is_view(&column) {
            true => cast(column.clone().into(), text.clone())
                .alias_qualified(column.relation, column.name),
            false => column.into(),
        });
        Projection::try_new(columns.collect(), input).map(LogicalPlan::Projection)
    };
    let on_views = |function: &Expr| {
        let name = function.name_for_alias()?;
        let function = function.clone().unalias().transform_up(|part| match &part {
            Expr::Column(column) if is_view(column) => {
                Ok(Transformed::yes(cast(part, DataType::Utf8View)))
            }
            _ => Ok(Transformed::no(part)),
        });
        Ok(function.data()?.alias(name))
    };

    let functions = window.window_expr.iter().map(on_views).collect::<Result<_>>()?;
    let input = project(Arc::clone(&window.input), given, DataType::LargeUtf8)?;
    let computed = LogicalPlan::Window(Window::try_new(functions, Arc::new(input))?);
    project(Arc::new(computed), &window.schema, DataType::Utf8View)
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroUsize;
    use std::sync::Arc;

    use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
    use datafusion::arrow::compute::concat_batches;
    use tablegate_connectors::internal::memory_table;

    use crate::{Query, Resources, Session};

    /// Runs a query on 15 MB of text, of which some is null and all is repeated.
    fn result(sql: &str, memory_limit: usize) -> RecordBatch {
        let (threads, memory_limit) = (NonZeroUsize::new(1), Some(memory_limit));
        let resources = Resources { threads, memory_limit, ..Resources::default() };
        let session = Session::new(&resources, Default::default(), Default::default());
        let text = |n: i64| (n % 7 > 0).then(|| format!("{:05}", n % 900).repeat(1200));
        let rows = RecordBatch::try_from_iter([
            ("n", Arc::new(Int64Array::from_iter_values(0..3000)) as ArrayRef),
            ("Note", Arc::new(StringArray::from_iter((0..3000).map(text)))),
        ]);
        let rows = rows.unwrap();
        session.register("t", memory_table(rows.schema(), vec![rows]).into()).unwrap();
        let frame = session.query(&Query::parse_statement(sql, &["t"]).unwrap()).unwrap();
        let execution = session.prepare(frame).unwrap();
        let schema = execution.schema();
        let batches: Vec<_> = execution.into_batches().map(Result::unwrap).collect();
        concat_batches(&schema, &batches).unwrap()
    }

    #[test]
    fn a_window_over_more_text_than_fits_gives_the_same_rows_and_types() {
        for sql in [
            "SELECT Note, row_number() OVER (ORDER BY n DESC) FROM t ORDER BY n",
            "SELECT lag(Note) OVER (ORDER BY n) = Note AS same, lead(Note, 1, 'x') OVER (ORDER BY n) \
             FROM t ORDER BY n",
            "SELECT rank() OVER (ORDER BY Note), count(*) OVER (PARTITION BY Note) FROM t ORDER BY n",
            "SELECT a.* FROM t a QUALIFY row_number() OVER (PARTITION BY Note ORDER BY n) = 1 ORDER BY n",
            "SELECT count(*) FILTER (WHERE Note > '004') OVER (ORDER BY n) AS c FROM t ORDER BY n",
            "SELECT (SELECT max(r) FROM (SELECT dense_rank() OVER (ORDER BY Note) AS r FROM t)) AS m",
        ] {
            let (low, high) = (36 << 20, 1 << 30);
            let plan = |limit| format!("{:?}", result(&format!("EXPLAIN {sql}"), limit));
            assert!(plan(low).contains("LargeUtf8") && !plan(high).contains("LargeUtf8"), "{sql}");
            assert!(result(sql, low) == result(sql, high), "{sql}");
        }
    }

    #[test]
    fn a_window_that_holds_all_its_rows_keeps_its_views() {
        let plan = result("EXPLAIN SELECT Note, count(*) OVER (PARTITION BY n) FROM t", 36 << 20);
        assert!(!format!("{plan:?}").contains("LargeUtf8"));
    }
}
