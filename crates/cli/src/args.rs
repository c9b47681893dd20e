use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, Subcommand, ValueEnum};
use tablegate::chrono::NaiveDate;
use tablegate::{FailOn, Loader, Options, Project, Reader, Result, TimeZone};

use crate::cluster::OnCluster;

const PROJECT_FILE: &str = "tablegate.yaml";

const EXIT_STATUSES: &str = "\
Exit status:
  0  Passed
  1  The data failed a check; nothing was committed
  2  The command line or the project is wrong
  3  The run could not be carried out; nothing was committed
  4  Committed, but a subscriber or an export was not delivered";

/// A data quality gate: judges every row, checks each table, and publishes all tables or none.
#[derive(Parser)]
#[command(name = "tablegate", version, after_help = EXIT_STATUSES)]
pub(crate) struct Args {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// The project file [default: tablegate.yaml]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Global options")]
    project: Option<PathBuf>,
    /// The store's folder or s3://, gs:// or az:// URL, in place of the project's
    #[arg(long, global = true, value_name = "DIR", help_heading = "Global options")]
    store: Option<PathBuf>,
    /// Use this one of the project's `environments`
    #[arg(long, global = true, value_name = "NAME", help_heading = "Global options")]
    env: Option<String>,

    /// Give one of the project's `vars` another value
    #[arg(long, global = true, value_name = "NAME=VALUE", value_parser = variable, help_heading = "Global options")]
    var: Vec<(String, String)>,

    /// What reads the project, before the environment and the variables are chosen.
    #[arg(skip)]
    pub(crate) loader: Loader,

