"""Dagster asset checks from named expectations."""

from collections.abc import Iterator

import dagster as dg
import polars as pl

import tablegate as tg

# Dagster wants the names of the checks before the run.
CHECKS = {
    "has_a_key": tg.PrimaryKeyNamed("order_id", name="has_a_key"),
    "is_priced": tg.NotNull("amount", name="is_priced"),
}


@dg.asset
def orders() -> pl.DataFrame:
    return pl.read_csv("orders.csv")


@dg.multi_asset_check(
    specs=[dg.AssetCheckSpec(name, asset=orders, blocking=True) for name in CHECKS]
)
def order_checks(orders: pl.DataFrame) -> Iterator[dg.AssetCheckResult]:
    report = tg.gate(orders, expect=CHECKS.values()).report
    found = {it.label: it for it in report.expectations}
    # Dagster goes on downstream when a check reports nothing, so one that was not judged fails.
    for name in CHECKS:
        result = found.get(name)
        passed = result is not None and result.passed and result.judged
        yield dg.AssetCheckResult(
            check_name=name, passed=passed, metadata={"result": result.to_dict() if result else {}}
        )


@dg.asset
def revenue(orders: pl.DataFrame) -> float:
    return float(orders["amount"].sum())


defs = dg.Definitions(assets=[orders, revenue], asset_checks=[order_checks])
