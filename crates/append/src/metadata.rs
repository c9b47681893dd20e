//! The entries of a commit's metadata, as types.

use serde::Serialize;
use serde::de::DeserializeOwned;
use tablegate_core::{Error, Result};
use tablegate_store::{Snapshot, Transaction};

/// The entry of a commit's metadata under `key`.
pub fn stored<T: DeserializeOwned>(snapshot: &Snapshot, key: &str) -> Result<Option<T>> {
    snapshot.metadata().get(key).map(|value| parsed(snapshot, key, value)).transpose()
}

fn parsed<T: DeserializeOwned>(
    snapshot: &Snapshot,
    key: &str,
    value: &serde_json::Value,
) -> Result<T> {
    T::deserialize(value).map_err(|cause| {
        Error::store(format!(
            "the entry `{key}` of version {} is damaged: {cause}",
            snapshot.version()
        ))
    })
}

/// The entries whose key starts with `prefix`, each with the rest of its key.
pub fn all_stored<T: DeserializeOwned>(
    snapshot: &Snapshot,
    prefix: &str,
) -> Result<Vec<(String, T)>> {
    let entry = |(key, value): (String, _)| {
        Ok((key[prefix.len()..].to_owned(), parsed(snapshot, &key, &value)?))
    };
    snapshot.metadata_starting(prefix).into_iter().map(entry).collect()
}

/// Sets an entry, and returns whether that changes it.
pub fn store(transaction: &Transaction, key: String, entry: &impl Serialize) -> Result<bool> {
    let entry = serde_json::to_value(entry).map_err(|cause| Error::store(cause.to_string()))?;
    let changes = transaction.base().metadata().get(&key) != Some(&entry);
    transaction.set_metadata(key, entry);
    Ok(changes)
}
