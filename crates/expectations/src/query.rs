//! What checks need measured, and the queries that measure it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result, ScalarValue, exec_err};
use datafusion::execution::SessionState;
use datafusion::execution::memory_pool::{MemoryLimit, MemoryPool};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::collect;

use crate::table::Table;
use crate::{session, sql};

/// Other queries on the same pool can make it seem that a failed one has not yet ended.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// The time to plan a query grows with the square of its columns.
const MOST_AGGREGATES: usize = 256;

/// One query that a [`Suite`](crate::Suite) runs.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Query {
    /// DataFusion SQL. It may call what [`register_functions`](crate::register_functions) registers.
    pub sql: String,
    /// The positions of the checks that use its result.
    pub checks: Vec<usize>,
}

/// One value that a check needs. Checks that need the same value share it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Measure {
    Aggregate(Aggregate),
    /// The query of an `sql` expectation, and a plan that counts its rows.
    Planned(String, Box<LogicalPlan>),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Aggregate {
    pub(crate) table: String,
    pub(crate) call: String,
    pub(crate) filter: Option<String>,
    /// The filter can only stand in a `WHERE` clause.
    pub(crate) alone: bool,
    pub(crate) keys: Option<Keys>,
}

/// What is known of an aggregate that holds keys in memory.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Keys {
    /// A query that gives the same value and can spill.
    pub(crate) spilling: String,
    /// 0 if the table has no statistics.
    pub(crate) bytes: u64,
    /// It looks keys up in the result of a subquery.
    pub(crate) looks_up: bool,
}

impl Aggregate {
    pub(crate) fn new(table: &Table, call: String) -> Self {
        Self { table: table.sql(), call, filter: None, alone: false, keys: None }
    }
}

impl From<Aggregate> for Measure {
    fn from(aggregate: Aggregate) -> Self {
        Self::Aggregate(aggregate)
    }
}

/// A query that gives one row, with a column for each of its measures.
#[derive(Debug, Clone)]
pub(crate) struct Job {
    pub(crate) sql: String,
    pub(crate) measures: Vec<usize>,
    /// Whether it holds keys in memory, which a spilling query could do without.
    pub(crate) holds_keys: bool,
    plan: Option<LogicalPlan>,
    optimized: bool,
}

/// How many bytes of keys one query may expect to hold.
pub(crate) fn key_budget(state: &SessionState) -> u64 {
    match state.runtime_env().memory_pool.memory_limit() {
        // While partial states are merged, the pool counts them twice.
        MemoryLimit::Finite(limit) => limit as u64 / 2,
        _ => u64::MAX,
    }
}

/// The fewest queries for the chosen measures, given room for so many bytes of keys in each.
pub(crate) fn jobs(
    state: &SessionState,
    measures: &[Measure],
    chosen: &[usize],
    budget: u64,
) -> Vec<Job> {
    let can_look_up = state.config_options().optimizer.enable_physical_uncorrelated_scalar_subquery;
    let (mut scans, mut others) = (BTreeMap::<_, (u64, Vec<_>)>::new(), Vec::new());
    for &id in chosen {
        let aggregate = match &measures[id] {
            Measure::Aggregate(aggregate) => aggregate,
            Measure::Planned(sql, plan) => {
                others.push(Job { plan: Some(*plan.clone()), ..Job::new(sql.clone(), vec![id]) });
                continue;
            }
        };
        let own_filter = aggregate.filter.as_ref().filter(|_| aggregate.alone);
        let (held, scan) = scans.entry((&aggregate.table, own_filter)).or_default();
        match &aggregate.keys {
            Some(keys) if keys.bytes >= budget - *held || (keys.looks_up && !can_look_up) => {
                others.push(Job::new(keys.spilling.clone(), vec![id]));
            }
            keys => {
                *held += keys.as_ref().map_or(0, |keys| keys.bytes);
                scan.push((id, aggregate));
            }
        }
    }
    let scans = scans.values().flat_map(|(_, scan)| scan.chunks(MOST_AGGREGATES));
    let mut jobs: Vec<Job> = scans.filter_map(Job::scan).chain(others).collect();
    jobs.sort_by_key(|job| job.measures[0]);
    jobs
}

