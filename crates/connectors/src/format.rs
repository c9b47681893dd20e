//! What a file's name says about its contents.

use std::path::Path;

use serde::{Deserialize, Serialize};

/// How a file holds its table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// Text with a header, separated by commas.
    Csv,
    /// Text with a header, separated by tabs.
    Tsv,
    /// Apache Parquet.
    Parquet,
    /// A JSON object on each line.
    #[serde(alias = "ndjson")]
    #[cfg_attr(feature = "schemars", schemars(transform = with_ndjson))]
    Jsonl,
    /// A JSON array of objects.
    Json,
    /// An Excel workbook.
    Xlsx,
    /// Arrow IPC, as a file or as a stream. Feather 2 is the same.
    Arrow,
}

/// The derived schema leaves aliases out.
#[cfg(feature = "schemars")]
fn with_ndjson(schema: &mut schemars::Schema) {
    let names = schema.remove("const").into_iter().chain(["ndjson".into()]).collect();
    schema.insert("enum".into(), names);
}

impl Format {
    /// The separator of a text format.
    pub(crate) fn delimiter(self) -> Option<u8> {
        match self {
            Self::Csv => Some(b','),
            Self::Tsv => Some(b'\t'),
            _ => None,
        }
    }

    /// Whether its files say what type each column has.
    pub(crate) fn is_typed(self) -> bool {
        matches!(self, Self::Parquet | Self::Arrow)
    }

    pub(crate) fn is_text(self) -> bool {
        !self.is_typed() && self != Self::Xlsx
    }

    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Csv => "CSV",
            Self::Tsv => "TSV",
            Self::Parquet => "Parquet",
            Self::Jsonl => "JSON Lines",
            Self::Json => "JSON",
            Self::Xlsx => "a workbook",
            Self::Arrow => "Arrow",
        }
    }
}

/// Compression of a whole file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Compression {
    Gzip,
    Zstd,
}

/// A file's name, taken apart.
pub(crate) struct Name<'a> {
    pub(crate) stem: &'a str,
    pub(crate) format: Option<Format>,
    pub(crate) compression: Option<Compression>,
}

impl<'a> Name<'a> {
    pub(crate) fn of(path: &'a Path) -> Self {
        use Compression::*;
        use Format::*;
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let (name, compression) = strip(name, &[("gz", Gzip), ("zst", Zstd), ("zstd", Zstd)]);
        let endings = [
            ("csv", Csv),
            ("tsv", Tsv),
            ("parquet", Parquet),
            ("jsonl", Jsonl),
            ("ndjson", Jsonl),
            ("json", Json),
            ("xlsx", Xlsx),
            ("arrow", Arrow),
            ("arrows", Arrow),
            ("feather", Arrow),
            ("ipc", Arrow),
        ];
        let (stem, format) = strip(name, &endings);
        Self { stem, format, compression }
    }
}

fn strip<'a, T: Copy>(name: &'a str, endings: &[(&str, T)]) -> (&'a str, Option<T>) {
    let known = name.rsplit_once('.').and_then(|(stem, ending)| {
        let (_, meaning) = endings.iter().find(|(known, _)| known.eq_ignore_ascii_case(ending))?;
        Some((stem, Some(*meaning)))
    });
    known.unwrap_or((name, None))
}
