"""A pytest assertion. When it fails, pytest prints the report with each broken rule."""

import polars as pl

import tablegate as tg


def clean_orders() -> pl.DataFrame:
    """This stands for the code under test."""
    return pl.DataFrame({"order_id": [1, 2], "amount": [25.0, 310.0]})


def test_orders_have_a_key_and_an_amount() -> None:
    result = tg.gate(clean_orders(), expect=[tg.PrimaryKeyNamed("order_id"), tg.NotNull("amount")])
    assert result.passed, result
