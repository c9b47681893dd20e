//! Parquet as other engines write it and read it.

use std::process::Command;
use std::sync::Arc;
use std::{env, fs, thread};

use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use tablegate::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray, StructArray};

use crate::sandbox::{Ran, Sandbox};

fn python<'a>(sandbox: &Sandbox, arguments: impl IntoIterator<Item = &'a str>) {
    let mut command = Command::new(env::var_os("TABLEGATE_PYTHON").unwrap_or("python3".into()));
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/parquet_files.py"));
    Ran::of(command.args(arguments).current_dir(sandbox.root()).output().unwrap(), 0);
}

fn with_inputs(project: &str) -> Sandbox {
    let sandbox = Sandbox::new(project);
    python(&sandbox, ["write"]);
    sandbox
}

fn encoded(column: ArrayRef) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter([("x", column)]).unwrap();
    let options = ArrowWriterOptions::new().with_skip_arrow_metadata(true);
    let mut writer =
        ArrowWriter::try_new_with_options(Vec::new(), batch.schema(), options).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

#[test]
#[ignore = "needs Python with .ci/requirements.txt"]
fn other_readers_find_the_same_values_and_uuids() {
    let sandbox = with_inputs(
        "tables:
  mixed: {source: mixed.parquet}
  typed:
    source: typed.parquet
    classifiers: [{has_length: {column_names: [note], min_len: 2}}]
    operators: [summary]
    expect: [{unique: {column: id}}]
  copied: {sql: 'SELECT a.id FROM typed a JOIN typed b USING (id) UNION ALL SELECT id FROM typed'}
subscribers:
  mixed_out: {table: mixed, path: out/mixed.parquet}
  typed_out: {table: typed, path: out/typed.parquet}",
    );
    sandbox.run("run --threads 1", 0);
    assert_eq!(sandbox.rows("SELECT DISTINCT note FROM typed"), "{}");
    let stored =
        ["mixed", "typed", "copied"].map(|it| sandbox.run(&format!("files {it}"), 0).stdout);
    let stored = stored.iter().flat_map(|files| files.lines());
    python(&sandbox, ["read", "out/mixed.parquet", "out/typed.parquet"].into_iter().chain(stored));
}

#[test]
#[ignore = "needs Python with .ci/requirements.txt"]
fn a_list_view_is_a_list_in_any_file_of_a_table() {
    let sandbox = with_inputs("tables: {t: {source: in/, mode: append}}");
    fs::create_dir(sandbox.path("in")).unwrap();
    for (at, name) in ["view", "view", "list"].into_iter().enumerate() {
        fs::copy(
            sandbox.path(&format!("{name}.parquet")),
            sandbox.path(&format!("in/{at}.parquet")),
        )
        .unwrap();
        sandbox.run("run", 0);
    }
    assert_eq!(sandbox.rows("SELECT sum(x[2]) FROM t"), "6");
    sandbox.project("tables: {all: {source: in/}}").run("run", 0);
    assert_eq!(sandbox.rows("SELECT sum(x[2]) FROM \"all\""), "6");
}

#[test]
#[ignore = "needs Python with .ci/requirements.txt"]
fn a_wrong_checksum_or_text_that_is_not_utf8_stops_every_way_of_reading() {
    let sandbox = with_inputs("");
    for table in [
        "t: {source: crc.parquet}",
        "t: {external: crc.parquet, expect: [{unique: {column: n}}]}",
        "t: {external: crc.parquet}, u: {sql: SELECT sum(n) AS n FROM t}",
        "t: {source: bytes.parquet}",
    ] {
        sandbox.project(&format!("tables: {{{table}}}")).run("run", 3).says(&["damaged"]);
    }
    sandbox.run("init crc.parquet --project first.yaml", 3).says(&["damaged"]);
}

#[test]
fn a_column_too_deep_for_the_commit_log_is_refused_and_the_store_still_opens() {
    let sandbox = Sandbox::new("tables: {t: {source: t.parquet}}");
    for (depth, status) in [(60, 0), (61, 3)] {
        let wrap =
            |inner, _| Arc::new(StructArray::try_from(vec![("f", inner)]).unwrap()) as ArrayRef;
        let column = (0..depth).fold(Arc::new(Int64Array::from(vec![1])) as ArrayRef, wrap);
        // A test's own thread has too small a stack for an unoptimised encoder.
        let encoder = thread::Builder::new().stack_size(64 << 20).spawn(|| encoded(column));
        let ran = sandbox.write("t.parquet", encoder.unwrap().join().unwrap()).run("run", status);
        assert_eq!(ran.all().contains("`x` of `t` is nested too deeply"), status == 3);
        sandbox.run("verify", 0);
    }
}

#[test]
fn a_decoders_panic_is_not_printed() {
    let sandbox = Sandbox::new("tables: {t: {source: t.parquet}}");
    let sound = encoded(Arc::new(StringArray::from(vec![Some("a"), None, Some("bc")])));
    let mut refused = 0;
    // The pages come first, and it is their decoders that panic.
    for at in 4..64 {
        let mut bytes = sound.clone();
        bytes[at] ^= 0x55;
        let output = sandbox.write("t.parquet", bytes).command(["run"]).output().unwrap();
        let status = if output.status.success() { 0 } else { 3 };
        assert!(!Ran::of(output, status).stderr.contains("panicked"), "byte {at}");
        refused += usize::from(status == 3);
    }
    assert!(refused > 0);
}
