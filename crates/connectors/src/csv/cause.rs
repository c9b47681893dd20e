//! Finds the cell that made a column text. It is a pass of its own, since few runs ask.

use super::records::Records;
use super::{CsvTable, Layout};
use crate::infer::{Evidence, FAMILIES};
use crate::scan::default_batch_rows;
use crate::spelling::Spelling;
use crate::text::END;

/// This many of a column's first values decide what it was meant to be.
const VOTERS: usize = 200;

#[derive(Debug, Clone)]
pub(super) struct TextCause {
    file: usize,
    offset: u64,
    cell: String,
    /// What the other cells are.
    others: &'static str,
}

impl TextCause {
    pub(super) fn describe(&self, layout: &Layout) -> Option<String> {
        let place = layout.files[self.file].text.place(self.offset).ok()?;
        Some(format!("{place} has {} among {}", self.cell, self.others))
    }
}

/// The case for a column being of one family of types.
#[derive(Clone)]
struct Case {
    votes: usize,
    evidence: Evidence,
    /// The first cell that ruled the family out.
    cause: Option<TextCause>,
}

struct Inquiry {
    column: usize,
    voters: usize,
    cases: [Case; FAMILIES.len()],
}

impl Inquiry {
    fn new(column: usize) -> Self {
        let cases = FAMILIES.map(|_| Case { votes: 0, evidence: Evidence::NONE, cause: None });
        Self { column, voters: 0, cases }
    }

    fn add(&mut self, cell: &[u8], spelling: &Spelling, file: usize, offset: u64) {
        let mut alone = Evidence::NONE;
        alone.add(&spelling.plain(cell));
        // A marker stands in for a value of any type, so it has no vote.
        let votes = self.voters < VOTERS && !alone.is_in_doubt();
        self.voters += usize::from(votes);
        for (case, (family, others)) in self.cases.iter_mut().zip(FAMILIES) {
            case.votes += usize::from(votes && alone.allows(family));
            case.evidence.merge(&alone);
            if case.cause.is_none() && !case.evidence.allows(family) {
                let cell = crate::bad::quoted(&String::from_utf8_lossy(cell));
                case.cause = Some(TextCause { file, offset, cell, others });
            }
        }
    }

    /// The family of at least half of the values.
    fn leader(&self) -> Option<&Case> {
        self.cases.iter().find(|case| case.votes > 0 && case.votes * 2 >= self.voters)
    }
}

impl CsvTable {
    /// The cause for each column. A file that can no longer be read ends the search.
    pub(super) fn find_causes(&self) -> Vec<Option<TextCause>> {
        let layout = &self.layout;
        let width = layout.names.len();
        let mut causes = vec![None; width];
        let mut open: Vec<_> =
            (0..width).filter(|&column| self.is_inferred_text(column)).map(Inquiry::new).collect();
        let mut bytes_before = 0;
        for (index, file) in layout.files.iter().enumerate() {
            let Ok(mut records) = file.records(file.body..END).map(Records::lenient) else { break };
            while let Ok(Some(_)) = layout.sift(file, &mut records, default_batch_rows(width)) {
                let is_past_sample = bytes_before + records.end() > layout.sample_bytes();
                open.retain_mut(|inquiry| {
                    let Some(at) = file.positions.of(inquiry.column) else { return true };
                    let text = layout.text_columns[inquiry.column].as_ref();
                    let spelling =
                        text.map_or_else(|| file.spellings[at].clone(), |it| it.spelling(index));
                    for (row, cell) in records.column(at).enumerate() {
                        if let Some(cell @ [_, ..]) = cell.map(<[u8]>::trim_ascii) {
                            inquiry.add(cell, &spelling, index, records.offset_of(row));
                        }
                    }
                    causes[inquiry.column] = inquiry.leader().and_then(|case| case.cause.clone());
                    let has_voted = inquiry.voters >= if is_past_sample { 1 } else { VOTERS };
                    !has_voted || inquiry.leader().is_some_and(|case| case.cause.is_none())
                });
                if open.is_empty() {
                    return causes;
                }
            }
            bytes_before += records.end();
        }
        causes
    }
}
