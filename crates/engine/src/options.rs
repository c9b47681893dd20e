use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use chrono::{DateTime, NaiveDate, Utc};
use tablegate_core::{FailOn, Strictness};
use tablegate_gating::Executor;
use tablegate_sql::Resources;

use crate::model::Selection;

type Observer = dyn Fn(Progress<'_>) + Send + Sync;

/// What a run covers and how it is carried out. The default is every table, today, on every core.
#[derive(Clone, Default)]
pub struct Options {
    pub(crate) selection: Selection,
    pub(crate) store: Option<PathBuf>,
    pub(crate) now: Option<DateTime<Utc>>,
    pub(crate) today: Option<NaiveDate>,
    pub(crate) strictness: Strictness,
    pub(crate) until_idle: bool,
    pub(crate) resend: Vec<String>,
    pub(crate) full_refresh: Vec<String>,
    pub(crate) accept: Vec<String>,
    pub(crate) rehash: bool,
    pub(crate) failures: Option<PathBuf>,
    pub(crate) resources: Resources,
    pub(crate) cluster: Option<Arc<dyn Executor>>,
    observer: Option<Arc<Observer>>,
}

/// What a run is doing.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// It has judged this many of a table's rows.
    Gating {
        /// The table.
        table: &'a str,
        /// The rows so far.
        rows: u64,
    },
    /// It is evaluating expectations.
    Expecting,
    /// It is making the tables durable and publishing them.
    Committing,
    /// It is running the subscriber of this name.
    Delivering(&'a str),
}

impl Options {
    /// Adds a table to the run, which then covers only what is added. `+T` also adds all that `T`
    /// reads, and `T+` all that reads it.
    #[must_use]
    pub fn table(mut self, table: impl Into<String>) -> Self {
        self.selection.tables.push(table.into());
        self
    }

    /// Adds the tables of one project file to the run, which then covers only what is added.
    #[must_use]
    pub fn module(mut self, file: impl Into<PathBuf>) -> Self {
        self.selection.modules.push(file.into());
        self
    }

    /// Uses this store in place of the project's.
    #[must_use]
    pub fn store(mut self, folder: impl Into<PathBuf>) -> Self {
        self.store = Some(folder.into());
        self
    }

    /// Sets the real time that the run records, in place of the system's clock.
    #[must_use]
    pub fn now(mut self, now: DateTime<Utc>) -> Self {
        self.now = Some(now);
        self
    }

    /// Sets the logical date, which `current_date` and date expectations use.
    #[must_use]
    pub fn today(mut self, today: NaiveDate) -> Self {
        self.today = Some(today);
        self
    }

    /// Bounds the run's memory: sorts, aggregates and key checks spill to disk, and few threads work
    /// under a low limit. The default is four fifths of the machine's or the container's.
    #[must_use]
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.resources.memory_limit = Some(bytes);
        self
    }

    /// Sets how many threads do the work.
    #[must_use]
    pub fn threads(mut self, threads: NonZeroUsize) -> Self {
        self.resources.threads = Some(threads);
        self
    }

    /// Runs queries and expectations on your own tokio runtime, in place of one that each run starts.
    /// It must have several threads and its timers. Deeply nested SQL needs large stacks there.
    #[must_use]
    pub fn runtime(mut self, runtime: tokio::runtime::Handle) -> Self {
        self.resources.runtime = Some(runtime);
        self
    }

    /// Gates tables, and runs queries and expectations, on a `tablegate::cluster::Cluster`. A run
    /// that cannot do so fails. Replays, subscribers and readers stay in this process.
    #[must_use]
    pub fn cluster(mut self, cluster: impl Executor + 'static) -> Self {
        let cluster = Arc::new(cluster);
        self.resources.cluster = Some(cluster.clone());
        self.cluster = Some(cluster);
        self
    }

    /// Sets how many rows are judged at a time. Results do not depend on it.
    #[must_use]
    pub fn batch_size(mut self, rows: NonZeroUsize) -> Self {
        self.resources.batch_size = Some(rows);
        self
    }

    /// Makes the warnings that have a [`Code`](tablegate_core::Code) fail the run, as well as those
    /// that the project names.
    #[must_use]
    pub fn fail_on(mut self, warnings: impl Into<FailOn>) -> Self {
        self.strictness = self.strictness.fail_on(warnings);
        self
    }

    /// The same as `fail_on(FailOn::Warning)`.
    #[must_use]
    pub fn fail_on_warning(self) -> Self {
        self.fail_on(FailOn::Warning)
    }

    /// Lets these warnings through in this run, whatever asks to fail on them.
    #[must_use]
    pub fn allow(mut self, warnings: impl Into<FailOn>) -> Self {
        self.strictness = self.strictness.allow(warnings);
        self
    }

    /// Makes an appending subscriber replace all the rows of its destination with this store's,
    /// whoever wrote them. Only [`Project::run`](crate::Project::run) takes it.
    #[must_use]
    pub fn resend(mut self, subscriber: impl Into<String>) -> Self {
        self.resend.push(subscriber.into());
        self
    }

    /// Takes what `column_anomaly` finds in this table for a real change. The batch passes, and later
    /// batches may be like it.
    #[must_use]
    pub fn accept(mut self, table: impl Into<String>) -> Self {
        self.accept.push(table.into());
        self
    }

    /// Builds an appended table that a query makes again from all its input, under today's rules.
    #[must_use]
    pub fn full_refresh(mut self, table: impl Into<String>) -> Self {
        self.full_refresh.push(table.into());
        self
    }

    /// Reads each file that has been taken, to see whether it has changed. Otherwise a file is read
    /// only if its size, its times or its inode have changed.
    #[must_use]
    pub fn rehash(mut self) -> Self {
        self.rehash = true;
        self
    }

    /// Writes the rows that break each table's checks to a Parquet file in this folder. A run keeps
    /// them in its store anyway, and a check keeps them only here.
    #[must_use]
    pub fn failures(mut self, folder: impl Into<PathBuf>) -> Self {
        self.failures = Some(folder.into());
        self
    }

    /// Ends a stream once it has committed all that has arrived.
    #[must_use]
    pub fn until_idle(mut self) -> Self {
        self.until_idle = true;
        self
    }

    /// Ends the run soon after `stop` is set, with nothing committed unless the commit has begun.
    #[must_use]
    pub fn stop_on(mut self, stop: Arc<AtomicBool>) -> Self {
        self.resources.stop = stop;
        self
    }

    /// Calls `observer`, from any of the run's threads, as the run goes on.
    #[must_use]
    pub fn on_progress(mut self, observer: impl Fn(Progress<'_>) + Send + Sync + 'static) -> Self {
        self.observer = Some(Arc::new(observer));
        self
    }

    pub(crate) fn tell(&self, progress: Progress<'_>) {
        if let Some(observer) = &self.observer {
            observer(progress);
        }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("tables", &self.selection.tables)
            .field("today", &self.today)
            .finish_non_exhaustive()
    }
}
