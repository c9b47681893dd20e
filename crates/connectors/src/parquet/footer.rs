//! What a Parquet file's footer says.

use std::fmt;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Int64Type, Schema, TimeUnit};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{ConvertedType, Encoding, LogicalType, Type as PhysicalType};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::schema::types::ColumnDescriptor;
use tablegate_core::Result;
use tablegate_runtime::parallel::Allowance;
use tablegate_store::stored_schema;

use crate::columns::Positions;
use crate::file::InputFile;

/// A larger dictionary costs more to judge for each batch than it saves.
const MAX_DICTIONARY_BYTES: u64 = 32 << 10;

#[derive(Debug, Clone)]
pub(super) struct Footer {
    pub(super) input: InputFile,
    pub(super) metadata: Arc<ParquetMetaData>,
    /// The file's own columns, in the layouts that the store gives them.
    pub(super) schema: Schema,
    pub(super) positions: Positions,
    /// The first leaf of each of the file's columns.
    leaves: Vec<usize>,
}

impl Footer {
    /// The footers of these files, in order, with their columns not yet placed.
    pub(super) fn read_all(files: &[InputFile], allowance: &Allowance) -> Result<Vec<Self>> {
        allowance.try_map(files.iter().cloned(), Self::read)
    }

    fn read(input: InputFile) -> Result<Self> {
        let file = input.open_chunks(Vec::new())?;
        let options = ArrowReaderOptions::new().with_encoding_stats_as_mask(true);
        let found = guarded(&input, || ArrowReaderMetadata::load(&file, options))?;
        let metadata = found.metadata().clone();
        guarded(&input, || check_extents(&metadata, input.len()))?;

        let physical: Vec<_> =
            found.parquet_schema().columns().iter().map(|leaf| leaf.physical_type()).collect();
        let (mut leaf, mut leaves, mut fields) = (0, Vec::new(), Vec::new());
        let stored = stored_schema(found.schema());
        for (field, stored) in found.schema().fields().iter().zip(stored.fields()) {
            leaves.push(leaf);
            let data_type = int96_as_micros(stored.data_type(), &physical, &mut leaf);
            fields.push(Field::clone(field).with_data_type(data_type));
        }
        let schema = Schema::new(fields);
        Ok(Self { positions: Positions::from_iter([]), input, metadata, schema, leaves })
    }

    pub(super) fn rows(&self) -> u64 {
        self.metadata.row_groups().iter().map(|group| group.num_rows().unsigned_abs()).sum()
    }

    /// The type that one of the table's columns has here.
    pub(super) fn data_type(&self, column: usize) -> Option<&DataType> {
        Some(self.schema.field(self.positions.of(column)?).data_type())
    }

    /// Whether the column is here, as a type other than the table's.
    pub(super) fn differs(&self, column: usize, field: &Field) -> bool {
        self.data_type(column).is_some_and(|found| found != field.data_type())
    }

    /// The first leaf of one of the file's columns.
    fn leaf(&self, position: usize) -> Option<&ColumnDescriptor> {
        let all = self.metadata.file_metadata().schema_descr().columns();
        all.get(self.leaves[position]).map(AsRef::as_ref)
    }

    /// The sum of a size over the chunks of these columns of the table, in the widest row group.
    pub(super) fn widest(&self, columns: &[usize], size: fn(&ColumnChunkMetaData) -> u64) -> u64 {
        let of_group = |group: &RowGroupMetaData| {
            let leaves = columns.iter().filter_map(|&it| self.positions.of(it)).flat_map(|at| {
                self.leaves[at]..self.leaves.get(at + 1).copied().unwrap_or(group.num_columns())
            });
            let chunks = leaves.filter_map(|leaf| group.columns().get(leaf));
            chunks.map(size).fold(0, u64::saturating_add)
        };
        self.metadata.row_groups().iter().map(of_group).max().unwrap_or(0)
    }

    /// Whether the file marks one of the table's columns as holding UUIDs.
    pub(super) fn is_uuid(&self, column: usize) -> bool {
        let leaf = self.positions.of(column).and_then(|position| self.leaf(position));
        leaf.is_some_and(|leaf| leaf.logical_type_ref() == Some(&LogicalType::Uuid))
    }

    /// Whether one of the file's columns may hold text that the library does not check to be UTF-8.
    /// It checks only Parquet's type `STRING`, and not `JSON` or bytes that Arrow's schema calls text.
    pub(super) fn has_unchecked_text(&self, position: usize) -> bool {
        let all = self.metadata.file_metadata().schema_descr().columns();
        let end = self.leaves.get(position + 1).copied().unwrap_or(all.len());
        let own = all.get(self.leaves[position]..end).unwrap_or_default();
        self.schema.field(position).data_type() != &DataType::Binary
            && own.iter().any(|leaf| {
                leaf.physical_type() == PhysicalType::BYTE_ARRAY
                    && leaf.converted_type() != ConvertedType::UTF8
            })
    }

    /// The chunks of a column that is not nested, each with its number of rows.
    fn chunks(&self, position: usize) -> impl Iterator<Item = (&ColumnChunkMetaData, u64)> {
        let groups = self.metadata.row_groups().iter().filter(|group| group.num_rows() > 0);
        groups.map(move |group| {
            (group.column(self.leaves[position]), group.num_rows().unsigned_abs())
        })
    }

