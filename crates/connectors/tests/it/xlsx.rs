use tablegate_connectors::FileSource;
use tablegate_connectors::internal::SourceHints;

use crate::{Folder, all, assert_says, bad_records, columns, shown, warnings};

/// A zip archive with no compression.
fn archive(members: &[(String, String)]) -> Vec<u8> {
    let (mut bytes, mut directory) = (Vec::new(), Vec::new());
    let word = |number: usize| (number as u32).to_le_bytes();
    for (name, text) in members {
        let mut crc = flate2::Crc::new();
        crc.update(text.as_bytes());
        let sizes = [crc.sum() as usize, text.len(), text.len(), name.len()].map(word).concat();
        let header = [&[20, 0, 0, 0, 0, 0, 0, 0, 33, 0], &sizes[..]].concat();
        directory.extend(
            [b"PK\x01\x02\x14\0", &header[..], &[0; 10], &word(bytes.len()), name.as_bytes()]
                .concat(),
        );
        bytes.extend([b"PK\x03\x04", &header[..], name.as_bytes(), text.as_bytes()].concat());
    }
    let end = [0, members.len() * 0x1_0001, directory.len(), bytes.len()].map(word).concat();
    [&bytes[..], &directory, b"PK\x05\x06", &end, &[0, 0]].concat()
}

/// Rows are separated by `/` and cells by `|`. A cell is a number, or `'text`, `@days`, `#error`,
/// `$amount`, `=formula` or `=formula=result`. After `&` come the ranges that are merged.
fn workbook(sheets: &[(&str, &str)]) -> Vec<u8> {
    workbook_with(sheets, "")
}

fn workbook_with(sheets: &[(&str, &str)], properties: &str) -> Vec<u8> {
    const RELATION: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let cell = |cell: &str| match cell.split_at(cell.len().min(1)) {
        ("", _) => "<c></c>".to_owned(),
        ("'", text) => format!("<c t='inlineStr'><is><t>{text}</t></is></c>"),
        ("@", days) => format!("<c s='1'><v>{days}</v></c>"),
        ("#", _) => format!("<c t='e'><v>{cell}</v></c>"),
        ("$", amount) => format!("<c s='2'><v>{amount}</v></c>"),
        ("=", formula) => match formula.split_once('=') {
            Some((formula, result)) => format!("<c><f>{formula}</f><v>{result}</v></c>"),
            None => format!("<c><f>{formula}</f></c>"),
        },
        _ => format!("<c><v>{cell}</v></c>"),
    };
    let (mut members, mut names, mut links) = (Vec::new(), String::new(), String::new());
    for (id, (name, rows)) in sheets.iter().enumerate() {
        let row =
            |row: &str| format!("<row>{}</row>", row.split('|').map(cell).collect::<String>());
        let mut parts = rows.split('&');
        let rows = parts.next().unwrap();
        let merged: String = parts.map(|range| format!("<mergeCell ref='{range}'/>")).collect();
        let rows: String = rows.split('/').map(row).collect();
        members.push((
            format!("xl/worksheets/{id}.xml"),
            format!("<worksheet><sheetData>{rows}</sheetData><mergeCells>{merged}</mergeCells></worksheet>"),
        ));
        names += &format!("<sheet name='{name}' sheetId='{id}' r:id='r{id}'/>");
        links += &format!(
            "<Relationship Id='r{id}' Type='{RELATION}/worksheet' Target='worksheets/{id}.xml'/>"
        );
    }
    let root =
        format!("<Relationship Id='r' Type='{RELATION}/officeDocument' Target='xl/workbook.xml'/>");
    let styles = "<numFmts><numFmt numFmtId='164' formatCode='#,##0.00 EUR'/></numFmts>\
        <cellXfs><xf numFmtId='0'/><xf numFmtId='14'/><xf numFmtId='164'/></cellXfs>";
    let parts = [
        ("_rels/.rels", format!("<Relationships>{root}</Relationships>")),
        (
            "xl/workbook.xml",
            format!(
                "<workbook xmlns:r='{RELATION}'><sheets>{names}</sheets>{properties}</workbook>"
            ),
        ),
        ("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>")),
        ("xl/styles.xml", format!("<styleSheet>{styles}</styleSheet>")),
    ];
    members.extend(parts.map(|(name, text)| (name.to_owned(), text)));
    archive(&members)
}

fn book(sheets: &[(&str, &str)]) -> Folder {
    Folder::new().with("t.xlsx", workbook(sheets))
}

