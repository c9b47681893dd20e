//! A red night: the offending rows, mending and discarding, backtests and diffs.

use proptest::collection::vec;
use proptest::option;
use serde_json::json;

use crate::sandbox::{Ran, Sandbox, samples};

type Row = (Option<i32>, Option<i32>);
type Model = fn(&Row, &[Row]) -> bool;

#[test]
fn the_kept_failures_are_the_rows_that_a_plain_model_rejects() {
    let repeats: Model = |row, all| all.iter().filter(|it| it.0 == row.0).count() > 1;
    let models: [(&str, &str, Model); 11] = [
        ("not_null", "column: n", |row, _| row.1.is_none()),
        ("all_null", "column: n, where: k = 1", |row, _| row.1.is_some() && row.0 == Some(1)),
        ("values_to_be_between", "column: n, value: [0, 2]", |row, _| {
            row.1.is_some_and(|n| !(0..=2).contains(&n))
        }),
        ("values_to_be_in_set", "column: 'pair[]', value: [0, 1, 2]", |row, _| {
            [row.0, row.1].into_iter().flatten().any(|it| !(0..=2).contains(&it))
        }),
        ("values_to_not_be_in_set", "column: n, value: [1]", |row, _| row.1 == Some(1)),
        ("type", "column: n / 2, type: INT64", |row, _| row.1.is_some_and(|n| n % 2 != 0)),
        ("unique", "column: k", repeats),
        ("primarykey_named", "column: [k, n]", |row, all| {
            row.0.and(row.1).is_none() || all.iter().filter(|it| *it == row).count() > 1
        }),
        ("foreignkey", "column: n, target_table: t, target_column: k", |row, all| {
            row.1.is_some() && all.iter().all(|it| it.0 != row.1)
        }),
        ("foreignkey", "column: 'pair[]', target_table: t, target_column: k", |row, all| {
            row.1.is_some() && all.iter().all(|it| it.0 != row.1)
        }),
        ("sql", "query: SELECT * FROM t WHERE n > k", |row, _| {
            row.0.zip(row.1).is_some_and(|(k, n)| n > k)
        }),
    ];
    let expectations = models
        .iter()
        .enumerate()
        .map(|(at, (name, settings, _))| format!("{name}: {{name: e{at}, {settings}}}"));
    let project = format!(
        "tables:
  t:
    source: t.jsonl
    classifiers: [is_positive: [n], satisfies: {{name: differ, condition: k <> n}}, is_unique: [k]]
    operators: [fail: {{criteria: {{any_failed: {{none_is_ok: true}}}}, threshold: {{rows: 1}}}}]
    expect: [{}]",
        Vec::from_iter(expectations).join(", ")
    );
    for mut rows in samples(vec((option::of(0..5), option::of(-1..5)), 3..12), 4) {
        rows.push((Some(1), Some(1)));
        let lines = rows
            .iter()
            .enumerate()
            .map(|(id, (k, n))| format!("{}\n", json!({"id": id, "k": k, "n": n, "pair": [k, n]})));
        let sandbox = Sandbox::new(&project);
        sandbox.write("t.jsonl", String::from_iter(lines)).run("run", 1);
        let expected = |model: &dyn Fn(usize, &Row) -> bool| {
            Vec::from_iter(
                rows.iter()
                    .enumerate()
                    .filter(|(at, row)| model(*at, row))
                    .map(|(at, _)| at.to_string()),
            )
            .join(" ")
        };
        let kept = |check: &str| {
            sandbox.rows(&format!("SELECT id FROM failures.t WHERE _check = '{check}' ORDER BY id"))
        };
        for (at, (name, _, model)) in models.iter().enumerate() {
            assert_eq!(
                kept(&format!("e{at}")),
                expected(&|_, row| model(row, &rows)),
                "{name} on {rows:?}"
            );
        }
        assert_eq!(kept("n_is_positive"), expected(&|_, row| row.1.is_some_and(|n| n <= 0)));
        assert_eq!(kept("differ"), expected(&|_, row| row.0.is_some() && row.0 == row.1));
        assert_eq!(
            kept("k_is_unique"),
            expected(&|at, row| row.0.is_some() && rows[..at].iter().any(|it| it.0 == row.0))
        );
        assert_eq!(sandbox.rows("SELECT count(*) FROM failures.t WHERE _line <> id + 1"), "0");
    }
}

const STRICT: &str = "tables:
  t:
    source: t.csv
    columns: {mail: {tags: [PII]}}
    classifiers: [is_positive: [n]]
    operators: [fail: {criteria: any_failed, threshold: {rows: 1}}]
  a: {sql: SELECT * FROM t}
  b: {sql: SELECT * FROM a}";

