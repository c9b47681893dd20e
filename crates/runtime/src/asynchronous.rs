use tablegate_core::{Error, Result};
use tokio::runtime::{Builder, Handle};

use crate::STACK_BYTES;

/// A tokio runtime: the caller's, or one that is started here and ends when it is dropped.
#[derive(Debug)]
pub struct Runtime {
    handle: Handle,
    owned: Option<tokio::runtime::Runtime>,
}

impl Runtime {
    /// Starts so many threads.
    pub fn start(threads: usize) -> Result<Self> {
        let mut builder = Builder::new_multi_thread();
        let built = builder.worker_threads(threads).thread_stack_size(STACK_BYTES).enable_all();
        let owned = built.build();
        let owned =
            owned.map_err(|error| Error::compute(format!("cannot start threads: {error}")))?;
        Ok(Self { handle: owned.handle().clone(), owned: Some(owned) })
    }

    /// What spawns tasks on it and waits for them.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }
}

impl From<Handle> for Runtime {
    fn from(handle: Handle) -> Self {
        Self { handle, owned: None }
    }
}

impl Drop for Runtime {
    /// Waiting for the threads would hold up an interrupted run, and panic in an async caller.
    fn drop(&mut self) {
        if let Some(runtime) = self.owned.take() {
            runtime.shutdown_background();
        }
    }
}
