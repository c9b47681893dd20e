//! A table's declared columns and checks, bound to the schema that its step makes.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use tablegate_append::Role;
use tablegate_connectors::FileTable;
use tablegate_core::names::{Match, fold, resolve};
use tablegate_core::reading::Reading;
use tablegate_core::{Code, Error, Result, Warning};
use tablegate_gating::{BoundGate, KeyRule, Projection, Rows, RunClock};
use tablegate_operators::{DataQuality, Operator, Output};
use tablegate_sql::{DESCRIPTION, Relation, Session};

use super::{StepOutput, readings};
use crate::catalog::Tombstones;
use crate::plan::{TableColumns, rules};
use crate::project::Column;

pub(crate) struct BoundTable {
    pub(crate) gate: BoundGate,
    /// What the gate reads: the made columns that are not deleted, with their descriptions.
    pub(crate) input: Projection,
    /// Gates with no checks, for the tables of bad records and of bad files.
    pub(crate) aside: Vec<(Role, BoundGate)>,
}

impl BoundTable {
    /// `session` has the tables that its classifiers look in, as far as they are known.
    pub(crate) fn bind(
        made: &StepOutput,
        columns: &TableColumns<'_>,
        tombstones: &Tombstones,
        clock: &RunClock,
        session: &Session,
    ) -> Result<Self> {
        let model = columns.model;
        let (table, declared) = (made.table.as_str(), &model.tables[&made.table]);
        let input =
            input(made, columns, tombstones).map_err(|error| declared.yaml_path.locate(error))?;
        for column in &declared.write_mode.replace_by {
            if !matches!(resolve(column, names(&input.schema)), Match::One(_)) {
                let error = Error::project(format!("`{table}` has no column `{column}`"))
                    .with_code(Code::UnknownColumn);
                return Err(declared
                    .yaml_path
                    .key("replace_by")
                    .locate(error.with_nearest(column, names(&input.schema))));
            }
        }
        let gate = rules::gate(model, clock, table, input.schema.clone(), session);
        let gate = gate.map_err(|error| declared.yaml_path.key("classifiers").locate(error))?;
        if gate.has_unique_key() && !declared.write_mode.replace_by.is_empty() {
            let mut operators = declared.checks.iter().flat_map(DataQuality::operators);
            // Which committed rows go would depend on the verdicts, and the verdicts on those.
            if operators
                .any(|it| matches!(it, Operator::Filter(_)) && it.derived_table(table).is_none())
            {
                let error = Error::project(format!(
                    "`{table}` has `is_unique` and `replace_by`, so each `filter` needs a `to_table`"
                ));
                return Err(declared.yaml_path.key("operators").locate(error.about("filter")));
            }
        }
        let is_in = |key: &KeyRule, column: &String| {
            key.parts.iter().any(|part| fold(part.name()) == fold(column))
        };
        let covers = |key: &KeyRule| {
            key.target.is_some() || declared.write_mode.replace_by.iter().all(|it| is_in(key, it))
        };
        if declared.write_mode.keeps_old && !gate.keys().all(covers) {
            let error = Error::project(format!(
                "`{table}` keeps old rows, which could then repeat a unique key; each `is_unique` must have all the columns of `replace_by`"
            ));
            return Err(declared.yaml_path.key("on_rejected").locate(error));
        }
        let mut aside = Vec::new();
        for (name, role) in declared.derived.iter().map(|name| (name, model.tables[name].role)) {
            let schema = match role {
                Role::BadRecords => FileTable::bad_record_schema(),
                Role::BadFiles => bad_file_schema(),
                _ => continue,
            };
            aside.push((role, rules::gate(model, clock, name, schema, session)?));
        }
        Ok(Self { gate, input, aside })
    }

    /// The table, then each that is derived from it.
    pub(crate) fn outputs(&self) -> impl Iterator<Item = &Output> {
        self.gate.outputs().iter().chain(self.aside.iter().flat_map(|(_, gate)| gate.outputs()))
    }

    pub(crate) fn aside(&self, role: Role) -> Option<&BoundGate> {
        self.aside.iter().find(|(own, _)| *own == role).map(|(_, gate)| gate)
    }

    /// The table as it is read in place.
    pub(crate) fn relation(&self, files: &FileTable) -> Relation {
        Relation {
            files: files.clone(),
            columns: self.input.read(),
            schema: self.input.schema.clone(),
            rows: None,
        }
    }

