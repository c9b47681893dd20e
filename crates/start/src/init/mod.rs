//! Rules that some files suggest.
//!
//! One scan of each table gives its [`profile`], from which the [`rules`] for rows follow. Its
//! [`keys`] are proposed from the profile and proved by the expectations that will check them.

mod cells;
mod files;
mod keys;
mod links;
mod personal;
mod profile;
mod ranges;
mod reading;
mod rules;
mod settings;
mod words;

use std::path::{Path, PathBuf};

use chrono::{DateTime, NaiveDate, Utc};
use tablegate_connectors::FileSource;
use tablegate_core::{Error, Result};
use tablegate_expectations::Calendar;
use tablegate_sql::{Resources, Session};

use self::keys::Prover;
use self::profile::Column;
use self::reading::Reading;
use super::draft::{Draft, Table, counted};

/// What is known of one table.
struct Profiled {
    name: String,
    rows: u64,
    files: usize,
    /// Whether its files are named for their dates, so that more are to come.
    is_dated: bool,
    columns: Vec<Column>,
    /// Whether its files state their types.
    is_typed: bool,
    /// The columns of its primary key.
    key: Vec<usize>,
    /// The columns that were proved unique and never null.
    unique: Vec<usize>,
    /// The columns that refer to another table.
    linked: Vec<usize>,
}

/// `given` has the keys that every source takes, besides its path.
pub fn draft(
    data: &[PathBuf],
    given: &FileSource,
    folder: &Path,
    resources: &Resources,
    (now, today): (DateTime<Utc>, NaiveDate),
) -> Result<Draft> {
    let session = Session::new(resources, today, chrono_tz::UTC);
    let mut draft = Draft {
        heading: "Suggested by `tablegate init`. Each comment says what the data showed, which is \
                  not always what it must show: keep the rules that you mean."
            .into(),
        ..Draft::default()
    };

    let mut tables = Vec::new();
    for group in files::groups(data, given, folder, &mut draft)? {
        for mut reading in Reading::all(&group, given, folder, resources, &mut draft)? {
            let (rows, columns) = reading.profile()?;
            let named = |name: &String| match &reading.sheet {
                Some(sheet) => words::identifier(&format!("{name}_{sheet}")),
                None => name.clone(),
            };
            let name = draft.free_name(&group.names.iter().map(named).collect::<Vec<_>>());
            let files = counted(group.files as u64, "file");
            let mut table = Table {
                name: name.clone(),
                comment: format!("{} in {files}.", counted(rows, "row")),
                rows: Some(rows),
                ..Table::default()
            };
            let is_typed = reading.is_typed();
            let (files, warnings) = reading.declare(&columns, &mut table)?;
            draft.warnings.extend(warnings.into_iter().map(|it| it.on_table(&name)));
            draft.tables.push(table);
            session.register(&name, files.into())?;
            let (key, unique, linked) = Default::default();
            tables.push(Profiled {
                name,
                rows,
                files: group.files,
                is_dated: group.is_dated,
                columns,
                is_typed,
                key,
                unique,
                linked,
            });
        }
    }
    if tables.is_empty() {
        let causes = draft.warnings.iter().map(|warning| Error::input(&warning.message));
        let none = Error::input("there is no table to write a project for")
            .with_help("name CSV, TSV, JSON, JSON Lines, Parquet or xlsx files");
        Error::all(causes.chain([none]))?;
    }

    let prover = Prover { session: &session, calendar: Calendar::new(now, today, chrono_tz::UTC) };
    for (at, table) in tables.iter_mut().enumerate() {
        keys::find(table, &prover, at, &mut draft)?;
    }
    links::find(&mut tables, &prover, &mut draft)?;
    for (table, written) in tables.iter().zip(&mut draft.tables) {
        rules::suggest(table, today, written);
    }
    Ok(draft)
}

impl Profiled {
    fn names(&self, columns: &[usize]) -> Vec<&str> {
        columns.iter().map(|&at| self.columns[at].name.as_str()).collect()
    }
}

/// The end of a sentence of evidence, which owns up to a small sample.
fn caveat(rows: u64) -> &'static str {
    if rows < 20 { ", which are too few to rule out chance." } else { "." }
}
