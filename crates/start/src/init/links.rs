//! Foreign keys between the tables.

use std::collections::HashSet;

use serde_json::json;
use tablegate_core::{Code, Result, Warning, grouped};
use tablegate_expectations::{Check, ForeignKey};

use super::keys::{self, Prover};
use super::profile::Column;
use super::{Profiled, caveat, words};
use crate::draft::{Draft, Entry, counted, key};

/// Why a column may refer to a key, the best reason first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Hint {
    NamedForTable,
    SameName,
    Values,
}

struct Link {
    hint: Hint,
    from: usize,
    columns: Vec<usize>,
    to: usize,
    targets: Vec<usize>,
}

pub(super) fn find(tables: &mut [Profiled], prover: &Prover<'_>, draft: &mut Draft) -> Result<()> {
    let pairs = (0..tables.len()).flat_map(|from| (0..tables.len()).map(move |to| (from, to)));
    let links: Vec<_> = pairs.flat_map(|(from, to)| propose(tables, from, to)).collect();
    let check = |link: &Link| {
        let (from, to) = (&tables[link.from], &tables[link.to]);
        let rule = ForeignKey::new(from.names(&link.columns), &to.name, to.names(&link.targets));
        Check::new(&from.name, rule)
    };
    let orphans = prover.rejected(&links.iter().map(check).collect::<Vec<_>>())?;
    let mut links: Vec<_> = links.into_iter().zip(orphans).collect();
    links.sort_by_key(|(link, orphans)| (link.from, link.columns.clone(), link.hint, *orphans));

    let mut taken: Vec<Link> = Vec::new();
    for (link, orphans) in links {
        let (from, to) = (&tables[link.from], &tables[link.to]);
        let values = link.columns.iter().map(|&at| from.columns[at].seen.values).min().unwrap_or(0);
        let is_taken = taken.iter().any(|other| {
            (other.from, &other.columns) == (link.from, &link.columns)
                || (other.from, &other.columns, other.to) == (link.to, &link.targets, link.from)
        });
        if is_taken || orphans * 5 > values {
            continue;
        }
        let (columns, targets) = (from.names(&link.columns), to.names(&link.targets));
        let settings = json!({"column": key(&columns), "target_table": to.name, "target_column": key(&targets)});
        let (rule, all) = (Entry::new("foreignkey", settings), counted(values, "value"));
        if orphans == 0 {
            let why = format!("`{}` has each of its {all}{}", to.name, caveat(values));
            draft.tables[link.from].expect.push(rule.because(why));
            if link.targets != to.key
                && taken.iter().all(|it| (it.to, &it.targets) != (link.to, &link.targets))
            {
                draft.tables[link.to].expect.insert(0, keys::rule(to, &link.targets));
            }
        } else {
            let (columns, target, orphans) = (columns.join("`, `"), &to.name, grouped(orphans));
            let found = format!(
                "`{columns}` seems to refer to `{target}`, which lacks {orphans} of its {all}"
            );
            let why = format!("{found}. Mend them, or allow a share with `threshold`.");
            draft.tables[link.from].expect.push(rule.because(why).off());
            let warning =
                Warning::coded(Code::NeedsReview, format!("{found}; its rule is commented out"));
            draft.warnings.push(warning.on_table(&from.name));
        }
        if orphans == 0 {
            tables[link.from].linked.extend(&link.columns);
        }
        taken.push(link);
    }
    Ok(())
}

fn propose(tables: &[Profiled], from: usize, to: usize) -> Vec<Link> {
    let (ours, theirs) = (&tables[from], &tables[to]);
    let is_same = |a: &Column, b: &Column| words::words(&a.name) == words::words(&b.name);
    // Tables of the same columns are two editions of one thing, or just look alike.
    if ours.columns.len() == theirs.columns.len()
        && ours.columns.iter().zip(&theirs.columns).all(|(a, b)| a.name == b.name)
    {
        return Vec::new();
    }
    let mut links = Vec::new();
    for (at, column) in ours.columns.iter().enumerate() {
        let is_key = ours.key == [at];
        if is_key && (words::refers_to(&column.name, &ours.name) || words::is_generic(&column.name))
        {
            continue;
        }
        for &target in theirs.unique.iter().filter(|&&it| may_match(column, &theirs.columns[it])) {
            let (key, is_their_key) = (&theirs.columns[target], theirs.key == [target]);
            let hint = if words::refers_to(&column.name, &theirs.name) {
                Hint::NamedForTable
            } else if is_same(column, key) && is_their_key && !words::is_generic(&key.name) {
                Hint::SameName
            } else if is_their_key && !is_key && is_distinctive(column, key) {
                Hint::Values
            } else {
                continue;
            };
            if (is_their_key || key.is_text()) && !is_refuted(column, key) {
                links.push(Link { hint, from, columns: vec![at], to, targets: vec![target] });
            }
        }
    }
    let namesakes = theirs.key.iter().map(|&target| {
        let key = &theirs.columns[target];
        ours.columns.iter().position(|column| is_same(column, key) && may_match(column, key))
    });
    if let Some(columns) = namesakes.collect::<Option<Vec<_>>>().filter(|it| it.len() > 1) {
        links.push(Link { hint: Hint::SameName, from, columns, to, targets: theirs.key.clone() });
    }
    links
}

/// One odd value makes a file's column of numbers text.
fn may_match(column: &Column, key: &Column) -> bool {
    let is_code = |it: &Column| it.is_text() || it.data_type.is_numeric();
    column.is_keyable() && (is_code(column) && is_code(key) || column.data_type == key.data_type)
}

/// Whether values would not all be among the keys by chance, as small numbers and letters would.
fn is_distinctive(column: &Column, key: &Column) -> bool {
    let distinct = column.seen.sample.iter().filter(|&&it| it != 0).collect::<HashSet<_>>().len();
    let distinct = column.members().map_or(distinct, |members| members.len());
    let Some(((low, high), (least, greatest))) = column.seen.extent.zip(key.seen.extent) else {
        return false;
    };
    let is_within = low <= greatest && least <= high;
    if column.is_text() && key.is_text() {
        is_within && distinct >= 3 && high >= 2.0 && (column.seen.has_letters || low >= 5.0)
    } else {
        let is_sparse = greatest - least >= 100.0 * key.seen.values as f64;
        let are_numbers = column.data_type.is_numeric() && key.data_type.is_numeric();
        are_numbers && is_within && is_sparse && distinct >= 5 && low >= 1000.0
    }
}

/// Whether the samples spare a scan, as they may if one holds all the keys.
fn is_refuted(column: &Column, key: &Column) -> bool {
    if (key.seen.sample.len() as u64) < key.seen.values {
        return false;
    }
    let keys: HashSet<_> = key.seen.sample.iter().collect();
    let values = column.seen.sample.iter().filter(|&&it| it != 0);
    values.clone().filter(|value| keys.contains(value)).count() * 2 < values.count()
}