    /// Those of the gate, and of the files that it reads.
    pub(crate) fn warnings(&self, table: &str, rows: &Rows) -> Vec<Warning> {
        let Rows::Files(files) = rows else { return self.gate.warnings() };
        let with_cause = |mut warning: Warning| {
            let cause = warning.column.as_deref().and_then(|column| files.text_cause(column));
            warning.detail = warning.detail.or(cause);
            warning
        };
        let of_files =
            files.warnings().into_iter().map(|warning| match warning.setting.as_deref() {
                Some("null_values") => with_cause(warning.on_table(table)),
                _ => warning.on_table(table),
            });
        of_files.chain(self.gate.warnings().into_iter().map(with_cause)).collect()
    }
}

pub(super) fn names(schema: &Schema) -> impl Iterator<Item = &str> + Clone {
    schema.fields().iter().map(|field| field.name().as_str())
}

/// The `columns:` entries by the position of their column, and those that match none.
pub(super) fn entries<'a>(
    columns: &'a [Column],
    schema: &Schema,
) -> (HashMap<usize, &'a Column>, Vec<&'a Column>) {
    let (mut found, mut lost) = (HashMap::new(), Vec::new());
    for column in columns {
        match resolve(&column.name, names(schema)) {
            Match::One(at) if !found.contains_key(&at) => found.extend([(at, column)]),
            _ => lost.push(column),
        }
    }
    (found, lost)
}

pub(crate) fn bad_file_schema() -> SchemaRef {
    Arc::new(Schema::new(
        ["file", "reason"].map(|name| Field::new(name, DataType::Utf8, true)).to_vec(),
    ))
}

/// The made columns in the table's order and spelling, with any that it has lost.
fn arranged(made: &StepOutput, table: &TableColumns<'_>) -> Result<Vec<(Option<usize>, FieldRef)>> {
    let mut columns = Vec::new();
    let mut others: Vec<_> = made.schema.fields().iter().cloned().map(Some).collect();
    for kept in table.kept.iter().cloned() {
        let found = match resolve(kept.name(), names(&made.schema)) {
            Match::One(at) => others[at].take().map(|field| (at, field)),
            _ => None,
        };
        columns.push(match found {
            Some((at, field)) => {
                let field = field.as_ref().clone().with_name(kept.name());
                (Some(at), readings::after(&kept, field).into())
            }
            None => table.allow_loss(kept.name()).map(|()| (None, kept))?,
        });
    }
    columns
        .extend(others.into_iter().enumerate().filter_map(|(at, field)| Some((Some(at), field?))));
    Ok(columns)
}

fn input(
    made: &StepOutput,
    of_table: &TableColumns<'_>,
    tombstones: &Tombstones,
) -> Result<Projection> {
    let table = &made.table;
    let (positions, fields): (Vec<_>, Vec<_>) = arranged(made, of_table)?.into_iter().unzip();
    let all = Schema::new(fields);
    let (entries, _) = entries(of_table.model.tables[table].columns, &all);
    let (mut fields, mut columns, mut errors) = (Vec::new(), Vec::new(), Vec::new());
    let mut seen = BTreeSet::new();
    for (at, field) in all.fields().iter().enumerate() {
        let (name, entry) = (field.name(), entries.get(&at));
        if entry.is_some_and(|entry| entry.flags.deleted) {
            continue;
        }
        if !seen.insert(name) {
            let error = Error::project(format!("`{table}` would have two columns named `{name}`"));
            errors.push(error.with_help("rename one with `AS`"));
        }
        if let Some(tombstone) = tombstones.find(table, Some(name)).filter(|_| entry.is_none()) {
            errors.push(tombstone.refusal(&format!("the column `{table}.{name}`")));
        }
        if let (Rows::Batches(_) | Rows::Connector(_), Some(declared)) =
            (&made.rows, entry.and_then(|it| it.data_type.as_ref()))
            && declared != field.data_type()
        {
            let error = Error::project(format!(
                "`{table}.{name}` is {}, and is declared as {declared}",
                field.data_type()
            ));
            errors.push(error.with_help("cast it where it is made, or in a table with `sql`"));
        }
        let mut field = field.as_ref().clone();
        // A column that is declared to be text is judged as text, wherever it came from.
        if !field.data_type().is_string() || entry.is_some_and(|it| it.data_type.is_some()) {
            field.metadata_mut().remove(Reading::KEY);
        }
        let description = entry.and_then(|entry| entry.flags.description.clone());
        field.metadata_mut().extend(description.map(|text| (DESCRIPTION.to_owned(), text)));
        fields.push(field);
        columns.push(positions[at]);
    }
    Error::all(errors).map(|()| Projection { schema: Arc::new(Schema::new(fields)), columns })
}
