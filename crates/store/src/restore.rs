use std::collections::{BTreeMap, HashMap};

use tablegate_core::{Error, Result};

use crate::store::DATA;
use crate::{Operation, RunStamp, Store, TableVersion, Transaction};

impl Store {
    /// Starts a transaction in which the tables and metadata of an earlier version are staged, and
    /// all others removed. It conflicts with any other change. Tables keep the
    /// [`version`](TableVersion::version) that they had then.
    pub fn restore(&self, run: RunStamp, version: u64) -> Result<Transaction> {
        let transaction = Transaction::begin(self, run, Some(version))?;
        let old = self.at(version)?;
        let found: HashMap<_, _> = self
            .list(DATA)?
            .into_iter()
            .map(|it| (format!("{DATA}/{}", it.name), it.bytes))
            .collect();
        Error::all(old.files().filter_map(|file| {
            let fault = match found.get(file.path()) {
                None => "missing",
                Some(bytes) if *bytes != file.bytes() => "damaged",
                Some(_) => return None,
            };
            let path = self.root().join(file.path());
            let message =
                format!("cannot restore version {version}: {} is {fault}", path.display());
            Some(Error::store(message))
        }))?;

        let (base, mut changes) = (transaction.base(), transaction.changes());
        changes.tables = differences(&base.0.tables, &old.0.tables);
        // These differ only by compaction.
        changes.tables.retain(|name, old| {
            old.as_ref().map(TableVersion::version) != base.table(name).map(TableVersion::version)
        });
        changes.metadata = differences(base.metadata(), old.metadata());
        (changes.operation, changes.restores) = (Operation::Restore, Some(old));
        drop(changes);
        Ok(transaction)
    }
}

fn differences<T: Clone + PartialEq>(
    from: &BTreeMap<String, T>,
    to: &BTreeMap<String, T>,
) -> BTreeMap<String, Option<T>> {
    let names = from.keys().chain(to.keys()).filter(|name| from.get(*name) != to.get(*name));
    names.map(|name| (name.clone(), to.get(name).cloned())).collect()
}
