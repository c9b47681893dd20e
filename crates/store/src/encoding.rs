//! Chooses how each column of a file is encoded, from the file's first rows.
//!
//! The baseline is what other writers do: a dictionary where values repeat, and Snappy. A column
//! then takes a quicker, uncompressed encoding if the file as a whole stays about as small.

use std::io;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Schema};
use foldhash::{HashMap, HashMapExt};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, LogicalType, Type as Physical};
use parquet::errors::Result;
use parquet::file::properties::{
    DEFAULT_DICTIONARY_PAGE_SIZE_LIMIT, EnabledStatistics, WriterProperties,
    WriterPropertiesBuilder,
};
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor};

use crate::quick::{Chunk, DICTIONARY_BYTES, Quick};

pub(crate) const SAMPLE_ROWS: usize = 2048;
pub(crate) const GROUP_ROWS: usize = 1 << 20;

/// Fewer values than this say little about those to come.
const MIN_VALUES: usize = 128;
/// Fewer rows do not repay trials. A wide table's first batch is well short of a full sample.
const MIN_TRIED_ROWS: usize = 512;
/// Each dictionary reserves a hash table, however few its values.
const MAX_UNTRIED_DICTIONARIES: usize = 1000;
/// The share by which quicker encodings may grow a file.
const GROWTH: f64 = 0.05;

/// The encoded size at which a row group ends. A wide table gets more, to keep its chunks useful.
pub(crate) fn group_bytes(leaves: usize) -> usize {
    (leaves * (32 << 10)).clamp(32 << 20, 128 << 20)
}

/// The bytes that the baseline makes of a sample.
fn trial(sample: &ArrayRef, with_dictionary: bool) -> Result<f64> {
    let batch = RecordBatch::try_from_iter([("sample", Arc::clone(sample))])?;
    let properties = defaults().set_dictionary_enabled(with_dictionary).build();
    let options =
        ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(io::sink(), batch.schema(), options)?;
    writer.write(&batch)?;
    Ok(writer.close()?.row_group(0).compressed_size() as f64)
}

fn defaults() -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true)
        .set_write_batch_size(8192)
}

/// The baseline, and for each leaf column the quicker encoding that it takes instead, if any.
pub(crate) fn choose(
    schema: &Schema,
    layout: &SchemaDescriptor,
    columns: &[ArrayRef],
) -> Result<(WriterProperties, Vec<Option<Quick>>)> {
    let leaves = layout.num_columns();
    let group_rows = GROUP_ROWS.min(group_bytes(leaves) / (4 * leaves));
    // A dictionary encoder holds eight bytes for each row of its open page.
    let page_rows = ((2 << 20) / leaves).clamp(1024, 20_000);
    let mut builder = defaults()
        .set_data_page_row_count_limit(page_rows)
        .set_write_batch_size(page_rows.min(8192));
    let mut allowance = 0.0;
    let mut offers = Vec::new();

    for (index, leaf) in layout.columns().iter().enumerate() {
        if has_bounds(leaf) {
            builder = builder
                .set_column_statistics_enabled(leaf.path().clone(), EnabledStatistics::Chunk);
        }
        let root = layout.get_column_root_idx(index);
        let (column, stored) = (&columns[root], schema.field(root).data_type());
        let methods = Quick::all_for(stored, leaf.physical_type());
        if !stored.is_primitive() && methods.is_empty() {
            continue;
        }
        let sample = column.slice(0, column.len().min(SAMPLE_ROWS));
        let profile = Profile::of(&sample)?;
        // A column of which little is known keeps its dictionary, for as long as that fits a page.
        let untried = Some(f64::MAX).filter(|_| leaves <= MAX_UNTRIED_DICTIONARIES);
        let dictionary = profile.as_ref().map_or(untried, |it| it.dictionary_bytes(group_rows));
        if dictionary.is_none() {
            builder = builder.set_column_dictionary_enabled(leaf.path().clone(), false);
        }
        if sample.len() < MIN_TRIED_ROWS {
            continue;
        }
        // The trial charges a whole dictionary to the sample, and the estimate sees no runs.
        let baseline = trial(&sample, dictionary.is_some())?.min(dictionary.unwrap_or(f64::MAX));
        allowance += baseline * GROWTH;
        let suits = |method: &&Quick| match (method, &profile) {
            (Quick::Dictionary, Some(it)) => it.distinct * it.width < DICTIONARY_BYTES as f64 / 2.0,
            (Quick::Plain, None) => false,
            _ => true,
        };
        let mut best: Option<(f64, Quick)> = None;
        for &method in methods.iter().filter(suits) {
            let mut chunk = Chunk::new(leaf.clone(), method);
            chunk.write(&sample)?;
            let bytes = chunk.page_bytes() as f64;
            best = best.filter(|(quicker, _)| 0.9 * quicker <= bytes).or(Some((bytes, method)));
        }
        offers.extend(best.map(|(bytes, method)| (bytes - baseline, method, index)));
    }

    offers.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut quick = vec![None; leaves];
    for (growth, method, index) in offers {
        allowance -= growth;
        quick[index] = (allowance >= 0.0).then_some(method);
        // The baseline's writers are made all the same, and each dictionary reserves a hash table.
        if quick[index].is_some_and(|it| it != Quick::Dictionary) {
            let path = layout.column(index).path().clone();
            builder = builder.set_column_dictionary_enabled(path, false);
        }
    }
    Ok((builder.build(), quick))
}

