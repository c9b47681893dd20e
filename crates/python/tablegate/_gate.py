"""A frame in, and clean frames out."""

import importlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from tablegate import _native
from tablegate._classifiers import judge
from tablegate._errors import ArgumentError, ProjectError, native, strict
from tablegate._frames import (
    ArrowStream,
    Rows,
    as_kind,
    collected,
    is_pandas,
    pandas_rows,
    snapshot,
    stream_of,
)
from tablegate._modules import read_module
from tablegate._report import Report
from tablegate._values import (
    Classifier,
    Day,
    Expectation,
    Names,
    Operator,
    given,
    names_of,
    rules_of,
    text_of,
)
from tablegate.rules import AnyFailed, Filter

Chosen = tuple[ArrowStream, ArrowStream | None]


class GateResult:
    """What a gate made of one frame. Each frame that it gives is of the kind that it was given."""

    def __init__(
        self,
        frame: Any,
        table: str,
        report: Report,
        tables: dict[str, Chosen],
        failures: dict[str, Chosen],
    ) -> None:
        self.report = report
        self._frame, self._table, self._tables, self._failures = frame, table, tables, failures

    @property
    def passed(self) -> bool:
        """Whether no `Fail` threshold was reached and no critical expectation failed."""
        return self.report.passed

    def __bool__(self) -> bool:
        return self.passed

    @cached_property
    def kept(self) -> Any:
        """The rows that no filter removed. It raises `CheckFailed` unless the frame passed."""
        self.report.raise_for_outcome()
        return self._as_frame(self._tables[self._table])

    @cached_property
    def rejected(self) -> Any:
        """The rows that the filter removed, with their verdict columns."""
        filters = self._derived("filter")
        if len(filters) != 1 or filters[0] not in self._tables:
            self.report.raise_for_outcome()
            raise ProjectError(
                "`rejected` needs exactly one filter with a `to_table`; look in `tables`"
            )
        return self._as_frame(self._tables[filters[0]])

    @cached_property
    def tables(self) -> dict[str, Any]:
        """The tables that the operators write, by name."""
        return {
            it: self._as_frame(self._tables[it]) for it in self._derived() if it in self._tables
        }

    @cached_property
    def failures(self) -> Any:
        """The rows that broke a `Fail` or an expectation, each with its `_check`, or else `None`."""
        return (
            self._as_frame(self._failures[self._table]) if self._table in self._failures else None
        )

    def _derived(self, operator: str | None = None) -> list[str]:
        table = self.report.tables.get(self._table)
        return [
            it["table"]
            for it in (table.to_dict()["derived"] if table else [])
            if operator in (None, it["operator"])
        ]

    def _as_frame(self, table: Chosen) -> Any:
        rows, chosen = table
        if chosen is not None and is_pandas(self._frame):
            return pandas_rows(self._frame, Rows(rows), Rows(chosen))
        return as_kind(Rows(rows), type(self._frame))

    def __repr__(self) -> str:
        return repr(self.report)

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


