//! The settings under which files are read rightly and with no warning.
//!
//! A reader's warning names the setting that settles it. Where the files bear out one value, that
//! is written with its evidence; where they do not, the choice is a warning of `init` as well.

use std::collections::BTreeSet;
use std::path::Path;

use datafusion::arrow::datatypes::{DataType, Field, TimeUnit};
use serde_json::{Map, json};
use tablegate_connectors::internal::SourceHints;
use tablegate_connectors::{FileSource, FileTable};
use tablegate_core::{Code, Error, ErrorKind, Result, Warning, grouped};
use tablegate_sql::Resources;

use super::cells;
use super::files::{self, Group};
use super::profile::{self, Column};
use super::settings::Settings;
use crate::draft::{Draft, Entry, Table, counted};
use crate::paths::literal;

/// The names of one file's columns.
pub(super) fn header(path: &str, given: &FileSource, folder: &Path) -> Result<Vec<String>> {
    let settings = Settings::new(&literal(path), given);
    let (_, table) = settings.fitted(folder, &|settings| settings.open(folder, &[]))?;
    Ok(table.schema().fields().iter().map(|field| field.name().clone()).collect())
}

pub(super) struct Reading<'a> {
    /// Set if the workbook has several.
    pub(super) sheet: Option<String>,
    folder: &'a Path,
    resources: &'a Resources,
    settings: Settings,
    table: FileTable,
    markers: BTreeSet<String>,
    warnings: Vec<Warning>,
}

impl<'a> Reading<'a> {
    /// One for the files, or one for each of their sheets.
    pub(super) fn all(
        group: &Group,
        given: &FileSource,
        folder: &'a Path,
        resources: &'a Resources,
        draft: &mut Draft,
    ) -> Result<Vec<Self>> {
        let open = |settings: &Settings, sheet| {
            let (settings, table) =
                settings.fitted(folder, &|it| settled(it, &[], folder, resources))?;
            let given = settings.get("null_values").and_then(|entry| entry.value.as_array());
            let markers =
                given.into_iter().flatten().filter_map(|it| Some(it.as_str()?.to_owned()));
            let (markers, warnings) = (markers.collect(), settings.guesses().collect());
            Ok::<_, Error>(Self { sheet, folder, resources, settings, table, markers, warnings })
        };
        let settings = Settings::new(&group.path, given);
        let sheets = match settings.get("sheet") {
            Some(_) => Vec::new(),
            None => settings.source()?.sheets(folder)?,
        };
        if sheets.len() < 2 {
            return Ok(vec![open(&settings, None)?]);
        }
        let mut readings = Vec::new();
        for sheet in sheets {
            match open(&settings.with(Entry::new("sheet", sheet.as_str())), Some(sheet.clone())) {
                Err(error) if error.kind() == ErrorKind::Input => {
                    draft.warn(format!("left out the sheet `{sheet}`: {}", error.message()));
                }
                reading => readings.push(reading?),
            }
        }
        Ok(readings)
    }

    pub(super) fn is_typed(&self) -> bool {
        ["parquet", "arrow", "arrows", "feather", "ipc"]
            .contains(&&*files::ending(self.settings.path()))
    }

    fn is_json(&self) -> bool {
        files::ending(self.settings.path()).contains("json")
    }

    /// The position and the field of each column whose warning asks for a setting.
    fn asking(&self, key: &str) -> Vec<(usize, Field)> {
        let (schema, warnings) = (self.table.schema(), self.table.warnings());
        let asking = warnings.iter().filter(|warning| warning.setting.as_deref() == Some(key));
        let columns =
            asking.filter_map(|warning| schema.column_with_name(warning.column.as_ref()?));
        columns.map(|(at, field)| (at, field.clone())).collect()
    }

    fn set(&mut self, entry: Entry) -> Result<()> {
        self.settings = self.settings.with(entry);
        self.table = settled(&self.settings, &[], self.folder, self.resources)?;
        Ok(())
    }

