//! The dictionary of a chunk of text, bytes or numbers.

use arrow::array::{Array, ArrayData, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;
use foldhash::HashMap;

const UNSEEN: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Dictionary {
    /// The entries, plainly encoded.
    pub(super) page: Vec<u8>,
    entries: HashMap<Box<[u8]>, u32>,
    /// The entries, if they are numbers.
    numbers: HashMap<i64, u32>,
    /// The last dictionary that a column came with, and the index here of each entry of it.
    source: Option<(ArrayData, Vec<u32>)>,
}

impl Dictionary {
    pub(super) fn len(&self) -> usize {
        self.entries.len() + self.numbers.len()
    }

    /// The bits of each entry that is a number, in no order.
    pub(super) fn numbers(&self) -> Vec<i64> {
        self.numbers.keys().copied().collect()
    }

    /// The index of each number, whose low `bytes` are stored. Floats are told apart by their bits.
    pub(super) fn number_indices(&mut self, values: &[i64], bytes: usize) -> Vec<u32> {
        let index = |&value| match self.numbers.get(&value) {
            Some(&index) => index,
            None => self.add_number(value, bytes),
        };
        values.iter().map(index).collect()
    }

    #[cold]
    fn add_number(&mut self, value: i64, bytes: usize) -> u32 {
        let index = self.len() as u32;
        self.page.extend(&value.to_le_bytes()[..bytes]);
        self.numbers.insert(value, index);
        index
    }

    /// The index of each text that is present.
    pub(super) fn indices(&mut self, column: &dyn Array, present: &BooleanBuffer) -> Vec<u32> {
        let mut indices = Vec::with_capacity(present.count_set_bits());
        let Some(keyed) = column.as_any_dictionary_opt().filter(|it| !it.values().is_empty())
        else {
            let cell = cells(column);
            indices.extend(present.set_indices().map(|row| self.index(cell(row))));
            return indices;
        };
        let (values, cell) = (keyed.values().to_data(), cells(keyed.values()));
        let source = self.source.take().filter(|(source, _)| source.ptr_eq(&values));
        let mut known = source.map_or_else(|| vec![UNSEEN; values.len()], |(_, known)| known);
        let keys = keyed.normalized_keys();
        for (start, end) in present.set_slices() {
            // Only when a row uses it: an entry of rejected rows must not reach the clean table.
            indices.extend(keys[start..end].iter().map(|&key| {
                if known[key] == UNSEEN {
                    known[key] = self.index(cell(key));
                }
                known[key]
            }));
        }
        self.source = Some((values, known));
        indices
    }

    fn index(&mut self, value: &[u8]) -> u32 {
        if let Some(&index) = self.entries.get(value) {
            return index;
        }
        let index = self.len() as u32;
        self.page.extend((value.len() as u32).to_le_bytes());
        self.page.extend(value);
        self.entries.insert(value.into(), index);
        index
    }
}

/// Reads a row of any layout that is not a dictionary.
fn cells<'a>(column: &'a dyn Array) -> Box<dyn Fn(usize) -> &'a [u8] + 'a> {
    macro_rules! read {
        ($array:expr) => {{
            let array = $array;
            Box::new(move |row| array.value(row).as_ref())
        }};
    }
    match column.data_type() {
        DataType::Utf8 => read!(column.as_string::<i32>()),
        DataType::LargeUtf8 => read!(column.as_string::<i64>()),
        DataType::Utf8View => read!(column.as_string_view()),
        DataType::Binary => read!(column.as_binary::<i32>()),
        DataType::LargeBinary => read!(column.as_binary::<i64>()),
        DataType::BinaryView => read!(column.as_binary_view()),
        // A dictionary with no entries has only nulls.
        _ => Box::new(|_| &[]),
    }
}
