"""`tg.gate` and `tg.Gate`."""

import datetime
import decimal
import os
import pickle
from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest

import tablegate as tg

ORDERS = pl.DataFrame(
    {"id": [1, 2, 3, 4], "amount": [5.0, -1.0, None, 20.0], "customer": ["a", "b", "a", "zz"]}
)
POSITIVE = [tg.IsPositive(["amount"])]


def test_rows_are_kept_or_rejected_with_their_verdicts_and_no_file_is_written():
    result = tg.gate(
        ORDERS,
        classifiers=[
            *POSITIVE,
            tg.References("customer", target_table="customers", target_column="id"),
        ],
        expect=[tg.PrimaryKeyNamed("id")],
        tables={"customers": pl.DataFrame({"id": ["a", "b"]})},
    )
    assert result.passed and result
    assert result.kept.equals(ORDERS[:1])
    assert result.rejected["id"].to_list() == [2, 3, 4]
    assert result.rejected["@td.dq.amount_is_positive"].to_list() == [0, 255, 1]
    table = result.report.tables["frame"]
    assert (table.rows_in, table.rows_out, table.verdicts["@td.dq.amount_is_positive"].failed) == (
        4,
        1,
        1,
    )
    assert result.report.to_dict()["outcome"] == "passed"
    assert "amount" in result._repr_html_()
    assert os.listdir() == []


def test_the_kept_rows_of_a_frame_that_failed_cannot_be_had():
    result = tg.gate(ORDERS, expect=[tg.NotNull("amount", name="priced")])
    assert not result.passed and not result
    with pytest.raises(tg.CheckFailed, match="priced amount rejected 1 of 4") as failure:
        _ = result.kept
    assert failure.value.code == "check_failed"
    assert result.failures.select("id", "_check").rows() == [(3, "priced")]


def test_operators_write_their_tables():
    held = tg.Filter(tg.AnyFailed(none_is_ok=True), to_table="held")
    stop = tg.Fail(criteria=tg.AnyFailed(), threshold=tg.PercentThreshold(75))
    result = tg.gate(
        ORDERS, classifiers=POSITIVE, operators=[held, stop, tg.Summary(table="counts")]
    )
    assert result.kept["id"].to_list() == [1, 3, 4]
    assert result.tables["held"].equals(ORDERS[1:2])
    assert result.tables["counts"].height == 1
    stop = tg.Fail(criteria=tg.AnyFailed(), threshold=tg.RowCountThreshold(2))
    assert not tg.gate(ORDERS, classifiers=POSITIVE, operators=[stop])


def test_a_rule_that_could_not_be_checked_fails_the_frame_by_default():
    rules = [tg.IsPositive(["amount", "amont"])]
    assert tg.gate(ORDERS, classifiers=rules).report.failed_on == ["unchecked"]
    assert tg.gate(ORDERS, classifiers=rules, fail_on=[]).passed


def test_a_gate_judges_many_frames_and_reads_its_other_tables_once():
    known = pa.table({"id": ["a", "b"]}).to_reader()
    rule = tg.References("customer", target_table="known", target_column="id")
    gate = tg.Gate(classifiers=[rule], tables={"known": known})
    assert [gate(ORDERS).kept.height for _ in range(100)] == [3] * 100
    with pytest.raises(tg.CheckFailed, match="customer"):
        _ = gate(ORDERS.drop("customer")).kept
    assert pickle.loads(pickle.dumps(gate))(ORDERS).kept.height == 3


def test_the_rules_of_a_project_can_be_borrowed(repository):
    rules = repository / "examples/flights/tablegate.yaml"
    result = tg.gate(pl.DataFrame({"wind_speed": [3.0, 1048.0]}), rules=rules, table="weather")
    assert (result.kept.height, result.rejected.height) == (1, 1)
    with pytest.raises(tg.ProjectError, match="weather"):
        tg.gate(ORDERS, rules=rules, table="wether")


def test_a_path_is_read_as_a_source():
    Path("orders.csv").write_text("amount\n4\n-2\nNA\n")
    assert (
        len(tg.gate({"path": "orders.csv", "null_values": ["NA"]}, classifiers=POSITIVE).kept) == 1
    )
    ORDERS.write_parquet("orders.parquet")
    assert tg.gate(Path("orders.parquet"), classifiers=POSITIVE).kept.to_polars().height == 2


@pytest.mark.parametrize(
    "values",
    [
        [
            "007",
            "7",
            "true",
            "null",
            "${HOME}",
            "a\u2028b",
            'it\'s "so"',
            "😀",
            "1e3",
            "2024-01-01",
        ],
        [2**63 - 1, 2**63 - 2],
        [0.1, 1e-7, 1e22],
        [decimal.Decimal("0.10"), decimal.Decimal("12345678901234567890.01")],
        [datetime.date(2024, 2, 29), datetime.date(2024, 3, 1)],
        [datetime.datetime(2024, 1, 1, 0, 0, 0, it, datetime.UTC) for it in (1, 2)],
    ],
)
def test_a_python_value_means_exactly_itself(values):
    frame = pa.table({"x": values})
    for value in values:
        kept = tg.gate(frame, classifiers=[tg.IsIn("x", values={value})]).kept
        assert kept["x"].to_pylist() == [value]


