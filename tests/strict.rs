//! Warnings that fail a run, and thresholds that other rows cannot water down.

use serde_json::{Value, json};
use tablegate::Code;

use crate::sandbox::Sandbox;

/// The code of each of a report's warnings.
pub(crate) fn codes(report: &Value) -> Vec<&str> {
    report["warnings"].as_array().unwrap().iter().map(|it| it["code"].as_str().unwrap()).collect()
}

/// A file with one column `n`, in which so many rows are bad and so many good.
fn numbers(bad: usize, good: usize) -> String {
    format!("n\n{}{}", "-1\n".repeat(bad), "1\n".repeat(good))
}

#[test]
fn a_rule_that_was_not_checked_is_counted_everywhere_and_fails_the_run_on_request() {
    let table =
        "tables: {t: {source: t.csv, classifiers: [{is_positive: [m]}], operators: [summary]}}";
    let sandbox = Sandbox::new(table);
    sandbox.write("t.csv", numbers(1, 1));
    for command in ["validate", "check", "run"] {
        let ran = sandbox.run(command, 0);
        assert!(ran.stdout.trim_end().ends_with("; 1 rule not checked"), "{}", ran.stdout);
        assert!(ran.stderr.starts_with("warning[unchecked]: "), "{}", ran.stderr);
        assert_eq!(sandbox.json(command, 0)["not_checked"], 1);
        sandbox.run(&format!("{command} --fail-on diluted"), 0);
        let failed = sandbox.json(&format!("{command} --fail-on diluted,unchecked"), 1);
        assert_eq!(failed["failed_on"], json!(["unchecked"]));
    }

    sandbox.project(&format!("fail_on: [unchecked]\n{table}"));
    sandbox.run("run --junit out.xml", 1).says(&["--allow unchecked", "data@example.com owns"]);
    assert!(sandbox.read("out.xml").contains("<failure message=\"[unchecked]"));
    sandbox.run("run --allow unchecked", 0);
    sandbox.run("report --output report.html", 0).says(&["Passed, with 1 rule not checked"]);
    assert_eq!(sandbox.rows("SELECT DISTINCT code, table_name FROM gate.warnings"), "unchecked,t");
    assert_eq!(sandbox.rows("SELECT DISTINCT not_checked FROM gate.runs"), "1");
}

#[test]
fn a_wrong_code_is_refused_and_an_error_has_one_too() {
    let sandbox = Sandbox::new("fail_on: [uncheked, conflict]\ntables: {t: {source: t.csv}}");
    sandbox.run("run", 2).says(&["error[invalid_project]", "nearest is `unchecked`", "`conflict`"]);
    sandbox.project("tables: {t: {source: t.csv}}").run("run --allow dilutd", 2).says(&["diluted"]);
    assert_eq!(sandbox.json("run", 3)["error"]["code"], "unreadable_input");
}

#[test]
fn the_manual_says_what_to_do_about_every_code() {
    let page = include_str!("../docs/codes.md");
    let listed = page.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    let all = Code::ALL.iter().map(|code| code.name());
    assert_eq!(listed.collect::<std::collections::BTreeSet<_>>(), all.collect());
}

#[test]
fn a_check_with_too_little_history_is_not_judged() {
    let sandbox = Sandbox::new("tables: {t: {source: t.csv, expect: [row_count_anomaly, schema]}}");
    let report = sandbox.write("t.csv", numbers(0, 1)).json("run --fail-on unchecked", 0);
    assert_eq!(codes(&report), ["no_history"; 2]);
    assert_eq!(
        [&report["expectations"][0]["judged"], &report["not_checked"]],
        [&json!(false), &json!(2)]
    );
    let report = sandbox.json("run --fail-on no_history", 1);
    assert_eq!(report["expectations"][1]["judged"], true);
}

#[test]
fn a_bad_file_does_not_hide_behind_good_ones() {
    for origin in ["source: in", "source: in, mode: append", "external: in"] {
        let project = |per: &str| {
            format!(
                "tables: {{t: {{{origin}, classifiers: [is_positive], operators: \
                 [{{fail: {{criteria: any_failed, threshold: {{percent: 20}}{per}}}}}]}}}}"
            )
        };
        let sandbox = Sandbox::new(&project(""));
        sandbox.write("in/a.csv", numbers(1, 9)).write("in/b.csv", numbers(0, 30));
        sandbox.run("check --fail-on diluted", 0);
        sandbox.write("in/c.csv", numbers(1, 4));
        sandbox.run("check --fail-on warning", 0);
        sandbox.run("run --fail-on diluted", 1).says(&["in c.csv alone", "1 of 5 rows"]);
        let report = sandbox.project(&project(", per: file")).json("run", 1);
        assert_eq!(report["tables"]["t"]["failures"][0]["sample"]["rows"], json!([["-1"]]));
    }
}

