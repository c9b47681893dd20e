//! A fuzz target for each parser that Tablegate has of its own. `fuzz/run` builds and starts them.
//!
//! Any input may be refused with an error. None may cause a panic or a hang, and a file must give
//! the same rows however it is cut into batches.
#![no_main]

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::{env, fs};

use tablegate::arrow::array::RecordBatch;
use tablegate::arrow::compute::concat_batches;
use tablegate::chrono::DateTime;
use tablegate::expectations::{Calendar, parse_script};
use tablegate::{Project, Result, TimeZone};
use tablegate_connectors::{FileSource, FileTable, ScanOptions};

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| variable("FUZZ_FOLDER").into());
static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match variable("FUZZ_TARGET").as_str() {
    "csv" => csv,
    "json" => json,
    "yaml" => yaml,
    "script" => script,
    other => panic!("there is no target `{other}`"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set: start this through fuzz/run"))
}

fn saved(name: &str, bytes: &[u8]) -> PathBuf {
    let path = FOLDER.join(name);
    fs::write(&path, bytes).expect("the input can be saved");
    path
}

fn csv(bytes: &[u8]) {
    table("input.csv", bytes);
}

fn json(bytes: &[u8]) {
    table("input.json", bytes);
    table("input.jsonl", bytes);
}

/// Reads a file strictly, and then with its bad records set aside.
fn table(name: &str, bytes: &[u8]) {
    saved(name, bytes);
    for source in [FileSource::new(name), FileSource::new(name).on_bad_record("bad")] {
        let opened = source.open(&FOLDER, &[]);
        let Ok(table) = opened.and_then(|it| it.settle(1, &AtomicBool::new(false))) else {
            continue;
        };
        let whole = rows(&table, ScanOptions::new(1));
        let in_pieces = rows(&table, ScanOptions::new(1).batch_size(2).partitions(3));
        assert_eq!(whole.ok(), in_pieces.ok(), "the rows depend on how they are read");
        let _ = table.bad_records().collect::<Result<Vec<_>>>();
    }
}

fn rows(table: &FileTable, options: ScanOptions) -> Result<RecordBatch> {
    let scan = table.scan(options)?;
    let batches = (0..scan.partitions()).flat_map(|partition| scan.read(partition));
    let batches = batches.collect::<Result<Vec<_>>>()?;
    for column in batches.iter().flat_map(RecordBatch::columns) {
        column.to_data().validate_full().expect("a column is valid");
    }
    Ok(concat_batches(&scan.schema(), &batches).expect("batches have the scan's schema"))
}

fn yaml(bytes: &[u8]) {
    // These keys would have the loader search the disk for further files.
    let text = String::from_utf8_lossy(bytes);
    if !["include", "expectation_files"].iter().any(|key| text.contains(key)) {
        let _ = Project::load(saved("tablegate.yaml", bytes));
    }
}

fn script(bytes: &[u8]) {
    let now = DateTime::UNIX_EPOCH;
    let calendar = Calendar::new(now, now.date_naive(), TimeZone::UTC);
    let _ = parse_script(Path::new("input.sql"), &String::from_utf8_lossy(bytes), &calendar);
}
