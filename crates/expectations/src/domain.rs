//! Compares a column with a rule's literals, exactly and in the column's own type.

use std::cmp::Ordering;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};
use chrono::{Datelike, NaiveTime, TimeDelta};
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use tablegate_core::reading::{Certainty, Mark, Notation, ValueKind};
use tablegate_core::{Error, Literal, Number, Result};

use crate::bigquery::dates::{Written, from_local, read_time};
use crate::bigquery::value::{instant, ticks_per_second};
use crate::bigquery::{Kind, Value};
use crate::binder::{Operand, all};
use crate::functions::library;
use crate::{Calendar, sql};

/// Up to this many members, comparing with each is quicker than hashing.
const SHORT_LIST: usize = 8;

/// A condition that is null where the column is, and otherwise whether the value is listed.
pub(crate) fn is_member(
    column: &Operand,
    values: &[Literal],
    calendar: &Calendar,
) -> Result<String> {
    let values: Vec<&Literal> = values.iter().filter(|value| **value != Literal::Null).collect();
    let members = match column.kind() {
        Kind::Text => return is_member_of_text(column, &values, calendar),
        Kind::Bytes => {
            values.iter().map(|value| sql::bytes(value.to_string().as_bytes())).collect()
        }
        Kind::Float => all(values.iter().map(|value| Ok(sql::float(float(column, value)? + 0.0))))?,
        _ => {
            let steps = Steps::of(column)?;
            let points = all(values.iter().map(|value| steps.position(value, calendar)))?;
            points.iter().filter_map(|point| steps.exactly(point)).collect()
        }
    };
    Ok(is_in(&column.clone().key().sql, &members))
}

fn is_in(value: &str, members: &[String]) -> String {
    match members {
        [] => format!("nullif({value} IS NULL, true)"),
        _ => format!("({value} IN ({}))", members.join(", ")),
    }
}

/// Text is compared as it is spelled, and a number with the cells that read as numbers.
/// As [`is_member`], but where files disagree on their notation, a cell such as `2.500` is a member
/// if either reading of it is.
pub(crate) fn may_be_member(
    column: &Operand,
    values: &[Literal],
    calendar: &Calendar,
) -> Result<String> {
    let notations = match column.reading.as_ref().map(|it| (it.kind, &it.notation)) {
        Some((Some(ValueKind::Number), Notation::Mixed)) => {
            [Mark::Point, Mark::Comma].map(Notation::Decimal)
        }
        Some((Some(ValueKind::Date), Notation::Mixed)) => {
            [Notation::DayFirst, Notation::MonthFirst]
        }
        _ => return is_member(column, values, calendar),
    };
    let each = notations.map(|notation| {
        let mut column = column.clone();
        column.reading.iter_mut().for_each(|reading| reading.notation = notation.clone());
        is_member(&column, values, calendar)
    });
    Ok(sql::any(&all(each)?))
}

fn is_member_of_text(column: &Operand, values: &[&Literal], calendar: &Calendar) -> Result<String> {
    let is_finite = |value: &Literal| matches!(value, Literal::Number(Number::Finite(_)));
    let (numbers, texts): (Vec<Literal>, _) = values.iter().copied().cloned().partition(is_finite);
    let texts: Vec<String> = texts.iter().map(|value| sql::text(&value.to_string())).collect();
    let spelled = match texts.len() {
        1..=SHORT_LIST => format!("tg_is_in({}, {})", column.sql, texts.join(", ")),
        _ => is_in(&column.sql, &texts),
    };
    if numbers.is_empty() {
        let values: Vec<_> = values.iter().copied().cloned().collect();
        let read =
            as_values(column, calendar).and_then(|it| is_member(&it, &values, calendar).ok());
        return Ok(read
            .into_iter()
            .fold(spelled, |spelled, read| format!("({spelled} OR ({read} IS TRUE))")));
    }
    Ok(format!("({spelled} OR ({} IS TRUE))", is_member(&as_number(column), &numbers, calendar)?))
}

/// Null where the text is not a number.
fn as_number(column: &Operand) -> Operand {
    let text = plain(column, ValueKind::Number);
    let sql = library::CAST.sql(true, &[&text], &["BIGNUMERIC(76, 38)", "UTC"]);
    column.clone().with(sql, Kind::Numeric)
}

