use std::fmt;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Code;

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something could not be carried out. Data that fails a check is a result, never an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The project, a script or an argument is wrong.
    Project,
    /// An input is missing or cannot be read.
    Input,
    /// A query or a function failed while it ran.
    Compute,
    /// The store cannot be read or written.
    Store,
    /// Another run committed a change to something that this run read or wrote.
    Conflict,
    /// The run was told to stop.
    Interrupted,
    /// A subscriber or an alert was not delivered.
    Delivery,
    /// A cluster cannot be reached, has no fit executors, or lost one.
    Cluster,
}

/// A stretch of one line in a project file or a script.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Place {
    /// The file, as the user named it.
    pub file: PathBuf,
    /// The line, from 1.
    pub line: usize,
    /// The first character, from 1.
    pub column: usize,
    /// How many characters it spans.
    pub length: usize,
}

impl Place {
    /// A place whose line and column count from 1.
    pub fn new(file: impl Into<PathBuf>, line: usize, column: usize, length: usize) -> Self {
        Self { file: file.into(), line, column, length }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file.display(), self.line, self.column)
    }
}

/// What went wrong, where, and what to do about it.
///
/// The message never holds a value from a table. Text that may (a cell, or a parser's own words)
/// goes in the [detail](Self::with_detail), which masking removes.
#[derive(Debug, Clone, PartialEq)]
pub struct Error(Box<Fields>);

#[derive(Debug, Clone, PartialEq)]
struct Fields {
    kind: ErrorKind,
    code: Code,
    message: String,
    detail: Option<String>,
    help: Option<String>,
    subject: Option<String>,
    place: Option<Place>,
    cause: Cause,
    others: Vec<Error>,
}

/// The error that another came from. Its text is the detail, which is what errors are compared by.
#[derive(Debug, Clone, Default)]
struct Cause(Option<Arc<AssertUnwindSafe<Box<dyn std::error::Error + Send + Sync>>>>);

