//! `init` and `import`.

use std::path::PathBuf;

use serde_json::json;
use tablegate::{FileSource, Result, Started, Starter, grouped};

use crate::args::{Args, Format};
use crate::output::{GOOD, Output, aligned, counted, printable};
use crate::progress::Spinner;
use crate::{diagnostics, interrupt};

#[derive(clap::Args)]
pub(crate) struct Init {
    /// Files, folders or globs: CSV, TSV, JSON, JSON Lines, Parquet, Arrow or xlsx
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The address that owns the tables
    #[arg(long, value_name = "EMAIL")]
    owner: Option<String>,
    #[command(flatten)]
    reading: Box<Reading>,
}

/// The keys of a source, for every file.
#[derive(clap::Args)]
#[command(next_help_heading = "How to read the files, in place of a guess")]
struct Reading {
    /// The character between cells, or `tab`
    #[arg(long, value_name = "CHAR")]
    delimiter: Option<String>,
    /// The character around a cell, or `none`
    #[arg(long, value_name = "CHAR")]
    quote: Option<String>,
    /// The character before a quote inside quotes, such as a backslash
    #[arg(long, value_name = "CHAR")]
    escape: Option<String>,
    /// The encoding, such as windows-1252
    #[arg(long, value_name = "LABEL")]
    encoding: Option<String>,
    /// The number of lines or rows above the header
    #[arg(long, value_name = "N")]
    skip_rows: Option<u64>,
    /// `true`, `false`, or names with commas between them for files with no header
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    header: Vec<String>,
    /// The number of rows in the header
    #[arg(long, value_name = "N")]
    header_rows: Option<u64>,
    /// The number of lines or rows below the last record
    #[arg(long, value_name = "N")]
    skip_footer: Option<u64>,
    /// Spellings of null, with commas between them
    #[arg(long, value_name = "TEXTS", value_delimiter = ',', allow_hyphen_values = true)]
    null_values: Vec<String>,
    /// `point` or `comma`
    #[arg(long, value_name = "MARK")]
    decimal: Option<String>,
    /// The pattern of dates, such as %d/%m/%Y
    #[arg(long, value_name = "PATTERN")]
    date_format: Option<String>,
    /// The one sheet of a workbook to read
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Where the list of records is in a JSON document, such as data.items
    #[arg(long, value_name = "KEYS")]
    records: Option<String>,
}

impl Reading {
    fn apply(&self, mut source: FileSource) -> FileSource {
        source = self.delimiter.iter().fold(source, FileSource::delimiter);
        source = self.quote.iter().fold(source, FileSource::quote);
        source = self.escape.iter().fold(source, FileSource::escape);
        source = self.encoding.iter().fold(source, FileSource::encoding);
        source = self.skip_rows.into_iter().fold(source, FileSource::skip_rows);
        source = self.header_rows.into_iter().fold(source, FileSource::header_rows);
        source = self.skip_footer.into_iter().fold(source, FileSource::skip_footer);
        source = self.decimal.iter().fold(source, FileSource::decimal);
        source = self.date_format.iter().fold(source, FileSource::date_format);
        source = self.sheet.iter().fold(source, FileSource::sheet);
        source = self.records.iter().fold(source, FileSource::records);
        source = source.null_values(&self.null_values);
        match &self.header[..] {
            [] => source,
            [flag] if flag == "true" || flag == "false" => source.header(flag == "true"),
            names => source.header_names(names),
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct Import {
    /// An ODCS v3 contract, a dbt schema.yml, or a dbt project's target/manifest.json
    contract: PathBuf,
    /// The address that owns the tables, in place of the contract's
    #[arg(long, value_name = "EMAIL")]
    owner: Option<String>,
}

pub(crate) fn init(args: &Args, given: &Init, out: &mut Output) -> Result<()> {
    let (spinner, options) = Spinner::watch(args.options().stop_on(interrupt::flag()));
    let starter = starter(args, given.owner.as_ref()).reading(|it| given.reading.apply(it));
    let started = starter.init(&given.files, &options)?;
    drop(spinner);
    report(args, &started, out);
    Ok(())
}

pub(crate) fn import(args: &Args, given: &Import, out: &mut Output) -> Result<()> {
    report(args, &starter(args, given.owner.as_ref()).import(&given.contract)?, out);
    Ok(())
}

fn starter(args: &Args, owner: Option<&String>) -> Starter {
    owner.into_iter().fold(Starter::new(args.project_file()), Starter::owner)
}

fn report(args: &Args, started: &Started, out: &mut Output) {
    let file = args.project_file().to_string_lossy();
    started.warnings.iter().for_each(diagnostics::warning);
    if args.format == Format::Json {
        out.json(&json!({"project": file, "tables": started.tables, "warnings": started.warnings}));
        return;
    }
    let tables = started.tables.iter().map(|table| {
        let rows = table
            .rows
            .map(|rows| format!("{} row{}", grouped(rows), if rows == 1 { "" } else { "s" }));
        [
            Some(table.name.clone()),
            Some(table.source.clone()),
            rows,
            Some(counted(table.rules, "rule")),
        ]
    });
    for line in aligned(tables.map(|cells| cells.into_iter().flatten())) {
        out.line(line.trim_end());
    }
    let rules = counted(started.tables.iter().map(|table| table.rules).sum::<usize>(), "rule");
    let wrote = format!("Wrote {file}: {}, {rules}", counted(started.tables.len(), "table"));
    out.line(format!("\n{}", out.paint(GOOD, &wrote)));
    let is_plain = file.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c));
    let project = match &*file {
        "tablegate.yaml" => String::new(),
        _ if is_plain => format!(" --project {file}"),
        _ => format!(" --project '{}'", file.replace('\'', r"'\''")),
    };
    out.line(format!("Read it through, then: tablegate run{}", printable(&project)));
}
