//! A project, and all that the command can do with one.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3_arrow::{PyRecordBatchReader, PyTable};
use serde::Deserialize;
use serde_json::{Value, json};
use tablegate::arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use tablegate::metaflags::Search;
use tablegate::store::Vacuum;
use tablegate::{
    Alerts, Error, FailOn, FileSource, MemoryGate, MemoryTable, Options, QueryRows, Reader, Table,
};

use crate::functions::{Module, loader, registry};
use crate::settings::{options, read};
use crate::waiting::{Failure, wait_for};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    store: Option<String>,
    time_zone: Option<String>,
    masked_tags: Option<Vec<String>>,
    fail_on: Vec<FailOn>,
    alerts: Option<Alerts>,
}

/// A command whose result is JSON.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Command {
    Run,
    Check,
    Stream,
    Validate,
    Replay {
        table: String,
        file: Option<Box<FileSource>>,
        key: Vec<String>,
    },
    Discard {
        table: String,
        condition: String,
    },
    Backtest {
        table: String,
        by: Option<String>,
    },
    Diff {
        table: String,
        from: Option<u64>,
        to: Option<u64>,
        key: Vec<String>,
    },
    Search {
        text: Option<String>,
        tags: Vec<String>,
        owner: Option<String>,
        deprecated: bool,
        deleted: bool,
        unused: bool,
        indirect: bool,
    },
    Lineage {
        name: String,
        upstream: bool,
    },
    Views {
        at: Option<u64>,
    },
    Files {
        table: String,
        at: Option<u64>,
    },
    Log,
    HtmlReport,
    Vacuum {
        seconds: Option<u64>,
        runs: Option<usize>,
        dry_run: bool,
    },
    Verify,
    Restore {
        version: u64,
    },
    Undelete {
        name: String,
    },
}

/// A command whose result is rows.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Query {
    Sql { query: String, at: Option<u64> },
    Failures { table: String, run: Option<String> },
}

#[derive(FromPyObject)]
enum Input<'py> {
    Files(String),
    Stream(Bound<'py, PyAny>),
}

/// Rows, and for each row of the gate's input whether it is among them.
type Chosen = (PyTable, Option<PyTable>);
type Gated = (String, BTreeMap<String, Chosen>, BTreeMap<String, Chosen>);

#[pyclass(frozen)]
pub(crate) struct Project(Arc<tablegate::Project>);

#[pymethods]
impl Project {
    #[new]
    fn new(folder: PathBuf, judge: Py<PyAny>) -> Self {
        Self(tablegate::Project::new(folder).registry(registry(judge)).into())
    }

    #[staticmethod]
    fn load(
        py: Python<'_>,
        path: PathBuf,
        environment: Option<String>,
        variables: Vec<(String, String)>,
        read_module: Py<PyAny>,
        judge: Py<PyAny>,
    ) -> Result<Self, Failure> {
        let loader = environment
            .into_iter()
            .fold(loader(read_module, judge), |it, name| it.environment(name));
        let loader =
            variables.into_iter().fold(loader, |it, (name, value)| it.variable(name, value));
        Ok(Self(py.detach(|| loader.load(path))?.into()))
    }

    fn with_settings(&self, settings: &str, modules: Vec<Py<Module>>) -> Result<Self, Failure> {
        let Settings { store, time_zone, masked_tags, fail_on, alerts } = read(settings)?;
        let mut project =
            store.into_iter().fold(self.0.as_ref().clone(), |it, store| it.store(store));
        if let Some(name) = time_zone {
            project = project.time_zone(
                name.parse().map_err(|_| Error::project(format!("unknown time zone `{name}`")))?,
            );
        }
        project = masked_tags.into_iter().fold(project, |it, tags| it.masked_tags(tags));
        project = fail_on.into_iter().fold(project, |it, code| it.fail_on(code));
        project = alerts.into_iter().fold(project, |it, alerts| it.alerts(alerts));
        Ok(Self(
            modules.iter().fold(project, |it, module| it.include(module.get().0.clone())).into(),
        ))
    }

    fn command(&self, py: Python<'_>, command: &str, given: &str) -> PyResult<String> {
        let (project, command) = (Arc::clone(&self.0), read(command).map_err(Failure::from)?);
        wait_for(py, options(given).map_err(Failure::from)?, move |options| {
            Ok(carry_out(&project, command, options)?.to_string())
        })
    }

    fn query(&self, py: Python<'_>, query: &str, given: &str) -> PyResult<PyTable> {
        let (project, query) = (Arc::clone(&self.0), read(query).map_err(Failure::from)?);
        let (schema, batches) =
            wait_for(py, options(given).map_err(Failure::from)?, move |options| {
                let rows: QueryRows = match query {
                    Query::Sql { query, at } => reader(&project, at, options)?.sql(&query)?,
                    Query::Failures { table, run } => {
                        project.reader(options)?.failures(&table, run.as_deref())?
                    }
                };
                Ok((rows.schema(), rows.collect::<Result<_, _>>()?))
            })?;
        PyTable::try_new(batches, schema)
    }

