//! A walk through a project's steps on tables with no rows, which finds all that is wrong with it
//! before anything is computed.

use std::collections::BTreeSet;

use tablegate_core::{Code, Error, ErrorKind, ExpectationResult, Result, Warning};
use tablegate_expectations::{History, Suite};
use tablegate_metaflags::Catalog;
use tablegate_operators::DataQuality;

use super::{
    Context, Fault, Files, Plan, PlannedExpectation, PlannedOperator, PlannedQuery, PlannedTable,
    PlannedVerdict, Rows,
};
use crate::catalog::{self, Mask, Record, Records, RuleHashes, Tombstones};
use crate::model::{Expected, Outlet, Step, Work, in_file_order};
use crate::sql::{Relation, Session};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// Before a run, which alone may call Rust functions.
    Run,
    Validate,
    /// For flags and lineage, where an input that cannot be read is no fault.
    Describe,
}

pub(crate) struct Survey {
    pub(crate) plan: Plan,
    pub(crate) records: Records,
    pub(crate) files: Files,
}

impl Survey {
    pub(crate) fn take(context: &Context<'_>, purpose: Purpose) -> Result<Self> {
        let mut walk = Walk::through(
            context,
            purpose,
            Files::new(purpose == Purpose::Run && context.errors.is_empty()),
        );
        // A project may fit the types of a whole file and not those of its sample.
        let sampled: Vec<_> =
            walk.doubted().into_iter().filter(|it| walk.files.is_sampled(it)).collect();
        if !sampled.is_empty() && context.errors.is_empty() {
            let mut files = walk.files;
            let settle = |table: String| {
                Some(Fault { error: files.settle(&table, context).err()?, tables: vec![table] })
            };
            let faults: Vec<_> = sampled.into_iter().filter_map(settle).collect();
            walk = Walk::through(context, purpose, files);
            if !faults.is_empty() {
                walk.faults = faults;
            }
        }
        walk.finish()
    }
}

impl Context<'_> {
    pub(crate) fn catalog(&self, records: &Records) -> Result<Catalog> {
        catalog::resolve(records, &self.model.outlets, &self.tombstones.0)
    }

    /// The catalog to mask by, if more must be masked than `catalog` says.
    pub(crate) fn masking_catalog(
        &self,
        records: &Records,
        catalog: &Catalog,
        warnings: &[Warning],
    ) -> Result<Option<Catalog>> {
        let mask = Mask { catalog, tags: &self.model.project.masked_tags };
        let tagged =
            catalog::with_strangers_tagged(&mask, &self.model, records, &self.stored, warnings);
        tagged.map(|records| self.catalog(&records)).transpose()
    }

    /// The warnings that these tables' columns or rules are not those of their last commit.
    pub(crate) fn change_warnings<'t>(
        &self,
        records: &Records,
        tables: impl Iterator<Item = &'t str>,
        types_are_final: bool,
    ) -> Result<Vec<Warning>> {
        let mut warnings = Vec::new();
        for table in tables {
            if let Some((committed, now)) = self.stored.get(table).zip(records.get(table)) {
                warnings.extend(catalog::schema_changes(table, committed, now, types_are_final));
            }
            if self.ledger(table).is_some() {
                warnings.extend(RuleHashes::of(&self.model, table).changes(table, &self.base)?);
            }
        }
        Ok(warnings)
    }

    /// The warnings about the project's objects, as against their rows.
    pub(crate) fn lifecycle_warnings(&self, catalog: &Catalog) -> Vec<Warning> {
        let (model, scope) = (&self.model, &self.scope);
        let subscribers: Vec<_> = self.outlets().map(|outlet| &outlet.subscriber.name).collect();
        let mut warnings = catalog.warnings();
        warnings.retain(|warning| {
            warning
                .table
                .as_ref()
                .is_some_and(|user| scope.has_table(model, user) || subscribers.contains(&user))
        });
        for Expected { tables, .. } in self.expectations() {
            let Some(user) = catalog.get(&tables[0]) else { continue };
            let used = tables.iter().filter_map(|table| catalog.get(table));
            warnings.extend(used.filter(|used| *used != user && used.deprecated()).map(|used| {
                let owners = [user, used].map(|it| it.owner().unwrap_or_default());
                let message = format!(
                    "an expectation on `{user}` ({}) uses `{used}` ({}), which is deprecated",
                    owners[0], owners[1]
                );
                Warning::coded(Code::Deprecated, message).on_table(user.name())
            }));
        }
        warnings.extend(Tombstones::suggest(model, &self.base, &self.stored));
        warnings
    }

    /// The subscribers that the run delivers.
    pub(crate) fn outlets(&self) -> impl Iterator<Item = &Outlet<'_>> {
        self.model.outlets.iter().filter(|outlet| self.scope.has_outlet(&self.model, outlet))
    }

    pub(crate) fn tables_read(&self) -> BTreeSet<&str> {
        self.scope.tables_read(&self.model).collect()
    }
}

