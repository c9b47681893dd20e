//! Divides Parquet files among partitions.

use std::ops::Range;

use parquet::file::metadata::RowGroupMetaData;
use serde::{Deserialize, Serialize};
use tablegate_core::{Code, Error, Result};

use super::footer::Footer;
use super::widths::{held_bytes, long_page_bytes};
use crate::scan::{self, OfFile, ScanOptions};

/// Starting on a row group costs about as much as reading this many rows.
const SETUP_ROWS: u64 = 1000;
/// Each part of a split row group decodes the dictionaries again, and a page that it only partly needs.
const MIN_SPLIT_CELLS: u64 = 1 << 18;
const MAX_UNSPLIT_ROWS: u64 = 1 << 21;

/// Rows of one row group.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Piece {
    pub(super) file: usize,
    pub(super) group: usize,
    /// The row of the file at which the group starts.
    pub(super) first_row: u64,
    pub(super) rows: Range<u64>,
    /// How many may decode it: more than one where there are fewer partitions than workers.
    pub(super) threads: usize,
}

/// A piece, and the index that the table's first file has.
impl OfFile for (Piece, usize) {
    fn file(&self) -> usize {
        self.0.file + self.1
    }
}

pub(super) fn partitions(
    footers: &[Footer],
    options: &ScanOptions,
    columns: &[usize],
) -> Result<Vec<Vec<Piece>>> {
    let (width, readers) = (columns.len().max(1), most_readers(footers, options, columns)?);
    let total: u64 = footers.iter().map(Footer::rows).sum();
    let setup = footers
        .iter()
        .map(|footer| footer.metadata.num_row_groups() as u64 * SETUP_ROWS)
        .sum::<u64>();
    let mut count = options.partition_count(total + setup, width);
    if readers < options.workers() {
        count = count.min(readers);
    }
    let share = total.div_ceil(count).max(MIN_SPLIT_CELLS.div_ceil(width as u64));
    // Workers take whole groups in turn, so some would be idle while the last large one is read.
    let too_many = if options.workers() > 1 { total / options.workers() / 3 } else { u64::MAX };
    let mut pieces = Vec::new();
    for (file, footer) in footers.iter().enumerate() {
        let mut first_row = 0;
        for (group, metadata) in footer.metadata.row_groups().iter().enumerate() {
            let rows = metadata.num_rows().unsigned_abs();
            let is_split =
                rows > MAX_UNSPLIT_ROWS || rows > too_many && !is_mostly_dictionaries(metadata);
            let parts = if is_split { rows.div_ceil(share) } else { rows.min(1) };
            let size = rows.div_ceil(parts.max(1));
            let ranges = (0..parts).map(|part| rows.min(part * size)..rows.min((part + 1) * size));
            pieces.extend(ranges.map(|rows| Piece { file, group, first_row, rows, threads: 1 }));
            first_row += rows;
        }
    }
    let mut runs =
        scan::divide(pieces, count, |piece| piece.rows.end - piece.rows.start + SETUP_ROWS);
    let threads = options.workers() as usize / runs.len();
    runs.iter_mut().flatten().for_each(|piece| piece.threads = threads.max(1));
    Ok(runs)
}

/// How many row groups fit in memory at once.
fn most_readers(footers: &[Footer], options: &ScanOptions, columns: &[usize]) -> Result<u64> {
    let held = footers.iter().map(|footer| (footer.widest(columns, held_bytes), &footer.input));
    match held.max_by_key(|(bytes, _)| *bytes) {
        Some((bytes, input)) if bytes > options.room => Err(Error::compute(format!(
            "reading {input} takes {} MiB for a dictionary and a page of each column, which is more than the memory limit",
            bytes.div_ceil(1 << 20)
        ))
        .with_code(Code::OutOfMemory)
        .with_help("raise `--memory-limit`, or write the file with smaller row groups")),
        widest => {
            // Long pages are a guess, so they are a reason for fewer threads and not for a refusal.
            let pages = footers.iter().map(|footer| footer.widest(columns, long_page_bytes)).max();
            let held = widest.map_or(0, |(bytes, _)| bytes).saturating_add(pages.unwrap_or(0));
            Ok((options.room / held.max(1)).max(1))
        }
    }
}

/// Each part of such a group would take nearly the time and the memory of the whole.
fn is_mostly_dictionaries(group: &RowGroupMetaData) -> bool {
    let dictionaries = group.columns().iter().filter_map(|chunk| {
        Some(chunk.data_page_offset() as f64 - chunk.dictionary_page_offset()? as f64)
    });
    let all = group.columns().iter().map(|chunk| chunk.compressed_size() as f64);
    dictionaries.sum::<f64>() > all.sum::<f64>() / 2.0
}
