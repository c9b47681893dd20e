//! Exact key counting in memory, within the scan that counts everything else.
//!
//! - `tg_repeats(part...)` counts the rows whose key an earlier row had, with examples.
//! - `tg_key_set(part...)` gathers keys into a value in which they can be looked up.
//! - `tg_lacks(set, part...)` says whether that set lacks a key.
//!
//! A key with a null part is left out. The memory counts against the session's pool; these
//! functions cannot spill, so a suite turns to `GROUP BY` when the pool is too small for them.

mod bitmap;
mod buckets;
mod encoding;
mod gather;
mod repeats;
mod set;
mod suspects;

use datafusion::arrow::datatypes::DataType;
use gather::{Gatherer, Goal};
pub(super) use set::lacks;
pub use suspects::{KeyHashes, Suspects};

use super::Offenders;
use super::aggregate::Aggregate;

pub(super) static REPEATS: Aggregate = Aggregate {
    name: "tg_repeats",
    returns: Offenders::data_type,
    state: gather::STATE,
    accumulator: |types| Ok(Box::new(Gatherer::new(types, Goal::Repeats)?)),
};

pub(super) static KEY_SET: Aggregate = Aggregate {
    name: "tg_key_set",
    returns: set::KeySet::data_type,
    state: gather::STATE,
    accumulator: |types| Ok(Box::new(Gatherer::new(types, Goal::Set)?)),
};

/// Integers are kept as bits while no more than this many values lie between one and the next.
const SPARSEST: u64 = 64;

/// About how many bytes so many keys take, given how far apart integer keys lie.
pub(crate) fn estimate(rows: u64, parts: &[DataType], span: Option<u64>) -> u64 {
    let width = |part: &DataType| part.primitive_width().map_or(24, |width| width as u64 + 1);
    match (parts, span) {
        ([part], Some(span)) if part.is_integer() && span / SPARSEST <= rows => span / 2,
        ([part], _) if part.is_integer() => rows.saturating_mul(8),
        _ => rows.saturating_mul(4 + parts.iter().map(width).sum::<u64>()),
    }
}
