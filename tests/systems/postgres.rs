//! These need the server that `.ci/postgres` starts.

mod connecting;
mod reading;
mod writing;

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use tablegate::PostgresSink;

use crate::sandbox::{Ran, Sandbox};

/// A database of its own, and a folder in which `${PG_URL}` names it.
struct Database {
    url: String,
    sandbox: Sandbox,
}

fn psql(url: &str, sql: &str) -> String {
    let mut command = Command::new("psql");
    command.args([url, "-XAtq", "-c", sql]).env("PGTZ", "UTC");
    Ran::of(command.output().unwrap(), 0).stdout.lines().collect::<Vec<_>>().join(" ")
}

impl Database {
    fn new(sql: &str) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let server = std::env::var("TABLEGATE_POSTGRES").unwrap();
        let name = format!("test_{}_{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        psql(&format!("{server}/postgres"), &format!("CREATE DATABASE {name}"));
        let database = Self { url: format!("{server}/{name}"), sandbox: Sandbox::new("") };
        database.sql(sql);
        database
    }

    fn sql(&self, sql: &str) -> String {
        psql(&self.url, sql)
    }

    #[track_caller]
    fn run_at(&self, url: &str, project: &str, status: i32) -> Ran {
        self.sandbox.project(project);
        self.command(url, "run", status)
    }

    #[track_caller]
    fn command(&self, url: &str, arguments: &str, status: i32) -> Ran {
        let mut command = self.sandbox.command(arguments.split(' '));
        let ran = Ran::of(command.env("PG_URL", url).output().unwrap(), status);
        assert!(!ran.all().contains(self.password()), "{}", ran.all());
        ran
    }

    #[track_caller]
    fn run(&self, project: &str, status: i32) -> Ran {
        self.run_at(&self.url, project, status)
    }

    fn name(&self) -> &str {
        self.url.rsplit('/').next().unwrap()
    }

    /// Creates a role that has only these privileges, and gives its URL.
    fn role(&self, privileges: &str) -> String {
        let (role, password) = (self.name(), self.password());
        self.sql(&format!(
            "CREATE ROLE {role} LOGIN PASSWORD '{password}'; GRANT {privileges} TO {role}"
        ));
        self.url.replacen("tablegate", role, 1)
    }

    /// Runs `sql` in another session, while `work` is waiting for the advisory lock 1.
    fn meanwhile<T>(&self, sql: &str, work: impl FnOnce() -> T) {
        let until = |state: &str| {
            format!(
                "SET statement_timeout = '60s'; DO $$ BEGIN WHILE NOT EXISTS (
                    SELECT FROM pg_locks JOIN pg_database d ON d.oid = database
                    WHERE locktype = 'advisory' AND objid = 1 AND datname = current_database() AND {state}
                ) LOOP PERFORM pg_sleep(0.02); END LOOP; END $$"
            )
        };
        let mut other = Command::new("psql");
        other.args([&self.url, "-Xq", "-v", "ON_ERROR_STOP=1", "-c", "SELECT pg_advisory_lock(1)"]);
        other.args(["-c", &until("NOT granted"), "-c", sql]);
        std::thread::scope(|threads| {
            threads.spawn(|| Ran::of(other.output().unwrap(), 0));
            self.sql(&until("granted"));
            work();
        });
    }

    fn password(&self) -> &str {
        self.url.split([':', '@']).nth(2).unwrap()
    }
}

fn reading(query: &str) -> String {
    format!("tables:\n  t:\n    source:\n      url: ${{PG_URL}}\n      query: |\n        {query}\n")
}

fn writing(sql: &str) -> String {
    format!("tables:\n  t:\n    sql: |\n      {sql}\n{TO_OUT}")
}

const TO_OUT: &str = "subscribers: {s: {table: t, url: '${PG_URL}', to_table: out}}\n";

