//! Finds one or two column values that most of a check's offending rows have, and few others.

use std::collections::HashMap;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use tablegate_core::Segment;

use crate::groups::{Groups, value_type};

/// A segment must hold this share of the offending rows, and at most that share of the others.
const LEAST_SUPPORT: f64 = 0.8;
const MOST_OTHERS: f64 = 0.5;
/// Chance puts so many of the offending rows into a given segment once in e to this power times.
const LEAST_EVIDENCE: f64 = 8.0;
const FEWEST_ROWS: u64 = 5;
const MOST_CANDIDATES: usize = 16;

/// A column and a value.
type Condition = (String, String);

/// The segment, with how many of the offending rows it holds and how many there are.
///
/// `judged` are the check's own columns, which explain nothing. `all_rows` is read only if the
/// offending rows have something in common, and must include them. It is told which columns it needs.
pub fn locate<I: Iterator<Item = Result<RecordBatch>>>(
    offending: &[&RecordBatch],
    judged: &[String],
    all_rows: impl FnOnce(&[&str]) -> Result<I>,
) -> Result<Option<(Segment, [u64; 2])>> {
    let conditions = common_values(offending, judged)?;
    if conditions.is_empty() {
        return Ok(None);
    }
    let (offenders, bad) = count(offending.iter().map(|&it| Ok(it.clone())), &conditions)?;
    let (rows, all) =
        count(all_rows(&Vec::from_iter(conditions.iter().map(|it| it.0.as_str())))?, &conditions)?;
    let costed = |pair: &(usize, usize)| {
        let (inside, size) = (*bad.get(pair)?, *all.get(pair)?);
        // A second column must earn its place by halving the rows to look at.
        let cost = size as f64 / inside as f64 * if pair.0 == pair.1 { 1.0 } else { 2.0 };
        explains((inside, size), (offenders, rows)).then_some((cost, *pair, inside))
    };
    let best = bad.keys().filter_map(costed).min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    Ok(best.map(|(_, (a, b), inside)| {
        ([a, b].map(|at| conditions[at].clone()).into(), [inside, offenders])
    }))
}

/// Whether a segment holds nearly all of a table's offending rows and few others. Each is given as its
/// offending rows and all its rows.
pub fn explains((inside, size): (u64, u64), (offenders, rows): (u64, u64)) -> bool {
    let (support, share) = (inside as f64 / offenders as f64, size as f64 / rows as f64);
    let others = (size as f64 - inside as f64) / (rows as f64 - offenders as f64);
    let divergence =
        |own: f64, by_chance: f64| if own > 0.0 { own * (own / by_chance).ln() } else { 0.0 };
    let evidence =
        offenders as f64 * (divergence(support, share) + divergence(1.0 - support, 1.0 - share));
    offenders >= FEWEST_ROWS
        && (LEAST_SUPPORT..=1.0).contains(&support)
        && (0.0..=MOST_OTHERS).contains(&others)
        && evidence >= LEAST_EVIDENCE
}

/// Each value that nearly all the rows have, with a file first.
fn common_values(batches: &[&RecordBatch], judged: &[String]) -> Result<Vec<Condition>> {
    let rows = batches.iter().map(|batch| batch.num_rows() as u64).sum::<u64>();
    let Some(first) = batches.first().filter(|_| rows >= FEWEST_ROWS) else {
        return Ok(Vec::new());
    };
    let is_category = |it: &DataType| {
        it.is_string() || it.is_integer() || matches!(it, DataType::Boolean | DataType::Date32)
    };
    let mut common = Vec::new();
    for field in first.schema_ref().fields() {
        let name = field.name();
        if !is_category(value_type(field.data_type())) || judged.contains(name) || name == "_line" {
            continue;
        }
        let mut counts = HashMap::<String, u64>::new();
        for array in batches.iter().filter_map(|batch| batch.column_by_name(name)) {
            let groups = Groups::of(array)?;
            groups
                .labels(array)?
                .into_iter()
                .zip(&groups.all)
                .for_each(|(value, group)| *counts.entry(value).or_default() += group.rows);
        }
        let value =
            counts.into_iter().find(|(_, count)| *count as f64 >= LEAST_SUPPORT * rows as f64);
        common.extend(value.map(|(value, _)| (name.clone(), value)));
    }
    common.sort_by_key(|(column, _)| column != "_file");
    common.truncate(MOST_CANDIDATES);
    Ok(common)
}

type Counts = HashMap<(usize, usize), u64>;

/// The number of rows, and of those that meet each pair of conditions. One alone is paired with itself.
fn count(
    batches: impl Iterator<Item = Result<RecordBatch>>,
    conditions: &[Condition],
) -> Result<(u64, Counts)> {
    let (mut rows, mut counts) = (0, Counts::new());
    for batch in batches {
        let (batch, mut met) = (batch?, Vec::new());
        rows += batch.num_rows() as u64;
        for (at, (column, value)) in conditions.iter().enumerate() {
            let Some(array) = batch.column_by_name(column) else { continue };
            let groups = Groups::of(array)?;
            let is_it = Vec::from_iter(groups.labels(array)?.iter().map(|it| it == value));
            met.push((
                at,
                BooleanBuffer::from_iter(
                    groups.of_rows.iter().map(|it| it.is_some_and(|it| is_it[it as usize])),
                ),
            ));
        }
        for (nth, (a, first)) in met.iter().enumerate() {
            for (b, second) in &met[nth..] {
                *counts.entry((*a, *b)).or_default() += (first & second).count_set_bits() as u64;
            }
        }
    }
    Ok((rows, counts))
}
