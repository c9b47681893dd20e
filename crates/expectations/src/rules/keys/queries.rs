//! The two forms of each key check: an aggregate for the table's one scan, and a query that spills.

use datafusion::arrow::datatypes::DataType;
use tablegate_classifiers::ColumnPath;
use tablegate_core::{Error, Result};

use crate::bigquery::Kind;
use crate::binder::{Binder, Operand, all};
use crate::functions::{EXAMPLES, keys, library};
use crate::query::{Aggregate, Keys};
use crate::rules::{Judge, elements, judge_offenders, rejected};
use crate::sql;
use crate::table::Table;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Nulls {
    Rejected,
    OneValue,
}

fn each(parts: &[Operand], write: impl Fn(usize, &Operand) -> String) -> Vec<String> {
    parts.iter().enumerate().map(|(at, part)| write(at, part)).collect()
}

fn arguments(parts: &[Operand]) -> String {
    each(parts, |_, part| part.sql.clone()).join(", ")
}

/// What [`select`] calls the parts.
fn names(parts: &[Operand]) -> String {
    each(parts, |at, _| format!("k{at}")).join(", ")
}

fn is_whole(parts: &[Operand]) -> String {
    sql::all(&each(parts, |at, _| format!("k{at} IS NOT NULL")))
}

/// Views that share their buffers count as far more memory than they use.
fn to_hold(part: &Operand) -> String {
    match part.kind() {
        Kind::Text => sql::cast(&part.sql, &DataType::LargeUtf8),
        _ => part.sql.clone(),
    }
}

/// The keys of a table, then `more` columns.
fn select(parts: &[Operand], more: &str, table: &Table, filter: Option<&str>) -> String {
    let parts = each(parts, |at, part| format!("{} AS k{at}", to_hold(part)));
    format!("SELECT {}{more} FROM {}{}", parts.join(", "), table.sql(), sql::filter(filter))
}

fn estimate(parts: &[Operand], table: &Table) -> u64 {
    let types: Vec<DataType> = parts.iter().map(|part| part.data_type.clone()).collect();
    table.size(Some(&parts[0].label)).map_or(0, |(rows, span)| keys::estimate(rows, &types, span))
}

pub(super) fn primary_key(
    binder: &mut Binder<'_>,
    columns: &[String],
    nulls: Nulls,
) -> Result<Judge> {
    let parts: Vec<Operand> = binder.operands(columns)?.into_iter().map(Operand::key).collect();
    all(parts.iter().map(|part| part.check_single("a unique key")))?;
    let (names, rows) = (names(&parts), select(&parts, "", binder.table, binder.filter.as_deref()));
    let spilling = format!(
        "SELECT tg_offenders(n - 1, {names}) FROM (\n  SELECT {names}, count(*) AS n\n  FROM ({rows})\n  \
         WHERE {} GROUP BY {names})",
        is_whole(&parts)
    );
    let nulls_are_rejected = if nulls == Nulls::Rejected {
        format!(" OR NOT ({})", is_whole(&parts))
    } else {
        String::new()
    };
    let repeated = format!(
        "SELECT {names} FROM ({rows}) GROUP BY {names} HAVING count(*) > 1{nulls_are_rejected}"
    );
    binder.rejected =
        Some(rejected::rows_with(binder, &each(&parts, |_, part| to_hold(part)), false, &repeated));
    let keys = Some(Keys { spilling, bytes: estimate(&parts, binder.table), looks_up: false });
    let repeats = binder.aggregate(format!("tg_repeats({})", arguments(&parts)));
    let repeats = binder.add(Aggregate { keys, ..repeats });
    let whole = binder.measure(match &parts[..] {
        [one] => format!("count({})", one.sql),
        _ => format!(
            "count(nullif({}, true))",
            sql::any(&each(&parts, |_, part| format!("({} IS NULL)", part.sql)))
        ),
    });
    let rows = binder.rows();
    Ok(Box::new(move |readings| {
        let mut finding = readings.offenders(repeats, rows)?;
        let null_keys = finding.total.checked_sub(readings.count(whole)?)?;
        let rejected_nulls = null_keys.saturating_sub((nulls == Nulls::OneValue).into());
        if rejected_nulls > 0 {
            finding.rejected += rejected_nulls;
            finding.examples.truncate(EXAMPLES - 1);
            finding.examples.push("null".to_owned());
        }
        Some(finding)
    }))
}

