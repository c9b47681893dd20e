//! The proxy that the environment names for a URL.

use hyper_util::client::proxy::matcher::Matcher;
use tablegate_core::{Error, Result};
use ureq::Proxy;
use ureq::http::Uri;

/// The HTTP client's own choice would take any proxy for any scheme.
pub(super) fn for_url(url: &Uri) -> Result<Option<Proxy>> {
    let name = if url.scheme_str() == Some("https") { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    let found = [name, "ALL_PROXY"].into_iter().find_map(|name| Some((name, variable(name)?)));
    let Some((name, address)) = found.filter(|_| !is_exempt(url)) else { return Ok(None) };
    // The address may hold a password, so it is not shown.
    let invalid = |_| Error::project(format!("{name} is not the URL of a proxy"));
    Proxy::new(address.trim()).map(Some).map_err(invalid)
}

/// Whether `NO_PROXY` covers the URL's host, by name, domain, address or network.
fn is_exempt(url: &Uri) -> bool {
    let list = variable("NO_PROXY").unwrap_or_default().replace("*.", ".");
    let hosts: Vec<_> = list.split([',', ' ']).filter(|host| !host.is_empty()).collect();
    let matcher = Matcher::builder().all("http://proxy").no(hosts.join(",")).build();
    hosts.contains(&"*") || matcher.intercept(url).is_none()
}

fn variable(name: &str) -> Option<String> {
    let values = [name.to_owned(), name.to_lowercase()].map(std::env::var);
    values.into_iter().flatten().find(|value| !value.trim().is_empty())
}
