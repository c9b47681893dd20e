//! Postgres tables, read and written by binary COPY.

mod clear;
mod connect;
mod decode;
mod destination;
mod encode;
mod identity;
mod json;
mod names;
mod passfile;
mod positions;
mod printing;
mod read;
mod settings;
mod snapshot;
mod tls;
mod write;

use std::error::Error as _;

use tablegate_core::{Error, Result};

const UTC: &str = "UTC";

/// The field metadata by which a text column remembers that it was `uuid`, `json` or the like.
const TYPE_KEY: &str = "tablegate.postgres_type";

/// Postgres counts from 2000, and Arrow from 1970.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * DAY_MICROS;
const DAY_MICROS: i64 = 86_400_000_000;

/// A numeric's digits are in base 10,000, and it has this sign when it is below zero.
const NUMERIC_NEGATIVE: u16 = 0x4000;

/// The server's words may quote a row, so they are the detail.
fn failure(error: tokio_postgres::Error) -> Error {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => {
            let notes = [refusal.detail(), refusal.hint()].into_iter().flatten();
            let words: Vec<_> = std::iter::once(refusal.message()).chain(notes).collect();
            Error::input(format!("the server refused with SQLSTATE {}", refusal.code().code()))
                .with_detail(words.join("; "))
        }
        (None, Some(cause)) => Error::input(error.to_string()).with_detail(cause),
        (None, None) => Error::input(error.to_string()),
    }
}

/// `?` for the client's errors.
trait OrFailure<T> {
    fn or_failure(self) -> Result<T>;
}

impl<T> OrFailure<T> for Result<T, tokio_postgres::Error> {
    fn or_failure(self) -> Result<T> {
        self.map_err(failure)
    }
}
