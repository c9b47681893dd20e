"""Python's values as the text that a project file would hold, so that one reader checks both."""

import datetime
import decimal
import json
import math
import numbers
import os
import re
from collections.abc import Iterable, Mapping
from collections.abc import Set as AbstractSet
from typing import Any, ClassVar, TypeAlias

from tablegate import _native
from tablegate._errors import ArgumentError, native

Number: TypeAlias = int | float | decimal.Decimal | str
Value: TypeAlias = Number | bool | datetime.date | datetime.time | None
Names: TypeAlias = str | Iterable[str]
Columns: TypeAlias = str | Iterable[str | tuple[str, str]]
Day: TypeAlias = datetime.date | str

# JSON leaves these as they are, and YAML would take them for line breaks or refuse them.
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def text_of(value: Any) -> str:
    """The value in YAML's flow style."""
    match value:
        case str():
            return _UNPRINTABLE.sub(
                lambda it: f"\\u{ord(it[0]):04x}", json.dumps(value, ensure_ascii=False)
            )
        case None | bool():
            return json.dumps(value)
        case Settings():
            return text_of(value.to_dict())
        case Mapping():
            return (
                "{" + ", ".join(f"{text_of(key)}: {text_of(it)}" for key, it in value.items()) + "}"
            )
        case numbers.Integral():
            return str(int(value))
        case numbers.Real() | decimal.Decimal() if not math.isfinite(value):
            return ".nan" if math.isnan(value) else ".inf" if float(value) > 0 else "-.inf"
        case decimal.Decimal():
            return format(value, "f")
        case numbers.Real():
            return repr(float(value))
        case datetime.date() | datetime.time():
            return text_of(value.isoformat())
        case os.PathLike():
            return text_of(os.fspath(value))
        # The order of a set differs from one process to the next, and the rule must not seem to.
        case AbstractSet():
            return "[" + ", ".join(sorted(map(text_of, value))) + "]"
        case Iterable() if not isinstance(value, bytes) and not hasattr(value, "columns"):
            return "[" + ", ".join(map(text_of, value)) + "]"
    raise ArgumentError(f"a value of the type `{type(value).__name__}` cannot be a setting")


def _owned(value: Any) -> Any:
    """A copy in Python's own types, which a later change to the caller's value does not reach."""
    for method in ("to_pylist", "to_list", "tolist", "as_py"):
        if hasattr(value, method) and not hasattr(value, "columns"):
            return getattr(value, method)()
    match value:
        case Mapping():
            return {key: _owned(it) for key, it in value.items()}
        case AbstractSet():
            return frozenset(map(_owned, value))
        case Iterable() if not isinstance(value, str | bytes) and not hasattr(value, "columns"):
            return (tuple if isinstance(value, tuple) else list)(map(_owned, value))
    return value


def given(**settings: Any) -> dict[str, Any]:
    """A copy of the settings that are not `None`."""
    return {key: _owned(it) for key, it in settings.items() if it is not None}


class Settings:
    """Something that a project file can also say."""

    _settings: Any

    def to_dict(self) -> Any:
        """What a project file would hold for it."""
        return _owned(self._settings)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and text_of(other) == text_of(self)

    def __hash__(self) -> int:
        return hash(text_of(self))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {text_of(self)}>"


class Rule(Settings):
    """A rule or a part of one. It is checked when it is made."""

    _kind: ClassVar[str]

    def _set(self, key: str, settings: Any) -> None:
        self._settings = {key: settings}
        native(_native.validate, self._kind, text_of(self))


class Classifier(Rule):
    """A rule that judges each row."""

    _kind = "Classifier"


class Scale(Rule):
    """The bins of a `ScaleCategorizer`."""

    _kind = "Scale"


class Criteria(Rule):
    """Which rows an operator acts on."""

    _kind = "Criteria"


class Operator(Rule):
    """What is done with the classifiers' verdicts."""

    _kind = "Operator"


class Expectation(Rule):
    """A check on a table as a whole."""

    _kind = "Expectation"


class Threshold(Rule):
    """How many rows make a `Fail` stop the run."""

    _kind = "Threshold"


class RowCountThreshold(Threshold):
    """It is reached by so many rows."""

    def __init__(self, rows: int) -> None:
        self._set("rows", rows)


class PercentThreshold(Threshold):
    """It is reached by this share of the rows, from 0 to 100."""

    def __init__(self, percent: float) -> None:
        self._set("percent", percent)


def rules_of(argument: str, kind: type[Rule], rules: Iterable[Any]) -> list[Any]:
    """The rules as a list, if all are of this kind."""
    listed = [rules] if isinstance(rules, Rule) else list(rules)
    for wrong in (it for it in listed if not isinstance(it, kind)):
        raise ArgumentError(
            f"`{argument}` takes objects of the class `{kind.__name__}`, and {wrong!r} is not one"
        )
    return listed


def names_of(names: Names) -> list[str]:
    """One name or several, as a list."""
    if callable(names):
        raise ArgumentError('a decorator needs its tables, as in `@tg.publisher(["orders"])`')
    return [names] if isinstance(names, str) else list(names)
