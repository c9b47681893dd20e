//! Runs on a scheduler and executors that are processes on loopback.

use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Write as _};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tablegate::arrow::array::record_batch;
use tablegate::arrow::datatypes as arrow_schema;
use tablegate::cluster::{Cluster, Executor};
use tablegate::{Options, Outputs, Project, Publisher, Transformer};

use crate::rules::{PARCELS, parcels, two_columns};
use crate::sandbox::{Ran, Sandbox};

const TABLEGATE: &str = env!("CARGO_BIN_EXE_tablegate");

struct Server(Child);

impl Server {
    /// With the line that it prints when it is ready.
    fn start(command: &mut Command) -> (Self, String) {
        let mut server = Self(command.stdout(Stdio::piped()).spawn().unwrap());
        let line = BufReader::new(server.0.stdout.take().unwrap()).lines().next();
        (server, line.expect("the server ended").unwrap())
    }

    fn bytes_written(&self) -> u64 {
        let io = std::fs::read_to_string(format!("/proc/{}/io", self.0.id())).unwrap();
        io.lines().find_map(|line| line.strip_prefix("wchar: ")).unwrap().parse().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) struct Servers {
    executors: Vec<Server>,
    _scheduler: Server,
    pub(crate) url: String,
    /// The executors' working folder and temporary files.
    folder: tempfile::TempDir,
}

impl Servers {
    /// A scheduler and so many executors of one thread.
    pub(crate) fn start(executors: usize) -> Self {
        let (scheduler, line) =
            Server::start(Command::new(TABLEGATE).args(["cluster", "scheduler", "--port", "0"]));
        let url = line.rsplit(' ').next().unwrap().to_owned();
        let folder = tempfile::tempdir().unwrap();
        let mut servers = Self { executors: Vec::new(), _scheduler: scheduler, url, folder };
        (0..executors).for_each(|_| servers.add(&mut Command::new(TABLEGATE)));
        servers
    }

    fn add(&mut self, program: &mut Command) {
        program.args(["cluster", "executor", "--threads", "1", "--scheduler", &self.url]);
        program.current_dir(&self.folder).env("TMPDIR", self.folder.path());
        self.executors.push(Server::start(program).0);
    }

    /// A command line, on this cluster.
    pub(crate) fn on(&self, command: &str) -> String {
        format!("{command} --cluster {}", self.url)
    }

