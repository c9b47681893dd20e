//! What binding needs besides a schema.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use chrono_tz::Tz;
use tablegate_core::{Error, Result};

use crate::CustomClassifier;

/// The custom classifiers that rules may name, and the project's time zone.
#[derive(Clone, Default)]
pub struct Registry {
    classifiers: BTreeMap<String, Arc<dyn CustomClassifier>>,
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
        self.classifiers.get(name).map(AsRef::as_ref).ok_or_else(|| {
            Error::project(format!("no custom classifier `{name}` is registered"))
                .with_help("a program that embeds Tablegate registers its own classifiers")
                .with_nearest(name, self.classifiers.keys().map(String::as_str))
        })
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registry")
            .field("classifiers", &self.classifiers.keys())
            .field("time_zone", &self.time_zone())
            .finish()
    }
}
