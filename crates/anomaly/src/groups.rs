//! The rows of an array that have equal values.

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::common::Result;
use datafusion::common::hash_utils::{HLL_RANDOM_STATE, create_hashes};
use foldhash::{HashMap, HashMapExt};

/// A longer text is named by its start.
const LONGEST_LABEL: usize = 100;

/// A hash of each row that is the same in every process.
pub(crate) fn hashes(arrays: &[ArrayRef]) -> Result<Vec<u64>> {
    let mut hashes = vec![0; arrays.first().map_or(0, Array::len)];
    create_hashes(arrays, &HLL_RANDOM_STATE, &mut hashes)?;
    Ok(hashes)
}

/// The type of an array's values, whatever their encoding.
pub(crate) fn value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => values,
        plain => plain,
    }
}

pub(crate) struct Group {
    pub(crate) hash: u64,
    pub(crate) first_row: usize,
    pub(crate) rows: u64,
}

pub(crate) struct Groups {
    pub(crate) all: Vec<Group>,
    /// The position in `all` of each row's group. A null is in none.
    pub(crate) of_rows: Vec<Option<u32>>,
}

impl Groups {
    pub(crate) fn of(array: &ArrayRef) -> Result<Self> {
        let (nulls, mut all) = (array.logical_nulls(), Vec::<Group>::with_capacity(array.len()));
        let mut positions = HashMap::with_capacity(array.len());
        let of_rows =
            hashes(std::slice::from_ref(array))?.into_iter().enumerate().map(|(row, hash)| {
                if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                    return None;
                }
                let at = *positions.entry(hash).or_insert_with(|| {
                    all.push(Group { hash, first_row: row, rows: 0 });
                    all.len() as u32 - 1
                });
                all[at as usize].rows += 1;
                Some(at)
            });
        Ok(Self { of_rows: of_rows.collect(), all })
    }

    /// The value of each group, as text.
    pub(crate) fn labels(&self, array: &ArrayRef) -> Result<Vec<String>> {
        let cells = ArrayFormatter::try_new(array, &FormatOptions::new())?;
        Ok(self.all.iter().map(|group| label(&cells.value(group.first_row).to_string())).collect())
    }
}

pub(crate) fn label(text: &str) -> String {
    text.chars().take(LONGEST_LABEL).collect()
}
