//! Writing a table to another system: which rows it lacks, and whether they are this store's to send.

use std::fmt::{Debug, Display};
use std::path::Path;

use arrow::datatypes::SchemaRef;
use tablegate_core::{Code, Error, ErrorKind, Result};

use crate::{Batches, HeldPosition, Location, Position, fingerprint};

/// The settings of a destination in another system, and the way to write to it.
///
/// It displays as the end of "cannot write ...", such as `the Postgres table orders`. Neither that
/// nor its `Debug` form may show a secret.
pub trait SinkConnector: Debug + Display + Send + Sync + 'static {
    /// Checks the settings without connecting. Wrong ones are an [`Error::project`].
    fn validate(&self) -> Result<()> {
        Ok(())
    }

    /// Where it writes. Paths are relative to `base`.
    fn location(&self, _base: &Path) -> Option<Location> {
        None
    }

    /// Whether it keeps a [`Position`] in its destination, and adds only the rows after it.
    /// Otherwise each delivery replaces all the rows.
    fn appends(&self) -> bool;

    /// Brings the destination up to the request's target, or fails and leaves it unchanged.
    ///
    /// An appending sink reads the position that its destination holds, asks
    /// [`start`](DeliveryRequest::start) where to begin, and then commits the rows from there
    /// together with the [`target`](DeliveryRequest::target). The commit must fail if another
    /// delivery has changed the position in the meantime.
    fn deliver(&self, request: &DeliveryRequest<'_>) -> Result<()>;
}

/// What an appending sink does with the rows that its destination already has.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Resume<'a> {
    /// It goes on from any position of this subscriber.
    Always,
    /// It goes on from their position if this function accepts it, and fails otherwise.
    If(&'a dyn Fn(&HeldPosition) -> Result<bool>),
    /// It replaces them, whoever wrote them.
    Never,
}

/// Where writing begins.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// At the first row, in place of all that the destination has.
    Afresh,
    /// After this many rows, which stay.
    After(u64),
}

impl Start {
    /// How many of the table's rows are not sent.
    pub fn offset(self) -> u64 {
        match self {
            Self::Afresh => 0,
            Self::After(rows) => rows,
        }
    }
}

/// One version of a table, which a sink is asked to bring its destination up to.
pub struct DeliveryRequest<'a> {
    base: &'a Path,
    schema: SchemaRef,
    target: Position,
    rows_from: &'a dyn Fn(u64) -> Result<Batches>,
    version: u64,
    resume: Resume<'a>,
}

impl<'a> DeliveryRequest<'a> {
    /// A request for version 0, with [`Resume::Always`]. A run makes its own requests, so this is
    /// for trying a sink alone. `rows_from(n)` gives the rows from offset `n` to the target.
    pub fn new(
        base: &'a Path,
        schema: SchemaRef,
        target: Position,
        rows_from: &'a dyn Fn(u64) -> Result<Batches>,
    ) -> Self {
        Self { base, schema, target, rows_from, version: 0, resume: Resume::Always }
    }

    /// Sets the [`version`](Self::version).
    #[must_use]
    pub fn with_version(self, version: u64) -> Self {
        Self { version, ..self }
    }

    /// Sets which positions [`start`](Self::start) goes on from.
    #[must_use]
    pub fn with_resume(self, resume: Resume<'a>) -> Self {
        Self { resume, ..self }
    }

    /// Has a sink carry out the request. Every error but an interruption names the sink, and is of
    /// kind [`ErrorKind::Delivery`].
    pub fn send_to(self, sink: &dyn SinkConnector) -> Result<()> {
        let request = if sink.appends() { self } else { self.with_resume(Resume::Never) };
        sink.deliver(&request).map_err(|cause| {
            if cause.kind() == ErrorKind::Interrupted {
                return cause;
            }
            let message = format!("cannot write {sink}: {}", cause.message());
            let mut error = Error::new(ErrorKind::Delivery, message);
            if cause.code() == Code::ForeignDestination {
                error = error.with_code(cause.code());
            }
            let error = cause.detail().into_iter().fold(error, Error::with_detail);
            cause.help().into_iter().fold(error, Error::with_help)
        })
    }

    /// The folder that paths are relative to.
    pub fn base(&self) -> &'a Path {
        self.base
    }

    /// The table's columns. They may differ from those of the last delivery.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The version of the store that is delivered. A sink may be sent one version twice, and may
    /// never be sent another, so only positions tell which rows are new.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// The position that the destination holds once it has all the rows.
    pub fn target(&self) -> &Position {
        &self.target
    }

    /// The rows to write.
    pub fn rows(&self, start: Start) -> Result<Batches> {
        (self.rows_from)(start.offset())
    }

    /// Where to begin, given the position that the destination holds. `None` means that it lacks
    /// nothing. A sink that does not append always begins [afresh](Start::Afresh).
    ///
    /// If the position is missing, or is that of another subscriber, table or store, `has_rows` is
    /// asked whether the destination has any rows. If it has, this fails with the code
    /// [`ForeignDestination`](Code::ForeignDestination).
    pub fn start(
        &self,
        held: Option<HeldPosition>,
        has_rows: impl FnOnce() -> Result<bool>,
    ) -> Result<Option<Start>> {
        let is_own = |held: &HeldPosition| match self.resume {
            Resume::If(is_own) => is_own(held),
            _ => Ok(true),
        };
        let (target, name) = (&self.target, self.target.subscriber());
        let fault = match held.filter(|held| held.subscriber == fingerprint(name)) {
            _ if matches!(self.resume, Resume::Never) => return Ok(Some(Start::Afresh)),
            Some(held) if !is_own(&held)? => format!(
                "`{name}` last wrote it from another store or table, or from a copy of this store \
                 that has gone its own way"
            ),
            Some(held) if held.is_in(target.epoch()) => {
                return Ok((held.rows() < target.rows()).then_some(Start::After(held.rows())));
            }
            Some(_) => return Ok(Some(Start::Afresh)),
            None => format!("it has rows that `{name}` did not write"),
        };
        if !has_rows()? {
            return Ok(Some(Start::Afresh));
        }
        Err(Error::input(fault).with_code(Code::ForeignDestination).with_help(format!(
            "to replace all its rows with this store's, use `tablegate run --resend {name}`"
        )))
    }
}
