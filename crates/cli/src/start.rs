//! `init` and `import`.

use std::path::PathBuf;

use serde_json::json;
use tablegate::{Result, Started, Starter, grouped};

use crate::args::{Args, Format};
use crate::output::{GOOD, Output, aligned, counted, printable};
use crate::progress::Spinner;
use crate::{diagnostics, interrupt};

#[derive(clap::Args)]
pub(crate) struct Init {
    /// Files, folders or globs: CSV, TSV, JSON, JSON Lines, Parquet or xlsx
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The address that owns the tables
    #[arg(long, value_name = "EMAIL")]
    owner: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct Import {
    /// An ODCS v3 contract or a dbt schema.yml
    contract: PathBuf,
    /// The address that owns the tables, in place of the contract's
    #[arg(long, value_name = "EMAIL")]
    owner: Option<String>,
}

pub(crate) fn init(args: &Args, given: &Init, out: &mut Output) -> Result<()> {
    let (spinner, options) = Spinner::watch(args.options().stop_on(interrupt::flag()));
    let started = starter(args, given.owner.as_ref()).init(&given.files, &options)?;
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
