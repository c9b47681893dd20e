"""Parquet between Tablegate and other engines, in the current folder.

parquet_files.py write         makes the inputs
parquet_files.py read FILE...  fails unless each reader finds the rows of mixed.parquet in each file
"""

import random
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

import duckdb
import fastparquet
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 8192 * 2 + 1


def write() -> None:
    draw = random.Random(1)
    columns = {
        "rare": [draw.random() < 0.001 for _ in range(ROWS)],
        "even": [draw.random() < 0.5 for _ in range(ROWS)],
        "gaps": [draw.choice([True, False, None]) for _ in range(ROWS)],
        "serial": list(range(ROWS)),
        "sparse": [draw.choice([row, None]) for row in range(ROWS)],
        "widening": [draw.getrandbits(8 if row < 9000 else 50) for row in range(ROWS)],
        "text": [draw.choice(["a", "b", None]) for _ in range(ROWS)],
    }
    wide = {f"bits_{n}": [draw.getrandbits(n) for _ in range(ROWS)] for n in range(1, 53)}
    pq.write_table(pa.table(columns | wide), "mixed.parquet")

    rows = "SELECT i, '{}'::JSON AS note, uuid() AS id FROM range(100) t(i)"
    duckdb.sql(rows).write_parquet("typed.parquet")
    for name, kind in {"list": pa.list_, "view": pa.list_view}.items():
        pq.write_table(pa.table({"x": pa.array([[1, 2]], kind(pa.int64()))}), f"{name}.parquet")

    plain = {"compression": "none", "write_statistics": False, "write_page_checksum": True}
    pq.write_table(pa.table({"n": [1111, 2222]}), "crc.parquet", **plain)
    damage("crc.parquet", (1111).to_bytes(8, "little"), (1112).to_bytes(8, "little"))
    notes = pa.table({"note": pa.array(['"sound"'], pa.json_())})
    pq.write_table(notes, "bytes.parquet", compression="none", write_statistics=False)
    damage("bytes.parquet", b"sound", b"s\xffund")


def damage(name: str, old: bytes, new: bytes) -> None:
    path = Path(name)
    path.write_bytes(path.read_bytes().replace(old, new, 1))


def readings(path: str) -> Iterator[tuple[str, dict[str, list[object]]]]:
    yield "pyarrow", pq.read_table(path).to_pydict()
    yield "DuckDB", pa.table(duckdb.read_parquet(path)).to_pydict()
    yield "Polars", pl.read_parquet(path).to_dict(as_series=False)
    frame = fastparquet.ParquetFile(path).to_pandas()
    yield "fastparquet", {c: [None if pd.isna(v) else v for v in frame[c]] for c in frame}


def read(path: str) -> None:
    if "id" in pq.read_schema(path).names:
        for first in duckdb.read_parquet(path).project("id").fetchall()[:1]:
            assert isinstance(first[0], uuid.UUID), f"DuckDB finds no UUID in {path}"
        assert pq.read_schema(path).field("id").type == pa.uuid()
        return
    expected = pq.read_table("mixed.parquet").to_pydict()
    for reader, found in readings(path):
        wrong = [name for name in expected if found[name] != expected[name]]
        assert not wrong, f"{reader} misreads {wrong} in {path}"


if __name__ == "__main__":
    if sys.argv[1] == "write":
        write()
    for argument in sys.argv[2:]:
        read(argument)
