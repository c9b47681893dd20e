//! Where a run keeps tables that only it reads.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use tablegate_core::{Error, Result};
use tablegate_store::{RunStamp, Store, Transaction};
use tempfile::TempDir;

use crate::plan::Context;

/// A transaction that is never committed, begun when it is first needed. It is in a temporary
/// folder, or for a cluster in the store, which is the one place that executors share.
pub(super) struct Scratch {
    shared: Option<PathBuf>,
    /// A check found no store, and leaves none.
    tidies: bool,
    /// The folder goes after the transaction that is in it.
    begun: OnceLock<Result<(Arc<Transaction>, Option<TempDir>)>>,
}

impl Scratch {
    pub(super) fn new(context: &Context<'_>, commits: bool) -> Self {
        let shared = context.options.cluster.as_ref().map(|_| context.store.root().to_owned());
        let tidies = !commits && !context.store.root().exists();
        Self { shared, tidies, begun: OnceLock::new() }
    }

    pub(super) fn transaction(&self) -> Result<Arc<Transaction>> {
        let begun = self.begun.get_or_init(|| {
            if let Some(root) = &self.shared {
                let transaction = Store::open(root)?.begin(RunStamp::default())?;
                return transaction.permit().map(|_| (Arc::new(transaction), None));
            }
            let folder = tempfile::Builder::new().prefix("tablegate-").tempdir();
            let folder = folder.map_err(|error| {
                Error::store(format!("cannot make a temporary folder: {error}"))
            })?;
            let transaction = Store::scratch(folder.path())?.begin(RunStamp::default())?;
            Ok((Arc::new(transaction), Some(folder)))
        });
        begun.as_ref().map(|(transaction, _)| Arc::clone(transaction)).map_err(Clone::clone)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let was_begun = self.begun.take().is_some();
        if let Some(root) = self.shared.as_ref().filter(|_| was_begun && self.tidies) {
            // Only empty folders go, so another run loses nothing.
            let folders = root.read_dir().into_iter().flatten().flatten().map(|it| it.path());
            folders.chain([root.clone()]).for_each(|folder| drop(std::fs::remove_dir(folder)));
        }
    }
}
