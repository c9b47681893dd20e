//! Input that keeps coming, cut into batches that are each a run.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use datafusion::arrow::array::RecordBatch;
use tablegate_connectors::{FileSource, SourceFile};
use tablegate_core::{Error, ErrorKind, Outcome, Report, Result};
use tablegate_runtime::on_own_thread;

use crate::catalog::Mask;
use crate::model::Work;
use crate::plan::{Context, FolderMemory, Opener, Purpose, RunKind, Survey, whole_files};
use crate::project::{Batching, Polled, SharedPublisher};
use crate::{FunctionError, Options, Project, RunError};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// What makes a run one batch of a stream.
#[derive(Clone)]
pub(crate) struct Batch {
    pub(crate) table: String,
    /// The most rows to take from a folder.
    pub(crate) rows: u64,
    pub(crate) memory: Arc<FolderMemory>,
    pub(crate) polled: Option<PolledRows>,
}

/// A publisher's rows between two positions.
#[derive(Clone, Default)]
pub(crate) struct PolledRows {
    pub(crate) rows: Vec<RecordBatch>,
    pub(crate) from: Option<String>,
    pub(crate) to: String,
}

impl PolledRows {
    /// The rows of a stream publisher that a run takes: a stream's batch, or else those that are ready.
    pub(crate) fn of_run(
        context: &Context<'_>,
        table: &str,
        publisher: &SharedPublisher,
    ) -> Result<Option<Self>> {
        let committed = context.ledger(table).and_then(|ledger| ledger.position.as_deref());
        let Some(batch) = context.kind.batch() else {
            return Self::ready(context, table, publisher, committed);
        };
        let polled = batch.polled.clone().filter(|_| batch.table == table);
        if polled.as_ref().is_some_and(|polled| polled.from.as_deref() != committed) {
            let message = format!("conflict: something else has moved the position of `{table}`");
            return Err(
                Error::new(ErrorKind::Conflict, message).with_help("start the stream again")
            );
        }
        Ok(polled)
    }

    /// A publisher may never pause, so this stops at the limits of a batch, or of a default one if
    /// they are higher. The next run goes on from there.
    fn ready(
        context: &Context<'_>,
        table: &str,
        publisher: &SharedPublisher,
        from: Option<&str>,
    ) -> Result<Option<Self>> {
        let (own, default) = (context.model.tables[table].batching, Batching::default());
        let (mut polled, mut rows, started) = (None::<Self>, 0, Instant::now());
        publisher.rewind();
        while rows < own.rows.max(default.rows) && started.elapsed() < own.wait.max(default.wait) {
            context.options.resources.keep_going()?;
            let next = publisher.poll_after(polled.as_ref().map(|it| &*it.to).or(from));
            let next = next.map_err(|cause| publisher_failed(table).with_cause(cause))?;
            let Polled::Rows(batch, position) = next else { break };
            rows += batch.num_rows() as u64;
            let polled = polled.get_or_insert_default();
            (polled.from, polled.to) = (from.map(str::to_owned), position);
            polled.rows.push(batch);
        }
        Ok(polled)
    }
}

fn publisher_failed(table: &str) -> Error {
    Error::compute(format!("the publisher of `{table}` failed"))
}

#[derive(Clone)]
enum StreamSource {
    /// With the folder that its path is relative to.
    Folder(Box<FileSource>, PathBuf),
    Publisher(SharedPublisher),
}

/// One stream table.
struct Feed {
    batch: Batch,
    batching: Batching,
    source: StreamSource,
    masked: bool,
    /// The committed position of a publisher.
    position: Option<String>,
    /// A folder's whole files when their new rows were last counted.
    listing: Option<Vec<(String, (u64, SystemTime))>>,
    /// How many rows wait, and since when.
    waiting: Option<(u64, Instant)>,
    /// Nothing more is on its way, for now or for ever.
    idle: bool,
    ended: bool,
}

impl Project {
    /// Watches the stream tables, and makes a run of each batch and all that is downstream of it.
    ///
    /// It returns when it is [stopped](Options::stop_on), when every publisher has ended, or at the
    /// first batch that fails, which is not committed and comes again at the next start. `on_batch`
    /// gets the report of each batch that is carried out.
    pub fn stream(
        &self,
        options: &Options,
        mut on_batch: impl FnMut(&Report) + Send,
    ) -> Result<Outcome, RunError> {
        let streamed = on_own_thread(|| {
            let mut feeds = self.feeds(options)?;
            while feeds.iter().any(|feed| {
                feed.waiting.is_some() || !(feed.ended || options.until_idle && feed.idle)
            }) {
                options.resources.keep_going()?;
                let mut ran = false;
                for feed in &mut feeds {
                    if !feed.poll(self, options)? {
                        continue;
                    }
                    let report = self.carry_out(options, &feed.kind())?;
                    on_batch(&report);
                    if report.outcome != Outcome::Passed {
                        return Ok(report.outcome);
                    }
                    feed.committed();
                    ran = true;
                }
                std::thread::sleep(if ran { Duration::ZERO } else { POLL_INTERVAL });
            }
            Ok::<_, RunError>(Outcome::Passed)
        });
        streamed.or_else(|failed| {
            if failed.error().kind() == ErrorKind::Interrupted {
                Ok(Outcome::Passed)
            } else {
                Err(failed)
            }
        })
    }

