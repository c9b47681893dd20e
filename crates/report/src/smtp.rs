use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tablegate_core::{Error, Result};
use tablegate_metaflags::validate_owner;

use crate::alerts::{faults, has_variable};

/// How the connection to a mail server is protected.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Security {
    /// TLS after the greeting, by default on port 587. A server that lacks it gets no mail.
    #[default]
    Starttls,
    /// TLS from the start, by default on port 465.
    Tls,
    /// Plain text, by default on port 25.
    None,
}

/// A mail server.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Smtp {
    /// The server's name or address.
    pub(crate) host: String,
    /// By default, the usual one for the `security`.
    pub(crate) port: Option<u16>,
    /// How the connection is protected.
    #[serde(default)]
    pub(crate) security: Security,
    /// The address that mail comes from.
    pub(crate) from: String,
    /// The name to log in with.
    pub(crate) username: Option<String>,
    /// Its password. `${VAR}` reads the environment.
    pub(crate) password: Option<String>,
    /// A PEM file of certificates to trust, in place of Mozilla's.
    pub(crate) ca_file: Option<PathBuf>,
}

impl Smtp {
    /// A server that is reached with STARTTLS and no login, and the address that mail comes from.
    pub fn new(host: impl Into<String>, from: impl Into<String>) -> Self {
        Self {
            host: host.into(),
            port: None,
            security: Security::default(),
            from: from.into(),
            username: None,
            password: None,
            ca_file: None,
        }
    }

    /// Sets the port, in place of the usual one for the [`Security`].
    #[must_use]
    pub fn port(self, port: u16) -> Self {
        Self { port: Some(port), ..self }
    }

    /// Sets how the connection is protected.
    #[must_use]
    pub fn security(self, security: Security) -> Self {
        Self { security, ..self }
    }

    /// Logs in. The password must be written as `${VAR}`.
    #[must_use]
    pub fn login(self, username: impl Into<String>, password: impl Into<String>) -> Self {
        Self { username: Some(username.into()), password: Some(password.into()), ..self }
    }

    /// Trusts the certificates in this PEM file, in place of the system's.
    #[must_use]
    pub fn ca_file(self, path: impl Into<PathBuf>) -> Self {
        Self { ca_file: Some(path.into()), ..self }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let is_variable = |text: &str| {
            let name = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
            name.is_some_and(|name| !name.is_empty() && !name.contains('}'))
        };
        let faults = faults([
            (self.host.trim().is_empty(), "host", "is empty"),
            (self.port == Some(0), "port", "must be from 1 to 65535"),
            (
                !has_variable(&self.from) && validate_owner(&self.from).is_err(),
                "from",
                "must be a plain email address",
            ),
            (self.username.is_some() && self.password.is_none(), "username", "needs a `password`"),
            (self.password.is_some() && self.username.is_none(), "password", "needs a `username`"),
            (
                self.password.as_deref().is_some_and(|password| !is_variable(password)),
                "password",
                "must come from the environment, as `${SMTP_PASSWORD}`",
            ),
            (
                self.ca_file.is_some() && self.security == Security::None,
                "ca_file",
                "has no use without TLS",
            ),
        ]);
        let exposed = self.check_login(&self.host).err().filter(|_| !has_variable(&self.host));
        Error::all(faults.chain(exposed))
    }

    /// Refuses a login that would leave this machine in plain text.
    pub(crate) fn check_login(&self, host: &str) -> Result<()> {
        let is_loopback = host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        Error::all(faults([(
            self.password.is_some() && self.security == Security::None && !is_loopback,
            "security",
            "must be `starttls` or `tls` to log in to another machine",
        )]))
    }
}

impl fmt::Debug for Smtp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Smtp")
            .field("host", &self.host)
            .field("port", &self.port)
            .field("security", &self.security)
            .field("from", &self.from)
            .field("ca_file", &self.ca_file)
            .finish_non_exhaustive()
    }
}
