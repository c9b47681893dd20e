//! Samples and pieces of a few bytes, so that every split and every late value is met.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arrow::array::{ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow::compute::concat_batches;
use arrow::datatypes::DataType;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use tablegate_core::Result;

use super::{CsvTable, Sizes};
use crate::file::InputFile;
use crate::settings::Options;
use crate::table::{Body, FileTable};
use crate::text::TextFile;
use crate::{ScanOptions, write_csv};

#[derive(Debug, Clone, Copy)]
struct Settings {
    sizes: Sizes,
    threads: usize,
    partitions: usize,
    batch_size: usize,
    is_lenient: bool,
}

const WHOLE: Settings = Settings {
    sizes: Sizes::DEFAULT,
    threads: 1,
    partitions: 1,
    batch_size: 8192,
    is_lenient: false,
};

fn settings() -> impl Strategy<Value = Settings> {
    (1..40_u64, 1..60_u64, 1..4_usize, 1..9_usize, 1..9_usize).prop_map(
        |(sample, piece, threads, partitions, batch_size)| Settings {
            sizes: Sizes { sample, piece },
            threads,
            partitions,
            batch_size,
            is_lenient: false,
        },
    )
}

/// Reads as the engine does: hopefully, and again once settled if that fails.
fn read(
    bytes: &[u8],
    declared: &[(String, DataType)],
    settings: Settings,
) -> Result<(FileTable, RecordBatch)> {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("t.csv");
    std::fs::write(&path, bytes).unwrap();
    let options =
        Options { skip_rows: Some(0), is_lenient: settings.is_lenient, ..Options::default() };
    let files = vec![TextFile::open(InputFile::new(path, dir.path())?, &options)?];
    let table = CsvTable::open(files, b',', options, declared, settings.sizes, &mut Vec::new())?;
    let table = FileTable::new(Body::Csv(table.into()), Vec::new());
    let scan = |table: FileTable| -> Result<_> {
        let options = ScanOptions::new(settings.threads).batch_size(settings.batch_size);
        let scan = table.scan(options.partitions(settings.partitions))?;
        assert!(scan.partitions() <= settings.partitions);
        let batches = (0..scan.partitions()).flat_map(|index| scan.read(index));
        let batches = batches.collect::<Result<Vec<_>>>()?;
        Ok((table, concat_batches(&scan.schema(), &batches).unwrap()))
    };
    scan(table.clone()).or_else(|_| {
        let settled = table.settle(settings.threads, &AtomicBool::new(false))?;
        Ok(scan(settled).expect("a settled table scans"))
    })
}

type Rows = Vec<Vec<Option<String>>>;

fn as_text(width: usize) -> Vec<(String, DataType)> {
    (0..width).map(|column| (format!("c{column}"), DataType::Utf8)).collect()
}

fn header(width: usize) -> String {
    as_text(width).into_iter().map(|(name, _)| name).collect::<Vec<_>>().join(",") + "\n"
}

fn rows_of(batch: &RecordBatch) -> Rows {
    let row = |row| {
        batch
            .columns()
            .iter()
            .map(move |column| column.as_string::<i32>().iter().nth(row).unwrap().map(String::from))
    };
    (0..batch.num_rows()).map(|at| row(at).collect()).collect()
}

