//! Gives back the space of dead runs and old versions.
//!
//! The order of the steps is what makes it safe beside running transactions:
//!
//! 1. List the files. The transaction of each had its lease by then.
//! 2. Read the newest version. A transaction that has no lease yet will start from it or later.
//! 3. Look at the leases.
//! 4. Commit what is given up. From then on the log refuses whoever would lean on it.
//! 5. Read the kept versions, which by now include the commit of every lease that was gone.
//! 6. Remove the listed files that neither those versions nor the living need.

use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;
use tablegate_core::Result;
use uuid::Uuid;

use crate::compact::Merge;
use crate::lease::{Census, Lease, owner_of};
use crate::log::version_of;
use crate::record::Record;
use crate::storage::Entry;
use crate::store::{DATA, DRAFT, FAILURES, LOG, RUNS, cannot};
use crate::{Operation, RunStamp, Snapshot, Store, runs};

/// What a vacuum is to do. By default it keeps seven days.
#[derive(Debug, Clone, Copy)]
pub struct Vacuum {
    retain: Duration,
    runs_since: Option<Duration>,
    last_runs: Option<usize>,
    dry_run: bool,
}

impl Default for Vacuum {
    fn default() -> Self {
        Self {
            retain: Duration::from_secs(7 * 24 * 60 * 60),
            runs_since: None,
            last_runs: None,
            dry_run: false,
        }
    }
}

impl Vacuum {
    /// Keeps every version that was the newest at some moment of this period before now.
    #[must_use]
    pub fn retain(mut self, period: Duration) -> Self {
        self.retain = period;
        self
    }

    /// Removes the records of runs that began before this period. By default all of them stay.
    #[must_use]
    pub fn retain_runs(mut self, period: Duration) -> Self {
        self.runs_since = Some(period);
        self
    }

    /// Removes the records of all but so many of the latest runs.
    #[must_use]
    pub fn retain_last_runs(mut self, count: usize) -> Self {
        self.last_runs = Some(count);
        self
    }

    /// Finds out what it would do, and writes nothing.
    #[must_use]
    pub fn dry_run(mut self) -> Self {
        self.dry_run = true;
        self
    }

    /// The run records that are to go.
    fn expired_runs<'a>(&self, listed: &'a [Entry], now: DateTime<Utc>) -> Vec<&'a Entry> {
        let mut records: Vec<_> =
            listed.iter().filter(|entry| runs::is_record(&entry.name)).collect();
        records.sort_by(|a, b| b.name.cmp(&a.name));
        let is_expired = |(newer, entry): &(usize, &Entry)| {
            let Some(began) = runs::started_at(&entry.name) else { return false };
            let age = (now - began).to_std().unwrap_or_default();
            self.last_runs.is_some_and(|count| *newer >= count)
                || self.runs_since.is_some_and(|period| age >= period)
        };
        records.into_iter().enumerate().filter(is_expired).map(|(_, entry)| entry).collect()
    }

    fn covers(&self, time: DateTime<Utc>, now: DateTime<Utc>) -> bool {
        (now - time).to_std().unwrap_or_default() < self.retain
    }
}

/// What a vacuum did, or in a dry run would do.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Vacuumed {
    /// Whether nothing was really done.
    pub dry_run: bool,
    /// The last version that it committed.
    pub version: Option<u64>,
    /// The tables whose small files it joined.
    pub compacted: Vec<Compacted>,
    /// The versions that it gave up.
    pub removed_versions: Option<RangeInclusive<u64>>,
    /// The files that it removed, relative to the store and sorted.
    pub removed_files: Vec<String>,
    /// Their size.
    pub removed_bytes: u64,
    /// How many transactions were running, whose files and versions it left alone.
    pub running: usize,
}

/// A table whose small files were joined.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Compacted {
    /// Its name.
    pub table: String,
    /// How many files were joined.
    pub files: usize,
}

impl Store {
    /// Joins small files, gives up versions past retention, and removes the files that no kept
    /// version and no running transaction needs. `run` says what time it is.
    pub fn vacuum(&self, run: &RunStamp, settings: Vacuum) -> Result<Vacuumed> {
        if !settings.dry_run {
            self.check_writable()?;
        }
        self.check_log_is_whole()?;
        let mut done = Vacuumed { dry_run: settings.dry_run, ..Vacuumed::default() };
        let foreseen = match self.compact(run, &mut done) {
            // Joining files takes room, so on a full disk it has to come second.
            Err(_) if !settings.dry_run => {
                self.reclaim(run, settings, None, &mut done)?;
                self.compact(run, &mut done)?
            }
            compacted => compacted?,
        };
        self.reclaim(run, settings, foreseen, &mut done).map(|()| done)
    }

