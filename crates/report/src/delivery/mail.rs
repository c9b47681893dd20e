use std::error::Error as _;
use std::io;
use std::path::Path;
use std::time::Duration;

use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, CertificateStore, Tls, TlsParameters};
use lettre::{SmtpTransport, Transport, transport};
use tablegate_core::{Error, Result, expand_variables};

use super::{Refusal, certificates, hide, is_tls_fault};
use crate::{Message, Security, Smtp};

/// One attempt to send the mail. Every attempt has the same message id, so a repeat can be told.
pub(super) fn prepare(
    smtp: &Smtp,
    base: &Path,
    timeout: Duration,
    owner: &str,
    message: Message,
) -> Result<impl Fn() -> Result<(), Refusal>> {
    let mail = lettre::Message::builder()
        .from(mailbox("`from`", &expand_variables(&smtp.from)?)?)
        .to(mailbox("the owner", owner)?)
        .subject(message.subject)
        .message_id(None)
        .header(ContentType::TEXT_PLAIN)
        .body(message.text)
        .map_err(|error| Error::project("the mail cannot be written").with_detail(error))?;

    let host = expand_variables(&smtp.host)?;
    smtp.check_login(&host)?;
    let (tls, usual_port) = match smtp.security {
        Security::Starttls => (Tls::Required(tls(smtp, base, &host)?), 587),
        Security::Tls => (Tls::Wrapper(tls(smtp, base, &host)?), 465),
        Security::None => (Tls::None, 25),
    };
    let port = smtp.port.unwrap_or(usual_port);
    let mut server =
        SmtpTransport::builder_dangerous(host).port(port).tls(tls).timeout(Some(timeout));
    let password = expand_variables(smtp.password.as_deref().unwrap_or_default())?;
    if let Some(username) = &smtp.username {
        server =
            server.credentials(Credentials::new(expand_variables(username)?, password.clone()));
    }
    let server = server.build();
    Ok(move || {
        server.send(&mail).map(drop).map_err(|error| {
            let refusal = refusal(&error);
            let reason = format!("{}:{port}: {}", smtp.host, hide(&refusal.reason, &password));
            Refusal { reason, ..refusal }
        })
    })
}

fn mailbox(what: &str, address: &str) -> Result<Mailbox> {
    let address =
        address.parse().map_err(|_| Error::project(format!("{what} is not an email address")))?;
    Ok(Mailbox::new(None, address))
}

fn tls(smtp: &Smtp, base: &Path, host: &str) -> Result<TlsParameters> {
    let unusable = |error| Error::project("TLS cannot be set up").with_detail(error);
    let mut tls = TlsParameters::builder(host.to_owned());
    if let Some(ca_file) = &smtp.ca_file {
        tls = tls.certificate_store(CertificateStore::None);
        for der in certificates(base, ca_file)? {
            tls = tls.add_root_certificate(Certificate::from_der(der.to_vec()).map_err(unusable)?);
        }
    }
    tls.build().map_err(unusable)
}

fn refusal(error: &transport::smtp::Error) -> Refusal {
    let io = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    // A socket's read time-out comes as `WouldBlock` on Unix.
    let timed_out =
        error.is_timeout() || io.is_some_and(|io| io.kind() == io::ErrorKind::WouldBlock);
    let lasting = error.is_permanent() || error.is_client() || error.is_tls();
    let reason = match error.source() {
        _ if timed_out => "timed out".to_owned(),
        Some(cause) if error.is_client() => cause.to_string(),
        _ => error.to_string(),
    };
    Refusal { reason, may_pass: !lasting && !io.is_some_and(is_tls_fault), retry_after: None }
}
