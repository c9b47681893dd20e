//! A scan of keys by their hashes, which leaves only a few rows to be compared in full.

use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::logical_expr::ScalarUDF;
use datafusion::prelude::DataFrame;
use tablegate_core::Result;
use tablegate_expectations::internal::{KeyHashes, Suspects};
use tablegate_runtime::parallel;
use tablegate_sql::{Session, running_error};

/// The rows whose key may be that of another row.
pub(crate) enum Found {
    None,
    /// So many rows, for which this function of the key's parts is true.
    Some(u64, ScalarUDF),
    /// Many keys repeat, or their hashes do not fit in memory.
    TooMany,
}

/// `keys` has a column for each part of the key.
pub(crate) fn find(session: &Session, keys: DataFrame) -> Result<Found> {
    let (keys, resources) = (session.prepare_here(keys)?, session.resources());
    let (most, seen) = (resources.pool_bytes() / 2 / size_of::<u64>(), AtomicUsize::new(0));
    let hashes = parallel::try_map(keys.partitions(), resources.thread_count(), |at, abandoned| {
        let mut hashes = KeyHashes::default();
        for batch in keys.read(at)? {
            let batch = abandoned.check().and(batch)?;
            if seen.fetch_add(batch.num_rows(), Ordering::Relaxed) > most {
                return Ok(None);
            }
            hashes.add(batch.columns()).map_err(running_error)?;
        }
        Ok(Some(hashes))
    });
    let hashes: Option<_> = hashes?.into_iter().collect();
    Ok(match hashes.and_then(|all| Suspects::among(all, resources.thread_count())) {
        None => Found::TooMany,
        Some(suspects) if suspects.rows() == 0 => Found::None,
        Some(suspects) => {
            let parts = keys.schema().fields().iter().map(|it| it.data_type().clone()).collect();
            Found::Some(suspects.rows(), suspects.into_function(parts))
        }
    })
}
