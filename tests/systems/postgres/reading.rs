//! What a source sees of a database.

use super::{Database, TO_OUT, reading};

#[test]
#[ignore = "needs a Postgres server"]
fn values_are_read_as_postgres_compares_and_prints_them() {
    let db = Database::new("CREATE DOMAIN host AS inet; CREATE DOMAIN code AS char(4)");
    let range = "'[2025-01-01 00:00+01,infinity)'::tstzrange";
    let in_utc = r#"["2024-12-31 23:00:00+00",infinity)"#;
    for (value, text) in [
        ("'AB'::char(5)", "AB"),
        ("'AB'::code", "AB"),
        ("ARRAY['AB'::char(5)]", "AB"),
        ("'10.0.0.1'::inet", "10.0.0.1"),
        ("'10.0.0.1/8'::host", "10.0.0.1/8"),
        ("ARRAY['::1'::inet]", "::1"),
        ("'10.0.0.1'::cidr", "10.0.0.1/32"),
        (range, in_utc),
        (&format!("ARRAY[{range}]"), in_utc),
        (&format!("tstzmultirange({range})"), &format!("{{{in_utc}}}")),
        ("'(,0044-03-15 12:00+00 BC]'::tstzrange", r#"(,"0044-03-15 12:00:00+00 BC"]"#),
        ("'empty'::tstzrange", "empty"),
        // The query itself keeps the session's zone.
        ("'2025-01-01 23:00+00'::timestamptz::date::text", "2025-01-02"),
    ] {
        db.run(&reading(&format!("SELECT {value} AS x UNION ALL SELECT NULL")), 0);
        let x = if value.starts_with("ARRAY") { "x[1]" } else { "x" };
        let counts = format!("SELECT count(*) FILTER (WHERE {x} = '{text}'), count(x) FROM t");
        assert_eq!(db.sandbox.rows(&counts), "1,1", "{}", db.sandbox.rows("SELECT x FROM t"));
    }
}

#[test]
#[ignore = "needs a Postgres server"]
fn rows_that_a_policy_hides_are_unchecked_unless_that_is_meant() {
    let db = Database::new(
        "CREATE TABLE input AS SELECT 1 AS id; CREATE TABLE out AS TABLE input;
        ALTER TABLE input ENABLE ROW LEVEL SECURITY;
        CREATE VIEW as_reader WITH (security_invoker) AS TABLE input;
        CREATE VIEW as_owner AS TABLE input",
    );
    let url = db.role("SELECT ON input, as_reader, as_owner");
    db.sql("GRANT ALL ON out TO PUBLIC");
    let run = |url: &str, source: &str, status| {
        db.sandbox.project(&format!(
            "tables: {{t: {{source: {{url: '${{PG_URL}}', {source}}}}}}}\n{TO_OUT}"
        ));
        db.command(url, "run --fail-on warning --format json", status)
    };
    for source in ["table: input", "table: as_reader", "query: SELECT count(*) AS id FROM input"] {
        run(&url, source, 1).says(&["\"unchecked\"", "allow_row_security"]);
        assert_eq!(db.sql("TABLE out"), "1");
    }
    run(&db.url, "table: input", 0);
    run(&url, "table: as_owner", 0);
    assert_eq!(db.sql("TABLE out"), "1");
    run(&url, "table: input, allow_row_security: true", 0);
    assert_eq!(db.sql("TABLE out"), "");
}

/// `a` is read first, and waits for the lock of [`Database::meanwhile`].
const TWO_TABLES: &str = "tables:
  a: {source: {url: '${PG_URL}', query: 'SELECT id FROM a, pg_advisory_xact_lock_shared(1)'}}
  b: {source: {url: '${PG_URL}?application_name=other', table: b}}";

#[test]
#[ignore = "needs a Postgres server"]
fn the_tables_of_one_database_are_read_from_one_snapshot() {
    let db = Database::new("CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE b AS TABLE a");
    db.meanwhile("INSERT INTO a VALUES (2); INSERT INTO b VALUES (2)", || db.run(TWO_TABLES, 0));
    assert_eq!(
        [db.sandbox.rows("SELECT id FROM a"), db.sandbox.rows("SELECT id FROM b")],
        ["1", "1"]
    );
    assert_eq!(db.sql("TABLE b"), "1 2");
}

#[test]
#[ignore = "needs a Postgres server"]
fn a_table_that_is_refilled_after_the_snapshot_is_not_read_as_empty() {
    let db = Database::new(
        "CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE b (id int) PARTITION BY LIST (id);
        CREATE TABLE part PARTITION OF b DEFAULT; INSERT INTO b VALUES (1)",
    );
    for (refill, rows) in [
        ("TRUNCATE part; INSERT INTO b VALUES (2)", "2"),
        ("DROP TABLE b; CREATE TABLE b AS SELECT 3 AS id", "3"),
    ] {
        db.meanwhile(refill, || db.run(TWO_TABLES, 0));
        assert_eq!(db.sandbox.rows("SELECT id FROM b"), rows);
    }
}

#[test]
#[ignore = "needs a Postgres server"]
fn a_role_that_cannot_share_a_snapshot_still_reads() {
    let db = Database::new("CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE b AS TABLE a");
    let url = db.role("SELECT ON a, b");
    db.sql("REVOKE EXECUTE ON FUNCTION pg_export_snapshot FROM PUBLIC");
    db.run_at(&url, TWO_TABLES, 0);
    assert_eq!(db.sandbox.rows("SELECT id FROM b"), "1");
}
