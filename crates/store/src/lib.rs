//! Tables as immutable Parquet files, published together by one record in a commit log.
//!
//! A [`Transaction`] writes files and stages tables. Its commit is whole or absent, and durable
//! once acknowledged. A [`Snapshot`] is one version of all tables.
//!
//! ```
//! use arrow::array::record_batch;
//! # use arrow::{array as arrow_array, datatypes as arrow_schema};
//! use tablegate_store::{RunStamp, Store};
//!
//! # let folder = tempfile::tempdir()?;
//! let store = Store::open(folder.path())?;
//! let now = chrono::Utc::now();
//! let transaction = store.begin(RunStamp::at(now, now.date_naive()))?;
//!
//! let batch = record_batch!(("kg", Float64, [0.4, 12.0]))?;
//! let mut writer = transaction.staging().writer("parcels", &batch.schema())?;
//! writer.write(&batch)?;
//! transaction.stage("parcels", &batch.schema(), writer.finish()?)?;
//!
//! assert_eq!(transaction.commit()?.version(), 1);
//! assert_eq!(store.latest()?.table("parcels").map(|table| table.rows()), Some(2));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bounds;
mod checksum;
mod commit;
mod compact;
mod edit;
mod encoding;
mod layout;
mod lease;
mod log;
mod pages;
mod parquet_file;
mod permit;
mod quick;
mod record;
mod remote;
mod restore;
mod runs;
mod schema;
mod snapshot;
mod staging;
mod stamp;
mod storage;
mod store;
mod transaction;
mod vacuum;
mod verify;
mod widen;
mod writer;

pub use record::Operation;
pub use schema::stored_schema;
pub use snapshot::{DataFile, Snapshot, TableVersion};
pub use staging::Staging;
pub use stamp::RunStamp;
pub use store::Store;
pub use transaction::Transaction;
pub use vacuum::{Compacted, Vacuum, Vacuumed};
pub use verify::{Fault, Problem, Verified};
pub use writer::TableWriter;

/// What Tablegate's other crates and its tests need. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::bounds::{Bound, bounds_of, keep_bounds};
    pub use crate::layout::parquet_layout;
    pub use crate::permit::Permit;
    pub use crate::runs::RecentRuns;
    pub use crate::store::{FAILURES, store_on};
    pub use crate::verify::check_file;
    pub use crate::widen::widen;

    pub mod remote {
        pub use crate::remote::*;
    }

    pub mod storage {
        pub use crate::storage::*;
    }
}
