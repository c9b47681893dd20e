//! Gating Arrow streams in memory, with no store and no owner.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use chrono_tz::Tz;
use datafusion::arrow::array::{
    BooleanBufferBuilder, RecordBatch, RecordBatchIterator, RecordBatchReader,
};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::SchemaRef;
use tablegate_append::Role;
use tablegate_classifiers::Registry;
use tablegate_connectors::FileSource;
use tablegate_connectors::internal::SourceHints;
use tablegate_connectors::internal::memory_table;
use tablegate_core::{Error, Report, Result};
use tablegate_expectations::{CustomExpectation, Expectation, History};
use tablegate_gating::{FirstPass, Part, Rows, RunClock, Scratch, Workers};
use tablegate_operators::Tally;
use tablegate_operators::internal::has_offences;
use tablegate_runtime::{on_own_thread, parallel};
use tablegate_sql::{Read, Session, declared_as};
use tablegate_store::stored_schema;
use tablegate_yaml::in_file_order;

use crate::catalog::{Mask, Record, Tombstones};
use crate::model::Model;
use crate::plan::{BoundTable, Fault, StepOutput, TableColumns};
use crate::project::Origin;
use crate::run::{Findings, SecondLook, evaluate_expectations, not_kept};
use crate::{Options, Outputs, Project, Publisher, Table, catalog, plan};

/// Nothing is told of a gate in memory, but the model gives every table an owner.
const NOBODY: &str = "nobody@example.com";

/// Gates tables that are in memory, with every kind of rule, and gives back the report and the rows.
///
/// A table is declared as [`Table::named`], with its classifiers, operators and expectations. Tables
/// of one gate can name each other, as in `references` and `foreignkey`.
#[derive(Debug)]
pub struct MemoryGate {
    project: Project,
    rows: BTreeMap<String, Result<Input>>,
}

#[derive(Debug, Clone)]
enum Input {
    Batches(MemoryTable),
    Files(Box<FileSource>),
}

/// Rows in memory.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct MemoryTable {
    /// The columns of every batch.
    pub schema: SchemaRef,
    /// The rows, in order.
    pub batches: Vec<RecordBatch>,
    /// A bit for each row that the gate was given: whether it is here. A summary has none.
    pub chosen: Option<BooleanBuffer>,
}

/// What a [`MemoryGate`] made of its tables.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[must_use = "the rows may have failed their checks"]
pub struct MemoryRun {
    /// The verdicts, as a run of a project reports them.
    pub report: Report,
    /// The rows that each table kept, and the tables that its operators derive, by name. They are
    /// here even if the report's outcome is `Failed`, so look at that first.
    pub tables: BTreeMap<String, MemoryTable>,
    /// The rows that broke a `fail` or an expectation, by table. `_check` names what each broke.
    pub failures: BTreeMap<String, MemoryTable>,
}

impl Default for MemoryGate {
    fn default() -> Self {
        Self { project: Project::new("").owner(NOBODY), rows: BTreeMap::new() }
    }
}

impl MemoryGate {
    /// A gate with no tables yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// A gate with no tables yet, and a project's time zone, masked tags, `fail_on` and custom rules.
    pub fn like(project: &Project) -> Self {
        let own = Self::default().project.modules;
        Self { project: Project { modules: own, ..project.clone() }, rows: BTreeMap::new() }
    }

    /// Adds a table, and reads its rows to their end.
    #[must_use]
    pub fn table(self, table: Table, rows: impl RecordBatchReader) -> Self {
        let (name, schema) = (table.name.clone(), rows.schema());
        let broke_off =
            |error| Error::input(format!("the rows of `{name}` broke off")).with_cause(error);
        let batches = rows.map(|batch| batch.map_err(broke_off)).collect::<Result<_>>();
        self.with(
            table,
            batches.map(|batches| Input::Batches(MemoryTable { schema, batches, chosen: None })),
        )
    }

    /// Adds a table whose rows are in files. They are read when the gate runs.
    #[must_use]
    pub fn files(self, table: Table, source: impl Into<FileSource>) -> Self {
        let source: FileSource = source.into();
        let sets_aside = source.bad_record_table().or(source.bad_file_table()).map(|_| {
            Error::project(format!(
                "`{}` is gated in memory, so it cannot set records or files aside",
                table.name
            ))
        });
        self.with(table, Error::all(sets_aside).map(|()| Input::Files(source.into())))
    }

    fn with(mut self, table: Table, rows: Result<Input>) -> Self {
        let name = table.name.clone();
        self.rows.insert(name.clone(), check_declaration(&table).and(rows));
        // To the model it is the output of a function, which is never called.
        let publisher = Publisher::new(&name, [&name], || Ok(Outputs::new()));
        self.project = self.project.publisher(publisher).table(table);
        self
    }

    /// Adds a table that is one batch.
    #[must_use]
    pub fn batch(self, table: Table, batch: RecordBatch) -> Self {
        let schema = batch.schema();
        self.table(table, RecordBatchIterator::new([Ok(batch)], schema))
    }

