//! The commands for a red night, and for trying a change.

use std::path::Path;

use tablegate::{ExitStatus, FileSink, Outcome, Result, Sample, grouped};

use crate::args::{Args, Format};
use crate::output::{BAD, FAINT, GOOD, Output, STRONG, aligned, counted, printable};
use crate::{diagnostics, interrupt, query, report};

#[derive(clap::Args)]
pub(crate) struct Failures {
    /// The table's name
    table: String,
    /// The run's id [default: the table's latest run]
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// Write them to a .csv, .tsv, .jsonl or .parquet file
    #[arg(long, value_name = "FILE")]
    output: Option<String>,
    /// Put ' before text in that file which a spreadsheet would take for a formula
    #[arg(long, requires = "output")]
    inert_formulas: bool,
}

#[derive(clap::Args)]
pub(crate) struct Versions {
    /// The table's name
    table: String,
    /// The earlier version [default: the one before the table was last written]
    #[arg(long, value_name = "VERSION")]
    from: Option<u64>,
    /// The later version [default: the newest]
    #[arg(long, value_name = "VERSION")]
    to: Option<u64>,
    /// The columns that identify a row; with none, rows are only added or removed
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    key: Vec<String>,
}

pub(crate) fn failures(args: &Args, given: &Failures, out: &mut Output) -> Result<()> {
    let project = args.project_of_store()?;
    let rows = args.reader(&project, None)?.failures(&given.table, given.run.as_deref())?;
    let Some(path) = &given.output else { return query::print(args, rows, out) };
    let (sink, mut count) = (FileSink::new(path).inert_formulas(given.inert_formulas), 0);
    sink.validate()?;
    let schema = rows.schema();
    let rows = rows.inspect(|batch| count += batch.as_ref().map_or(0, |it| it.num_rows()));
    sink.write(Path::new(""), schema, rows)
        .map_err(|error| tablegate::Error::compute(error.to_string()))?;
    match args.format {
        Format::Json => out.json(&serde_json::json!({"rows": count, "file": path})),
        _ => out.line(format!(
            "Wrote {} to {}, with no value masked",
            counted(count, "row"),
            printable(path)
        )),
    }
    Ok(())
}

pub(crate) fn discard(args: &Args, table: &str, condition: &str, out: &mut Output) -> Result<()> {
    let done =
        args.project()?.discard(table, condition, &args.options().stop_on(interrupt::flag()))?;
    let left = format!("{} in {}", counted(done.left, "row"), printable(table));
    match done.version {
        _ if args.format == Format::Json => out.json(&done),
        Some(version) => out.line(format!(
            "Committed version {version}: discarded {}, which leaves {left}",
            counted(done.rows, "row")
        )),
        None => {
            out.line(format!("The condition is true of none of the {left}; nothing was committed"))
        }
    }
    Ok(())
}

pub(crate) fn backtest(
    args: &Args,
    table: &str,
    by: Option<&str>,
    out: &mut Output,
) -> Result<ExitStatus> {
    let found = args.project()?.backtest(table, by, &args.options().stop_on(interrupt::flag()))?;
    found.warnings.iter().for_each(diagnostics::warning);
    let exit =
        if found.outcome == Outcome::Passed { ExitStatus::Passed } else { ExitStatus::Failed };
    if args.format == Format::Json {
        out.json(&found);
        return Ok(exit);
    }
    let changed = found
        .batches
        .iter()
        .filter(|it| it.outcome != Outcome::Passed || it.newly_rejected + it.newly_kept > 0);
    let rows = changed.clone().map(|it| {
        let outcome = it.failures.first().map_or("passes", String::as_str);
        let [rows, rejected, kept] = [it.rows, it.newly_rejected, it.newly_kept].map(grouped);
        vec![it.batch.clone().unwrap_or("null".into()), rows, rejected, kept, outcome.to_owned()]
    });
    if changed.clone().next().is_some() {
        table_of(
            vec![by.unwrap_or("run"), "rows", "newly rejected", "newly kept", "outcome"],
            rows,
            out,
        );
    }
    report::expectations(&Vec::from_iter(&found.expectations), out);
    let failed = changed.clone().filter(|it| it.outcome != Outcome::Passed).count();
    let (rejected, kept) = changed
        .fold((0, 0), |(rejected, kept), it| (rejected + it.newly_rejected, kept + it.newly_kept));
    let ending = format!(
        "{} of {} batches would have failed; {} newly rejected, {} newly kept; nothing was written",
        grouped(failed as u64),
        grouped(found.batches.len() as u64),
        counted(rejected, "row"),
        grouped(kept)
    );
    out.line(out.paint(if exit == ExitStatus::Passed { GOOD } else { BAD }.bold(), &ending));
    Ok(exit)
}

pub(crate) fn diff(args: &Args, given: &Versions, out: &mut Output) -> Result<()> {
    let project = args.project_of_store()?;
    let reader = project.reader(&args.options().stop_on(interrupt::flag()))?;
    let found = given.to.into_iter().try_fold(reader, tablegate::Reader::at)?.diff(
        &given.table,
        given.from,
        &given.key,
    )?;
    if args.format == Format::Json {
        out.json(&found);
        return Ok(());
    }
    let [added, removed, changed] = [found.added, found.removed, found.changed].map(grouped);
    let title = format!("{}, version {} to {}", given.table, found.from, found.to);
    out.line(format!(
        "{}  {added} added   {removed} removed   {changed} changed",
        out.paint(STRONG, &title)
    ));
    let columns = found
        .columns
        .iter()
        .map(|(name, rows)| [name.clone(), format!("changed in {}", counted(*rows, "row"))]);
    let columns =
        columns.chain(found.added_columns.iter().map(|name| [name.clone(), "is new".into()]));
    let columns =
        columns.chain(found.removed_columns.iter().map(|name| [name.clone(), "is gone".into()]));
    aligned(columns).iter().for_each(|line| out.line(format!("  {}", line.trim_end())));
    for (sign, sample) in [
        ("added", &found.added_rows),
        ("removed", &found.removed_rows),
        ("was", &found.changed_from),
        ("is", &found.changed_to),
    ] {
        sample_of(sign, sample, out);
    }
    Ok(())
}

fn sample_of(title: &str, sample: &Sample, out: &mut Output) {
    let cells = |row: &Vec<Option<String>>| {
        [String::new()]
            .into_iter()
            .chain(row.iter().map(|it| it.clone().unwrap_or("null".into())))
            .collect()
    };
    if !sample.rows.is_empty() {
        out.line("");
        table_of(
            [title].into_iter().chain(sample.columns.iter().map(String::as_str)).collect(),
            sample.rows.iter().map(cells),
            out,
        );
    }
}

fn table_of(header: Vec<&str>, rows: impl Iterator<Item = Vec<String>>, out: &mut Output) {
    let header = header.into_iter().map(str::to_owned).collect();
    for (at, line) in aligned([header].into_iter().chain(rows)).iter().enumerate() {
        out.line(out.paint(if at == 0 { FAINT } else { anstyle::Style::new() }, line.trim_end()));
    }
}
