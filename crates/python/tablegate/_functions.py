"""Functions that bring tables in, make tables from tables, and send them out."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ParamSpec, TypeVar

from tablegate._errors import ArgumentError, RunError, strict, unknown, watched
from tablegate._frames import (
    ArrowStream,
    Rows,
    as_kind,
    collected,
    is_pandas,
    parameter_kinds,
    stream_of,
)
from tablegate._objects import DataQuality, Function
from tablegate._values import Names, names_of

P = ParamSpec("P")
T = TypeVar("T")


def _checks(on_tables: Iterable[DataQuality], outputs: list[str]) -> list[DataQuality]:
    checks = list(on_tables)
    for check in checks:
        if not isinstance(check, DataQuality):
            raise ArgumentError(
                f"`on_tables` takes objects of the class `DataQuality`, and {check!r} is not one"
            )
        if (table := check.to_dict()["table"]) not in outputs:
            raise unknown("the function has no output", table, outputs)
    return checks


def _on_frames(function: Callable[..., T], inputs: list[str]) -> Callable[[list[ArrowStream]], T]:
    """The function, given each table as the kind of frame that its parameter is annotated with."""
    if any(
        is_so(function)
        for is_so in (
            inspect.iscoroutinefunction,
            inspect.isgeneratorfunction,
            inspect.isasyncgenfunction,
        )
    ):
        raise ArgumentError(
            f"`{function.__name__}` must do its work when it is called, so it cannot be async or a generator"
        )
    try:
        inspect.signature(function).bind(*inputs)
    except TypeError as cause:
        raise ArgumentError(
            f"`{function.__name__}` must take one frame for each of its input tables: {cause}"
        ) from None

    def call(tables: list[ArrowStream]) -> T:
        kinds = parameter_kinds(function)
        return function(
            *(as_kind(Rows(it), kinds[min(at, len(kinds) - 1)]) for at, it in enumerate(tables))
        )

    return call


def _with_named_index(frame: Any) -> Any:
    """A table has no index, so one with a name, as `groupby` makes, becomes columns."""
    named = (
        [it for it in frame.index.names if it is not None and it not in frame.columns]
        if is_pandas(frame)
        else []
    )
    return frame.reset_index(level=named) if named else frame


def _streams(returned: Any, outputs: list[str]) -> list[ArrowStream]:
    if isinstance(returned, Mapping):
        if returned.keys() != set(outputs):
            raise RunError(
                f"it returned {list(returned)}, and its outputs are {outputs}", "compute_failed"
            )
        returned = [returned[name] for name in outputs]
    frames = returned if isinstance(returned, tuple | list) else [returned]
    if len(frames) != len(outputs):
        raise RunError(
            f"it must return a frame for each of {outputs}, and returned {len(frames)}",
            "compute_failed",
        )
    return [
        collected(_with_named_index(frame), name)
        for frame, name in zip(frames, outputs, strict=True)
    ]


@strict
def transformer(
    input_tables: Names, output_tables: Names, *, on_tables: Iterable[DataQuality] = ()
) -> Callable[[Callable[P, T]], Function[P, T]]:
    """Makes tables from tables. The function takes a frame for each input, of the kind that it is
    annotated with, and returns one frame, a tuple of them, or a dict by table.
    """
    inputs, outputs = names_of(input_tables), names_of(output_tables)
    checks = _checks(on_tables, outputs)

    def decorate(function: Callable[P, T]) -> Function[P, T]:
        call = _on_frames(function, inputs)
        body = watched(lambda tables: _streams(call(tables), outputs))
        return Function(
            function,
            lambda module, text: module.with_transformer(text, body),
            input_tables=inputs,
            output_tables=outputs,
            on_tables=checks,
        )

    return decorate


@strict
def publisher(
    output_tables: Names, *, on_tables: Iterable[DataQuality] = ()
) -> Callable[[Callable[P, T]], Function[P, T]]:
    """Brings tables in. The function returns one frame, a tuple of them, or a dict by table."""
    return transformer([], output_tables, on_tables=on_tables)


@strict
def subscriber(input_tables: Names) -> Callable[[Callable[P, T]], Function[P, T]]:
    """Sends committed tables out. It runs only after a commit, and so takes no `on_tables`."""
    inputs = names_of(input_tables)

    def decorate(function: Callable[P, T]) -> Function[P, T]:
        body = watched(_on_frames(function, inputs))
        return Function(
            function, lambda module, text: module.with_subscriber(text, body), input_tables=inputs
        )

    return decorate


class _Cursor:
    """A generator of batches, as the engine reads a stream."""

    def __init__(self, table: str, function: Callable[..., Any]) -> None:
        self._table, self._function = table, function
        self._batches: Iterator[tuple[Any, str] | None] = iter(())

    @watched
    def seek(self, position: str | None) -> None:
        self._batches = iter(self._function(position))

    @watched
    def poll(self) -> tuple[bool, tuple[ArrowStream, str] | None]:
        for batch in self._batches:
            if batch is None:
                return False, None
            if not isinstance(batch, tuple) or len(batch) != 2 or batch[1] is None:
                raise RunError(
                    "it must yield a frame and its position, as a pair", "compute_failed"
                )
            return False, (stream_of(_with_named_index(batch[0]), self._table), str(batch[1]))
        return True, None


@strict
def stream_publisher(
    output_table: str, schema: Any, *, on_tables: Iterable[DataQuality] = ()
) -> Callable[[Callable[P, T]], Function[P, T]]:
    """Brings a table in batch after batch, from something that can go back to a position.

    `schema` is a frame with the table's columns. The function takes the last committed position,
    or `None` at first. It yields a frame with the position just after it, or `None` while there is
    nothing new.
    """
    checks = _checks(on_tables, [output_table])
    if len(checks) > 1:
        raise ArgumentError(
            "a stream takes one `DataQuality`; give its rules tags to tell them apart"
        )

    def decorate(function: Callable[P, T]) -> Function[P, T]:
        return Function(
            function,
            lambda module, text: module.with_stream(
                text, stream_of(schema, output_table), _Cursor(output_table, function)
            ),
            name=output_table,
            on_tables=checks,
        )

    return decorate
