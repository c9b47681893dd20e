//! The session in which checks run: the caller's, with DataFusion's shortcuts on floats taken out.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DataFusionError, Result};
use datafusion::config::{ConfigOptions, Dialect};
use datafusion::datasource::physical_plan::{FileScanConfigBuilder, FileSource, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::DFParserBuilder;
use tablegate_core::Error;

use crate::bigquery::Kind;
use crate::functions::{AGGREGATES, SCALARS};
use crate::pool::never_starving;

/// Each level of a translated expression may take several.
const RECURSION_LIMIT: usize = 1000;

/// Shares the caller's tables, functions and memory pool, and changes nothing of theirs.
pub(crate) fn derive(context: &SessionContext) -> SessionState {
    let state = context.state();
    let (id, mut config) = (state.session_id().to_owned(), state.config().clone());
    let options = config.options_mut();
    // Parquet's statistics leave NaN out, so a file of 1, NaN, 1 would be read as a constant.
    options.execution.collect_statistics = false;
    // A union's logical and physical schemas merge its columns' descriptions in different ways.
    options.execution.skip_physical_aggregate_schema_check = true;
    options.catalog.create_default_catalog_and_schema = false;
    options.sql_parser.parse_float_as_decimal = false;
    options.sql_parser.dialect = Dialect::Generic;
    let mut runtime = RuntimeEnv::clone(state.runtime_env());
    runtime.memory_pool = never_starving(runtime.memory_pool);
    let mut builder = SessionStateBuilder::new_from_existing(state)
        .with_runtime_env(Arc::new(runtime))
        .with_session_id(id)
        .with_config(config)
        .with_physical_optimizer_rule(Arc::new(NoPruningOnFloats));
    builder.scalar_functions().get_or_insert_default().extend(SCALARS.iter().cloned());
    builder.aggregate_functions().get_or_insert_default().extend(AGGREGATES.iter().cloned());
    builder.build()
}

/// The same session with one operator to hold all groups. Several compete for the pool, and one
/// that is left too little for a single batch has nothing to spill.
pub(crate) fn frugal(state: &SessionState) -> Box<SessionState> {
    let mut state = Box::new(state.clone());
    let execution = &mut state.config_mut().options_mut().execution;
    execution.target_partitions = 1;
    execution.skip_partial_aggregation_probe_rows_threshold = 1;
    execution.skip_partial_aggregation_probe_ratio_threshold = 0.0;
    state
}

/// Plans generated SQL.
pub(crate) async fn plan(state: &SessionState, sql: &str) -> Result<LogicalPlan> {
    let statement = DFParserBuilder::new(sql)
        .with_recursion_limit(RECURSION_LIMIT)
        .build()?
        .parse_statement()?;
    state.statement_to_plan(statement).await
}

/// The error that a table's provider raised, or else `otherwise` with DataFusion's words.
pub(crate) fn error(error: DataFusionError, otherwise: Error) -> Error {
    own_error(&error)
        .cloned()
        .unwrap_or_else(|| otherwise.with_detail(error.find_root().strip_backtrace()))
}

fn own_error(error: &DataFusionError) -> Option<&Error> {
    let first: &(dyn std::error::Error + 'static) = error;
    std::iter::successors(Some(first), |error| error.source())
        .find_map(|error| error.downcast_ref())
}

/// Pruning would skip the rows that hold NaN. It is set on each table, not on the session.
#[derive(Debug)]
struct NoPruningOnFloats;

impl NoPruningOnFloats {
    fn rewrite(plan: &dyn ExecutionPlan) -> Option<Arc<dyn ExecutionPlan>> {
        let (scan, source) =
            plan.downcast_ref::<DataSourceExec>()?.downcast_to_file_source::<ParquetSource>()?;
        let schema = source.table_schema().table_schema();
        let may_hold_nan = |name: &str| {
            let kind = schema
                .field_with_name(name)
                .map_or(Kind::Other, |field| Kind::of(field.data_type()));
            kind == Kind::Float || !kind.is_scalar()
        };
        if !collect_columns(&source.filter()?).iter().any(|column| may_hold_nan(column.name())) {
            return None;
        }
        let mut options = source.table_parquet_options().clone();
        options.global.pruning = false;
        options.global.enable_page_index = false;
        options.global.bloom_filter_on_read = false;
        let source = Arc::new(source.clone().with_table_parquet_options(options));
        Some(DataSourceExec::from_data_source(
            FileScanConfigBuilder::from(scan.clone()).with_source(source).build(),
        ))
    }
}

impl PhysicalOptimizerRule for NoPruningOnFloats {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|plan| {
            Ok(Self::rewrite(&*plan).map_or(Transformed::no(plan), Transformed::yes))
        })
        .data()
    }

    fn name(&self) -> &str {
        "no_pruning_on_floats"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
