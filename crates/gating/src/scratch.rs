//! Where a run keeps tables that only it reads.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use tablegate_core::Result;
use tablegate_runtime::ScratchFolder;
use tablegate_store::internal::Permit;
use tablegate_store::{RunStamp, Store, Transaction};

/// A transaction that is never committed, begun when it is first needed. It is in a temporary
/// folder, or for a cluster in the store, which is the one place that executors share.
#[derive(Default)]
pub struct Scratch {
    shared: Option<PathBuf>,
    /// A check found no store, and leaves none.
    tidies: bool,
    /// The folder goes after the transaction that is in it.
    begun: OnceLock<Result<(Arc<Transaction>, Option<ScratchFolder>)>>,
}

impl Scratch {
    /// One in the store at `root`, which a check that found no store there leaves as it was.
    pub fn in_store(root: &Path, commits: bool) -> Self {
        let tidies = !commits && !root.exists();
        Self { shared: Some(root.to_owned()), tidies, begun: OnceLock::new() }
    }

    pub fn transaction(&self) -> Result<Arc<Transaction>> {
        let begun = self.begun.get_or_init(|| {
            if let Some(root) = &self.shared {
                let transaction = Store::open(root)?.begin(RunStamp::default())?;
                return Permit::of(&transaction).map(|_| (Arc::new(transaction), None));
            }
            let folder = ScratchFolder::new()?;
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
