//! From a transaction's changes to the next record of the log.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::ErrorKind as Io;

use chrono::TimeDelta;
use serde_json::Value;
use tablegate_core::{Error, ErrorKind, Result};

use crate::edit::{TableEdit, ValueEdit};
use crate::record::{Edits, FORMAT_VERSION, Record};
use crate::staging::Changes;
use crate::store::{DATA, LOG, cannot};
use crate::{DataFile, Operation, Snapshot, TableVersion, Transaction};

/// How often a record is sent to a server that neither takes it nor shows it.
const ATTEMPTS: usize = 3;

/// What became of a record that was offered to the log.
enum Offer {
    Taken,
    Beaten,
    InDoubt(Error),
}

impl Transaction {
    /// Publishes the changes as the next version, durably.
    ///
    /// If other runs have committed meanwhile it goes on top of them, unless they changed a table
    /// or an entry that this one read or wrote: that is an [`ErrorKind::Conflict`]. After an error
    /// nothing was committed, unless the message says that it may have been.
    #[must_use = "nothing was published unless this is `Ok`"]
    pub fn commit(self) -> Result<Snapshot> {
        let store = self.store();
        let mut changes = self.changes();
        changes.ended = true;
        while changes.await_sync() {}
        if let Some(refusal) = changes.refusal.take() {
            return Err(refusal.context("nothing was committed"));
        }
        self.prepare(&mut changes)?;
        loop {
            let newest = store.latest()?;
            self.check_lease(&newest.0.record, &changes)?;
            self.check_conflicts(&newest, &changes)?;
            let (snapshot, bytes) = self.next_version(&newest, &changes)?;
            let record = &snapshot.0.record;
            store.settle(newest.version())?;
            let durable = match self.offer(record, &bytes)? {
                Offer::Beaten => continue,
                Offer::Taken => store.sync_folder(&store.root().join(LOG)),
                Offer::InDoubt(error) => Err(error),
            };
            for (_, file) in snapshot.files_besides(&newest) {
                changes.files.remove(file.path());
            }
            if let Err(error) = durable {
                // The record may still be on its way, so a vacuum must revoke it before it tidies up.
                changes.lease.iter_mut().for_each(|lease| lease.abandon());
                return Err(error
                    .context(format_args!("version {} may have been committed", record.version))
                    .with_help(
                        "its files are kept; look at the store's log before running again",
                    ));
            }
            store.hint(record.uuid, record.version);
            store.remember(&snapshot);
            return Ok(snapshot);
        }
    }

    /// Makes durable all that the record will lean on.
    fn prepare(&self, changes: &mut Changes) -> Result<()> {
        let store = self.store();
        self.staging().0.lease(changes)?;
        self.claim(changes)?;
        // No other file is safe from a vacuum.
        let kept = changes.restores.iter().chain([self.base()]).flat_map(|it| it.files());
        let kept: HashSet<_> = kept.map(DataFile::path).collect();
        let mut staged = changes.tables.values().flatten().flat_map(TableVersion::files);
        if let Some(DataFile { path, .. }) = staged
            .find(|file| !changes.files.contains_key(file.path()) && !kept.contains(file.path()))
        {
            let message =
                format!("{path} is neither this transaction's file nor its base version's");
            return Err(Error::store(message));
        }
        if self.base().version() == 0 {
            store.create_folder(LOG)?;
            store.create_folder(DATA)?;
            store.sync_root()?;
        }
        if !changes.files.is_empty() {
            store.sync_folder(&store.root().join(DATA))?;
        }
        Ok(())
    }

    fn offer(&self, record: &Record, bytes: &[u8]) -> Result<Offer> {
        let store = self.store();
        let path = store.record_path(record.version);
        let mut attempt = 1;
        loop {
            let Err(cause) = store.publish(record.uuid, &path, bytes) else {
                return Ok(Offer::Taken);
            };
            let refused = !store.storage.is_remote() || cause.kind() == Io::PermissionDenied;
            let error = cannot("write", &path)(cause);
            // A failure can be reported for a write that took effect, or for its repetition.
            match store.record(record.version) {
                Ok(Some(found)) if found.uuid == record.uuid => return Ok(Offer::Taken),
                Ok(Some(_)) => return Ok(Offer::Beaten),
                Ok(None) if refused && attempt == 1 => return Err(error),
                Ok(None) if attempt < ATTEMPTS => attempt += 1,
                Ok(None) => return Ok(Offer::InDoubt(error)),
                Err(unreadable) => return Ok(Offer::InDoubt(unreadable)),
            }
        }
    }