/// A byte at a time: the rows, or the line of the first bad record and a word of its cause.
fn model(file: &[u8], body: usize, width: usize) -> Result<Rows, (usize, &'static str)> {
    let (mut rows, mut at) = (Vec::new(), body);
    while at < file.len() {
        let before = String::from_utf8_lossy(&file[..at]).replace("\r\n", "\n");
        let line = 1 + before.matches(['\r', '\n']).count();
        let ends_cell = |at: usize| file.get(at).is_none_or(|byte| b",\r\n".contains(byte));
        let mut cells = Vec::new();
        loop {
            let (mut cell, is_quoted) = (Vec::new(), file.get(at) == Some(&b'"'));
            at += usize::from(is_quoted);
            while is_quoted || !ends_cell(at) {
                let byte = *file.get(at).ok_or((line, "unclosed quote"))?;
                at += 1;
                if is_quoted && byte == b'"' {
                    if ends_cell(at) {
                        break;
                    }
                    if file[at] != b'"' {
                        return Err((line, "stray text"));
                    }
                    at += 1;
                }
                cell.push(byte);
            }
            cells.push((cell, is_quoted));
            at += 1;
            if file.get(at - 1) != Some(&b',') {
                at += usize::from(file[at - 1..].starts_with(b"\r\n"));
                break;
            }
        }
        if width > 1 && matches!(&cells[..], [(cell, false)] if cell.trim_ascii().is_empty()) {
            continue;
        }
        if cells.len() != width {
            return Err((line, if cells.len() > width { "too many" } else { "too few" }));
        }
        let row = cells.into_iter().map(|(cell, is_quoted)| {
            let text = String::from_utf8(cell).map_err(|_| (line, "UTF-8"))?;
            Ok((is_quoted || !text.is_empty()).then_some(text))
        });
        rows.push(row.collect::<Result<_, _>>()?);
    }
    Ok(rows)
}

/// Records of `width` cells, sometimes damaged by one byte.
fn body(width: usize) -> impl Strategy<Value = Vec<u8>> {
    let long = "x".repeat(70);
    let cells = [
        "",
        "a",
        " ",
        "é",
        "5\"",
        "\"\"",
        "\"a,b\"",
        "\"\"\"\"",
        "\"\n\"",
        "\"\r\n1,2\r3\n\"",
        "\"\n\"\"\n,\"",
        &long,
    ];
    let cells = prop::collection::vec(select(cells.map(String::from).to_vec()), width);
    let record = (cells, select(&["\n", "\r\n", "\r", "\n\n", "\r\n \r\n"][..]));
    let damage =
        prop::option::weighted(0.4, (any::<prop::sample::Index>(), select(&b"\",\n\xffa"[..])));
    (prop::collection::vec(record, 0..25), damage, any::<bool>()).prop_map(
        |(records, damage, cut)| {
            let mut bytes: Vec<u8> = records
                .iter()
                .flat_map(|(cells, end)| (cells.join(",") + end).into_bytes())
                .collect();
            if let Some((index, byte)) = damage {
                bytes.insert(index.index(bytes.len() + 1), byte);
            }
            bytes.truncate(bytes.len().saturating_sub(usize::from(cut)));
            bytes
        },
    )
}

const KINDS: [&[&str]; 15] = [
    &["\"1,5\"", "\"-0,25\"", "\"1.234,5\""],
    &["\"1,234\"", "1.234", "\"1,234.5\""],
    &["03/04/2025"],
    &["", " ", "\"\""],
    &["1", "-20", " 300 ", "\"4\"", "9007199254740992"],
    &["1.5", "-0.0", "1e3", "0.30000000000000004"],
    &["nan", "-inf"],
    &["9007199254740993", "0.12345678901234567890", "1.0000000000000000000000001"],
    &["007", "+4930123456", "12345678901234567890", "x", "\"a\nb\""],
    &["NA", "null"],
    &["true", "FALSE"],
    &["2024-02-29", "9999-12-31"],
    &["2024-01-02 03:04", "2024-01-02T03:04:05.123456"],
    &["2024-01-02T03:04:05.123456789"],
    &["2024-01-02T03:04:05Z", "2024-01-02 03:04:05.000000001+02:00"],
];

