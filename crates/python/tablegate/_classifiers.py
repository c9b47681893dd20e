"""Classifiers that are written in Python."""

import copy
import functools
import importlib
import inspect
import json
import sys
from collections.abc import Callable
from typing import Any

from tablegate._errors import ArgumentError, ProjectError, watched
from tablegate._frames import ArrowStream, Rows, parameter_kinds, stream_of
from tablegate._values import Classifier, Names, given, names_of, text_of

# The engine knows a rule by its text, and its arguments must reach the function as they were given.
_calls: dict[str, functools.partial[Any]] = {}


class _Custom(Classifier):
    def __init__(
        self, function: Callable[..., Any], arguments: dict[str, Any], settings: dict[str, Any]
    ) -> None:
        call = functools.partial(function, **copy.deepcopy(arguments))
        key = f"{function.__module__}.{function.__qualname__}({text_of(given(**arguments))})"
        while (known := _calls.setdefault(key, call)).func is not function or repr(
            known.keywords
        ) != repr(call.keywords):
            key += "'"
        self._state = function, call.keywords, settings
        self._set("custom_row", settings | {"settings": {"call": key}})

    def __reduce__(self) -> tuple[Any, ...]:
        """pickle finds a function by its name, which the decorator has given to the rule's maker."""
        function, *rest = self._state
        named = getattr(sys.modules.get(function.__module__), function.__name__, None)
        return _restored, (
            named if getattr(named, "_function", None) is function else function,
            *rest,
        )


def _restored(
    function: Callable[..., Any], arguments: dict[str, Any], settings: dict[str, Any]
) -> Classifier:
    return _Custom(getattr(function, "_function", function), arguments, settings)


def classifier(function: Callable[..., Any]) -> Callable[..., Classifier]:
    """Makes a rule of a function that takes one or more columns and returns a boolean for each row.

    The columns are pyarrow arrays, or series of Polars or pandas if the first is annotated so. A
    null in the result is a null verdict. Rows come in batches of any size, so each must be judged
    by itself.

        @tg.classifier
        def within_days(posted: pl.Series, delivered: pl.Series, days: int) -> pl.Series:
            return (delivered - posted).dt.total_days() <= days

        rule = within_days(["posted", "delivered"], days=5, tags=["late"])
    """

    @functools.wraps(function, assigned=("__module__", "__name__", "__qualname__", "__doc__"))
    def rule(
        columns: Names, *, name: str | None = None, tags: Names | None = None, **arguments: Any
    ) -> Classifier:
        names = names_of(columns)
        try:
            inspect.signature(function).bind(*names, **arguments)
        except TypeError as cause:
            raise ArgumentError(
                f"`{function.__name__}` cannot take these columns and arguments: {cause}"
            ) from None
        name = name or "_".join([*names, function.__name__])
        return _Custom(
            function,
            arguments,
            given(classifier="python", column_names=names, name=name, tags=tags),
        )

    del rule.__wrapped__
    vars(rule)["_function"] = function
    return rule


@watched
def judge(settings: str, table: ArrowStream) -> ArrowStream:
    """The verdicts of the function that a rule's settings name."""
    if (call := _calls.get(json.loads(settings)["call"])) is None:
        raise ProjectError(f"no classifier {settings} has been made in this process")
    rows, kind = Rows(table), parameter_kinds(call.func)[0]
    if "polars" in sys.modules and kind is sys.modules["polars"].Series:
        verdicts = call(*rows.to_polars().get_columns())
        return stream_of(sys.modules["polars"].DataFrame({"verdict": verdicts}), "verdicts")
    is_of_pandas = "pandas" in sys.modules and kind is sys.modules["pandas"].Series
    verdicts = call(
        *(
            it.to_pandas() if is_of_pandas else it.combine_chunks()
            for it in rows.to_pyarrow().columns
        )
    )
    return stream_of(importlib.import_module("pyarrow").table({"verdict": verdicts}), "verdicts")
