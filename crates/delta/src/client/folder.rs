//! A table in a local folder.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use deltalake::DeltaTableBuilder;
use tablegate_core::{Error, Result};
use url::Url;

use super::{Access, LOG_FOLDER, Place, failure, plain};

pub(super) struct Folder(pub(super) PathBuf);

impl Place for Folder {
    fn names(&self) -> Result<Vec<String>> {
        let entries = match self.0.read_dir() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(plain)?,
        };
        entries.map(|it| Ok(it.map_err(plain)?.file_name().to_string_lossy().into())).collect()
    }

    fn prepare(&self) -> Result<()> {
        fs::create_dir_all(self.0.join(LOG_FOLDER)).map_err(plain)
    }

    fn access(&self) -> Result<Access> {
        let url = Url::from_directory_path(self.0.canonicalize().map_err(plain)?);
        let url = url.map_err(|()| Error::input("its path has no URL"))?;
        let builder = |url| DeltaTableBuilder::from_url(url).map_err(failure);
        let files = builder(url)?.build_storage().map_err(failure)?;
        // The log has the folder as its root, since the kernel decodes a `%` in a listed path twice.
        let root = Url::parse("file:///").map_err(plain)?;
        let log = builder(root.clone())?.with_storage_backend(files.object_store(None), root);
        let for_writer = files.root_url().clone();
        Ok(Access { files, log: log.build_storage().map_err(failure)?, for_writer })
    }

    fn open(&self, url: &Url) -> Result<File> {
        let path = url.to_file_path().ok().filter(|_| url.scheme() == "file");
        let path = path.ok_or_else(|| Error::input("it has a data file that is not local"))?;
        File::open(&path).map_err(|cause| {
            Error::input(format!("a data file cannot be opened: {cause}"))
                .with_detail(path.display())
        })
    }

    /// Their folders are synced too, up to the table's parent.
    fn sync(&self, files: &[String]) -> Result<()> {
        let folder = self.0.canonicalize().map_err(plain)?;
        let files = Vec::from_iter(files.iter().map(|file| folder.join(file)));
        let top = folder.parent().unwrap_or(&folder);
        let paths = files.iter().flat_map(|file| file.ancestors()).filter(|it| it.starts_with(top));
        let paths: BTreeSet<&Path> = paths.filter(|_| cfg!(unix)).collect();
        paths.into_iter().rev().try_for_each(|path| File::open(path)?.sync_all()).map_err(plain)
    }

    fn remove(&self, files: &[String]) -> Result<()> {
        files.iter().try_for_each(|file| fs::remove_file(self.0.join(file))).map_err(plain)
    }
}
