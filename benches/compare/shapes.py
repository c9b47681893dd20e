"""Write projects of awkward shapes, each beside a plain one of the same size: shapes.py DIR"""

import json
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

CELLS = 40_000_000
ROWS = 1_000_000


def write_project(folder: Path, table: pa.Table, files: int, suffix: str) -> None:
    """Give every column a rule that a row in a hundred fails somewhere."""
    folder.mkdir(parents=True)
    write = csv.write_csv if suffix == "csv" else pq.write_table
    rows = table.num_rows // files
    for file in range(files):
        write(table.slice(file * rows, rows), folder / f"{file:04}.{suffix}")
    bounds = {"min_val": 100 * 100 // table.num_columns, "max_val": 1_000_000}
    spec = {
        "source": f"*.{suffix}",
        "classifiers": [{"is_between": {"column_names": table.column_names, **bounds}}],
        "operators": [{"filter": {"criteria": "any_failed", "to_table": "rejected"}}],
    }
    project = {"owner": "bench@example.com", "tables": {"numbers": spec}}
    (folder / "tablegate.yaml").write_text(json.dumps(project))


def numbers(rows: int, columns: int) -> pa.Table:
    rng = np.random.default_rng(columns)
    return pa.table({f"c{n}": rng.integers(0, 1_000_000, rows) for n in range(columns)})


def main(folder: Path) -> None:
    for columns in (20, 200, 2_000):
        write_project(
            folder / f"columns-{columns}", numbers(CELLS // columns, columns), 1, "parquet"
        )
    for suffix in ("parquet", "csv"):
        for files in (1, 500, 5_000):
            write_project(folder / f"{suffix}-{files}", numbers(ROWS, 10), files, suffix)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
