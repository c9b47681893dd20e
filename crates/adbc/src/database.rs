//! Which driver to load, and what to tell it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use parking_lot::Mutex;
use serde::Deserialize;

use crate::{Sink, Source};

pub(crate) type Options = BTreeMap<String, Secret>;

/// A setting as it was written, which may hold a password.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(transparent)]
pub(crate) struct Secret(pub(crate) String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// A database and its driver. In each of its settings, `${VAR}` reads the environment.
#[derive(Debug, Clone, PartialEq)]
pub struct Database {
    pub(crate) driver: String,
    pub(crate) entrypoint: Option<String>,
    pub(crate) uri: Option<Secret>,
    pub(crate) options: Options,
}

impl Database {
    /// `driver` is the name of an installed one, or the path of its library or manifest.
    pub fn new(driver: impl Into<String>) -> Self {
        Self { driver: driver.into(), entrypoint: None, uri: None, options: Options::new() }
    }

    /// Names the function that starts the driver, if its name is unusual.
    #[must_use]
    pub fn entrypoint(self, name: impl Into<String>) -> Self {
        Self { entrypoint: Some(name.into()), ..self }
    }

    /// Names the database, as its driver does.
    #[must_use]
    pub fn uri(self, uri: impl Into<String>) -> Self {
        Self { uri: Some(Secret(uri.into())), ..self }
    }

    /// Sets one of the driver's options for a database, such as `username`.
    #[must_use]
    pub fn option(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.options.insert(key.into(), Secret(value.into()));
        self
    }

    /// A table or a view, named as in SQL: `orders`, `shop.orders` or `"Sales"."Order lines"`.
    pub fn table(&self, name: impl Into<String>) -> Source {
        Source::new(self, Some(name.into()), None)
    }

    /// The result of one `SELECT`, in the database's own dialect.
    pub fn query(&self, sql: impl Into<String>) -> Source {
        Source::new(self, None, Some(sql.into()))
    }

    /// Replaces the rows of a table, named as in SQL, and creates it if need be.
    pub fn to_table(&self, name: impl Into<String>) -> Sink {
        Sink::new(self, name.into())
    }
}

pub(crate) static PYTHON_PACKAGES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Lets this process find by name the drivers that pip has installed in these folders. The packages
/// of an active virtual environment are searched anyway.
pub fn search_python_packages(folders: impl IntoIterator<Item: Into<PathBuf>>) {
    PYTHON_PACKAGES.lock().extend(folders.into_iter().map(Into::into));
}
