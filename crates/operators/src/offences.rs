//! Which rows broke which rule, once it is known that a table has failed.

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use tablegate_core::Result;

use crate::criteria::Question;
use crate::{Criteria, Gate, Gated};

/// Something that stops a table.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    /// The Fail operator at this position among the selections.
    Selection(usize),
    /// The verdict at this position, under `on_wrong_value: fail`.
    WrongValues(usize),
}

/// The rows of a batch that one rule helped to stop.
#[derive(Debug)]
pub struct Offence {
    /// The verdict's name without its prefix.
    pub check: String,
    /// The failure that it is part of, unless only one file failed.
    pub failure: Option<usize>,
    /// A bit for each row.
    pub rows: BooleanBuffer,
}

/// Whether some rows stopped the table, or would have in a file by itself.
pub fn has_offences(gated: &Gated) -> bool {
    !gated.causes.is_empty()
}

/// The offences in one batch of a table that ended as `gated`.
pub fn offences(gate: &Gate, gated: &Gated, batch: &RecordBatch) -> Result<Vec<Offence>> {
    let marked = gate.mark(batch, &mut gate.empty_tally())?;
    let mut found = Vec::new();
    for &(cause, failure) in &gated.causes {
        let offence = |at: usize, rows| Offence {
            check: gate.verdicts[at].bare_name().to_owned(),
            failure,
            rows,
        };
        match cause {
            Cause::WrongValues(at) => found
                .extend(marked.verdicts[at].wrong_values().map(|rows| offence(at, rows.clone()))),
            Cause::Selection(at) => {
                let (selection, selected) = (&gate.selections[at], &marked.selected[at]);
                let blamed =
                    |&at: &usize| match (&selection.criteria, selection.criteria.question()) {
                        (Criteria::AnyFailed(_), Question::AllOk { none_is_ok, nan_is_ok }) => {
                            offence(at, !&marked.verdicts[at].ok(none_is_ok, nan_is_ok))
                        }
                        _ => offence(at, selected.clone()),
                    };
                found.extend(selection.verdicts.iter().map(blamed));
            }
        }
    }
    found.retain(|offence| offence.rows.count_set_bits() > 0);
    Ok(found)
}
