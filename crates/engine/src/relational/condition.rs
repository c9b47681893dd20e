//! The condition of `satisfies`, as an expression over batches.

use std::num::NonZeroUsize;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type, SchemaRef};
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
use tablegate_classifiers::Test;
use tablegate_core::verdict::{NAN, NULL};
use tablegate_core::{Error, Result};

use super::{Setting, arrow_error, literals, syntax};
use crate::Options;
use crate::sql::{Query, Relation, Session, correct, in_zone, planning_error};

pub(crate) struct Condition {
    /// The positions of the columns that it reads, in the order in which it names them.
    inputs: Vec<usize>,
    /// Those columns, in the layouts that it was planned for.
    schema: SchemaRef,
    /// A comparison with NaN is unknown here. DataFusion would put NaN above every number.
    guarded: Arc<dyn PhysicalExpr>,
    /// As it was written, if that is different.
    written: Option<Arc<dyn PhysicalExpr>>,
}

impl Condition {
    pub(super) fn plan(sql: &str, setting: &Setting<'_>) -> Result<Self> {
        syntax::check(sql)?;
        let options = Options::default().threads(NonZeroUsize::MIN);
        let session = Session::new(&options, setting.today, setting.zone);
        let local = in_zone(setting.schema, setting.zone);
        session.register(setting.table, Relation::empty(local.into()))?;
        let query = format!("SELECT (\n{sql}\n) FROM {}", Ident::with_quote('"', setting.table));
        let mut query = Query::parse(&query, &[setting.table])?;
        query.rewrite(|expr| syntax::spell_out(expr, setting))?;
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
            .with_query_execution_start_time(Some(setting.now));
        let simplifier = ExprSimplifier::new(context.build());
        let expr = super::text_values::read(expr, &schema, setting.zone)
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
            inputs: inputs.into_iter().collect(),
            schema: Arc::clone(schema.inner()),
            written: guarded.transformed.then(|| physical(expr)).transpose()?,
            guarded: physical(guarded.data)?,
        })
    }

    pub(super) fn columns(&self) -> Vec<&str> {
        super::names(&self.schema).collect()
    }

    /// The verdict on each of a batch of the table's rows.
    pub(super) fn codes(&self, batch: &RecordBatch) -> Result<Vec<u8>> {
        let columns = self.inputs.iter().zip(self.schema.fields());
        let columns = columns.map(|(&at, field)| cast(batch.column(at), field.data_type()));
        let rows = columns.collect::<Result<_, _>>();
        let rows = rows.and_then(|columns| RecordBatch::try_new(self.schema.clone(), columns));
        let mut codes = Vec::with_capacity(batch.num_rows());
        self.judge(&rows.map_err(arrow_error)?, &mut codes);
        Ok(codes)
    }

    /// One row's division by zero fails its whole batch, which is halved until that row is alone.
    fn judge(&self, rows: &RecordBatch, codes: &mut Vec<u8>) {
        match (self.evaluate(rows), rows.num_rows()) {
            (Ok(found), _) => codes.extend(found),
            (Err(_), count @ 0..=1) => codes.extend(std::iter::repeat_n(Test::WRONG, count)),
            (Err(_), count) => {
                self.judge(&rows.slice(0, count / 2), codes);
                self.judge(&rows.slice(count / 2, count - count / 2), codes);
            }
        }
    }

    fn evaluate(&self, rows: &RecordBatch) -> Result<Vec<u8>, DataFusionError> {
        let truth = |expr: &Arc<dyn PhysicalExpr>| -> Result<BooleanArray, DataFusionError> {
            let values = expr.evaluate(rows)?.into_array(rows.num_rows())?;
            Ok(cast(&values, &DataType::Boolean)?.as_boolean().clone())
        };
        let found = truth(&self.guarded)?;
        let mut codes: Vec<_> = found.values().iter().map(u8::from).collect();
        let Some(known) = found.nulls().filter(|it| it.null_count() > 0) else { return Ok(codes) };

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
            codes[row] = if is_nan { NAN } else { NULL };
        }
        Ok(codes)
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
