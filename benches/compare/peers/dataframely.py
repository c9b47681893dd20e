"""dataframely, on Polars."""

from pathlib import Path

import dataframely as dy
import polars as pl

from peers.polars import gate_counts, key_surplus
from workloads import (
    CUSTOMERS,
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


def schema() -> type[dy.Schema]:
    class Orders(dy.Schema):
        order_id = dy.Int64()
        customer_id = dy.Int64()
        amount = dy.Float64(min=0, max=MAX_AMOUNT, allow_inf=True)
        quantity = dy.Int32(min_exclusive=0)
        status = dy.String(check=lambda status: status.is_in(STATUSES))
        email = dy.String(regex=EMAIL)
        country = dy.String(check=lambda country: country.str.len_chars() == 2)
        order_date = dy.Date(min=FIRST_DAY, max=LAST_DAY)
        paid = dy.Bool()
        note = dy.String(nullable=True)

    return Orders


def gate(data: Path, out: Path) -> Counts:
    """Its own rules pass nulls and count bytes, so Polars folds them into the ten verdicts."""

    def passed(column: str, *rules: str) -> pl.Expr:
        return pl.all_horizontal(
            pl.col(f"{column}|{r}") == "valid" for r in ("nullability", *rules)
        )

    tests = [
        passed("order_id"),
        passed("customer_id"),
        passed("amount", "nan"),
        passed("amount", "min", "max"),
        passed("quantity", "min_exclusive"),
        passed("status", "check"),
        passed("email", "regex"),
        passed("country", "check"),
        passed("order_date", "min", "max"),
        passed("paid"),
    ]
    orders = schema()
    kept, failure = orders.filter(pl.scan_parquet(data / ORDERS)).collect_all(engine="streaming")
    kept.write_parquet(out / KEPT, compression="snappy")
    verdicts = dict(zip(RULES, tests, strict=True))
    rejected = failure.details().select(orders.column_names(), **verdicts)
    rejected.write_parquet(out / REJECTED, compression="snappy")
    return gate_counts(rejected, len(kept) + len(rejected))


def audit(data: Path) -> Counts:
    """The foreign key is a custom check. No check for empty days."""
    known = pl.read_parquet(data / CUSTOMERS, columns=["customer_id"]).to_series().implode()

    class Orders(dy.Schema):
        order_id = dy.Int64(primary_key=True)
        customer_id = dy.Int64(check=lambda customer_id: customer_id.is_in(known))
        amount = dy.Float64(min=0, max=MAX_AMOUNT, allow_inf=True, allow_nan=True)
        status = dy.String(check=lambda status: status.is_in(STATUSES))

    orders = pl.scan_parquet(data / ORDERS)
    failure = Orders.filter(orders).failure
    failed = failure.counts()
    bad_key = (pl.col("primary_key") == "invalid") | pl.col("order_id").is_null()
    return {
        "primary_key": key_surplus(failure.details().filter(bad_key)["order_id"]),
        "foreign_key": failed.get("customer_id|check", 0),
        "customer_id_not_null": failed.get("customer_id|nullability", 0),
        "amount_not_null": failed.get("amount|nullability", 0),
        "status_not_null": failed.get("status|nullability", 0),
        "amount_in_range": failed.get("amount|min", 0) + failed.get("amount|max", 0),
        "status_in_set": failed.get("status|check", 0),
        "row_count": orders.select(pl.len()).collect().item(),
    }
