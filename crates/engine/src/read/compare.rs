//! Committed tables beside their earlier versions, and as other engines read them.

use tablegate_append::TableFiles;
use tablegate_core::names::{Match, resolve};
use tablegate_core::{Diff, Error, Result};
use tablegate_evidence::{create_view, diff};
use tablegate_runtime::on_own_thread;

use super::Reader;
use crate::catalog::{self, Mask, Record};

impl Reader<'_> {
    /// How a table in this version differs from the version `from`, or else from the one before it
    /// was last written. Rows with one `key` are one row; with no key, rows are only added or removed.
    pub fn diff(&self, table: &str, from: Option<u64>, key: &[String]) -> Result<Diff> {
        let names = self.tables();
        let name = match resolve(table, names.iter().copied()) {
            Match::One(at) => names[at],
            _ => return Err(self.absent(table)),
        };
        let new = self.snapshot.table(name).ok_or_else(|| self.absent(table))?;
        let from = from.unwrap_or(new.version() - 1);
        let earlier = if from == 0 { Default::default() } else { self.store.at(from)? };
        let new = TableFiles::of(&self.store, new);
        let old = earlier.table(name).map_or_else(
            || TableFiles::empty(new.schema.clone()),
            |it| TableFiles::of(&self.store, it),
        );

        // A column is masked if either version tags it, or the store or the project does today.
        let mut catalogs =
            Vec::from_iter(self.project.describe(&self.options).ok().map(|plan| plan.catalog));
        for snapshot in [&earlier, &self.snapshot, &self.store.latest()?]
            .into_iter()
            .filter(|it| it.table(name).is_some())
        {
            catalogs.push(catalog::resolve(&Record::all_stored(snapshot)?, &[], &[])?);
        }
        let masks =
            || catalogs.iter().map(|catalog| Mask { catalog, tags: &self.project.masked_tags });
        let found = on_own_thread(|| diff(&old, &new, key, &self.options.resources));
        let mut found = found.map_err(|error| {
            masks().fold(error, |error: Error, mask| mask.error(error, &[name.to_owned()]))
        })?;
        for sample in [
            &mut found.added_rows,
            &mut found.removed_rows,
            &mut found.changed_from,
            &mut found.changed_to,
        ] {
            masks().for_each(|mask| mask.sample(name, sample));
        }
        (found.from, found.to) = (from, self.version());
        Ok(found)
    }

    /// A `CREATE VIEW` statement for each table, by which DuckDB reads this version of it.
    pub fn views(&self) -> Result<Vec<String>> {
        let tables = self.snapshot.tables().filter(|(name, _)| !self.is_deleted(name));
        tables
            .map(|(name, table)| create_view(name, &table.schema(), self.store.paths(table)))
            .collect()
    }
}
