use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNode;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::StreamExt;
use tablegate_core::Result;
use tablegate_runtime::parallel;

use super::session::Shared;
use super::{Batches, or_error, running_error};

/// A query that is ready to run.
pub struct Execution {
    pub(super) shared: Arc<Shared>,
    pub(super) plan: Arc<dyn ExecutionPlan>,
    pub(super) task: Arc<TaskContext>,
}

impl Execution {
    pub fn schema(&self) -> SchemaRef {
        self.plan.schema()
    }

    pub fn partitions(&self) -> usize {
        self.plan.output_partitioning().partition_count()
    }

    /// Whether its partitions feed from one exchange, which holds the rows of any that is not read.
    pub fn is_shuffled(&self) -> bool {
        self.plan.exists(|node| Ok(node.is::<RepartitionExec>())).unwrap_or(true)
    }

    /// All its rows, in the order of the table that it reads if it keeps that order.
    pub fn into_batches(mut self) -> Batches {
        if self.is_shuffled() {
            self.plan = Arc::new(CoalescePartitionsExec::new(self.plan));
        }
        let partitions = self.partitions();
        Box::new((0..partitions).flat_map(move |partition| or_error(self.read(partition))))
    }

    /// As [`into_batches`](Self::into_batches), for a query that keeps few of the rows that it reads.
    /// Its partitions are read at once, until about so many bytes wait to be taken.
    pub fn read_ahead(self, bytes: usize) -> Result<Batches> {
        if self.is_shuffled() {
            return Ok(self.into_batches());
        }
        let (partitions, threads) = (self.partitions(), self.shared.resources.thread_count());
        let begun = parallel::try_map(partitions, threads, |partition, _| {
            let (mut rest, mut ahead, mut held) = (self.read(partition)?, Vec::new(), 0);
            while held <= bytes / partitions {
                let Some(batch) = rest.next().transpose()? else { return Ok((ahead, None)) };
                held += batch.get_array_memory_size();
                ahead.push(Ok(batch));
            }
            Ok((ahead, Some(rest)))
        });
        let whole = |(ahead, rest): (Vec<_>, Option<Batches>)| {
            ahead.into_iter().chain(rest.into_iter().flatten())
        };
        Ok(Box::new(begun?.into_iter().flat_map(whole)))
    }

    pub fn read(&self, partition: usize) -> Result<Batches> {
        let start = async { self.plan.execute(partition, Arc::clone(&self.task)) };
        let mut stream = self.shared.block_on(start)?.map_err(running_error)?;
        let shared = Arc::clone(&self.shared);
        Ok(Box::new(std::iter::from_fn(move || {
            let next = shared.block_on(stream.next()).transpose()?;
            Some(next.and_then(|batch| batch.map_err(running_error)))
        })))
    }
}
