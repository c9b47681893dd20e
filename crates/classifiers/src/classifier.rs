//! A rule with the settings that all rules share.

use serde::{Deserialize, Serialize};
use tablegate_core::{Error, Result};

use crate::ColumnPath;
use crate::columns::{Column, Columns};
use crate::family::{Logic, RowRule, Rule};

const DEFAULT_PREFIX: &str = "@td.dq.";

/// What to do about a missing column, a wrong type or a cell that cannot be evaluated.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OnProblem {
    /// Leave the column out, or give the cell a null verdict.
    #[default]
    Ignore,
    /// Stop the transaction.
    Fail,
}

/// A rule and the columns that it judges. Make one from a builder such as
/// [`IsBetween`](crate::IsBetween), or deserialise it.
#[derive(Debug, Clone, PartialEq)]
pub struct Classifier {
    pub(crate) rule: Rule,
    pub(crate) shared: Shared,
}

#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(crate) struct Shared {
    /// Names, or `[column, verdict column]` pairs. By default, all columns that fit.
    #[cfg_attr(
        feature = "schemars",
        schemars(rename = "column_names", with = "Option<Vec<Column>>")
    )]
    pub(crate) columns: Columns,
    /// What happens when the table lacks a named column.
    pub(crate) on_missing_column: OnProblem,
    /// What happens when a named column's type is not supported.
    pub(crate) on_wrong_type: OnProblem,
    /// What happens when a cell cannot be evaluated.
    pub(crate) on_wrong_value: OnProblem,
    /// What operators and criteria select the classifier by.
    pub(crate) tags: Vec<String>,
    /// What goes before each verdict's name, in place of `@td.dq.`.
    pub(crate) prefix: String,
}

impl Shared {
    pub(crate) fn new(columns: Columns) -> Self {
        Self {
            columns,
            on_missing_column: OnProblem::Ignore,
            on_wrong_type: OnProblem::Ignore,
            on_wrong_value: OnProblem::Ignore,
            tags: Vec::new(),
            prefix: DEFAULT_PREFIX.to_owned(),
        }
    }
}

impl Classifier {
    /// The rule's name, such as `is_between`. A custom classifier has its registered name.
    pub fn name(&self) -> &str {
        match &self.rule {
            Rule::Custom(call) => &call.name,
            Rule::CustomRow(call) => &call.classifier,
            rule => rule.key(),
        }
    }

    /// What operators and criteria select it by.
    pub fn tags(&self) -> &[String] {
        &self.shared.tags
    }

    /// What goes before each verdict's name.
    pub fn prefix(&self) -> &str {
        &self.shared.prefix
    }

    /// Whether its verdicts are bins, not passes and failures.
    pub fn is_categorizer(&self) -> bool {
        matches!(self.rule, Rule::ScaleCategorizer(_))
    }

    /// Whether it gives one verdict on all its columns together, and not one on each.
    pub fn judges_rows(&self) -> bool {
        self.row_rule().is_some()
    }

    /// The table that `references` looks in, and the columns of the key there.
    pub fn target(&self) -> Option<(&str, &[String])> {
        match &self.rule {
            Rule::References(own) => Some((&own.target_table, &own.target_column)),
            _ => None,
        }
    }

    pub(crate) fn row_rule(&self) -> Option<&dyn RowRule> {
        match self.rule.logic() {
            Logic::Column(_) => None,
            Logic::Row(rule) => Some(rule),
        }
    }

    /// The columns as the rule spells them, or `None` if it judges all that fit or by a condition.
    pub fn column_names(&self) -> Option<Vec<&str>> {
        Some(self.shared.columns.0.as_ref()?.iter().map(|column| column.name.as_str()).collect())
    }

    /// The verdicts' full names, or `None` if it judges all columns that fit. Binding respells a
    /// column as its table does.
    pub fn verdict_names(&self) -> Option<Vec<String>> {
        if let Some(rule) = self.row_rule() {
            let columns = self.column_names().or(rule.verdict().map(|_| Vec::new()))?;
            return Some(vec![self.row_verdict_name(&columns)]);
        }
        let columns = self.shared.columns.0.as_ref()?;
        Some(columns.iter().map(|column| self.verdict_name(column)).collect())
    }

    /// Checks all that can be checked with no schema.
    pub fn validate(&self) -> Result<()> {
        let columns = self.shared.columns.0.as_deref();
        let mut errors = match self.rule.logic() {
            Logic::Column(family) => family.validate().err().into_iter().flatten().collect(),
            Logic::Row(rule) => rule.faults(columns),
        };
        if let Some(columns) = columns.filter(|_| !self.judges_rows()) {
            if columns.is_empty() {
                let help = "name a column, or leave it out to judge all that fit";
                errors.push(invalid("column_names", "is empty").with_help(help));
            }
            let unnamed = columns.iter().filter(|column| column.verdict.as_deref() == Some(""));
            errors.extend(unnamed.map(|Column { name, .. }| {
                Error::project(format!("the verdict of `{name}` has an empty name")).about(name)
            }));
        }
        Error::all(errors.into_iter().map(|error| self.blame(error)))
    }

    /// Refuses the elements of a list where the rule needs one value from each row.
    pub(crate) fn check_path(&self, path: &ColumnPath) -> Result<()> {
        let is_compound = self.shared.columns.0.as_ref().is_some_and(|key| key.len() > 1);
        let needs = match self.rule {
            _ if !path.has_elements() => return Ok(()),
            Rule::ScaleCategorizer(_) => "a bin",
            Rule::IsUnique(_) => "a unique key",
            Rule::References(_) if is_compound => "a key of several parts",
            Rule::References(_) => return Ok(()),
            _ if self.judges_rows() => "a row classifier",
            _ => return Ok(()),
        };
        let name = path.name();
        let message =
            format!("a row may have many `{name}`, and {needs} takes one value of each row");
        let help = "give each element a row with `unnest`, in a table with `sql`, and check that";
        Err(self.blame(Error::project(message).with_help(help).about(name)))
    }

    pub(crate) fn verdict_name(&self, column: &Column) -> String {
        let suffix = if self.is_categorizer() { "category" } else { self.name() };
        match &column.verdict {
            Some(given) => format!("{}{given}", self.prefix()),
            None => format!("{}{}_{suffix}", self.prefix(), column.name),
        }
    }

    /// The name of the one verdict on all these columns.
    pub(crate) fn row_verdict_name(&self, columns: &[&str]) -> String {
        let verdict = self.row_rule().and_then(RowRule::verdict).map(str::to_owned);
        self.verdict_name(&Column { name: columns.join("_"), verdict })
    }

    pub(crate) fn blame(&self, error: Error) -> Error {
        error.context(format_args!("`{}`", self.name()))
    }
}

/// The error for a setting whose value is wrong.
pub(crate) fn invalid(key: &str, why: impl std::fmt::Display) -> Error {
    Error::project(format!("`{key}` {why}")).about(key)
}

/// The error for a setting that is given but holds nothing.
pub(crate) fn blank(key: &str, text: Option<&str>) -> Option<Error> {
    text.filter(|text| text.trim().is_empty()).map(|_| invalid(key, "is empty"))
}

/// An error for each column that names a verdict, where `whole` has one verdict on all of them.
pub(crate) fn pairs(whole: &str, columns: &[Column]) -> impl Iterator<Item = Error> {
    columns.iter().filter(|column| column.verdict.is_some()).map(move |Column { name, .. }| {
        Error::project(format!("{whole} has one verdict, so its columns take no pairs"))
            .with_help("write one flat list of columns, and name the verdict with `name`")
            .about(name)
    })
}
