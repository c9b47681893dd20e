"""The ADBC connector, on the drivers of SQLite, DuckDB and Postgres from their makers' packages."""

import contextlib
import datetime
import json
import os
import sqlite3
import subprocess
import sys
import time
import uuid
from decimal import Decimal
from pathlib import Path

import adbc_driver_postgresql.dbapi
import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tablegate as tg


class Database:
    def __init__(self, driver):
        self.driver, self.uri = driver, "shop.db"
        if driver == "postgresql":
            server, name = os.environ["TABLEGATE_POSTGRES"], f"adbc_{uuid.uuid4().hex}"
            self.uri = f"{server}/postgres"
            self.sql(f"CREATE DATABASE {name}")
            self.uri = f"{server}/{name}"
        self.keys = {"kind": "adbc", "driver": driver, "uri": self.uri}

    def sql(self, *statements):
        connect = {
            "sqlite": lambda: sqlite3.connect(self.uri, isolation_level=None),
            "duckdb": lambda: duckdb.connect(self.uri),
            "postgresql": lambda: adbc_driver_postgresql.dbapi.connect(self.uri, autocommit=True),
        }
        connection = connect[self.driver]()
        with contextlib.closing(connection), contextlib.closing(connection.cursor()) as cursor:
            for statement in statements:
                cursor.execute(statement)
            return cursor.fetchall() if statements[-1].startswith("SELECT") else None


POSTGRES = pytest.param("postgresql", marks=pytest.mark.servers)


@pytest.fixture(params=["sqlite", "duckdb", POSTGRES])
def database(request):
    return Database(request.param)


def start(*words):
    command = [sys.executable, "-m", "tablegate", *words]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def run(status, *words, **sections):
    """Runs the command, on a new project file if any sections are given, and gives its output."""
    if sections:
        Path("tablegate.yaml").write_text(json.dumps({"owner": "a@example.com"} | sections))
    process = start("run", *words)
    output = process.communicate(timeout=120)[0]
    assert process.returncode == status, output
    return output


def rows(table):
    return [tuple(row.values()) for row in pa.table(tg.Project.load().table(table)).to_pylist()]


def appending(database, table="clean", **keys):
    Path("in").mkdir(exist_ok=True)
    sink = database.keys | {"table": "t", "to_table": table, "mode": "append"}
    return {
        "tables": {"t": {"source": "in", "mode": "append"}},
        "subscribers": {"out": sink},
    } | keys


def test_tables_and_queries_are_read_and_odd_names_stay_names(database):
    name = '"Odd; ""x"""'
    database.sql(
        f'CREATE TABLE {name} (n BIGINT, "a""`b" TEXT, empty TEXT)',
        f"INSERT INTO {name} VALUES (1, 'x', NULL), (-2, NULL, NULL)",
        "CREATE TABLE nothing_yet (n BIGINT)",
    )
    positive = {
        "classifiers": [{"is_positive": {"column_names": ["n"]}}],
        "operators": [{"filter": {"criteria": "any_failed"}}],
    }
    tables = {
        "t": {"source": database.keys | {"table": name}} | positive,
        "q": {"source": database.keys | {"query": f"SELECT min(n) AS least FROM {name} -- one"}},
        "none": {"source": database.keys | {"table": "nothing_yet"}} | positive,
    }
    sink = database.keys | {"table": "t", "to_table": '"Copy; ""y"""'}
    for _ in range(2):
        run(0, tables=tables, subscribers={"out": sink})
    assert (rows("t"), rows("q"), rows("none")) == ([(1, "x", None)], [(-2,)], [])
    assert database.sql('SELECT * FROM "Copy; ""y"""') == [(1, "x", None)]