/// Cells of one kind, and a few of another.
fn column() -> impl Strategy<Value = Vec<&'static str>> {
    (select(&KINDS[..]), select(&KINDS[..])).prop_flat_map(|(usual, odd)| {
        prop::collection::vec(prop_oneof![14 => select(usual), 1 => select(odd)], 20)
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_split_gives_the_rows_or_the_earliest_fault_of_a_plain_parser(
        (width, body) in (1..4_usize).prop_flat_map(|width| (Just(width), body(width))),
        settings in settings(),
    ) {
        let file = [header(width).as_bytes(), &body].concat();
        match (read(&file, &as_text(width), settings), model(&file, header(width).len(), width)) {
            (Ok((_, batch)), Ok(rows)) => prop_assert_eq!(rows_of(&batch), rows),
            (Err(error), Err((line, cause))) => {
                prop_assert!(error.message().starts_with(&format!("t.csv:{line}: ")), "{error}");
                prop_assert!(error.message().contains(cause), "{error}");
            }
            (found, expected) => prop_assert!(false, "{found:?}, not {expected:?}"),
        }
    }

    #[test]
    fn any_split_sets_the_same_records_aside(
        (width, body) in (1..4_usize).prop_flat_map(|width| (Just(width), body(width))),
        settings in settings(),
    ) {
        let file = [header(width).as_bytes(), &body, b"\n", &body].concat();
        let lenient = |settings| Settings { is_lenient: true, ..settings };
        let (_, expected) = read(&file, &as_text(width), lenient(WHOLE)).unwrap();
        let (table, found) = read(&file, &as_text(width), lenient(settings)).unwrap();
        prop_assert_eq!(table.statistics().unwrap().rows, found.num_rows() as u64);
        prop_assert_eq!(found, expected);
    }

    #[test]
    fn a_sample_never_changes_types_values_or_warnings(
        (a, b) in (column(), column()),
        settings in settings(),
    ) {
        let records = a.iter().zip(b).map(|(a, b)| format!("{a},{b}\n"));
        let file = header(2) + &records.collect::<String>();
        let (whole, expected) = read(file.as_bytes(), &[], WHOLE).unwrap();
        let (table, found) = read(file.as_bytes(), &[], settings).unwrap();
        prop_assert_eq!(found, expected);
        prop_assert_eq!(table.warnings(), whole.warnings());
    }

    #[test]
    fn what_is_written_reads_back(
        rows in prop::collection::vec(
            (prop::option::of("[a,\"\r\n é\u{feff}]{0,5}"), any::<Option<i64>>(), any::<Option<f64>>()),
            0..20,
        ),
        width in 1..4_usize,
        settings in settings(),
    ) {
        let columns: [(_, ArrayRef, _); 3] = [
            ("c0", Arc::new(StringArray::from_iter(rows.iter().map(|row| row.0.clone()))), true),
            ("c1", Arc::new(Int64Array::from_iter(rows.iter().map(|row| row.1))), true),
            ("c2", Arc::new(Float64Array::from_iter(rows.iter().map(|row| row.2))), true),
        ];
        // Only a column with no values needs its type declared.
        let empty = columns.iter().filter(|(_, array, _)| array.null_count() == array.len());
        let declared: Vec<_> = empty.map(|(name, array, _)| (name.to_string(), array.data_type().clone())).collect();
        let batch = RecordBatch::try_from_iter_with_nullable(columns.into_iter().take(width)).unwrap();
        let mut file = Vec::new();
        write_csv(&mut file, batch.schema(), [Ok(batch.clone())].into_iter()).unwrap();
        let (_, found) = read(&file, &declared, settings).unwrap();
        prop_assert_eq!(found.columns(), batch.columns());
    }

    #[test]
    fn numbers_parse_as_the_standard_library_parses_them(cell in "[-+]?[0-9]{0,20}[.:/e]?[0-9]{0,3}") {
        prop_assert_eq!(
            crate::values::integer(cell.as_bytes()),
            cell.parse().ok().filter(|_| cell.trim_start_matches(['-', '+']).len() < 20)
        );
        if let Some(float) = crate::values::exact_float(cell.as_bytes()) {
            prop_assert_eq!(Ok(float.to_bits()), cell.parse().map(f64::to_bits));
        }
    }
}
