use std::io::{self, Write};
use std::mem;

use object_store::path::Path as Key;
use object_store::{MultipartUpload, ObjectStoreExt};

use super::client::{Client, Pending};
use crate::storage::NewFile;

const PART_BYTES: usize = 8 << 20;
const EQUAL_PARTS: usize = 9000;

/// The size of the part at an index. Some servers, such as R2, take only parts of one size. An upload
/// has at most 10,000 parts, so they do grow past 70 GiB, where equal ones would soon run out.
fn part_bytes(index: usize) -> usize {
    index.checked_sub(EQUAL_PARTS).map_or(PART_BYTES, |past| PART_BYTES << (1 + past / 125))
}

/// An object that appears whole when it is synced. It holds two parts in memory at most: one that
/// is being sent, and the next.
pub(super) struct Upload {
    client: Client,
    key: Key,
    buffer: Vec<u8>,
    /// `None` while a single request may do.
    multipart: Option<Box<dyn MultipartUpload>>,
    sending: Option<Pending<()>>,
    parts: usize,
    has_failed: bool,
}

impl Upload {
    pub(super) fn new(client: Client, key: Key) -> Self {
        let buffer = Vec::new();
        Self { client, key, buffer, multipart: None, sending: None, parts: 0, has_failed: false }
    }

    fn send_part(&mut self) -> io::Result<()> {
        // No object may appear with a part left out, whatever the caller does after an error.
        if mem::replace(&mut self.has_failed, true) {
            return Err(io::Error::other("an earlier part was not sent"));
        }
        self.sending.take().map_or(Ok(()), Pending::wait)?;
        let multipart = match &mut self.multipart {
            Some(multipart) => multipart,
            None => {
                let key = self.key.clone();
                self.multipart.insert(
                    self.client.call(|store| async move { store.put_multipart(&key).await })?,
                )
            }
        };
        let part = multipart.put_part(mem::take(&mut self.buffer).into());
        self.sending = Some(self.client.start(|_| part));
        (self.parts, self.has_failed) = (self.parts + 1, false);
        Ok(())
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == part_bytes(self.parts) {
            self.send_part()?;
        }
        let length = bytes.len().min(part_bytes(self.parts) - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..length]);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl NewFile for Upload {
    fn sync(mut self: Box<Self>) -> io::Result<()> {
        if self.parts == 0 && !self.has_failed {
            let (key, bytes) = (self.key.clone(), mem::take(&mut self.buffer));
            return self
                .client
                .call(|store| async move { store.put(&key, bytes.into()).await.map(drop) });
        }
        self.send_part()?;
        self.sending.take().map_or(Ok(()), Pending::wait)?;
        let Some(mut multipart) = self.multipart.take() else { return Ok(()) };
        self.client.call(|_| async move {
            let completed = multipart.complete().await.map(drop);
            if completed.is_err() {
                let _ = multipart.abort().await;
            }
            completed
        })
    }
}

/// A server keeps the parts of an unfinished upload until it is told not to.
impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(mut multipart) = self.multipart.take() {
            let _ = self.sending.take().map(Pending::wait);
            let _ = self.client.call(|_| async move { multipart.abort().await });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_equal_for_70_gib_and_can_hold_500() {
        let sizes = (0..10_000).map(part_bytes);
        assert!(sizes.clone().take_while(|size| *size == PART_BYTES).sum::<usize>() >= 70 << 30);
        assert!(sizes.sum::<usize>() >= 500 << 30);
    }
}
