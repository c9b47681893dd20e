#!/usr/bin/env python3
"""Stands in for $TABLEGATE, and judges data on the cluster at $TABLEGATE_CLUSTER.

The same command is first run embedded, in a copy of the working folder. If its exit status, its
output or any committed table differs, this ends with status 99.
"""

import difflib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

JUDGING = {"run", "check", "expect"}
# Ids, real times and durations.
VARYING = re.compile(r'[0-9a-f]{8}-[0-9a-f-]{27}|"(started_at|seconds)": .*| in [0-9.]+ s')
TABLES = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'public' ORDER BY 1"


def tablegate(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = [os.environ["TABLEGATE"], *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def rows(folder: Path, query: str) -> list[str]:
    return tablegate(folder, "sql", query, "--format", "csv").stdout.splitlines()


def result(folder: Path, done: subprocess.CompletedProcess[str]) -> list[str]:
    """Rows are sorted, since a join or a GROUP BY promises no order."""
    lines = [f"exit {done.returncode}", *(done.stdout + done.stderr).splitlines()]
    for table in rows(folder, TABLES)[1:]:
        lines += [table, *sorted(rows(folder, f'SELECT * FROM "{table}"'))]
    return [VARYING.sub("", line.replace(str(folder), "")) for line in lines]


def main(arguments: list[str]) -> int:
    folder = Path.cwd()
    if not JUDGING & set(arguments[:1]):
        os.execv(os.environ["TABLEGATE"], ["tablegate", *arguments])
    with tempfile.TemporaryDirectory() as name:
        copy = Path(shutil.copytree(folder, Path(name) / "copy", symlinks=True))
        embedded = result(copy, tablegate(copy, *arguments))
    done = tablegate(folder, *arguments, "--cluster", os.environ["TABLEGATE_CLUSTER"])
    differences = list(difflib.unified_diff(embedded, result(folder, done), n=0, lineterm=""))
    if differences:
        print("\n".join(differences[:20]), file=sys.stderr)
        return 99
    sys.stdout.write(done.stdout)
    sys.stderr.write(done.stderr)
    return done.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
