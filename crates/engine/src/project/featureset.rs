use tablegate_classifiers::Classifier;
use tablegate_expectations::Expectation;
use tablegate_metaflags::Flags;
use tablegate_operators::Operator;
use tablegate_yaml::YamlPath;

use super::{Column, Origin, Table, flag_builders};

/// A table of features for one key: the full join of its extractors on that key.
#[derive(Debug, Clone)]
pub struct Featureset(pub(super) Table);

impl Featureset {
    /// A featureset whose rows the feature `key` identifies.
    pub fn new(name: impl Into<String>, key: impl Into<String>) -> Self {
        Self(Table::with_origin(name, Origin::Features { key: key.into(), extractors: Vec::new() }))
    }

    /// Adds a feature. The key is one too.
    #[must_use]
    pub fn feature(self, feature: Feature) -> Self {
        Self(self.0.column(feature.0))
    }

    /// Adds a query that computes some of the features.
    #[must_use]
    pub fn extractor(mut self, extractor: Extractor) -> Self {
        if let Origin::Features { extractors, .. } = &mut self.0.origin {
            extractors.push(extractor);
        }
        self
    }

    /// Adds a rule that judges each row.
    #[must_use]
    pub fn classifier(self, classifier: impl Into<Classifier>) -> Self {
        Self(self.0.classifier(classifier))
    }

    /// Adds something to do with the verdicts.
    #[must_use]
    pub fn operator(self, operator: impl Into<Operator>) -> Self {
        Self(self.0.operator(operator))
    }

    /// Adds a check on the featureset as a whole.
    #[must_use]
    pub fn expect(self, expectation: impl Into<Expectation>) -> Self {
        Self(self.0.expect(expectation))
    }
}
flag_builders!(Featureset, 0.flags);

/// A column of a featureset.
#[derive(Debug, Clone)]
pub struct Feature(Column);

impl Feature {
    /// The feature that an extractor returns under this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self(Column::new(name))
    }

    /// Gives it an id, unique in its featureset, that follows it through a rename.
    #[must_use]
    pub fn id(mut self, id: u64) -> Self {
        self.0.id = Some(id);
        self
    }
}
flag_builders!(Feature, 0.flags);

/// A query that returns a featureset's key, each value once, and some of its features.
#[derive(Debug, Clone)]
pub struct Extractor {
    pub(crate) name: String,
    pub(crate) sql: String,
    pub(crate) flags: Flags,
    pub(crate) yaml_path: YamlPath,
}

impl Extractor {
    /// An extractor whose query reads tables and other featuresets.
    pub fn new(name: impl Into<String>, sql: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            sql: sql.into(),
            flags: Flags::default(),
            yaml_path: YamlPath::default(),
        }
    }
}
flag_builders!(Extractor, flags);