    fn check_lease(&self, newest: &Record, changes: &Changes) -> Result<()> {
        let revoked = newest.revoked.contains_key(&self.staging().0.uuid);
        let why = match (&changes.restores, &changes.lease) {
            (Some(old), _) if old.version() < newest.oldest => {
                format!("a vacuum has removed version {}", old.version())
            }
            // The log forgets a revocation along with the versions before it.
            (_, Some(lease))
                if !revoked && newest.oldest <= changes.needs.max(1) && lease.is_in_place()? =>
            {
                return Ok(());
            }
            _ => "this run lost its lease and a vacuum may have removed its files".to_owned(),
        };
        Err(conflict(&why))
    }

    fn check_conflicts(&self, newest: &Snapshot, changes: &Changes) -> Result<()> {
        let base = self.base();
        if newest.0.record.uuid == base.0.record.uuid {
            return Ok(());
        }
        if newest.version() < base.version() {
            let message = format!("version {} has vanished from the store", base.version());
            return Err(Error::store(message));
        }
        // A restore speaks for every name, even one that it has not heard of.
        let all = changes.restores.is_some();
        let (tables, entries) =
            ([&base.0.tables, &newest.0.tables], [base.metadata(), newest.metadata()]);
        // Compaction changes a table's files and not its version.
        let table = watched(tables, &changes.tables, &changes.tables_read, all).find(|name| {
            let [before, after] = tables.map(|it| it.get(*name).map(TableVersion::version));
            before != after
        });
        let mut keys = watched(entries, &changes.metadata, &changes.metadata_read, all);
        match table.or_else(|| keys.find(|key| entries[0].get(*key) != entries[1].get(*key))) {
            None => Ok(()),
            Some(name) => Err(conflict(&format!(
                "another run changed `{name}` between versions {} and {}",
                base.version(),
                newest.version()
            ))),
        }
    }

    /// The version that follows `newest`, and the bytes of its record.
    fn next_version(&self, newest: &Snapshot, changes: &Changes) -> Result<(Snapshot, Vec<u8>)> {
        let mut record = self.record_on(newest, changes);
        let path = self.store().record_path(record.version);
        // Later versions are built on this record, so one that cannot be read would end the store.
        let read_back = |record: Record, base: Option<&Snapshot>| {
            let bytes = record.to_bytes().map_err(|cause| cannot("write", &path)(cause.into()))?;
            let snapshot =
                Snapshot::new(Record::parse(&bytes, record.version, &path)?, base.cloned());
            Ok::<_, Error>((snapshot.ok_or_else(|| Error::store("its edits do not fit"))?, bytes))
        };
        if let Some(base) = base_for(&record, newest) {
            let edits = Some(edits(base, newest, &record.tables, &changes.metadata));
            let edited = Record { tables: BTreeMap::new(), edits, ..record.clone() };
            // An edit nests deeper than its value, so a checkpoint may hold what it cannot.
            if let Ok(next) = read_back(edited, Some(base)) {
                return Ok(next);
            }
        }
        record.metadata = applied(newest.metadata(), &changes.metadata);
        read_back(record, None).map_err(|cause| {
            Error::store("the commit record could not be read back, so nothing was committed")
                .with_detail(cause.detail().unwrap_or(cause.message()))
        })
    }

