//! Primary and foreign keys.

mod queries;

pub use queries::comparable_keys;
use queries::{Nulls, foreign_key, primary_key};
use serde::{Deserialize, Serialize};
use tablegate_core::{Error, Result};

use super::{Judge, Rule, rule};
use crate::binder::Binder;

/// A column, a BigQuery expression, or several of them that make a compound key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct Key(Vec<String>);

impl From<&str> for Key {
    fn from(column: &str) -> Self {
        [column].into()
    }
}

impl From<String> for Key {
    fn from(column: String) -> Self {
        [column].into()
    }
}

impl<T: Into<String>, const N: usize> From<[T; N]> for Key {
    fn from(columns: [T; N]) -> Self {
        Vec::from(columns).into()
    }
}

impl<T: Into<String>> From<Vec<T>> for Key {
    fn from(columns: Vec<T>) -> Self {
        Self(columns.into_iter().map(Into::into).collect())
    }
}

impl Key {
    fn validate(&self) -> Result<()> {
        Error::all(
            self.0.is_empty().then(|| Error::project("a key needs a column").about("column")),
        )
    }

    fn label(&self) -> Option<String> {
        Some(self.0.join(", "))
    }
}

rule! {
    /// `primarykey_named`: a key is never null and never repeats.
    PrimaryKeyNamed {
        /// A column or a BigQuery expression, or a list of them for a compound key.
        column: Key,
    }
}

impl PrimaryKeyNamed {
    /// Rejects the rows less the distinct keys that have no null part.
    pub fn new(column: impl Into<Key>) -> Self {
        Self::of(column.into())
    }
}

impl Rule for PrimaryKeyNamed {
    fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
        primary_key(binder, &self.column.0, Nulls::Rejected)
    }

    fn validate(&self) -> Result<()> {
        self.column.validate()
    }

    fn column(&self) -> Option<String> {
        self.column.label()
    }
}

/// Checks the one column that is marked as the primary key.
fn marked_key(binder: &mut Binder<'_>) -> Result<Judge> {
    let table = binder.table;
    let marked = table.schema.fields().iter().filter(|field| {
        let description = field.metadata().get("description");
        field.name().starts_with("PK") || description.is_some_and(|text| text.contains("#PK"))
    });
    let marked: Vec<String> = marked.map(|field| field.name().clone()).collect();
    let message = match marked.len() {
        1 => return primary_key(binder, &marked, Nulls::Rejected),
        0 => "no column whose name starts with `PK` or whose description holds `#PK`".to_owned(),
        _ => format!("several columns marked as its primary key: `{}`", marked.join("`, `")),
    };
    Err(Error::project(format!("`{}` has {message}", table.label))
        .with_help("mark one column, or use `primarykey_named`"))
}

rule! {
    /// `primarykey`: as [`PrimaryKeyNamed`], for the column whose name starts with `PK` or whose
    /// `description`, in its Arrow field's metadata, holds `#PK`.
    PrimaryKey {}
}

impl PrimaryKey {
    /// No such column, or several, is an error when it is bound.
    pub fn new() -> Self {
        Self::of()
    }
}

impl Default for PrimaryKey {
    fn default() -> Self {
        Self::new()
    }
}

impl Rule for PrimaryKey {
    fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
        marked_key(binder)
    }
}

rule! {
    /// `primarykey_where`: as [`PrimaryKey`], among the rows that meet a condition.
    PrimaryKeyWhere {
        /// Chooses the rows, as `WHERE kg > 0` does.
        where_clause: String,
    }
}

impl PrimaryKeyWhere {
    /// The condition may begin with `WHERE`.
    pub fn new(where_clause: impl Into<String>) -> Self {
        Self::of(where_clause.into())
    }
}

impl Rule for PrimaryKeyWhere {
    fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
        marked_key(binder)
    }

    fn condition(&self) -> Option<&str> {
        Some(&self.where_clause)
    }
}

rule! {
    /// `unique`: no value of a column repeats, null being one value.
    Unique {
        /// A column, or a BigQuery expression.
        column: String,
    }
}

impl Unique {
    /// Rejects the rows less the distinct values.
    pub fn new(column: impl Into<String>) -> Self {
        Self::of(column.into())
    }
}

impl Rule for Unique {
    fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
        primary_key(binder, std::slice::from_ref(&self.column), Nulls::OneValue)
    }

    fn column(&self) -> Option<String> {
        Some(self.column.clone())
    }
}

rule! {
    /// `foreignkey`: every key without a null part is in another table.
    #[cfg_attr(feature = "schemars", schemars(transform = crate::json_schema::alias("target_table", "target_tablename")))]
    ForeignKey {
        /// A column or a BigQuery expression, or a list of them for a compound key.
        column: Key,
        /// The table that must hold each key.
        #[serde(alias = "target_tablename")]
        target_table: String,
        /// Its key, with as many parts as `column`.
        target_column: Key,
    }
}

impl ForeignKey {
    /// Rejects the rows whose key the target lacks.
    pub fn new(
        column: impl Into<Key>,
        target_table: impl Into<String>,
        target_column: impl Into<Key>,
    ) -> Self {
        Self::of(column.into(), target_table.into(), target_column.into())
    }
}

rule! {
    /// `foreignkey_where`: as [`ForeignKey`], among the rows that meet a condition.
    #[cfg_attr(feature = "schemars", schemars(transform = crate::json_schema::alias("target_table", "target_tablename")))]
    ForeignKeyWhere {
        /// A column or a BigQuery expression, or a list of them for a compound key.
        column: Key,
        /// Chooses the rows, as `and kg > 0` does.
        filter_condition: String,
        /// The table that must hold each key.
        #[serde(alias = "target_tablename")]
        target_table: String,
        /// Its key, with as many parts as `column`.
        target_column: Key,
    }
}

impl ForeignKeyWhere {
    /// The condition may begin with `and`.
    pub fn new(
        column: impl Into<Key>,
        filter_condition: impl Into<String>,
        target_table: impl Into<String>,
        target_column: impl Into<Key>,
    ) -> Self {
        Self::of(column.into(), filter_condition.into(), target_table.into(), target_column.into())
    }
}

macro_rules! foreign_key_rule {
    ($name:ident $(, $condition:ident)?) => {
        impl Rule for $name {
            fn compile(&self, binder: &mut Binder<'_>) -> Result<Judge> {
                foreign_key(binder, &self.column.0, &self.target_column.0)
            }

            fn validate(&self) -> Result<()> {
                let (ours, theirs) = (self.column.0.len(), self.target_column.0.len());
                if ours != theirs {
                    let message = format!("`column` has {ours} parts and `target_column` {theirs}");
                    return Err(Error::project(message).about("target_column"));
                }
                self.column.validate()
            }

            fn column(&self) -> Option<String> {
                self.column.label()
            }

            fn target(&self) -> Option<&str> {
                Some(&self.target_table)
            }

            fn target_value(&self) -> Option<String> {
                self.target_column.label()
            }

            $(fn condition(&self) -> Option<&str> {
                Some(&self.$condition)
            })?
        }
    };
}
foreign_key_rule!(ForeignKey);
foreign_key_rule!(ForeignKeyWhere, filter_condition);
