//! What a test judges: a column, or SQL that stands in a column's place.

use datafusion::arrow::datatypes::{DataType, Field};
use tablegate_core::names;

use super::sql::{self, Concat, Ported};
use super::unquoted;
use crate::import::rules::Clause;
use crate::import::{Importer, fit};

pub(super) struct Subject {
    /// As a rule's `column` takes it.
    pub(super) text: String,
    pub(super) is_expression: bool,
}

impl Subject {
    /// Makes the columns that it reads known. With `None`, the clause has been listed as lost.
    pub(super) fn read(
        importer: &mut Importer<'_>,
        clause: &Clause<'_>,
        written: &str,
        concat: Concat,
    ) -> Option<Self> {
        let (table, name) = (clause.table, unquoted(written));
        let is_in_files = || {
            let found = fit::found_schema(importer, table).and_then(Result::ok);
            found.is_some_and(|schema| fit::has_column(&schema, name))
        };
        if name != written || !sql::is_expression(name) || is_in_files() {
            know(importer, table, &[name.to_owned()]);
            return Some(Self { text: name.to_owned(), is_expression: false });
        }
        let ported = port(importer, clause, name, concat)?;
        ported.paths.iter().for_each(|path| know(importer, table, path));
        Some(Self { text: ported.sql, is_expression: true })
    }

    /// As an operand in a condition.
    pub(super) fn operand(&self) -> String {
        if self.is_expression { format!("({})", self.text) } else { format!("`{}`", self.text) }
    }
}

/// A condition as a rule takes it. With `None`, the clause has been listed as lost.
pub(super) fn condition(
    importer: &mut Importer<'_>,
    clause: &Clause<'_>,
    written: &str,
) -> Option<String> {
    let ported = port(importer, clause, written, Concat::GivesNull)?;
    Some(ported.sql)
}

fn port(
    importer: &mut Importer<'_>,
    clause: &Clause<'_>,
    written: &str,
    concat: Concat,
) -> Option<Ported> {
    let ported =
        sql::port(written, concat).map_err(|cause| importer.give_up(clause, cause)).ok()?;
    // With a manifest there is a way to be exact, which is to leave the test to the database.
    let may_differ = importer.is_manifest && !ported.is_plain && ported.doubts.is_empty();
    let general =
        may_differ.then_some(&"a function, a cast or a fraction may mean something else here");
    for doubt in ported.doubts.iter().chain(general) {
        importer.lose(clause.node, clause.key, format!("in `{}`, {doubt}", clause.key));
    }
    Some(ported)
}

/// Makes a column known that the file need not list, with any fields on a path into it.
pub(super) fn know(importer: &mut Importer<'_>, table: usize, path: &[String]) {
    let Some((column, fields)) = path.split_first() else { return };
    let columns = &mut importer.schemas[table];
    let known = columns.keys().find(|name| names::fold(name) == names::fold(column));
    let data_type = columns.entry(known.unwrap_or(column).clone()).or_insert(DataType::Null);
    *data_type = with_fields(data_type, fields);
}

fn with_fields(data_type: &DataType, path: &[String]) -> DataType {
    let (own, name, rest) = match (data_type, path) {
        (DataType::Null, [name, rest @ ..]) => (&[][..], name, rest),
        (DataType::Struct(own), [name, rest @ ..]) => (&own[..], name, rest),
        _ => return data_type.clone(),
    };
    let (same, mut fields): (Vec<_>, Vec<_>) =
        own.iter().cloned().partition(|field| names::fold(field.name()) == names::fold(name));
    let inner = same.first().map_or(&DataType::Null, |field| field.data_type());
    fields.push(Field::new(name, with_fields(inner, rest), true).into());
    DataType::Struct(fields.into())
}
