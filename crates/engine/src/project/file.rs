//! Project files into the values that the Rust builders make.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use tablegate_connectors::{FileSink, parse_type};
use tablegate_core::{Error, Result};
use tablegate_metaflags::Flags;
use tablegate_yaml::{self as yaml, Node, Reader, YamlPath, read_text};

use super::keys::{self, Properties, names};
use super::{
    Column, Connectors, Extractor, Module, Origin, Project, Subscriber, Table, matching_files,
};

pub(super) type Entry = (Arc<Node>, Arc<Node>);

/// All that could be read of a project, and what is wrong with the rest.
pub(super) fn read(path: &Path, connectors: &Connectors) -> Result<(Project, Vec<Error>)> {
    let file = File(Reader::default(), connectors.clone());
    let root = file.open(path)?;
    let mut project = Project::from(file.module(path, &root));
    file.settings(&root, &mut project);

    let mut seen = HashSet::from([path.canonicalize().ok()]);
    let mut pending = VecDeque::from(file.includes(path, &root));
    while let Some(path) = pending.pop_front() {
        if seen.insert(path.canonicalize().ok()) {
            // With a module lost, all that reads its tables would be reported as well.
            let node = file.open(&path)?;
            for key in names(&[keys::SETTINGS]).into_iter().filter(|key| node.get(key).is_some()) {
                let error = Error::project(format!("`{key}` belongs in the project's main file"));
                file.0.report(YamlPath::of(&node).locate(error.about(key)));
            }
            pending.extend(file.includes(&path, &node));
            project.modules.push(file.module(&path, &node));
        }
    }
    Ok((project, file.0.into_errors()))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

fn name_of(key: &Node) -> String {
    key.text().unwrap_or_default().to_owned()
}

pub(super) struct File(pub(super) Reader, pub(super) Connectors);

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
        let tables = self.section(node, "tables").iter().map(|entry| self.table(entry));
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

    fn table(&self, entry @ (_, node): &Entry) -> Table {
        self.checked(entry, keys::TABLE, |table| {
            self.origin(node, table);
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
        table.classifiers = self.list(node, "classifiers");
        table.operators = self.list(node, "operators");
        table.incomplete = self.0.error_count() > before;
        table.expectations = self.list(node, "expect");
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