    /// Settles what can be, and gives the number of rows and the columns.
    pub(super) fn profile(&mut self) -> Result<(u64, Vec<Column>)> {
        self.settle_dates()?;
        self.settle_markers()?;
        let points = self.asking("decimal").into_iter().find(|(_, it)| it.data_type().is_numeric());
        if let Some((_, field)) = points {
            let column = field.name();
            self.set(Entry::new("decimal", "point"))?;
            self.warnings.push(Warning::coded(
                Code::DoubtfulInput,
                format!(
                    "the points in `{column}` are ambiguous, and `decimal: point` reads 1.234 as a \
                 fraction; if they set off thousands, make it `decimal: comma`"
                ),
            ));
        }
        self.settle_long_integers()?;

        let (rows, columns) = profile::of(&self.table, |_| true, self.resources)?;
        if self.settings.get("header").is_none()
            && let Some(at) = columns.iter().position(Column::is_named_by_its_data)
        {
            let path = self.settings.path();
            let message =
                format!("{path} has no header: column {} is named like its values", at + 1);
            let help = "name the columns with `--header`, or add a first line that does";
            return Err(Error::input(message).with_help(help));
        }
        let texts = || columns.iter().filter(|column| column.is_text());
        let has_codes = texts().any(Column::has_na_among_codes);
        let markers = texts().flat_map(|column| &column.seen.markers);
        let markers = markers.filter(|marker| **marker != "NA" || !has_codes);
        let markers: Vec<_> = markers.map(|marker| marker.to_string()).collect();
        if markers.is_empty() || self.is_typed() || self.is_json() {
            return Ok((rows, columns));
        }
        let marked = texts().find(|column| !column.seen.markers.is_empty());
        self.add_markers(markers, marked.map_or("", |column| &column.name))?;
        profile::of(&self.table, |_| true, self.resources)
    }

    fn settle_markers(&mut self) -> Result<()> {
        let marked = self.asking("null_values");
        let (mut markers, mut first) = (Vec::new(), None);
        for (at, field) in &marked {
            markers.extend(cells::markers(&self.table, *at)?);
            first = first.or((!markers.is_empty()).then_some(field));
        }
        let Some(first) = first else { return Ok(()) };
        // The setting holds for every column, and `NA` is also Namibia and North America.
        if markers.iter().any(|marker| marker == "NA") {
            let is_text = |field: &Field| {
                field.data_type().is_string()
                    && marked.iter().all(|(_, it)| it.name() != field.name())
            };
            let (_, columns) = profile::of(&self.table, is_text, self.resources)?;
            let codes = columns.iter().filter(|column| column.has_na_among_codes());
            self.warnings.extend(codes.map(|Column { name, .. }| {
                let message = format!("`NA` is null among numbers, and so also in `{name}`");
                Warning::coded(Code::DoubtfulInput, message + ", where it may be a code")
                    .on_column(name)
            }));
        }
        self.add_markers(markers, first.name())
    }

    fn add_markers(&mut self, markers: Vec<String>, column: &str) -> Result<()> {
        self.markers.extend(markers);
        let why = match self.settings.get("null_values") {
            Some(earlier) => earlier.comment.clone(),
            None => format!("Found in place of a value, as in `{column}`."),
        };
        self.set(Entry::new("null_values", json!(self.markers)).because(why))
    }

    /// Sets the pattern of the first column that only one pattern fits.
    fn settle_dates(&mut self) -> Result<()> {
        if self.settings.get("date_format").is_some() {
            return Ok(());
        }
        for (at, field) in self.asking("date_format") {
            let column = field.name();
            let has_markers = |it: &Warning| {
                it.column.as_ref() == Some(column) && it.setting.as_deref() == Some("null_values")
            };
            let mut patterns = cells::date_patterns(&self.table, at)?;
            patterns.retain(|pattern| {
                let settings = self.settings.with(Entry::new("date_format", pattern.as_str()));
                settled(&settings, &[], self.folder, self.resources).is_ok_and(|table| {
                    table.schema().field(at).data_type().is_temporal()
                        || table.warnings().iter().any(has_markers)
                })
            });
            if let [pattern] = &patterns[..] {
                let why = format!("No other order of day and month fits every date in `{column}`.");
                return self.set(Entry::new("date_format", pattern.as_str()).because(why));
            }
        }
        Ok(())
    }

