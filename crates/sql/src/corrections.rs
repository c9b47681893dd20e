//! The places where a session departs from DataFusion's own meaning of a query.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::optimizer::analyzer::function_rewrite::ApplyFunctionRewrites;
use datafusion::optimizer::{Analyzer, AnalyzerRule};
use datafusion::prelude::SessionContext;

use super::{clocks, structs, zoned};

/// Registers the functions that corrected plans call. An executor finds them by name.
pub(crate) fn register_functions(context: &SessionContext) {
    zoned::register(context);
    context.register_udf(structs::get_field());
    context.register_udf(clocks::from_local_time());
}

/// DataFusion's rules, between ours. Type coercion renews the schemas that the first of ours
/// changes, and adds the casts that the last looks for.
pub(super) fn analyzer_rules() -> Vec<Arc<dyn AnalyzerRule + Send + Sync>> {
    let mut rules = Analyzer::new().rules;
    rules.insert(0, Arc::new(structs::UnnestNullStructs));
    rules.push(Arc::new(ApplyFunctionRewrites::new(vec![Arc::new(Corrections)])));
    rules
}

/// Corrects an expression that is in no plan. Its types must have been coerced.
pub fn correct(expr: Expr, schema: &DFSchema, config: &ConfigOptions) -> Result<Expr> {
    expr.transform_up(|expr| Corrections.rewrite(expr, schema, config)).data()
}

#[derive(Debug)]
struct Corrections;

impl FunctionRewrite for Corrections {
    fn name(&self) -> &str {
        "tablegate_corrections"
    }

    fn rewrite(
        &self,
        expr: Expr,
        schema: &DFSchema,
        config: &ConfigOptions,
    ) -> Result<Transformed<Expr>> {
        let zone = config.execution.time_zone.as_deref().filter(|zone| *zone != "UTC");
        let corrected = structs::rewrite(&expr).or_else(|| clocks::rewrite(&expr, schema, zone?));
        Ok(corrected.map_or(Transformed::no(expr), Transformed::yes))
    }
}
