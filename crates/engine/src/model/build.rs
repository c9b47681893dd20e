use std::collections::HashSet;

use indexmap::IndexMap;
use tablegate_core::{Error, Result};
use tablegate_expectations::Calendar;
use tablegate_yaml::YamlPath;

use super::{Model, expectations, targets, write_mode};
use crate::project::{Project, Table};

impl<'a> Model<'a> {
    /// As much of a model as the project allows, and all that is wrong with it.
    pub(crate) fn build(project: &'a Project, calendar: Calendar) -> (Self, Vec<Error>) {
        let model = Model {
            project,
            calendar,
            steps: Vec::new(),
            tables: IndexMap::new(),
            subscribers: Vec::new(),
            expectations: Vec::new(),
            datasets: IndexMap::new(),
        };
        let mut builder = Builder { model, errors: Vec::new(), wrong: HashSet::new() };
        builder.declare_all();
        builder.plan_all();
        targets::add(&mut builder);
        builder.sort();
        write_mode::check(&mut builder);
        builder.errors.extend(super::destinations::clashes(&builder.model));
        expectations::add(&mut builder);
        (builder.model, builder.errors)
    }
}

pub(super) struct Builder<'a> {
    pub(super) model: Model<'a>,
    pub(super) errors: Vec<Error>,
    /// The tables whose checks are wrong, which binding them would only report again.
    pub(super) wrong: HashSet<&'a str>,
}

impl<'a> Builder<'a> {
    pub(super) fn keep<T>(&mut self, yaml_path: &YamlPath, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.errors.push(yaml_path.locate(error))).ok()
    }

    pub(super) fn refuse(&mut self, yaml_path: &YamlPath, error: Error) {
        self.errors.push(yaml_path.locate(error));
    }

    /// Each table with the position of its module.
    pub(super) fn written_tables(&self) -> impl Iterator<Item = (usize, &'a Table)> + use<'a> {
        let modules = self.model.project.modules.iter().enumerate();
        modules.flat_map(|(at, module)| module.tables.iter().map(move |table| (at, table)))
    }
}
