//! The type that holds all the values of a key, and those values as that type.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field};
use foldhash::HashMap;
use indexmap::IndexMap;
use tablegate_core::Warning;

use super::parse::{Members, Value};
use crate::census::{Census, QUORUM};
use crate::decode::Origin;
use crate::infer::Evidence;
use crate::settings::Options;
use crate::spelling::{Spelling, decode_all};
use crate::text_column::text_warning;

/// An object with more keys than this is keyed by its data, and stays JSON text.
const MAX_FIELDS: usize = 1000;

const BARE: u8 = 1;
const STRING: u8 = 1 << 1;
const LIST: u8 = 1 << 2;
const OBJECT: u8 = 1 << 3;

/// Keys in the order in which they were first seen.
#[derive(Debug, Clone, Default)]
pub(super) struct Keys(pub(super) IndexMap<String, Shape>);

impl Keys {
    /// Takes in a record. `dates` gives the spelling of each key's dates.
    pub(super) fn add_record<'a>(
        &mut self,
        members: &Members<'_>,
        dates: impl Fn(&str) -> &'a Spelling,
        options: &Options,
    ) {
        for (at, (key, value)) in members.iter().enumerate() {
            let shape = self.shape(at, key);
            shape.add(value, dates(key));
            shape.count(value, options);
        }
    }

    fn add(&mut self, members: &Members<'_>, dates: &Spelling) {
        for (at, (key, value)) in members.iter().enumerate() {
            self.shape(at, key).add(value, dates);
        }
    }

    /// The shape of a key, which most records have at the same position.
    #[inline]
    fn shape(&mut self, at: usize, key: &str) -> &mut Shape {
        let usual = self.0.get_index(at).filter(|(known, _)| *known == key).map(|_| at);
        let known = usual.or_else(|| self.0.get_index_of(key));
        let at = known.unwrap_or_else(|| self.0.insert_full(key.to_owned(), Shape::default()).0);
        &mut self.0[at]
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (key, shape) in &other.0 {
            self.0.entry(key.clone()).or_default().merge(shape);
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Shape {
    kinds: u8,
    scalars: Evidence,
    /// Taken only of a column, and not of what is nested in one.
    pub(super) census: Census,
    items: Option<Box<Shape>>,
    fields: Keys,
}

impl Default for Shape {
    fn default() -> Self {
        Self {
            kinds: 0,
            scalars: Evidence::NONE,
            census: Census::default(),
            items: None,
            fields: Keys::default(),
        }
    }
}

impl Shape {
    fn add(&mut self, value: &Value<'_>, dates: &Spelling) {
        match value {
            Value::Null => {}
            Value::Bare(text) => {
                self.kinds |= BARE;
                self.scalars.add(text.as_bytes());
            }
            Value::String(text) => {
                self.kinds |= STRING;
                if !self.scalars.is_surely_text() {
                    self.scalars.add_string(&dates.plain(text.as_bytes().trim_ascii()));
                }
            }
            Value::List(_, items) => {
                self.kinds |= LIST;
                let shape = self.items.get_or_insert_default();
                items.iter().for_each(|item| shape.add(item, dates));
            }
            Value::Object(_, members) => {
                self.kinds |= OBJECT;
                if self.fields.0.len() <= MAX_FIELDS {
                    self.fields.add(members, dates);
                }
            }
        }
    }

    #[inline]
    fn count(&mut self, value: &Value<'_>, options: &Options) {
        let census = &mut self.census;
        match value {
            Value::Null => {}
            Value::Bare(text) => census.add_bare(text.as_bytes()),
            _ if census.votes() >= QUORUM && census.is_conclusive() => {}
            Value::String(text) if text.trim_ascii().is_empty() => {}
            Value::String(text) => census.add(text.as_bytes().trim_ascii(), options),
            Value::List(..) | Value::Object(..) => census.add_nested(),
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.kinds |= other.kinds;
        self.census.merge(&other.census);
        self.scalars.merge(&other.scalars);
        if let Some(items) = &other.items {
            self.items.get_or_insert_default().merge(items);
        }
        if self.fields.0.len() <= MAX_FIELDS {
            self.fields.merge(&other.fields);
        }
    }

    pub(super) fn data_type(&self) -> DataType {
        match (self.kinds, &self.items) {
            (LIST, Some(items)) => DataType::new_list(items.data_type(), true),
            (OBJECT, _) if (1..=MAX_FIELDS).contains(&self.fields.0.len()) => {
                let fields = self.fields.0.iter();
                DataType::Struct(
                    fields.map(|(key, it)| Field::new(key, it.data_type(), true)).collect(),
                )
            }
            (kinds, _) if kinds & (LIST | OBJECT) == 0 => self.scalars.data_type(),
            _ => DataType::Utf8,
        }
    }

    pub(super) fn warning(&self, name: &str) -> Option<Warning> {
        let cause = match self.kinds.count_ones() {
            _ if self.data_type() != DataType::Utf8 => None,
            _ if self.census.has_oversized_integers() => Some(
                "because it has integers too large for INT64; declare its `type` as \
                 `NUMERIC(38, 0)`, or as STRING if they are codes",
            ),
            2.. => Some("because its values are of more than one JSON type; declare its `type`"),
            _ => None,
        };
        self.scalars.warning(name).or_else(|| Some(text_warning(name, cause?, "type")))
    }
}

/// The values as `data_type`, or else the index of one that is not of it.
pub(super) fn build(
    values: &[&Value<'_>],
    data_type: &DataType,
    dates: &Spelling,
) -> Result<ArrayRef, usize> {
    let nulls = || Some(NullBuffer::from_iter(values.iter().map(|it| !matches!(it, Value::Null))));
    match data_type {
        DataType::List(item) => {
            let lists = values.iter().enumerate().map(|(row, value)| match value {
                Value::List(_, items) => Ok(&items[..]),
                Value::Null => Ok(&[][..]),
                _ => Err(row),
            });
            let lists = lists.collect::<Result<Vec<_>, _>>()?;
            let ends = OffsetBuffer::<i32>::from_lengths(lists.iter().map(|items| items.len()));
            let items =
                build(&Vec::from_iter(lists.into_iter().flatten()), item.data_type(), dates)
                    .map_err(|at| ends.partition_point(|&end| end as usize <= at) - 1)?;
            Ok(Arc::new(
                ListArray::try_new(item.clone(), ends, items, nulls()).map_err(|_| 0_usize)?,
            ))
        }
        DataType::Struct(fields) => {
            let keys: HashMap<_, _> = fields.iter().map(|it| it.name().as_str()).zip(0..).collect();
            let mut columns = vec![vec![&Value::Null; values.len()]; fields.len()];
            for (row, value) in values.iter().enumerate() {
                match value {
                    Value::Object(_, members) => {
                        for (key, value) in members {
                            let field: usize = *keys.get(&**key).ok_or(row)?;
                            columns[field][row] = value;
                        }
                    }
                    Value::Null => {}
                    _ => return Err(row),
                }
            }
            let arrays =
                columns.iter().zip(fields).map(|(it, field)| build(it, field.data_type(), dates));
            let arrays = arrays.collect::<Result<_, _>>()?;
            Ok(Arc::new(
                StructArray::try_new(fields.clone(), arrays, nulls()).map_err(|_| 0_usize)?,
            ))
        }
        _ => {
            let cells = values.iter().map(|value| match value {
                Value::String(text) if data_type.is_temporal() => {
                    Some(dates.plain(text.as_bytes().trim_ascii()))
                }
                other => other.text().map(|text| Cow::Borrowed(text.as_bytes())),
            });
            decode_all(&cells.collect::<Vec<_>>(), data_type, Origin::Declared)
        }
    }
}
