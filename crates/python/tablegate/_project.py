"""Tables, their checks and the store that they are committed to."""

import datetime
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

from tablegate import _native
from tablegate._classifiers import judge
from tablegate._errors import native, strict, unknown, watching
from tablegate._frames import Rows
from tablegate._modules import modules_of, read_module
from tablegate._report import Report
from tablegate._values import Day, Names, given, names_of, text_of

PathLike = str | os.PathLike[str]


class Resources(TypedDict, total=False):
    """The options that a query takes."""

    today: Day
    threads: int
    memory_limit: int


class Strictness(Resources, total=False):
    """The options that `validate` and `backtest` take."""

    fail_on: Names
    allow: Names


def _only(kind: Any, options: Mapping[str, Any]) -> Mapping[str, Any]:
    for name in options.keys() - kind.__optional_keys__:
        raise unknown("this method takes no", name, sorted(kind.__optional_keys__))
    return options


class Options(Strictness, total=False):
    """How a run is carried out. Each key is the command's flag of that name; `memory_limit` is in bytes."""

    resend: Names
    full_refresh: Names
    accept: Names
    rehash: bool
    failures: PathLike


class Project:
    """Tables that are computed, checked and committed together.

    Args:
        objects: Tables, subscribers, and decorated functions and classes.
        store: A folder, or an `s3://`, `gs://` or `az://` URL. The default is `.tablegate`.
        owner: The owner of each object whose file has no `__owner__`.
        folder: What paths are relative to. The default is the working folder.
        fail_on: The codes of the warnings that fail a run.
    """

    @strict
    def __init__(
        self,
        objects: Iterable[object] = (),
        *,
        store: PathLike | None = None,
        owner: str | None = None,
        folder: PathLike = "",
        fail_on: Names = ("unchecked", "diluted"),
        time_zone: str | None = None,
        masked_tags: Names | None = None,
        alerts: Mapping[str, Any] | None = None,
    ) -> None:
        folder = Path(folder).absolute()
        settings = given(
            store=store,
            fail_on=names_of(fail_on),
            time_zone=time_zone,
            masked_tags=masked_tags,
            alerts=alerts,
        )
        self._native = native(
            _native.Project(folder, judge).with_settings,
            text_of(settings),
            modules_of(objects, owner, folder),
        )

    @classmethod
    @strict
    def load(
        cls,
        path: PathLike = "tablegate.yaml",
        *,
        objects: Iterable[object] = (),
        env: str | None = None,
        vars: Mapping[str, object] | None = None,
        store: PathLike | None = None,
        owner: str | None = None,
    ) -> Self:
        """Reads a project file for one of its `environments`, and adds any `objects` to it."""
        path = Path(path).absolute()
        variables = [
            (name, it if isinstance(it, str) else text_of(it).strip('"'))
            for name, it in (vars or {}).items()
        ]
        loaded = native(_native.Project.load, path, env, variables, read_module, judge)
        project = cls.__new__(cls)
        project._native = native(
            loaded.with_settings,
            text_of(given(store=store)),
            modules_of(objects, owner, Path(path).parent),
        )
        return project

    def _command(
        self, name: str, options: Mapping[str, Any] | None = None, /, **settings: Any
    ) -> Any:
        return json.loads(
            native(self._native.command, text_of({name: settings}), text_of(options or {}))
        )

    def _report(self, name: str, options: Mapping[str, Any], /, **settings: Any) -> Report:
        with watching() as raised:
            report = Report(self._command(name, options, **settings))
        report._cause = raised[-1] if raised else None
        return report

    def run(self, *tables: str, **options: Unpack[Options]) -> Report:
        """Computes and checks the tables, commits all of them or none, and runs the subscribers.

        With no `tables` it covers all. Data that fails is a report that has not `passed`, and
        `raise_for_outcome` makes an exception of that.
        """
        return self._report("run", {"tables": tables, **options})

    def check(self, *tables: str, **options: Unpack[Options]) -> Report:
        """Gives the verdicts of `run`, and leaves the store as it is."""
        return self._report("check", {"tables": tables, **options})

    def stream(self, *, until_idle: bool = False, **options: Unpack[Options]) -> Report | None:
        """Makes a run of each batch of the stream tables, and gives the last report, if there is one."""
        last = self._command("stream", {"until_idle": until_idle, **options})
        return None if last is None else Report(last)

    def validate(self, *tables: str, **options: Unpack[Strictness]) -> dict[str, Any]:
        """Checks the project against schemas alone, and gives what a run would do."""
        return dict(self._command("validate", {"tables": tables, **_only(Strictness, options)}))

    def replay(
        self,
        table: str,
        *,
        file: PathLike | Mapping[str, Any] | None = None,
        key: Names = (),
        **options: Unpack[Options],
    ) -> Report:
        """Judges a table's quarantined rows by today's rules, or a `file` of mended rows in their place."""
        return self._report("replay", options, table=table, key=names_of(key), **given(file=file))

    def discard(self, quarantine: str, *, where: str) -> dict[str, Any]:
        """Takes the rows for which a condition is true out of a quarantine, in a commit."""
        return dict(self._command("discard", table=quarantine, condition=where))

    def backtest(
        self, table: str, *, by: str | None = None, **options: Unpack[Strictness]
    ) -> dict[str, Any]:
        """Judges a table's committed and quarantined rows by today's rules, and writes nothing."""
        return dict(self._command("backtest", _only(Strictness, options), table=table, by=by))

    @strict
    def diff(
        self,
        table: str,
        *,
        from_version: int | None = None,
        to_version: int | None = None,
        key: Names = (),
    ) -> dict[str, Any]:
        """Compares two versions of a table; by default, its last two."""
        return dict(
            self._command(
                "diff", table=table, to=to_version, key=names_of(key), **{"from": from_version}
            )
        )

    def sql(self, query: str, *, at: int | None = None, **options: Unpack[Resources]) -> Rows:
        """Queries the committed tables of the newest version, or of the version `at`."""
        return Rows(
            native(
                self._native.query,
                text_of({"sql": {"query": query, "at": at}}),
                text_of(_only(Resources, options)),
            )
        )

    def table(self, name: str, *, at: int | None = None) -> Rows:
        """All the rows of a committed table."""
        return self.sql('SELECT * FROM "{}"'.format(name.replace('"', '""')), at=at)

    def failures(self, table: str, *, run: str | None = None) -> Rows:
        """The rows that broke a table's checks in its latest run, or in the run with this id."""
        return Rows(
            native(self._native.query, text_of({"failures": {"table": table, "run": run}}), "{}")
        )

    @strict
    def search(
        self,
        text: str | None = None,
        *,
        tags: Names = (),
        owner: str | None = None,
        deprecated: bool = False,
        deleted: bool = False,
        unused: bool = False,
        indirect: bool = False,
    ) -> list[dict[str, Any]]:
        """The tables, columns and other objects that have all these flags."""
        flags = {
            "deprecated": deprecated,
            "deleted": deleted,
            "unused": unused,
            "indirect": indirect,
        }
        return list(self._command("search", text=text, tags=names_of(tags), owner=owner, **flags))

    def lineage(self, name: str, *, upstream: bool = False) -> list[dict[str, Any]]:
        """What depends on an object such as `users.email`, or with `upstream` what it depends on."""
        return list(self._command("lineage", name=name, upstream=upstream))

    def html_report(self) -> str:
        """One HTML page of the latest results, their history and the lineage."""
        return str(self._command("html_report"))

    def views(self, *, at: int | None = None) -> list[str]:
        """The `CREATE VIEW` statements by which DuckDB reads the committed tables."""
        return list(self._command("views", at=at))

    def files(self, table: str, *, at: int | None = None) -> list[str]:
        """The Parquet files of a committed table, in row order."""
        return list(self._command("files", table=table, at=at))

    def log(self) -> list[dict[str, Any]]:
        """Every version, and every run that made none, oldest first."""
        return list(self._command("log"))

    @strict
    def vacuum(
        self,
        *,
        retain: datetime.timedelta | None = None,
        retain_runs: int | None = None,
        dry_run: bool = False,
    ) -> dict[str, Any]:
        """Joins small files, and removes old versions and what dead runs left."""
        seconds = None if retain is None else int(retain.total_seconds())
        return dict(self._command("vacuum", seconds=seconds, runs=retain_runs, dry_run=dry_run))

    def verify(self) -> dict[str, Any]:
        """Reads back the store. `problems` lists each missing or damaged file."""
        return dict(self._command("verify"))

    def restore(self, version: int) -> int:
        """Brings back an earlier version as a new one, whose number it gives."""
        return int(self._command("restore", version=version))

    def undelete(self, name: str) -> int:
        """Lifts a committed tombstone, and gives the new version."""
        return int(self._command("undelete", name=name))
