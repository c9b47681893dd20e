use std::fs::File;
use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{Field, Float64Type};
use parquet::file::reader::{FileReader, SerializedFileReader};
use tablegate_connectors::{FileSink, Format, write_csv};
use tablegate_core::{Error, ErrorKind, Result};

use crate::{Folder, all, assert_says, batch};

fn rows() -> RecordBatch {
    let moments = TimestampMicrosecondArray::from(vec![Some(-1), None, Some(1 << 50)]);
    batch([
        ("a, \"b\"", Arc::new(StringArray::from(vec![Some(""), None, Some("x\t\"y\",\r\n")]))),
        ("x", Arc::new(Float64Array::from(vec![1.0, f64::NAN, 1e300]))),
        ("ok", Arc::new(BooleanArray::from(vec![Some(true), None, Some(false)]))),
        ("day", Arc::new(Date32Array::from(vec![0, -1, 20_000]))),
        ("local", Arc::new(moments.clone())),
        ("at", Arc::new(moments.with_timezone("UTC"))),
    ])
}

fn write(folder: &Folder, name: &str, rows: &RecordBatch) -> Result<()> {
    FileSink::new(name).write(folder.path(), rows.schema(), [Ok(rows.clone())].into_iter())
}

#[test]
fn every_format_reads_back_the_same() {
    let folder = Folder::new();
    for name in ["a/b/t.parquet", "t.csv", "t.tsv", "t.csv.gz", "t.tsv.zst"] {
        write(&folder, name, &rows()).unwrap();
        assert_eq!(all(&folder.open(name, &[]).unwrap()), rows(), "{name}");

        FileSink::new(name).write(folder.path(), rows().schema(), std::iter::empty()).unwrap();
        let empty = all(&folder.open(name, &[]).unwrap());
        assert_eq!((empty.num_rows(), empty.num_columns()), (0, 6));
    }
}

#[test]
fn floats_get_no_statistics() {
    let folder = Folder::new();
    write(&folder, "t.parquet", &rows()).unwrap();
    let reader =
        SerializedFileReader::new(File::open(folder.path().join("t.parquet")).unwrap()).unwrap();
    let chunks = reader.metadata().row_group(0).columns();
    assert!(chunks[1].statistics().is_none() && chunks[3].statistics().is_some());
}

#[test]
fn parquet_is_written_in_types_that_every_reader_knows() {
    let folder = Folder::new();
    let given = batch([
        ("text", Arc::new(StringViewArray::from(vec!["a"]))),
        ("at", Arc::new(TimestampSecondArray::from(vec![2]))),
    ]);
    let stored = batch([
        ("text", Arc::new(StringArray::from(vec!["a"]))),
        ("at", Arc::new(TimestampMillisecondArray::from(vec![2000]))),
    ]);
    write(&folder, "t.parquet", &given).unwrap();
    assert_eq!(all(&folder.open("t.parquet", &[]).unwrap()), stored);
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let folder = Folder::new().with("t.csv", "old");
    let batches = [Ok(rows()), Err(Error::store("gone").with_detail("a cell"))].into_iter();
    let error = FileSink::new("t.csv").write(folder.path(), rows().schema(), batches).unwrap_err();
    assert_eq!((error.kind(), error.message()), (ErrorKind::Delivery, "cannot write t.csv: gone"));
    assert_eq!(std::fs::read(folder.path().join("t.csv")).unwrap(), b"old");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    assert_eq!(write(&folder, "t.csv/u.csv", &rows()).unwrap_err().kind(), ErrorKind::Delivery);
}

#[cfg(unix)]
#[test]
fn a_new_file_has_the_usual_permissions_and_an_old_one_keeps_its_own() {
    use std::os::unix::fs::PermissionsExt;
    let folder = Folder::new().with("usual", "").with("private.csv", "");
    let mode = |name| folder.path().join(name).metadata().unwrap().permissions().mode() & 0o777;
    std::fs::set_permissions(folder.path().join("private.csv"), PermissionsExt::from_mode(0o600))
        .unwrap();
    write(&folder, "new.csv", &rows()).unwrap();
    write(&folder, "private.csv", &rows()).unwrap();
    assert_eq!([mode("new.csv"), mode("private.csv")], [mode("usual"), 0o600]);
}

#[test]
fn a_name_must_tell_the_format() {
    for name in ["out.json", "out", "out.parquet.gz"] {
        assert_says(FileSink::new(name).validate().unwrap_err(), &[name, ".parquet", "`format`"]);
    }
    assert_eq!(FileSink::new("out.txt").format(Format::Csv).validate(), Ok(()));
    assert_eq!(FileSink::new("${TABLEGATE_UNSET}/out.csv").validate(), Ok(()));
}

#[test]
fn nested_values_are_json() {
    let list = ListArray::from_iter_primitive::<Float64Type, _, _>([Some([
        Some(1.5),
        None,
        Some(f64::NAN),
    ])]);
    let mut map = MapBuilder::new(None, Int32Builder::new(), StringBuilder::new());
    map.keys().append_value(1);
    map.values().append_value("a\"b");
    map.append(true).unwrap();
    let members = [("list", Arc::new(list) as ArrayRef), ("map", Arc::new(map.finish()))];
    let members = members
        .map(|(name, array)| (Arc::new(Field::new(name, array.data_type().clone(), true)), array));
    let rows = batch([("v", Arc::new(StructArray::from(members.to_vec())))]);
    let mut text = Vec::new();
    write_csv(&mut text, rows.schema(), [Ok(rows)].into_iter()).unwrap();
    let json = r#"{"list":[1.5,null,"NaN"],"map":{"1":"a\"b"}}"#;
    assert_eq!(String::from_utf8(text).unwrap(), format!("v\n\"{}\"\n", json.replace('"', "\"\"")));
}

#[test]
fn formulas_are_made_inert_in_text_and_names_alone() {
    let text = arrow::array::StringArray::from(vec!["=1+1", "-2", "@a,b", "\tx", "a=b"]);
    let numbers = arrow::array::Int64Array::from(vec![-1; 5]);
    let rows =
        crate::batch([("+text", std::sync::Arc::new(text)), ("n", std::sync::Arc::new(numbers))]);
    let folder = Folder::new();
    let sink = FileSink::new("t.csv").inert_formulas(true);
    sink.write(folder.path(), rows.schema(), [Ok(rows)].into_iter()).unwrap();
    let expected = "'+text,n\n'=1+1,-1\n'-2,-1\n\"'@a,b\",-1\n\"'\tx\",-1\na=b,-1\n";
    assert_eq!(std::fs::read_to_string(folder.path().join("t.csv")).unwrap(), expected);
    assert_says(
        FileSink::new("t.parquet").inert_formulas(true).validate().unwrap_err(),
        &["inert_formulas"],
    );
}

#[test]
fn a_null_that_is_alone_in_its_row_is_no_blank_line() {
    let rows = batch([("n", Arc::new(arrow::array::Int64Array::from(vec![Some(1), None])))]);
    let folder = Folder::new();
    FileSink::new("t.csv")
        .write(folder.path(), rows.schema(), [Ok(rows.clone())].into_iter())
        .unwrap();
    assert_eq!(std::fs::read_to_string(folder.path().join("t.csv")).unwrap(), "n\n1\n\"\"\n");
    assert_eq!(crate::all(&folder.open("t.csv", &[]).unwrap()), rows);
}
