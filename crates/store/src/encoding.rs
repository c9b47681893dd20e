//! Chooses how each column of a file is encoded, from the file's first rows.
//!
//! The baseline is what other writers do: a dictionary where values repeat, and Snappy. A column
//! then takes a quicker, uncompressed encoding if the file as a whole stays about as small.

use std::io;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::{cast, filter};
use arrow::datatypes::{DataType, Field, Schema};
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

use crate::quick::{Chunk, DICTIONARY_BYTES, Leaf, Quick};
use crate::schema::stored_type;

pub(crate) const SAMPLE_ROWS: usize = 2048;
pub(crate) const GROUP_ROWS: usize = 1 << 20;

/// Fewer values than this say little about those to come.
const MIN_VALUES: usize = 128;
/// Fewer rows do not repay trials. A wide table's first batch is well short of a full sample.
const MIN_TRIED_ROWS: usize = 512;
/// Longer lists would make long pages, since a quick chunk ends a page only with a batch.
const MAX_SAMPLE_VALUES: usize = 16 * SAMPLE_ROWS;
/// Each dictionary reserves a hash table, however few its values.
const MAX_UNTRIED_DICTIONARIES: usize = 1000;
/// What a lone null costs in the levels, where it breaks a run. Many cost a bit for each row.
const NULL_BYTES: usize = 6;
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
    let (mut offers, mut samples) = (Vec::new(), Vec::new().into_iter());

    for (index, leaf) in layout.columns().iter().enumerate() {
        if has_bounds(leaf) {
            builder = builder
                .set_column_statistics_enabled(leaf.path().clone(), EnabledStatistics::Chunk);
        }
        let root = layout.get_column_root_idx(index);
        if index == 0 || layout.get_column_root_idx(index - 1) != root {
            samples = leaf_samples(schema.field(root), &columns[root])?.into_iter();
        }
        let Some(sample) = samples.next() else { continue };
        let stored = stored_type(sample.data_type());
        let methods = Quick::all_for(&stored, leaf.physical_type());
        if !stored.is_primitive() && methods.is_empty() || sample.len() > MAX_SAMPLE_VALUES {
            continue;
        }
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
        let nulls = (sample.len() / 8).min(NULL_BYTES * sample.logical_null_count()) as f64;
        let estimate = dictionary.map_or(f64::MAX, |values| values + nulls);
        let baseline = trial(&sample, dictionary.is_some())?.min(estimate);
        allowance += baseline * GROWTH;
        let suits = |method: &&Quick| match (method, &profile) {
            (Quick::Dictionary, Some(it)) => it.distinct * it.width < DICTIONARY_BYTES as f64 / 2.0,
            (Quick::Repeated, Some(_)) => dictionary.is_some(),
            (Quick::Plain | Quick::Repeated, None) => false,
            _ => true,
        };
        let mut best: Option<(f64, Quick)> = None;
        for &method in methods.iter().filter(suits) {
            let mut chunk = Chunk::new(leaf.clone(), method);
            chunk.write(&Leaf::flat(sample.clone()))?;
            // The sample's own dictionary has fewer entries than the file's will, and so shorter indices.
            let (least, share) =
                if method == Quick::Repeated { (baseline, 0.7) } else { (0.0, 0.9) };
            let bytes = f64::max(chunk.page_bytes() as f64, least);
            // A slower method is taken only if it needs less than a share of a quicker one's bytes.
            best = best.filter(|(quicker, _)| share * quicker <= bytes).or(Some((bytes, method)));
        }
        offers.extend(best.map(|(bytes, method)| (bytes - baseline, method, index)));
    }

    offers.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut quick = vec![None; leaves];
    for (growth, method, index) in offers {
        allowance -= growth;
        quick[index] = (allowance >= 0.0).then_some(method);
        // The baseline's writers are made all the same, and each dictionary reserves a hash table.
        if quick[index].is_some_and(|it| !it.has_dictionary()) {
            let path = layout.column(index).path().clone();
            builder = builder.set_column_dictionary_enabled(path, false);
        }
    }
    Ok((builder.build(), quick))
}

/// What each leaf of a column holds of its first rows, if its leaves can be written quickly.
fn leaf_samples(field: &Field, column: &ArrayRef) -> Result<Vec<ArrayRef>> {
    let rows = column.slice(0, column.len().min(SAMPLE_ROWS));
    if !field.data_type().is_nested() {
        return Ok(vec![rows]);
    }
    let values = |leaf: Leaf| Ok(filter(&leaf.values, &BooleanArray::new(leaf.present, None))?);
    Leaf::all_of(field, &rows).into_iter().map(values).collect()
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
        let values = Vec::from_iter(values);
        let (total, quarter) = (values.len() as f64, values.len() / 4);
        // How often each value is seen, and where first and last.
        let mut sightings = HashMap::with_capacity(SAMPLE_ROWS);
        for (at, value) in values.iter().enumerate() {
            let (times, _, last) = sightings.entry(value).or_insert((0_u32, at, at));
            (*times, *last) = (*times + 1, at);
        }
        let count = |is_so: &dyn Fn(u32, bool, bool) -> bool| {
            let all = sightings.values();
            all.filter(|(times, first, last)| is_so(*times, *first < quarter, *last >= 3 * quarter))
                .count() as f64
        };
        let seen = |wanted| count(&|times, _, _| times == wanted);
        // The Chao1 estimator: many values seen once and few seen twice mean many more unseen.
        let unseen = seen(1) * (seen(1) - 1.0) / (2.0 * (seen(2) + 1.0));
        let mut distinct = sightings.len() as f64 + unseen;
        // Values that drift, as times do, repeat only among their neighbours, and new ones keep coming.
        let by_chance = count(&|_, early, _| early) * count(&|_, _, late| late) / distinct;
        if count(&|_, early, late| early && late) < by_chance / 10.0 && by_chance >= 5.0 {
            distinct = distinct.max(sightings.len() as f64 / total * GROUP_ROWS as f64);
        }
        let bytes: usize = values.iter().map(|value| value.len() + overhead).sum();
        Self { values: total, width: bytes as f64 / total, distinct }
    }

    /// The sample's share of a dictionary-encoded row group, if a dictionary suits the column.
    fn dictionary_bytes(&self, group_rows: usize) -> Option<f64> {
        let (page, rows) = (self.distinct * self.width, group_rows as f64);
        (page <= DEFAULT_DICTIONARY_PAGE_SIZE_LIMIT as f64 && self.distinct <= rows / 4.0)
            .then(|| self.values * (self.distinct.log2().ceil() / 8.0 + page / rows))
    }
}
