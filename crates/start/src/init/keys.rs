//! Primary keys. Names and a sample propose them, and the expectation itself proves them.

use std::collections::HashSet;

use datafusion::arrow::datatypes::DataType;
use serde_json::json;
use tablegate_core::{Code, Error, Result, Warning, grouped};
use tablegate_expectations::{Calendar, Check, History, PrimaryKeyNamed, Suite};
use tablegate_sql::Session;

use super::profile::Column;
use super::{Profiled, caveat, words};
use crate::draft::{Draft, Entry, counted, key};

const LONGEST_KEY: f64 = 128.0;
/// How many columns are combined, and how many of their pairs and of their triples are proved.
const MOST_PARTS: usize = 12;
const MOST_COMPOUNDS: usize = 6;
/// A compound key counts only if unrelated columns would have repeated at least this often.
const CHANCE_REPEATS: f64 = 4.0;
const SEQUENCES: &str = "line seq sequence position pos item version revision step";

pub(super) struct Prover<'a> {
    pub(super) session: &'a Session,
    pub(super) calendar: Calendar,
}

impl Prover<'_> {
    /// How many rows each check rejects.
    pub(super) fn rejected(&self, checks: &[Check]) -> Result<Vec<u64>> {
        let (session, history) = (self.session, History::default());
        let mut rejected = Vec::new();
        for checks in checks.chunks(32) {
            let bind = Suite::bind(session.context()?, checks, &self.calendar, &history);
            let suite = session.block_on(Box::pin(bind))??;
            for found in session.block_on(Box::pin(suite.evaluate()))? {
                Error::all(found.error)?;
                rejected.push(found.result.rejected.unwrap_or(u64::MAX));
            }
        }
        Ok(rejected)
    }

    fn repeats(&self, table: &Profiled, keys: &[Vec<usize>]) -> Result<Vec<u64>> {
        let check = |key: &Vec<_>| Check::new(&table.name, PrimaryKeyNamed::new(table.names(key)));
        self.rejected(&keys.iter().map(check).collect::<Vec<_>>())
    }
}

pub(super) fn find(
    table: &mut Profiled,
    prover: &Prover<'_>,
    at: usize,
    draft: &mut Draft,
) -> Result<()> {
    if table.rows < 2 {
        return Ok(());
    }
    let own = (0..table.columns.len()).find(|&at| rank(table, at) == Some(0));
    let singles = (0..table.columns.len()).filter(|&at| {
        let column = &table.columns[at];
        let is_named = rank(table, at).is_some() || column.is_text();
        own == Some(at) || is_whole(column) && is_named && is_unique_in_sample(table, &[at])
    });
    let singles: Vec<_> = singles.map(|at| vec![at]).collect();
    let repeats: Vec<_> =
        singles.iter().map(|it| it[0]).zip(prover.repeats(table, &singles)?).collect();
    table.unique = repeats.iter().filter(|it| it.1 == 0).map(|it| it.0).collect();

    // The column that is meant as the key has a fault, which another key would hide.
    let flawed = repeats.iter().find(|&&(at, rows)| {
        own == Some(at) && rows > 0 && rows <= (table.rows / 20).max(1) && table.rows > 4
    });
    if let Some(&(column, rows)) = flawed {
        let name = &table.columns[column].name;
        let found = format!(
            "`{name}` looks like the key, but repeats or is null in {} of {}",
            grouped(rows),
            counted(table.rows, "row")
        );
        let rule = Entry::new("primarykey_named", json!({"column": name}));
        draft.tables[at].expect.push(rule.because(format!("{found}.")).off());
        let warning =
            Warning::coded(Code::NeedsReview, format!("{found}; its rule is commented out"));
        draft.warnings.push(warning.on_table(&table.name).on_column(name));
        return Ok(());
    }
    let best = table.unique.iter().filter_map(|&at| Some((rank(table, at)?, at))).min();
    table.key = match best {
        Some((_, column)) => vec![column],
        None => compound(table, prover)?,
    };
    if !table.key.is_empty() {
        draft.tables[at].expect.push(rule(table, &table.key));
    }
    Ok(())
}

pub(super) fn rule(table: &Profiled, columns: &[usize]) -> Entry {
    let (rows, caveat) = (counted(table.rows, "row"), caveat(table.rows));
    let together = if columns.len() > 1 { "Only together are they unique" } else { "Unique" };
    Entry::new("primarykey_named", json!({"column": key(&table.names(columns))}))
        .because(format!("{together} and never null in {rows}{caveat}"))
}

