//! Opens a database, once for all the tables that use it at one time.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use adbc_core::Driver;
use adbc_driver_manager::ManagedDatabase;
use parking_lot::Mutex;
use tablegate_core::{Error, Result, expand_variables};

use super::driver;
use super::secrets::Secrets;
use super::session::Session;
use crate::Database;

/// DuckDB lets a process open a file only once.
static OPEN: Mutex<Vec<(Settings, Weak<Opened>)>> = Mutex::new(Vec::new());

/// A database's settings, with their variables and paths resolved.
#[derive(Clone, PartialEq)]
pub(super) struct Settings {
    driver: String,
    entrypoint: Option<String>,
    /// The URI is among them.
    options: BTreeMap<String, String>,
    /// The database, if it is a local file.
    file: Option<PathBuf>,
}

impl Settings {
    pub(super) fn of(database: &Database, base: &Path) -> Result<Self> {
        let uri = database.uri.iter().map(|uri| ("uri", uri));
        let options = database.options.iter().map(|(key, value)| (key.as_str(), value)).chain(uri);
        let options = options.map(|(key, value)| Ok((key.to_owned(), expand_variables(&value.0)?)));
        let mut options: BTreeMap<_, _> = options.collect::<Result<_>>()?;
        let mut driver = expand_variables(&database.driver)?;
        if driver::is_path(&driver) {
            driver = Path::new(".").join(base).join(driver).to_string_lossy().into();
        }
        let name = driver::file_name(&driver);
        let mut file = None;
        if name.contains("sqlite") || name.contains("duckdb") {
            // With no file, they would take the rows into memory and lose them.
            let uri = options.get_mut("uri").filter(|uri| {
                !uri.is_empty() && !uri.contains(":memory:") && !uri.contains("mode=memory")
            });
            let uri = uri.ok_or_else(|| Error::project("`uri` must name the database's file"))?;
            if !["file:", "md:", "duckdb:"].iter().any(|it| uri.starts_with(it))
                && !uri.contains("://")
            {
                let path = base.join(&*uri);
                *uri = file.insert(path.canonicalize().unwrap_or(path)).to_string_lossy().into();
            }
        }
        Ok(Self { driver, entrypoint: database.entrypoint.clone(), options, file })
    }

    /// For reading, which must not create a file.
    pub(super) fn open_existing(self) -> Result<Arc<Opened>> {
        match self.file.as_ref().filter(|file| !file.exists()) {
            Some(file) => Err(Error::input(format!("there is no database at {}", file.display()))),
            None => self.open(),
        }
    }

    pub(super) fn open(self) -> Result<Arc<Opened>> {
        let mut open = OPEN.lock();
        open.retain(|(_, opened)| opened.strong_count() > 0);
        if let Some(opened) = open.iter().find(|it| it.0 == self).and_then(|it| it.1.upgrade()) {
            return Ok(opened);
        }
        let mut driver = driver::load(&self.driver, self.entrypoint.as_deref())?;
        let others = self.options.iter().filter(|(key, _)| *key != "uri");
        let uri = self.options.get("uri").map_or("", String::as_str);
        let secrets = Secrets::of(uri, others.map(|(_, value)| value.as_str()));
        let options =
            self.options.iter().map(|(key, value)| (key.as_str().into(), value.as_str().into()));
        let database =
            driver.new_database_with_opts(options).map_err(|cause| refusal(&secrets, cause))?;
        let opened = Arc::new(Opened { database, secrets });
        open.push((self, Arc::downgrade(&opened)));
        Ok(opened)
    }
}

fn refusal(secrets: &Secrets, cause: adbc_core::error::Error) -> Error {
    Error::input(format!("the connection failed: {}", secrets.hidden(cause.message.trim())))
}

pub(super) struct Opened {
    database: ManagedDatabase,
    secrets: Secrets,
}

impl Opened {
    pub(super) fn session(self: &Arc<Self>) -> Result<Session> {
        let connection = adbc_core::Database::new_connection(&self.database);
        Session::new(self.clone(), connection.map_err(|cause| refusal(&self.secrets, cause))?)
    }

    /// The driver's words may quote a value from a table, so they are the detail.
    pub(super) fn failure(&self, cause: impl Display) -> Error {
        Error::input("the database failed")
            .with_detail(self.secrets.hidden(cause.to_string().trim()))
    }
}
