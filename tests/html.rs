//! `tablegate report`.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox};

const USERS: &str = "
tables:
  users:
    source: users.csv
    columns: {email: {tags: [TAG], owner: privacy@example.com}}
    classifiers: [{matches: {column_names: [email], pattern: '@'}}]
    operators: [{filter: {criteria: any_failed, to_table: held}}]
  contacts:
    sql: SELECT uid, lower(email) AS contact FROM users
    classifiers: [{is_positive: [uid]}]
    operators: [{fail: {criteria: any_failed, threshold: {rows: 1}}}]
    expect: [{unique: {column: contact}}]
  towns: {external: towns.csv, owner: maps@example.com, expect: [{unique: {column: town}}]}
subscribers:
  export: {table: contacts, path: out/contacts.csv}
";
const SOUND: &str = "uid,email\n1,ada@example.org\n2,nobody\n";
const DAMAGED: &str = "uid,email\n-777,secret@example.org\n";

fn users(rows: &str) -> Sandbox {
    let sandbox = Sandbox::new(&USERS.replace("TAG", "crm"));
    sandbox.write("users.csv", rows).write("towns.csv", "town\nBonn\n");
    sandbox
}

#[track_caller]
fn page(sandbox: &Sandbox, options: &str) -> String {
    sandbox.run(&format!("report --output out/report.html{options}"), 0);
    sandbox.read("out/report.html")
}

#[track_caller]
fn assert_has(page: &str, texts: &[&str]) {
    for text in texts {
        assert!(page.contains(text), "no {text:?} in:\n{page}");
    }
}

#[test]
fn it_needs_neither_the_inputs_nor_the_project() {
    let sandbox = users(SOUND);
    sandbox.run("run", 0);
    sandbox.write("users.csv", DAMAGED).run("run", 1);
    let said = sandbox.json("report --output report.html", 0);
    assert_eq!(said, json!({"output": "report.html", "headline": "1 of 3 tables failed"}));
    let whole = sandbox.read("report.html");
    assert_has(&whole, &["<h3>data@example.com", "-777", "Rows in 2 runs", "maps@example.com"]);
    assert_has(&whole, &["subscriber, affected", "#crm"]);

    ["users.csv", "towns.csv"].iter().for_each(|it| fs::remove_file(sandbox.path(it)).unwrap());
    assert_eq!(page(&sandbox, ""), whole);
    fs::remove_file(sandbox.path("tablegate.yaml")).unwrap();
    assert_eq!(page(&sandbox, " --store .tablegate"), whole);
}

#[test]
fn a_column_that_was_tagged_after_the_run_is_masked_downstream_too() {
    let twice = "uid,email\n1,secret@example.org\n2,secret@example.org\n";
    for (committed, rows) in [(true, DAMAGED), (true, twice), (false, DAMAGED), (false, twice)] {
        let sandbox = users(SOUND);
        if committed {
            sandbox.run("run", 0);
        }
        sandbox.write("users.csv", rows).run("run", 1);
        assert_has(&page(&sandbox, ""), &["secret@"]);

        sandbox.project(&USERS.replace("TAG", "PII"));
        let masked = page(&sandbox, "");
        assert!(masked.contains("***") && !masked.contains("secret@"));
        assert_eq!(masked.contains("-777"), rows == DAMAGED);
        fs::remove_file(sandbox.path("users.csv")).unwrap();
        assert!(!page(&sandbox, "").contains("secret@"));
    }
}

#[test]
fn an_error_keeps_its_place_and_loses_a_value_that_was_tagged_since() {
    let project = "tables: {t: {source: t.csv, columns: {pin: {type: INT64, tags: [TAG]}}}}";
    let sandbox = Sandbox::new(project);
    sandbox.write("t.csv", "pin,n\n1,1\nsecret,2\n").run("run", 3);
    assert_has(&page(&sandbox, ""), &["stopped on an error", "t.csv:3", "secret"]);
    let masked = page(sandbox.project(&project.replace("TAG", "PII")), "");
    assert!(masked.contains("t.csv:3") && !masked.contains("secret"));
}

#[test]
fn a_deleted_table_takes_its_failure_with_it() {
    let sandbox =
        Sandbox::new("tables: {t: {sql: SELECT 1 AS n, expect: [{all_null: {column: n}}]}}");
    sandbox.run("run", 1);
    sandbox.project("tables: {t: {deleted: true}, u: {sql: SELECT 1 AS n}}").run("run", 0);
    sandbox.run("report --output r.html", 0).says(&["Wrote r.html: Passed, with no checks"]);
}

