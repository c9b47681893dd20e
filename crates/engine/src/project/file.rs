//! Project files into the values that the Rust builders make.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use tablegate_connectors::{FileSink, parse_type};
use tablegate_core::{Error, Result};
use tablegate_metaflags::Flags;
use tablegate_yaml::{self as yaml, Node, Reader, YamlPath, read_text};

use super::keys::{self, Properties, names};
use super::variables::Variables;
use super::{
    Column, Connectors, Extractor, Loader, Module, Origin, Project, Subscriber, Table,
    matching_files,
};

pub(super) type Entry = (Arc<Node>, Arc<Node>);

/// All that could be read of a project, and what is wrong with the rest.
pub(super) fn read(path: &Path, loader: &Loader) -> Result<(Project, Vec<Error>)> {
    let mut file = File(Reader::default(), loader.connectors.clone(), Shared::default());
    let root = file.open(path)?;
    let environment = file.choose_values(&root, loader)?;

    let (mut nodes, mut foreign) =
        (vec![(path.to_owned(), file.2.variables.fill(&root, None, &file.0))], Vec::new());
    let mut seen = HashSet::from([path.canonicalize().ok()]);
    let mut pending = VecDeque::from(file.includes(path, &nodes[0].1));
    while let Some(path) = pending.pop_front() {
        if !seen.insert(path.canonicalize().ok()) {
            continue;
        }
        // With a module lost, all that reads its tables would be reported as well.
        let ending = path.extension().and_then(|it| it.to_str()).unwrap_or_default();
        if let Some(read) = loader.languages.get(ending) {
            foreign.push(Module { file: Some(path.clone()), ..read(&path)? });
            continue;
        }
        if ending == "py" {
            return Err(Error::project(format!(
                "{} is a Python module, which this program cannot run",
                path.display()
            ))
            .with_help("use the `tablegate` command of the Python package"));
        }
        let node = file.2.variables.fill(&file.open(&path)?, None, &file.0);
        for key in names(&[keys::SETTINGS]).into_iter().filter(|key| node.get(key).is_some()) {
            let error = Error::project(format!("`{key}` belongs in the project's main file"));
            file.0.report(YamlPath::of(&node).locate(error.about(key)));
        }
        pending.extend(file.includes(&path, &node));
        nodes.push((path, node));
    }

    nodes.iter().for_each(|(_, node)| file.add_rulesets(node));
    let mut project = Project::from(file.module(path, &nodes[0].1));
    project
        .modules
        .extend(nodes[1..].iter().map(|(path, node)| file.module(path, node)).chain(foreign));
    project.registry = loader.registry.clone();
    file.settings(&nodes[0].1, &mut project);
    if let Some(environment) = environment {
        project.store = file
            .0
            .get(
                &file.2.variables.fill(&environment.with_keys(|key| key == "store"), None, &file.0),
                "store",
            )
            .unwrap_or(project.store);
        project.alerts.take_if(|_| file.0.get(&environment, "alerts") == Some(false));
        if file.0.get(&environment, "subscribers") == Some(false) {
            project
                .modules
                .iter_mut()
                .for_each(|module| module.subscribers.retain(|it| it.flags.deleted));
        }
    }
    Ok((project, file.0.into_errors()))
}

pub(super) fn read_module(text: &str, folder: &Path, loader: &Loader) -> Result<Module> {
    let (mut file, mut errors) =
        (File(Reader::default(), loader.connectors.clone(), Shared::default()), Vec::new());
    let node = yaml::parse(Path::new("<text>"), text, &mut errors)?;
    file.0.fields(
        &node,
        &Vec::from_iter(names(&[keys::MODULE]).into_iter().filter(|key| *key != "include")),
    );
    file.add_rulesets(&node);
    let module = Module { file: None, ..file.module(&folder.join("<text>"), &node) };
    yaml::in_file_order(errors.into_iter().chain(file.0.into_errors())).map(|()| module)
}

/// What every file of a project can use.
#[derive(Default)]
pub(super) struct Shared {
    variables: Variables,
    rulesets: BTreeMap<String, Arc<Node>>,
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

fn name_of(key: &Node) -> String {
    key.text().unwrap_or_default().to_owned()
}

pub(super) struct File(pub(super) Reader, pub(super) Connectors, Shared);

impl File {
    fn open(&self, path: &Path) -> Result<Arc<Node>> {
        let text = read_text(path)?;
        let mut errors = Vec::new();
        let node = yaml::parse(path, &text, &mut errors)?;
        errors.into_iter().for_each(|error| self.0.report(error));
        Ok(node)
    }

    pub(super) fn refuse(&self, yaml_path: &YamlPath, error: Error) {
        self.0.report(yaml_path.locate(error));
    }

    pub(super) fn keep<T>(&self, yaml_path: &YamlPath, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.0.report(yaml_path.locate(error))).ok()
    }