    /// How to print results; csv is for `sql` and `failures`, dot and mermaid for `lineage`
    #[arg(long, global = true, default_value = "text", help_heading = "Global options")]
    pub(crate) format: Format,
    /// The logical date, for `current_date` and date expectations
    #[arg(long, global = true, value_name = "YYYY-MM-DD", help_heading = "Global options")]
    today: Option<NaiveDate>,
    /// The most memory to use, such as 256MiB [default: 80% of the machine's]
    #[arg(long, global = true, value_name = "SIZE", value_parser = memory, help_heading = "Global options")]
    pub(crate) memory_limit: Option<usize>,
    /// How many threads work [default: one for each core]
    #[arg(long, global = true, value_name = "N", help_heading = "Global options")]
    pub(crate) threads: Option<NonZeroUsize>,
    /// Log each table, partition and delivery with the time that it took
    #[arg(short, long, global = true, help_heading = "Global options")]
    pub(crate) verbose: bool,
    /// Fail on the warnings with this code, such as unchecked; `warning` means warnings in general
    #[arg(
        long,
        global = true,
        value_name = "CODE",
        value_delimiter = ',',
        value_parser = code(),
        hide_possible_values = true,
        help_heading = "Global options"
    )]
    fail_on: Vec<FailOn>,
    /// Let the warnings with this code through this once, whatever `fail_on` says
    #[arg(
        long,
        global = true,
        value_name = "CODE",
        value_delimiter = ',',
        value_parser = code(),
        hide_possible_values = true,
        help_heading = "Global options"
    )]
    allow: Vec<FailOn>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Write a first project, with rules suggested by the data in some files
    Init(crate::start::Init),
    /// Write a project from an ODCS v3 contract or a dbt schema.yml
    Import(crate::start::Import),
    /// Compute, check and commit tables in one transaction
    Run {
        #[command(flatten)]
        judged: Judged,
        /// Replace all rows in the destination of this appending subscriber, whoever wrote them
        #[arg(long, value_name = "SUBSCRIBER")]
        resend: Vec<String>,
    },
    /// Give the verdicts of a run, and commit nothing
    Check(Judged),
    /// Watch the stream tables, and gate and commit each batch with what is downstream
    Stream {
        #[command(flatten)]
        targets: Targets,
        /// Stop once all that has arrived is committed
        #[arg(long)]
        until_idle: bool,
    },
    /// Judge an append table's quarantined rows by today's rules, and move those that pass
    Replay {
        /// The append table's name
        table: String,
        /// A file of mended rows, which stand in for the quarantined rows of their keys
        #[arg(long, value_name = "FILE", requires = "key")]
        from: Option<String>,
        /// The columns by which mended rows are matched
        #[arg(long, value_name = "COLUMN", value_delimiter = ',', requires = "from")]
        key: Vec<String>,
    },
    /// Take rows out of a quarantine, in a commit
    Discard {
        /// The quarantine's name
        table: String,
        /// A condition that is true of the rows to take out
        #[arg(long = "where", value_name = "CONDITION")]
        condition: String,
    },
    /// Show or save the rows that broke a table's checks
    Failures(crate::mend::Failures),
    /// Judge a table's committed and quarantined rows by today's rules, and write nothing
    Backtest {
        /// The table's name
        table: String,
        /// Make a batch of each value of this column [default: of each run]
        #[arg(long, value_name = "COLUMN")]
        by: Option<String>,
    },
    /// Compare two versions of a table
    Diff(crate::mend::Versions),
    /// Print the views by which DuckDB reads the committed tables
    Views {
        /// Read this version in place of the newest
        #[arg(long, value_name = "VERSION")]
        at: Option<u64>,
    },
    /// Check the project against schemas alone
    Validate(Targets),
    /// Show what a run would do, and the SQL of each expectation
    Explain(Targets),
    /// Run CALL scripts on folders of files, with no project
    Expect(Scripts),
    /// Query the committed tables
    Sql {
        /// A query in DataFusion's dialect
        query: String,
        /// Read this version in place of the newest
        #[arg(long, value_name = "VERSION")]
        at: Option<u64>,
    },
    /// Write the latest results, their history and the lineage as one HTML file
    Report(crate::html::HtmlArgs),
    /// List versions and runs, newest first
    Log,
    /// List the Parquet files of a committed table
    Files {
        /// The table's name
        table: String,
        /// Read this version in place of the newest
        #[arg(long, value_name = "VERSION")]
        at: Option<u64>,
    },
    /// Find tables, columns and other objects by their flags
    Search(SearchArgs),
    /// Show one object: its flags, their origins, its checks and their latest results
    Show {
        /// A name such as `users` or `users.email`
        name: String,
    },
    /// Show what depends on an object, or what it depends on
    Lineage {
        /// A name such as `users` or `users.email`
        name: String,
        /// What depends on it (the default)
        #[arg(long)]
        downstream: bool,
        /// What it depends on
        #[arg(long, conflicts_with = "downstream")]
        upstream: bool,
    },
    /// Join small files, and remove old versions and what dead runs left
    Vacuum {
        /// Keep each version that was the newest within this time, such as 30d or 12h [default: 7d]
        #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
        retain: Option<std::time::Duration>,
        /// Keep only so many run records, or those of this time, such as 1000 or 90d [default: all]
        #[arg(long, value_name = "COUNT|DURATION", value_parser = run_retention)]
        retain_runs: Option<RunRetention>,
        /// Show what would be done, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Read back the store, and name each missing or damaged file
    Verify,
    /// Bring back an earlier version as a new commit; tombstones stay
    Restore {
        /// A version that `log` lists
        version: u64,
    },
    /// Lift a committed tombstone, so that its name can be used again
    Undelete {
        /// The deleted object's name
        name: String,
    },
    /// Start a server of a cluster, for `run --cluster`
    #[command(subcommand)]
    Cluster(crate::cluster::Server),
    /// Print the JSON Schema of the project file, for editors
    Schema,
    /// Print a script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(clap::Args)]
pub(crate) struct Judged {
    #[command(flatten)]
    pub(crate) targets: Targets,
    #[command(flatten)]
    pub(crate) exports: crate::exports::Exports,
    /// Build this appended table again from all the input of its query
    #[arg(long, value_name = "TABLE")]
    full_refresh: Vec<String>,
    /// Take the anomalies of this table for a real change, which later runs may repeat
    #[arg(long, value_name = "TABLE")]
    accept: Vec<String>,
    /// Read every file that has been taken, to see whether it has changed
    #[arg(long)]
    rehash: bool,
    /// Write each table's offending rows to a Parquet file in this folder
    #[arg(long, value_name = "DIR")]
    failures: Option<PathBuf>,
}

#[derive(Clone, Copy)]
pub(crate) enum RunRetention {
    Last(usize),
    Within(std::time::Duration),
}

fn run_retention(text: &str) -> Result<RunRetention, humantime::DurationError> {
    text.parse()
        .map(RunRetention::Last)
        .or_else(|_| humantime::parse_duration(text).map(RunRetention::Within))
}

#[derive(clap::Args)]
pub(crate) struct Targets {
    /// The tables, all by default; +T adds what T reads, and T+ what reads T
    tables: Vec<String>,
    /// Take the tables of this project file
    #[arg(long, value_name = "FILE")]
    module: Vec<PathBuf>,
    #[command(flatten)]
    cluster: OnCluster,
}

#[derive(clap::Args)]
pub(crate) struct Scripts {
    /// Files of CALL statements
    #[arg(required = true, value_name = "SCRIPT")]
    pub(crate) scripts: Vec<String>,
    /// The folder that holds a dataset's tables
    #[arg(long, value_name = "NAME=DIR", value_parser = dataset)]
    pub(crate) dataset: Vec<(String, String)>,
    /// The zone that decides what "today" and "a day" are
    #[arg(long, value_name = "ZONE", default_value = "UTC")]
    pub(crate) time_zone: TimeZone,
    #[command(flatten)]
    pub(crate) cluster: OnCluster,
    #[command(flatten)]
    pub(crate) exports: crate::exports::Exports,
}

#[derive(clap::Args)]
pub(crate) struct SearchArgs {
    /// Text in a name or a description
    pub(crate) text: Option<String>,
    /// Has this tag, its own or inherited
    #[arg(long)]
    pub(crate) tag: Vec<String>,
    /// Has this owner
    #[arg(long)]
    pub(crate) owner: Option<String>,
    /// Is deprecated
    #[arg(long)]
    pub(crate) deprecated: bool,
    /// Is a tombstone
    #[arg(long)]
    pub(crate) deleted: bool,
    /// Is needed by no other live object
    #[arg(long)]
    pub(crate) unused: bool,
    /// Also follow tags through filters, joins, groups and sorts
    #[arg(long)]
    pub(crate) indirect: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
    Csv,
    Dot,
    Mermaid,
}

fn code() -> impl TypedValueParser<Value = FailOn> {
    PossibleValuesParser::new(FailOn::names()).try_map(|name| name.parse::<FailOn>())
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    dataset(text).map_err(|_| "write it as NAME=VALUE")
}

fn dataset(text: &str) -> Result<(String, String), &'static str> {
    let (name, folder) = text.split_once('=').ok_or("write it as NAME=DIR")?;
    Ok((name.to_owned(), folder.to_owned()))
}

