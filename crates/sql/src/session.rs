use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use chrono::NaiveDate;
use chrono_tz::Tz;
use datafusion::arrow::datatypes::{DataType, Date32Type, SchemaRef};
use datafusion::catalog::MemorySchemaProvider;
use datafusion::common::{Column, DataFusionError, ScalarValue, SchemaError, Span, TableReference};
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::{LogicalPlan, Volatility, create_udf};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::{DataFrame, SQLOptions, SessionConfig, SessionContext};
use parking_lot::Mutex;
use tablegate_core::{Error, Result};
use tablegate_expectations::internal::{least_for_a_sort, never_starving};
use tablegate_runtime::{Runtime, ScratchFolder};

use super::planner::ClusterPlanner;
use super::provider::Provider;
use super::{
    Batches, Execution, Query, Relation, corrections, local_time, long_rows, names, planning_error,
    running_error,
};
use crate::Resources;
use crate::memory_plan::MemoryPlanner;
use crate::remote::Cluster;

/// On a cluster, keys that are counted in memory meet in one task. More than fit in a pool of this
/// size are shuffled among all.
const CLUSTER_KEY_BYTES: usize = 128 << 20;
/// A merge of spilled runs would otherwise take all the memory that is free.
const MOST_RUNS_MERGED: usize = 12;

/// The tables that queries can name. DataFusion and its threads start when a query first needs them.
pub struct Session {
    shared: Arc<Shared>,
    tables: Mutex<BTreeMap<String, Relation>>,
    context: OnceLock<Result<SessionContext>>,
    scans: Arc<AtomicUsize>,
}

#[derive(Debug)]
pub(super) struct Shared {
    pub(super) resources: Resources,
    today: NaiveDate,
    zone: Tz,
    cluster: OnceLock<Cluster>,
    runtime: OnceLock<Result<Runtime>>,
    /// Where queries spill. It goes with the session, whatever their tasks still hold.
    spill: OnceLock<Option<ScratchFolder>>,
}

impl Session {
    pub fn new(resources: &Resources, today: NaiveDate, zone: Tz) -> Self {
        let (cluster, runtime, spill) = Default::default();
        let shared = Shared { resources: resources.clone(), today, zone, cluster, runtime, spill };
        Self::on(Arc::new(shared), BTreeMap::new())
    }

    fn on(shared: Arc<Shared>, tables: BTreeMap<String, Relation>) -> Self {
        Self { shared, tables: tables.into(), context: OnceLock::new(), scans: Arc::default() }
    }

    /// Sends its queries to the cluster that the options name, if any. It comes before all else.
    pub fn join_cluster(&self) -> Result<()> {
        if let Some(executor) = self.shared.resources.cluster.clone() {
            let threads = self.block_on(executor.threads())??;
            self.shared.cluster.get_or_init(|| Cluster { executor, threads });
        }
        Ok(())
    }

    pub fn resources(&self) -> &Resources {
        &self.shared.resources
    }

    pub fn cluster(&self) -> Option<&Cluster> {
        self.shared.cluster.get()
    }

