//! Finds what the text columns of a CSV table hold.
//!
//! The first records of each file show that most text is ordinary text. Only the other columns
//! cost a pass of their own.

use std::sync::atomic::{AtomicBool, Ordering};

use arrow::datatypes::DataType;
use tablegate_core::Result;
use tablegate_core::reading::Notation;
use tablegate_runtime::{interrupted, parallel};

use super::Layout;
use super::file::CsvFile;
use super::records::Records;
use super::survey::{BLOCK_ROWS, Survey};
use crate::census::{Census, QUORUM};
use crate::settings::Options;
use crate::spelling::Spelling;
use crate::text::END;
use crate::text_column::TextColumn;

/// Adds the cells at one position of a block to a census.
pub(super) fn count(records: &Records, position: usize, census: &mut Census, options: &Options) {
    let cells = records.column(position).flatten().map(<[u8]>::trim_ascii);
    cells.filter(|cell| !cell.is_empty()).for_each(|cell| census.add(cell, options));
}

/// An entry for each column of the table. It is `None` unless the column is text that nobody
/// declared, and holds mostly values of another kind or none at all.
pub(super) fn text_columns(
    layout: &Layout,
    survey: &Survey,
    threads: usize,
    stop: &AtomicBool,
) -> Result<Vec<Option<TextColumn>>> {
    let is_text = |column: usize| match layout.declared[column] {
        Some(_) => layout.stays_text(column),
        None => survey.columns[column].data_type() == DataType::Utf8,
    };
    let head = |file: &CsvFile, column: usize| {
        file.positions.of(column).map_or(Census::default(), |at| file.censuses[at])
    };
    let needs_pass = |&column: &usize| {
        let mut heads = Census::default();
        layout.files.iter().for_each(|file| heads.merge(&head(file, column)));
        is_text(column) && survey.columns[column].is_filled() && !heads.is_conclusive()
    };
    let width = layout.names.len();
    let open: Vec<_> = (0..width).filter(needs_pass).collect();
    let counted = match open.is_empty() {
        true => Vec::new(),
        false => {
            parallel::map(&layout.files, threads, |file| count_file(layout, file, &open, stop))
        }
    };
    let counted = counted.into_iter().collect::<Result<Vec<_>>>()?;
    let text_column = |column: usize| {
        let at = open.binary_search(&column).ok();
        let files = layout.files.iter().enumerate().map(|(index, file)| {
            (at.map_or_else(|| head(file, column), |at| counted[index][at]), file.habit)
        });
        TextColumn::of(&Vec::from_iter(files), &layout.options)
    };
    Ok((0..width).map(|column| is_text(column).then(|| text_column(column)).flatten()).collect())
}

/// A census of each of these columns in one file.
fn count_file(
    layout: &Layout,
    file: &CsvFile,
    columns: &[usize],
    stop: &AtomicBool,
) -> Result<Vec<Census>> {
    let mut censuses = vec![Census::default(); columns.len()];
    let mut open: Vec<_> =
        (0..columns.len()).filter_map(|at| Some((at, file.positions.of(columns[at])?))).collect();
    let mut records = file.records(file.body..END)?.lenient();
    // The scan that follows names whatever stops this.
    while !open.is_empty()
        && let Ok(Some(_)) = layout.sift(file, &mut records, BLOCK_ROWS)
    {
        if stop.load(Ordering::Relaxed) {
            return Err(interrupted());
        }
        let is_past_sample = records.end() > layout.sample_bytes();
        open.retain(|&(at, position)| {
            let census = &mut censuses[at];
            count(&records, position, census, &layout.options);
            !(census.is_ordinary_text() && (is_past_sample || census.votes() >= QUORUM))
        });
    }
    Ok(censuses)
}

/// Gives a file whose own dates do not show the order of day and month that of the other files.
pub(super) fn share_date_orders(files: &mut [CsvFile], column: usize) {
    let order_in = |file: &CsvFile| Some(file.censuses[file.positions.of(column)?].date_order());
    let shared = files.iter().filter_map(order_in).fold(Notation::Open, Notation::merge);
    for file in files.iter_mut().filter(|_| shared != Notation::Mixed) {
        let spelling = file.positions.of(column).map(|at| &mut file.spellings[at]);
        if let Some(Spelling::Date(own @ Notation::Open)) = spelling {
            *own = shared.clone();
        }
    }
}
