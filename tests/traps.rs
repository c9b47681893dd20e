//! What DataFusion gets wrong for this job, as a run meets it. Those of expectations and of the
//! readers are tested in their own crates.

use std::sync::Arc;

use parquet::arrow::ArrowWriter;
use tablegate::arrow::array::{ArrayRef, Float64Array, RecordBatch};
use tablegate::datafusion::prelude::ParquetReadOptions;
use tablegate::{Options, Outputs, Project, Transformer};

use crate::sandbox::Sandbox;

/// A file whose statistics say that every value is 1.
fn nan_between_equals(sandbox: &Sandbox) {
    let x = Arc::new(Float64Array::from(vec![1.0, f64::NAN, 1.0])) as ArrayRef;
    let batch = RecordBatch::try_from_iter([("x", x)]).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    sandbox.write("x.parquet", writer.into_inner().unwrap());
}

#[test]
fn statistics_neither_replace_nor_prune_a_nan() {
    let sandbox = Sandbox::new(
        "tables:
           lake: {external: x.parquet}
           copy: {sql: SELECT x FROM lake}
           odd: {sql: SELECT x FROM lake WHERE x <> 1}",
    );
    nan_between_equals(&sandbox);
    sandbox.run("run", 0);
    assert_eq!(sandbox.rows("SELECT x FROM copy"), "1.0 NaN 1.0");
    assert_eq!(sandbox.rows("SELECT x FROM odd"), "NaN");
    assert_eq!(sandbox.rows("SELECT count(*) FROM copy WHERE x <> 1"), "1");
}

#[test]
fn a_function_that_uses_datafusions_own_reader_keeps_its_nan() {
    let sandbox = Sandbox::new("");
    nan_between_equals(&sandbox);
    let path = sandbox.path("x.parquet").display().to_string();
    let own = Transformer::new("own", [""; 0], ["t"], move |inputs| {
        let frame = inputs
            .block_on(inputs.session()?.read_parquet(&path, ParquetReadOptions::default()))??;
        Ok(Outputs::new().frame("t", frame))
    });
    let project = Project::load(sandbox.path("tablegate.yaml")).unwrap().transformer(own);
    assert_eq!(project.run(&Options::default()).unwrap().version, Some(1));
    assert_eq!(sandbox.rows("SELECT x FROM t"), "1.0 NaN 1.0");
}

#[test]
fn names_in_sql_match_exactly_or_else_in_any_case() {
    let sandbox = Sandbox::new(
        "tables:
           Upper: {source: upper.csv}
           lower: {source: lower.csv}
           both: {sql: SELECT id FROM upper UNION ALL SELECT ID FROM LOWER}
           joined: {sql: 'SELECT U.town, L.Id AS Key FROM upper u JOIN lower l ON u.id = l.ID - 1'}
           twins: {sql: 'SELECT 1 AS a, 2 AS \"A\"'}",
    );
    sandbox.write("upper.csv", "ID,Town\n1,Bonn\n").write("lower.csv", "id\n2\n").run("run", 0);
    assert_eq!(sandbox.rows("SELECT * FROM both ORDER BY 1"), "1 2");
    assert_eq!(
        sandbox.json("sql SELECT*FROM\tjoined", 0),
        serde_json::json!([{"Town": "Bonn", "Key": 2}])
    );
    assert_eq!(sandbox.rows("SELECT A, a FROM twins"), "2,1");

    sandbox.project("tables: {t: {sql: 'SELECT Ab FROM (SELECT 1 AS ab, 2 AS AB)'}}");
    sandbox.run("validate", 2).says(&["`Ab` could be `AB` or `ab`"]);
}

#[test]
fn a_run_has_one_today_in_the_projects_zone() {
    let sandbox = Sandbox::new(
        "time_zone: Pacific/Kiritimati\ntables: {t: {sql: 'SELECT current_date AS d, today() AS e'}}",
    );
    sandbox.run("run --today 2013-02-08", 0);
    assert_eq!(sandbox.rows("SELECT * FROM t"), "2013-02-08,2013-02-08");

    let project = Project::load(sandbox.path("tablegate.yaml")).unwrap();
    let report =
        project.run(&Options::default().now("2025-06-01T11:00:00Z".parse().unwrap())).unwrap();
    assert_eq!(
        (report.today.to_string(), sandbox.rows("SELECT d FROM t")),
        ("2025-06-02".into(), "2025-06-02".into())
    );
}

#[test]
fn to_timestamp_of_a_text_column_is_in_the_projects_zone() {
    let sandbox = Sandbox::new(
        "time_zone: Asia/Tokyo
tables:
  given: {source: given.csv, columns: {posted: {type: STRING}}}
  t: {sql: SELECT to_timestamp(posted) AS posted FROM given}",
    );
    sandbox.write("given.csv", "posted\n1970-01-01 09:00:07\n").run("run", 0);
    assert_eq!(
        sandbox.rows("SELECT posted, to_unixtime(posted) FROM t"),
        "1970-01-01T09:00:07+09:00,7"
    );
}

#[test]
fn a_union_of_described_columns_can_be_grouped() {
    let sandbox = Sandbox::new(
        "
tables:
  a: {source: n.csv, columns: {n: {description: One}}}
  b: {source: n.csv, columns: {n: {description: Another}}}
  t: {sql: 'SELECT n, count(*) AS c FROM (SELECT n FROM a UNION ALL SELECT n FROM b) GROUP BY n'}",
    );
    sandbox.write("n.csv", "n\n7\n").run("run", 0);
    assert_eq!(sandbox.rows("SELECT * FROM t"), "7,2");
}

#[test]
fn a_file_that_arrives_later_is_seen_by_the_same_process() {
    let sandbox =
        Sandbox::new("tables: {lake: {external: in}, t: {sql: SELECT count(*) AS n FROM lake}}");
    let project = Project::load(sandbox.path("tablegate.yaml")).unwrap();
    for count in 1..=2 {
        sandbox.write(&format!("in/{count}.csv"), "n\n1\n");
        assert_eq!(project.run(&Options::default()).unwrap().tables["lake"].rows_in, count);
        assert_eq!(sandbox.rows("SELECT n FROM t"), count.to_string());
    }
}

#[test]
fn types_hold_for_the_whole_file_even_where_its_start_would_not_fit_the_project() {
    let sandbox = Sandbox::new(
        "tables:
           t:
             source: t.csv
             classifiers: [is_positive]
             operators: [summary]
           u: {sql: SELECT sum(late) AS total FROM t}",
    );
    let filler = format!("1,,{}\n", "x".repeat(1000)).repeat(3000);
    sandbox.write("t.csv", format!("n,late,note\n{filler}2.5,-7,\"two\nlines\"\n"));
    for command in ["check", "run"] {
        let verdicts = &sandbox.json(command, 0)["tables"]["t"]["verdicts"];
        assert_eq!(
            (
                &verdicts["@td.dq.n_is_positive"]["passed"],
                &verdicts["@td.dq.late_is_positive"]["failed"]
            ),
            (&3001.into(), &1.into())
        );
    }
    assert_eq!(sandbox.rows("SELECT max(n), max(total) FROM t, u"), "2.5,-7");
}
