//! Reading a table from another system.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Fields, SchemaRef};
use parking_lot::Mutex;
use tablegate_core::{Error, Result, Warning};

use crate::{Batches, Location};

/// The settings of a table in another system, and the way to open it.
///
/// It displays as the end of "cannot read ...", such as `the Postgres table orders`. Neither that
/// nor its `Debug` form may show a secret.
pub trait SourceConnector: Any + Debug + Display + Send + Sync {
    /// Checks the settings without connecting. Wrong ones are an [`Error::project`].
    fn validate(&self) -> Result<()> {
        Ok(())
    }

    /// Where it reads, if a subscriber could write there. Paths are relative to `base`.
    fn location(&self, _base: &Path) -> Option<Location> {
        None
    }

    /// Finds the table's schema, and reads no rows yet. A run may open a source more than once.
    fn open(&self, context: &SourceContext<'_>) -> Result<Box<dyn SourceTable>>;
}

/// A table that a [`SourceConnector`] has opened.
pub trait SourceTable: Send + Sync {
    /// The columns of every batch.
    fn schema(&self) -> SchemaRef;

    /// The reasons why the rows that are read may not be all that the table has.
    fn warnings(&self) -> Vec<Warning> {
        Vec::new()
    }

    /// How many parts the rows are in. Threads read the parts at the same time, and the table's
    /// rows are those of part 0, then those of part 1, and so on.
    fn partitions(&self) -> usize {
        1
    }

    /// Streams the rows of one partition.
    fn read(&self, partition: usize) -> Result<Batches>;

    /// As [`read`](Self::read), with only the columns at these positions of the schema, in this
    /// order. Implement it if the system can leave the other columns unread.
    fn read_columns(&self, partition: usize, columns: &[usize]) -> Result<Batches> {
        let (fields, columns) = (self.schema().fields().clone(), columns.to_vec());
        Ok(Box::new(self.read(partition)?.map(move |batch| {
            let projected = with_fields(batch?, &fields)?.project(&columns);
            projected.map_err(|cause| Error::compute(cause.to_string()))
        })))
    }
}

/// The values that the sources of one run share, one of each type.
#[derive(Debug, Default)]
pub struct RunState(Mutex<BTreeMap<TypeId, Arc<dyn Any + Send + Sync>>>);

/// What a source is told when it is opened.
#[derive(Debug, Clone, Copy)]
pub struct SourceContext<'a> {
    base: &'a Path,
    state: Option<&'a RunState>,
}

impl<'a> SourceContext<'a> {
    /// The context of a source that shares nothing, and whose paths are relative to `base`.
    pub fn new(base: &'a Path) -> Self {
        Self { base, state: None }
    }

    /// Lets the source share values with the others that are opened with this `state`.
    #[must_use]
    pub fn with_state(self, state: &'a RunState) -> Self {
        Self { state: Some(state), ..self }
    }

    /// The folder that paths are relative to.
    pub fn base(&self) -> &'a Path {
        self.base
    }

    /// The run's one value of type `T`, such as the snapshot in which all its tables are read. It is
    /// `None` if the run has no other source of this connector to share it with.
    pub fn shared<T: Any + Default + Send + Sync>(&self) -> Option<Arc<T>> {
        let mut values = self.state?.0.lock();
        let value = values.entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(T::default()));
        Arc::clone(value).downcast().ok()
    }
}

/// A [`SourceTable`] as its reader sees it: each error names the source, and each batch is known to
/// have the columns that were asked for.
#[derive(Clone)]
pub struct OpenedSource {
    table: Arc<dyn SourceTable>,
    schema: SchemaRef,
    reading: String,
}

impl OpenedSource {
    /// Opens a source.
    pub fn open(source: &dyn SourceConnector, context: &SourceContext<'_>) -> Result<Self> {
        let reading = format!("cannot read {source}");
        let table = source.open(context).map_err(|error| error.context(&reading))?;
        Ok(Self { schema: table.schema(), table: table.into(), reading })
    }

    /// See [`SourceTable::schema`].
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// See [`SourceTable::warnings`].
    pub fn warnings(&self) -> Vec<Warning> {
        self.table.warnings()
    }

    /// See [`SourceTable::partitions`].
    pub fn partitions(&self) -> usize {
        self.table.partitions()
    }

    /// See [`SourceTable::read_columns`].
    pub fn read(&self, partition: usize, columns: &[usize]) -> Result<Batches> {
        let reading = self.reading.clone();
        let named = move |error: Error| error.context(&reading);
        let wanted = self.schema.project(columns).map_err(|it| Error::compute(it.to_string()))?;
        let batches = self.table.read_columns(partition, columns).map_err(&named)?;
        Ok(Box::new(batches.map(move |batch| {
            batch.and_then(|batch| with_fields(batch, wanted.fields())).map_err(&named)
        })))
    }
}

/// Rules are bound to the schema, so in a batch with other columns they would judge the wrong ones.
fn with_fields(batch: RecordBatch, fields: &Fields) -> Result<RecordBatch> {
    let found = batch.schema_ref().fields();
    let are_same = found.len() == fields.len()
        && found.iter().zip(fields.iter()).all(|(found, field)| {
            found.name() == field.name() && found.data_type() == field.data_type()
        });
    match are_same {
        true => Ok(batch),
        false => Err(Error::input("a batch has other columns or types than its schema")),
    }
}
