//! What the formats with typed columns share: one type for a column of many files.

pub(crate) mod convert;
pub(crate) mod misfits;

use arrow::datatypes::DataType;
use tablegate_core::{Error, Result};

use crate::file::InputFile;
use crate::types::type_name;

/// The type that a column is read as. `found` has each file that has it, with its type there.
pub(crate) fn column_type<'a>(
    name: &str,
    declared: Option<&DataType>,
    mut found: impl Iterator<Item = (&'a InputFile, &'a DataType)>,
) -> Result<DataType> {
    if let Some(declared) = declared {
        let Some((file, found)) = found.find(|(_, it)| !convert::is_possible(it, declared)) else {
            return Ok(declared.clone());
        };
        let (found, declared) = (type_name(found), type_name(declared));
        return Err(Error::input(format!(
            "`{name}` is {found} in {file}, and cannot be read as the declared {declared}"
        )));
    }
    let mut common = DataType::Null;
    for (file, found) in found {
        common = convert::unify(&common, found).ok_or_else(|| {
            let (found, common) = (type_name(found), type_name(&common));
            Error::input(format!(
                "`{name}` is {found} in {file}, but {common} in the files before it"
            ))
            .with_help("declare the column's `type`")
        })?;
    }
    Ok(if common.is_null() { DataType::Utf8 } else { common })
}