    pub(super) fn nulls(&self, column: usize) -> Option<u64> {
        let Some(position) = self.positions.of(column) else { return Some(self.rows()) };
        match self.schema.field(position).data_type() {
            DataType::Null => Some(self.rows()),
            data_type if data_type.is_nested() || data_type.is_floating() => None,
            _ => self
                .chunks(position)
                .map(|(chunk, rows)| chunk.statistics()?.null_count_opt().filter(|&n| n <= rows))
                .sum(),
        }
    }

    /// The least and greatest value of each row group that has one, if all of those are known.
    pub(super) fn bounds(&self, column: usize) -> Option<Vec<(i64, i64)>> {
        let Some(position) = self.positions.of(column) else { return Some(Vec::new()) };
        let field = self.schema.field(position);
        if !(field.data_type().is_integer() || field.data_type() == &DataType::Date32) {
            return None;
        }
        let leaves = self.metadata.file_metadata().schema_descr();
        let converter =
            StatisticsConverter::from_column_index(self.leaves[position], field, leaves).ok()?;
        let groups = || self.metadata.row_groups().iter().filter(|group| group.num_rows() > 0);
        let least = cast(&converter.row_group_mins(groups()).ok()?, &DataType::Int64).ok()?;
        let greatest = cast(&converter.row_group_maxes(groups()).ok()?, &DataType::Int64).ok()?;
        let pairs =
            least.as_primitive::<Int64Type>().iter().zip(greatest.as_primitive::<Int64Type>());
        let mut bounds = Vec::new();
        for ((least, greatest), (chunk, rows)) in pairs.zip(self.chunks(position)) {
            let statistics = chunk.statistics()?;
            // The old fields order unsigned values as if they were signed.
            if statistics.is_min_max_deprecated() && field.data_type().is_unsigned_integer() {
                return None;
            }
            if statistics.null_count_opt() != Some(rows) {
                bounds.push(least.zip(greatest).filter(|(least, greatest)| least <= greatest)?);
            }
        }
        Some(bounds)
    }

    /// Whether a column is text with few distinct values, all of them in its dictionaries.
    pub(super) fn suits_dictionary(&self, column: usize) -> bool {
        let Some(position) = self.positions.of(column) else { return true };
        let suits = |(chunk, rows): (&ColumnChunkMetaData, u64)| {
            let bytes = chunk
                .dictionary_page_offset()
                .map(|start| start.abs_diff(chunk.data_page_offset()));
            bytes.is_some_and(|bytes| bytes <= MAX_DICTIONARY_BYTES.min(rows.max(256)))
                && chunk.page_encoding_stats_mask().is_none_or(|pages| {
                    pages.is_only(Encoding::RLE_DICTIONARY)
                        || pages.is_only(Encoding::PLAIN_DICTIONARY)
                })
        };
        // The library would build a dictionary of bytes from text that it does not check.
        self.data_type(column) == Some(&DataType::Utf8)
            && !self.has_unchecked_text(position)
            && self.chunks(position).all(suits)
    }
}

pub(super) fn guarded<T, E: fmt::Display>(
    file: &InputFile,
    work: impl FnOnce() -> Result<T, E>,
) -> Result<T> {
    crate::file::guarded(file, "Parquet", work)
}

/// The library allocates by these numbers, and a failed allocation cannot be caught.
fn check_extents(metadata: &ParquetMetaData, length: u64) -> Result<(), &'static str> {
    let is_inside = |chunk: &ColumnChunkMetaData| {
        let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
        let (Ok(start), Ok(size)) = (u64::try_from(start), u64::try_from(chunk.compressed_size()))
        else {
            return false;
        };
        start + size <= length
    };
    let mut groups = metadata.row_groups().iter();
    let rows = groups.try_fold(0_i64, |rows, group| {
        let holds_rows = |chunk: &ColumnChunkMetaData| match chunk.column_descr().max_rep_level() {
            0 => chunk.num_values() == group.num_rows(),
            _ => chunk.num_values() >= group.num_rows(),
        };
        let is_sound = group.num_rows() >= 0
            && group.columns().iter().all(|chunk| is_inside(chunk) && holds_rows(chunk));
        rows.checked_add(group.num_rows()).filter(|_| is_sound)
    });
    rows.map(drop).ok_or("its footer does not agree with itself or with the file's size")
}

/// As nanoseconds, the library's default, Spark's timestamps wrap outside the years 1677 to 2262.
fn int96_as_micros(data_type: &DataType, physical: &[PhysicalType], leaf: &mut usize) -> DataType {
    let mut child = |field: &FieldRef| {
        Arc::new(Field::clone(field).with_data_type(int96_as_micros(
            field.data_type(),
            physical,
            leaf,
        )))
    };
    match data_type {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(child).collect()),
        DataType::List(item) => DataType::List(child(item)),
        DataType::LargeList(item) => DataType::LargeList(child(item)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(child(item), *size),
        DataType::Map(entries, sorted) => DataType::Map(child(entries), *sorted),
        other => {
            *leaf += 1;
            match (other, physical.get(*leaf - 1)) {
                (DataType::Timestamp(_, zone), Some(PhysicalType::INT96)) => {
                    DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
                }
                _ => other.clone(),
            }
        }
    }
}
