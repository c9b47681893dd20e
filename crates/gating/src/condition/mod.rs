//! The condition of `satisfies`, as an expression over batches.

mod literals;
mod syntax;
mod text_values;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type, Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, DataFusionError};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{
    self, ColumnarValue, Expr, ExprSchemable, LogicalPlan, Operator, Volatility, create_udf,
};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::BinaryExpr;
use datafusion::sql::sqlparser::ast::Ident;
use indexmap::IndexSet;
use parking_lot::Mutex;
use serde_json::Value;
use tablegate_classifiers::{ColumnPath, RowClassifier, RowJudge, Verdict, Verdicts};
use tablegate_core::{Error, Result};
use tablegate_sql::{Query, Relation, Resources, Session, correct, in_zone, planning_error};

use crate::key_rule::{RuleContext, arrow_error, names};

/// The row classifier behind `satisfies`, for one table.
pub(crate) struct Conditions {
    rules: RuleContext,
    /// A condition is planned to find its columns, and that plan then judges them.
    planned: Mutex<HashMap<String, Arc<Condition>>>,
}

impl Conditions {
    pub(crate) fn new(rules: RuleContext) -> Self {
        Self { rules, planned: Mutex::default() }
    }

    fn plan(&self, sql: &str) -> Result<Arc<Condition>> {
        let mut planned = self.planned.lock();
        if !planned.contains_key(sql) {
            planned.insert(sql.to_owned(), Arc::new(Condition::plan(sql, &self.rules)?));
        }
        Ok(Arc::clone(&planned[sql]))
    }
}

fn sql_of(settings: &Value) -> &str {
    settings["condition"].as_str().unwrap_or_default()
}

impl RowClassifier for Conditions {
    fn columns(&self, table: &Schema, settings: &Value) -> Result<Vec<String>> {
        let sql = sql_of(settings);
        match self.plan(sql) {
            Ok(condition) if condition.schema.fields().is_empty() => {
                Err(Error::project("it reads no column").about(sql))
            }
            Ok(condition) => Ok(names(&condition.schema).map(str::to_owned).collect()),
            Err(error) => match error.subject() {
                // The rule's `on_missing_column` decides what becomes of this name.
                Some(name) if matches!(ColumnPath::resolve(name, table), Ok(None)) => {
                    Ok(vec![name.to_owned()])
                }
                Some(_) => Err(error),
                None => Err(error.about(sql)),
            },
        }
    }

    fn bind(&self, _: &Schema, settings: &Value) -> Result<Option<RowJudge>> {
        let condition = self.plan(sql_of(settings))?;
        Ok(Some(Box::new(move |rows| condition.verdicts(rows))))
    }

    fn takes_any_layout(&self) -> bool {
        true
    }
}

struct Condition {
    /// The columns that it reads, in the order in which it names them and in the layouts that it
    /// was planned for.
    schema: SchemaRef,
    /// A comparison with NaN is unknown here. DataFusion would put NaN above every number.
    guarded: Arc<dyn PhysicalExpr>,
    /// As it was written, if that is different.
    written: Option<Arc<dyn PhysicalExpr>>,
}

impl Condition {
    fn plan(sql: &str, rules: &RuleContext) -> Result<Self> {
        syntax::check(sql)?;
        let resources = Resources { threads: Some(NonZeroUsize::MIN), ..Resources::default() };
        let session = Session::new(&resources, rules.today, rules.zone);
        let local = in_zone(&rules.schema, rules.zone);
        session.register(&rules.table, Relation::empty(local.into()))?;
        let query = format!("SELECT (\n{sql}\n) FROM {}", Ident::with_quote('"', &rules.table));
        let mut query = Query::parse(&query, &[rules.table.as_str()])?;
        query.rewrite(|expr| syntax::spell_out(expr, rules))?;
        let (state, plan) = session.query(&query)?.into_parts();
        let (expr, table) = of_one_row(&plan)?;

        let mut inputs = IndexSet::new();
        let named = expr.apply(|expr| {
            if let Expr::Column(column) = expr {
                inputs.insert(table.index_of_column(column)?);
            }
            Ok(TreeNodeRecursion::Continue)
        });
        named.map_err(planning_error)?;
        let fields = inputs.iter().map(|&at| table.qualified_field(at)).map(|(table, field)| {
            (table.cloned(), Arc::new(field.as_ref().clone().with_nullable(true)))
        });
        let schema = DFSchema::new_with_metadata(fields.collect(), Default::default());
        let schema = Arc::new(schema.map_err(planning_error)?);

        let context = SimplifyContext::builder()
            .with_schema(Arc::clone(&schema))
            .with_config_options(Arc::clone(state.config_options()))
            .with_query_execution_start_time(Some(rules.now));
        let simplifier = ExprSimplifier::new(context.build());
        let expr = text_values::read(expr, &schema, rules.zone)
            .and_then(|expr| literals::fit(expr, &schema))
            .and_then(|expr| simplifier.coerce(expr, &schema))
            .and_then(|expr| correct(expr, &schema, state.config_options()))
            .map_err(planning_error)?;
        let data_type = expr.get_type(&schema).map_err(planning_error)?;
        if data_type != DataType::Boolean {
            let data_type =
                if data_type.is_string() { "text".into() } else { data_type.to_string() };
            return Err(Error::project(format!("the condition is {data_type}, and not boolean"))
                .with_help("compare it with something"));
        }
        let physical = |expr| {
            let planned = simplifier.simplify(expr);
            planned
                .and_then(|expr| state.create_physical_expr(expr, &schema))
                .and_then(failing_on_overflow)
                .map_err(planning_error)
        };
        let guarded = guard(expr.clone(), &schema).map_err(planning_error)?;
        Ok(Self {
            schema: Arc::clone(schema.inner()),
            written: guarded.transformed.then(|| physical(expr)).transpose()?,
            guarded: physical(guarded.data)?,
        })
    }

