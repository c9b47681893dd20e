//! `satisfies`, `is_unique` and `references`.

use std::collections::HashSet;
use std::fmt::Write;
use std::num::NonZeroUsize;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use tablegate::arrow::array::{AsArray, record_batch};
use tablegate::arrow::datatypes as arrow_schema;
use tablegate::arrow::datatypes::UInt8Type;
use tablegate::{
    AnyFailed, DataQuality, Fail, Filter, IsPositive, IsUnique, Options, Outputs, Project,
    Publisher, References, RowCountThreshold, Satisfies,
};

use crate::sandbox::Sandbox;

const HOLD: &str = "operators: [{filter: {criteria: any_failed, to_table: held}}]";

/// Passed, failed, null and NaN.
fn counts(report: &Value, table: &str, verdict: &str) -> [u64; 4] {
    let found = &report["tables"][table]["verdicts"][format!("@td.dq.{verdict}")];
    ["passed", "failed", "nulls", "nans"].map(|count| found[count].as_u64().expect(verdict))
}

/// A table `t` of one file, with these classifiers and then these lines.
fn table(rows: &str, classifiers: &str, more: &str) -> Sandbox {
    let sandbox = Sandbox::new(&format!(
        "tables:\n  t:\n    source: t.csv\n    classifiers: [{classifiers}]\n    {more}"
    ));
    sandbox.write("t.csv", rows);
    sandbox
}

fn satisfies(condition: &str) -> String {
    format!("{{satisfies: {{name: ok, condition: {}}}}}", json!(condition))
}

const FLOATS: [&str; 6] = ["", "0.0", "-0.0", "nan", "1.0", "2.5"];
const TEXTS: [&str; 4] = ["", "a", "A", "a rather long piece of text"];

