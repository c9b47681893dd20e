//! Takes structs and lists apart into leaf columns, with the levels by which Parquet puts them together.

use arrow::array::{Array, ArrayRef, AsArray, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{ArrowNativeType, DataType, Field};

/// The position of a slot that a null or an empty list has ended.
const ENDED: usize = usize::MAX;

/// What one leaf column holds of some rows.
pub(crate) struct Leaf {
    pub(crate) values: ArrayRef,
    /// The values that are stored: those that are not null, and not inside a null.
    pub(crate) present: BooleanBuffer,
    /// `None` for a top-level column, whose levels are `present` itself.
    pub(super) levels: Option<Levels>,
}

/// An entry for each slot, which is a value, a null or an empty list.
#[derive(Clone, Default)]
pub(super) struct Levels {
    pub(super) definitions: Vec<u32>,
    /// Empty outside lists.
    pub(super) repetitions: Vec<u32>,
}

impl Leaf {
    pub(crate) fn flat(values: ArrayRef) -> Self {
        let present = values.logical_nulls().map(|nulls| nulls.into_inner());
        let present = present.unwrap_or_else(|| BooleanBuffer::new_set(values.len()));
        Self { values, present, levels: None }
    }

    /// The leaves of a nullable column in order, or none if it nests by more than structs and lists.
    pub(crate) fn all_of(field: &Field, column: &ArrayRef) -> Vec<Self> {
        if !field.data_type().is_nested() {
            return vec![Self::flat(column.clone())];
        }
        let levels = Levels { definitions: vec![0; column.len()], repetitions: Vec::new() };
        let slots = Slots { positions: (0..column.len()).collect(), levels, lists: 0 };
        let mut leaves = Vec::new();
        slots.descend(field, column, &mut leaves).map_or_else(Vec::new, |()| leaves)
    }
}

#[derive(Clone)]
struct Slots {
    /// Where each is in the array that has been reached. They ascend, those that have ended aside.
    positions: Vec<usize>,
    levels: Levels,
    /// How many lists are around that array.
    lists: u32,
}

impl Slots {
    fn descend(mut self, field: &Field, array: &ArrayRef, leaves: &mut Vec<Leaf>) -> Option<()> {
        if field.is_nullable() {
            if let Some(nulls) = array.logical_nulls() {
                for at in self.positions.iter_mut().filter(|at| **at != ENDED) {
                    *at = if nulls.is_null(*at) { ENDED } else { *at };
                }
            }
            let slots = self.levels.definitions.iter_mut().zip(&self.positions);
            slots.for_each(|(level, at)| *level += u32::from(*at != ENDED));
        }
        match field.data_type() {
            DataType::Struct(fields) => {
                let mut children = fields.iter().zip(array.as_struct_opt()?.columns());
                children.try_for_each(|(field, child)| self.clone().descend(field, child, leaves))
            }
            DataType::List(item) => {
                let lists = array.as_list_opt::<i32>()?;
                self.elements(lists.offsets()).descend(item, lists.values(), leaves)
            }
            DataType::LargeList(item) => {
                let lists = array.as_list_opt::<i64>()?;
                self.elements(lists.offsets()).descend(item, lists.values(), leaves)
            }
            other if other.is_nested() => None,
            _ => {
                leaves.push(self.into_leaf(array));
                Some(())
            }
        }
    }

    /// A slot for each element of the lists that these slots are at.
    fn elements<O: ArrowNativeType>(self, offsets: &[O]) -> Self {
        let (mut positions, mut levels, lists) = (Vec::new(), Levels::default(), self.lists + 1);
        for (slot, (&at, &definition)) in
            self.positions.iter().zip(&self.levels.definitions).enumerate()
        {
            let ends = offsets.get(at..).and_then(<[_]>::first_chunk);
            let [start, end] = ends.map_or([0; 2], |ends| ends.map(O::as_usize));
            positions.push(if start < end { start } else { ENDED });
            levels.definitions.push(definition + u32::from(start < end));
            levels.repetitions.push(self.levels.repetitions.get(slot).copied().unwrap_or(0));
            for later in start + 1..end {
                positions.push(later);
                levels.definitions.push(definition + 1);
                levels.repetitions.push(lists);
            }
        }
        Self { positions, levels, lists }
    }

    fn into_leaf(self, array: &ArrayRef) -> Leaf {
        let stored = || self.positions.iter().copied().filter(|at| *at != ENDED);
        let start = stored().next().unwrap_or(0);
        let length = stored().next_back().map_or(0, |last| last + 1 - start);
        let mut present = BooleanBufferBuilder::new(length);
        if stored().count() == length {
            present.append_n(length, true);
        } else {
            present.append_n(length, false);
            stored().for_each(|at| present.set_bit(at - start, true));
        }
        let values = array.slice(start, length);
        Leaf { values, present: present.finish(), levels: Some(self.levels) }
    }
}
