"""Hand-written Polars."""

from pathlib import Path

import polars as pl
from polars import col

from workloads import (
    CUSTOMERS,
    DAYS,
    EMAIL,
    FIRST_DAY,
    KEPT,
    LAST_DAY,
    MAX_AMOUNT,
    ORDERS,
    REJECTED,
    RULES,
    STATUSES,
    Counts,
)


def known_status() -> pl.Expr:
    return pl.any_horizontal(pl.col("status") == status for status in STATUSES)  # Beats is_in.


def judged(orders: pl.LazyFrame) -> pl.LazyFrame:
    """The orders with a column for each rule, and `ok` for all."""
    tests = [
        col("order_id").is_not_null(),
        col("customer_id").is_not_null(),
        col("amount").is_not_nan(),
        col("amount").is_between(0, MAX_AMOUNT),
        col("quantity") > 0,
        known_status(),
        col("email").str.contains(EMAIL),
        col("country").str.len_chars() == 2,
        col("order_date").is_between(FIRST_DAY, LAST_DAY),
        col("paid").is_not_null(),
    ]
    return orders.with_columns(
        t.fill_null(False).alias(r) for r, t in zip(RULES, tests, strict=True)
    ).with_columns(ok=pl.all_horizontal(RULES))


def gate(data: Path, out: Path, from_csv: bool = False) -> Counts:
    orders = (
        pl.scan_csv(data / "orders.csv", try_parse_dates=True)
        if from_csv
        else pl.scan_parquet(data / ORDERS)
    )
    rows = judged(orders)
    kept = rows.filter("ok").drop("ok", *RULES)
    rejected = rows.filter(~col("ok")).drop("ok")
    *_, counts = pl.collect_all(
        [
            kept.sink_parquet(out / KEPT, compression="snappy", lazy=True),
            rejected.sink_parquet(out / REJECTED, compression="snappy", lazy=True),
            rows.select((~col(RULES)).sum(), kept=col("ok").sum(), rejected=(~col("ok")).sum()),
        ],
        engine="streaming",
    )
    return counts.row(0, named=True)


def audit(data: Path) -> Counts:
    orders = pl.scan_parquet(data / ORDERS)
    known = pl.read_parquet(data / CUSTOMERS, columns=["customer_id"]).to_series().implode()
    ids = orders.select(col("order_id").drop_nulls().sort())  # Sorting beats hashing here.
    distinct_ids = ids.select(col("order_id").ne_missing(col("order_id").shift()).sum())
    dates = orders.select(col("order_date").unique())
    distinct_days = dates.select(col("order_date").is_between(FIRST_DAY, LAST_DAY).sum())
    totals = orders.select(
        foreign_key=(~col("customer_id").is_in(known)).sum(),
        customer_id_not_null=col("customer_id").null_count(),
        amount_not_null=col("amount").null_count(),
        status_not_null=col("status").null_count(),
        amount_in_range=(~col("amount").is_between(0, MAX_AMOUNT)).sum(),
        status_in_set=(~known_status()).sum(),
        row_count=pl.len(),
    )
    keys, days, counts = pl.collect_all([distinct_ids, distinct_days, totals], engine="streaming")
    return counts.row(0, named=True) | {
        "primary_key": counts["row_count"].item() - keys.item(),
        "empty_days": len(DAYS) - days.item(),
    }


def gate_counts(rejected: pl.DataFrame, rows: int) -> Counts:
    failures = {rule: int((~rejected[rule]).sum()) for rule in RULES}
    return failures | {"kept": rows - len(rejected), "rejected": len(rejected)}


def key_surplus(flagged: pl.Series) -> int:
    """Turn every copy of each repeated key, and every null, into rows less distinct keys."""
    return len(flagged) - flagged.drop_nulls().n_unique()
