//! The commands that judge data.

use std::collections::BTreeMap;
use std::io::Write;

use tablegate::{
    Code, Error, ErrorKind, ExitStatus, Options, Project, Report, Result, RunError, Warning,
};

use crate::args::{Args, Format, Judged, Scripts, Targets};
use crate::exports::{Exports, Judging};
use crate::output::Output;
use crate::progress::Spinner;
use crate::{diagnostics, interrupt, report};

pub(crate) fn run(args: &Args, given: &Judged, resend: &[String], out: &mut Output) -> ExitStatus {
    let options = resend.iter().fold(given.options(args), Options::resend);
    judge(args, Judging::Run, args.project(), options, &given.exports, out)
}

pub(crate) fn check(args: &Args, given: &Judged, out: &mut Output) -> ExitStatus {
    judge(args, Judging::Check, args.project(), given.options(args), &given.exports, out)
}

pub(crate) fn replay(
    args: &Args,
    table: &str,
    from: Option<&str>,
    key: &[String],
    out: &mut Output,
) -> ExitStatus {
    let ended = watched(args.options(), |options| match from {
        Some(file) => args.project()?.replay_from(table, file, key, options),
        None => args.project()?.replay(table, options),
    });
    conclude(args, ended.as_ref(), true, out)
}

pub(crate) fn stream(
    args: &Args,
    targets: &Targets,
    until_idle: bool,
    out: &mut Output,
) -> ExitStatus {
    let options = args.options_for(targets).stop_on(interrupt::flag());
    let options = if until_idle { options.until_idle() } else { options };
    out.one_line_each();
    let (mut exit, mut delivered) = (ExitStatus::Passed, BTreeMap::new());
    let ended = args.project().map_err(RunError::from).and_then(|project| {
        project.stream(&options, |report| {
            exit = conclude(args, Ok(report), true, out);
            delivered.extend(report.subscribers.iter().map(|it| (it.name.clone(), it.delivered)));
            let _ = out.flush();
        })
    });
    if let Err(failed) = &ended {
        exit = conclude(args, Err(failed), true, out);
    }
    if exit == ExitStatus::Passed && delivered.values().any(|delivered| !delivered) {
        exit = ExitStatus::NotDelivered;
    }
    if matches!(exit, ExitStatus::Failed | ExitStatus::NotCarriedOut) {
        let stopped =
            Error::compute("the stream stopped; the batches before this one are committed");
        diagnostics::error(&stopped.with_help(
            "mend or remove the input, change the rule, or set `on_bad_file`; then start the stream again, and it goes on from this batch",
        ));
    }
    exit
}

pub(crate) fn expect(args: &Args, given: &Scripts, out: &mut Output) -> ExitStatus {
    let mut project = Project::new("").time_zone(given.time_zone);
    project = given.scripts.iter().fold(project, Project::expectation_file);
    project =
        given.dataset.iter().fold(project, |project, (name, folder)| project.dataset(name, folder));
    // A store that happens to be in the working folder is not this check's.
    let no_store = tempfile::tempdir()
        .map_err(|error| Error::store(format!("cannot make a temporary folder: {error}")));
    let options = no_store
        .iter()
        .fold(given.cluster.apply(args.options()), |options, it| options.store(it.path()));
    let project = no_store.as_ref().map(|_| project).map_err(Error::clone);
    judge(args, Judging::Expect, project, options, &given.exports, out)
}

fn judge(
    args: &Args,
    command: Judging,
    project: Result<Project>,
    options: Options,
    exports: &Exports,
    out: &mut Output,
) -> ExitStatus {
    let commits = command == Judging::Run;
    let (exports, unopened) = exports.open();
    let project =
        Error::all(project.as_ref().err().cloned().into_iter().chain(unopened)).and(project);
    let ended = watched(options.clone(), |options| {
        let project = project.as_ref().map_err(Error::clone)?;
        if commits { project.run(options) } else { project.check(options) }
    });
    let exit = conclude(args, ended.as_ref(), commits, out);

    let report = ended.as_ref().unwrap_or_else(RunError::report);
    let Err(error) = exports.write(args, command, project.as_ref().ok(), &options, report) else {
        return exit;
    };
    diagnostics::error(&error);
    // The status says whether the run committed, however its exports fared.
    match exit {
        ExitStatus::Passed if commits => ExitStatus::NotDelivered,
        ExitStatus::Passed => ExitStatus::NotCarriedOut,
        _ => exit,
    }
}

fn watched<T>(options: Options, work: impl FnOnce(&Options) -> T) -> T {
    let (_spinner, options) = Spinner::watch(options.stop_on(interrupt::flag()));
    work(&options)
}

fn conclude(
    args: &Args,
    ended: Result<&Report, &RunError>,
    commits: bool,
    out: &mut Output,
) -> ExitStatus {
    let report = ended.unwrap_or_else(RunError::report);
    report.warnings.iter().for_each(diagnostics::warning);
    for alert in &report.alerts {
        for (channel, cause) in
            alert.deliveries.iter().filter_map(|it| Some((&it.name, it.error.as_ref()?)))
        {
            diagnostics::warning(&Warning::coded(
                Code::NotDelivered,
                format!("the {channel} alert to {} was not sent: {cause}", alert.owner),
            ));
        }
    }
    for delivery in &report.subscribers {
        let (name, Some(cause)) = (&delivery.name, &delivery.error) else { continue };
        let message = format!("the subscriber `{name}` was not delivered: {cause}");
        let error = Error::new(ErrorKind::Delivery, message);
        diagnostics::error(&error.with_code(delivery.code.unwrap_or(Code::NotDelivered)));
    }
    if let Err(failed) = ended {
        diagnostics::error(failed.error());
    }
    let exit = ExitStatus::from(report);
    if args.format == Format::Json {
        out.json(report);
    } else if exit != ExitStatus::InvalidProject {
        report::print(report, commits, out);
    }
    exit
}