    /// A session on the same threads that holds only these of the tables.
    pub fn only<'a>(&self, tables: impl IntoIterator<Item = &'a String>) -> Result<Self> {
        let tables = tables.into_iter().map(|name| Ok((name.clone(), self.relation(name)?)));
        Ok(Self::on(Arc::clone(&self.shared), tables.collect::<Result<_>>()?))
    }

    pub fn register(&self, name: &str, table: Relation) -> Result<()> {
        if let Some(Ok(context)) = self.context.get() {
            self.provide(context, name, &table, false)?;
        }
        self.tables.lock().insert(name.to_owned(), table);
        Ok(())
    }

    /// Adds a table under `schema.name`.
    pub fn register_in(&self, schema: &str, name: &str, table: Relation) -> Result<()> {
        let context = self.context()?;
        let catalog = context.catalog(&context.copied_config().options().catalog.default_catalog);
        if let Some(catalog) = catalog.filter(|catalog| catalog.schema(schema).is_none()) {
            catalog
                .register_schema(schema, Arc::new(MemorySchemaProvider::new()))
                .map_err(running_error)?;
        }

        let provider = Provider::new(table, false, self.resources(), None, Arc::clone(&self.scans));
        context
            .register_table(TableReference::partial(schema, name), Arc::new(provider))
            .map(drop)
            .map_err(running_error)
    }

    pub fn has(&self, name: &str) -> bool {
        self.tables.lock().contains_key(name)
    }

    pub fn table_names(&self) -> Vec<String> {
        self.tables.lock().keys().cloned().collect()
    }

    pub fn relation(&self, name: &str) -> Result<Relation> {
        let tables = self.tables.lock();
        tables.get(name).cloned().ok_or_else(|| {
            Error::project(format!("`{name}` is not one of the inputs"))
                .with_nearest(name, tables.keys().map(String::as_str))
        })
    }

    /// A table's schema and its rows in order.
    pub fn batches(&self, name: &str) -> Result<(SchemaRef, Batches)> {
        let table = self.relation(name)?;
        self.scans.fetch_add(1, Ordering::Relaxed);
        let resources = self.shared.resources.clone();
        let batches = table.batches()?.map(move |batch| resources.keep_going().and(batch));
        Ok((table.schema, Box::new(batches)))
    }

    /// How many times something has begun to read one of the tables.
    pub fn scans(&self) -> usize {
        self.scans.load(Ordering::Relaxed)
    }

    pub fn context(&self) -> Result<&SessionContext> {
        let pool = self.shared.resources.pool_bytes();
        self.context.get_or_init(|| self.new_context(pool, false)).as_ref().map_err(Clone::clone)
    }

    /// The context for expectations, which take text in any layout, and choose their queries by the
    /// size of its memory pool.
    pub fn for_checks(&self) -> Result<SessionContext> {
        let pool = match self.shared.resources.cluster {
            Some(_) => CLUSTER_KEY_BYTES,
            None => self.shared.resources.pool_bytes(),
        };
        self.new_context(pool, true)
    }

    fn new_context(&self, pool_bytes: usize, compact: bool) -> Result<SessionContext> {
        let context = self.shared.context(pool_bytes).map_err(running_error)?;
        for (name, table) in self.tables.lock().iter() {
            self.provide(&context, name, table, compact)?;
        }
        Ok(context)
    }

    fn provide(
        &self,
        context: &SessionContext,
        name: &str,
        table: &Relation,
        compact: bool,
    ) -> Result<()> {
        let (name, cluster) = (TableReference::bare(name), self.cluster().cloned());
        let (resources, scans) = (&self.shared.resources, Arc::clone(&self.scans));
        let provider = Provider::new(table.clone(), compact, resources, cluster, scans);
        context.deregister_table(name.clone()).map_err(running_error)?;
        context.register_table(name, Arc::new(provider)).map(drop).map_err(running_error)
    }

    pub fn frame(&self, name: &str) -> Result<DataFrame> {
        self.relation(name)?;
        self.block_on(self.context()?.table(TableReference::bare(name)))?.map_err(planning_error)
    }

    /// The query as a lazy frame, whose plan is not yet optimised.
    pub fn query(&self, query: &Query) -> Result<DataFrame> {
        let state = self.context()?.state();
        let mut plan = self.plan(&state, query)?;
        let (tables, zone) = (query.tables(), self.shared.zone);
        let local = self.block_on(Box::pin(local_time::state(&state, &tables, zone)))?;
        if let Some(local) = local.map_err(planning_error)? {
            plan = local_time::with_types_of(self.plan(&local, query)?, plan, &state)
                .map_err(planning_error)?;
        }
        let read_only = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false);
        read_only.with_allow_statements(false).verify_plan(&plan).map_err(|_| {
            Error::project("only a query is allowed here: tables change in runs alone")
        })?;
        Ok(DataFrame::new(state, plan))
    }

    fn plan(&self, state: &SessionState, query: &Query) -> Result<LogicalPlan> {
        let mut statement = query.statement.clone();
        let tables = query.tables().into_iter().filter_map(|name| self.relation(name).ok());
        let schemas: Vec<_> = tables.map(|table| table.schema).collect();
        let columns =
            schemas.iter().flat_map(|schema| schema.fields()).map(|field| field.name().as_str());
        names::respell_columns(&mut statement, &query.declared, columns);
        let mut tried = BTreeSet::new();
        loop {
            let planned = self.block_on(Box::pin(state.statement_to_plan(statement.clone())))?;
            if let Err(error) = &planned
                && let DataFusionError::SchemaError(cause, _) = error.find_root()
                && let SchemaError::FieldNotFound { field, valid_fields } = cause.as_ref()
                && names::respell_missing(
                    &mut statement,
                    field,
                    span_of(error, field),
                    valid_fields,
                )?
                && tried.insert(statement.to_string())
            {
                continue;
            }
            return planned.map_err(planning_error);
        }
    }

    /// Waits for a future, unless the run is told to stop first.
    pub fn block_on<F: Future>(&self, future: F) -> Result<F::Output> {
        self.shared.block_on(future)
    }

    /// Plans a frame's execution.
    pub fn prepare(&self, frame: DataFrame) -> Result<Execution> {
        let task = Arc::new(frame.task_ctx());
        let plan = self.block_on(Box::pin(frame.create_physical_plan()))?.map_err(running_error)?;
        Ok(Execution { shared: Arc::clone(&self.shared), plan, task })
    }

    /// As [`prepare`](Self::prepare), for execution in this process even if there is a cluster.
    pub fn prepare_here(&self, frame: DataFrame) -> Result<Execution> {
        let (state, plan) = frame.into_parts();
        let plan = self.physical(&state, &plan)?;
        Ok(Execution { shared: Arc::clone(&self.shared), plan, task: state.task_ctx() })
    }

    /// A frame's plan for a cluster, and its settings, whichever session made the frame.
    pub fn prepare_to_send(
        &self,
        frame: DataFrame,
    ) -> Result<(Arc<dyn ExecutionPlan>, SessionConfig)> {
        let state = self.context()?.state();
        Ok((self.physical(&state, frame.logical_plan())?, state.config().clone()))
    }

    fn physical(&self, state: &SessionState, plan: &LogicalPlan) -> Result<Arc<dyn ExecutionPlan>> {
        let plan = state.optimize(plan).map_err(running_error)?;
        let planned = long_rows::create_physical_plan(&plan, state, self.resources().pool_bytes());
        self.block_on(Box::pin(planned))?.map_err(running_error)
    }
}