#[test]
fn a_store_with_no_runs_says_so_and_is_not_created() {
    let sandbox = Sandbox::new("tables: {t: {source: absent.csv}}");
    sandbox.run("report --output r.html", 0).says(&["No runs yet"]);
    assert_has(&sandbox.read("r.html"), &["No runs yet", "tablegate run"]);
    assert!(!sandbox.path(".tablegate").exists());
}

#[test]
fn a_report_that_cannot_be_made_leaves_the_old_one_and_nothing_else() {
    let sandbox = users(SOUND);
    sandbox.run("run", 0);
    let (old, files) = (page(&sandbox, ""), sandbox.files("out"));
    sandbox.run("report --output out", 3).says(&["cannot write out: it is not a regular file"]);
    sandbox.write(".tablegate/log/00000000000000000001.json", "{");
    sandbox.run("report --output out/report.html", 3).says(&["1.json is damaged"]);
    assert_eq!((sandbox.read("out/report.html"), sandbox.files("out")), (old, files));
    let permissions = |name| fs::metadata(sandbox.path(name)).unwrap().permissions();
    assert_eq!(permissions("out/report.html"), permissions("users.csv"));
}

/// A failed run in which each name and value that a user chooses holds markup, beside some tables
/// that all read the first.
fn hostile(readers: usize) -> Sandbox {
    let markup = |place: &str| format!("{place}'><script>alert(1)</script><img/src=x/onerror=f()>");
    let (table, column) = (markup("table"), format!("{}\"{}", markup("column"), "w".repeat(200)));
    let mut tables = json!({&table: {
        "source": "t.json",
        "owner": "o'brien&co@example.com",
        "description": markup("description"),
        "tags": [markup("tag\"")],
        "columns": {&column: {"tags": [markup("label")]}},
        "classifiers": [
            {"matches": {"column_names": [&column], "pattern": "^</svg>\""}},
            {"is_null": [markup("absent")]},
            {"scale_categorizer": {
                "column_names": [markup("bins\"")],
                "scale": {"linear": {"min_val": 0, "max_val": 1e12}},
            }},
        ],
        "operators": [{"fail": {"criteria": "any_failed", "threshold": {"rows": 1}}}],
    }});
    for at in 0..readers {
        tables[format!("reader_{at}")] = json!({"sql": format!("SELECT 1 AS n FROM \"{table}\"")});
    }
    let sandbox = Sandbox::new(&format!("tables: {tables}"));
    sandbox.write("t.json", json!([{&column: markup("cell"), markup("bins\""): 1}]).to_string());
    sandbox.run("run", 1);
    sandbox.run("run", 1);
    sandbox
}

#[test]
fn markup_in_names_and_cells_stays_text() {
    let page = page(&hostile(1), "");
    for markup in ["<script", "<img", "'>", "o'brien", "\"&#39;", "^</svg>"] {
        assert!(!page.contains(markup), "{markup}");
    }
    for place in ["table", "column", "description", "label", "absent", "cell"] {
        assert_has(&page, &[&format!("{place}&#39;&#62;&#60;script&#62;")]);
    }
}

#[test]
#[ignore = "needs Chromium, and Python with playwright"]
fn in_a_browser_it_runs_nothing_fetches_nothing_fits_a_phone_and_goes_dark() {
    let sandbox = hostile(199);
    page(&sandbox, "");
    let mut driver = Command::new(std::env::var_os("TABLEGATE_PYTHON").unwrap_or("python3".into()));
    driver.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/browser.py"));
    let ran = Ran::of(driver.arg(sandbox.path("out/report.html")).output().unwrap(), 0);
    let mut seen: Value = ran.stdout.parse().unwrap();
    for (device, dark) in [("desktop", false), ("phone", true)] {
        let text = seen[device]["text"].take();
        assert_has(text.as_str().unwrap(), &["1 of 200 tables failed", "cell'><script>alert(1)"]);
        assert_eq!(
            seen[device],
            json!({"foreign": 0, "handlers": 0, "dead_links": [], "overflow": 0, "text": null,
                   "light_page": !dark, "light_text": dark, "runs_scripts": false, "requests": []})
        );
    }
}
