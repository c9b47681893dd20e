//! A memory pool under which DataFusion's operators can always get on.
//!
//! `RepartitionExec` is kept from spilling, since in DataFusion 55 it can then wait for ever:
//! <https://github.com/apache/datafusion/issues/24883>. Its queues stop their writers once each
//! holds a batch, so they stay short while all are being read. The merge of sorted partitions is such
//! a queue too. It holds a batch or two of each, and asks for them when the sorts below it have
//! taken the whole pool.
//!
//! A sort that is refused its first batch, or the room to merge two runs, has nothing to spill and
//! fails. So each is granted that much even while other sorts hold the whole pool.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};

/// The same pool, with the queues between partitions left out of its account, and with enough
/// for each sort to go on.
pub fn never_starving(pool: Arc<dyn MemoryPool>) -> Arc<dyn MemoryPool> {
    if pool.is::<NeverStarving>() { pool } else { Arc::new(NeverStarving(pool)) }
}

#[derive(Debug)]
struct NeverStarving(Arc<dyn MemoryPool>);

fn is_counted(consumer: &MemoryConsumer) -> bool {
    let partition = consumer.name().strip_prefix("RepartitionExec[");
    partition.is_none_or(|it| it.starts_with("Merge"))
        && !consumer.name().starts_with("SortPreservingMergeExec[")
}

/// What a sort may hold whatever is left of a pool of this size.
pub fn least_for_a_sort(pool_bytes: usize) -> usize {
    (pool_bytes / 32).min(10 << 20)
}

impl NeverStarving {
    fn is_owed(&self, reservation: &MemoryReservation, bytes: usize) -> bool {
        let MemoryLimit::Finite(limit) = self.0.memory_limit() else { return false };
        let name = reservation.consumer().name();
        let owed = match reservation.size() {
            0 => limit,
            _ if name.starts_with("ExternalSorterMerge[") => limit / 4,
            _ => least_for_a_sort(limit),
        };
        name.starts_with("ExternalSorter") && reservation.size() + bytes <= owed
    }
}

impl MemoryPool for NeverStarving {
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
        if !is_counted(reservation.consumer()) || self.is_owed(reservation, bytes) {
            self.grow(reservation, bytes);
            return Ok(());
        }
        // To spill, an operator sorts a copy of what it holds, so it is stopped well short of its share.
        let spills = reservation.consumer().can_spill() && reservation.size() > 0;
        let margin = if spills { (reservation.size() + bytes) / 2 } else { 0 };
        self.0
            .try_grow(reservation, bytes + margin)
            .inspect(|()| self.0.shrink(reservation, margin))
    }

    fn reserved(&self) -> usize {
        self.0.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.0.memory_limit()
    }
}

impl fmt::Display for NeverStarving {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}
