//! CSV as people and spreadsheets save it.

use tablegate_connectors::FileSource;
use tablegate_core::Result;

use crate::{Folder, all, assert_says, columns, shown, warnings};

fn plain() -> FileSource {
    FileSource::new("t.csv")
}

/// The columns, and the warnings.
fn read(text: impl AsRef<[u8]>, source: FileSource) -> Result<(String, String)> {
    let folder = Folder::new().with("t.csv", text);
    let table = folder.open(source, &[])?;
    Ok((columns(&all(&table)), warnings(&table)))
}

#[test]
fn other_separators_titles_and_decimal_commas_give_the_clean_table() {
    for text in [
        "item;price\nbolt;1,25\nnut;1200,5\n",
        "item\tprice\nbolt\t1.25\nnut\t1200.5\n",
        "item|price\nbolt|1.25\nnut|1 200.5\n",
        "\"item\";\"price\"\n\"bolt\";\"1,25\"\n\"nut\";\"1.200,5\"\n",
        "item,price\nbolt,\"1,25\"\nnut,\"1200,5\"\n",
        "item,price\nbolt,1.25\nnut,\"1,200.50\"\n",
        "\u{feff}sep=:\r\nitem:price\r\nbolt:1.25\r\nnut:1200.5",
        "Price list\nitem,price\nbolt,1.25\nnut,1200.5\n",
        "Prices\n\nitem,price\nbolt,1.25\nnut,1200.5\n",
        "Price list, March\n\nitem,price\nbolt,1.25\nnut,1200.5\n",
        "Price list, March\r\n\r\nitem;price\r\nbolt;1,25\r\n\r\nnut;1200,5\r\n",
        "Price list;\nas of today;\n;\nitem;price\nbolt;1,25\nnut;1200,5\n",
        "# made by a job\n\"Best\" prices\nitem,price\nbolt,1.25\nnut,1200.5\n",
    ] {
        let clean = ("item:bolt|nut price:1.25|1200.5".to_owned(), String::new());
        assert_eq!(read(text, plain()).unwrap(), clean, "{text}");
    }
}

#[test]
fn a_broken_table_is_never_taken_for_a_title() {
    for (text, line) in [
        ("id,qty\n1,5,6\n2,5,6\n3,5,6\n", 2),
        ("id,qty,note\n1,5\n2,5,a\n3,5,b\n", 2),
        ("id,name\nann,bonn,x\nbo,kiel,y\ncy,ulm,z\n", 2),
        ("id\n\n1,a\n2,b\n", 3),
        ("full name\nSmith, Jo\nDoe, Al\nRoe, Ed\n", 2),
        ("name\nann\n\nSmith, Jo\nDoe, Al\n", 4),
        ("a;b\n1;2;3\n4;5\n", 2),
    ] {
        assert_says(read(text, plain()).unwrap_err(), &[&format!("t.csv:{line}: "), "cells"]);
    }
    assert_eq!(read("note\na;b\nc;d\n", plain()).unwrap().0, "note:a;b|c;d");
    assert_eq!(read("a,b\n\nx,y\n1,2\n", plain()).unwrap().0, "a:x|1 b:y|2");
}

#[test]
fn what_is_ambiguous_names_the_option_that_settles_it() {
    for (text, unsettled, option, source, settled) in [
        ("a,b\n\"0,5\",1.200\n", "a:0.5 b:1.2", "`decimal`", plain().decimal(","), "a:0.5 b:1200"),
        (
            "d\n4 Mar 2025\n",
            "d:4 Mar 2025",
            "`date_format`",
            plain().date_format("%d %b %Y"),
            "d:2025-03-04",
        ),
        ("a;b\n1;1,234\n", "a:1 b:1,234", "`decimal`", plain().decimal(","), "a:1 b:1.234"),
        ("a,b\n1,\"1,234\"\n", "a:1 b:1,234", "`decimal`", plain().decimal("."), "a:1 b:1234"),
        ("a;b\n1;1.234\n", "a:1 b:1.234", "`decimal`", plain().decimal("comma"), "a:1 b:1234"),
        (
            "a;b\n1;1,5\n2;2.5\n",
            "a:1|2 b:1,5|2.5",
            "`decimal`",
            plain().null_values(["2.5"]),
            "a:1|2 b:1.5|∅",
        ),
        (
            "d\n03/04/2025\n",
            "d:03/04/2025",
            "`date_format`",
            plain().date_format("%d/%m/%Y"),
            "d:2025-04-03",
        ),
        (
            "d\n3.4.2025 9:30\n",
            "d:3.4.2025 9:30",
            "`date_format`",
            plain().date_format("MM.DD.YYYY"),
            "d:2025-03-04T09:30:00",
        ),
        ("a,b;c\n1,2;3\n", "a:1 b;c:2;3", "`delimiter`", plain().delimiter(";"), "a,b:1.2 c:3"),
        (
            "By,Ann\n\na,b,c\n1,2,3\n",
            "a:1 b:2 c:3",
            "`skip_rows`",
            plain().skip_rows(2),
            "a:1 b:2 c:3",
        ),
    ] {
        let (found, warnings) = read(text, plain()).unwrap();
        assert_eq!(found, unsettled);
        assert_says(warnings, &[option]);
        assert_eq!(read(text, source).unwrap(), (settled.to_owned(), String::new()));
    }
}

