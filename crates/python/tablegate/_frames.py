"""Frames of any library as Arrow streams, and back. No library is imported until it is needed."""

import importlib.util
import inspect
import sys
import types
import typing
import weakref
from collections.abc import Callable
from typing import Any, Protocol

from tablegate import _native
from tablegate._errors import ArgumentError, RunError, native


class ArrowStream(Protocol):
    """Anything that can hand over its rows through Arrow's C stream interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class Rows:
    """Rows in memory, which any library that knows Arrow can take, as often as it likes."""

    def __init__(self, table: ArrowStream) -> None:
        self._table: Any = table

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self._table.__arrow_c_stream__(requested_schema)

    def __len__(self) -> int:
        return int(self._table.num_rows)

    def __repr__(self) -> str:
        return f"<Rows: {len(self)} of {', '.join(self._table.column_names)}>"

    def to_polars(self) -> Any:
        """The rows as a Polars `DataFrame`."""
        return importlib.import_module("polars").DataFrame(self)

    def to_pyarrow(self) -> Any:
        """The rows as a pyarrow `Table`."""
        return importlib.import_module("pyarrow").table(self)

    def to_pandas(self) -> Any:
        """The rows as a pandas `DataFrame`."""
        return self.to_pyarrow().to_pandas()


def _is(kind: Any, module: str, name: str) -> bool:
    return (
        module in sys.modules
        and isinstance(kind, type)
        and issubclass(kind, getattr(sys.modules[module], name))
    )


def is_pandas(frame: Any) -> bool:
    return _is(type(frame), "pandas", "DataFrame")


def as_kind(rows: Rows, kind: Any) -> Any:
    """The rows as an object of this class, or as they are if it is no class of frames."""
    if _is(kind, "polars", "DataFrame"):
        return rows.to_polars()
    if _is(kind, "polars", "LazyFrame"):
        return rows.to_polars().lazy()
    if _is(kind, "pandas", "DataFrame"):
        return rows.to_pandas()
    if _is(kind, "pyarrow", "Table"):
        return rows.to_pyarrow()
    if _is(kind, "pyarrow", "RecordBatch"):
        table, arrow = rows.to_pyarrow(), sys.modules["pyarrow"]
        return arrow.record_batch(
            [it.combine_chunks() for it in table.columns], schema=table.schema
        )
    if _is(kind, "pyarrow", "RecordBatchReader"):
        return rows.to_pyarrow().to_reader()
    if _is(kind, "duckdb", "DuckDBPyRelation"):
        return sys.modules["duckdb"].from_arrow(rows)
    return rows


class _Exported:
    """A stream that has been taken from its frame already. It can be handed on once."""

    def __init__(self, capsule: Any) -> None:
        self._capsule = capsule

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self._capsule


_spent_readers = weakref.WeakSet[Any]()


def snapshot(frame: Any) -> Any:
    """A pandas frame as it is now. Since pandas 3, a shallow copy does not see later changes."""
    return (
        frame.copy(deep=int(sys.modules["pandas"].__version__.split(".")[0]) < 3)
        if is_pandas(frame)
        else frame
    )


def collected(frame: Any, table: str) -> ArrowStream:
    """All the frame's rows. Two streams of one DuckDB connection cannot be open at once."""
    return native(_native.collect, stream_of(snapshot(frame), table))


def stream_of(frame: Any, table: str) -> ArrowStream:
    """The frame's rows. An index of pandas is not among its columns."""
    if is_pandas(frame):
        return _of_pandas(frame, table)
    if _is(type(frame), "pyarrow", "RecordBatchReader"):
        if frame in _spent_readers:
            raise ArgumentError(
                f"the reader of `{table}` has been read already, so it has no rows left"
            )
        _spent_readers.add(frame)
    is_lazy = _is(type(frame), "polars", "LazyFrame")
    if is_lazy or _is(type(frame), "polars", "DataFrame"):
        schema = frame.collect_schema()
        for name, kind in schema.items():
            if _holds(kind, "Int128", "UInt128", "Object"):
                raise _stranded(table, name, kind)
        frame = frame.collect_batches() if is_lazy else frame
        # Polars gives a column of nulls a buffer that Arrow's format forbids, and pyarrow drops it.
        for name in (name for name, kind in schema.items() if _holds(kind, "Null")):
            if importlib.util.find_spec("pyarrow") is None:
                raise _stranded(table, name, schema[name])
            frame = importlib.import_module("pyarrow").RecordBatchReader.from_stream(frame)
            break
    if not hasattr(frame, "__arrow_c_stream__"):
        raise ArgumentError(
            f"`{table}` must be a frame or an Arrow stream, and is a `{type(frame).__name__}`"
        )
    return _Exported(frame.__arrow_c_stream__())


def _holds(kind: Any, *names: str) -> bool:
    inside = [it.dtype for it in getattr(kind, "fields", [])] + (
        [kind.inner] if hasattr(kind, "inner") else []
    )
    return kind.base_type().__name__ in names or any(_holds(it, *names) for it in inside)


def _stranded(table: str, column: Any, kind: Any) -> RunError:
    return RunError(
        f"the column `{column}` of `{table}` ({kind}) cannot cross to Arrow; cast it or leave it out",
        "unreadable_input",
    )


def _of_pandas(frame: Any, table: str) -> ArrowStream:
    arrow, columns = importlib.import_module("pyarrow"), []
    for name, column in frame.items():
        try:
            columns.append(arrow.array(column, from_pandas=True))
        except (arrow.ArrowException, OverflowError) as cause:
            raise _stranded(table, name, column.dtype) from cause
    return _Exported(
        arrow.table(columns, names=[str(it) for it in frame.columns]).__arrow_c_stream__()
    )


def pandas_rows(frame: Any, rows: Rows, chosen: Rows) -> Any:
    """The chosen rows of a pandas frame with their own index and dtypes, and any verdict columns."""
    table, own = rows.to_pyarrow(), [str(it) for it in frame.columns]
    found = frame.iloc[
        chosen.to_pyarrow().column(0).to_numpy(), [it in table.column_names for it in own]
    ]
    return found.assign(
        **{it: table.column(it).to_numpy() for it in table.column_names if it not in own}
    )


def parameter_kinds(function: Callable[..., Any]) -> list[Any]:
    """The annotation of each parameter, in order. Of a union it is the first."""
    hints = typing.get_type_hints(function)
    kinds = (hints.get(name) for name in inspect.signature(function).parameters)
    return [
        typing.get_args(it)[0] if typing.get_origin(it) in (typing.Union, types.UnionType) else it
        for it in kinds
    ]
