//! Work on several threads that ends before the call does.
//!
//! Each call has a rayon pool of its own. Jobs block on files and on each other's queries, which a
//! shared pool would answer by starting one job in the middle of another.

use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use rayon::ThreadPoolBuilder;
use rayon::iter::{ParallelBridge, ParallelIterator};
use tablegate_core::{Error, ErrorKind, Result};

use crate::{STACK_BYTES, interrupted};

/// How many threads this process can run at once.
pub fn all_threads() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// The threads that some work may take, and the flag that tells it to stop.
#[derive(Debug, Clone, Default)]
pub struct Allowance {
    /// By default, all of the machine's.
    pub threads: Option<usize>,
    /// Another thread sets it.
    pub stop: Arc<AtomicBool>,
}

impl Allowance {
    /// How many threads may work at once.
    pub fn threads(&self) -> usize {
        self.threads.unwrap_or_else(all_threads)
    }

    /// Fails once the work has been told to stop.
    pub fn keep_going(&self) -> Result<()> {
        if self.stop.load(Ordering::Relaxed) { Err(interrupted()) } else { Ok(()) }
    }

    /// The result of each job in order, or the error of the earliest that failed or was not begun.
    pub fn try_map<J: Send, T: Send>(
        &self,
        jobs: impl IntoIterator<Item = J, IntoIter: ExactSizeIterator + Send>,
        work: impl Fn(J) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        map(jobs, self.threads(), |job| self.keep_going().and_then(|()| work(job)))
            .into_iter()
            .collect()
    }
}

/// It changes how work is done and never the result, so settings that hold one do not differ by it.
impl PartialEq for Allowance {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// The result of each job, in order. Each of `threads` threads takes the next job when it is free.
pub fn map<J: Send, T: Send>(
    jobs: impl IntoIterator<Item = J, IntoIter: ExactSizeIterator + Send>,
    threads: usize,
    work: impl Fn(J) -> T + Sync,
) -> Vec<T> {
    let jobs = jobs.into_iter();
    let threads = threads.min(jobs.len());
    let pool = ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES);
    // If the system has no more threads, the caller's own does all the jobs.
    let Some(Ok(pool)) = (threads > 1).then(|| pool.build()) else {
        return jobs.map(work).collect();
    };
    let numbered = |(at, job)| (at, work(job));
    let mut results: Vec<_> =
        pool.install(|| jobs.enumerate().par_bridge().map(numbered).collect());
    results.sort_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Tells a job that an earlier one has failed, so that its own result is not needed.
#[derive(Debug)]
pub struct Abandoned<'a> {
    first_failed: &'a AtomicUsize,
    job: usize,
}

impl Abandoned<'_> {
    /// Fails if the job should end.
    pub fn check(&self) -> Result<()> {
        if self.first_failed.load(Ordering::Relaxed) < self.job {
            return Err(Error::new(ErrorKind::Interrupted, "an earlier partition failed"));
        }
        Ok(())
    }
}

/// The results of `count` jobs in order, or the error of the earliest that failed.
pub fn try_map<T: Send>(
    count: usize,
    threads: usize,
    work: impl Fn(usize, &Abandoned<'_>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let first_failed = AtomicUsize::new(count);
    let results = map(0..count, threads, |job| {
        let abandoned = Abandoned { first_failed: &first_failed, job };
        let result = abandoned.check().and_then(|()| work(job, &abandoned));
        result.inspect_err(|_| _ = first_failed.fetch_min(job, Ordering::Relaxed))
    });
    results.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn jobs_that_wait_for_each_other_all_run_at_once() {
        let barrier = Barrier::new(16);
        let squares = map(0..16_usize, 16, |job| {
            barrier.wait();
            map([job, job], 2, |it| it).into_iter().product::<usize>()
        });
        assert_eq!(squares, Vec::from_iter((0..16).map(|job| job * job)));
    }

    #[test]
    fn the_error_is_that_of_the_earliest_job_that_failed() {
        let failing = try_map(100, 4, |job, _| match job % 10 {
            7 => Err(Error::input(job.to_string())),
            _ => Ok(job),
        });
        assert_eq!(failing.unwrap_err().message(), "7");
    }
}
