//! A first project, suggested by data or carried over from a contract.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use chrono::Utc;
use serde::Serialize;
use tablegate_connectors::FileSource;
use tablegate_core::{Error, Result, Warning};
use tablegate_runtime::{AtomicFile, on_own_thread};
use tablegate_start::{Draft, import, init, writer};

use crate::Options;

const PLACEHOLDER_OWNER: &str = "owner@example.com";

/// Writes a first project file. It never replaces a file, and leaves none behind when it fails.
#[derive(Debug, Clone)]
pub struct Starter {
    file: PathBuf,
    owner: Option<String>,
    /// The keys that `init` gives every source. Its path is not used.
    reading: FileSource,
}

/// What a [`Starter`] wrote.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Started {
    /// The project's tables, in the order written.
    pub tables: Vec<StartedTable>,
    /// What was guessed, left out or not carried over exactly. The file has the same as comments.
    pub warnings: Vec<Warning>,
}

/// A table of a project that was just written.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct StartedTable {
    /// Its name.
    pub name: String,
    /// Its path, relative to the project file, or its URL.
    pub source: String,
    /// How many rows were profiled, unless it came from a contract.
    pub rows: Option<u64>,
    /// How many classifiers and expectations it has.
    pub rules: usize,
}

impl Starter {
    /// Writes to `file`, whose folder is made if need be.
    pub fn new(file: impl Into<PathBuf>) -> Self {
        Self { file: file.into(), owner: None, reading: FileSource::new("") }
    }

    /// Sets the email address of the project's owner. The default is a contract's own, or else a
    /// placeholder.
    #[must_use]
    pub fn owner(mut self, owner: impl Into<String>) -> Self {
        self.owner = Some(owner.into());
        self
    }

    /// Sets how [`init`](Self::init) reads every file, in place of its guesses. The keys are
    /// written into the project.
    ///
    /// ```
    /// # use tablegate_engine::Starter;
    /// let starter = Starter::new("tablegate.yaml").reading(|source| source.skip_footer(2));
    /// ```
    #[must_use]
    pub fn reading(mut self, set: impl FnOnce(FileSource) -> FileSource) -> Self {
        self.reading = set(self.reading);
        self
    }

    /// Profiles files, folders, globs or buckets' URLs, and writes the rules that their rows meet.
    /// It keeps to the memory limit and the threads of `options`.
    pub fn init(
        &self,
        data: impl IntoIterator<Item: Into<PathBuf>>,
        options: &Options,
    ) -> Result<Started> {
        let data: Vec<PathBuf> = data.into_iter().map(Into::into).collect();
        let now = options.now.unwrap_or_else(Utc::now);
        let clock = (now, options.today.unwrap_or(now.date_naive()));
        self.write(|folder| init::draft(&data, &self.reading, folder, &options.resources, clock))
    }

    /// Carries over an ODCS v3 contract, a dbt `schema.yml` or a dbt `manifest.json`. It reads no data.
    pub fn import(&self, contract: impl AsRef<Path>) -> Result<Started> {
        let contract = contract.as_ref();
        self.write(|folder| import::draft(contract, folder))
    }

    fn write(&self, draft: impl FnOnce(&Path) -> Result<Draft> + Send) -> Result<Started> {
        self.owner.as_deref().map(tablegate_metaflags::validate_owner).transpose()?;
        if self.file.symlink_metadata().is_ok() {
            return Err(self.unwritable(&io::ErrorKind::AlreadyExists.into()));
        }
        let failed = |error| self.unwritable(&error);
        let file = std::path::absolute(&self.file).map_err(failed)?;
        let folder = file.parent().unwrap_or(&file);
        std::fs::create_dir_all(folder).map_err(failed)?;

        let mut draft = on_own_thread(|| draft(folder))?;
        let owner = self.owner.clone().or(draft.owner.take()).unwrap_or_else(|| {
            draft.warn(format!("`owner` is the placeholder {PLACEHOLDER_OWNER}; put yours there"));
            PLACEHOLDER_OWNER.into()
        });
        let create = || {
            let mut staged = AtomicFile::create(&file)?;
            staged.file().write_all(writer::project(&draft, &owner).as_bytes())?;
            staged.publish_new()
        };
        create().map_err(failed)?;
        let tables = draft.tables.iter().map(|table| StartedTable {
            name: table.name.clone(),
            source: table.path().to_owned(),
            rows: table.rows,
            rules: table.rule_count(),
        });
        let tables = tables.collect();
        Ok(Started { tables, warnings: draft.warnings })
    }

    fn unwritable(&self, cause: &io::Error) -> Error {
        let file = self.file.display();
        if cause.kind() == io::ErrorKind::AlreadyExists && self.file.symlink_metadata().is_ok() {
            return Error::project(format!("{file} exists already, and is left as it is"))
                .with_help("move it away, or name another file with `--project`");
        }
        Error::store(format!("cannot write {file}: {cause}"))
    }
}
