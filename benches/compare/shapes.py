"""Write projects of other shapes than the orders have: shapes.py DIR

The wide ones and those of many files each stand beside a plain one of the same size.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from generate import NAMES, SPREAD, Draw, concat, text

CELLS = 40_000_000
ROWS = 1_000_000
TRIPS = 8_000_000
EVENTS = 3_000_000
ZONES = 265


def write_project(folder: Path, table: pa.Table, files: int, suffix: str) -> None:
    """Give every column a rule that a row in a hundred fails somewhere."""
    folder.mkdir(parents=True)
    write = csv.write_csv if suffix == "csv" else pq.write_table
    rows = table.num_rows // files
    for file in range(files):
        write(table.slice(file * rows, rows), folder / f"{file:04}.{suffix}")
    bounds = {"min_val": 100 * 100 // table.num_columns, "max_val": 1_000_000}
    rule = {"is_between": {"column_names": table.column_names, **bounds}}
    declare(folder, f"*.{suffix}", [rule])


def declare(folder: Path, source: str, classifiers: list[Any], **others: Any) -> None:
    spec = {
        "source": source,
        "classifiers": classifiers,
        "operators": [{"filter": {"criteria": "any_failed", "to_table": "rejected"}}],
    }
    folder.mkdir(parents=True, exist_ok=True)
    project = {"owner": "bench@example.com", "tables": {"gated": spec, **others}}
    (folder / "tablegate.yaml").write_text(json.dumps(project))


def trips(share: float) -> pa.Table:
    """Fifteen numbers and times, of which this share breaks each rule."""
    draw = Draw(np.random.default_rng(TRIPS), TRIPS)
    row = np.arange(TRIPS)
    start = np.datetime64("2025-01-01", "us") + row * 1_000_000 + draw.integers(0, 600) * 1_000_000
    seconds, fare = draw.integers(60, 3600), draw.integers(300, 9000) / 100
    tip = draw.integers(0, 2000) / 100
    return pa.table(
        {
            "trip_id": (np.where(draw.mask(share / 10), 0, row) * SPREAD) >> 1,
            "vendor": draw.integers(1, 3),
            "start": start,
            "stop": start + np.where(draw.mask(share), -seconds, seconds) * 1_000_000,
            "passengers": np.where(draw.mask(share), 0, draw.integers(1, 6)),
            "miles": np.where(draw.mask(share), 0, draw.integers(10, 3000) / 100),
            "rate": draw.with_nulls(pa.array(draw.integers(1, 6)), share),
            "from_zone": draw.integers(1, ZONES) + ZONES * draw.mask(share),
            "to_zone": draw.integers(1, ZONES),
            "payment": draw.integers(1, 4),
            "fare": np.where(draw.mask(share), -fare, fare),
            "extra": draw.integers(0, 5) / 2,
            "tip": tip,
            "tolls": draw.mask(0.05) * 6.94,
            "total": fare + tip,
        }
    )


def write_trips(folder: Path) -> None:
    rules: list[Any] = [
        {"is_between": {"column_names": ["passengers"], "min_val": 1, "max_val": 6}},
        {"is_positive": {"column_names": ["miles", "fare"]}},
        {"is_not_null": {"column_names": ["rate"]}},
    ]
    relational = [
        {"satisfies": {"name": "ends_later", "condition": "stop > start"}},
        {"is_unique": {"column_names": ["trip_id"]}},
        {
            "references": {
                "column": "from_zone",
                "target_table": "zones",
                "target_column": "id",
            }
        },
    ]
    declare(folder / "trips", "trips.parquet", rules)
    declare(folder / "trips-clean", "trips.parquet", rules)
    zones = {"external": "zones.parquet"}
    declare(folder / "trips-keys", "../trips/trips.parquet", rules + relational, zones=zones)
    pq.write_table(pa.table({"id": np.arange(ZONES) + 1}), folder / "trips-keys/zones.parquet")
    for name, share in [("trips", 0.005), ("trips-clean", 0)]:
        pq.write_table(trips(share), folder / name / "trips.parquet", compression="zstd")


def write_events(folder: Path) -> None:
    draw = Draw(np.random.default_rng(EVENTS), EVENTS)
    site = draw.mixed(["https://shop.example/"], ["ftp://shop.example/"], 0.005)
    user = [pa.array(draw.integers(1, 10**6)), draw.mixed(["web", "app"], ["?"], 0.005)]
    ends = np.append(0, np.cumsum(draw.integers(0, 3)))
    events = pa.table(
        {
            "id": draw.with_nulls(pa.array(np.arange(EVENTS)), 0.001),
            "url": concat(site, draw.choice(NAMES), "/", text(draw.integers(0, 10**9))),
            "millis": draw.integers(-10, 5000),
            "buyer": pa.StructArray.from_arrays(user, ["id", "device"]),
            "tags": pa.ListArray.from_arrays(ends, Draw(draw.rng, ends[-1]).choice(NAMES)),
        }
    )
    rules = [
        {"is_not_null": {"column_names": ["id"]}},
        {"matches": {"column_names": ["url"], "pattern": "^https://.*"}},
        {"is_positive": {"column_names": ["millis"]}},
        {"is_in": {"column_names": ["buyer.device"], "values": ["web", "app"]}},
    ]
    declare(folder / "events", "events.parquet", rules)
    pq.write_table(events, folder / "events/events.parquet")
    declare(folder / "events-jsonl", "events.jsonl", rules)
    pl.DataFrame(events[: EVENTS // 2]).write_ndjson(folder / "events-jsonl/events.jsonl")


def numbers(rows: int, columns: int) -> pa.Table:
    rng = np.random.default_rng(columns)
    return pa.table({f"c{n}": rng.integers(0, 1_000_000, rows) for n in range(columns)})


def main(folder: Path) -> None:
    write_trips(folder)
    write_events(folder)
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
