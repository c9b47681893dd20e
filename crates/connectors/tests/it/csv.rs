use std::io::Write;
use std::sync::atomic::AtomicBool;

use arrow::datatypes::DataType;
use tablegate_connectors::{FileSource, FileTable, ScanOptions, parse_type};
use tablegate_core::ErrorKind;

use crate::{Folder, all, assert_says, scan, shown, warnings};

fn one_column(cells: &str) -> Folder {
    Folder::new().with("t.csv", format!("x\n{}\n", cells.replace('|', "\n")))
}

/// More than a sample of good records, then `last`.
fn long_file(last: &str) -> Folder {
    let padding = "x".repeat(1000);
    let records: String = (0..3000).map(|id| format!("{id},{padding},\n")).collect();
    Folder::new().with("t.csv", format!("n,text,empty\n{records}{last}\n"))
}

fn settled(table: &FileTable) -> tablegate_core::Result<FileTable> {
    table.settle(2, &AtomicBool::new(false))
}

#[test]
fn a_column_takes_the_first_type_that_changes_none_of_its_cells() {
    for (cells, kind, expected) in [
        ("1| -2 |\"3\"||\"\"|+4", "INT64", "1|-2|3|∅|∅|4"),
        ("-9223372036854775808|9223372036854775807", "INT64", "="),
        ("1|2.5|NaN|-inf|1e3|.5", "FLOAT64", "1.0|2.5|NaN|-inf|1000.0|0.5"),
        ("0.10000000000000001|3.333333333333333148e-01", "FLOAT64", "0.1|0.3333333333333333"),
        ("9007199254740993|0.5", "NUMERIC(38, 1)", "9007199254740993.0|0.5"),
        ("0.12345678901234567891", "NUMERIC(38, 20)", "="),
        ("9007199254740993|0.5|nan", "STRING", "="),
        ("1|1e999", "STRING", "="),
        ("1|1e-999", "STRING", "="),
        ("10115|00501", "STRING", "="),
        ("1|9223372036854775808", "STRING", "="),
        ("+4930123456", "STRING", "="),
        ("Nan|inf", "STRING", "="),
        ("true|FALSE| True ", "BOOL", "true|false|true"),
        ("true|1", "STRING", "="),
        ("2024-02-29| 0001-01-01", "DATE", "2024-02-29|0001-01-01"),
        ("2023-02-29", "STRING", "="),
        ("2024-01-02|2024-01-02 03:04", "DATETIME", "2024-01-02T00:00:00|2024-01-02T03:04:00"),
        ("2024-01-02T03:04:05.5+02:00", "TIMESTAMP", "2024-01-02T01:04:05.500Z"),
        ("1969-12-31T23:59:59.123456789", "DATETIME(9)", "="),
        ("2024-01-02T03:04:05.1234567891", "STRING", "="),
        ("9999-01-02T03:04:05.123456789", "STRING", "="),
        ("2024-01-02T03:04:05Z|2024-01-02T03:04:05", "STRING", "="),
        (" a |\"\"|| ", "STRING", " a ||∅| "),
        ("|", "STRING", "∅|∅"),
    ] {
        let folder = one_column(cells);
        let table = folder.open("t.csv", &[]).unwrap();
        assert_eq!(table.schema().field(0).data_type(), &parse_type(kind).unwrap(), "{cells}");
        assert_eq!(shown(&all(&table), "x"), if expected == "=" { cells } else { expected });
        assert_eq!(warnings(&table).is_empty(), cells != "true|1", "{cells}");
    }
}

