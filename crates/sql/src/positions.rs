//! A gate's input as a table in which each row has its position.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::Int64Array;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DataFusionError, Result, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};

use super::with_column;
use crate::remote::Cluster;
use crate::{Batches, Read, relabel};

/// A position is the number of a read, and then in so many bits the number of a row in it.
const ROW_BITS: u32 = 40;

pub(super) fn first_position(read: usize) -> i64 {
    (read as i64) << ROW_BITS
}

/// The rows of the read of this number, with their positions as a last column.
pub(crate) fn numbered(batches: Batches, read: usize) -> Batches {
    let mut positions = first_position(read)..;
    Box::new(batches.map(move |batch| {
        let batch = batch?;
        let own = Int64Array::from_iter_values(positions.by_ref().take(batch.num_rows()));
        with_column(batch, Arc::new(own))
    }))
}

/// Reads as a table.
#[derive(Debug, Clone)]
pub struct Numbered {
    pub reads: Vec<Read>,
    pub schema: SchemaRef,
    pub threads: usize,
    pub cluster: Option<Cluster>,
}

fn external(error: tablegate_core::Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

#[async_trait]
impl TableProvider for Numbered {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let schema = Arc::clone(&self.schema);
        let Some(cluster) = &self.cluster else {
            // Each partition has operators of its own, which all hold memory at once.
            let shares = self.reads.chunks(self.reads.len().div_ceil(self.threads).max(1));
            let share = |reads: &[Read]| -> Arc<dyn PartitionStream> {
                Arc::new(Self {
                    reads: reads.to_vec(),
                    schema: schema.clone(),
                    threads: 1,
                    cluster: None,
                })
            };
            let shares = shares.map(share).collect();
            return Ok(Arc::new(StreamingTableExec::try_new(
                schema,
                shares,
                projection,
                [],
                false,
                None,
            )?));
        };
        let statistics = Statistics::new_unknown(&schema);
        let all =
            cluster.executor.scan(&self.reads, schema.clone(), statistics).map_err(external)?;
        let Some(columns) = projection else { return Ok(all) };
        let column = |&at: &usize| {
            let name = schema.field(at).name();
            ProjectionExpr::new(Arc::new(Column::new(name, at)), name)
        };
        Ok(Arc::new(ProjectionExec::try_new(columns.iter().map(column), all)?))
    }
}

impl PartitionStream for Numbered {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let Self { reads, schema, .. } = self.clone();
        let batches = reads.into_iter().flat_map(|read| read.batches());
        let batches =
            batches.map(move |it| it.and_then(|it| relabel(it, &schema)).map_err(external));
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), futures::stream::iter(batches)))
    }
}
