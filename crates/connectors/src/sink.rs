//! Replaces a file with a table.

use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::util::display::FormatOptions;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use tablegate_core::{Error, ErrorKind, Result};
use tablegate_runtime::AtomicFile;
use tablegate_store::internal::remote;

use crate::csv::write_delimited;
use crate::format::{Compression, Format, Name};
use crate::ipc::write_ipc;
use crate::json::write_json_lines;
use crate::parquet::write_parquet;
use crate::paths;

/// A value that cannot be shown is an error, not a cell that says so.
pub(crate) const STRICT: FormatOptions<'static> = FormatOptions::new().with_display_error(false);

/// A Parquet, Arrow, CSV, TSV or JSON Lines file to write a table to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileSink {
    path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    format: Option<Format>,
    #[serde(default, skip_serializing_if = "crate::settings::is_default")]
    inert_formulas: bool,
}

impl FileSink {
    /// The file at `path`, in the format and compression that its name tells.
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), format: None, inert_formulas: false }
    }

    /// Writes this format, whatever the name.
    #[must_use]
    pub fn format(mut self, format: Format) -> Self {
        self.format = Some(format);
        self
    }

    /// Puts `'` before text and names in CSV and TSV that a spreadsheet would take for a formula.
    #[must_use]
    pub fn inert_formulas(mut self, inert: bool) -> Self {
        self.inert_formulas = inert;
        self
    }

    /// The path as it was written.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Checks that the format is known. The environment is read only if the name depends on it.
    pub fn validate(&self) -> Result<()> {
        let check = || {
            paths::check(&self.path)?;
            let as_written = self.format_of(Path::new(&self.path));
            as_written.or_else(|_| self.format_of(&self.resolve(Path::new(""))?))
        };
        check().map(drop).map_err(|error| error.about(&self.path))
    }

    /// Writes the batches to a new file, syncs it, and only then puts it in the old one's place.
    ///
    /// Every error but an interruption is of kind [`ErrorKind::Delivery`].
    pub fn write(
        &self,
        base: &Path,
        schema: SchemaRef,
        batches: impl Iterator<Item = Result<RecordBatch>>,
    ) -> Result<()> {
        self.replace(base, &schema, batches).map_err(|cause| {
            if cause.kind() == ErrorKind::Interrupted {
                return cause;
            }
            let mut error =
                io_failure(cause.message()).context(format!("cannot write {}", self.path));
            if let Some(detail) = cause.detail() {
                error = error.with_detail(detail);
            }
            cause.help().into_iter().fold(error, Error::with_help)
        })
    }

    fn replace(
        &self,
        base: &Path,
        schema: &SchemaRef,
        batches: impl Iterator<Item = Result<RecordBatch>>,
    ) -> Result<()> {
        let path = self.resolve(base)?;
        let format = self.format_of(&path)?;
        if remote::is_url(&path) {
            let mut object =
                remote::bucket(&path).and_then(|it| it.create(&path)).map_err(io_failure)?;
            self.encode(&mut object, format, schema, batches)?;
            return object.sync().map_err(io_failure);
        }
        let mut staged = AtomicFile::create(&path).map_err(io_failure)?;
        self.encode(staged.file(), format, schema, batches)?;
        staged.replace().map_err(io_failure)
    }

    fn resolve(&self, base: &Path) -> Result<PathBuf> {
        if remote::is_url(base) {
            return Ok(base.join(&self.path));
        }
        crate::remote::url(&self.path)?.map_or_else(|| paths::resolve(&self.path, base), Ok)
    }

    fn encode(
        &self,
        file: &mut (impl Write + Send),
        (format, compression): (Format, Option<Compression>),
        schema: &SchemaRef,
        batches: impl Iterator<Item = Result<RecordBatch>>,
    ) -> Result<()> {
        let write_text = |out: &mut dyn Write, batches| match format.delimiter() {
            Some(delimiter) => {
                write_delimited(out, delimiter, self.inert_formulas, schema, batches)
            }
            None => write_json_lines(out, schema, batches),
        };
        match compression {
            None if format == Format::Parquet => write_parquet(file, schema, batches)?,
            None if format == Format::Arrow => write_ipc(file, schema, batches)?,
            None => write_text(file, batches)?,
            Some(Compression::Gzip) => {
                let mut encoder = GzEncoder::new(file, flate2::Compression::default());
                write_text(&mut encoder, batches)?;
                encoder.finish().map_err(io_failure)?;
            }
            Some(Compression::Zstd) => {
                let mut encoder = zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)
                    .map_err(io_failure)?;
                write_text(&mut encoder, batches)?;
                encoder.finish().map_err(io_failure)?;
            }
        }
        Ok(())
    }

    fn format_of(&self, path: &Path) -> Result<(Format, Option<Compression>)> {
        let name = Name::of(path);
        match (self.format.or(name.format), name.compression) {
            (None | Some(Format::Json | Format::Xlsx), _) | (Some(Format::Parquet | Format::Arrow), Some(_)) => {
                Err(Error::project(format!("`{}` is of no format that can be written", self.path))
                    .with_help(
                    "end the name in .parquet, .arrow, .csv, .tsv or .jsonl (the last three may be followed by .gz or .zst), or set `format`"))
            }
            (Some(format), _) if self.inert_formulas && format.delimiter().is_none() => {
                Err(Error::project(format!("`inert_formulas` does not apply to {}", format.title())))
            }
            (Some(format), compression) => Ok((format, compression)),
        }
    }
}

/// For a cause that holds no value from a table.
pub(crate) fn io_failure(cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Delivery, cause.to_string())
}

/// For a cause that may hold one.
pub(crate) fn value_failure(cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Delivery, "the rows cannot be written").with_detail(cause)
}
