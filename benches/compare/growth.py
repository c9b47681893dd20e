"""Time what grows with the years: growth.py BINARY [CASE...]

The cases are `commits`, `keys`, `bad_files`, `width`, `compare` and `database`. Where DuckDB can do
the same work, it is timed in the same run. Like measure.py, this process stays small, so that peak
memory is the child's.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from measure import Run, timed

UNIQUE = {
    "mode": "append",
    "classifiers": [{"is_unique": {"column_names": ["id"]}}],
    "operators": [{"filter": {"criteria": "any_failed", "to_table": "held"}}],
}


class Project:
    def __init__(self, folder: str, binary: str) -> None:
        self.folder, self.binary = Path(folder), binary
        (self.folder / "in").mkdir()

    def declare(self, table: dict[str, Any]) -> None:
        project = {"owner": "bench@example.com", "tables": {"t": {"source": "in"} | table}}
        (self.folder / "tablegate.yaml").write_text(json.dumps(project))

    def __call__(self, *words: str) -> tuple[Run, Any]:
        command = [
            self.binary,
            "--project",
            str(self.folder / "tablegate.yaml"),
            "--format=json",
            *words,
        ]
        return timed(command, None, str(self.folder / "nothing"))

    def write_csv(self, number: int) -> None:
        rows = "".join(f"{100 * number + at},{at}\n" for at in range(100))
        (self.folder / f"in/{number:05}.csv").write_text(f"id,qty\n{rows}")

    def write_parquet(self, name: str, query: str) -> None:
        subprocess.run(
            duckdb(f"COPY ({query}) TO '{self.folder}/in/{name}.parquet'"),
            check=True,
            capture_output=True,
        )


def duckdb(query: str) -> list[str]:
    program = (
        "import duckdb, json, sys; duckdb.execute('SET enable_progress_bar = false'); "
        "print(json.dumps(duckdb.execute(sys.argv[1]).fetchone()))"
    )
    return [sys.executable, "-c", program, query]


def shown(run: Run) -> str:
    return f"{run.wall:.2f} s and {run.rss_mib:.0f} MiB"


def commits(project: Project) -> None:
    project.declare(UNIQUE | {"expect": ["row_count_anomaly"]})
    walls = []
    for number in range(5050):
        if number == 5000:
            shutil.rmtree(project.folder / "in")
            (project.folder / "in").mkdir()
        project.write_csv(number)
        walls.append(project("run", f"--today={date(2010, 1, 1) + timedelta(number)}")[0].wall)
    for name, end in [
        ("100", 100),
        ("1,000", 1000),
        ("5,000", 5000),
        ("5,050, inputs moved", 5050),
    ]:
        print(f"Runs up to {name}: {1000 * statistics.median(walls[end - 50 : end]):.0f} ms")
    records = [
        it
        for folder in ("log", "runs")
        for it in (project.folder / ".tablegate" / folder).iterdir()
    ]
    print(f"All records: {sum(it.stat().st_size for it in records) / 1e6:.0f} MB")


def keys(project: Project) -> None:
    project.declare(UNIQUE)
    for kind, key in [
        ("ascending", "range"),
        ("scattered", "(hash(range) >> 1)::BIGINT"),
        ("text", "md5(range::TEXT)"),
    ]:
        project.write_parquet("old", f"SELECT {key} AS id, 1 AS qty FROM range(30000000)")
        project("run")
        (project.folder / "in/old.parquet").unlink()
        old = [str(it) for it in (project.folder / ".tablegate/data").glob("*-t.parquet")]
        project.write_parquet("new", f"SELECT {key} AS id, 1 AS qty FROM range(30000000, 30010000)")
        ours, report = project("run")
        query = f"SELECT count(*) FROM '{project.folder}/in/new.parquet' ANTI JOIN read_parquet({old}) USING (id)"
        theirs, (count,) = timed(duckdb(query), None, str(project.folder / "nothing"))
        assert report["tables"]["t"]["rows_out"] == count
        print(f"10,000 {kind} keys onto 30 million: {shown(ours)}; DuckDB {shown(theirs)}")
        shutil.rmtree(project.folder / ".tablegate")
        (project.folder / "in/new.parquet").unlink()


def bad_files(project: Project) -> None:
    project.declare(UNIQUE | {"source": {"path": "in", "on_bad_file": {"to_table": "bad"}}})
    for files in (400, 4000):
        for number in range(files):
            project.write_csv(number)
        print(f"{files:,} files under on_bad_file: {shown(project('run')[0])}")
        shutil.rmtree(project.folder / ".tablegate")


def width(project: Project) -> None:
    for count in (200, 2000):
        names = [f"c{at}" for at in range(count)]
        rows = [names] + [["1"] * count] * 20
        (project.folder / "in/wide.csv").write_text("".join(f"{','.join(it)}\n" for it in rows))
        wheres = [{"column": "c0", "where": f"c1 < {at + 2}"} for at in range(count)]
        for name, expect in [
            ("columns with `not_null` each", [{"not_null": {"column": it}} for it in names]),
            ("expectations with a `where` each", [{"not_null": it} for it in wheres]),
        ]:
            project.declare({"expect": expect})
            print(f"{count:,} {name}: {shown(project('run')[0])}")
        print(f"{count:,} columns under `SELECT *`: {shown(project('sql', 'SELECT * FROM t')[0])}")
        shutil.rmtree(project.folder / ".tablegate")


def compare(project: Project) -> None:
    project.declare({"classifiers": [{"is_positive": ["qty"]}], "operators": UNIQUE["operators"]})
    versions = []
    for changed in (0, 1):
        qty = f"1 + range % 50 + {changed} * (range % 100 = 0)::INT"
        project.write_parquet(
            "rows",
            f"SELECT range AS id, range % 365 AS day, {qty} AS qty, md5(range::TEXT) AS note FROM range(10000000)",
        )
        project("run")
        versions.append(f"read_parquet({project('files', 't')[1]})")
    ours, diff = project("diff", "t", "--key=id", "--memory-limit=256MiB")
    differs = "(a.day, a.qty, a.note) IS DISTINCT FROM (b.day, b.qty, b.note)"
    query = f"SELECT count(*) FILTER ({differs}) FROM {versions[0]} a FULL JOIN {versions[1]} b USING (id)"
    theirs, (count,) = timed(duckdb(query), None, str(project.folder / "nothing"))
    assert diff["changed"] == count
    print(f"diff of 10 million rows: {shown(ours)}; DuckDB {shown(theirs)}")
    print(
        f"backtest of them: {shown(project('backtest', 't', '--by=day', '--memory-limit=256MiB')[0])}"
    )


def database(project: Project) -> None:
    """Needs DuckDB's ADBC driver, whose name or path is in the variable DUCKDB_DRIVER."""
    rows = "SELECT range AS id, range % 50 AS qty, md5(range::TEXT) AS note FROM range(10000000)"
    # The driver may be older than the package that writes the file.
    made = f"ATTACH '{project.folder}/shop.duckdb' (STORAGE_VERSION 'v1.0.0'); CREATE TABLE shop.t AS {rows}"
    subprocess.run(duckdb(made), check=True, capture_output=True)
    source = {"kind": "adbc", "driver": "${DUCKDB_DRIVER}", "uri": "shop.duckdb", "table": "t"}
    rules = {"classifiers": [{"is_positive": ["qty"]}], "operators": UNIQUE["operators"]}
    for options in ({}, {"memory_limit": "100MB"}):
        project.declare({"source": source | {"options": options}} | rules)
        ours, report = project("run")
        assert report["tables"]["t"]["rows_out"] == 9_800_000
        print(f"10 million rows from DuckDB's driver, with options {options}: {shown(ours)}")


if __name__ == "__main__":
    cases = {case.__name__: case for case in (commits, keys, bad_files, width, compare, database)}
    for name in sys.argv[2:] or cases:
        with tempfile.TemporaryDirectory(dir=Path(sys.argv[1]).parent) as folder:
            cases[name](Project(folder, sys.argv[1]))
