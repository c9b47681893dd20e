"""Time the gate's rules on a frame in memory, beside its peers: frames.py DIR

DIR is a folder that generate.py wrote. Each tool gives the kept and the rejected rows.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dataframely as dy
import pandas as pd
import pandera.pandas as pa
import polars as pl

import tablegate as tg
from peers.dataframely import schema
from peers.polars import judged
from workloads import EMAIL, FIRST_DAY, LAST_DAY, MAX_AMOUNT, ORDERS, RULES, STATUSES

GATE = tg.Gate(rules=Path(__file__).with_name("gate.yaml"), table="orders")


def tablegate(frame: Any) -> tuple[int, int]:
    result = GATE(frame)
    return len(result.kept), len(result.rejected)


def polars(frame: pl.DataFrame) -> tuple[int, int]:
    rows = judged(frame.lazy()).collect()
    return len(rows.filter("ok").drop("ok", *RULES)), len(rows.filter(~pl.col("ok")))


def dataframely(frame: pl.DataFrame) -> tuple[int, int]:
    orders: type[dy.Schema] = schema()
    kept, failure = orders.filter(frame)
    return len(kept), len(failure.details())


def pandera(frame: pd.DataFrame) -> tuple[int, int]:
    checks = {
        "order_id": [],
        "customer_id": [],
        "amount": pa.Check.in_range(0, MAX_AMOUNT),
        "quantity": pa.Check.gt(0),
        "status": pa.Check.isin(STATUSES),
        "email": pa.Check.str_matches(EMAIL),
        "country": pa.Check.str_length(2, 2),
        "order_date": pa.Check.in_range(FIRST_DAY, LAST_DAY),
        "paid": [],
    }
    try:
        pa.DataFrameSchema({name: pa.Column(checks=it) for name, it in checks.items()}).validate(
            frame, lazy=True
        )
    except pa.errors.SchemaErrors as errors:
        is_bad = frame.index.isin(errors.failure_cases["index"])
        return len(frame[~is_bad]), len(frame[is_bad])
    return len(frame), 0


def race(
    title: str, frame: Any, tools: list[Callable[[Any], tuple[int, int]]], rounds: int
) -> None:
    seconds: dict[str, list[float]] = {tool.__name__: [] for tool in tools}
    counts = set()
    for tool in tools * rounds:
        start = time.perf_counter()
        counts.add(tool(frame))
        seconds[tool.__name__].append(time.perf_counter() - start)
    medians = ", ".join(
        f"{name} {1000 * statistics.median(it):,.1f} ms" for name, it in seconds.items()
    )
    print(f"{title}: {medians}; kept and rejected {counts}")
    if len(counts) > 1:
        sys.exit("The counts disagree.")


if __name__ == "__main__":
    orders = pl.read_parquet(Path(sys.argv[1], ORDERS))
    race(f"{len(orders):,} rows in Polars", orders, [tablegate, polars, dataframely], 3)
    race("1,000 rows in Polars", orders[:1000], [tablegate, polars, dataframely], 200)
    race(
        f"{len(orders):,} rows in pandas",
        orders.to_pandas(use_pyarrow_extension_array=True),
        [tablegate, pandera],
        1,
    )
    program = "import time; start = time.perf_counter(); import tablegate; print(time.perf_counter() - start)"
    imports = [float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(5)]
    print(f"import tablegate: {statistics.median(imports):.3f} s")
