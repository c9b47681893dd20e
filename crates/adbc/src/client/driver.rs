//! From a driver's name or path to its library.

use std::path::{Path, PathBuf};

use adbc_core::LOAD_FLAG_DEFAULT;
use adbc_core::options::AdbcVersion;
use adbc_driver_manager::ManagedDriver;
use glob::Pattern;
use tablegate_core::{Error, Result};

use crate::database::PYTHON_PACKAGES;

/// A driver's name, or the name of its file. It tells SQLite and DuckDB before they are opened.
pub(super) fn file_name(driver: &str) -> String {
    Path::new(driver).file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(super) fn is_path(driver: &str) -> bool {
    driver.contains(['/', '\\', '.'])
}

pub(super) fn load(driver: &str, entrypoint: Option<&str>) -> Result<ManagedDriver> {
    let is_duckdb = file_name(driver).contains("duckdb");
    let entrypoint = entrypoint.or(is_duckdb.then_some("duckdb_adbc_init")).map(str::as_bytes);
    let load = |place: &Path| {
        let load = |version| {
            ManagedDriver::load_from_name(place, entrypoint, version, LOAD_FLAG_DEFAULT, None)
        };
        load(AdbcVersion::V110).or_else(|error| load(AdbcVersion::V100).or(Err(error)))
    };
    let loaded = load(driver.as_ref());
    let loaded =
        loaded.or_else(|error| installed_by_pip(driver).map_or(Err(error), |it| load(&it)));
    loaded.map_err(|cause| {
        let name = if is_path(driver) { "NAME" } else { driver };
        let by_pip = match is_duckdb {
            true => "`pip install duckdb` if Tablegate itself came from pip".to_owned(),
            false => format!("`pip install adbc-driver-{name}` if it has such a package"),
        };
        Error::input(format!(
            "the ADBC driver `{driver}` cannot be loaded: {}",
            cause.message.trim()
        ))
        .with_help(format!(
            "install it with `dbc install {name}`, or with {by_pip}, or give the path of its \
                 library as `driver`"
        ))
    })
}

/// pip's packages have no manifest by which the driver manager could find them.
fn installed_by_pip(name: &str) -> Option<PathBuf> {
    let literal = |path: &Path| Pattern::escape(&path.to_string_lossy());
    let mut folders = Vec::from_iter(PYTHON_PACKAGES.lock().iter().map(|it| literal(it)));
    if let Some(active) = std::env::var_os("VIRTUAL_ENV") {
        let inside = ["lib/python*/site-packages", "Lib/site-packages"];
        folders.extend(inside.map(|it| format!("{}/{it}", literal(active.as_ref()))));
    }
    let library = match Pattern::escape(name).as_str() {
        "duckdb" => "_duckdb.*".to_owned(),
        name => format!("adbc_driver_{name}/libadbc_driver_{name}.*"),
    };
    folders.iter().find_map(|folder| glob::glob(&format!("{folder}/{library}")).ok()?.next()?.ok())
}
