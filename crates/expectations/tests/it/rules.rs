//! What single expectations promise, beyond their counts.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::datatypes::{self, DataType, Field};
use datafusion::datasource::empty::EmptyTable;
use serde_json::json;
use tablegate_core::{Criticality, Status};
use tablegate_expectations::*;

use crate::support::{Db, assert_says, block_on, counts, day, on_t, with_history};

#[test]
fn a_threshold_is_exact_and_strict() {
    let db = Db::new().create("t", "SELECT value AS n FROM generate_series(1, 100)");
    let passes = |low, threshold| {
        db.result(ValuesToBeBetween::new("n", low, 100).threshold(threshold)).passed
    };
    assert_eq!(
        [passes(8, 0.07), passes(7, 0.07), passes(30, 0.29), passes(1, 0.0)],
        [false, true, false, true]
    );
    assert!(!db.result(TableCountGreater::new(1).threshold(1.0).filter("n < 0")).passed);
    assert!(db.result(NotNull::new("n").filter("n < 0")).passed);
    assert_says(&db.error(NotNull::new("n").threshold(f64::NAN)), "not a fraction");
}

#[test]
fn expectations_are_data_with_tailers_spellings() {
    let read = |item| serde_json::from_value::<Expectation>(item);
    let items = [
        (json!({"primarykey": {}}), PrimaryKey::new().into()),
        (
            json!({"all_null": {"column": "c", "where": "a > 1", "criticality": "warning"}}),
            AllNull::new("c").filter("a > 1").warning().into(),
        ),
        (
            json!({"foreignkey": {"column": ["a"], "target_tablename": "u", "target_column": ["b"]}}),
            ForeignKey::new("a", "u", "b").into(),
        ),
        (
            json!({"everyday_increasing_since": {"value": "2025-01-01"}}),
            EveryDayIncreasingSince::new(day("2025-01-01")).into(),
        ),
        (
            json!({"everyweek_since": {"column": "d", "start_date": "2025-01-01", "minimum": 2}}),
            EveryWeekSince::new("d", "2025-01-01").minimum(2).into(),
        ),
        (
            json!({"table_count_between": {"value": ["1", 2], "threshold": 0.5}}),
            TableCountBetween::new(1, 2).threshold(0.5).into(),
        ),
        (json!({"type": {"column": "c", "type": "DATE"}}), Type::new("c", "DATE").into()),
        (
            json!({"values_to_be_between": {"column": "c", "value": [0.1, "2"]}}),
            ValuesToBeBetween::new("c", 0.1, "2").into(),
        ),
        (
            json!({"freshness": {"column": "c", "max_age": "2h"}}),
            Freshness::new("c", Duration::from_secs(7200)).into(),
        ),
        (
            json!({"schema": {"columns": {"c": "DATE"}}}),
            Expectation::from(Schema::new().column("c", "DATE")),
        ),
    ];
    for (item, built) in items {
        assert_eq!(read(item).unwrap(), built);
        assert_eq!(read(json!(built)).unwrap(), built);
    }
    assert!(read(json!({"not_null": {"column": "c", "treshold": 0.1}})).is_err());
    let skipped = on_t(NotNull::new("c").warning()).skipped();
    assert_eq!(
        (skipped.status, skipped.passed, skipped.criticality),
        (Status::Skipped, false, Criticality::Warning)
    );
}

#[test]
fn literals_compare_exactly_in_the_columns_type() {
    let db = Db::new().create(
        "t",
        "SELECT 9007199254740993 AS big, CAST(100 AS TINYINT) AS tiny, CAST(0.1 AS REAL) AS single, true AS flag, \
         arrow_cast('18446744073709551615', 'UInt64') AS huge, CAST(1.25 AS DECIMAL(3, 2)) AS price, \
         TIMESTAMP '2025-01-01 00:30:00' AS wall, TIME '08:00:00' AS opens, X'6162' AS bytes, \
         arrow_cast('2024-12-31T23:30:00Z', 'Timestamp(s, \"Asia/Tokyo\")') AS ts",
    );
    for (column, inside, outside) in [
        ("big", ["9007199254740993", "1e30"], ["0", "9007199254740992"]),
        ("tiny", ["-1000", "1000"], ["100.1", "100.9"]),
        ("single", ["0.1", "0.1"], ["0.11", "1"]),
        ("flag", ["TRUE", "true"], ["false", "false"]),
        ("huge", ["18446744073709551615", "inf"], ["-5", "18446744073709551614"]),
        ("price", ["1.250", "99999"], ["1.251", "2"]),
        ("wall", ["2024-12-31T23:30:00Z", "9999-12-31"], ["0001-01-01", "2025-01-01"]),
        ("ts", ["2025-01-01 00:30:00", "9999-12-31"], ["2025-01-01 00:30:00.5", "2026-01-01"]),
        ("opens", ["8:00:00", "09:00:00"], ["08:00:01", "23:59:59"]),
        ("bytes", ["ab", "b"], ["b", "c"]),
    ] {
        let between = [inside, outside]
            .map(|[low, high]| db.rejected(ValuesToBeBetween::new(column, low, high)));
        assert_eq!(between, [0, 1], "{column}");
        assert_eq!(db.rejected(ValuesToBeInSet::new(column, outside)), 1, "{column}");
    }
    for (column, value) in [
        ("single", "0.1"),
        ("price", "1.250"),
        ("ts", "2025-01-01 00:30:00"),
        ("flag", "true"),
        ("bytes", "ab"),
    ] {
        assert_eq!(db.rejected(ValuesToContain::new(column, value, 2)), 1, "{column}");
    }
    assert_says(
        &db.error(ValuesToBeInSet::new("wall", [5])),
        "`wall` is DATETIME, and cannot be compared with `5`",
    );
    assert_says(&db.error(ValuesToBeBetween::new("ts", "2025-02-01", "2025-01-01")), "wrong order");
    assert_says(&db.error(ValuesToBeBetween::new("single", 0, f64::NAN)), "NaN cannot be a bound");
}

