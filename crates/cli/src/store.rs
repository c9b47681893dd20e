//! The commands that look at a store, or after it.

use std::time::Duration;

use bytesize::ByteSize;
use serde_json::json;
use tablegate::store::{Fault, Operation, Vacuum};
use tablegate::{Error, LogEntry, Outcome, Result};

use crate::args::{Args, Format, RunRetention};
use crate::output::{Output, STRONG, aligned, counted, printable};

const MOST_TABLES: usize = 4;

pub(crate) fn log(args: &Args, out: &mut Output) -> Result<()> {
    let project = args.project_of_store()?;
    let reader = args.reader(&project, None)?;
    reader.damaged_runs()?.iter().for_each(crate::diagnostics::warning);
    let mut entries = reader.log()?;
    entries.reverse();
    if args.format == Format::Json {
        out.json(&entries);
    } else if entries.is_empty() {
        out.line("No runs yet");
    } else {
        let header =
            ["version", "started (UTC)", "today", "outcome", "run", "tables"].map(str::to_owned);
        for (at, line) in
            aligned([header].into_iter().chain(entries.iter().map(row))).iter().enumerate()
        {
            out.line(if at == 0 {
                out.paint(STRONG, line.trim_end())
            } else {
                line.trim_end().to_owned()
            });
        }
    }
    Ok(())
}

fn row(entry: &LogEntry) -> [String; 6] {
    let mut what = entry.tables.clone();
    if what.len() > MOST_TABLES {
        what = vec![counted(what.len(), "table")];
    }
    what.extend(entry.restores.map(|version| format!("restore {version}")));
    what.extend((entry.operation == Operation::Compact).then(|| "compact".into()));
    what.extend((entry.operation == Operation::Vacuum).then(|| "vacuum".into()));
    what.extend(entry.deleted.iter().map(|name| format!("delete {name}")));
    what.extend(entry.undeleted.iter().map(|name| format!("undelete {name}")));
    let outcome = match entry.outcome {
        Outcome::Passed if entry.vacuumed => "vacuumed",
        Outcome::Passed => "passed",
        Outcome::Failed => "failed",
        Outcome::Error => "error",
    };
    [
        entry.version.map_or("-".into(), |version| version.to_string()),
        entry.started_at.format("%Y-%m-%d %H:%M:%S").to_string(),
        entry.today.to_string(),
        outcome.into(),
        entry.run_id.clone(),
        what.join(", "),
    ]
}

pub(crate) fn files(args: &Args, table: &str, at: Option<u64>, out: &mut Output) -> Result<()> {
    let files = args.reader(&args.project_of_store()?, at)?.files(table)?;
    if args.format == Format::Json {
        out.json(&files);
    } else {
        files.iter().for_each(|file| out.line(file.display()));
    }
    Ok(())
}

pub(crate) fn undelete(args: &Args, name: &str, out: &mut Output) -> Result<()> {
    let version = args.project_of_store()?.undelete(name, &args.options())?;
    if args.format == Format::Json {
        out.json(&json!({"undeleted": name, "version": version}));
    } else {
        out.line(format!(
            "Committed version {version}: `{}` may be declared live again",
            printable(name)
        ));
    }
    Ok(())
}

pub(crate) fn restore(args: &Args, old: u64, out: &mut Output) -> Result<()> {
    let version = args.project_of_store()?.restore(old, &args.options())?;
    if args.format == Format::Json {
        out.json(&json!({"restored": old, "version": version}));
    } else {
        out.line(format!("Committed version {version}: the tables are as in version {old}"));
    }
    Ok(())
}

pub(crate) fn vacuum(
    args: &Args,
    retain: Option<Duration>,
    retain_runs: Option<RunRetention>,
    dry_run: bool,
    out: &mut Output,
) -> Result<()> {
    let settings = retain.into_iter().fold(Vacuum::default(), Vacuum::retain);
    let settings = match retain_runs {
        Some(RunRetention::Last(count)) => settings.retain_last_runs(count),
        Some(RunRetention::Within(period)) => settings.retain_runs(period),
        None => settings,
    };
    let settings = if dry_run { settings.dry_run() } else { settings };
    let done = args.project_of_store()?.vacuum(settings, &args.options())?;
    if args.format == Format::Json {
        out.json(&done);
        return Ok(());
    }
    let (compact, remove) =
        if dry_run { ("Would compact", "Would remove") } else { ("Compacted", "Removed") };
    for it in &done.compacted {
        out.line(format!("{compact} {} of {}", counted(it.files, "file"), printable(&it.table)));
    }
    match done.removed_versions.map(|versions| versions.into_inner()) {
        Some((first, last)) if first == last => out.line(format!("{remove} version {first}")),
        Some((first, last)) => out.line(format!("{remove} versions {first} to {last}")),
        None => {}
    }
    let (files, size) = (counted(done.removed_files.len(), "file"), ByteSize(done.removed_bytes));
    out.line(format!("{remove} {files} ({size})"));
    for file in done.removed_files.iter().filter(|_| dry_run) {
        out.line(format!("  {}", printable(file)));
    }
    if done.running > 0 {
        out.line(format!(
            "Kept what is needed by {}",
            counted(done.running, "running transaction")
        ));
    }
    done.version.iter().for_each(|version| out.line(format!("Committed version {version}")));
    Ok(())
}

pub(crate) fn verify(args: &Args, out: &mut Output) -> Result<()> {
    let found = args.project_of_store()?.verify(&args.options())?;
    if args.format == Format::Json {
        out.json(&found);
    } else if !found.problems.is_empty() {
        let rows = found.problems.iter().map(|problem| {
            let fault = match problem.fault {
                Fault::Missing => "missing",
                Fault::Unreadable => "unreadable",
                _ => "damaged",
            };
            let role = match (&problem.table, problem.version) {
                (Some(table), Some(version)) => {
                    format!("rows of {table}, last in version {version}")
                }
                (_, Some(version)) => format!("the record of version {version}"),
                _ => "a run record".into(),
            };
            [fault.into(), problem.path.clone(), role]
        });
        aligned(rows).iter().for_each(|line| out.line(line.trim_end()));
    } else if found.versions == 0 {
        out.line("Nothing is committed");
    } else {
        let versions = counted(found.versions as usize, "version");
        let (files, size) = (counted(found.files, "file"), ByteSize(found.bytes));
        out.line(format!("The store is sound: {versions}, {files} ({size})"));
    }
    match found.problems.len() {
        0 => Ok(()),
        count => Err(Error::store(format!("the store has {}", counted(count, "unsound file")))
            .with_help(
                "put files back from a backup, or `restore` a version that needs none of them",
            )),
    }
}

pub(crate) fn views(args: &Args, at: Option<u64>, out: &mut Output) -> Result<()> {
    let views = args.reader(&args.project_of_store()?, at)?.views()?;
    if args.format == Format::Json {
        out.json(&views);
    } else {
        views.iter().for_each(|view| out.line(view));
    }
    Ok(())
}
