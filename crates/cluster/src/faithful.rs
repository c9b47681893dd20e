//! Plans that Ballista would answer wrongly, rewritten or refused.

use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{JoinType, Result, ScalarValue, exec_err, plan_err};
use datafusion::config::ConfigOptions;
use datafusion::functions_aggregate::count::count_all;
use datafusion::functions_aggregate::first_last::first_value;
use datafusion::logical_expr::expr::NullTreatment;
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, LogicalPlanBuilder, ScalarUDF, Subquery, Volatility,
    create_udf, ident,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::NestedLoopJoinExec;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, Partitioning, replace_children_if_necessary,
};

#[derive(Debug)]
pub(crate) struct Faithful;

impl AnalyzerRule for Faithful {
    fn name(&self) -> &str {
        "faithful_on_a_cluster"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let expressions =
            |plan: LogicalPlan| plan.map_expressions(|expr| expr.transform_up(expression));
        plan.transform_up_with_subqueries(expressions).data()
    }
}

fn expression(expr: Expr) -> Result<Transformed<Expr>> {
    match expr {
        // Serialisation drops both without a word.
        Expr::WindowFunction(window)
            if window.params.filter.is_some()
                || window.params.null_treatment == Some(NullTreatment::IgnoreNulls) =>
        {
            plan_err!("on a cluster a window function takes no `FILTER` and no `IGNORE NULLS`")
        }
        // It becomes a join, which would repeat each row for each of the subquery's.
        Expr::ScalarSubquery(query)
            if query.outer_ref_columns.is_empty()
                && query.subquery.max_rows().is_none_or(|it| it > 1) =>
        {
            let column = query.subquery.schema().columns().swap_remove(0);
            let first = first_value(column.clone().into(), Vec::new()).alias("value");
            let subquery = LogicalPlanBuilder::from(query.subquery)
                .aggregate(Vec::<Expr>::new(), [first, count_all().alias("rows")])?
                .filter(one_row().call(vec![ident("rows")]))?
                .project([ident("value").alias(column.name)])?
                .build()?;
            Ok(Transformed::yes(Expr::ScalarSubquery(Subquery {
                subquery: subquery.into(),
                ..query
            })))
        }
        other => Ok(Transformed::no(other)),
    }
}

/// True of a count of at most 1, and otherwise an error.
pub(crate) fn one_row() -> ScalarUDF {
    let check = Arc::new(|counts: &[ColumnarValue]| {
        if counts[0].to_array(1)?.as_primitive::<Int64Type>().values().iter().any(|rows| *rows > 1)
        {
            return exec_err!("Scalar subquery returned more than one row");
        }
        Ok(ScalarValue::Boolean(Some(true)).into())
    });
    create_udf("tg_one_row", vec![DataType::Int64], DataType::Boolean, Volatility::Immutable, check)
}

/// Gives an outer, semi or anti join that has no equal keys to one task. Several would each emit the
/// rows that found no match among their own.
pub(crate) fn join_whole(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let rewrite = |plan: Arc<dyn ExecutionPlan>| {
        let join = plan.downcast_ref::<NestedLoopJoinExec>().filter(|join| {
            *join.join_type() != JoinType::Inner
                && join.right().output_partitioning().partition_count() > 1
        });
        let Some(join) = join else { return Ok(Transformed::no(plan)) };
        // The scheduler removes a merge that nothing asks for, and a limit does.
        let merged = Arc::new(CoalescePartitionsExec::new(Arc::clone(join.right())));
        let sides = vec![Arc::clone(join.left()), Arc::new(GlobalLimitExec::new(merged, 0, None))];
        let partitioning = plan.output_partitioning().clone();
        let whole = replace_children_if_necessary(plan, sides)?;
        Ok(Transformed::yes(match partitioning {
            Partitioning::Hash(..) => Arc::new(RepartitionExec::try_new(whole, partitioning)?),
            _ => whole,
        }))
    };
    plan.transform_up(rewrite).data()
}
