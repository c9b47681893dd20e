//! Rules on columns that are text, though their cells are numbers, dates or booleans.

use crate::sandbox::Sandbox;

/// A table `t` of the files in `in`, whose rows that break `rule` go to `held`.
fn filtered(rule: &str, more: &str) -> String {
    format!(
        "tables:\n  t:\n    source: in\n    classifiers: [{rule}]\n    \
         operators: [{{filter: {{criteria: any_failed, to_table: held}}}}]\n    {more}\n"
    )
}

/// The ids that a rule holds back from some files.
#[track_caller]
fn held(rule: &str, files: &[(&str, &str)]) -> String {
    let sandbox = Sandbox::new(&filtered(rule, ""));
    for (name, content) in files {
        sandbox.write(&format!("in/{name}"), content);
    }
    sandbox.run("run --fail-on unchecked", 0);
    sandbox.rows("SELECT id FROM held")
}

const SMALL: &str = "{is_between: {column_names: [x], min_val: 1, max_val: 10}}";
const LATE: &str = "{is_between: {column_names: [x], min_val: 2025-03-20}}";

#[test]
fn one_word_switches_no_kind_of_rule_off() {
    let numbers = "id,x\n1,5\n2,-7\n3,oops\n4,10.5\n";
    let dates = "id,x\n1,2025-03-25\n2,2025-03-04\n3,tbd\n";
    for (rule, file, expected) in [
        ("{is_positive: [x]}", numbers, "2 3"),
        ("is_positive", numbers, "2 3"),
        ("{is_between: {min_val: -5}}", "id,x\n1,５\n2,(7.5)\n3,6-\n4,(4)\n", "2 3"),
        ("{is_between: {column_names: [x], min_val: '1', max_val: '9'}}", numbers, "2 3 4"),
        ("{is_not_in: {values: [-7]}}", numbers, "2 3"),
        ("{satisfies: {name: ok, condition: x > 6}}", numbers, "1 2 3"),
        ("{is_not_null_nor_nan: [x]}", "id,x\n1,5\n2,nan\n3,oops\n4,\"\"\n", "2 4"),
        ("{is_between: {min_val: 2025-03-20}}", dates, "2 3"),
        ("{satisfies: {name: ok, condition: \"x > '2025-03-20'\"}}", dates, "2 3"),
        ("{is_true: [x]}", "id,x\n1,TRUE\n2,false\n3,maybe\n", "2 3"),
        (
            "{is_between: {column_names: [x], max_val: '17:00'}}",
            "id,x\n1,9:30\n2,17:30\n3,-\n",
            "2 3",
        ),
    ] {
        assert_eq!(held(rule, &[("a.csv", file)]), expected, "{rule}");
    }
    let records = r#"[{"id":1,"x":5},{"id":2,"x":-7},{"id":3,"x":"oops"},{"id":4,"x":"8"}]"#;
    assert_eq!(held("is_positive", &[("a.json", records)]), "2 3");
}

#[test]
fn each_file_is_read_in_its_own_notation() {
    let commas = ("a.csv", "id;x\n1;1,250\n2;2,5\n3;1.250\n4;oops\n");
    let points = ("b.csv", "id,x\n5,1.250\n6,2.5\n7,\"1,250\"\n");
    assert_eq!(held(SMALL, &[commas, points]), "3 4 7");
    let days = ("a.csv", "id,x\n1,25/03/2025\n2,03/04/2025\n3,tbd\n");
    let months = ("b.csv", "id,x\n4,03/25/2025\n5,03/04/2025\n");
    assert_eq!(held(LATE, &[days, months]), "3 5");
}

#[test]
#[cfg(feature = "cluster")]
#[ignore = "starts a cluster"]
fn a_cluster_reads_each_file_in_its_own_notation() {
    let sandbox = Sandbox::new(&filtered(SMALL, ""));
    sandbox.write("in/a.csv", "id;x\n1;1,250\n2;2,5\n3;1.250\n4;oops\n");
    sandbox.write("in/b.csv", "id,x\n5,1.250\n6,2.5\n7,\"1,250\"\n");
    crate::cluster::Servers::start(1).agrees(&sandbox, "run --fail-on unchecked", 0);
    assert_eq!(sandbox.rows("SELECT id FROM held"), "3 4 7");
}

