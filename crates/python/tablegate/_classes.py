"""Classes that describe a table's columns: datasets and featuresets."""

import datetime
import decimal
import types
import typing
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from tablegate import _native
from tablegate._errors import ArgumentError, strict
from tablegate._functions import transformer
from tablegate._objects import Declared, Entry, Function, Table, meta
from tablegate._values import Expectation, Names, given, names_of, rules_of
from tablegate.rules import NotNull, PrimaryKeyNamed, Type

C = TypeVar("C", bound=type)

_DECLARED = {
    str: "STRING",
    int: "INT64",
    float: "FLOAT64",
    bool: "BOOL",
    bytes: "BYTES",
    datetime.date: "DATE",
}
# One Python class stands for many Arrow types here, so the values are checked and the type is left.
_CHECKED = {datetime.datetime: "TIMESTAMP", datetime.time: "TIME", decimal.Decimal: "BIGNUMERIC"}


class Field:
    """What a class says about one column, besides its annotation."""

    def __init__(self, key: bool = False, **keys: Any) -> None:
        self._is_key, self._keys = key, given(**keys)

    def meta(self, **flags: Any) -> Any:
        """Gives the column the flags that `tg.meta` takes."""
        self._keys |= meta(**flags)._flags
        return self


@strict
def field(*, key: bool = False, type: str | None = None, optional: bool = False) -> Any:
    """A column of a dataset. `type` is as in a project file, and an `optional` column may be absent or null."""
    return Field(key, type=type, optional=optional or None)


@strict
def F(*, key: bool = False, id: int | None = None, type: str | None = None) -> Any:
    """A feature of a featureset, which is null for a key that its extractor lacks. Its `id` stays when it is renamed."""
    return Field(key, id=id, type=type)


def _fields(owner: type) -> Iterable[tuple[str, Field, Any, bool]]:
    """The name of each column, its field, its class, and whether it may be null."""
    hints = typing.get_type_hints(owner)
    for name in (
        name
        for name in dir(owner)
        if isinstance(getattr(owner, name, None), Field) and name not in hints
    ):
        raise ArgumentError(f"`{owner.__name__}.{name}` needs an annotation, which may be `Any`")
    for name, hint in hints.items():
        kinds = (
            typing.get_args(hint)
            if typing.get_origin(hint) in (typing.Union, types.UnionType)
            else (hint,)
        )
        own = [it for it in kinds if it is not types.NoneType]
        found = getattr(owner, name, None)
        yield (
            name,
            found if isinstance(found, Field) else Field(),
            own[0] if len(own) == 1 else hint,
            len(own) < len(kinds),
        )


def _attach(owner: C, declared: Declared) -> C:
    declared._module = owner.__module__
    owner.__tablegate__ = declared  # type: ignore[attr-defined]
    return owner


def dataset(table: str, *, expect: Iterable[Expectation] = (), **keys: Any) -> Callable[[C], C]:
    """Gives a table its types, its key and its flags. Other keywords are those of `Table`.

    A column whose annotation has no `| None` may hold no null. Annotate one as `Any` to leave its type open.
    """

    def decorate(owner: C) -> C:
        columns, key, checks = {}, [], list[Expectation]()
        for name, own, kind, is_nullable in _fields(owner):
            columns[name] = given(type=_DECLARED.get(kind)) | own._keys
            if own._keys.get("deleted"):
                continue
            if "type" not in columns[name] and kind is not Any:
                if kind not in _CHECKED or own._keys.get("optional"):
                    raise ArgumentError(
                        f"`{owner.__name__}.{name}` needs `tg.field(type=...)`, or the annotation `Any`"
                    )
                checks.append(Type(name, _CHECKED[kind]))
            if own._is_key:
                key.append(name)
            elif not is_nullable and kind is not Any and not own._keys.get("optional"):
                checks.append(NotNull(name))
        rules = [
            *([PrimaryKeyNamed(key)] if key else []),
            *checks,
            *rules_of("expect", Expectation, expect),
        ]
        return _attach(owner, Table(table, columns=columns, expect=rules, **keys))

    return decorate


class Extractor(Declared):
    """A function or a query that gives a featureset's key and some of its features."""

    def __init__(self, function: Callable[..., Any], inputs: list[str]) -> None:
        super().__init__(function.__name__)
        self.function, self.inputs = function, inputs


@strict
def extractor(input_tables: Names = ()) -> Callable[[Callable[..., Any]], Extractor]:
    """Marks a function in a featureset's class. It takes no `self`.

    With `input_tables` it takes their frames and returns one, which is kept as the table
    `<featureset>_<extractor>`. With none it returns the SQL of a query.
    """
    return lambda function: Extractor(
        getattr(function, "__func__", function), names_of(input_tables)
    )


class _Featureset(Entry):
    def __init__(self, owner: type, name: str, keys: dict[str, Any]) -> None:
        fields = list(_fields(owner))
        key = [column for column, own, *_ in fields if own._is_key]
        if len(key) != 1:
            raise ArgumentError(
                f"exactly one feature of `{owner.__name__}` must be `tg.F(key=True)`"
            )
        features = {
            column: given(type=_DECLARED.get(kind)) | own._keys for column, own, kind, _ in fields
        }
        self._functions: list[Function[..., Any]] = []
        extractors = {
            it.name: {"sql": self._query(name, it)} | it._flags
            for it in vars(owner).values()
            if isinstance(it, Extractor)
        }
        super().__init__(
            "featuresets",
            name,
            {"key": key[0], "features": features, "extractors": extractors} | keys,
        )

    def _query(self, featureset: str, extractor: Extractor) -> str:
        if not extractor.inputs:
            return str(extractor.function())
        table = f"{featureset}_{extractor.name}"
        self._functions.append(transformer(extractor.inputs, table)(extractor.function))
        self._functions[-1]._flags |= given(
            deleted=extractor._flags.get("deleted"), owner=extractor._flags.get("owner")
        )
        return 'SELECT * FROM "{}"'.format(table.replace('"', '""'))

    def _add_functions(self, module: _native.Module) -> _native.Module:
        for function in self._functions:
            function._flags = (
                given(owner=self._flags.get("owner"), deleted=self._flags.get("deleted"))
                | function._flags
            )
            module = function._add_functions(module)
        return module


def featureset(table: Any = None, **keys: Any) -> Any:
    """Makes a table of a class of features and extractors. By default it has the class's name.

    Other keywords are those of a featureset in a project file, such as `expect`.
    """
    if isinstance(table, type):
        return featureset()(table)
    return lambda owner: _attach(owner, _Featureset(owner, table or owner.__name__, keys))
