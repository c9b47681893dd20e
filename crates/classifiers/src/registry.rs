//! What binding needs besides a schema.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use chrono_tz::Tz;
use tablegate_core::{Error, Result};

use crate::{CustomClassifier, RowClassifier};

/// The custom classifiers that rules may name, and the project's time zone.
#[derive(Clone, Default)]
pub struct Registry {
    classifiers: BTreeMap<String, Arc<dyn CustomClassifier>>,
    row_classifiers: BTreeMap<String, Arc<dyn RowClassifier>>,
    time_zone: Option<Tz>,
}

impl Registry {
    /// Adds a classifier, in place of any other of this name.
    pub fn register(
        &mut self,
        name: impl Into<String>,
        classifier: impl CustomClassifier + 'static,
    ) -> &mut Self {
        self.classifiers.insert(name.into(), Arc::new(classifier));
        self
    }

    /// Adds a row classifier, in place of any other of this name. A project registers `satisfies`.
    pub fn register_row(
        &mut self,
        name: impl Into<String>,
        classifier: impl RowClassifier + 'static,
    ) -> &mut Self {
        self.row_classifiers.insert(name.into(), Arc::new(classifier));
        self
    }

    /// Sets the zone of every date and timestamp that has none, in a column or in a literal.
    ///
    /// Until it is set, such a literal takes its column's zone, and such a column is in UTC.
    pub fn set_time_zone(&mut self, time_zone: Tz) -> &mut Self {
        self.time_zone = Some(time_zone);
        self
    }

    pub(crate) fn time_zone(&self) -> Option<Tz> {
        self.time_zone
    }

    pub(crate) fn get(&self, name: &str) -> Result<&dyn CustomClassifier> {
        find("custom classifier", &self.classifiers, name)
    }

    pub(crate) fn get_row(&self, name: &str) -> Result<&dyn RowClassifier> {
        find("row classifier", &self.row_classifiers, name)
    }
}

fn find<'a, T: ?Sized>(what: &str, all: &'a BTreeMap<String, Arc<T>>, name: &str) -> Result<&'a T> {
    all.get(name).map(AsRef::as_ref).ok_or_else(|| {
        Error::project(format!("no {what} `{name}` is registered"))
            .with_help("a program that embeds Tablegate registers its own classifiers")
            .with_nearest(name, all.keys().map(String::as_str))
    })
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registry")
            .field("classifiers", &self.classifiers.keys())
            .field("row_classifiers", &self.row_classifiers.keys())
            .field("time_zone", &self.time_zone())
            .finish()
    }
}
