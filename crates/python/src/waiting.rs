//! Waits for the engine without the interpreter's lock, and hands its errors to Python.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use parking_lot::Mutex;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use serde_json::json;
use tablegate::{Error, Options, RunError};

const POLL: Duration = Duration::from_millis(50);
/// How long an interrupted run may take to tidy up. After that it ends by itself, and commits nothing.
const GRACE: Duration = Duration::from_millis(700);

pyo3::create_exception!(
    _native,
    NativeError,
    PyException,
    "Holds the JSON report of what went wrong."
);

pub(crate) struct Failure(RunError);

impl<E: Into<RunError>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl From<Failure> for PyErr {
    fn from(Failure(failed): Failure) -> Self {
        NativeError::new_err(json!(failed.report()).to_string())
    }
}

/// Does the work on another thread. Python's own handler sees Ctrl-C, and the work is then stopped.
pub(crate) fn wait_for<T: Send + 'static>(
    py: Python<'_>,
    options: Options,
    work: impl FnOnce(&Options) -> Result<T, Failure> + Send + 'static,
) -> PyResult<T> {
    let (stop, (sender, receiver)) = (Arc::new(AtomicBool::new(false)), mpsc::channel());
    let (options, receiver) = (options.stop_on(Arc::clone(&stop)), Mutex::new(receiver));
    std::thread::Builder::new().spawn(move || sender.send(work(&options)).is_ok())?;
    loop {
        match py.detach(|| receiver.lock().recv_timeout(POLL)) {
            Ok(ended) => return Ok(ended?),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Failure::from(Error::compute("the engine panicked")).into());
            }
        }
        py.check_signals().inspect_err(|_| {
            stop.store(true, Ordering::Relaxed);
            let _ = py.detach(|| receiver.lock().recv_timeout(GRACE));
        })?;
    }
}