    pub(super) fn required<T: DeserializeOwned>(
        &self,
        (name, node): &Entry,
        key: &str,
    ) -> Option<T> {
        if node.get(key).is_none() {
            let error = Error::project(format!("`{}` needs `{key}`", name_of(name)));
            self.0.report(error.at(name.place()));
        }
        self.0.read(node.get(key)?)
    }

    fn section<'a>(&self, node: &'a Node, key: &str) -> &'a [Entry] {
        node.get(key).map_or(&[], |section| self.0.entries(section))
    }

    fn list<T: DeserializeOwned>(&self, node: &Node, key: &str) -> Vec<(T, YamlPath)> {
        let items = node.get(key).map_or(&[][..], Node::items);
        items.iter().filter_map(|item| Some((self.0.read(item)?, YamlPath::of(item)))).collect()
    }

    /// Gives the variables their values, and returns the environment that was chosen.
    fn choose_values(&mut self, root: &Node, loader: &Loader) -> Result<Option<Arc<Node>>> {
        let mut variables = Variables(
            self.section(root, "vars")
                .iter()
                .map(|(name, value)| (name_of(name), value.clone()))
                .collect(),
        );
        let environments = self.section(root, "environments");
        let mut chosen = None;
        for (name, node) in environments {
            self.0.fields(node, &names(keys::ENVIRONMENT));
            let mut own = Variables(variables.0.clone());
            for (name, value) in self.section(node, "vars") {
                self.keep(&YamlPath::of(name), own.set(&name_of(name), value.clone()));
            }
            chosen =
                chosen.or((loader.environment == Some(name_of(name))).then(|| (node.clone(), own)));
        }
        let environment = match (&loader.environment, chosen) {
            (None, _) => None,
            (_, Some((node, own))) => Some(node).inspect(|_| variables = own),
            (Some(name), None) => {
                let error = Error::project(format!("the project has no environment `{name}`"));
                return Err(error
                    .with_nearest(name, environments.iter().filter_map(|(name, _)| name.text())));
            }
        };
        Error::all(
            loader
                .variables
                .iter()
                .filter_map(|(name, value)| variables.set_text(name, value).err()),
        )?;
        self.2.variables = variables;
        Ok(environment)
    }

    fn add_rulesets(&mut self, node: &Node) {
        for (name, rules) in self.section(node, "rulesets") {
            self.0.fields(rules, &names(keys::RULESET));
            if self.2.rulesets.insert(name_of(name), rules.clone()).is_some() {
                self.refuse(
                    &YamlPath::of(name),
                    Error::project(format!("the ruleset `{}` is declared twice", name_of(name))),
                );
            }
        }
    }

    /// The rulesets that a table uses, filled in for it.
    fn rulesets(&self, table: &str, node: &Node) -> Vec<Arc<Node>> {
        let used = self.list::<String>(node, "use").into_iter().filter_map(|(name, yaml_path)| {
            let unknown = || {
                Error::project(format!("there is no ruleset `{name}`"))
                    .with_nearest(&name, self.2.rulesets.keys().map(String::as_str))
            };
            self.keep(&yaml_path, self.2.rulesets.get(&name).ok_or_else(unknown))
        });
        used.map(|rules| self.2.variables.fill(rules, Some(table), &self.0)).collect()
    }

    /// The query in the file that `sql_file` names, which is relative to `folder`.
    pub(super) fn sql_file(&self, node: &Node, folder: &Path) -> Option<String> {
        let sql = read_text(&folder.join(self.0.get::<String>(node, "sql_file")?));
        let sql = sql.and_then(|sql| {
            self.2.variables.bind(&sql, tablegate_sql::parameters::Reader::DataFusion)
        });
        self.keep(&YamlPath::of(node.get("sql_file")?), sql)
    }

    fn includes(&self, path: &Path, node: &Node) -> Vec<PathBuf> {
        let patterns = self.list::<String>(node, "include").into_iter();
        patterns
            .filter_map(|(pattern, yaml_path)| {
                self.keep(&yaml_path, matching_files(folder_of(path), &pattern))
            })
            .flatten()
            .collect()
    }

    fn settings(&self, node: &Arc<Node>, project: &mut Project) {
        if let Some(store) = self.0.get(node, "store") {
            project.store = store;
        }
        if let Some(name) = self.0.get::<String>(node, "time_zone") {
            let zone = name.parse().map_err(|_| {
                let zones = chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name());
                Error::project(format!("unknown time zone `{name}`")).with_nearest(&name, zones)
            });
            project.time_zone = self.keep(&YamlPath::of(node), zone).unwrap_or_default();
        }
        if let Some(tags) = self.0.get(node, "masked_tags") {
            project.masked_tags = tags;
        }
        let codes = self.list::<String>(node, "fail_on").into_iter();
        project.fail_on =
            codes.filter_map(|(code, yaml_path)| self.keep(&yaml_path, code.parse())).collect();
        project.alerts = self.0.get(node, "alerts");
    }

    fn module(&self, path: &Path, node: &Arc<Node>) -> Module {
        self.0.fields(node, &names(keys::FILE));
        let tables =
            self.section(node, "tables").iter().map(|entry| self.table(entry, folder_of(path)));
        let featuresets =
            self.section(node, "featuresets").iter().map(|entry| self.featureset(entry));
        let subscribers = self.section(node, "subscribers").iter();
        let datasets = self.section(node, "datasets").iter();
        Module {
            folder: folder_of(path).to_owned(),
            file: Some(path.to_owned()),
            owner: self.0.get(node, "owner"),
            tables: tables.chain(featuresets).collect(),
            functions: Vec::new(),
            subscribers: subscribers.filter_map(|entry| self.subscriber(entry)).collect(),
            expectation_files: self.0.get(node, "expectation_files").unwrap_or_default(),
            datasets: datasets
                .filter_map(|(name, folder)| Some((name_of(name), self.0.read(folder)?)))
                .collect(),
            yaml_path: YamlPath::of(node),
        }
    }

    /// Reads the flags of a map that may have `keys`.
    fn flags(&self, node: &Node, keys: Properties) -> Flags {
        self.0.fields(node, &names(keys));
        let mut flags = Flags::default();
        flags.owner = self.0.get(node, "owner");
        flags.description = self.0.get(node, "description");
        flags.tags = self.0.get(node, "tags").unwrap_or_default();
        flags.deprecated = self.0.get(node, "deprecated").unwrap_or_default();
        flags.deleted = self.0.get(node, "deleted").unwrap_or_default();
        flags
    }

    fn table(&self, entry @ (_, node): &Entry, folder: &Path) -> Table {
        self.checked(entry, keys::TABLE, |table| {
            self.origin(node, table, folder);
            let columns = self.section(node, "columns").iter();
            table.columns = columns.map(|entry| self.column(entry, keys::COLUMN)).collect();
        })
    }

    fn featureset(&self, entry @ (_, node): &Entry) -> Table {
        self.checked(entry, keys::FEATURESET, |table| {
            let key = if table.flags.deleted {
                self.0.get(node, "key")
            } else {
                self.required(entry, "key")
            };
            let extractors = self.section(node, "extractors").iter();
            table.origin = Origin::Features {
                key: key.unwrap_or_default(),
                extractors: extractors.filter_map(|entry| self.extractor(entry)).collect(),
            };
            let features = self.section(node, "features").iter();
            table.columns = features.map(|entry| self.column(entry, keys::FEATURE)).collect();
        })
    }

    /// What tables and featuresets share; `rest` reads the `keys` that they do not.
    fn checked(
        &self,
        (name, node): &Entry,
        keys: Properties,
        rest: impl FnOnce(&mut Table),
    ) -> Table {
        let before = self.0.error_count();
        let mut table = Table::named(name_of(name));
        table.yaml_path = YamlPath::entry(name, node);
        table.flags = self.flags(node, keys);
        rest(&mut table);
        let mut rules = self.rulesets(&table.name, node);
        rules.push(Arc::clone(node));
        table.classifiers = rules.iter().flat_map(|it| self.list(it, "classifiers")).collect();
        table.operators = rules.iter().flat_map(|it| self.list(it, "operators")).collect();
        table.incomplete = self.0.error_count() > before;
        table.expectations = rules.iter().flat_map(|it| self.list(it, "expect")).collect();
        table
    }

    fn column(&self, (name, node): &Entry, keys: Properties) -> Column {
        let yaml_path = YamlPath::entry(name, node);
        let data_type = self.0.get::<String>(node, "type");
        Column {
            name: name_of(name),
            flags: self.flags(node, keys),
            data_type: data_type
                .and_then(|name| self.keep(&yaml_path.key("type"), parse_type(&name))),
            id: self.0.get(node, "id"),
            is_optional: self.0.get(node, "optional").unwrap_or(false),
            yaml_path,
        }
    }

    fn extractor(&self, entry @ (name, node): &Entry) -> Option<Extractor> {
        let flags = self.flags(node, keys::EXTRACTOR);
        let sql = if flags.deleted { String::new() } else { self.required(entry, "sql")? };
        Some(Extractor { name: name_of(name), sql, flags, yaml_path: YamlPath::entry(name, node) })
    }

    fn subscriber(&self, entry @ (name, node): &Entry) -> Option<Subscriber> {
        // With a `kind`, it is the connector that knows the other keys.
        let (has_kind, shared) = (node.get("kind").is_some(), names(keys::ANY_SUBSCRIBER));
        let own = node.with_keys(|key| shared.contains(&key));
        let flags = self.flags(if has_kind { &own } else { node }, keys::SUBSCRIBER);
        let (table, sink) = match flags.deleted {
            true => (Some(String::new()), Some(FileSink::new("").into())),
            false if has_kind => {
                (self.required(entry, "table"), self.1.sinks.read(&self.0, node, &shared))
            }
            false => (self.required(entry, "table"), self.sink(entry)),
        };
        Some(Subscriber {
            flags,
            yaml_path: YamlPath::entry(name, node),
            ..Subscriber::to(name_of(name), table?, sink?)
        })
    }
}
