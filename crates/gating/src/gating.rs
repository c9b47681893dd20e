//! One table's rows through its gate, a partition at a time on each thread or executor.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use datafusion::arrow::array::RecordBatch;
use datafusion::prelude::DataFrame;
use tablegate_append::TableFiles;
use tablegate_connector_api::OpenedSource;
use tablegate_connectors::internal::Partitioned;
use tablegate_connectors::{FileTable, ScanOptions};
use tablegate_core::{ErrorKind, Result};
use tablegate_operators::{Manifest, Sink};
use tablegate_runtime::parallel;
use tablegate_sql::{Batches, Cluster, Read, or_error};
use tablegate_store::Transaction;
use tracing::{Span, debug_span};

use crate::send::Sender;
use crate::{BoundGate, FirstPass, Projection, Workers};

/// The most partitions of one query that are read at once.
const MAX_SHUFFLED: usize = 256;

/// A table's rows before they are read.
pub enum Rows {
    Files(FileTable),
    Frame(Box<DataFrame>),
    Batches(Batches),
    Connector(OpenedSource),
}

impl Rows {
    /// Whether a cluster's executors can read them.
    pub fn are_portable(&self) -> bool {
        match self {
            Self::Files(files) => files.is_portable(),
            Self::Frame(_) => true,
            Self::Batches(_) | Self::Connector(_) => false,
        }
    }

    pub fn none() -> Self {
        Self::Batches(Box::new(std::iter::empty()))
    }
}

pub struct Gating<'a> {
    pub workers: Workers<'a>,
    pub(crate) transaction: &'a Transaction,
    /// The outputs of a gate that are written to the transaction.
    pub written: &'a [&'a str],
    pub sink: Sink,
    /// The committed rows that stay, whose keys a new row must not repeat.
    pub committed_keys: Option<&'a TableFiles>,
    rows: AtomicU64,
}

/// One file, or some of its rows.
pub struct Part {
    pub file: FileTable,
    pub rows: Option<Range<u64>>,
}

pub fn merged(manifests: impl IntoIterator<Item = Result<Manifest>>) -> Result<Manifest> {
    let mut merged = Manifest::default();
    for manifest in manifests {
        merged.merge(manifest?);
    }
    Ok(merged)
}