    /// Gives up old versions and removes files. `foreseen` stands for the newest version in a dry run.
    fn reclaim(
        &self,
        run: &RunStamp,
        settings: Vacuum,
        foreseen: Option<Snapshot>,
        done: &mut Vacuumed,
    ) -> Result<()> {
        let writes = !settings.dry_run;
        let [data, log, runs] = [DATA, LOG, RUNS].map(|folder| self.list(folder));
        let listed = [(DATA, data?), (LOG, log?), (RUNS, runs?)];
        let (before, oldest, census) = self.steadily(|newest| {
            let newest = foreseen.as_ref().unwrap_or(newest);
            let census = Census::take(self, run.time(), writes)?;
            let oldest =
                self.oldest_to_keep(newest, &census, |it| settings.covers(it, run.time()))?;
            Ok((newest.clone(), oldest, census))
        })?;
        done.running = census.alive.len();
        let silent = census.silent.iter().map(|(owner, _)| *owner);
        let revoked: Vec<_> =
            silent.filter(|it| !before.0.record.revoked.contains_key(it)).collect();
        if writes && (oldest > before.oldest() || !revoked.is_empty()) {
            let give_up = || {
                let transaction = self.begin(run.clone())?;
                transaction.changes().oldest = oldest;
                transaction.changes().revoked.clone_from(&revoked);
                transaction.commit_as(Operation::Vacuum)
            };
            // Even a record takes room. What dead runs left can go without one.
            let committed = give_up().or_else(|error| {
                let at_work = census.alive.iter().chain(&revoked).copied().collect();
                match self.sweep(&listed, 0, None, &at_work, done) {
                    Ok((_, 1..)) => give_up(),
                    _ => Err(error),
                }
            })?;
            done.version = Some(committed.version());
        }
        if oldest > before.oldest() {
            let first = done.removed_versions.as_ref().map_or(before.oldest(), |it| *it.start());
            done.removed_versions = Some(first..=oldest - 1);
        }

        let (newest, _) = self.sweep(&listed, oldest, foreseen.as_ref(), &census.alive, done)?;
        let expired = settings.expired_runs(&listed[2].1, run.time());
        self.remove(expired.into_iter().map(|entry| (RUNS, entry)), done)?;
        let failures = self.list(FAILURES)?;
        let is_old = |entry: &&Entry| {
            entry.name.ends_with(".parquet") && !settings.covers(entry.modified, run.time())
        };
        self.remove(failures.iter().filter(is_old).map(|entry| (FAILURES, entry)), done)?;
        if writes {
            let leases: Vec<_> = census.silent.into_iter().map(|(_, lease)| lease).collect();
            self.storage.remove_all(&leases).map_err(cannot("remove files from", self.root()))?;
            self.empty_records(&listed[1].1, newest.oldest())?;
        }
        Ok(())
    }

    /// Removes the listed files that neither a version from `oldest` on nor a transaction `at_work`
    /// needs. Gives the newest version, and how many files that was.
    fn sweep(
        &self,
        listed: &[(&str, Vec<Entry>)],
        oldest: u64,
        foreseen: Option<&Snapshot>,
        at_work: &BTreeSet<Uuid>,
        done: &mut Vacuumed,
    ) -> Result<(Snapshot, usize)> {
        let (newest, needed) = self.steadily(|newest| {
            let newest = foreseen.unwrap_or(newest);
            Ok((newest.clone(), self.files_since(oldest.max(newest.oldest()), newest)?))
        })?;
        let all =
            listed.iter().flat_map(|(folder, entries)| entries.iter().map(|it| (*folder, it)));
        let unneeded = all.filter(|(folder, Entry { name, .. })| {
            let is_ours = name.ends_with(if *folder == DATA { ".parquet" } else { DRAFT });
            let is_left = owner_of(name).is_some_and(|owner| !at_work.contains(&owner));
            is_ours && is_left && !needed.contains(&format!("{folder}/{name}"))
        });
        if !done.dry_run {
            self.settle(newest.version())?;
        }
        Ok((newest, self.remove(unneeded, done)?))
    }

