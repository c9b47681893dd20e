//! The settings under which files are read rightly and with no warning.
//!
//! A reader's warning names the setting that settles it. Where the files bear out one value, that
//! is written with its evidence; where they do not, the choice is a warning of `init` as well.

use std::collections::BTreeSet;
use std::path::Path;

use chrono::NaiveDate;
use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{DataType, Field, TimeUnit};
use indexmap::IndexMap;
use serde_json::{Map, Value, json};
use tablegate_connectors::{FileSource, FileTable, ScanOptions};
use tablegate_core::{Code, Error, Result, Warning, grouped};

use super::files::{self, Group};
use super::profile::{self, Column};
use crate::Options;
use crate::start::draft::{Draft, Entry, Table, counted};
use crate::start::paths::literal;

const LEGACY_ENCODING: &str = "windows-1252";
const MOST_LINES_ABOVE_HEADER: u64 = 100;

/// A source's keys, the path first.
#[derive(Clone)]
struct Settings(IndexMap<String, Entry>);

impl Settings {
    fn new(path: &str) -> Self {
        let settings = Self(IndexMap::new()).with(Entry::new("path", path));
        if files::needs_format(path) {
            settings.with(Entry::new("format", "csv"))
        } else {
            settings
        }
    }

    fn with(&self, entry: Entry) -> Self {
        let mut settings = self.clone();
        settings.0.insert(entry.key.clone(), entry);
        settings
    }

    fn open(&self, folder: &Path, declared: &[(String, DataType)]) -> Result<FileTable> {
        let keys = self.0.values().map(|entry| (entry.key.clone(), entry.value.clone()));
        let source: FileSource = serde_json::from_value(Value::Object(keys.collect()))
            .map_err(|error| Error::project(error.to_string()))?;
        source.open(folder, declared)
    }

    /// What `open` gives, under a legacy encoding if the bytes are not UTF-8.
    fn decoded(self, open: impl Fn(&Self) -> Result<FileTable>) -> Result<(Self, FileTable)> {
        match open(&self) {
            Err(error) if error.help().is_some_and(|help| help.starts_with("set `encoding`")) => {
                let legacy = self.with(Entry::new("encoding", LEGACY_ENCODING));
                open(&legacy).map(|table| (legacy, table)).or(Err(error))
            }
            opened => Ok((self, opened?)),
        }
    }
}

fn names(table: &FileTable) -> Vec<String> {
    table.schema().fields().iter().map(|field| field.name().clone()).collect()
}

/// The names of one file's columns.
pub(super) fn header(path: &str, folder: &Path) -> Result<Vec<String>> {
    let opened = Settings::new(&literal(path)).decoded(|settings| settings.open(folder, &[]))?;
    Ok(names(&opened.1))
}

/// What stands in `text` after the last `start` and before the `end` that follows.
fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.rsplit_once(start)?.1.split_once(end)?.0)
}

pub(super) struct Reading<'a> {
    /// Set if the workbook has several.
    pub(super) sheet: Option<String>,
    folder: &'a Path,
    options: &'a Options,
    settings: Settings,
    table: FileTable,
    markers: BTreeSet<String>,
    warnings: Vec<Warning>,
}

impl<'a> Reading<'a> {
    /// One for the files, or one for each of their sheets.
    pub(super) fn all(
        group: &Group,
        folder: &'a Path,
        options: &'a Options,
        draft: &mut Draft,
    ) -> Result<Vec<Self>> {
        let open = |settings: Settings, sheet| {
            let (settings, table) = settings.decoded(|it| settled(it, folder, options))?;
            let (markers, warnings) = Default::default();
            Ok::<_, Error>(Self { sheet, folder, options, settings, table, markers, warnings })
        };
        let first = open(Settings::new(&group.path), None)?;
        let warnings = first.table.warnings();
        let sheets = warnings.iter().find_map(|warning| {
            let sheets = between(&warning.message, ": only the sheet `", "`; set `sheet`")?;
            Some(sheets.replacen("` is read, and not `", "`, `", 1))
        });
        let Some(sheets) = sheets else { return Ok(vec![first]) };
        let readings = sheets.split("`, `").filter_map(|sheet| {
            let reading = open(first.settings.with(Entry::new("sheet", sheet)), Some(sheet.into()));
            let left_out =
                |error: Error| format!("left out the sheet `{sheet}`: {}", error.message());
            reading.map_err(|error| draft.warn(left_out(error))).ok()
        });
        Ok(readings.collect())
    }

