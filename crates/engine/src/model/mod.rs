//! A project checked as far as it can be with no data, and put in dependency order.

mod build;
mod declare;
mod destinations;
mod expectations;
mod scope;
mod steps;
mod targets;
#[cfg(test)]
mod tests;
mod write_mode;

use std::collections::HashSet;
use std::path::Path;

pub(crate) use destinations::{check_unshared, clashes_with_store};
pub(crate) use expectations::{Dataset, ResolvedExpectation};
use indexmap::IndexMap;
pub(crate) use scope::{Scope, Selection};
use tablegate_append::Role;
use tablegate_classifiers::Classifier;
use tablegate_connector_api::SourceConnector;
use tablegate_connectors::FileSource;
use tablegate_core::names::{self, Match};
use tablegate_core::{Error, Result, Threshold};
use tablegate_expectations::Calendar;
use tablegate_metaflags::{Flags, Kind};
use tablegate_operators::DataQuality;
use tablegate_sql::Query;
use tablegate_yaml::YamlPath;
pub(crate) use write_mode::WriteMode;

use crate::project::{Batching, Column, Extractor, Function, Project, SharedPublisher, Subscriber};

pub(crate) struct Model<'a> {
    pub(crate) project: &'a Project,
    pub(crate) calendar: Calendar,
    /// Each comes after those that write its inputs.
    pub(crate) steps: Vec<Step<'a>>,
    /// Every table that the project names: derived ones and tombstones too.
    pub(crate) tables: IndexMap<String, DeclaredTable<'a>>,
    pub(crate) subscribers: Vec<ResolvedSubscriber<'a>>,
    pub(crate) expectations: Vec<ResolvedExpectation>,
    /// The files that scripts name, by the name under which queries read each.
    pub(crate) datasets: IndexMap<String, Dataset>,
}

/// Something that makes tables.
pub(crate) struct Step<'a> {
    /// `None` when it is wrong in a way that has been reported.
    pub(crate) work: Option<Work<'a>>,
    pub(crate) inputs: Vec<String>,
    /// The tables of other steps that its classifiers look in.
    pub(crate) targets: Vec<String>,
    /// The tables that it makes, without those that their operators derive.
    pub(crate) outputs: Vec<String>,
    pub(crate) module: usize,
}

pub(crate) enum Work<'a> {
    Files { source: &'a FileSource, external: bool, watched: bool },
    System { source: &'a dyn SourceConnector, external: bool },
    Publisher(&'a SharedPublisher),
    Query(Box<Query>),
    Features { key: &'a str, extractors: Vec<(&'a Extractor, Query)> },
    Function(&'a Function),
}

pub(crate) struct DeclaredTable<'a> {
    pub(crate) kind: Kind,
    /// With the owner filled in, unless it is that of the table it is derived from.
    pub(crate) flags: Flags,
    pub(crate) columns: &'a [Column],
    pub(crate) extractors: &'a [Extractor],
    pub(crate) checks: Vec<DataQuality>,
    pub(crate) bad_record_threshold: Option<Threshold>,
    /// Whether a `Table` has said where its rows come from.
    has_origin: bool,
    pub(crate) role: Role,
    pub(crate) derived_from: Option<String>,
    /// The tables that are derived from it.
    pub(crate) derived: Vec<String>,
    pub(crate) write_mode: WriteMode,
    pub(crate) batching: Batching,
    /// `None` for a tombstone.
    pub(crate) step: Option<usize>,
    pub(crate) module: usize,
    pub(crate) yaml_path: YamlPath,
}

/// A subscriber whose tables are spelled as the project spells them.
pub(crate) struct ResolvedSubscriber<'a> {
    pub(crate) declared: &'a Subscriber,
    pub(crate) flags: Flags,
    pub(crate) tables: Vec<String>,
    pub(crate) folder: &'a Path,
}

impl Step<'_> {
    /// Every table of another step that it reads.
    pub(crate) fn needs(&self) -> impl Iterator<Item = &String> {
        self.inputs.iter().chain(self.targets.iter().filter(|it| !self.inputs.contains(it)))
    }

    /// The tables whose new rows call for it to be run again. A stream goes by its own rows alone.
    fn triggers(&self) -> impl Iterator<Item = &String> {
        self.needs().filter(|_| !self.is_stream())
    }

    pub(crate) fn is_stream(&self) -> bool {
        matches!(self.work, Some(Work::Files { watched: true, .. } | Work::Publisher(_)))
    }

    pub(crate) fn is_external(&self) -> bool {
        matches!(
            self.work,
            Some(Work::Files { external: true, .. } | Work::System { external: true, .. })
        )
    }
}

impl Model<'_> {
    fn names(&self) -> Vec<&str> {
        self.tables.keys().map(String::as_str).collect()
    }

    /// The table that a name means.
    pub(crate) fn find(&self, name: &str) -> Result<&str> {
        if let Some((exact, _)) = self.tables.get_key_value(name) {
            return Ok(exact);
        }
        let names = self.names();
        match names::resolve(name, names.iter().copied()) {
            Match::One(at) => Ok(names[at]),
            _ => Err(Error::project(format!("the project has no table `{name}`"))
                .with_nearest(name, names)),
        }
    }

    pub(crate) fn is_external(&self, table: &str) -> bool {
        let declared = self.tables.get(table).filter(|table| table.derived_from.is_none());
        declared.and_then(|table| table.step).is_some_and(|step| self.steps[step].is_external())
    }

    /// The tables that a step makes, each followed by those derived from it.
    pub(crate) fn written_by(&self, step: &Step<'_>) -> Vec<String> {
        let outputs = step.outputs.iter();
        outputs
            .flat_map(|name| std::iter::once(name).chain(&self.tables[name].derived))
            .cloned()
            .collect()
    }

    /// The stream tables, and all that is made from them.
    pub(crate) fn streamed(&self) -> HashSet<String> {
        let mut streamed = HashSet::new();
        for step in &self.steps {
            if step.is_stream() || step.needs().any(|input| streamed.contains(input)) {
                streamed.extend(self.written_by(step));
            }
        }
        streamed
    }

    /// The tables that a table's classifiers name, as they spell them.
    pub(crate) fn named_targets(&self, table: &str) -> impl Iterator<Item = &str> {
        let rules = self.tables[table].checks.iter().flat_map(DataQuality::classifiers);
        rules.filter_map(Classifier::target).map(|(table, _)| table)
    }

    /// The same, as the project spells them.
    pub(crate) fn targets(&self, table: &str) -> impl Iterator<Item = &str> {
        self.named_targets(table).filter_map(|name| self.find(name).ok())
    }

    /// The steps whose tables a step reads.
    fn sources<'s>(&'s self, step: &'s Step<'_>) -> impl Iterator<Item = usize> + 's {
        step.needs().filter_map(|input| self.tables.get(input)?.step)
    }
}

/// The error for a live object that depends on a tombstone.
pub(crate) fn uses_deleted(user: &str, used: &str, subject: &str) -> Error {
    Error::project(format!("{user} depends on `{used}`, which is deleted"))
        .with_help("stop using it, or delete both")
        .about(subject)
}
