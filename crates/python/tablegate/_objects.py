"""What a project is made of, and how each object joins a module."""

import functools
import traceback
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, ParamSpec, TypeVar

from tablegate import _native
from tablegate._errors import ArgumentError, native, strict
from tablegate._values import (
    Classifier,
    Expectation,
    Names,
    Operator,
    Settings,
    given,
    names_of,
    rules_of,
    text_of,
)

P = ParamSpec("P")
T = TypeVar("T")


class Declared:
    """An object of a project."""

    def __init__(self, name: str, module: str | None = None) -> None:
        self.name, self._module = name, module
        self._flags: dict[str, Any] = {}

    def _entries(self) -> dict[str, dict[str, Any]]:
        """What a project file would hold for it, by section."""
        return {}

    def _add_functions(self, module: _native.Module) -> _native.Module:
        """The module with any of its functions."""
        return module


class Function(Declared, Generic[P, T]):
    """A decorated function. It can still be called, as in a test."""

    def __init__(
        self,
        function: Callable[P, T],
        add: Callable[[_native.Module, str], _native.Module],
        **declaration: Any,
    ) -> None:
        functools.update_wrapper(self, function)
        super().__init__(function.__name__, function.__module__)
        self._function, self._add, self._declaration = function, add, declaration

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._function(*args, **kwargs)

    def _add_functions(self, module: _native.Module) -> _native.Module:
        return native(
            self._add,
            module,
            text_of({"name": self.name, "flags": self._flags} | self._declaration),
        )


class Flags:
    """Flags for the object that it decorates."""

    def __init__(self, flags: dict[str, Any]) -> None:
        self._flags = flags

    def __call__(self, target: T) -> T:
        declared = declared_by(target)
        if declared is None:
            raise ArgumentError("`meta` must stand above one of Tablegate's other decorators")
        declared._flags |= self._flags
        return target


@strict
def meta(
    *,
    owner: str | None = None,
    description: str | None = None,
    tags: Names = (),
    deprecated: bool = False,
    deleted: bool = False,
) -> Flags:
    """Gives flags to a function's tables, a dataset, a featureset or an extractor."""
    return Flags(
        given(
            owner=owner,
            description=description,
            tags=names_of(tags) or None,
            deprecated=deprecated or None,
            deleted=deleted or None,
        )
    )


def declared_by(target: object) -> Declared | None:
    """The object that a decorator has made of a function or put on a class."""
    found = vars(target).get("__tablegate__") if isinstance(target, type) else target
    return found if isinstance(found, Declared) else None


class DataQuality(Settings):
    """Classifiers that judge the rows of one of a function's tables, and operators on their verdicts."""

    @strict
    def __init__(
        self, table: str, classifiers: Iterable[Classifier], operators: Iterable[Operator]
    ) -> None:
        self._settings = {
            "table": table,
            "classifiers": rules_of("classifiers", Classifier, classifiers),
            "operators": rules_of("operators", Operator, operators),
        }


def _calling_module() -> str | None:
    """The first module on the stack that is not Tablegate's."""
    names = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    return next((name for name in names if not name.startswith("tablegate.")), None)


class Entry(Declared):
    """An entry in one section of a project file."""

    def __init__(self, section: str, name: str, keys: Mapping[str, Any]) -> None:
        super().__init__(name, _calling_module())
        self._section, self._keys = section, dict(keys)
        native(_native.Module, text_of(self._entries()), "")

    def _entries(self) -> dict[str, dict[str, Any]]:
        return {self._section: {self.name: self._keys | self._flags}}


class Table(Entry):
    """A table with the keys that a project file gives one, such as `source`, `sql` or `mode`."""

    def __init__(
        self,
        name: str,
        *,
        classifiers: Iterable[Classifier] = (),
        operators: Iterable[Operator] = (),
        expect: Iterable[Expectation] = (),
        **keys: Any,
    ) -> None:
        rules = given(
            classifiers=rules_of("classifiers", Classifier, classifiers) or None,
            operators=rules_of("operators", Operator, operators) or None,
            expect=rules_of("expect", Expectation, expect) or None,
        )
        super().__init__("tables", name, keys | rules)


class Subscriber(Entry):
    """A subscriber with the keys that a project file gives one, such as `path` or `url`."""

    def __init__(self, name: str, *, table: str, **keys: Any) -> None:
        super().__init__("subscribers", name, {"table": table} | keys)
