//! Uncompressed column chunks, encoded straight from Arrow's buffers.
//!
//! The Parquet crate's writer serves any nesting, so it makes a level and an index for every row,
//! and hashes a dictionary's text again for each. That costs several times the encoding itself.

mod bits;
mod dictionary;
mod leaves;

use std::io::Write;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::compute::{cast, filter};
use arrow::datatypes::{ArrowNativeType, DataType, ToByteSlice};
use bytes::Bytes;
use parquet::basic::{Encoding, SortOrder, Type as Physical};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::DEFAULT_DICTIONARY_PAGE_SIZE_LIMIT;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use self::dictionary::Dictionary;
pub(crate) use self::leaves::Leaf;
use crate::pages::append_chunk;

/// A larger dictionary of text is worth compressing.
pub(crate) const DICTIONARY_BYTES: usize = 128 << 10;

/// How a chunk encodes its values.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Quick {
    /// For floats and integers.
    Plain,
    /// For integers. A page whose values lie far apart is plain.
    Delta,
    /// For text and bytes.
    Dictionary,
    /// For floats and integers that repeat, in a dictionary.
    Repeated,
    /// For booleans, one bit each. Parquet also allows runs, which fastparquet misreads.
    Bits,
}

impl Quick {
    /// The ways in which a leaf column can be written, the quickest first.
    pub(crate) fn all_for(stored: &DataType, physical: Physical) -> &'static [Self] {
        match (stored, physical) {
            (DataType::Utf8 | DataType::Binary, _) => &[Self::Dictionary],
            (DataType::Boolean, _) => &[Self::Bits],
            (DataType::Float32 | DataType::Float64, _) => &[Self::Plain, Self::Repeated],
            (_, Physical::INT32 | Physical::INT64)
                if matches!(stored.primitive_width(), Some(..=16)) =>
            {
                &[Self::Plain, Self::Delta, Self::Repeated]
            }
            _ => &[],
        }
    }

    pub(crate) fn has_dictionary(self) -> bool {
        matches!(self, Self::Dictionary | Self::Repeated)
    }

    fn encoding(self) -> Encoding {
        match self {
            Self::Plain | Self::Bits => Encoding::PLAIN,
            Self::Delta => Encoding::DELTA_BINARY_PACKED,
            Self::Dictionary | Self::Repeated => Encoding::RLE_DICTIONARY,
        }
    }
}

/// One column of a row group, with a page for each array that was written.
pub(crate) struct Chunk {
    leaf: ColumnDescPtr,
    method: Quick,
    dictionary: Dictionary,
    pages: Vec<Page>,
    page_bytes: usize,
    /// How many values, nulls and empty lists it has.
    slots: u64,
    nulls: u64,
    /// The least and greatest integer or boolean, each XORed with [`flip`](Self::flip).
    bounds: (i64, i64),
}

impl Chunk {
    pub(crate) fn new(leaf: ColumnDescPtr, method: Quick) -> Self {
        let (dictionary, pages, bounds) = (Dictionary::default(), Vec::new(), (i64::MAX, i64::MIN));
        Self { leaf, method, dictionary, pages, page_bytes: 0, slots: 0, nulls: 0, bounds }
    }

    /// The size so far, without the dictionary.
    pub(crate) fn page_bytes(&self) -> usize {
        self.page_bytes
    }

    pub(crate) fn is_overfull(&self) -> bool {
        let is_text = self.method == Quick::Dictionary;
        self.dictionary.page.len()
            > if is_text { DICTIONARY_BYTES } else { DEFAULT_DICTIONARY_PAGE_SIZE_LIMIT }
    }

    /// The size so far, with about what the dictionary takes in memory.
    pub(crate) fn held_bytes(&self) -> usize {
        self.page_bytes + 4 * self.dictionary.page.len()
    }

    pub(crate) fn write(&mut self, Leaf { values: column, present, levels }: &Leaf) -> Result<()> {
        let (mut page, mut encoding) = (Vec::new(), self.method.encoding());
        let is_narrow = matches!(self.leaf.physical_type(), Physical::INT32 | Physical::FLOAT);
        match levels {
            None => bits::flags(&mut page, present),
            Some(levels) => {
                bits::levels(&mut page, &levels.repetitions, self.leaf.max_rep_level());
                bits::levels(&mut page, &levels.definitions, self.leaf.max_def_level());
            }
        }
        match self.method {
            Quick::Dictionary => {
                let indices = self.dictionary.indices(column, present);
                bits::indices(&mut page, &indices, self.dictionary.len());
            }
            Quick::Bits => {
                let values = filter(column, &BooleanArray::new(present.clone(), None))?;
                let values = values.as_boolean();
                let seen = [(0, values.has_false()), (1, values.has_true())];
                self.bound(seen.into_iter().filter_map(|(value, seen)| seen.then_some(value)));
                bits::booleans(&mut page, values.values());
            }
            Quick::Repeated => {
                let values = numbers(column, present)?;
                let indices =
                    self.dictionary.number_indices(&values, if is_narrow { 4 } else { 8 });
                bits::indices(&mut page, &indices, self.dictionary.len());
            }
            Quick::Plain | Quick::Delta => {
                let values = numbers(column, present)?;
                if !column.data_type().is_floating() {
                    self.bound(values.iter().copied());
                }
                page.reserve(values.len() * 8);
                let is_packed = self.method == Quick::Delta
                    && bits::deltas(&mut page, &values, if is_narrow { 32 } else { 64 });
                if !is_packed {
                    encoding = Encoding::PLAIN;
                    match is_narrow {
                        true => {
                            page.extend(values.iter().flat_map(|&it| (it as i32).to_le_bytes()))
                        }
                        false => page.extend(values.to_byte_slice()),
                    }
                }
            }
        }
        let slots = levels.as_ref().map_or(column.len(), |levels| levels.definitions.len());
        self.slots += slots as u64;
        self.nulls += (slots - present.count_set_bits()) as u64;
        self.page_bytes += page.len();
        self.pages.push(Page::DataPage {
            buf: page.into_boxed_slice().into(),
            num_values: slots as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        });
        Ok(())
    }