#[test]
fn a_spelling_changes_no_text_and_no_other_column() {
    let text = "kg;qty;zip;note;version\n0,5;1.234;01067;1,5;1.2.10\n1,250;7;10115;x;1.2.3\n";
    let expected = "kg:0.5|1.25 qty:1234|7 zip:01067|10115 note:1,5|x version:1.2.10|1.2.3";
    let (found, warnings) = read(text, plain()).unwrap();
    assert_eq!((found.as_str(), warnings.matches("is text").count()), (expected, 1));
    assert_says(warnings, &["`note`", "null_values"]);
    let found = read("day,id\n20250304,20250304\n20250305,7\n", plain().date_format("%Y%m%d"));
    assert_eq!(found.unwrap().0, "day:2025-03-04|2025-03-05 id:20250304|7");
    assert_eq!(read("d\n03/04/25\n", plain().date_format("%d/%m/%Y")).unwrap().0, "d:03/04/25");
    assert_eq!(read("kg\n0,5\n1,25\n", plain().decimal(",")).unwrap().0, "kg:0.5|1.25");
    let found = read("n,phone\n1\u{a0}200,555 123 456\n−3,555 123 457\n", plain()).unwrap();
    assert_eq!(found, ("n:1200|-3 phone:555 123 456|555 123 457".into(), "".into()));
    for source in [plain().date_format("%d/%m"), plain().date_format("%Q"), plain().decimal(";")] {
        assert_says(source.validate().unwrap_err(), &["must be"]);
    }
}

#[test]
fn each_file_has_its_own_dialect_even_for_a_declared_type_or_a_late_comma() {
    let late = format!("id;price\n{}3;0,5\n", "2;1\n".repeat(20_000));
    let folder = Folder::new().with("in/a.csv", "price,id\n1.234,1\n").with("in/b.csv", late);
    for declared in [&[][..], &[("price", "FLOAT64")]] {
        let rows = all(&folder.open("in", declared).unwrap());
        assert_eq!(shown(&rows.slice(0, 2), "price"), "1.234|1.0");
        assert_eq!(shown(&rows.slice(20_001, 1), "price"), "0.5");
    }
}

#[test]
fn a_byte_order_mark_or_the_option_tells_the_encoding() {
    let text = "town;n\r\nKöln;1,5\r\n";
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(bytes).collect::<Vec<_>>()
    };
    let (marked, latin) =
        (format!("\u{feff}{text}"), text.chars().map(|c| c as u8).collect::<Vec<_>>());
    for (bytes, source) in [
        (utf16(&marked, u16::to_le_bytes), plain()),
        (utf16(&marked, u16::to_be_bytes), plain().encoding("latin-1")),
        (marked.clone().into_bytes(), plain().encoding("cp1252")),
        (utf16(text, u16::to_le_bytes), plain().encoding("utf-16le")),
        (latin.clone(), plain().encoding("latin-1")),
    ] {
        assert_eq!(read(bytes, source).unwrap().0, "town:Köln n:1.5");
    }
    assert_says(read(&latin, plain()).unwrap_err(), &["t.csv:2: ", "`encoding`"]);
    assert_says(
        read(utf16(text, u16::to_le_bytes), plain()).unwrap_err(),
        &["t.csv:1: ", "`encoding`"],
    );
    assert_says(plain().encoding("ansi").validate().unwrap_err(), &["windows-1252"]);
}
