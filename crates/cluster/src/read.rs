//! The scan of a cluster's plans.
//!
//! Ballista cuts a plan down to one task's partition only at leaves that it knows. So each leaf is a
//! table in memory, whose partitions each hold one serialised [`Read`], and our node above it does
//! the reading. A task is sent only its own.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BinaryArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result, Statistics};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties, StatisticsArgs,
};
use futures::{TryStreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tablegate_sql::Read;

use crate::errors::wrap;

/// Of batches that carry serialised values, one in a row.
pub(crate) fn parcel_schema() -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new("json", DataType::Binary, false)]))
}

pub(crate) fn json_error(cause: serde_json::Error) -> DataFusionError {
    DataFusionError::External(Box::new(cause))
}

pub(crate) fn pack(value: &impl Serialize) -> Result<RecordBatch> {
    let json = BinaryArray::from_iter_values([serde_json::to_vec(value).map_err(json_error)?]);
    Ok(RecordBatch::try_new(parcel_schema(), vec![Arc::new(json) as ArrayRef])?)
}

pub(crate) fn unpack<T: DeserializeOwned>(batch: &RecordBatch) -> Result<Vec<T>> {
    let rows = batch.column(0).as_binary::<i32>().iter().flatten();
    rows.map(|json| serde_json::from_slice(json).map_err(json_error)).collect()
}

/// A leaf with a partition for each value.
pub(crate) fn parcels(values: &[impl Serialize]) -> Result<Arc<dyn ExecutionPlan>> {
    let partitions = values.iter().map(|value| Ok(vec![pack(value)?]));
    Ok(MemorySourceConfig::try_new_exec(
        &partitions.collect::<Result<Vec<_>>>()?,
        parcel_schema(),
        None,
    )?)
}

/// Those of a node that makes a partition of its own of each of `input`'s.
pub(crate) fn properties(schema: SchemaRef, input: &Arc<dyn ExecutionPlan>) -> Arc<PlanProperties> {
    Arc::new(PlanProperties::new(
        EquivalenceProperties::new(schema),
        Partitioning::UnknownPartitioning(input.output_partitioning().partition_count()),
        EmissionType::Incremental,
        Boundedness::Bounded,
    ))
}

#[derive(Debug)]
pub(crate) struct ReadExec {
    reads: Arc<dyn ExecutionPlan>,
    pub(crate) statistics: Arc<Statistics>,
    properties: Arc<PlanProperties>,
}

impl ReadExec {
    pub(crate) fn new(
        reads: Arc<dyn ExecutionPlan>,
        schema: SchemaRef,
        statistics: Arc<Statistics>,
    ) -> Self {
        Self { properties: properties(schema, &reads), reads, statistics }
    }
}

impl DisplayAs for ReadExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for ReadExec {
    fn name(&self) -> &str {
        "ReadExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.reads]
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
        Ok(Arc::new(Self::new(children.swap_remove(0), self.schema(), self.statistics.clone())))
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        Ok(match args.partition() {
            None => Arc::clone(&self.statistics),
            Some(_) => Arc::new(Statistics::new_unknown(&self.schema())),
        })
    }

    fn execute(
        &self,
        partition: usize,
        task: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let schema = self.schema();
        let batches = self.reads.execute(partition, task)?.and_then(move |parcel| {
            let schema = schema.clone();
            std::future::ready(unpack::<Read>(&parcel).map(|reads| {
                let batches = reads.into_iter().flat_map(move |it| it.receive_as(schema.clone()));
                stream::iter(batches.map(|batch| batch.map_err(wrap)))
            }))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.try_flatten())))
    }
}
