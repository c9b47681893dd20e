//! Tells which files can be refused in one pass, when `is_unique` ties their verdicts together.

use std::collections::BTreeSet;

use tablegate_core::{Error, Result};
use tablegate_gating::{Gating, Part};
use tablegate_sql::{Batches, or_error};

use super::merge;
use crate::plan::BoundTable;

/// The files of one pass that were refused, or that failed and may pass once those are gone.
#[derive(Default)]
pub(super) struct Refusals {
    pub(super) first: Option<Error>,
    files: BTreeSet<usize>,
    /// A file that was to replace committed rows was refused, so no later verdict can be trusted.
    has_kept_rows: bool,
    /// For each file, the earlier ones that are the first to have one of its keys.
    holders: Option<Vec<BTreeSet<usize>>>,
}

impl Refusals {
    pub(super) fn add(&mut self, file: usize, replaces: bool, error: &Error) {
        self.first.get_or_insert_with(|| error.clone());
        self.files.insert(file);
        self.has_kept_rows |= replaces;
    }

    /// Whether a file may have failed only because it repeats keys of one that will not be taken.
    pub(super) fn may_have_misled(
        &mut self,
        file: usize,
        gating: &Gating<'_>,
        parts: &[Part],
        bound: &BoundTable,
    ) -> Result<bool> {
        if self.files.is_empty() {
            return Ok(false);
        }
        let holders = match &self.holders {
            Some(holders) => holders,
            None => self.holders.insert(first_holders(gating, parts, bound)?),
        };
        let is_misled =
            self.has_kept_rows || holders.get(file).is_none_or(|own| !own.is_disjoint(&self.files));
        self.files.extend(is_misled.then_some(file));
        Ok(is_misled)
    }
}

/// It is empty if that cannot be told, as when a key is inside a column.
fn first_holders(
    gating: &Gating<'_>,
    parts: &[Part],
    bound: &BoundTable,
) -> Result<Vec<BTreeSet<usize>>> {
    let (mut all, resources) = (vec![BTreeSet::new(); parts.len()], gating.workers.resources());
    for key in bound.gate.keys().filter(|key| key.target.is_none()) {
        let Some(keys) = key.row_keys() else { return Ok(Vec::new()) };
        // The keys of a file that cannot be read had no say in the pass.
        let of_part = |part: &Part| or_error(merge::keys_in(&part.file, &keys, bound, resources));
        let is_readable = |part: &Part| of_part(part).all(|batch| batch.is_ok());
        let readable = Vec::from_iter(parts.iter().map(|part| is_readable(part).then_some(part)));
        let each = || {
            readable
                .iter()
                .map(|part| -> Batches { Box::new(part.map(of_part).into_iter().flatten()) })
        };
        let new = Box::new(Vec::from_iter(each()).into_iter().flatten());
        let committed =
            gating.committed_keys.map(|it| keys.shared(it, new, resources)).transpose()?;
        let holders = keys.first_holders(committed.flatten().unwrap_or_default(), each())?;
        all.iter_mut().zip(holders).for_each(|(all, own)| all.extend(own));
    }
    Ok(all)
}
