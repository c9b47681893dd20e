//! Where a table's files are and how to read them, as data.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::DataType;
use serde::de::value::MapAccessDeserializer;
use serde::{Deserialize, Deserializer, Serialize, de};
use tablegate_core::names::fold;
use tablegate_core::{Code, Error, Result, Threshold, Warning};
use tablegate_runtime::parallel::Allowance;

use crate::csv::{CsvTable, Sizes};
use crate::extras::Extras;
use crate::file::{InputFile, SourceFile, first_of, unreadable};
use crate::format::{Format, Name};
use crate::ipc::IpcTable;
use crate::json::JsonTable;
use crate::on_bad::OnBadFile;
use crate::parquet::ParquetTable;
use crate::settings::{HeaderSetting, KEYS, OnChangedFile, Settings};
use crate::table::{Body, FileTable};
use crate::text::TextFile;
use crate::{detect, paths, stdin, xlsx};

/// The files of one table: a path, a glob, a folder, a `file://`, `s3://`, `gs://` or `az://`
/// URL, or `-` for standard input.
///
/// It deserialises from the path alone, or from a map of `path` and keys named as its builders are.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(transparent)]
pub struct FileSource(Settings);

impl FileSource {
    /// The files at `path`, in the format that their names tell.
    pub fn new(path: impl Into<String>) -> Self {
        Self(Settings { path: path.into(), ..Settings::default() })
    }

    /// The file in `dir` that is named `table` and a format's ending, or the folder of that name.
    pub fn find(dir: &Path, table: &str) -> Result<Option<Self>> {
        let absolute = std::path::absolute(Path::new(".").join(dir))
            .map_err(|error| unreadable(dir.display(), &error))?;
        let mut found = paths::entries(&absolute)?;
        found.retain(|path| {
            let name = Name::of(path);
            name.stem == table && name.format.is_some()
                || path.file_name() == Some(table.as_ref()) && path.is_dir()
        });
        if found.iter().any(|path| !is_arrow(path)) {
            found.retain(|path| !is_arrow(path));
        }
        let shown =
            |path: &Path| dir.join(path.file_name().unwrap_or_default()).display().to_string();
        match &found[..] {
            [] => Ok(None),
            [one] => {
                Ok(Some(Self(Settings { found: Some(one.clone()), ..Self::new(shown(one)).0 })))
            }
            [a, b, ..] => {
                let (a, b) = (shown(a), shown(b));
                Err(Error::project(format!("both {a} and {b} could be the table `{table}`"))
                    .with_help("move one of them away")
                    .about(table))
            }
        }
    }

    /// Reads the files in this format, whatever their names.
    #[must_use]
    pub fn format(mut self, format: Format) -> Self {
        self.0.format = Some(format);
        self
    }

    /// Sets the ASCII character between cells.
    #[must_use]
    pub fn delimiter(mut self, delimiter: impl Into<String>) -> Self {
        self.0.delimiter = Some(delimiter.into());
        self
    }

    /// Sets the spellings of null other than an empty cell.
    #[must_use]
    pub fn null_values(mut self, values: impl IntoIterator<Item: Into<String>>) -> Self {
        self.0.null_values = values.into_iter().map(Into::into).collect();
        self
    }

    /// Sets the encoding of text that has no byte order mark, such as `windows-1252`.
    #[must_use]
    pub fn encoding(mut self, label: impl Into<String>) -> Self {
        self.0.encoding = Some(label.into());
        self
    }

    /// Sets how many lines, or rows of a sheet, are above the header.
    #[must_use]
    pub fn skip_rows(mut self, lines: u64) -> Self {
        self.0.skip_rows = Some(lines);
        self
    }

    /// Sets the character around a cell that holds a delimiter, or `none` if quotes are plain text.
    #[must_use]
    pub fn quote(mut self, quote: impl Into<String>) -> Self {
        self.0.quote = Some(quote.into());
        self
    }

    /// Sets the character that makes plain text of a quote inside quotes, such as a backslash.
    #[must_use]
    pub fn escape(mut self, escape: impl Into<String>) -> Self {
        self.0.escape = Some(escape.into());
        self
    }

    /// Says whether the files have a header. With none, the columns are `column_1`, `column_2` and
    /// so on.
    #[must_use]
    pub fn header(mut self, is_present: bool) -> Self {
        self.0.header = Some(HeaderSetting::IsPresent(is_present));
        self
    }