/// Two columns in one type, in which values are equal only if they were before.
fn comparable(ours: Operand, theirs: Operand, zone: &str) -> Result<[Operand; 2]> {
    let (a, b) = (ours.kind(), theirs.kind());
    let unsigned = [&ours, &theirs].iter().any(|part| part.data_type == DataType::UInt64);
    let as_text = |part: Operand, sql: String| part.with(sql, Kind::Text);
    Ok(match (a, b) {
        _ if ours.data_type == theirs.data_type => [ours, theirs].map(Operand::key),
        (Kind::Text, Kind::Text) | (Kind::Float, Kind::Float) => [ours, theirs].map(Operand::key),
        (Kind::Int, Kind::Int) if !unsigned => {
            [ours, theirs].map(|part| part.cast(&DataType::Int64))
        }
        (Kind::Bytes, Kind::Bytes) => [ours, theirs].map(|part| part.cast(&DataType::LargeBinary)),
        _ if a.is_scalar() && a.common(b).is_some() => [ours, theirs].map(|part| {
            let sql = library::TEXT_KEY.sql(false, &[&part.sql], &[zone]);
            as_text(part, sql)
        }),
        // One odd value makes a file's column text, and the other values still have their match.
        (Kind::Text, other) | (other, Kind::Text) if other.is_scalar() => {
            [ours, theirs].map(|part| {
                let sql = library::CAST.sql(false, &[&part.sql], &["STRING", zone]);
                if part.kind() == Kind::Text { part } else { as_text(part, sql) }
            })
        }
        _ => return Err(ours.wrong_type(&format!("{b} as `{}` is", theirs.label))),
    })
}

/// SQL for each of two columns, whose values are equal when `foreignkey` takes them to be. It calls
/// the [registered](crate::register_functions) functions, and `unnest` for the elements of a list.
pub fn comparable_keys(ours: &ColumnPath, theirs: &ColumnPath, zone: &str) -> Result<[String; 2]> {
    Ok(comparable(Operand::at(ours), Operand::at(theirs), zone)?.each_ref().map(to_hold))
}

pub(super) fn foreign_key(
    binder: &mut Binder<'_>,
    columns: &[String],
    targets: &[String],
) -> Result<Judge> {
    let target = binder.target()?;
    let theirs = all(targets.iter().map(|text| Operand::new(text, target, binder.calendar)));
    let ours = binder.operands(columns);
    Error::all([&ours, &theirs].into_iter().filter_map(|parts| parts.as_ref().err().cloned()))?;
    let pairs = all(ours?.into_iter().zip(theirs?).map(|(a, b)| comparable(a, b, binder.zone())))?;
    let (ours, theirs): (Vec<_>, Vec<_>) =
        pairs.into_iter().map(|[ours, theirs]| (ours, theirs)).unzip();

    let names = names(&ours);
    let by_key = format!(
        "FROM ({}\n    UNION ALL {})\n  WHERE {} GROUP BY {names} HAVING min(is_ours) = 1",
        select(&ours, ", 1 AS is_ours", binder.table, binder.filter.as_deref()),
        select(&theirs, ", 0 AS is_ours", target, None),
        is_whole(&ours),
    );
    let (parts, has_elements) =
        (each(&ours, |_, part| to_hold(part)), ours.iter().any(|part| part.has_elements));
    binder.rejected = Some(rejected::rows_with(
        binder,
        &parts,
        has_elements,
        &format!("SELECT {names} {by_key}"),
    ));

    if ours.iter().chain(&theirs).any(|part| part.has_elements) {
        if ours.len() > 1 {
            all(ours
                .iter()
                .chain(&theirs)
                .map(|part| part.check_single("a key of several parts")))?;
        }
        let orphans = elements::orphans(
            binder,
            &ours[0],
            &to_hold(&ours[0]),
            &select(&theirs, "", target, None),
        );
        return Ok(judge_offenders(binder, orphans));
    }

    // An anti-join cannot spill, and `NOT IN` finds nothing once the target holds a null.
    let spilling = format!(
        "SELECT tg_offenders(n, {names}) FROM (\n  SELECT {names}, sum(is_ours) AS n\n  {by_key})"
    );
    // A set has slots besides its keys.
    let keys =
        Some(Keys { spilling, bytes: estimate(&theirs, target).saturating_mul(3), looks_up: true });
    let set = format!("(SELECT tg_key_set({}) FROM {})", arguments(&theirs), target.sql());
    let orphans =
        binder.aggregate(format!("tg_offenders(tg_lacks({set}, {0}), {0})", arguments(&ours)));
    let orphans = binder.add(Aggregate { keys, ..orphans });
    Ok(judge_offenders(binder, orphans))
}
