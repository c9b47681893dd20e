//! A walk through a project's steps on tables with no rows, which finds all that is wrong with it
//! before anything is computed.

use std::collections::BTreeSet;

use tablegate_core::{Code, Error, ErrorKind, ExpectationResult, Result, Warning};
use tablegate_expectations::{History, Suite};
use tablegate_gating::Rows;
use tablegate_operators::DataQuality;
use tablegate_sql::{Relation, Session};
use tablegate_yaml::in_file_order;

use super::{
    Context, Fault, InputFiles, Plan, PlannedExpectation, PlannedOperator, PlannedQuery,
    PlannedTable, PlannedVerdict,
};
use crate::catalog::{Mask, Record, Records};
use crate::model::{ResolvedExpectation, Step, Work};
use crate::plan::{BoundTable, Planner, notices, pruning, rules};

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
    pub(crate) files: InputFiles,
}

impl Survey {
    pub(crate) fn take(context: &Context<'_>, purpose: Purpose) -> Result<Self> {
        let mut walk = Walk::through(
            context,
            purpose,
            InputFiles::new(purpose == Purpose::Run && context.errors.is_empty()),
        );
        // A project may fit the types of a whole file and not those of its sample.
        let sampled: Vec<_> =
            walk.doubted().into_iter().filter(|it| walk.files.is_sampled(it)).collect();
        if !sampled.is_empty() && context.errors.is_empty() {
            let mut files = walk.files;
            let settle = |table: String| {
                Some(Fault {
                    error: files.infer_full_schema(&table, context).err()?,
                    tables: vec![table],
                })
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

struct Walk<'a> {
    context: &'a Context<'a>,
    purpose: Purpose,
    session: Session,
    files: InputFiles,
    records: Records,
    faults: Vec<Fault>,
    tables: Vec<PlannedTable>,
    expectations: Vec<PlannedExpectation>,
    queries: Vec<PlannedQuery>,
    warnings: Vec<Warning>,
}

impl<'a> Walk<'a> {
    fn through(context: &'a Context<'a>, purpose: Purpose, files: InputFiles) -> Self {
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
            let yaml_path =
                step.outputs.first().map(|table| &context.model.tables[table].yaml_path);
            Error::all(
                self.never_committed(&needs)
                    .map(|error| error.at(yaml_path.and_then(|it| it.place()))),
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
        for made in
            (Planner { context, session: &self.session }).outputs(step, work, &mut self.files)?
        {
            let bound = BoundTable::bind(
                &made,
                &context.columns(&made.table),
                &context.tombstones,
                &context.clock,
                &self.session,
            )?;
            let records = super::records(&context.model, Some(context), &made, &bound)?;
            for output in bound.outputs() {
                let columns = context.columns(output.table());
                let schema = columns.schema_after(&output.schema())?;
                let yaml_path = &context.model.tables[output.table()].yaml_path;
                columns.check_values(&schema).map_err(|error| yaml_path.locate(error))?;
                self.session.register(output.table(), Relation::empty(schema))?;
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
        for (at, expectation) in context.expectations().enumerate() {
            // One that only looks at the run's tables from outside is skipped until it has a table.
            if context.scope.has_module(expectation.module)
                || self.never_committed(&expectation.tables[..1]).next().is_none()
            {
                errors.extend(
                    self.never_committed(&expectation.tables)
                        .map(|error| error.at(expectation.yaml_path.place())),
                );
            }
            if expectation.tables.iter().all(|table| self.session.has(table)) {
                match rules::check(expectation, &self.session) {
                    Ok(check) => checks.push(check),
                    Err(error) => errors.push(error),
                }
                positions.push(at);
            }
        }
        let mut bound = None;
        if !checks.is_empty() {
            match rules::suite(&context.model, &checks, &self.session, &History::default()) {
                Ok(suite) => {
                    self.queries = queries(&suite, &positions);
                    for (&at, columns) in positions.iter().zip(suite.columns()) {
                        self.expectations[at].columns = columns.to_vec();
                    }
                    bound = Some(suite);
                }
                Err(error) => errors.push(error),
            }
        }
        if self.purpose == Purpose::Run && errors.is_empty() {
            self.files.needed_columns =
                pruning::needed_columns(context, &self.session, bound.as_ref());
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
        warnings.extend(notices::lifecycle_warnings(context, &catalog));
        let planned = tables.iter().map(|table| table.name.as_str());
        warnings.extend(notices::change_warnings(context, &records, planned, false)?);
        warnings.iter_mut().for_each(|warning| mask.warning(warning));

        let subscribers =
            context.subscribers().map(|subscriber| subscriber.declared.name.clone()).collect();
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

fn planned_expectation(expectation: &ResolvedExpectation) -> PlannedExpectation {
    let ExpectationResult { name, column, columns, .. } = expectation.check.skipped();
    PlannedExpectation { name, table: expectation.tables[0].clone(), column, columns }
}

fn queries(suite: &Suite, positions: &[usize]) -> Vec<PlannedQuery> {
    let planned = |query: tablegate_expectations::Query| PlannedQuery {
        expectations: query.checks.iter().map(|&check| positions[check]).collect(),
        sql: query.sql,
    };
    suite.explain().into_iter().map(planned).collect()
}