    /// Names the columns of files that have no header, as a list under the key `header` does. A
    /// first line that holds just these names is passed over.
    #[must_use]
    pub fn header_names(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.0.header = Some(HeaderSetting::Names(names.into_iter().map(Into::into).collect()));
        self
    }

    /// Sets how many rows the header has. A column's name is its cells, joined by spaces.
    #[must_use]
    pub fn header_rows(mut self, rows: u64) -> Self {
        self.0.header_rows = Some(rows);
        self
    }

    /// Sets how many lines, or rows of a sheet, are below the last record.
    #[must_use]
    pub fn skip_footer(mut self, lines: u64) -> Self {
        self.0.skip_footer = Some(lines);
        self
    }

    /// Sets where the list of records is in a JSON document, such as `features` or `data.items`.
    /// `.` says that the document itself is the record.
    #[must_use]
    pub fn records(mut self, path: impl Into<String>) -> Self {
        self.0.records = Some(path.into());
        self
    }

    /// Sets what comes before a number's fraction: `.` or `,`.
    #[must_use]
    pub fn decimal(mut self, mark: impl Into<String>) -> Self {
        self.0.decimal = Some(mark.into());
        self
    }

    /// Sets the `strftime` pattern of dates that are not ISO 8601, such as `%d/%m/%Y`.
    #[must_use]
    pub fn date_format(mut self, pattern: impl Into<String>) -> Self {
        self.0.date_format = Some(pattern.into());
        self
    }

    /// Names the sheet of a workbook.
    #[must_use]
    pub fn sheet(mut self, name: impl Into<String>) -> Self {
        self.0.sheet = Some(name.into());
        self
    }

    /// Sets records that cannot be read aside in this table, and reads the rest.
    #[must_use]
    pub fn on_bad_record(mut self, to_table: impl Into<String>) -> Self {
        self.0.on_bad_record.to_table = Some(to_table.into());
        self
    }

    /// Fails the run once the records that [are set aside](Self::on_bad_record) reach this.
    #[must_use]
    pub fn fail_on_bad_records(mut self, threshold: impl Into<Threshold>) -> Self {
        self.0.on_bad_record.threshold = Some(threshold.into());
        self
    }

    /// Lists files that cannot be appended in this table, and takes the rest.
    #[must_use]
    pub fn on_bad_file(mut self, to_table: impl Into<String>) -> Self {
        self.0.on_bad_file = OnBadFile::ToTable(to_table.into());
        self
    }

    /// Sets what becomes of an appended file that has changed.
    #[must_use]
    pub fn on_changed_file(mut self, policy: OnChangedFile) -> Self {
        self.0.on_changed_file = policy;
        self
    }

    /// Adds the columns `_file` and `_line`.
    #[must_use]
    pub fn with_origin(mut self, with_origin: bool) -> Self {
        self.0.with_origin = with_origin;
        self
    }

    /// The path as it was written.
    pub fn path(&self) -> &str {
        &self.0.path
    }

    /// The table for records that cannot be read. With none, such a record is an error.
    pub fn bad_record_table(&self) -> Option<&str> {
        self.0.on_bad_record.to_table.as_deref()
    }

    /// How many records that cannot be read fail the run, though they have a table.
    pub fn bad_record_threshold(&self) -> Option<Threshold> {
        self.0.on_bad_record.threshold
    }

    /// The table for files that cannot be appended. With none, such a file is an error.
    pub fn bad_file_table(&self) -> Option<&str> {
        self.0.on_bad_file.table()
    }

    /// What becomes of an appended file that has changed.
    pub fn changed_file_policy(&self) -> OnChangedFile {
        self.0.on_changed_file
    }

    /// Whether the table has the columns `_file` and `_line`.
    pub fn has_origin(&self) -> bool {
        self.0.with_origin
    }

    /// Checks the settings, with no look at the files or the environment.
    pub fn validate(&self) -> Result<()> {
        let format = self.0.format.or(Name::of(Path::new(self.path())).format);
        let path = paths::check(self.path()).map_err(|error| error.about(self.path()));
        Error::all(path.err().into_iter().chain(self.0.options(format).err()))
    }

