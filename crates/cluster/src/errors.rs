//! Errors between processes.

use std::fmt::Write;

use datafusion::arrow::error::ArrowError;
use datafusion::common::DataFusionError;
use serde::{Deserialize, Serialize};
use tablegate_core::{Error, ErrorKind};

/// Comes before an error of ours, in hexadecimal so that no quoting on the way can change it.
const MARK: &str = "tablegate-error:";

pub(crate) fn cluster_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Cluster, message)
}

/// The innermost cause, which in a transport's errors is the only one that says anything.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.last().unwrap_or(error).to_string()
}

/// An error with its detail kept apart, so that the driver can still mask it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sent {
    kind: ErrorKind,
    message: String,
    detail: Option<String>,
    help: Option<String>,
}

impl From<Error> for Sent {
    fn from(error: Error) -> Self {
        Self {
            kind: error.kind(),
            message: error.message().to_owned(),
            detail: error.detail().map(str::to_owned),
            help: error.help().map(str::to_owned),
        }
    }
}

impl From<Sent> for Error {
    fn from(sent: Sent) -> Self {
        let error =
            sent.detail.into_iter().fold(Self::new(sent.kind, sent.message), Self::with_detail);
        sent.help.into_iter().fold(error, Self::with_help)
    }
}

/// An error that survives Ballista, which passes on only text.
pub(crate) fn wrap(error: Error) -> DataFusionError {
    let json = serde_json::to_vec(&Sent::from(error)).unwrap_or_default();
    DataFusionError::Execution(json.iter().fold(MARK.to_owned(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    }))
}

/// The error that `text` tells of, as near as can be to what it was.
pub(crate) fn unwrap(text: &str) -> DataFusionError {
    if let Some(ours) = ours(text) {
        return DataFusionError::External(Box::new(ours));
    }
    let says = |spellings: &[&str]| spellings.iter().any(|words| text.contains(words));
    if says(&["ResourcesExhausted", "Resources exhausted"]) {
        return DataFusionError::ResourcesExhausted(text.to_owned());
    }
    if says(&["CastError", "ParseError", "Cast error", "Parser error"]) {
        return ArrowError::CastError(text.to_owned()).into();
    }
    if says(&["DivideByZero", "Divide by zero"]) {
        return ArrowError::DivideByZero.into();
    }
    DataFusionError::Execution(text.to_owned())
}

pub(crate) fn ours(text: &str) -> Option<Error> {
    let digits = text.split_once(MARK)?.1.as_bytes().chunks_exact(2);
    let json: Vec<_> =
        digits.map_while(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()).collect();
    serde_json::from_slice::<Sent>(&json).ok().map(Error::from)
}