    /// The verdict on each row of a batch of its columns.
    fn verdicts(&self, batch: &RecordBatch) -> Result<Verdicts> {
        let columns = batch.columns().iter().zip(self.schema.fields());
        let columns = columns.map(|(column, field)| cast(column, field.data_type()));
        let rows = columns.collect::<Result<_, _>>();
        let rows = rows.and_then(|columns| RecordBatch::try_new(self.schema.clone(), columns));
        let mut verdicts = Vec::with_capacity(batch.num_rows());
        self.judge(&rows.map_err(arrow_error)?, &mut verdicts);
        Ok(verdicts.into_iter().collect())
    }

    /// One row's division by zero fails its whole batch, which is halved until that row is alone.
    fn judge(&self, rows: &RecordBatch, verdicts: &mut Vec<Verdict>) {
        match (self.evaluate(rows), rows.num_rows()) {
            (Ok(found), _) => verdicts.extend(found),
            (Err(_), count @ 0..=1) => {
                verdicts.extend(std::iter::repeat_n(Verdict::WrongValue, count))
            }
            (Err(_), count) => {
                self.judge(&rows.slice(0, count / 2), verdicts);
                self.judge(&rows.slice(count / 2, count - count / 2), verdicts);
            }
        }
    }

    fn evaluate(&self, rows: &RecordBatch) -> Result<Vec<Verdict>, DataFusionError> {
        let truth = |expr: &Arc<dyn PhysicalExpr>| -> Result<BooleanArray, DataFusionError> {
            let values = expr.evaluate(rows)?.into_array(rows.num_rows())?;
            Ok(cast(&values, &DataType::Boolean)?.as_boolean().clone())
        };
        let found = truth(&self.guarded)?;
        let mut verdicts: Vec<_> = found.values().iter().map(Verdict::from).collect();
        let Some(known) = found.nulls().filter(|it| it.null_count() > 0) else {
            return Ok(verdicts);
        };

        let written = self.written.as_ref().map(truth).transpose()?;
        let floats = rows.columns().iter().filter(|column| column.data_type().is_floating());
        let floats = floats.map(|column| cast(column, &DataType::Float64));
        let floats = floats.collect::<Result<Vec<_>, _>>()?;
        for row in (!known.inner()).set_indices() {
            let holds_nan = |it: &ArrayRef| {
                it.is_valid(row) && it.as_primitive::<Float64Type>().value(row).is_nan()
            };
            let is_nan =
                written.as_ref().is_some_and(|it| it.is_valid(row) || floats.iter().any(holds_nan));
            verdicts[row] = if is_nan { Verdict::Nan } else { Verdict::Null };
        }
        Ok(verdicts)
    }
}

/// The expression that a plan selects, and the table that it selects from.
fn of_one_row(plan: &LogicalPlan) -> Result<(Expr, &DFSchema)> {
    if let LogicalPlan::Projection(selected) = plan
        && let (LogicalPlan::TableScan(_), [expr]) = (&*selected.input, &selected.expr[..])
    {
        if expr.is_volatile() {
            return Err(Error::project("the condition is random, and a verdict must not be"));
        }
        return Ok((expr.clone().unalias(), selected.input.schema()));
    }
    Err(Error::project("the condition sees one row, so it takes no aggregate, window or `unnest`")
        .with_help("compute that as a column, in a table with `sql`"))
}

/// Makes an integer that overflows an error of its row. DataFusion would wrap it round, and a
/// product that is too large could then pass as a small one.
fn failing_on_overflow(
    expr: Arc<dyn PhysicalExpr>,
) -> Result<Arc<dyn PhysicalExpr>, DataFusionError> {
    let checked = expr.transform_up(|expr| match expr.downcast_ref::<BinaryExpr>() {
        Some(binary) if binary.op().is_numerical_operators() => {
            let checked: Arc<dyn PhysicalExpr> =
                Arc::new(binary.clone().with_fail_on_overflow(true));
            Ok(Transformed::yes(checked))
        }
        _ => Ok(Transformed::no(expr)),
    });
    checked.data()
}

/// Has each comparison of floats take NaN as null, and `-0.0` as zero.
fn guard(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>, DataFusionError> {
    use Operator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    let body = Arc::new(|arguments: &[ColumnarValue]| {
        let values = ColumnarValue::values_to_arrays(arguments)?;
        let values = values[0].as_primitive::<Float64Type>();
        let numbers = values.unary_opt::<_, Float64Type>(|it| (!it.is_nan()).then_some(it + 0.0));
        Ok(ColumnarValue::Array(Arc::new(numbers)))
    });
    let float = DataType::Float64;
    let number =
        create_udf("number", vec![float.clone()], float.clone(), Volatility::Immutable, body);
    let operand = |expr: Expr| {
        Ok(match expr.get_type(schema)?.is_floating() {
            true => Transformed::yes(number.call(vec![logical_expr::cast(expr, float.clone())])),
            false => Transformed::no(expr),
        })
    };
    expr.transform_up(|expr| match &expr {
        Expr::BinaryExpr(binary) if matches!(binary.op, Eq | NotEq | Lt | LtEq | Gt | GtEq) => {
            expr.map_children(operand)
        }
        Expr::Between(_) | Expr::InList(_) => expr.map_children(operand),
        _ => Ok(Transformed::no(expr)),
    })
}