    /// Asserts that a command gives the same report here as embedded, in a store of its own.
    #[track_caller]
    pub(crate) fn agrees(&self, sandbox: &Sandbox, command: &str, status: i32) -> Value {
        let [there, here] = [self.on(command), format!("{command} --store embedded")].map(|it| {
            let mut report = sandbox.json(&it, status);
            let varying = ["run_id", "started_at", "seconds"];
            report.as_object_mut().unwrap().retain(|key, _| !varying.contains(&key.as_str()));
            let kept = report.get_mut("kept_failures").and_then(Value::as_object_mut);
            // The name of each file holds the run's id.
            kept.into_iter().flatten().for_each(|(_, it)| it["file"] = Value::Null);
            report
        });
        assert_eq!(there, here);
        there
    }
}

/// Asserts that a query gives the same rows, in order, in both stores of [`Servers::agrees`].
#[track_caller]
pub(crate) fn same_rows(sandbox: &Sandbox, query: &str) {
    let [there, here] = [".tablegate", "embedded"].map(|store| {
        let mut command = sandbox.command(["sql", query, "--format", "csv", "--store", store]);
        Ran::of(command.output().unwrap(), 0).stdout
    });
    assert!(there == here && there.lines().count() > 1, "{query}:\n{there:.500}\n{here:.500}");
}

const ORDERS: &str = "
tables:
  orders:
    source: in/*.csv
    classifiers: [is_positive: [amount]]
    operators: [filter: {criteria: any_failed, to_table: held}, summary]
    expect: [primarykey_named: {column: id}]
";

/// Enough rows for several tasks. Every tenth has a negative amount.
fn orders(project: &str, files: u64, rows: u64) -> Sandbox {
    let sandbox = Sandbox::new(project);
    for file in 0..files {
        let mut text = "id,amount,shop,a,b,c,d,e\n".to_owned();
        for id in file * rows..(file + 1) * rows {
            let amount = if id % 10 == 0 { -1 } else { 1 + id as i64 % 997 };
            writeln!(text, "{id},{amount},s{},1,2,3,4,5", id % 7).unwrap();
        }
        sandbox.write(&format!("in/{file:02}.csv"), text);
    }
    sandbox
}

#[test]
#[ignore = "starts a cluster"]
fn both_executors_write_and_queries_give_the_embedded_rows() {
    let project = format!(
        "{ORDERS}
  kept_order: {{sql: SELECT id FROM orders WHERE amount > 900}}
  shops: {{sql: 'SELECT shop, count(*) AS n, sum(amount) AS total FROM orders GROUP BY 1'}}
  shares:
    sql: SELECT id, n FROM orders JOIN shops USING (shop) WHERE amount > (SELECT avg(amount) FROM orders)
    expect: [foreignkey: {{column: id, target_table: orders, target_column: id}}]
  top: {{sql: 'SELECT id, current_date AS day FROM orders ORDER BY amount DESC, id LIMIT 9'}}
  ranked: {{sql: 'SELECT id, rank() OVER (PARTITION BY shop ORDER BY id) AS r FROM held'}}
  both: {{sql: SELECT id FROM held UNION ALL SELECT 0 UNION ALL SELECT count(*) FROM orders}}
  absent: {{sql: SELECT id FROM held WHERE id NOT IN (SELECT id + 10 FROM held)}}
  none: {{sql: SELECT id FROM orders WHERE false}}
"
    );
    let (servers, sandbox) = (Servers::start(2), orders(&project, 2, 70_000));
    let written = || servers.executors.iter().map(Server::bytes_written).collect::<Vec<_>>();
    let before = written();
    sandbox.run(&servers.on("run orders --store alone"), 0);
    let smallest = sandbox.files("alone/data").into_iter().filter(|it| is_of(it, "orders"));
    let smallest = smallest.map(|file| file.metadata().unwrap().len()).min().unwrap();
    assert!(before.iter().zip(written()).all(|(before, after)| after - before >= smallest));

    let report = servers.agrees(&sandbox, "run --today 2026-03-01", 0);
    assert_eq!(report["tables"]["orders"]["rows_out"], 126_000);
    for table in ["orders", "held", "kept_order", "top"] {
        same_rows(&sandbox, &format!("SELECT * FROM {table}"));
    }
    for table in ["shops", "shares", "ranked", "both", "absent"] {
        same_rows(&sandbox, &format!("SELECT * FROM \"{table}\" ORDER BY 1"));
    }
    sandbox.run("verify", 0);
}

#[test]
#[ignore = "starts a cluster"]
fn what_ballista_would_answer_wrongly_is_right_or_refused() {
    let project = |query: &str| {
        format!(
            "time_zone: America/New_York
tables:
  a: {{source: a.csv}}
  b: {{source: b.csv}}
  q: {{sql: \"{query}\"}}"
        )
    };
    let (servers, sandbox) = (Servers::start(2), Sandbox::new(""));
    sandbox.write("a.csv", "id\n1\n2\n3\n4\n5\n6\n7\n8\n").write("b.csv", "x\n1\n2\n3\n7\n");
    for (query, rows) in [
        (
            "SELECT x FROM b WHERE NOT EXISTS (SELECT 1 FROM (SELECT DISTINCT id FROM a) WHERE id < x)",
            "1",
        ),
        (
            "SELECT count(*) FROM b LEFT JOIN (SELECT DISTINCT id FROM a) ON id < x GROUP BY x",
            "1 1 2 6",
        ),
        ("SELECT count(*) FROM b FULL JOIN (SELECT DISTINCT id FROM a) ON id < x", "12"),
        ("SELECT id FROM a WHERE id > (SELECT x FROM b WHERE x > 5)", "8"),
        ("SELECT (SELECT x FROM b WHERE x > 9) IS NULL AS n FROM a WHERE id = 1", "true"),
        ("SELECT x FROM (SELECT x FROM b UNION ALL SELECT 99) ORDER BY x", "1 2 3 7 99"),
        (
            "SELECT to_unixtime(to_timestamp('1970-01-01 00:00:0' || x)) FROM b",
            "18001 18002 18003 18007",
        ),
    ] {
        servers.agrees(sandbox.project(&project(query)), "run", 0);
        assert_eq!(sandbox.rows("SELECT * FROM q ORDER BY 1"), rows, "{query}");
        same_rows(&sandbox, "SELECT * FROM q ORDER BY 1");
    }
    for (query, status, cause) in [
        ("SELECT id FROM a WHERE id > (SELECT x FROM b)", 3, "more than one row"),
        ("SELECT sum(x / (x - 1)) FROM b GROUP BY x % 2", 3, "divided by zero"),
        ("SELECT count(*) FILTER (WHERE x = 9) OVER () FROM b", 2, "no `FILTER`"),
        ("SELECT lag(x) IGNORE NULLS OVER (ORDER BY x) FROM b", 2, "no `IGNORE NULLS`"),
    ] {
        sandbox.project(&project(query)).run(&servers.on("run"), status).says(&[cause]);
    }
}

#[test]
#[ignore = "starts a cluster"]
fn every_format_appends_and_bad_input_are_as_embedded() {
    let sandbox = Sandbox::new(
        "
tables:
  days:
    source: {path: days, with_origin: true, on_bad_record: {to_table: bad}, on_bad_file: {to_table: refused},
             encoding: windows-1252, date_format: '%d/%m/%Y'}
    mode: append
    columns: {qty: {type: INT64}}
    classifiers: [is_positive: [qty]]
    operators: [fail: {criteria: any_failed, threshold: {rows: 1}}]
  events: {source: events.jsonl}
  joined: {sql: 'SELECT name, tags FROM days JOIN events USING (qty)'}
",
    );
    sandbox
        .write("days/year=2025/a.csv", b"name;qty;day\ncaf\xe9;1;03/04/2025\nx;oops;04/04/2025\n");
    sandbox.write("days/year=2026/b.csv", "name,qty,day\ny,-2,05/04/2026\n");
    sandbox.write("events.jsonl", "{\"qty\":1,\"tags\":{\"a\":1}}\n{\"qty\":3}\n");
    let servers = Servers::start(2);
    servers.agrees(&sandbox, "check", 0);
    assert!(!sandbox.path(".tablegate").exists());
    servers.agrees(&sandbox, "run", 0);
    sandbox.write("days/year=2027/c.csv", "qty,name,day\n3,z,06/04/2027\n");
    let files = sandbox.files(".tablegate");
    servers.agrees(&sandbox, "check", 0);
    assert_eq!(sandbox.files(".tablegate"), files);
    servers.agrees(&sandbox, "run", 0);
    assert_eq!(sandbox.rows("SELECT name, year, _line FROM days"), "café,2025,2 z,2027,2");
    for query in
        ["SELECT * FROM days", "SELECT * FROM refused", "SELECT name FROM joined ORDER BY 1"]
    {
        same_rows(&sandbox, query);
    }

    // A late value widens a sampled column, and a bad record is named by its line.
    let sandbox = orders(ORDERS, 1, 100_000);
    let text = sandbox.read("in/00.csv");
    sandbox.write("in/00.csv", format!("{text}100000,0.5,s,1,2,3,4,5\n"));
    servers.agrees(&sandbox, "run", 0);
    sandbox.write("in/00.csv", format!("{text}1,2\n"));
    let report = servers.agrees(&sandbox, "run", 3);
    assert!(report["error"]["message"].as_str().unwrap().contains("00.csv:100002"));
}

#[test]
#[ignore = "starts a cluster"]
fn an_executors_error_does_not_show_a_masked_value() {
    let sandbox = Sandbox::new(
        "
tables:
  users: {source: users.csv, columns: {email: {tags: [PII]}}}
  ids: {sql: 'SELECT CAST(email AS INT) AS id, count(*) FROM users GROUP BY 1'}
",
    );
    sandbox.write("users.csv", "email\nsecret@example.com\n");
    let ran = sandbox.run(&Servers::start(1).on("run"), 3);
    assert!(!ran.says(&["cannot compute `ids`"]).all().contains("secret"), "{}", ran.all());
}

#[test]
#[ignore = "starts a cluster"]
fn a_functions_batches_are_staged_and_its_frames_are_not() {
    let (servers, folder) = (Servers::start(1), tempfile::tempdir().unwrap());
    let project = Project::new(folder.path())
        .owner("data@example.com")
        .publisher(Publisher::new("shop", ["orders"], || {
            Ok(Outputs::new().batch("orders", record_batch!(("amount", Int64, [2, 3, 4]))?))
        }))
        .transformer(Transformer::new("sum", ["orders"], ["total"], |inputs| {
            Ok(Outputs::new().frame("total", inputs.sql("SELECT sum(amount) AS n FROM orders")?))
        }));
    let options = Options::default().cluster(Cluster::new(&servers.url).unwrap());
    assert_eq!(project.run(&options).unwrap().version, Some(1));
    let mut rows = project.reader(&options).unwrap().sql("SELECT n FROM total").unwrap();
    assert_eq!(
        rows.next().unwrap().unwrap().columns(),
        record_batch!(("n", Int64, [9])).unwrap().columns()
    );
    let staged = project.validate(&options).unwrap().tables.into_iter().map(|it| it.staged);
    assert_eq!(staged.collect::<Vec<_>>(), [true, false]);
    // The copy is gone.
    assert_eq!(std::fs::read_dir(folder.path().join(".tablegate/data")).unwrap().count(), 2);
}

#[test]
#[ignore = "starts a cluster"]
fn a_row_classifier_runs_on_executors_that_register_it() {
    // This test also starts itself, to be such an executor.
    if let Ok(scheduler) = std::env::var("TABLEGATE_TEST_SCHEDULER") {
        let executor = Executor::new(&scheduler).unwrap().registry(two_columns::registry());
        return executor.run(|| writeln!(std::io::stderr(), "ready").unwrap()).unwrap();
    }
    let sandbox = Sandbox::new("");
    let project = parcels(sandbox.write("in/1.csv", PARCELS), 3);
    let run = |url: &str| project.run(&Options::default().cluster(Cluster::new(url).unwrap()));

    let refusal = run(&Servers::start(1).url).unwrap_err().to_string();
    assert!(refusal.contains("no row classifier `within_days` is registered"), "{refusal}");

    let servers = Servers::start(0);
    let mut own = Command::new(std::env::current_exe().unwrap());
    own.args(["--ignored", "a_row_classifier_runs_on_executors"]);
    own.env("TABLEGATE_TEST_SCHEDULER", &servers.url).env("TMPDIR", servers.folder.path());
    let mut executor = Server(own.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
    let mut said = BufReader::new(executor.0.stderr.take().unwrap()).lines();
    assert_eq!(said.next().unwrap().unwrap(), "ready");
    assert_eq!(run(&servers.url).unwrap().version, Some(1));
    assert_eq!(sandbox.rows("SELECT label FROM late ORDER BY 1"), "b c");
}

#[test]
#[ignore = "starts a cluster"]
fn a_cluster_that_cannot_work_is_an_error_and_no_fallback() {
    let (mut servers, sandbox) = (Servers::start(0), orders(ORDERS, 1, 10));
    let fails = |command: &str, cause: &str| {
        let report = sandbox.json(command, 3);
        assert_eq!(
            (&report["error"]["kind"], &report["version"]),
            (&json!("cluster"), &Value::Null)
        );
        assert!(report["error"]["message"].as_str().unwrap().contains(cause), "{report}");
    };
    fails(&servers.on("run"), "has no executors");
    servers.add(&mut Command::new(TABLEGATE));
    servers.executors.clear();
    fails(&servers.on("check"), "has no executors");

    // The same program, but for the version that it tells others.
    let own = concat!("tablegate_", env!("CARGO_PKG_VERSION"), "_");
    let other = own.replace(|c: char| c.is_ascii_digit(), "9");
    let program = sandbox.path("other");
    let patched = Command::new("sed")
        .args([&format!("s/{own}/{other}/g"), TABLEGATE])
        .env("LC_ALL", "C")
        .output();
    std::fs::write(sandbox.path("patched"), patched.unwrap().stdout).unwrap();
    // A child of another test would hold it open for writing if this process wrote it.
    assert!(
        Command::new("install")
            .args([&sandbox.path("patched"), &program])
            .status()
            .unwrap()
            .success()
    );
    let mut run = Command::new(&program);
    run.args(["run", "--cluster", &servers.url]).current_dir(sandbox.root());
    Ran::of(run.output().unwrap(), 3).says(&["the run is of version 9.9.9"]);
    servers.add(&mut Command::new(TABLEGATE));
    servers.add(&mut Command::new(&program));
    fails(&servers.on("run"), "is of version 9.9.9");

    let command = servers.on("run");
    drop(servers);
    fails(&command, "does not answer");
    sandbox.run("run --cluster http://127.0.0.1:1", 2).says(&["df://HOST:PORT"]);
}

#[test]
#[ignore = "starts a cluster"]
fn a_folder_that_executors_do_not_share_is_an_error() {
    // This path is another folder in each process.
    const OWN: &str = "/proc/self/cwd";
    let (servers, sandbox) = (Servers::start(1), orders(ORDERS, 1, 10));
    let ran = sandbox.run(&servers.on(&format!("run --store {OWN}/store")), 3);
    ran.says(&["an executor cannot reach the store", "at the same path on every machine"]);
    assert!(!servers.folder.path().join("store").exists() && sandbox.files("store/log").is_empty());

    let source = format!("{{path: {OWN}/in, on_bad_file: {{to_table: refused}}}}");
    sandbox.project(&ORDERS.replace("in/*.csv", &source));
    sandbox.run(&servers.on("run"), 3).says(&["an executor does not find", "00.csv"]);
}

#[test]
#[ignore = "starts a cluster"]
fn an_executor_that_dies_leaves_the_exact_result_or_no_commit() {
    let project = format!("{ORDERS}  again: {{sql: 'SELECT DISTINCT id, amount FROM orders'}}");
    let sandbox = orders(&project, 4, 70_000);
    // While the source is gated, and while the query is.
    for (store, table) in [("early", "orders"), ("late", "again")] {
        let mut servers = Servers::start(2);
        let command = servers.on(&format!("run --store {store} --format json"));
        let mut run = sandbox.command(command.split(' '));
        let mut run = run.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (data, deadline) = (format!("{store}/data"), Instant::now() + Duration::from_secs(300));
        while !sandbox.files(&data).iter().any(|file| is_of(file, table)) {
            assert!(run.try_wait().unwrap().is_none() && Instant::now() < deadline);
            std::thread::sleep(Duration::from_millis(2));
        }
        servers.executors.pop();
        let ended = run.wait_with_output().unwrap();
        if !ended.status.success() {
            Ran::of(ended, 3).says(&["an executor was lost", "\"retryable\": true"]);
            assert!(sandbox.files(&format!("{store}/log")).is_empty());
            sandbox.run(&command, 0);
        }
        for (table, rows) in [("orders", 252_000), ("held", 28_000), ("again", 252_000)] {
            let query = format!("SELECT count(*) AS n, count(DISTINCT id) AS ids FROM {table}");
            let mut count = sandbox.command(["sql", &query, "--format", "json", "--store", store]);
            let count: Value = serde_json::from_slice(&count.output().unwrap().stdout).unwrap();
            assert_eq!(count, json!([{"n": rows, "ids": rows}]));
        }
        sandbox.run(&format!("verify --store {store}"), 0);
    }
}

#[test]
#[ignore = "needs MinIO and starts a cluster"]
fn the_store_may_be_on_s3() {
    let store = crate::s3::fresh_prefix();
    let project =
        format!("store: {store}\n{ORDERS}  total: {{sql: SELECT sum(amount) AS n FROM held}}");
    let (mut servers, sandbox) = (Servers::start(2), orders(&project, 2, 70_000));
    servers.agrees(&sandbox, "check", 0);
    servers.agrees(&sandbox, "run", 0);
    assert_eq!(sandbox.rows("SELECT n FROM total"), "-14000");
    sandbox.run("verify", 0);

    servers.add(Command::new(TABLEGATE).env("AWS_SECRET_ACCESS_KEY", "wrong"));
    servers.executors.drain(..2);
    sandbox.run(&servers.on("run"), 3).says(&["an executor cannot reach the store"]);
}

#[test]
#[ignore = "starts a server"]
fn another_address_than_loopback_gets_a_warning() {
    // No interface has this address, so nothing listens.
    let ran = Sandbox::new("").run("cluster scheduler --port 0 --bind 192.0.2.1", 3);
    ran.says(&["warning", "no authentication", "cannot listen on 192.0.2.1"]);
}

fn is_of(file: &Path, table: &str) -> bool {
    file.to_string_lossy().ends_with(&format!("-{table}.parquet"))
}
