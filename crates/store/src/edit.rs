//! How a version differs from an earlier one. These types are part of the store's format: see
//! `docs/store.md` before changing one.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use arrow::datatypes::SchemaRef;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{DataFile, TableVersion};

/// Below this many levels a changed value is written whole.
const DEPTH: usize = 3;

/// A stretch of a list.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Piece<T> {
    /// The items of the earlier list from the first position to just before the second.
    Keep(usize, usize),
    Add(Vec<T>),
}

fn pieces<T: Clone + Eq + Hash>(old: &[T], new: &[T]) -> Vec<Piece<T>> {
    let same = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let positions: HashMap<_, _> = old.iter().zip(0..).skip(same).collect();
    let mut pieces = Vec::from_iter((same > 0).then_some(Piece::Keep(0, same)));
    for item in &new[same..] {
        match (pieces.last_mut(), positions.get(item)) {
            (Some(Piece::Keep(_, end)), _) if old.get(*end) == Some(item) => *end += 1,
            (_, Some(&at)) => pieces.push(Piece::Keep(at, at + 1)),
            (Some(Piece::Add(items)), None) => items.push(item.clone()),
            (_, None) => pieces.push(Piece::Add(vec![item.clone()])),
        }
    }
    pieces
}

/// `None` if the pieces were made for another list.
fn joined<T: Clone>(old: &[T], pieces: &[Piece<T>]) -> Option<Vec<T>> {
    let stretches = pieces.iter().map(|piece| match piece {
        Piece::Keep(start, end) => old.get(*start..*end),
        Piece::Add(items) => Some(&items[..]),
    });
    Some(stretches.collect::<Option<Vec<_>>>()?.concat())
}

/// A table, in terms of an earlier version of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TableEdit {
    version: u64,
    /// Left out if it is the earlier one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    schema: Option<NewSchema>,
    files: Vec<Piece<DataFile>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct NewSchema(#[serde(with = "crate::schema::ipc")] SchemaRef);

impl TableEdit {
    pub(crate) fn between(old: Option<&TableVersion>, new: &TableVersion) -> Self {
        let is_new = old.is_none_or(|old| old.schema() != new.schema());
        Self {
            version: new.version(),
            schema: is_new.then(|| NewSchema(new.schema())),
            files: pieces(old.map_or(&[], TableVersion::files), new.files()),
        }
    }

    /// `None` if it was made for another version.
    pub(crate) fn apply(&self, old: Option<&TableVersion>) -> Option<TableVersion> {
        let schema = self.schema.as_ref().map(|it| it.0.clone()).or_else(|| Some(old?.schema()))?;
        let files = joined(old.map_or(&[], TableVersion::files), &self.files)?;
        Some(TableVersion::new(self.version, schema, files))
    }

    pub(crate) fn added(&self) -> impl Iterator<Item = &DataFile> {
        self.files.iter().flat_map(|piece| match piece {
            Piece::Keep(..) => &[][..],
            Piece::Add(files) => files,
        })
    }
}

/// A JSON value, in terms of an earlier one.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ValueEdit {
    Remove,
    Set(Value),
    Keys(BTreeMap<String, ValueEdit>),
    Items(Vec<Piece<Value>>),
}

impl ValueEdit {
    /// `None` if the two are the same.
    pub(crate) fn between(old: Option<&Value>, new: Option<&Value>) -> Option<Self> {
        Self::within(DEPTH, old, new)
    }

    fn within(depth: usize, old: Option<&Value>, new: Option<&Value>) -> Option<Self> {
        match (old, new) {
            (Some(Value::Object(old)), Some(Value::Object(new))) if depth > 0 => {
                let keys = new.keys().chain(old.keys().filter(|key| !new.contains_key(*key)));
                let edits = keys.filter_map(|key| {
                    Self::within(depth - 1, old.get(key), new.get(key)).map(|it| (key.clone(), it))
                });
                Some(BTreeMap::from_iter(edits)).filter(|edits| !edits.is_empty()).map(Self::Keys)
            }
            _ if old == new => None,
            (Some(Value::Array(old)), Some(Value::Array(new))) => {
                Some(Self::Items(pieces(old, new)))
            }
            (_, Some(new)) => Some(Self::Set(new.clone())),
            (_, None) => Some(Self::Remove),
        }
    }

    /// The caller has made sure that `old` is the value that the edit was made for.
    pub(crate) fn apply(&self, old: Option<Value>) -> Option<Value> {
        match (self, old) {
            (Self::Set(new), _) => Some(new.clone()),
            (Self::Items(pieces), Some(Value::Array(old))) => {
                joined(&old, pieces).map(Value::Array)
            }
            (Self::Keys(edits), Some(Value::Object(mut object))) => {
                for (key, edit) in edits {
                    match edit.apply(object.get_mut(key).map(Value::take)) {
                        Some(value) => object.insert(key.clone(), value),
                        None => object.remove(key),
                    };
                }
                Some(Value::Object(object))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn values() -> impl Strategy<Value = Value> {
        prop_oneof![Just(Value::Null), (0..3).prop_map(Value::from)].prop_recursive(
            5,
            40,
            5,
            |inner| {
                prop_oneof![
                    prop::collection::vec(inner.clone(), 0..6).prop_map(Value::from),
                    prop::collection::btree_map("[a-c]", inner, 0..4).prop_map(Value::from_iter),
                ]
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_stored_edit_makes_the_new_value_of_the_old(old in values(), new in values()) {
            let stored = ValueEdit::between(Some(&old), Some(&new)).map(|edit| json!(edit));
            let edit = stored.map(|edit| serde_json::from_value::<ValueEdit>(edit).unwrap());
            prop_assert_eq!(edit.map_or(Some(old.clone()), |edit| edit.apply(Some(old))), Some(new));
        }
    }

    #[test]
    fn an_edit_holds_only_what_changed() {
        let (old, new) = (json!({"a": [1, 2, 3, 4], "b": 1}), json!({"a": [1, 3, 4, 5], "b": 1}));
        assert_eq!(
            json!(ValueEdit::between(Some(&old), Some(&new))),
            json!({"keys": {"a": {"items": [{"keep": [0, 1]}, {"keep": [2, 4]}, {"add": [5]}]}}})
        );
    }
}
