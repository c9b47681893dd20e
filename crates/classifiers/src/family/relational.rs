//! Rules whose verdicts take SQL, other rows or another table. They are data here, and the engine
//! supplies their verdicts.

use arrow::array::AsArray;
use arrow::datatypes::{DataType, UInt8Type};
use tablegate_core::verdict::{NAN, NULL, PASS};
use tablegate_core::{Error, Result};

use super::Family;
use crate::builder::builder;
use crate::classifier::invalid;
use crate::kernel::Kernel;
use crate::verdicts::WRONG;
use crate::{Column, Columns, Registry, Verdicts};

builder! {
    /// Passes a row for which an SQL condition is true. It works only in a project's run.
    Satisfies(Relational)
}
builder! {
    /// Passes the first row of each key, and fails the others. All the columns make one key. It
    /// works only in a project's run.
    IsUnique(Relational)
}
builder! {
    /// Passes a row whose key is in another table. It works only in a project's run.
    References(Relational)
}

fn texts(names: impl IntoIterator<Item: Into<String>>) -> Vec<String> {
    names.into_iter().map(Into::into).collect()
}

impl Satisfies {
    /// Judges by a condition such as `shipped >= ordered`, under a verdict of this name.
    pub fn new(name: impl Into<String>, condition: impl Into<String>) -> Self {
        let test = Test::Condition(condition.into());
        Self::of(Columns::all(), Relational { name: Some(name.into()), test })
    }
}

impl IsUnique {
    /// Judges the key that these columns make together.
    pub fn new(columns: impl IntoIterator<Item: Into<String>>) -> Self {
        Self::of(texts(columns), Relational { name: None, test: Test::Unique })
    }

    /// Names the verdict, in place of `<columns>_is_unique`.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.rule.name = Some(name.into());
        self
    }
}

impl References {
    /// Looks for the key of `columns` among those of `target_columns` in `target_table`.
    pub fn new(
        columns: impl IntoIterator<Item: Into<String>>,
        target_table: impl Into<String>,
        target_columns: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        let test = Test::Reference { table: target_table.into(), columns: texts(target_columns) };
        Self::of(texts(columns), Relational { name: None, test })
    }

    /// Names the verdict, in place of `<columns>_references`.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.rule.name = Some(name.into());
        self
    }
}

/// What the engine must find out of each row. This is not a stable interface.
#[derive(Debug, Clone, PartialEq)]
pub enum Test {
    /// Whether this SQL is true of it.
    Condition(String),
    /// Whether it is the first of its key.
    Unique,
    /// Whether another table has its key.
    Reference {
        /// That table.
        table: String,
        /// The key there.
        columns: Vec<String>,
    },
}

impl Test {
    /// The code of a supplied verdict on a row that could not be evaluated.
    pub const WRONG: u8 = WRONG;
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Relational {
    pub(crate) name: Option<String>,
    pub(crate) test: Test,
}

impl Relational {
    /// What is wrong with the columns of its key, if it has one.
    pub(crate) fn key_faults(&self, key: &[Column]) -> Vec<Error> {
        let setting = match &self.test {
            Test::Condition(_) => return Vec::new(),
            Test::Unique => "column_names",
            Test::Reference { .. } => "column",
        };
        let mut faults = Vec::new();
        if key.is_empty() {
            faults.push(invalid(setting, "names no column").with_help("list those of the key"));
        } else if let Test::Reference { columns, .. } = &self.test
            && columns.len() != key.len()
        {
            let (ours, theirs) = (key.len(), columns.len());
            faults
                .push(invalid("target_column", format!("has {theirs} parts and `column` {ours}")));
        }
        let pairs = key.iter().filter(|column| column.verdict.is_some());
        faults.extend(pairs.map(|Column { name, .. }| {
            Error::project("a key has one verdict, so its columns take no pairs")
                .with_help("write one flat list of columns, and name the verdict with `name`")
                .about(name)
        }));
        faults
    }

    /// The settings in a few words, with the columns of a compound key.
    pub(crate) fn describe_on(&self, key: &[&str]) -> String {
        let list = |names: String| format!("({names})");
        let own = (key.len() > 1).then(|| list(key.join(", ")));
        match (&self.test, own) {
            (Test::Condition(sql), _) => Vec::from_iter(sql.split_whitespace()).join(" "),
            (Test::Unique, own) => own.unwrap_or_default(),
            (Test::Reference { table, columns }, None) => format!("{table}.{}", columns.concat()),
            (Test::Reference { table, columns }, Some(own)) => {
                format!("{own} -> {table} {}", list(columns.join(", ")))
            }
        }
    }

    /// Reads the codes that the engine supplies.
    pub(crate) fn reader() -> Kernel {
        Kernel::new(|array| {
            let codes = array.as_primitive::<UInt8Type>().values();
            let are_plain = codes.iter().fold(0, |all, code| all | code) <= PASS;
            Verdicts::decode(codes, if are_plain { &[] } else { &[NULL, NAN, WRONG] })
        })
    }
}

impl Family for Relational {
    fn validate(&self) -> Result<()> {
        let (condition, table) = match &self.test {
            Test::Condition(sql) => (Some(sql), None),
            Test::Unique => (None, None),
            Test::Reference { table, .. } => (None, Some(table)),
        };
        let texts =
            [("name", self.name.as_ref()), ("condition", condition), ("target_table", table)];
        let empty =
            texts.into_iter().filter(|(_, text)| text.is_some_and(|it| it.trim().is_empty()));
        Error::all(empty.map(|(key, _)| invalid(key, "is empty")))
    }

    fn kernel(&self, _: &DataType, _: &Registry) -> Result<Option<Kernel>> {
        Ok(None)
    }

    fn takes(&self) -> &'static str {
        "types that are not nested"
    }
}
