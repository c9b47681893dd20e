//! Where a file's header and records are, and how its cells are quoted.

use std::sync::atomic::AtomicBool;

use tablegate_connectors::internal::SourceHints;
use tablegate_connectors::{FileSource, ScanOptions};
use tablegate_core::Code;

use crate::{Folder, all, assert_says, columns, scan, warnings};

fn plain() -> FileSource {
    FileSource::new("t.csv")
}

/// The columns, and the keys that warnings ask for.
fn read(text: &str, source: FileSource) -> (String, String) {
    let folder = Folder::new().with("t.csv", text);
    let table = folder.open(source, &[]).unwrap();
    let doubts = table.warnings().into_iter().filter(|it| it.code == Code::DoubtfulInput);
    let keys: Vec<_> = doubts.map(|it| it.setting.unwrap_or("none".into())).collect();
    (columns(&all(&table)), keys.join(" "))
}

#[track_caller]
fn assert_clean(text: &str, source: FileSource, expected: &str) {
    assert_eq!(read(text, source), (expected.into(), String::new()), "{text}");
}

#[test]
fn a_first_line_that_looks_like_a_record_is_doubted() {
    for text in [
        "1,2025-03-01,-19.99\n2,2025-03-02,5.25\n",
        "7,Ann\n",
        "2020,Ann\n2021,Bo\n",
        "ann@example.org,Ann\nbo@example.org,Bo\n",
        "A-1001,Ann\nA-1002,Bo\n",
        "5\n6\n",
    ] {
        assert_eq!(read(text, plain()).1, "header", "{text}");
        assert_eq!(read(text, plain().header(true)).1, "");
    }
    for text in [
        "country,1960,1961\nAland,120,130\n",
        "town,FY2024\nUlm,5\n",
        "town,2025-03-01\nUlm,5\n",
        "0,1,2\n5,6,7\n",
        "name,town\nAnn,Ulm\n",
        "id,10,25\n1,2,3\n",
        "a,b\n",
    ] {
        assert_eq!(read(text, plain()).1, "", "{text}");
    }
}

#[test]
fn header_names_the_columns_of_files_with_none() {
    assert_clean("1;a\n2;b\n", plain().header(false), "column_1:1|2 column_2:a|b");
    let named = || plain().header_names(["id", "tag"]);
    for text in ["1,a\n2,b\n", "ID,tag\n1,a\n2,b\n"] {
        assert_clean(text, named(), "id:1|2 tag:a|b");
    }
    assert_clean("x,y\n1,a\n", named().skip_rows(1), "id:1 tag:a");
    assert_clean("", named(), "id: tag:");
    let folder = Folder::new().with("t.csv", "1,a,b\n");
    assert_says(folder.open(named(), &[]).unwrap_err(), &["t.csv:1: too many cells"]);
}

#[test]
fn a_header_that_may_be_a_record_names_no_column_of_a_masked_table() {
    for (lost, known) in [
        ("7,secret@example.com\n8,b@example.com\n", &["email"][..]),
        ("secret,x\nb,y\n", &["email"]),
        ("secret,x\n", &[]),
    ] {
        let folder = Folder::new().with("a.csv", "id,email\n1,a@example.com\n").with("b.csv", lost);
        let table =
            folder.open(FileSource::new("*.csv").masked(known.iter().copied()), &[]).unwrap();
        let schema = table.schema();
        let names: Vec<_> = schema.fields().iter().map(|field| field.name().as_str()).collect();
        assert_eq!(names, ["id", "email", "column_1", "column_2"]);
        assert_says(warnings(&table), &["b.csv: the first line", "`header`"]);
        assert!(!warnings(&table).contains("secret"));
    }
    let folder = Folder::new().with("in/user=ann/t.csv", "town\nUlm\n");
    let table = folder.open(FileSource::new("in").masked(["user"]), &[]).unwrap();
    assert_eq!(columns(&all(&table)), "town:Ulm user:ann");
}

#[test]
fn a_repeated_name_gets_a_number_that_is_free() {
    let found = read("a,a,a_2,a\n1,2,3,4\n", plain());
    assert_eq!(found, ("a:1 a_3:2 a_2:3 a_4:4".into(), "none none".into()));
}

#[test]
fn a_delimiter_after_each_record_but_not_the_header_is_a_column_with_no_name() {
    assert_eq!(
        read("a;b\n1;x;\n2;;\n", plain()),
        ("a:1|2 b:x|∅ column_3:∅|∅".into(), "none".into())
    );
}

#[test]
fn quotes_escapes_and_spaces_follow_the_dialect() {
    let lone = "id\ttitle\n1\t\"Round\n2\tSingle 12\"\n";
    assert_eq!(read(lone, plain()).1, "quote");
    assert_clean(lone, plain().quote("none"), "id:1|2 title:\"Round|Single 12\"");
    assert_clean(lone, plain().quote("\""), "id:1 title:Round\n2\tSingle 12");
    assert_clean("id,at\n1,\"Main St\nUlm, DE\"\n", plain(), "id:1 at:Main St\nUlm, DE");
    assert_clean("a,b\n'x,''y''',\"\n", plain().quote("'"), "a:x,'y' b:\"");

    let escaped = "a,b\n\"x,\\\"y\\\"\",\"c:\\d\\\\\"\n";
    assert_clean(escaped, plain().escape("\\"), "a:x,\"y\" b:c:\\d\\");
    let error = Folder::new().with("t.csv", escaped).open("t.csv", &[]).unwrap_err();
    assert_eq!(error.subject(), Some("escape"));

    assert_clean("a, b, c\n1, \"x, y\",  z\n2, , \" w\"\n", plain(), "a:1|2 b:x, y|∅ c:z| w");
    assert_clean("a, b, c\n1, x,\"y\"\n", plain(), "a:1 b:x c:y");
    assert_clean("a,b\n1, x\n", plain(), "a:1 b: x");
}

