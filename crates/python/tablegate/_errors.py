"""The exceptions, and how a user's own becomes the cause of one."""

import difflib
import functools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import ParamSpec, TypeVar

from tablegate import _native
from tablegate._report import Report

P = ParamSpec("P")
T = TypeVar("T")


class Error(Exception):
    """Anything that Tablegate raises. `code` is its stable name, and `report` what was found."""

    def __init__(
        self, message: str, code: str = "invalid_project", report: Report | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.report = report


class ProjectError(Error):
    """A rule, an argument or a project is wrong. Running it again will not help."""


class ArgumentError(ProjectError, TypeError):
    """An argument has a name or a type that is not known."""


class RunError(Error):
    """The run could not be carried out. Nothing was committed, unless the code is `not_delivered`."""


class CheckFailed(Error):
    """The data failed a check."""


def unknown(what: str, name: str, known: Iterable[str]) -> ArgumentError:
    """The error for a wrong name, which suggests the nearest of the known ones."""
    names = list(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    advice = f"the nearest is `{nearest[0]}`" if nearest else f"it may be one of {', '.join(names)}"
    return ArgumentError(f"{what} `{name}`; {advice}")


def strict(function: Callable[P, T]) -> Callable[P, T]:
    """Has a function refuse an unknown keyword by naming the nearest that it takes."""
    code = function.__code__
    known = [
        it for it in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] if it != "self"
    ]

    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        for name in kwargs.keys() - known:
            raise unknown(
                f"`{function.__qualname__.removesuffix('.__init__')}` takes no", name, known
            )
        return function(*args, **kwargs)

    return checked


# Users' functions run on the engine's threads, so each call that is under way hears of them all.
_watchers: dict[int, list[BaseException]] = {}


@contextmanager
def watching() -> Iterator[list[BaseException]]:
    """Collects the exceptions that users' functions raise meanwhile."""
    raised: list[BaseException] = []
    _watchers[id(raised)] = raised
    try:
        yield raised
    finally:
        del _watchers[id(raised)]


def watched(function: Callable[P, T]) -> Callable[P, T]:
    """Keeps a function's exception, of which the engine passes on only the text."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        except BaseException as error:
            for raised in list(_watchers.values()):
                raised.append(error)
            raise

    return call


def native(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Calls the engine, and raises its errors as the package's own."""
    with watching() as raised:
        try:
            return function(*args, **kwargs)
        except _native.NativeError as failure:
            report = json.loads(failure.args[0])
    for interruption in (it for it in raised if not isinstance(it, Exception)):
        raise interruption
    error = report["error"]
    # A place in the text that stands for Python's arguments would mean nothing to their author.
    message = re.sub(r"<text>:\d+:\d+: ", "", error["message"])
    kind = ProjectError if error["kind"] == "project" else RunError
    raise kind(message, error["code"], Report(report)) from (raised[-1] if raised else None)
