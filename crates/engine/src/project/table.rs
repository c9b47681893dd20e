use datafusion::arrow::datatypes::DataType;
use schemars::JsonSchema;
use serde::Deserialize;
use tablegate_classifiers::Classifier;
use tablegate_connectors::FileSource;
use tablegate_core::Mode;
use tablegate_expectations::Expectation;
use tablegate_metaflags::Flags;
use tablegate_operators::Operator;
use tablegate_yaml::YamlPath;

use super::{Batching, Extractor, Input, SharedPublisher, Source, StreamPublisher, flag_builders};

/// A table, where its rows come from, and its checks.
#[derive(Debug, Clone)]
pub struct Table {
    pub(crate) name: String,
    pub(crate) origin: Origin,
    pub(crate) flags: Flags,
    pub(crate) mode: Option<Mode>,
    pub(crate) incremental: Option<String>,
    pub(crate) replace_by: Vec<String>,
    pub(crate) on_schema_change: Option<OnSchemaChange>,
    pub(crate) on_rejected: Option<OnRejected>,
    pub(crate) batching: Option<Batching>,
    pub(crate) columns: Vec<Column>,
    pub(crate) classifiers: Vec<(Classifier, YamlPath)>,
    pub(crate) operators: Vec<(Operator, YamlPath)>,
    pub(crate) expectations: Vec<(Expectation, YamlPath)>,
    /// Some of its declaration could not be read, so what is left may look wrong when it is not.
    pub(crate) incomplete: bool,
    pub(crate) yaml_path: YamlPath,
}

#[derive(Debug, Clone)]
pub(crate) enum Origin {
    Source(Input),
    External(Input),
    Folder(Box<FileSource>),
    Publisher(SharedPublisher),
    Sql(String),
    Features {
        key: String,
        extractors: Vec<Extractor>,
    },
    /// An operator or a Rust function writes it, or it is a tombstone.
    Elsewhere,
}

impl Origin {
    pub(crate) fn files(&self) -> Option<&FileSource> {
        match self {
            Self::Source(Input::Files(files))
            | Self::External(Input::Files(files))
            | Self::Folder(files) => Some(files),
            _ => None,
        }
    }
}

/// What a run does when the new rows of an appended table lack one of its columns.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OnSchemaChange {
    /// It stops.
    #[default]
    Fail,
    /// It takes them with nulls there.
    Allow,
}

/// What becomes of a committed row when a filter removes the row that was to replace it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OnRejected {
    /// It goes, so that the table shows no value that is known to be out of date.
    #[default]
    RemoveOld,
    /// It stays until a row with its key passes.
    KeepOld,
}

impl Table {
    /// Rows that are copied into the store.
    pub fn source(name: impl Into<String>, source: impl Into<Source>) -> Self {
        Self::with_origin(name, Origin::Source(source.into().0))
    }

    /// Rows that are read and checked in place.
    pub fn external(name: impl Into<String>, source: impl Into<Source>) -> Self {
        Self::with_origin(name, Origin::External(source.into().0))
    }

    /// The files of a watched folder, each appended once it is whole.
    pub fn stream(name: impl Into<String>, folder: FileSource) -> Self {
        Self::with_origin(name, Origin::Folder(folder.into()))
    }

    /// The rows of a stream publisher, appended by [`Project::stream`](crate::Project::stream).
    /// A plain run or check takes the rows that the publisher has ready.
    pub fn stream_from(name: impl Into<String>, publisher: impl StreamPublisher) -> Self {
        Self::with_origin(name, Origin::Publisher(SharedPublisher::new(publisher)))
    }

    /// The result of a query, in DataFusion's dialect, over the project's other tables.
    pub fn sql(name: impl Into<String>, query: impl Into<String>) -> Self {
        Self::with_origin(name, Origin::Sql(query.into()))
    }

    /// Flags, columns and expectations for a table that an operator or a Rust function writes; or,
    /// once [`deleted`](Self::deleted), a tombstone.
    pub fn named(name: impl Into<String>) -> Self {
        Self::with_origin(name, Origin::Elsewhere)
    }

    pub(super) fn with_origin(name: impl Into<String>, origin: Origin) -> Self {
        Self {
            name: name.into(),
            origin,
            flags: Flags::default(),
            mode: None,
            incremental: None,
            replace_by: Vec::new(),
            on_schema_change: None,
            on_rejected: None,
            batching: None,
            columns: Vec::new(),
            classifiers: Vec::new(),
            operators: Vec::new(),
            expectations: Vec::new(),
            incomplete: false,
            yaml_path: YamlPath::default(),
        }
    }

    /// Sets whether a run replaces its rows or appends to them.
    #[must_use]
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode: Some(mode), ..self }
    }

    /// Shows its appending query only the rows of this input that it has not consumed.
    #[must_use]
    pub fn incremental(self, input: impl Into<String>) -> Self {
        Self { incremental: Some(input.into()), ..self }
    }

    /// Makes its appended rows replace the committed ones that have the same values in these columns.
    #[must_use]
    pub fn replace_by(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { replace_by: super::function::names(columns), ..self }
    }

    /// Sets what happens when its appended rows lack a committed column.
    #[must_use]
    pub fn on_schema_change(self, action: OnSchemaChange) -> Self {
        Self { on_schema_change: Some(action), ..self }
    }

    /// Sets what becomes of a committed row when its update under `replace_by` is rejected.
    #[must_use]
    pub fn on_rejected(self, action: OnRejected) -> Self {
        Self { on_rejected: Some(action), ..self }
    }

    /// Sets when its stream commits.
    #[must_use]
    pub fn batch(self, batching: Batching) -> Self {
        Self { batching: Some(batching), ..self }
    }

    /// Gives a column flags or a type.
    #[must_use]
    pub fn column(mut self, column: Column) -> Self {
        self.columns.push(column);
        self
    }

    /// Adds a rule that judges each row.
    #[must_use]
    pub fn classifier(mut self, classifier: impl Into<Classifier>) -> Self {
        self.classifiers.push((classifier.into(), YamlPath::default()));
        self
    }

    /// Adds something to do with the verdicts.
    #[must_use]
    pub fn operator(mut self, operator: impl Into<Operator>) -> Self {
        self.operators.push((operator.into(), YamlPath::default()));
        self
    }

    /// Adds a check on the table as a whole.
    #[must_use]
    pub fn expect(mut self, expectation: impl Into<Expectation>) -> Self {
        self.expectations.push((expectation.into(), YamlPath::default()));
        self
    }
}
flag_builders!(Table, flags);

/// What a project says about one column.
#[derive(Debug, Clone)]
pub struct Column {
    pub(crate) name: String,
    pub(crate) data_type: Option<DataType>,
    pub(crate) id: Option<u64>,
    pub(crate) is_optional: bool,
    pub(crate) flags: Flags,
    pub(crate) yaml_path: YamlPath,
}

impl Column {
    /// The column of this name. It is an error if the table has none.
    pub fn new(name: impl Into<String>) -> Self {
        let name = name.into();
        Self {
            name,
            data_type: None,
            id: None,
            is_optional: false,
            flags: Flags::default(),
            yaml_path: YamlPath::default(),
        }
    }

    /// Declares its type.
    #[must_use]
    pub fn data_type(mut self, data_type: DataType) -> Self {
        self.data_type = Some(data_type);
        self
    }

    /// Allows the table to lack this column. Its type and flags apply whenever it is there.
    #[must_use]
    pub fn optional(mut self) -> Self {
        self.is_optional = true;
        self
    }
}
flag_builders!(Column, flags);
