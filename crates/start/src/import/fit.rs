//! Tries a draft on the columns of the files that its sources name, as `validate` will.

use datafusion::arrow::datatypes::{DataType, SchemaRef};
use serde_json::Value;
use tablegate_connectors::{FileSource, parse_type};
use tablegate_core::Result;
use tablegate_core::names::{Match, resolve};

use super::Importer;
use crate::draft::{Entry, Table};

/// A table's columns with its declared types, if its source is files that are on this machine.
pub(super) fn found_schema(importer: &Importer<'_>, table: usize) -> Option<Result<SchemaRef>> {
    let Table { source, columns, .. } = &importer.draft.tables[table];
    let settings = source.iter().map(|entry| (entry.key.clone(), entry.value.clone()));
    let source: FileSource = serde_json::from_value(Value::Object(settings.collect())).ok()?;
    if source.path().contains("://") || source.path().contains("${") {
        return None;
    }
    let files = source.list(importer.folder).ok().filter(|files| !files.is_empty())?;
    let declared = |column: &Entry| -> Option<(String, DataType)> {
        Some((column.key.clone(), parse_type(column.value["type"].as_str()?).ok()?))
    };
    let declared: Vec<_> = columns.iter().filter_map(declared).collect();
    Some(source.open_files(importer.folder, &files, &declared).map(|table| table.schema()))
}

pub(super) fn has_column(schema: &SchemaRef, column: &str) -> bool {
    resolve(column, schema.fields().iter().map(|field| field.name().as_str())) != Match::Missing
}

/// Lists what does not fit those files.
///
/// A dbt file often outlives its columns, so what it says of them is switched off. An ODCS contract
/// is a promise that the files have broken, so it stays in force.
pub(super) fn to_found_files(importer: &mut Importer<'_>) {
    let is_dbt = importer.has_unlisted_columns;
    let mut found = Vec::new();
    for table in 0..importer.schemas.len() {
        match found_schema(importer, table) {
            None => {}
            Some(Ok(schema)) => {
                let fields = schema.fields().iter();
                importer.schemas[table] =
                    fields.map(|it| (it.name().clone(), it.data_type().clone())).collect();
                found.push((table, schema));
            }
            Some(Err(error)) => {
                let name = &importer.draft.tables[table].name;
                let message = format!("`{name}` will not pass `validate`: {}", error.message());
                importer.draft.warn(message);
            }
        }
    }
    for (table, schema) in found {
        list_missing_columns(importer, table, &schema);
        if is_dbt {
            switch_off_unbound_rules(importer, table);
        }
    }
}

fn list_missing_columns(importer: &mut Importer<'_>, table: usize, schema: &SchemaRef) {
    let is_dbt = importer.has_unlisted_columns;
    let Table { name, columns, .. } = &mut importer.draft.tables[table];
    let mut warnings = Vec::new();
    for Entry { key, value, .. } in columns {
        if value["optional"] == true || has_column(schema, key) {
            continue;
        }
        if is_dbt {
            value["optional"] = true.into();
        }
        let outcome = if is_dbt { "it is marked `optional`" } else { "`validate` will fail" };
        warnings.push(format!("the files of `{name}` have no column `{key}`, so {outcome}"));
    }
    warnings.into_iter().for_each(|warning| importer.draft.warn(warning));
}

fn switch_off_unbound_rules(importer: &mut Importer<'_>, table: usize) {
    for at in 0..importer.draft.tables[table].expect.len() {
        let Table { name, expect, .. } = &importer.draft.tables[table];
        let Err(error) = importer.try_binding(table, &expect[at]) else { continue };
        let message = format!(
            "`{}` on `{name}` is not carried over, and is written as a comment: it does not fit \
             the table's files, where {}",
            expect[at].key,
            error.message().replace('\n', " ")
        );
        importer.draft.warn(message);
        importer.draft.tables[table].expect[at].is_off = true;
    }
}
