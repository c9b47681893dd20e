//! Records inside a JSON document.

use tablegate_connectors::FileSource;
use tablegate_connectors::internal::SourceHints;

use crate::{Folder, all, assert_says, columns, warnings};

fn plain() -> FileSource {
    FileSource::new("t.json")
}

#[test]
fn the_list_is_guessed_and_its_objects_are_the_rows() {
    for (text, path) in [
        (
            r#"{"note": "]\"{", "tags": [{"a": 0}], "features": [{"id": 9}, {"id": 10}], "n": [2]}"#,
            "features",
        ),
        ("{\n\"page\": {\"cars\": [\n{\"id\": 9},\n{\"id\": 10}\n]}\n}\n", "page.cars"),
        (r#"[{"page": 1}, [{"id": 9}, {"id": 10}]]"#, "1"),
        (r#"{"a.\u00e9": [{"id": 9}, {"id": 10}]}"#, "a.é"),
    ] {
        let folder = Folder::new().with("t.json", text);
        assert_eq!(plain().guess_layout(folder.path()).unwrap(), plain().records(path));
        assert_eq!(columns(&all(&folder.open(plain().records(path), &[]).unwrap())), "id:9|10");
    }
    for text in [r#"{"id": 1, "items": [{"n": 1}]}"#, r#"[{"data": [{"n": 1}]}]"#] {
        let folder = Folder::new().with("t.json", text);
        assert_eq!(plain().guess_layout(folder.path()).unwrap(), plain());
    }
}

#[test]
fn each_page_of_a_dump_gives_its_records() {
    let pages = "{\"data\": [{\"id\": 1}]}\n{\"data\": []}\n{\"data\": [{\"id\": 2}]}\n";
    let folder = Folder::new().with("t.json", pages);
    let table = folder.open(plain().records("data").with_origin(true), &[]).unwrap();
    assert_eq!(columns(&all(&table)), "id:1|2 _file:t.json|t.json _line:1|3");
}

#[test]
fn a_document_that_is_cut_or_lacks_the_list_is_an_error() {
    for (text, cause) in [
        (
            "{\"data\": [{\"id\": 1}]}\n{\"error\": 429}",
            "t.json:2: the document has no list at `data`",
        ),
        ("{\"data\": [{\"id\": 1}], \"next\"", "ends inside a document"),
        ("{\"data\": [{\"id\": 1}", "ends inside the array"),
        ("<html>", "invalid JSON"),
    ] {
        let folder = Folder::new().with("t.json", text);
        assert_says(folder.open(plain().records("data"), &[]).unwrap_err(), &[cause]);
    }
}

#[test]
fn an_envelope_that_is_read_as_one_row_is_doubted() {
    let folder = Folder::new().with("t.json", r#"{"results": [{"id": 1}]}"#);
    assert_says(warnings(&folder.open(plain(), &[]).unwrap()), &["`records: results`"]);
    assert_eq!(warnings(&folder.open(plain().records("."), &[]).unwrap()), "");
}
