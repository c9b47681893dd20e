//! The engine's executor, on Ballista.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::serde::protobuf::execute_query_params::Query;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{DataFusionError, Statistics};
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use datafusion_proto::bytes::{
    logical_plan_to_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};
use tablegate_classifiers::Registry;
use tablegate_core::{Error, Result};
use tablegate_gating::{Executor, GateTask};
use tablegate_operators::Manifest;
use tablegate_sql::{QueryExecutor, Read, running_error};

use crate::address::Address;
use crate::codec::Codec;
use crate::faithful::{Faithful, join_whole};
use crate::gate::{GateExec, Gating, Outcome};
use crate::job::{self, executor_lost, external, unsendable};
use crate::read::{ReadExec, parcels, unpack};
use crate::request::{Request, Roster};
use crate::session::{configure, default_config};

type Partitions = BTreeMap<u32, Vec<RecordBatch>>;

/// A cluster that runs can use, through `Options::cluster`.
#[derive(Debug, Clone)]
pub struct Cluster {
    scheduler: Address,
}

impl Cluster {
    /// The cluster whose scheduler is at `df://HOST:PORT`. Nothing is contacted before a run.
    pub fn new(url: &str) -> Result<Self> {
        Ok(Self { scheduler: Address::parse(url)? })
    }

    async fn request(&self, request: Request) -> Result<Partitions, DataFusionError> {
        let bytes =
            logical_plan_to_bytes_with_extension_codec(&request.plan()?, &Codec::default())?;
        job::run(&self.scheduler, Query::LogicalPlan(bytes.into()), &default_config()).await
    }

    async fn roster(&self) -> Result<Roster, DataFusionError> {
        let answer = self.request(Request::Roster).await?;
        let rosters = answer.values().flatten().map(unpack::<Roster>);
        Ok(rosters.collect::<Result<Vec<_>, _>>()?.concat().concat())
    }

    /// A query goes as a physical plan: a logical one loses the dots in a table's name on the way.
    ///
    /// Ballista computes again what a lost executor held. If that part of the query has a `LIMIT`, a
    /// tie or a `random()`, its readers would hold some rows twice and others never.
    async fn execute(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        config: &SessionConfig,
    ) -> Result<Partitions, DataFusionError> {
        let plan = join_whole(plan)?;
        let bytes = physical_plan_to_bytes_with_extension_codec(plan, &Codec::default());
        let query =
            Query::PhysicalPlan(bytes.map_err(|it| external(unsendable(it.message())))?.into());
        let before = self.roster().await?;
        let partitions = job::run(&self.scheduler, query, config).await?;
        let after = self.roster().await?;
        if before.iter().any(|executor| !after.contains(executor)) {
            return Err(external(executor_lost()));
        }
        Ok(partitions)
    }
}

/// Exactly one for each partition.
fn manifests(partitions: Partitions) -> Result<Vec<Result<Manifest>>> {
    let manifest = |(expected, (number, batches)): (u32, (u32, Vec<RecordBatch>))| {
        let outcomes = batches.iter().map(unpack::<Outcome>).collect::<Result<Vec<_>, _>>();
        let outcomes: Vec<_> = outcomes.map_err(running_error)?.into_iter().flatten().collect();
        match <[_; 1]>::try_from(outcomes) {
            Ok([outcome]) if number == expected => Ok(outcome.map_err(Error::from)),
            _ => Err(executor_lost()),
        }
    };
    (0..).zip(partitions).map(manifest).collect()
}

#[async_trait]
impl QueryExecutor for Cluster {
    async fn threads(&self) -> Result<usize> {
        let roster = self.roster().await.map_err(running_error)?;
        Ok(roster.iter().map(|(_, threads)| threads).sum::<usize>().max(1))
    }

    fn configure(&self, mut session: SessionStateBuilder) -> SessionStateBuilder {
        let config = configure(session.config().take().unwrap_or_default());
        session.with_config(config).with_analyzer_rule(Arc::new(Faithful))
    }

    fn scan(
        &self,
        reads: &[Read],
        schema: SchemaRef,
        statistics: Statistics,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let reads = parcels(reads).map_err(running_error)?;
        Ok(Arc::new(ReadExec::new(reads, schema, statistics.into())))
    }

    async fn query(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        config: &SessionConfig,
    ) -> Result<Vec<RecordBatch>, DataFusionError> {
        Ok(self.execute(plan, config).await?.into_values().flatten().collect())
    }
}

#[async_trait]
impl Executor for Cluster {
    async fn gate_files(&self, task: &GateTask, reads: &[Read]) -> Result<Vec<Result<Manifest>>> {
        let request = Request::Gate(task.clone().into(), reads.to_vec());
        manifests(self.request(request).await.map_err(running_error)?)
    }

    async fn gate_query(
        &self,
        task: &GateTask,
        plan: Arc<dyn ExecutionPlan>,
        config: &SessionConfig,
    ) -> Result<Vec<Result<Manifest>>> {
        let gating = Arc::new(Gating { task: task.clone(), reads: false });
        let gate = Arc::new(GateExec::new(gating, plan, Registry::default()));
        manifests(self.execute(gate, config).await.map_err(running_error)?)
    }
}
