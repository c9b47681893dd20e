use arrow::datatypes::DataType;
use tablegate_connectors::internal::SourceHints;
use tablegate_connectors::{FileSource, Format, parse_type};
use tablegate_core::{ErrorKind, expand_variables};
use tablegate_runtime::parallel::Allowance;

use crate::{Folder, all, assert_says, shown, warnings};

fn folder_of(names: &[&str]) -> Folder {
    names.iter().fold(Folder::new(), |folder, name| folder.with(name, format!("file\n{name}\n")))
}

#[test]
fn opening_files_ends_when_it_is_told_to_stop() {
    let folder = folder_of(&["a.csv", "a.jsonl", "a.parquet"]);
    let stopped = Allowance { threads: Some(1), stop: std::sync::Arc::new(true.into()) };
    for name in ["a.csv", "a.jsonl", "a.parquet"] {
        let opened = FileSource::new(name).within(stopped.clone()).open(folder.path(), &[]);
        assert_eq!(opened.unwrap_err().kind(), ErrorKind::Interrupted, "{name}");
    }
}

#[test]
fn paths_globs_and_folders_find_their_files_in_order() {
    let folder = folder_of(&[
        "in/b.csv",
        "in/a.csv",
        "in/sub/c.csv",
        "in/.d.csv",
        "in/_e.csv",
        "in/_SUCCESS",
        "in/~$a.csv",
        "in/g.csv.part",
        "in/h.TMP",
        "in/.tmp/f.csv",
        "x[1].csv",
        "x1.csv",
        "a b.csv",
    ]);
    let url = format!("file://{}/a%20b.csv", folder.path().display());
    for (path, files) in [
        ("in", "in/a.csv|in/b.csv|in/sub/c.csv"),
        ("./in/?.csv", "in/a.csv|in/b.csv"),
        ("in/**/*.csv", "in/a.csv|in/b.csv|in/sub/c.csv"),
        ("in/*", "in/a.csv|in/b.csv|in/sub/c.csv"),
        ("in/_*.csv", "in/_e.csv"),
        ("in/.tmp/*.csv", "in/.tmp/f.csv"),
        ("x[1].csv", "x[1].csv"),
        ("x[12].csv", "x1.csv"),
        (&url, "a b.csv"),
    ] {
        let table = folder.open(path, &[]).unwrap();
        assert_eq!((shown(&all(&table), "file"), warnings(&table)), (files.into(), "".into()));
    }
}

#[test]
fn nothing_is_left_out_in_silence() {
    let folder = folder_of(&[
        "in/year=2025/a.csv",
        "in/b.txt",
        "lake/a.csv",
        "lake/_delta_log/0.json",
        "mixed/a.csv",
        "mixed/b.tsv",
    ]);
    assert_says(warnings(&folder.open("in", &[]).unwrap()), &["in/b.txt"]);
    assert_eq!(warnings(&folder.open("in/year=2025", &[]).unwrap()), "");
    for (path, kind, cause) in [
        ("nowhere.csv", ErrorKind::Input, "nowhere.csv"),
        ("in/*.parquet", ErrorKind::Input, "in/*.parquet"),
        ("in/b.txt", ErrorKind::Project, "`format`"),
        ("lake", ErrorKind::Project, "format: delta"),
        ("lake/*.csv", ErrorKind::Project, "format: delta"),
        ("mixed", ErrorKind::Project, "more than one format"),
        ("hdfs://bucket/t.csv", ErrorKind::Project, "`hdfs://`"),
        ("${TABLEGATE_UNSET}/t.csv", ErrorKind::Project, "TABLEGATE_UNSET"),
        ("${CARGO_PKG_NAME}/t.csv", ErrorKind::Input, "`${CARGO_PKG_NAME}/t.csv`"),
    ] {
        let error = folder.open(path, &[]).unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert_says(error, &[cause]);
    }
}

#[test]
fn variables_are_expanded() {
    assert_eq!(expand_variables("$a/${CARGO_PKG_NAME}.x").unwrap(), "$a/tablegate-connectors.x");
    assert_says(expand_variables("${A").unwrap_err(), &["`}`"]);
    let folder = folder_of(&["tablegate-connectors/a.csv"]);
    let table = folder.open("${CARGO_PKG_NAME}/*.csv", &[]).unwrap();
    assert_eq!(all(&table).num_rows(), 1);
}

#[test]
fn a_table_is_found_by_a_name_that_is_only_text() {
    let folder = folder_of(&["a.csv.gz", "a/1.csv", "b/1.csv", "${c}*.tsv", "d.txt"]);
    let find = |table| FileSource::find(folder.path(), table);
    for (table, file) in [("b", "b/1.csv"), ("${c}*", "${c}*.tsv")] {
        let table = folder.open(find(table).unwrap().unwrap(), &[]).unwrap();
        assert_eq!(shown(&all(&table), "file"), file);
    }
    for table in ["d", "*", "b/1", "..", ""] {
        assert_eq!(find(table), Ok(None));
    }
    assert_says(find("a").unwrap_err(), &["both", "a.csv.gz"]);
}

#[test]
fn settings_round_trip_and_are_checked() {
    let source = FileSource::new("t.txt")
        .format(Format::Csv)
        .delimiter(';')
        .null_values(["NA"])
        .on_bad_record("bad")
        .skip_rows(0)
        .with_origin(true);
    let json = serde_json::to_string(&source).unwrap();
    assert_eq!(serde_json::from_str::<FileSource>(&json).unwrap(), source);
    let unknown = serde_json::from_str::<FileSource>(r#"{"path": "t.csv", "charset": "latin1"}"#);
    assert_says(unknown.unwrap_err(), &["charset"]);

    let errors =
        FileSource::new("t.parquet").delimiter("||").null_values(["NA"]).validate().unwrap_err();
    let subjects: Vec<_> = errors.iter().filter_map(|error| error.subject()).collect();
    assert_eq!(subjects, ["delimiter", "delimiter", "null_values"]);
}

#[test]
fn type_names_take_parameters_and_suggest_the_nearest() {
    assert_eq!(parse_type(" double  precision"), Ok(DataType::Float64));
    assert_eq!(parse_type("varchar(20)"), Ok(DataType::Utf8));
    assert_eq!(parse_type("Decimal(10, 2)"), Ok(DataType::Decimal128(10, 2)));
    assert_eq!(parse_type("TIMESTAMP(3) WITHOUT TIME ZONE"), parse_type("DATETIME"));
    assert_says(parse_type("itn64").unwrap_err(), &["`INT64`"]);
    for wrong in ["NUMERIC(2, 3)", "NUMERIC(0)", "NUMERIC(300)", "DATE(1)", "STRING(", "TIME(x)"] {
        assert_eq!(parse_type(wrong).unwrap_err().subject(), Some(wrong));
    }
}