fn is_whole(column: &Column) -> bool {
    let is_long = column.is_text() && column.seen.extent.is_some_and(|it| it.1 > LONGEST_KEY);
    column.is_keyable() && column.seen.nulls == 0 && !is_long
}

/// How likely a unique column is to be meant as the key, the likeliest lowest.
fn rank(table: &Profiled, at: usize) -> Option<u8> {
    let column = &table.columns[at];
    let (name, seen) = (&column.name, &column.seen);
    let is_identifier = words::is_identifier(name);
    let is_own =
        words::words(name) == ["id"] || is_identifier && words::refers_to(name, &table.name);
    let is_code = column.is_text() && !seen.has_spaces;
    let is_counter = column.data_type.is_integer()
        && seen.extent.is_some_and(|(least, greatest)| greatest - least + 1.0 == table.rows as f64);
    let is_day = column.data_type == DataType::Date32;
    match at {
        _ if !column.is_keyable() => None,
        _ if is_own => Some(0),
        0 if is_identifier || is_code || is_counter || is_day => Some(1),
        // Further right, an identifier is more often another table's.
        _ if table.rows >= 100 && (is_identifier || is_code && column.personal().is_none()) => {
            Some(2 + u8::from(!is_identifier))
        }
        _ => None,
    }
}

fn is_unique_in_sample(table: &Profiled, columns: &[usize]) -> bool {
    let samples: Vec<_> = columns.iter().map(|&at| &table.columns[at].seen.sample).collect();
    let mut seen = HashSet::new();
    (0..samples[0].len())
        .all(|row| seen.insert(samples.iter().map(|it| it[row]).collect::<Vec<_>>()))
}

/// The first two or three columns that are unique together, and not by chance.
fn compound(table: &Profiled, prover: &Prover<'_>) -> Result<Vec<usize>> {
    let is_sequence = |at: usize| words::has(&table.columns[at].name, SEQUENCES);
    let parts = (0..table.columns.len()).filter(|&at| {
        let column = &table.columns[at];
        let is_dimension = !column.data_type.is_numeric()
            || at == 0
            || is_sequence(at)
            || words::is_identifier(&column.name)
            || words::ends_with(&column.name, "year quarter month week day hour");
        is_whole(column) && is_dimension && !table.unique.contains(&at)
    });
    let parts: Vec<_> = parts.take(MOST_PARTS).map(|at| vec![at]).collect();
    let longer = |keys: &[Vec<usize>]| -> Vec<Vec<usize>> {
        let joined = parts.iter().flat_map(|part| {
            let before = keys.iter().filter(|key| key.last() < part.first());
            before.map(|key| [&key[..], &part[..]].concat())
        });
        joined.collect()
    };
    let pairs = longer(&parts);
    let mut sizes = [longer(&pairs), pairs];
    sizes.iter_mut().for_each(|keys| keys.retain(|key| is_unique_in_sample(table, key)));
    if sizes.iter().all(Vec::is_empty) {
        return Ok(Vec::new());
    }

    let (rows, mut distinct) = (table.rows as f64, vec![0.0; table.columns.len()]);
    for (part, repeats) in parts.iter().zip(prover.repeats(table, &parts)?) {
        distinct[part[0]] = rows - repeats as f64;
    }
    let is_telling = |key: &Vec<usize>| {
        let counts = || key.iter().map(|&at| distinct[at]);
        let (most, all) = (counts().fold(1.0, f64::max), counts().product::<f64>());
        let by_chance = rows * (rows / most - 1.0) / 2.0 / (all / most);
        let is_numbered = matches!(key[..], [_, last] if is_sequence(last)) && most < rows;
        counts().all(|count| count > 1.0)
            && all >= rows
            && (by_chance >= CHANCE_REPEATS || is_numbered)
    };
    for keys in sizes.into_iter().rev() {
        let keys: Vec<_> = keys.into_iter().filter(is_telling).take(MOST_COMPOUNDS).collect();
        let repeats = prover.repeats(table, &keys)?;
        if let Some((key, _)) = keys.into_iter().zip(repeats).find(|(_, repeats)| *repeats == 0) {
            return Ok(key);
        }
    }
    Ok(Vec::new())
}
