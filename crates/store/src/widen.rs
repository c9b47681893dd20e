//! Reads the values of an old file as the wider type that its column has since been given.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StructArray, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::DataType;

use crate::schema::stored_type;

/// The same values as another type, or `None` if that is not a wider one or a value would change.
pub fn widen(array: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
    let from = array.data_type();
    let cast = |array: &ArrayRef, to| {
        cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() }).ok()
    };
    match (from, to) {
        _ if from == to => Some(array.clone()),
        _ if array.logical_null_count() == array.len() => Some(new_null_array(to, array.len())),
        (DataType::Struct(old), DataType::Struct(fields))
            if old.iter().all(|it| fields.find(it.name()).is_some()) =>
        {
            let structs = array.as_struct();
            let children = fields.iter().map(|field| match structs.column_by_name(field.name()) {
                Some(child) => widen(child, field.data_type()),
                None => Some(new_null_array(field.data_type(), array.len())),
            });
            let (children, nulls) = (children.collect::<Option<_>>()?, array.nulls().cloned());
            Some(Arc::new(StructArray::try_new(fields.clone(), children, nulls).ok()?))
        }
        (DataType::List(_), DataType::List(item)) => {
            let (_, offsets, values, nulls) = array.as_list::<i32>().clone().into_parts();
            let values = widen(&values, item.data_type())?;
            Some(Arc::new(ListArray::try_new(item.clone(), offsets, values, nulls).ok()?))
        }
        _ if from.is_numeric() && to.is_numeric() => {
            cast(array, to).filter(|wide| cast(wide, from).as_ref() == Some(array))
        }
        _ if from.is_nested() || stored_type(to) != DataType::Utf8 => None,
        _ => cast(&cast(array, &DataType::Utf8)?, to),
    }
}
