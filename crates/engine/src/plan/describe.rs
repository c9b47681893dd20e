//! The flags and lineage of the tables that a bound gate writes.

use std::collections::{BTreeSet, HashMap};

use tablegate_append::Role;
use tablegate_core::names::{Match, resolve};
use tablegate_core::{Code, Error, Result};
use tablegate_gating::Rows;
use tablegate_operators::Output;
use tablegate_sql::lineage::Source;

use super::bind::{entries, names};
use super::fields::field_entries;
use super::{BoundTable, Context, StepOutput};
use crate::catalog::{ColumnRecord, Record};
use crate::model::Model;
use crate::plan::TableColumns;
use crate::project::Column;

/// For the table and each that is derived from it. `context` has what is committed, if there is a store.
pub(crate) fn records(
    model: &Model<'_>,
    context: Option<&Context<'_>>,
    made: &StepOutput,
    bound: &BoundTable,
) -> Result<Vec<(String, Record)>> {
    let records = bound.outputs().map(|output| {
        Ok((output.table().to_owned(), record(model, context, made, bound, output)?))
    });
    let (records, errors): (Vec<_>, Vec<_>) = records.partition(Result::is_ok);
    Error::all(errors.into_iter().filter_map(Result::err))
        .map(|()| records.into_iter().flatten().collect())
}

fn record(
    model: &Model<'_>,
    context: Option<&Context<'_>>,
    made: &StepOutput,
    bound: &BoundTable,
    output: &Output,
) -> Result<Record> {
    let (name, declared) = (output.table(), &model.tables[output.table()]);
    let columns =
        context.map_or_else(|| TableColumns::new(model, name, None, None), |it| it.columns(name));
    let schema =
        columns.schema_after(&output.schema()).map_err(|error| declared.yaml_path.locate(error))?;
    let (entries, others) = entries(declared.columns, &schema);
    let (fields, lost) = field_entries(others, &schema)?;
    let may_lack = |entry: &Column| {
        entry.flags.deleted
            || entry.is_optional && resolve(&entry.name, names(&schema)) == Match::Missing
    };
    Error::all(lost.iter().filter(|entry| !may_lack(entry)).map(|entry| {
        let error = match resolve(&entry.name, names(&schema)) {
            Match::Missing => {
                let error = Error::project(format!("`{name}` has no column `{}`", entry.name))
                    .with_code(Code::UnknownColumn);
                // In a file with no header the names are values, which a tag may mask.
                match entry.flags.tags.is_empty() {
                    true => error.with_nearest(&entry.name, names(&schema)),
                    false => error
                        .with_help("check its spelling, and that each file has a header")
                        .with_near_miss(&entry.name, names(&schema)),
                }
            }
            _ => Error::project(format!(
                "`{}` does not pick out a column of `{name}` of its own",
                entry.name
            ))
            .with_help("spell it exactly, and list each column once"),
        };
        error.at(entry.yaml_path.place())
    }))?;

    let own = |column: &str| Source { table: made.table.clone(), column: column.to_owned() };
    let verdicts = bound.gate.verdict_inputs();
    let looked_in: Vec<_> = (bound.gate.keys())
        .filter_map(|key| {
            Some((key.verdict.as_str(), &key.target.as_ref()?.0, &key.target_columns))
        })
        .flat_map(|(verdict, table, columns)| {
            let source = |column: &String| Source { table: table.clone(), column: column.clone() };
            columns.iter().map(move |column| (verdict, source(column)))
        })
        .collect();
    let mut judged = HashMap::<_, BTreeSet<_>>::new();
    let sources = verdicts.iter().map(|(verdict, column)| (verdict.as_str(), own(column)));
    for (verdict, source) in sources.chain(looked_in.iter().cloned()) {
        judged.entry(verdict).or_default().insert(source);
    }
    let data: HashMap<_, _> = names(&bound.input.schema).zip(&bound.input.columns).collect();
    // The name of a file holds the values of its partitions.
    let partitions = match &made.rows {
        Rows::Files(files) => files.partition_columns(),
        _ => Vec::new(),
    };
    let direct = |column: &str| match (declared.role, judged.get(column), data.get(column)) {
        (Role::BadRecords, ..) if column == "text" => names(&bound.input.schema).map(own).collect(),
        _ if !partitions.is_empty() && holds_file_name(declared.role, column) => {
            partitions.iter().map(|column| own(column)).collect()
        }
        (Role::Summary | Role::BadRecords | Role::BadFiles, ..) | (_, None, None) => {
            BTreeSet::new()
        }
        (_, Some(judged), _) => judged.clone(),
        (Role::Own, _, Some(at)) => {
            at.and_then(|at| made.lineage.direct.get(at)).cloned().unwrap_or_default()
        }
        _ => BTreeSet::from([own(column)]),
    };
    let columns = schema.fields().iter().enumerate().map(|(at, field)| ColumnRecord {
        name: field.name().clone(),
        data_type: Some(field.data_type().to_string()),
        id: entries.get(&at).and_then(|entry| entry.id),
        flags: entries.get(&at).map(|entry| entry.flags.clone()).unwrap_or_default(),
        tags: Vec::new(),
        direct: direct(field.name()),
    });

    let mut record =
        Record::declared(declared, declared.step.map_or(&[], |at| &model.steps[at].inputs));
    record
        .columns
        .retain(|column| column.flags.deleted && schema.column_with_name(&column.name).is_none());
    let fields = fields.iter().map(|(path, entry)| {
        let mut flags = entry.flags.clone();
        let holder = entries.get(&path.column_index());
        flags.owner = flags.owner.or_else(|| holder?.flags.owner.clone());
        ColumnRecord { name: path.name().to_owned(), flags, ..ColumnRecord::default() }
    });
    record.columns.splice(0..0, columns.chain(fields));
    record.external = model.is_external(name);
    record.opaque = declared.role == Role::Own && made.lineage.opaque;
    record.indirect = match declared.role {
        Role::Summary => judged.values().flatten().cloned().collect(),
        _ => bound.gate.selection_inputs(name).iter().map(|column| own(column)).collect(),
    };
    let deciding = bound.gate.selection_verdicts(name);
    let deciding = looked_in.iter().filter(|(it, _)| record.opaque || deciding.contains(it));
    record.indirect.extend(deciding.map(|(_, source)| source.clone()));
    if declared.role == Role::Own {
        record.indirect.extend(made.lineage.indirect.iter().cloned());
        record.extractors.retain(|extractor| extractor.flags.deleted);
        record.extractors.extend(made.lineage.extractors.iter().cloned());
        if made.features.is_some() {
            record.reads.clear();
        }
        // An opaque table would take the tags of every column of a table that it reads.
        if !record.opaque {
            record.reads.extend(model.targets(name).map(str::to_owned));
        }
    }
    if let Some(earlier) = context.and_then(|it| it.ledger(name).and(it.stored.get(name))) {
        record.keep_lineage_of(earlier);
    }
    Ok(record)
}

fn holds_file_name(role: Role, column: &str) -> bool {
    matches!(
        (role, column),
        (Role::Own, "_file") | (Role::BadRecords, "file") | (Role::BadFiles, "file" | "reason")
    )
}
