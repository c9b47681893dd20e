"""Time the projects that shapes.py wrote, beside Polars: measure_shapes.py DIR BINARY"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import ours
from measure import Case, disagreements, timed
from workloads import Counts

ROUNDS = 5


def our_counts(report: dict[str, Any]) -> Counts:
    table = report["tables"]["gated"]
    return {"kept": table["rows_out"], "rejected": table["rows_in"] - table["rows_out"]}


def compare(folder: Path, binary: str) -> list[Case]:
    project = ["--format", "json", "--project", str(folder / "tablegate.yaml")]
    script = str(ours.HERE / "shapes_polars.py")
    own = Case(folder.name, ours.NAME, [binary, "run", *project, "--store"])
    peer = Case(folder.name, "polars", [sys.executable, script, str(folder)])
    for _ in range(ROUNDS):
        for case in (own, peer):
            with tempfile.TemporaryDirectory(dir=folder.parent) as out:
                run, printed = timed([*case.command, out], None, out)
            run.counts = our_counts(printed) if case is own else printed
            case.runs.append(run)
    return [own, peer]


def main(shapes: Path, binary: str) -> None:
    print("| shape | tablegate s | MiB | polars s | MiB |\n|---|--:|--:|--:|--:|")
    for project in sorted(shapes.glob("*/tablegate.yaml")):
        cases = compare(project.parent, binary)
        if problems := disagreements(cases):
            sys.exit(f"{project.parent.name}: counts disagree: {problems}")
        cells = (f"{it.median('wall'):.2f} | {it.median('rss_mib'):.0f}" for it in cases)
        print(f"| {project.parent.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2])
