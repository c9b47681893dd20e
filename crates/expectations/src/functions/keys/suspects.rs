//! Narrows the search for repeated keys to the rows whose key shares its hash with another row's.
//!
//! A hash takes eight bytes whatever the key is. It never decides that two keys are equal.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility, create_udf};
use foldhash::HashSet;
use tablegate_runtime::parallel;

use super::buckets::{BUCKETS, Buckets, integers};
use super::encoding::nulls;
use super::repeats::{KEYS_PER_THREAD, Sieve};

/// If more than one key in so many is a repeat, too many rows would be left to examine.
const RAREST_GAIN: usize = 8;

/// The hashes of the keys of some rows. A key with a null part is left out.
#[derive(Debug, Default)]
pub struct KeyHashes {
    buckets: Buckets,
    keys: usize,
}

fn hashes(parts: &[ArrayRef]) -> Result<Vec<u64>> {
    let mut hashes = vec![0; parts.first().map_or(0, |part| part.len())];
    create_hashes(parts, &RandomState::with_seed(0), &mut hashes)?;
    Ok(hashes)
}

impl KeyHashes {
    /// Takes in a key for each row of these columns.
    pub fn add(&mut self, parts: &[ArrayRef]) -> Result<()> {
        let (hashes, nulls) = (hashes(parts)?, nulls(parts));
        self.keys += hashes.len();
        for (row, hash) in hashes.into_iter().enumerate() {
            if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                self.buckets.push_integer(hash);
            }
        }
        Ok(())
    }
}

/// The hashes that more than one row has.
#[derive(Debug)]
pub struct Suspects {
    hashes: HashSet<u64>,
    rows: usize,
}

impl Suspects {
    /// Those of all the rows together, unless they are too many to be of use.
    pub fn among(all: Vec<KeyHashes>, threads: usize) -> Option<Self> {
        let keys: usize = all.iter().map(|it| it.keys).sum();
        let mut buckets = vec![Vec::new(); BUCKETS];
        for mut own in all {
            buckets.iter_mut().zip(own.buckets.drain()).for_each(|(all, own)| all.extend(own));
        }
        let repeats = parallel::map(buckets, threads.min(keys / KEYS_PER_THREAD), |chunks| {
            let mut repeats = Vec::new();
            Sieve::new(keys / BUCKETS).distinct(|| integers(&chunks), |hash| repeats.push(hash));
            repeats
        });
        let count: usize = repeats.iter().map(Vec::len).sum();
        (count <= keys / RAREST_GAIN).then(|| {
            let hashes: HashSet<_> = repeats.into_iter().flatten().collect();
            Self { rows: count + hashes.len(), hashes }
        })
    }

    /// How many rows have such a hash. With none, it is certain that no key repeats.
    pub fn rows(&self) -> u64 {
        self.rows as u64
    }

    /// `tg_is_suspect(part...)`, for keys whose parts have the types of those that were hashed.
    /// It is null where a part is.
    pub fn into_function(self, parts: Vec<DataType>) -> ScalarUDF {
        let is_suspect = move |parts: &[ColumnarValue]| {
            let parts = ColumnarValue::values_to_arrays(parts)?;
            let hashes = hashes(&parts)?;
            let found =
                BooleanBuffer::collect_bool(hashes.len(), |at| self.hashes.contains(&hashes[at]));
            Ok(ColumnarValue::Array(Arc::new(BooleanArray::new(found, nulls(&parts)))))
        };
        // As a volatile function, it is not moved below the casts that give the parts their types.
        let volatile = Volatility::Volatile;
        create_udf("tg_is_suspect", parts, DataType::Boolean, volatile, Arc::new(is_suspect))
    }
}