/// Floats get no statistics: bounds leave NaN out, and readers that trust them lose or invent
/// values. Text gets only a null count, when its row group ends.
fn has_bounds(leaf: &ColumnDescriptor) -> bool {
    !matches!(leaf.physical_type(), Physical::FLOAT | Physical::DOUBLE | Physical::BYTE_ARRAY)
        && leaf.logical_type_ref() != Some(&LogicalType::Float16)
}

/// What a sample says of a column's non-null values.
struct Profile {
    values: f64,
    /// The mean bytes of a value, plainly encoded.
    width: f64,
    /// An estimate of the distinct values in the whole column.
    distinct: f64,
}

impl Profile {
    fn of(sample: &ArrayRef) -> Result<Option<Self>> {
        let values = sample.len() - sample.logical_null_count();
        if values < MIN_VALUES || sample.data_type() == &DataType::Boolean {
            return Ok(None);
        }
        Ok(Some(match sample.data_type().primitive_width() {
            Some(width) => {
                let data = sample.to_data();
                let cells =
                    data.buffers()[0][data.offset() * width..].chunks(width).zip(0..data.len());
                let values = cells.filter(|(_, row)| data.is_valid(*row)).map(|(cell, _)| cell);
                Self::from_values(values, 4_usize.saturating_sub(width))
            }
            None => {
                let bytes = cast(sample, &DataType::LargeBinary)?;
                Self::from_values(bytes.as_binary::<i64>().iter().flatten(), 4)
            }
        }))
    }

    fn from_values<'a>(values: impl Iterator<Item = &'a [u8]>, overhead: usize) -> Self {
        let mut counts = HashMap::with_capacity(SAMPLE_ROWS);
        let (mut total, mut bytes) = (0.0, 0.0);
        for value in values {
            *counts.entry(value).or_insert(0_u32) += 1;
            total += 1.0;
            bytes += (value.len() + overhead) as f64;
        }
        let seen = |times| counts.values().filter(|count| **count == times).count() as f64;
        // The Chao1 estimator: many values seen once and few seen twice mean many more unseen.
        let unseen = seen(1) * (seen(1) - 1.0) / (2.0 * (seen(2) + 1.0));
        Self { values: total, width: bytes / total, distinct: counts.len() as f64 + unseen }
    }

    /// The sample's share of a dictionary-encoded row group, if a dictionary suits the column.
    fn dictionary_bytes(&self, group_rows: usize) -> Option<f64> {
        let (page, rows) = (self.distinct * self.width, group_rows as f64);
        (page <= DEFAULT_DICTIONARY_PAGE_SIZE_LIMIT as f64 && self.distinct <= rows / 4.0)
            .then(|| self.values * (self.distinct.log2().ceil() / 8.0 + page / rows))
    }
}