#[test]
fn a_declared_type_takes_what_it_holds_and_names_what_it_does_not() {
    for (kind, good, expected, bad) in [
        ("INT64", "007", "7", "1.5"),
        ("INT32", "-5", "-5", "2147483648"),
        ("FLOAT64", "9007199254740993", "9007199254740992.0", "1e999"),
        ("NUMERIC(4, 2)", "12.500", "12.50", "1.005"),
        ("BIGNUMERIC(40)", "1e39", "1000000000000000000000000000000000000000", "1e40"),
        ("BOOL", "TRUE", "true", "yes"),
        ("DATE", "2024-01-02", "2024-01-02", "20240102"),
        ("TIME", "03:04:05.25", "03:04:05.250", "24:00"),
        ("TIMESTAMP", "2024-01-02 03:04", "2024-01-02T03:04:00Z", "2024-01-02 03:04:05.0000001"),
        ("DATETIME", "2024-01-02", "2024-01-02T00:00:00", "2024-01-02T03:04Z"),
        ("BYTES", "00fF", "00ff", "abc"),
    ] {
        let folder = one_column(good);
        assert_eq!(shown(&all(&folder.open("t.csv", &[("X", kind)]).unwrap()), "x"), expected);
        let error = one_column(&format!("{good}|{bad}")).open("t.csv", &[("x", kind)]).unwrap_err();
        assert_says(error.message(), &["t.csv:3", "`x`"]);
        assert!(!error.message().contains(bad) && error.detail().unwrap().contains(bad));
    }
}

#[test]
fn the_earliest_bad_record_is_named_whatever_its_cause() {
    for (text, line, cause) in [
        (&b"a,b\n1,2\nx,2\n1,2,3\n"[..], 3, "`a`"),
        (b"a,b\n1,x\nx,2\n", 2, "`b`"),
        (b"a,b\r\n\r\n1,2,3\r\nx,2\r\n", 3, "too many cells"),
        (b"a,b\r1,\"\r2\"\r1\r", 4, "too few cells"),
        (b"a,b\n1,\"2\n3,4\n", 2, "unclosed quote"),
        (b"a,b\n1,\"2\"x\n", 2, "stray text"),
        (b"a,b\n1,2\n1,\xe9\n1\n", 3, "UTF-8"),
        (b"a\0,\0b\0\n\0", 1, "UTF-8"),
        (b"a\n1,5\n", 2, "delimiter"),
    ] {
        let folder = Folder::new().with("t.csv", text);
        let error = folder.open("t.csv", &[("a", "INT64"), ("b", "INT64")]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Input);
        assert_says(error, &[&format!("t.csv:{line}: "), cause]);
    }
}

#[test]
fn a_late_odd_value_fails_the_hopeful_scan_even_in_a_column_that_is_not_read() {
    for (last, column, kind) in [
        ("0.5,a,", 0, DataType::Float64),
        ("NA,a,", 0, DataType::Utf8),
        ("1,a,2", 2, DataType::Int64),
    ] {
        let folder = long_file(last);
        let table = folder.open("t.csv", &[]).unwrap();
        assert!(!table.is_settled());
        let error = scan(&table, ScanOptions::new(2).projection(vec![])).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Input);
        let table = settled(&table).unwrap();
        assert_eq!(table.schema().field(column).data_type(), &kind);
        assert_eq!(table.warnings().len(), usize::from(last.starts_with("NA")));
        assert_eq!(all(&table).num_rows(), 3001);
        assert_eq!(table.statistics().unwrap().rows, 3001);
    }
}

#[test]
fn settling_names_a_late_bad_record_and_can_be_stopped() {
    let folder = long_file("1,\"open,");
    let table = folder.open("t.csv", &[]).unwrap();
    assert_says(settled(&table).unwrap_err(), &["t.csv:3002", "unclosed quote"]);
    assert_eq!(table.settle(2, &AtomicBool::new(true)).unwrap_err().kind(), ErrorKind::Interrupted);
}

#[test]
fn a_marker_that_alone_makes_a_column_text_is_pointed_out() {
    let folder =
        Folder::new().with("t.csv", "year,country,none\n2004,NA,NA\nNA,DE,NA\n-999,\"\",NA\n");
    let table = folder.open("t.csv", &[]).unwrap();
    assert_eq!(table.warnings().len(), 1);
    assert_says(warnings(&table), &["`year`", "NA", "null_values"]);

    let table = folder.open(FileSource::new("t.csv").null_values(["NA", "-999"]), &[]).unwrap();
    assert_eq!(warnings(&table), "");
    assert_eq!(table.schema().field(0).data_type(), &DataType::Int64);
    assert_eq!(
        [shown(&all(&table), "year"), shown(&all(&table), "country")],
        ["2004|∅|∅", "∅|DE|"]
    );
}

