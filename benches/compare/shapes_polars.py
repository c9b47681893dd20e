"""The gate of one of shapes.py's projects, in hand-written Polars: shapes_polars.py DIR OUT"""

import json
import sys
from pathlib import Path
from typing import Any

import polars as pl

from workloads import KEPT, REJECTED, Counts


def verdicts(folder: Path, spec: dict[str, Any]) -> list[pl.Expr]:
    col = pl.col
    if folder.name.startswith("events"):
        device = col("buyer").struct.field("device")
        known = (device == "web") | (device == "app")
        return [
            col("id").is_not_null(),
            col("url").str.starts_with("https://"),
            col("millis") > 0,
            known,
        ]
    if not folder.name.startswith("trips"):
        rule = spec["classifiers"][0]["is_between"]
        return [col(rule["column_names"]).is_between(rule["min_val"], rule["max_val"])]
    rules = [
        col("passengers").is_between(1, 6),
        col("miles", "fare") > 0,
        col("rate").is_not_null(),
    ]
    if folder.name == "trips-keys":
        zones = pl.read_parquet(folder / "zones.parquet").to_series().implode()
        rules += [
            col("stop") > col("start"),
            col("trip_id").is_first_distinct(),
            col("from_zone").is_in(zones),
        ]
    return rules


def gate(folder: Path, out: Path) -> Counts:
    spec = json.loads((folder / "tablegate.yaml").read_text())["tables"]["gated"]
    source = folder / spec["source"]
    scan = {".csv": pl.scan_csv, ".jsonl": pl.scan_ndjson, ".parquet": pl.scan_parquet}[
        source.suffix
    ]
    judged = scan(source).with_columns(ok=pl.all_horizontal(verdicts(folder, spec)))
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
