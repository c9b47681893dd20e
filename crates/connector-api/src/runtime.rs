//! Runs an async client from a plain thread.

use tablegate_core::{Error, Result};
use tokio::runtime::{self, Builder};

/// A tokio runtime that, unlike tokio's own, may be dropped inside another.
#[derive(Debug)]
pub struct Runtime(Option<runtime::Runtime>);

impl Runtime {
    /// A runtime whose tasks make progress only during [`block_on`](Self::block_on).
    pub fn current_thread() -> Result<Self> {
        Self::new(&mut Builder::new_current_thread())
    }

    /// A runtime with one thread of its own for its tasks.
    pub fn with_worker() -> Result<Self> {
        Self::new(Builder::new_multi_thread().worker_threads(1))
    }

    fn new(builder: &mut Builder) -> Result<Self> {
        let runtime = builder.enable_all().build();
        runtime.map(Some).map(Self).map_err(|cause| Error::input(format!("no runtime: {cause}")))
    }

    /// Runs a future to its end.
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.0.as_ref().expect("only `drop` takes the runtime").block_on(future)
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
