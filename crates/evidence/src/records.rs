//! Run records as tables that SQL can read.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use datafusion::arrow::json::ReaderBuilder;
use datafusion::catalog::{MemTable, MemorySchemaProvider};
use datafusion::common::TableReference;
use datafusion::prelude::SessionContext;
use serde_json::{Value, json};
use tablegate_core::{ExpectationResult, Report, Result, Status};
use tablegate_sql::running_error;

pub const SCHEMAS: [&str; 2] = ["gate", "tailer_common"];

const RUNS: &str = "run_id started_at:time today:date version:int outcome seconds:float \
    tables:int warnings:int error_kind error error_code not_checked:int failed_on:texts";
const WARNINGS: &str =
    "run_id started_at:time today:date version:int code table_name column_name rule message";
const VERDICTS: &str = "run_id started_at:time today:date version:int table_name verdict_column \
    column_name classifier total:int passed:int failed:int nulls:int nans:int underflow:int \
    overflow:int bin_counts:ints bin_edges:floats tags:texts";
const EXPECTATIONS: &str = "run_id started_at:time today:date version:int name dataset table_name \
    column_name status passed:bool rejected:int total:int threshold:float criticality \
    target_dataset target_table target_value start_date:date end_date:date examples:texts error \
    judged:bool";
const METRICS: &str = "run_id started_at:time today:date version:int table_name column_name \
    segment metric value:float count:int is_anomaly:bool low:float high:float";
const TAILER: &str = "job_id dag_id account environment run_id configuration_type configuration_id \
    task_id execution_date criticality expectation_result";

pub fn register(context: &SessionContext, runs: &[Report]) -> Result<()> {
    let summaries = runs.iter().map(|run| {
        let error = run.error.as_ref();
        let own = json!({
            "outcome": run.outcome,
            "seconds": run.seconds,
            "tables": run.tables.len(),
            "warnings": run.warnings.len(),
            "error_kind": error.map(|error| error.kind),
            "error_code": error.map(|error| error.code),
            "not_checked": run.not_checked,
            "failed_on": run.failed_on,
            "error": error.map(|error| &error.message),
        });
        row(run, [own])
    });
    let verdicts = runs.iter().flat_map(|run| {
        run.tables.iter().flat_map(move |(table, gated)| {
            gated.verdicts.iter().map(move |(name, counts)| {
                row(run, [json!(counts), json!({"table_name": table, "verdict_column": name})])
            })
        })
    });
    let warnings = runs.iter().flat_map(|run| {
        run.warnings.iter().map(move |it| {
            row(run, [json!(it), json!({"table_name": it.table, "column_name": it.column})])
        })
    });
    let results =
        runs.iter().flat_map(|run| run.expectations.iter().map(move |result| (run, result)));
    let expectations = results.clone().map(|(run, result)| {
        row(run, [json!(result), json!({"table_name": result.table, "column_name": result.column})])
    });
    let metrics = results.clone().flat_map(|(run, result)| metric_rows(run, result));
    let tailer = results.map(|(run, result)| tailer_row(run, result));

    let [gate, tailer_common] = SCHEMAS;
    add(context, gate, "runs", RUNS, summaries)
        .and_then(|()| add(context, gate, "verdicts", VERDICTS, verdicts))
        .and_then(|()| add(context, gate, "warnings", WARNINGS, warnings))
        .and_then(|()| add(context, gate, "expectation_results", EXPECTATIONS, expectations))
        .and_then(|()| add(context, gate, "metrics", METRICS, metrics))
        .and_then(|()| add(context, tailer_common, "expectation_results", TAILER, tailer))
        .map_err(running_error)
}

/// The keys of the run and of each of `parts`, as one object.
fn row<const N: usize>(run: &Report, parts: [Value; N]) -> Value {
    let own = json!({"run_id": run.run_id, "started_at": run.started_at, "today": run.today, "version": run.version});
    let entries = [own].into_iter().chain(parts).filter_map(|part| match part {
        Value::Object(entries) => Some(entries),
        _ => None,
    });
    Value::Object(entries.flatten().collect())
}

