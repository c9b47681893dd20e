//! A connection to a bucket, for code that blocks.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use object_store::aws::AmazonS3;
use parking_lot::Mutex;
use tablegate_runtime::Runtime;
use tablegate_runtime::parallel::all_threads;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::settings::{Variables, builder, variables};

/// What each process has started. A forked one has its parent's memory and none of its threads.
static STARTED: Mutex<BTreeMap<u32, Started>> = Mutex::new(BTreeMap::new());

struct Started {
    /// The caller's thread may belong to another runtime, or to none.
    runtime: tablegate_core::Result<Runtime>,
    clients: BTreeMap<String, (Variables, Client)>,
}

#[derive(Clone)]
pub(super) struct Client {
    pub(super) name: Arc<str>,
    /// Whether the server is known to refuse the creation of what exists.
    pub(super) is_probed: Arc<AtomicBool>,
    s3: AmazonS3,
    runtime: Handle,
}

/// A request under way. Dropping it does not stop it.
pub(super) struct Pending<T>(std::sync::mpsc::Receiver<object_store::Result<T>>);

impl Client {
    pub(super) fn of(bucket: &str) -> io::Result<Self> {
        let variables = variables()?;
        let mut started = STARTED.lock();
        let start = || Started { runtime: Runtime::start(all_threads()), clients: BTreeMap::new() };
        let Started { runtime, clients } = started.entry(std::process::id()).or_insert_with(start);
        if let Some((_, client)) = clients.get(bucket).filter(|(known, _)| *known == variables) {
            return Ok(client.clone());
        }
        let runtime = runtime.as_ref().map_err(|it| io::Error::other(it.clone()))?.handle().clone();
        let s3 = builder(&variables)?.with_bucket_name(bucket).build().map_err(plain)?;
        let client = Self { name: bucket.into(), is_probed: Arc::default(), s3, runtime };
        clients.insert(bucket.to_owned(), (variables, client.clone()));
        Ok(client)
    }

    pub(super) fn spawn<F>(&self, task: impl FnOnce(AmazonS3) -> F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        self.runtime.spawn(task(self.s3.clone()))
    }

    pub(super) fn start<T: Send + 'static, F>(
        &self,
        request: impl FnOnce(AmazonS3) -> F,
    ) -> Pending<T>
    where
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        let (sender, receiver) = std::sync::mpsc::sync_channel(1);
        let request = Box::pin(request(self.s3.clone()));
        self.runtime.spawn(async move { sender.send(request.await).is_ok() });
        Pending(receiver)
    }

    pub(super) fn call<T: Send + 'static, F>(
        &self,
        request: impl FnOnce(AmazonS3) -> F,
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
            .map_err(|_| io::Error::other("the request is not valid: check the `AWS_*` variables"))?
            .map_err(plain)
    }
}

/// The error in a few words. A server's whole answer can repeat the request's session token.
fn plain(error: object_store::Error) -> io::Error {
    use object_store::Error::*;
    let text = error.to_string();
    let element = |name| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    let kind = match error {
        NotFound { .. } if element("Code") != Some("NoSuchBucket") => ErrorKind::NotFound,
        AlreadyExists { .. } => ErrorKind::AlreadyExists,
        PermissionDenied { .. } | Unauthenticated { .. } => ErrorKind::PermissionDenied,
        Precondition { .. } => return io::Error::other("it changed while it was being read"),
        _ => ErrorKind::Other,
    };
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    let words = match element("Code") {
        Some(code) => format!("{code}: {}", element("Message").unwrap_or_default()),
        None if kind != ErrorKind::Other => return kind.into(),
        None => causes.last().map(ToString::to_string).unwrap_or_default(),
    };
    io::Error::new(kind, words)
}
