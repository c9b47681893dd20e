//! The keys of a source, and what they must hold.

use std::collections::HashSet;
use std::fmt;
use std::path::PathBuf;

use encoding_rs::Encoding;
use serde::{Deserialize, Deserializer, Serialize, de};
use tablegate_core::names::fold;
use tablegate_core::{Error, Result};
use tablegate_runtime::parallel::Allowance;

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

/// The value of `header`.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(inline))]
#[serde(untagged)]
pub(crate) enum HeaderSetting {
    IsPresent(bool),
    Names(Vec<String>),
}

/// Not derived, so that a name such as `2024` needs no quotes and an error says what is wanted.
impl<'de> Deserialize<'de> for HeaderSetting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct FlagOrNames;

        impl<'de> de::Visitor<'de> for FlagOrNames {
            type Value = HeaderSetting;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("`true`, `false` or a list of names")
            }

            fn visit_bool<E: de::Error>(self, is_present: bool) -> Result<HeaderSetting, E> {
                Ok(HeaderSetting::IsPresent(is_present))
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, names: A) -> Result<HeaderSetting, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(names))
                    .map(HeaderSetting::Names)
            }
        }

        deserializer.deserialize_any(FlagOrNames)
    }
}

/// The value of `quote`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Quote {
    None,
    Byte(u8),
}

impl Quote {
    fn parse(text: &str) -> Result<Self, &'static str> {
        match text {
            "none" => Ok(Self::None),
            _ => punctuation(text).map(Self::Byte).or(Err("one ASCII punctuation mark, or `none`")),
        }
    }

    pub(crate) fn byte(self) -> Option<u8> {
        match self {
            Self::None => None,
            Self::Byte(byte) => Some(byte),
        }
    }
}

