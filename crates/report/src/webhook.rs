use std::fmt;
use std::path::PathBuf;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use tablegate_core::{Error, Result};

use crate::alerts::{faults, has_variable};

/// A URL that takes each alert as JSON, with a `text` key as Slack expects.
#[derive(Clone, PartialEq, Eq, Serialize)]
pub struct Webhook {
    pub(crate) url: String,
    pub(crate) ca_file: Option<PathBuf>,
}

impl Webhook {
    /// Whoever knows the URL can usually post to it, so prefer `${VAR}` to the URL itself.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), ca_file: None }
    }

    /// Trusts the certificates in this PEM file, in place of Mozilla's.
    #[must_use]
    pub fn ca_file(self, path: impl Into<PathBuf>) -> Self {
        Self { ca_file: Some(path.into()), ..self }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let is_http = ["https://", "http://"].iter().any(|scheme| self.url.starts_with(scheme));
        let is_wrong = !is_http && !has_variable(&self.url);
        Error::all(faults([(is_wrong, "url", "must start with `https://` or `http://`")]))
    }
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhook").field("ca_file", &self.ca_file).finish_non_exhaustive()
    }
}

#[derive(Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(remote = "Webhook", deny_unknown_fields)]
struct Map {
    /// Where alerts are posted. `${VAR}` reads the environment.
    url: String,
    /// A PEM file of certificates to trust, in place of Mozilla's.
    ca_file: Option<PathBuf>,
}

#[cfg(feature = "schemars")]
impl schemars::JsonSchema for Webhook {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Webhook".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"anyOf": [{"type": "string"}, Map::json_schema(generator)]})
    }
}

/// A URL alone is accepted too: refusing it would quote it in the error.
impl<'de> Deserialize<'de> for Webhook {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct UrlOrMap;

        impl<'de> Visitor<'de> for UrlOrMap {
            type Value = Webhook;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a URL, or a map with `url`")
            }

            fn visit_str<E: de::Error>(self, url: &str) -> Result<Webhook, E> {
                Ok(Webhook::new(url))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Webhook, A::Error> {
                Map::deserialize(de::value::MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_struct("Webhook", &["url", "ca_file"], UrlOrMap)
    }
}
