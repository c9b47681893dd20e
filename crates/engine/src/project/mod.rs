//! A project as its author states it, in a file or in Rust. Nothing here is validated yet.

mod connectors;
mod featureset;
mod file;
mod function;
pub(crate) mod keys;
mod loader;
mod module;
mod origin;
mod source;
mod subscriber;
mod table;
mod variables;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono_tz::Tz;
pub use connectors::Connectors;
pub use featureset::{Extractor, Feature, Featureset};
pub(crate) use function::{Function, Produced};
pub use function::{FunctionError, Inputs, Outputs, Publisher, Transformer};
pub use loader::Loader;
pub use module::Module;
pub(crate) use module::matching_files;
pub use source::{Batching, Polled, Sink, Source, StreamPublisher};
pub(crate) use source::{Input, SharedPublisher};
pub(crate) use subscriber::Destination;
pub use subscriber::Subscriber;
pub(crate) use table::Origin;
pub use table::{Column, OnRejected, OnSchemaChange, Table};
use tablegate_classifiers::Registry;
use tablegate_core::{Error, FailOn, Result, Strictness, expand_variables};
use tablegate_expectations::CustomExpectation;
use tablegate_report::{AlertChannel, Alerts};

use crate::Options;

/// Adds the builder methods of the five metaflags to a type whose flags are at `self.$path`.
macro_rules! flag_builders {
    ($type:ty, $($path:tt).+) => {
        impl $type {
            /// Sets the email address of its owner.
            #[must_use]
            pub fn owner(mut self, owner: impl Into<String>) -> Self {
                self.$($path).+.owner = Some(owner.into());
                self
            }

            /// Says what it is, for people.
            #[must_use]
            pub fn description(mut self, description: impl Into<String>) -> Self {
                self.$($path).+.description = Some(description.into());
                self
            }

            /// Adds a tag, which all that depends on it inherits. `~TAG` stops an inherited one.
            #[must_use]
            pub fn tag(mut self, tag: impl Into<String>) -> Self {
                self.$($path).+.tags.push(tag.into());
                self
            }

            /// Makes each use of it a warning.
            #[must_use]
            pub fn deprecated(mut self) -> Self {
                self.$($path).+.deprecated = true;
                self
            }

            /// Makes it a tombstone: it is not computed, and nothing live may depend on it.
            #[must_use]
            pub fn deleted(mut self) -> Self {
                self.$($path).+.deleted = true;
                self
            }
        }
    };
}
use flag_builders;

/// Tables, the checks on them, and the store that they are committed to.
#[derive(Debug, Clone)]
pub struct Project {
    /// The project's own module, then those that it includes.
    pub(crate) modules: Vec<Module>,
    pub(crate) store: String,
    pub(crate) time_zone: Tz,
    pub(crate) masked_tags: Vec<String>,
    pub(crate) fail_on: Vec<FailOn>,
    pub(crate) alerts: Option<Alerts>,
    pub(crate) alert_channels: Vec<Arc<dyn AlertChannel>>,
    pub(crate) registry: Registry,
    pub(crate) custom_expectations: BTreeMap<String, Arc<dyn CustomExpectation>>,
}

impl Project {
    /// An empty project whose paths are relative to `folder`.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Module::new(folder).into()
    }

    /// Reads a project file and those that it includes.
    ///
    /// A file that reads well may still be a wrong project: more can be added to it in Rust, so
    /// that is left to [`validate`](Self::validate) and [`run`](Self::run).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Loader::new().load(path)
    }

    /// Sets the store's folder, or its `s3://`, `gs://` or `az://` URL. The default is `.tablegate`.
    #[must_use]
    pub fn store(mut self, path: impl Into<String>) -> Self {
        self.store = path.into();
        self
    }

    /// Sets the zone that decides what "today" and "a day" are. The default is UTC.
    #[must_use]
    pub fn time_zone(mut self, zone: Tz) -> Self {
        self.time_zone = zone;
        self
    }

    /// Sets the tags whose columns never show their values outside the tables. The default is `PII`.
    #[must_use]
    pub fn masked_tags(mut self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.masked_tags = tags.into_iter().map(Into::into).collect();
        self
    }

    /// Makes the warnings that have a [`Code`](tablegate_core::Code) fail every run. A new project
    /// should fail on `Unchecked` and `Diluted`.
    #[must_use]
    pub fn fail_on(mut self, warnings: impl Into<FailOn>) -> Self {
        self.fail_on.push(warnings.into());
        self
    }

    /// Says how [`run`](Self::run) reaches the owners of failed checks.
    #[must_use]
    pub fn alerts(mut self, alerts: Alerts) -> Self {
        self.alerts = Some(alerts);
        self
    }

    /// Also sends each alert through a channel of your own, with or without [`alerts`](Self::alerts).
    #[must_use]
    pub fn alert_channel(mut self, channel: impl AlertChannel + 'static) -> Self {
        self.alert_channels.push(Arc::new(channel));
        self
    }

    /// Provides your own classifiers.
    #[must_use]
    pub fn registry(mut self, registry: Registry) -> Self {
        self.registry = registry;
        self
    }

    /// Provides an expectation of your own, which a table names with `custom`.
    #[must_use]
    pub fn expectation(
        mut self,
        name: impl Into<String>,
        expectation: impl CustomExpectation,
    ) -> Self {
        self.custom_expectations.insert(name.into(), Arc::new(expectation));
        self
    }

    /// Adds a module, which keeps its own owner and folder.
    #[must_use]
    pub fn include(mut self, module: Module) -> Self {
        self.modules.push(module);
        self
    }

    pub(crate) fn strictness(&self, options: &Options) -> Strictness {
        self.fail_on.iter().copied().fold(options.strictness.clone(), Strictness::fail_on)
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.modules[0].folder
    }

    pub(crate) fn store_path(&self, options: &Options) -> Result<PathBuf> {
        let yaml_path = self.modules[0].yaml_path.key("store");
        let (base, path) = match &options.store {
            Some(path) => (Path::new(""), path.clone()),
            None => {
                let path =
                    expand_variables(&self.store).map_err(|error| yaml_path.locate(error))?;
                (self.folder(), path.into())
            }
        };
        if tablegate_store::internal::remote::is_url(&path) {
            return Ok(path);
        }
        if path.to_string_lossy().contains("://") {
            let error =
                Error::project("the store must be a folder, or an `s3://`, `gs://` or `az://` URL");
            return Err(if options.store.is_some() { error } else { yaml_path.locate(error) });
        }
        Ok(base.join(path))
    }
}

impl From<Module> for Project {
    fn from(module: Module) -> Self {
        Self {
            modules: vec![module],
            store: ".tablegate".into(),
            time_zone: Tz::UTC,
            masked_tags: vec!["PII".into()],
            fail_on: Vec::new(),
            alerts: None,
            alert_channels: Vec::new(),
            registry: Registry::default(),
            custom_expectations: BTreeMap::new(),
        }
    }
}
