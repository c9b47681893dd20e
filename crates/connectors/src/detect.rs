//! Guesses the keys that describe the layout of a source's files, for a first project.

use serde_json::Value;
use tablegate_core::{Error, Result};

use crate::file::InputFile;
use crate::format::Format;
use crate::settings::{Options, Settings};
use crate::text::TextFile;
use crate::{csv, json, xlsx};

type Guesses = Vec<(&'static str, Value)>;

/// The settings, with each guess that all files agree on. One key can bring the next to light, as
/// the right header does the footer, so the files are looked at until they suggest no more.
pub(crate) fn layout(
    mut settings: Settings,
    files: &[InputFile],
    format: Format,
) -> Result<Settings> {
    let failed = |error: serde_json::Error| Error::project(error.to_string());
    loop {
        let mut keys = serde_json::to_value(&settings).map_err(failed)?;
        let mut agreed: Option<Guesses> = None;
        for file in files {
            let mut own = guesses(file, &settings, format)?;
            own.retain(|guess| {
                keys.get(guess.0).is_none() && agreed.as_ref().is_none_or(|it| it.contains(guess))
            });
            if own.is_empty() {
                return Ok(settings);
            }
            agreed = Some(own);
        }
        let Some(agreed) = agreed else { return Ok(settings) };
        agreed.into_iter().for_each(|(key, value)| keys[key] = value);
        let Settings { found, known_names, hints, .. } = settings;
        settings =
            Settings { found, known_names, hints, ..serde_json::from_value(keys).map_err(failed)? };
    }
}

fn guesses(file: &InputFile, settings: &Settings, format: Format) -> Result<Guesses> {
    let options = Options { is_thorough: true, ..settings.options(Some(format))? };
    let text = || TextFile::open(file.clone(), &options);
    let doubts = match format {
        Format::Json if settings.records.is_none() => {
            let path = json::guess_records(&text()?)?;
            return Ok(Vec::from_iter(path.map(|path| ("records", path.into()))));
        }
        Format::Json | Format::Jsonl | Format::Parquet | Format::Arrow => Vec::new(),
        Format::Csv | Format::Tsv => {
            csv::doubts(text()?, format.delimiter().unwrap_or(b','), &options)?
        }
        Format::Xlsx => {
            let sheet = xlsx::sheet(file, settings.sheet.as_deref(), &options, &mut Vec::new())?;
            csv::doubts(sheet, b',', &xlsx::csv_options(options))?
        }
    };
    Ok(doubts.into_iter().flat_map(|doubt| doubt.guesses).collect())
}
