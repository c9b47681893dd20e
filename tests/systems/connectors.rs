//! Connectors from outside the workspace: the examples, a source that misbehaves and an alert channel.

#[path = "../../examples/connectors/journal.rs"]
mod journal;
#[path = "../../examples/connectors/sequence.rs"]
mod sequence;

use std::fmt;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tablegate::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use tablegate::arrow::datatypes::SchemaRef;
use tablegate::connector::{
    Batches, DeliveryRequest, Position, SourceConnector, SourceContext, SourceTable,
};
use tablegate::*;

use self::journal::Journal;
use self::sequence::Sequence;
use crate::sandbox::Sandbox;

fn connectors() -> Connectors {
    Connectors::default().source::<Sequence>("sequence").sink::<Journal>("journal")
}

fn load(sandbox: &Sandbox) -> Result<Project> {
    Loader::new().connectors(connectors().clone()).load(sandbox.path("tablegate.yaml"))
}

fn column(name: &str, values: impl IntoIterator<Item = i64>) -> RecordBatch {
    let values = Arc::new(Int64Array::from_iter_values(values)) as ArrayRef;
    RecordBatch::try_from_iter([(name, values)]).unwrap()
}

/// The values of `n` that a reader of the journal `out` sees, and the version of each entry.
fn journal(sandbox: &Sandbox) -> (Vec<i64>, Vec<u64>) {
    let (mut rows, mut versions) = (Vec::new(), Vec::new());
    for number in 1..=sandbox.path("out").read_dir().unwrap().count() {
        let text = sandbox.read(&format!("out/{number}.jsonl"));
        let mut lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let header = lines.next().unwrap();
        if header["replaces"] == true {
            rows.clear();
        }
        versions.push(header["version"].as_u64().unwrap());
        rows.extend(lines.map(|row| row["n"].as_i64().unwrap()));
    }
    (rows, versions)
}

#[test]
fn a_source_named_by_its_kind_is_gated_in_the_order_of_its_partitions() {
    let sandbox = Sandbox::new(
        "tables:
  t:
    source: {kind: sequence, last: 20000}
    classifiers: [{is_between: {column_names: n, min_val: 3, max_val: 20000}}]
    operators: [{filter: {criteria: any_failed, to_table: rejected}}]
  squares:
    source: {kind: sequence, last: 3}
    columns: {n: {deleted: true}}
  e: {external: {kind: sequence, last: 4}}
  total: {sql: SELECT sum(square) AS total FROM e}
subscribers: {s: {table: t, kind: journal, path: out, description: All of it}}",
    );
    let report = load(&sandbox).unwrap().run(&Options::default()).unwrap();
    assert_eq!((report.tables["t"].rows_in, report.tables["t"].rows_out), (20_000, 19_998));
    assert_eq!(journal(&sandbox).0, Vec::from_iter(3..=20_000));
    // The command does not know these kinds, and needs no project to read the store.
    sandbox.project("tables:");
    assert_eq!(sandbox.rows("SELECT * FROM squares WHERE square > 4"), "9");
    assert_eq!(sandbox.rows("SELECT total FROM total"), "30");
}

#[test]
fn a_wrong_kind_or_setting_is_refused_with_the_nearest_name() {
    let sandbox = Sandbox::new("tables: {t: {source: {kind: postgress, url: u, table: t}}}");
    sandbox.run("validate", 2).says(&["unknown kind `postgress`", "`postgres`"]);
    sandbox.project("tables: {t: {sql: SELECT 1}}\nsubscribers: {s: {table: t, kind: dleta}}");
    sandbox.run("validate", 2).says(&["unknown kind `dleta`", "`delta`"]);

    let sending = |keys| format!("tables: {{t: {{source: in}}}}\nsubscribers: {{s: {{{keys}}}}}");
    for (project, words) in [
        ("tables: {t: {source: {kind: sequence, lats: 1}}}".to_owned(), "`last`"),
        ("tables: {t: {external: {kind: sequence}}}".to_owned(), "`last` is missing"),
        ("tables: {t: {source: {kind: journal, path: p}}}".to_owned(), "unknown kind `journal`"),
        (sending("kind: journal, path: p"), "needs `table`"),
        (sending("table: t, kind: journal, path: p, mode: append"), "unknown key `mode`"),
        (sending("table: t, kind: journal, path: in/out"), "where `t` has its rows"),
        (sending("table: t, kind: journal, path: ''"), "the path is empty"),
    ] {
        sandbox.project(&project).write("in/a.csv", "n\n1\n");
        let error = load(&sandbox).and_then(|it| it.validate(&Options::default())).unwrap_err();
        assert!(error.kind() == ErrorKind::Project && error.place().is_some(), "{error}");
        assert!(error.to_string().contains(words), "{project}: {error}");
    }
}