const MODELLED: &str = "
tables:
  t:
    source: in/*.csv
    mode: append
    columns: &types {x: {type: FLOAT64}, s: {type: STRING}, n: {type: INT64}}
    classifiers: &rules
      - is_unique: [x, s]
      - references: {column: [s, n], target_table: p, target_column: [s, x]}
      - satisfies: {name: ok, condition: x > 0 OR 6 / n = 3}
      - is_unique: [n]
    operators: [enrich]
  q: {sql: 'SELECT x, s, n FROM t', classifiers: *rules, operators: [enrich]}
  p: {source: p.csv, columns: *types}
";

/// Positions in [`FLOATS`] and [`TEXTS`], and a number.
type Row = (usize, usize, Option<i64>);

fn csv(rows: &[Row]) -> String {
    rows.iter().fold("x,s,n\n".into(), |text, &(x, s, n)| {
        format!(
            "{text}{},{},{}\n",
            FLOATS[x],
            TEXTS[s],
            n.map(|n| n.to_string()).unwrap_or_default()
        )
    })
}

/// The verdicts of [`MODELLED`], a row at a time.
fn model(rows: &[Row], parents: &[Row]) -> Vec<[u8; 4]> {
    let float = |x: usize| FLOATS[x].parse::<f64>().ok();
    let (mut pairs, mut numbers) = (HashSet::new(), HashSet::new());
    let verdicts = rows.iter().map(|&(x, s, n)| {
        let (x, text) = (float(x), (s > 0).then_some(s));
        let first = x.zip(text).map(|(x, s)| pairs.insert(((x + 0.0).to_string(), s)));
        let holds = |(s, n): (usize, i64)| {
            parents.iter().any(|parent| parent.1 == s && float(parent.0) == Some(n as f64))
        };
        let code = |pass: Option<bool>| pass.map_or(255, u8::from);
        let ok = match (x, n) {
            (Some(x), _) if x > 0.0 => 1,
            (_, Some(2)) => 1,
            (Some(x), _) if x.is_nan() => 254,
            (None, _) | (_, None) => 255,
            _ => 0,
        };
        [code(first), code(text.zip(n).map(holds)), ok, code(n.map(|n| numbers.insert(n)))]
    });
    verdicts.collect()
}

fn verdicts(project: &Project, options: &Options, table: &str) -> Vec<[u8; 4]> {
    let batches = project.reader(options).unwrap().sql(&format!("SELECT * FROM {table}")).unwrap();
    let rows = batches.map(Result::unwrap).flat_map(|batch| {
        (0..batch.num_rows()).map(move |row| {
            [3, 4, 5, 6].map(|at| batch.column(at).as_primitive::<UInt8Type>().value(row))
        })
    });
    rows.collect()
}

fn rows(most: usize) -> impl Strategy<Value = Vec<Row>> {
    let number = prop::option::weighted(0.9, prop_oneof![1..3_i64, 1..200_i64]);
    prop::collection::vec((0..FLOATS.len(), 0..TEXTS.len(), number), 0..most)
}

proptest! {
    #![proptest_config(Config { cases: 10, max_shrink_iters: 20, rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Config::default() })]

    #[test]
    fn verdicts_are_the_models_over_runs_threads_and_batch_sizes(
        runs in prop::collection::vec(prop::collection::vec(rows(150), 1..4), 1..3),
        parents in rows(20),
        threads in 1..4_usize,
        batch in prop::sample::select(&[1, 7, 64, 100, 8192][..]),
    ) {
        let sandbox = Sandbox::new(MODELLED);
        sandbox.write("p.csv", csv(&parents));
        let project = Project::load(sandbox.path("tablegate.yaml")).unwrap();
        let [threads, batch] = [threads, batch].map(|it| NonZeroUsize::new(it).unwrap());
        let (options, mut all) = (Options::default().threads(threads).batch_size(batch), Vec::<Row>::new());
        for (run, files) in runs.iter().enumerate() {
            for (file, rows) in files.iter().enumerate() {
                sandbox.write(&format!("in/{run}{file}.csv"), csv(rows));
                all.extend(rows);
            }
            let checked = project.check(&options).unwrap();
            prop_assert_eq!(project.run(&options).unwrap().tables, checked.tables);
        }
        for table in ["t", "q"] {
            prop_assert_eq!(verdicts(&project, &options, table), model(&all, &parents), "{}", table);
        }
    }
}

#[test]
fn keys_that_do_not_fit_in_memory_spill() {
    let sandbox = Sandbox::new(
        "
tables:
  p: {sql: \"SELECT lpad(value::TEXT, 60, '.') AS id FROM range(0, 120000, 2)\"}
  t:
    sql: SELECT value AS n, lpad((value % 100000)::TEXT, 60, '.') AS id, 'x' AS same FROM range(120000)
    classifiers:
      - is_unique: [id]
      - references: {column: id, target_table: p, target_column: id}
      - is_unique: [same]
      - references: {column: same, target_table: p, target_column: id}
    operators: [enrich]",
    );
    let report = sandbox.json("run --memory-limit 16MiB", 0);
    assert_eq!(counts(&report, "t", "same_is_unique"), [1, 119_999, 0, 0]);
    assert_eq!(counts(&report, "t", "same_references"), [0, 120_000, 0, 0]);
    let right = r#"SELECT count(*) FROM t WHERE ("@td.dq.id_is_unique" = 1) = (n < 100000)
        AND ("@td.dq.id_references" = 1) = (n % 2 = 0)"#;
    assert_eq!(sandbox.rows(right), "120000");
}

/// Rare repeats are found by their hashes first, and keys that repeat often are not.
#[test]
fn only_the_later_rows_of_a_key_fail_whatever_its_type_and_however_rarely_it_repeats() {
    let keys = [
        ("whole", "k"),
        ("short", "k::TEXT"),
        ("long", "CASE WHEN k % 2 = 0 THEN lpad(k::TEXT, 40, '.') ELSE k::TEXT END"),
        (
            "real",
            "CASE WHEN k = 0 AND n > 0 THEN -0.0 WHEN k = 3 THEN 'NaN'::DOUBLE ELSE k / 4.0 END",
        ),
        ("exact", "k::NUMERIC(30, 2)"),
        ("instant", "to_timestamp_seconds(k)"),
        ("high", "k / 100"),
        ("low", "(k % 100)::TEXT"),
    ];
    let columns = keys.map(|(name, key)| format!("{key} AS {name}")).join(", ");
    let rules = ["whole", "short", "long", "real", "exact", "instant", "high, low"];
    for repeats in [0, 1, 500, 3000] {
        let firsts = 12_000 - repeats;
        let sandbox = Sandbox::new(&format!(
            "tables:
  t:
    sql: >
      SELECT n, {columns} FROM (SELECT value AS n, CASE WHEN value % 101 = 100 THEN NULL
      WHEN value < {firsts} THEN value ELSE (value - {firsts}) / 2 * 101 % 8989 END AS k FROM range(12000))
    classifiers: [{}]
    operators: [enrich]",
            rules.map(|key| format!("{{is_unique: [{key}]}}")).join(", ")
        ));
        sandbox.run("run --threads 3", 0);
        let expected =
            format!("CASE WHEN n % 101 = 100 THEN 255 WHEN n < {firsts} THEN 1 ELSE 0 END");
        let right = rules
            .map(|key| format!("\"@td.dq.{}_is_unique\" = {expected}", key.replace(", ", "_")));
        let right = format!("SELECT count(*) FROM t WHERE {}", right.join(" AND "));
        assert_eq!(sandbox.rows(&right), "12000", "{repeats}");
    }
}

#[test]
fn a_comparison_with_nan_is_never_a_pass() {
    let cases = [
        ("a > 0", [1, 2, 1, 1]),
        ("NOT a <= 0", [1, 2, 1, 1]),
        ("a NOT IN (0, 5, 6, 7, 8, 9)", [1, 2, 1, 1]),
        ("a NOT BETWEEN -1 AND 0", [1, 2, 1, 1]),
        ("a / b <> 7", [2, 0, 1, 2]),
        ("isnan(a) OR a > 0", [2, 2, 1, 0]),
        ("b = 1 OR A > 0", [4, 1, 0, 0]),
    ];
    for (condition, expected) in cases {
        let sandbox = table("a,b\n1,1\nnan,1\n,1\n-0.0,1\n0,0\n", &satisfies(condition), HOLD);
        assert_eq!(counts(&sandbox.json("check", 0), "t", "ok"), expected, "{condition}");
    }
}

#[test]
fn a_condition_has_the_runs_date_and_zone() {
    let condition =
        "day <= current_date AND (at AT TIME ZONE 'UTC') < TIMESTAMPTZ '2025-01-02 10:00:00'";
    let rows = "day,at\n2025-01-02,2025-01-02T00:30:00Z\n2025-01-03,2025-01-02T00:30:00Z\n2025-01-02,2025-01-02T01:30:00Z\n";
    let sandbox = table(rows, &satisfies(condition), &format!("{HOLD}\ntime_zone: Asia/Tokyo"));
    assert_eq!(counts(&sandbox.json("check --today 2025-01-02", 0), "t", "ok"), [1, 2, 0, 0]);
}

#[test]
fn a_row_that_cannot_be_evaluated_is_null_and_shows_no_masked_value() {
    let rows = "a,b\n6,2\n987654,0\n1,2\n";
    let sandbox = table(rows, &satisfies("b / b + a / b > 1"), HOLD);
    sandbox.run("run --fail-on unchecked", 0);
    assert_eq!(sandbox.rows("SELECT a FROM held"), "987654 1");

    let lenient = HOLD.replace("any_failed", "{any_failed: {none_is_ok: true}}");
    let sandbox = table(rows, &satisfies("b / b + a / b > 1"), &lenient);
    sandbox.run("run", 0).says(&["could not evaluate 1 row for `ok`", "0, 987654"]);

    let masked = format!("{lenient}\n    columns: {{a: {{tags: [PII]}}}}");
    let strict = "{satisfies: {name: ok, condition: b / b + a / b > 1, on_wrong_value: fail}}";
    for (rule, status) in [(satisfies("b / b + a / b > 1").as_str(), 0), (strict, 1)] {
        let ran = table(rows, rule, &masked).run("run --format json", status);
        assert!(!ran.says(&["could not evaluate 1 row"]).all().contains("987654"));
    }
}

#[test]
fn a_wrong_rule_is_a_project_error_with_its_place() {
    let references = |rest: &str| format!("{{references: {{column: a, {rest}}}}}");
    let cases = [
        (satisfies("a + 1"), "is Int64, and not boolean"),
        (satisfies("sum(a) > 0"), "no aggregate"),
        (satisfies("row_number() OVER () = 1"), "no aggregate, window"),
        (satisfies("a IN (SELECT 1)"), "no subquery"),
        (satisfies("true) FROM t UNION SELECT (a > 0"), "not one SQL expression"),
        (satisfies("a > random()"), "is random"),
        (satisfies("nothing(a)"), "nothing"),
        (satisfies("1 = 1"), "reads no column"),
        (satisfies(" "), "`condition` is empty"),
        (format!("{0}, {0}", satisfies("a > 0")), "another `name`"),
        ("is_unique".into(), "names no column"),
        ("{is_unique: [[a, b]]}".into(), "no pairs"),
        (references("target_table: q, target_column: a"), "no table `q`"),
        (references("target_table: t, target_column: a"), "depend on its verdicts"),
        (references("target_table: held, target_column: a"), "depend on its verdicts"),
        (references("target_table: gone, target_column: a"), "which is deleted"),
        (references("target_table: p, target_column: dya"), "the nearest is `day`"),
        (references("target_table: p, target_column: day"), "as `day` is"),
        (references("target_table: p, target_column: [a, b]"), "has 2 parts"),
    ];
    let more =
        format!("{HOLD}\n  p: {{sql: SELECT current_date AS day}}\n  gone: {{deleted: true}}");
    for (rule, message) in cases {
        table("a,b\n1,2\n", &rule, &more).run("validate", 2).says(&[message, "tablegate.yaml:5:"]);
    }
    let cycle = format!("{HOLD}\n  u: {{sql: SELECT a FROM t}}");
    let rule = references("target_table: u, target_column: a");
    table("a\n1\n", &rule, &cycle).run("validate", 2).says(&["cycle"]);
}

#[test]
fn a_missing_column_is_a_warning_or_stops_the_run() {
    for rule in [
        "satisfies: {name: ok, condition: a > amont",
        "is_unique: {column_names: [a, amont]",
        "references: {column: amont, target_table: p, target_column: a",
    ] {
        for (choice, status) in [("ignore", 0), ("fail", 1)] {
            let rule = format!("{{{rule}, on_missing_column: {choice}}}}}, {{is_unique: [b]}}");
            let more = "operators: [summary]\n  p: {sql: SELECT 1 AS a}";
            let ran =
                table("a,amount,b\n1,2,3\n1,2,3\n", &rule, more).run("check --format json", status);
            ran.says(&["did not judge `amont`", "the nearest is `amount`"]);
            let report = serde_json::from_str(&ran.stdout).unwrap();
            assert_eq!(counts(&report, "t", "b_is_unique"), [1, 1, 0, 0]);
        }
    }
}

const ORDERS: &str = "
tables:
  orders:
    source: orders.csv
    classifiers:
      - references: {column: customer, target_table: Customers, target_column: ID, name: known, prefix: ''}
      - satisfies: {name: paid, condition: paid >= due, tags: [money]}
    operators:
      - filter: {criteria: any_failed, to_table: held, include_quality_columns: all}
      - summary
  customers:
    source: customers.csv
    columns: {id: {tags: [account]}}
    classifiers: [{is_positive: [id]}, {is_not_null: {column_names: [id], tags: [key]}}]
    operators:
      - filter: {criteria: any_failed}
      - fail: {criteria: {any_failed: {tags: [key]}}, threshold: {rows: 1}}
";

#[test]
fn the_target_is_an_input_as_the_run_leaves_it() {
    let sandbox = Sandbox::new(ORDERS);
    sandbox.write("customers.csv", "id\n1\n-2\n");
    sandbox.write("orders.csv", "customer,due,paid\n1,5,5\n-2,5,5\nx,5,5\n1,5,4\n");
    sandbox.run("run orders", 2).says(&["`customers` is read here, and was never committed"]);
    sandbox.run("explain", 0).says(&["source from customers", "customer as known"]);
    sandbox.run("run +orders", 0).says(&["references Customers.ID", "satisfies paid >= due"]);
    assert_eq!(sandbox.rows("SELECT * FROM held"), "-2,5,5,0,1 x,5,5,0,1 1,5,4,1,0");
    assert_eq!(
        sandbox.rows("SELECT verdict_column, column_name, failed FROM orders_dq_summary"),
        "known,customer,2 @td.dq.paid,paid,1"
    );
    sandbox.run("lineage held.@td.dq.paid --upstream", 0).says(&["orders.due", "orders.paid"]);
    let tagged = sandbox.run("search --tag account", 0);
    assert!(!tagged.says(&["held.known"]).all().contains("orders.customer"));
    sandbox.run("lineage customers.id --downstream", 0).says(&["orders.due"]);
    assert_eq!(sandbox.json("run customers", 0)["stale"], json!(["orders"]));

    sandbox.write("customers.csv", "id,n\n,1\n1,1\n");
    assert_eq!(sandbox.json("run", 1)["skipped"], json!(["orders"]));
    assert_eq!(sandbox.json("run orders", 0)["tables"]["orders"]["rows_out"], 1);
}

#[test]
fn external_tables_are_judged_and_looked_in() {
    let sandbox = Sandbox::new(
        "
tables:
  p: {external: p.csv}
  t:
    external: t.csv
    classifiers: [{is_unique: [a]}, {references: {column: a, target_table: p, target_column: a}}]
    operators: [{fail: {criteria: any_failed, threshold: {rows: 1}}}]",
    );
    let late = (0..30_000)
        .fold("b,a\n".to_owned(), |mut rows, n| writeln!(rows, "x,{n}").map(|()| rows).unwrap());
    sandbox.write("p.csv", &late).write("t.csv", format!("{late}y,7\nz,0.5\n"));
    let report = sandbox.json("check t", 1);
    assert_eq!(counts(&report, "t", "a_is_unique"), [30_001, 1, 0, 0]);
    assert_eq!(counts(&report, "t", "a_references"), [30_001, 1, 0, 0]);
    let sample = json!({"columns": ["b", "a"], "rows": [["y", "7.0"], ["z", "0.5"]],
        "checks": [["a_is_unique"], ["a_references"]], "origins": ["t.csv:30002", "t.csv:30003"]});
    assert_eq!(report["tables"]["t"]["failures"][0]["sample"], sample);
}

fn appended(settings: &str, operators: &str) -> Sandbox {
    Sandbox::new(&format!(
        "
tables:
  t:
    {settings}
    classifiers: [{{is_unique: [id]}}, {{is_not_null: [v]}}]
    {operators}"
    ))
}

#[test]
fn a_changed_file_does_not_repeat_its_own_earlier_rows() {
    let sandbox = appended("source: {path: in, on_changed_file: replace}\n    mode: append", HOLD);
    sandbox.write("in/a.csv", "id,v\n1,a\n2,a\n").write("in/b.csv", "id,v\n3,b\n").run("run", 0);
    sandbox.write("in/a.csv", "id,v\n1,A\n3,A\n").write("in/c.csv", "id,v\n2,c\n").run("run", 0);
    assert_eq!(sandbox.rows("SELECT * FROM t"), "3,b 1,A 2,c");
    assert_eq!(sandbox.rows("SELECT id, v FROM held"), "3,A");
    assert_eq!(sandbox.json("run", 0)["version"], Value::Null);
}

#[test]
fn the_keys_of_a_refused_file_count_for_nothing() {
    let sandbox = appended(
        "source: {path: in, on_bad_file: {to_table: bad}, on_changed_file: replace}\n    mode: append",
        "operators: [{fail: {criteria: any_failed, threshold: {rows: 1}}}]",
    );
    for (name, rows) in [("a", "1,a\n2,"), ("b", "1,b"), ("c", "1,c\n3,c"), ("d", "3,d")] {
        sandbox.write(&format!("in/{name}.csv"), format!("id,v\n{rows}\n"));
    }
    sandbox.run("run", 0);
    assert_eq!(sandbox.rows("SELECT * FROM t"), "1,b 3,d");
    assert_eq!(sandbox.rows("SELECT file FROM bad"), "a.csv c.csv");

    // The last file would give up its key 3, but is refused, and so keeps it.
    sandbox.write("in/c.csv", "id,v\n3,c\n").write("in/d.csv", "id,v\n4,\n").run("run", 0);
    assert_eq!(sandbox.rows("SELECT * FROM t"), "1,b 3,d");
    assert_eq!(sandbox.rows("SELECT file FROM bad"), "a.csv c.csv d.csv");
}

#[test]
fn a_file_whose_keys_cannot_be_read_is_refused_alone() {
    let sandbox = Sandbox::new("tables: {t: {sql: 'SELECT value AS id, 1 AS v FROM range(99)'}}");
    sandbox.run("run", 0);
    let whole = std::fs::read(&sandbox.files(".tablegate/data")[0]).unwrap();
    let mut torn = whole.clone();
    torn[4..40].fill(0xff);
    let sandbox = appended("source: {path: in, on_bad_file: {to_table: bad}}", HOLD);
    sandbox.write("in/a.parquet", torn).write("in/b.parquet", whole).run("run", 0);
    assert_eq!(sandbox.rows("SELECT count(*), min(file) FROM t, bad"), "99,a.parquet");
}

#[test]
fn a_streams_batches_see_each_others_keys() {
    let sandbox = appended("stream: in\n    batch: {rows: 2, quiet_seconds: 0}", HOLD);
    sandbox.write("in/a.csv", "id,v\n1,a\n2,b\n1,c\n3,d\n3,e\n").run("stream --until-idle", 0);
    assert_eq!(sandbox.rows("SELECT v FROM t"), "a b d");
    assert_eq!(sandbox.rows("SELECT v FROM held"), "c e");
}

#[test]
fn rows_that_a_query_replaces_are_not_earlier() {
    let query = |keeping: &str, operators: &str, mode: &str| {
        let source = format!("{{source: {{path: in{mode}}}");
        appended(
            &format!("sql: SELECT * FROM s\n    mode: append\n    {keeping}"),
            &format!("{operators}\n  s: {source}"),
        )
    };
    let sandbox = query("replace_by: [V]", HOLD, "}");
    sandbox.write("in/a.csv", "id,v\n1,a\n2,b\n").run("run", 0);
    sandbox.write("in/a.csv", "id,v\n1,b\n2,b\n").run("run", 0);
    assert_eq!(sandbox.rows("SELECT * FROM t"), "1,a 2,b");
    assert_eq!(sandbox.rows("SELECT id, v FROM held"), "1,b");

    let sandbox = query("replace_by: [v]", "operators: [{filter: {criteria: any_failed}}]", "}");
    sandbox.write("in/a.csv", "id,v\n1,a\n").run("run", 2).says(&["needs a `to_table`"]);

    let sandbox = query("incremental: s", HOLD, ", on_changed_file: replace}, mode: append");
    sandbox.write("in/a.csv", "id,v\n1,a\n").run("run", 0);
    sandbox.write("in/b.csv", "id,v\n1,b\n2,b\n").run("run", 0);
    assert_eq!(sandbox.rows("SELECT * FROM t"), "1,a 2,b");
    assert_eq!(sandbox.json("run", 0)["version"], Value::Null);
    sandbox.write("in/a.csv", "id,v\n3,a\n").run("run", 0);
    assert_eq!(sandbox.rows("SELECT * FROM t"), "1,b 2,b 3,a");
}

#[test]
fn a_replay_releases_orphans_once_and_no_duplicate() {
    let project = |operators: &str| {
        format!(
            "
tables:
  p: {{source: p.csv}}
  t:
    source: t.csv
    mode: append
    classifiers:
      - is_unique: [id]
      - references: {{column: parent, target_table: p, target_column: id}}
      - satisfies: {{name: small, condition: id < 9}}
    {operators}"
        )
    };
    let rows = "id,parent\n1,1\n1,2\n2,2\n2,2\n3,3\n9,2\n";
    let sandbox = Sandbox::new(&project(HOLD));
    sandbox.write("p.csv", "id\n1\n").write("t.csv", rows).run("run", 0);
    sandbox.write("p.csv", "id\n1\n2\n").run("run", 0);
    for _ in 0..2 {
        sandbox.run("replay t", 0);
        assert_eq!(sandbox.rows("SELECT * FROM t"), "1,1 2,2");
        assert_eq!(sandbox.rows("SELECT id, parent FROM held"), "1,2 2,2 3,3 9,2");
    }
    let twice = HOLD.replace("}}]", "}}, {filter: {criteria: any_failed, to_table: also}}]");
    sandbox.project(&project(&twice)).run("run", 0);
    sandbox.run("replay t", 2).says(&["several quarantines"]);
}

#[test]
fn a_functions_output_may_look_in_a_later_one() {
    let run = |first_customer: i64| {
        let shop = Publisher::new("shop", ["orders", "customers"], move || {
            let orders = record_batch!(
                ("id", Int32, [1, 1, 2, 3, 4]),
                ("customer", Int32, [7, 7, 9, 7, 8])
            )?;
            let customers = record_batch!(("id", Int64, [first_customer, 8]))?;
            Ok(Outputs::new().batch("orders", orders).batch("customers", customers))
        })
        .on_tables([
            DataQuality::on("orders")
                .classifier(IsUnique::new(["id"]))
                .classifier(References::new(["customer"], "customers", ["id"]).name("known"))
                .classifier(Satisfies::new("odd", "id + customer <> 10"))
                .operator(Filter::new(AnyFailed::default())),
            DataQuality::on("customers")
                .classifier(IsPositive::new(["id"]))
                .operator(Fail::new(AnyFailed::default(), RowCountThreshold(1))),
        ]);
        let folder = tempfile::tempdir().unwrap();
        let project = Project::new(folder.path()).owner("a@example.com").publisher(shop);
        project.run(&Options::default()).unwrap()
    };
    let orders = &run(7).tables["orders"];
    assert_eq!(orders.rows_out, 2);
    assert!(orders.verdicts.values().all(|verdict| verdict.failed == Some(1)));
    assert_eq!(run(-7).skipped, ["orders"]);
}

#[cfg(feature = "cluster")]
#[test]
#[ignore = "starts a cluster"]
fn a_cluster_gives_the_embedded_verdicts() {
    use crate::cluster::{Servers, same_rows};

    let project =
        MODELLED.replace("source: in/*.csv", "source: {path: in, on_bad_file: {to_table: bad}}");
    let sandbox = Sandbox::new(&format!(
        "{project}
  many: {{sql: 'SELECT value * 2 AS id FROM range(270000)'}}
  big:
    sql: SELECT value % 7000 AS id FROM range(9000)
    classifiers: [{{is_unique: [id]}}, {{references: {{column: id, target_table: many, target_column: id}}}}]
    {HOLD}"
    ));
    let rows = |range: std::ops::Range<usize>| {
        csv(&Vec::from_iter(
            range.map(|n| (n % 6, n % 7 % 4, (n % 11 > 0).then_some(n as i64 % 190))),
        ))
    };
    let servers = Servers::start(2);
    sandbox.write("p.csv", rows(0..20));
    for (run, files) in [("a", 0..3), ("b", 3..5)] {
        for file in files {
            sandbox.write(&format!("in/{run}{file}.csv"), rows(file * 70..file * 70 + 90));
        }
        let report = servers.agrees(&sandbox, "run", 0);
        assert_eq!(counts(&report, "big", "id_is_unique"), [7000, 2000, 0, 0]);
        assert_eq!(counts(&report, "big", "id_references"), [4500, 4500, 0, 0]);
    }
    servers.agrees(&sandbox, "check q", 0);
    for table in ["t", "q", "big", "held"] {
        same_rows(&sandbox, &format!("SELECT * FROM {table}"));
    }
}