fn metric_rows<'a>(run: &'a Report, result: &'a ExpectationResult) -> impl Iterator<Item = Value> {
    let parts = result.profile.iter().flat_map(|profile| &profile.parts);
    // The drift of the frequent values is measured against other batches, so no profile has it.
    let metrics = parts
        .flat_map(|part| part.values.iter().map(move |it| (part, it)))
        .filter(|(_, (metric, _))| *metric != "frequent_values");
    metrics.map(move |(part, (metric, (value, count, _)))| {
        let anomaly = result.anomalies.iter().find(|it| {
            (&it.column, &it.segment, &it.metric) == (&part.column, &part.segment, metric)
        });
        let own = json!({
            "table_name": result.table,
            "column_name": part.column,
            "segment": part.segment.as_ref().map(|it| json!(it).to_string()),
            "metric": metric,
            "value": value,
            "count": count,
            "is_anomaly": anomaly.is_some(),
            "low": anomaly.and_then(|it| it.low),
            "high": anomaly.and_then(|it| it.high),
        });
        row(run, [own])
    })
}

fn tailer_row(run: &Report, result: &ExpectationResult) -> Value {
    let evaluated = matches!(result.status, Status::Passed | Status::Failed);
    let expectation_result = json!({
        "dataset": result.dataset,
        "tablename": result.table,
        "column_name": result.column,
        "procedure_name": result.name,
        "date_count": run.today,
        "all_count": result.total,
        "target_dataset": result.target_dataset,
        "target_table_name": result.target_table,
        "target_value": result.target_value,
        "reject_count": result.rejected.filter(|_| evaluated),
        "reject_threshold": result.threshold,
        "passed": result.passed,
        "start_date": result.start_date,
        "end_date": result.end_date,
    });
    json!({
        "job_id": run.run_id,
        "dag_id": "tablegate",
        "run_id": run.run_id,
        "configuration_type": "table-to-table",
        "configuration_id": result.table,
        "task_id": result.name,
        "execution_date": run.today,
        "criticality": result.criticality,
        "expectation_result": expectation_result.to_string(),
    })
}

/// `columns` lists names, each with `:kind` after it unless it is text.
fn add(
    context: &SessionContext,
    schema: &str,
    table: &str,
    columns: &str,
    rows: impl Iterator<Item = Value>,
) -> datafusion::error::Result<()> {
    let field = |column: &str| {
        let (name, kind) = column.split_once(':').unwrap_or((column, "text"));
        let data_type = match kind.trim_end_matches('s') {
            "int" => DataType::Int64,
            "float" => DataType::Float64,
            "bool" => DataType::Boolean,
            "date" => DataType::Date32,
            "time" => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            _ => DataType::Utf8,
        };
        Field::new(
            name,
            if kind.ends_with('s') { DataType::new_list(data_type, true) } else { data_type },
            true,
        )
    };
    let fields = Arc::new(Schema::new(columns.split_whitespace().map(field).collect::<Vec<_>>()));
    let mut decoder = ReaderBuilder::new(Arc::clone(&fields)).build_decoder()?;
    decoder.serialize(&rows.map(saturated).collect::<Vec<_>>())?;
    let batch = decoder.flush()?.unwrap_or_else(|| RecordBatch::new_empty(Arc::clone(&fields)));

    let catalog = context.catalog(&context.copied_config().options().catalog.default_catalog);
    if let Some(catalog) = catalog.filter(|catalog| catalog.schema(schema).is_none()) {
        catalog.register_schema(schema, Arc::new(MemorySchemaProvider::new()))?;
    }
    let rows = MemTable::try_new(fields, vec![vec![batch]])?;
    context.register_table(TableReference::partial(schema, table), Arc::new(rows)).map(drop)
}

/// The row with each count that a signed integer cannot hold as the largest that it can.
fn saturated(mut row: Value) -> Value {
    let cells = row.as_object_mut().into_iter().flat_map(|cells| cells.values_mut());
    cells.filter(|cell| cell.is_u64() && !cell.is_i64()).for_each(|cell| *cell = i64::MAX.into());
    row
}