impl PartialEq for Cause {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Error {
    /// An error of any kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Fields {
            kind,
            code: kind.into(),
            message: message.into(),
            detail: None,
            help: None,
            subject: None,
            place: None,
            cause: Cause::default(),
            others: Vec::new(),
        }))
    }

    /// An error of kind [`ErrorKind::Project`].
    pub fn project(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Project, message)
    }

    /// An error of kind [`ErrorKind::Input`].
    pub fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    /// An error of kind [`ErrorKind::Compute`].
    pub fn compute(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Compute, message)
    }

    /// An error of kind [`ErrorKind::Store`].
    pub fn store(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Store, message)
    }

    /// `Ok` if there are no errors, or else one error that carries them all.
    pub fn all(errors: impl IntoIterator<Item = Self>) -> Result<()> {
        let mut errors = errors.into_iter().flatten();
        let Some(mut first) = errors.next() else { return Ok(()) };
        first.0.others = errors.collect();
        Err(first)
    }

    /// Gives it a finer code than that of its kind.
    #[must_use]
    pub fn with_code(mut self, code: Code) -> Self {
        self.0.code = code;
        self
    }

    /// Adds text that may hold values from a table.
    #[must_use]
    pub fn with_detail(mut self, detail: impl fmt::Display) -> Self {
        self.0.detail = Some(detail.to_string());
        self
    }

    /// Adds the error that this one came from, as its [detail](Self::with_detail) and as its
    /// [`source`](std::error::Error::source). Masking removes both.
    #[must_use]
    pub fn with_cause(
        mut self,
        cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        let cause = cause.into();
        self.0.detail = Some(cause.to_string());
        self.0.cause = Cause(Some(Arc::new(AssertUnwindSafe(cause))));
        self
    }

    /// Adds the next step.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Suggests the candidate that is nearest to `wanted`, and marks `wanted` as the subject.
    #[must_use]
    pub fn with_nearest<'a>(
        mut self,
        wanted: &str,
        candidates: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        if let Some(nearest) = crate::names::nearest(wanted, candidates) {
            self.0.help = Some(format!("the nearest is `{nearest}`"));
        }
        self.about(wanted)
    }

    /// As [`with_nearest`](Self::with_nearest), but only a near miss is suggested. It is for
    /// candidates that may be values from a table, such as the keys of a JSON object.
    #[must_use]
    pub fn with_near_miss<'a>(
        self,
        wanted: &str,
        candidates: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let near = candidates.into_iter().filter(|name| crate::names::is_close(wanted, name));
        self.with_nearest(wanted, near)
    }

    /// Names the key or value of a rule that is at fault, so that a reader of project files can
    /// point at it.
    #[must_use]
    pub fn about(mut self, subject: impl Into<String>) -> Self {
        self.0.subject = Some(subject.into());
        self
    }

    /// Sets the place, unless one is known already.
    #[must_use]
    pub fn at(mut self, place: impl Into<Option<Place>>) -> Self {
        self.0.place = self.0.place.take().or(place.into());
        self
    }

    /// Replaces the place with a finer one, if there is one.
    #[must_use]
    pub fn moved_to(mut self, place: Option<Place>) -> Self {
        self.0.place = place.or(self.0.place.take());
        self
    }

    /// Puts what was being done before the message.
    #[must_use]
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// Removes whatever may hold a value from a table.
    #[must_use]
    pub fn without_detail(self) -> Self {
        self.map_each(|mut error| {
            (error.0.detail, error.0.cause) = (None, Cause::default());
            error
        })
    }

    /// Rewrites the message, the detail and the help of this error and each one reported with it.
    #[must_use]
    pub fn map_text(self, rewrite: impl Fn(&str) -> String) -> Self {
        self.map_each(|mut error| {
            let Fields { message, detail, help, cause, .. } = &mut *error.0;
            cause.0.take_if(|_| detail.as_deref().is_some_and(|text| rewrite(text) != text));
            for text in [Some(message), detail.as_mut(), help.as_mut()].into_iter().flatten() {
                *text = rewrite(text);
            }
            error
        })
    }

    /// Changes this error and each one reported with it.
    #[must_use]
    pub fn map_each(mut self, mut change: impl FnMut(Self) -> Self) -> Self {
        let others = std::mem::take(&mut self.0.others);
        let mut first = change(self);
        first.0.others.extend(others.into_iter().flat_map(change));
        first
    }

    /// Which kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The stable name of what went wrong.
    pub fn code(&self) -> Code {
        self.0.code
    }

    /// What went wrong, with no value from a table.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// More of the cause, which may hold values from a table.
    pub fn detail(&self) -> Option<&str> {
        self.0.detail.as_deref()
    }

    /// The next step.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// The key or value at fault.
    pub fn subject(&self) -> Option<&str> {
        self.0.subject.as_deref()
    }

    /// Where the project or script is wrong.
    pub fn place(&self) -> Option<&Place> {
        self.0.place.as_ref()
    }

    /// Whether the same command may succeed with nothing changed.
    pub fn is_retryable(&self) -> bool {
        matches!(
            self.0.kind,
            ErrorKind::Conflict | ErrorKind::Interrupted | ErrorKind::Delivery | ErrorKind::Cluster
        )
    }

    /// This error and those reported with it.
    pub fn iter(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.0.others)
    }
}

/// Splits errors that were reported together.
impl IntoIterator for Error {
    type Item = Self;
    type IntoIter = std::iter::Chain<std::iter::Once<Self>, std::vec::IntoIter<Self>>;

    fn into_iter(mut self) -> Self::IntoIter {
        let others = std::mem::take(&mut self.0.others);
        std::iter::once(self).chain(others)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, error) in self.iter().enumerate() {
            if index > 0 {
                writeln!(f)?;
            }
            if let Some(place) = error.place() {
                write!(f, "{place}: ")?;
            }
            f.write_str(error.message())?;
            if let Some(detail) = error.detail() {
                write!(f, ": {detail}")?;
            }
            if let Some(help) = error.help() {
                write!(f, "; {help}")?;
            }
        }
        Ok(())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&*self.0.cause.0.as_ref()?.0)
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use super::*;

    #[test]
    fn a_cause_is_the_source_until_it_is_masked() {
        let error = Error::input("cannot read").with_cause(std::io::Error::other("secret"));
        assert_eq!(error.to_string(), "cannot read: secret");
        assert!(error.source().unwrap().is::<std::io::Error>());
        assert!(error.clone().without_detail().source().is_none());
        assert!(error.map_text(|text| text.replace("secret", "***")).source().is_none());
    }

    #[test]
    fn errors_reported_together_stay_flat_and_all_lose_their_detail() {
        let error = |name: &str| Error::input(name).with_detail("secret");
        let pair = Error::all([error("a"), error("b")]).unwrap_err();
        let all = Error::all([pair, error("c").with_help("retry")]).unwrap_err();
        assert_eq!(all.to_string(), "a: secret\nb: secret\nc: secret; retry");
        assert_eq!(all.without_detail().to_string(), "a\nb\nc; retry");
        assert_eq!(Error::all([]), Ok(()));
    }
}