#[test]
fn nor_does_it_hide_from_the_gate_of_a_query_over_its_table() {
    for (query, status) in [
        ("SELECT n FROM raw, mode: append, incremental: raw", 1),
        ("SELECT n * 2 AS n FROM raw WHERE n <> 7", 1),
        ("SELECT sum(n) AS n FROM raw UNION ALL SELECT n FROM raw", 0),
    ] {
        let sandbox = Sandbox::new(&format!(
            "tables:
               raw: {{source: in, mode: append}}
               t: {{sql: {query}, classifiers: [is_positive],
                   operators: [{{fail: {{criteria: any_failed, threshold: {{percent: 20}}}}}}]}}"
        ));
        sandbox.write("in/a.csv", numbers(2, 0)).run("run", 1);
        sandbox.write("in/b.csv", numbers(0, 50)).run("run --fail-on diluted", status);
    }
}

#[test]
fn a_setting_with_no_files_or_no_new_rows_to_apply_to_is_refused() {
    let fail = "{fail: {criteria: any_failed, threshold: {percent: 1}, per: file}}";
    for (table, cause) in [
        (
            format!("sql: SELECT 1 AS n, classifiers: [is_positive], operators: [{fail}]"),
            "`per: file`",
        ),
        (
            "source: t.csv, expect: [{not_null: {column: n, scope: new_rows}}]".into(),
            "`mode: append`",
        ),
        (
            "source: t.csv, mode: append, expect: [{row_count_anomaly: {scope: new_rows}}]".into(),
            "as a whole",
        ),
        ("source: {path: t.csv, on_bad_record: {threshold: {rows: 1}}}".into(), "`to_table`"),
        (
            "source: {path: t.csv, on_bad_record: {to_table: b, threshold: {rows: 0}}}".into(),
            "0 rows",
        ),
    ] {
        let sandbox = Sandbox::new(&format!("tables: {{t: {{{table}}}}}"));
        sandbox.write("t.csv", numbers(0, 1)).run("run", 2).says(&[cause]);
    }
}

#[test]
fn an_expectations_share_is_not_diluted_by_other_files() {
    let filter = "classifiers: [is_not_zero], operators: [{filter: {criteria: any_failed}}]";
    for origin in
        ["source: in", "external: in", "source: in, mode: append", &format!("source: in, {filter}")]
    {
        for rule in [
            "values_to_be_between: {column: n, value: [0, 9], threshold: 0.2}",
            "sql: {query: SELECT n FROM t WHERE n < 0, threshold: 0.2}",
        ] {
            let sandbox =
                Sandbox::new(&format!("tables: {{t: {{{origin}, expect: [{{{rule}}}]}}}}"));
            sandbox.write("in/a.csv", numbers(1, 9)).write("in/b.csv", numbers(0, 30));
            sandbox.run("check --fail-on diluted", 0);
            sandbox.write("in/c.csv", numbers(1, 4));
            sandbox.run("run --fail-on diluted", 1).says(&["on c.csv alone it failed (1 of 5"]);
        }
    }
}

#[test]
fn new_rows_are_judged_by_themselves_and_their_keys_meet_all_rows() {
    let project = |scope: &str| {
        format!(
            "tables:
               t:
                 source: in
                 mode: append
                 expect:
                   - primarykey_named: {{column: id, threshold: 0.3{scope}}}
                   - foreignkey: {{column: parent, target_table: t, target_column: id{scope}}}
                   - sql: {{query: SELECT id FROM t WHERE id = 1, threshold: 0.6{scope}}}"
        )
    };
    let counts = |report: Value| {
        let results = report["expectations"].as_array().unwrap().iter();
        results.map(|it| format!("{}/{}", it["rejected"], it["total"])).collect::<Vec<_>>()
    };
    let sandbox = Sandbox::new(&project(""));
    let first: String = [1].into_iter().chain(1..10).map(|id| format!("{id},1\n")).collect();
    sandbox.write("in/1.csv", format!("id,parent\n{first}")).run("run --fail-on diluted", 0);
    sandbox.write("in/2.csv", "id,parent\n5,2\n10,3\n");
    sandbox.run("run --fail-on diluted", 1).says(&["on the new rows alone it failed (1 of 2"]);

    let report = sandbox.project(&project(", scope: new_rows")).json("run", 1);
    assert_eq!(report["expectations"][0]["examples"], json!(["5"]));
    assert_eq!(counts(report), ["1/2", "0/2", "0/2"]);
    sandbox.write("in/2.csv", "id,parent\n11,2\n10,3\n");
    assert_eq!(counts(sandbox.json("run", 0)), ["0/2"; 3]);
    assert_eq!(counts(sandbox.json("run", 0)), ["0/0"; 3]);
}