impl<'a> Gating<'a> {
    pub fn new(workers: Workers<'a>, transaction: &'a Transaction, written: &'a [&'a str]) -> Self {
        let sink = Sink::new(transaction).only(written);
        Self { workers, transaction, written, sink, committed_keys: None, rows: AtomicU64::new(0) }
    }

    fn sender(&self) -> Option<Sender<'_>> {
        self.workers.executor.map(|executor| Sender { gating: self, executor })
    }

    fn cluster(&self) -> Option<&Cluster> {
        self.workers.executor.and(self.workers.session.cluster())
    }

    /// The same, but it writes nothing.
    pub fn counting(&self) -> Self {
        let sink = self.sink.clone().only([""; 0]);
        Self { written: &[], sink, rows: AtomicU64::new(0), ..*self }
    }

    pub fn rows(&self, rows: &mut Rows, gate: &BoundGate, input: &Projection) -> Result<Manifest> {
        match rows {
            Rows::Files(files) => self.files(files, gate, input),
            Rows::Frame(frame) => self.frame(frame.as_ref().clone(), gate, input),
            Rows::Connector(source) => self.connector(source, gate, input),
            Rows::Batches(batches) => {
                let batches = in_slices(
                    input.apply(std::mem::replace(batches, Box::new(std::iter::empty()))),
                );
                if self.cluster().is_none() {
                    return self.gate_locally(gate, batches);
                }
                let staged = self.workers.stage(gate.table(), &input.schema, batches)?;
                self.files(&staged, gate, &Projection::all(input.schema.clone()))
            }
        }
    }

    fn connector(
        &self,
        source: &OpenedSource,
        gate: &BoundGate,
        input: &Projection,
    ) -> Result<Manifest> {
        let (count, source, columns) = (source.partitions(), source.clone(), input.read());
        let (read, input) = (move |at| or_error(source.read(at, &columns)), input.after_read());
        // Executors have no connectors, so a cluster is sent a copy of the rows.
        if self.cluster().is_some() || count <= 1 {
            return self.rows(
                &mut Rows::Batches(Box::new((0..count).flat_map(read))),
                gate,
                &input,
            );
        }
        let manifests =
            parallel::try_map(count, self.workers.resources().thread_count(), |at, abandoned| {
                self.gate_locally(
                    gate,
                    input.apply(read(at)).map(|batch| abandoned.check().and(batch)),
                )
            });
        merged(manifests?.into_iter().map(Ok))
    }

    fn files(&self, files: &FileTable, gate: &BoundGate, input: &Projection) -> Result<Manifest> {
        let reads = Read::split(files, &self.scan(input), self.most_tasks())?;
        merged(self.reads(reads, gate, input, false)?)
    }

    /// A manifest for each part, or why it could not be read.
    pub fn parts(
        &self,
        parts: &[Part],
        gate: &BoundGate,
        input: &Projection,
    ) -> Result<Vec<Result<Manifest>>> {
        let (mut reads, mut counts) = (Vec::new(), Vec::new());
        for Part { file, rows } in parts {
            let alone = rows.is_some() || parts.len() >= 2 * self.threads();
            let scan = if alone { self.scan(input).partitions(1) } else { self.scan(input) };
            let own = Read::split(file, &scan, self.most_tasks())?;
            counts.push(own.len());
            reads.extend(own.into_iter().map(|read| Read { rows: rows.clone(), ..read }));
        }
        let mut manifests = self.reads(reads, gate, input, true)?.into_iter();
        let of_part = |count| merged(manifests.by_ref().take(count).collect::<Vec<_>>());
        Ok(counts.into_iter().map(of_part).collect())
    }

    fn threads(&self) -> usize {
        self.cluster().map_or(self.workers.resources().thread_count(), |cluster| cluster.threads)
    }

    fn most_tasks(&self) -> usize {
        self.cluster().map_or(usize::MAX, Cluster::most_tasks)
    }

    fn scan(&self, input: &Projection) -> ScanOptions {
        self.workers.resources().scan_by(self.threads()).compact().projection(input.read())
    }

    /// A manifest for each read. With `each_alone`, one that has a bad input does not end the others.
    fn reads(
        &self,
        reads: Vec<Read>,
        gate: &BoundGate,
        input: &Projection,
        each_alone: bool,
    ) -> Result<Vec<Result<Manifest>>> {
        let keys = gate.keys().count();
        if keys == 0 || reads.is_empty() {
            return self.gated(reads, gate, &input.after_read(), each_alone);
        }
        let first_pass = FirstPass { workers: self.workers, committed: self.committed_keys };
        let error = match first_pass.marked(&reads, gate, input) {
            Ok(marked) => return self.gated(marked, gate, &input.with_marks(keys), each_alone),
            Err(error) if each_alone && error.kind() == ErrorKind::Input => error,
            Err(error) => return Err(error),
        };
        // The first pass cannot say which read is bad.
        let tried =
            self.counting().gated(reads.clone(), &gate.open()?, &input.after_read(), true)?;
        if tried.iter().all(Result::is_ok) {
            return Err(error);
        }
        let good = reads.into_iter().zip(&tried).filter(|(_, tried)| tried.is_ok());
        let mut good =
            self.reads(good.map(|(read, _)| read).collect(), gate, input, true)?.into_iter();
        let result =
            |tried: Result<_>| tried.and_then(|_| good.next().unwrap_or(Err(error.clone())));
        Ok(tried.into_iter().map(result).collect())
    }

    fn gated(
        &self,
        reads: Vec<Read>,
        gate: &BoundGate,
        input: &Projection,
        each_alone: bool,
    ) -> Result<Vec<Result<Manifest>>> {
        let defer_input_error = |manifest: Result<Manifest>| match manifest {
            Err(error) if !each_alone || error.kind() != ErrorKind::Input => Err(error),
            read => Ok(read),
        };
        if let Some(sender) = self.sender() {
            return sender.reads(reads, gate, input)?.into_iter().map(defer_input_error).collect();
        }
        let table = Span::current();
        parallel::try_map(reads.len(), self.workers.resources().thread_count(), |at, abandoned| {
            let _span = debug_span!(parent: &table, "partition", at).entered();
            let batches = input.apply(reads[at].batches());
            defer_input_error(
                self.gate_locally(gate, batches.map(|batch| abandoned.check().and(batch))),
            )
        })
    }

    fn frame(&self, frame: DataFrame, gate: &BoundGate, input: &Projection) -> Result<Manifest> {
        if let Some(sender) = self.sender() {
            return merged(sender.frame(frame, gate, input)?);
        }
        let execution = self.workers.session.prepare(frame)?;
        let threads = if execution.is_shuffled() {
            MAX_SHUFFLED
        } else {
            self.workers.resources().thread_count()
        };
        let table = Span::current();
        let manifests = parallel::try_map(execution.partitions(), threads, |at, abandoned| {
            let _span = debug_span!(parent: &table, "partition", at).entered();
            let batches = input.apply(execution.read(at)?);
            self.gate_locally(gate, batches.map(|batch| abandoned.check().and(batch)))
        });
        merged(manifests?.into_iter().map(Ok))
    }

    /// Gates one partition on this thread.
    pub fn gate_locally(
        &self,
        gate: &BoundGate,
        batches: impl Iterator<Item = Result<RecordBatch>>,
    ) -> Result<Manifest> {
        let batches = batches.map(|batch| {
            let batch = self.workers.resources().keep_going().and(batch)?;
            let more = batch.num_rows() as u64;
            let rows = self.rows.fetch_add(more, Ordering::Relaxed) + more;
            (self.workers.on_rows)(gate.table(), rows);
            Ok(batch)
        });
        gate.run(batches, &self.sink)
    }
}

/// A data frame may come as one batch of millions of rows, of which a gate would make copies.
fn in_slices(batches: Batches) -> Batches {
    const ROWS: usize = 1 << 16;
    Box::new(batches.flat_map(|batch| match batch {
        Ok(batch) if batch.num_rows() > ROWS => {
            let starts = (0..batch.num_rows()).step_by(ROWS);
            starts.map(|start| Ok(batch.slice(start, ROWS.min(batch.num_rows() - start)))).collect()
        }
        other => vec![other],
    }))
}
