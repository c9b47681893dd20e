"""The package as a guest in another program's process."""

import importlib.util
import signal
import subprocess
import sys

import pytest


def test_importing_starts_no_thread_and_loads_no_frame_library(python):
    program = """
        import os, signal, sys, tablegate
        libraries = {"pandas", "polars", "pyarrow", "numpy"} & sys.modules.keys()
        print(len(os.listdir("/proc/self/task")), libraries, signal.getsignal(signal.SIGINT).__name__)
    """
    assert python(program) == "1 set() default_int_handler"


def test_a_forked_child_can_use_a_gate_that_its_parent_has_used(python):
    program = """
        import os, pyarrow as pa, tablegate as tg
        gate, rows = tg.Gate(classifiers=[tg.IsPositive("n")]), pa.table({"n": [1, -1, 2]})
        gate(rows)
        if os.fork() == 0:
            os._exit(gate(rows).kept.num_rows)
        print(os.waitstatus_to_exitcode(os.wait()[1]), gate(rows).kept.num_rows)
    """
    assert python(program) == "2 2"


@pytest.mark.parametrize(
    "work",
    ["tg.Table('t', sql='SELECT sum(value) AS s FROM range(1000000000000000), started')", "slow"],
)
def test_an_interrupt_ends_a_run_that_would_never_end_and_commits_nothing(work):
    program = f"""if True:
        import time, pyarrow as pa, tablegate as tg
        @tg.publisher("started")
        def start():
            print("started", flush=True)
            return pa.table({{"n": [1]}})
        @tg.transformer("started", "t")
        def slow(rows):
            time.sleep(1000)
        project = tg.Project([start, {work}], owner="data@example.com")
        try:
            project.run()
        except KeyboardInterrupt:
            print([it for it in project.log() if it.get("version")])
    """
    with subprocess.Popen(
        [sys.executable, "-c", program], stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            assert child.stdout.readline() == "started\n"
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "[]\n"
            assert child.returncode == 0
        finally:
            child.kill()


def test_the_rules_are_those_that_the_rust_definitions_give(repository):
    package = repository / "crates/python"
    spec = importlib.util.spec_from_file_location("generate_rules", package / "generate_rules.py")
    generator = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(generator)
    assert (package / "tablegate/rules.py").read_text() == generator.source(), (
        "run generate_rules.py"
    )
