//! Masking, lifecycle, featuresets and alerts in whole runs.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::sandbox::{Ran, Sandbox};

const MARK: &str = "zq7marked";

fn names(found: &serde_json::Value) -> Vec<&str> {
    found.as_array().unwrap().iter().map(|object| object["name"].as_str().unwrap()).collect()
}

#[test]
fn a_masked_value_is_in_no_output_alert_or_run_record() {
    let fail = "operators: [{fail: {criteria: any_failed, threshold: {rows: 1}}}]";
    let copy = "sql: 'SELECT id, lower(mail) AS mail FROM users'";
    let failures = [
        (1, format!("t: {{{copy}, classifiers: [{{matches: {{column_names: [mail], pattern: '@'}}}}], {fail}}}")),
        (1, format!("t: {{{copy}, classifiers: [{{is_negative: [id]}}], {fail}}}")),
        (0, format!("t: {{{copy}, classifiers: [{{is_between: {{column_names: [mail], min_val: 1}}}}], operators: [summary]}}")),
        (1, format!("t: {{{copy}, classifiers: [{{is_in: {{column_names: [mail], values: [1], on_wrong_value: fail}}}}], operators: [summary]}}")),
        (0, "t: {source: users.csv, tags: [PII], classifiers: [{is_positive: [mail]}], operators: [summary]}".into()),
        (1, format!(
            "t: {{{copy}, expect: [{{unique: {{column: mail}}}}, {{primarykey_named: {{column: 'CONCAT(mail, \"-\")'}}}},
               {{primarykey_named: {{column: [mail, id]}}}}, {{all_null: {{column: mail}}}}, {{type: {{column: mail, type: INT64}}}},
               {{foreignkey: {{column: mail, target_table: users, target_column: town}}}},
               {{values_to_be_between: {{column: mail, value: [a, b]}}}}, {{values_to_be_in_set: {{column: mail, value: [a]}}}},
               {{values_to_not_be_in_set: {{column: mail, value: [{MARK}]}}}},
               {{values_to_contain: {{column: mail, value: {MARK}, minimum: 9}}}}, {{sql: {{query: SELECT * FROM users}}}}]}}"
        )),
        (3, format!("t: {{{copy}, expect: [{{not_null: {{column: id, where: 'CAST(mail AS INT64) > 0'}}}}]}}")),
        (3, "t: {sql: 'SELECT count(*) AS n FROM users WHERE CAST(mail AS INT) > 0'}".into()),
        (1, "\ndatasets: {p.d: .}\nexpectation_files: [c.sql]".into()),
        (3, "t: {source: users.csv, columns: {mail: {type: INT64, tags: [PII]}}}".into()),
        (1, "\nfeaturesets: {f: {key: mail, features: {mail: {}}, extractors: {e: {sql: SELECT mail FROM users}}}}".into()),
    ];
    for (status, table) in failures {
        let sandbox = Sandbox::new(&format!(
            "tables:\n  users: {{source: users.csv, columns: {{mail: {{tags: [PII]}}}}}}\n  {table}"
        ));
        sandbox.write(
            "users.csv",
            format!("id,mail,town\n1,5,Bonn\n1,6,Bonn\n1,7,Bonn\n2,{MARK},Köln\n2,{MARK},Köln\n"),
        );
        sandbox.write("c.sql", "CALL `p.expect.unique`('p.d', 'users', 'mail');");
        // The JSON report holds the alerts, and is what the run record and a webhook get.
        let mut said =
            sandbox.run("check", status).all() + &sandbox.run("run --format json", status).all();
        said.extend(
            sandbox
                .files(".tablegate/runs")
                .iter()
                .map(|file| std::fs::read_to_string(file).unwrap()),
        );
        assert!(!said.contains(MARK), "{table}\n{said}");

        // The same project with no masked tag does show it, so the search above could have found it.
        sandbox.write(
            "tablegate.yaml",
            format!("masked_tags: []\n{}", sandbox.read("tablegate.yaml")),
        );
        sandbox.run("check --format json", status).says(&[MARK]);
    }
}

