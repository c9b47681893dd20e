//! The entries of `columns:` that name something inside a column, such as `buyer.email`.

use datafusion::arrow::datatypes::Schema;
use tablegate_classifiers::ColumnPath;
use tablegate_core::{Code, Error, Result};

use crate::project::Column;

/// An entry, with the path that its name spells.
pub(super) type FieldEntry<'a> = (ColumnPath, &'a Column);

/// Divides entries that match no column into those that lead inside one, and the rest.
pub(super) fn field_entries<'a>(
    entries: Vec<&'a Column>,
    schema: &Schema,
) -> Result<(Vec<FieldEntry<'a>>, Vec<&'a Column>)> {
    let (mut fields, mut lost, mut errors) = (Vec::<FieldEntry<'_>>::new(), Vec::new(), Vec::new());
    for entry in entries {
        let is_required = !entry.flags.deleted && !entry.is_optional;
        let error = match ColumnPath::resolve(&entry.name, schema) {
            Ok(Some(path)) if !path.is_whole() => {
                let is_repeated = fields.iter().any(|(other, _)| *other == path);
                let error = match is_repeated {
                    true => Some(Error::project(format!("`{}` is listed twice", path.name()))),
                    false => unsupported(entry, &path),
                };
                fields.push((path, entry));
                error
            }
            Err(error) if error.code() == Code::UnknownColumn && is_required => Some(error),
            _ => {
                lost.push(entry);
                None
            }
        };
        errors.extend(error.map(|error| error.at(entry.yaml_path.place())));
    }
    Error::all(errors).map(|()| (fields, lost))
}

/// The error for a setting that works only on a whole column.
fn unsupported(entry: &Column, path: &ColumnPath) -> Option<Error> {
    let settings = [
        ("a `type`", entry.data_type.is_some()),
        ("an `id`", entry.id.is_some()),
        ("`deprecated`", entry.flags.deprecated),
        ("`deleted`", entry.flags.deleted),
        ("a tag with `~`", entry.flags.tags.iter().any(|tag| tag.starts_with('~'))),
    ];
    let (setting, _) = settings.into_iter().find(|(_, is_set)| *is_set)?;
    let (name, column) = (path.name(), path.column().name());
    let message = format!("`{name}` is inside the column `{column}`, so it cannot have {setting}");
    Some(Error::project(message).with_help(
        "a field takes `owner`, `description` and `tags`; a table with `sql` can make it a column",
    ))
}
