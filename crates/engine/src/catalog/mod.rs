//! Flags and lineage: as a commit stores them, and as one graph.

mod changes;
mod graph;
mod mask;
mod record;
mod tombstone;

pub(crate) use changes::{RuleHashes, lost_columns, schema_changes};
pub(crate) use graph::resolve;
pub(crate) use mask::{Mask, with_strangers_tagged};
pub(crate) use record::{ColumnRecord, ExtractorRecord, Record, Records};
pub(crate) use tablegate_append::metadata::{all_stored, store, stored};
pub(crate) use tombstone::{Tombstone, Tombstones};