#[test]
fn a_word_beyond_the_sample_is_found() {
    let rows: String = (3..300_000).map(|id| format!("{id},1000\n")).collect();
    let file = format!("id,x\n1,-7\n{rows}2,oops\n");
    assert_eq!(held("is_positive", &[("a.csv", &file)]), "1 2");
}

#[test]
fn codes_and_declared_text_are_left_alone() {
    assert_eq!(held("is_positive", &[("a.csv", "id,x\n1,-5\n2,6\n3,C7\n")]), "");
    assert_eq!(held("{is_positive: [x]}", &[("a.csv", "id,x\n1,-5\n2,6\n3,C7\n")]), "1 3");
    let sandbox = Sandbox::new(&filtered("{is_positive: [x]}", "columns: {x: {type: STRING}}"));
    sandbox.write("in/a.csv", "id,x\n1,5\n2,oops\n");
    sandbox.run("check --fail-on doubtful_input", 0).says(&["did not judge `x`"]);
    sandbox.project(&filtered("{is_positive: {column_names: [x], on_wrong_type: fail}}", ""));
    sandbox.run("check", 1).says(&["the column is text"]);
}

#[test]
fn an_appended_column_is_judged_on_every_night_and_in_a_replay() {
    let project =
        |least| filtered(&format!("{{is_between: {{min_val: {least}}}}}"), "mode: append");
    let sandbox = Sandbox::new(&project("0"));
    let nights = ["a;1,5\nb;n/a\nc;-2,5", "d;3\ne;-1,25", "f;closed\ng;closed", "h;4 kg\ni;-9"];
    for (night, rows) in nights.iter().enumerate() {
        sandbox.write(&format!("in/{night}.csv"), format!("id;x\n{rows}\n"));
        sandbox.run("run --fail-on unchecked", 0);
    }
    assert_eq!(sandbox.rows("SELECT id, x FROM t"), "a,\"1,5\" d,3");
    sandbox.project(&project("-2")).run("replay t", 0);
    assert_eq!(sandbox.rows("SELECT id FROM t"), "a d e");
}

#[test]
fn a_column_that_starts_empty_is_judged_once_it_has_values() {
    let sandbox = Sandbox::new(&filtered("is_positive", "mode: append"));
    sandbox.write("in/1.csv", "id,x\n1,\n").run("run", 0);
    sandbox.write("in/2.csv", "id,x\n2,4\n3,-4\n").run("run --fail-on warning", 0);
    assert_eq!(sandbox.rows("SELECT id FROM held"), "3");
}

#[test]
fn queries_and_expectations_read_the_same_values() {
    let sandbox = Sandbox::new(
        "
tables:
  raw:
    source: a.csv
    expect:
      - values_to_be_between: {column: x, value: [1, 2], criticality: warning}
      - values_to_be_between: {column: day, value: [2025-03-20, 2025-04-30], criticality: warning}
  t:
    sql: SELECT id, x FROM raw
    classifiers: [{is_positive: [x]}]
    operators: [{filter: {criteria: any_failed, to_table: held}}]
",
    );
    sandbox.write("a.csv", "id;x;day\n1;1,5;25.03.2025\n2;-1,5;01.04.2025\n3;oops;01.03.2025\n");
    let report = sandbox.json("run", 0);
    assert_eq!([0, 1].map(|at| report["expectations"][at]["rejected"].clone()), [2, 1]);
    assert_eq!(sandbox.rows("SELECT id FROM held"), "2 3");
}

#[test]
fn only_a_cell_that_is_let_through_is_unchecked() {
    let project = |operator: &str| {
        let rules = "[{is_positive: [x]}, {scale_categorizer: {column_names: [y], scale: {identity: {min_val: 0, max_val: 9}}}}]";
        format!("tables:\n  t: {{source: a.csv, classifiers: {rules}, operators: [{operator}]}}")
    };
    for (operator, status, expected) in [
        ("summary", 0, &["is_positive x", "scale_categorizer y"][..]),
        (
            "{filter: {criteria: {any_failed: {none_is_ok: true}}}}",
            0,
            &["is_positive x", "scale_categorizer y"],
        ),
        (
            "{fail: {criteria: any_failed, threshold: {rows: 9}}}",
            0,
            &["is_positive x", "scale_categorizer y"],
        ),
        ("{filter: {criteria: any_failed}}", 0, &[]),
        ("{fail: {criteria: any_failed, threshold: {rows: 1}}}", 1, &[]),
    ] {
        let sandbox = Sandbox::new(&project(operator));
        let report = sandbox.write("a.csv", "x,y\n1,1\n,2\noops,oops\n").json("check", status);
        let warnings = report["warnings"].as_array().unwrap().iter();
        let rules: Vec<_> = warnings
            .filter(|it| it["code"] == "unchecked")
            .map(|it| it["rule"].as_str().unwrap())
            .collect();
        assert_eq!(rules, expected, "{operator}");
    }
}