    /// Sets the zone that decides what "today" and "a day" are. The default is UTC.
    #[must_use]
    pub fn time_zone(self, zone: Tz) -> Self {
        Self { project: self.project.time_zone(zone), ..self }
    }

    /// Provides your own classifiers.
    #[must_use]
    pub fn registry(self, registry: Registry) -> Self {
        Self { project: self.project.registry(registry), ..self }
    }

    /// Provides an expectation of your own, which a table names with `custom`.
    #[must_use]
    pub fn expectation(self, name: impl Into<String>, expectation: impl CustomExpectation) -> Self {
        Self { project: self.project.expectation(name, expectation), ..self }
    }

    /// Judges the tables. Data that fails a check is a report whose outcome is `Failed`, not an error.
    ///
    /// Of `options` it takes the date, the threads, the memory limit and `fail_on`. It blocks.
    pub fn run(&self, options: &Options) -> Result<MemoryRun> {
        if options.cluster.is_some() {
            return Err(Error::project(
                "a `MemoryGate` runs in this process, so it takes no `cluster`",
            ));
        }
        Error::all(self.rows.values().filter_map(|rows| rows.as_ref().err().cloned()))?;
        on_own_thread(|| self.judge(options))
    }

    fn judge(&self, options: &Options) -> Result<MemoryRun> {
        let (project, started) = (&self.project, Instant::now());
        let clock = RunClock { stamp: project.stamp(options), zone: project.time_zone };
        let (model, errors) = Model::build(project, project.calendar(&clock.stamp));
        in_file_order(errors)?;
        let session = Session::new(&options.resources, clock.stamp.today(), clock.zone);
        let workers = Workers {
            session: &session,
            executor: None,
            scratch: &Scratch::default(),
            clock: &clock,
            on_rows: &|_, _| {},
        };
        let (mut findings, mut tables) = (Findings::new(&clock.stamp), BTreeMap::new());
        for (name, table) in &model.tables {
            findings.records.insert(name.clone(), Record::declared(table, &[]));
        }
        findings.report.expectations =
            model.expectations.iter().map(|it| it.check.skipped()).collect();
        let gated = model.steps.iter().try_for_each(|step| {
            let table = &step.outputs[0];
            if step.needs().any(|needed| findings.held_back.contains(needed)) {
                findings.skip(&model, table);
                return Ok(());
            }
            let gated = self.rows[table]
                .clone()
                .and_then(|rows| gate(&model, workers, table, rows, &mut findings));
            tables.extend(gated.map_err(|error| Fault { error, tables: vec![table.clone()] })?);
            Ok(())
        });
        let expectations: Vec<_> = model.expectations.iter().collect();
        let past = (&History::default(), &BTreeMap::new());
        let evaluated = gated.and_then(|()| {
            evaluate_expectations(
                &model,
                &expectations,
                &session,
                past,
                &|_, _| Ok(true),
                &mut findings,
            )
        });
        findings.faults.extend(evaluated.err());
        let catalog = catalog::resolve(&findings.records, &[], &[])?;
        let mask = Mask { catalog: &catalog, tags: &project.masked_tags };
        findings.conclude(&mask, expectations.into_iter(), &project.strictness(options))?;
        findings.report.seconds = started.elapsed().as_secs_f64();
        let failures = findings.offending.into_iter().filter(|(_, rows)| !rows.is_empty()).map(
            |(table, rows)| {
                Ok((
                    table,
                    MemoryTable {
                        schema: rows.schema(),
                        batches: rows.rows().collect::<Result<_>>()?,
                        chosen: None,
                    },
                ))
            },
        );
        Ok(MemoryRun {
            report: findings.report,
            tables,
            failures: failures.collect::<Result<_>>()?,
        })
    }
}

impl Project {
    /// The columns, flags and rules that are written under one of its tables, for a [`MemoryGate`].
    pub fn rules_of(&self, table: &str) -> Result<Table> {
        let tables = || self.modules.iter().flat_map(|module| &module.tables);
        let mut own = tables().filter(|it| it.name == table && !it.flags.deleted);
        let mut on_functions =
            self.modules.iter().flat_map(|it| &it.functions).flat_map(|it| &it.checks);
        match (own.next(), own.next()) {
            (Some(found), None)
                if found.classifiers.is_empty() && found.expectations.is_empty() =>
            {
                Err(Error::project(format!(
                    "no rule is written under `{table}`, so there is none to borrow"
                )))
            }
            (Some(found), None) if on_functions.all(|check| check.table() != table) => {
                let Table {
                    flags, columns, classifiers, operators, expectations, yaml_path, ..
                } = found.clone();
                Ok(Table {
                    flags,
                    columns,
                    classifiers,
                    operators,
                    expectations,
                    yaml_path,
                    ..Table::named(table)
                })
            }
            (None, _) => Err(Error::project(format!("the project declares no table `{table}`"))
                .with_nearest(table, tables().map(|it| it.name.as_str()))),
            _ => Err(Error::project(format!(
                "the rules of `{table}` are written in several places, so they cannot be borrowed"
            ))),
        }
    }
}

