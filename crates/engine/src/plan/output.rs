//! What a step makes: rows that are not read yet, their schema and their lineage.

use std::any::Any;
use std::collections::BTreeSet;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::prelude::DataFrame;
use tablegate_connector_api::{OpenedSource, SourceConnector, SourceContext};
use tablegate_core::names::{Match, fold, resolve};
use tablegate_core::{Error, Result, Warning};
use tablegate_gating::Rows;
use tablegate_sql::lineage::{Source, trace};
use tablegate_sql::{GroupKeys, Query, Session, declared_as};
use tablegate_store::stored_schema;

use super::bind::names;
use super::{Context, Features, InputFiles, features};
use crate::catalog::ExtractorRecord;
use crate::model::{Step, Work, uses_deleted};
use crate::project::{Function, Inputs, Produced};

pub(crate) struct StepOutput {
    pub(crate) table: String,
    pub(crate) rows: Rows,
    pub(crate) schema: SchemaRef,
    /// The extractors whose join the rows are, for a featureset.
    pub(crate) features: Option<Features>,
    /// What its source has to say of the rows.
    pub(crate) warnings: Vec<Warning>,
    pub(super) lineage: Traced,
}

impl StepOutput {
    /// Rows that come from no other table.
    pub(crate) fn new(table: &str, schema: SchemaRef, rows: Rows) -> Self {
        let (warnings, lineage) = Default::default();
        Self { table: table.to_owned(), rows, schema, features: None, warnings, lineage }
    }
}

#[derive(Default)]
pub(super) struct Traced {
    pub(super) opaque: bool,
    /// By the position of the column; none for a table that reads no other.
    pub(super) direct: Vec<BTreeSet<Source>>,
    pub(super) indirect: BTreeSet<Source>,
    pub(super) extractors: Vec<ExtractorRecord>,
}

/// Plans steps over the tables of a session.
pub(crate) struct Planner<'a> {
    pub(crate) context: &'a Context<'a>,
    pub(crate) session: &'a Session,
}

