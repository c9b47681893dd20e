//! The choices that are made when a project file is read.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use tablegate_classifiers::Registry;
use tablegate_core::{ErrorKind, Result};
use tablegate_yaml::in_file_order;

use super::{Connectors, Module, Project, file};
use crate::Options;

type ReadModule = dyn Fn(&Path) -> Result<Module> + Send + Sync;

/// Reads a project file for one of its environments, with other values for its variables, or with
/// connectors of your own.
///
/// ```no_run
/// # use tablegate_engine::Loader;
/// let project = Loader::new().environment("dev").variable("most", 7).load("tablegate.yaml")?;
/// # Ok::<(), tablegate_core::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Loader {
    pub(super) connectors: Connectors,
    pub(super) registry: Registry,
    pub(super) environment: Option<String>,
    pub(super) variables: Vec<(String, String)>,
    pub(super) languages: BTreeMap<String, Arc<ReadModule>>,
}

impl Loader {
    /// A loader that reads a file as it stands.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses one of the file's `environments`.
    #[must_use]
    pub fn environment(mut self, name: impl Into<String>) -> Self {
        self.environment = Some(name.into());
        self
    }

    /// Gives one of the file's `vars` another value, whatever the environment says.
    #[must_use]
    pub fn variable(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.variables.push((name.into(), value.to_string()));
        self
    }

    /// Sets the connectors that the files can name with `kind`.
    #[must_use]
    pub fn connectors(self, connectors: Connectors) -> Self {
        Self { connectors, ..self }
    }

    /// Provides your own classifiers, as [`Project::registry`] does.
    #[must_use]
    pub fn registry(self, registry: Registry) -> Self {
        Self { registry, ..self }
    }

    /// Reads the text of an included file that includes no other. Its paths are relative to `folder`.
    pub fn module(&self, text: &str, folder: impl AsRef<Path>) -> Result<Module> {
        file::read_module(text, folder.as_ref(), self)
    }

    /// Has `read` make a module of each included file whose name has this ending, such as `py`.
    #[must_use]
    pub fn includes(
        mut self,
        ending: impl Into<String>,
        read: impl Fn(&Path) -> Result<Module> + Send + Sync + 'static,
    ) -> Self {
        self.languages.insert(ending.into(), Arc::new(read));
        self
    }

    /// Reads a project file and those that it includes, as [`Project::load`] does.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Project> {
        let (project, errors) = file::read(path.as_ref(), self)?;
        if errors.is_empty() {
            return Ok(project);
        }
        let further = project.validate(&Options::default()).err().into_iter().flatten();
        let further = further.filter(|error| error.kind() == ErrorKind::Project);
        in_file_order(errors.into_iter().chain(further)).map(|()| project)
    }
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader").field("environment", &self.environment).finish_non_exhaustive()
    }
}
