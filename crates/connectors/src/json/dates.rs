//! Finds the notation of JSON dates that are not in ISO 8601.

use tablegate_core::reading::Notation;

use super::Contents;
use super::records::JsonFile;
use crate::spelling::Spelling;

/// Has each file read a column's dates in the order of day and month that its cells show, or else
/// in that of the other files. It tells whether any file has such dates.
pub(super) fn read_local_dates(files: &mut [JsonFile], contents: &Contents, column: usize) -> bool {
    let found =
        |file: usize| contents.find(file, column).filter(|(_, it)| it.census.has_local_dates());
    let orders = (0..files.len()).filter_map(found).map(|(_, shape)| shape.census.date_order());
    let Some(shared) = orders.reduce(Notation::merge) else { return false };
    for (index, file) in files.iter_mut().enumerate() {
        let Some((key, shape)) = found(index) else { continue };
        let order = match shape.census.date_order() {
            Notation::Mixed => continue,
            Notation::Open => shared.clone(),
            own => own,
        };
        file.local_dates.push((key.clone(), Spelling::Date(order)));
    }
    true
}
