"""Whole projects, from decorated objects and from YAML."""

import json
import shutil
import subprocess
import sys
import traceback
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tablegate as tg

__owner__ = "data@example.com"
SCANS = pl.DataFrame(
    {
        "label": ["a", "b", "c"],
        "service": ["letter", "drone", "express"],
        "phone": ["555", None, "556"],
    }
)


def publishing(frames):
    @tg.publisher(output_tables=["scans"])
    def fetch():
        return frames.pop(0)

    return fetch


@tg.meta(description="One row for each parcel")
@tg.transformer(
    input_tables=["scans"],
    output_tables=["parcels"],
    on_tables=[
        tg.DataQuality(
            table="parcels",
            classifiers=[tg.IsIn(["service"], values={"letter", "express"})],
            operators=[
                tg.Filter(tg.AnyFailed(), to_table="held", include_quality_columns="criteria"),
                tg.Fail(criteria=tg.AnyFailed(), threshold=tg.PercentThreshold(50)),
            ],
        )
    ],
)
def tidy(scans: pl.DataFrame) -> pl.DataFrame:
    return scans.select("label", "service")


@tg.meta(tags=["crm"])
@tg.dataset(table="scans")
class Scan:
    label: str = tg.field(key=True)
    phone: str | None = tg.field().meta(tags=["PII"])


def test_functions_and_classes_commit_together_and_a_failed_night_changes_nothing():
    sent = []

    @tg.subscriber(["parcels"])
    def send(parcels: pd.DataFrame):
        sent.append(list(parcels["label"]))

    project = tg.Project(
        [publishing([SCANS, pl.concat([SCANS, SCANS[:1]]), SCANS[:1]]), tidy, Scan, send]
    )
    assert project.run().version == 1
    failed = project.run()
    assert (failed.passed, failed.version) == (False, None)
    with pytest.raises(tg.CheckFailed, match="label"):
        failed.raise_for_outcome()
    assert project.failures("scans").to_polars()["label"].unique().to_list() == ["a"]
    assert project.table("held").to_pyarrow()["label"].to_pylist() == ["b"]
    assert project.run().version == 2
    assert sent == [["a", "c"], ["a"]]
    assert len(project.table("parcels", at=1)) == 2
    assert project.diff("parcels", key="label")["removed"] == 1
    assert "scans.phone" in json.dumps(project.search(tags="PII"))
    assert "send" in json.dumps(project.lineage("scans"))
    assert "One row for each parcel" in project.html_report()
    assert project.verify()["problems"] == []
    assert tidy(SCANS).columns == ["label", "service"]


def test_an_exception_commits_nothing_and_keeps_its_traceback():
    @tg.transformer("scans", "broken")
    def divide(scans):
        return len(scans) / 0

    project = tg.Project([publishing([SCANS]), divide])
    with pytest.raises(tg.RunError, match="divide") as failure:
        project.run()
    assert traceback.extract_tb(failure.value.__cause__.__traceback__)[-1].name == "divide"
    with pytest.raises(tg.Error):
        project.table("scans")


def test_a_subscriber_that_raises_leaves_the_commit_and_is_reported():
    @tg.subscriber("scans")
    def send(scans):
        raise ConnectionError("nobody listens")

    report = tg.Project([publishing([SCANS]), send]).run()
    assert report.version == 1
    with pytest.raises(tg.RunError, match="nobody listens") as failure:
        report.raise_for_outcome()
    assert isinstance(failure.value.__cause__, ConnectionError)


@pytest.mark.parametrize("returned", [None, (SCANS, SCANS), {"other": SCANS}])
def test_a_function_must_return_its_tables(returned):
    with pytest.raises(tg.RunError, match="scans"):
        tg.Project([publishing([returned])]).run()


def test_wrong_declarations_raise_at_once():
    with pytest.raises(tg.ProjectError, match="on_tables"):
        tg.subscriber(["parcels"], on_tables=[])
    with pytest.raises(tg.ProjectError, match="the nearest is `parcels`"):
        tg.publisher(["parcels"], on_tables=[tg.DataQuality("parcel", [], [])])
    with pytest.raises(tg.ProjectError, match="one frame for each"):
        tg.transformer(["a", "b"], "c")(lambda a: a)
    with pytest.raises(tg.ProjectError, match="source"):
        tg.Table("t", sorce="t.csv")
    with pytest.raises(tg.ProjectError, match="threads"):
        tg.Project([publishing([SCANS])]).run(thread=2)


def test_a_stream_goes_on_from_its_committed_position():
    log = [1, -2, 3]
    positive = tg.DataQuality(
        "events", [tg.IsPositive("n")], [tg.Filter(tg.AnyFailed(), to_table="held")]
    )

    @tg.stream_publisher("events", schema=pa.table({"n": [0]}), on_tables=[positive])
    def events(position):
        for at in range(int(position or 0), len(log)):
            yield pa.table({"n": [log[at]]}), at + 1

    tg.Project([events]).stream(until_idle=True)
    log.append(4)
    project = tg.Project([events])
    project.stream(until_idle=True)
    assert project.table("events").to_polars()["n"].to_list() == [1, 3, 4]


