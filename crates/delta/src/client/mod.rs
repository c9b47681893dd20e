//! Delta Lake tables in folders and buckets.

mod bucket;
mod commit;
mod folder;
mod layout;
mod position;
mod read;
mod types;
mod write;

use std::fmt::Display;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use deltalake::logstore::LogStoreRef;
use tablegate_cloud::ObjectUrl;
use tablegate_connector_api::{Runtime, paths};
use tablegate_core::{Error, Result, expand_variables};
use url::Url;

use self::bucket::Prefix;
use self::folder::Folder;
pub(crate) use self::read::open;
pub(crate) use self::write::deliver;

const LOG_FOLDER: &str = "_delta_log";
const UTC: &str = "UTC";

/// The library blocks on its own tasks, so they need a thread.
fn runtime() -> Result<Runtime> {
    Runtime::with_worker()
}

/// Where a table is kept: all that differs between a disk and a bucket.
trait Place: Send + Sync {
    /// The names of the files and folders at its top.
    fn names(&self) -> Result<Vec<String>>;
    /// Makes it ready for a writer, and marks it as a table's.
    fn prepare(&self) -> Result<()>;
    fn access(&self) -> Result<Access>;
    /// A data file, to be read at any offset.
    fn open(&self, url: &Url) -> Result<File>;
    /// Makes files durable, which the library never does.
    fn sync(&self, files: &[String]) -> Result<()>;
    fn remove(&self, files: &[String]) -> Result<()>;
}

/// The library's ways into a table.
struct Access {
    /// For data files and deletion vectors, whose paths may be absolute.
    files: LogStoreRef,
    log: LogStoreRef,
    /// What the writer of data files takes for the table's URL.
    for_writer: Url,
}

/// Checks a path as a project file has it, with no look at the environment.
pub(crate) fn check(written: &str) -> Result<()> {
    match ObjectUrl::parse(written.as_ref()) {
        Some(url) => url.check(),
        None => paths::local(written).map(drop),
    }
}

fn place(written: &str, base: &Path) -> Result<Arc<dyn Place>> {
    Ok(match ObjectUrl::parse(expand_variables(written)?.as_ref()) {
        Some(url) => Arc::new(Prefix::connect(url)?),
        None => Arc::new(Folder(paths::resolve(written, base)?)),
    })
}

/// The library's words may quote a value, such as a partition's. A backtrace may follow them.
fn failure(cause: impl Display) -> Error {
    Error::input("Delta Lake failed").with_detail(cause.to_string().lines().next().unwrap_or(""))
}

/// For a cause that holds no value from a table.
fn plain(cause: impl Display) -> Error {
    Error::input(cause.to_string())
}
