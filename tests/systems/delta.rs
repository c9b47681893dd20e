//! Most of these need Python with `deltalake` and `pyarrow`.

mod protocol;
mod stores;

use std::process::Command;

use crate::sandbox::{Ran, Sandbox};

const PRELUDE: &str = r#"
import datetime as dt, json, os, pathlib, struct, zlib
from decimal import Decimal
import pyarrow as pa, pyarrow.compute as pc, pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder, write_deltalake
def read(path, rest=""):
    query = QueryBuilder().register("t", DeltaTable(path)).execute(f"SELECT * FROM t {rest}")
    return pa.table(query.read_all())
def commit(path, version, *actions):
    os.makedirs(f"{path}/_delta_log", exist_ok=True)
    pathlib.Path(f"{path}/_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, actions)))
def create(path, columns, reader=1, writer=2, features=None, **configuration):
    protocol = dict(minReaderVersion=reader, minWriterVersion=writer)
    protocol |= dict(readerFeatures=features, writerFeatures=features) if features else {}
    fields = [dict(name=n, type=t, nullable=True, metadata=m) for n, t, m in columns]
    commit(path, 0, dict(protocol=protocol), dict(metaData=dict(
        id="1", format=dict(provider="parquet", options={}), partitionColumns=[],
        schemaString=json.dumps(dict(type="struct", fields=fields)), configuration=configuration)))
def add(path, table, extra={}, **options):
    pq.write_table(table, f"{path}/a.parquet", **options)
    size = os.path.getsize(f"{path}/a.parquet")
    commit(path, 1, dict(add=dict(
        path="a.parquet", size=size, partitionValues={}, modificationTime=0, dataChange=True, **extra)))
"#;

#[track_caller]
fn python(sandbox: &Sandbox, script: &str) -> String {
    let mut command =
        Command::new(std::env::var_os("TABLEGATE_PYTHON").unwrap_or("python3".into()));
    command.args(["-c", &format!("{PRELUDE}{script}")]).current_dir(sandbox.root());
    Ran::of(command.output().unwrap(), 0).stdout.trim().to_owned()
}

fn reading(path: &str) -> String {
    format!("tables: {{t: {{source: {{path: '{path}', format: delta}}}}}}\n")
}

fn writing(sql: &str) -> String {
    format!("tables:\n  t:\n    sql: |\n      {sql}\n{TO_OUT}")
}

const TO_OUT: &str = "subscribers: {s: {table: t, path: out, format: delta}}\n";

#[test]
#[ignore = "needs Python's deltalake"]
fn every_type_makes_the_round_trip_with_python() {
    let to = TO_OUT.replace("path: out", "path: 'a b/100% %41#é'");
    let sandbox = Sandbox::new(&format!("{}{to}", reading("in 50%25")));
    let table = r#"
table = pa.table({
    "id": [0, 1, 2],
    "bool": [True, False, None],
    "byte": pa.array([-128, 127, None], pa.int8()),
    "short": pa.array([-32768, 0, None], pa.int16()),
    "int": pa.array([2**31 - 1, 0, None], pa.int32()),
    "float": pa.array([0.1, float("-inf"), None], pa.float32()),
    "double": [1.0, float("nan"), 1.0],
    "decimal": pa.array([Decimal("9" * 28 + "." + "9" * 10), Decimal("-1e-10"), None], pa.decimal128(38, 10)),
    "a.b c": ["", "é😀" * 50, None],
    "bytes": [b"", b"\0\xff", None],
    "date": [dt.date(1, 1, 1), dt.date(9999, 12, 31), None],
    "local": [dt.datetime(1969, 12, 31, 23, 59, 59, 999999), dt.datetime(9999, 12, 31), None],
    "instant": [dt.datetime(2025, 1, 1, 0, 0, 0, 1, dt.UTC), None, None],
    "list": [[1.5, None], [], None],
    "struct": [{"a": 1, "b": ["x"]}, {"a": None, "b": None}, None],
    "map": pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.int64())),
})
"#;
    python(&sandbox, &format!("{table}write_deltalake('in', table); os.rename('in', 'in 50%25')"));
    sandbox.run("run", 0);
    assert_eq!(sandbox.rows("SELECT id FROM t WHERE isnan(double)"), "1");
    let check = r#"
os.rename("a b/100% %41#é", "out")
assert DeltaTable("out").schema() == DeltaTable.create("like", table.schema).schema()
for found in read("out", "ORDER BY id"), DeltaTable("out").to_pyarrow_table():
    assert repr(found.to_pylist()).replace("zoneinfo.ZoneInfo(key='UTC')", "datetime.timezone.utc") == repr(
        table.to_pylist()).replace("zoneinfo.ZoneInfo(key='UTC')", "datetime.timezone.utc"), found
assert read("out", "WHERE double <> 1")["id"].to_pylist() == [1]
assert read("out", "WHERE \"a.b c\" > 'z' AND date > '9000-01-01'")["id"].to_pylist() == [1]
stats = pa.table(DeltaTable("out").get_add_actions(flatten=True)).to_pylist()[0]
print(stats["max.id"], stats["max.double"])
"#;
    assert_eq!(python(&sandbox, &format!("{table}{check}")), "2 None");
}

