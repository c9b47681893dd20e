//! Project files, right and wrong.

use crate::sandbox::Sandbox;

#[test]
fn every_error_comes_at_once_with_its_place_and_a_suggestion() {
    let sandbox = Sandbox::new(
        "
tables:
  orders:
    source: orders.csv
    classifiers:
      - is_betwen: {column_names: [amount], min_val: 0}
      - is_between: {column_names: [amount], min_vall: 0, closed_on: bth}
      - has_length: {column_names: [note], min_len: 9, max_len: 3}
    operators: [summary]
    operators: []
  lines:
    source: orders.csv
    classifiers: [{is_positive: {column_names: [amount], tags: [critical]}}]
    operators:
      - fail: {criteria: {any_failed: {tags: [critcal]}}, threshold: {rows: 1}}
  notes:
    external: orders.csv
    columns: {nite: {tags: [PII]}}
  keys:
    external: orders.csv
    expect:
      - primarykey_named: {column: order_no}
  totals:
    sql: >
      SELECT sum(amuont)
      FROM keys
  lost: {sql: SELECT * FROM ordrs}
subscribers:
  out: {table: totals, path: orders.csv}
",
    );
    sandbox.write("orders.csv", "order_id,amount,note\n1,2,a\n");
    insta::assert_snapshot!(sandbox.run("run", 2).all());
    assert!(!sandbox.path(".tablegate").exists());
}

#[test]
fn a_check_that_could_never_act_is_refused() {
    let refused = [
        ("{source: t.csv, classifiers: [{is_positive: [n]}]}", "operator"),
        ("{source: t.csv, operators: [summary]}", "classifier"),
        ("{source: t.csv, sql: SELECT 1}", "one place"),
        ("{description: nothing}", "where the rows"),
        ("{external: t.csv, classifiers: [is_not_null], operators: [enrich]}", "external"),
        ("{source: t.csv, classifiers: [is_not_null], operators: [{summary: {table: t}}]}", "`t`"),
        ("{sql: 'SELECT 1 AS n INTO other'}", "only a query"),
        ("{sql: 'SELECT 1; DROP TABLE t'}", "exactly one query"),
        ("{sql: SELECT 1.5 AS n, columns: {n: {type: INT64}}}", "cast it"),
        ("{source: '${TABLEGATE_UNSET}/t.csv'}", "TABLEGATE_UNSET"),
    ];
    for (table, cause) in refused {
        let sandbox = Sandbox::new(&format!("tables: {{t: {table}}}"));
        sandbox.write("t.csv", "n\n1\n").run("check", 2).says(&[cause, "tablegate.yaml:2"]);
    }
}

#[test]
fn a_no_break_space_is_named() {
    let sandbox = Sandbox::new("");
    sandbox.write("tablegate.yaml", "owner:\u{a0}data@example.com\ntables:\n  t: {sql: SELECT 1}");
    sandbox.run("validate", 2).says(&["line 1 has a no-break space"]);
}

#[test]
fn scalars_mean_what_was_written() {
    let sandbox = Sandbox::new(
        "
tables:
  t:
    source: t.csv
    classifiers:
      - is_in: &codes {column_names: [code], values: [NO, yes, on, 007], prefix: ''}
      - is_not_in: {<<: *codes, values: [NO]}
      - is_between: {column_names: [[2024, exact]], max_val: 0.12345678901234567890, prefix: ''}
    operators: [enrich]
",
    );
    let project = sandbox.read("tablegate.yaml");
    sandbox.write("tablegate.yaml", format!("\u{feff}{}", project.replace('\n', "\r\n")));
    sandbox
        .write("t.csv", "code,2024\nNO,0.12345678901234567890\n007,0.12345678901234567891\n7,0\n")
        .run("run", 0);
    assert_eq!(
        sandbox.rows("SELECT code_is_in, code_is_not_in, exact FROM t"),
        "1,0,1 1,1,0 0,1,1"
    );
}

#[test]
fn a_run_covers_what_is_named_and_lists_what_it_made_stale() {
    let sandbox = Sandbox::new(
        "include: [teams/*.yaml]\ntables: {a: {source: a.csv}, b: {sql: SELECT n FROM a}}",
    );
    sandbox.write(
        "teams/ml.yaml",
        "owner: ml@example.com\ntables: {c: {sql: SELECT n FROM b}, d: {source: d.csv}}",
    );
    sandbox.write("a.csv", "n\n1\n").write("teams/d.csv", "n\n2\n");
    let covered = |arguments: &str| {
        let report = sandbox.json(&format!("run {arguments}"), 0);
        let tables: String =
            report["tables"].as_object().unwrap().keys().map(String::as_str).collect();
        (
            tables,
            report["stale"]
                .as_array()
                .unwrap()
                .iter()
                .flat_map(|it| it.as_str())
                .collect::<String>(),
        )
    };
    sandbox.run("run c", 2).says(&["`b`", "never committed"]);
    assert_eq!(covered("+b"), ("ab".into(), "c".into()));
    assert_eq!(covered("a"), ("a".into(), "bc".into()));
    assert_eq!(covered("b+"), ("bc".into(), String::new()));
    assert_eq!(covered("--module teams/ml.yaml"), ("cd".into(), String::new()));
}

#[test]
fn an_external_table_is_checked_whenever_it_is_read() {
    let sandbox = Sandbox::new(
        "tables: {lake: {external: t.csv, expect: [{unique: {column: n}}]}, t: {sql: SELECT * FROM lake}}",
    );
    sandbox.write("t.csv", "n\n1\n1\n").run("run t", 1);

    let key = "{foreignkey: {column: n, target_table: lake, target_column: n}}";
    let project = sandbox
        .read("tablegate.yaml")
        .replace("SELECT * FROM lake", &format!("SELECT 1 AS n, expect: [{key}]"));
    sandbox.write("tablegate.yaml", project).run("run t", 1).says(&["unique n  failed"]);
}

#[test]
fn a_module_whose_script_checks_a_table_that_was_never_committed_does_not_pass() {
    let sandbox = Sandbox::new("include: [m.yaml]\ntables: {t: {sql: SELECT 1 AS n}}");
    sandbox
        .write("m.yaml", "expectation_files: [c.sql]")
        .write("c.sql", "CALL `p.expect.unique`('p.d', 't', 'n');");
    sandbox.run("run --module m.yaml", 2).says(&["never committed", "c.sql:1"]);
}

#[test]
fn a_list_is_not_taken_for_settings_by_position() {
    let sandbox =
        Sandbox::new("tables: {t: {source: t.csv, operators: [filter: [~, {any_failed: [key]}]]}}");
    sandbox.write("t.csv", "a\n1\n").run("validate", 2).says(&["a map of settings"]);
}