#[test]
fn a_masked_value_stays_hidden_in_a_header_a_folder_name_and_a_json_key() {
    let rules = "classifiers: [{is_negative: [id]}, {is_positive: [mail]}], \
                 operators: [{fail: {criteria: any_failed, threshold: {percent: 60}}}]";
    let good = ("a.csv", "id,mail\n-1,\n");
    let object = r#"{"id": 1, "mail": {"MARK": 1}}"#;
    let inputs: [(&str, &[(&str, &str)]); 13] = [
        (rules, &[good, ("b.csv", "id,e_mail\n2,MARK\n")]),
        (rules, &[good, ("b.csv", "2,MARK\n3,MARK2\n")]),
        (rules, &[("b.csv", "id,mail,second_mail\n2,,MARK\n")]),
        ("expect: [{sql: {query: SELECT * FROM t}}]", &[good, ("b.csv", "id,e_mail\n2,MARK\n")]),
        (rules, &[("mail=MARK/a.csv", "id\n1\n")]),
        (rules, &[("mail=MARK/a.csv", "id\n1,2\n")]),
        (rules, &[("mail=MARK/a.csv", "id\n1\n"), ("mail=b/a.csv", "id,n\n1,2\n")]),
        (rules, &[("a.jsonl", object)]),
        ("description: It is committed", &[("a.jsonl", object)]),
        ("expect: [{not_null: {column: mail.home}}]", &[("a.jsonl", object)]),
        ("expect: [{schema: {columns: {mail: STRING}}}, schema]", &[("a.jsonl", object)]),
        ("expect: [{values_to_be_between: {column: mail, value: [1, 2]}}]", &[("a.jsonl", object)]),
        (rules, &[("a.jsonl", r#"{"id": 1, "mail": {"MARK": 1, "MARK": [2]}}"#)]),
    ];
    let project = |source: &str, rules: &str| {
        format!(
            "tables:
               t: {{source: {{path: in, with_origin: true{source}}}, columns: {{mail: {{tags: [PII]}}}}, {rules}}}
               copy: {{sql: SELECT * FROM t, expect: [{{sql: {{query: SELECT * FROM copy, criticality: warning}}}}]}}"
        )
    };
    for (rules, files) in inputs {
        for source in ["", ", on_bad_file: {to_table: bad}"] {
            let sandbox = Sandbox::new(&project(source, "description: Nothing is checked yet"));
            sandbox.write("in/first.csv", good.1).run("run", 0);
            std::fs::remove_file(sandbox.path("in/first.csv")).unwrap();
            sandbox.project(&project(source, rules));
            for (name, text) in files {
                sandbox
                    .write(&format!("in/{name}").replace("MARK", MARK), text.replace("MARK", MARK));
            }
            let commands = [
                "validate",
                "check",
                "run --format json --junit junit.xml --openlineage events.jsonl",
                "report --output report.html",
            ];
            let mut said = String::new();
            for command in commands {
                let output = sandbox.command(command.split(' ')).output().unwrap();
                said += &String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            }
            said.extend(["junit.xml", "events.jsonl", "report.html"].map(|it| sandbox.read(it)));
            let records = sandbox.files(".tablegate/runs");
            said.extend(records.iter().map(|file| std::fs::read_to_string(file).unwrap()));
            let leaks: Vec<_> =
                said.split(['\n', '<', '{']).filter(|it| it.contains(MARK)).take(9).collect();
            assert!(leaks.is_empty(), "{files:?} {rules} {source}\n{leaks:#?}");
        }
    }
}

#[test]
fn a_renamed_column_is_masked_where_the_tag_is_and_so_is_a_new_field() {
    let fails = "classifiers: [{is_positive: [id]}], operators: [{fail: {criteria: any_failed, threshold: {rows: 1}}}]";
    let sandbox = Sandbox::new(&format!(
        "tables: {{raw: {{source: in}}, t: {{sql: SELECT * FROM raw, columns: {{mail: {{tags: [PII]}}}}, {fails}}}}}"
    ));
    sandbox.write("in/a.jsonl", r#"{"id": 1, "mail": "a", "shop": {"no": 1}}"#);
    let renamed = format!(r#"{{"id": -1, "post": "{MARK}", "shop": {{"no": 1}}}}"#);
    assert!(
        !sandbox.write("in/b.jsonl", renamed).run("run", 1).says(&["***"]).all().contains(MARK)
    );
    sandbox.write("in/b.jsonl", "").run("run", 0);
    let moved = format!(r#"{{"id": -1, "mail": "b", "shop": {{"no": 1, "mail": "{MARK}"}}}}"#);
    assert!(!sandbox.write("in/b.jsonl", moved).run("run", 1).all().contains(MARK));
}

#[test]
fn committed_tags_outlive_an_older_checkout_and_the_column_that_they_came_from() {
    let project = |users: &str| {
        format!(
            "tables:\n  users: {users}\n  copy: {{sql: SELECT mail FROM users}}\n  t: {{sql: SELECT * FROM copy, expect: [{{all_null: {{column: mail}}}}]}}"
        )
    };
    let sandbox = Sandbox::new(&project("{source: u.csv, columns: {mail: {tags: [PII]}}}"));
    sandbox.write("u.csv", format!("id,mail\n1,{MARK}\n")).run("run +copy", 0);

    sandbox.project(&project("{source: u.csv}"));
    assert!(!sandbox.run("run t", 1).all().contains(MARK));
    assert!(names(&sandbox.json("search --tag PII", 0)).contains(&"t.mail"));

    sandbox.write("u.csv", "id\n1\n").run("run users", 0);
    assert!(!sandbox.run("run t", 1).all().contains(MARK));
    let query = sandbox.command(["sql", "SELECT CAST(mail AS INT) FROM copy"]).output().unwrap();
    assert!(!Ran::of(query, 3).all().contains(MARK));
}

fn featureset(features: &str, columns: &str) -> String {
    format!(
        "featuresets:
           f:
             key: k
             features: {{k: {{id: 1}}, {features}}}
             extractors:
               one: {{sql: 'SELECT * FROM (VALUES (1, 10), (2, 20)) v(k, a)'}}
               two: {{sql: 'SELECT k{columns} FROM (VALUES (2), (3)) v(k)'}}"
    )
}

#[test]
fn a_featureset_is_the_full_join_of_its_extractors() {
    let sandbox = Sandbox::new(&featureset("b: {id: 3}, a: {id: 2}", ", k * 100 AS B"));
    sandbox.run("run", 0);
    assert_eq!(sandbox.rows("SELECT * FROM f ORDER BY k"), "1,,10 2,200,20 3,300,");

    sandbox
        .project(&featureset("a: {}, b: {}", ""))
        .run("validate", 2)
        .says(&["no extractor returns `f.b`"]);
    sandbox
        .project(&featureset("a: {}", ", 1 AS a"))
        .run("validate", 2)
        .says(&["`f.one` and `f.two` both"]);
    sandbox
        .project(&featureset("a: {}", ", 1 AS z"))
        .run("validate", 2)
        .says(&["`z`, which is not a feature"]);
    sandbox.project(&featureset("a: {id: 1}", "")).run("validate", 2).says(&["both have the id 1"]);
}

#[test]
fn a_feature_is_renamed_by_its_id_and_a_deleted_id_stays_taken_until_it_is_undeleted() {
    let sandbox = Sandbox::new(&featureset("a: {}, b: {id: 3}", ", 1 AS b"));
    sandbox.run("run", 0);
    sandbox.project(&featureset("a: {}, c: {id: 3}", ", 1 AS c")).run("run --fail-on warning", 0);
    sandbox
        .project(&featureset("a: {}", ""))
        .run("check", 0)
        .says(&["`f.c` is in the store", "deleted: true"]);
    sandbox.project(&featureset("a: {}, c: {deleted: true}", "")).run("run", 0);

    sandbox.project(&featureset("a: {}", ""));
    assert_eq!(names(&sandbox.json("search --deleted", 0)), ["f.c"]);
    sandbox
        .project(&featureset("a: {}, d: {id: 3}", ", 1 AS d"))
        .run("run", 2)
        .says(&["id 3 of `f.c`", "undelete f.c"]);
    sandbox.run("undelete f.c", 0);
    assert_eq!(sandbox.json("log", 0)[0]["undeleted"], json!(["f.c"]));
    sandbox.run("run", 0);
}

#[test]
fn a_deleted_column_is_dropped_and_cannot_be_used() {
    let table = "t: {source: t.csv, columns: {old: {deleted: true}}}";
    let sandbox = Sandbox::new(&format!("tables: {{{table}, u: {{sql: SELECT old FROM t}}}}"));
    sandbox
        .write("t.csv", "old,n\n1,2\n")
        .run("run", 2)
        .says(&["`u` depends on `t.old`, which is deleted"]);
    sandbox.project(&format!("tables: {{{table}}}")).run("run", 0);
    assert_eq!(sandbox.rows("SELECT * FROM t"), "2");
    sandbox.project("tables: {t: {source: t.csv}}").run("run", 2).says(&["`t.old` was deleted"]);
}

#[test]
fn each_owner_gets_one_alert_with_what_their_column_affects() {
    let sandbox = Sandbox::new(
        "tables:
           t:
             source: t.csv
             columns: {a: {owner: a@example.com}}
             expect: [{unique: {column: a}}, {all_null: {column: a}}, {table_count_equal: {value: 9}}]
           of_a: {sql: SELECT a FROM t, owner: reader@example.com}
           of_b: {sql: SELECT b FROM t}",
    );
    let alerts = sandbox.write("t.csv", "a,b\n1,1\n1,2\n").json("run", 1)["alerts"].clone();
    assert_eq!([&alerts[0]["owner"], &alerts[1]["owner"]], ["a@example.com", "data@example.com"]);
    assert_eq!(alerts[0]["failures"].as_array().unwrap().len(), 2);
    assert_eq!(
        alerts[0]["downstream_owners"],
        json!({"of_a": "reader@example.com", "of_a.a": "reader@example.com"})
    );
    assert_eq!(alerts[1]["downstream"], json!(["of_a", "of_a.a", "of_b", "of_b.b"]));

    let checks = sandbox.json("show t.a", 0)["checks"].clone();
    assert_eq!([&checks[0]["name"], &checks[0]["result"]], ["unique a", "failed (1 of 2)"]);
}

#[test]
#[ignore = "needs aiosmtpd"]
fn a_run_sends_masked_alerts_and_a_lost_one_changes_no_outcome() {
    let sandbox = Sandbox::new("");
    let mut servers =
        Command::new(std::env::var_os("TABLEGATE_PYTHON").unwrap_or("python3".into()))
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../report/tests/servers.py"))
            .args([sandbox.root().as_os_str(), "sesame".as_ref()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
    let ports = BufReader::new(servers.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let ports: serde_json::Value = ports.parse().unwrap();
    sandbox.write("t.csv", format!("mail\n{MARK}\n{MARK}\n")).project(&format!(
        "alerts:
  smtp: {{host: 127.0.0.1, port: {}, from: gate@example.com, ca_file: ca.pem, username: gate, password: '${{PASSWORD}}'}}
  webhook: {{url: 'http://127.0.0.1:{}/200/200/hook'}}
tables:
  t:
    source: t.csv
    columns: {{mail: {{tags: [PII], owner: privacy@example.com}}}}
    expect: [{{unique: {{column: mail, criticality: warning}}}}]
  mailing: {{sql: SELECT mail FROM t}}",
        ports["starttls"], ports["http"]
    ));
    let run = |command: &str, password: &str| {
        Ran::of(sandbox.command([command]).env("PASSWORD", password).output().unwrap(), 0)
    };
    run("check", "sesame");
    assert_eq!(sandbox.read("received.jsonl"), "");

    run("run", "sesame");
    let received = sandbox.read("received.jsonl");
    assert_eq!(received.lines().count(), 2);
    for message in received.lines() {
        assert!(
            ["privacy@example.com", "mailing.mail", "***"].iter().all(|it| message.contains(it)),
            "{message}"
        );
        assert!(!message.contains(MARK));
    }
    assert!(!run("run", "wrong-word").says(&["was not sent"]).all().contains("wrong-word"));
    servers.wait().unwrap();
}
