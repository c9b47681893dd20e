use std::fmt;
use std::path::PathBuf;

use serde_json::Value;
use tablegate_core::{Error, Result};

use crate::Webhook;

/// A server that takes events over HTTP. Neither its URL nor its key is ever shown.
#[derive(Clone)]
#[cfg_attr(not(feature = "alerts"), expect(dead_code))]
pub struct Endpoint {
    server: Webhook,
    api_key: Option<String>,
}

impl Endpoint {
    /// A URL with no path gets the usual one, `/api/v1/lineage`.
    pub fn new(url: &str) -> Result<Self> {
        let url = url.trim();
        let (address, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let bare = address.trim_end_matches('/');
        let url = match bare.strip_prefix("https://").or(bare.strip_prefix("http://")) {
            Some(rest) if rest.contains('/') => url.to_owned(),
            Some(_) => format!("{bare}/api/v1/lineage{query}"),
            None => String::new(),
        };
        #[cfg(feature = "alerts")]
        let url = crate::delivery::http_url(&url).map(|_| url).unwrap_or_default();
        if url.is_empty() {
            return Err(Error::project("the OpenLineage URL is not an HTTP or HTTPS URL"));
        }
        Ok(Self { server: Webhook::new(url), api_key: None })
    }

    /// Sends this key as a bearer token.
    #[must_use]
    pub fn api_key(self, key: impl Into<String>) -> Self {
        Self { api_key: Some(key.into()), ..self }
    }

    /// Trusts the certificates in this PEM file, in place of Mozilla's.
    #[must_use]
    pub fn ca_file(self, path: impl Into<PathBuf>) -> Self {
        Self { server: self.server.ca_file(path), ..self }
    }

    /// Posts one event, and blocks until that has succeeded or it has given up. An attempt may take
    /// 10 seconds, and is repeated twice after a fault that may pass.
    #[cfg(feature = "alerts")]
    pub fn send(&self, event: &Value) -> Result<()> {
        crate::delivery::post_event(&self.server, self.api_key.as_deref(), event.to_string())
    }

    /// Fails, as this build lacks the cargo feature `alerts`.
    #[cfg(not(feature = "alerts"))]
    pub fn send(&self, _: &Value) -> Result<()> {
        Err(Error::project("this build lacks the cargo feature `alerts`"))
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").finish_non_exhaustive()
    }
}