def test_masked_columns_stay_out_of_the_report():
    frame = pl.DataFrame({"mail": ["ada@example.com"] * 2})
    result = tg.gate(
        frame, expect=[tg.PrimaryKeyNamed("mail")], columns={"mail": {"tags": ["PII"]}}
    )
    assert (
        not result and "ada@" not in f"{result.report.to_dict()} {result!r} {result._repr_html_()}"
    )


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda: tg.IsBetween(["a"], min_value=0), "the nearest is `min_val`"),
        (lambda: tg.IsBetween(["a"], min_val=0, closed_on="lowr"), "lower"),
        (lambda: tg.Matches(["a"], pattern="("), "unclosed"),
        (lambda: tg.IsIn(["a"], values=[object()]), "`object`"),
        (lambda: tg.Gate(classifier=POSITIVE), "the nearest is `classifiers`"),
        (lambda: tg.Gate(classifiers=[tg.NotNull("a")]), "`Classifier`"),
        (lambda: tg.Gate(classifiers=POSITIVE, fail_on="uncheked"), "unchecked"),
        (lambda: tg.Gate(), "would check nothing"),
        (lambda: tg.gate([1, 2], classifiers=POSITIVE), "`list`"),
    ],
)
def test_a_wrong_argument_raises_at_the_line_that_wrote_it(make, says):
    with pytest.raises(tg.ProjectError, match=says) as failure:
        make()
    assert "<text>" not in str(failure.value)


@tg.classifier
def below(left: pl.Series, right: pl.Series, margin: int) -> pl.Series:
    return left + margin < right


def test_a_classifier_can_be_a_function_of_several_columns():
    result = tg.gate(ORDERS, classifiers=[below(["id", "amount"], margin=4)])
    assert result.rejected["@td.dq.id_amount_below"].to_list() == [0, 0, 255]
    assert result.kept["id"].to_list() == [4]


@pytest.mark.parametrize("verdicts", [[True], [1, 2, 3, 4], None])
def test_a_classifier_must_give_one_boolean_for_each_row(verdicts):
    with pytest.raises(tg.RunError):
        tg.gate(ORDERS, classifiers=[tg.classifier(lambda column: verdicts)("id", name="odd")])


def test_the_exception_of_a_classifier_is_the_cause():
    with pytest.raises(tg.RunError) as failure:
        tg.gate(ORDERS, classifiers=[tg.classifier(lambda column: 1 / 0)("id", name="odd")])
    assert isinstance(failure.value.__cause__, ZeroDivisionError)


def test_batches_for_spark_have_no_unsigned_verdicts_and_no_rule_on_the_whole():
    bins = tg.ScaleCategorizer("amount", scale=tg.LinearScale(0, 10, bins=2))
    gate = tg.Gate(classifiers=[bins], operators=[tg.Enrich()])
    (batch,) = gate.map_batches(ORDERS.to_arrow().to_batches())
    assert batch.schema.types[-1] == pa.int16()
    with pytest.raises(tg.ProjectError, match="IsUnique"):
        list(tg.Gate(classifiers=[tg.IsUnique("id")]).map_batches([]))


def test_values_may_be_any_column_but_no_frame_and_are_copied():
    listed = [1]
    rules = [tg.IsIn("id", values=it) for it in (listed, pa.array([1]), pl.Series([1]))]
    listed.append(2)
    assert [tg.gate(ORDERS, classifiers=[it]).kept.height for it in rules] == [1, 1, 1]
    with pytest.raises(tg.ProjectError, match="DataFrame"):
        tg.IsNotIn("id", values=ORDERS.to_pandas())


@tg.classifier
def is_among(column: pl.Series, known: dict, most: float) -> pl.Series:
    return column.is_in(list(known)) & (column < most)


def test_the_arguments_of_a_classifier_arrive_as_they_were_given_and_can_be_pickled():
    gate = tg.Gate(classifiers=[is_among("id", known={1: "a", 2: "b"}, most=float("inf"))])
    assert pickle.loads(pickle.dumps(gate))(ORDERS).kept["id"].to_list() == [1, 2]
    with pytest.raises(tg.ProjectError, match="is_among"):
        is_among("id", nown={}, most=1)


def test_a_table_with_no_rules_lends_none():
    Path("tablegate.yaml").write_text("owner: data@example.com\ntables: {bare: {source: t.csv}}\n")
    with pytest.raises(tg.ProjectError, match="no rule"):
        tg.gate(ORDERS, rules="tablegate.yaml", table="bare")