    /// Removes those of these files that it has not removed already, and counts them.
    fn remove<'a>(
        &self,
        files: impl Iterator<Item = (&'a str, &'a Entry)>,
        done: &mut Vacuumed,
    ) -> Result<usize> {
        let files = files.map(|(folder, entry)| (format!("{folder}/{}", entry.name), entry.bytes));
        let files: Vec<_> =
            files.filter(|(path, _)| done.removed_files.binary_search(path).is_err()).collect();
        let paths: Vec<_> = files.iter().map(|(path, _)| self.root().join(path)).collect();
        if !done.dry_run && !paths.is_empty() {
            self.storage.remove_all(&paths).map_err(cannot("remove files from", self.root()))?;
        }
        done.removed_bytes += files.iter().map(|(_, bytes)| bytes).sum::<u64>();
        done.removed_files.extend(files.into_iter().map(|(path, _)| path));
        done.removed_files.sort();
        Ok(paths.len())
    }

    /// Files would pass for a dead run's if the records that name them were lost.
    fn check_log_is_whole(&self) -> Result<()> {
        let known = self.last_listed()?.max(self.last_recorded_version()?);
        match self.latest_version()? {
            latest if latest < known => Err(self.missing(latest + 1)),
            _ => Ok(()),
        }
    }

    /// A dry run gives the version that it would have committed, without the new files.
    fn compact(&self, run: &RunStamp, done: &mut Vacuumed) -> Result<Option<Snapshot>> {
        let mut tell = |merge: &Merge| match done.compacted.last_mut() {
            Some(last) if last.table == merge.table => last.files += merge.old.len(),
            _ => done
                .compacted
                .push(Compacted { table: merge.table.clone(), files: merge.old.len() }),
        };
        let newest = self.latest()?;
        let planned = Merge::plan(&newest);
        if planned.is_empty() {
            return Ok(None);
        }
        if done.dry_run {
            let (version, committed_at) = (newest.version() + 1, run.time());
            let operation = Operation::Compact;
            let tables = newest.0.tables.clone();
            let mut record = Record {
                version,
                committed_at,
                operation,
                tables,
                edits: None,
                ..newest.0.record.clone()
            };
            for merge in &planned {
                merge.apply(&mut record.tables);
                tell(merge);
            }
            return Ok(Snapshot::new(record, None));
        }
        let transaction = self.begin(run.clone())?;
        let merges = Merge::plan(transaction.base()).into_iter();
        let merges = merges.filter_map(|merge| merge.write(&transaction).transpose());
        let merges: Vec<_> = merges.collect::<Result<_>>()?;
        if !merges.is_empty() {
            transaction.changes().merges.clone_from(&merges);
            let committed = transaction.commit_as(Operation::Compact)?;
            let held = |merge: &&Merge| committed.files().any(|file| merge.new.contains(file));
            merges.iter().filter(held).for_each(tell);
            done.version = Some(committed.version());
        }
        Ok(None)
    }

    fn oldest_to_keep(
        &self,
        newest: &Snapshot,
        census: &Census,
        is_retained: impl Fn(DateTime<Utc>) -> bool,
    ) -> Result<u64> {
        // A version is retained if the one that replaced it is recent.
        let (mut oldest, mut committed_at) = (newest.version(), newest.0.record.committed_at);
        while oldest > newest.oldest() && is_retained(committed_at) {
            oldest -= 1;
            committed_at = self.record(oldest)?.ok_or_else(|| self.missing(oldest))?.committed_at;
        }
        // Or else each vacuum would commit just to give up the commit of the one before.
        if newest.operation() == Operation::Vacuum && newest.oldest() + 1 == newest.version() {
            return Ok(newest.oldest());
        }
        Ok(oldest.min(census.keep_from.unwrap_or(u64::MAX)).max(newest.oldest()))
    }

    fn files_since(&self, oldest: u64, newest: &Snapshot) -> Result<HashSet<String>> {
        let (mut files, mut before) = (HashSet::new(), Snapshot::default());
        let earlier = (oldest..newest.version()).map(|version| self.read(version));
        for snapshot in earlier.chain([Ok(newest.clone())]) {
            let snapshot = snapshot?;
            files.extend(snapshot.files_besides(&before).map(|(_, file)| file.path().to_owned()));
            before = snapshot;
        }
        Ok(files)
    }

    /// A record is emptied and not removed, so that no slow writer can take its number again. Those
    /// that the oldest version is based on stay, and later versions need no others.
    fn empty_records(&self, listed: &[Entry], oldest: u64) -> Result<()> {
        let full = listed.iter().filter(|it| it.bytes > 0).filter_map(|it| version_of(&it.name));
        let mut old: Vec<_> = full.filter(|version| *version < oldest).collect();
        if !old.is_empty() {
            let kept = self.steadily(|newest| self.read(oldest.max(newest.oldest())))?;
            old.retain(|version| kept.chain().all(|base| base.version() != *version));
        }
        let mut old = old.into_iter().peekable();
        let owner = Uuid::now_v7();
        let _lease = old.peek().map(|_| Lease::take(self, owner, u64::MAX)).transpose()?;
        old.try_for_each(|version| self.overwrite(owner, &self.record_path(version), &[]))
    }
}
