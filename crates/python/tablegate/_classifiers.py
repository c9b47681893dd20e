"""Classifiers that are written in Python."""

import functools
import importlib
import json
import sys
from collections.abc import Callable
from typing import Any

from tablegate._errors import ProjectError, watched
from tablegate._frames import ArrowStream, Rows, parameter_kinds, stream_of
from tablegate._values import Classifier, Names, given, names_of

_functions: dict[str, Callable[..., Any]] = {}


class _Custom(Classifier):
    def __init__(self, function: Callable[..., Any], settings: dict[str, Any]) -> None:
        self._function = function
        self._set("custom_row", settings)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Another process, such as a worker of Spark, has not run the decorator."""
        vars(self).update(state)
        _functions[self._settings["custom_row"]["settings"]["function"]] = self._function


def classifier(function: Callable[..., Any]) -> Callable[..., Classifier]:
    """Makes a rule of a function that takes one or more columns and returns a boolean for each row.

    The columns are pyarrow arrays, or Polars series if the first is annotated so. A null in the
    result is a null verdict. Rows come in batches of any size, so each must be judged by itself.

        @tg.classifier
        def within_days(posted: pl.Series, delivered: pl.Series, days: int) -> pl.Series:
            return (delivered - posted).dt.total_days() <= days

        rule = within_days(["posted", "delivered"], days=5, tags=["late"])
    """
    key = f"{function.__module__}.{function.__qualname__}"
    while _functions.setdefault(key, function) is not function:
        key += "'"

    @functools.wraps(function, assigned=("__name__", "__qualname__", "__doc__"))
    def rule(
        columns: Names, *, name: str | None = None, tags: Names | None = None, **arguments: Any
    ) -> Classifier:
        names = names_of(columns)
        name = name or "_".join([*names, function.__name__])
        settings = {"function": key, "arguments": arguments}
        return _Custom(
            function,
            given(classifier="python", column_names=names, name=name, tags=tags, settings=settings),
        )

    del rule.__wrapped__
    return rule


@watched
def judge(settings: str, table: ArrowStream) -> ArrowStream:
    """The verdicts of the function that a rule's settings name."""
    rule, rows = json.loads(settings), Rows(table)
    if (function := _functions.get(rule["function"])) is None:
        raise ProjectError(f"no classifier `{rule['function']}` has been imported")
    if "polars" in sys.modules and parameter_kinds(function)[0] is sys.modules["polars"].Series:
        verdicts = function(*rows.to_polars().get_columns(), **rule["arguments"])
        return stream_of(sys.modules["polars"].DataFrame({"verdict": verdicts}), "verdicts")
    verdicts = function(
        *(it.combine_chunks() for it in rows.to_pyarrow().columns), **rule["arguments"]
    )
    return stream_of(importlib.import_module("pyarrow").table({"verdict": verdicts}), "verdicts")
