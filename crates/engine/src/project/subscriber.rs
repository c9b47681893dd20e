use std::fmt;
use std::sync::Arc;

use tablegate_connector_api::SinkConnector;
use tablegate_connectors::FileSink;
use tablegate_metaflags::Flags;
use tablegate_yaml::YamlPath;

use super::function::names;
use super::{FunctionError, Inputs, Sink, flag_builders};

type Body = dyn Fn(&Inputs) -> Result<(), FunctionError> + Send + Sync;

/// Sends committed tables out. It runs only after a commit, and so takes no checks.
#[derive(Debug, Clone)]
pub struct Subscriber {
    pub(crate) name: String,
    pub(crate) tables: Vec<String>,
    pub(crate) destination: Destination,
    pub(crate) flags: Flags,
    pub(crate) yaml_path: YamlPath,
}

#[derive(Clone)]
pub(crate) enum Destination {
    File(FileSink),
    System(Arc<dyn SinkConnector>),
    Function(Arc<Body>),
}

impl fmt::Debug for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(sink) => sink.fmt(f),
            Self::System(sink) => sink.fmt(f),
            Self::Function(_) => f.write_str("Function"),
        }
    }
}

impl Subscriber {
    /// Sends a table to a file or to another system.
    pub fn to(name: impl Into<String>, table: impl Into<String>, sink: impl Into<Sink>) -> Self {
        Self::with(name.into(), vec![table.into()], sink.into().0)
    }

    /// Calls `body` with `tables`, all of one version, after each run that passes and covers one of
    /// them, also if that run had nothing new. With no tables, it is called after every run that passes.
    pub fn new(
        name: impl Into<String>,
        tables: impl IntoIterator<Item = impl Into<String>>,
        body: impl Fn(&Inputs) -> Result<(), FunctionError> + Send + Sync + 'static,
    ) -> Self {
        Self::with(name.into(), names(tables), Destination::Function(Arc::new(body)))
    }

    /// Whether it keeps a position in its destination.
    pub(crate) fn appends(&self) -> bool {
        matches!(&self.destination, Destination::System(sink) if sink.appends())
    }

    fn with(name: String, tables: Vec<String>, destination: Destination) -> Self {
        Self { name, tables, destination, flags: Flags::default(), yaml_path: YamlPath::default() }
    }
}
flag_builders!(Subscriber, flags);
