use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use serde_json::{Value, json};
use tablegate_report::{Alerts, Security, Smtp, Webhook, message};
use tempfile::TempDir;

use crate::{alert, report};

/// Cargo sets it for tests, which cannot safely set a variable themselves.
const PASSWORD: &str = "${CARGO_PKG_NAME}";
const OWNER: &str = "privacy@example.com";

struct Servers {
    process: Child,
    folder: TempDir,
    ports: Value,
}

impl Servers {
    fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let mut process = Command::new(env::var_os("TABLEGATE_PYTHON").unwrap_or("python3".into()))
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/servers.py"))
            .arg(folder.path())
            .arg(env!("CARGO_PKG_NAME"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let ports = BufReader::new(process.stdout.take().unwrap()).lines().next();
        let ports = ports.expect("the servers did not start").unwrap().parse().unwrap();
        Self { process, folder, ports }
    }

    fn smtp(&self, server: &str, security: Security) -> Smtp {
        smtp(self.ports[server].as_u64().unwrap().try_into().unwrap()).security(security)
    }

    fn webhook(&self, scheme: &str, first: u16, later: u16) -> Webhook {
        Webhook::new(format!("{scheme}://127.0.0.1:{}/{first}/{later}/secret", self.ports[scheme]))
    }

    /// The error if there was one, and what the servers got.
    fn send(&self, alerts: Alerts, owner: &str, table: &str) -> (Option<String>, Vec<Value>) {
        let deliveries =
            alerts.retries(1).send(self.folder.path(), &report(), &alert(owner, table));
        let [delivery] = deliveries.try_into().unwrap();
        assert_eq!(delivery.delivered, delivery.error.is_none());
        let log = self.folder.path().join("received.jsonl");
        let received = fs::read_to_string(&log).unwrap();
        fs::write(log, "").unwrap();
        (delivery.error, received.lines().map(|line| line.parse().unwrap()).collect())
    }

    fn mail(&self, smtp: Smtp, owner: &str) -> (Option<String>, Vec<Value>) {
        self.send(Alerts::new().smtp(smtp), owner, "users")
    }
}

impl Drop for Servers {
    /// Waiting closes the script's input, which ends it.
    fn drop(&mut self) {
        self.process.wait().unwrap();
    }
}

fn smtp(port: u16) -> Smtp {
    Smtp::new("127.0.0.1", "gate@example.com").port(port)
}

#[test]
#[ignore = "needs Python with aiosmtpd, and openssl"]
fn mail_arrives_in_plain_text_by_starttls_with_a_login_and_by_tls() {
    let servers = Servers::start();
    let expected = message(&report(), &alert(OWNER, "users"));
    let starttls = servers.smtp("starttls", Security::Starttls).ca_file("ca.pem");
    for (smtp, logged_in) in [
        (servers.smtp("none", Security::None), false),
        (starttls.login("gate", PASSWORD), true),
        (servers.smtp("tls", Security::Tls).ca_file("ca.pem"), false),
    ] {
        let (error, received) = servers.mail(smtp, OWNER);
        assert_eq!((error, received.len()), (None, 1));
        assert_eq!(received[0]["to"], json!([OWNER]));
        assert_eq!(received[0]["headers"]["Subject"], expected.subject);
        assert_eq!(received[0]["text"].as_str().unwrap().trim_end(), expected.text.trim_end());
        assert_eq!(received[0]["logged_in"], logged_in);
    }
}

#[test]
#[ignore = "needs Python with aiosmtpd, and openssl"]
fn a_line_break_in_a_name_adds_no_header_and_ends_no_mail() {
    let servers = Servers::start();
    let alerts = Alerts::new().smtp(servers.smtp("none", Security::None));
    let (error, received) =
        servers.send(alerts.clone(), OWNER, "größe\r\nBcc: x@example.com\r\n.\r\n");
    assert_eq!((error, received.len()), (None, 1));
    assert_eq!(received[0]["to"], json!([OWNER]));
    assert_eq!(received[0]["headers"].get("Bcc"), None);
    assert!(received[0]["headers"]["Subject"].as_str().unwrap().contains(r"größe\r\nBcc"));
    assert!(received[0]["text"].as_str().unwrap().contains("Run r1"));

    let sent = servers.send(alerts, "a@example.com\r\nBcc: x@example.com", "users");
    assert_eq!(sent, (Some("the owner is not an email address".into()), vec![]));
}

#[test]
#[ignore = "needs Python with aiosmtpd, and openssl"]
fn a_busy_mail_server_is_tried_again_and_a_refusal_is_final() {
    let servers = Servers::start();
    let (error, received) = servers.mail(servers.smtp("none", Security::None), "busy@example.com");
    assert_eq!((error, received.len()), (None, 2));
    assert_eq!(received[0]["headers"]["Message-ID"], received[1]["headers"]["Message-ID"]);

    let starttls = || servers.smtp("starttls", Security::Starttls);
    for (smtp, cause, attempts) in [
        (servers.smtp("none", Security::None), "No such user", 1),
        (servers.smtp("none", Security::Starttls), "STARTTLS", 0),
        (servers.smtp("tls", Security::Tls), "certificate", 0),
        (starttls().login("gate", PASSWORD), "certificate", 0),
        (starttls().ca_file("ca.pem").login("other", PASSWORD), "*** is wrong", 0),
        (starttls().ca_file("ca.key"), "`ca.key` gives no PEM certificates", 0),
        (starttls().login("gate", "${TABLEGATE_UNSET}"), "`TABLEGATE_UNSET` is not set", 0),
    ] {
        let (error, received) = servers.mail(smtp, "unknown@example.com");
        let error = error.unwrap();
        assert!(error.contains(cause) && !error.contains("tried"), "{error}");
        assert_eq!(received.len(), attempts, "{error}");
    }
}

#[test]
#[ignore = "needs Python with aiosmtpd, and openssl"]
fn a_webhook_gets_escaped_text_and_the_alert_itself() {
    let servers = Servers::start();
    let https = servers.webhook("https", 204, 204).ca_file("ca.pem");
    for webhook in [servers.webhook("http", 200, 200), https] {
        let (error, received) = servers.send(Alerts::new().webhook(webhook), OWNER, "<!here> & co");
        assert_eq!((error, received.len()), (None, 1));
        assert_eq!(received[0]["content_type"], "application/json");
        let body = &received[0]["body"];
        assert!(body["text"].as_str().unwrap().contains("* &lt;!here&gt; &amp; co: unique"));
        assert_eq!(body["alert"], json!(alert(OWNER, "<!here> & co")));
    }
}

#[test]
#[ignore = "needs Python with aiosmtpd, and openssl"]
fn a_webhook_is_retried_only_while_it_may_recover() {
    let servers = Servers::start();
    let post = |scheme, first, later| {
        let alerts = Alerts::new().webhook(servers.webhook(scheme, first, later));
        let (error, received) = servers.send(alerts, OWNER, "users");
        (error.unwrap_or_default().replace("the webhook ", ""), received.len())
    };
    assert_eq!(post("http", 429, 200), (String::new(), 2));
    assert_eq!(post("http", 503, 502), ("answered 502 Bad Gateway (tried 2 times)".into(), 2));
    assert_eq!(post("http", 404, 200), ("answered 404 Not Found".into(), 1));
    let redirected = "answered 307 Temporary Redirect, and redirects are not followed";
    assert_eq!(post("http", 307, 200), (redirected.into(), 1));
    let untrusted = "was not reached: invalid peer certificate: UnknownIssuer";
    assert_eq!(post("https", 200, 200), (untrusted.into(), 0));
}

#[test]
fn a_silent_server_times_out_on_each_channel() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let alerts = Alerts::new()
        .smtp(smtp(port).security(Security::None))
        .webhook(Webhook::new(format!("http://127.0.0.1:{port}/secret")))
        .timeout_seconds(0.1)
        .retries(0);
    assert_eq!(
        json!(alerts.send(Path::new(""), &report(), &alert(OWNER, "users"))),
        json!([
            {"name": "smtp", "delivered": false, "code": "not_delivered", "error": format!("127.0.0.1:{port}: timed out")},
            {"name": "webhook", "delivered": false, "code": "not_delivered", "error": "the webhook was not reached: timed out"},
        ])
    );
}