#[test]
fn offending_rows_are_evidence_that_only_their_own_file_holds() {
    let sandbox = Sandbox::new(STRICT);
    sandbox.write("t.csv", "n,mail\n1,a\n-1,=secret\n");
    sandbox
        .run("check --failures out", 1)
        .says(&["t.csv:3 n_is_positive", "not computed: t failed"]);
    assert!(sandbox.path("out/t.parquet").exists() && !sandbox.path(".tablegate").exists());

    let report = sandbox.json("run", 1);
    assert_eq!(report["causes"], json!({"a": "t", "b": "t"}));
    assert_eq!(report["kept_failures"]["t"]["tags"], json!(["PII"]));
    sandbox.run("report --output r.html", 0);
    let record = std::fs::read_to_string(&sandbox.files(".tablegate/runs")[0]).unwrap();
    assert!(![report.to_string(), record, sandbox.read("r.html")].concat().contains("secret"));
    sandbox.run("failures t --output bad.csv --inert-formulas", 0);
    assert_eq!(
        sandbox.read("bad.csv"),
        "n,mail,_check,_file,_line\n-1,'=secret,n_is_positive,t.csv,3\n"
    );

    sandbox.write("t.csv", "n,mail\n1,a\n").run("run", 0);
    assert_eq!(sandbox.rows("SELECT count(*) FROM failures.t"), "0");
    let earlier = format!("failures t --run {}", report["run_id"].as_str().unwrap());
    sandbox.run(&earlier, 0).says(&["=secret"]);
    sandbox.run("vacuum", 0);
    sandbox.run(&earlier, 0);
    sandbox.run("vacuum --retain 0s", 0);
    sandbox.run(&earlier, 3).says(&["a vacuum removes them"]);
    sandbox.run("failures tt", 2).says(&["`t`"]);
}

#[test]
fn a_threshold_for_each_file_holds_for_parquet_files_too() {
    let sandbox = Sandbox::new(
        "tables:
  good: {sql: 'SELECT value AS n FROM generate_series(1, 50)'}
  bad: {sql: SELECT -1 AS n}
subscribers:
  one: {table: good, path: in/good.parquet}
  two: {table: bad, path: in/bad.parquet}",
    );
    sandbox.run("run", 0);
    sandbox.project(
        "tables:
  t:
    source: in
    classifiers: [is_positive: [n]]
    operators: [fail: {criteria: any_failed, threshold: {percent: 50}, per: file}]",
    );
    sandbox.run("run", 1).says(&["in bad.parquet alone"]);
    assert_eq!(sandbox.rows("SELECT _file, _line FROM failures.t"), "bad.parquet,1");
}

const HELD: &str = "tables:
  t:
    source: {path: in, on_changed_file: replace}
    mode: append
    classifiers: [is_between: {column_names: [n], min_val: 1, max_val: 50}, is_unique: [id]]
    operators: [filter: {criteria: any_failed, to_table: held, include_quality_columns: all}]";

#[test]
fn a_wrong_mended_file_changes_nothing_and_names_its_line() {
    let sandbox = Sandbox::new(HELD);
    sandbox.write("in/1.csv", "id,n\n1,5\n2,-3\n3,900\n").run("run", 0);
    for (text, says) in [
        ("id,n\n2,3\n\n1,4\n", "fixed.csv:4: no quarantined row"),
        ("id,nn\n2,3\n", "fixed.csv:1: `t` has no column `nn`"),
        ("id\n2\n", "fixed.csv:1: the column `n`"),
        ("id,n\n2,3\n3,many\n", "fixed.csv:3"),
    ] {
        sandbox.write("fixed.csv", text).run("replay t --from fixed.csv --key id", 3).says(&[says]);
        assert_eq!(sandbox.rows("SELECT id FROM held"), "2 3");
    }
    let discard = |condition: &str, status| {
        Ran::of(
            sandbox.command(["discard", "held", "--where", condition]).output().unwrap(),
            status,
        )
    };
    discard("nn > 1", 2).says(&["nn"]);
    discard("n > 1000", 0).says(&["nothing was committed"]);
    sandbox.run("discard t --where true", 2).says(&["not a committed quarantine"]);
}

