use std::io::{self, BufWriter};
use std::mem;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::{DataType, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{
    ArrowColumnWriter, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves,
};
use parquet::errors::Result;
use parquet::file::statistics::Statistics;
use parquet::file::writer::SerializedFileWriter;

use crate::encoding::{self, GROUP_ROWS};
use crate::layout::parquet_layout;
use crate::pages::{Pages, append_chunk};
use crate::quick::{Chunk, Leaf, Quick};
use crate::storage::NewFile;

/// Left to itself, the Parquet crate makes a system call for every 8 KiB of a chunk.
const WRITE_BYTES: usize = 256 << 10;

/// A leaf column of the current row group.
enum Encoder {
    /// With its null count, if it is text or bytes.
    Baseline(Box<ArrowColumnWriter>, Option<u64>),
    Quick(Box<Chunk>),
}

/// One Parquet file in the making. Only the current row group is in memory, encoded.
pub(crate) struct ParquetFile {
    schema: SchemaRef,
    file: SerializedFileWriter<BufWriter<Box<dyn NewFile>>>,
    factory: ArrowRowGroupWriterFactory,
    pages: Pages,
    quick: Vec<Option<Quick>>,
    leaves: Vec<Encoder>,
    group_rows: usize,
    rows: u64,
}

impl ParquetFile {
    pub(crate) fn new(
        to: Box<dyn NewFile>,
        schema: SchemaRef,
        sample: &[ArrayRef],
    ) -> Result<Self> {
        let layout = parquet_layout(&schema)?;
        let (properties, quick) = encoding::choose(&schema, &layout, sample)?;
        let to = BufWriter::with_capacity(WRITE_BYTES, to);
        let pages = Pages::default();
        let options = ArrowWriterOptions::new()
            .with_properties(properties)
            .with_parquet_schema(layout)
            .with_page_store_factory(Arc::new(pages.clone()));
        let (file, factory) = ArrowWriter::try_new_with_options(to, schema.clone(), options)?
            .into_serialized_writer()?;
        Ok(Self { schema, file, factory, pages, quick, leaves: Vec::new(), group_rows: 0, rows: 0 })
    }

    pub(crate) fn rows(&self) -> u64 {
        self.rows
    }

    /// Adds rows, and gives the size of the finished row groups.
    pub(crate) fn write(&mut self, columns: &[ArrayRef]) -> Result<usize> {
        if self.leaves.is_empty() {
            let writers =
                self.factory.create_column_writers(self.file.flushed_row_groups().len())?;
            let all = writers.into_iter().zip(&self.quick).zip(self.file.schema_descr().columns());
            self.leaves.extend(all.map(|((writer, quick), leaf)| match quick {
                Some(method) => Encoder::Quick(Chunk::new(leaf.clone(), *method).into()),
                None => Encoder::Baseline(writer.into(), None),
            }));
        }
        let (layout, mut bytes, mut overfull) = (self.file.schema_descr(), 0, Vec::new());
        let mut first = 0;
        for (root, (field, column)) in self.schema.fields().iter().zip(columns).enumerate() {
            let is_own = |leaf: &usize| layout.get_column_root_idx(*leaf) == root;
            let own = first..first + (first..self.leaves.len()).take_while(is_own).count();
            first = own.end;
            let (mut for_chunks, mut for_baseline) = (None, None);
            for (nth, leaf) in own.enumerate() {
                match &mut self.leaves[leaf] {
                    Encoder::Quick(chunk) => {
                        chunk.write(
                            &for_chunks.get_or_insert_with(|| Leaf::all_of(field, column))[nth],
                        )?;
                        bytes += chunk.held_bytes();
                        overfull.extend(chunk.is_overfull().then_some(leaf));
                    }
                    Encoder::Baseline(writer, nulls) => {
                        let all = for_baseline
                            .take()
                            .map_or_else(|| compute_leaves(field, column), Ok)?;
                        writer.write(&for_baseline.insert(all)[nth])?;
                        bytes += writer.get_estimated_total_bytes();
                        if matches!(field.data_type(), DataType::Utf8 | DataType::Binary) {
                            *nulls.get_or_insert(0) += column.logical_null_count() as u64;
                        }
                    }
                }
            }
        }
        for &leaf in &overfull {
            // The sample misled. Text fills its dictionary soon, so all text goes back to the
            // baseline together, and only one group is cut short.
            if self.quick[leaf].take() == Some(Quick::Dictionary) {
                self.quick.iter_mut().for_each(|it| *it = it.filter(|it| *it != Quick::Dictionary));
            }
        }
        self.rows += columns[0].len() as u64;
        self.group_rows += columns[0].len();
        let is_full =
            self.group_rows >= GROUP_ROWS || bytes >= encoding::group_bytes(self.leaves.len());
        if is_full || !overfull.is_empty() {
            self.end_group()?;
        }
        Ok(self.file.bytes_written())
    }

    /// The file, still to be synced, and its size.
    pub(crate) fn finish(mut self) -> Result<(Box<dyn NewFile>, u64)> {
        if self.group_rows > 0 {
            self.end_group()?;
        }
        // `into_inner` would finish the file too, but it turns the disk's error into text.
        self.file.finish()?;
        let file = mem::replace(self.file.inner_mut().get_mut(), Box::new(io::sink()));
        Ok((file, self.file.bytes_written() as u64))
    }

    fn end_group(&mut self) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for (at, leaf) in self.leaves.drain(..).enumerate() {
            let (mut chunk, nulls) = match leaf {
                Encoder::Baseline(writer, nulls) => (writer.close()?, nulls),
                Encoder::Quick(chunk) => {
                    chunk.append_to(&mut group, self.group_rows)?;
                    continue;
                }
            };
            // The encoder counts nulls only along with bounds, which for text are slow to find.
            if nulls.is_some() {
                let metadata = &mut chunk.close_mut().metadata;
                let statistics = Statistics::byte_array(None, None, None, nulls, false);
                *metadata = metadata.clone().into_builder().set_statistics(statistics).build()?;
            }
            append_chunk(&mut group, &self.pages.take(at), chunk.close().clone())?;
        }
        self.group_rows = 0;
        group.close().map(drop)
    }
}

impl NewFile for io::Sink {
    fn sync(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}
