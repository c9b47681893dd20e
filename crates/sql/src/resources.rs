//! What a run may use of its machine.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use sysinfo::{MemoryRefreshKind, System};
use tablegate_connectors::ScanOptions;
use tablegate_connectors::internal::within_memory;
use tablegate_core::Result;
use tablegate_runtime::interrupted;
use tablegate_runtime::parallel::{Allowance, all_threads};
use tokio::runtime::Handle;

use crate::QueryExecutor;

/// What one thread's readers, batches and row groups take.
const THREAD_BYTES: usize = 64 << 20;

/// Four fifths of the memory of the machine, or of its container.
static DEFAULT: LazyLock<usize> = LazyLock::new(|| {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let machine = system.total_memory();
    if machine == 0 {
        return usize::MAX;
    }
    let own =
        system.cgroup_limits().map_or(machine, |container| container.total_memory.min(machine));
    usize::try_from(own / 5 * 4).unwrap_or(usize::MAX)
});

/// The threads and the memory that work may take, and what tells it to stop.
#[derive(Debug, Clone, Default)]
pub struct Resources {
    pub threads: Option<NonZeroUsize>,
    pub memory_limit: Option<usize>,
    pub batch_size: Option<NonZeroUsize>,
    pub stop: Arc<AtomicBool>,
    /// The caller's runtime, if queries are to run on it.
    pub runtime: Option<Handle>,
    pub cluster: Option<Arc<dyn QueryExecutor>>,
}

impl Resources {
    /// Few threads work under a low memory limit.
    pub fn thread_count(&self) -> usize {
        let most = self.memory_limit.unwrap_or_else(|| *DEFAULT) / THREAD_BYTES;
        self.threads.map_or_else(all_threads, usize::from).min(most.max(1))
    }

    pub fn pool_bytes(&self) -> usize {
        pool_bytes(self.memory_limit)
    }

    pub fn scan(&self) -> ScanOptions {
        self.scan_by(self.thread_count())
    }

    pub fn scan_by(&self, threads: usize) -> ScanOptions {
        let scan =
            within_memory(ScanOptions::new(threads), self.memory_limit.unwrap_or_else(|| *DEFAULT));
        self.batch_size.into_iter().fold(scan, |scan, rows| scan.batch_size(rows.get()))
    }

    pub fn allowance(&self) -> Allowance {
        Allowance { threads: Some(self.thread_count()), stop: Arc::clone(&self.stop) }
    }

    /// Fails once the work has been told to stop.
    pub fn keep_going(&self) -> Result<()> {
        if self.stop.load(Ordering::Relaxed) { Err(interrupted()) } else { Ok(()) }
    }
}

/// The bytes for DataFusion's joins, sorts and aggregates.
pub fn pool_bytes(limit: Option<usize>) -> usize {
    limit.unwrap_or_else(|| *DEFAULT) / 4 * 3
}
