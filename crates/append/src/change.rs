//! What a step does to its tables, decided from the ledger and the change alone, with no files.

use std::collections::{BTreeMap, BTreeSet};

use datafusion::arrow::buffer::BooleanBuffer;

use super::{Consumed, Ledger, Segments, TakenFile};
use crate::StaleGroups;

/// What a table holds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// The rows of its own source, query or function.
    Own,
    /// The rows that a filter removed.
    Quarantine,
    /// The rows that `select` or `enrich` copied.
    Copy,
    Summary,
    BadRecords,
    BadFiles,
}

impl Role {
    /// Whether its rows have the columns of the gated table.
    pub fn has_rows(self) -> bool {
        matches!(self, Self::Own | Self::Quarantine | Self::Copy)
    }
}

/// What a step does to an appended table besides adding rows.
#[derive(Clone, Default)]
pub struct Change {
    /// The step has nothing new.
    pub idle: bool,
    /// The new rows are all the rows, as on a first run or after rows of its input were replaced.
    pub afresh: bool,
    /// The keys of the files whose earlier rows go.
    pub replaced: BTreeSet<String>,
    pub taken: BTreeMap<String, TakenFile>,
    pub consumed: Option<Consumed>,
    /// The groups of an incremental aggregate whose committed rows go.
    pub stale: Option<StaleGroups>,
    pub position: Option<String>,
    /// By table, where its new rows came from, if that is known.
    pub segments: BTreeMap<String, Segments>,
}

/// What becomes of one of a step's tables.
#[derive(Debug, PartialEq)]
pub enum Action {
    /// Its committed version stays.
    Keep,
    /// The new rows are the table, which has no ledger.
    Replace,
    /// The new rows are the table, and its ledger starts over.
    Restart,
    /// The new rows follow the committed rows that stay.
    Append,
}

impl Change {
    /// The change of an incremental query that has read its input as far as `before`, and will now
    /// read it as far as `now`. With it comes the number of the input's rows to leave out.
    pub fn of_incremental(before: Option<&Consumed>, now: Consumed) -> (Self, u64) {
        let before = before.filter(|it| it.is_continued_by(&now));
        let (idle, afresh) = (before == Some(&now), before.is_none());
        let seen = before.map_or(0, |it| it.rows);
        (Self { idle, afresh, consumed: Some(now), ..Self::default() }, seen)
    }

    /// Notes that `table` gains so many rows from an input file, or from none.
    pub fn add(&mut self, table: &str, file: Option<&str>, rows: u64) {
        self.segments.entry(table.to_owned()).or_default().push(file, rows);
    }

    /// `is_as_committed` says that the store has the table, with the columns that the step gives it.
    pub fn action(&self, role: Role, appends: bool, is_as_committed: bool) -> Action {
        // The list of bad files is of those that are bad now, so an idle run writes it too.
        let is_rewritten = role == Role::BadFiles || self.afresh && appends;
        match appends {
            _ if self.idle && is_as_committed && !is_rewritten => Action::Keep,
            false => Action::Replace,
            // An appended summary is a history of runs, which outlives the rows that they judged.
            true if self.afresh && role != Role::Summary => Action::Restart,
            true => Action::Append,
        }
    }

    /// A bit for each committed row: whether the file that it came from stays.
    pub fn spares(&self, segments: &Segments) -> BooleanBuffer {
        segments.mask(|file| file.is_none_or(|file| !self.replaced.contains(file)))
    }

    /// Moves the ledger of the step's own table past the input that this change takes.
    pub fn advance(&self, ledger: &mut Ledger) {
        ledger.files.retain(|file, _| !self.replaced.contains(file));
        ledger.files.extend(self.taken.clone());
        ledger.consumed.clone_from(&self.consumed);
        ledger.position = self.position.clone().or(ledger.position.take());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(fingerprint: &str) -> TakenFile {
        TakenFile {
            fingerprint: fingerprint.into(),
            folder: None,
            name: None,
            rows: None,
            stamp: None,
        }
    }

    #[test]
    fn an_idle_step_keeps_only_what_the_store_has_in_the_same_shape() {
        let idle = Change { idle: true, ..Change::default() };
        assert_eq!(idle.action(Role::Own, true, true), Action::Keep);
        assert_eq!(idle.action(Role::Summary, false, true), Action::Keep);
        assert_eq!(idle.action(Role::Quarantine, true, false), Action::Append);
        assert_eq!(idle.action(Role::BadFiles, false, true), Action::Replace);
    }

    #[test]
    fn a_fresh_start_drops_all_rows_but_the_history_of_runs() {
        let afresh = Change { afresh: true, ..Change::default() };
        let actions =
            [Role::Own, Role::Quarantine, Role::Summary].map(|it| afresh.action(it, true, true));
        assert_eq!(actions, [Action::Restart, Action::Restart, Action::Append]);
    }

    #[test]
    fn a_corrected_file_takes_the_place_of_its_own_rows_and_entry() {
        let mut ledger = Ledger { position: Some("7".into()), ..Ledger::default() };
        for (name, rows) in [(Some("a"), 2), (None, 1), (Some("b"), 1)] {
            ledger.segments.push(name, rows);
            ledger.files.extend(name.map(|name| (name.to_owned(), file("old"))));
        }
        let (replaced, taken) = (["a".into()].into(), [("a".into(), file("new"))].into());
        let change = Change { replaced, taken, ..Change::default() };
        assert_eq!(Vec::from_iter(&change.spares(&ledger.segments)), [false, false, true, true]);
        change.advance(&mut ledger);
        assert_eq!(ledger.files, [("a".into(), file("new")), ("b".into(), file("old"))].into());
        assert_eq!(ledger.position.as_deref(), Some("7"));
    }

    #[test]
    fn an_incremental_query_goes_on_only_within_one_epoch_of_its_input() {
        let at = |epoch: &str, rows| Consumed {
            table: "t".into(),
            epoch: epoch.into(),
            rows,
            definition: None,
        };
        let from = |before: Option<Consumed>| {
            let (change, seen) = Change::of_incremental(before.as_ref(), at("e", 5));
            (change.idle, change.afresh, seen)
        };
        assert_eq!(from(Some(at("e", 3))), (false, false, 3));
        assert_eq!(from(Some(at("e", 5))), (true, false, 5));
        for before in [None, Some(at("earlier", 3)), Some(at("e", 9))] {
            assert_eq!(from(before), (false, true, 0));
        }
    }
}
