//! The entries of a commit's metadata, as types.

use serde::Serialize;
use serde::de::DeserializeOwned;
use tablegate_core::{Error, Result};
use tablegate_store::{Snapshot, Transaction};

/// The entry of a commit's metadata under `key`.
pub fn stored<T: DeserializeOwned>(snapshot: &Snapshot, key: &str) -> Result<Option<T>> {
    let entry = snapshot.metadata().get(key).map(T::deserialize).transpose();
    entry.map_err(|cause| {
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
    let keys = snapshot.metadata().keys().filter_map(|key| Some((key, key.strip_prefix(prefix)?)));
    let entry = |(key, name): (&String, &str)| {
        Some(stored(snapshot, key).transpose()?.map(|it| (name.to_owned(), it)))
    };
    keys.filter_map(entry).collect()
}

/// Sets an entry, and returns whether that changes it.
pub fn store(transaction: &Transaction, key: String, entry: &impl Serialize) -> Result<bool> {
    let entry = serde_json::to_value(entry).map_err(|cause| Error::store(cause.to_string()))?;
    let changes = transaction.base().metadata().get(&key) != Some(&entry);
    transaction.set_metadata(key, entry);
    Ok(changes)
}
