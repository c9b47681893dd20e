//! Real processes that are killed, interrupted and raced.

use std::collections::BTreeSet;
use std::fs;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::Value;
use tablegate::store::Store;
use tablegate::store::internal::remote;
use tablegate::store::internal::storage::{LocalDisk, Storage};

use crate::s3::fresh_prefix;
use crate::sandbox::{Ran, Sandbox};

fn start(sandbox: &Sandbox, arguments: &str) -> Child {
    let mut command = sandbox.command(arguments.split(' ').chain(["--format=json", "--threads=1"]));
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn signal(child: &Child, name: &str) {
    let kill = format!("kill -{name} {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

fn version_in(report: &[u8]) -> Option<u64> {
    serde_json::from_slice::<Value>(report).ok()?["version"].as_u64()
}

/// A run that has staged `a`, and goes on to count up to `rows`.
fn run_in_progress(rows: u64) -> (Sandbox, Child) {
    let sandbox = Sandbox::new(&format!(
        "tables:
  a: {{source: a.csv}}
  other: {{source: a.csv}}
  slow: {{sql: 'SELECT value FROM a, generate_series(1, {rows}) WHERE value % 1000000 = n'}}"
    ));
    sandbox.write("a.csv", "n\n1\n").run("run a", 0);
    let mut run = start(&sandbox, "run a slow");
    while sandbox.files(".tablegate/data").len() < 2 {
        assert_eq!(run.try_wait().unwrap(), None);
        sleep(Duration::from_millis(1));
    }
    (sandbox, run)
}

#[test]
fn an_interrupted_run_leaves_nothing_and_a_killed_one_nothing_that_a_vacuum_misses() {
    for (name, status) in [("INT", Some(3)), ("KILL", None)] {
        let (sandbox, run) = run_in_progress(1 << 50);
        let beside = sandbox.command(["vacuum", "--retain=0s"]).output().unwrap();
        signal(&run, name);
        assert_eq!(run.wait_with_output().unwrap().status.code(), status);
        Ran::of(beside, 0).says(&["Removed 0 files", "1 running transaction"]);
        if status.is_none() {
            assert_ne!(sandbox.json("vacuum", 0)["removed_bytes"], 0);
        }
        let left = ["data", "leases"].map(|it| sandbox.files(&format!(".tablegate/{it}")).len());
        assert_eq!(left, [1, 0]);
    }
}

#[test]
fn a_run_that_is_overtaken_commits_unless_the_winner_wrote_one_of_its_tables() {
    for (winner, status, says) in
        [("other", 0, "\"version\": 3"), ("a", 3, "\"kind\": \"conflict\"")]
    {
        let (sandbox, run) = run_in_progress(10_000_000);
        signal(&run, "STOP");
        let won = sandbox.write("a.csv", "n\n2\n").command(["run", winner]).output().unwrap();
        signal(&run, "CONT");
        Ran::of(won, 0);
        Ran::of(run.wait_with_output().unwrap(), status).says(&[says]);
    }
}

/// Asserts that the store is sound and has a record of every number. Gives the newest.
fn assert_whole(sandbox: &Sandbox, store: &Store) -> u64 {
    sandbox.run("verify", 0);
    let log = store.root().join("log");
    let entries = if remote::is_url(&log) {
        remote::bucket(&log).unwrap().list(&log)
    } else {
        LocalDisk.list(&log)
    };
    let numbers =
        entries.unwrap().into_iter().filter_map(|it| it.name.strip_suffix(".json")?.parse().ok());
    let newest = store.latest().unwrap().version();
    assert_eq!(BTreeSet::<u64>::from_iter(numbers), BTreeSet::from_iter(1..=newest));
    newest
}

/// Asserts that a table holds each number from 1 to `last` once.
fn assert_counts_to(sandbox: &Sandbox, table: &str, last: u64) {
    let rows =
        sandbox.rows(&format!("SELECT count(*), count(DISTINCT n), min(n), max(n) FROM {table}"));
    assert_eq!(rows, format!("{last},{last},1,{last}"), "{table}");
}

fn kills(place: &str) {
    let sandbox = Sandbox::new(&format!(
        "store: {place}
tables:
  events: {{source: in/*.csv, mode: append}}
  copy: {{sql: SELECT * FROM events, mode: append, incremental: events}}"
    ));
    let store = Store::open(if remote::is_url(place.as_ref()) {
        place.into()
    } else {
        sandbox.path(place)
    })
    .unwrap();
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let began = Instant::now();
    sandbox.write("in/1.csv", "n\n1\n").run("run", 0);
    // How long a run and a vacuum take to commit, which the kills keep track of.
    let mut spans = [began.elapsed(); 2];
    let (mut kills, mut committed_unacknowledged, mut rows, mut version) = (0, 0, 1, 1);
    while kills < 200 {
        fs::remove_file(sandbox.path(&format!("in/{rows}.csv"))).ok();
        sandbox.write(&format!("in/{}.csv", rows + 1), format!("n\n{}\n", rows + 1));
        let is_vacuum = random.random_ratio(1, 5) && rows > 2;
        let mut child = start(&sandbox, if is_vacuum { "vacuum --retain 0s" } else { "run" });
        let span = &mut spans[usize::from(is_vacuum)];
        let (began, delay) = (Instant::now(), span.mul_f64(random.random_range(0.3..1.2)));
        while began.elapsed() < delay && child.try_wait().unwrap().is_none() {
            sleep(Duration::from_micros(200));
        }
        child.kill().unwrap();
        let (ended, latest) = (child.wait_with_output().unwrap(), store.latest().unwrap());
        let now = ["events", "copy"].map(|table| latest.table(table).unwrap().rows());
        assert!(now[0] == now[1] && (rows..=rows + 1).contains(&now[0]), "{now:?} after {rows}");
        assert!(latest.version() >= version.max(version_in(&ended.stdout).unwrap_or(0)));
        let was_killed = ended.status.code().is_none();
        if was_killed {
            kills += 1;
            committed_unacknowledged += u32::from(latest.version() > version);
        } else {
            Ran::of(ended, 0);
            assert!(is_vacuum || now[0] == rows + 1);
        }
        *span = span.mul_f64(if was_killed { 1.03 } else { 0.88 });
        (rows, version) = (now[0], latest.version());
    }
    assert!(committed_unacknowledged > 0 && rows > 10, "the kills missed the commits");
    assert_whole(&sandbox, &store);
    // The last kill may have come after its commit, and then no file is waiting.
    sandbox.write(&format!("in/{}.csv", rows + 1), format!("n\n{}\n", rows + 1)).run("run", 0);
    ["events", "copy"].iter().for_each(|table| assert_counts_to(&sandbox, table, rows + 1));
}

pub(crate) fn races(place: &str) {
    const WRITERS: u64 = 8;
    const ROUNDS: u64 = 4;
    let table = |name: &str| format!("  {name}: {{source: {name}/*.csv, mode: append}}\n");
    let own: String = (0..WRITERS).map(|writer| table(&format!("own{writer}"))).collect();
    let sandbox = &Sandbox::new(&format!("store: {place}\ntables:\n{own}{}", table("shared")));
    let store = Store::open(if remote::is_url(place.as_ref()) {
        place.into()
    } else {
        sandbox.path(place)
    })
    .unwrap();
    // A file appears whole, since another writer may be looking.
    let add = |table: &str, n: u64| {
        let (hidden, name) = (format!("{table}/.{n}"), format!("{table}/{n}.csv"));
        fs::rename(sandbox.write(&hidden, format!("n\n{n}\n")).path(&hidden), sandbox.path(&name))
            .unwrap();
        start(sandbox, &format!("run {table}")).wait_with_output().unwrap()
    };
    let write = |writer: u64| {
        let (mut versions, mut conflicts) = (Vec::new(), 0);
        for round in 0..ROUNDS {
            let own = Ran::of(add(&format!("own{writer}"), round + 1), 0);
            versions.push(version_in(own.stdout.as_bytes()).unwrap());
            let mut shared = add("shared", writer * ROUNDS + round + 1);
            while !shared.status.success() {
                Ran::of(shared, 3).says(&["\"kind\": \"conflict\"", "another run changed"]);
                conflicts += 1;
                shared = start(sandbox, "run shared").wait_with_output().unwrap();
            }
            versions.extend(version_in(&shared.stdout));
        }
        (versions, conflicts)
    };
    let done = AtomicBool::new(false);
    let results = scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                sandbox.run("vacuum --retain 0s", 0);
            }
        });
        let writers: Vec<_> =
            (0..WRITERS).map(|writer| scope.spawn(move || write(writer))).collect();
        let results: Vec<_> = writers.into_iter().map(|writer| writer.join()).collect();
        done.store(true, Ordering::Relaxed);
        results
    });
    let (versions, conflicts): (Vec<_>, Vec<u32>) = results.into_iter().map(Result::unwrap).unzip();
    let (versions, newest) = (versions.concat(), assert_whole(sandbox, &store));
    let distinct: BTreeSet<_> = versions.iter().filter(|version| **version <= newest).collect();
    assert_eq!(distinct.len(), versions.len());
    assert!(conflicts.iter().any(|count| *count > 0), "the writers never met");
    (0..WRITERS).for_each(|writer| assert_counts_to(sandbox, &format!("own{writer}"), ROUNDS));
    assert_counts_to(sandbox, "shared", WRITERS * ROUNDS);
}

#[test]
#[ignore = "starts hundreds of processes"]
fn two_hundred_kills_on_a_disk() {
    kills("store");
}

#[test]
#[ignore = "needs MinIO: source .ci/minio"]
fn two_hundred_kills_on_s3() {
    kills(&fresh_prefix());
}

#[test]
#[ignore = "starts hundreds of processes"]
fn eight_racing_writers_on_a_disk() {
    races("store");
}

#[test]
#[ignore = "needs MinIO: source .ci/minio"]
fn eight_racing_writers_on_s3() {
    races(&fresh_prefix());
}
