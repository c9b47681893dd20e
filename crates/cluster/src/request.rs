//! The logical node that a driver sends, and how the scheduler plans it.

use std::fmt;
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use ballista_scheduler::cluster::ClusterState;
use datafusion::catalog::Session;
use datafusion::common::{DFSchema, DFSchemaRef, Result, plan_err};
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};
use datafusion::physical_plan::ExecutionPlan;
use serde::{Deserialize, Serialize};
use tablegate_classifiers::Registry;
use tablegate_gating::GateTask;
use tablegate_sql::Read;

use crate::errors::{cluster_error, wrap};
use crate::gate::{GateExec, Gating};
use crate::read::{json_error, parcel_schema, parcels};
use crate::session::{STAMP, version_in};

/// The id and the threads of each executor.
pub(crate) type Roster = Vec<(String, usize)>;

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Gives the [`Roster`].
    Roster,
    /// Gives an outcome for each read.
    Gate(Box<GateTask>, Vec<Read>),
}

/// A serialised request.
#[derive(Debug, PartialEq, Eq, PartialOrd, Hash)]
pub(crate) struct RequestNode(pub(crate) Arc<[u8]>);

impl Request {
    pub(crate) fn plan(&self) -> Result<LogicalPlan> {
        let node = RequestNode(serde_json::to_vec(self).map_err(json_error)?.into());
        Ok(LogicalPlan::Extension(Extension { node: Arc::new(node) }))
    }
}

impl UserDefinedLogicalNodeCore for RequestNode {
    fn name(&self) -> &str {
        "Gate"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        Vec::new()
    }

    fn schema(&self) -> &DFSchemaRef {
        static SCHEMA: LazyLock<DFSchemaRef> = LazyLock::new(|| {
            DFSchema::try_from(parcel_schema()).unwrap_or(DFSchema::empty()).into()
        });
        &SCHEMA
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(UserDefinedLogicalNodeCore::name(self))
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, _: Vec<LogicalPlan>) -> Result<Self> {
        Ok(Self(Arc::clone(&self.0)))
    }
}

/// Plans a request, unless the executors could not carry it out. Ballista would wait for ever for
/// executors, and knows only its own version.
pub(crate) struct RequestPlanner(pub(crate) Arc<dyn ClusterState>);

impl RequestPlanner {
    async fn roster(&self) -> tablegate_core::Result<Roster> {
        let executors = self.0.registered_executor_metadata().await;
        if let Some(other) = executors.iter().find(|it| !it.id.starts_with(STAMP)) {
            let version = version_in(&other.id)
                .map_or("not Tablegate's".into(), |it| format!("of version {it}"));
            let own = version_in(STAMP).unwrap_or_default();
            let message = format!(
                "the executor at {}:{} is {version}, and the scheduler of version {own}",
                other.host, other.port
            );
            return Err(
                cluster_error(message).with_help("stop it, or start it from the same version")
            );
        }
        if executors.is_empty() {
            return Err(no_executors());
        }
        Ok(executors.into_iter().map(|it| (it.id, it.specification.vcores as usize)).collect())
    }
}

pub(crate) fn no_executors() -> tablegate_core::Error {
    cluster_error("the scheduler has no executors")
        .with_help("start one with `tablegate cluster executor --scheduler URL`")
}

#[async_trait]
impl QueryPlanner for RequestPlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        _: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let node = match plan {
            LogicalPlan::Extension(Extension { node }) => node.as_any().downcast_ref(),
            _ => None,
        };
        let Some(RequestNode(json)) = node else {
            return plan_err!("this scheduler serves Tablegate's runs only");
        };
        let roster = self.roster().await.map_err(wrap)?;
        match serde_json::from_slice(json).map_err(json_error)? {
            Request::Roster => parcels(&[roster]),
            Request::Gate(task, reads) => {
                let gating = Arc::new(Gating { task: *task, reads: true });
                Ok(Arc::new(GateExec::new(gating, parcels(&reads)?, Registry::default())))
            }
        }
    }
}

impl fmt::Debug for RequestPlanner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RequestPlanner")
    }
}