#[test]
fn a_sheet_is_read_below_its_title_with_rows_for_lines() {
    let rows = "|'Orders of March//|'zip|'qty|'day|'at|'note/|'00501|2|@45720|@45720.5|'a,\n\"b\"//|10115|'3.5||@45721";
    let folder = book(&[("Empty", ""), ("Orders", rows)]);
    let expected = "zip:00501|10115 qty:2.0|3.5 day:2025-03-04|∅ at:2025-03-04T12:00:00|2025-03-05T00:00:00 \
        note:a,\n\"b\"|∅ _file:t.xlsx|t.xlsx _line:4|6";
    let source = FileSource::new("t.xlsx").with_origin(true);
    for source in [source.clone(), source.clone().skip_rows(2)] {
        let table = folder.open(source, &[]).unwrap();
        assert_eq!((columns(&all(&table)), warnings(&table)), (expected.into(), "".into()));
    }
    assert_says(folder.open("t.xlsx", &[("qty", "INT64")]).unwrap_err(), &["t.xlsx:6: ", "`qty`"]);
}

#[test]
fn other_sheets_error_cells_and_formulas_with_no_result_are_told() {
    let folder = book(&[("One", "'n|'m/1|=A2/#NUM!|2"), ("Two", "'x/0.125/'1,5")]);
    let table = folder.open("t.xlsx", &[]).unwrap();
    assert_says(warnings(&table), &["`Two`", "`sheet`", "#NUM!", "no saved result"]);
    let source = FileSource::new("t.xlsx");
    let table = folder.open(source.clone().on_bad_record("bad"), &[("n", "INT64")]).unwrap();
    assert_eq!(shown(&bad_records(&table), "line"), "3");
    let table = folder.open(source.clone().sheet("two").decimal(","), &[]).unwrap();
    assert_eq!((columns(&all(&table)), warnings(&table)), ("x:0.125|1.5".into(), "".into()));
    assert_says(
        folder.open(source.sheet("Three"), &[]).unwrap_err(),
        &["no sheet", "`One`, `Two`"],
    );
}

#[test]
fn a_damaged_workbook_is_an_error() {
    let whole = workbook(&[("One", "'n/1")]);
    let mut altered = whole.clone();
    altered[whole.windows(4).position(|bytes| bytes == b"<v>1").unwrap() + 3] = b'9';
    for bytes in [&whole[..whole.len() / 2], &altered, b"n\n1\n", b""] {
        let error = Folder::new().with("t.xlsx", bytes).open("t.xlsx", &[]).unwrap_err();
        assert_says(error, &["t.xlsx", "not a workbook"]);
    }
}

fn read(folder: &Folder, source: FileSource) -> (String, String) {
    let table = folder.open(source, &[]).unwrap();
    (columns(&all(&table)), warnings(&table))
}

#[test]
fn cells_have_the_values_that_excel_shows() {
    let rows = "'n|'id|'version|'price|'cost/=A1=3.3000000000000003|1234567890123456|'1.1|'1.50|$1234.5/2|1|'1.10|'2.25|$7";
    let expected =
        "n:3.3|2.0 id:1234567890123456|1 version:1.1|1.10 price:1.5|2.25 cost:1234.5|7.0";
    assert_eq!(read(&book(&[("One", rows)]), "t.xlsx".into()), (expected.into(), "".into()));
}

#[test]
fn a_zero_is_no_result_in_a_workbook_that_was_never_computed() {
    let sheets = [("One", "'n/0/=A1=0/=A1=2")];
    assert_eq!(read(&book(&sheets), "t.xlsx".into()), ("n:0|0|2".into(), "".into()));
    let folder =
        Folder::new().with("t.xlsx", workbook_with(&sheets, "<calcPr fullCalcOnLoad='1'/>"));
    let (found, warnings) = read(&folder, "t.xlsx".into());
    assert_eq!(found, "n:0|∅|2");
    assert_says(warnings, &["no saved result"]);
}

#[test]
fn a_title_a_merged_header_and_footnotes_are_doubted_and_guessed() {
    let rows = "'Table 1//|'Town|2023||2024|/||'Men|'Women|'All|'Rank/|'Ulm|5|6|12|2/|'Bonn|7|8|16|1\
        /|'Total|12|14|28//'Source: the\ncensus/'1 Estimated&B3:B4&C3:D3";
    let (folder, source) = (book(&[("One", rows)]), FileSource::new("t.xlsx"));
    assert_says(read(&folder, source.clone()).1, &["`skip_rows: 2` and `header_rows: 2`"]);
    let guessed = source.guess_layout(folder.path()).unwrap();
    assert_eq!(guessed, source.skip_rows(2).header_rows(2).skip_footer(4));
    let expected = "Town:Ulm|Bonn 2023 Men:5|7 2023 Women:6|8 2024 All:12|16 Rank:2|1";
    assert_eq!(read(&folder, guessed), (expected.into(), "".into()));
}