#[test]
fn an_exported_quarantine_is_mended_and_its_rows_still_belong_to_their_file() {
    let sandbox = Sandbox::new(HELD);
    sandbox
        .write("in/1.csv", "id,n\n1,5\n2,-3\n3,900\n")
        .write("in/2.csv", "id,n\n4,0\n")
        .run("run", 0);
    let exported = Ran::of(
        sandbox.command(["sql", "SELECT * FROM held", "--format=csv"]).output().unwrap(),
        0,
    )
    .stdout;
    sandbox.write(
        "fixed.csv",
        exported.replace("2,-3,", "2,3,").replace("3,900,", "3,90,").replace("4,0,", "4,1,"),
    );
    sandbox.run("replay t --from fixed.csv --key id", 0);
    assert_eq!(
        [sandbox.rows("SELECT * FROM t"), sandbox.rows("SELECT id, n FROM held")],
        ["1,5 2,3 4,1", "3,90"]
    );
    sandbox.write("in/1.csv", "id,n\n1,6\n").run("run", 0).says(&["replaced the rows of 1.csv"]);
    assert_eq!(
        [sandbox.rows("SELECT * FROM t"), sandbox.rows("SELECT id FROM held")],
        ["4,1 1,6", ""]
    );
}

#[test]
fn a_kill_while_mending_leaves_each_row_in_one_place() {
    let sandbox = Sandbox::new(HELD);
    sandbox
        .write(
            "in/1.csv",
            format!("id,n\n{}", String::from_iter((0..40).map(|id| format!("{id},0\n")))),
        )
        .run("run", 0);
    let started = std::time::Instant::now();
    sandbox.write("fixed.csv", "id,n\n39,1\n").run("replay t --from fixed.csv --key id", 0);
    let took = started.elapsed();
    for id in 0..24_u32 {
        sandbox.write("fixed.csv", format!("id,n\n{id},1\n"));
        let condition = format!("id = {id}");
        let words = if id % 3 == 0 {
            vec!["discard", "held", "--where", &condition]
        } else {
            vec!["replay", "t", "--from", "fixed.csv", "--key", "id"]
        };
        let mut child = sandbox.command(words).stdout(std::process::Stdio::null()).spawn().unwrap();
        std::thread::sleep(took * id / 16);
        child.kill().and_then(|()| child.wait()).unwrap();
    }
    let all = "(SELECT id FROM t UNION ALL SELECT id FROM held)";
    assert_eq!(sandbox.rows(&format!("SELECT count(*) - count(DISTINCT id), count(*) FILTER (WHERE id % 3 > 0 OR id > 23) FROM {all}")), "0,32");
    sandbox.run("verify", 0);
}

#[test]
fn a_backtest_of_the_committed_rules_changes_no_verdict() {
    let sandbox =
        Sandbox::new(&format!("{HELD}\n    expect: [not_null: {{column: id}}, row_count_anomaly]"));
    for (night, rows) in samples(vec((0..30, -5..60), 5..15), 4).into_iter().enumerate() {
        let rows = String::from_iter(rows.iter().map(|(id, n)| format!("{id},{n}\n")));
        sandbox
            .write(&format!("in/{night}.csv"), format!("id,n\n{rows}"))
            .run("run --today 2025-03-01", 0);
    }
    let found = sandbox.json("backtest t", 0);
    let batches = found["batches"].as_array().unwrap();
    assert_eq!((batches.len(), &batches[1]["batch"]), (4, &json!("version 2 of 2025-03-01")));
    assert!(batches.iter().all(|it| it["newly_rejected"] == 0 && it["newly_kept"] == 0), "{found}");
    assert_eq!(
        [&found["expectations"][0]["status"], &found["warnings"][0]["code"]],
        ["passed", "unchecked"]
    );

    sandbox.project(&format!(
        "{}\n    expect: [values_to_be_between: {{column: n, value: [1, 50]}}]",
        HELD.replace("min_val: 1", "min_val: -5")
    ));
    sandbox.run("backtest t --by id", 1).says(&["values_to_be_between n", "0 rows newly rejected"]);
    sandbox.run("backtest t --by idd", 2).says(&["`id`"]);
}

#[test]
fn a_diff_counts_as_a_plain_model_does() {
    let version = || proptest::collection::btree_map(0..20, (option::of(0..2_i32), 0..2), 1..15);
    for (old, new) in samples((version(), version()), 4) {
        let sandbox = Sandbox::new("tables: {t: {source: t.csv, columns: {a: {type: INT64}}}}");
        for rows in [&old, &new] {
            let lines = rows.iter().map(|(id, (a, b))| {
                format!("{id},{},{b}\n", a.map(|it| it.to_string()).unwrap_or_default())
            });
            sandbox.write("t.csv", format!("id,a,b\n{}", String::from_iter(lines))).run("run", 0);
        }
        let both = Vec::from_iter(old.iter().filter_map(|(id, row)| Some((row, new.get(id)?))));
        let changed = both.iter().filter(|(old, new)| old != new).count();
        let found = sandbox.json("diff t --key id", 0);
        let counts = |found: &serde_json::Value| {
            ["added", "removed", "changed"].map(|key| found[key].as_u64().unwrap() as usize)
        };
        assert_eq!(counts(&found), [new.len() - both.len(), old.len() - both.len(), changed]);
        assert_eq!(
            found["columns"]["a"].as_u64().unwrap_or(0),
            both.iter().filter(|(old, new)| old.0 != new.0).count() as u64
        );
        assert_eq!(
            counts(&sandbox.json("diff t", 0)),
            [new.len() - both.len() + changed, old.len() - both.len() + changed, 0]
        );
    }
}

