use serde::{Deserialize, Serialize};
use tablegate_core::{Mode, Threshold};

use crate::Criteria;
use crate::criteria::tagged_variants;

/// What is done with a table's verdicts. Every operator sees the rows as they came.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Operator {
    /// See [`Enrich`].
    Enrich(Enrich),
    /// See [`Summary`].
    Summary(Summary),
    /// See [`Filter`].
    Filter(Filter),
    /// See [`Select`].
    Select(Select),
    /// See [`Fail`].
    Fail(Fail),
}

tagged_variants!(Operator: Enrich, Summary, Filter, Select, Fail);

impl Operator {
    /// The name that a project file gives it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Enrich(_) => "enrich",
            Self::Summary(_) => "summary",
            Self::Filter(_) => "filter",
            Self::Select(_) => "select",
            Self::Fail(_) => "fail",
        }
    }

    /// Whether the checked table gains columns or loses rows.
    pub fn changes_table(&self) -> bool {
        matches!(self, Self::Filter(_) | Self::Enrich(Enrich { to_table: None, .. }))
    }

    /// The table that it writes beside the checked one.
    pub fn derived_table(&self, checked: &str) -> Option<String> {
        match self {
            Self::Enrich(Enrich { to_table, .. }) | Self::Filter(Filter { to_table, .. }) => {
                to_table.clone()
            }
            Self::Summary(Summary { table, .. }) => {
                Some(table.clone().unwrap_or_else(|| format!("{checked}_dq_summary")))
            }
            Self::Select(select) => Some(select.to_table.clone()),
            Self::Fail(_) => None,
        }
    }

    /// The mode that it sets for its derived table, which otherwise has the checked table's.
    pub fn mode(&self) -> Option<Mode> {
        match self {
            Self::Enrich(Enrich { mode, .. })
            | Self::Summary(Summary { mode, .. })
            | Self::Filter(Filter { mode, .. })
            | Self::Select(Select { mode, .. }) => *mode,
            Self::Fail(_) => None,
        }
    }

    /// Which rows it acts on, unless it acts on all.
    pub fn criteria(&self) -> Option<&Criteria> {
        match self {
            Self::Filter(Filter { criteria, .. })
            | Self::Select(Select { criteria, .. })
            | Self::Fail(Fail { criteria, .. }) => Some(criteria),
            Self::Enrich(_) | Self::Summary(_) => None,
        }
    }

    /// Whether it can be applied only to rows that come from files.
    pub fn needs_files(&self) -> bool {
        matches!(self, Self::Fail(Fail { per: Per::File, .. }))
    }

    pub(crate) fn tags(&self) -> &[String] {
        match self {
            Self::Enrich(Enrich { tags, .. })
            | Self::Summary(Summary { tags, .. })
            | Self::Filter(Filter { tags, .. })
            | Self::Select(Select { tags, .. })
            | Self::Fail(Fail { tags, .. }) => tags,
        }
    }

    pub(crate) fn quality_columns(&self) -> QualityColumns {
        match self {
            Self::Filter(Filter { include_quality_columns, .. })
            | Self::Select(Select { include_quality_columns, .. }) => *include_quality_columns,
            Self::Enrich(_) | Self::Summary(_) => QualityColumns::All,
            Self::Fail(_) => QualityColumns::None,
        }
    }

    pub(crate) fn threshold(&self) -> Option<Threshold> {
        match self {
            Self::Fail(fail) => Some(fail.threshold),
            _ => None,
        }
    }
}

/// The verdict columns that follow the data columns in the table of a [`Filter`] or a [`Select`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum QualityColumns {
    /// No verdict column.
    #[default]
    None,
    /// Those that the criteria reads.
    Criteria,
    /// All that are in the operator's scope.
    All,
}

/// Adds the verdict columns to the checked table.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Enrich {
    /// Whether runs replace the derived table or append to it. By default, as the checked table.
    mode: Option<Mode>,
    /// Writes all rows with their verdicts here, and leaves the checked table as it is.
    to_table: Option<String>,
    /// Reads only the classifiers that carry one of these tags.
    tags: Vec<String>,
}

impl Enrich {
    /// Leaves the checked table as it is, and writes all rows with their verdicts here.
    #[must_use]
    pub fn to_table(self, table: impl Into<String>) -> Self {
        Self { to_table: Some(table.into()), ..self }
    }
}

