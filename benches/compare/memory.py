"""Run awkward inputs under a memory limit, and print what each takes: memory.py BINARY"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from growth import shown
from measure import timed

LIMIT = "256MiB"
# The query is in a file, since the widest is too long for an argument.
WRITE = "import duckdb, sys; duckdb.execute(open(sys.argv[1]).read())"
ROWS = "SELECT range AS id, hash(range) AS k, md5(range::TEXT) AS note FROM range(10000000)"
LONG_TEXTS = "SELECT range AS id, repeat(md5((range % {})::TEXT), {}) AS note FROM range({})"
DISTINCT_TEXTS = LONG_TEXTS.format(10_000, 3125, 10_000)
LISTS = "SELECT range AS id, repeat([7::BIGINT], 20000) AS counts FROM range(10000)"
WIDE = f"SELECT {', '.join(f'{at} AS c{at}' for at in range(20_000))}"
# A query that makes the file `in`, and the table that is made of it.
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "10,000 rows of 30 texts of 100 kB": (LONG_TEXTS.format(30, 3125, 10_000), {"source": "in"}),
    "3,000 rows of one text of 1 MB": (LONG_TEXTS.format(1, 31_250, 3000), {"source": "in"}),
    "`ORDER BY` on 10,000 different texts of 100 kB": (
        DISTINCT_TEXTS,
        {"sql": "SELECT * FROM given WHERE id % 10 > 0 ORDER BY id DESC"},
    ),
    "Those texts as a primary key": (
        DISTINCT_TEXTS,
        {"source": "in", "expect": [{"primarykey_named": {"column": "note"}}]},
    ),
    "`GROUP BY` on those texts": (
        DISTINCT_TEXTS,
        {"sql": "SELECT note, count(*) AS n FROM given GROUP BY note"},
    ),
    "`row_number` and `lag` over 5 million texts of 192 bytes": (
        LONG_TEXTS.format(5_000_000, 6, 5_000_000),
        {
            "sql": "SELECT row_number() OVER w AS n, lag(note) OVER w AS last FROM given "
            "WINDOW w AS (ORDER BY id DESC)"
        },
    ),
    "A count over whole partitions of those": (
        LONG_TEXTS.format(5_000_000, 6, 5_000_000),
        {"sql": "SELECT note, count(*) OVER (PARTITION BY id % 1000) AS n FROM given"},
    ),
    "10,000 lists of 20,000 numbers": (LISTS, {"source": "in"}),
    "One row of 20,000 columns": (WIDE, {"source": "in"}),
    "`ORDER BY` on 10 million rows": (ROWS, {"sql": "SELECT * FROM given ORDER BY k"}),
    "A join of 10 million rows with as many": (
        ROWS,
        {"sql": "SELECT a.id, b.note FROM given a JOIN given b ON a.k = b.k"},
    ),
    "A first load of 30 million rows with `replace_by`": (
        "SELECT range AS id, range % 7 AS qty FROM range(30000000)",
        {"sql": "SELECT * FROM given", "mode": "append", "replace_by": ["id"]},
    ),
}


def outcome(binary: str, query: str, table: dict[str, Any]) -> str:
    with tempfile.TemporaryDirectory(dir=Path(binary).parent) as folder:
        Path(folder, "in").mkdir()
        Path(folder, "query.sql").write_text(f"COPY ({query}) TO '{folder}/in/a.parquet'")
        subprocess.run(
            [sys.executable, "-c", WRITE, f"{folder}/query.sql"], check=True, capture_output=True
        )
        tables = {"t": table} | ({"given": {"external": "in"}} if "sql" in table else {})
        project = Path(folder, "tablegate.yaml")
        project.write_text(json.dumps({"owner": "bench@example.com", "tables": tables}))
        options = [f"--project={project}", f"--memory-limit={LIMIT}", "--format=json"]
        try:
            return shown(timed([binary, "run", *options], None, f"{folder}/nothing")[0])
        except ChildProcessError as error:
            return str(error)


if __name__ == "__main__":
    for name, case in CASES.items():
        print(f"{name}: {outcome(sys.argv[1], *case)}", flush=True)
