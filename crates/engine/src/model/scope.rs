//! What a run covers.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tablegate_core::{Error, Result};

use super::{Model, ResolvedExpectation, ResolvedSubscriber};

/// What a run is asked to cover. With neither tables nor modules, that is everything.
#[derive(Debug, Clone, Default)]
pub(crate) struct Selection {
    pub(crate) tables: Vec<String>,
    pub(crate) modules: Vec<PathBuf>,
}

pub(crate) struct Scope {
    /// For each step, whether the run carries it out.
    steps: Vec<bool>,
    /// For each module, whether all of it is covered.
    modules: Vec<bool>,
    named: BTreeSet<String>,
}

impl Scope {
    pub(crate) fn new(model: &Model<'_>, selection: &Selection, errors: &mut Vec<Error>) -> Self {
        let everything = selection.tables.is_empty() && selection.modules.is_empty();
        let mut modules = vec![everything; model.project.modules.len()];
        for file in &selection.modules {
            match find_module(model, file) {
                Ok(at) => modules[at] = true,
                Err(error) => errors.push(error),
            }
        }
        let steps = model.steps.iter().map(|step| modules[step.module]).collect();
        let mut scope = Self { steps, modules, named: BTreeSet::new() };
        errors.extend(selection.tables.iter().filter_map(|target| scope.add(model, target).err()));

        // An external table has no committed version that passed its checks, so they run whenever
        // it is read.
        loop {
            let read = scope.tables_read(model).filter(|table| model.is_external(table));
            let unchecked: Vec<_> = read
                .filter_map(|table| model.tables[table].step)
                .filter(|&at| !scope.steps[at])
                .collect();
            if unchecked.is_empty() {
                return scope;
            }
            unchecked.into_iter().for_each(|at| scope.steps[at] = true);
        }
    }

    /// The tables that its steps and expectations read, and the external ones that its subscribers do.
    pub(crate) fn tables_read<'m>(&'m self, model: &'m Model<'_>) -> impl Iterator<Item = &'m str> {
        let expectations = model.expectations.iter().filter(|it| self.has_expectation(model, it));
        self.tables_read_whole(model)
            .chain(expectations.flat_map(|it| &it.tables).map(String::as_str))
    }

    /// Those of them that something other than an expectation reads.
    pub(crate) fn tables_read_whole<'m>(
        &'m self,
        model: &'m Model<'_>,
    ) -> impl Iterator<Item = &'m str> {
        let of_steps = self.steps().flat_map(|at| &model.steps[at].inputs);
        let made = self.steps().flat_map(|at| &model.steps[at].outputs);
        let delivered = model
            .subscribers
            .iter()
            .filter(|it| self.has_subscriber(model, it))
            .flat_map(|it| &it.tables);
        let delivered = delivered.filter(|table| model.is_external(table));
        let read = of_steps.chain(delivered);
        read.map(String::as_str).chain(made.flat_map(|table| model.targets(table)))
    }

    fn add(&mut self, model: &Model<'_>, target: &str) -> Result<()> {
        let (mut name, mut upstream, mut downstream) = (target, false, false);
        if !model.tables.contains_key(target) {
            (upstream, downstream) = (target.starts_with('+'), target.ends_with('+'));
            name = target.trim_matches('+');
        }
        let name = model.find(name)?;
        self.named.insert(name.to_owned());
        let Some(start) = model.tables[name].step else { return Ok(()) };
        self.steps[start] = true;
        if upstream {
            let (mut reached, mut pending) = (BTreeSet::new(), vec![start]);
            while let Some(at) = pending.pop() {
                if reached.insert(at) {
                    self.steps[at] = true;
                    let step_of = |table: &String| model.tables.get(table)?.step;
                    let own =
                        model.expectations.iter().filter(|it| step_of(&it.tables[0]) == Some(at));
                    pending.extend(
                        model
                            .sources(&model.steps[at])
                            .chain(own.flat_map(|it| &it.tables).filter_map(step_of)),
                    );
                }
            }
        }
        if downstream {
            readers(model, |at| at == start).into_iter().for_each(|at| self.steps[at] = true);
        }
        Ok(())
    }

    /// The positions of the steps that it covers, in order.
    pub(crate) fn steps(&self) -> impl Iterator<Item = usize> {
        (0..self.steps.len()).filter(|&at| self.steps[at])
    }

    pub(crate) fn has_step(&self, step: usize) -> bool {
        self.steps[step]
    }

    pub(crate) fn has_module(&self, module: usize) -> bool {
        self.modules[module]
    }

    /// Leaves out each step that reads a table for which `awaited` holds, and all that reads that.
    pub(crate) fn postpone(&mut self, model: &Model<'_>, awaited: impl Fn(&str) -> bool) {
        let waits = |at: usize| {
            model.steps[at].triggers().any(|input| !self.has_table(model, input) && awaited(input))
        };
        readers(model, waits).into_iter().for_each(|at| self.steps[at] = false);
    }

    /// Whether the run writes or checks the table, or commits its tombstone.
    pub(crate) fn has_table(&self, model: &Model<'_>, name: &str) -> bool {
        model.tables.get(name).is_some_and(|table| match (table.step, &table.derived_from) {
            (Some(step), _) => self.steps[step],
            (None, Some(parent)) => self.named.contains(name) || self.has_table(model, parent),
            (None, None) => self.named.contains(name) || self.modules[table.module],
        })
    }

    pub(crate) fn has_subscriber(
        &self,
        model: &Model<'_>,
        subscriber: &ResolvedSubscriber<'_>,
    ) -> bool {
        let reads_nothing = subscriber.tables.is_empty() && !subscriber.flags.deleted;
        reads_nothing || subscriber.tables.iter().any(|table| self.has_table(model, table))
    }

    pub(crate) fn has_expectation(
        &self,
        model: &Model<'_>,
        expectation: &ResolvedExpectation,
    ) -> bool {
        self.modules[expectation.module]
            || expectation.tables.iter().any(|table| self.has_table(model, table))
    }

    /// The tables outside the run that depend on one inside it.
    pub(crate) fn stale(&self, model: &Model<'_>) -> Vec<String> {
        let stale = readers(model, |at| self.steps[at]).into_iter().filter(|&at| !self.steps[at]);
        stale.flat_map(|at| model.steps[at].outputs.clone()).collect()
    }
}

/// The steps that are a `start` or depend on one.
fn readers(model: &Model<'_>, start: impl Fn(usize) -> bool) -> BTreeSet<usize> {
    let mut reached = BTreeSet::new();
    for (at, step) in model.steps.iter().enumerate() {
        let mut sources = step.triggers().filter_map(|table| model.tables.get(table)?.step);
        if start(at) || sources.any(|source| reached.contains(&source)) {
            reached.insert(at);
        }
    }
    reached
}

/// A module's file may be named from the working folder or from the project's.
fn find_module(model: &Model<'_>, file: &Path) -> Result<usize> {
    let modules = &model.project.modules;
    let wanted = [file.to_owned(), model.project.folder().join(file)];
    let found = wanted.iter().filter_map(|path| path.canonicalize().ok()).find_map(|wanted| {
        let is_it = |path: &Path| path.canonicalize().is_ok_and(|path| path == wanted);
        modules.iter().position(|module| module.file.as_deref().is_some_and(is_it))
    });
    found.ok_or_else(|| {
        let files = modules.iter().filter_map(|module| module.file.as_deref()?.to_str());
        Error::project(format!("{} is not one of the project's files", file.display()))
            .with_nearest(&file.to_string_lossy(), files)
    })
}
