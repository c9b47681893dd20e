//! S3 as it really is: busy, slow, full of odd keys, and reached through profiles.

use std::collections::HashSet;
use std::env;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crate::alerts::with_private_server;
use crate::s3::{answer, fresh_prefix, one_table, put, relayed, through_proxy};
use crate::sandbox::{Ran, Sandbox};

#[test]
#[ignore = "needs MinIO: source .ci/minio"]
fn a_busy_server_is_given_seconds_to_recover() {
    let ((sandbox, store), first) = (one_table(), std::sync::OnceLock::new());
    let slow_down = |_: &str| {
        let busy_for = first.get_or_init(std::time::Instant::now).elapsed();
        (busy_for < Duration::from_secs(4)).then(|| answer("503 SlowDown"))
    };
    relayed(sandbox.command(["run"]), 0, slow_down, |_, reply| reply);
    assert_eq!(store.runs().unwrap().len(), 1);
}

#[test]
#[ignore = "needs MinIO: source .ci/minio"]
fn a_request_that_stalls_or_conflicts_is_sent_again() {
    for stalls in [true, false] {
        let ((sandbox, store), seen) = (one_table(), Mutex::new(HashSet::new()));
        let once_for_each_kind = |head: &str| {
            let kinds = ["list-type", "/data/", "01.json", "/runs/"];
            let line = head.lines().next()?;
            let kind = kinds.into_iter().find(|kind| line.contains(kind))?;
            let is_target = line.starts_with("PUT") || stalls && kind == "list-type";
            (is_target && seen.lock().unwrap().insert(kind)).then(|| match stalls {
                true => {
                    std::thread::sleep(Duration::from_secs(3));
                    answer("400 Too late")
                }
                false => answer("409 Conflict"),
            })
        };
        let mut command = sandbox.command(["run"]);
        command.env("AWS_TIMEOUT", "2s");
        assert_eq!(relayed(command, 0, once_for_each_kind, |_, reply| reply).stderr, "");
        assert_eq!(seen.lock().unwrap().len(), if stalls { 4 } else { 3 });
        assert_eq!((store.latest().unwrap().version(), store.runs().unwrap().len()), (1, 1));
    }
}

/// Adds objects that MinIO would not hold to each listing whose prefix they have.
fn with_keys(head: &str, reply: Vec<u8>, keys: &[(String, u64)]) -> Vec<u8> {
    let Some((_, prefix)) = head.split_once("prefix=") else { return reply };
    let prefix = prefix.split([' ', '&']).next().unwrap().replace("%2F", "/");
    let entries = keys.iter().filter(|(key, _)| key.starts_with(&prefix)).map(|(key, size)| {
        format!(
            "<Contents><Key>{key}</Key><Size>{size}</Size>\
             <LastModified>2025-01-01T00:00:00Z</LastModified></Contents>"
        )
    });
    let reply = String::from_utf8(reply).unwrap();
    let (_, body) = reply.split_once("\r\n\r\n").unwrap();
    let body =
        body.replace("</ListBucketResult>", &(String::from_iter(entries) + "</ListBucketResult>"));
    format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}", body.len())
        .into()
}

#[test]
#[ignore = "needs MinIO: source .ci/minio"]
fn folder_markers_and_odd_keys_spoil_no_source_that_does_not_mean_them() {
    let at = fresh_prefix();
    put(format!("{at}/export.csv/a&b.csv"), "n\n1\n");
    let odd = [("export.csv/", 0), ("empty.csv/", 0), ("logs//b.csv", 4), ("a&#9;b/../c.txt", 4)];
    let odd = odd.map(|(key, size)| (format!("{}/{key}", at.rsplit('/').next().unwrap()), size));
    for (source, status) in [("*.csv", 0), ("export.csv", 0), ("e*/", 0), ("**/*.csv", 3)] {
        let sandbox = Sandbox::new(&format!("tables: {{t: {{source: '{at}/{source}'}}}}"));
        let ran = through_proxy(&sandbox, "run --fail-on warning", status, |head, reply| {
            with_keys(head, reply, &odd)
        });
        match status {
            0 => assert_eq!(sandbox.rows("SELECT n FROM t"), "1"),
            _ => drop(ran.says(&["logs//b.csv", "is not supported"])),
        }
    }
}

