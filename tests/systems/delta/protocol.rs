//! Tables that other writers made, and other readers read.

use super::{TO_OUT, python, reading, writing};
use crate::sandbox::Sandbox;

/// Makes a table with a file for each partition value, at a path that is logged as it is given.
const PARTITIONED: &str = r#"
from urllib.parse import unquote
def partitioned(path, files):
    create(path, [("n", "long", {}), ("city", "string", {})])
    log = pathlib.Path(f"{path}/_delta_log/{0:020}.json")
    log.write_text(log.read_text().replace('"partitionColumns": []', '"partitionColumns": ["city"]'))
    adds = []
    for n, (logged, city) in enumerate(files.items()):
        file = pathlib.Path(path, unquote(logged))
        file.parent.mkdir()
        pq.write_table(pa.table({"n": [n]}), file)
        adds.append(dict(add=dict(path=logged, size=file.stat().st_size,
            partitionValues=dict(city=city), modificationTime=0, dataChange=True)))
    commit(path, 1, *adds)
"#;

#[test]
#[ignore = "needs Python's deltalake"]
fn replacing_removes_each_file_by_the_path_that_added_it() {
    let sandbox = Sandbox::new(&writing("SELECT 9 AS n, 'Ulm' AS city"));
    let files =
        r#"{"city=München/a": "München", "city=K%C3%b6ln/a": "Köln", "city=a%253Ab/%61": "a:b"}"#;
    python(&sandbox, &format!("{PARTITIONED}partitioned('out', {files})"));
    sandbox.run("run", 0);
    assert_eq!(python(&sandbox, "print(read('out').to_pylist())"), "[{'n': 9, 'city': 'Ulm'}]");
}

#[test]
#[ignore = "needs Python's deltalake"]
fn an_empty_partition_value_is_null() {
    let sandbox = Sandbox::new(&reading("in"));
    python(
        &sandbox,
        &format!("{PARTITIONED}partitioned('in', {{'a/a': '', 'b/a': None, 'c/a': 'Ulm'}})"),
    );
    sandbox.run("run", 0);
    assert_eq!(sandbox.rows("SELECT n FROM t WHERE city IS NULL ORDER BY n"), "0 1");
}

#[test]
#[ignore = "needs Python's deltalake"]
fn a_long_partition_value_is_an_error_and_no_panic() {
    let select =
        |count: usize| writing(&format!("SELECT 1 AS n, repeat('ü', {count}) || 'four' AS city"));
    let sandbox = Sandbox::new(&select(42));
    python(&sandbox, &format!("{PARTITIONED}partitioned('out', {{'a/a': 'Ulm'}})"));
    let ran = sandbox.run("run", 4);
    assert!(!ran.says(&["column `city`: a value is too long"]).all().contains("panicked"));
    sandbox.project(&select(41)).run("run", 0);
}

#[test]
#[ignore = "needs Python's deltalake"]
fn a_feature_is_refused_only_if_the_table_uses_it() {
    let sandbox = Sandbox::new("");
    python(
        &sandbox,
        r#"
write_deltalake("listed", pa.table({"at": [dt.datetime(2025, 1, 1)]}))
log = pathlib.Path(f"listed/_delta_log/{0:020}.json")
log.write_text(log.read_text().replace('"writerFeatures":[', '"writerFeatures":["invariants",'))
create("implied", [("id", "long", {})], 1, 4)
create("feed", [("id", "long", {})], 1, 4, **{"delta.enableChangeDataFeed": "true"})
create("generated", [("id", "long", {"delta.generationExpression": "1"})], 1, 4)
inner = dict(name="a", type="long", nullable=True, metadata={"delta.invariants": '{"expression":{"expression":"s.a > 0"}}'})
create("invariant", [("s", dict(type="struct", fields=[inner]), {})])
write_deltalake("ledger", pa.table({"id": [1]}), configuration={"delta.appendOnly": "true"})
"#,
    );
    let project = writing("SELECT 2 AS id, TIMESTAMP '2025-01-01 00:00:00' AS at");
    let to = |path: &str| sandbox.project(&project.replace("path: out", &format!("path: {path}")));
    for path in ["listed", "implied", "implied"] {
        to(path).run("run", 0);
        assert_eq!(python(&sandbox, &format!("print(read('{path}')['id'].to_pylist())")), "[2]");
    }
    for (path, fault) in [
        ("feed", "ChangeDataFeed"),
        ("generated", "GeneratedColumns"),
        ("invariant", "invariant"),
        ("ledger", "append-only"),
    ] {
        to(path).run("run", 4).says(&[fault]);
    }
}

#[test]
#[ignore = "needs Python's deltalake"]
fn a_failed_checkpoint_does_not_fail_the_delivery() {
    let sandbox = Sandbox::new(&writing("SELECT 2 AS id"));
    python(
        &sandbox,
        r#"
write_deltalake("out", pa.table({"id": [1]}), configuration={"delta.checkpointInterval": "1"})
os.mkdir(f"out/_delta_log/{1:020}.checkpoint.parquet")
"#,
    );
    sandbox.run("run", 0);
    assert_eq!(python(&sandbox, "print(read('out').to_pydict())"), "{'id': [2]}");
}

#[test]
#[ignore = "needs Python's deltalake"]
fn a_position_that_can_expire_has_a_time_and_is_renewed() {
    let to_out = TO_OUT.replace("delta", "delta, mode: append");
    let sandbox =
        Sandbox::new(&format!("tables: {{t: {{source: a.csv, mode: append}}}}\n{to_out}"));
    python(
        &sandbox,
        r#"create("out", [("id", "long", {})], **{"delta.setTransactionRetentionDuration": "interval 1 day"})"#,
    );
    for _ in 0..2 {
        sandbox.write("a.csv", "id\n1\n").run("run", 0);
    }
    let check = r#"
actions = map(json.loads, open(f"out/_delta_log/{2:020}.json"))
ages = [dt.datetime.now().timestamp() - it["txn"]["lastUpdated"] / 1000 for it in actions if "txn" in it]
print(len(ages), all(0 <= age < 3600 for age in ages), read("out").to_pydict())"#;
    assert_eq!(python(&sandbox, check), "5 True {'id': [1]}");
}

#[test]
fn no_table_is_made_among_other_files_or_over_its_own_source() {
    let sandbox = Sandbox::new(&writing("SELECT 1 AS id"));
    sandbox.write("out/theirs.parquet", "").run("run", 4).says(&["its folder has other files"]);
    assert_eq!(sandbox.files("out").len(), 1);
    std::fs::remove_file(sandbox.path("out/theirs.parquet")).unwrap();
    sandbox.run("run", 0);

    let read_back = |origin: &str| {
        format!(
            "tables:\n  old: {{{origin}: {{path: ./x/../out, format: delta}}}}
  t: {{sql: SELECT id + 1 AS id FROM old}}\n{TO_OUT}"
        )
    };
    std::fs::create_dir(sandbox.path("x")).unwrap();
    sandbox.project(&read_back("source")).run("run", 2).says(&["where `old` has its rows"]);
    sandbox.project(&read_back("external")).run("run", 0);

    for (other, fault) in [
        ("path: out/, format: delta", "where `s` has its rows"),
        ("path: out/a.csv", "among the files of `s`"),
        ("path: .tablegate, format: delta", "among the store's files"),
    ] {
        let second = format!("}}, second: {{table: t, {other}}}}}");
        sandbox
            .project(&writing("SELECT 1 AS id").replace("}}", &second))
            .run("run", 2)
            .says(&[fault]);
    }
}