fn memory(text: &str) -> Result<usize, &'static str> {
    let size = text.parse::<ByteSize>().ok().filter(|size| *size >= ByteSize::mb(1));
    size.and_then(|size| size.as_u64().try_into().ok())
        .ok_or("write a size of 1MB or more, such as 256MiB")
}

/// Whether a command line that cannot be parsed still expects a report on standard output.
pub(crate) fn asks_for_json_report() -> bool {
    let words: Vec<_> = std::env::args_os().collect();
    let has = |word: &str| words.iter().any(|given| given == word);
    let json = has("--format=json") || words.windows(2).any(|pair| pair == ["--format", "json"]);
    json && ["run", "check", "expect", "replay"].into_iter().any(has)
}

impl Judged {
    pub(crate) fn options(&self, args: &Args) -> Options {
        let options =
            self.full_refresh.iter().fold(args.options_for(&self.targets), Options::full_refresh);
        let options = self.accept.iter().fold(options, Options::accept);
        let options = self.failures.iter().fold(options, Options::failures);
        if self.rehash { options.rehash() } else { options }
    }
}

impl Args {
    pub(crate) fn project(&self) -> Result<Project> {
        let loader = self.env.iter().fold(self.loader.clone(), Loader::environment);
        self.var
            .iter()
            .fold(loader, |loader, (name, value)| loader.variable(name, value))
            .load(self.project_file())
    }

    pub(crate) fn project_file(&self) -> &Path {
        self.project.as_deref().unwrap_or(Path::new(PROJECT_FILE))
    }

    /// A store can be read with no project file.
    pub(crate) fn project_of_store(&self) -> Result<Project> {
        if self.store.is_some() && self.project.is_none() && !Path::new(PROJECT_FILE).exists() {
            return Ok(Project::new(""));
        }
        self.project()
    }

    pub(crate) fn reader<'a>(&self, project: &'a Project, at: Option<u64>) -> Result<Reader<'a>> {
        at.into_iter().try_fold(project.reader(&self.options())?, Reader::at)
    }

    pub(crate) fn options(&self) -> Options {
        let mut options = Options::default();
        options = self.store.iter().fold(options, Options::store);
        options = self.today.into_iter().fold(options, Options::today);
        options = self.memory_limit.into_iter().fold(options, Options::memory_limit);
        options = self.threads.into_iter().fold(options, Options::threads);
        options = self.fail_on.iter().copied().fold(options, Options::fail_on);
        self.allow.iter().copied().fold(options, Options::allow)
    }

    pub(crate) fn options_for(&self, targets: &Targets) -> Options {
        let options =
            targets.tables.iter().fold(targets.cluster.apply(self.options()), Options::table);
        targets.module.iter().fold(options, Options::module)
    }
}