/// Refuses each setting that needs a store.
fn check_declaration(table: &Table) -> Result<()> {
    let settings = [
        ("another source of rows", !matches!(table.origin, Origin::Elsewhere)),
        ("`mode`", table.mode.is_some()),
        ("`deleted`", table.flags.deleted),
        (
            "`column_anomaly` without `by`",
            table
                .expectations
                .iter()
                .any(|(it, _)| matches!(it, Expectation::ColumnAnomaly(rule) if rule.is_by_run())),
        ),
    ];
    let refused = settings.into_iter().filter(|(_, is_set)| *is_set).map(|(setting, _)| {
        Error::project(format!("`{}` is gated in memory, so it cannot have {setting}", table.name))
            .with_help("declare it with `Table::named`, or run it in a `Project`")
    });
    Error::all(refused)
}

/// Gates one table, and makes it and those that are derived from it readable.
fn gate(
    model: &Model<'_>,
    workers: Workers<'_>,
    table: &str,
    input: Input,
    findings: &mut Findings,
) -> Result<Vec<(String, MemoryTable)>> {
    let (columns, resources) = (TableColumns::new(model, table, None, None), workers.resources());
    let (files, rows) = match input {
        Input::Files(source) => {
            let files = source
                .within(resources.allowance())
                .open(Path::new(""), &columns.declared_types())?
                .settle(resources.thread_count(), &resources.stop)?;
            (files.clone(), Rows::Files(files))
        }
        Input::Batches(MemoryTable { schema, batches, .. }) => {
            let stored = stored_schema(&schema);
            let (stored, batches) = columns.cast_batches(
                stored.clone(),
                declared_as(table, &stored, batches.into_iter().map(Ok)),
            )?;
            (memory_table(stored, batches.collect::<Result<_>>()?), Rows::none())
        }
    };
    let output = StepOutput::new(table, files.schema(), rows);
    let bound = BoundTable::bind(
        &output,
        &columns,
        &Tombstones(Vec::new()),
        workers.clock,
        workers.session,
    )?;
    let BoundTable { gate, input, .. } = &bound;
    findings.records.extend(plan::records(model, None, &output, &bound)?);

    let reads =
        Read::split(&files, &resources.scan().compact().projection(input.read()), usize::MAX)?;
    let reads = FirstPass { workers, committed: None }.marked(&reads, gate, input)?;
    let with_marks = input.with_marks(gate.keys().count());
    let judged = parallel::try_map(reads.len(), resources.thread_count(), |at, abandoned| {
        let batches = with_marks.apply(reads[at].batches());
        let judge = |batch| {
            gate.judge(&gate.supply(resources.keep_going().and(abandoned.check()).and(batch)?)?)
        };
        batches.map(judge).collect::<Result<Vec<_>>>()
    })?;
    let judged: Vec<_> = judged.into_iter().flatten().collect();
    let mut tally = Tally::default();
    judged.iter().for_each(|judged| tally.merge(judged.tally().clone()));
    let mut gated = gate.assess(&tally)?;
    if has_offences(&gated) {
        let look = SecondLook::new(FirstPass { workers, committed: None }, &bound, &files, true);
        let kept =
            look.keep(|files| vec![Part { file: files.clone(), rows: None }], &mut gated, findings);
        gated.warnings.extend(kept.err().map(|error| not_kept(table, error)));
    }

    let mut tables = Vec::new();
    for output in gate.outputs().iter().filter(|_| !gate.is_stopped()) {
        let name = output.table();
        let batches: Vec<_> = match model.tables[name].role {
            Role::Own => judged.iter().map(|it| it.kept().clone()).collect(),
            Role::Summary => vec![gate.summary(name, &gated)?],
            _ => judged.iter().filter_map(|it| it.routed(name).cloned()).collect(),
        };
        let schema = batches.first().map_or_else(|| output.schema(), RecordBatch::schema);
        let batches: Vec<_> = batches.into_iter().filter(|batch| batch.num_rows() > 0).collect();
        workers.session.register(
            name,
            memory_table(stored_schema(&output.schema()), batches.clone()).into(),
        )?;
        let (role, mut chosen) = (model.tables[name].role, BooleanBufferBuilder::new(0));
        let bits = judged.iter().filter_map(|it| {
            if role == Role::Own { Some(it.kept_rows()) } else { it.routed_rows(name) }
        });
        bits.for_each(|bits| chosen.append_buffer(bits));
        let chosen = role.has_rows().then(|| chosen.finish());
        tables.push((name.to_owned(), MemoryTable { schema, batches, chosen }));
    }
    findings.add(model, output, &bound, gated);
    Ok(tables)
}

impl MemoryTable {
    /// How many rows it has.
    pub fn num_rows(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }
}