#[test]
#[ignore = "needs MinIO: source .ci/minio"]
fn a_glob_lists_only_its_prefix_and_still_knows_a_delta_table() {
    let at = fresh_prefix();
    put(format!("{at}-1.csv"), "n\n1\n");
    let sandbox = Sandbox::new(&format!("tables: {{t: {{source: '{at}-*.csv'}}}}"));
    let (own, listings) =
        (format!("prefix={}-", at.rsplit('/').next().unwrap()), AtomicUsize::new(0));
    let deny_the_rest = |head: &str| {
        listings.fetch_add(head.contains(&own).into(), Ordering::Relaxed);
        (head.contains("list-type") && !head.contains(&own)).then(|| answer("403 Forbidden"))
    };
    relayed(sandbox.command(["run"]), 0, deny_the_rest, |_, reply| reply);
    assert!(listings.into_inner() > 0);

    put(format!("{at}/part-0.parquet"), "rows");
    put(format!("{at}/_delta_log/0.json"), "{}");
    sandbox.project(&format!("tables: {{t: {{source: '{at}/part-*'}}}}"));
    sandbox.run("run", 2).says(&["is a Delta table"]);
}

#[test]
#[ignore = "needs MinIO: source .ci/minio"]
fn every_part_of_an_upload_but_the_last_has_one_size() {
    let sandbox = Sandbox::new(&format!(
        "tables: {{t: {{sql: \"SELECT repeat('x', 999) AS x FROM generate_series(1, 27000)\"}}}}
subscribers: {{out: {{table: t, path: {}/t.csv}}}}",
        fresh_prefix()
    ));
    let mut sizes = Vec::new();
    through_proxy(&sandbox, "run", 0, |head, reply| {
        let size = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        sizes.extend(size.filter(|_| head.contains("partNumber")).map(String::from));
        reply
    });
    assert_eq!(sizes[..sizes.len() - 1], ["8388608"; 3]);
}

/// `log` with no keys in its environment, and the sandbox for a home. The endpoint stays MinIO's.
fn without_keys(sandbox: &Sandbox) -> Command {
    let mut command = sandbox.command(["log"]);
    command.env("HOME", sandbox.root()).env_remove("AWS_ACCESS_KEY_ID");
    command.env_remove("AWS_SECRET_ACCESS_KEY");
    command
}

#[test]
#[ignore = "needs MinIO: source .ci/minio"]
fn a_profile_gives_keys_and_a_region_or_is_refused_by_name() {
    let (sandbox, _) = one_table();
    let [id, secret] =
        ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(|it| env::var(it).unwrap());
    let keys = format!("aws_access_key_id = {id}\naws_secret_access_key={secret}\n");
    let wrong = "aws_access_key_id = other\naws_secret_access_key = hunter2\n";
    sandbox.write(".aws/credentials", format!("# Mine\n[default]\n{keys}\n[Wrong]\n{wrong}"));
    sandbox.write(
        ".aws/config",
        format!(
            "[default]\nregion = eu-west-3\ns3 =\n  max_concurrent_requests = 4\n\n\
             [profile inline]\n{keys}[profile role]\nrole_arn = arn\n{keys}"
        ),
    );
    relayed(
        without_keys(&sandbox),
        0,
        |_| None,
        |head, reply| {
            assert!(head.contains("/eu-west-3/s3/"), "{head}");
            reply
        },
    );
    let with = |profile, status| {
        Ran::of(without_keys(&sandbox).env("AWS_PROFILE", profile).output().unwrap(), status)
    };
    with("inline", 0);
    assert!(!with("Wrong", 3).says(&["InvalidAccessKeyId"]).all().contains("hunter2"));
    with("role", 3).says(&["`role_arn`", "export-credentials"]);
    with("absent", 3).says(&["AWS_PROFILE names `absent`"]);
    // Keys in the environment come first.
    let mut command = sandbox.command(["log"]);
    Ran::of(command.env("HOME", sandbox.root()).env("AWS_PROFILE", "Wrong").output().unwrap(), 0);
}

#[test]
#[ignore = "needs MinIO, and Python with aiosmtpd"]
fn a_private_authority_is_trusted_by_aws_ca_bundle() {
    let (sandbox, _) = one_table();
    with_private_server(&sandbox, |url| {
        let log = |bundle, status| {
            let variables =
                [("AWS_ENDPOINT_URL", url), ("AWS_CA_BUNDLE", bundle), ("AWS_MAX_ATTEMPTS", "1")];
            Ran::of(sandbox.command(["log"]).envs(variables).output().unwrap(), status)
        };
        log("", 3).says(&["UnknownIssuer"]);
        log("ca.key", 3).says(&["ca.key holds no PEM certificates"]);
        log("ca.pem", 0);
    });
}