    fn ending(&self) -> String {
        files::ending(self.settings.0[0].value.as_str().unwrap_or_default())
    }

    pub(super) fn is_typed(&self) -> bool {
        self.ending() == "parquet"
    }

    fn is_json(&self) -> bool {
        self.ending().contains("json")
    }

    /// The reader's warnings that ask for a setting.
    fn asking(&self, key: &str) -> Vec<Warning> {
        let mut warnings = self.table.warnings();
        warnings.retain(|warning| warning.message.contains(&format!("set `{key}")));
        warnings
    }

    fn set(&mut self, entry: Entry) -> Result<()> {
        self.settings = self.settings.with(entry);
        self.table = settled(&self.settings, self.folder, self.options)?;
        Ok(())
    }

    /// Settles what can be, and gives the number of rows and the columns.
    pub(super) fn profile(&mut self) -> Result<(u64, Vec<Column>)> {
        if self.settings.0.contains_key("encoding") {
            self.warnings.push(Warning::coded(Code::DoubtfulInput, format!(
                "the bytes are not UTF-8, so `encoding` is a guess: {LEGACY_ENCODING}, as Excel \
                 writes in Western Europe and America"
            )));
        }
        self.pin("delimiter", [",", ";", "tab", "|"].map(Value::from))?;
        self.pin("skip_rows", (1..=MOST_LINES_ABOVE_HEADER).map(Value::from))?;
        self.settle_dates()?;
        self.settle_markers()?;
        let points = self.asking("decimal").into_iter().find(|it| it.message.contains("points of"));
        if let Some(Warning { column: Some(column), .. }) = points {
            self.set(Entry::new("decimal", "point"))?;
            self.warnings.push(Warning::coded(
                Code::DoubtfulInput,
                format!(
                    "the points in `{column}` are ambiguous, and `decimal: point` reads 1.234 as a \
                 fraction; if they set off thousands, make it `decimal: comma`"
                ),
            ));
        }

        let (rows, columns) = profile::of(&self.table, |_| true, self.options)?;
        if let Some(at) = columns.iter().position(Column::is_named_by_its_data) {
            let path = self.settings.0[0].value.as_str().unwrap_or_default();
            let message =
                format!("{path} has no header: column {} is named like its values", at + 1);
            return Err(Error::input(message).with_help("add a first line that names the columns"));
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
        profile::of(&self.table, |_| true, self.options)
    }

    /// Writes down what the reader detected and was not sure of.
    fn pin(&mut self, key: &str, values: impl IntoIterator<Item = Value>) -> Result<()> {
        let Some(doubt) = self.asking(key).pop() else { return Ok(()) };
        let detected = names(&self.table);
        let same = values.into_iter().map(|value| Entry::new(key, value)).find(|entry| {
            let table = self.settings.with(entry.clone()).open(self.folder, &[]);
            table.is_ok_and(|table| names(&table) == detected)
        });
        let Some(entry) = same else { return Ok(()) };
        let cause = doubt.message.rsplit_once("; set `").map_or("", |(cause, _)| cause);
        self.warnings.push(Warning::coded(
            Code::DoubtfulInput,
            format!("{cause}; `{key}: {}` is a guess", entry.value),
        ));
        self.set(entry)
    }

    fn settle_markers(&mut self) -> Result<()> {
        let warnings = self.asking("null_values");
        let Some(first) = warnings.first() else { return Ok(()) };
        let lists = warnings.iter().filter_map(|it| between(&it.message, "null_values: ['", "']`"));
        let markers: Vec<_> = lists.flat_map(|it| it.split("', '")).map(str::to_owned).collect();
        // The setting holds for every column, and `NA` is also Namibia and North America.
        if markers.iter().any(|marker| marker == "NA") {
            let is_text = |field: &Field| {
                field.data_type().is_string()
                    && warnings.iter().all(|it| it.column.as_ref() != Some(field.name()))
            };
            let (_, columns) = profile::of(&self.table, is_text, self.options)?;
            let codes = columns.iter().filter(|column| column.has_na_among_codes());
            self.warnings.extend(codes.map(|Column { name, .. }| {
                let message = format!("`NA` is null among numbers, and so also in `{name}`");
                Warning::coded(Code::DoubtfulInput, message + ", where it may be a code")
                    .on_column(name)
            }));
        }
        self.add_markers(markers, first.column.as_deref().unwrap_or_default())
    }

    fn add_markers(&mut self, markers: Vec<String>, column: &str) -> Result<()> {
        self.markers.extend(markers);
        let why = match self.settings.0.get("null_values") {
            Some(earlier) => earlier.comment.clone(),
            None => format!("Found in place of a value, as in `{column}`."),
        };
        self.set(Entry::new("null_values", json!(self.markers)).because(why))
    }

    /// Sets the pattern of the first column that only one pattern fits.
    fn settle_dates(&mut self) -> Result<()> {
        for column in self.asking("date_format").into_iter().filter_map(|it| it.column) {
            let (at, cells) = self.first_cells(&column)?;
            let fitting = date_patterns().filter(|pattern| {
                let fits = |cell: &String| NaiveDate::parse_and_remainder(cell, pattern).is_ok();
                cells.iter().all(fits)
                    && (self.settings.with(Entry::new("date_format", pattern.as_str())))
                        .open(self.folder, &[])
                        .and_then(|it| it.settle(self.options.thread_count(), &self.options.stop))
                        .is_ok_and(|table| {
                            let has_markers = |it: &Warning| {
                                it.column.as_ref() == Some(&column)
                                    && it.message.contains("set `null_")
                            };
                            table.schema().field(at).data_type().is_temporal()
                                || table.warnings().iter().any(has_markers)
                        })
            });
            if let [pattern] = &fitting.collect::<Vec<_>>()[..] {
                let why = format!("No other order of day and month fits every date in `{column}`.");
                return self.set(Entry::new("date_format", pattern.as_str()).because(why));
            }
        }
        Ok(())
    }

    /// The position of a column of text, and some cells that may be dates in another spelling.
    fn first_cells(&self, column: &str) -> Result<(usize, Vec<String>)> {
        let at = names(&self.table).iter().position(|name| name == column).unwrap_or_default();
        let scan = self.table.scan(ScanOptions::new(1).projection(vec![at]))?;
        let is_spelt = |cell: &&str| {
            cell.contains(|c: char| c.is_ascii_digit())
                && !cell.starts_with('#')
                && NaiveDate::parse_and_remainder(cell, "%Y-%m-%d")
                    .map_or(true, |_| cell.find('-') != Some(4))
        };
        for batch in (0..scan.partitions()).flat_map(|partition| scan.read(partition)) {
            let batch = batch?;
            let cells = batch.column(0).as_string_opt::<i32>().into_iter().flatten().flatten();
            let cells: Vec<_> = cells.map(str::trim).filter(is_spelt).map(str::to_owned).collect();
            if !cells.is_empty() {
                return Ok((at, cells));
            }
        }
        Ok((at, Vec::new()))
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
            let is_inferred = seen.values > 0 && !self.is_typed();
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
            let is_doubted = doubts.iter().any(|it| it.column.as_ref() == Some(name));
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
            } else {
                let cause = doubt.message.trim_end_matches(", or declare it as STRING");
                let cause = cause.trim_end_matches("; declare its `type`");
                doubt.message = format!("{cause}; it is declared as STRING until you change that");
            }
            doubt
        }));
        written.source = self.settings.0.into_values().collect();
        Ok((self.table, self.warnings))
    }
}

