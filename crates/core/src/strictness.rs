//! Which warnings fail a run.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Code, Error};

const WARNING: &str = "warning";

/// An item of `fail_on`: one code, or warnings in general.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum FailOn {
    /// Every warning, except the notices that fail a run only when they are named.
    Warning,
    /// The warnings that have this code.
    Code(Code),
}

impl FailOn {
    /// Every name that `fail_on` takes.
    pub fn names() -> impl Iterator<Item = &'static str> {
        let codes = Code::ALL.iter().filter(|code| code.can_fail_run());
        [WARNING].into_iter().chain(codes.map(|code| code.name()))
    }

    fn covers(self, code: Code) -> bool {
        match self {
            Self::Warning => code.is_plain_warning(),
            Self::Code(own) => own == code,
        }
    }
}

impl From<Code> for FailOn {
    fn from(code: Code) -> Self {
        Self::Code(code)
    }
}

impl FromStr for FailOn {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name.parse::<Code>() {
            Ok(code) if code.can_fail_run() => Ok(Self::Code(code)),
            Ok(_) => Err(Error::project(format!(
                "`{name}` is not a warning that a run raises before it commits"
            ))
            .about(name)),
            Err(_) if name == WARNING => Ok(Self::Warning),
            Err(_) => Err(Error::project(format!("`{name}` is not the code of a warning"))
                .with_help("write one such as `unchecked`, or `warning` for warnings in general")
                .with_nearest(name, Self::names())),
        }
    }
}

impl TryFrom<String> for FailOn {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        name.parse()
    }
}

impl From<FailOn> for String {
    fn from(item: FailOn) -> Self {
        item.to_string()
    }
}

impl fmt::Display for FailOn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Warning => f.write_str(WARNING),
            Self::Code(code) => code.fmt(f),
        }
    }
}

#[cfg(feature = "schemars")]
impl schemars::JsonSchema for FailOn {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "FailOn".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "enum": Self::names().collect::<Vec<_>>()})
    }
}

/// Which warnings fail a run: those that something asks to fail on, unless they are allowed.
///
/// ```
/// use tablegate_core::{Code, FailOn, Strictness};
///
/// let strictness = Strictness::default().fail_on(FailOn::Warning).allow(Code::NoHistory);
/// let raised = [Code::NoHistory, Code::Unchecked, Code::Diluted];
/// assert_eq!(strictness.failing(raised), [Code::Unchecked]);
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Strictness {
    fail_on: Vec<FailOn>,
    allowed: Vec<FailOn>,
}

impl Strictness {
    /// Makes these warnings fail a run.
    #[must_use]
    pub fn fail_on(mut self, warnings: impl Into<FailOn>) -> Self {
        self.fail_on.push(warnings.into());
        self
    }

    /// Lets these warnings through, whatever asks to fail on them.
    #[must_use]
    pub fn allow(mut self, warnings: impl Into<FailOn>) -> Self {
        self.allowed.push(warnings.into());
        self
    }

    /// Those of the raised codes that fail a run, each once.
    pub fn failing(&self, raised: impl IntoIterator<Item = Code>) -> Vec<Code> {
        let has = |items: &[FailOn], code| items.iter().any(|item| item.covers(code));
        let fails = |&code: &Code| has(&self.fail_on, code) && !has(&self.allowed, code);
        raised.into_iter().filter(fails).collect::<BTreeSet<_>>().into_iter().collect()
    }
}