impl Planner<'_> {
    /// A table for each of the step's outputs. This calls a Rust function.
    pub(crate) fn outputs(
        &self,
        step: &Step<'_>,
        work: &Work<'_>,
        files: &mut InputFiles,
    ) -> Result<Vec<StepOutput>> {
        let table = step.outputs.first().map_or("", String::as_str);
        let folder = &self.context.model.project.modules[step.module].folder;
        let own = |schema, rows| StepOutput::new(table, schema, rows);
        let yaml_path = || {
            self.context.model.tables[table].yaml_path.key("source").key("stream").key("external")
        };
        let made = match work {
            _ if self.context.is_replayed(table) => {
                let nothing = self.context.columns(table).nothing_new()?;
                own(nothing.schema(), Rows::Files(nothing))
            }
            Work::Function(function) => return self.call(function, step),
            Work::Features { key, extractors } => features::plan(self, table, key, extractors)?,
            Work::Files { source, .. } => {
                let opened = files
                    .of_source(table, source, folder, self.context)
                    .map_err(|error| yaml_path().locate(error))?;
                own(opened.schema(), Rows::Files(opened))
            }
            Work::System { source, .. } => {
                let type_of = |it: &dyn SourceConnector| <dyn Any>::type_id(it);
                let is_alike = |at: &usize| {
                    matches!(self.context.model.steps[*at].work, Some(Work::System { source: other, .. })
                        if type_of(other) == type_of(*source))
                };
                let mut context = SourceContext::new(folder);
                if self.context.scope.steps().filter(is_alike).count() > 1 {
                    context = context.with_state(&files.shared);
                }
                let opened = OpenedSource::open(*source, &context)
                    .map_err(|error| yaml_path().locate(error))?;
                let warnings = opened.warnings().into_iter().map(|it| it.on_table(table)).collect();
                StepOutput {
                    warnings,
                    ..own(stored_schema(&opened.schema()), Rows::Connector(opened))
                }
            }
            Work::Publisher(publisher) => {
                let schema = stored_schema(&publisher.schema());
                let polled = files.polled.get(table).map(|polled| polled.rows.clone());
                let batches = declared_as(table, &schema, polled.into_iter().flatten().map(Ok));
                let (schema, batches) =
                    self.context.columns(table).cast_batches(schema, batches)?;
                own(schema, Rows::Batches(batches))
            }
            Work::Query(query) => {
                let yaml_path = self.context.model.tables[table].yaml_path.key("sql");
                let made = self.query(table, query).and_then(|frame| self.framed(table, frame));
                made.map_err(|error| yaml_path.locate(error))?
            }
        };
        Ok(vec![made])
    }

    /// Plans a query of `user`, and tells a column that is deleted from one that is misspelt.
    pub(super) fn query(&self, user: &str, query: &Query) -> Result<DataFrame> {
        self.session.query(query).map_err(|error| {
            let Some(column) = error.subject() else { return error };
            let deleted_in = query.tables().into_iter().find(|table| {
                let mut declared = self.context.model.tables[*table].columns.iter();
                declared.any(|it| it.flags.deleted && fold(&it.name) == fold(column))
                    || self.context.tombstones.find(table, Some(column)).is_some()
            });
            match deleted_in {
                Some(table) => {
                    uses_deleted(&format!("`{user}`"), &format!("{table}.{column}"), column)
                }
                None => error,
            }
        })
    }

    fn framed(&self, table: &str, frame: DataFrame) -> Result<StepOutput> {
        let traced = trace(frame.logical_plan());
        let (frame, schema) = self.context.columns(table).cast(frame)?;
        let write_mode = &self.context.model.tables[table].write_mode;
        if write_mode.follows_groups() {
            group_keys(table, &frame, &write_mode.replace_by)?;
        }
        let lineage =
            Traced { direct: traced.columns, indirect: traced.indirect, ..Traced::default() };
        Ok(StepOutput { lineage, ..StepOutput::new(table, schema, Rows::Frame(frame.into())) })
    }

    fn call(&self, function: &Function, step: &Step<'_>) -> Result<Vec<StepOutput>> {
        let inputs = Inputs(self.session.only(&step.inputs)?);
        let outputs = function.call(&inputs)?;
        // Rows that it read itself may have gone anywhere.
        let read_rows = inputs.0.scans() > 0;
        let made = |(table, output): (&String, Produced)| match output {
            Produced::Frame(frame) => {
                let foreign =
                    trace(frame.logical_plan()).tables.iter().any(|it| !step.inputs.contains(it));
                let mut made = self.framed(table, *frame)?;
                if read_rows || foreign {
                    made.lineage = Traced { opaque: true, ..Traced::default() };
                }
                // Executors have only the run's own tables.
                if let (Rows::Frame(frame), true) =
                    (&made.rows, foreign && self.context.options.cluster.is_some())
                {
                    made.rows = Rows::Batches(
                        self.session.prepare_here(frame.as_ref().clone())?.into_batches(),
                    );
                }
                Ok(made)
            }
            Produced::Batches(schema, batches) => {
                let (schema, batches) =
                    self.context.columns(table).cast_batches(schema, batches)?;
                let lineage = Traced { opaque: true, ..Traced::default() };
                Ok(StepOutput { lineage, ..StepOutput::new(table, schema, Rows::Batches(batches)) })
            }
        };
        let mut outputs: Vec<_> = function.outputs.iter().zip(outputs).collect();
        outputs.sort_by_key(|(table, _)| step.outputs.iter().position(|it| it == *table));
        outputs.into_iter().map(made).collect()
    }
}

/// The keys by which the query of an incremental aggregate can be computed in parts.
pub(crate) fn group_keys(
    table: &str,
    query: &DataFrame,
    replace_by: &[String],
) -> Result<GroupKeys> {
    let position = |key: &String| match resolve(key, names(query.schema().as_arrow())) {
        Match::One(at) => Some(at),
        _ => None,
    };
    GroupKeys::of(query, &Vec::from_iter(replace_by.iter().filter_map(position))).map_err(|why| {
        Error::project(format!(
            "`{table}` cannot be computed one `replace_by` key at a time: {}",
            why.message()
        ))
        .with_help("remove `incremental`, and the whole query is computed at each run")
    })
}