/// Writes a table of counts, with a row for each verdict column.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Summary {
    /// Whether runs replace the derived table or append to it. By default, as the checked table.
    mode: Option<Mode>,
    /// Its name, which by default is `<checked table>_dq_summary`.
    table: Option<String>,
    /// Reads only the classifiers that carry one of these tags.
    tags: Vec<String>,
}

impl Summary {
    /// Names the table, which otherwise is `<checked table>_dq_summary`.
    #[must_use]
    pub fn table(self, table: impl Into<String>) -> Self {
        Self { table: Some(table.into()), ..self }
    }
}

/// Removes the selected rows from the checked table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Filter {
    /// Whether runs replace the derived table or append to it. By default, as the checked table.
    mode: Option<Mode>,
    /// Which rows are removed.
    criteria: Criteria,
    /// Keeps the removed rows in this table.
    #[serde(default)]
    to_table: Option<String>,
    /// Which verdict columns follow the data columns in `to_table`.
    #[serde(default)]
    include_quality_columns: QualityColumns,
    /// Reads only the classifiers that carry one of these tags.
    #[serde(default)]
    tags: Vec<String>,
}

impl Filter {
    /// Discards the rows that the criteria selects.
    pub fn new(criteria: impl Into<Criteria>) -> Self {
        Self {
            criteria: criteria.into(),
            to_table: None,
            mode: None,
            include_quality_columns: QualityColumns::None,
            tags: Vec::new(),
        }
    }

    /// Keeps the removed rows in this table.
    #[must_use]
    pub fn to_table(self, table: impl Into<String>) -> Self {
        Self { to_table: Some(table.into()), ..self }
    }

    /// Adds verdict columns to the table of removed rows.
    #[must_use]
    pub fn include_quality_columns(self, include_quality_columns: QualityColumns) -> Self {
        Self { include_quality_columns, ..self }
    }
}

/// Copies the selected rows to another table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Select {
    /// Whether runs replace the derived table or append to it. By default, as the checked table.
    mode: Option<Mode>,
    /// Which rows are copied.
    criteria: Criteria,
    /// The table that they are copied to.
    to_table: String,
    /// Which verdict columns follow the data columns in `to_table`.
    #[serde(default)]
    include_quality_columns: QualityColumns,
    /// Reads only the classifiers that carry one of these tags.
    #[serde(default)]
    tags: Vec<String>,
}

impl Select {
    /// Copies the rows that the criteria selects to this table.
    pub fn new(criteria: impl Into<Criteria>, to_table: impl Into<String>) -> Self {
        Self {
            criteria: criteria.into(),
            to_table: to_table.into(),
            mode: None,
            include_quality_columns: QualityColumns::None,
            tags: Vec::new(),
        }
    }

    /// Adds verdict columns to the copy.
    #[must_use]
    pub fn include_quality_columns(self, include_quality_columns: QualityColumns) -> Self {
        Self { include_quality_columns, ..self }
    }
}

/// Stops the whole transaction when too many rows are selected.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Fail {
    /// Which rows are counted.
    criteria: Criteria,
    /// How many of them stop the transaction.
    threshold: Threshold,
    /// With `file`, the threshold also applies to each input file by itself.
    #[serde(default, skip_serializing_if = "Per::is_table")]
    pub(crate) per: Per,
    /// Reads only the classifiers that carry one of these tags.
    #[serde(default)]
    tags: Vec<String>,
}

impl Fail {
    /// Fails once the rows that the criteria selects reach the threshold.
    pub fn new(criteria: impl Into<Criteria>, threshold: impl Into<Threshold>) -> Self {
        let (criteria, threshold) = (criteria.into(), threshold.into());
        Self { criteria, threshold, per: Per::Table, tags: Vec::new() }
    }

    /// Sets which rows the threshold is applied to.
    #[must_use]
    pub fn per(self, per: Per) -> Self {
        Self { per, ..self }
    }
}

/// Which rows a [`Fail`] applies its threshold to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Per {
    /// All the rows that the run judges, together.
    #[default]
    Table,
    /// Those, and also the rows of each input file by themselves.
    File,
}

impl Per {
    fn is_table(&self) -> bool {
        *self == Self::Table
    }
}

macro_rules! mode_builders {
    ($($name:ident),*) => {$(
        impl $name {
            /// Sets whether a project's runs replace the derived table or append to it.
            #[must_use]
            pub fn mode(self, mode: Mode) -> Self {
                Self { mode: Some(mode), ..self }
            }
        }
    )*};
}
mode_builders!(Enrich, Summary, Filter, Select);
