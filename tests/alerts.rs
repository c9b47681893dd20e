//! Alerts and events on their way to a server: waits, sizes, proxies and authorities.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tablegate::chrono::{TimeDelta, Utc};

use crate::sandbox::{Ran, Sandbox};

const FAILING: &str = "{source: t.csv, expect: [{table_count_equal: {value: 9}}]}";

/// A server, which is also a proxy to itself. It gives each answer in turn, as a status and any
/// headers, and passes on when each post came and its body.
fn server(answers: Vec<String>) -> (String, Receiver<(Instant, Value)>) {
    let (listener, (sender, posts)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || -> io::Result<()> {
        for (answer, stream) in answers.iter().zip(listener.incoming()) {
            let (mut stream, mut head) = (BufReader::new(stream?), String::new());
            while stream.read_line(&mut head)? > 2 {}
            if head.starts_with("CONNECT") {
                stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
                while stream.read_line(&mut head)? > 2 {}
            }
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
            let mut body = vec![0; length.unwrap().parse().unwrap()];
            stream.read_exact(&mut body)?;
            sender.send((Instant::now(), serde_json::from_slice(&body)?)).unwrap();
            write!(stream.get_mut(), "HTTP/1.1 {answer}\r\ncontent-length: 0\r\n\r\n")?;
        }
        Ok(())
    });
    (url, posts)
}

/// Runs with no other proxy settings than these.
fn run(sandbox: &Sandbox, arguments: &str, variables: &[(&str, &str)], status: i32) -> Ran {
    let mut command = sandbox.command(arguments.split(' '));
    for name in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"] {
        command.env_remove(name).env_remove(name.to_lowercase());
    }
    Ran::of(command.envs(variables.iter().copied()).output().unwrap(), status)
}

fn alert(url: &str, variables: &[(&str, &str)]) -> Ran {
    let sandbox = Sandbox::new(&format!("alerts: {{webhook: '{url}'}}\ntables: {{t: {FAILING}}}"));
    run(sandbox.write("t.csv", "n\n1\n"), "run", variables, 1)
}

#[test]
fn retry_after_is_waited_for_unless_it_is_too_long() {
    let (url, posts) = server(vec!["429 Busy\r\nretry-after: 2".into(), "200 OK".into()]);
    alert(&url, &[]);
    let times: Vec<_> = posts.try_iter().map(|(time, _)| time).collect();
    assert!(times[1] - times[0] >= Duration::from_secs(2));

    let in_an_hour = (Utc::now() + TimeDelta::hours(1)).format("%a, %d %b %Y %H:%M:%S GMT");
    let (url, posts) = server(vec![format!("503 Busy\r\nretry-after: {in_an_hour}"); 2]);
    alert(&url, &[]).says(&["asks for a wait of 35"]);
    assert_eq!(posts.try_iter().count(), 1);
}

#[test]
fn a_long_alert_fits_slack_and_still_names_each_failure() {
    let (url, posts) = server(vec!["200 OK".into()]);
    let columns: Vec<_> = (0..50).map(|n| format!("{n}{}", "&".repeat(300))).collect();
    let rules: Vec<_> = columns.iter().map(|it| json!({"not_null": {"column": it}})).collect();
    let table = json!({"source": "t.csv", "expect": rules});
    let sandbox = Sandbox::new(&format!("alerts: {{webhook: '{url}'}}\ntables: {{t: {table}}}"));
    sandbox.write("t.csv", format!("{},n\n{}1\n", columns.join(","), ",".repeat(50)));
    run(&sandbox, "run", &[], 1);
    let (_, body) = posts.try_recv().unwrap();
    let text = body["text"].as_str().unwrap();
    assert!(text.contains("&amp;") && text.len() <= 40_000, "{}", text.len());
    assert_eq!(text.matches("\n* ").count(), 50);
    assert!(text.lines().last().unwrap().starts_with("Run "));
}

#[test]
fn a_proxy_takes_only_its_own_scheme_and_no_exempt_host() {
    for (name, exempt, is_proxied) in [
        ("HTTPS_PROXY", "", false),
        ("http_proxy", "", true),
        ("ALL_PROXY", "example.com", true),
        ("HTTP_PROXY", "example.com, 127.0.0.1", false),
        ("HTTP_PROXY", "example.com 127.0.0.0/8", false),
        ("HTTP_PROXY", "*", false),
    ] {
        let [(url, direct), (proxy, proxied)] = [(); 2].map(|()| server(vec!["200 OK".into()]));
        alert(&url, &[(name, &proxy), ("NO_PROXY", exempt)]);
        let arrived = [proxied, direct].map(|posts| posts.try_recv().is_ok());
        assert_eq!(arrived, [is_proxied, !is_proxied], "{name}, {exempt}");
    }
}

/// Lends the URL of an HTTPS server on loopback, whose private authority is the sandbox's `ca.pem`.
pub(crate) fn with_private_server(sandbox: &Sandbox, test: impl FnOnce(&str)) {
    let mut server = Command::new(std::env::var_os("TABLEGATE_PYTHON").unwrap_or("python3".into()))
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../report/tests/servers.py"))
        .args([sandbox.root().as_os_str(), "unused".as_ref()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let ports = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    test(&format!("https://127.0.0.1:{}", ports.parse::<Value>().unwrap()["https"]));
    // Waiting closes the script's input, which ends it.
    server.wait().unwrap();
}

#[test]
#[ignore = "needs Python with aiosmtpd, and openssl"]
fn openlineage_trusts_the_authority_that_it_is_given() {
    let sandbox = Sandbox::new("tables: {t: {sql: SELECT 1 AS n}}");
    with_private_server(&sandbox, |url| {
        let arguments = format!("check --openlineage {url}/200/200/events");
        run(&sandbox, &arguments, &[], 3).says(&["UnknownIssuer"]);
        run(&sandbox, &arguments, &[("OPENLINEAGE_CA_FILE", "ca.pem")], 0);
    });
    assert_eq!(sandbox.read("received.jsonl").lines().count(), 2);
}
