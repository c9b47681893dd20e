//! How far a destination has been written, and by whom.

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

/// How far a subscriber has brought a destination. An appending sink stores it there, in the same
/// transaction as the rows. Its serde form will stay readable by later releases.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    subscriber: String,
    epoch: String,
    rows: u64,
    writer: Option<String>,
}

impl Position {
    /// The end of the first `rows` rows of an epoch.
    pub fn new(subscriber: impl Into<String>, epoch: impl Into<String>, rows: u64) -> Self {
        Self { subscriber: subscriber.into(), epoch: epoch.into(), rows, writer: None }
    }

    /// Sets the [`writer`](Self::writer).
    #[must_use]
    pub fn written_by(self, writer: impl Into<String>) -> Self {
        Self { writer: Some(writer.into()), ..self }
    }

    /// The subscriber's name.
    pub fn subscriber(&self) -> &str {
        &self.subscriber
    }

    /// Names a stretch of the table's life in which it gained rows only at its end.
    pub fn epoch(&self) -> &str {
        &self.epoch
    }

    /// How many rows the table has.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Names what brought the table to this position. By it a store tells its own positions from
    /// those of another store.
    pub fn writer(&self) -> Option<&str> {
        self.writer.as_deref()
    }
}

/// The position that a destination holds, made from a [`Position`] with `into`. Some systems can
/// keep only numbers, so its texts can be compared and not read.
#[derive(Debug, Clone, Copy)]
pub struct HeldPosition {
    pub(crate) subscriber: i64,
    epoch: i64,
    rows: u64,
    writer: Option<i64>,
}

impl HeldPosition {
    /// A position of which the destination has kept the [`fingerprint`] of each text.
    pub fn from_fingerprints(subscriber: i64, epoch: i64, rows: u64, writer: Option<i64>) -> Self {
        Self { subscriber, epoch, rows, writer }
    }

    /// How many rows were delivered.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Whether it is in this epoch.
    pub fn is_in(&self, epoch: &str) -> bool {
        self.epoch == fingerprint(epoch)
    }

    /// Whether it names a writer. A position of release 0.1.0 does not.
    pub fn has_writer(&self) -> bool {
        self.writer.is_some()
    }

    /// Whether it names this writer.
    pub fn is_written_by(&self, writer: &str) -> bool {
        self.writer == Some(fingerprint(writer))
    }
}

impl From<&Position> for HeldPosition {
    fn from(position: &Position) -> Self {
        Self {
            subscriber: fingerprint(&position.subscriber),
            epoch: fingerprint(&position.epoch),
            rows: position.rows,
            writer: position.writer().map(fingerprint),
        }
    }
}

/// A number, never negative, that stands for a text. Destinations hold these numbers, so the
/// function will never change.
pub fn fingerprint(text: &str) -> i64 {
    XxHash3_128::oneshot(text.as_bytes()) as i64 & i64::MAX
}