struct Walk<'a> {
    context: &'a Context<'a>,
    purpose: Purpose,
    session: Session,
    files: Files,
    records: Records,
    faults: Vec<Fault>,
    tables: Vec<PlannedTable>,
    expectations: Vec<PlannedExpectation>,
    queries: Vec<PlannedQuery>,
    warnings: Vec<Warning>,
}

impl<'a> Walk<'a> {
    fn through(context: &'a Context<'a>, purpose: Purpose, files: Files) -> Self {
        let mut walk = Self {
            context,
            purpose,
            session: context.session(),
            files,
            records: Records::new(),
            faults: Vec::new(),
            tables: Vec::new(),
            expectations: context.expectations().map(planned_expectation).collect(),
            queries: Vec::new(),
            warnings: Vec::new(),
        };
        let (model, read) = (&context.model, context.tables_read());
        for (at, step) in model.steps.iter().enumerate() {
            if let Err(error) = walk.step(step, context.scope.has_step(at)) {
                let tables = step.needs().chain(&step.outputs).cloned().collect();
                walk.faults.push(Fault { error, tables });
            }
        }
        for (name, table) in model.tables.iter().filter(|(_, table)| table.step.is_none()) {
            walk.records.insert(name.clone(), Record::declared(table, &[]));
        }
        let undeclared =
            context.stored.iter().filter(|(name, _)| !model.tables.contains_key(*name));
        let undeclared = undeclared.filter(|(_, record)| !record.external);
        walk.records.extend(undeclared.map(|(name, record)| (name.clone(), record.clone())));
        if let (Err(error), false) = (walk.expectations(&read), purpose == Purpose::Describe) {
            walk.faults
                .push(Fault { error, tables: read.into_iter().map(str::to_owned).collect() });
        }
        walk
    }

    /// The tables whose types a project error may have come from.
    fn doubted(&self) -> BTreeSet<String> {
        let faults = self.faults.iter().filter(|fault| fault.error.kind() == ErrorKind::Project);
        let mut doubted: BTreeSet<_> = faults.flat_map(|fault| fault.tables.clone()).collect();
        for step in self.context.model.steps.iter().rev() {
            if self.context.model.written_by(step).iter().any(|table| doubted.contains(table)) {
                doubted.extend(step.needs().chain(&step.outputs).cloned());
            }
        }
        doubted
    }

    fn step(&mut self, step: &Step<'_>, covered: bool) -> Result<()> {
        let context = self.context;
        let written = context.model.written_by(step);
        let needs: Vec<_> = step.needs().cloned().collect();
        for name in &written {
            let declared = Record::declared(&context.model.tables[name], &step.inputs);
            let stored = context.stored.get(name).cloned();
            self.records.insert(
                name.clone(),
                stored.map_or(declared.clone(), |it| it.redeclared(declared)),
            );
        }
        if covered {
            let spot = step.outputs.first().map(|table| &context.model.tables[table].spot);
            Error::all(
                self.never_committed(&needs).map(|error| error.at(spot.and_then(|it| it.place()))),
            )?;
        }
        if !covered && written.iter().all(|name| context.stored.contains_key(name)) {
            return self.as_committed(&written);
        }
        let Some(work) = &step.work else { return Ok(()) };
        let can_be_made = step.inputs.iter().all(|input| self.session.has(input))
            && match work {
                Work::Files { .. } | Work::System { .. } => covered,
                Work::Function(_) => self.purpose != Purpose::Run && !step.inputs.is_empty(),
                _ => true,
            };
        let made =
            if can_be_made { self.make(step, work, covered).map(|()| true) } else { Ok(false) };
        let excused = |error: &Error| match error.kind() {
            ErrorKind::Input => {
                self.purpose == Purpose::Describe && context.stored.contains_key(&written[0])
            }
            // A transformer need not cope with inputs that have no rows.
            ErrorKind::Compute => matches!(work, Work::Function(_)),
            _ => false,
        };
        match made {
            Ok(true) => return Ok(()),
            Err(error) if covered && !excused(&error) => return Err(error),
            _ if covered && self.purpose == Purpose::Run => return Ok(()),
            _ => self.as_committed(&written)?,
        }
        if covered {
            for table in &step.outputs {
                self.tables.push(self.planned(step, work, table, Vec::new()));
                if !self.session.has(table) {
                    let message = "its columns are unknown before the first run, so its checks were not validated";
                    self.warnings.push(Warning::coded(Code::Unchecked, message).on_table(table));
                }
            }
        }
        Ok(())
    }

