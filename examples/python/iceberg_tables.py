"""Reads an Iceberg table, and publishes its clean rows to another, through pyiceberg."""

import pyarrow as pa
from pyiceberg.catalog import Catalog

import tablegate as tg


def publish_orders(catalog: Catalog) -> tg.GateResult:
    """Replaces `shop.orders` in one Iceberg commit, or raises `tg.CheckFailed` and leaves it."""
    result = tg.gate(
        catalog.load_table("shop.raw_orders").scan().to_arrow_batch_reader(),
        classifiers=[tg.IsBetween(["amount"], min_val=0, max_val=10_000)],
        expect=[tg.PrimaryKeyNamed("order_id")],
    )
    kept = pa.table(result.kept)
    catalog.create_table_if_not_exists("shop.orders", kept.schema).overwrite(kept)
    return result
