//! Arrow IPC files, and standard input.

use std::io::Write;
use std::process::Stdio;
use std::sync::Arc;

use tablegate::arrow::array::{ArrayRef, DictionaryArray, Int32Array, RecordBatch};
use tablegate::arrow::datatypes::Int8Type;
use tablegate::arrow::ipc::CompressionType;
use tablegate::arrow::ipc::writer::{IpcWriteOptions, StreamWriter};

use crate::sandbox::{Ran, Sandbox};

/// A compressed stream with a batch for each row.
fn stream(rows: &[(i32, &str)]) -> Vec<u8> {
    let batch = |(n, code): &(i32, &str)| {
        let n: ArrayRef = Arc::new(Int32Array::from(vec![*n]));
        let code: ArrayRef = Arc::new(DictionaryArray::<Int8Type>::from_iter([*code]));
        RecordBatch::try_from_iter([("n", n), ("code", code)]).unwrap()
    };
    let options = IpcWriteOptions::default().try_with_compression(Some(CompressionType::LZ4_FRAME));
    let mut writer =
        StreamWriter::try_new_with_options(Vec::new(), &batch(&rows[0]).schema(), options.unwrap())
            .unwrap();
    rows.iter().for_each(|row| writer.write(&batch(row)).unwrap());
    writer.into_inner().unwrap()
}

#[track_caller]
fn piped(sandbox: &Sandbox, bytes: &[u8], status: i32) -> Ran {
    let mut command = sandbox.command(["run"]);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(bytes).unwrap();
    Ran::of(child.wait_with_output().unwrap(), status)
}

#[test]
fn streams_are_read_by_declared_types_and_a_written_file_comes_back() {
    let sandbox = Sandbox::new(
        "tables:
  t:
    source: {path: in, with_origin: true, on_bad_record: {to_table: unreadable}}
    mode: append
    columns: {code: {type: INT64}}
subscribers: {s: {table: t, path: t.feather}}",
    );
    sandbox
        .write("in/a.arrows", stream(&[(1, "7"), (2, "x"), (3, "8")]))
        .write("in/b.arrows", stream(&[(4, "9")]))
        .run("run", 0);
    let expected = "1,7,a.arrows,1 3,8,a.arrows,3 4,9,b.arrows,1";
    assert_eq!(sandbox.rows("SELECT * FROM t ORDER BY n"), expected);
    assert_eq!(sandbox.rows("SELECT line, column_name FROM unreadable"), "2,code");
    sandbox.project("store: other\ntables: {t: {source: t.feather}}").run("run", 0);
    assert_eq!(sandbox.rows("SELECT * FROM t ORDER BY n"), expected);
    let twice = std::fs::read(sandbox.path("t.feather")).unwrap().repeat(2);
    sandbox.write("t.feather", twice).run("run", 3).says(&["more follows"]);
}

#[test]
fn a_stream_that_is_cut_anywhere_or_followed_by_another_is_an_error() {
    let sandbox = Sandbox::new("tables: {t: {source: t.arrow}}");
    let (one, two) = (stream(&[(1, "a")]), stream(&[(1, "a"), (2, "b")]));
    for length in [0, 5, one.len() - 8, two.len() - 20, two.len() - 8] {
        sandbox.write("t.arrow", &two[..length]).run("run", 3).says(&["t.arrow", "cut short"]);
    }
    sandbox.write("t.arrow", [one, two].concat()).run("run", 3).says(&["more follows"]);
}

#[test]
fn an_arrow_file_beside_another_format_is_left_out_with_a_warning() {
    let sandbox = Sandbox::new("tables: {t: {source: in}}");
    sandbox.write("in/a.csv", "n\n1\n").write("in/a.arrow", stream(&[(2, "b")]));
    sandbox.run("run", 0).says(&["skipped_input", "a.arrow"]);
    assert_eq!(sandbox.rows("SELECT * FROM t"), "1");
}

#[test]
fn standard_input_is_appended_once_for_each_content() {
    let sandbox = Sandbox::new("tables: {t: {source: {path: '-', format: csv}, mode: append}}");
    for night in ["n\n1\n2\n", "n\n3\n", "n\n3\n"] {
        piped(&sandbox, night.as_bytes(), 0);
    }
    piped(&sandbox, b"n\n4,5\n", 3).says(&["standard input"]);
    assert_eq!(sandbox.rows("SELECT n FROM t ORDER BY n"), "1 2 3");
}

#[test]
fn standard_input_takes_any_format_that_is_named() {
    let sandbox = Sandbox::new("tables: {t: {source: '-'}}");
    piped(&sandbox, b"", 2).says(&["format: csv"]);
    sandbox.project("tables: {t: {source: {path: '-', format: arrow}}}\nsubscribers: {s: {table: t, path: t.parquet}}");
    piped(&sandbox, &stream(&[(1, "a")]), 0);
    sandbox.project("tables: {u: {source: {path: '-', format: parquet}}}");
    piped(&sandbox, &std::fs::read(sandbox.path("t.parquet")).unwrap(), 0);
    assert_eq!(sandbox.rows("SELECT * FROM u"), "1,a");
}
