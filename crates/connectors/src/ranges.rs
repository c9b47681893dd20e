//! A Parquet file as its decoder reads it: a page at a time, in turn from each column. Each column
//! has a window on the file, which one request or one system call fills with many small pages.

use std::fs::File;
use std::io::{self, Read, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parking_lot::Mutex;
use parquet::errors::Result;
use parquet::file::reader::{ChunkReader, Length};
use tablegate_store::internal::remote::{Bucket, Object};

use crate::file::Content;

/// The memory that one reader's windows share in a bucket, and the limits on each.
const ALL_BYTES: u64 = 32 << 20;
const WINDOW_BYTES: Range<u64> = 64 << 10..8 << 20;
/// On a disk, only chunks that are this small together are read whole. A larger one is read a page
/// at a time, so that the page is still in the cache when it is decoded.
const LOCAL_WHOLE_BYTES: u64 = 64 << 10;
const LOCAL_STEP_BYTES: u64 = 1 << 10;

pub(crate) enum Place {
    Local(Mutex<File>),
    Piped(Mutex<Box<dyn Content>>),
    Remote(Arc<dyn Bucket>, Object),
}

impl Place {
    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        match self {
            Self::Local(file) => read_range(&mut *file.lock(), range),
            Self::Piped(copy) => read_range(&mut *copy.lock(), range),
            Self::Remote(bucket, object) => bucket.range(object, range),
        }
    }
}

fn read_range(file: &mut impl Content, range: Range<u64>) -> io::Result<Bytes> {
    let length = range.end - range.start;
    let mut bytes = Vec::with_capacity(length as usize);
    file.seek(SeekFrom::Start(range.start))?;
    // `read_exact` would need the memory to be zeroed first.
    if file.take(length).read_to_end(&mut bytes)? as u64 != length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(bytes.into())
}

#[derive(Clone)]
pub(crate) struct Ranges(Arc<Shared>);

impl Length for Ranges {
    fn len(&self) -> u64 {
        self.0.size
    }
}

impl ChunkReader for Ranges {
    type T = Reader;

    fn get_read(&self, start: u64) -> Result<Reader> {
        Ok(Reader { ranges: self.clone(), position: start, ahead: Bytes::new() })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        Ok(self.at_least(start, length as u64)?.slice(..length))
    }
}

struct Shared {
    place: Place,
    size: u64,
    /// A stretch of at most this size is read whole, and a longer one at least `step` at a time.
    whole: u64,
    step: u64,
    windows: Vec<Window>,
}

/// A stretch of the file, with the offset and the bytes that were last fetched from it.
type Window = (Range<u64>, Mutex<(u64, Bytes)>);

impl Ranges {
    /// For reading these stretches. With none, it is for the footer.
    pub(crate) fn new(place: Place, size: u64, mut wanted: Vec<Range<u64>>) -> Self {
        if wanted.is_empty() {
            wanted.push(size.saturating_sub(WINDOW_BYTES.start)..size);
        }
        wanted.sort_by_key(|stretch| stretch.start);
        let share = (ALL_BYTES / wanted.len() as u64).clamp(WINDOW_BYTES.start, WINDOW_BYTES.end);
        let (whole, step) = match place {
            Place::Local(_) | Place::Piped(_) => (LOCAL_WHOLE_BYTES, LOCAL_STEP_BYTES),
            Place::Remote(..) => (share, share),
        };
        // Small neighbours share a request.
        wanted.dedup_by(|next, joined| {
            let joins = next.start == joined.end && next.end - joined.start <= whole;
            joined.end = if joins { next.end } else { joined.end };
            joins
        });
        let windows = wanted.into_iter().map(|stretch| (stretch, Mutex::default())).collect();
        Self(Arc::new(Shared { place, size, whole, step, windows }))
    }

    /// At least `length` bytes from `start` on.
    fn at_least(&self, start: u64, length: u64) -> io::Result<Bytes> {
        let Shared { place, size, whole, step, windows } = &*self.0;
        let end = start.checked_add(length).filter(|end| end <= size);
        let end = end.ok_or(io::ErrorKind::UnexpectedEof)?;
        if length == 0 {
            return Ok(Bytes::new());
        }
        let window = windows.get(windows.partition_point(|(stretch, _)| stretch.end <= start));
        let Some((stretch, held)) = window.filter(|(stretch, _)| stretch.contains(&start)) else {
            return place.read(start..end);
        };
        let (offset, bytes) = &mut *held.lock();
        if start < *offset || end > *offset + bytes.len() as u64 {
            let is_whole = stretch.end - stretch.start <= *whole;
            let (from, ahead) = if is_whole { (stretch.start, whole) } else { (start, step) };
            let to = stretch.end.min(from + ahead).min(*size).max(end);
            (*offset, *bytes) = (from, place.read(from..to)?);
        }
        Ok(bytes.slice((start - *offset) as usize..))
    }
}

pub(crate) struct Reader {
    ranges: Ranges,
    /// Where `ahead` ends.
    position: u64,
    ahead: Bytes,
}

impl Read for Reader {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.ahead.is_empty() && self.position < self.ranges.0.size {
            self.ahead = self.ranges.at_least(self.position, 1)?;
            self.position += self.ahead.len() as u64;
        }
        (&mut self.ahead).reader().read(into)
    }
}
