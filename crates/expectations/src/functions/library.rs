//! Every function of single values: those that expectations call, and BigQuery's.

use std::cmp::Ordering;

pub(crate) use super::dates::{
    DATE_ADD, DATE_DIFF, DATE_TRUNC, EXTRACT, FORMAT_DATE, LAST_DAY, MAKE_DATE, PARSE_DATE,
};
use super::scalar::{Function, Returns, Setting, Takes};
use super::{dates, numbers, text};
use crate::bigquery::cast::{cast, is_of_type, to_text};
use crate::bigquery::{Kind, Value};

pub(super) const BOOL: Returns = Returns::Kind(Kind::Bool);
pub(super) const INT: Returns = Returns::Kind(Kind::Int);
pub(super) const FLOAT: Returns = Returns::Kind(Kind::Float);
pub(super) const TEXT: Returns = Returns::Kind(Kind::Text);

pub(super) fn all() -> impl Iterator<Item = &'static Function> {
    let general = [&CAST, &IS_TYPE, &COMPARE, &FLOAT_KEY, &TEXT_KEY, &PLAIN];
    let extremes = EXTREMES.iter();
    general.into_iter().chain(extremes).chain(dates::all()).chain(numbers::ALL).chain(text::ALL)
}

pub(crate) fn named(name: &str) -> Option<&'static Function> {
    all().find(|function| function.name == name)
}

pub(crate) static CAST: Function =
    Function::special("cast", &[Setting::Type, Setting::Zone], Returns::Named, |values, with| {
        cast(values.first()?, &with.to, with.zone)
    });

pub(crate) static IS_TYPE: Function =
    Function::special("is_type", &[Setting::Type, Setting::Zone], BOOL, |values, with| {
        Some(Value::Bool(is_of_type(values.first()?, &with.to, with.zone)))
    });

pub(crate) static COMPARE: Function = Function::special("compare", &[], BOOL, |values, _| {
    let [left, Value::Text(operator), right] = values else { return None };
    Some(Value::Bool(match &**operator {
        "=" => left == right,
        "<>" => left != right,
        "<" => left < right,
        "<=" => left <= right,
        ">" => left > right,
        ">=" => left >= right,
        _ => return None,
    }))
});

pub(crate) static FLOAT_KEY: Function = Function::special("float_key", &[], FLOAT, |values, _| {
    let [Value::Float(value)] = values else { return None };
    Some(Value::Float(if value.is_nan() { f64::NAN } else { value + 0.0 }))
});

/// One spelling for each number and each instant, so that keys of two types compare exactly.
pub(crate) static TEXT_KEY: Function =
    Function::special("text_key", &[Setting::Zone], TEXT, |values, with| {
        Some(Value::text(match values.first()? {
            Value::Float(whole) if whole.fract() == 0.0 => format!("{:.0}", whole + 0.0),
            Value::Float(fraction) => fraction.to_string(),
            local @ (Value::Date(_) | Value::Datetime(_)) => {
                to_text(&cast(local, &Kind::Timestamp.into(), with.zone)?, with.zone)
            }
            other => to_text(other, with.zone),
        }))
    });

/// A cell of a text column in plain notation, or an error if it is not a value of the column's kind.
pub(crate) static PLAIN: Function =
    Function::special("plain", &[Setting::Reading], TEXT, |values, with| {
        let ([Value::Text(cell)], Some(reading)) = (values, &with.reading) else { return None };
        Some(Value::text(reading.notation.plain(reading.kind?, cell.trim())?.into_owned()))
    });

static EXTREMES: &[Function] = &[
    Function::new("greatest", Takes::Alike, Returns::LikeFirst, |all, _| {
        extreme(all, Ordering::Greater)
    }),
    Function::new("least", Takes::Alike, Returns::LikeFirst, |all, _| extreme(all, Ordering::Less)),
];

fn extreme<'a>(values: &[Value<'a>], wanted: Ordering) -> Option<Value<'a>> {
    values.iter().cloned().reduce(|best, next| match next.partial_cmp(&best) {
        None => Value::Float(f64::NAN),
        Some(order) if order == wanted => next,
        Some(_) => best,
    })
}
