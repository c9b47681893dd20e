"""Writes the inputs that are not text, with the programs that people write them with: make.py DIR"""

import json
import sys
import zipfile
from pathlib import Path

import duckdb
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter


def replace_bytes(path: Path, old: bytes, new: bytes) -> None:
    path.write_bytes(path.read_bytes().replace(old, new, 1))


def workbook(path: Path, *cells: object) -> None:
    book = openpyxl.Workbook()
    for cell in ("n", *cells):
        book.active.append([cell])
    book.save(path)


def make_parquet(data: Path) -> None:
    buyer = pa.struct([pa.field("no", pa.int64(), nullable=False)])
    pq.write_table(
        pa.table({"buyer": pa.array([{"no": 7}, None, {"no": 9}], buyer)}), data / "struct.parquet"
    )
    duckdb.sql("SELECT i, '{}'::JSON AS j FROM range(100) t(i)").write_parquet(
        str(data / "json.parquet")
    )
    deep = pa.array([1])
    for _ in range(61):
        deep = pa.StructArray.from_arrays([deep], ["f"])
    pq.write_table(pa.table({"x": deep}), data / "deep.parquet", store_schema=False)
    plain = {"compression": "none", "write_statistics": False, "write_page_checksum": True}
    pq.write_table(pa.table({"n": [1111, 2222]}), data / "crc.parquet", **plain)
    replace_bytes(data / "crc.parquet", (1111).to_bytes(8, "little"), (1112).to_bytes(8, "little"))


def make_workbooks(data: Path) -> None:
    workbook(data / "codes.xlsx", "1.1", "1.10")
    workbook(data / "whole.xlsx", 1111, 2222)
    with (
        zipfile.ZipFile(data / "whole.xlsx") as whole,
        zipfile.ZipFile(data / "crc.xlsx", "w") as stored,
    ):
        for name in whole.namelist():
            stored.writestr(name, whole.read(name))
    replace_bytes(data / "crc.xlsx", b"<v>1111<", b"<v>9111<")
    for name, saved in {"unsaved.xlsx": 0, "computed.xlsx": 1.1 * 3}.items():
        with xlsxwriter.Workbook(data / name) as book:
            sheet = book.add_worksheet()
            sheet.write_column(0, 0, ["n", 1])
            sheet.write_formula(2, 0, "=1.1*3", None, saved)


def make_delta(path: Path) -> None:
    """A table as Spark logs it: the partition's path is not escaped."""
    file = path / "city=München/p.parquet"
    file.parent.mkdir(parents=True)
    pq.write_table(pa.table({"n": [1]}), file)
    fields = [
        {"name": n, "type": t, "nullable": True, "metadata": {}}
        for n, t in (("n", "long"), ("city", "string"))
    ]
    schema = json.dumps({"type": "struct", "fields": fields})
    table = {"id": "1", "format": {"provider": "parquet", "options": {}}, "schemaString": schema}
    add = {
        "path": "city=München/p.parquet",
        "partitionValues": {"city": "München"},
        "size": file.stat().st_size,
    }
    actions = [
        {"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}},
        {"metaData": table | {"partitionColumns": ["city"], "configuration": {}}},
        {"add": add | {"modificationTime": 0, "dataChange": True}},
    ]
    (path / "_delta_log").mkdir()
    log = "".join(json.dumps(action, ensure_ascii=False) + "\n" for action in actions)
    (path / f"_delta_log/{0:020}.json").write_text(log, encoding="utf-8")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    make_parquet(folder)
    make_workbooks(folder)
    make_delta(folder / "lake")
