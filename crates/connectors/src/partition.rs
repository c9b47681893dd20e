//! One partition of a scan, as a value that another process can read.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer, ser};
use tablegate_core::Result;
use tablegate_store::internal::remote;

use crate::extras::Extras;
use crate::file::InputFile;
use crate::scan::{Scan, ScanOptions};
use crate::table::Body;
use crate::text_column::with_readings;

/// A table whose partitions can be read apart from it.
pub trait Partitioned {
    /// The partitions of a scan, each of which stands alone.
    fn split(&self, options: &ScanOptions) -> Result<Vec<ScanPartition>>;

    /// Whether its rows are read from its files in place, as a workbook's are not.
    fn is_portable(&self) -> bool;
}

/// Some rows of a table, with all that was learnt of their files. Only the version that serialised
/// it can read it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ScanPartition {
    pub(crate) body: Body,
    pub(crate) extras: Arc<Extras>,
    pub(crate) options: ScanOptions,
}

impl ScanPartition {
    /// Its rows, as a scan of one partition. The fields of a batch tell the notation of its own file.
    pub fn scan(&self) -> Result<Scan> {
        let body = self.body.clone();
        let scan = self.extras.scan(body.schema(), &self.options, |options| body.scan(options))?;
        let schema = scan.schema();
        Ok(scan.map(schema, move |file, batch| with_readings(batch, &body.readings_in(file))))
    }

    /// The same rows in another shape. It has `_line` only if it was split with that column.
    #[must_use]
    pub fn read_as(self, options: ScanOptions) -> Self {
        Self { options, ..self }
    }

    /// As [`Partitioned::is_portable`].
    pub fn is_portable(&self) -> bool {
        self.body.is_portable()
    }

    /// Fails unless this machine finds the files that the table was opened on.
    pub fn reach(&self) -> Result<()> {
        self.body.inputs().into_iter().try_for_each(InputFile::reach)
    }
}

/// From the first of these files, which are in order, to the last.
pub(crate) fn span(mut files: impl Iterator<Item = usize>) -> Range<usize> {
    files.next().map_or(0..0, |first| first..files.last().unwrap_or(first) + 1)
}

/// Another process has another working folder.
pub(crate) fn absolute<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    if remote::is_url(path) {
        return path.serialize(serializer);
    }
    std::path::absolute(path).map_err(ser::Error::custom)?.serialize(serializer)
}

pub(crate) mod encoding {
    use encoding_rs::Encoding;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    type Named = Option<&'static Encoding>;

    pub(crate) fn serialize<S: Serializer>(named: &Named, to: S) -> Result<S::Ok, S::Error> {
        named.map(Encoding::name).serialize(to)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Named, D::Error> {
        Ok(Option::<String>::deserialize(from)?.and_then(|it| Encoding::for_label(it.as_bytes())))
    }
}
