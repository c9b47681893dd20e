//! One table's rows through its gate, a partition at a time on each thread or executor.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use datafusion::arrow::array::RecordBatch;
use datafusion::prelude::DataFrame;
use tablegate_connector_api::OpenedSource;
use tablegate_connectors::{FileTable, ScanOptions};
use tablegate_core::{ErrorKind, Result};
use tablegate_operators::{Manifest, Sink};
use tablegate_store::Transaction;
use tracing::{Span, debug_span};

use super::Run;
use super::keys::Placed;
use super::scratch::Scratch;
use crate::plan::{BoundGate, Projection, Rows};
use crate::pool;
use crate::relational::{Key, Marks};
use crate::remote::{Cluster, Read};
use crate::sql::{Session, or_error};
use crate::{Options, Progress};

/// The most partitions of one query that are read at once.
const MAX_SHUFFLED: usize = 256;

/// Makes the first pass of a key.
type Marker<'a> = &'a (dyn Fn(&Key, &[Placed<'_>]) -> Result<Vec<Marks>> + Sync);

pub(super) struct Gating<'a> {
    pub(super) options: &'a Options,
    pub(super) session: &'a Session,
    pub(super) cluster: Option<&'a Cluster>,
    pub(super) scratch: &'a Scratch,
    pub(super) transaction: &'a Transaction,
    pub(super) written: &'a [&'a str],
    pub(super) sink: Sink,
    pub(super) marker: Option<Marker<'a>>,
    rows: AtomicU64,
}

/// One file, or some of its rows.
pub(super) struct Part {
    pub(super) file: FileTable,
    pub(super) rows: Option<Range<u64>>,
}

pub(super) fn merged(manifests: impl IntoIterator<Item = Result<Manifest>>) -> Result<Manifest> {
    let mut merged = Manifest::default();
    for manifest in manifests {
        merged.merge(manifest?);
    }
    Ok(merged)
}

impl<'a> Run<'a> {
    /// It writes these of a gate's outputs.
    pub(super) fn gating<'g>(&self, transaction: &'g Transaction, written: &'g [&str]) -> Gating<'g>
    where
        'a: 'g,
    {
        Gating {
            options: self.context.options,
            session: self.session,
            cluster: self.session.cluster(),
            scratch: self.scratch,
            transaction,
            written,
            sink: Sink::new(transaction).only(written),
            marker: None,
            rows: AtomicU64::new(0),
        }
    }
}

impl Gating<'_> {
    /// The same, but it writes nothing.
    pub(super) fn counting(&self) -> Self {
        let sink = self.sink.clone().only([""; 0]);
        Self { written: &[], sink, rows: AtomicU64::new(0), ..*self }
    }

    pub(super) fn rows(
        &self,
        rows: &mut Rows,
        gate: &BoundGate,
        input: &Projection,
    ) -> Result<Manifest> {
        match rows {
            Rows::Files(files) => self.files(files, gate, input),
            Rows::Frame(frame) => self.frame(frame.as_ref().clone(), gate, input),
            Rows::Features(features) => self.frame(features.join()?, gate, input),
            Rows::Connector(source) => self.connector(source, gate, input),
            Rows::Batches(batches) => {
                let batches = input.apply(std::mem::replace(batches, Box::new(std::iter::empty())));
                if self.cluster.is_none() {
                    return self.here(gate, batches);
                }
                let staged = self.stage(gate.table(), &input.schema, batches)?;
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
        if self.cluster.is_some() || count <= 1 {
            return self.rows(
                &mut Rows::Batches(Box::new((0..count).flat_map(read))),
                gate,
                &input,
            );
        }
        let manifests = pool::map(count, self.options.thread_count(), |at, abandoned| {
            self.here(gate, input.apply(read(at)).map(|batch| abandoned.check().and(batch)))
        });
        merged(manifests?.into_iter().map(Ok))
    }

    fn files(&self, files: &FileTable, gate: &BoundGate, input: &Projection) -> Result<Manifest> {
        let reads = Read::split(files, &self.scan(input), self.most_tasks())?;
        merged(self.reads(reads, gate, input, false)?)
    }

    /// A manifest for each part, or why it could not be read.
    pub(super) fn parts(
        &self,
        parts: &[Part],
        gate: &BoundGate,
        input: &Projection,
    ) -> Result<Vec<Result<Manifest>>> {
        let (mut reads, mut counts) = (Vec::new(), Vec::new());
        for Part { file, rows } in parts {
            let alone = rows.is_some() || parts.len() >= 2 * self.threads();
            let options = if alone { self.scan(input).partitions(1) } else { self.scan(input) };
            let own = Read::split(file, &options, self.most_tasks())?;
            counts.push(own.len());
            reads.extend(own.into_iter().map(|read| Read { rows: rows.clone(), ..read }));
        }
        let mut manifests = self.reads(reads, gate, input, true)?.into_iter();
        let of_part = |count| merged(manifests.by_ref().take(count).collect::<Vec<_>>());
        Ok(counts.into_iter().map(of_part).collect())
    }

    fn threads(&self) -> usize {
        self.cluster.map_or(self.options.thread_count(), |cluster| cluster.threads)
    }

    fn most_tasks(&self) -> usize {
        self.cluster.map_or(usize::MAX, Cluster::most_tasks)
    }

    fn scan(&self, input: &Projection) -> ScanOptions {
        self.options.scan_by(self.threads()).compact().projection(input.read())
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
        let Some(marker) = self.marker.filter(|_| keys > 0 && !reads.is_empty()) else {
            return self.gated(reads, gate, &input.after_read(), each_alone);
        };
        let error = match self.marked(&reads, gate, input, marker) {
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

    fn marked(
        &self,
        reads: &[Read],
        gate: &BoundGate,
        input: &Projection,
        marker: Marker<'_>,
    ) -> Result<Vec<Read>> {
        let staged = input.after_read();
        let place = |read: &Read| match self.cluster.is_none() || read.portion.is_portable() {
            true => Ok((read.clone(), input)),
            false => Ok((self.portable(gate.table(), read.clone())?, &staged)),
        };
        let mut placed = reads.iter().map(place).collect::<Result<Vec<_>>>()?;
        for key in gate.keys() {
            let marks = marker(key, &placed)?;
            placed.iter_mut().zip(marks).for_each(|((read, _), own)| read.marks.push(own));
        }
        Ok(placed.into_iter().map(|(read, _)| read).collect())
    }

    fn gated(
        &self,
        reads: Vec<Read>,
        gate: &BoundGate,
        input: &Projection,
        each_alone: bool,
    ) -> Result<Vec<Result<Manifest>>> {
        let borne = |manifest: Result<Manifest>| match manifest {
            Err(error) if !each_alone || error.kind() != ErrorKind::Input => Err(error),
            read => Ok(read),
        };
        if let Some(cluster) = self.cluster {
            return self.send_reads(cluster, reads, gate, input)?.into_iter().map(borne).collect();
        }
        let table = Span::current();
        pool::map(reads.len(), self.options.thread_count(), |at, abandoned| {
            let _span = debug_span!(parent: &table, "partition", at).entered();
            let batches = input.apply(reads[at].batches());
            borne(self.here(gate, batches.map(|batch| abandoned.check().and(batch))))
        })
    }

    fn frame(&self, frame: DataFrame, gate: &BoundGate, input: &Projection) -> Result<Manifest> {
        if let Some(cluster) = self.cluster {
            return merged(self.send_frame(cluster, frame, gate, input)?);
        }
        let execution = self.session.prepare(frame)?;
        let threads =
            if execution.is_shuffled() { MAX_SHUFFLED } else { self.options.thread_count() };
        let table = Span::current();
        let manifests = pool::map(execution.partitions(), threads, |at, abandoned| {
            let _span = debug_span!(parent: &table, "partition", at).entered();
            let batches = input.apply(execution.read(at)?);
            self.here(gate, batches.map(|batch| abandoned.check().and(batch)))
        });
        merged(manifests?.into_iter().map(Ok))
    }

    /// Gates one partition on this thread.
    pub(super) fn here(
        &self,
        gate: &BoundGate,
        batches: impl Iterator<Item = Result<RecordBatch>>,
    ) -> Result<Manifest> {
        let batches = batches.map(|batch| {
            let batch = self.options.keep_going().and(batch)?;
            let more = batch.num_rows() as u64;
            let rows = self.rows.fetch_add(more, Ordering::Relaxed) + more;
            self.options.tell(Progress::Gating { table: gate.table(), rows });
            Ok(batch)
        });
        gate.run(batches, &self.sink)
    }
}