def test_only_the_columns_that_are_needed_are_asked_for():
    database = Database("duckdb")
    database.sql("CREATE VIEW v AS SELECT range AS n, error('read')::TEXT AS other FROM range(3)")
    table = {"external": database.keys | {"table": "v"}, "expect": [{"unique": {"column": "n"}}]}
    assert "passed" in run(0, tables={"t": table, "unchecked": {"external": table["external"]}})

    # The rows that fail are still kept whole, and a query on all columns still sees them all.
    database.sql("CREATE OR REPLACE VIEW v AS SELECT 1 AS n, range AS other, 7 AS c FROM range(2)")
    run(1, tables={"t": table})
    assert pa.table(tg.Project.load().failures("t"))["other"].to_pylist() == [0, 1]
    once = {"sql": {"query": "SELECT 1 FROM (SELECT DISTINCT * FROM t) HAVING count(*) != 2"}}
    folded = {"not_null": {"column": "n", "where": "other > 0 OR TRUE"}}
    for rule in (
        once,
        folded,
        {"schema": {"columns": {"n": "INT64", "other": "INT64", "c": "INT64"}}},
    ):
        run(0, tables={"t": table | {"expect": [rule]}})


def test_leaving_columns_out_does_not_change_what_a_position_means():
    database = Database("duckdb")
    database.sql("CREATE TABLE t AS FROM (VALUES (1, 1, 5), (2, 2, -5)) v(id, day, amount)")
    latest = "SELECT amount FROM (SELECT * FROM t ORDER BY 2 DESC LIMIT 1) WHERE amount < 0"
    table = {"external": database.keys | {"table": "t"}, "expect": [{"sql": {"query": latest}}]}
    run(1, tables={"t": table})


def test_rows_that_a_destination_drops_in_silence_fail_the_delivery():
    database = Database("sqlite")
    database.sql("CREATE TABLE clean (n INTEGER UNIQUE ON CONFLICT IGNORE)")
    project = appending(database)
    for night, rows, status in [(1, "1", 0), (2, "1\n2", 4)]:
        Path(f"in/{night}.csv").write_text(f"n\n{rows}\n")
        run(status, **project)
    assert database.sql("SELECT n FROM clean") == [(1,)]
    project["subscribers"]["out"]["uri"] = ":memory:"
    assert "file" in run(4, **project)


def test_an_appending_subscriber_sends_each_row_once_and_knows_its_store(database):
    project = appending(database)
    for night in (1, 2, 2):
        Path(f"in/{night}.csv").write_text(f"n\n{night}\n")
        run(0, **project)
    assert database.sql("SELECT n FROM clean ORDER BY n") == [(1,), (2,)]
    database.sql("DROP TABLE clean")
    run(0)
    assert database.sql("SELECT n FROM clean ORDER BY n") == [(1,), (2,)]

    Path("in/1.csv").unlink()
    assert "foreign_destination" in run(4, **project, store="scratch")
    run(0, "--resend", "out")
    assert database.sql("SELECT n FROM clean") == [(2,)]


def test_racing_deliveries_repeat_no_row(database):
    project = appending(database)
    for night in range(3):
        Path(f"in/{night}.csv").write_text(f"n\n{night}\n")
        run(0, tables=project["tables"])
        Path("tablegate.yaml").write_text(json.dumps({"owner": "a@example.com"} | project))
        for process in [start("run") for _ in range(4)]:
            process.communicate(timeout=120)
        run(0)
    assert database.sql("SELECT n FROM clean ORDER BY n") == [(0,), (1,), (2,)]


def test_a_failed_delivery_changes_nothing_and_the_next_makes_up_for_it(database):
    database.sql("CREATE TABLE clean (note TEXT, n BIGINT)")
    project = appending(database)
    Path("in/1.csv").write_text("n,note\n1.0,a\n")
    run(0, **project)
    Path("in/2.csv").write_text("n,note\n" + "2.0,b\n" * 20_000 + "2.5,c\n")
    for words in [(), ("--resend", "out")]:
        assert "would change a value" in run(4, *words)
        assert database.sql("SELECT * FROM clean") == [("a", 1)]
    database.sql("DROP TABLE clean")
    run(0)
    assert database.sql("SELECT count(*) FROM clean") == [(20_002,)]


