"""What a run found. Each class is a typed view of a part of the JSON report."""

import copy
import html
import json
from collections.abc import Callable
from typing import Any, Generic, Literal, TypeVar

from tablegate import _native

T = TypeVar("T")


class _View:
    def __init__(self, data: dict[str, Any]) -> None:
        self._data = data

    def to_dict(self) -> dict[str, Any]:
        """All of it, as the command prints it with `--format json`."""
        return copy.deepcopy(self._data)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._data})"


class _Key(Generic[T]):
    """The value under the attribute's name. The report leaves out some keys that are empty."""

    def __init__(self, read: Callable[[Any], T] = lambda value: value) -> None:
        self._read = read

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, view: _View | None, owner: type) -> T:
        return self._read(view._data.get(self._name)) if view is not None else self  # type: ignore[return-value]


def _each(kind: Callable[[Any], T]) -> _Key[list[T]]:
    return _Key(lambda items: [kind(it) for it in items or []])


def _by_name(kind: Callable[[Any], T]) -> _Key[dict[str, T]]:
    return _Key(lambda items: {name: kind(it) for name, it in (items or {}).items()})


class VerdictReport(_View):
    """The counts of one verdict column."""

    column_name = _Key[str]()
    classifier = _Key[str]()
    total = _Key[int]()
    passed = _Key[int | None]()
    failed = _Key[int | None]()
    nulls = _Key[int]()
    nans = _Key[int]()
    bin_counts = _Key[list[int] | None]()
    tags = _each(str)


class Failure(_View):
    """A check on a table's rows that failed the run."""

    message = _Key[str]()
    columns = _each(str)
    sample = _Key[dict[str, Any]]()
    segment = _Key[dict[str, str] | None]()


class TableReport(_View):
    """What the gate did with one table."""

    rows_in = _Key[int]()
    rows_out = _Key[int]()
    verdicts = _by_name(VerdictReport)
    failures = _each(Failure)
    files_taken = _each(str)


class Anomaly(_View):
    """A metric that lies outside the band which earlier batches allow."""

    column = _Key[str | None]()
    metric = _Key[str]()
    value = _Key[float | None]()
    low = _Key[float | None]()
    high = _Key[float | None]()
    segment = _Key[dict[str, str] | None]()


class ExpectationResult(_View):
    """The result of one expectation."""

    name = _Key[str]()
    label = _Key[str | None]()
    table = _Key[str]()
    column = _Key[str | None]()
    status = _Key[Literal["passed", "failed", "error", "skipped"]]()
    criticality = _Key[Literal["critical", "warning"]]()
    passed = _Key[bool]()
    judged = _Key[bool]()
    rejected = _Key[int | None]()
    total = _Key[int | None]()
    examples = _each(str)
    segment = _Key[dict[str, str] | None]()
    anomalies = _each(Anomaly)


class RunWarning(_View):
    """Something that a person should know of."""

    code = _Key[str]()
    message = _Key[str]()
    table = _Key[str | None]()
    column = _Key[str | None]()


class Delivery(_View):
    """Whether a subscriber was brought up to date."""

    name = _Key[str]()
    delivered = _Key[bool]()
    error = _Key[str | None]()


class Report(_View):
    """Everything that one run found. Its samples are masked."""

    outcome = _Key[Literal["passed", "failed", "error"]]()
    version = _Key[int | None]()
    run_id = _Key[str]()
    seconds = _Key[float]()
    tables = _by_name(TableReport)
    row_counts = _by_name(int)
    written = _each(str)
    skipped = _each(str)
    expectations = _each(ExpectationResult)
    warnings = _each(RunWarning)
    not_checked = _Key[int]()
    failed_on = _each(str)
    subscribers = _each(Delivery)

    @property
    def passed(self) -> bool:
        """Whether no `Fail` threshold was reached and no critical expectation failed."""
        return self.outcome == "passed"

    def __bool__(self) -> bool:
        return self.passed

    def reasons(self) -> list[str]:
        """A sentence for each thing that failed the run."""
        reasons = [
            f"{name}: {it.message}" for name, table in self.tables.items() for it in table.failures
        ]
        for it in self.expectations:
            if it.status == "failed" and it.criticality == "critical":
                title = " ".join(filter(None, [it.label or it.name, it.column]))
                examples = f", such as {'; '.join(it.examples)}" if it.examples else ""
                reasons.append(
                    f"{it.table}: {title} rejected {it.rejected} of {it.total}{examples}"
                )
        return reasons + [
            f"{it.code}: {it.message}" for it in self.warnings if it.code in self.failed_on
        ]

    def raise_for_outcome(self) -> None:
        """Raises `CheckFailed` if the data failed, and `RunError` if a subscriber was not delivered."""
        from tablegate._errors import CheckFailed, RunError

        if not self.passed:
            raise CheckFailed("\n".join(self.reasons()) or "the run failed", "check_failed", self)
        for lost in (it for it in self.subscribers if not it.delivered):
            message = f"the run is committed, but `{lost.name}` was not delivered: {lost.error}"
            raise RunError(message, "not_delivered", self) from self._cause

    _cause: BaseException | None = None

    def __repr__(self) -> str:
        return "\n".join([f"<Report {self.outcome}>", *self.reasons()])

    def _repr_html_(self) -> str:
        page = html.escape(_native.report_html(json.dumps(self._data)))
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:32em;border:0"></iframe>'
