//! Reading what is committed.

mod compare;
mod failures;
mod log;

use std::fmt;
use std::path::PathBuf;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
pub use log::LogEntry;
use tablegate_append::TableFiles;
use tablegate_core::names::{Match, resolve};
use tablegate_core::{Error, Report, Result, Warning};
use tablegate_evidence::records;
use tablegate_runtime::on_own_thread;
use tablegate_sql::{Batches, Query, Session};
use tablegate_store::{Snapshot, Store};

use crate::catalog::{self, Mask, Record, Tombstones};
use crate::project::Origin;
use crate::{Options, Project};

/// One version of all of a project's committed tables, and the evidence of its runs.
#[derive(Debug)]
pub struct Reader<'a> {
    project: &'a Project,
    options: Options,
    store: Store,
    snapshot: Snapshot,
    is_latest: bool,
}

/// The rows of a query, computed as they are taken. Taking them blocks, so in async code do it on a
/// blocking thread.
pub struct QueryRows {
    schema: SchemaRef,
    batches: Batches,
}

impl Project {
    /// Opens the newest version of the store for reading.
    pub fn reader(&self, options: &Options) -> Result<Reader<'_>> {
        let store = Store::open(self.store_path(options)?)?;
        Ok(Reader {
            project: self,
            options: options.clone(),
            snapshot: store.latest()?,
            store,
            is_latest: true,
        })
    }

    /// Lifts a committed tombstone, in a commit of its own, so that the name and id can be declared
    /// live again. Returns that commit's version.
    pub fn undelete(&self, name: &str, options: &Options) -> Result<u64> {
        let transaction = Store::open(self.store_path(options)?)?.begin(self.stamp(options))?;
        Tombstones::of(transaction.base())?.lift(name, &transaction)?;
        Ok(transaction.commit()?.version())
    }
}

impl Reader<'_> {
    /// Reads an earlier version.
    pub fn at(self, version: u64) -> Result<Self> {
        Ok(Self { snapshot: self.store.at(version)?, is_latest: false, ..self })
    }

    /// The version that it reads; 0 if nothing was ever committed.
    pub fn version(&self) -> u64 {
        self.snapshot.version()
    }

    /// The report of every run, oldest first.
    pub fn runs(&self) -> Result<Vec<Report>> {
        self.store.runs()
    }

    /// A warning for each run record that cannot be read, and that [`runs`](Self::runs) leaves out.
    pub fn damaged_runs(&self) -> Result<Vec<Warning>> {
        self.store.damaged_runs()
    }

    /// The Parquet files of a table, in row order.
    pub fn files(&self, table: &str) -> Result<Vec<PathBuf>> {
        let names = self.tables();
        let found = match resolve(table, names.iter().copied()) {
            Match::One(at) => self.snapshot.table(names[at]),
            _ => None,
        };
        Ok(self.store.paths(found.ok_or_else(|| self.absent(table))?))
    }

    /// Starts a query, in DataFusion's dialect, over the tables and the schemas `gate`, `failures` and
    /// `tailer_common`. It cannot change anything.
    pub fn sql(&self, sql: &str) -> Result<QueryRows> {
        on_own_thread(|| {
            let names = self.tables();
            let query = Query::parse_statement(sql, &names)?;
            let mut read: Vec<String> = query.tables().into_iter().map(str::to_owned).collect();
            Error::all(
                read.iter().filter(|it| !names.contains(&it.as_str())).map(|it| self.absent(it)),
            )?;

            let today = self.project.stamp(&self.options).today();
            let session = Session::new(&self.options.resources, today, self.project.time_zone);
            for (name, table) in self.snapshot.tables().filter(|(name, _)| names.contains(name)) {
                session.register(name, TableFiles::of(&self.store, table).relation())?;
            }
            if records::SCHEMAS.iter().any(|schema| query.reads_schema(schema)) {
                records::register(session.context()?, &self.runs()?)?;
            }
            for table in query.tables_of(failures::SCHEMA) {
                read.push(self.register_failures(table, &session)?);
            }
            let (snapshot, tags) = (self.snapshot.clone(), self.project.masked_tags.clone());
            let mask = move |error: Error| match Record::all_stored(&snapshot)
                .and_then(|records| catalog::resolve(&records, &[], &[]))
            {
                Ok(catalog) => Mask { catalog: &catalog, tags: &tags }.error(error, &read),
                Err(_) => error.without_detail(),
            };
            let execution = session.prepare(session.query(&query)?).map_err(&mask)?;
            let schema = execution.schema();
            Ok(QueryRows {
                schema,
                batches: Box::new(execution.into_batches().map(move |it| it.map_err(&mask))),
            })
        })
    }

    fn declared(&self, name: &str) -> Option<&crate::Table> {
        self.project
            .modules
            .iter()
            .flat_map(|module| &module.tables)
            .find(|table| table.name == name)
    }

    fn is_deleted(&self, name: &str) -> bool {
        self.is_latest && self.declared(name).is_some_and(|table| table.flags.deleted)
    }

    fn tables(&self) -> Vec<&str> {
        self.snapshot.tables().map(|(name, _)| name).filter(|name| !self.is_deleted(name)).collect()
    }

    /// Why there is no such table to read.
    fn absent(&self, name: &str) -> Error {
        let buried = Tombstones::of(&self.snapshot).is_ok_and(|it| it.find(name, None).is_some());
        let error = |why: &str| Error::project(format!("`{name}` {why}"));
        match self.declared(name).map(|table| &table.origin) {
            _ if buried || self.is_deleted(name) => error("is deleted"),
            Some(Origin::External(_)) => error("is external, so the store does not hold it"),
            Some(_) if self.is_latest => {
                error("was never committed").with_help("a run that passes commits it")
            }
            _ if self.version() == 0 => error(&format!(
                "is not in {}, where nothing is committed",
                self.store.root().display()
            )),
            _ => error(&format!("is not a table of version {}", self.version()))
                .with_nearest(name, self.tables()),
        }
    }
}

impl QueryRows {
    /// The columns.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl Iterator for QueryRows {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.batches.next()
    }
}

impl fmt::Debug for QueryRows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("QueryRows").field("schema", &self.schema).finish_non_exhaustive()
    }
}
