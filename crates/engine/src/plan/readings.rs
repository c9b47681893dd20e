//! What a project tells the readers of text files, and what it remembers of their text columns.

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use tablegate_classifiers::{Classifier, Registry};
use tablegate_connectors::FileSource;
use tablegate_connectors::internal::SourceHints;
use tablegate_core::names::fold;
use tablegate_core::reading::Reading;
use tablegate_operators::DataQuality;

use super::Context;

/// A table's source, told which columns are text only because they were committed so, and which
/// ones its rules compare with dates.
pub(super) fn hinted(context: &Context<'_>, table: &str, source: &FileSource) -> FileSource {
    let declared = &context.model.tables[table];
    let typed = declared.columns.iter().filter(|column| column.data_type.is_some());
    let typed: Vec<_> = typed.map(|column| fold(&column.name)).collect();
    let kept = context.columns(table).kept.into_iter().filter(|it| it.data_type().is_string());
    let text = kept.map(|it| fold(it.name())).filter(|name| !typed.contains(name)).collect();

    let mut dates = compared_with_dates(context, table);
    // Something may rely on the type of dates that have been published as text. Rules read them
    // as dates all the same.
    if let Some(published) = context.base.table(table).filter(|it| it.rows() > 0) {
        let schema = published.schema();
        let text = || schema.fields().iter().filter(|it| it.data_type().is_string());
        dates.retain(|name| text().all(|field| fold(field.name()) != *name));
    }
    of_table(context, table, source).with_hints(text, dates)
}

/// A table's source as it would be read if nothing were committed.
pub(super) fn unhinted(context: &Context<'_>, table: &str, source: &FileSource) -> FileSource {
    of_table(context, table, source).with_hints(Vec::new(), compared_with_dates(context, table))
}

fn of_table(context: &Context<'_>, table: &str, source: &FileSource) -> FileSource {
    masked_if_tagged(context, table, source.clone()).within(context.resources().allowance())
}

fn compared_with_dates(context: &Context<'_>, table: &str) -> Vec<String> {
    let rules = context.model.tables[table].checks.iter().flat_map(DataQuality::classifiers);
    rules.flat_map(|rule| date_columns(rule, &context.model.project.registry)).collect()
}

/// If the table or a column of it has a masked tag, the source is told so, and which names are known.
fn masked_if_tagged(context: &Context<'_>, table: &str, source: FileSource) -> FileSource {
    let declared = &context.model.tables[table];
    let flags = declared.columns.iter().map(|column| &column.flags).chain([&declared.flags]);
    let mut tags = flags.flat_map(|flags| &flags.tags);
    if !tags.any(|tag| context.model.project.masked_tags.contains(tag)) {
        return source;
    }
    let committed = context.base.table(table).map(|committed| committed.schema());
    let committed = committed.iter().flat_map(|schema| schema.fields()).map(|field| field.name());
    let listed = declared.columns.iter().filter(|column| !column.flags.deleted);
    source.masked(listed.map(|column| &column.name).chain(committed))
}

/// The folded names of a rule's columns, if it can judge dates and cannot judge numbers.
fn date_columns(rule: &Classifier, registry: &Registry) -> Vec<String> {
    let columns = rule.column_names().filter(|_| !rule.judges_rows()).unwrap_or_default();
    let judges = |column: &str, data_type| {
        let binding = rule.bind(&Schema::new(vec![Field::new(column, data_type, true)]), registry);
        binding.is_ok_and(|it| it.verdicts.iter().any(|verdict| verdict.caveat().is_none()))
    };
    match columns.first() {
        Some(first) if judges(first, DataType::Date32) && !judges(first, DataType::Int64) => {
            columns.into_iter().map(fold).collect()
        }
        _ => Vec::new(),
    }
}

/// The field of an appended column's new rows, with a reading that holds for its committed rows too.
pub(super) fn after(committed: &Field, mut field: Field) -> Field {
    if let Some(earlier) = Reading::of(committed.metadata()) {
        let later = field.metadata_mut().remove(Reading::KEY).and_then(|it| Reading::parse(&it));
        let reading = earlier.followed_by(later);
        field.metadata_mut().extend(reading.map(|it| (Reading::KEY.to_owned(), it.to_string())));
    }
    field
}