    /// Gates the first input by the rules of its table. The others are there to be looked in.
    fn gate(
        &self,
        py: Python<'_>,
        inputs: Vec<(String, Input<'_>)>,
        given: &str,
    ) -> PyResult<Gated> {
        let mut tables = Vec::new();
        for (name, input) in inputs {
            let table = if tables.is_empty() {
                self.0.rules_of(&name).map_err(Failure::from)?
            } else {
                Table::named(name)
            };
            tables.push(match input {
                Input::Files(source) => {
                    (table, Err(read::<FileSource>(&source).map_err(Failure::from)?))
                }
                Input::Stream(stream) => {
                    let no_table =
                        |cause| Error::input("the stream is not of a table").with_cause(cause);
                    let stream: PyRecordBatchReader =
                        stream.extract().map_err(no_table).map_err(Failure::from)?;
                    (table, Ok(stream.into_reader()?))
                }
            });
        }
        let gate = MemoryGate::like(&self.0);
        let run = wait_for(py, options(given).map_err(Failure::from)?, move |options| {
            let gate = tables.into_iter().fold(gate, |gate, (table, input)| match input {
                Ok(stream) => gate.table(table, stream),
                Err(source) => gate.files(table, source),
            });
            Ok(gate.run(options)?)
        })?;
        let each = |tables: BTreeMap<String, MemoryTable>| {
            tables.into_iter().map(|(name, it)| Ok((name, chosen(it)?))).collect::<PyResult<_>>()
        };
        Ok((json!(run.report).to_string(), each(run.tables)?, each(run.failures)?))
    }
}

fn chosen(table: MemoryTable) -> PyResult<Chosen> {
    let bits = table.chosen.and_then(|bits| {
        RecordBatch::try_from_iter([(
            "chosen",
            Arc::new(BooleanArray::new(bits, None)) as ArrayRef,
        )])
        .ok()
    });
    Ok((
        PyTable::try_new(table.batches, table.schema)?,
        bits.map(|bits| PyTable::try_new(vec![bits.clone()], bits.schema())).transpose()?,
    ))
}

fn reader<'a>(
    project: &'a tablegate::Project,
    at: Option<u64>,
    options: &Options,
) -> tablegate::Result<Reader<'a>> {
    at.into_iter().try_fold(project.reader(options)?, Reader::at)
}

fn carry_out(
    project: &tablegate::Project,
    command: Command,
    options: &Options,
) -> Result<Value, Failure> {
    Ok(match command {
        Command::Run => json!(project.run(options)?),
        Command::Check => json!(project.check(options)?),
        Command::Stream => {
            let mut last = Value::Null;
            project.stream(options, |report| last = json!(report))?;
            last
        }
        Command::Validate => json!(project.validate(options)?),
        Command::Replay { table, file: None, .. } => json!(project.replay(&table, options)?),
        Command::Replay { table, file: Some(file), key } => {
            json!(project.replay_from(&table, *file, key, options)?)
        }
        Command::Discard { table, condition } => {
            json!(project.discard(&table, &condition, options)?)
        }
        Command::Backtest { table, by } => {
            json!(project.backtest(&table, by.as_deref(), options)?)
        }
        Command::Diff { table, from, to, key } => {
            json!(reader(project, to, options)?.diff(&table, from, &key)?)
        }
        Command::Search { text, tags, owner, deprecated, deleted, unused, indirect } => {
            let mut search = Search::new();
            (search.text, search.tags, search.owner) = (text, tags, owner);
            (search.deprecated, search.deleted, search.unused, search.indirect) =
                (deprecated, deleted, unused, indirect);
            json!(project.describe(options)?.catalog.search(&search))
        }
        Command::Lineage { name, upstream } => {
            let catalog = project.describe(options)?.catalog;
            let id = catalog.find(&name)?.id();
            json!(if upstream { catalog.upstream(id) } else { catalog.downstream(id) }.objects())
        }
        Command::Views { at } => json!(reader(project, at, options)?.views()?),
        Command::Files { table, at } => json!(
            reader(project, at, options)?
                .files(&table)?
                .iter()
                .map(|it| it.to_string_lossy())
                .collect::<Vec<_>>()
        ),
        Command::Log => json!(project.reader(options)?.log()?),
        Command::HtmlReport => project.html_report(options)?.html.into(),
        Command::Vacuum { seconds, runs, dry_run } => {
            let vacuum = seconds
                .map(std::time::Duration::from_secs)
                .into_iter()
                .fold(Vacuum::default(), Vacuum::retain);
            let vacuum = runs.into_iter().fold(vacuum, Vacuum::retain_last_runs);
            json!(project.vacuum(if dry_run { vacuum.dry_run() } else { vacuum }, options)?)
        }
        Command::Verify => json!(project.verify(options)?),
        Command::Restore { version } => project.restore(version, options)?.into(),
        Command::Undelete { name } => project.undelete(&name, options)?.into(),
    })
}
