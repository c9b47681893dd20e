//! Shows that a query can be computed one group at a time.
//!
//! That holds if each key of its result is a function of one input row, and no row of the result
//! depends on input rows that have another key.

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::logical_expr::{Distinct, Expr, LogicalPlan, LogicalPlanBuilder, Volatility};
use datafusion::prelude::DataFrame;
use tablegate_core::{Error, Result};

use crate::planning_error;

/// The keys of a query's groups, as functions of its input.
pub struct GroupKeys {
    /// The distinct keys of the input's rows, under the names that the result has for them.
    pub frame: DataFrame,
    /// For each key, the input's column if it is just that.
    pub inputs: Vec<Option<String>>,
}

impl GroupKeys {
    /// `columns` are positions in the result. The error says what stands in the way.
    pub fn of(query: &DataFrame, columns: &[usize]) -> Result<Self> {
        let (state, top) = query.clone().into_parts();
        let fields = Vec::from_iter(columns.iter().map(|&at| top.schema().field(at)));
        if let Some(field) =
            fields.iter().find(|it| it.data_type().is_floating() || it.data_type().is_nested())
        {
            return Err(Error::project(format!(
                "its key `{}` is {}",
                field.name(),
                field.data_type()
            )));
        }
        let (mut plan, mut keys) =
            (&top, Vec::from_iter(columns.iter().map(|&at| column(top.schema(), at))));
        while !matches!(plan, LogicalPlan::TableScan(_)) {
            let [input] = plan.inputs()[..] else {
                return Err(Error::project("it does not read exactly one table, once"));
            };
            plan.expressions().iter().try_for_each(check_row_wise)?;
            keys = keys.into_iter().map(|key| below(plan, input, key)).collect::<Result<_>>()?;
            plan = input;
        }
        let inputs = keys.iter().map(|key| Some(key.try_as_col()?.name.clone())).collect();
        let named = keys.into_iter().zip(fields).map(|(key, field)| key.alias(field.name()));
        let distinct = LogicalPlanBuilder::from(plan.clone())
            .project(named)
            .and_then(|it| it.distinct()?.build());
        Ok(Self { frame: DataFrame::new(state, distinct.map_err(planning_error)?), inputs })
    }
}

fn column(schema: &DFSchema, at: usize) -> Expr {
    Expr::Column(schema.qualified_field(at).into())
}

/// Refuses an expression whose value can change while its rows stay the same.
fn check_row_wise(expr: &Expr) -> Result<()> {
    let mut fault = None;
    let _ = expr.exists(|part| {
        fault = match part {
            Expr::ScalarFunction(call)
                if call.func.signature().volatility != Volatility::Immutable
                    || call.name() == "current_date" =>
            {
                Some(format!("`{}` changes from run to run", call.name()))
            }
            Expr::ScalarSubquery(_)
            | Expr::InSubquery(_)
            | Expr::Exists(_)
            | Expr::SetComparison(_) => Some("it has a subquery".into()),
            Expr::GroupingSet(_) => Some("it has grouping sets".into()),
            _ => None,
        };
        Ok(fault.is_some())
    });
    fault.map_or(Ok(()), |fault| Err(Error::project(fault)))
}

/// A key of a node's rows, in terms of the rows of its input.
fn below(node: &LogicalPlan, input: &LogicalPlan, key: Expr) -> Result<Expr> {
    let passed =
        || Vec::from_iter((0..input.schema().fields().len()).map(|at| column(input.schema(), at)));
    let sources = match node {
        LogicalPlan::Projection(projection) => projection.expr.clone(),
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.clone(),
        LogicalPlan::Sort(sort) if sort.fetch.is_none() => passed(),
        LogicalPlan::Filter(_)
        | LogicalPlan::SubqueryAlias(_)
        | LogicalPlan::Distinct(Distinct::All(_)) => passed(),
        LogicalPlan::Window(window)
            if window.window_expr.iter().all(|it| is_partitioned_by(it, &key)) =>
        {
            passed()
        }
        LogicalPlan::Window(_) => {
            return Err(Error::project("a window is not partitioned by every key"));
        }
        LogicalPlan::Limit(_) | LogicalPlan::Sort(_) => {
            return Err(Error::project("it has a limit"));
        }
        _ => return Err(Error::project("it does more than select, filter, group and sort")),
    };
    let mut is_lost = false;
    let key = key.transform_up(|part| {
        let Expr::Column(own) = &part else { return Ok(Transformed::no(part)) };
        let source = sources.get(node.schema().index_of_column(own)?);
        is_lost |= source.is_none();
        Ok(source.map_or(Transformed::no(part), |it| Transformed::yes(it.clone().unalias())))
    });
    match key.data().map_err(planning_error)? {
        _ if is_lost => Err(Error::project("it does not group by every key")),
        key => Ok(key),
    }
}

fn is_partitioned_by(window: &Expr, key: &Expr) -> bool {
    let Expr::WindowFunction(call) = window.clone().unalias() else { return false };
    let parts = &call.params.partition_by;
    parts.contains(key)
        || key.column_refs().into_iter().all(|it| parts.contains(&Expr::Column(it.clone())))
}