#[test]
fn the_cell_that_made_a_column_text_is_found() {
    let folder =
        Folder::new().with("t.csv", "qty,name,day\nmany,ann,2024-01-01\n2,bo,NA\n3,7,NA\n");
    let table = folder.open("t.csv", &[]).unwrap();
    assert_eq!(table.text_cause("qty").unwrap(), "t.csv:2 has \"many\" among numbers");
    assert_eq!(table.text_cause("day").unwrap(), "t.csv:3 has \"NA\" among dates");
    assert_eq!(table.text_cause("name"), None);

    let folder = long_file("oops,a,");
    let table = settled(&folder.open("t.csv", &[]).unwrap()).unwrap();
    assert_says(table.text_cause("n").unwrap(), &["t.csv:3002", "oops"]);
}

#[test]
fn files_are_matched_by_column_name_and_a_missing_column_is_told() {
    let folder = Folder::new()
        .with("in/a.csv", "\u{feff}\"id\", qty \r\n\r\n1,10\r\n")
        .with("in/b.csv", "\nQTY,id\n2.5,2")
        .with("in/c.csv", "id,note\n3,new\n");
    let table = folder.open("in/*.csv", &[]).unwrap();
    let rows = all(&table);
    assert_eq!(
        ["id", "qty", "note"].map(|name| shown(&rows, name)),
        ["1|2|3", "10.0|2.5|∅", "∅|∅|new"]
    );
    assert_says(warnings(&table), &["`qty` is missing from in/c.csv", "in/a.csv and 1 other file"]);

    let picked = scan(&table, ScanOptions::new(1).projection(vec![2, 0]).views()).unwrap();
    assert_eq!(picked.schema().field(0).data_type(), &DataType::Utf8View);
    assert_eq!([shown(&picked, "note"), shown(&picked, "id")], ["∅|∅|new", "1|2|3"]);
}

#[test]
fn odd_headers_are_refused_or_told() {
    let open = |text: &str| Folder::new().with("t.csv", text).open("t.csv", &[]);
    assert_says(warnings(&open("a, a\n").unwrap()), &["t.csv", "named `a`", "`a_2`"]);
    assert_says(open("\n").unwrap_err(), &["t.csv", "no header"]);
    assert_says(warnings(&open(",a\n0,1\n").unwrap()), &["no name", "column_1"]);
    let declared = Folder::new().with("t.csv", ",a\n0,1\n").open("t.csv", &[("column_1", "INT64")]);
    assert_eq!(warnings(&declared.unwrap()), "");
    assert_says(warnings(&open("a;b\n1\n").unwrap()), &["t.csv", "`delimiter`"]);

    let folder = Folder::new().with("t.txt", "a;b\n1;2,5\n");
    let source = FileSource::new("t.txt").format(tablegate_connectors::Format::Csv).delimiter(';');
    assert_eq!(shown(&all(&folder.open(source, &[]).unwrap()), "b"), "2.5");
}

#[test]
fn every_member_of_a_compressed_file_is_read_and_a_cut_one_is_an_error() {
    let gzip = |text: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let zstd = |text: &str| zstd::encode_all(text.as_bytes(), 0).unwrap();
    let parts = ["a\tb\n1\t2\n", "3\t4\n"];
    for (name, bytes) in
        [("t.tsv.gz", parts.map(gzip).concat()), ("t.tsv.zst", parts.map(zstd).concat())]
    {
        let folder = Folder::new().with(name, &bytes);
        assert_eq!(shown(&all(&folder.open(name, &[]).unwrap()), "b"), "2|4");
        let folder = folder.with(name, &bytes[..bytes.len() - 2]);
        assert_says(folder.open(name, &[]).unwrap_err(), &["cannot read", name]);
    }
}

#[test]
fn a_file_that_changes_after_it_was_opened_is_an_error() {
    let folder = one_column("1");
    let table = folder.open("t.csv", &[]).unwrap();
    let _folder = folder.with("t.csv", "longer\n1\n");
    assert_says(scan(&table, ScanOptions::new(1)).unwrap_err(), &["t.csv changed"]);
}
