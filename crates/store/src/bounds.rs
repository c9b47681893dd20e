//! The least and the greatest value of a file's key columns, by which a reader can skip the file.
//!
//! Floats never have bounds, which would leave NaN out.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{cast, max, max_string_view, min, min_string_view};
use arrow::datatypes::{DataType, Int64Type, Schema};
use serde::{Deserialize, Serialize};

use crate::schema::stored_type;
use crate::{DataFile, Transaction};

/// Longer text would make every record that names the file longer.
const TEXT_BYTES: usize = 64;

/// A value, as bounds compare it. It is part of the store's format.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Bound {
    /// An integer, or the integer behind a date or a timestamp.
    Integer(i64),
    /// Text, which is ordered by its bytes.
    Text(String),
}

impl Bound {
    /// The bound of each value of a column that is not null, if its type has bounds.
    pub fn of_each(array: &ArrayRef) -> Option<Vec<Self>> {
        let array = comparable(array)?;
        Some(match array.as_primitive_opt::<Int64Type>() {
            Some(integers) => integers.iter().flatten().map(Self::Integer).collect(),
            None => {
                array.as_string_view().iter().flatten().map(|it| Self::Text(it.into())).collect()
            }
        })
    }

    fn range(array: &ArrayRef) -> Option<(Self, Self)> {
        let array = comparable(array)?;
        if let Some(integers) = array.as_primitive_opt::<Int64Type>() {
            return Some((Self::Integer(min(integers)?), Self::Integer(max(integers)?)));
        }
        let text = |text: Option<&str>| {
            text.filter(|it| it.len() <= TEXT_BYTES).map(|it| Self::Text(it.into()))
        };
        text(min_string_view(array.as_string_view()))
            .zip(text(max_string_view(array.as_string_view())))
    }
}

fn comparable(array: &ArrayRef) -> Option<ArrayRef> {
    match stored_type(array.data_type()) {
        DataType::Utf8 => cast(array, &DataType::Utf8View).ok(),
        DataType::UInt64 => None,
        DataType::Date32 | DataType::Timestamp(..) => cast(array, &DataType::Int64).ok(),
        other => other.is_integer().then(|| cast(array, &DataType::Int64).ok())?,
    }
}

/// A column's name, its least value and its greatest.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ColumnBounds(pub(crate) String, Bound, Bound);

/// Has the files that a transaction writes for a table from now on keep the bounds of these columns.
pub fn keep_bounds(
    transaction: &Transaction,
    table: &str,
    columns: impl IntoIterator<Item = String>,
) {
    transaction.changes().bounded.entry(table.to_owned()).or_default().extend(columns);
}

/// The least and the greatest value of a column in a file, nulls aside, if they were kept.
pub fn bounds_of<'a>(file: &'a DataFile, column: &str) -> Option<(&'a Bound, &'a Bound)> {
    let bounds = file.bounds.as_ref()?.iter().find(|bounds| bounds.0 == column)?;
    Some((&bounds.1, &bounds.2))
}

/// The bounds so far of a file that is being written, by the position of their column.
pub(crate) struct RunningBounds(Vec<(usize, Option<(Bound, Bound)>)>);

impl RunningBounds {
    pub(crate) fn new(columns: impl Iterator<Item = usize>) -> Self {
        Self(columns.map(|at| (at, None)).collect())
    }

    /// A column whose new values have no bounds has none in the whole file.
    pub(crate) fn add(&mut self, columns: &[ArrayRef]) {
        self.0.retain_mut(|(at, range)| {
            let column = &columns[*at];
            let Some((least, greatest)) = Bound::range(column) else {
                return column.logical_null_count() == column.len();
            };
            *range = Some(match range.take() {
                Some((low, high)) => (low.min(least), high.max(greatest)),
                None => (least, greatest),
            });
            true
        });
    }

    pub(crate) fn finish(self, schema: &Schema) -> Option<Arc<[ColumnBounds]>> {
        let named = self.0.into_iter().filter_map(|(at, range)| {
            range.map(|(least, greatest)| {
                ColumnBounds(schema.field(at).name().clone(), least, greatest)
            })
        });
        Some(named.collect::<Arc<[_]>>()).filter(|bounds| !bounds.is_empty())
    }
}
