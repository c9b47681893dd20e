//! `vacuum`, `restore` and `verify`, and the store that every build must open.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const SALES: &str = "
tables:
  sales: {source: in/*.csv, mode: append}
  large: {sql: SELECT id FROM sales WHERE id > 1, mode: append, incremental: sales}
";

fn sales(runs: usize) -> Sandbox {
    let sandbox = Sandbox::new(SALES);
    for id in 1..=runs {
        sandbox.write(&format!("in/{id}.csv"), format!("id\n{id}\n")).run("run", 0);
    }
    sandbox
}

fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|entry| entry[key].clone()).collect()
}

#[test]
fn a_vacuum_compacts_and_forgets_and_appends_go_on_from_where_they_were() {
    let sandbox = sales(3);
    let before = sandbox.files(".tablegate");
    let says = ["Would compact 3 files of sales", "Would remove versions 1 to 3", "-sales.parquet"];
    sandbox.run("vacuum --dry-run --retain 0s", 0).says(&says);
    assert_eq!(sandbox.files(".tablegate"), before);

    let done = sandbox.json("vacuum", 0);
    assert_eq!([&done["version"], &done["removed_files"]], [&json!(4), &json!([])]);
    sandbox.run("files sales --at 1", 0);
    sandbox.run("vacuum --retain 0s", 0).says(&["Removed versions 1 to 3", "Committed version 5"]);
    assert_eq!(sandbox.files(".tablegate/data").len(), 2);
    sandbox.run("files sales --at 3", 2).says(&["version 3 was removed by a vacuum"]);
    sandbox.run("restore 3", 2).says(&["version 3 was removed by a vacuum"]);
    sandbox.run("vacuum --retain soon", 2);

    assert_eq!(sandbox.json("run", 0)["version"], json!(null));
    sandbox.write("in/4.csv", "id,note\n4,new\n").run("run", 0);
    assert_eq!(sandbox.rows("SELECT id FROM large ORDER BY id"), "2 3 4");
    let mut log = sandbox.json("log", 0);
    log.as_array_mut().unwrap().retain(|entry| !entry["version"].is_null());
    let operations = json!(["write", "vacuum", "compact", "write", "write", "write"]);
    assert_eq!(column(&log, "operation"), operations);
    assert_eq!(column(&log, "vacuumed"), json!([false, false, false, true, true, true]));

    // Which rows came from which file is still known.
    sandbox.project(&SALES.replace("in/*.csv", "{path: in/*.csv, on_changed_file: replace}"));
    sandbox.run("vacuum", 0).says(&["Compacted 2 files of sales"]);
    sandbox.write("in/2.csv", "id,note\n20,mended\n").run("run", 0);
    assert_eq!(sandbox.rows("SELECT * FROM sales ORDER BY id"), "1, 3, 4,new 20,mended");
}

#[test]
fn a_restore_rewinds_rows_and_positions() {
    let sandbox = sales(3);
    assert_eq!(sandbox.json("restore 1", 0), json!({"restored": 1, "version": 4}));
    assert_eq!(sandbox.rows("SELECT id FROM sales"), "1");
    sandbox.run("log", 0).says(&["restore 1"]);
    sandbox.run("run", 0);
    assert_eq!(sandbox.rows("SELECT id FROM large ORDER BY id"), "2 3");
    sandbox.run("restore 9", 2).says(&["no version 9"]);
}

#[test]
fn a_restore_leaves_tombstones_as_they_are() {
    let project = |phone: &str, old: &str| {
        format!(
            "tables:
  people:
    source: people.csv
    columns: {{phone: {{{phone}}}}}
    classifiers: [{{is_positive: [id]}}]
    operators: [{{filter: {{criteria: any_failed, to_table: held}}}}]
  old: {old}"
        )
    };
    let sandbox = Sandbox::new(&project("tags: [PII]", "{source: people.csv, mode: append}"));
    sandbox.write("people.csv", "id,phone\n1,a\n-1,b\n").run("run", 0);
    sandbox.project(&project("deleted: true", "{deleted: true}")).run("run", 0);
    sandbox.run("restore 1", 0);

    // With no project, only the store can tell what is deleted.
    fs::remove_file(sandbox.path("tablegate.yaml")).unwrap();
    for table in ["people", "held"] {
        let query = ["sql", &format!("SELECT phone FROM {table}"), "--store=.tablegate"];
        assert_eq!(sandbox.command(query).output().unwrap().status.code(), Some(2));
    }
    sandbox.run("files old --store .tablegate", 2).says(&["`old` is deleted"]);
    sandbox.project(&project("deleted: true", "{source: people.csv}"));
    sandbox.run("run", 2).says(&["cannot be live again"]);
    sandbox.run("undelete old", 0);
    sandbox.run("restore 2", 0);
    sandbox.run("run", 0);
    assert_eq!(sandbox.rows("SELECT * FROM people"), "1");
}

#[test]
fn verify_names_each_missing_or_damaged_file() {
    let sandbox = sales(2);
    sandbox.run("verify", 0).says(&["sound: 2 versions, 4 files"]);
    let files = sandbox.run("files sales", 0).stdout;
    let files: Vec<_> = files.lines().map(Path::new).collect();
    fs::remove_file(files[0]).unwrap();
    fs::write(files[1], vec![0; files[1].metadata().unwrap().len() as usize]).unwrap();
    sandbox.write(".tablegate/log/00000000000000000001.json", "{\"format_");

    let names: Vec<_> = files.iter().map(|it| it.file_name().unwrap().to_str().unwrap()).collect();
    sandbox.run("verify", 3).says(&names).says(&["01.json", "3 unsound files"]);
    let problems = &sandbox.json("verify", 3)["problems"];
    assert_eq!(column(problems, "fault"), json!(["missing", "damaged", "damaged"]));
    assert_eq!(column(problems, "table"), json!(["sales", "sales", null]));
    sandbox.run("restore 2", 3).says(&[names[0], "is missing"]);
}

#[test]
fn readers_and_checks_take_no_lease() {
    let sandbox = sales(1);
    fs::remove_dir(sandbox.path(".tablegate/leases")).unwrap();
    sandbox.write("in/2.csv", "id\n2\n");
    for command in ["check", "validate", "explain", "log", "search", "verify", "vacuum --dry-run"] {
        sandbox.run(command, 0);
        assert!(!sandbox.path(".tablegate/leases").exists(), "{command}");
    }
}

#[test]
fn the_frozen_store_of_format_version_2_can_be_queried_verified_and_appended_to() {
    let sandbox = thawed("frozen_2");
    sandbox.run("verify", 0).says(&["7 versions"]);
    assert_eq!(
        sandbox.rows("SELECT id, qty FROM sales WHERE id IN (1, 7) ORDER BY id"),
        "1,1.0 7,7.5"
    );
    assert_eq!(sandbox.rows("SELECT id FROM sales_held"), "30");
    assert_eq!(sandbox.rows("SELECT count(DISTINCT run_id) FROM gate.metrics"), "8");
    assert!(sandbox.run("failures sales", 0).all().contains("primarykey_named"));

    sandbox.write("in/8.csv", "id,day,qty\n8,2025-03-01,2\n");
    assert_eq!(
        sandbox.json("run --today 2025-03-08 --accept sales", 0)["expectations"][1]["judged"],
        true
    );
    assert_eq!(sandbox.rows("SELECT id FROM sales ORDER BY id"), "1 2 3 4 5 6 7 8");
    assert_eq!(sandbox.rows("SELECT qty FROM daily WHERE day = '2025-03-01'"), "3.0");
    sandbox.run("vacuum --retain 0s", 0);
    sandbox.run("verify", 0);
}

/// A copy of a project whose store an earlier build wrote.
fn thawed(folder: &str) -> Sandbox {
    let (frozen, sandbox) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests").join(folder), Sandbox::new(""));
    for file in sandbox.files(frozen.to_str().unwrap()) {
        sandbox
            .write(file.strip_prefix(&frozen).unwrap().to_str().unwrap(), fs::read(&file).unwrap());
    }
    sandbox
}

#[test]
fn the_frozen_store_of_format_version_1_can_be_queried_verified_and_appended_to() {
    let sandbox = thawed("frozen");
    sandbox.run("verify", 0).says(&["6 versions"]);
    let log = sandbox.json("log", 0);
    assert_eq!(column(&log, "version"), json!([8, 7, 6, null, 5, 4, 3, 2, 1]));
    assert_eq!([&log[3]["outcome"], &log[2]["deleted"]], [&json!("failed"), &json!(["legacy"])]);
    assert_eq!(sandbox.rows("SELECT id, qty, email FROM sales WHERE id = 1"), "1,2,a@example.com");
    assert_eq!(sandbox.rows("SELECT id FROM sales_held"), "3");
    sandbox.run("files legacy --at 5", 0);
    sandbox.run("files legacy", 2).says(&["is deleted"]);
    let tagged = sandbox.json("search --tag PII", 0);
    assert!(column(&tagged, "name").as_array().unwrap().contains(&json!("large.email")));

    // The files that it has taken are still there, and are not taken again.
    sandbox.write("in/9.csv", "id,qty,email\n9,90,i@example.com\n");
    assert_eq!(sandbox.json("run", 0)["version"], 9);
    assert_eq!(sandbox.rows("SELECT id FROM sales ORDER BY id"), "1 2 4 5 9");
    assert_eq!(sandbox.rows("SELECT id FROM large ORDER BY id"), "2 5 9");
    sandbox.run("vacuum --retain 0s", 0);
    sandbox.run("verify", 0);
}