def test_a_featureset_joins_a_function_and_a_query():
    @tg.featureset("labels")
    class Labels:
        label: str = tg.F(key=True, id=1)
        letters: int = tg.F(id=2)
        has_phone: bool = tg.F(id=3)

        @tg.extractor(["scans"])
        def length(scans: pl.DataFrame):
            return scans.select("label", letters=pl.col("service").str.len_chars().cast(pl.Int64))

        @tg.extractor()
        def phones():
            return "SELECT label, phone IS NOT NULL AS has_phone FROM scans"

    project = tg.Project([publishing([SCANS]), Labels])
    project.run().raise_for_outcome()
    assert sorted(project.table("labels").to_polars().rows()) == [
        ("a", 6, True),
        ("b", 5, False),
        ("c", 7, True),
    ]


def test_a_quarantine_is_tried_mended_and_emptied():
    def project(low):
        held = tg.Filter(tg.AnyFailed(), to_table="held")
        table = tg.Table(
            "t",
            source="t.csv",
            mode="append",
            classifiers=[tg.IsBetween("n", min_val=low)],
            operators=[held],
        )
        return tg.Project([table], owner=__owner__)

    Path("t.csv").write_text("id,n\n1,5\n2,-1\n3,-50\n4,-60\n")
    Path("mended.csv").write_text("id,n\n3,50\n")
    assert project(0).run().row_counts == {"t": 1, "held": 3}
    assert project(-1).backtest("t")["batches"][0]["newly_kept"] == 1
    assert project(-1).replay("t").row_counts == {"t": 2, "held": 2}
    assert project(-1).replay("t", file="mended.csv", key="id").row_counts == {"t": 3, "held": 1}
    project(-1).discard("held", where="id = 4")
    assert len(project(-1).table("held")) == 0


def command(*words):
    return subprocess.run(
        [sys.executable, "-m", "tablegate", *words], check=False, capture_output=True, text=True
    )


def test_the_command_runs_a_module_that_a_project_file_includes():
    Path("tablegate.yaml").write_text(
        "owner: data@example.com\ninclude: [pipeline.py]\ntables: {t: {source: t.csv}}\n"
    )
    Path("t.csv").write_text("n\n1\n2\n")
    Path("pipeline.py").write_text(
        "import polars as pl, tablegate as tg\n__owner__ = 'ml@example.com'\n"
        "@tg.transformer('t', 'twice')\ndef twice(t: pl.DataFrame):\n    return t * 2\n"
    )
    assert command("run").returncode == 0
    project = tg.Project.load()
    assert project.sql("SELECT sum(n) FROM twice").to_polars().item() == 6
    assert "twice" in json.dumps(project.search(owner="ml@example.com"))
    Path("pipeline.py").write_text("1 / 0\n")
    broken = command("run")
    assert broken.returncode == 2 and "ZeroDivisionError" in broken.stderr
    assert command("rnu").returncode == 2


def test_the_flights_in_python_give_the_counts_of_the_project_file(repository):
    shutil.copytree(repository / "examples/flights", "flights", ignore=shutil.ignore_patterns(".*"))
    from_yaml = tg.Project.load("flights/tablegate.yaml", store="other").run()
    done = subprocess.run(
        [sys.executable, "flights/flights.py"], capture_output=True, text=True, check=True
    )
    counts = json.loads(done.stdout)
    assert counts == from_yaml.row_counts and counts["flights"] == 10_333


def test_what_would_be_ignored_is_refused():
    async def send(scans):
        pass

    class Unannotated:
        label = tg.field(key=True)

    with pytest.raises(tg.ProjectError, match="async"):
        tg.subscriber("scans")(send)
    with pytest.raises(tg.ProjectError, match="annotation"):
        tg.dataset("scans")(Unannotated)
    with pytest.raises(tg.ProjectError, match="resend"):
        tg.Project([publishing([SCANS])]).sql("SELECT 1", resend="x")
    with pytest.raises(tg.RunError, match="position"):
        tg.Project([tg.stream_publisher("scans", SCANS)(lambda position: [SCANS])]).stream(
            until_idle=True
        )


def test_a_named_index_becomes_a_column_and_the_store_stays_where_it_was(monkeypatch):
    totals = pd.DataFrame({"k": ["a", "a"], "n": [1, 2]}).groupby("k").sum()
    project = tg.Project([publishing([totals]), tg.Table("copy", sql="SELECT * FROM scans")])
    project.run()
    monkeypatch.chdir("/")
    assert project.table("copy").to_polars().rows() == [("a", 3)]


def test_an_included_module_brings_the_objects_that_it_imports_or_lists():
    Path("tablegate.yaml").write_text(
        "owner: data@example.com\ninclude: [pipeline.py]\ntables: {t: {source: t.csv}}\n"
    )
    Path("t.csv").write_text("n\n1\n1\n")
    Path("shared.py").write_text(
        "import tablegate as tg\n@tg.dataset('t')\nclass T:\n    n: int = tg.field(key=True)\n"
    )
    Path("pipeline.py").write_text(
        "import tablegate as tg\nfrom shared import T\n__owner__ = 'ml@example.com'\nmore = [tg.Table('u', sql='SELECT 1 AS one')]\n"
    )
    report = json.loads(command("check", "--format=json").stdout)
    assert (report["outcome"], "u" in report["tables"]) == ("failed", True)
