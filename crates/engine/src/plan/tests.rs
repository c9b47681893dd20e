//! Binding a table to the schema that its step makes, with no files and no store.

use chrono_tz::Tz;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use tablegate_append::Ledger;
use tablegate_classifiers::IsPositive;
use tablegate_connectors::FileSource;
use tablegate_core::{Code, Error, Mode, Result};
use tablegate_gating::{Rows, RunClock};
use tablegate_operators::{AnyFailed, Filter};
use tablegate_sql::{Resources, Session};
use tablegate_store::RunStamp;

use crate::catalog::Tombstones;
use crate::model::Model;
use crate::plan::{BoundTable, StepOutput, TableColumns};
use crate::{Column, OnSchemaChange, Project, Table};

fn schema(columns: &[(&str, DataType)]) -> SchemaRef {
    let fields = columns.iter().map(|(name, data_type)| Field::new(*name, data_type.clone(), true));
    Schema::new(Vec::from_iter(fields)).into()
}

/// Binds an appended table that has committed `id` and `qty` to new rows with these columns.
fn bind(table: Table, new: &[(&str, DataType)]) -> Result<BoundTable> {
    let project = Project::new("nowhere").owner("data@example.com").table(table.mode(Mode::Append));
    let clock = RunClock { stamp: RunStamp::default(), zone: Tz::UTC };
    let (model, errors) = Model::build(&project, project.calendar(&clock.stamp));
    Error::all(errors)?;
    let committed = schema(&[("id", DataType::Int64), ("qty", DataType::Int64)]);
    let ledger = Ledger { columns: vec!["id".into(), "qty".into()], ..Ledger::default() };
    let columns = TableColumns::new(&model, "sales", Some(committed), Some(&ledger));
    let session = Session::new(&Resources::default(), clock.stamp.today(), clock.zone);
    let output = StepOutput::new("sales", schema(new), Rows::none());
    BoundTable::bind(&output, &columns, &Tombstones(Vec::new()), &clock, &session)
}

fn sales() -> Table {
    Table::source("sales", FileSource::new("in"))
}

fn names(schema: &Schema) -> Vec<&str> {
    super::bind::names(schema).collect()
}

#[test]
fn committed_columns_keep_their_order_and_spelling_and_new_ones_follow() {
    let new = [("note", DataType::Utf8), ("QTY", DataType::Int64), ("id", DataType::Int64)];
    let bound = bind(sales(), &new).unwrap();
    assert_eq!(names(&bound.input.schema), ["id", "qty", "note"]);
    assert_eq!(bound.input.read(), [2, 1, 0]);
}

#[test]
fn a_lost_column_is_an_error_unless_it_is_allowed_or_deleted() {
    let new = [("id", DataType::Int64)];
    assert_eq!(bind(sales(), &new).err().unwrap().code(), Code::LostColumn);
    let allowed = bind(sales().on_schema_change(OnSchemaChange::Allow), &new).unwrap();
    assert_eq!(Vec::from_iter(allowed.input.lost()), ["qty"]);
    let deleted = bind(sales().column(Column::new("qty").deleted()), &new).unwrap();
    assert_eq!(names(&deleted.input.schema), ["id"]);
}

#[test]
fn an_appended_quarantine_is_stamped_with_the_run() {
    let table = sales()
        .classifier(IsPositive::new(["qty"]))
        .operator(Filter::new(AnyFailed::default()).to_table("held"));
    let bound = bind(table, &[("id", DataType::Int64), ("qty", DataType::Int64)]).unwrap();
    let schemas: Vec<_> = bound.outputs().map(|output| output.schema()).collect();
    assert_eq!(names(&schemas[0]), ["id", "qty"]);
    assert_eq!(names(&schemas[1]), ["id", "qty", "_run_id"]);
}