    fn never_committed(&self, tables: &[String]) -> impl Iterator<Item = Error> {
        let Context { model, scope, base, .. } = self.context;
        let absent = tables.iter().filter(|table| {
            model.tables.contains_key(*table)
                && !scope.has_table(model, table)
                && base.table(table).is_none()
        });
        absent.map(|table| {
            Error::project(format!("`{table}` is read here, and was never committed"))
                .with_help(format!("run `{table}` first, or add it to this run"))
        })
    }

    fn as_committed(&self, tables: &[String]) -> Result<()> {
        for table in tables {
            let schema = self.context.committed(table).map(|files| files.schema);
            if let Some(schema) = schema.or_else(|| self.context.stored.get(table)?.schema()) {
                self.session.register(table, Relation::empty(schema))?;
            }
        }
        Ok(())
    }

    fn make(&mut self, step: &Step<'_>, work: &Work<'_>, covered: bool) -> Result<()> {
        let context = self.context;
        for made in context.make(step, work, &self.session, &mut self.files)? {
            let bound = context.bind(&made, &self.session)?;
            let records = context.records(step, &made, &bound)?;
            for output in bound.outputs() {
                self.session.register(
                    output.table(),
                    Relation::empty(context.schema_after(output.table(), &output.schema())?),
                )?;
            }
            // An external table's statistics choose the queries that `explain` shows.
            if let (Rows::Files(files), true) = (&made.rows, step.is_external()) {
                self.session.register(&made.table, bound.relation(files))?;
            }
            if covered {
                self.warnings.extend(made.warnings.iter().cloned());
                self.warnings.extend(bound.warnings(&made.table, &made.rows));
                let planned = self.planned(step, work, &made.table, bound.gate.verdict_inputs());
                let staged = context.options.cluster.is_some() && !made.rows.are_portable();
                self.tables.push(PlannedTable { staged, ..planned });
            }
            for (name, mut record) in records {
                if let Some(stored) =
                    context.stored.get(&name).filter(|_| self.purpose != Purpose::Run)
                {
                    record.keep_tags_of(stored);
                    record.keep_inherited_tags_of(stored);
                }
                self.records.insert(name, record);
            }
        }
        Ok(())
    }

    fn planned(
        &self,
        step: &Step<'_>,
        work: &Work<'_>,
        table: &str,
        verdicts: Vec<(String, String)>,
    ) -> PlannedTable {
        let operators =
            self.context.model.tables[table].checks.iter().flat_map(DataQuality::operators);
        PlannedTable {
            name: table.to_owned(),
            origin: match work {
                _ if step.is_external() => "external",
                _ if step.is_stream() => "stream",
                Work::Files { .. } | Work::System { .. } | Work::Publisher(_) => "source",
                Work::Query(_) => "sql",
                Work::Features { .. } => "featureset",
                Work::Function(_) => "function",
            },
            inputs: step.needs().cloned().collect(),
            staged: self.context.options.cluster.is_some() && matches!(work, Work::Function(_)),
            verdicts: verdicts
                .chunk_by(|a, b| a.0 == b.0)
                .map(|pairs| PlannedVerdict {
                    name: pairs[0].0.clone(),
                    column_name: pairs[0].1.clone(),
                    columns: pairs.iter().map(|(_, column)| column.clone()).collect(),
                })
                .collect(),
            operators: operators
                .map(|it| PlannedOperator { name: it.name(), table: it.derived_table(table) })
                .collect(),
        }
    }

