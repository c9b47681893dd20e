use std::path::{Path, PathBuf};

use tablegate_core::{Error, Result, expand_variables};
use tablegate_yaml::YamlPath;

use super::{Featureset, Function, Project, Publisher, Subscriber, Table, Transformer};

/// One team's part of a project: what one project file holds.
///
/// Its owner is the default owner of all that it declares, and of nothing else.
#[derive(Debug, Clone, Default)]
pub struct Module {
    pub(crate) folder: PathBuf,
    pub(crate) file: Option<PathBuf>,
    pub(crate) owner: Option<String>,
    pub(crate) tables: Vec<Table>,
    pub(crate) functions: Vec<Function>,
    pub(crate) subscribers: Vec<Subscriber>,
    pub(crate) expectation_files: Vec<String>,
    pub(crate) datasets: Vec<(String, String)>,
    pub(crate) yaml_path: YamlPath,
}

impl Module {
    /// An empty module whose paths are relative to `folder`.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), ..Self::default() }
    }

    fn own(&mut self) -> &mut Self {
        self
    }
}

impl Project {
    fn own(&mut self) -> &mut Module {
        &mut self.modules[0]
    }
}

macro_rules! module_builders {
    ($($type:ty),*) => {$(
        impl $type {
            /// Sets the email address of the default owner.
            #[must_use]
            pub fn owner(mut self, owner: impl Into<String>) -> Self {
                self.own().owner = Some(owner.into());
                self
            }

            /// Adds a table.
            #[must_use]
            pub fn table(mut self, table: Table) -> Self {
                self.own().tables.push(table);
                self
            }

            /// Adds a featureset.
            #[must_use]
            pub fn featureset(self, featureset: Featureset) -> Self {
                self.table(featureset.0)
            }

            /// Adds a Rust function that brings tables in.
            #[must_use]
            pub fn publisher(mut self, publisher: Publisher) -> Self {
                self.own().functions.push(publisher.0);
                self
            }

            /// Adds a Rust function that makes tables from tables.
            #[must_use]
            pub fn transformer(mut self, transformer: Transformer) -> Self {
                self.own().functions.push(transformer.0);
                self
            }

            /// Adds something that receives tables after each commit.
            #[must_use]
            pub fn subscriber(mut self, subscriber: Subscriber) -> Self {
                self.own().subscribers.push(subscriber);
                self
            }

            /// Adds the CALL scripts that a path or a glob matches.
            #[must_use]
            pub fn expectation_file(mut self, path: impl Into<String>) -> Self {
                self.own().expectation_files.push(path.into());
                self
            }

            /// Says in which folder the tables of a dataset that scripts name are.
            #[must_use]
            pub fn dataset(mut self, name: impl Into<String>, folder: impl Into<String>) -> Self {
                self.own().datasets.push((name.into(), folder.into()));
                self
            }
        }
    )*};
}
module_builders!(Module, Project);

/// The project files or scripts that a path or a glob names, sorted. None is an error, since the
/// checks in them would be lost in silence.
pub(crate) fn matching_files(folder: &Path, written: &str) -> Result<Vec<PathBuf>> {
    let pattern = expand_variables(written)?;
    if folder.join(&pattern).is_file() {
        return Ok(vec![folder.join(pattern)]);
    }
    let wrong = |cause: &dyn std::fmt::Display| {
        Error::project(format!("cannot find `{written}`: {cause}")).about(written)
    };
    let pattern = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let found =
        glob::glob_with(&pattern.to_string_lossy(), options).map_err(|error| wrong(&error))?;
    let mut files = found.collect::<Result<Vec<_>, _>>().map_err(|error| wrong(&error))?;
    files.retain(|file| file.is_file());
    if files.is_empty() { Err(wrong(&"no file matches")) } else { Ok(files) }
}
