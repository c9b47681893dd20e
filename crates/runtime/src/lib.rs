//! The threads, the async runtime and the temporary files that Tablegate's crates share.
//!
//! This crate is internal, and its interface may change in any release.

#[cfg(feature = "tokio")]
mod asynchronous;
mod atomic_file;
pub mod parallel;
mod scratch_folder;

#[cfg(feature = "tokio")]
pub use asynchronous::Runtime;
pub use atomic_file::AtomicFile;
pub use scratch_folder::ScratchFolder;
use tablegate_core::{Error, ErrorKind};

/// The stack of every thread that works on rows. Planning and the kernels of nested types recurse.
pub const STACK_BYTES: usize = 64 << 20;

/// The error of work that was told to stop.
pub fn interrupted() -> Error {
    Error::new(ErrorKind::Interrupted, "interrupted")
}

/// Runs `work` where it has a deep stack and may block, even if the caller is async.
pub fn on_own_thread<T: Send, E: From<Error> + Send>(
    work: impl FnOnce() -> Result<T, E> + Send,
) -> Result<T, E> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let thread =
            thread.map_err(|error| Error::compute(format!("cannot start a thread: {error}")))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
