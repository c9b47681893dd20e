//! The keys of a source, and what they must hold.

use std::path::PathBuf;

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};
use tablegate_core::{Error, Result};

use crate::format::Format;
use crate::on_bad::{OnBadFile, OnBadRecord};
use crate::spelling::{DateFormat, Mark};
use crate::text_column::Hints;

/// What becomes of a file that was appended to a table, and has changed since.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum OnChangedFile {
    /// The run fails.
    #[default]
    Fail,
    /// Its earlier rows stay.
    Ignore,
    /// Its rows take the place of its earlier ones.
    Replace,
}

pub(crate) const KEYS: &[&str] = &[
    "path",
    "format",
    "delimiter",
    "encoding",
    "null_values",
    "skip_rows",
    "decimal",
    "date_format",
    "sheet",
    "on_bad_record",
    "on_bad_file",
    "on_changed_file",
    "with_origin",
];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schemars", schemars(inline))]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {
    /// A file, a glob, a folder, or a `file://` or `s3://` URL.
    pub(crate) path: String,
    /// By default the file's name tells.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) format: Option<Format>,
    /// One ASCII character, or `tab`. Detected by default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) delimiter: Option<String>,
    /// A WHATWG label, such as `windows-1252`. UTF-8 by default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) encoding: Option<String>,
    /// Spellings of null, besides the empty cell.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) null_values: Vec<String>,
    /// The number of lines, or rows of a sheet, above the header. Detected by default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) skip_rows: Option<u64>,
    /// `point` or `comma`. Detected by default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) decimal: Option<String>,
    /// A `strftime` pattern such as `%d/%m/%Y`, or one such as `DD.MM.YYYY`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) date_format: Option<String>,
    /// The name of a workbook's sheet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) sheet: Option<String>,
    /// What becomes of a record that cannot be read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) on_bad_record: OnBadRecord,
    /// What becomes of an appended file that cannot be read or reaches a threshold.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) on_bad_file: OnBadFile,
    /// What becomes of a file that was appended, and has changed since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) on_changed_file: OnChangedFile,
    /// Adds the columns `_file` and `_line`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) with_origin: bool,
    /// A path that came from a folder's listing, in which no character is special.
    #[serde(skip)]
    pub(crate) found: Option<PathBuf>,
    #[serde(skip)]
    pub(crate) hints: Hints,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The settings that a reader needs, once they are known to be sound.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Options {
    pub(crate) delimiter: Option<u8>,
    #[serde(with = "crate::portion::encoding")]
    pub(crate) encoding: Option<&'static Encoding>,
    pub(crate) null_values: Vec<String>,
    pub(crate) skip_rows: Option<u64>,
    pub(crate) decimal: Option<Mark>,
    pub(crate) date_format: Option<DateFormat>,
    pub(crate) hints: Hints,
    /// Whether bad records are set aside.
    pub(crate) is_lenient: bool,
}

impl Settings {
    /// Checks every value, and that it applies to `format`.
    pub(crate) fn options(&self, format: Option<Format>) -> Result<Options> {
        let mut errors = Vec::new();
        let options = Options {
            delimiter: parsed("delimiter", &self.delimiter, delimiter, &mut errors),
            encoding: parsed("encoding", &self.encoding, encoding, &mut errors),
            null_values: self.null_values.clone(),
            skip_rows: self.skip_rows,
            decimal: parsed("decimal", &self.decimal, Mark::parse, &mut errors),
            date_format: parsed("date_format", &self.date_format, DateFormat::parse, &mut errors),
            hints: self.hints.clone(),
            is_lenient: self.on_bad_record.to_table.is_some(),
        };
        if let Some(threshold) = self.on_bad_record.threshold {
            errors.extend(threshold.validate().err());
            errors.extend((!options.is_lenient).then(|| {
                Error::project("`on_bad_record` takes a `threshold` only beside `to_table`")
                    .with_help(
                        "without `to_table`, the first record that cannot be read is an error",
                    )
                    .about("threshold")
            }));
        }
        errors.extend(format.into_iter().flat_map(|format| self.misplaced(format)));
        Error::all(errors).map(|()| options)
    }

    fn misplaced(&self, format: Format) -> impl Iterator<Item = Error> {
        let is_delimited = format.delimiter().is_some();
        let is_grid = is_delimited || format == Format::Xlsx;
        let keys = [
            ("delimiter", self.delimiter.is_some(), is_delimited),
            ("encoding", self.encoding.is_some(), format.is_text()),
            ("null_values", !self.null_values.is_empty(), format != Format::Parquet),
            ("skip_rows", self.skip_rows.is_some(), is_grid),
            ("decimal", self.decimal.is_some(), is_grid),
            ("date_format", self.date_format.is_some(), format != Format::Parquet),
            ("sheet", self.sheet.is_some(), format == Format::Xlsx),
        ];
        keys.into_iter().filter(|(_, is_set, applies)| *is_set && !applies).map(move |(key, ..)| {
            Error::project(format!("`{key}` does not apply to {}", format.title())).about(key)
        })
    }
}

/// `parse` says what the value must be, if it is not that.
fn parsed<T>(
    key: &str,
    value: &Option<String>,
    parse: fn(&str) -> Result<T, &'static str>,
    errors: &mut Vec<Error>,
) -> Option<T> {
    let wrong = |wanted| Error::project(format!("`{key}` must be {wanted}")).about(key);
    parse(value.as_ref()?).map_err(|wanted| errors.push(wrong(wanted))).ok()
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    let known = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
    known(label)
        .or_else(|| known(&label.replace(['-', '_'], "")))
        .ok_or("the name of one, such as `utf-8`, `windows-1252`, `utf-16le` or `shift_jis`")
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        br"\t" | b"tab" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err("one ASCII character, not a quote or a line end"),
    }
}
