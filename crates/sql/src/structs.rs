//! A field of a null struct is null.
//!
//! Arrow lets the children of a null struct hold anything, and DataFusion's `get_field` and
//! `unnest` hand those values out as they are.

use std::sync::Arc;

use datafusion::arrow::array::{Array, BooleanArray};
use datafusion::arrow::compute::nullif;
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::common::{Column, Result, exec_err};
use datafusion::config::ConfigOptions;
use datafusion::functions::core::expr_fn::named_struct;
use datafusion::functions::core::getfield::GetFieldFunc;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExpressionPlacement, LogicalPlan, LogicalPlanBuilder, ReturnFieldArgs,
    ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Unnest, lit,
};
use datafusion::optimizer::AnalyzerRule;

/// Takes the place of DataFusion's function of that name.
pub(super) fn get_field() -> ScalarUDF {
    GetField(GetFieldFunc::new()).into()
}

/// The planner calls DataFusion's own `get_field` for `buyer.email`, whichever one is registered.
pub(super) fn rewrite(expr: &Expr) -> Option<Expr> {
    let Expr::ScalarFunction(call) = expr else { return None };
    call.func.inner().is::<GetFieldFunc>().then(|| get_field().call(call.args.clone()))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct GetField(GetFieldFunc);

impl ScalarUDFImpl for GetField {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_name(&self, arguments: &[Expr]) -> Result<String> {
        self.0.schema_name(arguments)
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.0.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        self.0.return_field_from_args(call)
    }

    fn placement(&self, arguments: &[ExpressionPlacement]) -> ExpressionPlacement {
        self.0.placement(arguments)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let Some((outermost, names)) = call.args.split_first() else {
            return exec_err!("get_field takes a struct and the name of a field");
        };
        names.iter().try_fold(outermost.clone(), |parent, name| {
            let nulls = parent.to_array(1)?.logical_nulls().filter(|it| it.null_count() > 0);
            let one_step = ScalarFunctionArgs { args: vec![parent, name.clone()], ..call.clone() };
            Ok(match (self.0.invoke_with_args(one_step)?, nulls) {
                (ColumnarValue::Array(field), Some(nulls)) => {
                    nullif(&field, &BooleanArray::new(!nulls.inner(), None))?.into()
                }
                (field, _) => field,
            })
        })
    }
}

/// Has `unnest` take apart a copy of each struct, which is made of what `get_field` gives.
#[derive(Debug)]
pub(super) struct UnnestNullStructs;

impl AnalyzerRule for UnnestNullStructs {
    fn name(&self) -> &str {
        "unnest_null_structs"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let rewrite = |plan| match plan {
            LogicalPlan::Unnest(unnest) if !unnest.struct_type_columns.is_empty() => {
                over_copies(unnest).map(Transformed::yes)
            }
            other => Ok(Transformed::no(other)),
        };
        plan.transform_up_with_subqueries(rewrite).data()
    }
}

fn over_copies(unnest: Unnest) -> Result<LogicalPlan> {
    let columns = unnest.input.schema().iter().enumerate().map(|(at, (table, field))| {
        let column = Expr::Column(Column::from((table, field)));
        match field.data_type() {
            DataType::Struct(fields) if unnest.struct_type_columns.contains(&at) => {
                let names = fields.iter().map(|field| lit(field.name().as_str()));
                let pairs = names
                    .flat_map(|name| [name.clone(), get_field().call(vec![column.clone(), name])]);
                named_struct(pairs.collect()).alias_qualified(table.cloned(), field.name())
            }
            _ => column,
        }
    });
    let columns: Vec<_> = columns.collect();
    LogicalPlanBuilder::from(Arc::unwrap_or_clone(unnest.input))
        .project(columns)?
        .unnest_columns_with_options(unnest.exec_columns, unnest.options)?
        .build()
}
