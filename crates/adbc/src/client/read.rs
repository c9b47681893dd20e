//! Streams the rows of a table or a query. Only a list of columns is sent, and never a rule.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use tablegate_connector_api::convert::in_column;
use tablegate_connector_api::{Batches, SourceTable, batches};
use tablegate_core::{Code, Error, Result, Warning};

use super::connect::{Opened, Settings};
use super::dialect::Dialect;
use super::{sqlite, types};
use crate::Source;
use crate::names::TableName;

pub(crate) fn open(source: &Source, base: &Path) -> Result<Box<dyn SourceTable>> {
    let opened = Settings::of(&source.database(), base)?.open_existing()?;
    let mut session = opened.session()?;
    let from = match (&source.table, source.query.as_deref().unwrap_or_default()) {
        (Some(table), _) => session.dialect.table(&TableName::parse(table)?)?.to_string(),
        // A comment on its last line would swallow the bracket.
        (None, query) => format!("({}\n) q", query.trim().trim_end_matches(';')),
    };
    let given = session.schema(&from)?;
    let names = Vec::from_iter(given.fields().iter().map(|field| field.name().as_str()));
    let found = match session.dialect {
        Dialect::Sqlite => sqlite::census(&mut session, &from, &names)?,
        _ => given.fields().iter().map(|field| types::read_as(field)).collect(),
    };
    let fields =
        names.iter().zip(found).map(|(name, data_type)| Field::new(*name, data_type, true));
    let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
    let mut lossy = Vec::new();
    if session.dialect == Dialect::DuckDb {
        let is_lossy = r"regexp_matches(column_type, '\b(UHUGEINT|TIME WITH TIME ZONE|BIT)\b')";
        let sql =
            format!("SELECT column_name FROM (DESCRIBE SELECT * FROM {from}) WHERE {is_lossy}");
        lossy = session.values(&sql)?.concat();
    }
    let opaque =
        given.fields().iter().filter(|it| types::is_opaque(it) || lossy.contains(it.name()));
    let warnings = opaque.map(|field| {
        let message = format!(
            "the driver gives `{}` in a form that may not be its value; cast it in a `query`",
            field.name()
        );
        Warning::coded(Code::DoubtfulInput, message).on_column(field.name())
    });
    Ok(Box::new(Table { opened, from, schema, warnings: warnings.collect() }))
}

struct Table {
    opened: Arc<Opened>,
    /// What follows `FROM`.
    from: String,
    schema: SchemaRef,
    warnings: Vec<Warning>,
}

impl SourceTable for Table {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn warnings(&self) -> Vec<Warning> {
        self.warnings.clone()
    }

    fn read(&self, partition: usize) -> Result<Batches> {
        self.read_columns(partition, &Vec::from_iter(0..self.schema.fields().len()))
    }

    fn read_columns(&self, _: usize, columns: &[usize]) -> Result<Batches> {
        let schema =
            Arc::new(self.schema.project(columns).map_err(|it| Error::compute(it.to_string()))?);
        let mut session = self.opened.session()?;
        let names = Vec::from_iter(schema.fields().iter().map(|field| field.name().as_str()));
        let list = Vec::from_iter(names.iter().map(|name| session.dialect.quoted(name))).join(", ");
        let mut sql =
            format!("SELECT {} FROM {}", if list.is_empty() { "1" } else { &list }, self.from);
        let mut skipped = 0;
        if session.dialect == Dialect::Sqlite && !names.is_empty() {
            // The census holds for the rows only if both are read in one transaction.
            session.set_autocommit(false)?;
            let found = sqlite::census(&mut session, &self.from, &names)?;
            let is_same = |(now, field): (&DataType, &Arc<Field>)| now == field.data_type();
            if !found.iter().zip(schema.fields()).all(is_same) {
                return Err(Error::input("the type of a column has changed since the run began"));
            }
            (sql, skipped) = (format!("{} UNION ALL {sql}", sqlite::example_row(&found)), 1);
        }
        // The rows come first, so that they are dropped before their connection.
        let mut reading = (session.query(&sql)?, session);
        Ok(batches(move || {
            let both = &mut reading;
            let Some(batch) = both.0.next()? else { return Ok(None) };
            let skipped = std::mem::take(&mut skipped);
            received(&batch.slice(skipped, batch.num_rows() - skipped), &schema).map(Some)
        }))
    }
}

fn received(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let given = batch.columns().iter().zip(batch.schema_ref().fields());
    let arrays = given.zip(schema.fields()).map(|((array, given), field)| {
        types::received(array, given, field.data_type()).map_err(in_column(field.name()))
    });
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(schema.clone(), arrays.collect::<Result<_>>()?, &options)
        .map_err(|cause| Error::input("the rows do not fit their schema").with_detail(cause))
}
