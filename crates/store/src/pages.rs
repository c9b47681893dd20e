//! Gives each page of a column chunk the checksum that Parquet has room for.
//!
//! The Parquet crate checks that field and cannot write it. So the pages that it encodes are
//! collected here, and each header gets the field before the chunk goes to the file.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parking_lot::Mutex;
use parquet::column::page_store::{PageKey, PageStore, PageStoreArgs, PageStoreFactory};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};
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
    let (mut checked, mut data_start) = (Blobs::default(), 0);
    for (at, [header, body]) in dictionary.iter().chain(&data).enumerate() {
        let mut with_checksum = Vec::new();
        write_header(&mut with_checksum, header, crc32(body)).ok_or_else(unexpected)?;
        checked.0.extend([with_checksum.into(), body.clone()]);
        if at < dictionary.len() {
            data_start = checked.len();
        }
    }
    let size = checked.len();
    let uncompressed = close.metadata.uncompressed_size() + size as i64 - unchecked as i64;
    close.bytes_written = size;
    close.metadata = (close.metadata.into_builder())
        .set_dictionary_page_offset((!dictionary.is_empty()).then_some(0))
        .set_data_page_offset(data_start as i64)
        .set_total_compressed_size(size as i64)
        .set_total_uncompressed_size(uncompressed)
        .build()?;
    group.append_column(&checked, close)
}

/// A chunk that is read from its start, without being joined in memory first.
#[derive(Clone, Default)]
struct Blobs(VecDeque<Bytes>);

impl Length for Blobs {
    fn len(&self) -> u64 {
        self.0.iter().map(|blob| blob.len() as u64).sum()
    }
}

impl ChunkReader for Blobs {
    type T = Self;

    fn get_read(&self, start: u64) -> Result<Self> {
        let mut rest = self.clone();
        io::copy(&mut rest.by_ref().take(start), &mut io::sink())?;
        Ok(rest)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        let mut bytes = vec![0; length];
        self.get_read(start)?.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

impl Read for Blobs {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.0.pop_front_if(|blob| blob.is_empty()).is_some() {}
        self.0.front_mut().map_or(Ok(0), |blob| blob.reader().read(into))
    }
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