#[test]
fn quotes_that_join_records_are_noticed_beyond_the_sample() {
    let records = format!("1\t{}\n", "x".repeat(1000)).repeat(3000);
    let folder = Folder::new().with("t.tsv", format!("id\ttitle\n{records}2\t\"a\n3\tb\"\n"));
    let table = folder.open("t.tsv", &[]).unwrap();
    assert!(scan(&table, ScanOptions::new(2)).is_err());
    let table = table.settle(2, &AtomicBool::new(false)).unwrap();
    assert_says(warnings(&table), &["t.tsv:3002: ", "`quote: none`"]);
}

#[test]
fn a_footer_is_doubted_guessed_and_left_out() {
    for (footer, lines) in [
        ("Total,12\n", 1),
        ("* Provisional,\n", 1),
        ("Total,12\r\nSource: the census,\r\n\r\n", 2),
        (",\nFigures are rounded,\n,\n(1) Estimated,", 4),
    ] {
        let text = format!("town,people\nUlm,5\nBonn,7\n{footer}");
        assert_eq!(read(&text, plain()).1, "skip_footer", "{footer}");
        assert_eq!(read(&text, plain().skip_footer(0)).1, "");
        let guessed = plain().guess_layout(Folder::new().with("t.csv", &text).path()).unwrap();
        assert_eq!(guessed, plain().skip_footer(lines));
        assert_clean(&text, guessed, "town:Ulm|Bonn people:5|7");
    }
    assert_clean("town,people\nUlm,5\nBad Ems,\n", plain(), "town:Ulm|Bad Ems people:5|∅");
    assert_eq!(read("town,people\nUlm,5\nBonn,7\n", plain().skip_footer(1)).1, "skip_footer");
    let folder = Folder::new().with("t.csv", "id,n\n1,5\nEnd of file\n");
    assert_says(folder.open("t.csv", &[]).unwrap_err(), &["t.csv:3", "`skip_footer: 1`"]);
    assert_eq!(folder.open(plain().skip_footer(9), &[]).unwrap_err().code(), Code::EmptyFile);
}

#[test]
fn the_footer_of_a_long_or_compressed_file_is_left_out() {
    let text = format!("id,text\n{}End of file\n", format!("1,{}\n", "x".repeat(999)).repeat(3000));
    let packed = zstd::encode_all(text.as_bytes(), 0).unwrap();
    let folder = Folder::new().with("t.csv", text).with("t.csv.zst", packed);
    for name in ["t.csv", "t.csv.zst"] {
        let source = FileSource::new(name).guess_layout(folder.path()).unwrap();
        let table = folder.open(source, &[]).unwrap();
        assert_eq!((all(&table).num_rows(), warnings(&table)), (3000, String::new()));
    }
}

#[test]
fn a_header_of_two_rows_or_below_notes_is_found() {
    let two_rows = "Census,,,\nTown,People,,Area\n,Men,Women,\nUlm,1,2,3\n";
    let source = plain().guess_layout(Folder::new().with("t.csv", two_rows).path()).unwrap();
    assert_clean(two_rows, source, "Town:Ulm People Men:1 People Women:2 Area:3");
    let units = "id,weight\n,kg\n1,5\n";
    assert_says(read(units, plain()).1, &["header_rows"]);
    assert_clean(units, plain().header_rows(2), "id:1 weight kg:5");
    let notes = "Source,Survey\n\nUpdated,2017-03-23\n\nCountry,1960,1961\nAland,120,130\n";
    assert_eq!(
        read(notes, plain()),
        ("Country:Aland 1960:120 1961:130".into(), "skip_rows".into())
    );
}

#[test]
fn the_first_of_two_joined_exports_is_never_dropped_in_silence() {
    for text in [
        "id,name\n1,a\n2,b\n\nid,name,town\n3,c,Ulm\n",
        "id;name\n1;a\n\nid,name\n3,c\n4,d\n5,e\n",
        "full name\nAnn Lee\n\nfull name,age\nBo,3\n",
        "a;b\n1;2\n\nc,d\n3,4\n5,6\n",
        "id,name\n1,a\nid,name\n2,b\n",
    ] {
        let folder = Folder::new().with("t.csv", text);
        assert!(folder.open("t.csv", &[]).map_or(true, |it| !it.warnings().is_empty()), "{text}");
    }
}

#[test]
fn keys_that_would_have_no_effect_are_refused() {
    for source in [
        plain().quote("none").escape("\\"),
        plain().quote("ab"),
        plain().quote(","),
        plain().escape("\""),
        plain().header(false).header_rows(2),
        plain().header_rows(0),
        plain().header_names(["a", "A"]),
        plain().records("data"),
        FileSource::new("t.xlsx").quote("'"),
        FileSource::new("t.json").skip_footer(1),
    ] {
        assert!(source.validate().is_err(), "{source:?}");
    }
}