#[test]
fn dates_with_one_reading_are_dates_under_a_rule_or_a_type() {
    for [early, late] in [
        ["04/03/2025", "25/03/2025"],
        ["3/4/2025", "3/25/2025"],
        ["2025/03/04", "2025/03/25"],
        ["4 Mar 2025", "25-Mar-2025"],
        ["March 4, 2025", "March 25, 2025"],
    ] {
        let csv = format!("id,x\n1,\"{early}\"\n2,\"{late}\"\n");
        let json = format!(r#"[{{"id":1,"x":"{early}"}},{{"id":2,"x":"{late}"}}]"#);
        for (name, file) in [("in/a.csv", &csv), ("in/a.json", &json)] {
            for more in ["", "columns: {x: {type: DATE}}"] {
                let sandbox = Sandbox::new(&filtered(LATE, more));
                sandbox.write(name, file).run("run --fail-on warning", 0);
                assert_eq!(sandbox.rows("SELECT id, x FROM t"), "2,2025-03-25", "{file}");
            }
        }
    }
}

#[test]
fn dates_with_two_readings_ask_for_a_format() {
    let sandbox = Sandbox::new(&filtered(LATE, ""));
    sandbox.write("in/a.csv", "id,x\n1,04/03/2025\n2,05/03/2025\n");
    sandbox.run("check --fail-on doubtful_input", 1).says(&["date_format"]);
    sandbox.project(&filtered(LATE, "columns: {x: {type: DATE}}"));
    sandbox.run("check", 3).says(&["date_format"]);
}

#[test]
fn dates_that_were_published_as_text_stay_text() {
    let sandbox = Sandbox::new("tables: {t: {source: in}}");
    sandbox.write("in/a.csv", "id,x\n1,04/03/2025\n2,25/03/2025\n").run("run", 0);
    sandbox.project(&filtered(LATE, "")).run("run", 0);
    assert_eq!(sandbox.rows("SELECT x FROM t"), "25/03/2025");
}

#[test]
fn declared_types_take_the_usual_spellings_of_their_values() {
    let sandbox =
        Sandbox::new("tables: {t: {source: a.csv, columns: {b: {type: BOOL}, n: {type: INT64}}}}");
    sandbox.write("a.csv", "b,n\nt,1.0\nF,-20.00\ntrue,3\nf,\n").run("run", 0);
    assert_eq!(sandbox.rows("SELECT * FROM t"), "true,1 false,-20 true,3 false,");
    for cells in ["t,1.5", "t,1.000", "maybe,1"] {
        sandbox.write("a.csv", format!("b,n\n{cells}\n")).run("run", 3);
    }
}

#[test]
fn json_integers_past_int64_ask_for_numeric() {
    let sandbox = Sandbox::new("tables: {t: {source: a.jsonl}}");
    sandbox.write("a.jsonl", "{\"n\":1}\n{\"n\":18446744073709551615}\n");
    sandbox.run("run --fail-on doubtful_input", 1).says(&["NUMERIC(38, 0)"]);
    sandbox.project("tables: {t: {source: a.jsonl, columns: {n: {type: 'NUMERIC(38, 0)'}}}}");
    sandbox.run("run --fail-on warning", 0);
    assert_eq!(sandbox.rows("SELECT sum(n) FROM t"), "18446744073709551616");
}

#[test]
fn verdict_columns_for_rows_that_go_nowhere_are_refused() {
    let sandbox = Sandbox::new(
        "tables: {t: {source: a.csv, classifiers: [is_positive], operators: [{filter: {criteria: any_failed, include_quality_columns: all}}]}}",
    );
    sandbox.write("a.csv", "x\n-1\n").run("run", 2).says(&["to_table"]);
}