#[test]
fn the_json_schema_has_each_registered_kind() {
    let schema: Value = serde_json::from_str(&connectors().project_schema()).unwrap();
    let form = |definition: &str, kind: &str| {
        let mut forms = schema["definitions"][definition]["anyOf"].as_array().unwrap().iter();
        forms.find(|form| form["properties"]["kind"]["const"] == kind).unwrap().clone()
    };
    assert_eq!(form("SourceKinds", "sequence")["required"], serde_json::json!(["last", "kind"]));
    let keys = &form("SinkKinds", "journal")["properties"];
    assert!(["path", "table", "owner"].iter().all(|key| keys.get(key).is_some()), "{keys}");
    assert!(!project_schema().contains("\"journal\""));
}

const APPENDING: &str = "tables: {t: {source: in, mode: append}}
subscribers: {s: {table: t, kind: journal, path: out}}";

fn deliver(sandbox: &Sandbox, options: &Options) -> Delivery {
    load(sandbox).unwrap().run(options).unwrap().subscribers.remove(0)
}

#[test]
fn a_journal_gets_each_row_once_after_a_retry_and_a_failed_delivery() {
    let (sandbox, options) = (Sandbox::new(APPENDING), Options::default());
    sandbox.write("in/a.csv", "n\n1\n2\n");
    for _ in 0..2 {
        assert!(deliver(&sandbox, &options).delivered);
        assert_eq!(journal(&sandbox), (vec![1, 2], vec![1]));
    }

    // A file stands where the folder should be, so the table is committed and not delivered.
    std::fs::rename(sandbox.path("out"), sandbox.path("away")).unwrap();
    sandbox.write("out", "").write("in/b.csv", "n\n3\n");
    let error = deliver(&sandbox, &options).error.unwrap();
    assert!(error.contains("cannot write the journal out"), "{error}");
    std::fs::remove_file(sandbox.path("out")).unwrap();
    std::fs::rename(sandbox.path("away"), sandbox.path("out")).unwrap();

    sandbox.write("in/c.csv", "n\n4\n");
    assert!(deliver(&sandbox, &options).delivered);
    assert_eq!(journal(&sandbox), (vec![1, 2, 3, 4], vec![1, 3]));
}

#[test]
fn a_journal_refuses_another_store_until_it_is_resent() {
    let (sandbox, options) = (Sandbox::new(APPENDING), Options::default());
    sandbox.write("in/a.csv", "n\n1\n2\n");
    deliver(&sandbox, &options);
    std::fs::remove_dir_all(sandbox.path(".tablegate")).unwrap();
    sandbox.write("in/a.csv", "n\n7\n8\n9\n");
    assert_eq!(deliver(&sandbox, &options).code, Some(Code::ForeignDestination));
    assert_eq!(journal(&sandbox).0, [1, 2]);
    assert!(deliver(&sandbox, &options.resend("s")).delivered);
    assert_eq!(journal(&sandbox).0, [7, 8, 9]);
}

#[test]
fn a_delivery_that_breaks_halfway_leaves_the_journal_unchanged() {
    let sandbox = Sandbox::new("");
    let send = |subscriber: &str, rows: i64, breaks: bool| {
        let rows_from = |from: u64| -> Result<Batches> {
            let broken = breaks.then(|| Err(Error::store("a file is gone")));
            Ok(Box::new([Ok(column("n", from as i64..rows))].into_iter().chain(broken)))
        };
        let target = Position::new(subscriber, "epoch", rows as u64);
        DeliveryRequest::new(sandbox.root(), column("n", []).schema(), target, &rows_from)
            .send_to(&Journal { path: "out".into() })
    };
    send("s", 2, false).unwrap();
    assert_eq!(send("s", 4, true).unwrap_err().kind(), ErrorKind::Delivery);
    assert_eq!(send("other", 4, false).unwrap_err().code(), Code::ForeignDestination);
    assert_eq!(journal(&sandbox).0, [0, 1]);
    send("s", 4, false).unwrap();
    assert_eq!(journal(&sandbox).0, [0, 1, 2, 3]);
}

