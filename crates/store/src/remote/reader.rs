use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use bytes::{Buf, Bytes};

use super::{Bucket, Object};

/// Each request takes twice the last, so that a header costs little and a whole file few requests.
const FIRST_BYTES: u64 = 128 << 10;
const MOST_BYTES: u64 = 8 << 20;

/// Reads an object by ranges, and fails if it is replaced meanwhile.
pub struct ObjectReader {
    bucket: Arc<dyn Bucket>,
    object: Object,
    position: u64,
    /// The bytes from `position` on that are here already.
    ahead: Bytes,
    step: u64,
}

impl ObjectReader {
    /// A reader at the object's start.
    pub fn new(bucket: Arc<dyn Bucket>, object: Object) -> Self {
        Self { bucket, object, position: 0, ahead: Bytes::new(), step: FIRST_BYTES }
    }
}

impl Read for ObjectReader {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.ahead.is_empty() && !into.is_empty() && self.position < self.object.bytes {
            let end = self.object.bytes.min(self.position + self.step);
            self.ahead = self.bucket.range(&self.object, self.position..end)?;
            self.step = MOST_BYTES.min(self.step * 2);
        }
        let length = into.len().min(self.ahead.len());
        self.ahead.copy_to_slice(&mut into[..length]);
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for ObjectReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.object.bytes.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        let position = position.ok_or(io::ErrorKind::InvalidInput)?;
        match position.checked_sub(self.position) {
            Some(skip) if skip <= self.ahead.len() as u64 => self.ahead.advance(skip as usize),
            _ => self.ahead = Bytes::new(),
        }
        self.position = position;
        Ok(position)
    }
}
