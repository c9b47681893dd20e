//! The keys of a source, and the guesses that make its files readable.

use std::path::Path;

use datafusion::arrow::datatypes::DataType;
use indexmap::IndexMap;
use serde_json::{Map, Value};
use tablegate_connectors::internal::SourceHints;
use tablegate_connectors::{FileSource, FileTable};
use tablegate_core::{Code, Error, Result, Warning};

use super::files;
use crate::draft::Entry;

/// For an error about one of these keys, the value that is tried.
const REMEDIES: [(&str, &str); 3] =
    [("encoding", "windows-1252"), ("escape", "\\"), ("quote", "none")];

/// Why each key is guessed.
const REASONS: [(&str, &str); 9] = [
    ("encoding", "the bytes are not UTF-8, and Excel writes this in Western Europe and America"),
    ("delimiter", "another character could separate the cells"),
    ("quote", "the quotes do not seem to enclose cells"),
    ("escape", "a backslash comes before quotes inside a cell"),
    ("skip_rows", "the first lines seem to be notes above the header, and are left out"),
    ("header", "the first line looks like a record; a list of names here would name the columns"),
    ("header_rows", "the columns' names seem to take more than one row"),
    ("skip_footer", "the last lines seem to be notes or totals, and are left out"),
    ("records", "the rows seem to be in this list, and the rest of the document is left out"),
];

/// A source's keys, the path first.
#[derive(Clone)]
pub(super) struct Settings {
    entries: IndexMap<String, Entry>,
    /// The keys that a person did not give, and that the files do not prove.
    guessed: Vec<String>,
}

fn keys(source: &FileSource) -> Map<String, Value> {
    match serde_json::to_value(source) {
        Ok(Value::Object(keys)) => keys,
        _ => Map::new(),
    }
}

impl Settings {
    /// The files at `path`, with the other keys of `given`.
    pub(super) fn new(path: &str, given: &FileSource) -> Self {
        let mut keys = keys(given);
        keys.insert("path".into(), path.into());
        if files::needs_format(path) {
            keys.entry("format").or_insert("csv".into());
        }
        let entries = keys.into_iter().map(|(key, value)| (key.clone(), Entry::new(&key, value)));
        Self { entries: entries.collect(), guessed: Vec::new() }
    }

    pub(super) fn path(&self) -> &str {
        self.entries[0].value.as_str().unwrap_or_default()
    }

    pub(super) fn get(&self, key: &str) -> Option<&Entry> {
        self.entries.get(key)
    }

    pub(super) fn with(&self, entry: Entry) -> Self {
        let mut settings = self.clone();
        settings.entries.insert(entry.key.clone(), entry);
        settings
    }

    /// These settings with a guess at a key, unless it is set.
    pub(super) fn guessing(&self, key: &str, value: impl Into<Value>) -> Option<Self> {
        let mut settings = self.get(key).is_none().then(|| self.with(Entry::new(key, value)))?;
        settings.guessed.push(key.into());
        Some(settings)
    }

    pub(super) fn source(&self) -> Result<FileSource> {
        let keys = self.entries.values().map(|entry| (entry.key.clone(), entry.value.clone()));
        serde_json::from_value(Value::Object(keys.collect()))
            .map_err(|error| Error::project(error.to_string()))
    }

    pub(super) fn open(&self, folder: &Path, declared: &[(String, DataType)]) -> Result<FileTable> {
        self.source()?.open(folder, declared)
    }

    /// What `open` gives once the files' layout is guessed, and those settings. After an error that
    /// names a key, that key's usual value is tried.
    pub(super) fn fitted(
        &self,
        folder: &Path,
        open: &impl Fn(&Self) -> Result<FileTable>,
    ) -> Result<(Self, FileTable)> {
        let attempt = self.source()?.guess_layout(folder).and_then(|source| {
            let settings =
                keys(&source).into_iter().fold(self.clone(), |settings, (key, value)| {
                    settings.guessing(&key, value).unwrap_or(settings)
                });
            open(&settings).map(|table| (settings, table))
        });
        let remedy = |key: Option<&str>| {
            let (key, value) = REMEDIES.iter().find(|(known, _)| Some(*known) == key)?;
            Some(self.guessing(key, *value)?.fitted(folder, open))
        };
        match attempt {
            Ok((settings, table)) => {
                let warnings = table.warnings();
                let mut remedied =
                    warnings.iter().filter_map(|it| remedy(it.setting.as_deref())?.ok());
                Ok(remedied.next().unwrap_or((settings, table)))
            }
            Err(error) => match remedy(error.subject()) {
                Some(Ok(remedied)) => Ok(remedied),
                // Once the bytes are text, the next error is the one to mend.
                Some(Err(next)) if error.subject() == Some("encoding") => Err(next),
                _ => Err(error),
            },
        }
    }

    /// A warning for each guess.
    pub(super) fn guesses(&self) -> impl Iterator<Item = Warning> {
        let guessed = REASONS.iter().filter(|(key, _)| self.guessed.iter().any(|it| it == key));
        guessed.map(|&(key, reason)| {
            let value = &self.entries[key].value;
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let message = format!("{}: `{key}: {value}` is a guess: {reason}", self.path());
            Warning::coded(Code::DoubtfulInput, message).settled_by(key)
        })
    }

    pub(super) fn into_entries(self) -> Vec<Entry> {
        self.entries.into_values().collect()
    }
}
