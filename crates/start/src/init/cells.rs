//! What the cells of a text column say about the setting that would give it a type.

use std::collections::BTreeSet;

use chrono::NaiveDate;
use datafusion::arrow::array::AsArray;
use tablegate_connectors::{FileTable, ScanOptions};
use tablegate_core::Result;

use super::words::is_listed;

const MOST_MARKERS: usize = 12;
const NULL_WORDS: &str = "null none missing";

/// Gives `take` the trimmed cells of each batch of a column, for as long as it returns `true`.
fn scan(table: &FileTable, column: usize, mut take: impl FnMut(Vec<&str>) -> bool) -> Result<()> {
    let scan = table.scan(ScanOptions::new(1).projection(vec![column]))?;
    for batch in (0..scan.partitions()).flat_map(|partition| scan.read(partition)) {
        let batch = batch?;
        let cells = batch.column(0).as_string_opt::<i32>().into_iter().flatten().flatten();
        if !take(cells.map(str::trim).collect()) {
            break;
        }
    }
    Ok(())
}

/// The cells that are no number, date or boolean, of a column that is text only because of them.
/// There are none if one of them is a word such as `many`, which may be a wrong value and no null.
pub(super) fn markers(table: &FileTable, column: usize) -> Result<BTreeSet<String>> {
    let is_value = |cell: &str| {
        cell.ends_with(|c: char| c.is_ascii_digit())
            || !cell.starts_with('#') && cell.contains(|c: char| c.is_ascii_digit())
            || cell.parse::<f64>().is_ok()
            || ["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(cell))
    };
    let is_marker = |cell: &str| {
        let mut words = cell.split(|c: char| !c.is_alphabetic());
        cell.starts_with('#')
            || words.all(|word| word.len() <= 3 || is_listed(&word.to_lowercase(), NULL_WORDS))
    };
    let mut markers = BTreeSet::<String>::new();
    scan(table, column, |cells| {
        let cells = cells.into_iter().filter(|cell| !cell.is_empty() && !is_value(cell));
        markers.extend(cells.map(str::to_owned));
        if markers.len() > MOST_MARKERS || !markers.iter().all(|cell| is_marker(cell)) {
            markers.clear();
            return false;
        }
        true
    })?;
    Ok(markers)
}

/// The patterns that fit a column's first dates that are not ISO 8601.
pub(super) fn date_patterns(table: &FileTable, column: usize) -> Result<Vec<String>> {
    let is_spelt = |cell: &&str| {
        cell.contains(|c: char| c.is_ascii_digit())
            && !cell.starts_with('#')
            && NaiveDate::parse_and_remainder(cell, "%Y-%m-%d")
                .map_or(true, |_| cell.find('-') != Some(4))
    };
    let mut patterns: Vec<_> = all_date_patterns().collect();
    scan(table, column, |mut cells| {
        cells.retain(is_spelt);
        patterns
            .retain(|it| cells.iter().all(|cell| NaiveDate::parse_and_remainder(cell, it).is_ok()));
        cells.is_empty()
    })?;
    Ok(patterns)
}

fn all_date_patterns() -> impl Iterator<Item = String> {
    let numeric =
        ["%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d/%m/%y", "%m/%d/%y", "%d/%B/%Y", "%d/%B/%y"];
    let marked =
        ["/", ".", "-"].into_iter().flat_map(move |mark| numeric.map(|it| it.replace('/', mark)));
    // Nobody who writes points puts the month first.
    let marked = marked.filter(|pattern| !pattern.starts_with("%m.") && pattern != "%Y-%m-%d");
    marked.chain(["%d %B %Y", "%B %d, %Y", "%B %d %Y", "%d. %B %Y"].map(String::from))
}

/// The most digits in a column whose cells are all integers.
pub(super) fn integer_digits(table: &FileTable, column: usize) -> Result<Option<usize>> {
    let digits = |cell: &str| {
        let digits = cell.strip_prefix('-').unwrap_or(cell);
        let is_integer = digits.bytes().all(|byte| byte.is_ascii_digit());
        (is_integer && (digits == "0" || !digits.starts_with('0'))).then_some(digits.len())
    };
    let mut most = Some(0);
    scan(table, column, |cells| {
        most =
            cells.into_iter().try_fold(most.unwrap_or(0), |most, it| Some(digits(it)?.max(most)));
        most.is_some()
    })?;
    Ok(most)
}
