//! Tables that grow, and runs that are repeated.

use serde_json::Value;

use crate::sandbox::Sandbox;

/// Runs twice, and asserts that the second run finds nothing new.
#[track_caller]
fn run_and_retry(sandbox: &Sandbox) -> Value {
    let report = sandbox.json("run", 0);
    assert_eq!(sandbox.json("run", 0)["version"], Value::Null);
    report
}

const SHOPS: &str = "
tables:
  sales:
    source: {path: in/*/*.csv, on_bad_file: {to_table: bad_files}, on_changed_file: replace, with_origin: true}
    mode: append
    classifiers: [{is_positive: [qty]}]
    operators:
      - filter: {criteria: any_failed, to_table: held}
      - fail: {criteria: any_failed, threshold: {rows: 2}}
      - summary
    expect: [{primarykey_named: {column: [day, shop, line]}}]
  doubled: {sql: 'SELECT day, 2 * qty AS qty FROM sales', mode: append, incremental: sales}
  daily: {sql: 'SELECT day, sum(qty) AS qty FROM sales GROUP BY day', mode: append, replace_by: [day]}
  total: {sql: SELECT sum(qty) AS qty FROM daily}
";

#[test]
fn daily_files_of_many_shops_with_one_broken_and_one_corrected_late() {
    let (sandbox, shops) = (Sandbox::new(SHOPS), 30);
    let export = |day: u32, shop: u32, qty: i32| {
        let rows = format!("day,shop,line,qty\n{day},{shop},1,{qty}\n{day},{shop},2,-1\n");
        sandbox.write(&format!("in/{day}/{shop}.csv"), rows);
    };
    let sums = || {
        sandbox.rows("SELECT (SELECT sum(qty) FROM sales), (SELECT sum(qty) FROM doubled) d, (SELECT qty FROM total) t, (SELECT count(*) FROM held) h")
    };
    for day in 1..=3 {
        (0..shops).for_each(|shop| export(day, shop, 1));
        match day {
            2 => drop(sandbox.write("in/2/7.csv", "day,shop,line,qty\n2,7,1,\"cut off")),
            3 => export(3, 9, -5),
            _ => {}
        }
        run_and_retry(&sandbox);
    }
    assert_eq!(sandbox.rows("SELECT file FROM bad_files"), "2/7.csv 3/9.csv");
    assert_eq!(sums(), "88,176,88,88");

    export(2, 7, 10);
    export(3, 9, 100);
    sandbox.run("vacuum --retain 0s", 0);
    assert_eq!(run_and_retry(&sandbox)["tables"]["doubled"]["rows_in"], 2);
    assert_eq!(
        (sums(), sandbox.rows("SELECT count(*) FROM bad_files")),
        ("198,396,198,90".into(), "0".into())
    );

    sandbox.write("in/1/4.csv", "day,shop,line,qty\n1,4,1,1000\n");
    sandbox.run("check", 0);
    run_and_retry(&sandbox);
    assert_eq!(sums(), "1197,2394,1197,89");
    assert_eq!(sandbox.rows("SELECT _line, qty FROM sales WHERE _file = '1/4.csv'"), "2,1000");
    assert_eq!(
        sandbox.rows("SELECT count(*), count(DISTINCT _run_id) FROM sales_dq_summary"),
        "5,5"
    );
}

#[test]
fn a_changed_file_fails_the_run_or_is_ignored_even_with_its_size_and_time_kept() {
    let sandbox = Sandbox::new("tables: {t: {source: in, mode: append}}");
    sandbox.write("in/a.csv", "n\n1\n").run("run", 0);
    let time = sandbox.path("in/a.csv").metadata().unwrap().modified().unwrap();
    sandbox.write("in/a.csv", "n\n2\n");
    std::fs::File::open(sandbox.path("in/a.csv")).unwrap().set_modified(time).unwrap();
    sandbox.run("run", 3).says(&["a.csv has changed", "on_changed_file"]);

    sandbox.project("tables: {t: {source: {path: in, on_changed_file: ignore}, mode: append}}");
    sandbox.write("in/b.csv", "n\n3\n").run("run", 0);
    std::fs::remove_file(sandbox.path("in/a.csv")).unwrap();
    assert_eq!(
        (sandbox.json("run", 0)["version"].clone(), sandbox.rows("SELECT n FROM t")),
        (Value::Null, "1 3".into())
    );
}

#[test]
fn committed_types_hold_a_new_column_is_null_in_older_rows_and_a_lost_one_fails() {
    let project = |more: &str| {
        format!(
            "tables: {{t: {{source: in, mode: append, classifiers: [{{is_not_null: [code]}}], operators: [summary]{more}}}}}"
        )
    };
    let sandbox = Sandbox::new(&project(""));
    sandbox.write("in/1.csv", "code,qty\n007,1\n").run("run", 0);
    sandbox.write("in/2.csv", "note,QTY,code\nx,2,8\n").run("run", 0);
    assert_eq!(sandbox.rows("SELECT * FROM t"), "007,1, 8,2,x");

    sandbox.write("in/3.csv", "code,qty,note\n9,many,y\n").run("run", 3).says(&["3.csv:2", "qty"]);
    sandbox.write("in/3.csv", "qty,note\n3,y\n").run("run", 3).says(&[
        "3.csv",
        "`code`",
        "on_schema_change",
    ]);
    let report = sandbox.project(&project(", on_schema_change: allow")).json("run", 0);
    assert_eq!(report["tables"]["t"]["verdicts"]["@td.dq.code_is_not_null"]["failed"], 1);
    assert_eq!(sandbox.rows("SELECT * FROM t"), "007,1, 8,2,x ,3,y");
}

#[test]
fn replace_by_swaps_rows_in_the_table_and_in_its_quarantine() {
    let sandbox = Sandbox::new(
        "tables:
           day: {source: day.csv}
           t:
             sql: SELECT * FROM day
             mode: append
             replace_by: [k]
             classifiers: [{is_positive: [n]}]
             operators: [{filter: {criteria: any_failed, to_table: held}}]",
    );
    let after = |rows: &str| {
        run_and_retry(sandbox.write("day.csv", format!("k,n\n{rows}")));
        [sandbox.rows("SELECT k, n FROM t"), sandbox.rows("SELECT k, n FROM held")]
    };
    assert_eq!(after("a,1\nb,2\nb,-3\n,4\n"), ["a,1 b,2 ,4", "b,-3"]);
    assert_eq!(after("b,5\n,6\nc,-7\n"), ["a,1 b,5 ,6", "c,-7"]);
}

#[test]
fn an_append_that_would_repeat_rows_is_refused() {
    for (table, cause) in [
        ("{sql: SELECT * FROM raw, mode: append}", "incremental"),
        ("{sql: SELECT * FROM raw, mode: append, incremental: raw}", "replaced at each run"),
        ("{sql: SELECT 1, mode: append, incremental: raw}", "does not read"),
        ("{sql: SELECT * FROM raw, replace_by: [n]}", "only with `mode: append`"),
        ("{sql: SELECT * FROM raw, mode: append, replace_by: [m]}", "no column `m`"),
        ("{external: t.csv, mode: append}", "external"),
    ] {
        let sandbox = Sandbox::new(&format!("tables: {{raw: {{source: t.csv}}, t: {table}}}"));
        sandbox.write("t.csv", "n\n1\n").run("run", 2).says(&[cause]);
    }
}

#[test]
fn an_operator_may_keep_a_history_of_a_replaced_table() {
    let sandbox = Sandbox::new(
        "tables: {t: {source: t.csv, classifiers: [is_positive], operators: [{summary: {mode: append}}]}}",
    );
    sandbox.write("t.csv", "n\n1\n").run("run", 0);
    sandbox.write("t.csv", "n\n-1\n-2\n").run("run", 0);
    assert_eq!(
        sandbox.rows(
            "SELECT failed, version FROM t_dq_summary JOIN gate.runs ON run_id = _run_id ORDER BY 2"
        ),
        "0,1 2,2"
    );
}

#[test]
fn a_replay_moves_rows_that_now_pass_once_and_they_stay_their_files() {
    let project = |most: u32| {
        format!(
            "tables:
               t:
                 source: {{path: in, on_changed_file: replace}}
                 mode: append
                 classifiers:
                   - is_between: {{column_names: [n], max_val: {most}, tags: [one]}}
                   - is_between: {{column_names: [[n, again]], max_val: {most}, tags: [two]}}
                 operators:
                   - filter: {{criteria: any_failed, tags: [one], to_table: held, include_quality_columns: all}}
                   - filter: {{criteria: any_failed, tags: [two], to_table: held_too}}
                   - fail: {{criteria: any_failed, threshold: {{percent: 90}}}}
                 expect: [{{values_to_not_be_in_set: {{column: n, value: [99]}}}}]
               copy: {{sql: SELECT n FROM t, mode: append, incremental: t}}"
        )
    };
    let sandbox = Sandbox::new(&project(5));
    let rows = || {
        ["t", "held", "held_too", "copy"]
            .map(|table| sandbox.rows(&format!("SELECT n FROM {table}")))
    };
    sandbox.write("in/a.csv", "n\n1\n7\n7\n99\n").write("in/b.csv", "n\n8\n2\n").run("run", 0);
    assert_eq!(sandbox.json("replay t", 0)["version"], Value::Null);

    sandbox.project(&project(100)).run("replay t", 1);
    sandbox
        .project(&project(5).replace("column_names: [n]", "column_names: [m]"))
        .run("replay t", 2)
        .says(&["`m`"]);
    let report = sandbox.project(&project(10)).write("in/c.csv", "n\n3\n").json("replay t", 0);
    assert_eq!([&report["tables"]["t"]["rows_in"], &report["tables"]["t"]["rows_out"]], [4, 3]);
    assert_eq!(sandbox.json("replay t", 0)["version"], Value::Null);
    run_and_retry(&sandbox);
    assert_eq!(rows(), ["1 2 7 7 8 3", "99", "99", "1 2 7 7 8 3"]);

    run_and_retry(sandbox.write("in/a.csv", "n\n4\n"));
    assert_eq!(rows(), ["2 8 3 4", "", "", "2 8 3 4"]);
    sandbox.run("replay copy", 2).says(&["no committed quarantine"]);
}

#[test]
fn a_restore_rewinds_which_files_were_taken() {
    let sandbox = Sandbox::new(
        "tables: {t: {source: in, mode: append}, u: {sql: SELECT n FROM t, mode: append, incremental: t}}",
    );
    sandbox.write("in/1.csv", "n\n1\n").run("run", 0);
    sandbox.write("in/2.csv", "n\n2\n").run("run", 0);
    sandbox.run("restore 1", 0);
    assert_eq!(sandbox.rows("SELECT n FROM u"), "1");
    run_and_retry(&sandbox);
    assert_eq!(sandbox.rows("SELECT n FROM u"), "1 2");
}

#[test]
fn unreadable_records_are_appended_once_and_their_text_inherits_tags() {
    let sandbox = Sandbox::new(
        "tables: {t: {source: {path: in, on_bad_record: {to_table: bad}}, mode: append, columns: {mail: {tags: [PII]}}}}",
    );
    run_and_retry(sandbox.write("in/1.csv", "n,mail\n1,a\n2,b,c\n"));
    run_and_retry(sandbox.write("in/2.csv", "n,mail\nmany,d\n3,e\n"));
    assert_eq!(sandbox.rows("SELECT file, line, column_name FROM bad"), "1.csv,3, 2.csv,2,n");
    assert_eq!(sandbox.json("show bad.text", 0)["tags"], serde_json::json!(["PII"]));
}

#[test]
fn a_refused_file_has_no_say_in_the_columns() {
    let project = |mode: &str| {
        format!(
            "tables:
               t:
                 source: {{path: in, on_bad_file: {{to_table: bad}}}}
                 mode: {mode}
                 classifiers: [{{is_not_null: [id]}}]
                 operators: [{{fail: {{criteria: any_failed, threshold: {{rows: 1}}}}}}]"
        )
    };
    let sandbox = Sandbox::new(&project("replace"));
    sandbox
        .write("in/bad.csv", "id,qty,junk\n,oops,x\n")
        .run("run", 1)
        .says(&["none of its files passed"]);
    sandbox.project(&project("append")).run("run", 0);
    for id in 1..=2 {
        sandbox.write(&format!("in/{id}.csv"), format!("id,qty\n{id},5\n")).run("run", 0);
    }
    assert_eq!(sandbox.rows("SELECT *, arrow_typeof(qty) FROM t"), "1,5,Int64 2,5,Int64");
}

#[test]
fn appended_rows_keep_their_tags_when_the_query_that_gave_them_changes() {
    let project = |column: &str| {
        format!(
            "tables:
               users: {{source: in, mode: append, columns: {{mail: {{tags: [PII]}}}}}}
               a: {{sql: 'SELECT id, {column} AS x FROM users'}}
               b: {{sql: SELECT * FROM a, mode: append, replace_by: [x]}}
               c: {{sql: SELECT * FROM b, mode: append, incremental: b}}"
        )
    };
    let sandbox = Sandbox::new(&project("mail"));
    run_and_retry(sandbox.write("in/1.csv", "id,mail\n1,a@example.org\n"));
    run_and_retry(sandbox.project(&project("id::TEXT")));
    assert_eq!(sandbox.rows("SELECT x FROM c"), "a@example.org 1");
    let tags =
        ["a.x", "b.x"].map(|name| sandbox.json(&format!("show {name}"), 0)["tags"].to_string());
    assert_eq!(tags, ["[]", r#"["PII"]"#]);
}

#[test]
fn one_files_odd_cell_on_the_first_day_does_not_switch_a_rule_off() {
    let sandbox = Sandbox::new(
        "tables:
           t:
             source: {path: in, on_bad_file: {to_table: bad}}
             mode: append
             classifiers: [{is_positive: [n]}]
             operators: [{filter: {criteria: any_failed}}]",
    );
    for (file, row) in ["5,10115", "abc,1", "-2.5,2", ",3", "1,00501"].into_iter().enumerate() {
        sandbox.write(&format!("in/{file}.csv"), format!("n,zip\n{row}\n"));
    }
    run_and_retry(&sandbox);
    assert_eq!(
        [sandbox.rows("SELECT * FROM t"), sandbox.rows("SELECT file FROM bad")],
        ["5.0,10115 1.0,00501", "1.csv"]
    );
}

#[test]
fn a_wider_glob_does_not_take_a_file_twice() {
    let sandbox = Sandbox::new("tables: {t: {source: in/a/*.csv, mode: append}}");
    run_and_retry(sandbox.write("in/a/1.csv", "n\n1\n").write("in/b/1.csv", "n\n2\n"));
    run_and_retry(sandbox.project("tables: {t: {source: in/*/*.csv, mode: append}}"));
    assert_eq!(sandbox.rows("SELECT n FROM t"), "1 2");
}
