"""The `tablegate` command, which can also read projects that include Python files."""

import sys
import traceback

from tablegate import _errors, _native
from tablegate._classifiers import judge
from tablegate._modules import read_module


def main() -> int:
    """Carries out the command line, and shows the traceback of any function that stopped it."""
    with _errors.watching() as raised:
        status = _native.command(["tablegate", *sys.argv[1:]], read_module, judge)
    if status > 1 and raised:
        traceback.print_exception(raised[-1])
    return status


if __name__ == "__main__":
    sys.exit(main())