    /// Reads JSON integers that are too long for INT64 as decimals. In CSV such digits are codes.
    fn settle_long_integers(&mut self) -> Result<()> {
        let mut declared = Vec::new();
        for (at, field) in self.asking("type").into_iter().filter(|_| self.is_json()) {
            let name = field.name().clone();
            match cells::integer_digits(&self.table, at)? {
                Some(19..=38) => declared.push((name, DataType::Decimal128(38, 0))),
                Some(39..=76) => declared.push((name, DataType::Decimal256(76, 0))),
                _ => {}
            }
        }
        if !declared.is_empty() {
            self.table = settled(&self.settings, &declared, self.folder, self.resources)?;
        }
        Ok(())
    }

    /// Writes the source and the columns. It gives the rows, and all that a person should know.
    pub(super) fn declare(
        mut self,
        columns: &[Column],
        written: &mut Table,
    ) -> Result<(FileTable, Vec<Warning>)> {
        let (doubts, mut declared) = (self.table.warnings(), Vec::new());
        for column in columns {
            let (name, seen) = (&column.name, &column.seen);
            let (mut flags, mut why) = (Map::new(), String::new());
            let is_doubted = doubts.iter().any(|it| it.column.as_ref() == Some(name));
            // A declared type also says that a column which was given its name is meant.
            let is_inferred = (seen.values > 0 || is_doubted) && !self.is_typed();
            if let Some(type_name) = type_name(&column.data_type).filter(|_| is_inferred) {
                flags.insert("type".into(), type_name.into());
                declared.push((name.clone(), column.data_type.clone()));
            }
            if let Some((count, what)) = column.personal() {
                flags.insert("tags".into(), json!(["PII"]));
                why = format!(
                    "{} of {} look like {what}.",
                    grouped(count),
                    counted(seen.values, "value")
                );
            } else if seen.values == 0 {
                why = "It has no values to tell its type.".into();
            }
            if column.is_text()
                && seen.has_letters
                && column.may_show()
                && !is_doubted
                && let Some(cause) = self.table.text_cause(name)
            {
                let message = format!(
                    "`{name}` is declared as STRING, though most of its cells are of another type"
                );
                self.warnings.push(
                    Warning::coded(Code::DoubtfulInput, message).with_detail(cause).on_column(name),
                );
            }
            // JSON leaves out a key at will, and an entry that matches no column is an error.
            if !flags.is_empty() || !self.is_typed() && !self.is_json() {
                written.columns.push(Entry::new(name, flags).because(why));
            }
        }
        if let Some(first) = written.columns.first_mut().filter(|_| !declared.is_empty()) {
            let why = "Every cell is of its column's type. One that is not stops the run.";
            first.comment = format!("{why} {}", first.comment).trim_end().into();
        }

        let lasting = match doubts.is_empty() {
            true => Vec::new(),
            false => self.settings.open(self.folder, &declared)?.warnings(),
        };
        self.warnings.extend(doubts.into_iter().map(|mut doubt| {
            if lasting.contains(&doubt) {
                doubt.message += "; every run will warn of this until the file is mended";
            } else if columns
                .iter()
                .any(|it| it.is_text() && doubt.column.as_ref() == Some(&it.name))
            {
                doubt.message += "; the project declares it as STRING";
            }
            doubt
        }));
        written.source = self.settings.into_entries();
        Ok((self.table, self.warnings))
    }
}

fn settled(
    settings: &Settings,
    declared: &[(String, DataType)],
    folder: &Path,
    resources: &Resources,
) -> Result<FileTable> {
    settings.open(folder, declared)?.settle(resources.thread_count(), &resources.stop)
}

/// The name under which a type that was inferred from text is declared.
fn type_name(data_type: &DataType) -> Option<String> {
    let name = match data_type {
        DataType::Decimal128(digits, scale) => return Some(format!("NUMERIC({digits}, {scale})")),
        DataType::Decimal256(digits, scale) => {
            return Some(format!("BIGNUMERIC({digits}, {scale})"));
        }
        DataType::Timestamp(TimeUnit::Nanosecond, None) => "DATETIME(9)",
        DataType::Timestamp(TimeUnit::Nanosecond, Some(_)) => "TIMESTAMP(9)",
        nested if nested.is_nested() => return None,
        other => super::rules::family(other)?,
    };
    Some(name.into())
}