#[test]
#[ignore = "needs Python's deltalake"]
fn partitions_removed_files_and_checkpoints_are_followed() {
    let sandbox = Sandbox::new(&reading("in"));
    python(
        &sandbox,
        r#"
rows = lambda ids, shops: pa.table({"shop": pa.array(shops, pa.string()), "id": ids, "day": [dt.date(2025, 1, n) for n in ids]})
write_deltalake("in", rows([1, 2, 3, 4], ["a/b=%20 c", None, "x", "x"]), partition_by=["shop", "day"])
DeltaTable("in").delete("id = 3")
DeltaTable("in").create_checkpoint()
os.remove("in/_delta_log/00000000000000000000.json")
write_deltalake("in", rows([5], ["y"]).append_column("new", [[True]]), mode="append", schema_mode="merge")
"#,
    );
    sandbox.run("run", 0);
    assert_eq!(
        sandbox.rows("SELECT shop, id, day, new FROM t ORDER BY id"),
        "a/b=%20 c,1,2025-01-01, ,2,2025-01-02, x,4,2025-01-04, y,5,2025-01-05,true"
    );
    sandbox.project(
        "tables: {e: {external: {path: in, format: delta}, expect: [not_null: {column: shop}]}}",
    );
    sandbox.run("check", 1);
    std::fs::remove_dir_all(sandbox.path("in/shop=y")).unwrap();
    sandbox.project(&reading("in")).run("run", 3).says(&["a data file cannot be opened"]);
    sandbox.project(&reading("none")).run("run", 3).says(&["the Delta table none", "_delta_log"]);
}

#[test]
#[ignore = "needs Python's deltalake"]
fn what_spark_writes_is_read_right_or_refused_by_name() {
    let sandbox = Sandbox::new("");
    python(
        &sandbox,
        r#"
create("int96", [("at", "timestamp", {}), ("ats", dict(type="array", elementType="timestamp", containsNull=True), {})])
late = dt.datetime(9999, 12, 31)
add("int96", pa.table({"at": [late], "ats": [[late]]}), use_deprecated_int96_timestamps=True)

create("vectors", [("id", "long", {})], 3, 7, ["deletionVectors"])
bitmap = struct.pack("<IQIIIHHI2H", 1681511377, 1, 0, 12346, 1, 0, 1, 16, 1, 9000)
vector = pathlib.Path("vectors/deleted.bin").absolute()
vector.write_bytes(b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap)))
add("vectors", pa.table({"id": range(20000)}), dict(deletionVector=dict(
    storageType="p", pathOrInlineDv=vector.as_uri(), offset=1, sizeInBytes=len(bitmap), cardinality=2)))

for mode in "name", "id":
    mapped = lambda id, name: {"delta.columnMapping.id": id, "delta.columnMapping.physicalName": name}
    create(mode, [("a", "long", mapped(1, "b")), ("b", "long", mapped(2, "a"))], 2, 5,
        **{"delta.columnMapping.mode": mode, "delta.columnMapping.maxColumnId": "2"})
    field = lambda id, name: pa.field(name if mode == "name" else f"c{id}", pa.int64(), metadata={"PARQUET:field_id": str(id)})
    add(mode, pa.table([[2], [1]], pa.schema([field(2, "a"), field(1, "b")])))

create("future", [("id", "long", {})], 3, 7, ["timeTravelForwards"])
create("variant", [("v", "variant", {})], 3, 7, ["variantType"])
create("empty", [("id", "long", {})])
"#,
    );
    for (path, query, rows) in [
        ("int96", "SELECT at, ats[1] FROM t", "9999-12-31T00:00:00Z,9999-12-31T00:00:00Z"),
        ("vectors", "SELECT count(*), 199990000 - sum(id) FROM t", "19998,9001"),
        ("name", "SELECT a, b FROM t", "1,2"),
        ("id", "SELECT a, b FROM t", "1,2"),
        ("empty", "SELECT count(id) FROM t", "0"),
    ] {
        sandbox.project(&reading(path)).run("run", 0);
        assert_eq!(sandbox.rows(query), rows, "{path}");
    }
    for (path, fault) in [("future", "timeTravelForwards"), ("variant", "`v` is a variant")] {
        sandbox.project(&reading(path)).run("run", 3).says(&[fault]);
    }
    let to_mapped = writing("SELECT 1 AS a, 2 AS b").replace("path: out", "path: name");
    sandbox.project(&to_mapped).run("run", 4).says(&["ColumnMapping"]);
}

