//! Stores, sources and subscribers on the MinIO server that `.ci/minio` starts.

use std::env;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::sleep;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::json;
use tablegate::arrow::datatypes::{DataType, Field, Schema};
use tablegate::chrono::{TimeDelta, Utc};
use tablegate::store::internal::remote;
use tablegate::store::{RunStamp, Store, Vacuum};

use crate::sandbox::{Ran, Sandbox};

/// The server's address, once it is sure that no client can go anywhere else.
fn minio() -> SocketAddr {
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("no {name}: source .ci/minio"));
    let endpoint = variable("AWS_ENDPOINT_URL");
    let address: SocketAddr = endpoint.trim_start_matches("http://").parse().unwrap();
    assert!(address.ip().is_loopback() && env::var_os("AWS_ENDPOINT_URL_S3").is_none());
    assert!(
        ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]
            .map(variable)
            .iter()
            .all(|it| !it.is_empty())
    );
    address
}

/// A URL with nothing below it.
pub(crate) fn fresh_prefix() -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    minio();
    let (bucket, now) = (env::var("TABLEGATE_S3_BUCKET").unwrap(), SystemTime::now());
    let time = now.duration_since(UNIX_EPOCH).unwrap().as_micros();
    format!("s3://{bucket}/{time}-{}", COUNT.fetch_add(1, Ordering::Relaxed))
}

pub(crate) fn put(url: String, content: &str) {
    let mut object = remote::bucket(url.as_ref()).unwrap().create(url.as_ref()).unwrap();
    object.write_all(content.as_bytes()).unwrap();
    object.sync().unwrap();
}

fn get(url: String) -> Vec<u8> {
    remote::bucket(url.as_ref()).unwrap().read(url.as_ref()).unwrap()
}

/// Runs the command through a proxy. `meddle` is given each request's head and the server's whole
/// reply, and returns what the command gets.
pub(crate) fn through_proxy(
    sandbox: &Sandbox,
    arguments: &str,
    status: i32,
    meddle: impl FnMut(&str, Vec<u8>) -> Vec<u8> + Send,
) -> Ran {
    relayed(sandbox.command(arguments.split(' ')), status, |_| None, meddle)
}

/// The same, but `intercept` may answer a request in the server's place, which then never sees it.
pub(crate) fn relayed(
    mut command: Command,
    status: i32,
    intercept: impl Fn(&str) -> Option<Vec<u8>> + Sync,
    meddle: impl FnMut(&str, Vec<u8>) -> Vec<u8> + Send,
) -> Ran {
    let (server, meddle) = (minio(), Mutex::new(meddle));
    let relay = |client: TcpStream| -> io::Result<()> {
        let (mut request, mut head) = (BufReader::new(&client), String::new());
        while request.read_line(&mut head)? > 2 {}
        let length = head.lines().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
        if let Some(reply) = intercept(&head) {
            io::copy(&mut request.take(length.unwrap_or(0)), &mut io::sink())?;
            return (&client).write_all(&reply);
        }
        let (mut server, mut reply) = (TcpStream::connect(server)?, Vec::new());
        write!(server, "{}\r\nconnection: close\r\n\r\n", head.trim_end())?;
        io::copy(&mut request.take(length.unwrap_or(0)), &mut server)?;
        server.read_to_end(&mut reply)?;
        let reply = meddle.lock().unwrap()(&head, reply);
        (&client).write_all(&reply)
    };
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    proxy.set_nonblocking(true).unwrap();
    command.env("AWS_ENDPOINT_URL", format!("http://{}", proxy.local_addr().unwrap()));
    std::thread::scope(|scope| {
        let run = scope.spawn(|| command.output().unwrap());
        while !run.is_finished() {
            match proxy.accept() {
                Ok((client, _)) => {
                    drop(scope.spawn(|| client.set_nonblocking(false).and_then(|()| relay(client))))
                }
                Err(_) => sleep(Duration::from_millis(1)),
            }
        }
        Ran::of(run.join().unwrap(), status)
    })
}

