//! How a table's columns and rules differ from those of its last commit.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use tablegate_core::{Code, Result, Warning};
use tablegate_operators::DataQuality;
use tablegate_store::{Snapshot, Transaction};
use twox_hash::XxHash3_128;

use super::{ColumnRecord, Record, store, stored};
use crate::model::{Model, Work};

const PREFIX: &str = "rules/";
const MOST_NAMES: usize = 5;

/// A hash of each part of an appended table's definition, by its key in a project file.
///
/// It is part of the store's format. A setting that is added to a rule must not be serialised while
/// it has its default, or every stored hash would differ.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RuleHashes(BTreeMap<String, String>);

impl RuleHashes {
    pub(crate) fn of(model: &Model<'_>, table: &str) -> Self {
        let declared = &model.tables[table];
        let query = declared.step.and_then(|at| match &model.steps[at].work {
            Some(Work::Query(query)) => Some(query.to_string()),
            _ => None,
        });
        // A script's arguments are worked out anew each day, so they cannot be compared.
        let checks = model.expectations.iter().map(|it| &it.check);
        let own = checks.filter(|it| it.table().dataset.is_none() && it.table().table == table);
        let hashes = [
            ("classifiers", hash(declared.checks.iter().flat_map(DataQuality::classifiers))),
            ("operators", hash(declared.checks.iter().flat_map(DataQuality::operators))),
            ("expect", hash(own.map(|check| check.expectation()))),
            ("sql", hash(query.iter())),
        ];
        Self(hashes.into_iter().map(|(key, hash)| (key.to_owned(), hash)).collect())
    }

    /// The warning that the committed rows passed other rules than these, if they did.
    pub(crate) fn changes(&self, table: &str, base: &Snapshot) -> Result<Option<Warning>> {
        let Some(Self(committed)) = stored(base, &format!("{PREFIX}{table}"))? else {
            return Ok(None);
        };
        let changed = committed.iter().filter(|(key, hash)| self.0.get(*key) != Some(hash));
        Ok(listed(changed.map(|(key, _)| key.as_str())).map(|keys| {
            let message = format!(
                "its definition has changed in {keys} since its last commit, and the rows that it \
                 has already were taken under the old one"
            );
            Warning::coded(Code::RuleChanged, message).on_table(table)
        }))
    }

    /// Stores them, and returns whether they replace different ones.
    pub(crate) fn store(&self, table: &str, transaction: &Transaction) -> Result<bool> {
        let key = format!("{PREFIX}{table}");
        let had_some = transaction.base().metadata().contains_key(&key);
        Ok(store(transaction, key, self)? && had_some)
    }

    pub(crate) fn remove(table: &str, transaction: &Transaction) {
        transaction.remove_metadata(&format!("{PREFIX}{table}"));
    }
}

/// The order of rules means nothing, so it does not change the hash.
fn hash(rules: impl Iterator<Item: Serialize>) -> String {
    let mut texts: Vec<_> = rules.map(|rule| serde_json::json!(rule).to_string()).collect();
    texts.sort();
    format!("{:032x}", XxHash3_128::oneshot(texts.join("\n").as_bytes()))
}

/// The warnings that a table's columns are not those of its last commit. Types are compared only
/// if `types_are_final`, since those that come from a sample may still change.
pub(crate) fn schema_changes(
    table: &str,
    committed: &Record,
    now: &Record,
    types_are_final: bool,
) -> Vec<Warning> {
    fn typed(record: &Record) -> impl Iterator<Item = (&str, &str)> {
        let live = record.columns.iter().filter(|column| !column.flags.deleted);
        live.filter_map(|ColumnRecord { name, data_type, .. }| {
            Some((&**name, data_type.as_deref()?))
        })
    }
    let (before, after): (HashMap<_, _>, HashMap<_, _>) =
        (typed(committed).collect(), typed(now).collect());
    let warning = |message: String| Warning::coded(Code::SchemaChanged, message).on_table(table);
    let new = typed(now).map(|(name, _)| name).filter(|name| !before.contains_key(name));
    let new =
        listed(new).map(|names| warning(format!("it has gained {names} since its last commit")));
    let lost = typed(committed).map(|(name, _)| name).filter(|name| !after.contains_key(name));
    let retyped = typed(now).filter(|_| types_are_final).filter_map(|(name, now)| {
        let was = before.get(name).filter(|was| **was != now)?;
        let warning = warning(format!("`{name}` has another type than in its last commit"));
        // The fields of a nested type may be the keys of a masked JSON object.
        Some(warning.on_column(name).with_detail(format_args!("it was {was}, and is {now}")))
    });
    match before.is_empty() || after.is_empty() {
        true => Vec::new(),
        false => new.into_iter().chain(lost_columns(table, lost)).chain(retyped).collect(),
    }
}

/// The warning that a table's new rows lack these columns, if there are any.
pub(crate) fn lost_columns<'a>(
    table: &str,
    columns: impl Iterator<Item = &'a str>,
) -> Option<Warning> {
    let message = format!("its rows lack {}, which its last commit has", listed(columns)?);
    Some(Warning::coded(Code::SchemaChanged, message).on_table(table))
}

fn listed<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<String> {
    let first: Vec<_> = names.by_ref().take(MOST_NAMES).map(|name| format!("`{name}`")).collect();
    match (first.join(", "), names.count()) {
        _ if first.is_empty() => None,
        (all, 0) => Some(all),
        (first, more) => Some(format!("{first} and {more} more")),
    }
}
