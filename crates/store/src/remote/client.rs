//! A connection to a bucket, for code that blocks.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use tablegate_cloud::{Buckets, ObjectUrl, Settings, plain};
use tablegate_runtime::Runtime;
use tablegate_runtime::parallel::all_threads;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

/// What each process has started. A forked one has its parent's memory and none of its threads.
static STARTED: Mutex<BTreeMap<u32, Started>> = Mutex::new(BTreeMap::new());

struct Started {
    /// The caller's thread may belong to another runtime, or to none.
    runtime: tablegate_core::Result<Runtime>,
    clients: BTreeMap<String, (Settings, Client)>,
}

#[derive(Clone)]
pub(super) struct Client {
    /// The bucket's URL.
    pub(super) root: Arc<str>,
    /// Whether the server is known to refuse the creation of what exists.
    pub(super) is_probed: Arc<AtomicBool>,
    store: Arc<dyn Buckets>,
    runtime: Handle,
}

/// A request under way. Dropping it does not stop it.
pub(super) struct Pending<T>(std::sync::mpsc::Receiver<object_store::Result<T>>);

impl Client {
    pub(super) fn of(url: ObjectUrl<'_>) -> io::Result<Self> {
        let (root, settings) = (url.root(), Settings::of(url.service)?);
        let mut started = STARTED.lock();
        let start = || Started { runtime: Runtime::start(all_threads()), clients: BTreeMap::new() };
        let Started { runtime, clients } = started.entry(std::process::id()).or_insert_with(start);
        if let Some((_, client)) = clients.get(&root).filter(|(known, _)| *known == settings) {
            return Ok(client.clone());
        }
        let runtime = runtime.as_ref().map_err(|it| io::Error::other(it.clone()))?.handle().clone();
        let store = settings.connect(url.bucket)?;
        let client = Self { root: root.as_str().into(), is_probed: Arc::default(), store, runtime };
        clients.insert(root, (settings, client.clone()));
        Ok(client)
    }

    pub(super) fn spawn<F>(&self, task: impl FnOnce(Arc<dyn Buckets>) -> F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        self.runtime.spawn(task(self.store.clone()))
    }

    pub(super) fn start<T: Send + 'static, F>(
        &self,
        request: impl FnOnce(Arc<dyn Buckets>) -> F,
    ) -> Pending<T>
    where
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        let (sender, receiver) = std::sync::mpsc::sync_channel(1);
        let request = Box::pin(request(self.store.clone()));
        self.runtime.spawn(async move { sender.send(request.await).is_ok() });
        Pending(receiver)
    }

    pub(super) fn call<T: Send + 'static, F>(
        &self,
        request: impl FnOnce(Arc<dyn Buckets>) -> F,
    ) -> io::Result<T>
    where
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        self.start(request).wait()
    }
}

impl<T> Pending<T> {
    pub(super) fn wait(self) -> io::Result<T> {
        let answer = self.0.recv();
        answer
            .map_err(|_| io::Error::other("the request is not valid: check the `AWS_*`, `GOOGLE_*` or `AZURE_*` variables"))?
            .map_err(plain)
    }
}
