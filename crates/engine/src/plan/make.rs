//! What a step makes: rows that are not read yet, their schema and their lineage.

use std::any::Any;
use std::collections::{BTreeSet, HashMap};

use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::common::Column;
use datafusion::logical_expr::{Expr, cast};
use datafusion::prelude::DataFrame;
use tablegate_connector_api::{OpenedSource, SourceConnector, SourceContext};
use tablegate_connectors::FileTable;
use tablegate_core::names::{Match, fold, resolve};
use tablegate_core::{Error, Result, Warning};
use tablegate_store::stored_schema;

use super::{Context, Features, Files};
use crate::catalog::ExtractorRecord;
use crate::lineage::{Source, trace};
use crate::model::{Step, Work, uses_deleted};
use crate::project::{Function, Inputs, Produced};
use crate::sql::{Batches, Query, Session, declared_as, planning_error};

pub(super) const DESCRIPTION: &str = "description";

pub(crate) enum Rows {
    Files(FileTable),
    Frame(Box<DataFrame>),
    Features(Features),
    Batches(Batches),
    Connector(OpenedSource),
}

impl Rows {
    /// Whether a cluster's executors can read them.
    pub(crate) fn are_portable(&self) -> bool {
        match self {
            Self::Files(files) => files.is_portable(),
            Self::Frame(_) | Self::Features(_) => true,
            Self::Batches(_) | Self::Connector(_) => false,
        }
    }
}

pub(crate) struct Made {
    pub(crate) table: String,
    pub(crate) rows: Rows,
    pub(crate) schema: SchemaRef,
    /// What its source has to say of the rows.
    pub(crate) warnings: Vec<Warning>,
    pub(super) lineage: Traced,
}

#[derive(Default)]
pub(super) struct Traced {
    pub(super) opaque: bool,
    /// By the position of the column; none for a table that reads no other.
    pub(super) direct: Vec<BTreeSet<Source>>,
    pub(super) indirect: BTreeSet<Source>,
    pub(super) extractors: Vec<ExtractorRecord>,
}

