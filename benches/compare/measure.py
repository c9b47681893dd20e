"""Time whole processes in interleaved rounds and check that their counts agree.

Needs only the standard library: a child's peak RSS is never reported below this process's.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cluster
import ours
import peers
import workloads

RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass
class Run:
    wall: float
    cpu: float
    rss_mib: float
    written_mib: float
    counts: workloads.Counts


@dataclass
class Case:
    workload: str
    name: str
    command: list[str]
    # Options that follow the arguments of a run of ours.
    options: list[str] | None = None
    runs: list[Run] = field(default_factory=list)
    error: str | None = None

    def median(self, measure: str) -> float:
        return float(statistics.median(getattr(run, measure) for run in self.runs))


def timed(command: list[str], env: dict[str, str] | None, out: str) -> tuple[Run, Any]:
    """A run with no counts of a command that writes to `out`, and the JSON that it printed."""
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=stdout, stderr=stderr, env=env)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        if child.returncode:
            raise ChildProcessError(f"exit {child.returncode}: {stderr.read()[-500:].strip()}")
        run = Run(
            wall=wall,
            cpu=usage.ru_utime + usage.ru_stime,
            rss_mib=usage.ru_maxrss * RSS_UNIT / 2**20,
            written_mib=sum(path.stat().st_size for path in Path(out).rglob("*.parquet")) / 2**20,
            counts={},
        )
        return run, json.load(stdout)


def run_once(case: Case, data: Path, scratch: Path | None) -> Run:
    with tempfile.TemporaryDirectory(dir=scratch) as out:
        arguments, env = [case.workload, str(data), out], None
        if case.options is not None:
            arguments, env = ours.invocation(case.workload, data, out)
            arguments += case.options
        run, printed = timed([*case.command, *arguments], env, out)
    run.counts = printed if case.options is None else ours.counts(case.workload, printed)
    return run


def disagreements(cases: list[Case]) -> list[str]:
    seen: dict[str, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    for case in cases:
        for run in case.runs:
            for key, count in run.counts.items():
                seen[key][count].add(case.name)
    return [
        f"{key}: " + "; ".join(f"{n} from {', '.join(sorted(who))}" for n, who in counts.items())
        for key, counts in seen.items()
        if len(counts) > 1
    ]


def report(workload: str, cases: list[Case]) -> bool:
    """Print one workload's medians as Markdown. Return whether all ran and agreed."""
    expected = (
        workloads.AUDIT_CHECKS if workload == "audit" else [*workloads.RULES, "kept", "rejected"]
    )
    print(f"\n## {workload}\n")
    print("| peer | wall s | min-max | CPU s | peak RSS MiB | written MiB | counts |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for case in sorted((c for c in cases if not c.error), key=lambda c: c.median("wall")):
        walls = [run.wall for run in case.runs]
        print(
            f"| {case.name} | {case.median('wall'):.3f} | {min(walls):.3f}-{max(walls):.3f}"
            f" | {case.median('cpu'):.3f} | {case.median('rss_mib'):.0f}"
            f" | {case.median('written_mib'):.1f}"
            f" | {sum(key in case.runs[0].counts for key in expected)}/{len(expected)} |"
        )
    problems = [f"FAILED {case.name}: {case.error}" for case in cases if case.error]
    problems += [f"DISAGREE {line}" for line in disagreements(cases)]
    print("", *(problems or ["Counts agree."]), sep="\n")
    return not problems


def pair(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name, value


def main(servers: ExitStack) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="a directory written by generate.py")
    add("--tablegate", type=Path, metavar="BINARY", help="a release build")
    add("--repeats", type=int, default=5)
    add("--warmups", type=int, default=1, help="rounds run first and discarded")
    add("--workloads", nargs="+", choices=workloads.WORKLOADS, default=workloads.WORKLOADS)
    add("--peers", nargs="*", choices=peers.PEERS, default=peers.PEERS)
    add("--python", type=pair, action="append", default=[], metavar="PEER=INTERPRETER")
    add(
        "--command",
        type=pair,
        action="append",
        default=[],
        metavar="NAME=COMMAND",
        help="also time COMMAND, with WORKLOAD DIR OUT appended to it",
    )
    add("--cluster", action="store_true", help="also time two executors; RSS is the driver's")
    add("--one-thread", action="store_true", help="also time --threads 1")
    add("--scratch", type=Path, help="where outputs go until each run ends")
    args = parser.parse_args()
    if args.repeats < 1:
        parser.error("--repeats must be at least 1")

    variants: dict[str, list[str]] = {ours.NAME: []} if args.tablegate else {}
    if variants and args.one_thread:
        variants[f"{ours.NAME} --threads 1"] = ["--threads", "1"]
    if variants and args.cluster:
        url = servers.enter_context(cluster.started(args.tablegate.resolve()))
        variants[cluster.NAME] = ["--cluster", url]

    pythons = dict(args.python)
    cases = []
    for workload in args.workloads:
        for peer in args.peers:
            if peers.supports(peer, workload):
                command = [pythons.get(peer, sys.executable), str(ours.HERE / "peer.py"), peer]
                cases.append(Case(workload, peer, command))
        for name, options in variants.items():
            cases.append(Case(workload, name, [str(args.tablegate.resolve())], options))
        cases += [Case(workload, name, shlex.split(command)) for name, command in args.command]

    for round_number in range(-args.warmups, args.repeats):
        for case in cases:
            if case.error:
                continue
            try:
                run = run_once(case, args.data, args.scratch)
            except (OSError, json.JSONDecodeError) as error:
                case.error = str(error)
                continue
            print(f"[{round_number}] {case.workload} {case.name} {run.wall:.3f}s", file=sys.stderr)
            if round_number >= 0:
                case.runs.append(run)

    results = [report(w, [c for c in cases if c.workload == w]) for w in args.workloads]
    return 0 if all(results) else 1


if __name__ == "__main__":
    with ExitStack() as stack:
        sys.exit(main(stack))
