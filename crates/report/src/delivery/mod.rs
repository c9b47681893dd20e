//! Sending an alert or an event, with bounded patience.

mod mail;
mod post;
mod proxy;

use std::path::Path;
use std::time::Duration;
use std::{io, thread};

use post::Receiver;
pub(crate) use post::http_url;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tablegate_core::{Alert, Error, ErrorKind, Report, Result, expand_variables};

use crate::alerts::Channel;
use crate::{Alerts, Webhook, message};

/// The longest `Retry-After` that a run waits for.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Why one attempt failed, with no secret in it.
struct Refusal {
    reason: String,
    may_pass: bool,
    /// How long the server asks to be left alone.
    retry_after: Option<Duration>,
}

impl Alerts {
    pub(crate) fn deliver(
        &self,
        channel: Channel<'_>,
        base: &Path,
        report: &Report,
        alert: &Alert,
    ) -> Result<()> {
        let timeout = Duration::from_secs_f64(self.timeout_seconds);
        match channel {
            Channel::Smtp(smtp) => {
                let message = message(report, alert);
                self.retry(mail::prepare(smtp, base, timeout, &alert.owner, message)?)
            }
            Channel::Webhook(webhook) => self.retry(post::prepare(
                Receiver { name: "the webhook", webhook, bearer: None },
                base,
                timeout,
                post::body(report, alert),
            )?),
        }
    }

    /// Waits 1, 2, 4 and from then on 8 seconds between attempts, or longer if the server asks.
    fn retry(&self, attempt: impl Fn() -> Result<(), Refusal>) -> Result<()> {
        let mut retries = 0;
        while let Err(Refusal { mut reason, may_pass, retry_after }) = attempt() {
            let wait =
                Duration::from_secs(1 << retries.min(3)).max(retry_after.unwrap_or_default());
            if !may_pass || retries == self.retries || wait > LONGEST_WAIT {
                if wait > LONGEST_WAIT {
                    reason += &format!(", and asks for a wait of {} seconds", wait.as_secs());
                }
                if retries > 0 {
                    reason += &format!(" (tried {} times)", retries + 1);
                }
                return Err(Error::new(ErrorKind::Delivery, reason));
            }
            thread::sleep(wait);
            retries += 1;
        }
        Ok(())
    }
}

/// Posts JSON with the patience that alerts have by default.
pub(crate) fn post_event(server: &Webhook, bearer: Option<&str>, body: String) -> Result<()> {
    let patience = Alerts::default();
    let receiver = Receiver { name: "the server", webhook: server, bearer };
    let timeout = Duration::from_secs_f64(patience.timeout_seconds);
    patience.retry(post::prepare(receiver, Path::new(""), timeout, body)?)
}

fn certificates(base: &Path, ca_file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let path = base.join(expand_variables(&ca_file.to_string_lossy())?);
    let unusable = || Error::input(format!("`{}` gives no PEM certificates", ca_file.display()));
    let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let certificates = read.map_err(|error| unusable().with_detail(error))?;
    if certificates.is_empty() { Err(unusable()) } else { Ok(certificates) }
}

/// This is how rustls reports an untrusted certificate, or a peer that does not speak TLS.
fn is_tls_fault(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::InvalidData
}

fn hide(text: &str, secret: &str) -> String {
    if secret.is_empty() { text.to_owned() } else { text.replace(secret, "***") }
}
