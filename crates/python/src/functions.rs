//! Python functions as publishers, transformers, subscribers and classifiers.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3_arrow::{PyRecordBatchReader, PyTable};
use serde::Deserialize;
use serde_json::Value;
use tablegate::arrow::array::{AsArray, RecordBatch, RecordBatchReader};
use tablegate::arrow::compute::concat_batches;
use tablegate::arrow::datatypes::{Schema, SchemaRef};
use tablegate::classifiers::RowJudge;
use tablegate::metaflags::Flags;
use tablegate::{
    DataQuality, Error, FunctionError, Inputs, Loader, Outputs, Polled, Registry, RowClassifier,
    StreamPublisher, Subscriber, Table, Transformer,
};

use crate::settings::read;
use crate::waiting::Failure;

/// What a decorator was given.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Declaration {
    name: String,
    input_tables: Vec<String>,
    output_tables: Vec<String>,
    on_tables: Vec<DataQuality>,
    flags: Flags,
}

/// The same builder calls for each kind of object that has flags.
macro_rules! flagged {
    ($object:expr, $flags:expr) => {{
        let mut object = $flags.tags.into_iter().fold($object, |it, tag| it.tag(tag));
        object = $flags.owner.into_iter().fold(object, |it, owner| it.owner(owner));
        object = $flags.description.into_iter().fold(object, |it, text| it.description(text));
        object = if $flags.deprecated { object.deprecated() } else { object };
        if $flags.deleted { object.deleted() } else { object }
    }};
}

/// The objects of one Python module.
#[pyclass(frozen)]
pub(crate) struct Module(pub(crate) tablegate::Module);

#[pymethods]
impl Module {
    /// `text` holds its tables as a project file would.
    #[new]
    fn new(text: &str, folder: PathBuf) -> Result<Self, Failure> {
        Ok(Self(Loader::new().module(text, folder)?))
    }

    /// With a function from a list of tables to a list of streams. With no inputs it is a publisher.
    fn with_transformer(&self, declaration: &str, function: Py<PyAny>) -> Result<Self, Failure> {
        let Declaration { name, input_tables, output_tables, on_tables, flags } =
            read(declaration)?;
        let transformer =
            Transformer::new(name, input_tables.clone(), output_tables.clone(), move |inputs| {
                let tables = tables(inputs, &input_tables)?;
                let streams = Python::attach(|py| {
                    let streams: Vec<PyRecordBatchReader> =
                        function.call1(py, (tables,))?.extract(py)?;
                    streams
                        .into_iter()
                        .map(PyRecordBatchReader::into_reader)
                        .collect::<PyResult<Vec<_>>>()
                })?;
                let outputs = output_tables.iter().zip(streams);
                Ok(outputs.fold(Outputs::new(), |outputs, (name, rows)| {
                    outputs.batches(name, rows.schema(), rows)
                }))
            });
        Ok(Self(self.0.clone().transformer(flagged!(transformer.on_tables(on_tables), flags))))
    }

    fn with_subscriber(&self, declaration: &str, function: Py<PyAny>) -> Result<Self, Failure> {
        let Declaration { name, input_tables, flags, .. } = read(declaration)?;
        let subscriber = Subscriber::new(name, input_tables.clone(), move |inputs| {
            let tables = tables(inputs, &input_tables)?;
            Ok(Python::attach(|py| function.call1(py, (tables,)).map(drop))?)
        });
        Ok(Self(self.0.clone().subscriber(flagged!(subscriber, flags))))
    }

    /// `columns` is a stream with no rows, and `cursor` has the methods `seek` and `poll`.
    fn with_stream(
        &self,
        declaration: &str,
        columns: PyRecordBatchReader,
        cursor: Py<PyAny>,
    ) -> PyResult<Self> {
        let Declaration { name, on_tables, flags, .. } =
            read(declaration).map_err(Failure::from)?;
        let mut table = Table::stream_from(name, Stream { schema: columns.schema_ref()?, cursor });
        for check in on_tables {
            table = check.classifiers().iter().cloned().fold(table, Table::classifier);
            table = check.operators().iter().cloned().fold(table, Table::operator);
        }
        Ok(Self(self.0.clone().table(flagged!(table, flags))))
    }
}

