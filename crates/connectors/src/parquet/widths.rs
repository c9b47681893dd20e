//! What reading a row group takes: how many of its rows fit in a batch, and what its reader holds.

use std::sync::Arc;

use parquet::basic::Type as PhysicalType;
use parquet::column::page::{Page, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use tablegate_core::Result;

use super::footer::guarded;
use crate::file::InputFile;
use crate::scan::BATCH_BYTES;

/// Where the usual writers end a page, whichever comes first.
const PAGE_VALUES: f64 = 20_000.0;
const PAGE_BYTES: f64 = (1 << 20) as f64;
/// Arrow's writers look at a page's size once in so many values, and DuckDB's pages reach this size.
const UNMEASURED_VALUES: f64 = 1024.0;
const LONGEST_PAGE_BYTES: f64 = (100 << 20) as f64;

/// About how many bytes a reader holds of a chunk: its whole dictionary, and one page.
pub(super) fn held_bytes(chunk: &ColumnChunkMetaData) -> u64 {
    let (stored, whole) = (chunk.compressed_size().max(1) as f64, chunk.uncompressed_size() as f64);
    let start = chunk.dictionary_page_offset().filter(|start| *start > 0);
    let stored_dictionary = start.map_or(0.0, |at| chunk.data_page_offset() as f64 - at as f64);
    let dictionary = whole * (stored_dictionary / stored).clamp(0.0, 1.0);
    let page = (whole - dictionary) * (PAGE_VALUES / chunk.num_values() as f64).min(1.0);
    (dictionary + page.min(PAGE_BYTES)) as u64
}

/// What a reader may hold besides, if values are so long that their pages outgrow the usual size. It
/// has two pages while it goes from one to the next.
pub(super) fn long_page_bytes(chunk: &ColumnChunkMetaData) -> u64 {
    let share = (UNMEASURED_VALUES / chunk.num_values() as f64).min(1.0);
    let page = (chunk.uncompressed_size() as f64 * share).min(LONGEST_PAGE_BYTES);
    2 * (page - PAGE_BYTES).max(0.0) as u64
}

/// The most rows for a batch of these chunks, up to `wanted`. `rows` is the size of their row group.
pub(super) fn batch_rows<'a>(
    input: &InputFile,
    chunks: impl Iterator<Item = &'a ColumnChunkMetaData>,
    rows: usize,
    wanted: usize,
) -> Result<usize> {
    let mut row_bytes = 0.0;
    for chunk in chunks {
        let (stored, values) = (chunk.uncompressed_size() as f64, chunk.num_values() as f64);
        // A dictionary holds once what a batch may hold for each row.
        let may_swell = chunk.column_type() == PhysicalType::BYTE_ARRAY
            && chunk.dictionary_page_offset().is_some()
            && stored * wanted as f64 > BATCH_BYTES as f64;
        let decoded = match chunk.unencoded_byte_array_data_bytes() {
            Some(bytes) => bytes as f64,
            // Few values are as long as the longest, so it is allowed a larger batch.
            None if may_swell => longest_entry(input, chunk, rows)? as f64 * values / 4.0,
            None => 0.0,
        };
        // Repeated numbers take almost no room in a file, and a list may hold any number of them.
        let decoded = decoded + values * cell_bytes(chunk) as f64;
        row_bytes += stored.max(decoded) / rows.max(1) as f64;
    }
    Ok(((BATCH_BYTES as f64 / row_bytes) as usize).clamp(1, wanted.max(1)))
}

/// What a value takes while it is decoded, with its two levels and without any text.
fn cell_bytes(chunk: &ColumnChunkMetaData) -> usize {
    let column = chunk.column_descr();
    let levels = if column.max_rep_level() > 0 { 4 } else { 0 };
    levels
        + match column.physical_type() {
            PhysicalType::BOOLEAN => 1,
            PhysicalType::INT32 | PhysicalType::FLOAT | PhysicalType::BYTE_ARRAY => 4,
            PhysicalType::INT64 | PhysicalType::DOUBLE | PhysicalType::INT96 => 8,
            PhysicalType::FIXED_LEN_BYTE_ARRAY => column.type_length().unsigned_abs() as usize,
        }
}

fn longest_entry(input: &InputFile, chunk: &ColumnChunkMetaData, rows: usize) -> Result<usize> {
    let start = chunk.byte_range().0;
    let dictionary = start..start.max(chunk.data_page_offset().unsigned_abs());
    let file = Arc::new(input.open_chunks(vec![dictionary])?);
    guarded(input, || -> Result<_, ParquetError> {
        let first = SerializedPageReader::new(file, chunk, rows, None)?.get_next_page()?;
        let Some(Page::DictionaryPage { buf, .. }) = first else { return Ok(0) };
        let (mut rest, mut longest) = (&buf[..], 0);
        while let Some((length, after)) = rest.split_first_chunk() {
            let length = after.len().min(u32::from_le_bytes(*length) as usize);
            (rest, longest) = (&after[length..], longest.max(length));
        }
        Ok(longest)
    })
}
