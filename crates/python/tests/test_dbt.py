"""A project that dbt-duckdb builds, on which `dbt test` and the imported project must agree."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tablegate as tg

pytestmark = pytest.mark.servers

SPOILED = {
    "seeds/customers.csv": "3,Bo@example.com,York\n4,bo@example.com,Hull\n",
    "seeds/raw_orders.csv": (
        "4,9,burnt,5,5000,2026-01-08\n,,,2,500,2026-01-08\n7,,sold,2,,\n8,,baked,1,100,2026-01-09\n"
    ),
}


def dbt(*words):
    """Gives each test's status. dbt has an environment of its own, which `.ci/run` makes."""
    subprocess.run([os.environ["TABLEGATE_DBT"], "--no-version-check", "-q", *words], check=False)
    results = json.loads(Path("target/run_results.json").read_text())["results"]
    return {it["unique_id"].split(".")[2]: it["status"] for it in results}


def tablegate(*words):
    command = [sys.executable, "-m", "tablegate", *words]
    return subprocess.run(command, capture_output=True, text=True, check=True).stderr


def verdicts():
    """The status of each imported test, in dbt's words."""
    found = {}
    for result in tg.Project.load().check().expectations:
        assert result.status in ("passed", "failed"), result
        status = (
            "pass"
            if result.status == "passed"
            else {"warning": "warn"}.get(result.criticality, "fail")
        )
        test = re.sub("_warning$", "", result.label)
        found[test] = max(found.get(test, status), status, key=["pass", "warn", "fail"].index)
    return found


def test_each_imported_test_gives_the_verdict_of_dbt(repository):
    shutil.copytree(repository / "tests/dbt", ".", dirs_exist_ok=True)
    dbt("seed"), dbt("run")
    clean = dbt("test")
    listed = tablegate("import", "target/manifest.json")
    assert verdicts() == clean and set(clean.values()) == {"pass"}
    assert "is_lower_customers_email" in listed and "keeps the fraction" in listed
    assert "disabled" in listed

    project = tg.Project.load()
    assert "customers.email" in {it["name"] for it in project.search(tags="pii")}
    assert "orders" in {it["name"] for it in project.search(owner="shop@example.com")}

    for seed, rows in SPOILED.items():
        Path(seed).write_text(Path(seed).read_text() + rows)
    dbt("seed"), dbt("run")
    spoiled = dbt("test")
    assert verdicts() == spoiled and set(spoiled.values()) == {"pass", "warn", "fail"}
