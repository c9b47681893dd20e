//! Work on several threads that ends before the call does.

use std::num::NonZero;

use parking_lot::Mutex;
use tablegate_core::{Error, ErrorKind};

pub(crate) fn all_threads() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

pub(crate) fn interrupted() -> Error {
    Error::new(ErrorKind::Interrupted, "interrupted")
}

/// The result of each job, in order.
pub(crate) fn in_parallel<J, T: Send>(
    jobs: impl IntoIterator<Item = J, IntoIter: ExactSizeIterator + Send>,
    threads: usize,
    work: impl Fn(J) -> T + Sync,
) -> Vec<T> {
    let jobs = jobs.into_iter().enumerate();
    let (threads, queue) = (threads.min(jobs.len()), Mutex::new(jobs));
    let worker = || -> Vec<_> {
        std::iter::from_fn(|| queue.lock().next()).map(|(at, job)| (at, work(job))).collect()
    };
    let mut results = std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(worker)).collect();
        let mut results = worker();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}