def test_values_come_back_as_they_were_sent(database):
    columns = {
        "large": pa.array([2**63 - 1, None], pa.uint64()),
        "price": pa.array([Decimal("1.50"), None], pa.decimal128(9, 2)),
        "day": [datetime.date(2026, 1, 31), None],
        "code": ["007", ""],
        "share": [0.1 + 0.2, None],
    }
    pq.write_table(pa.table(columns), "t.parquet")
    sink = database.keys | {"table": "t", "to_table": "t"}
    run(0, tables={"t": {"source": "t.parquet"}}, subscribers={"out": sink})
    sent = rows("t")
    run(0, tables={"back": {"source": database.keys | {"table": "t"}}})
    if database.driver == "sqlite":
        sent[0] = (sent[0][0], "1.50", "2026-01-31", *sent[0][3:])
    assert rows("back") == sent


def test_a_subscriber_is_refused_its_own_source_by_any_spelling(database):
    database.sql("CREATE TABLE t (n BIGINT)", "INSERT INTO t VALUES (1), (2)")
    tables = {
        "t": {"source": database.keys | {"table": "t"}},
        "u": {"sql": "SELECT max(n) n FROM t"},
    }
    schema = "public" if database.driver == "postgresql" else "main"
    for name, status in [("t", 2), (f"{schema}.T", 4)]:
        run(
            status,
            tables=tables,
            subscribers={"s": database.keys | {"table": "u", "to_table": name}},
        )
    assert database.sql("SELECT count(*) FROM t") == [(2,)]


@pytest.mark.parametrize(
    ("early", "late", "result"),
    [
        ("NULL", "'x'", "x"),
        ("1", "1.5", 1.5),
        ("1", "'n/a'", None),
        ("'x'", "0.1234567890123", None),
        ("1.5", "9007199254740993", None),
        ("'x'", "CAST(x'ff' AS TEXT)", None),
    ],
)
def test_sqlite_is_never_misread_for_what_its_first_rows_hold(early, late, result):
    database = Database("sqlite")
    database.sql(
        "CREATE TABLE t AS WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r LIMIT 3000)"
        f" SELECT iif(i < 3000, {early}, {late}) AS v FROM r"
    )
    output = run(0 if result else 3, tables={"t": {"source": database.keys | {"table": "t"}}})
    if result:
        assert (len(rows("t")), rows("t")[-1]) == (3000, (result,))
    else:
        assert "column `v`" in output


@pytest.mark.parametrize(("declared", "value"), [("REAL", "'NaN'::DOUBLE"), ("NUMERIC", "'007'")])
def test_sqlite_is_sent_nothing_that_it_would_change(declared, value):
    database = Database("sqlite")
    database.sql(f"CREATE TABLE t (v {declared})")
    sink = database.keys | {"table": "t", "to_table": "t"}
    assert "`v`" in run(4, tables={"t": {"sql": f"SELECT {value} AS v"}}, subscribers={"out": sink})
    assert database.sql("SELECT * FROM t") == []


@pytest.mark.parametrize("driver", ["duckdb", POSTGRES])
def test_a_value_that_a_driver_would_garble_is_mended_or_named(driver):
    database = Database(driver)
    database.sql("SELECT 1")

    def read(value, status):
        source = database.keys | {"query": f"SELECT {value} AS v"}
        return run(status, tables={"t": {"source": source}})

    for value in ["'infinity'::date", "'-infinity'::timestamp", "'infinity'::timestamptz"]:
        assert "infinite" in read(value, 3)
    assert "doubtful_input" in read("'101'::bit(3)" if driver == "postgresql" else "1::UHUGEINT", 0)
    read("'ab'::char(4)", 0)
    assert rows("t") == [("ab",)]


