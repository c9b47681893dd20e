use arrow::datatypes::DataType;
use tablegate_connectors::{FileSink, FileSource, parse_type};

use crate::{Folder, all, assert_says, bad_records, columns, shown, warnings};

fn one_key(values: &str) -> Folder {
    let lines = values.split('|').map(|value| format!("{{\"x\": {value}}}\n"));
    Folder::new().with("t.jsonl", lines.collect::<String>())
}

#[test]
fn a_key_takes_the_first_type_that_changes_none_of_its_values() {
    for (values, kind, expected, warning) in [
        ("9223372036854775807|null|-1", "INT64", "9223372036854775807|∅|-1", ""),
        ("1|2.5|NaN|\"-inf\"", "FLOAT64", "1.0|2.5|NaN|-inf", ""),
        ("9007199254740993|0.5", "NUMERIC(38, 1)", "9007199254740993.0|0.5", ""),
        ("1|12345678901234567890123", "STRING", "1|12345678901234567890123", "NUMERIC"),
        ("true|false", "BOOL", "true|false", ""),
        (r#""12"|"\u00e9\n"|"""#, "STRING", "12|é\n|", "null_values"),
        (r#""true""#, "STRING", "true", ""),
        (r#""2024-02-29"|"""#, "DATE", "2024-02-29|∅", ""),
        (r#""2024-01-02T03:04:05+02:00""#, "TIMESTAMP", "2024-01-02T01:04:05Z", ""),
        (r#""03/04/2025""#, "STRING", "03/04/2025", "`date_format`"),
        (r#"1.50|"NA""#, "STRING", "1.50|NA", "null_values"),
        (r#"1|"2"|[3, {}]"#, "STRING", "1|2|[3, {}]", "more than one JSON type"),
        ("{}|null", "STRING", "{}|∅", ""),
    ] {
        let folder = one_key(values);
        let table = folder.open("t.jsonl", &[]).unwrap();
        assert_eq!(table.schema().field(0).data_type(), &parse_type(kind).unwrap(), "{values}");
        assert_eq!(shown(&all(&table), "x"), expected);
        assert_eq!(warnings(&table).is_empty(), warning.is_empty(), "{values}");
        assert_says(warnings(&table), &[warning]);
    }
}

#[test]
fn nested_values_keep_their_shape_and_are_written_back() {
    let folder =
        one_key(r#"{"a": [1, null], "b": {"c": "2024-01-02"}}|null|{"a": [2.5], "d": NaN}"#);
    let table = folder.open("t.jsonl", &[]).unwrap();
    let rows = all(&table);
    let expected = "{a: [1.0, ∅], b: {c: 2024-01-02}, d: ∅}|∅|{a: [2.5], b: ∅, d: NaN}";
    assert_eq!(shown(&rows, "x"), expected);
    let batches = [Ok(rows.clone())].into_iter();
    FileSink::new("out.jsonl.gz").write(folder.path(), rows.schema(), batches).unwrap();
    let declared: [(String, DataType); 1] = [("x".into(), rows["x"].data_type().clone())];
    let source = FileSource::new("out.jsonl.gz");
    assert_eq!(all(&source.open(folder.path(), &declared).unwrap()), rows);
}

#[test]
fn lines_arrays_and_indented_objects_give_one_table() {
    for (name, text, lines) in [
        ("t.jsonl", "\u{feff}{\"a\":1}\r\n\r\n{\"b\":\"],\\\"\",\"a\":2}", "1|3"),
        ("t.json", "{\"a\":1}\n{\"b\":\"],\\\"\",\"a\":2}\n", "1|2"),
        ("t.json", " [\n{\"a\":1},\n\n{\"b\":\"],\\\"\",\n\"a\":2}\n]\n", "2|4"),
        ("t.json", "{\n\"a\":1\n}\n{\n\"b\":\"],\\\"\",\"a\":2}", "1|4"),
    ] {
        let folder = Folder::new().with(name, text);
        let table = folder.open(FileSource::new(name).with_origin(true), &[]).unwrap();
        let expected = format!("a:1|2 b:∅|],\" _file:{name}|{name} _line:{lines}");
        assert_eq!(columns(&all(&table)), expected);
    }
}

#[test]
fn the_earliest_bad_record_is_named_or_all_are_set_aside() {
    let text = b"{\"n\":\"1\"}\n{\"n\":\"many\",\"odd\":1}\n{\"n\":\n[1]\n{\"n\":1,\"n\":2}\n{\"n\":\"\xe9\"}\n{\"n\":2}\n";
    let folder = Folder::new().with("t.jsonl", text);
    assert_says(folder.open("t.jsonl", &[("N", "INT64")]).unwrap_err(), &["t.jsonl:2: ", "`n`"]);
    assert_says(folder.open("t.jsonl", &[]).unwrap_err(), &["t.jsonl:3: ", "cut short"]);
    let source = FileSource::new("t.jsonl").on_bad_record("bad");
    let table = folder.open(source, &[("N", "INT64")]).unwrap();
    assert_eq!(columns(&all(&table)), "n:1|2");
    let bad = bad_records(&table);
    assert_eq!([shown(&bad, "line"), shown(&bad, "column_name")], ["2|3|4|5|6", "n|∅|∅|∅|∅"]);
    assert_says(shown(&bad, "reason"), &["not a JSON object", "twice", "`encoding`"]);
}

#[test]
fn a_file_that_is_cut_overlong_or_too_deep_is_refused() {
    let deep = format!("{{\"a\":{}", "[".repeat(100_000));
    for (text, cause) in [
        ("[{\"a\":1},\n{\"a\":2}", "t.json:2: invalid JSON: the file ends inside the array"),
        ("[{\"a\":1}]\n[{\"a\":2}]", "t.json:2: invalid JSON: text follows the array"),
        ("[{\"a\":1},,{\"a\":2}]", "invalid JSON"),
        ("{\"a\":01}", "invalid JSON"),
        ("[]", "no record"),
        (&deep, "nested"),
    ] {
        assert_says(Folder::new().with("t.json", text).open("t.json", &[]).unwrap_err(), &[cause]);
    }
    let folder = Folder::new().with("t.json", "[]");
    assert_eq!(columns(&all(&folder.open("t.json", &[("a", "INT64")]).unwrap())), "a:");
}
