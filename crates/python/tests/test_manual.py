"""The Python that the manual shows."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("page", ["README.md", "crates/python/README.md", "docs/python.md"])
def test_the_examples_of_a_page_run_in_order(repository, page):
    blocks = re.findall(r"```python\n(.*?)```", (repository / page).read_text(), re.DOTALL)
    assert "assert" in "".join(blocks)
    Path("page.py").write_text("\n".join(blocks))
    runpy.run_path("page.py", run_name="__main__")


def test_the_recipe_for_pytest_passes(repository):
    recipe = repository / "examples/python/test_orders.py"
    assert (
        subprocess.run(
            [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", recipe], check=False
        ).returncode
        == 0
    )
