//! The gate as a node of a plan: each partition of its input becomes files and one manifest.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use tablegate_classifiers::Registry;
use tablegate_core::{Error, ErrorKind};
use tablegate_gating::GateTask;
use tablegate_operators::Manifest;
use tablegate_runtime::STACK_BYTES;
use tablegate_sql::{Batches, Read, running_error};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::errors::{Sent, ours};
use crate::read::{pack, parcel_schema, properties, unpack};

/// The one row of each partition. An error is a result, so that the driver sees the earliest.
pub(crate) type Outcome = std::result::Result<Manifest, Sent>;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Gating {
    pub(crate) task: GateTask,
    /// The input holds reads and not rows, so that text keeps the layout that it has in its files.
    pub(crate) reads: bool,
}

#[derive(Debug)]
pub(crate) struct GateExec {
    pub(crate) gating: Arc<Gating>,
    input: Arc<dyn ExecutionPlan>,
    registry: Registry,
    properties: Arc<PlanProperties>,
}

impl GateExec {
    pub(crate) fn new(
        gating: Arc<Gating>,
        input: Arc<dyn ExecutionPlan>,
        registry: Registry,
    ) -> Self {
        Self { properties: properties(parcel_schema(), &input), gating, input, registry }
    }
}

impl Gating {
    /// Blocks. It gives up once `wanted` has no other owner.
    fn run(
        &self,
        mut input: SendableRecordBatchStream,
        runtime: Handle,
        wanted: Arc<()>,
        registry: &Registry,
    ) -> Outcome {
        let input = std::iter::from_fn(move || runtime.block_on(input.next()));
        let input = input.map(|batch| {
            batch.map_err(|error| ours(&error.to_string()).unwrap_or_else(|| running_error(error)))
        });
        let read = |parcel: tablegate_core::Result<RecordBatch>| -> Batches {
            match parcel.and_then(|parcel| unpack::<Read>(&parcel).map_err(running_error)) {
                Ok(reads) => Box::new(reads.into_iter().flat_map(|read| read.receive())),
                Err(error) => Box::new(std::iter::once(Err(error))),
            }
        };
        let batches: Batches =
            if self.reads { Box::new(input.flat_map(read)) } else { Box::new(input) };
        let batches = batches.map(move |batch| match Arc::strong_count(&wanted) {
            1 => Err(Error::new(ErrorKind::Interrupted, "the task was cancelled")),
            _ => batch,
        });
        self.task.run(Box::new(batches), registry).map_err(Sent::from)
    }
}

impl DisplayAs for GateExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for GateExec {
    fn name(&self) -> &str {
        "GateExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self::new(self.gating.clone(), children.swap_remove(0), self.registry.clone())))
    }

    fn execute(
        &self,
        partition: usize,
        task: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let (gating, registry) = (Arc::clone(&self.gating), self.registry.clone());
        let input = self.input.execute(partition, task)?;
        let outcome = async move {
            let (wanted, (done, outcome)) = (Arc::new(()), oneshot::channel());
            let (runtime, watched) = (Handle::current(), Arc::clone(&wanted));
            let gate = move || done.send(gating.run(input, runtime, watched, &registry)).ok();
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn(gate)?;
            pack(&outcome.await.map_err(|_| exec_datafusion_err!("the gate panicked"))?)
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), stream::once(outcome))))
    }
}
