//! The rules that follow from a table's profile alone.

use std::collections::BTreeSet;

use chrono::NaiveDate;
use datafusion::arrow::datatypes::DataType;
use serde_json::{Map, Value, json};
use tablegate_core::names;

use super::profile::Column;
use super::{Profiled, caveat, ranges, words};
use crate::draft::{Entry, Table, counted};

const FEWEST_DAYS: usize = 5;
/// Files with fewer rows than this are too small to show an anomaly.
const SMALLEST_BATCH: u64 = 30;
/// Data whose last day is at most this old is taken to be arriving still.
const LONGEST_LAG: i64 = 3;

pub(super) fn suggest(table: &Profiled, today: NaiveDate, written: &mut Table) {
    let (rows, caveat) = (counted(table.rows, "row"), caveat(table.rows));
    let all = |name: &str, has: fn(&Column) -> bool, why: String| {
        let columns = table.columns.iter().filter(|it| it.seen.values > 0 && has(it));
        let columns: Vec<_> = columns.map(|column| &column.name).collect();
        (!columns.is_empty())
            .then(|| Entry::new(name, json!({"column_names": columns})).because(why))
    };
    let rules = &mut written.classifiers;
    rules.extend(all("is_not_null", |it| it.seen.nulls == 0, format!("No null in {rows}{caveat}")));
    for (at, column) in table.columns.iter().enumerate() {
        let is_linked = table.linked.contains(&at);
        let range = ranges::rule(column, is_linked || table.key == [at]);
        written.nan_is_ok |= range.is_some() && column.seen.nans > 0;
        rules.extend(range.or_else(|| set(column, table.files > 1).filter(|_| !is_linked)));
    }
    if written.nan_is_ok {
        let is_clean = |it: &Column| it.data_type.is_floating() && it.seen.nans == 0;
        rules.extend(all("is_not_nan", is_clean, "Other columns hold NaN, and these none.".into()));
    }
    // An enriched table has verdicts among its columns, which new ones must not shadow.
    if table.columns.iter().any(|column| column.name.starts_with("@td.dq.")) {
        rules.iter_mut().for_each(|rule| rule.value["prefix"] = "@td.init.".into());
    }

    written.expect.extend(table.columns.iter().find_map(|column| daily(column, today)));
    if table.rows > 0 {
        let why = format!("It has {rows}. An empty table would pass every other rule.");
        written.expect.push(Entry::new("table_count_greater", json!({"value": 1})).because(why));
    }
    if (table.files > 1 || table.is_dated) && table.rows >= SMALLEST_BATCH * table.files as u64 {
        let why =
            "From the 15th run on, it stops a batch whose columns are unlike the earlier ones.";
        written.expect.push(Entry::new("column_anomaly", json!({})).because(why));
    }
    if table.is_dated {
        written.flags.insert("mode".into(), "append".into());
    }
    let types =
        table.columns.iter().filter_map(|it| Some((it.name.clone(), family(&it.data_type)?)));
    let types: Map<_, _> = types.map(|(name, family)| (name, Value::from(family))).collect();
    if table.is_typed && !types.is_empty() {
        let rule = Entry::new("schema", json!({"columns": types, "allow_extra_columns": true}));
        written.expect.push(rule.because("The types that the files state."));
    }
}

/// What `schema` calls a type, whatever its width.
pub(super) fn family(data_type: &DataType) -> Option<&'static str> {
    Some(match data_type {
        DataType::Boolean => "BOOL",
        DataType::Date32 | DataType::Date64 => "DATE",
        DataType::Time32(_) | DataType::Time64(_) => "TIME",
        DataType::Timestamp(_, None) => "DATETIME",
        DataType::Timestamp(_, Some(_)) => "TIMESTAMP",
        DataType::Interval(_) | DataType::Duration(_) => "INTERVAL",
        DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..) => "ARRAY",
        DataType::Struct(_) => "STRUCT",
        other if other.is_integer() => "INT64",
        other if other.is_floating() => "FLOAT64",
        other if other.is_decimal() => "NUMERIC",
        other if other.is_string() => "STRING",
        other if other.is_binary() => "BYTES",
        _ => return None,
    })
}

fn set(column: &Column, has_later_files: bool) -> Option<Entry> {
    let (members, values) = (column.members()?, column.seen.values);
    let (distinct, rarest) = (members.len() as u64, members.values().map(|it| it.rows).min()?);
    // Values that were seen once or twice tell of others that were not seen at all.
    let rare = members.values().filter(|it| it.rows <= 2).count() as u64;
    let still_grows = has_later_files && members.values().any(|it| 2 * it.first_at > values);
    let is_closed = values >= 3 * distinct && rare * 10 <= distinct && !still_grows;
    // Dates, periods and batch numbers go on, and so do names and identifiers.
    let has_numbers = |text: &String| text.bytes().filter(u8::is_ascii_digit).count() >= 4;
    let goes_on = members.keys().any(has_numbers)
        || words::ends_with(&column.name, "id uuid name date day month time file version");
    if !is_closed || goes_on || distinct == 1 && values < 20 {
        return None;
    }
    let (rows, rarest) = (counted(values, "row"), counted(rarest, "time"));
    let why =
        format!("The only {} in {rows}; the rarest comes {rarest}.", counted(distinct, "value"));
    let spellings: BTreeSet<_> = members.keys().map(|text| names::fold(text)).collect();
    let doubt = if spellings.len() < members.len() {
        " Some differ only in letter case or spaces."
    } else {
        ""
    };
    let (why, members): (_, Vec<_>) = (why + doubt, members.keys().collect());
    Some(
        Entry::new("is_in", json!({"column_names": [column.name], "values": members})).because(why),
    )
}

fn daily(column: &Column, today: NaiveDate) -> Option<Entry> {
    let days = column.days().filter(|days| days.len() >= FEWEST_DAYS)?;
    let (first, last) = (ranges::date(*days.first()? as f64)?, ranges::date(*days.last()? as f64)?);
    if (last - first).num_days() + 1 != days.len() as i64 {
        return None;
    }
    let seen = format!(
        "Each of the {} from {first} to {last} has rows.",
        counted(days.len() as u64, "day")
    );
    let (end, advice) = match (today - last).num_days() {
        lag @ 0..=LONGEST_LAG => {
            (format!("current_date - {}", lag.max(1)), "More are expected daily.")
        }
        _ => (last.to_string(), "If more come daily, end with `current_date - 1`."),
    };
    let settings = json!({"column": column.name, "start_date": first, "end_date": end});
    Some(Entry::new("everyday_since", settings).because(format!("{seen} {advice}")))
}