#[test]
fn keys_of_two_types_match_only_equal_values() {
    let db = Db::new()
        .create("t", "SELECT * FROM (VALUES (9007199254740993, DATE '2025-01-01'), (2, DATE '2025-01-02')) v(n, d)")
        .create(
            "u",
            "SELECT *, CAST(2 AS TINYINT) AS tiny, CAST(2 AS DECIMAL(4, 2)) AS exact, true AS flag FROM (VALUES \
             (9007199254740992.0, '2', TIMESTAMP '2025-01-01 00:00:00'), (2.0, 'abc', TIMESTAMP '2025-01-02 09:00:00')) v(x, s, ts)",
        );
    for target in ["x", "s", "tiny", "exact"] {
        assert_eq!(
            db.result(ForeignKey::new("n", "u", target)).examples,
            ["9007199254740993"],
            "{target}"
        );
    }
    assert_eq!(db.rejected(ForeignKey::new("d", "u", "ts")), 1);
    assert_says(&db.error(ForeignKey::new("d", "u", "flag")), "`d` is DATE, not BOOL as `flag` is");
    assert_says(&db.error(ForeignKey::new(["n", "d"], "u", "x")), "2 parts");
}

#[test]
fn the_primary_key_is_the_one_marked_column() {
    let described = Field::new("id", DataType::Int64, true)
        .with_metadata(HashMap::from([("description".into(), "Key #PK".into())]));
    let with = |other: &str| {
        let (db, fields) =
            (Db::new(), vec![described.clone(), Field::new(other, DataType::Int64, true)]);
        db.0.register_table(
            "t",
            Arc::new(EmptyTable::new(Arc::new(datatypes::Schema::new(fields)))),
        )
        .unwrap();
        db
    };
    assert_eq!(with("pkg").result(PrimaryKey::new()).column.as_deref(), Some("id"));
    assert_says(
        &with("PK_other").error(PrimaryKey::new()),
        "several columns marked as its primary key: `id`, `PK_other`",
    );
}

#[test]
fn a_timestamps_day_and_age_are_those_of_the_calendars_zone() {
    let db = Db::new().create(
        "t",
        "SELECT arrow_cast(s, 'Timestamp(ns, \"UTC\")') AS ts, s, TIMESTAMP '2025-04-04 11:00:00' AS wall, 1 AS n \
         FROM (VALUES ('2025-04-02T22:30:00Z')) v(s)",
    );
    for column in ["ts", "s"] {
        assert_eq!(
            db.result(EveryDaySince::new(column, "2025-04-02")).examples,
            ["2025-04-02", "2025-04-04"]
        );
    }
    let fresh =
        |column, seconds| db.result(Freshness::new(column, Duration::from_secs(seconds))).passed;
    assert_eq!(
        [fresh("wall", 3600), fresh("wall", 3599), fresh("ts", 127_800), fresh("s", 127_799)],
        [true, false, true, false]
    );
    assert_eq!(
        counts(&db.result(EveryDaySince::new("ts", "2025-04-03").end_date("current_date - 1"))),
        (0, 1)
    );
    assert!(db.evaluate(&[on_t(EveryDaySince::new("ts", "2026-01-01"))])[0].warning.is_some());
    assert_says(&db.error(EveryDaySince::new("n", "2025-04-03")), "`n` is INT64, not a date");
    assert_says(&db.error(EveryDaySince::new("ts", "2025-13-01")), "`2025-13-01` is not a date");
    assert_says(
        &db.error(EveryDaySince::new("ts", "2025-04-03").end_date("2025-04-02")),
        "is before",
    );
}

#[test]
fn a_value_in_the_future_does_not_make_a_table_fresh_in_silence() {
    let evaluate = |newest: &str, filter: &str| {
        let rows = format!(
            "SELECT CAST(s AS DATE) AS d, s FROM (VALUES ('2020-01-01'), ('{newest}')) v(s)"
        );
        let db = Db::new().create("t", &rows);
        ["d", "s"].map(|column| {
            let fresh = Freshness::new(column, Duration::from_secs(86_400)).filter(filter);
            let found = db.evaluate(&[on_t(fresh)]).remove(0);
            (found.result.passed, found.warning.is_some_and(|it| it.message.contains("future")))
        })
    };
    assert_eq!(evaluate("2025-04-05", "TRUE"), [(true, false); 2]);
    assert_eq!(evaluate("2025-04-06", "TRUE"), [(true, true); 2]);
    assert_eq!(evaluate("9999-12-31", "TRUE"), [(true, true); 2]);
    assert_eq!(evaluate("9999-12-31", "d <= current_date"), [(false, false); 2]);
}

