//! Bounds that today's values meet, with room for tomorrow's.

use chrono::{Datelike, NaiveDate};
use datafusion::arrow::datatypes::DataType;
use serde_json::{Value, json};
use tablegate_core::Number;

use super::profile::Column;
use super::words;
use crate::draft::{Entry, counted};

/// The last words of names whose values have bounds of their own.
const NATURAL: [(&str, f64, f64); 9] = [
    ("quarter", 1.0, 4.0),
    ("month", 1.0, 12.0),
    ("week", 0.0, 53.0),
    ("day", 0.0, 31.0),
    ("hour", 0.0, 24.0),
    ("minute", 0.0, 59.0),
    ("lat latitude", -90.0, 90.0),
    ("lon lng longitude", -180.0, 180.0),
    ("percent pct percentage", 0.0, 100.0),
];
/// What may well be negative tomorrow, though it is not today.
const SIGNED: &str = "temp temperature delta change diff delay balance profit margin growth offset";
const GROWING: &str = "year yr date time timestamp ts epoch at";
/// With fewer values than this, the bounds leave five times the room.
const FEW: u64 = 30;

/// `is_key` says that it identifies rows, of its own table or another.
pub(super) fn rule(column: &Column, is_key: bool) -> Option<Entry> {
    let extent = column.seen.extent.filter(|_| column.personal().is_none())?;
    let (low, high, why) = match column.has_dates() {
        true => of_dates(extent)?,
        false if column.data_type.is_numeric() => of_numbers(column, extent, is_key),
        false => return None,
    };
    let rule = Entry::new("is_between", json!({"column_names": [column.name]})).because(why);
    let bounds = [("min_val", low), ("max_val", high)].into_iter();
    let bounds: Vec<_> = bounds.filter_map(|(key, bound)| Some((key, bound?))).collect();
    (!bounds.is_empty())
        .then(|| bounds.into_iter().fold(rule, |rule, (key, it)| rule.with(key, it)))
}

type Bounds = (Option<Value>, Option<Value>, String);

pub(super) fn date(day: f64) -> Option<NaiveDate> {
    NaiveDate::from_epoch_days(day as i32).filter(|date| (1000..=9999).contains(&date.year()))
}

fn of_dates((first, last): (f64, f64)) -> Option<Bounds> {
    let (first, last) = (date(first)?, date(last)?);
    let year = first.year() - (last.year() - first.year()).clamp(1, 30);
    let why =
        format!("From {first} to {last}. Later dates are to come, but hardly much earlier ones.");
    Some((Some(format!("{year:04}-01-01").into()), None, why))
}

fn of_numbers(column: &Column, (least, greatest): (f64, f64), is_key: bool) -> Bounds {
    let (name, values) = (&column.name, column.seen.values - column.seen.nans);
    let shown = |number: f64| match column.data_type {
        DataType::Float16 | DataType::Float32 => Number::from(number as f32),
        _ => Number::from(number),
    };
    let seen = format!("{} from {} to {}", counted(values, "value"), shown(least), shown(greatest));
    let natural = NATURAL.iter().find(|(endings, low, high)| {
        words::ends_with(name, endings)
            && !words::has(name, "per")
            && *low <= least
            && greatest <= *high
    });
    if let Some(&(_, low, high)) = natural {
        let [low, high] = [low, high].map(|bound| Some(json!(bound as i64)));
        return (low, high, format!("{seen}, within the bounds that its name implies."));
    }
    let zero = (least >= 0.0 && !words::has(name, SIGNED)).then(|| json!(0));
    let is_vast = column.data_type.is_integer() && greatest.max(-least) > 1e15;
    if is_key || is_vast || words::is_identifier(name) || words::has(name, "zip postcode") {
        let why = "is negative. An identifier has no upper bound.";
        return (zero, None, format!("Of {}, none {why}", counted(values, "value")));
    }
    if least == greatest {
        return (zero, None, format!("{seen}, which shows only that it is not negative."));
    }

    let spread = (greatest - least) * if values < FEW { 5.0 } else { 1.0 };
    let room = spread.max(greatest.max(-least) / 10.0);
    let low = zero.filter(|_| least < room).or_else(|| round(least - room, room, f64::floor));
    // Years, and moments as seconds or as `20250131`.
    let is_moment = least >= 1900.0 && (greatest <= 2200.0 || least >= 1e5);
    if is_moment && words::has(name, GROWING) || least >= 1e9 && greatest < 1.5 * least {
        return (
            low,
            None,
            format!("{seen}. It seems to grow with time, so it has no upper bound."),
        );
    }
    (low, round(greatest + room, room, f64::ceil), format!("{seen}, with room on either side."))
}

/// Rounded to the first digit of `room`.
fn round(bound: f64, room: f64, outwards: fn(f64) -> f64) -> Option<Value> {
    let exponent = room.log10().floor();
    let steps = Some(outwards(bound / 10_f64.powf(exponent))).filter(|it| it.is_finite())?;
    format!("{steps}e{exponent}").parse::<Number>().ok().map(|number| json!(number))
}
