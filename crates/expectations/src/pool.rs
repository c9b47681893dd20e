//! Keeps `RepartitionExec` from spilling, since in DataFusion 55 it can then wait for ever:
//! <https://github.com/apache/datafusion/issues/24883>. Its queues stop their writers once each
//! holds a batch, so they stay short while all are being read.
//!
//! The merge of sorted partitions is such a queue too. It holds a batch or two of each, and asks for
//! them when the sorts below it have taken the whole pool.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};

/// The same pool, with the queues between partitions left out of its account.
pub fn without_queues(pool: Arc<dyn MemoryPool>) -> Arc<dyn MemoryPool> {
    Arc::new(WithoutQueues(pool))
}

#[derive(Debug)]
struct WithoutQueues(Arc<dyn MemoryPool>);

fn is_counted(consumer: &MemoryConsumer) -> bool {
    let partition = consumer.name().strip_prefix("RepartitionExec[");
    partition.is_none_or(|it| it.starts_with("Merge"))
        && !consumer.name().starts_with("SortPreservingMergeExec[")
}

impl MemoryPool for WithoutQueues {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn register(&self, consumer: &MemoryConsumer) {
        if is_counted(consumer) {
            self.0.register(consumer);
        }
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        if is_counted(consumer) {
            self.0.unregister(consumer);
        }
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        if is_counted(reservation.consumer()) {
            self.0.grow(reservation, bytes);
        }
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        if is_counted(reservation.consumer()) {
            self.0.shrink(reservation, bytes);
        }
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        match is_counted(reservation.consumer()) {
            true => self.0.try_grow(reservation, bytes),
            false => Ok(()),
        }
    }

    fn reserved(&self) -> usize {
        self.0.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.0.memory_limit()
    }
}

impl fmt::Display for WithoutQueues {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}