#[test]
fn counts_are_compared_with_each_earlier_days_last() {
    let db = Db::new().create("t", "SELECT * FROM generate_series(1, 5)");
    let runs = [("03-31", 99), ("04-01", 9), ("04-01", 3), ("04-03", 6), ("04-04", 1)];
    let history = History::default()
        .counts("t", runs.map(|(date, rows)| (day(&format!("2025-{date}")), rows)).into());
    let increasing = EveryDayIncreasingSince::new("2025-04-01");
    let found = with_history(&db, increasing.clone(), &history);
    assert_eq!((counts(&found.result), found.warning), ((1, 2), None));
    assert_eq!(found.result.examples, ["2025-04-04 (5 rows after 6)"]);

    let first = with_history(&db, increasing.clone(), &History::default());
    assert!(first.result.passed && on_t(increasing).needs_history());
    assert_says(&first.warning.unwrap().message, "nothing was compared");
}

#[test]
fn a_schema_is_compared_with_the_declared_or_the_committed_one() {
    let db = Db::new()
        .create("t", "SELECT 1 AS id, 'a' AS name, CAST(1 AS DECIMAL(5, 2)) AS price, 1.5 AS new");
    let declared = Schema::new()
        .column("ID", "integer")
        .column("name", "DATE")
        .column("price", "NUMERIC(5, 2)")
        .column("gone", "BOOL");
    assert_eq!(
        db.result(declared.clone()).examples,
        ["name is STRING, not DATE", "gone is missing", "new is not declared"]
    );
    assert_eq!(counts(&db.result(declared.allow_extra_columns())), (2, 4));

    let text = DataType::Dictionary(DataType::Int32.into(), DataType::LargeUtf8.into());
    let before = [("id", DataType::Int32), ("name", text), ("gone", DataType::Boolean)];
    let before = datatypes::Schema::new(
        before.map(|(name, data_type)| Field::new(name, data_type, true)).to_vec(),
    );
    let found = with_history(&db, Schema::new(), &History::default().schema("t", before.into()));
    assert_eq!(found.result.examples, ["id is Int64, and was Int32", "gone was lost"]);
    assert!(with_history(&db, Schema::new(), &History::default()).warning.is_some());
}

#[test]
fn a_query_only_reads_and_shows_only_the_values_of_its_own_table() {
    let db = Db::new()
        .create("t", "SELECT value AS n, 'x' AS s FROM generate_series(1, 9)")
        .create("stored", "SELECT 2 AS n, 'secret' AS email");
    let query = "WITH few AS (SELECT * FROM t WHERE n < 4) SELECT f.n AS id, email FROM few f \
                 JOIN People p ON f.n >= p.n, generate_series(1, 1) WHERE current_date = '2025-04-04'";
    let check = on_t(Sql::new(query));
    assert_eq!(
        check.tables().iter().map(|name| name.table.as_str()).collect::<Vec<_>>(),
        ["t", "People"]
    );
    let found =
        db.results(&[check.map_tables(|name| name.table.replace("People", "stored"))]).remove(0);
    assert_eq!(
        (counts(&found), found.examples, found.columns),
        ((2, 9), vec!["2".into(), "3".into()], vec!["n".into()])
    );

    let found = db.result(Sql::new("SELECT s || n FROM t ORDER BY n DESC"));
    assert_eq!(found.examples, ["x1", "x2", "x3", "x4", "x5"]);
    assert_eq!(found.columns, ["n", "s"]);

    let plan = block_on(db.0.sql("SELECT n FROM t WHERE n = 1")).unwrap().into_unoptimized_plan();
    assert_eq!(
        db.results(&[on_t(Sql::new("SELECT * FROM elsewhere")).with_sql_plan(plan)])[0].rejected,
        Some(1)
    );
    for query in [
        "DROP TABLE t",
        "SELECT 1; SELECT 2",
        "SELECT * INTO u FROM t",
        "INSERT INTO t SELECT * FROM t",
        "COPY t TO 'x.csv'",
        "",
    ] {
        assert_says(&db.error(Sql::new(query)), "must be one SELECT");
    }
    assert_says(&db.error(Sql::new("SELECT absent FROM t")), "cannot be planned");
}

#[test]
fn a_name_that_is_missing_is_not_taken_for_an_expression() {
    let db = Db::new().create("t", r#"SELECT 1 AS "Amount (EUR)", 2 AS "net-price""#);
    assert_says(&db.error(NotNull::new("Amount (USD)")), "the nearest is `Amount (EUR)`");
    assert_says(&db.error(NotNull::new("net-prize")), "no column `net-prize`");
    assert_says(&db.error(NotNull::new("true")), "no column `true`");
}
