"""The gate of one of shapes.py's projects, in hand-written Polars: shapes_polars.py DIR OUT"""

import json
import sys
from pathlib import Path

import polars as pl

from workloads import KEPT, REJECTED, Counts


def gate(folder: Path, out: Path) -> Counts:
    spec = json.loads((folder / "tablegate.yaml").read_text())["tables"]["numbers"]
    rule = spec["classifiers"][0]["is_between"]
    scan = pl.scan_csv if spec["source"].endswith("csv") else pl.scan_parquet
    verdicts = pl.col(rule["column_names"]).is_between(rule["min_val"], rule["max_val"])
    judged = scan(folder / spec["source"]).with_columns(ok=pl.all_horizontal(verdicts))
    ok = pl.col("ok").fill_null(False)
    sinks = [
        judged.filter(rows).drop("ok").sink_parquet(out / name, compression="snappy", lazy=True)
        for name, rows in ((KEPT, ok), (REJECTED, ~ok))
    ]
    totals = judged.select(kept=ok.sum(), rejected=(~ok).sum())
    *_, counts = pl.collect_all([*sinks, totals], engine="streaming")
    return dict(counts.row(0, named=True))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    print(json.dumps(gate(Path(sys.argv[1]), Path(sys.argv[2]))))
