//! Expectations from tables and scripts, with the tables that they name found.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use tablegate_connectors::{FileSource, FileTable};
use tablegate_core::{Error, Result, expand_variables};
use tablegate_expectations::{Calendar, Check, Expectation, RowScope, TableName, parse_script};
use tablegate_sql::Query;
use tablegate_yaml::{YamlPath, read_text};

use super::Model;
use super::build::Builder;
use crate::project::matching_files;

pub(crate) struct ResolvedExpectation {
    pub(crate) check: Check,
    /// The tables that it reads, as queries name them. The first is the one under test.
    pub(crate) tables: Vec<String>,
    /// The query of an `sql` expectation.
    pub(crate) query: Option<Query>,
    pub(crate) module: usize,
    pub(crate) yaml_path: YamlPath,
}

impl ResolvedExpectation {
    /// Whether it judges only the rows that a run adds to an appended table.
    pub(crate) fn is_on_new_rows(&self, model: &Model<'_>) -> bool {
        match self.check.expectation() {
            Expectation::ColumnAnomaly(_) => {
                model.tables.get(&self.tables[0]).is_some_and(|it| it.write_mode.appends())
            }
            other => other.scope() == RowScope::NewRows,
        }
    }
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

/// Adds expectations to a model, and remembers what scripts have said so far about datasets.
struct Resolver<'b, 'a> {
    builder: &'b mut Builder<'a>,
    folders: HashMap<String, PathBuf>,
    /// The dataset under which each of the project's tables was first named.
    unmapped: HashMap<String, String>,
}

pub(super) fn add(builder: &mut Builder<'_>) {
    let mut resolver = Resolver { builder, folders: HashMap::new(), unmapped: HashMap::new() };
    resolver.find_folders();
    resolver.add_all();
}

impl Resolver<'_, '_> {
    fn add_all(&mut self) {
        let calendar = &self.builder.model.calendar.clone();
        for (module, table) in
            self.builder.written_tables().filter(|(_, table)| !table.flags.deleted)
        {
            for (expectation, yaml_path) in &table.expectations {
                let is_replaced = !self.builder.model.tables[&table.name].write_mode.appends();
                if expectation.scope() == RowScope::NewRows && is_replaced {
                    let message =
                        format!("`{}` takes `scope` only with `mode: append`", table.name);
                    let help = "all the rows of a table that is replaced are new at each run";
                    self.builder
                        .refuse(yaml_path, Error::project(message).with_help(help).about("scope"));
                } else if self.builder.keep(yaml_path, expectation.validate()).is_some() {
                    let mut check =
                        Check::new(&table.name, expectation.clone()).at(yaml_path.place());
                    if let Expectation::Custom(custom) = expectation {
                        let registered =
                            self.builder.model.project.custom_expectations.get(custom.name());
                        check = registered.cloned().into_iter().fold(check, Check::with_custom);
                    }
                    self.add_check(check, module, yaml_path);
                }
            }
        }
        for (at, module) in self.builder.model.project.modules.iter().enumerate() {
            for (item, pattern) in module.expectation_files.iter().enumerate() {
                let yaml_path = module.yaml_path.key("expectation_files").item(item);
                for file in self
                    .builder
                    .keep(&yaml_path, matching_files(&module.folder, pattern))
                    .unwrap_or_default()
                {
                    for check in self
                        .builder
                        .keep(&yaml_path, read_script(&file, calendar))
                        .unwrap_or_default()
                    {
                        let yaml_path = YamlPath::at(check.place().cloned());
                        self.add_check(check, at, &yaml_path);
                    }
                }
            }
        }
    }

    fn find_folders(&mut self) {
        for module in &self.builder.model.project.modules {
            for (name, folder) in &module.datasets {
                let yaml_path = module.yaml_path.key("datasets").key(name);
                let Some(folder) = self.builder.keep(&yaml_path, expand_variables(folder)) else {
                    continue;
                };
                let folder = module.folder.join(folder);
                if self
                    .folders
                    .insert(name.clone(), folder.clone())
                    .is_some_and(|first| first != folder)
                {
                    self.builder.refuse(
                        &yaml_path,
                        Error::project(format!("the dataset `{name}` has two folders")),
                    );
                }
            }
        }
    }

    fn add_check(&mut self, check: Check, module: usize, yaml_path: &YamlPath) {
        let user = format!("an expectation on `{}`", check.table().table);
        let mut named = check.tables();
        let mut query = None;
        if let Some(sql) = check.sql_query() {
            let Some(parsed) =
                self.builder.keep(yaml_path, Query::parse(sql, &self.builder.model.names()))
            else {
                return;
            };
            named.retain(|name| self.builder.model.find(&name.table).is_ok());
            named.extend(
                parsed
                    .tables()
                    .into_iter()
                    .map(|table| TableName { dataset: None, table: table.into() }),
            );
            query = Some(parsed);
        }
        let find = |name: &TableName| match &name.dataset {
            None => self.builder.live_table(&user, &name.table, yaml_path),
            Some(dataset) if self.folders.contains_key(dataset) => {
                let found = self.dataset_table(
                    dataset,
                    &name.table,
                    &self.folders[dataset].clone(),
                    module,
                );
                self.builder.keep(yaml_path, found)
            }
            Some(dataset) => {
                let claimed = self.claim(dataset, &name.table);
                self.builder
                    .keep(yaml_path, claimed)
                    .and_then(|()| self.builder.live_table(&user, &name.table, yaml_path))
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
        self.builder.model.expectations.push(ResolvedExpectation {
            check,
            tables,
            query,
            module,
            yaml_path: yaml_path.clone(),
        });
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
        while self.builder.model.tables.contains_key(&name)
            || self.builder.model.datasets.get(&name).is_some_and(|other| other.source != source)
        {
            name.push('\'');
        }
        let owner = self.builder.model.project.modules[module].owner.clone();
        self.builder.model.datasets.entry(name.clone()).or_insert(Dataset { source, owner });
        Ok(name)
    }

    /// A dataset with no folder means the project's tables, so two of them cannot share a table.
    fn claim(&mut self, dataset: &str, table: &str) -> Result<()> {
        let map = format!("give it a folder, under `datasets:` or with `--dataset {dataset}=DIR`");
        let found = self.builder.model.find(table).map_err(|error| {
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