impl Job {
    fn new(sql: String, measures: Vec<usize>) -> Self {
        Self { sql, measures, holds_keys: false, plan: None, optimized: false }
    }

    /// Each column that its plan reads, with its table. `None` until it has been prepared.
    pub(crate) fn scanned(&self) -> Option<Vec<(String, String)>> {
        let (plan, mut columns) = (self.plan.as_ref().filter(|_| self.optimized)?, Vec::new());
        let visited = plan.apply_with_subqueries(|node| {
            if let LogicalPlan::TableScan(scan) = node {
                let names = scan.projected_schema.fields().iter().map(|field| field.name().clone());
                columns.extend(names.map(|name| (scan.table_name.table().to_owned(), name)));
            }
            Ok(TreeNodeRecursion::Continue)
        });
        visited.ok().map(|_| columns)
    }

    fn scan(aggregates: &[(usize, &Aggregate)]) -> Option<Self> {
        let (_, first) = aggregates.first()?;
        let same_rows = aggregates.iter().all(|(_, aggregate)| aggregate.filter == first.filter);
        let columns = aggregates.iter().map(|(id, Aggregate { call, filter, .. })| match filter {
            Some(filter) if !same_rows => format!("{call} FILTER (WHERE {filter}) AS m{id}"),
            _ => format!("{call} AS m{id}"),
        });
        let columns = columns.collect::<Vec<_>>().join(",\n  ");
        let filter = sql::filter(first.filter.as_deref().filter(|_| same_rows));
        let sql = format!("SELECT\n  {columns}\nFROM {}{filter}", first.table);
        let holds_keys = aggregates.iter().any(|(_, aggregate)| aggregate.keys.is_some());
        Some(Self { holds_keys, ..Self::new(sql, aggregates.iter().map(|(id, _)| *id).collect()) })
    }

    /// Plans it from the schemas alone.
    pub(crate) async fn prepare(&mut self, state: &SessionState) -> Result<&LogicalPlan> {
        let plan = match self.plan.clone() {
            Some(plan) if self.optimized => plan,
            Some(plan) => state.optimize(&plan)?,
            None => state.optimize(&session::plan(state, &self.sql).await?)?,
        };
        self.optimized = true;
        Ok(self.plan.insert(plan))
    }

    pub(crate) async fn run(&mut self, state: &SessionState) -> Result<Vec<ScalarValue>> {
        let plan =
            state.query_planner().create_physical_plan(self.prepare(state).await?, state).await?;
        let pool = Arc::clone(&state.runtime_env().memory_pool);
        let holders = Arc::strong_count(&pool);
        let batches = collect(plan, state.task_ctx()).await;
        if batches.as_ref().is_err_and(is_exhausted) {
            SpawnedTask::spawn_blocking(move || await_release(&pool, holders)).await.ok();
        }
        match batches?.iter().find(|batch| batch.num_rows() > 0) {
            Some(row) => {
                row.columns().iter().map(|cell| ScalarValue::try_from_array(cell, 0)).collect()
            }
            None => exec_err!("an aggregate gave no row"),
        }
    }
}

pub(crate) fn is_exhausted(error: &DataFusionError) -> bool {
    matches!(error.find_root(), DataFusionError::ResourcesExhausted(_))
}

/// A failed query's tasks end in the background, and until then keep their share of the pool from
/// the next query. Each of their reservations holds the pool.
fn await_release(pool: &Arc<dyn MemoryPool>, holders: usize) {
    let start = Instant::now();
    while Arc::strong_count(pool) > holders && start.elapsed() < LONGEST_WAIT {
        std::thread::sleep(Duration::from_millis(1));
    }
}
