use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Code;

/// Something that a person should know of, and that fails a run only on request.
///
/// As in an [`Error`](crate::Error), a value from a table goes in the detail and never in the
/// message.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Warning {
    /// Its stable name, by which `fail_on` picks it.
    #[serde(default)]
    pub code: Code,
    /// What happened and what to do about it.
    pub message: String,
    /// More of the cause, which may hold values from the table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The table that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    /// The column that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<String>,
    /// The rule that it is about, such as `is_positive amount`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// The key of the project file that settles it, such as `decimal`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setting: Option<String>,
}

impl Warning {
    /// A warning with the code `other`, whose message holds no value from a table.
    pub fn new(message: impl Into<String>) -> Self {
        Self::coded(Code::Other, message)
    }

    /// A warning whose message holds no value from a table.
    pub fn coded(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), ..Self::default() }
    }

    /// Adds text that may hold values from the table.
    #[must_use]
    pub fn with_detail(mut self, detail: impl fmt::Display) -> Self {
        self.detail = Some(detail.to_string());
        self
    }

    /// Names the table that it is about.
    #[must_use]
    pub fn on_table(mut self, table: impl Into<String>) -> Self {
        self.table = Some(table.into());
        self
    }

    /// Names the column that it is about.
    #[must_use]
    pub fn on_column(mut self, column: impl Into<String>) -> Self {
        self.column = Some(column.into());
        self
    }

    /// Names the rule that it is about. Warnings of one table and rule count as one rule that was
    /// not checked.
    #[must_use]
    pub fn on_rule(mut self, rule: impl Into<String>) -> Self {
        self.rule = Some(rule.into());
        self
    }

    /// Names the key of the project file that settles it.
    #[must_use]
    pub fn settled_by(mut self, setting: impl Into<String>) -> Self {
        self.setting = Some(setting.into());
        self
    }

    /// How many rules these warnings say were not checked, in whole or in part.
    pub fn rules_not_checked(warnings: &[Self]) -> u64 {
        let unchecked =
            warnings.iter().filter(|it| matches!(it.code, Code::Unchecked | Code::NoHistory));
        let (named, others): (Vec<_>, Vec<_>) = unchecked.partition(|it| it.rule.is_some());
        // An operator with nothing to judge is told of beside the rules that left it nothing.
        let others = others.into_iter().filter(|it| named.iter().all(|own| own.table != it.table));
        let rules = named.iter().copied().chain(others);
        let rules = rules.map(|it| (&it.table, it.rule.as_ref().unwrap_or(&it.message)));
        rules.collect::<BTreeSet<_>>().len() as u64
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(table) = &self.table {
            write!(f, "{table}: ")?;
        }
        f.write_str(&self.message)?;
        self.detail.as_ref().map_or(Ok(()), |detail| write!(f, " ({detail})"))
    }
}
