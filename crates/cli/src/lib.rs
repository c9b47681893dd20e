//! The `tablegate` command: arguments in, terminal output and an exit status out.
//!
//! The library is there for the Python package, and its interface may change in any release.

mod args;
mod catalog;
mod cluster;
mod diagnostics;
mod editor;
mod exports;
mod html;
mod interrupt;
mod logging;
mod mend;
mod output;
mod plan;
mod progress;
mod query;
mod report;
mod run;
mod start;
mod store;

use std::ffi::OsString;

use clap::Parser;
use tablegate::{Error, ExitStatus, Loader, Result};

use crate::args::{Args, Command, Format};
use crate::output::Output;

/// Carries out a command line, whose first word is the program's name. `loader` reads its project.
pub fn main(words: impl IntoIterator<Item = OsString>, loader: Loader) -> ExitStatus {
    let mut out = Output::new();
    let mut args = Args::try_parse_from(words).unwrap_or_else(|error| {
        if error.use_stderr() && args::asks_for_json_report() {
            let error = Error::project(error.to_string().trim_start_matches("error: ").trim_end());
            out.json(tablegate::RunError::from(error).report());
            out.finish();
        }
        error.exit()
    });
    args.loader = loader;
    logging::start(&args);
    let mut exit = dispatch(&args, &mut out).unwrap_or_else(|error| {
        diagnostics::error(&error);
        ExitStatus::from(&error)
    });
    if let Some(cause) = out.finish() {
        diagnostics::error(&Error::compute(format!("cannot write to standard output: {cause}")));
        // The status of a run says whether it committed, however its report fared.
        if exit == ExitStatus::Passed
            && !matches!(
                args.command,
                Command::Run { .. }
                    | Command::Stream { .. }
                    | Command::Replay { .. }
                    | Command::Discard { .. }
                    | Command::Undelete { .. }
                    | Command::Restore { .. }
            )
        {
            exit = ExitStatus::NotCarriedOut;
        }
    }
    exit
}

fn dispatch(args: &Args, out: &mut Output) -> Result<ExitStatus> {
    let own_formats: &[Format] = match args.command {
        Command::Sql { .. } | Command::Failures(_) => &[Format::Csv],
        Command::Lineage { .. } => &[Format::Dot, Format::Mermaid],
        _ => &[],
    };
    if !matches!(args.format, Format::Text | Format::Json) && !own_formats.contains(&args.format) {
        return Err(Error::project("this command does not have that `--format`").with_help(
            "all take `text` and `json`; `sql` and `failures` also `csv`; `lineage` also `dot` and `mermaid`",
        ));
    }
    match &args.command {
        Command::Init(init) => start::init(args, init, out),
        Command::Import(import) => start::import(args, import, out),
        Command::Run { judged, resend } => return Ok(run::run(args, judged, resend, out)),
        Command::Check(judged) => return Ok(run::check(args, judged, out)),
        Command::Stream { targets, until_idle } => {
            return Ok(run::stream(args, targets, *until_idle, out));
        }
        Command::Replay { table, from, key } => {
            return Ok(run::replay(args, table, from.as_deref(), key, out));
        }
        Command::Discard { table, condition } => mend::discard(args, table, condition, out),
        Command::Failures(given) => mend::failures(args, given, out),
        Command::Backtest { table, by } => return mend::backtest(args, table, by.as_deref(), out),
        Command::Diff(given) => mend::diff(args, given, out),
        Command::Views { at } => store::views(args, *at, out),
        Command::Expect(scripts) => return Ok(run::expect(args, scripts, out)),
        Command::Validate(targets) => return plan::validate(args, targets, out),
        Command::Explain(targets) => plan::explain(args, targets, out),
        Command::Sql { query, at } => query::sql(args, query, *at, out),
        Command::Report(given) => html::report(args, given, out),
        Command::Cluster(server) => cluster::serve(args, server, out),
        Command::Schema => editor::schema(out),
        Command::Completions { shell } => editor::completions(*shell, out),
        Command::Log => store::log(args, out),
        Command::Files { table, at } => store::files(args, table, *at, out),
        Command::Vacuum { retain, retain_runs, dry_run } => {
            store::vacuum(args, *retain, *retain_runs, *dry_run, out)
        }
        Command::Verify => store::verify(args, out),
        Command::Restore { version } => store::restore(args, *version, out),
        Command::Undelete { name } => store::undelete(args, name, out),
        Command::Search(search) => catalog::search(args, search, out),
        Command::Show { name } => catalog::show(args, name, out),
        Command::Lineage { name, upstream, .. } => catalog::lineage(args, name, *upstream, out),
    }?;
    Ok(ExitStatus::Passed)
}
