"""A scheduler and two executors of one thread each, on loopback."""

import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

NAME = "tablegate --cluster"


@contextmanager
def started(tablegate: Path) -> Iterator[str]:
    """Give the scheduler's URL."""
    with ExitStack() as servers:

        def start(*arguments: str) -> str:
            command = [str(tablegate), "cluster", *arguments]
            server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            servers.enter_context(server)
            servers.callback(server.terminate)
            assert server.stdout is not None
            return str(server.stdout.readline())

        url = start("scheduler", "--port", "0").split()[-1]
        for _ in range(2):
            start("executor", "--scheduler", url, "--threads", "1")
        yield url
