//! What makes each table and what receives it, in dependency order.

use std::collections::BTreeSet;

use tablegate_core::Error;
use tablegate_core::names::{self, Match};
use tablegate_sql::Query;
use tablegate_yaml::YamlPath;

use super::build::Builder;
use super::{ResolvedSubscriber, Step, Work, uses_deleted};
use crate::project::{Destination, Extractor, Input, Origin, Subscriber, Table};

impl<'a> Builder<'a> {
    pub(super) fn plan_all(&mut self) {
        let names: Vec<String> = self.model.tables.keys().cloned().collect();
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        for (module, table) in self.written_tables().filter(|(_, table)| !table.flags.deleted) {
            let sql = |builder: &mut Self, sql: &str, yaml_path: &YamlPath| {
                builder.keep(&yaml_path.key("sql"), Query::parse(sql, &names))
            };
            let external = matches!(table.origin, Origin::External(_));
            let work = match &table.origin {
                Origin::Elsewhere => continue,
                Origin::Source(Input::System(source)) | Origin::External(Input::System(source)) => {
                    self.keep(&table.yaml_path, source.validate())
                        .map(|()| Work::System { source: &**source, external })
                }
                Origin::Source(Input::Files(source))
                | Origin::External(Input::Files(source))
                | Origin::Folder(source) => {
                    let watched = matches!(table.origin, Origin::Folder(_));
                    self.keep(&table.yaml_path, source.validate()).map(|()| Work::Files {
                        source,
                        external,
                        watched,
                    })
                }
                Origin::Publisher(publisher) => Some(Work::Publisher(publisher)),
                Origin::Sql(text) => {
                    sql(self, text, &table.yaml_path).map(|query| Work::Query(query.into()))
                }
                Origin::Features { key, extractors } => {
                    let live = extractors.iter().filter(|extractor| !extractor.flags.deleted);
                    let parse = |extractor: &'a Extractor| {
                        Some((extractor, sql(self, &extractor.sql, &extractor.yaml_path)?))
                    };
                    let extractors: Vec<_> = live.map(parse).collect();
                    let key = self.key_of(table, key);
                    key.zip(extractors.into_iter().collect())
                        .map(|(key, extractors)| Work::Features { key, extractors })
                }
            };
            let inputs: BTreeSet<&str> = match &work {
                Some(Work::Query(query)) => query.tables(),
                Some(Work::Features { extractors, .. }) => {
                    extractors.iter().flat_map(|(_, query)| query.tables()).collect()
                }
                _ => BTreeSet::new(),
            };
            let inputs = self.live_inputs(&table.name, inputs, &table.yaml_path);
            let work =
                work.filter(|_| inputs.is_some() && !self.wrong.contains(table.name.as_str()));
            let outputs = vec![table.name.clone()];
            self.model.steps.push(Step {
                work,
                inputs: inputs.unwrap_or_default(),
                targets: Vec::new(),
                outputs,
                module,
            });
        }
        for (at, module) in self.model.project.modules.iter().enumerate() {
            for function in module.functions.iter().filter(|function| !function.flags.deleted) {
                let inputs = function.inputs.iter().map(String::as_str);
                let inputs = self.live_inputs(&function.name, inputs, &YamlPath::default());
                let (work, outputs) = (
                    inputs.is_some().then_some(Work::Function(function)),
                    function.outputs.clone(),
                );
                self.model.steps.push(Step {
                    work,
                    inputs: inputs.unwrap_or_default(),
                    targets: Vec::new(),
                    outputs,
                    module: at,
                });
            }
            module.subscribers.iter().for_each(|subscriber| self.add_subscriber(subscriber, at));
        }
    }

    /// The key as its feature spells it.
    fn key_of(&mut self, table: &'a Table, key: &str) -> Option<&'a str> {
        let live = table.columns.iter().filter(|feature| !feature.flags.deleted);
        let features: Vec<_> = live.map(|feature| feature.name.as_str()).collect();
        if let Match::One(at) = names::resolve(key, features.iter().copied()) {
            return Some(features[at]);
        }
        if !table.incomplete {
            let error = Error::project(format!(
                "the key `{key}` is not a live feature of `{}`",
                table.name
            ));
            self.refuse(&table.yaml_path.key("key"), error.with_nearest(key, features));
        }
        None
    }

    /// The tables that `user` names, if all exist and none is deleted.
    fn live_inputs<'n>(
        &mut self,
        user: &str,
        names: impl IntoIterator<Item = &'n str>,
        yaml_path: &YamlPath,
    ) -> Option<Vec<String>> {
        let user = format!("`{user}`");
        let inputs: Vec<_> =
            names.into_iter().map(|name| self.live_table(&user, name, yaml_path)).collect();
        inputs.into_iter().collect()
    }

    pub(super) fn live_table(
        &mut self,
        user: &str,
        name: &str,
        yaml_path: &YamlPath,
    ) -> Option<String> {
        let found =
            self.model.find(name).and_then(|found| match self.model.tables[found].flags.deleted {
                true => Err(uses_deleted(user, found, name)),
                false => Ok(found.to_owned()),
            });
        self.keep(yaml_path, found)
    }

    fn add_subscriber(&mut self, subscriber: &'a Subscriber, module: usize) {
        let (name, yaml_path) = (&subscriber.name, &subscriber.yaml_path);
        let folder = &self.model.project.modules[module].folder;
        self.keep(yaml_path, subscriber.flags.validate());
        let tables =
            subscriber.tables.iter().map(String::as_str).filter(|_| !subscriber.flags.deleted);
        let Some(tables) = self.live_inputs(name, tables, yaml_path) else { return };
        match &subscriber.destination {
            _ if subscriber.flags.deleted => {}
            Destination::File(sink) => drop(self.keep(&yaml_path.key("path"), sink.validate())),
            Destination::System(sink) => drop(self.keep(yaml_path, sink.validate())),
            Destination::Function(_) => {}
        }
        if self.model.subscribers.iter().any(|other| other.declared.name == *name) {
            return self.refuse(
                yaml_path,
                Error::project(format!("the subscriber `{name}` is declared twice")),
            );
        }
        let flags = self.with_owner(&subscriber.flags, module);
        self.model.subscribers.push(ResolvedSubscriber {
            declared: subscriber,
            flags,
            tables,
            folder,
        });
    }

    pub(super) fn sort(&mut self) {
        self.number_steps();
        let model = &self.model;
        let names: Vec<_> = model
            .steps
            .iter()
            .map(|step| step.outputs.first().map_or("", String::as_str))
            .collect();
        let edges = model.steps.iter().enumerate();
        let edges =
            edges.flat_map(|(reader, step)| model.sources(step).map(move |input| (reader, input)));
        match tablegate_metaflags::order(&names, edges) {
            Ok(order) => {
                let mut steps: Vec<_> = self.model.steps.drain(..).map(Some).collect();
                self.model.steps = order.into_iter().filter_map(|at| steps[at].take()).collect();
                self.number_steps();
            }
            Err(cycles) => {
                for cycle in cycles {
                    let table = cycle.subject().and_then(|name| self.model.tables.get(name));
                    let place = table.and_then(|table| table.yaml_path.place());
                    self.errors.push(cycle.at(place));
                }
            }
        }
    }

    fn number_steps(&mut self) {
        for at in 0..self.model.steps.len() {
            for table in self.model.written_by(&self.model.steps[at]) {
                self.model.tables[&table].step = Some(at);
            }
        }
    }
}
