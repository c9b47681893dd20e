"""Python modules as the modules of a project."""

import importlib.util
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tablegate import _native
from tablegate._errors import ArgumentError, ProjectError, native, watched
from tablegate._objects import Declared, declared_by
from tablegate._values import given, text_of


def module_of(
    objects: Iterable[Declared], owner: str | None, folder: str | os.PathLike[str]
) -> _native.Module:
    """One module of these objects. Its paths are relative to `folder`."""
    objects, sections = list(objects), dict[str, dict[str, Any]]()
    for section, entries in (it for declared in objects for it in declared._entries().items()):
        for name in entries.keys() & sections.setdefault(section, {}).keys():
            raise ProjectError(f"`{name}` is declared twice")
        sections[section] |= entries
    module = native(_native.Module, text_of(given(owner=owner) | sections), folder)
    for declared in objects:
        module = declared._add_functions(module)
    return module


def modules_of(
    objects: Iterable[object], owner: str | None, folder: str | os.PathLike[str]
) -> list[_native.Module]:
    """A module for each owner. An object has the `__owner__` of the file that defines it, or else `owner`."""
    by_owner: dict[str | None, list[Declared]] = {}
    for target in objects:
        if (declared := declared_by(target)) is None:
            raise ArgumentError(
                f"`objects` takes tables and decorated functions and classes, and {target!r} is not one"
            )
        by_owner.setdefault(
            getattr(sys.modules.get(declared._module or ""), "__owner__", owner), []
        ).append(declared)
    return [module_of(own, owner, folder) for owner, own in by_owner.items()]


@watched
def read_module(path: str | os.PathLike[str]) -> _native.Module:
    """Runs a file that a project includes, and takes each object that it has a name for, or a list of."""
    file = Path(path).resolve()
    name = f"_included_{file.stem}"
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise ProjectError(f"{path} cannot be imported")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    spec.loader.exec_module(module)
    values = [
        it
        for value in vars(module).values()
        for it in (value if isinstance(value, list | tuple) else [value])
    ]
    found = {id(it): it for it in map(declared_by, values) if it}
    return module_of(found.values(), getattr(module, "__owner__", None), Path(path).parent)
