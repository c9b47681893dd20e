use arrow::array::{Array, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use serde::{Deserialize, Serialize};
use tablegate_classifiers::Counts;

const SAMPLE_ROWS: usize = 5;
const CELL_CHARS: usize = 80;

/// What a gate counted in some rows, with the first few that it may have to show.
///
/// The tallies of one gate merge, and [`Gate::assess`](crate::Gate::assess) turns the total into
/// a result. The default is that of no rows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub(crate) rows_in: u64,
    pub(crate) rows_out: u64,
    /// For each verdict, its counts and the rows that it could not evaluate: all of them if
    /// that stops the run, and otherwise those that no filter removed.
    pub(crate) verdicts: Vec<(Counts, Examples)>,
    /// For each selection, its count and, under a Fail, its rows.
    pub(crate) selections: Vec<(u64, Examples)>,
    /// For each verdict, how many rows that it could not evaluate were removed by a filter.
    #[serde(default)]
    pub(crate) removed_wrong: Vec<u64>,
}

impl Tally {
    /// The rows that came in.
    pub fn rows_in(&self) -> u64 {
        self.rows_in
    }

    /// The rows that no filter removed.
    pub fn rows_out(&self) -> u64 {
        self.rows_out
    }

    pub(crate) fn selected(&self, selection: usize) -> u64 {
        self.selections.get(selection).map_or(0, |(count, _)| *count)
    }

    /// Adds the tally of rows that come after these.
    pub fn merge(&mut self, later: Self) {
        self.rows_in += later.rows_in;
        self.rows_out += later.rows_out;
        self.removed_wrong.resize(self.removed_wrong.len().max(later.removed_wrong.len()), 0);
        self.removed_wrong
            .iter_mut()
            .zip(later.removed_wrong)
            .for_each(|(sum, later)| *sum += later);
        merge_each(&mut self.verdicts, later.verdicts, |counts, later| counts.merge(&later));
        merge_each(&mut self.selections, later.selections, |count, later| *count += later);
    }
}

fn merge_each<T>(all: &mut Vec<(T, Examples)>, later: Vec<(T, Examples)>, add: fn(&mut T, T)) {
    let mut later = later.into_iter();
    for ((count, examples), (later_count, later_examples)) in all.iter_mut().zip(&mut later) {
        add(count, later_count);
        examples.0.extend(later_examples.0);
        examples.0.truncate(SAMPLE_ROWS);
    }
    all.extend(later);
}

/// The first few rows of some kind, as text.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Examples(pub(crate) Vec<Vec<Option<String>>>);

impl Examples {
    /// Takes the marked rows of these columns while there is room.
    pub(crate) fn add(&mut self, batch: &RecordBatch, marked: &BooleanBuffer) {
        for row in marked.set_indices().take(SAMPLE_ROWS.saturating_sub(self.0.len())) {
            self.0.push(sample_row(batch, row));
        }
    }
}

fn cell(value: &dyn Array) -> Option<String> {
    if value.logical_null_count() > 0 {
        return None;
    }
    let text = ArrayFormatter::try_new(value, &FormatOptions::new().with_null("null"))
        .and_then(|formatter| formatter.value(0).try_to_string())
        .unwrap_or_else(|_| format!("({})", value.data_type()));
    Some(match text.char_indices().nth(CELL_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    })
}

/// One row as a sample shows it.
pub fn sample_row(batch: &RecordBatch, row: usize) -> Vec<Option<String>> {
    batch.columns().iter().map(|column| cell(&column.slice(row, 1))).collect()
}
