use std::fmt;
use std::net::{IpAddr, SocketAddr, TcpListener};

use tablegate_core::{Error, Result};
use url::Url;

use crate::errors::cluster_error;

/// Where a scheduler listens.
#[derive(Debug, Clone)]
pub(crate) struct Address {
    /// An IPv6 address is in brackets.
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl Address {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let url = Url::parse(text).ok().filter(|url| {
            let rest = [url.username(), url.path().trim_matches('/'), url.query().unwrap_or("")];
            url.scheme() == "df" && url.password().is_none() && rest == [""; 3]
        });
        let parts = url.and_then(|url| Some((url.host_str()?.to_owned(), url.port()?)));
        // A wrong URL may hold a password.
        let (host, port) =
            parts.ok_or_else(|| Error::project("a scheduler's URL must be `df://HOST:PORT`"))?;
        Ok(Self { host, port })
    }

    pub(crate) fn authority(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    pub(crate) fn silent(&self, cause: impl fmt::Display) -> Error {
        cluster_error(format!("the scheduler at {self} does not answer: {cause}"))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "df://{}", self.authority())
    }
}

/// The address as it stands before a port.
pub(crate) fn host_of(address: IpAddr) -> String {
    if address.is_ipv6() { format!("[{address}]") } else { address.to_string() }
}

/// With the port that it got, which for 0 is a free one.
pub(crate) fn listen(address: IpAddr, port: u16) -> Result<(TcpListener, u16)> {
    let wanted = SocketAddr::new(address, port);
    let bound = TcpListener::bind(wanted).and_then(|it| Ok((it.local_addr()?.port(), it)));
    let (port, listener) =
        bound.map_err(|cause| cluster_error(format!("cannot listen on {wanted}: {cause}")))?;
    Ok((listener, port))
}
