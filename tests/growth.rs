//! Appended tables over many runs: types that widen, aggregates that follow, and what a run reads.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::sandbox::{Sandbox, samples};

const APPENDED: &str = "tables: {t: {source: in, mode: append}}";

fn passes(sandbox: &Sandbox) -> bool {
    sandbox.command(["run"]).output().unwrap().status.success()
}

#[test]
fn one_file_a_run_gives_the_table_that_one_run_gives() {
    let families: &[&[&str]] = &[
        &["null", "1", "-20", "2.5"],
        &["null", "true", "false"],
        &["null", "\"2025-03-01\"", "\"2025-03-01T10:00:00\""],
        &["null", "\"a\"", "7"],
        &["null", "[]", "[1]", "[2.5,null]"],
        &["null", "{\"a\":null}", "{\"a\":1}", "{\"b\":[]}", "{\"a\":0.5,\"b\":[{\"c\":true}]}"],
    ];
    let files = select(families).prop_flat_map(|cells| vec(vec(select(cells), 1..3), 2..5));
    let mut compared = 0;
    for (case, files) in samples(files, 36).into_iter().enumerate() {
        let is_flat = files.iter().flatten().all(|cell| !cell.starts_with(['[', '{']));
        let (nightly, at_once) = (Sandbox::new(APPENDED), Sandbox::new(APPENDED));
        let all_pass = files.iter().enumerate().all(|(at, cells)| {
            let (name, text): (_, String) = match is_flat && case % 2 == 0 {
                true => (
                    "csv",
                    "id,v\n".to_owned()
                        + &String::from_iter(
                            cells.iter().map(|it| format!("{at},{}\n", it.replace("null", ""))),
                        ),
                ),
                false => (
                    "jsonl",
                    cells.iter().map(|it| format!("{{\"id\":{at},\"v\":{it}}}\n")).collect(),
                ),
            };
            at_once.write(&format!("in/{at}.{name}"), &text);
            passes(nightly.write(&format!("in/{at}.{name}"), &text))
        });
        if all_pass {
            at_once.run("run", 0);
            let query = "SELECT id, v, arrow_typeof(v) FROM t";
            assert_eq!(nightly.rows(query), at_once.rows(query), "{files:?}");
            compared += 1;
        }
    }
    assert!(compared >= 27, "only {compared} histories passed");
}

#[test]
fn an_incremental_aggregate_equals_the_full_query_after_any_history() {
    let query = "SELECT day % 4 AS d, shop, count(*) AS rows, sum(n) AS n FROM t WHERE n <> 2 GROUP BY 1, 2";
    let project = |least: i32| {
        format!(
            "tables:
  t:
    source: {{path: in, on_changed_file: replace}}
    mode: append
    columns: {{shop: {{type: STRING}}}}
    classifiers: [is_between: {{column_names: [n], min_val: {least}}}]
    operators: [filter: {{criteria: any_failed, to_table: held}}]
  daily: {{sql: '{query}', mode: append, incremental: t, replace_by: [d, shop]}}"
        )
    };
    let row = (0..6, select(&["a", "b", ""][..]), -2..5);
    for history in samples(vec((0..4, vec(row, 1..4), 0..6), 6..8), 5) {
        let sandbox = Sandbox::new(&project(0));
        for (file, rows, what) in &history {
            let rows = rows.iter().map(|(day, shop, n)| format!("{day},{shop},{n}\n"));
            sandbox.write(
                &format!("in/{file}.csv"),
                format!("day,shop,n\n{}", String::from_iter(rows)),
            );
            if *what < 2 {
                sandbox.run("run t", 0);
            }
            if *what == 0 {
                sandbox.project(&project(-1)).run("replay t", 0);
            }
            sandbox.project(&project(0)).run("run", 0);
            let full = sandbox.rows(&format!("{query} ORDER BY 1, 2"));
            assert_eq!(sandbox.rows("SELECT * FROM daily ORDER BY 1, 2"), full, "{history:?}");
        }
    }
}

