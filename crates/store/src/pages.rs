//! Gives each page of a column chunk the checksum that Parquet has room for.
//!
//! The Parquet crate checks that field and cannot write it. So the pages that it encodes are
//! collected here, and each header gets the field before the chunk goes to the file.

use std::io::Write;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use parquet::column::page_store::{PageKey, PageStore, PageStoreArgs, PageStoreFactory};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use parquet::file::writer::SerializedRowGroupWriter;

use crate::checksum::crc32;

/// In Thrift's compact protocol, the start of a 32-bit field whose id is one above the last.
const NEXT_I32: u8 = 0x15;
/// How the header of a dictionary page starts.
const DICTIONARY: [u8; 2] = [NEXT_I32, 4];

/// The headers and the bodies, in turn, of the pages of each leaf column in the open row group.
#[derive(Debug, Clone, Default)]
pub(crate) struct Pages(Arc<Mutex<Vec<Vec<Bytes>>>>);

impl Pages {
    pub(crate) fn take(&self, leaf: usize) -> Vec<Bytes> {
        self.0.lock().get_mut(leaf).map(std::mem::take).unwrap_or_default()
    }
}

impl PageStoreFactory for Pages {
    fn create(&self, args: &PageStoreArgs<'_>) -> Result<Box<dyn PageStore>> {
        let (leaf, mut all) = (args.column_index(), self.0.lock());
        let count = all.len().max(leaf + 1);
        all.resize(count, Vec::new());
        Ok(Box::new(OfLeaf { pages: self.clone(), leaf }))
    }
}

struct OfLeaf {
    pages: Pages,
    leaf: usize,
}

impl PageStore for OfLeaf {
    fn put(&mut self, value: Bytes) -> Result<PageKey> {
        let own = &mut self.pages.0.lock()[self.leaf];
        own.push(value);
        Ok(PageKey::new(own.len() as u64))
    }

    fn take(&mut self, _: PageKey) -> Result<Bytes> {
        Err(ParquetError::General("pages are written with their checksums".into()))
    }
}

/// Adds a chunk to a row group. `blobs` are each page's header and then its body, and `close`
/// describes the chunk as it would be with no checksums.
pub(crate) fn append_chunk<W: Write + Send>(
    group: &mut SerializedRowGroupWriter<'_, W>,
    blobs: &[Bytes],
    mut close: ColumnCloseResult,
) -> Result<()> {
    let unexpected = || ParquetError::General("the encoder gave a page of an unknown form".into());
    let unchecked: usize = blobs.iter().map(Bytes::len).sum();
    let (pages, []) = blobs.as_chunks::<2>() else { return Err(unexpected()) };
    if unchecked as i64 != close.metadata.compressed_size() {
        return Err(unexpected());
    }
    let (dictionary, data): (Vec<_>, Vec<_>) =
        pages.iter().partition(|[header, _]| header.starts_with(&DICTIONARY));
    let (mut bytes, mut data_start) = (Vec::with_capacity(unchecked + 6 * pages.len()), 0);
    for (at, [header, body]) in dictionary.iter().chain(&data).enumerate() {
        write_header(&mut bytes, header, crc32(body)).ok_or_else(unexpected)?;
        bytes.extend_from_slice(body);
        if at < dictionary.len() {
            data_start = bytes.len();
        }
    }
    let uncompressed = close.metadata.uncompressed_size() + (bytes.len() - unchecked) as i64;
    close.bytes_written = bytes.len() as u64;
    close.metadata = (close.metadata.into_builder())
        .set_dictionary_page_offset((!dictionary.is_empty()).then_some(0))
        .set_data_page_offset(data_start as i64)
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size(uncompressed)
        .build()?;
    group.append_column(&Bytes::from(bytes), close)
}

/// Writes a page header with `crc` as its fourth field, after the page's type and its two sizes.
fn write_header(out: &mut Vec<u8>, header: &[u8], crc: u32) -> Option<()> {
    let mut rest = header;
    for _ in 0..3 {
        let value = rest.strip_prefix(&[NEXT_I32])?;
        rest = &value[value.iter().position(|byte| byte & 0x80 == 0)? + 1..];
    }
    out.extend_from_slice(&header[..header.len() - rest.len()]);
    out.push(NEXT_I32);
    let mut zigzag = (crc << 1) ^ (crc.cast_signed() >> 31).cast_unsigned();
    while zigzag >= 0x80 {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
    // The upper half of a field's first byte is how far its id is above the last, which is now 4.
    let (first, rest) = rest.split_first().filter(|(first, _)| **first >= 0x20)?;
    out.push(first - 0x10);
    out.extend_from_slice(rest);
    Some(())
}
