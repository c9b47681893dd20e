//! Delta Lake tables in local folders.

mod commit;
mod layout;
mod position;
mod read;
mod types;
mod write;

use std::fmt::Display;
use std::path::Path;

use deltalake::DeltaTableBuilder;
use deltalake::logstore::LogStoreRef;
use tablegate_connector_api::Runtime;
use tablegate_core::{Error, Result};
use url::Url;

pub(crate) use self::read::open;
pub(crate) use self::write::deliver;

const LOG_FOLDER: &str = "_delta_log";
const UTC: &str = "UTC";

/// The library blocks on its own tasks, so they need a thread.
fn runtime() -> Result<Runtime> {
    Runtime::with_worker()
}

/// The library's ways into the table in a folder.
struct Access {
    /// At the folder's own URL, for data files and deletion vectors, whose paths may be absolute.
    files: LogStoreRef,
    /// With the folder as the root, for the log: the kernel decodes a `%` in a listed path twice.
    log: LogStoreRef,
}

impl Access {
    fn new(folder: &Path) -> Result<Self> {
        let url = Url::from_directory_path(folder.canonicalize().map_err(plain)?);
        let url = url.map_err(|()| Error::input("its path has no URL"))?;
        let root = Url::parse("file:///").map_err(plain)?;
        let builder = |url| DeltaTableBuilder::from_url(url).map_err(failure);
        let files = builder(url)?.build_storage().map_err(failure)?;
        let log = builder(root.clone())?.with_storage_backend(files.object_store(None), root);
        Ok(Self { files, log: log.build_storage().map_err(failure)? })
    }
}

/// The library's words may quote a value, such as a partition's. A backtrace may follow them.
fn failure(cause: impl Display) -> Error {
    Error::input("Delta Lake failed").with_detail(cause.to_string().lines().next().unwrap_or(""))
}

/// For a cause that holds no value from a table.
fn plain(cause: impl Display) -> Error {
    Error::input(cause.to_string())
}