    fn feeds(&self, options: &Options) -> Result<Vec<Feed>> {
        let context = Context::inspect(self, options, &RunKind::Check)?;
        // An input that cannot be read yet is for its batch to report.
        let catalog = match Survey::take(&context, Purpose::Describe) {
            Err(error) if error.kind() == ErrorKind::Input => None,
            survey => Some(survey?.plan.catalog),
        };
        let mut feeds = Vec::new();
        for step in context.scope.steps().map(|at| &context.model.steps[at]) {
            let source = match step.work {
                Some(Work::Files { source, watched: true, .. }) => StreamSource::Folder(
                    Box::new(source.clone()),
                    self.modules[step.module].folder.clone(),
                ),
                Some(Work::Publisher(publisher)) => StreamSource::Publisher(publisher.clone()),
                _ => continue,
            };
            let (table, tags) = (&step.outputs[0], &self.masked_tags);
            let batching = context.model.tables[table].batching;
            let feed = Feed {
                batch: Batch {
                    table: table.clone(),
                    rows: batching.rows,
                    memory: Arc::default(),
                    polled: None,
                },
                batching,
                source,
                masked: catalog.as_ref().is_none_or(|catalog| Mask { catalog, tags }.table(table)),
                position: context.ledger(table).and_then(|ledger| ledger.position.clone()),
                listing: None,
                waiting: None,
                idle: false,
                ended: false,
            };
            if let StreamSource::Publisher(publisher) = &feed.source {
                publisher.rewind();
            }
            feeds.push(feed);
        }
        if feeds.is_empty() {
            return Err(Error::project("there is no stream to watch")
                .with_help("give a table `stream: FOLDER`"));
        }
        Ok(feeds)
    }
}

impl Feed {
    fn failed(&self, cause: FunctionError) -> Error {
        let error = publisher_failed(&self.batch.table);
        if self.masked { error } else { error.with_cause(cause) }
    }

    fn kind(&self) -> RunKind {
        RunKind::Batch(self.batch.clone())
    }

    /// Looks for new rows, and says whether a batch is due.
    fn poll(&mut self, project: &Project, options: &Options) -> Result<bool> {
        let rows = match self.source.clone() {
            StreamSource::Publisher(publisher) => self.poll_publisher(&publisher)?,
            StreamSource::Folder(source, folder) => {
                self.poll_folder(&source.list(&folder)?, project, options)?
            }
        };
        self.waiting =
            rows.map(|rows| (rows, self.waiting.map_or_else(Instant::now, |(_, since)| since)));
        Ok(self.waiting.is_some_and(|(rows, since)| {
            let is_last = self.ended || options.until_idle && self.idle;
            is_last || rows >= self.batching.rows || since.elapsed() >= self.batching.wait
        }))
    }

    fn poll_publisher(&mut self, publisher: &SharedPublisher) -> Result<Option<u64>> {
        let (mut rows, started) = (self.waiting.map(|(rows, _)| rows), Instant::now());
        self.idle = false;
        while !self.ended
            && !self.idle
            && rows.unwrap_or(0) < self.batching.rows
            && started.elapsed() < POLL_INTERVAL
        {
            let last = self.batch.polled.as_ref().map(|polled| &*polled.to);
            match publisher
                .poll_after(last.or(self.position.as_deref()))
                .map_err(|error| self.failed(error))?
            {
                Polled::Rows(batch, position) => {
                    *rows.get_or_insert(0) += batch.num_rows() as u64;
                    let polled = self.batch.polled.get_or_insert_default();
                    (polled.from, polled.to) = (self.position.clone(), position);
                    polled.rows.push(batch);
                }
                Polled::Pending => self.idle = true,
                Polled::Ended => self.ended = true,
            }
        }
        Ok(rows)
    }

    fn poll_folder(
        &mut self,
        files: &[SourceFile],
        project: &Project,
        options: &Options,
    ) -> Result<Option<u64>> {
        let listing = |files: &[SourceFile]| {
            Some(
                files
                    .iter()
                    .filter_map(|file| Some((file.name().to_owned(), file.stamp().ok()?)))
                    .collect(),
            )
        };
        let unchanged = Ok(self.waiting.map(|(rows, _)| rows));
        self.idle = true;
        if self.listing == listing(files) {
            return unchanged;
        }
        let whole = whole_files(files, self.batching.quiet);
        self.idle = whole.len() == files.len();
        if std::mem::replace(&mut self.listing, listing(&whole)) == self.listing {
            return unchanged;
        }
        let kind = self.kind();
        let context = Context::inspect(project, options, &kind)?;
        let Some(opener) = Opener::of(&context, &self.batch.table) else { return Ok(None) };
        Ok(match opener.intake(true) {
            Ok((intake, None)) if intake.bad.is_empty() => None,
            Ok((intake, _)) => Some(intake.rows),
            // The run meets the same error, masks it and records it.
            Err(_) => Some(u64::MAX),
        })
    }

    fn committed(&mut self) {
        self.position = self.batch.polled.take().map(|polled| polled.to).or(self.position.take());
        self.waiting = None;
        // Otherwise the batch took all that it could, and bad files wait for the folder to change.
        if self.batch.memory.left_behind.load(Ordering::Relaxed) {
            (self.listing, self.idle) = (None, false);
        }
    }
}