#[test]
fn an_aggregate_computes_only_the_days_that_changed_until_its_query_does() {
    let project = |total: &str| {
        format!("tables:
  t: {{source: in, mode: append}}
  daily: {{sql: 'SELECT day, {total} AS n FROM t GROUP BY day', mode: append, incremental: t, replace_by: [day]}}")
    };
    let sandbox = Sandbox::new(&project("sum(n)"));
    sandbox.write("in/1.csv", "day,n\n1,1\n2,2\n3,3\n").run("run", 0);
    let computed = |command| sandbox.json(command, 0)["tables"]["daily"]["rows_in"].clone();
    sandbox.write("in/2.csv", "day,n\n2,5\n");
    assert_eq!(computed("run"), 1);
    assert_eq!(computed("run"), 0);
    assert_eq!(computed("run --full-refresh daily"), 3);
    sandbox.project(&project("max(n)"));
    assert_eq!(computed("run"), 3);
    assert_eq!(sandbox.rows("SELECT n FROM daily ORDER BY day"), "1 5 3");
    sandbox.run("run --full-refresh t", 2).says(&["not made by a query"]);
}

#[test]
fn a_query_that_mixes_its_keys_cannot_be_incremental() {
    for (query, why) in [
        ("SELECT max(day) AS day FROM t", "does not group by every key"),
        ("SELECT day, sum(n) OVER (ORDER BY day) AS n FROM t", "a window"),
        ("SELECT day FROM t GROUP BY day LIMIT 1", "a limit"),
        ("SELECT a.day FROM t a JOIN t b ON a.day = b.n", "exactly one table"),
        ("SELECT day, n - (SELECT avg(n) FROM t) AS n FROM t", "a subquery"),
        ("SELECT day, current_date AS seen FROM t", "changes from run to run"),
    ] {
        let sandbox = Sandbox::new(&format!(
            "tables:\n  t: {{source: in, mode: append}}\n  d: {{sql: '{query}', mode: append, incremental: t, replace_by: [day]}}"
        ));
        sandbox.write("in/1.csv", "day,n\n1,1\n").run("validate", 2).says(&[why]);
    }
}

#[test]
fn quarantines_and_incremental_tables_widen_with_their_table() {
    let sandbox = Sandbox::new(
        "tables:
  t:
    source: in
    mode: append
    classifiers: [is_positive: [n]]
    operators: [filter: {criteria: any_failed, to_table: held}]
  copy: {sql: SELECT * FROM t, mode: append, incremental: t}",
    );
    sandbox.write("in/1.csv", "n,late,code\n1,,\n-1,,x\n").run("run", 0);
    sandbox
        .write("in/2.csv", "n,late,code\n1.5,7,8\n-1.5,9,9\n")
        .run("run", 0)
        .says(&["schema_changed"]);
    for (table, sum) in [("t", "2.5"), ("held", "-2.5"), ("copy", "2.5")] {
        let query = format!("SELECT sum(n), arrow_typeof(max(late)), max(code) < 'y' FROM {table}");
        assert_eq!(sandbox.rows(&query), format!("{sum},Int64,true"));
    }
    sandbox.run("vacuum --retain 0s", 0);
    assert_eq!(sandbox.rows("SELECT n, late FROM t"), "1.0, 1.5,7");
}

#[test]
fn a_type_never_widens_past_a_committed_value() {
    let sandbox = Sandbox::new(APPENDED);
    sandbox.write("in/1.csv", "n\n9007199254740993\n").run("run", 0);
    sandbox.write("in/2.csv", "n\n0.5\n").run("run", 3).says(&["2.csv"]);
    let declared = |name| {
        format!("tables: {{t: {{source: in, mode: append, columns: {{n: {{type: '{name}'}}}}}}}}")
    };
    sandbox.project(&declared("FLOAT64")).run("run", 2).says(&["holds its committed values"]);
    sandbox.project(&declared("NUMERIC(20, 1)")).run("run", 0);
    assert_eq!(sandbox.rows("SELECT n FROM t"), "9007199254740993.0 0.5");
}

#[test]
fn a_replayed_update_takes_the_place_of_the_row_that_was_kept() {
    let project = |least: i32| {
        format!(
            "tables:
  s: {{source: s.csv}}
  t:
    sql: SELECT * FROM s
    mode: append
    replace_by: [k]
    on_rejected: keep_old
    classifiers: [is_unique: [k], is_between: {{column_names: [v], min_val: {least}}}]
    operators: [filter: {{criteria: any_failed, to_table: held}}]"
        )
    };
    let sandbox = Sandbox::new(&project(0));
    for rows in ["1,5\n2,6\n3,7", "1,-1\n2,-9\n3,-1", "3,8"] {
        sandbox.write("s.csv", format!("k,v\n{rows}\n")).run("run", 0);
    }
    assert_eq!(sandbox.rows("SELECT k, v FROM t ORDER BY k"), "1,5 2,6 3,8");
    sandbox.project(&project(-1)).run("replay t", 0);
    assert_eq!(sandbox.rows("SELECT k, v FROM t ORDER BY k"), "1,-1 2,6 3,8");
    sandbox.project(&project(-9)).run("replay t", 0);
    assert_eq!(sandbox.rows("SELECT k, v FROM t ORDER BY k"), "1,-1 2,-9 3,8");
}

#[test]
fn replace_by_has_one_zero() {
    let sandbox = Sandbox::new(
        "tables:\n  s: {source: s.csv}\n  t: {sql: SELECT * FROM s, mode: append, replace_by: [k]}",
    );
    sandbox.write("s.csv", "k,v\n0.0,1\n").run("run", 0);
    sandbox.write("s.csv", "k,v\n-0.0,2\n").run("run", 0);
    assert_eq!(sandbox.rows("SELECT v FROM t"), "2");
}

const UNIQUE: &str = "tables:
  t:
    source: in
    mode: append
    classifiers: [is_unique: [id]]
    operators: [fail: {criteria: any_failed, threshold: {rows: 1}}]";

#[test]
fn a_file_whose_keys_cannot_match_is_not_opened() {
    for prefix in ["", "key"] {
        let sandbox = Sandbox::new(UNIQUE);
        sandbox.write("in/1.csv", format!("id\n{prefix}1\n{prefix}3\n")).run("run", 0);
        sandbox.write("in/2.csv", format!("id\n{prefix}3\n")).run("check", 1);
        sandbox.files(".tablegate/data").iter().for_each(|file| std::fs::write(file, "").unwrap());
        sandbox.write("in/2.csv", format!("id\n{prefix}4\n")).run("check", 0);
        sandbox.write("in/2.csv", format!("id\n{prefix}2\n")).run("check", 3);
    }
}

#[test]
fn a_file_is_refused_for_its_own_keys_and_never_for_those_of_a_refused_one() {
    let sandbox = Sandbox::new(
        &UNIQUE.replace("source: in", "source: {path: in, on_bad_file: {to_table: bad}}"),
    );
    for (at, ids) in ["1", "1\n2", "2\n3", "1\n4", "3\n5", "4\n5"].iter().enumerate() {
        sandbox.write(&format!("in/{at}.csv"), format!("id\n{ids}\n"));
    }
    sandbox.run("run", 0);
    assert_eq!(sandbox.rows("SELECT file FROM bad"), "1.csv 3.csv 4.csv");
    assert_eq!(sandbox.rows("SELECT id FROM t"), "1 2 3 4 5");
}

#[test]
fn a_change_that_keeps_a_files_size_and_time_is_still_seen() {
    let sandbox = Sandbox::new(APPENDED);
    sandbox.write("in/1.csv", "n\n1\n").run("run", 0);
    sandbox.run("run --rehash", 0).says(&["nothing was new"]);
    let time = sandbox.path("in/1.csv").metadata().unwrap().modified().unwrap();
    sandbox.write("in/1.csv", "n\n2\n");
    std::fs::File::open(sandbox.path("in/1.csv")).unwrap().set_modified(time).unwrap();
    sandbox.run("run", 3).says(&["changed_file"]);
}

#[test]
fn damage_is_never_written_again_under_a_new_checksum() {
    let sandbox = Sandbox::new(
        "tables:\n  s: {source: s.csv}\n  t: {sql: SELECT * FROM s, mode: append, replace_by: [k]}",
    );
    sandbox.write("s.csv", "k,v\n1,first\n2,second\n").run("run", 0);
    let file = sandbox.run("files t", 0).stdout;
    let mut bytes = std::fs::read(file.trim()).unwrap();
    let at = bytes.windows(6).position(|it| it == b"second").unwrap();
    bytes[at] ^= 1;
    std::fs::write(file.trim(), bytes).unwrap();
    sandbox
        .command(["sql", "SELECT v FROM t"])
        .output()
        .map(|it| assert_eq!(it.status.code(), Some(3)))
        .unwrap();
    sandbox.write("s.csv", "k,v\n1,again\n").run("run", 3).says(&["damaged"]);
}

#[test]
fn history_reads_only_its_window_and_survives_damage_and_a_vacuum() {
    let sandbox = Sandbox::new(
        "tables: {t: {source: in, mode: append, expect: [row_count_anomaly: {window: 5}]}}",
    );
    let night = |at: u64, rows: usize| {
        let today = tablegate::chrono::NaiveDate::default() + tablegate::chrono::Days::new(at);
        sandbox.write(&format!("in/{at}.csv"), format!("n\n{}", format!("{at}\n").repeat(rows)));
        format!("run --today {today}")
    };
    (0..44).for_each(|at| drop(sandbox.run(&night(at, 10), 0)));
    let records = sandbox.files(".tablegate/runs");
    std::fs::write(&records[0], "damaged").unwrap();
    assert!(!sandbox.run(&night(44, 10), 0).all().contains("damaged"));
    std::fs::write(&records[42], "damaged").unwrap();
    sandbox.run(&night(45, 10), 0).says(&["run_not_recorded"]);
    sandbox.run("log", 0).says(&["run_not_recorded"]);

    (46..52).for_each(|at| drop(sandbox.run(&night(at, 10), 0)));
    sandbox.run("vacuum --retain-runs 6", 0);
    assert_eq!(sandbox.files(".tablegate/runs").len(), 6);
    sandbox.run(&night(52, 2), 1).says(&["the median of 5 runs is 10"]);
}