impl Context<'_> {
    /// A table for each of the step's outputs. This calls a Rust function.
    pub(crate) fn make(
        &self,
        step: &Step<'_>,
        work: &Work<'_>,
        session: &Session,
        files: &mut Files,
    ) -> Result<Vec<Made>> {
        let table = step.outputs.first().map_or("", String::as_str);
        let folder = &self.model.project.modules[step.module].folder;
        let own = |schema: SchemaRef, rows| Made {
            table: table.to_owned(),
            schema,
            rows,
            warnings: Vec::new(),
            lineage: Traced::default(),
        };
        let spot = || self.model.tables[table].spot.key("source").key("stream").key("external");
        let made = match work {
            _ if self.is_replayed(table) => {
                let nothing = self.nothing_new(table);
                own(nothing.schema(), Rows::Files(nothing))
            }
            Work::Function(function) => return self.call(function, step, session),
            Work::Features { key, extractors } => self.features(table, key, extractors, session)?,
            Work::Files { source, .. } => {
                let opened = files
                    .of_source(table, source, folder, self)
                    .map_err(|error| spot().locate(error))?;
                own(opened.schema(), Rows::Files(opened))
            }
            Work::System { source, .. } => {
                let type_of = |it: &dyn SourceConnector| <dyn Any>::type_id(it);
                let is_alike = |at: &usize| {
                    matches!(self.model.steps[*at].work, Some(Work::System { source: other, .. })
                        if type_of(other) == type_of(*source))
                };
                let mut context = SourceContext::new(folder);
                if self.scope.steps().filter(is_alike).count() > 1 {
                    context = context.with_state(&files.shared);
                }
                let opened =
                    OpenedSource::open(*source, &context).map_err(|error| spot().locate(error))?;
                let warnings = opened.warnings().into_iter().map(|it| it.on_table(table)).collect();
                Made { warnings, ..own(stored_schema(&opened.schema()), Rows::Connector(opened)) }
            }
            Work::Publisher(publisher) => {
                let schema = stored_schema(&publisher.schema());
                let polled = files.polled.get(table).map(|polled| polled.rows.clone());
                let batches = declared_as(table, &schema, polled.into_iter().flatten().map(Ok));
                own(schema, Rows::Batches(batches))
            }
            Work::Query(query) => {
                let spot = self.model.tables[table].spot.key("sql");
                let made =
                    self.query(table, query, session).and_then(|frame| self.framed(table, frame));
                made.map_err(|error| spot.locate(error))?
            }
        };
        Ok(vec![made])
    }

    /// Plans a query of `user`, and tells a column that is deleted from one that is misspelt.
    pub(super) fn query(&self, user: &str, query: &Query, session: &Session) -> Result<DataFrame> {
        session.query(query).map_err(|error| {
            let Some(column) = error.subject() else { return error };
            let deleted_in = query.tables().into_iter().find(|table| {
                let mut declared = self.model.tables[*table].columns.iter();
                declared.any(|it| it.flags.deleted && fold(&it.name) == fold(column))
                    || self.tombstones.find(table, Some(column)).is_some()
            });
            match deleted_in {
                Some(table) => {
                    uses_deleted(&format!("`{user}`"), &format!("{table}.{column}"), column)
                }
                None => error,
            }
        })
    }

    fn framed(&self, table: &str, frame: DataFrame) -> Result<Made> {
        let traced = trace(frame.logical_plan());
        let (frame, schema) = self.typed(table, frame)?;
        let lineage =
            Traced { direct: traced.columns, indirect: traced.indirect, ..Traced::default() };
        Ok(Made {
            table: table.to_owned(),
            rows: Rows::Frame(frame.into()),
            schema,
            warnings: Vec::new(),
            lineage,
        })
    }

    /// The frame with its columns cast to their declared types, and its schema.
    pub(crate) fn typed(
        &self,
        table: &str,
        mut frame: DataFrame,
    ) -> Result<(DataFrame, SchemaRef)> {
        let schema = schema_of(&frame)?;
        let mut casts = HashMap::new();
        for (column, to) in self.declared_types(table) {
            let names = schema.fields().iter().map(|field| field.name().as_str());
            let Match::One(at) = resolve(&column, names) else { continue };
            let from = schema.field(at).data_type();
            if *from == to {
                continue;
            }
            if !widens(from, &to) {
                let error = Error::project(format!(
                    "`{table}.{column}` is {from}, and is declared or committed as {to}"
                ));
                return Err(error.with_help("cast it in the query").about(column));
            }
            casts.insert(at, to);
        }
        if casts.is_empty() {
            return Ok((frame, schema));
        }
        let column = |(at, column): (usize, Column)| match casts.remove(&at) {
            Some(to) => cast(Expr::Column(column.clone()), to).alias(column.name),
            None => Expr::Column(column),
        };
        let columns: Vec<_> =
            frame.schema().columns().into_iter().enumerate().map(column).collect();
        frame = frame.select(columns).map_err(planning_error)?;
        let schema = schema_of(&frame)?;
        Ok((frame, schema))
    }

    fn call(&self, function: &Function, step: &Step<'_>, session: &Session) -> Result<Vec<Made>> {
        let inputs = Inputs(session.only(&step.inputs)?);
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
                    (&made.rows, foreign && self.options.cluster.is_some())
                {
                    made.rows =
                        Rows::Batches(session.prepare_here(frame.as_ref().clone())?.into_batches());
                }
                Ok(made)
            }
            Produced::Batches(schema, batches) => {
                let lineage = Traced { opaque: true, ..Traced::default() };
                Ok(Made {
                    table: table.clone(),
                    rows: Rows::Batches(batches),
                    schema,
                    warnings: Vec::new(),
                    lineage,
                })
            }
        };
        let mut outputs: Vec<_> = function.outputs.iter().zip(outputs).collect();
        outputs.sort_by_key(|(table, _)| step.outputs.iter().position(|it| it == *table));
        outputs.into_iter().map(made).collect()
    }
}

/// Whether a cast either keeps each value or fails. Arrow's casts also round and cut in silence.
fn widens(from: &DataType, to: &DataType) -> bool {
    use DataType::{Date32, Decimal128, Decimal256, Float32, Float64, Null, Timestamp, Utf8};
    match (from, to) {
        (Null, _) | (_, Utf8) | (Float32, Float64) | (Date32, Timestamp(..)) => true,
        (Decimal128(_, from), Decimal128(_, to) | Decimal256(_, to)) => from <= to,
        _ => from.is_integer() && to.is_numeric(),
    }
}

/// The schema that a frame's rows will be stored with. Its types are final only after analysis.
pub(crate) fn schema_of(frame: &DataFrame) -> Result<SchemaRef> {
    let (state, plan) = frame.clone().into_parts();
    let plan = state.analyzer().execute_and_check(plan, state.config_options(), |_, _| {});
    let schema = stored_schema(plan.map_err(planning_error)?.schema().as_arrow());
    // A description is of one table's column, and DataFusion carries it into every query.
    let fields = schema.fields().iter().map(|field| {
        let mut field = field.as_ref().clone();
        field.metadata_mut().remove(DESCRIPTION);
        field
    });
    Ok(Schema::new(fields.collect::<Vec<_>>()).into())
}
