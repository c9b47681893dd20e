//! Exact readers and atomic writers of files. Everything here is synchronous.
//!
//! A [`FileSource`] says where a table's files are, and opens as a [`FileTable`], which knows
//! their schema. A [`Scan`] of it is a list of partitions for threads to read. A [`FileSink`]
//! writes a file.
//!
//! The types of a large CSV file are first taken from a sample, so that the usual file is read only
//! once. If a scan of a table that is not [settled](FileTable::is_settled) fails,
//! [settle](FileTable::settle) it and start over.

mod address;
mod bad;
mod census;
mod columns;
mod csv;
mod decode;
mod detect;
mod extras;
mod file;
mod format;
mod infer;
mod ipc;
mod json;
mod memory;
mod on_bad;
mod panics;
mod parquet;
mod partition;
mod paths;
mod ranges;
mod remote;
mod scan;
mod settings;
mod sink;
mod source;
mod spelling;
mod stdin;
mod system;
mod table;
mod text;
mod text_column;
mod typed;
mod types;
mod values;
mod xlsx;

pub use address::Address;
pub use file::SourceFile;
pub use format::Format;
pub use scan::{Scan, ScanOptions};
pub use settings::OnChangedFile;
pub use sink::FileSink;
pub use source::FileSource;
pub use system::{
    Batches, DeltaSink, DeltaSource, Position, PostgresSink, PostgresSource, SystemSink,
    SystemSource, SystemTable,
};
pub use table::{ColumnStatistics, FileTable, Statistics};
pub use types::parse_type;

pub use self::csv::write_csv;

/// What Tablegate's other crates need. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::memory::memory_table;
    pub use crate::partition::{Partitioned, ScanPartition};
    pub use crate::scan::within_memory;
    pub use crate::source::{SourceHints, with_null_values_of};
    pub use crate::table::{open_parquet, with_origin};
}