/// The values of a column that is text only because of some odd cells, or of its notation. They
/// are null at the odd cells.
fn as_values(column: &Operand, calendar: &Calendar) -> Option<Operand> {
    let reading = column.reading.as_ref()?;
    let (name, kind) = match (reading.kind?, reading.certainty) {
        (ValueKind::Number, Certainty::Values) => return Some(as_number(column)),
        (ValueKind::Number, _) => return None,
        (ValueKind::Date, _) => ("TIMESTAMP", Kind::Timestamp),
        (ValueKind::Boolean, _) => ("BOOL", Kind::Bool),
    };
    let sql =
        library::CAST.sql(true, &[&plain(column, reading.kind?)], &[name, calendar.zone.name()]);
    Some(column.clone().with(sql, kind))
}

/// The column's text, with its values of this kind in plain notation.
fn plain(column: &Operand, kind: ValueKind) -> String {
    match column.reading.as_ref().filter(|reading| reading.kind == Some(kind)) {
        Some(reading) => library::PLAIN.sql(true, &[&column.sql], &[&reading.to_string()]),
        None => column.sql.clone(),
    }
}

/// A condition that holds for the values outside the bounds; `None` if those are in the wrong order.
pub(crate) fn is_outside(
    column: &Operand,
    low: &Literal,
    high: &Literal,
    calendar: &Calendar,
) -> Result<Option<String>> {
    let outside =
        |low: String, high: String| format!("({} NOT BETWEEN {low} AND {high})", column.sql);
    let or_unread =
        |outside: String| format!("({} IS NOT NULL AND ({outside} IS NOT FALSE))", column.sql);
    let no_order =
        |bound: &Literal| Error::project("NaN cannot be a bound").about(bound.to_string());
    let (from, to) = (low.to_string(), high.to_string());
    Ok(match (column.kind(), low, high) {
        (Kind::Text, Literal::Number(_), _) | (Kind::Text, _, Literal::Number(_)) => {
            is_outside(&as_number(column), low, high, calendar)?.map(or_unread)
        }
        (Kind::Text, ..) => {
            match as_values(column, calendar).map(|it| is_outside(&it, low, high, calendar)) {
                Some(Ok(outside)) => outside.map(or_unread),
                // Bounds that are not values of the column's kind are text.
                _ => (from <= to).then(|| outside(sql::text(&from), sql::text(&to))),
            }
        }
        (Kind::Bytes, ..) => {
            (from <= to).then(|| outside(sql::bytes(from.as_bytes()), sql::bytes(to.as_bytes())))
        }
        (Kind::Float, ..) => {
            let (from, to) = (float(column, low)?, float(column, high)?);
            let order = from
                .partial_cmp(&to)
                .ok_or_else(|| no_order(if from.is_nan() { low } else { high }))?;
            let [from, to] = [from, to].map(|bound| sql::float(bound + 0.0));
            order.is_le().then(|| format!("tg_is_outside({}, {from}, {to})", column.sql))
        }
        _ => {
            let steps = Steps::of(column)?;
            let points = all([low, high].map(|bound| steps.position(bound, calendar)))?;
            let order = points[0]
                .compare(&points[1])
                .ok_or_else(|| no_order(if points[0] == Number::Nan { low } else { high }))?;
            let first = steps.nearest(&points[0], RoundingMode::Ceiling).max(steps.least.clone());
            let last = steps.nearest(&points[1], RoundingMode::Floor).min(steps.most.clone());
            (order != Ordering::Greater).then(|| match first <= last {
                true => outside(steps.sql(&first), steps.sql(&last)),
                false => format!("nullif({} IS NOT NULL, false)", column.sql),
            })
        }
    })
}

fn cannot_take(column: &Operand, value: &Literal) -> Error {
    let message =
        format!("`{}` is {}, and cannot be compared with `{value}`", column.label, column.kind());
    Error::project(message).about(value.to_string())
}

fn number(column: &Operand, value: &Literal) -> Result<Number> {
    value.to_string().trim().parse().map_err(|_| cannot_take(column, value))
}

/// A literal takes the column's width, so that a Float32 0.1 equals the literal 0.1.
fn float(column: &Operand, value: &Literal) -> Result<f64> {
    let number = number(column, value)?;
    Ok(match column.data_type {
        DataType::Float16 => half::f16::from_f64(number.to_f64()).into(),
        DataType::Float32 => number.to_f32().into(),
        _ => number.to_f64(),
    })
}

/// A type whose values are the whole numbers of some step: a cent, a day, a microsecond.
struct Steps<'a> {
    column: &'a Operand,
    least: BigInt,
    most: BigInt,
    /// The digits after the point, of a number or of a second.
    scale: i64,
}

