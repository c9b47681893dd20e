use std::fmt;
use std::num::NonZeroU64;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use parking_lot::Mutex;
use tablegate_connector_api::{SinkConnector, SourceConnector};
use tablegate_connectors::{
    DeltaSink, DeltaSource, FileSink, FileSource, PostgresSink, PostgresSource, SystemSink,
    SystemSource,
};

use super::{Destination, FunctionError};

/// Where a table's rows come from: a [`FileSource`], a [`PostgresSource`], a [`DeltaSource`] or any
/// other [connector](Self::connector).
#[derive(Debug, Clone)]
pub struct Source(pub(crate) Input);

#[derive(Debug, Clone)]
pub(crate) enum Input {
    Files(Box<FileSource>),
    System(Arc<dyn SourceConnector>),
}

impl Source {
    /// The table that a connector reads.
    pub fn connector(connector: impl SourceConnector) -> Self {
        Self(Input::System(Arc::new(connector)))
    }
}

// It only carries its connector, so a panic cannot leave it half changed.
impl UnwindSafe for Source {}
impl RefUnwindSafe for Source {}

/// Where a subscriber sends a table: a [`FileSink`], a [`PostgresSink`], a [`DeltaSink`] or any
/// other [connector](Self::connector).
#[derive(Debug, Clone)]
pub struct Sink(pub(crate) Destination);

impl Sink {
    /// The destination that a connector writes.
    pub fn connector(connector: impl SinkConnector) -> Self {
        Self(Destination::System(Arc::new(connector)))
    }
}

macro_rules! conversions {
    ($($settings:ident: $from:ty => $to:ident($inner:expr),)*) => {$(
        impl From<$from> for $to {
            fn from($settings: $from) -> Self {
                Self($inner)
            }
        }
    )*};
}
conversions! {
    source: FileSource => Source(Input::Files(source.into())),
    source: PostgresSource => Source(Input::System(SystemSource::from(source).connector())),
    source: DeltaSource => Source(Input::System(SystemSource::from(source).connector())),
    source: tablegate_adbc::Source => Source(Input::System(Arc::new(source))),
    sink: tablegate_adbc::Sink => Sink(Destination::System(Arc::new(sink))),
    sink: FileSink => Sink(Destination::File(sink)),
    sink: PostgresSink => Sink(Destination::System(SystemSink::from(sink).connector())),
    sink: DeltaSink => Sink(Destination::System(SystemSink::from(sink).connector())),
}

/// Brings a table in batch after batch, from something that can go back to a position, such as a log.
///
/// Each commit holds the position of its last rows, so that a stream which is killed and started
/// again neither loses nor repeats a row.
pub trait StreamPublisher: Send + 'static {
    /// The columns of every batch.
    fn schema(&self) -> SchemaRef;

    /// Goes to just after a position that [`poll`](Self::poll) once gave, or to the very start.
    fn seek(&mut self, position: Option<&str>) -> Result<(), FunctionError>;

    /// The next rows, if there are any now. It should not block for long.
    fn poll(&mut self) -> Result<Polled, FunctionError>;
}

/// What a [`StreamPublisher`] has.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Polled {
    /// More rows, which are never split between transactions, and the position just after them.
    Rows(RecordBatch, String),
    /// Nothing for now.
    Pending,
    /// Nothing ever again.
    Ended,
}

#[derive(Clone)]
pub(crate) struct SharedPublisher(Arc<Mutex<Cursor>>);

/// A run and a stream may take turns at one publisher, so each poll says where it goes on from.
struct Cursor {
    publisher: Box<dyn StreamPublisher>,
    /// The position that it is at, if that is known.
    at: Option<Option<String>>,
}

impl SharedPublisher {
    pub(crate) fn new(publisher: impl StreamPublisher) -> Self {
        Self(Arc::new(Mutex::new(Cursor { publisher: Box::new(publisher), at: None })))
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        self.0.lock().publisher.schema()
    }

    /// Makes the next poll seek first, wherever the publisher is.
    pub(crate) fn rewind(&self) {
        self.0.lock().at = None;
    }

    /// The next rows after a position.
    pub(crate) fn poll_after(&self, position: Option<&str>) -> Result<Polled, FunctionError> {
        let mut cursor = self.0.lock();
        if cursor.at.take().is_none_or(|at| at.as_deref() != position) {
            cursor.publisher.seek(position)?;
        }
        let polled = cursor.publisher.poll()?;
        cursor.at = Some(match &polled {
            Polled::Rows(_, next) => Some(next.clone()),
            Polled::Pending | Polled::Ended => position.map(str::to_owned),
        });
        Ok(polled)
    }
}

impl fmt::Debug for SharedPublisher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("StreamPublisher")
    }
}

/// When a stream commits what has arrived.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Batching {
    pub(crate) rows: u64,
    pub(crate) wait: Duration,
    pub(crate) quiet: Duration,
}

impl Default for Batching {
    fn default() -> Self {
        Self { rows: 1_000_000, wait: Duration::from_secs(5), quiet: Duration::from_secs(2) }
    }
}

impl Batching {
    /// Cuts a batch at this many rows. The default is a million.
    #[must_use]
    pub fn rows(self, rows: NonZeroU64) -> Self {
        Self { rows: rows.get(), ..self }
    }

    /// Cuts a batch when its first rows have waited this long. The default is 5 seconds.
    #[must_use]
    pub fn wait(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    /// Takes a file only when it has not changed for this long. The default is 2 seconds.
    #[must_use]
    pub fn quiet(self, quiet: Duration) -> Self {
        Self { quiet, ..self }
    }
}