fn settled(settings: &Settings, folder: &Path, options: &Options) -> Result<FileTable> {
    settings.open(folder, &[])?.settle(options.thread_count(), &options.stop)
}

fn date_patterns() -> impl Iterator<Item = String> {
    let numeric =
        ["%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d/%m/%y", "%m/%d/%y", "%d/%B/%Y", "%d/%B/%y"];
    let marked =
        ["/", ".", "-"].into_iter().flat_map(move |mark| numeric.map(|it| it.replace('/', mark)));
    // Nobody who writes points puts the month first.
    let marked = marked.filter(|pattern| !pattern.starts_with("%m.") && pattern != "%Y-%m-%d");
    marked.chain(["%d %B %Y", "%B %d, %Y", "%B %d %Y", "%d. %B %Y"].map(String::from))
}

/// The name under which a type that was inferred from text is declared.
fn type_name(data_type: &DataType) -> Option<String> {
    let name = match data_type {
        DataType::Decimal128(digits, scale) => return Some(format!("NUMERIC({digits}, {scale})")),
        DataType::Timestamp(TimeUnit::Nanosecond, None) => "DATETIME(9)",
        DataType::Timestamp(TimeUnit::Nanosecond, Some(_)) => "TIMESTAMP(9)",
        nested if nested.is_nested() => return None,
        other => super::rules::family(other)?,
    };
    Some(name.into())
}