impl<'a> Steps<'a> {
    fn of(column: &'a Operand) -> Result<Self> {
        use DataType::{Decimal32, Decimal64, Decimal128, Decimal256, Time32, Time64, Timestamp};
        let ticks =
            |unit| (i128::from(ticks_per_second(unit)), i64::from(ticks_per_second(unit).ilog10()));
        let bits = 8 * column.data_type.primitive_width().unwrap_or(0);
        let (least, most, scale): (i128, i128, i64) = match column.data_type {
            Decimal32(digits, scale)
            | Decimal64(digits, scale)
            | Decimal128(digits, scale)
            | Decimal256(digits, scale) => {
                let most = BigInt::from(10).pow(digits.into()) - BigInt::from(1);
                return Ok(Self { column, least: -&most, most, scale: scale.into() });
            }
            DataType::Boolean => (0, 1, 0),
            Time32(unit) | Time64(unit) => (0, 86_400 * ticks(unit).0 - 1, ticks(unit).1),
            Timestamp(unit, _) => {
                (i128::from(i64::MIN) + 1_000_000_000, i64::MAX.into(), ticks(unit).1)
            }
            ref integer if integer.is_unsigned_integer() => (0, (1 << bits) - 1, 0),
            ref integer if integer.is_integer() || *integer == DataType::Date32 => {
                (-(1 << (bits - 1)), (1 << (bits - 1)) - 1, 0)
            }
            _ => return Err(column.wrong_type("a type whose values can be compared")),
        };
        Ok(Self { column, least: least.into(), most: most.into(), scale })
    }

    /// Where a literal lies: a number, days since 1970, or seconds since 1970 or midnight.
    fn position(&self, value: &Literal, calendar: &Calendar) -> Result<Number> {
        let (text, kind) = (value.to_string(), self.column.kind());
        let seconds = |since: TimeDelta| {
            let nanos =
                i128::from(since.num_seconds()) * 1_000_000_000 + i128::from(since.subsec_nanos());
            Number::Finite(BigDecimal::new(nanos.into(), 9))
        };
        let written = Written::read(text.trim(), 9).filter(|at| at.local.year() <= 9999);
        let position = match (kind, written) {
            (Kind::Int | Kind::Numeric, _) => return number(self.column, value),
            (Kind::Bool, _) => {
                text.to_lowercase().parse::<bool>().ok().map(|value| u8::from(value).into())
            }
            (Kind::Time, _) => read_time(text.trim(), 9)
                .filter(|(_, rest)| rest.is_empty())
                .map(|(time, _)| seconds(time)),
            (Kind::Date, Some(Written { local, zone: None })) if local.time() == NaiveTime::MIN => {
                Some(local.date().to_epoch_days().into())
            }
            (Kind::Datetime | Kind::Timestamp, Some(Written { local, zone })) => {
                let at = match (kind, zone) {
                    (Kind::Datetime, None) => local,
                    (Kind::Datetime, Some(zone)) => {
                        from_local(local, zone).with_timezone(&calendar.zone).naive_local()
                    }
                    (_, Some(zone)) => from_local(local, zone).naive_utc(),
                    (_, None) => from_local(local, calendar.zone).naive_utc(),
                };
                Some(seconds(at - chrono::NaiveDateTime::default()))
            }
            _ => None,
        };
        position.ok_or_else(|| cannot_take(self.column, value))
    }

    /// An infinity is one step beyond the type's values.
    fn nearest(&self, position: &Number, mode: RoundingMode) -> BigInt {
        match position {
            Number::Finite(exact) => {
                exact.with_scale_round(self.scale, mode).into_bigint_and_scale().0
            }
            Number::NegativeInfinity => &self.least - 1,
            _ => &self.most + 1,
        }
    }

    /// The literal of the value at that position, if the type has one.
    fn exactly(&self, position: &Number) -> Option<String> {
        let step = self.nearest(position, RoundingMode::Floor);
        let exists = step == self.nearest(position, RoundingMode::Ceiling)
            && self.least <= step
            && step <= self.most;
        exists.then(|| self.sql(&step))
    }

    fn sql(&self, step: &BigInt) -> String {
        let (data_type, ticks) = (&self.column.data_type, step.to_i64().unwrap_or_default());
        let text = match *data_type {
            DataType::Boolean => return (ticks == 1).to_string(),
            DataType::Date32 => {
                return Value::Date(instant(ticks * 86_400, TimeUnit::Second).date_naive()).sql();
            }
            DataType::Time32(unit) | DataType::Time64(unit) => {
                instant(ticks, unit).time().to_string()
            }
            DataType::Timestamp(unit, _) => format!("{:?}", instant(ticks, unit)),
            DataType::UInt64 => step.to_string(),
            _ if data_type.is_integer() => return step.to_string(),
            _ => BigDecimal::new(step.clone(), self.scale).to_plain_string(),
        };
        sql::cast(&sql::text(&text), data_type)
    }
}
