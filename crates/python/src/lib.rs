//! The native part of the Python package. The package's Python code is its only caller.
//!
//! Rules and settings come in as the text that a project file would hold, rows cross as Arrow
//! streams, and results go out as JSON.

mod functions;
mod project;
mod settings;
mod waiting;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3_arrow::{PyRecordBatchReader, PyTable};
use schemars::schema_for;
use serde_json::json;
use tablegate::metaflags::Graph;
use tablegate::{Classifier, Criteria, Expectation, Operator, Options, Report, Scale, Threshold};

use crate::settings::read;
use crate::waiting::{Failure, NativeError};

/// Only on Linux is it tested beside the other mimalloc that pyarrow brings into the process.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Raises what is wrong with a rule of this kind, as far as that can be known with no table.
#[pyfunction]
fn validate(kind: &str, text: &str) -> Result<(), Failure> {
    Ok(match kind {
        "Classifier" => read::<Classifier>(text)?.validate(),
        "Expectation" => read::<Expectation>(text)?.validate(),
        "Threshold" => read::<Threshold>(text)?.validate(),
        "Operator" => read::<Operator>(text).map(drop),
        "Criteria" => read::<Criteria>(text).map(drop),
        _ => read::<Scale>(text).map(drop),
    }?)
}

/// The JSON Schema of each kind of rule, from which their Python classes are generated.
#[pyfunction]
fn rule_schemas() -> String {
    let schemas = json!({
        "Classifier": schema_for!(Classifier),
        "Scale": schema_for!(Scale),
        "Criteria": schema_for!(Criteria),
        "Operator": schema_for!(Operator),
        "Expectation": schema_for!(Expectation),
    });
    schemas.to_string()
}

/// All the rows of a stream, as a table that can be read again and again.
#[pyfunction]
fn collect(py: Python<'_>, stream: PyRecordBatchReader) -> PyResult<PyTable> {
    let rows = stream.into_reader()?;
    let (schema, broke_off) =
        (rows.schema(), |cause| tablegate::Error::input("the rows broke off").with_cause(cause));
    let batches = waiting::wait_for(py, Options::default(), move |_| {
        Ok(rows.collect::<Result<_, _>>().map_err(broke_off)?)
    })?;
    PyTable::try_new(batches, schema)
}

/// The HTML page of one report.
#[pyfunction]
fn report_html(report: &str) -> Result<String, Failure> {
    let report: Report =
        serde_json::from_str(report).map_err(|it| tablegate::Error::project(it.to_string()))?;
    Ok(tablegate::report::html::page(&[report], &Graph::new().resolve()?)?.html)
}

/// Carries out a command line, and gives its exit status.
#[pyfunction]
fn command(py: Python<'_>, words: Vec<OsString>, read_module: Py<PyAny>, judge: Py<PyAny>) -> u8 {
    let loader = functions::loader(read_module, judge);
    py.detach(|| tablegate_cli::main(words, loader)) as u8
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // The ADBC drivers that pip installs are beside this package.
    let folders = module.py().import("sys")?.getattr("path")?.try_iter()?;
    tablegate::adbc::search_python_packages(
        folders.filter_map(|it| it.ok()?.extract::<PathBuf>().ok()),
    );
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("NativeError", module.py().get_type::<NativeError>())?;
    module.add_class::<functions::Module>()?;
    module.add_class::<project::Project>()?;
    module.add_function(wrap_pyfunction!(validate, module)?)?;
    module.add_function(wrap_pyfunction!(rule_schemas, module)?)?;
    module.add_function(wrap_pyfunction!(collect, module)?)?;
    module.add_function(wrap_pyfunction!(report_html, module)?)?;
    module.add_function(wrap_pyfunction!(command, module)?)
}