#[test]
fn an_unknown_ruleset_variable_or_environment_names_the_nearest() {
    let project = |table: &str| {
        format!(
            "vars: {{most: 5, shops: [a, b], who: \"o'k\"}}
environments: {{dev: {{subscribers: false}}}}
rulesets: {{standard: {{expect: [sql: {{query: 'SELECT * FROM {{table}} WHERE n > $most'}}]}}}}
subscribers: {{out: {{table: t, path: out.csv}}}}
tables: {{s: {{source: s.csv}}, t: {{{table}}}}}"
        )
    };
    let sandbox = Sandbox::new("");
    sandbox.write("s.csv", "n,shop\n1,a\n9,c\n2,o'k\n");
    for (table, command, says) in [
        ("sql: SELECT * FROM s, use: [standart]", "run", "`standard`"),
        ("sql: SELECT * FROM s WHERE n < $mots", "run", "`most`"),
        ("sql: 'SELECT * FROM s WHERE n < ${most}'", "run", "write `$most`"),
        ("sql: SELECT * FROM s, expect: [not_null: {column: '${mots}'}]", "run", "`most`"),
        ("sql: SELECT * FROM s", "run --env deb", "`dev`"),
        ("sql: SELECT * FROM s", "run --var mots=1", "`most`"),
        ("sql: SELECT * FROM s", "run --var most=x", "another kind of value"),
    ] {
        sandbox.project(&project(table)).run(command, 2).says(&[says]);
    }
    sandbox.project(&project("sql: 'SELECT * FROM s WHERE shop IN ($shops, $who)', use: [standard], expect: [table_count_equal: {value: 1, where: shop = $who}]"));
    sandbox.run("run --var most=1", 1);
    assert!(
        sandbox.run("run --env dev", 0).stdout.contains("t  2 rows")
            && !sandbox.path("out.csv").exists()
    );
    sandbox.run("run", 0).says(&["Delivered out"]);
}

#[test]
#[ignore = "needs Python with duckdb"]
fn duckdb_reads_a_widened_table_through_its_view() {
    let sandbox =
        Sandbox::new("store: \"it's [a] store\"\ntables: {'my \"t\"': {source: in, mode: append}}");
    sandbox
        .write("in/1.jsonl", r#"{"n": 1, "late": null, "place": {"city": "Ulm"}, "items": []}"#)
        .run("run", 0);
    sandbox.write("in/2.jsonl", r#"{"n": 2.5, "late": 7, "place": {"city": "Bonn", "zip": 5}, "items": [{"a": 1}], "new": true}"#).run("run", 0);
    let script = r#"import duckdb, sys; duckdb.sql(sys.argv[1]); print(duckdb.sql('SELECT sum(n), sum(late), sum(place.zip), sum(items[1].a), count(new) FROM "my ""t"""').fetchall())"#;
    let mut python = std::process::Command::new(
        std::env::var_os("TABLEGATE_PYTHON").unwrap_or("python3".into()),
    );
    let read = python.args(["-c", script, &sandbox.run("views", 0).stdout]).output().unwrap();
    Ran::of(read, 0).says(&["[(3.5, 7, 5, 1, 1)]"]);
}

#[test]
fn mended_rows_are_read_with_the_sources_nulls_and_tell_if_they_stand_in_for_more() {
    let sandbox = Sandbox::new(
        "tables: {t: {source: {path: in, null_values: NA}, mode: append, classifiers: {is_positive: qty}, operators: {filter: {criteria: any_failed, to_table: held}}}}",
    );
    sandbox.write("in/1.csv", "id,qty,note\n1,-1,a\n1,-2,b\n2,5,c\n").run("run", 0);
    sandbox.write("mended.csv", "id,qty,note\n1,1,NA\n");
    sandbox
        .run("replay t --from mended.csv --key id --fail-on rows_dropped", 1)
        .says(&["2 quarantined rows"]);
    sandbox.run("replay t --from mended.csv --key id", 0);
    assert_eq!(sandbox.rows("SELECT id FROM t WHERE note IS NULL"), "1");
}
