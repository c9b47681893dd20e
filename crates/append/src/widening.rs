//! How the type of an appended column may grow, with no old file written again.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{DataType, FieldRef, Schema};
use tablegate_core::Result;
use tablegate_sql::Resources;
use tablegate_store::internal::widen;

use crate::TableFiles;

/// The type for a column that was `old` and whose new rows are `new`, if its committed values allow.
///
/// Numbers become wider ones and structs gain fields. Text takes any type, since it may be text only
/// for want of a value. Nothing becomes text.
pub fn wider(old: &DataType, new: &DataType) -> DataType {
    use DataType::{Decimal128, Decimal256, Float32, Float64, List, Null, Struct, Utf8};
    match (old, new) {
        (Struct(old), Struct(new)) => {
            let kept = old.iter().map(|field| match new.find(field.name()) {
                Some((_, other)) => retyped(field, wider(field.data_type(), other.data_type())),
                None => field.clone(),
            });
            let gained = new.iter().filter(|field| old.find(field.name()).is_none());
            let gained = gained.map(|field| Arc::new(field.as_ref().clone().with_nullable(true)));
            Struct(kept.chain(gained).collect())
        }
        (List(old), List(new)) => List(retyped(old, wider(old.data_type(), new.data_type()))),
        (_, Null) => old.clone(),
        (Utf8 | Null, _) | (Float32, Float64) => new.clone(),
        (Decimal128(digits, scale), Decimal128(more, finer) | Decimal256(more, finer))
            if digits <= more && scale <= finer =>
        {
            new.clone()
        }
        _ if old.is_integer() && (*new == Float64 || new.is_decimal()) => new.clone(),
        _ if old.is_integer()
            && new.is_signed_integer()
            && old.primitive_width() < new.primitive_width() =>
        {
            new.clone()
        }
        _ => old.clone(),
    }
}

/// Whether a type has text in it, which may be a part that has had no value yet.
pub fn has_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::Struct(fields) => fields.iter().any(|field| has_text(field.data_type())),
        DataType::List(item) => has_text(item.data_type()),
        other => *other == DataType::Utf8,
    }
}

/// As much of the `wanted` type as holds every value that a column has in these tables. The parts
/// that would change a value keep the column's own type.
pub fn holding(
    tables: &[TableFiles],
    column: &FieldRef,
    mut wanted: DataType,
    resources: &Resources,
) -> Result<DataType> {
    let schema = Arc::new(Schema::new([column.clone()]));
    let mut batches = tables.iter().flat_map(|table| table.read_as(&schema).batches());
    while wanted != *column.data_type()
        && let Some(batch) = batches.next()
    {
        wanted = holding_values(resources.keep_going().and(batch)?.column(0), &wanted);
    }
    Ok(wanted)
}

fn holding_values(values: &ArrayRef, wanted: &DataType) -> DataType {
    match (values.data_type(), wanted) {
        (DataType::Struct(_), DataType::Struct(fields)) => {
            let field = |field: &FieldRef| match values.as_struct().column_by_name(field.name()) {
                Some(child) => retyped(field, holding_values(child, field.data_type())),
                None => field.clone(),
            };
            DataType::Struct(fields.iter().map(field).collect())
        }
        (DataType::List(_), DataType::List(item)) => DataType::List(retyped(
            item,
            holding_values(values.as_list::<i32>().values(), item.data_type()),
        )),
        (own, _) => widen(values, wanted).map_or(own, |_| wanted).clone(),
    }
}

pub fn retyped(field: &FieldRef, data_type: DataType) -> FieldRef {
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::{Int64Array, StringArray};

    use super::*;

    #[test]
    fn types_grow_and_never_shrink_or_become_text() {
        let grown =
            |old: &str, new: &str| wider(&old.parse().unwrap(), &new.parse().unwrap()).to_string();
        assert_eq!(grown("Int64", "Float64"), "Float64");
        assert_eq!(grown("Float64", "Int64"), "Float64");
        assert_eq!(grown("Int64", "Utf8"), "Int64");
        assert_eq!(grown("Int64", "Date32"), "Int64");
        assert_eq!(grown("List(Utf8)", "List(Int64)"), "List(Int64)");
        assert_eq!(
            grown(r#"Struct("a": Int64, "b": Boolean)"#, r#"Struct("c": Utf8, "a": Float64)"#),
            r#"Struct("a": Float64, "b": Boolean, "c": Utf8)"#
        );
    }

    #[test]
    fn a_value_that_would_change_keeps_its_column_as_it_is() {
        let held = |values: ArrayRef| holding_values(&values, &DataType::Float64);
        assert_eq!(held(Arc::new(Int64Array::from(vec![1 << 53]))), DataType::Float64);
        assert_eq!(held(Arc::new(Int64Array::from(vec![(1 << 53) + 1]))), DataType::Int64);
        assert_eq!(held(Arc::new(StringArray::new_null(2))), DataType::Float64);
        assert_eq!(held(Arc::new(StringArray::from(vec!["1"]))), DataType::Utf8);
    }
}
