//! How a run ended, as the number that a scheduler sees.

use crate::{Error, ErrorKind, Outcome, Report};

/// The exit statuses of the `tablegate` command, for any program that stands in for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExitStatus {
    /// The data passed, and every subscriber was delivered.
    Passed = 0,
    /// The data failed a check. Nothing was committed, and running again will not help.
    Failed = 1,
    /// The project or an argument is wrong.
    InvalidProject = 2,
    /// The run could not be carried out. Nothing was committed.
    NotCarriedOut = 3,
    /// The run committed, but something was not delivered afterwards.
    NotDelivered = 4,
}

impl From<ErrorKind> for ExitStatus {
    fn from(kind: ErrorKind) -> Self {
        if kind == ErrorKind::Project { Self::InvalidProject } else { Self::NotCarriedOut }
    }
}

impl From<&Error> for ExitStatus {
    fn from(error: &Error) -> Self {
        error.kind().into()
    }
}

impl From<&Report> for ExitStatus {
    fn from(report: &Report) -> Self {
        match report.outcome {
            Outcome::Passed if report.subscribers.iter().all(|it| it.delivered) => Self::Passed,
            Outcome::Passed => Self::NotDelivered,
            Outcome::Failed => Self::Failed,
            Outcome::Error => {
                report.error.as_ref().map_or(Self::NotCarriedOut, |it| it.kind.into())
            }
        }
    }
}

impl From<ExitStatus> for std::process::ExitCode {
    fn from(status: ExitStatus) -> Self {
        Self::from(status as u8)
    }
}