    fn expectations(&mut self, read: &BTreeSet<&str>) -> Result<()> {
        let context = self.context;
        let mut errors = Vec::new();
        for (name, dataset) in
            context.model.datasets.iter().filter(|(name, _)| read.contains(name.as_str()))
        {
            let opened = self.files.open(name, || dataset.open());
            errors.extend(opened.and_then(|files| self.session.register(name, files.into())).err());
        }
        let (mut checks, mut positions) = (Vec::new(), Vec::new());
        for (at, expected) in context.expectations().enumerate() {
            // One that only looks at the run's tables from outside is skipped until it has a table.
            if context.scope.has_module(expected.module)
                || self.never_committed(&expected.tables[..1]).next().is_none()
            {
                errors.extend(
                    self.never_committed(&expected.tables)
                        .map(|error| error.at(expected.spot.place())),
                );
            }
            if expected.tables.iter().all(|table| self.session.has(table)) {
                match context.check(expected, &self.session) {
                    Ok(check) => checks.push(check),
                    Err(error) => errors.push(error),
                }
                positions.push(at);
            }
        }
        if !checks.is_empty() {
            match context.suite(&checks, &self.session, &History::default()) {
                Ok(suite) => {
                    self.queries = queries(&suite, &positions);
                    for (&at, columns) in positions.iter().zip(suite.columns()) {
                        self.expectations[at].columns = columns.to_vec();
                    }
                }
                Err(error) => errors.push(error),
            }
        }
        Error::all(errors)
    }

    fn finish(self) -> Result<Survey> {
        let Self {
            context,
            files,
            records,
            faults,
            tables,
            expectations,
            queries,
            mut warnings,
            ..
        } = self;
        let (catalog, tags) = (context.catalog(&records), &context.model.project.masked_tags);
        let errors = faults.iter().map(|Fault { error, tables }| match &catalog {
            Ok(catalog) => tables.iter().fold(error.clone(), |error, table| {
                error.map_text(|text| Mask { catalog, tags }.text(table, text))
            }),
            Err(_) => error.clone(),
        });
        let errors = context.errors.iter().cloned().chain(errors).flatten();
        in_file_order(errors.filter(|error| error.kind() == ErrorKind::Project))?;
        Error::all(context.errors.clone())?;

        let catalog = catalog?;
        let masking = context.masking_catalog(&records, &catalog, &warnings)?;
        let mask = Mask { catalog: masking.as_ref().unwrap_or(&catalog), tags };
        Error::all(faults.into_iter().map(|fault| mask.error(fault.error, &fault.tables)))?;
        warnings.extend(context.lifecycle_warnings(&catalog));
        let planned = tables.iter().map(|table| table.name.as_str());
        warnings.extend(context.change_warnings(&records, planned, false)?);
        warnings.iter_mut().for_each(|warning| mask.warning(warning));

        let subscribers = context.outlets().map(|outlet| outlet.subscriber.name.clone()).collect();
        let strictness = context.model.project.strictness(context.options);
        let plan = Plan {
            tables,
            expectations,
            queries,
            subscribers,
            not_checked: Warning::rules_not_checked(&warnings),
            failed_on: strictness.failing(warnings.iter().map(|warning| warning.code)),
            warnings,
            catalog,
        };
        Ok(Survey { plan, records, files })
    }
}

fn planned_expectation(expected: &Expected) -> PlannedExpectation {
    let ExpectationResult { name, column, columns, .. } = expected.check.skipped();
    PlannedExpectation { name, table: expected.tables[0].clone(), column, columns }
}

fn queries(suite: &Suite, positions: &[usize]) -> Vec<PlannedQuery> {
    let planned = |query: tablegate_expectations::Query| PlannedQuery {
        expectations: query.checks.iter().map(|&check| positions[check]).collect(),
        sql: query.sql,
    };
    suite.explain().into_iter().map(planned).collect()
}
