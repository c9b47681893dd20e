//! Records of a few numbers each, dealt into temporary files by the first, so that two tables can
//! be matched in little memory.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use tablegate_core::{Error, Result};
use tablegate_runtime::ScratchFolder;

const BUCKET_BYTES: u64 = 8 << 20;
/// Each is an open file while it is filled.
const MOST_BUCKETS: u64 = 256;

/// Records of one width. The first number of each is a hash.
pub(crate) struct Buckets {
    folder: ScratchFolder,
    files: Vec<BufWriter<File>>,
    width: usize,
}

impl Buckets {
    /// How many buckets suit so many records.
    pub(crate) fn count_for(records: u64, width: usize) -> usize {
        (records * width as u64 * 8).div_ceil(BUCKET_BYTES).clamp(1, MOST_BUCKETS) as usize
    }

    pub(crate) fn new(count: usize, width: usize) -> Result<Self> {
        let mut buckets = Self { folder: ScratchFolder::new()?, files: Vec::new(), width };
        for at in 0..count {
            buckets.files.push(BufWriter::with_capacity(
                1 << 16,
                File::create(buckets.path(at)).map_err(failed)?,
            ));
        }
        Ok(buckets)
    }

    pub(crate) fn push(&mut self, record: &[u64]) -> Result<()> {
        let at = record[0] % self.files.len() as u64;
        record
            .iter()
            .try_for_each(|number| self.files[at as usize].write_all(&number.to_le_bytes()))
            .map_err(failed)
    }

    pub(crate) fn close(mut self) -> Result<Self> {
        self.files.drain(..).try_for_each(|mut file| file.flush()).map_err(failed)?;
        Ok(self)
    }

    /// The numbers of one bucket, a record after another.
    pub(crate) fn read(&self, at: usize) -> Result<Vec<u64>> {
        let bytes = std::fs::read(self.path(at)).map_err(failed)?;
        Ok(bytes.as_chunks().0.iter().map(|number| u64::from_le_bytes(*number)).collect())
    }

    /// The records in those numbers, in order.
    pub(crate) fn sorted<'a>(&self, numbers: &'a [u64]) -> Vec<&'a [u64]> {
        let mut records = Vec::from_iter(numbers.chunks(self.width));
        records.sort_unstable();
        records
    }

    fn path(&self, at: usize) -> PathBuf {
        self.folder.path().join(at.to_string())
    }
}

fn failed(error: std::io::Error) -> Error {
    Error::store(format!("cannot use a temporary file: {error}"))
}
