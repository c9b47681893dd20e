"""Each library's frames, and what is known to go wrong between them and Arrow."""

import threading

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tablegate as tg

ROWS = pa.table(
    {
        "id": [1, 2, 3, 3, 5],
        "name": ["Ann", "", None, "Bo", "Cy"],
        "score": [1.5, 2.0, 3.0, None, 9.0],
    }
)
GATE = tg.Gate(
    classifiers=[
        tg.HasLength("name", min_len=1),
        tg.IsBetween("score", max_val=5),
        tg.IsUnique("id"),
    ],
    expect=[tg.PrimaryKeyNamed("id")],
)
KINDS = {
    pa.Table: lambda: ROWS,
    pa.RecordBatch: lambda: ROWS.to_batches()[0],
    pa.RecordBatchReader: lambda: ROWS.to_reader(max_chunksize=2),
    pl.DataFrame: lambda: pl.DataFrame(ROWS),
    pl.LazyFrame: lambda: pl.DataFrame(ROWS).lazy(),
    pd.DataFrame: lambda: ROWS.to_pandas(),
    duckdb.DuckDBPyRelation: lambda: duckdb.from_arrow(ROWS),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_frame_gives_the_same_verdicts_and_comes_back_as_itself(kind):
    result = GATE(KINDS[kind]())
    counts = [
        (it.passed, it.failed, it.nulls) for it in result.report.tables["frame"].verdicts.values()
    ]
    assert counts == [(3, 1, 1), (3, 1, 1), (4, 1, 0)]
    assert isinstance(result.kept, kind) and isinstance(result.rejected, kind)
    kept = result.kept.collect() if kind is pl.LazyFrame else result.kept
    assert pa.table(kept)["id"].to_pylist() == [1]


@pytest.mark.parametrize("frame", [ROWS[:0], pl.DataFrame(ROWS[:0]), ROWS[:0].to_pandas()])
def test_a_frame_with_no_rows_keeps_its_columns(frame):
    assert GATE(frame).kept.shape == (0, 3)


def test_a_stream_that_python_feeds_is_read_once_for_rules_that_need_two_passes():
    batches = (it for it in ROWS.to_batches(max_chunksize=1))
    result = GATE(pa.RecordBatchReader.from_batches(ROWS.schema, batches))
    assert result.report.tables["frame"].rows_in == 5
    assert result.rejected.read_all().num_rows == 4


def test_a_stream_that_breaks_off_is_an_error():
    def batches():
        yield from ROWS.to_batches()
        raise OSError("the line went dead")

    with pytest.raises(tg.RunError, match="the line went dead"):
        GATE(pa.RecordBatchReader.from_batches(ROWS.schema, batches()))


def test_one_huge_batch_is_sliced_and_its_rows_keep_their_order():
    sizes = []

    @tg.classifier
    def even(column: pl.Series):
        sizes.append(len(column))
        return column % 2 == 0

    frame = pl.select(n=pl.int_range(1_000_000))
    assert tg.gate(frame, classifiers=[even("n")]).kept.equals(frame.gather_every(2))
    assert sum(sizes) == 1_000_000 and max(sizes) < 200_000


def test_pandas_rows_keep_their_index_and_dtypes():
    frame = pd.DataFrame(
        {
            "n": pd.array([1, None, -3, 4], dtype="Int8"),
            "kind": pd.Categorical(list("abab"), categories=list("cba"), ordered=True),
            "month": pd.period_range("2024-01", periods=4, freq="M"),
            7: [0.5] * 4,
        },
        index=pd.Index(list("wxxz"), name="label"),
    )
    for given, rows in [(frame, [0, 3]), (frame.iloc[1:].reset_index(drop=True).iloc[[2, 0]], [0])]:
        result = tg.gate(given, classifiers=[tg.IsPositive("n")])
        pd.testing.assert_frame_equal(result.kept, given.iloc[rows], check_column_type=False)
        assert list(result.rejected.columns) == ["n", "kind", "month", 7, "@td.dq.n_is_positive"]


def test_the_nan_of_pandas_is_null_and_that_of_polars_is_not():
    values, rules = {"x": [1.0, float("nan")]}, [tg.IsNotNull("x")]
    assert len(tg.gate(pd.DataFrame(values), classifiers=rules).kept) == 1
    assert len(tg.gate(pl.DataFrame(values), classifiers=rules).kept) == 2


def test_polars_types_come_back_as_they_went():
    frame = pl.DataFrame(
        {
            "text": ["a long text that no view holds inline", "b"],
            "category": pl.Series(["x", "y"], dtype=pl.Categorical),
            "enum": pl.Series(["x", "y"], dtype=pl.Enum(["z", "y", "x"])),
            "nested": [{"list": ["a"]}, None],
            "array": pl.Series([[1, 2], [3, 4]], dtype=pl.Array(pl.Int8, 2)),
            "nothing": [None, None],
        }
    )
    kept = tg.gate(frame, classifiers=[tg.IsIn(["category", "enum"], values=["x"])]).kept
    assert kept.schema == frame.schema and kept.rows() == frame[:1].rows()


def test_text_is_not_copied_when_all_rows_pass():
    frame = pa.table(
        {"text": pa.array(["a long text that no view holds inline"], pa.string_view())}
    )
    kept = tg.gate(frame, classifiers=[tg.IsNotNull("text")]).kept
    assert kept["text"].chunk(0).buffers()[2].address == frame["text"].chunk(0).buffers()[2].address


@pytest.mark.parametrize(
    "frame",
    [
        pl.DataFrame({"odd": pl.Series([1], dtype=pl.Int128)}),
        pl.DataFrame({"odd": pl.Series([[1]], dtype=pl.List(pl.Int128))}).lazy(),
        pl.DataFrame({"odd": pl.Series([object()], dtype=pl.Object)}),
        pd.DataFrame({"odd": [1, "two"]}),
        pd.DataFrame({"odd": [2**70]}),
    ],
)
def test_a_column_that_cannot_cross_is_named(frame):
    with pytest.raises(tg.RunError, match="`odd`"):
        tg.gate(frame, classifiers=[tg.IsNotNull("odd")])


@pytest.mark.parametrize(
    "frame", [pa.table([[1], [2]], names=["a", "a"]), pa.chunked_array([[1]]), pa.table({})]
)
def test_what_is_no_table_is_refused(frame):
    with pytest.raises(tg.Error):
        _ = tg.gate(frame, classifiers=[tg.IsNotNull("a")]).kept


def test_threads_share_a_gate():
    kept = []
    threads = [
        threading.Thread(target=lambda: kept.append(GATE(ROWS).kept.num_rows)) for _ in range(8)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert kept == [1] * 8


def test_every_row_of_a_wide_frame_is_judged():
    frame = pl.select(
        n=pl.int_range(400_000, -1, -1), **{f"c{at}": pl.lit(0, pl.Int8) for at in range(19)}
    )
    result = tg.gate(frame, classifiers=[tg.IsPositive("n")], threads=2)
    assert (result.kept.height, result.rejected.height) == (400_000, 1)


def test_a_later_change_to_a_pandas_frame_does_not_reach_the_result():
    frame = pd.DataFrame({"x": [1, -1, 3]})
    result = tg.gate(frame, classifiers=[tg.IsPositive("x")])
    frame.loc[0, "x"] = -5
    assert list(result.kept["x"]) == [1, 3]


def test_a_reader_that_is_spent_is_refused():
    reader = ROWS.to_reader()
    GATE(reader)
    with pytest.raises(tg.ProjectError, match="read already"):
        GATE(reader)


def test_two_relations_may_share_a_connection():
    rule = tg.References("n", target_table="known", target_column="n")
    rows, known = (duckdb.sql(f"SELECT range AS n FROM range({count})") for count in (5, 3))
    assert len(tg.gate(rows, classifiers=[rule], tables={"known": known}).kept) == 3