pub(crate) fn answer(status: &str) -> Vec<u8> {
    format!("HTTP/1.1 {status}\r\netag: \"0\"\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
        .into()
}

pub(crate) fn one_table() -> (Sandbox, Store) {
    let prefix = fresh_prefix();
    let sandbox = Sandbox::new(&format!("store: {prefix}\ntables: {{t: {{source: t.csv}}}}"));
    sandbox.write("t.csv", "n\n1\n");
    (sandbox, Store::open(prefix).unwrap())
}

#[test]
#[ignore = "needs MinIO: source .ci/minio"]
fn a_project_lives_wholly_on_s3() {
    live_wholly_at(&fresh_prefix());
}

pub(crate) fn live_wholly_at(at: &str) {
    let sandbox = Sandbox::new(&format!(
        "store: {at}/store/
tables:
  globbed: {{source: '{at}/in/*/[ab]*.csv', mode: append}}
  folder: {{source: {{path: {at}/in, with_origin: true}}}}
  single: {{external: '{at}/in/x=1/a ü+%.csv', expect: [{{primarykey_named: {{column: n}}}}]}}
subscribers:
  out: {{table: globbed, path: {at}/out/t.csv}}"
    ));
    for (name, n) in [("x=1/a ü+%.csv", 1), ("x=2/c.csv", 2), ("x=2/_a.csv", 7), (".x/a.csv", 8)] {
        put(format!("{at}/in/{name}"), &format!("n\n{n}\n"));
    }
    put(format!("{at}/inside/a.csv"), "n\n9\n");
    sandbox.run("run", 0);
    put(format!("{at}/in/x=2/b.csv"), "n\n3\n");
    sandbox.run("run", 0);
    assert_eq!(sandbox.rows("SELECT n FROM globbed ORDER BY n"), "1 3");
    let origins = sandbox.rows("SELECT _file FROM folder ORDER BY n");
    assert_eq!(origins, "x=1/a ü+%.csv x=2/c.csv x=2/b.csv");
    assert_eq!(String::from_utf8(get(format!("{at}/out/t.csv"))).unwrap().lines().count(), 3);

    sandbox.run("restore 1", 0);
    sandbox.run("run", 0);
    sandbox.run("vacuum --retain 0s", 0).says(&["Compacted 2 files of globbed", "versions 1 to 4"]);
    sandbox.run("verify", 0);
    let file = sandbox.run("files globbed", 0).stdout.trim().to_owned();
    assert!(get(file.clone()).starts_with(b"PAR1"));
    put(file, "torn");
    sandbox.run("verify", 3).says(&["damaged", "globbed"]);
    assert!(sandbox.files(".").len() == 1, "{:?}", sandbox.files("."));
}

#[test]
#[ignore = "needs MinIO: source .ci/minio"]
fn large_objects_go_up_in_parts_and_parquet_comes_back_by_ranges() {
    let at = fresh_prefix();
    let sandbox = Sandbox::new(&format!(
        "store: {at}/store
tables:
  big: {{sql: 'SELECT value AS n, md5(value::TEXT) AS a FROM generate_series(1, 400000)'}}
subscribers:
  text: {{table: big, path: {at}/big.csv}}
  columns: {{table: big, path: {at}/big.parquet}}"
    ));
    let mut parts = 0;
    through_proxy(&sandbox, "run", 0, |head, reply| {
        parts += usize::from(head.contains("big.csv?partNumber"));
        reply
    });
    assert_eq!(parts, 2);
    let mut bytes = 0;
    sandbox.write("q.yaml", format!("owner: a@example.com\ntables: {{t: {{external: {at}/big.parquet, expect: [{{primarykey_named: {{column: n}}}}]}}}}"));
    through_proxy(&sandbox, "check --project q.yaml", 0, |_, reply| {
        bytes += reply.len();
        reply
    });
    assert!(bytes < get(format!("{at}/big.parquet")).len() / 2, "{bytes}");

    let tables = ["csv", "parquet"].map(|it| format!("  {it}: {{source: {at}/big.{it}}}\n"));
    sandbox.project(&format!("store: {at}/store\ntables:\n{}", tables.concat())).run("run", 0);
    let same = "SELECT count(*) FROM big JOIN csv USING (n, a) JOIN parquet USING (n, a)";
    assert_eq!(sandbox.rows(same), "400000");

    // A failed upload leaves the object that was there.
    let before = get(format!("{at}/big.csv"));
    let subscriber = format!("subscribers: {{text: {{table: t, path: {at}/big.csv}}}}");
    sandbox.project(&format!("tables: {{t: {{sql: \"SELECT repeat('x', 99) AS x FROM generate_series(1, 99000)\"}}}}\n{subscriber}"));
    let refuse =
        |head: &str, reply| if head.contains("partNumber=2") { answer("403 No") } else { reply };
    through_proxy(&sandbox, "run", 4, refuse).says(&["big.csv"]);
    assert!(get(format!("{at}/big.csv")) == before);
}

#[test]
#[ignore = "needs MinIO: source .ci/minio"]
fn a_lost_reply_to_any_write_still_makes_one_commit() {
    let (sandbox, store) = one_table();
    for lost in 1.. {
        let mut writes = 0;
        let ran = through_proxy(&sandbox, "run", 0, |head, reply| {
            let is_write = head.starts_with(['P', 'D']);
            writes += u64::from(is_write);
            if is_write && writes == lost { Vec::new() } else { reply }
        });
        assert_eq!(ran.stderr, "");
        assert_eq!(
            (store.latest().unwrap().version(), store.runs().unwrap().len() as u64),
            (lost, lost)
        );
        if writes < lost {
            assert!(lost > 6);
            break;
        }
    }
    sandbox.run("verify", 0);
}

#[test]
#[ignore = "needs MinIO: source .ci/minio"]
fn a_commit_whose_fate_cannot_be_learnt_says_so_and_keeps_its_files() {
    let ((sandbox, _), mut is_cut_off) = (one_table(), false);
    let ran = through_proxy(&sandbox, "run", 3, |head, reply| {
        is_cut_off |= head.starts_with("PUT") && head.contains("01.json");
        if is_cut_off { answer("400 Gone") } else { reply }
    });
    ran.says(&["version 1 may have been committed"]);
    sandbox.run("vacuum --retain 0s", 0);
    assert_eq!(sandbox.rows("SELECT n FROM t"), "1");
}

#[test]
#[ignore = "needs MinIO: source .ci/minio"]
fn a_server_that_ignores_if_none_match_is_refused() {
    let (sandbox, store) = one_table();
    let accept = |_: &str, reply: Vec<u8>| {
        if reply.starts_with(b"HTTP/1.1 412") { answer("200 OK") } else { reply }
    };
    through_proxy(&sandbox, "run", 3, accept).says(&["ignores `If-None-Match`"]);
    assert_eq!(remote::bucket(store.root()).unwrap().objects_below(store.root()).unwrap(), []);
}

#[test]
#[ignore = "needs MinIO: source .ci/minio"]
fn a_lease_protects_a_transaction_until_it_is_silent_and_then_bars_it() {
    let (_, store) = one_table();
    let in_minutes = |minutes| {
        let time = Utc::now() + TimeDelta::minutes(minutes);
        RunStamp::at(time, time.date_naive())
    };
    let slow = store.begin(in_minutes(0)).unwrap();
    slow.stage("t", &Schema::new(vec![Field::new("n", DataType::Int64, true)]), Vec::new())
        .unwrap();
    let data = store.root().join("data");
    while remote::bucket(&data).unwrap().list(&data).unwrap().is_empty() {}
    let (bucket, leases) = (remote::bucket(&data).unwrap(), store.root().join("leases"));
    let renewed = || bucket.list(&leases).unwrap()[0].modified;
    let taken = renewed();
    let mut seconds = (0..120).inspect(|_| sleep(Duration::from_secs(1)));
    assert!(seconds.any(|_| renewed() > taken), "there is no heartbeat");
    let vacuum = |minutes| store.vacuum(&in_minutes(minutes), Vacuum::default()).unwrap();
    assert_eq!((vacuum(9).running, vacuum(11).removed_files.len()), (1, 1));
    assert!(slow.commit().unwrap_err().message().contains("lost its lease"));
}

#[test]
#[ignore = "needs MinIO: source .ci/minio"]
fn what_is_wrong_with_a_bucket_is_named_and_no_secret_is() {
    let (sandbox, store) = one_table();
    sandbox.run("log --store s3://no-such-bucket/x", 3).says(&["NoSuchBucket"]);
    let ran = sandbox.run("log --store s3://key:hunter2@bucket/x", 2);
    assert!(!ran.says(&["bucket's name"]).all().contains("hunter2"));
    let wrong = sandbox.command(["run"]).env("AWS_SECRET_ACCESS_KEY", "hunter2").output().unwrap();
    assert!(!Ran::of(wrong, 3).says(&["SignatureDoesNotMatch"]).all().contains("hunter2"));
    let mut impatient = sandbox.command(["log"]);
    impatient.env("AWS_MAX_ATTEMPTS", "2");
    relayed(impatient, 3, |_| None, |_, _| Vec::new()).says(&["cannot read s3://", "closed"]);

    let missing = store.root().join("t.csv").display().to_string();
    sandbox.project(&format!("tables: {{t: {{source: {missing}}}}}"));
    assert_eq!(sandbox.json("run", 3)["error"]["kind"], json!("input"));
}
