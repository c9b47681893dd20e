//! Takes the values at the end of a path out of structs and lists, and gives each row one verdict
//! on them.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, UInt64Array, make_array};
use arrow::compute::take;
use arrow::datatypes::{ArrowNativeType, DataType};
use tablegate_core::verdict::{FAIL, NAN, NULL, PASS};
use tablegate_core::{Error, Result};

use crate::Verdicts;
use crate::bind::convert;
use crate::verdicts::WRONG;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Step {
    /// The field of a struct that has this position and name.
    Field(usize, String),
    /// Each element of a list.
    Elements,
    /// Anything inside a value of the null type.
    InsideNull,
}

/// The values that a [`ColumnPath`](crate::ColumnPath) leads to in some rows.
///
/// A null struct or a null list on the way gives one null value. An empty list gives none.
#[derive(Debug, Clone)]
pub struct PathValues {
    values: ArrayRef,
    offsets: Option<Vec<usize>>,
}

impl PathValues {
    /// The values of all the rows, in order.
    pub fn values(&self) -> &ArrayRef {
        &self.values
    }

    /// Where each row's values begin, and then where the last row's end. It is `None` if the path
    /// passes through no list, so that each row has one value.
    pub fn offsets(&self) -> Option<&[usize]> {
        self.offsets.as_deref()
    }

    /// A verdict for each row from one for each value: the worst of the row's own.
    pub(crate) fn per_row(&self, verdicts: Verdicts) -> Verdicts {
        const WORST_FIRST: [u8; 4] = [FAIL, WRONG, NAN, NULL];
        let Some(offsets) = &self.offsets else { return verdicts };
        if verdicts.ok(false, false).count_set_bits() == verdicts.len() {
            return Verdicts::uniform(PASS, offsets.len() - 1);
        }
        let codes = verdicts.coded(WRONG);
        let worst = offsets.windows(2).map(|row| {
            let own = &codes[row[0]..row[1]];
            WORST_FIRST.into_iter().find(|code| own.contains(code)).unwrap_or(PASS)
        });
        Verdicts::decode(&worst.collect::<Vec<_>>(), &[NULL, NAN, WRONG])
    }
}

/// The type of a list's elements. Those of a map are structs of a key and a value.
pub(crate) fn element_type(data_type: &DataType) -> Option<&DataType> {
    use DataType::{FixedSizeList, LargeList, LargeListView, List, ListView, Map};
    match data_type {
        List(element)
        | LargeList(element)
        | ListView(element)
        | LargeListView(element)
        | FixedSizeList(element, _)
        | Map(element, _) => Some(element.data_type()),
        _ => None,
    }
}

/// Only the values at the end are copied. Until then each is known by its position.
pub(crate) fn follow(steps: &[Step], column: &dyn Array) -> Result<PathValues> {
    let mut cursor = Cursor {
        array: make_array(column.to_data()),
        positions: (0..column.len()).map(Some).collect(),
        offsets: None,
    };
    for step in steps {
        cursor.unpack()?;
        match step {
            Step::Field(at, _) => cursor.enter_field(*at)?,
            Step::Elements => cursor.enter_elements()?,
            Step::InsideNull => {}
        }
    }
    let positions: UInt64Array = cursor.positions.iter().map(|at| at.map(|at| at as u64)).collect();
    let values = take(&cursor.array, &positions, None).map_err(|cause| {
        Error::compute("cannot read the values inside the column").with_detail(cause)
    })?;
    Ok(PathValues { values, offsets: cursor.offsets })
}

/// The values that have been reached so far.
struct Cursor {
    array: ArrayRef,
    /// Where each value is in the array, or `None` if something around it is null.
    positions: Vec<Option<usize>>,
    offsets: Option<Vec<usize>>,
}

impl Cursor {
    /// Leaves dictionaries and runs behind, and forgets the positions of nulls: the children of a
    /// null may hold anything.
    fn unpack(&mut self) -> Result<()> {
        if let DataType::RunEndEncoded(_, values) = self.array.data_type() {
            self.array = convert(&self.array, values.data_type())?;
        }
        if let Some(nulls) = self.array.logical_nulls().filter(|nulls| nulls.null_count() > 0) {
            self.positions.iter_mut().for_each(|at| *at = at.filter(|&at| nulls.is_valid(at)));
        }
        let Some(dictionary) = self.array.as_any_dictionary_opt() else { return Ok(()) };
        if !dictionary.values().is_empty() {
            let keys = dictionary.normalized_keys();
            self.positions.iter_mut().flatten().for_each(|at| *at = keys[*at]);
        }
        self.array = dictionary.values().clone();
        self.unpack()
    }

    fn enter_field(&mut self, at: usize) -> Result<()> {
        let field = self.array.as_struct_opt().and_then(|fields| fields.columns().get(at));
        self.array = field.ok_or_else(|| unexpected(&self.array))?.clone();
        Ok(())
    }

    fn enter_elements(&mut self) -> Result<()> {
        let (elements, ranges) =
            element_ranges(&self.array).ok_or_else(|| unexpected(&self.array))?;
        let (mut positions, mut starts) = (Vec::with_capacity(self.positions.len()), vec![0]);
        for list in &self.positions {
            match list {
                Some(list) => positions.extend(ranges[*list].clone().map(Some)),
                None => positions.push(None),
            }
            starts.push(positions.len());
        }
        let offsets = match &self.offsets {
            Some(outer) => outer.iter().map(|&list| starts[list]).collect(),
            None => starts,
        };
        *self = Self { array: elements, positions, offsets: Some(offsets) };
        Ok(())
    }
}

/// The elements of an array of lists, and which of them each list holds.
fn element_ranges(lists: &dyn Array) -> Option<(ArrayRef, Vec<Range<usize>>)> {
    fn between<T: ArrowNativeType>(offsets: &[T]) -> Vec<Range<usize>> {
        offsets.windows(2).map(|list| list[0].as_usize()..list[1].as_usize()).collect()
    }
    fn sized<T: ArrowNativeType>(offsets: &[T], sizes: &[T]) -> Vec<Range<usize>> {
        let lists =
            offsets.iter().zip(sizes).map(|(start, size)| (start.as_usize(), size.as_usize()));
        lists.map(|(start, size)| start..start + size).collect()
    }
    Some(match lists.data_type() {
        DataType::List(_) => {
            let lists = lists.as_list::<i32>();
            (lists.values().clone(), between(lists.value_offsets()))
        }
        DataType::LargeList(_) => {
            let lists = lists.as_list::<i64>();
            (lists.values().clone(), between(lists.value_offsets()))
        }
        DataType::ListView(_) => {
            let lists = lists.as_list_view::<i32>();
            (lists.values().clone(), sized(lists.value_offsets(), lists.value_sizes()))
        }
        DataType::LargeListView(_) => {
            let lists = lists.as_list_view::<i64>();
            (lists.values().clone(), sized(lists.value_offsets(), lists.value_sizes()))
        }
        DataType::FixedSizeList(_, size) => {
            let (lists, size) = (lists.as_fixed_size_list(), size.as_usize());
            (
                lists.values().clone(),
                (0..lists.len()).map(|at| at * size..(at + 1) * size).collect(),
            )
        }
        DataType::Map(..) => {
            let maps = lists.as_map();
            (make_array(maps.entries().to_data()), between(maps.value_offsets()))
        }
        _ => return None,
    })
}

fn unexpected(array: &dyn Array) -> Error {
    Error::compute(format!("the rule was bound to another type than {}", array.data_type()))
}