/// Declares the column `n`, and has one row in each partition, which counts the reads of the run.
#[derive(Debug, Clone)]
struct Probe {
    sent_column: &'static str,
    partitions: usize,
    reads: Option<Arc<AtomicI64>>,
}

impl fmt::Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the probe")
    }
}

impl SourceConnector for Probe {
    fn open(&self, context: &SourceContext<'_>) -> Result<Box<dyn SourceTable>> {
        Ok(Box::new(Self { reads: context.shared(), ..*self }))
    }
}

impl SourceTable for Probe {
    fn schema(&self) -> SchemaRef {
        column("n", []).schema()
    }

    fn warnings(&self) -> Vec<Warning> {
        vec![Warning::coded(Code::Unchecked, "some rows are hidden")]
    }

    fn partitions(&self) -> usize {
        self.partitions
    }

    fn read(&self, _: usize) -> Result<Batches> {
        let reads = self.reads.as_ref().map_or(0, |it| it.fetch_add(1, Ordering::Relaxed) + 1);
        Ok(Box::new([Ok(column(self.sent_column, [reads]))].into_iter()))
    }
}

#[test]
fn sources_of_one_connector_share_state_for_one_run_and_their_batches_are_checked() {
    let sandbox = Sandbox::new("tables: {other: {source: {kind: sequence, last: 1}}}");
    let with = |probes: &[(&str, &'static str, usize)]| {
        probes.iter().fold(load(&sandbox).unwrap(), |project, &(name, sent_column, partitions)| {
            let probe = Probe { sent_column, partitions, reads: None };
            project.table(Table::source(name, Source::connector(probe)))
        })
    };
    let (alone, wrong) = (with(&[("a", "n", 1)]), with(&[("a", "m", 1)]));
    let several = with(&[("a", "n", 1), ("b", "n", 1), ("empty", "n", 0)]);
    sandbox.project("tables:");

    let report = alone.run(&Options::default()).unwrap();
    assert!(report.warnings.iter().any(|it| it.message.contains("some rows are hidden")));
    assert_eq!(sandbox.rows("SELECT n FROM a"), "0");
    for _ in 0..2 {
        assert_eq!(several.run(&Options::default()).unwrap().tables["empty"].rows_in, 0);
        assert_eq!(sandbox.rows("SELECT a.n + b.n FROM a, b"), "3");
    }
    let error = wrong.run(&Options::default()).unwrap_err().to_string();
    assert!(error.contains("cannot read the probe: a batch has other columns"), "{error}");
}

/// Keeps the alerts that it is sent, or fails if it has nowhere to keep them.
#[derive(Debug)]
struct Inbox(Option<Arc<Mutex<Vec<String>>>>);

impl AlertChannel for Inbox {
    fn name(&self) -> &str {
        "inbox"
    }

    fn send(&self, report: &Report, alert: &Alert) -> Result<()> {
        let inbox = self.0.as_ref().ok_or_else(|| Error::input("it is full"))?;
        inbox.lock().unwrap().push(report::message(report, alert).text);
        Ok(())
    }
}

#[test]
fn an_added_channel_gets_the_alerts_of_a_run_though_another_fails() {
    let sandbox = Sandbox::new("tables: {t: {sql: SELECT 1 AS n, expect: {null: {column: n}}}}");
    let inbox = Arc::new(Mutex::new(Vec::new()));
    let project = load(&sandbox)
        .unwrap()
        .alert_channel(Inbox(None))
        .alert_channel(Inbox(Some(inbox.clone())));
    assert_eq!(project.check(&Options::default()).unwrap().outcome, Outcome::Failed);
    assert!(inbox.lock().unwrap().is_empty());

    let report = project.run(&Options::default()).unwrap();
    let deliveries = report.alerts[0].deliveries.iter().map(|it| (&*it.name, it.code));
    assert_eq!(Vec::from_iter(deliveries), [("inbox", Some(Code::NotDelivered)), ("inbox", None)]);
    let texts = inbox.lock().unwrap();
    assert!(texts.len() == 1 && texts[0].contains("data@example.com owns"), "{texts:?}");
}
