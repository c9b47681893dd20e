//! The reports that runs leave as evidence.

use tablegate_core::{Error, Report, Result};
use uuid::Uuid;

use crate::Store;
use crate::lease::Lease;
use crate::store::{RUNS, cannot};

impl Store {
    /// Keeps a run's report, whatever its outcome.
    pub fn record_run(&self, report: &Report) -> Result<()> {
        let id = Uuid::now_v7();
        let _lease = Lease::take(self, id, u64::MAX)?;
        let folder = self.create_folder(RUNS)?;
        let time = report.started_at.format("%Y%m%dT%H%M%S%.9fZ");
        let path = folder.join(format!("{time}-{id}.json"));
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

    /// The reports of all runs, oldest first.
    pub fn runs(&self) -> Result<Vec<Report>> {
        let report = |name: &String| {
            self.run_record(name)?.map_err(|cause| {
                let path = self.root().join(name);
                Error::store(format!("the run record {} is damaged", path.display()))
                    .with_detail(cause)
                    .with_help("no table depends on it, so it can be removed")
            })
        };
        self.run_names()?.iter().map(report).collect()
    }

    /// The paths in the store of all run records, oldest first.
    pub(crate) fn run_names(&self) -> Result<Vec<String>> {
        let names = self.list(RUNS)?.into_iter().map(|entry| entry.name);
        let names = names.filter(|name| name.ends_with(".json") && !name.starts_with('.'));
        let mut names: Vec<_> = names.map(|name| format!("{RUNS}/{name}")).collect();
        names.sort();
        Ok(names)
    }

    pub(crate) fn run_record(&self, name: &str) -> Result<serde_json::Result<Report>> {
        let path = self.root().join(name);
        Ok(serde_json::from_slice(&self.storage.read(&path).map_err(cannot("read", &path))?))
    }
}
