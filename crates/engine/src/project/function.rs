//! Publishers and transformers written in Rust.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::prelude::{DataFrame, SessionContext};
use tablegate_core::{Error, Result};
use tablegate_metaflags::Flags;
use tablegate_operators::DataQuality;
use tablegate_sql::{Batches, Query, Session, declared_as};
use tablegate_store::stored_schema;

use super::flag_builders;

/// Whatever a Rust function fails with.
pub type FunctionError = Box<dyn std::error::Error + Send + Sync>;

type Body = dyn Fn(&Inputs) -> Result<Outputs, FunctionError> + Send + Sync;

#[derive(Clone)]
pub(crate) struct Function {
    pub(crate) name: String,
    pub(crate) inputs: Vec<String>,
    pub(crate) outputs: Vec<String>,
    pub(crate) checks: Vec<DataQuality>,
    pub(crate) flags: Flags,
    body: Arc<Body>,
}

impl Function {
    /// Calls it, and gives its outputs in the order declared.
    pub(crate) fn call(&self, inputs: &Inputs) -> Result<Vec<Produced>> {
        let name = &self.name;
        let Outputs(mut returned) = (self.body)(inputs)
            .map_err(|error| Error::compute(format!("`{name}` failed")).with_cause(error))?;
        let outputs = self.outputs.iter().map(|output| {
            let at = returned.iter().position(|(table, _)| table == output);
            at.map(|at| returned.swap_remove(at).1)
                .ok_or_else(|| Error::compute(format!("`{name}` did not return `{output}`")))
        });
        let outputs = outputs.collect::<Result<_>>()?;
        match returned.first() {
            Some((table, _)) => Err(Error::compute(format!(
                "`{name}` returned `{table}` twice, or does not declare it as an output"
            ))),
            None => Ok(outputs),
        }
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({:?}) -> {:?}", self.name, self.inputs, self.outputs)
    }
}

pub(super) fn names(names: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    names.into_iter().map(Into::into).collect()
}

/// A Rust function that brings tables in. Its flags are those of each table that it outputs.
///
/// Only a run calls it, once. If an output is appended to and gets the same rows as last time, on
/// the same [logical date](crate::Options::today), the run is a retry and does not append them again.
#[derive(Debug, Clone)]
pub struct Publisher(pub(super) Function);

impl Publisher {
    /// A publisher whose `body` returns each table of `outputs`.
    pub fn new(
        name: impl Into<String>,
        outputs: impl IntoIterator<Item = impl Into<String>>,
        body: impl Fn() -> Result<Outputs, FunctionError> + Send + Sync + 'static,
    ) -> Self {
        Self(Transformer::new(name, Vec::<String>::new(), outputs, move |_| body()).0)
    }

    /// Adds checks on its outputs.
    #[must_use]
    pub fn on_tables(self, checks: impl IntoIterator<Item = DataQuality>) -> Self {
        Self(Transformer(self.0).on_tables(checks).0)
    }
}
flag_builders!(Publisher, 0.flags);

/// A Rust function that makes tables from tables. Its flags are those of each table that it outputs.
///
/// A run calls it once. [`Project::validate`](crate::Project::validate) and
/// [`Project::describe`](crate::Project::describe) call it on inputs with no rows, to learn the
/// schemas and the lineage of its outputs.
#[derive(Debug, Clone)]
pub struct Transformer(pub(super) Function);

impl Transformer {
    /// A transformer whose `body` reads `inputs` and returns each table of `outputs`.
    pub fn new(
        name: impl Into<String>,
        inputs: impl IntoIterator<Item = impl Into<String>>,
        outputs: impl IntoIterator<Item = impl Into<String>>,
        body: impl Fn(&Inputs) -> Result<Outputs, FunctionError> + Send + Sync + 'static,
    ) -> Self {
        Self(Function {
            name: name.into(),
            inputs: names(inputs),
            outputs: names(outputs),
            checks: Vec::new(),
            flags: Flags::default(),
            body: Arc::new(body),
        })
    }

    /// Adds checks on its outputs.
    #[must_use]
    pub fn on_tables(mut self, checks: impl IntoIterator<Item = DataQuality>) -> Self {
        self.0.checks.extend(checks);
        self
    }
}
flag_builders!(Transformer, 0.flags);

/// The tables that a Rust function declared that it reads.
#[derive(Debug)]
pub struct Inputs(pub(crate) Session);

impl Inputs {
    /// One table, as a lazy frame.
    pub fn table(&self, name: &str) -> Result<DataFrame> {
        self.0.frame(name)
    }

    /// A query over the tables, as a lazy frame.
    pub fn sql(&self, query: &str) -> Result<DataFrame> {
        let names = self.0.table_names();
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        self.0.query(&Query::parse(query, &names)?)
    }

    /// One table's columns, as its [`batches`](Self::batches) have them.
    pub fn schema(&self, name: &str) -> Result<SchemaRef> {
        Ok(self.0.relation(name)?.schema)
    }

    /// One table's rows, in order.
    pub fn batches(
        &self,
        name: &str,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        Ok(self.0.batches(name)?.1)
    }

    /// The DataFusion session that holds the tables.
    pub fn session(&self) -> Result<&SessionContext> {
        self.0.context()
    }

    /// Waits for a future, such as that of `DataFrame::collect`, on the run's threads.
    pub fn block_on<F: Future>(&self, future: F) -> Result<F::Output> {
        self.0.block_on(future)
    }
}

/// The tables that a Rust function returns.
#[derive(Default)]
pub struct Outputs(Vec<(String, Produced)>);

pub(crate) enum Produced {
    Frame(Box<DataFrame>),
    Batches(SchemaRef, Batches),
}

impl Outputs {
    /// No tables yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a table as a lazy frame. Its column lineage is read from the frame's plan.
    #[must_use]
    pub fn frame(mut self, table: impl Into<String>, frame: DataFrame) -> Self {
        self.0.push((table.into(), Produced::Frame(Box::new(frame))));
        self
    }

    /// Adds a table as a stream of batches, which is read once. Each of its columns is taken to
    /// depend on every input column.
    #[must_use]
    pub fn batches<I, E>(mut self, table: impl Into<String>, schema: SchemaRef, batches: I) -> Self
    where
        I: IntoIterator<Item = Result<RecordBatch, E>>,
        I::IntoIter: Send + 'static,
        E: Into<FunctionError>,
    {
        let (table, schema) = (table.into(), stored_schema(&schema));
        let broke_off = Error::compute(format!("the rows of `{table}` broke off"));
        let batches = batches
            .into_iter()
            .map(move |batch| batch.map_err(|error| broke_off.clone().with_cause(error)));
        let batches = declared_as(&table, &schema, batches);
        self.0.push((table, Produced::Batches(schema, batches)));
        self
    }

    /// Adds a table that is one batch.
    #[must_use]
    pub fn batch(self, table: impl Into<String>, batch: RecordBatch) -> Self {
        self.batches(table, batch.schema(), [Ok::<_, Error>(batch)])
    }
}

impl fmt::Debug for Outputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|(table, _)| table)).finish()
    }
}