    /// The files that the path matches, relative to `base`: sorted, and perhaps none.
    ///
    /// Hidden files and those still being written are left out. So are those whose names tell no
    /// format, of which a table of the others warns.
    pub fn list(&self, base: &Path) -> Result<Vec<SourceFile>> {
        self.validate()?;
        let mut files = match &self.0.found {
            Some(path) => paths::list_at(path)?,
            None if self.path() == stdin::PATH && !base.join(stdin::PATH).is_file() => {
                vec![stdin::file(self.0.format)?]
            }
            None => paths::list(self.path(), base)?,
        };
        if self.0.format.is_some() || files.is_empty() {
            return Ok(files);
        }
        let is_known = |file: &SourceFile| Name::of(file.path()).format.is_some();
        let is_mixed = files.iter().any(|it| is_known(it) && !is_arrow(it.path()));
        let others: Vec<_> =
            files.extract_if(.., |it| !is_known(it) || is_mixed && is_arrow(it.path())).collect();
        self.format_of(&files)?;
        let others =
            others.iter().map(|it| it.path().strip_prefix(base).unwrap_or(it.path()).display());
        let warning = first_of(others).map(|files| {
            Arc::new(Warning::coded(
                Code::SkippedInput,
                format!("left out {files}: the name tells no format that can be read here"),
            ))
        });
        files.iter_mut().for_each(|file| file.left_out = warning.clone());
        Ok(files)
    }

    /// [Lists](Self::list) the files and [opens](Self::open_files) them all.
    pub fn open(&self, base: &Path, declared: &[(String, DataType)]) -> Result<FileTable> {
        self.open_files(base, &self.list(base)?, declared)
    }

    /// Reads the footers of one or more files, or their headers and a sample.
    ///
    /// A name in `declared` that matches no column is ignored. JSON is read to its end. So is CSV,
    /// if bad records are set aside or the sample leaves a warning in doubt.
    pub fn open_files(
        &self,
        base: &Path,
        files: &[SourceFile],
        declared: &[(String, DataType)],
    ) -> Result<FileTable> {
        let Some(first) = files.first() else {
            return Err(Error::input(format!("there is no file at `{}`", self.path())));
        };
        let mut warnings = Vec::from_iter(first.left_out.as_deref().cloned());
        let format = self.format_of(files)?;
        let mut options = self.0.options(Some(format))?;
        if let Some(known) = &mut options.known_names {
            known.retain(|name| !is_added_column(name, first));
        }
        let files = files.iter().map(|file| InputFile::of(file.clone(), base));
        let files = files.collect::<Result<Vec<_>>>()?;
        let text = |file: &InputFile| {
            options.allowance.keep_going().and_then(|()| TextFile::open(file.clone(), &options))
        };
        let texts = files.iter().map(text);
        let body = match format {
            Format::Parquet => Body::Parquet(
                ParquetTable::open(files.clone(), declared, &options, &mut warnings)?.into(),
            ),
            Format::Arrow => Body::Arrow(
                IpcTable::open(files.clone(), declared, options.is_lenient, &mut warnings)?.into(),
            ),
            Format::Json | Format::Jsonl => {
                let (texts, is_lines) = (texts.collect::<Result<_>>()?, format == Format::Jsonl);
                Body::Json(
                    JsonTable::open(texts, is_lines, options, declared, &mut warnings)?.into(),
                )
            }
            Format::Xlsx => {
                let sheet =
                    |file| xlsx::sheet(file, self.0.sheet.as_deref(), &options, &mut warnings);
                let sheets = files.iter().map(sheet).collect::<Result<_>>()?;
                let options = xlsx::csv_options(options);
                Body::Csv(
                    CsvTable::open(sheets, b',', options, declared, Sizes::DEFAULT, &mut warnings)?
                        .into(),
                )
            }
            Format::Csv | Format::Tsv => {
                let (texts, usual) =
                    (texts.collect::<Result<_>>()?, format.delimiter().unwrap_or(b','));
                Body::Csv(
                    CsvTable::open(texts, usual, options, declared, Sizes::DEFAULT, &mut warnings)?
                        .into(),
                )
            }
        };
        let extras =
            Extras::new(&files, &body.schema(), declared, self.has_origin(), &mut warnings)?;
        Ok(FileTable::new(body, warnings).with_extras(extras))
    }

    /// The format that is set, or else the one that all names tell.
    fn format_of(&self, files: &[SourceFile]) -> Result<Format> {
        let path = self.path();
        let mut formats =
            files.iter().filter_map(|file| self.0.format.or(Name::of(file.path()).format));
        let error = match formats.next() {
            Some(first) if formats.all(|format| format == first) => return Ok(first),
            Some(_) => Error::project(format!("`{path}` holds files of more than one format"))
                .with_help("choose one with a glob, such as `*.csv`"),
            None => Error::project(format!("`{path}` is of no format that can be read")).with_help(
                "set `format` to `csv`, `tsv`, `jsonl`, `json`, `parquet`, `arrow` or `xlsx`",
            ),
        };
        Err(error.about(path))
    }
}