    /// What makes the values' own order that of signed integers.
    fn flip(&self) -> i64 {
        if self.leaf.sort_order() == SortOrder::UNSIGNED { i64::MIN } else { 0 }
    }

    fn bound(&mut self, values: impl Iterator<Item = i64>) {
        let flip = self.flip();
        self.bounds = values.fold(self.bounds, |(least, greatest), value| {
            (least.min(value ^ flip), greatest.max(value ^ flip))
        });
    }

    fn statistics(&self) -> Option<Statistics> {
        let (least, greatest) = self.bounds;
        let [a, b] = [least, greatest].map(|it| (least <= greatest).then_some(it ^ self.flip()));
        let (nulls, narrow, truth) = (Some(self.nulls), |it| it as i32, |it| it == 1);
        Some(match self.leaf.physical_type() {
            Physical::INT64 => Statistics::int64(a, b, None, nulls, false),
            Physical::INT32 => Statistics::int32(a.map(narrow), b.map(narrow), None, nulls, false),
            Physical::BOOLEAN => {
                Statistics::boolean(a.map(truth), b.map(truth), None, nulls, false)
            }
            Physical::BYTE_ARRAY if self.leaf.path().parts().len() == 1 => {
                Statistics::byte_array(None, None, None, nulls, false)
            }
            _ => return None,
        })
    }

    pub(crate) fn append_to<W: Write + Send>(
        mut self,
        group: &mut SerializedRowGroupWriter<'_, W>,
        rows: usize,
    ) -> Result<()> {
        self.bound(self.dictionary.numbers().into_iter());
        let mut metadata = ColumnChunkMetaData::builder(self.leaf.clone());
        if let Some(statistics) = self.statistics() {
            metadata = metadata.set_statistics(statistics);
        }
        let mut blobs = Vec::new();
        let mut write = |page: Page| {
            let (body, mut bytes) = (page.buffer().clone(), TrackedWrite::new(Vec::new()));
            SerializedPageWriter::new(&mut bytes)
                .write_page(CompressedPage::new(page, body.len()))?;
            let mut header = Bytes::from(bytes.into_inner()?);
            let (size, body) = (header.len() as u64, header.split_off(header.len() - body.len()));
            blobs.extend([header, body]);
            Ok::<_, parquet::errors::ParquetError>(size)
        };
        let mut encodings: Vec<_> =
            self.pages.iter().map(Page::encoding).chain([Encoding::RLE]).collect();
        let mut start = 0;
        if self.method.has_dictionary() {
            start = write(Page::DictionaryPage {
                num_values: self.dictionary.len() as u32,
                buf: self.dictionary.page.into(),
                encoding: Encoding::PLAIN,
                is_sorted: false,
            })?;
            encodings.push(Encoding::PLAIN);
            metadata = metadata.set_dictionary_page_offset(Some(0));
        }
        let size = start + self.pages.into_iter().map(write).sum::<Result<u64>>()?;
        let metadata = metadata
            .set_encodings(encodings)
            .set_num_values(self.slots as i64)
            .set_data_page_offset(start as i64)
            .set_total_compressed_size(size as i64)
            .set_total_uncompressed_size(size as i64);
        let close = ColumnCloseResult {
            bytes_written: size,
            rows_written: rows as u64,
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        append_chunk(group, &blobs, close)
    }
}

/// The bits of each value that is present, sign-extended from those of its physical type.
fn numbers(column: &ArrayRef, present: &BooleanBuffer) -> Result<ScalarBuffer<i64>> {
    fn gather<T: ArrowNativeType>(
        column: &dyn Array,
        present: &BooleanBuffer,
        widen: impl Fn(T) -> i64,
    ) -> ScalarBuffer<i64> {
        let (data, mut values) = (column.to_data(), Vec::with_capacity(column.len()));
        for (start, end) in present.set_slices() {
            values.extend(data.buffer::<T>(0)[start..end].iter().map(|&value| widen(value)));
        }
        values.into()
    }
    Ok(match column.data_type().primitive_width() {
        Some(4) => gather::<i32>(column, present, i64::from),
        Some(8) if present.count_set_bits() == column.len() => {
            let data = column.to_data();
            ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
        }
        Some(8) => gather::<i64>(column, present, i64::from),
        // A decimal is stored as an integer only if its precision fits one.
        Some(16) => gather::<i128>(column, present, |value| value as i64),
        _ => gather::<i32>(&cast(column, &DataType::Int32)?, present, i64::from),
    })
}