#[test]
fn unreadable_records_alert_their_owner_and_have_a_threshold() {
    let sandbox = Sandbox::new(
        "tables:
           t:
             source: {path: in, on_bad_record: {to_table: bad, threshold: {percent: 50}}}
             columns: {n: {type: INT64}}",
    );
    let report = sandbox.write("in/a.csv", "n\n1\n2\n3\nx\n").json("run --fail-on diluted", 0);
    assert_eq!(
        (codes(&report), &report["alerts"][0]["owner"]),
        (vec!["bad_records"], &json!("data@example.com"))
    );
    sandbox.write("in/b.csv", "n\ny\n").run("run --fail-on diluted", 1).says(&["in b.csv alone"]);
    sandbox.write("in/b.csv", "n\ny\nz\n").run("run", 1).says(&["3 of 6 records cannot be read"]);
}

#[test]
fn a_change_of_rules_or_columns_is_told_once_and_is_no_plain_warning() {
    let project = |rules: &str| {
        format!(
            "tables: {{t: {{source: in, mode: append, classifiers: [{rules}], operators: [summary]}}}}"
        )
    };
    let sandbox = Sandbox::new(&project("is_positive, is_not_null"));
    sandbox.write("in/1.csv", "n\n1\n").run("run --fail-on rule_changed,schema_changed", 0);
    sandbox.project(&project("is_not_null, is_positive")).run("check --fail-on rule_changed", 0);
    sandbox.project(&project("is_positive")).run("validate --fail-on rule_changed", 1);
    assert_eq!(codes(&sandbox.json("run --fail-on warning", 0)), ["rule_changed"]);
    sandbox.write("in/2.csv", "n,m\n1,2\n");
    sandbox.run("check --fail-on schema_changed", 1).says(&["it has gained `m`"]);
    assert_eq!(codes(&sandbox.json("run --fail-on warning", 0)), ["schema_changed"]);
    assert_eq!(codes(&sandbox.json("run", 0)), [""; 0]);

    let sandbox = Sandbox::new("tables: {t: {source: t.csv}}");
    sandbox.write("t.csv", "n,m\n1,2\n").run("run", 0);
    sandbox
        .write("t.csv", "n\n1.5\n")
        .run("run", 0)
        .says(&["lack `m`", "was Int64, and is Float64"]);
}

#[test]
fn an_ambiguous_number_is_not_guessed_into_passing() {
    let project = |rule: &str| format!("tables: {{t: {{source: in, mode: append, {rule}}}}}");
    let sandbox = Sandbox::new(&project(
        "classifiers: [{is_between: {column_names: [n], max_val: 1000}}], \
         operators: [{filter: {criteria: any_failed, to_table: held}}]",
    ));
    sandbox.write("in/1.csv", "id;n\n1;12,5\n2;n/a\n").run("run", 0);
    sandbox.write("in/2.csv", "id;n\n3;2.500\n4;30\n").run("run", 0);
    assert_eq!(sandbox.rows("SELECT id FROM held"), "2 3");

    sandbox.project(&project("expect: [{values_to_not_be_in_set: {column: n, value: [7500]}}]"));
    sandbox.write("in/3.csv", "id,n\n5,1.5\n").run("run", 0);
    sandbox.write("in/4.csv", "id;n\n6;7.500\n7;3,5\n").run("run", 1).says(&["such as 7.500"]);
}

#[test]
fn a_run_says_when_it_gives_up_rows() {
    let sandbox = Sandbox::new("tables: {t: {source: in, mode: append}}");
    sandbox.write("in/1.csv", numbers(0, 3)).run("run", 0);
    for (table, why) in [("source: in", "was appended to"), ("external: in", "become external")] {
        sandbox.project(&format!("tables: {{t: {{{table}}}}}"));
        sandbox.run("run --fail-on rows_dropped", 1).says(&[why, "its 3 rows"]);
    }
    sandbox.project("tables: {t: {source: in}}").run("run --fail-on warning", 0);
    sandbox.write("in/1.csv", "n\n").run("run --fail-on rows_dropped", 1).says(&["no rows"]);
}