    /// The next record with all its tables, and no metadata yet.
    fn record_on(&self, current: &Snapshot, changes: &Changes) -> Record {
        let newest = &current.0.record;
        let version = newest.version + 1;
        let mut tables = applied(&current.0.tables, &changes.tables);
        let mut written = Vec::new();
        for (name, table) in tables.iter_mut().filter(|it| changes.tables.contains_key(it.0)) {
            // A restored table keeps its number, which the restored metadata may refer to.
            if table.version > self.base().version() {
                table.version = version;
            }
            // An append must not bring back the files that were compacted while it ran.
            if let Some((then, now)) = self.base().table(name).zip(current.table(name)) {
                table.swap(&then.schema(), then.files(), now.files());
            }
            written.push(name.clone());
        }
        changes.merges.iter().for_each(|merge| merge.apply(&mut tables));

        let oldest = newest.oldest.max(changes.oldest).max(1);
        let mut revoked = newest.revoked.clone();
        revoked.retain(|_, since| *since >= oldest);
        revoked.extend(changes.revoked.iter().map(|owner| (*owner, version)));
        let took = TimeDelta::from_std(self.began.elapsed()).unwrap_or_default();
        let now = self.run.time().checked_add_signed(took).unwrap_or(self.run.time());
        Record {
            format_version: FORMAT_VERSION,
            version,
            uuid: self.staging().0.uuid,
            run: self.run.clone(),
            committed_at: now.max(newest.committed_at),
            operation: changes.operation,
            restores: changes.restores.as_ref().map(Snapshot::version),
            oldest,
            revoked,
            written,
            tables,
            metadata: BTreeMap::new(),
            edits: None,
        }
    }

    pub(crate) fn commit_as(self, operation: Operation) -> Result<Snapshot> {
        self.changes().operation = operation;
        self.commit()
    }
}

/// The version that a record is written against, unless it is to be a checkpoint.
///
/// It is the record's own number without its lowest set bit: 7 is based on 6, 6 on 4, and 8 on
/// nothing. So a reader needs one record for each set bit, and a change is written again once for
/// each doubling of the log. A vacuum starts afresh, so that it can give up the records before it.
fn base_for<'a>(record: &Record, newest: &'a Snapshot) -> Option<&'a Snapshot> {
    let wanted = record.version & (record.version - 1);
    let starts_afresh = wanted == 0
        || record.operation == Operation::Vacuum
        || newest.0.record.format_version < FORMAT_VERSION;
    newest.chain().take_while(|it| it.version() >= wanted).last().filter(|_| !starts_afresh)
}

/// What makes the next version of `base`. It has these tables, and these changes to the metadata of
/// `newest`.
fn edits(
    base: &Snapshot,
    newest: &Snapshot,
    tables: &BTreeMap<String, TableVersion>,
    metadata: &BTreeMap<String, Option<Value>>,
) -> Edits {
    let names = tables.keys().chain(base.0.tables.keys().filter(|it| !tables.contains_key(*it)));
    let tables = names.filter(|name| base.table(name) != tables.get(*name)).map(|name| {
        (name.clone(), tables.get(name).map(|new| TableEdit::between(base.table(name), new)))
    });
    let since = newest.chain().take_while(|it| it.version() > base.version());
    let keys: BTreeSet<_> = since.flat_map(Snapshot::named_keys).chain(metadata.keys()).collect();
    let entries = keys.into_iter().filter_map(|key| {
        let new = metadata
            .get(key)
            .map_or_else(|| newest.entry(key), |it| it.as_ref().map(Cow::Borrowed));
        Some((key.clone(), ValueEdit::between(base.entry(key).as_deref(), new.as_deref())?))
    });
    let (base_uuid, metadata) = (base.0.record.uuid, entries.collect());
    Edits { base: base.version(), base_uuid, tables: tables.collect(), metadata }
}

fn conflict(why: &str) -> Error {
    Error::new(ErrorKind::Conflict, format!("conflict: {why}, so nothing was committed"))
        .with_help("run again")
}

/// The names that no other run may have changed between two versions.
fn watched<'a, T>(
    versions: [&'a BTreeMap<String, T>; 2],
    written: &'a BTreeMap<String, Option<T>>,
    read: &'a BTreeSet<String>,
    all: bool,
) -> impl Iterator<Item = &'a String> {
    written
        .keys()
        .chain(read)
        .chain(versions.into_iter().filter(move |_| all).flat_map(BTreeMap::keys))
}

fn applied<T: Clone>(
    entries: &BTreeMap<String, T>,
    changes: &BTreeMap<String, Option<T>>,
) -> BTreeMap<String, T> {
    let mut entries = entries.clone();
    for (name, change) in changes {
        match change {
            Some(value) => entries.insert(name.clone(), value.clone()),
            None => entries.remove(name),
        };
    }
    entries
}