fn tables(inputs: &Inputs, names: &[String]) -> Result<Vec<PyTable>, FunctionError> {
    let table = |name: &String| {
        Ok(PyTable::try_new(
            inputs.batches(name)?.collect::<Result<_, _>>()?,
            inputs.schema(name)?,
        )?)
    };
    names.iter().map(table).collect()
}

/// All of a stream's rows. The interpreter's lock must be free, since a stream may need it.
fn whole(rows: Box<dyn RecordBatchReader + Send>) -> Result<RecordBatch, FunctionError> {
    Ok(concat_batches(&rows.schema(), &rows.collect::<Result<Vec<_>, _>>()?)?)
}

struct Stream {
    schema: SchemaRef,
    cursor: Py<PyAny>,
}

impl StreamPublisher for Stream {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn seek(&mut self, position: Option<&str>) -> Result<(), FunctionError> {
        Ok(Python::attach(|py| self.cursor.call_method1(py, "seek", (position,)).map(drop))?)
    }

    fn poll(&mut self) -> Result<Polled, FunctionError> {
        let (has_ended, next) = Python::attach(|py| {
            let (has_ended, next): (bool, Option<(PyRecordBatchReader, String)>) =
                self.cursor.call_method0(py, "poll")?.extract(py)?;
            PyResult::Ok((
                has_ended,
                next.map(|(rows, position)| rows.into_reader().map(|rows| (rows, position)))
                    .transpose()?,
            ))
        })?;
        Ok(match next {
            Some((rows, position)) => Polled::Rows(whole(rows)?, position),
            None if has_ended => Polled::Ended,
            None => Polled::Pending,
        })
    }
}

/// Every classifier that is written in Python. Its settings say which function it is.
struct PythonClassifier(Arc<Py<PyAny>>);

impl RowClassifier for PythonClassifier {
    fn bind(&self, _: &Schema, settings: &Value) -> tablegate::Result<Option<RowJudge>> {
        let (judge, settings) = (Arc::clone(&self.0), settings.clone());
        Ok(Some(Box::new(move |rows| {
            let verdicts = || {
                let rows = PyTable::try_new(vec![rows.clone()], rows.schema())?;
                whole(Python::attach(|py| {
                    judge
                        .call1(py, (settings.to_string(), rows))?
                        .extract::<PyRecordBatchReader>(py)?
                        .into_reader()
                })?)
            };
            let failed =
                |why: &str| Error::compute(format!("the classifier {} {why}", settings["call"]));
            let verdicts = verdicts().map_err(|cause| failed("failed").with_cause(cause))?;
            match verdicts
                .columns()
                .first()
                .and_then(|it| it.as_boolean_opt())
                .filter(|it| it.len() == rows.num_rows())
            {
                Some(verdicts) => Ok(verdicts.clone().into()),
                None => Err(failed("must return one boolean for each row")),
            }
        })))
    }
}

pub(crate) fn registry(judge: Py<PyAny>) -> Registry {
    let mut registry = Registry::default();
    registry.register_row("python", PythonClassifier(judge.into()));
    registry
}

/// A loader for which `read_module` makes a [`Module`] of each included Python file.
pub(crate) fn loader(read_module: Py<PyAny>, judge: Py<PyAny>) -> Loader {
    Loader::new().registry(registry(judge)).includes("py", move |path| {
        let module = Python::attach(|py| {
            PyResult::Ok(read_module.bind(py).call1((path,))?.cast::<Module>()?.get().0.clone())
        });
        module.map_err(|cause| {
            Error::project(format!("cannot read {}", path.display())).with_cause(cause)
        })
    })
}
