//! What the clients of all three services have in common.

mod aws;
mod azure;
mod google;
mod profile;
mod transport;

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use object_store::list::PaginatedListStore;
use object_store::path::Path as Key;
use object_store::{BackoffConfig, ClientOptions, ObjectStore, PutMode, PutPayload, RetryConfig};

pub use self::transport::EncodedKeys;
use crate::Service;

type Variables = BTreeMap<String, String>;

const ATTEMPTS: usize = 11;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// It leaves room to retry a request that has stalled, and ends before temporary keys can expire.
const RETRY_TIMEOUT: Duration = Duration::from_secs(3 * 60);
/// S3 takes seconds to scale up after `503 SlowDown`. Ten waits come to about half a minute.
const BACKOFF: BackoffConfig = BackoffConfig {
    init_backoff: Duration::from_millis(500),
    max_backoff: Duration::from_secs(15),
    base: 3.0,
};

/// An object store that can also list the keys that start with any text.
pub trait Buckets: ObjectStore + PaginatedListStore {}

impl<T: ObjectStore + PaginatedListStore> Buckets for T {}

/// What the environment says of one service. It holds secrets, so it cannot be printed.
#[derive(PartialEq, Eq)]
pub struct Settings {
    service: Service,
    variables: Variables,
}

impl Settings {
    /// Reads the service's environment variables, and for S3 the profile.
    pub fn of(service: Service) -> io::Result<Self> {
        let mut variables: Variables = std::env::vars_os()
            .filter_map(|(key, value)| key.into_string().ok().zip(value.into_string().ok()))
            .filter(|(key, value)| key.starts_with(service.prefix()) && !value.is_empty())
            .collect();
        if service == Service::S3 {
            variables = aws::with_profile(variables)?;
        }
        Ok(Self { service, variables })
    }

    /// A client of one bucket. Nothing is sent yet.
    pub fn connect(&self, bucket: &str) -> io::Result<Arc<dyn Buckets>> {
        let variables = &self.variables;
        Ok(match self.service {
            Service::S3 => {
                Arc::new(aws::builder(variables)?.with_bucket_name(bucket).build().map_err(plain)?)
            }
            Service::Google => Arc::new(
                google::builder(variables)?.with_bucket_name(bucket).build().map_err(plain)?,
            ),
            Service::Azure => Arc::new(
                azure::builder(variables)?.with_container_name(bucket).build().map_err(plain)?,
            ),
        })
    }
}

/// The variables that `object_store` knows as settings, in the order of their names.
fn known<K: FromStr>(variables: &Variables) -> impl Iterator<Item = (K, &String)> {
    variables.iter().filter_map(|(key, value)| Some((key.to_lowercase().parse().ok()?, value)))
}

/// Plain HTTP is allowed only where a variable names such an endpoint.
fn client_options(variables: &Variables) -> ClientOptions {
    let is_plain = |(key, url): (&String, &String)| {
        (key.contains("_ENDPOINT") || key.ends_with("_BASE_URL")) && url.starts_with("http://")
    };
    ClientOptions::new()
        .with_timeout(REQUEST_TIMEOUT)
        .with_allow_http(variables.iter().any(is_plain))
}

fn retries(variables: &Variables, service: Service) -> io::Result<RetryConfig> {
    let name = format!("{}MAX_ATTEMPTS", service.prefix());
    let attempts = variables.get(&name).map_or(Ok(ATTEMPTS), |it| it.parse());
    let max_retries = (attempts.ok().and_then(|attempts| attempts.checked_sub(1)))
        .ok_or_else(|| io::Error::other(format!("{name} must be a whole number above 0")))?;
    Ok(RetryConfig { max_retries, retry_timeout: RETRY_TIMEOUT, backoff: BACKOFF })
}

/// Writes an object, or fails with [`ErrorKind::AlreadyExists`] if its key is taken.
pub async fn create(store: &dyn ObjectStore, key: &Key, bytes: PutPayload) -> io::Result<()> {
    match store.put_opts(key, bytes, PutMode::Create.into()).await {
        // Azure has two answers for this.
        Err(object_store::Error::Precondition { .. }) => Err(ErrorKind::AlreadyExists.into()),
        written => written.map(drop).map_err(plain),
    }
}

/// Fails unless the server refuses to create an object that exists. `existing` may be emptied.
pub async fn check_conditional_writes(store: &dyn ObjectStore, existing: &Key) -> io::Result<()> {
    match create(store, existing, PutPayload::new()).await {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(error),
        Ok(()) => Err(io::Error::other(
            "the server ignores `If-None-Match` or a like condition on a write, so two runs could \
             overwrite each other's commits",
        )),
    }
}

/// The error in a few words. A server's whole answer can repeat the request's session token.
pub fn plain(error: object_store::Error) -> io::Error {
    use object_store::Error::*;
    let text = error.to_string();
    let element = |name| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    let kind = match error {
        NotFound { .. }
            if !matches!(element("Code"), Some("NoSuchBucket" | "ContainerNotFound")) =>
        {
            ErrorKind::NotFound
        }
        AlreadyExists { .. } => ErrorKind::AlreadyExists,
        PermissionDenied { .. } | Unauthenticated { .. } => ErrorKind::PermissionDenied,
        Precondition { .. } => return io::Error::other("it changed while it was being read"),
        _ => ErrorKind::Other,
    };
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    let words = match element("Code") {
        Some(code) => format!(
            "{code}: {}",
            element("Message").and_then(|it| it.lines().next()).unwrap_or_default()
        ),
        None if kind != ErrorKind::Other => return kind.into(),
        None => causes.last().map(ToString::to_string).unwrap_or_default(),
    };
    io::Error::new(kind, words)
}