/// Where in the query the planner missed a column.
fn span_of(error: &DataFusionError, missing: &Column) -> Option<Span> {
    missing.spans().first().or_else(|| error.diagnostic()?.span)
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.table_names()).finish()
    }
}

impl Shared {
    pub(super) fn block_on<F: Future>(&self, future: F) -> Result<F::Output> {
        let runtime = self.runtime.get_or_init(|| match self.resources.runtime.clone() {
            Some(given) => Ok(given.into()),
            None => Runtime::start(self.resources.thread_count()),
        });
        runtime.as_ref().map_err(Clone::clone)?.handle().block_on(async {
            let mut future = std::pin::pin!(future);
            loop {
                self.resources.keep_going()?;
                if let Ok(output) =
                    tokio::time::timeout(Duration::from_millis(100), &mut future).await
                {
                    return Ok(output);
                }
            }
        })
    }

    fn context(&self, pool_bytes: usize) -> datafusion::error::Result<SessionContext> {
        let threads = self.cluster.get().map_or(self.resources.thread_count(), |it| it.threads);
        let mut config = SessionConfig::new()
            .with_target_partitions(threads)
            .with_information_schema(true)
            // Partitions are stretches of a table in order, and dealing batches out would mix them.
            .with_round_robin_repartition(false);
        if let Some(rows) = self.resources.batch_size {
            config = config.with_batch_size(rows.get());
        }
        let settings = config.options_mut();
        settings.sql_parser.enable_ident_normalization = false;
        settings.sql_parser.collect_spans = true;
        // Each partition of each sort sets this aside, and a join has two sorts.
        settings.execution.sort_spill_reservation_bytes = least_for_a_sort(pool_bytes);
        settings.execution.time_zone = Some(self.zone.name().to_owned());
        // A union's logical and physical schemas merge its columns' descriptions in different ways.
        settings.execution.skip_physical_aggregate_schema_check = true;
        // Our scans take no filters, and a join's filter would make its partitions wait for each other.
        settings.optimizer.enable_dynamic_filter_pushdown = false;
        settings.optimizer.enable_join_dynamic_filter_pushdown = false;
        // A Rust function may use DataFusion's own Parquet reader, which takes statistics to be
        // whole though they leave out NaN, and would wrap Spark's timestamps as nanoseconds.
        settings.execution.collect_statistics = false;
        settings.execution.parquet.pruning = false;
        settings.execution.parquet.enable_page_index = false;
        settings.execution.parquet.coerce_int96 = Some("us".into());

        let pool = never_starving(Arc::new(FairSpillPool::new(pool_bytes)));
        let mut environment = RuntimeEnvBuilder::new()
            .with_memory_pool(pool)
            .with_max_spill_merge_fan_in(MOST_RUNS_MERGED);
        // With no folder for temporary files, only a query that has to spill fails.
        if let Some(folder) = self.spill.get_or_init(|| ScratchFolder::new().ok()) {
            environment = environment.with_temp_file_path(folder.path());
        }
        let mut state = SessionStateBuilder::new()
            .with_config(config)
            .with_runtime_env(environment.build_arc()?)
            .with_default_features()
            .with_query_planner(Arc::new(MemoryPlanner { pool_bytes }))
            .with_analyzer_rules(corrections::analyzer_rules());
        state = self.resources.cluster.iter().fold(state, |state, it| it.configure(state));
        if let Some(Cluster { executor, .. }) = self.cluster.get() {
            state = state.with_query_planner(Arc::new(ClusterPlanner(Arc::clone(executor))));
        }
        let context = SessionContext::from(state.build());
        corrections::register_functions(&context);
        let today = ScalarValue::Date32(Some(Date32Type::from_naive_date(self.today)));
        let today = Arc::new(move |_: &[_]| Ok(today.clone().into()));
        let current_date =
            create_udf("current_date", vec![], DataType::Date32, Volatility::Immutable, today);
        context.register_udf(current_date.with_aliases(["today"]));
        Ok(context)
    }
}