#[test]
#[ignore = "needs a Postgres server"]
fn every_type_makes_the_round_trip() {
    let exact: &[(&str, &[&str])] = &[
        ("boolean", &["t", "f"]),
        ("smallint", &["-32768", "32767"]),
        ("integer", &["-2147483648"]),
        ("bigint", &["9223372036854775807"]),
        ("real", &["0.1", "NaN", "-Infinity"]),
        ("double precision", &["5e-324", "NaN", "-0"]),
        ("numeric(10,2)", &["0", "-0.01", "99999999.99", "10000"]),
        ("numeric(38,0)", &[&"9".repeat(38)]),
        ("numeric(38,37)", &["-1e-37", &format!("9.{}", "9".repeat(37))]),
        ("numeric(76,5)", &[&format!("-{}.99999", "9".repeat(71))]),
        ("text", &["", " é\t\n\\N😀"]),
        ("bytea", &["", "\\x00ff"]),
        ("date", &["0001-01-01", "9999-12-31", "0044-03-15 BC"]),
        ("time without time zone", &["23:59:59.999999"]),
        ("timestamp without time zone", &["1969-12-31 23:59:59.999999", "9999-12-31"]),
        ("timestamp with time zone", &["2025-03-30 02:30:00.000001+05:45"]),
        ("uuid", &["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"]),
        ("json", &[r#"{"b": 1.10,  "b": 2}"#]),
        ("jsonb", &[r#"{"n": 12345678901234567890.123456789}"#, "null"]),
        ("integer[]", &["{}", "{1,NULL,3}"]),
        ("text[]", &[r#"{"","NULL",NULL}"#]),
        ("numeric(5,1)[]", &["{-1.5}"]),
        ("uuid[]", &["{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11,NULL}"]),
        ("timestamp with time zone[]", &["{2025-01-01 00:00+01}"]),
    ];
    let changed: &[(&str, &[&str])] = &[
        ("numeric", &["1e37", "-1e-38", "0.33333333333333333333"]),
        ("numeric(3,-2)", &["12300"]),
        ("numeric(2,5)", &["0.00012"]),
        ("numeric(200,100)", &["1e99", "NaN"]),
        ("char(3)", &["a"]),
        ("mood", &["glad"]),
        ("mood[]", &["{glad,NULL}"]),
        ("price", &["1.25"]),
        ("price[]", &["{1.25}"]),
        ("interval", &["1 year -2 days 00:00:00.000001"]),
        ("timetz", &["12:00+05:45"]),
        ("inet", &["127.0.0.1", "::1/64"]),
        ("tstzrange", &["[2025-01-01,infinity)"]),
        ("integer[][]", &["{{1,2},{3,4}}"]),
        ("pair", &["(1,x)"]),
    ];
    let all = || exact.iter().chain(changed).enumerate();
    let listed = |parts: Vec<String>| parts.join(", ");
    let row = |row: usize| {
        let cell = |cells: &[&str]| cells.get(row).map_or("NULL".into(), |it| format!("'{it}'"));
        format!("({row}, {})", listed(all().map(|(_, (_, cells))| cell(cells)).collect()))
    };
    let db = Database::new(&format!(
        r#"CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN price AS numeric(6,2);
        CREATE TYPE pair AS (a int, b text); CREATE SCHEMA "A.b";
        CREATE TABLE "A.b"."In ""put""" (id int, {}); INSERT INTO "A.b"."In ""put""" VALUES {};
        CREATE VIEW input AS TABLE "A.b"."In ""put""""#,
        listed(all().map(|(at, (name, _))| format!("c{at} {name}")).collect()),
        listed((0..5).map(row).collect()),
    ));
    let source = r#"tables: {t: {source: {url: '${PG_URL}', table: '"A.b"."In ""put"""'}}}"#;
    db.run(&format!("{source}\n{TO_OUT}"), 0);
    assert_eq!(
        db.sandbox.rows("SELECT c6, c12, c15, c16 FROM t WHERE id = 0"),
        "0.00,0001-01-01,2025-03-29T20:45:00.000001Z,a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    );
    for (at, (name, _)) in all() {
        let value = match exact.get(at) {
            Some(_) => format!("c{at}::text, format_type(atttypid, atttypmod)"),
            None if *name == "numeric" => format!("trim_scale(c{at})"),
            None => format!("c{at}::{name}"),
        };
        let [before, after] = ["input", "out"].map(|table| {
            db.sql(&format!(
                "SELECT c{at} IS NULL, {value} FROM {table}, pg_attribute
                WHERE attrelid = '{table}'::regclass AND attname = 'c{at}' ORDER BY id"
            ))
        });
        assert_eq!(after, before, "{name}");
    }

    // A table with the original types takes the same rows back.
    db.sql("DROP TABLE out; CREATE TABLE out (LIKE input); ALTER TABLE out DROP c37, DROP c38");
    db.run(&format!("{source}\n{TO_OUT}"), 0);
    let some = "SELECT c25, c27, c28, c29, c30, c31, c33, c34, c35, c36 FROM";
    assert_eq!(
        db.sql(&format!("{some} out ORDER BY id")),
        db.sql(&format!("{some} input ORDER BY id"))
    );
}

#[test]
#[ignore = "needs a Postgres server"]
fn arrow_types_that_postgres_lacks_keep_their_values() {
    let db = Database::new("");
    let select = "SELECT arrow_cast(255, 'UInt8') AS \"@td.dq.a\", 18446744073709551615 AS b, \
        named_struct('x', 'NaN'::double, 'y', [1, NULL]) AS c, [[1], [2, 3]] AS d, \
        TIMESTAMP '2025-01-01 00:00:00.000001' AS e, arrow_cast(90, 'Duration(Second)') AS f";
    db.run(&writing(select), 0);
    assert_eq!(
        db.sql("TABLE out"),
        r#"255|18446744073709551615|{"x": "NaN", "y": [1, null]}|[[1], [2, 3]]|2025-01-01 00:00:00.000001|00:01:30"#
    );
    for (select, fault) in [
        ("SELECT 'a' || chr(0) AS g", "column `g`: text holds a NUL"),
        ("SELECT TIMESTAMP '2025-01-01 00:00:00.000000001' AS e", "column `e`: a time is finer"),
        (&format!("SELECT 1 AS {}", "n".repeat(64)), "longer than the 63 bytes"),
    ] {
        db.run(&writing(select), 4).says(&[fault]);
        assert_eq!(db.sql("SELECT b FROM out"), "18446744073709551615");
    }
}

#[test]
#[ignore = "needs a Postgres server"]
fn what_cannot_be_read_exactly_is_refused() {
    let db = Database::new("CREATE SEQUENCE n; CREATE TABLE kept AS SELECT 1 AS id");
    for (query, fault) in [
        ("SELECT 'NaN'::numeric AS x", "column `x`: a numeric is NaN"),
        ("SELECT 1e-39 AS x", "does not fit NUMERIC(76, 38)"),
        ("SELECT 1e38 AS x", "does not fit NUMERIC(76, 38)"),
        ("SELECT 'infinity'::date AS x", "a date is infinite"),
        ("SELECT '-infinity'::timestamptz AS x", "a timestamp is infinite"),
        ("SELECT '24:00'::time AS x", "24:00:00"),
        ("SELECT ARRAY[[1], [2]] AS x", "several dimensions"),
        ("SELECT 1 AS x, 2 AS x", "two columns are named `x`"),
        ("SELECT 1 / (20000 - n) AS x FROM generate_series(1, 30000) n", "division by zero"),
        ("SELECT nextval('n')", "read-only transaction"),
        ("SELECT 1; DELETE FROM kept", "multiple commands"),
        ("TABLE missing", "does not exist"),
    ] {
        db.run(&reading(query), 3).says(&["cannot read a Postgres query", fault]);
    }
    db.run(&reading("SELECT n FROM generate_series(1, 20000) n, kept -- all"), 0);
    assert_eq!(db.sandbox.rows("SELECT count(*), sum(n) FROM t"), "20000,200010000");
    let external = "tables: {e: {external: {url: '${PG_URL}', table: Kept}, \
        expect: [primarykey_named: {column: id}]}}";
    db.run(external, 0);
    db.sql("INSERT INTO kept VALUES (1)");
    db.run(external, 1);
}

#[test]
#[ignore = "needs a Postgres server"]
fn sslmode_decides_what_is_verified() {
    let db = Database::new(
        "DO $$ BEGIN CREATE ROLE by_certificate LOGIN;
        EXCEPTION WHEN duplicate_object THEN END $$",
    );
    let files = std::env::var("TABLEGATE_POSTGRES_FILES").unwrap();
    let project = reading("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid();");
    let url = |host: &str, query: &str| {
        format!("{}?{}", db.url.replace("127.0.0.1", host), query.replace('$', &files))
    };
    for (host, query, outcome) in [
        ("127.0.0.1", "", Ok("true")),
        ("127.0.0.1", "sslmode=disable", Ok("false")),
        ("127.0.0.1", "sslmode=require", Ok("true")),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=$/ca.crt", Ok("true")),
        ("localhost", "sslmode=verify-full&sslrootcert=$/ca.crt", Ok("true")),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=$/ca.crt", Err("not valid for name")),
        ("localhost", "sslmode=verify-ca&sslrootcert=$/stranger.crt", Err("UnknownIssuer")),
        ("localhost", "sslmode=require&sslrootcert=$/stranger.crt", Err("UnknownIssuer")),
        ("localhost", "sslmode=verify-full", Err("UnknownIssuer")),
        ("localhost", "sslmode=verify-full&sslrootcert=none.crt", Err("`sslrootcert`")),
        ("localhost", "password=wrong", Err("password authentication failed")),
        ("localhost", "user=by_certificate", Err("client certificate")),
        (
            "localhost",
            "user=by_certificate&sslcert=$/by_certificate.crt&sslkey=$/by_certificate.key",
            Ok("true"),
        ),
    ] {
        let ran = db.run_at(&url(host, query), &project, if outcome.is_ok() { 0 } else { 3 });
        match outcome {
            Ok(ssl) => assert_eq!(db.sandbox.rows("SELECT ssl FROM t"), ssl),
            Err(fault) => drop(ran.says(&[fault])),
        }
    }
}

#[test]
#[ignore = "needs a Postgres server"]
fn a_password_is_never_printed_or_stored() {
    let db = Database::new("CREATE TABLE input AS SELECT 1 AS id");
    let project = |url: &str, table: &str| {
        format!("tables: {{t: {{source: {{url: '{url}', table: {table}}}}}}}\n{TO_OUT}")
    };
    db.run(&project(&db.url, "input"), 0);
    db.run(&project(&db.url, "missing"), 3);
    db.run(&project(&format!("{}?sslmode=none", db.url), "input"), 2).says(&["`sslmode`"]);
    db.run(&project("${TABLEGATE_UNSET}", "input"), 2).says(&["`TABLEGATE_UNSET` is not set"]);
    for file in db.sandbox.files(".tablegate") {
        assert!(!String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains(db.password()));
    }
    assert!(!format!("{:?}", PostgresSink::new(&db.url, "t")).contains(db.password()));
}

#[test]
fn a_silent_server_times_out() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://u@{}?connect_timeout=1", silent.local_addr().unwrap());
    Sandbox::new(&format!("tables: {{t: {{source: {{url: '{url}', table: t}}}}}}"))
        .run("run", 3)
        .says(&["did not answer in 1 s"]);
}

#[test]
#[ignore = "needs a Postgres server"]
fn replacing_keeps_the_table_and_never_changes_a_value() {
    let db = Database::new(
        "CREATE TABLE out (id int PRIMARY KEY, code varchar(2), price numeric(5,1), n serial);
        CREATE VIEW ids AS SELECT id FROM out; GRANT SELECT ON out TO PUBLIC;
        INSERT INTO out VALUES (9)",
    );
    db.run(&writing("SELECT 1 AS \"ID\", 'ab' AS code, 1.5 AS price, true AS added"), 0);
    assert_eq!(db.sql("TABLE out"), "1|ab|1.5|2|t");
    for (select, fault) in [
        ("SELECT 2 AS id, 'abc' AS code", "column `code`: its type there"),
        ("SELECT 2 AS id, 1.25 AS price", "column `price`: its type there"),
        ("SELECT 2147483648 AS id", "column `id`: its type there"),
        ("SELECT unnest([2, 2]) AS id", "duplicate key"),
    ] {
        db.run(&writing(select), 4).says(&[fault]);
    }
    assert_eq!(db.sql("SELECT id, has_table_privilege('public', 'out', 'SELECT') FROM ids"), "1|t");

    db.sql("CREATE TABLE child AS TABLE ids; ALTER TABLE child ADD FOREIGN KEY (id) REFERENCES out ON DELETE CASCADE");
    db.run(&writing("SELECT 1 AS id"), 4).says(&["would change `child`"]);

    db.sql("DROP TABLE out CASCADE");
    for (value, stored) in [("1", "1"), ("1.5", "1.5"), ("'x'", "x")] {
        db.run(&writing(&format!("SELECT {value} AS v")), 0);
        assert_eq!(db.sql("TABLE out"), stored);
    }
}

#[test]
#[ignore = "needs a Postgres server"]
fn a_failed_delivery_catches_up_without_repeating_rows() {
    let db = Database::new("CREATE TABLE out (id bigint); INSERT INTO out VALUES (0)");
    let project = "tables: {t: {source: in/*.csv, mode: append}}
subscribers: {s: {table: t, url: '${PG_URL}', to_table: public.out, mode: append}}";
    db.sandbox.write("in/1.csv", "id\n1\n");
    db.run(project, 4).says(&["rows that `s` did not write"]);
    assert_eq!(db.sql("DELETE FROM out RETURNING id"), "0");
    db.run(project, 0);

    db.sql("ALTER TABLE out ADD CONSTRAINT small CHECK (id < 3)");
    db.sandbox.write("in/2.csv", "id,note\n2,a\n3,b\n");
    db.run(project, 4).says(&["ommitted", "small"]);
    assert_eq!((&*db.sandbox.rows("SELECT count(*) FROM t"), &*db.sql("TABLE out")), ("3", "1"));
    for change in ["ALTER TABLE out DROP CONSTRAINT small", "", "DROP TABLE out"] {
        db.sql(change);
        db.run(project, 0);
        assert_eq!(db.sql("TABLE out ORDER BY id"), "1| 2|a 3|b");
    }
}

#[test]
#[ignore = "needs a Postgres server"]
fn kind_names_postgres_as_a_source_and_a_sink() {
    let database = Database::new("CREATE TABLE a AS SELECT 7 AS n");
    let project = "tables: {t: {source: {kind: postgres, url: '${PG_URL}', table: a}}}
subscribers: {s: {table: t, kind: postgres, url: '${PG_URL}', to_table: b, mode: append}}";
    database.run(project, 0);
    assert_eq!(database.sql("SELECT n, subscriber FROM b, _tablegate_positions"), "7|s");
    let both = project.replace("table: a", "table: a, query: SELECT 1");
    database.run(&both, 2).says(&["either `table` or `query`"]);
}