#[test]
#[ignore = "needs Python's deltalake"]
fn types_that_delta_lacks_are_widened_or_refused() {
    let sandbox = Sandbox::new(&writing("SELECT 'first' AS a"));
    sandbox.run("run", 0);
    let select = "SELECT arrow_cast(255, 'UInt8') AS \"@td.dq.a\", 18446744073709551615 AS b, \
        [TIMESTAMP '2025-01-01 00:00:00.000001'] AS c, \
        arrow_cast(0, 'Timestamp(Second, Some(\"Asia/Tokyo\"))') AS d";
    sandbox.project(&writing(select)).run("run", 0);
    for (select, fault) in [
        ("SELECT TIME '12:00:00' AS e", "column `e`: Delta has no type for Time64"),
        ("SELECT 1::decimal(39, 0) AS e", "column `e`: Delta has no type for Decimal256"),
        ("SELECT [TIMESTAMP '2025-01-01 00:00:00.000000001'] AS e", "column `e`: a time is finer"),
        ("SELECT 1 AS e, 2 AS \"E\"", "uplicate"),
    ] {
        sandbox.project(&writing(select)).run("run", 4).says(&[fault]);
    }
    assert_eq!(
        python(&sandbox, "[row] = read('out').to_pylist(); print(*row.values())"),
        "255 18446744073709551615 [datetime.datetime(2025, 1, 1, 0, 0, 0, 1)] 1970-01-01 00:00:00+00:00"
    );
}

#[test]
#[ignore = "needs Python's deltalake"]
fn replacing_keeps_partitions_and_properties() {
    let sandbox =
        Sandbox::new(&writing("SELECT unnest([2, 3]) AS id, unnest(['a/%20 b', NULL]) AS shop"));
    python(
        &sandbox,
        r#"
write_deltalake("out", pa.table({"id": [1], "shop": ["x/%y:+é"]}), partition_by="shop", description="kept",
    configuration={"delta.checkpointInterval": "1"})
"#,
    );
    sandbox.run("run", 0);
    assert!(sandbox.path("out/_delta_log/00000000000000000001.checkpoint.parquet").exists());
    sandbox.project(&writing("SELECT 4 AS id, '' AS shop")).run("run", 4).says(&["empty text"]);
    sandbox.project(&writing("SELECT 4 AS id")).run("run", 4).says(&["column `shop`"]);
    let show = "it = DeltaTable('out').metadata()
print(it.description, it.partition_columns, read('out', 'ORDER BY id').to_pydict())
DeltaTable('out').alter.add_constraint({'small': 'id < 4'})";
    assert_eq!(python(&sandbox, show), "kept ['shop'] {'id': [2, 3], 'shop': ['a/%20 b', None]}");
    sandbox
        .project(&writing("SELECT 4 AS id, 'a' AS shop"))
        .run("run", 4)
        .says(&["CheckConstraints"]);
}

#[test]
#[ignore = "needs Python's deltalake"]
fn a_failed_delivery_catches_up_without_repeating_rows() {
    let sandbox = Sandbox::new(
        "tables: {t: {source: in/*.csv, mode: append}}
subscribers: {s: {table: t, path: out, format: delta, mode: append}}",
    );
    let delivered = || python(&sandbox, "print(read('out', 'ORDER BY id').to_pydict())");
    python(&sandbox, "write_deltalake('out', pa.table({'id': [0]}))");
    sandbox.write("in/1.csv", "id\n1\n").run("run", 4).says(&["rows that `s` did not write"]);
    python(&sandbox, "assert DeltaTable('out').delete()['num_deleted_rows'] == 1");
    sandbox.run("run", 0);

    // The position must outlive the commit that set it.
    python(
        &sandbox,
        "DeltaTable('out').create_checkpoint()
for version in 0, 1: os.remove(f'out/_delta_log/{version:020}.json')
write_deltalake('out', pa.table({'id': [0]}), mode='append')
DeltaTable('out').optimize.compact()
DeltaTable('out').create_checkpoint()
os.remove(f'out/_delta_log/{2:020}.json')
os.rename('out', 'away')",
    );
    sandbox.write("out", "a file in the way").write("in/2.csv", "id,note\n2,a\n");
    sandbox.run("run", 4).says(&["ommitted", "the Delta table out"]);
    assert_eq!(sandbox.rows("SELECT count(*) FROM t"), "2");

    std::fs::remove_file(sandbox.path("out")).unwrap();
    std::fs::rename(sandbox.path("away"), sandbox.path("out")).unwrap();
    for _ in 0..2 {
        sandbox.run("run", 0);
        assert_eq!(delivered(), "{'id': [0, 1, 2], 'note': [None, None, 'a']}");
    }
    std::fs::remove_dir_all(sandbox.path("out")).unwrap();
    sandbox.run("run", 0);
    assert_eq!(delivered(), "{'id': [1, 2], 'note': [None, 'a']}");
}

#[test]
fn kind_names_delta_and_goes_on_from_the_position_of_the_other_form() {
    let sandbox = Sandbox::new("");
    for (n, keys) in [(1, "format: delta"), (2, "kind: delta")] {
        sandbox.write(&format!("in/{n}.csv"), format!("n\n{n}\n")).project(&format!(
            "tables: {{t: {{source: in, mode: append}}}}
subscribers: {{s: {{table: t, path: out, mode: append, {keys}}}}}"
        ));
        sandbox.run("run", 0);
    }
    assert!(sandbox.read("out/_delta_log/00000000000000000001.json").contains("Append"));
    sandbox.project("tables: {back: {source: {kind: delta, path: out}}}").run("run", 0);
    assert_eq!(sandbox.rows("SELECT sum(n) FROM back"), "3");
}
