use tablegate_core::{Criticality, ExpectationResult, Outcome, Report, Status};

/// How a table, a check or a run stands, worst first. Only `Passed` is green.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum State {
    Error,
    Failed,
    /// A run stopped on an error, which may have been this table's, and none has reached it since.
    NotChecked,
    Skipped,
    NotRun,
    Warning,
    /// It passed in a run that committed nothing.
    HeldBack,
    Stale,
    /// A classifier failed some rows, and that stopped nothing.
    SomeRows,
    Passed,
    NoChecks,
}

impl State {
    pub(super) fn of_result(result: &ExpectationResult) -> Self {
        match (result.status, result.criticality) {
            (Status::Passed, _) if !result.judged => Self::Warning,
            (Status::Passed, _) => Self::Passed,
            (Status::Failed, Criticality::Warning) => Self::Warning,
            (Status::Failed, _) => Self::Failed,
            (Status::Error, _) => Self::Error,
            (Status::Skipped, _) => Self::Skipped,
        }
    }

    pub(super) fn of_run(run: &Report) -> Self {
        let is_clean = || run.warnings.is_empty() && run.expectations.iter().all(|it| it.passed);
        match run.outcome {
            Outcome::Passed if is_clean() => Self::Passed,
            Outcome::Passed => Self::Warning,
            Outcome::Failed => Self::Failed,
            Outcome::Error => Self::Error,
        }
    }

    /// Its words, its sign, and the CSS class of its colour.
    fn look(self) -> (&'static str, char, &'static str) {
        match self {
            Self::Error => ("Error", '!', "bad"),
            Self::Failed => ("Failed", '✕', "bad"),
            Self::Skipped => ("Skipped", '?', "doubt"),
            Self::NotChecked => ("Not checked", '?', "doubt"),
            Self::NotRun => ("Not run", '?', "doubt"),
            Self::Warning => ("Warning", '!', "warn"),
            Self::HeldBack => ("Held back", '=', "plain"),
            Self::Stale => ("Stale", '~', "plain"),
            Self::SomeRows => ("Some rows did not pass", '%', "plain"),
            Self::Passed => ("Passed", '✓', "good"),
            Self::NoChecks => ("No checks", '–', "plain"),
        }
    }

    pub(super) fn label(self) -> &'static str {
        self.look().0
    }

    pub(super) fn sign(self) -> char {
        self.look().1
    }

    pub(super) fn tone(self) -> &'static str {
        self.look().2
    }

    /// In a strip of runs the worse stands taller, for readers who cannot tell the colours apart.
    pub(super) fn height(self) -> f64 {
        match self {
            Self::Error | Self::Failed => 1.0,
            _ if self <= Self::Warning => 0.6,
            _ => 0.3,
        }
    }
}