/// What a project and `init` tell a source and ask of it, beyond the keys that a person writes.
pub trait SourceHints: Sized {
    /// Says that the table has masked columns, and is known to have columns of these names. Where a
    /// header may be a record, its other cells do not become names: those columns are called
    /// `column_1`, `column_2` and so on. A project does this for each table that needs it.
    #[must_use]
    fn masked(self, known_names: impl IntoIterator<Item: Into<String>>) -> Self;

    /// Tells the reader of text which columns must stay text though they are not declared, and
    /// which ones a rule compares with dates. The names are folded.
    #[must_use]
    fn with_hints(self, text: Vec<String>, dates: Vec<String>) -> Self;

    /// Opens the files on no more threads than these, and stops when it is told to.
    #[must_use]
    fn within(self, allowance: Allowance) -> Self;

    /// This source with a guess at each key of the files' layout that is in doubt and not yet set:
    /// `delimiter`, `skip_rows`, `header`, `header_rows`, `skip_footer` and `records`. A key is set
    /// only if all files suggest one value. A guess can leave rows out, so a person should see it.
    fn guess_layout(&self, base: &Path) -> Result<Self>;

    /// The names of the visible sheets that have a value, in the first file if it is a workbook.
    fn sheets(&self, base: &Path) -> Result<Vec<String>>;
}

impl SourceHints for FileSource {
    fn masked(mut self, known_names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.0.known_names = Some(known_names.into_iter().map(Into::into).collect());
        self
    }

    fn with_hints(mut self, text: Vec<String>, dates: Vec<String>) -> Self {
        (self.0.hints.text, self.0.hints.dates) =
            (text.into_iter().collect(), dates.into_iter().collect());
        self
    }

    fn within(mut self, allowance: Allowance) -> Self {
        self.0.allowance = allowance;
        self
    }

    fn guess_layout(&self, base: &Path) -> Result<Self> {
        let files = self.list(base)?;
        if files.is_empty() {
            return Ok(self.clone());
        }
        let format = self.format_of(&files)?;
        let files = files.into_iter().map(|file| InputFile::of(file, base));
        detect::layout(self.0.clone(), &files.collect::<Result<Vec<_>>>()?, format).map(Self)
    }

    fn sheets(&self, base: &Path) -> Result<Vec<String>> {
        let files = self.list(base)?;
        match files.first() {
            Some(first) if self.format_of(&files)? == Format::Xlsx => {
                xlsx::sheet_names(&InputFile::of(first.clone(), base)?)
            }
            _ => Ok(Vec::new()),
        }
    }
}

/// Arrow files give way to those of any other format, beside which they are often a cache.
fn is_arrow(path: &Path) -> bool {
    Name::of(path).format == Some(Format::Arrow)
}

/// Whether a column comes from a file's place, so that no header has its name.
fn is_added_column(name: &str, file: &SourceFile) -> bool {
    let partitions = file.name().split('/').filter_map(|folder| Some(folder.split_once('=')?.0));
    partitions.chain(["_file", "_line"]).any(|added| fold(added) == fold(name))
}

impl From<&str> for FileSource {
    fn from(path: &str) -> Self {
        Self::new(path)
    }
}

#[cfg(feature = "schemars")]
impl schemars::JsonSchema for FileSource {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "FileSource".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"anyOf": [{"type": "string"}, generator.subschema_for::<Settings>()]})
    }
}

impl<'de> Deserialize<'de> for FileSource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct PathOrMap;

        impl<'de> de::Visitor<'de> for PathOrMap {
            type Value = FileSource;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a path, or a map with a `path`")
            }

            fn visit_str<E: de::Error>(self, path: &str) -> Result<FileSource, E> {
                Ok(path.into())
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<FileSource, A::Error> {
                Settings::deserialize(MapAccessDeserializer::new(map)).map(FileSource)
            }
        }

        deserializer.deserialize_struct("FileSource", KEYS, PathOrMap)
    }
}

/// The file, with the spellings of null that `like` has, unless it is typed or has its own.
pub fn with_null_values_of(mut file: FileSource, like: &FileSource) -> FileSource {
    let format = file.0.format.or(Name::of(file.path().as_ref()).format);
    if file.0.null_values.is_empty() && !format.is_some_and(Format::is_typed) {
        file.0.null_values.clone_from(&like.0.null_values);
    }
    file
}
