//! Expectations from tables and scripts, with the tables that they name found.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use tablegate_connectors::{FileSource, FileTable};
use tablegate_core::{Error, Result, expand_variables};
use tablegate_expectations::{Calendar, Check, RowScope, TableName, parse_script};

use super::build::Builder;
use crate::project::{matching_files, read_text};
use crate::sql::Query;
use crate::yaml::Spot;

pub(crate) struct Expected {
    pub(crate) check: Check,
    /// The tables that it reads, as queries name them. The first is the one under test.
    pub(crate) tables: Vec<String>,
    /// The query of an `sql` expectation.
    pub(crate) query: Option<Query>,
    pub(crate) module: usize,
    pub(crate) spot: Spot,
}

/// A table in the folder of a dataset that a script names.
pub(crate) struct Dataset {
    pub(crate) source: FileSource,
    pub(crate) owner: Option<String>,
}

impl Dataset {
    pub(crate) fn open(&self) -> Result<FileTable> {
        self.source.open(Path::new(""), &[])
    }
}

/// What scripts have said so far about datasets.
#[derive(Default)]
struct Datasets {
    folders: HashMap<String, PathBuf>,
    /// The dataset under which each of the project's tables was first named.
    unmapped: HashMap<String, String>,
}

impl Builder<'_> {
    pub(super) fn add_expectations(&mut self, calendar: &Calendar) {
        let mut datasets = self.datasets();
        for (module, table) in self.written_tables().filter(|(_, table)| !table.flags.deleted) {
            for (expectation, spot) in &table.expectations {
                let is_replaced = !self.model.tables[&table.name].keeping.appends();
                if expectation.scope() == RowScope::NewRows && is_replaced {
                    let message =
                        format!("`{}` takes `scope` only with `mode: append`", table.name);
                    let help = "all the rows of a table that is replaced are new at each run";
                    self.refuse(spot, Error::project(message).with_help(help).about("scope"));
                } else if self.keep(spot, expectation.validate()).is_some() {
                    self.add_check(
                        Check::new(&table.name, expectation.clone()).at(spot.place()),
                        module,
                        spot,
                        &mut datasets,
                    );
                }
            }
        }
        for (at, module) in self.model.project.modules.iter().enumerate() {
            for (item, pattern) in module.expectation_files.iter().enumerate() {
                let spot = module.spot.key("expectation_files").item(item);
                for file in
                    self.keep(&spot, matching_files(&module.folder, pattern)).unwrap_or_default()
                {
                    for check in self.keep(&spot, read_script(&file, calendar)).unwrap_or_default()
                    {
                        let spot = Spot::at(check.place().cloned());
                        self.add_check(check, at, &spot, &mut datasets);
                    }
                }
            }
        }
    }

    fn datasets(&mut self) -> Datasets {
        let mut datasets = Datasets::default();
        for module in &self.model.project.modules {
            for (name, folder) in &module.datasets {
                let spot = module.spot.key("datasets").key(name);
                let Some(folder) = self.keep(&spot, expand_variables(folder)) else { continue };
                let folder = module.folder.join(folder);
                if datasets
                    .folders
                    .insert(name.clone(), folder.clone())
                    .is_some_and(|first| first != folder)
                {
                    self.refuse(
                        &spot,
                        Error::project(format!("the dataset `{name}` has two folders")),
                    );
                }
            }
        }
        datasets
    }

    fn add_check(&mut self, check: Check, module: usize, spot: &Spot, datasets: &mut Datasets) {
        let user = format!("an expectation on `{}`", check.table().table);
        let mut named = check.tables();
        let mut query = None;
        if let Some(sql) = check.sql_query() {
            let Some(parsed) = self.keep(spot, Query::parse(sql, &self.model.names())) else {
                return;
            };
            named.retain(|name| self.model.find(&name.table).is_ok());
            named.extend(
                parsed
                    .tables()
                    .into_iter()
                    .map(|table| TableName { dataset: None, table: table.into() }),
            );
            query = Some(parsed);
        }
        let find = |name: &TableName| match &name.dataset {
            None => self.live_table(&user, &name.table, spot),
            Some(dataset) if datasets.folders.contains_key(dataset) => {
                let found =
                    self.dataset_table(dataset, &name.table, &datasets.folders[dataset], module);
                self.keep(spot, found)
            }
            Some(dataset) => {
                let claimed = datasets.claim(dataset, self.model.find(&name.table), &name.table);
                self.keep(spot, claimed).and_then(|()| self.live_table(&user, &name.table, spot))
            }
        };
        let found: Vec<_> = named.iter().map(find).collect();
        let Some(tables) = found.into_iter().collect::<Option<Vec<_>>>() else { return };
        let check = check.map_tables(|name| {
            named
                .iter()
                .position(|other| other == name)
                .map_or(&name.table, |at| &tables[at])
                .clone()
        });
        self.model.expectations.push(Expected { check, tables, query, module, spot: spot.clone() });
    }

    fn dataset_table(
        &mut self,
        dataset: &str,
        table: &str,
        folder: &Path,
        module: usize,
    ) -> Result<String> {
        let source = FileSource::find(folder, table)?.ok_or_else(|| {
            let folder = folder.display();
            Error::project(format!("the dataset `{dataset}` has no table `{table}`"))
                .with_help(format!("{folder} holds no file or folder of that name"))
        })?;
        let mut name = format!("{dataset}.{table}");
        while self.model.tables.contains_key(&name)
            || self.model.datasets.get(&name).is_some_and(|other| other.source != source)
        {
            name.push('\'');
        }
        let owner = self.model.project.modules[module].owner.clone();
        self.model.datasets.entry(name.clone()).or_insert(Dataset { source, owner });
        Ok(name)
    }
}

impl Datasets {
    /// A dataset with no folder means the project's tables, so two of them cannot share a table.
    fn claim(&mut self, dataset: &str, found: Result<&str>, table: &str) -> Result<()> {
        let map = format!("give it a folder, under `datasets:` or with `--dataset {dataset}=DIR`");
        let found = found.map_err(|error| {
            let help = error.help().map_or(map.clone(), |nearest| format!("{nearest}; or {map}"));
            Error::project(format!(
                "the dataset `{dataset}` has no folder, and the project has no table `{table}`"
            ))
            .with_help(help)
        })?;
        match self.unmapped.entry(found.to_owned()).or_insert_with(|| dataset.to_owned()) {
            first if first == dataset => Ok(()),
            first => Err(Error::project(format!(
                "`{first}.{table}` and `{dataset}.{table}` would both mean the project's `{found}`"
            ))
            .with_help(map)),
        }
    }
}

fn read_script(file: &Path, calendar: &Calendar) -> Result<Vec<Check>> {
    parse_script(file, &read_text(file)?, calendar)
}
