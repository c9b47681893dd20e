//! Matches the columns of a table's files by name.

use std::collections::{HashMap, HashSet};

use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};
use tablegate_core::names::{self, Match};
use tablegate_core::{Code, Error, Result, Warning};

use crate::decode::is_decodable;
use crate::file::{InputFile, first_of};
use crate::types::{logical, type_name};

/// For each column of a table, its position in one file. Columns past the end are absent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Positions(Vec<Option<usize>>);

impl Positions {
    pub(crate) fn of(&self, column: usize) -> Option<usize> {
        self.0.get(column).copied().flatten()
    }
}

impl FromIterator<Option<usize>> for Positions {
    fn from_iter<I: IntoIterator<Item = Option<usize>>>(positions: I) -> Self {
        Self(positions.into_iter().collect())
    }
}

/// The columns of all files so far, in the order and the spelling that they first had.
#[derive(Default)]
pub(crate) struct Columns {
    pub(crate) names: Vec<String>,
    by_name: HashMap<String, usize>,
    /// Tells of the columns that are read under a name which their file does not give them.
    renamed: Vec<Warning>,
}

/// The name of a column that has only a position, which counts from 0.
pub(crate) fn positional_name(position: usize) -> String {
    format!("column_{}", position + 1)
}

impl Columns {
    /// As [`add`](Self::add), for a header that a person may have typed. The second `note` in it is
    /// read as `note_2`.
    pub(crate) fn add_header(
        &mut self,
        file: &InputFile,
        mut header: Vec<String>,
    ) -> Result<Positions> {
        let mut seen = HashSet::new();
        let repeats = (0..header.len()).filter(|&at| {
            let name = header[at].trim();
            !name.is_empty() && !seen.insert(name)
        });
        let repeats: Vec<_> = repeats.collect();
        if !repeats.is_empty() {
            let mut taken: HashSet<_> = header.iter().map(|name| names::fold(name)).collect();
            let mut numbers = HashMap::new();
            for at in repeats {
                let written = header[at].trim().to_owned();
                let numbers = numbers.entry(written.clone()).or_insert(2_usize..);
                let mut numbered = numbers.map(|number| format!("{written}_{number}"));
                let name = numbered.find(|it| taken.insert(names::fold(it))).unwrap_or_default();
                if !self.by_name.contains_key(&name) {
                    let message = format!(
                        "{file} has more than one column named `{written}`, and column {} is read \
                         as `{name}`",
                        at + 1
                    );
                    self.renamed
                        .push(Warning::coded(Code::DoubtfulInput, message).on_column(&name));
                }
                header[at] = name;
            }
        }
        self.add(file, header.iter().map(String::as_str))
    }

    /// Takes in a file's header.
    pub(crate) fn add<'a>(
        &mut self,
        file: &InputFile,
        header: impl IntoIterator<Item = &'a str>,
    ) -> Result<Positions> {
        let mut positions = vec![None; self.names.len()];
        let mut seen = HashSet::new();
        let mut inexact = Vec::new();
        for (at, written) in header.into_iter().map(str::trim).enumerate() {
            let name = if written.is_empty() { positional_name(at) } else { written.into() };
            if !seen.insert(name.clone()) {
                return Err(Error::input(format!("{file} has two columns named `{name}`"))
                    .with_help("rename one, since a rule could not tell them apart"));
            }
            match self.by_name.get(&name) {
                Some(&column) => positions[column] = Some(at),
                None => inexact.push((at, name, written.is_empty())),
            }
        }
        let mut free: Vec<_> = (0..positions.len()).filter(|&c| positions[c].is_none()).collect();
        for (at, name, is_unnamed) in inexact {
            match names::resolve(&name, free.iter().map(|&column| self.names[column].as_str())) {
                Match::One(found) => positions[free.remove(found)] = Some(at),
                Match::Missing | Match::Ambiguous(_) => {
                    if is_unnamed {
                        let message =
                            format!("a column of {file} has no name, and is read as `{name}`");
                        self.renamed
                            .push(Warning::coded(Code::DoubtfulInput, message).on_column(&name));
                    }
                    positions.push(Some(at));
                    self.by_name.insert(name.clone(), self.names.len());
                    self.names.push(name);
                }
            }
        }
        Ok(Positions(positions))
    }

    /// The declared type of each column.
    pub(crate) fn declared(
        &self,
        declared: &[(String, DataType)],
    ) -> Result<Vec<Option<DataType>>> {
        let mut types = vec![None; self.names.len()];
        for (name, data_type) in declared {
            match names::resolve(name, self.names.iter().map(String::as_str)) {
                Match::One(column) => types[column] = Some(logical(data_type)),
                Match::Missing => {}
                Match::Ambiguous(found) => {
                    let (a, b) = (&self.names[found[0]], &self.names[found[1]]);
                    return Err(
                        Error::project(format!("`{name}` could be `{a}` or `{b}`")).about(name)
                    );
                }
            }
        }
        Ok(types)
    }

    /// The same, for cells that are text.
    pub(crate) fn declared_for_text(
        &self,
        declared: &[(String, DataType)],
    ) -> Result<Vec<Option<DataType>>> {
        let declared = self.declared(declared)?;
        Error::all(self.names.iter().zip(&declared).filter_map(|(name, data_type)| {
            let data_type = type_name(data_type.as_ref().filter(|it| !is_decodable(it))?);
            Some(
                Error::project(format!("`{name}` cannot be read from text as {data_type}"))
                    .about(name),
            )
        }))?;
        Ok(declared)
    }

    /// Tells of columns that were given a name and have no declared type, or that some files lack.
    pub(crate) fn warnings<'a>(
        &self,
        files: impl Iterator<Item = (&'a InputFile, &'a Positions)> + Clone,
        declared: &[(String, DataType)],
    ) -> Vec<Warning> {
        let absent = self.names.iter().enumerate().filter_map(|(column, name)| {
            let lacking = files.clone().filter(|(_, positions)| positions.of(column).is_none());
            let files = first_of(lacking.map(|(file, _)| file))?;
            let message =
                format!("the column `{name}` is missing from {files}, and is null in those rows");
            Some(Warning::coded(Code::PartialColumn, message).on_column(name))
        });
        let is_known = |warning: &&Warning| {
            declared.iter().any(|(name, _)| warning.column.as_ref() == Some(name))
        };
        self.renamed.iter().filter(|it| !is_known(it)).cloned().chain(absent).collect()
    }
}
