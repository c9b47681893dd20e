//! The reports that runs leave as evidence.

use std::collections::VecDeque;

use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use tablegate_core::{Code, Error, Outcome, Report, Result, Warning};
use uuid::Uuid;

use crate::Store;
use crate::lease::Lease;
use crate::storage::if_found;
use crate::store::{RUNS, cannot};

/// How a record's name spells the start of its run.
const TIME: &str = "%Y%m%dT%H%M%S%.9fZ";
/// What a record's name has in place of the logical date, if its run did not pass.
const FAILED: &str = "failed";

impl Store {
    /// Keeps a run's report, whatever its outcome.
    pub fn record_run(&self, report: &Report) -> Result<()> {
        let id = Uuid::now_v7();
        let _lease = Lease::take(self, id, u64::MAX)?;
        let folder = self.create_folder(RUNS)?;
        let time = report.started_at.format(TIME);
        let day = if report.outcome == Outcome::Passed || report.version.is_some() {
            report.today.to_string()
        } else {
            FAILED.into()
        };
        let path = folder.join(format!("{time}-{id}.{day}.json"));
        let bytes = serde_json::to_vec(report).map_err(|it| cannot("write", &path)(it.into()))?;
        serde_json::from_slice::<Report>(&bytes).map(drop).map_err(|cause| {
            Error::store("the run record could not be read back, so it was not written")
                .with_detail(cause)
        })?;
        match self.publish(id, &path, &bytes) {
            // The name is unique, so this is our own write, sent again.
            Err(_) if self.storage.exists(&path).unwrap_or(false) => {}
            published => published.map_err(cannot("write", &path))?,
        }
        self.sync_folder(&folder)?;
        self.sync_folder(self.root())
    }

    /// The reports of all runs, oldest first. It leaves out any that is [damaged](Self::damaged_runs).
    pub fn runs(&self) -> Result<Vec<Report>> {
        let report = |name: &String| Ok(self.run_record(name)?.and_then(Result::ok));
        self.run_names()?.iter().map(report).filter_map(Result::transpose).collect()
    }

    /// A warning for each run record that cannot be read.
    pub fn damaged_runs(&self) -> Result<Vec<Warning>> {
        let warning = |name: &String| Ok(self.run_record(name)?.and_then(Result::err));
        self.run_names()?.iter().map(warning).filter_map(Result::transpose).collect()
    }

    /// The paths in the store of all run records, oldest first.
    pub(crate) fn run_names(&self) -> Result<Vec<String>> {
        let folder = self.root().join(RUNS);
        let names = if_found(self.storage.names(&folder)).map_err(cannot("read", &folder))?;
        let names = names.into_iter().flatten().filter(|name| is_record(name));
        let mut names: Vec<_> = names.map(|name| format!("{RUNS}/{name}")).collect();
        names.sort_unstable();
        Ok(names)
    }

    /// `None` if a vacuum has removed it since it was listed.
    pub(crate) fn run_record(&self, name: &str) -> Result<Option<Result<Report, Warning>>> {
        let path = self.root().join(name);
        let bytes = if_found(self.storage.read(&path)).map_err(cannot("read", &path))?;
        let damaged = |_| {
            let message = format!(
                "the run record {} is damaged, so its run is left out; no table depends on it, and it can be removed",
                path.display()
            );
            Warning::coded(Code::RunNotRecorded, message)
        };
        let Some(bytes) = bytes else { return Ok(None) };
        Ok(Some(serde_json::from_slice(&bytes).map_err(damaged)))
    }

    /// The version that the last run to commit one recorded, or else 0.
    pub(crate) fn last_recorded_version(&self) -> Result<u64> {
        for name in self.run_names()?.iter().rev().filter(|name| !has_failed(name)) {
            if let Some(Ok(Report { version: Some(version), .. })) = self.run_record(name)? {
                return Ok(version);
            }
        }
        Ok(0)
    }
}

pub(crate) fn is_record(name: &str) -> bool {
    name.ends_with(".json") && !name.starts_with('.')
}

/// When the run of a record with this name began.
pub(crate) fn started_at(name: &str) -> Option<DateTime<Utc>> {
    let time = name.rsplit('/').next()?.split_once('-')?.0;
    NaiveDateTime::parse_from_str(time, TIME).ok().map(|time| time.and_utc())
}

fn has_failed(name: &str) -> bool {
    name.rsplit('.').nth(1) == Some(FAILED)
}

/// The records of the runs that passed, which are read from the newest on, as far as they are needed.
pub struct RecentRuns<'a> {
    store: &'a Store,
    /// Oldest first.
    unread: Vec<String>,
    /// Oldest first.
    pub reports: VecDeque<Report>,
    /// One for each record that turned out to be damaged.
    pub warnings: Vec<Warning>,
}

impl<'a> RecentRuns<'a> {
    /// With none read yet.
    pub fn of(store: &'a Store) -> Result<Self> {
        let mut unread = store.run_names()?;
        unread.retain(|name| !has_failed(name));
        Ok(Self { store, unread, reports: VecDeque::new(), warnings: Vec::new() })
    }

    /// Reads up to so many more.
    pub fn read(&mut self, count: usize) -> Result<()> {
        for name in self.unread.split_off(self.unread.len().saturating_sub(count)).iter().rev() {
            match self.store.run_record(name)? {
                Some(Ok(report)) => self.reports.push_front(report),
                Some(Err(warning)) => self.warnings.push(warning),
                None => {}
            }
        }
        Ok(())
    }

    /// Up to so many of the latest runs that failed since the last one that is not read, oldest first.
    pub fn failed(&self, most: usize) -> Result<Vec<Report>> {
        let mut names = self.store.run_names()?;
        names.retain(|name| has_failed(name) && Some(name) > self.unread.last());
        let latest = names[names.len().saturating_sub(most)..].iter();
        latest
            .filter_map(|name| self.store.run_record(name).map(|it| it?.ok()).transpose())
            .collect()
    }

    /// Whether all are read.
    pub fn is_complete(&self) -> bool {
        self.unread.is_empty()
    }

    /// Whether a run that is not read yet may have a logical date after this one. A name from store
    /// format 1 has only the real time, which stands in for that date.
    pub fn has_unread_after(&self, day: NaiveDate) -> bool {
        let text = day.to_string();
        self.unread.iter().any(|name| match name.rsplit('.').nth(1) {
            Some(date) if date.len() == text.len() => *date > *text,
            _ => started_at(name).is_none_or(|time| time.date_naive() > day),
        })
    }
}
