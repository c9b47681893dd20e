use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde_json::json;
use tablegate_core::{Alert, Error, Report, Result, expand_variables};
use ureq::http::header::RETRY_AFTER;
use ureq::http::{Response, StatusCode, Uri};
use ureq::tls::{Certificate, TlsConfig};
use ureq::{Agent, Body};

use super::{Refusal, certificates, hide, is_tls_fault, proxy};
use crate::Webhook;
use crate::message::{Detail, message_with};

/// Slack cuts a text at this many characters. Counting bytes errs on the safe side.
const LONGEST_TEXT: usize = 40_000;
/// From the most detail to the least, which always fits.
const DETAILS: [Detail; 4] = [
    Detail::FULL,
    Detail { longest_line: 400, has_samples: true },
    Detail { longest_line: 300, has_samples: false },
    Detail { longest_line: 50, has_samples: false },
];

pub(super) fn body(report: &Report, alert: &Alert) -> String {
    let worded = |detail| {
        let mut message = message_with(report, alert, detail);
        // Slack reads `<...>` as a link or a mention, even with its markup turned off.
        message.text = message.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        message
    };
    let [fuller @ .., least] = DETAILS;
    let message = fuller.into_iter().map(worded).find(|it| it.text.len() <= LONGEST_TEXT);
    let message = message.unwrap_or_else(|| worded(least));
    let body = json!({
        "text": message.text,
        "mrkdwn": false,
        "subject": message.subject,
        "run_id": report.run_id,
        "outcome": report.outcome,
        "version": report.version,
        "alert": alert,
    });
    body.to_string()
}

/// Who is posted to.
pub(super) struct Receiver<'a> {
    /// What messages call it.
    pub(super) name: &'a str,
    pub(super) webhook: &'a Webhook,
    pub(super) bearer: Option<&'a str>,
}

pub(crate) fn http_url(text: &str) -> Result<Uri> {
    let url = expand_variables(text)?.trim().parse::<Uri>().ok();
    let url = url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    url.ok_or_else(|| Error::project("`url` is not an HTTP or HTTPS URL"))
}

/// One attempt to post the body.
pub(super) fn prepare(
    Receiver { name, webhook, bearer }: Receiver<'_>,
    base: &Path,
    timeout: Duration,
    body: String,
) -> Result<impl Fn() -> Result<(), Refusal>> {
    let url = http_url(&webhook.url)?;

    #[allow(deprecated, reason = "the other provider, aws-lc, is a large C build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider);
    if let Some(ca_file) = &webhook.ca_file {
        let roots = certificates(base, ca_file)?;
        tls = tls.root_certs(roots.iter().map(|der| Certificate::from_der(der).to_owned()).into());
    }
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .timeout_global(Some(timeout))
        .proxy(proxy::for_url(&url)?)
        .max_redirects(0)
        .http_status_as_error(false);
    let agent = config.build().new_agent();
    Ok(move || {
        let mut request = agent.post(&url).content_type("application/json");
        if let Some(token) = bearer {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        match request.send(&body) {
            Ok(response) if response.status().is_success() => Ok(()),
            Ok(response) => Err(answered(name, &response)),
            Err(error) => Err(unreached(name, &error, &url)),
        }
    })
}

fn answered(name: &str, response: &Response<Body>) -> Refusal {
    let status = response.status();
    let note = if status.is_redirection() { ", and redirects are not followed" } else { "" };
    let busy = [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS].contains(&status);
    let reason = format!("{name} answered {status}{note}");
    Refusal {
        reason,
        may_pass: busy || status.is_server_error(),
        retry_after: retry_after(response),
    }
}

/// The header holds a number of seconds or a date.
fn retry_after(response: &Response<Body>) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => (DateTime::parse_from_rfc2822(text).ok()?.to_utc() - Utc::now()).to_std().ok(),
    }
}

/// In words of our own, as the client's may quote the URL.
fn unreached(name: &str, error: &ureq::Error, url: &Uri) -> Refusal {
    let (cause, may_pass) = match error {
        ureq::Error::Timeout(_) => ("timed out".to_owned(), true),
        ureq::Error::HostNotFound => ("its host is unknown".to_owned(), true),
        ureq::Error::Io(error) => (error.to_string(), !is_tls_fault(error)),
        ureq::Error::Rustls(error) => (error.to_string(), false),
        ureq::Error::ConnectionFailed => ("no connection could be made".to_owned(), true),
        ureq::Error::ConnectProxyFailed(_) => ("the proxy refused".to_owned(), true),
        _ => ("the request or its answer is not valid HTTP".to_owned(), false),
    };
    let cause = hide(&cause, url.host().unwrap_or_default());
    Refusal { reason: format!("{name} was not reached: {cause}"), may_pass, retry_after: None }
}
