"""The Python that the manual shows."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog

import tablegate as tg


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


@pytest.mark.filterwarnings("ignore:Delete operation did not match")
def test_the_recipe_for_iceberg_publishes_only_a_table_that_passes(repository, tmp_path):
    publish = runpy.run_path(repository / "examples/python/iceberg_tables.py")["publish_orders"]
    catalog = SqlCatalog("local", uri="sqlite:///catalog.db", warehouse=tmp_path.as_uri())
    catalog.create_namespace("shop")
    orders = pa.table({"order_id": [1, 2], "amount": [25.0, -4.0]})
    raw = catalog.create_table("shop.raw_orders", orders.schema)
    raw.append(orders)
    publish(catalog)
    raw.append(orders)
    with pytest.raises(tg.CheckFailed):
        publish(catalog)
    assert catalog.load_table("shop.orders").scan().to_arrow()["order_id"].to_pylist() == [1]