def test_numbers_are_not_sent_to_a_column_of_text(database):
    database.sql("CREATE TABLE t (v TEXT)")
    sink = database.keys | {"table": "t", "to_table": "t"}
    assert "drop it" in run(4, tables={"t": {"sql": "SELECT 7 AS v"}}, subscribers={"out": sink})


def test_a_query_that_fails_after_many_rows_commits_nothing():
    database = Database("duckdb")
    database.sql("SELECT 1")
    query = "SELECT if(range < 2000000, range, error('broke')) AS n FROM range(2000001)"
    assert "broke" in run(3, tables={"t": {"source": database.keys | {"query": query}}})
    assert not list(Path(".tablegate").glob("log/*"))


@pytest.mark.servers
def test_a_connection_that_is_lost_in_mid_read_commits_nothing():
    database = Database("postgresql")
    query = "SELECT n, pg_sleep(CASE n WHEN 200000 THEN 60 ELSE 0 END)::text s FROM generate_series(1, 200001) n"
    table = {"source": database.keys | {"query": query}}
    Path("tablegate.yaml").write_text(
        json.dumps({"owner": "a@example.com", "tables": {"t": table}})
    )
    process = start("run")
    waiting = "FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
    while process.poll() is None and not database.sql(
        f"SELECT pg_terminate_backend(pid) {waiting}"
    ):
        time.sleep(0.1)
    assert ("cannot read" in process.communicate()[0], process.returncode) == (True, 3)
    assert not list(Path(".tablegate").glob("log/*"))


@pytest.mark.servers
def test_postgres_is_not_left_to_round_a_value_or_to_cascade():
    database = Database("postgresql")
    database.sql(
        "CREATE TABLE t (v numeric(5, 1) PRIMARY KEY)",
        "CREATE TABLE child (v numeric REFERENCES t ON DELETE CASCADE)",
    )
    subscribers = {"out": database.keys | {"table": "t", "to_table": "t"}}
    for value, status, words in [("1.25", 4, "change a value"), ("1.5", 0, ""), ("2", 4, "child")]:
        tables = {"t": {"sql": f"SELECT {value}::DECIMAL(9, 2) AS v"}}
        assert words in run(status, tables=tables, subscribers=subscribers)
    database.sql("DROP TABLE t CASCADE", "CREATE TABLE t (v timestamp(0))")
    for seconds, status in [("59.7", 4), ("59", 0)]:
        tables = {"t": {"sql": f"SELECT TIMESTAMP '2026-12-31 23:59:{seconds}' AS v"}}
        run(status, tables=tables, subscribers=subscribers)
    assert database.sql("SELECT v::text FROM t") == [("2026-12-31 23:59:59",)]


@pytest.mark.parametrize(
    "keys",
    [
        {"uri": "postgresql://ann:hunter2%zz@127.0.0.1:9/shop"},
        {"uri": "postgresql://ann:pw/hunter2@127.0.0.1:9/shop?hostaddr=127.0.0.1&port=hunter2"},
        {"uri": "postgresql://127.0.0.1:9/shop", "options": {"token": "hunter2"}},
    ],
)
def test_no_secret_is_printed_or_stored(keys):
    source = {"kind": "adbc", "driver": "postgresql", "table": "t"} | keys
    output = run(3, tables={"t": {"source": source}})
    stored = b"".join(it.read_bytes() for it in Path(".tablegate").rglob("*") if it.is_file())
    assert "connection failed" in output
    assert "hunter2" not in output and b"hunter2" not in stored


def test_a_missing_driver_or_database_is_named():
    source = {"kind": "adbc", "driver": "warehouse", "uri": "shop.db", "table": "t"}
    assert "dbc install warehouse" in run(3, tables={"t": {"source": source}})
    assert "no database at" in run(3, tables={"t": {"source": source | {"driver": "sqlite"}}})
    assert not Path("shop.db").exists()