pub(crate) const KEYS: &[&str] = &[
    "path",
    "format",
    "delimiter",
    "encoding",
    "null_values",
    "quote",
    "escape",
    "skip_rows",
    "header",
    "header_rows",
    "skip_footer",
    "records",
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
    /// A file, a glob, a folder, a `file://`, `s3://`, `gs://` or `az://` URL, or `-` for standard input.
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
    /// The character around a cell that holds a delimiter, or `none`. `"` by default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) quote: Option<String>,
    /// The character that makes plain text of a quote inside quotes, such as `\`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) escape: Option<String>,
    /// The number of lines, or rows of a sheet, above the header. Detected by default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) skip_rows: Option<u64>,
    /// For files with no header, `false` or a list of the columns' names. `true` says that the
    /// first line is a header, however it looks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) header: Option<HeaderSetting>,
    /// The number of rows whose cells are joined into the columns' names. 1 by default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) header_rows: Option<u64>,
    /// The number of lines, or rows of a sheet, below the last record.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) skip_footer: Option<u64>,
    /// Where the list of records is in a JSON document, such as `features` or `data.items`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) records: Option<String>,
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
    #[serde(skip)]
    pub(crate) allowance: Allowance,
    /// For a table with masked columns, the names that it is known to have.
    #[serde(skip)]
    pub(crate) known_names: Option<Vec<String>>,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The settings that a reader needs, once they are known to be sound.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Options {
    pub(crate) delimiter: Option<u8>,
    #[serde(with = "crate::partition::encoding")]
    pub(crate) encoding: Option<&'static Encoding>,
    pub(crate) null_values: Vec<String>,
    pub(crate) quote: Option<Quote>,
    pub(crate) escape: Option<u8>,
    pub(crate) skip_rows: Option<u64>,
    /// Only opening a file needs it, which an executor never does.
    #[serde(skip)]
    pub(crate) header: Option<HeaderSetting>,
    pub(crate) header_rows: Option<u64>,
    pub(crate) skip_footer: Option<u64>,
    pub(crate) records: Option<String>,
    /// For a table with masked columns, the names that it is known to have.
    #[serde(skip)]
    pub(crate) known_names: Option<Vec<String>>,
    /// Whether to look for a footer even if that takes a pass over the file.
    pub(crate) is_thorough: bool,
    pub(crate) decimal: Option<Mark>,
    pub(crate) date_format: Option<DateFormat>,
    pub(crate) hints: Hints,
    /// For opening the files.
    #[serde(skip)]
    pub(crate) allowance: Allowance,
    /// Whether bad records are set aside.
    pub(crate) is_lenient: bool,
}

impl Options {
    /// Whether the files' own lines name the columns.
    pub(crate) fn has_header(&self) -> bool {
        matches!(self.header, None | Some(HeaderSetting::IsPresent(true)))
    }

    /// Where the records are, if they are inside a document.
    pub(crate) fn records_path(&self) -> Option<&str> {
        self.records.as_deref().filter(|path| *path != ".")
    }

    /// The keys whose values make no sense, or none together.
    fn conflicts(&self) -> impl Iterator<Item = Error> {
        let quote = self.quote.map_or(Some(b'"'), Quote::byte);
        let is_delimiter =
            |byte: u8| self.delimiter.map_or(b",;|".contains(&byte), |known| known == byte);
        let has_bad_names = matches!(&self.header, Some(HeaderSetting::Names(names)) if {
            let distinct: HashSet<_> = names.iter().map(|name| fold(name)).collect();
            names.is_empty() || distinct.len() < names.len() || distinct.contains("")
        });
        let conflicts = [
            ("quote", quote.is_some_and(is_delimiter), "must not be the delimiter"),
            ("escape", self.escape.is_some_and(is_delimiter), "must not be the delimiter"),
            (
                "escape",
                self.escape.is_some() && quote.is_none(),
                "applies inside quotes, and `quote` is `none`",
            ),
            (
                "escape",
                self.escape.is_some() && self.escape == quote,
                "must not be the quote; a doubled quote is read with no `escape`",
            ),
            ("header", has_bad_names, "must give each column a name of its own"),
            (
                "header_rows",
                self.header_rows == Some(0),
                "must be 1 or more; for no header, set `header: false`",
            ),
            (
                "header_rows",
                self.header_rows.is_some() && !self.has_header(),
                "does not apply, since `header` says that the files have none",
            ),
            (
                "records",
                self.records.as_deref() == Some(""),
                "must be a key, or keys with points between them",
            ),
        ];
        let conflicts = conflicts.into_iter().filter(|(_, holds, _)| *holds);
        conflicts.map(|(key, _, fault)| Error::project(format!("`{key}` {fault}")).about(key))
    }
}

impl Settings {
    /// Checks every value, and that it applies to `format`.
    pub(crate) fn options(&self, format: Option<Format>) -> Result<Options> {
        let mut errors = Vec::new();
        let options = Options {
            delimiter: parsed("delimiter", &self.delimiter, delimiter, &mut errors),
            encoding: parsed("encoding", &self.encoding, encoding, &mut errors),
            null_values: self.null_values.clone(),
            quote: parsed("quote", &self.quote, Quote::parse, &mut errors),
            escape: parsed("escape", &self.escape, punctuation, &mut errors),
            skip_rows: self.skip_rows,
            header: self.header.clone(),
            header_rows: self.header_rows,
            skip_footer: self.skip_footer,
            records: self.records.clone(),
            known_names: self.known_names.clone(),
            is_thorough: false,
            decimal: parsed("decimal", &self.decimal, Mark::parse, &mut errors),
            date_format: parsed("date_format", &self.date_format, DateFormat::parse, &mut errors),
            hints: self.hints.clone(),
            allowance: self.allowance.clone(),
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
        errors.extend(options.conflicts());
        errors.extend(format.into_iter().flat_map(|format| self.misplaced(format)));
        Error::all(errors).map(|()| options)
    }

    fn misplaced(&self, format: Format) -> impl Iterator<Item = Error> {
        let is_delimited = format.delimiter().is_some();
        let is_grid = is_delimited || format == Format::Xlsx;
        let keys = [
            ("delimiter", self.delimiter.is_some(), is_delimited),
            ("encoding", self.encoding.is_some(), format.is_text()),
            ("null_values", !self.null_values.is_empty(), !format.is_typed()),
            ("quote", self.quote.is_some(), is_delimited),
            ("escape", self.escape.is_some(), is_delimited),
            ("skip_rows", self.skip_rows.is_some(), is_grid),
            ("header", self.header.is_some(), is_grid),
            ("header_rows", self.header_rows.is_some(), is_grid),
            ("skip_footer", self.skip_footer.is_some(), is_grid),
            ("records", self.records.is_some(), matches!(format, Format::Json | Format::Jsonl)),
            ("decimal", self.decimal.is_some(), is_grid),
            ("date_format", self.date_format.is_some(), !format.is_typed()),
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

fn punctuation(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        [byte] if byte.is_ascii_punctuation() => Ok(*byte),
        _ => Err("one ASCII punctuation mark"),
    }
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        br"\t" | b"tab" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err("one ASCII character, not a quote or a line end"),
    }
}
