//! A run's results for other systems: JUnit for CI, and OpenLineage for a catalog.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use tablegate::report::Junit;
use tablegate::report::openlineage::{Endpoint, Job};
use tablegate::{Error, ErrorKind, Options, Project, Report, Result};

use crate::args::Args;

#[derive(clap::Args)]
pub(crate) struct Exports {
    /// Write the results as JUnit XML, whatever the exit status
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write OpenLineage events as JSON Lines, or post them to an http(s) URL
    #[arg(long, value_name = "FILE|URL")]
    openlineage: Option<PathBuf>,
}

/// The commands that export.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Judging {
    Run,
    Check,
    Expect,
}

/// The exports that are ready to be written.
pub(crate) struct Opened {
    junit: Option<Written>,
    openlineage: Option<Events>,
}

enum Events {
    File(Written),
    Server(Endpoint),
}

struct Written(PathBuf, File);

impl Exports {
    /// Comes before the run, so that a wrong path costs no commit, and so that a run which is killed
    /// does not leave the results of an earlier one in its place.
    pub(crate) fn open(&self) -> (Opened, Vec<Error>) {
        let mut errors = Vec::new();
        let junit = self.junit.as_deref().map(Written::create);
        let junit = junit.and_then(|it| it.map_err(|error| errors.push(error)).ok());
        let events = self.openlineage.as_deref().map(|target| match junit {
            Some(Written(ref path, _)) if path == target => {
                Err(Error::project("`--junit` and `--openlineage` name the same file"))
            }
            _ => Events::open(target),
        });
        let openlineage = events.and_then(|it| it.map_err(|error| errors.push(error)).ok());
        (Opened { junit, openlineage }, errors)
    }
}

impl Opened {
    pub(crate) fn write(
        self,
        args: &Args,
        command: Judging,
        project: Option<&Project>,
        options: &Options,
        report: &Report,
    ) -> Result<()> {
        let unsent = self.openlineage.and_then(|events| {
            let job = job(args, command);
            let job = match project {
                Some(project) => project.openlineage(job, options, report),
                None => Ok(job),
            };
            let sent = job.and_then(|job| events.send(&job.events(report)));
            sent.map_err(|error| error.context("the OpenLineage events were not delivered")).err()
        });
        let unwritten = self.junit.and_then(|file| {
            let junit =
                unsent.iter().fold(Junit::new(report), |it, error| it.error("openlineage", error));
            junit.to_xml().and_then(|xml| file.write(&xml)).err()
        });
        Error::all(unsent.into_iter().chain(unwritten))
    }
}

impl Events {
    fn open(target: &Path) -> Result<Self> {
        let Some(url) = target.to_str().filter(|text| text.contains("://")) else {
            return Written::create(target).map(Self::File);
        };
        let key = variable("OPENLINEAGE_API_KEY");
        let server = key.into_iter().fold(Endpoint::new(url)?, Endpoint::api_key);
        let ca_file = variable("OPENLINEAGE_CA_FILE");
        Ok(Self::Server(ca_file.into_iter().fold(server, Endpoint::ca_file)))
    }

    fn send(self, events: &[serde_json::Value]) -> Result<()> {
        match self {
            Self::File(file) => {
                file.write(&events.iter().map(|event| format!("{event}\n")).collect::<String>())
            }
            Self::Server(endpoint) => events.iter().try_for_each(|event| endpoint.send(event)),
        }
    }
}

impl Written {
    fn create(path: &Path) -> Result<Self> {
        let file =
            path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(path));
        file.map(|file| Self(path.to_owned(), file)).map_err(|cause| unwritable(path, &cause))
    }

    fn write(mut self, text: &str) -> Result<()> {
        self.1.write_all(text.as_bytes()).map_err(|cause| unwritable(&self.0, &cause))
    }
}

fn unwritable(path: &Path, cause: &std::io::Error) -> Error {
    Error::new(ErrorKind::Store, format!("cannot write {}: {cause}", path.display()))
}

/// Named for the folder that it works in and for its command, as in `flights.run`.
fn job(args: &Args, command: Judging) -> Job {
    let (folder, command) = match command {
        Judging::Run => (args.project_file().parent(), "run"),
        Judging::Check => (args.project_file().parent(), "check"),
        Judging::Expect => (None, "expect"),
    };
    let folder = Path::new(".").join(folder.unwrap_or(Path::new(""))).canonicalize();
    let folder = folder.unwrap_or_default();
    let name = folder.file_name().map_or("tablegate".into(), |name| name.to_string_lossy());
    let namespace = variable("OPENLINEAGE_NAMESPACE").unwrap_or_else(|| "default".into());
    Job::new(namespace, format!("{name}.{command}"))
}

/// CI systems set a secret that they do not have to the empty text.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|it| !it.is_empty())
}
