//! Tells a header from a record, and reads the names in it.

use std::ops::Range;

use super::rows::{Kind, Row};
use super::sniff::has_earlier_header;

/// This many records show what kind of cell a column holds.
const WITNESSES: usize = 20;
const MAX_HEADER_ROWS: usize = 3;

/// What a row looks like, beside the rows below it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Likeness {
    Names,
    Record,
    /// Text above text.
    Unclear,
}

/// A row names its columns if any cell is unlike the values below it. It is a record if it has
/// values, and all are like those below.
pub(super) fn judge(row: &Row<'_>, below: &[Row<'_>]) -> Likeness {
    let below = &below[..below.len().min(WITNESSES)];
    let mut alike = Vec::new();
    for position in 0..row.cells.len() {
        match (row.kind(position), Kind::of_column(below, position)) {
            (Kind::Blank, _) | (_, Kind::Text) | (Kind::Text | Kind::Code, Kind::Blank) => {}
            (own, Kind::Blank) => alike.extend(below.is_empty().then_some(own)),
            (own, column) if own == column => alike.push(own),
            _ => return Likeness::Names,
        }
    }
    if alike.is_empty() {
        Likeness::Unclear
    } else if alike.iter().all(|kind| *kind == Kind::Number) && has_number_labels(row, below) {
        Likeness::Names
    } else {
        Likeness::Record
    }
}

/// Whether a row's numbers are names: years above other numbers, or a count such as `0,1,2`.
pub(super) fn has_number_labels(row: &Row<'_>, below: &[Row<'_>]) -> bool {
    let whole = |cell: &[u8]| std::str::from_utf8(cell).ok()?.parse::<u32>().ok();
    let is_year = |cell: &[u8]| matches!(whole(cell), Some(1800..=2100));
    let positions: Vec<_> =
        (0..row.cells.len()).filter(|&at| row.kind(at) == Kind::Number).collect();
    let numbers: Option<Vec<_>> = positions.iter().map(|&at| whole(row.cell(at))).collect();
    let Some(numbers @ [first, ..]) = numbers.as_deref() else { return false };
    let is_count = numbers.len() >= if *first == 0 { 2 } else { 4 }
        && numbers.windows(2).all(|pair| pair[0].checked_add(1) == Some(pair[1]));
    let heads_others = |&at: &usize| {
        below.iter().any(|row| row.kind(at) == Kind::Number && !is_year(row.cell(at)))
    };
    is_count
        || positions != [0]
            && positions.iter().all(|&at| is_year(row.cell(at)))
            && (below.is_empty() || positions.iter().any(heads_others))
}

/// Whether the first of some records is a row of units, such as `,kg,$`: it has words above values,
/// and either several such words or nothing else.
pub(super) fn starts_with_units(records: &[Row<'_>]) -> bool {
    let [first, below @ ..] = &records[..records.len().min(WITNESSES)] else { return false };
    let words = || (0..first.cells.len()).filter(|&at| first.kind(at) == Kind::Text);
    if first.cells.len() < 2 || (0..first.cells.len()).any(|at| first.kind(at).is_value()) {
        return false;
    }
    let is_unit = |&at: &usize| {
        Kind::of_column(below, at) == Kind::Number
            && below.iter().all(|row| row.kind(at) != Kind::Text)
    };
    let units = words().filter(is_unit).count();
    units > 1 || units == 1 && first.filled_count() == 1
}

/// The rows that most likely make the header: those just above the first record.
///
/// It takes more for notes than a run may pass over, so it is only ever advice.
pub(super) fn locate(rows: &[Row<'_>]) -> Option<Range<usize>> {
    let cells_of_width = |width: usize| -> usize {
        rows.iter().filter(|row| row.cells.len() == width).map(Row::filled_count).sum()
    };
    let mut widths: Vec<_> = rows.iter().map(|row| row.cells.len()).collect();
    widths.sort_unstable();
    widths.dedup();
    let width = widths.into_iter().filter(|&it| it > 1).max_by_key(|&it| cells_of_width(it))?;
    let is_wide = |row: &Row<'_>| row.cells.len() == width && row.filled_count() > 1;
    let fullest = rows.iter().filter(|row| is_wide(row)).map(Row::filled_count).max()?;
    let is_full = |row: &Row<'_>| is_wide(row) && row.filled_count() * 2 >= fullest;

    let last_full = rows.iter().rposition(is_full)?;
    let witnesses = &rows[(last_full / 2 + 1).min(last_full)..=last_full];
    let kinds: Vec<_> = (0..width).map(|at| Kind::of_column(witnesses, at)).collect();
    if !kinds.iter().any(|kind| kind.is_value()) {
        let header = rows.iter().position(is_wide)?;
        let is_padded = rows[..header].iter().all(|row| row.cells.len() == width);
        return (is_padded && rows[header].filled_count() == fullest).then_some(header..header + 1);
    }
    let is_record = |row: &Row<'_>| {
        let typed = (0..width).filter(|&at| kinds[at].is_value() && row.kind(at) != Kind::Blank);
        let (alike, unlike): (Vec<_>, Vec<_>) = typed.partition(|&at| row.kind(at) == kinds[at]);
        is_full(row)
            && !alike.is_empty()
            && alike.len() >= unlike.len()
            && !has_number_labels(row, witnesses)
    };
    let first_record = rows.iter().position(is_record)?;
    let last = rows[..first_record].iter().rposition(is_wide).filter(|&at| is_full(&rows[at]))?;
    let mut first = last;
    while first > 0
        && last - first + 1 < MAX_HEADER_ROWS
        && is_upper(&rows[first - 1], &rows[first])
    {
        first -= 1;
    }
    (!has_earlier_header(&rows[..first], &rows[last])).then_some(first..last + 1)
}

/// Whether `upper` is a row of the header that `lower` is in, and no title or `Key,value` note.
fn is_upper(upper: &Row<'_>, lower: &Row<'_>) -> bool {
    let count = upper.filled_count();
    let is_pair = count == 2 && upper.has(0) && upper.has(1) && lower.has(0);
    !lower.follows_gap
        && upper.cells.len() == lower.cells.len()
        && (count > 1 || !upper.has(0))
        && !is_pair
}

/// One name for each column of a header of several rows, such as `2024 Women`.
///
/// `merged` has, for each row, the ranges of cells that are merged. Where the file does not tell, a
/// cell of an upper row also covers the empty cells to its right that have a name below them.
pub(super) fn join(mut rows: Vec<Vec<String>>, merged: &[Vec<Range<usize>>]) -> Vec<String> {
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    for row in &mut rows {
        row.resize(width, String::new());
        for cell in row {
            *cell = cell.split_whitespace().collect::<Vec<_>>().join(" ");
        }
    }
    let written = rows.clone();
    let is_told = merged.iter().any(|ranges| !ranges.is_empty());
    for (index, row) in rows.iter_mut().enumerate() {
        for at in 1..width {
            let is_covered = match is_told {
                true => merged[index].iter().any(|range| range.start < at && at < range.end),
                false => {
                    let is_named =
                        |at: usize| written[index + 1..].iter().any(|it| !it[at].is_empty());
                    let starts_group = written[..index].iter().any(|above| !above[at].is_empty());
                    is_named(at) && is_named(at - 1) && !starts_group
                }
            };
            if is_covered && row[at].is_empty() {
                row[at] = row[at - 1].clone();
            }
        }
    }
    let name = |at: usize| {
        let mut parts: Vec<_> = rows.iter().map(|row| &*row[at]).collect();
        parts.retain(|part| !part.is_empty());
        parts.dedup();
        parts.join(" ")
    };
    (0..width).map(name).collect()
}