class Gate:
    """Rules that are read once, and then judge any number of frames. `gate` describes the settings."""

    @strict
    def __init__(
        self,
        *,
        classifiers: Iterable[Classifier] = (),
        operators: Iterable[Operator] = (),
        expect: Iterable[Expectation] = (),
        columns: Mapping[str, Mapping[str, Any]] | None = None,
        tables: Mapping[str, Any] | None = None,
        rules: str | os.PathLike[str] | None = None,
        table: str | None = None,
        fail_on: Names = "unchecked",
        allow: Names = (),
        time_zone: str | None = None,
        masked_tags: Names | None = None,
        today: Day | None = None,
        threads: int | None = None,
        memory_limit: int | None = None,
    ) -> None:
        own = given(
            classifiers=rules_of("classifiers", Classifier, classifiers) or None,
            operators=rules_of("operators", Operator, operators) or None,
            expect=rules_of("expect", Expectation, expect) or None,
            columns=columns,
        )
        if rules is not None and (own or table is None):
            raise ArgumentError(
                "`rules` needs `table`, and takes no other rules beside those of the project"
            )
        if rules is None and not own.keys() - {"columns"}:
            raise ArgumentError(
                "the gate would check nothing; give it `classifiers`, `expect` or `rules`"
            )
        if "classifiers" in own:
            own.setdefault(
                "operators",
                [Filter(AnyFailed(), to_table="rejected", include_quality_columns="all")],
            )
        self._own, self._rules, self._table = own, rules, table or "frame"
        self._settings = text_of(
            given(fail_on=names_of(fail_on), time_zone=time_zone, masked_tags=masked_tags)
        )
        self._options = text_of(
            given(allow=names_of(allow), today=today, threads=threads, memory_limit=memory_limit)
        )
        self._project = self._build()
        self._tables = {name: self._lasting(name, it) for name, it in (tables or {}).items()}

    def _build(self) -> _native.Project:
        if self._rules is not None:
            project, modules = (
                native(_native.Project.load, self._rules, None, [], read_module, judge),
                [],
            )
        else:
            project = _native.Project("", judge)
            modules = [native(_native.Module, text_of({"tables": {self._table: self._own}}), "")]
        return native(project.with_settings, self._settings, modules)

    @staticmethod
    def _lasting(name: str, frame: Any) -> Any:
        """A stream gives its rows only once, and each call needs them."""
        return frame if isinstance(frame, str | os.PathLike | Mapping) else collected(frame, name)

    def __call__(self, frame: Any, *, tables: Mapping[str, Any] | None = None) -> GateResult:
        """Judges one frame. `tables` adds to the gate's own, for this call."""
        frame, others = (
            snapshot(frame),
            self._tables | {name: self._lasting(name, it) for name, it in (tables or {}).items()},
        )
        if self._table in others:
            raise ArgumentError(
                f"`{self._table}` is the name of the gated table, so `tables` cannot have it"
            )
        if isinstance(frame, Mapping) and "path" not in frame:
            raise ArgumentError(
                "a dict must have the keys of a `source`; make a frame of a dict of columns"
            )
        inputs = [
            (
                name,
                text_of(it) if isinstance(it, str | os.PathLike | Mapping) else stream_of(it, name),
            )
            for name, it in [(self._table, frame), *others.items()]
        ]
        report, found, failures = native(self._project.gate, inputs, self._options)
        return GateResult(frame, self._table, Report(json.loads(report)), found, failures)

    def map_batches(self, batches: Iterable[Any]) -> Iterator[Any]:
        """The kept rows of each pyarrow batch, with verdicts as `int16`, for Spark's `mapInArrow`."""
        whole = [
            it
            for rules in ("classifiers", "operators")
            for it in self._own.get(rules, [])
            if it.to_dict().keys() & {"is_unique", "fail"}
        ]
        if whole or "expect" in self._own or self._rules is not None:
            raise ProjectError(
                "`map_batches` sees a part of the table, so it takes no `IsUnique`, `Fail`, `expect` or `rules`"
            )
        arrow = importlib.import_module("pyarrow")
        for batch in batches:
            kept = self(batch).kept
            fields = [
                it.with_type(arrow.int16())
                if it.type == arrow.uint8() and it.name not in batch.schema.names
                else it
                for it in kept.schema
            ]
            yield kept.cast(arrow.schema(fields))

    def __getstate__(self) -> dict[str, Any]:
        tables = {
            name: Rows(it).to_pyarrow() if hasattr(it, "__arrow_c_stream__") else it
            for name, it in self._tables.items()
        }
        return vars(self) | {"_project": None, "_tables": tables}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._project = self._build()


@strict
def gate(
    frame: Any,
    *,
    classifiers: Iterable[Classifier] = (),
    operators: Iterable[Operator] = (),
    expect: Iterable[Expectation] = (),
    columns: Mapping[str, Mapping[str, Any]] | None = None,
    tables: Mapping[str, Any] | None = None,
    rules: str | os.PathLike[str] | None = None,
    table: str | None = None,
    fail_on: Names = "unchecked",
    allow: Names = (),
    time_zone: str | None = None,
    masked_tags: Names | None = None,
    today: Day | None = None,
    threads: int | None = None,
    memory_limit: int | None = None,
) -> GateResult:
    """Judges a frame in memory. It needs no project, store or owner, and writes no file.

    Args:
        frame: A frame of pandas, Polars, pyarrow or DuckDB, any Arrow stream, a path, or the keys of a `source`.
        classifiers: Rules that judge each row.
        operators: What is done with their verdicts. By default a row that fails any is `rejected`.
        expect: Checks on the frame as a whole.
        columns: The `type` and the flags of some columns, such as `{"email": {"tags": ["PII"]}}`.
        tables: The frames that `References`, `ForeignKey` and `Sql` look in, by name.
        rules: A project file whose rules for `table` are used.
        table: The frame's name in messages and in SQL. The default is `frame`.
        fail_on: The codes of the warnings that fail the frame.
        allow: The codes that do not, whatever `fail_on` or the project says.
        time_zone: The zone that decides what "today" and "a day" are. The default is UTC.
        masked_tags: The tags that hide values in the report. The default is `PII`.
        today: The logical date.
        threads: How many threads work. The default is one for each core.
        memory_limit: The bytes past which sorts and keys spill to the temporary folder.
    """
    settings = dict(locals())
    del settings["frame"], settings["tables"]
    return Gate(**settings)(frame, tables=tables)
