//! The schema and protocol that a table has after a delivery.

use arrow::datatypes::Schema;
use deltalake::kernel::engine::arrow_conversion::TryIntoKernel;
use deltalake::kernel::{
    Action, DataType, EagerSnapshot, MetadataExt, PrimitiveType, Protocol, StructField, StructType,
    contains_timestampntz, new_metadata,
};
use serde_json::json;
use tablegate_connector_api::Start;
use tablegate_connector_api::convert::in_column;
use tablegate_core::{Error, Result};

use super::plain;
use super::types::widened;

/// While a table has this description, it is written again when a column takes a wider type.
const DESCRIPTION: &str = "Created by Tablegate";

/// Whether a table that we created can hold the columns only if all its rows are written again.
pub(super) fn is_outgrown(sent: &Schema, table: &EagerSnapshot) -> bool {
    table.metadata().description() == Some(DESCRIPTION)
        && columns(sent, Some(table), Start::After(0)).is_err()
}

/// Columns in the table's order. Appending keeps all that it has; starting afresh keeps only what
/// it says of a column whose type stays, such as a comment or `NOT NULL`.
pub(super) fn columns(
    sent: &Schema,
    table: Option<&EagerSnapshot>,
    start: Start,
) -> Result<StructType> {
    let old: Vec<_> =
        table.iter().flat_map(|it| it.schema().fields().cloned().collect::<Vec<_>>()).collect();
    let mut fields = if start == Start::Afresh { Vec::new() } else { old.clone() };
    for field in sent.fields() {
        let data_type = widened(field.data_type()).map_err(in_column(field.name()))?;
        let data_type: DataType = (&data_type).try_into_kernel().map_err(plain)?;
        match (old.iter().find(|old| &old.name == field.name()), start) {
            (Some(old), Start::Afresh) if old.data_type == data_type => fields.push(old.clone()),
            (Some(old), Start::After(_)) if old.data_type == data_type => {}
            (Some(old), Start::After(_)) => {
                let message = format!("its type there is {}, not {data_type}", old.data_type);
                let help =
                    "to write the table again with the new type, use `tablegate run --resend`";
                return Err(in_column(field.name())(Error::input(message)).with_help(help));
            }
            _ => fields.push(StructField::nullable(field.name(), data_type)),
        }
    }
    for name in table.iter().flat_map(|table| table.metadata().partition_columns()) {
        use PrimitiveType::*;
        let data_type = fields.iter().find(|field| &field.name == name).map(|it| &it.data_type);
        if !matches!(
            data_type,
            Some(DataType::Primitive(String | Long | Integer | Short | Byte | Boolean | Date))
        ) {
            let fault = "a partition column must be sent, as text, an integer, a boolean or a date";
            return Err(in_column(name)(Error::input(fault)));
        }
    }
    StructType::try_new(fields).map_err(plain)
}

/// The actions that give the table these columns.
pub(super) fn actions(columns: &StructType, table: Option<&EagerSnapshot>) -> Result<Vec<Action>> {
    let metadata = match table {
        Some(table) if *table.schema() == *columns => return Ok(Vec::new()),
        Some(table) => table.metadata().clone().with_schema(columns),
        None => new_metadata(columns, [""; 0], [("", ""); 0])
            .and_then(|it| it.with_description(DESCRIPTION.into())),
    };
    let protocol = protocol(columns, table.map(EagerSnapshot::protocol))?;
    let protocol = Some(protocol).filter(|new| table.is_none_or(|table| table.protocol() != new));
    Ok(protocol
        .map(Action::Protocol)
        .into_iter()
        .chain([Action::Metadata(metadata.map_err(plain)?)])
        .collect())
}

/// The oldest protocol that allows the columns, so that the most readers can open the table.
fn protocol(columns: &StructType, old: Option<&Protocol>) -> Result<Protocol> {
    let mut protocol = match old {
        Some(old) => serde_json::to_value(old).map_err(plain)?,
        None => json!({"minReaderVersion": 1, "minWriterVersion": 2}),
    };
    if contains_timestampntz(columns.fields()) {
        // The earlier versions imply features that version 7 has to list.
        if let Some(version @ 2..=4) = protocol["minWriterVersion"].as_u64() {
            let implied = [
                (2, "appendOnly"),
                (3, "checkConstraints"),
                (4, "changeDataFeed"),
                (4, "generatedColumns"),
            ];
            let implied = implied.into_iter().filter(|(since, _)| *since <= version);
            protocol["writerFeatures"] = implied.map(|(_, feature)| feature).collect();
        }
        for (version, number, features) in
            [("minReaderVersion", 3, "readerFeatures"), ("minWriterVersion", 7, "writerFeatures")]
        {
            let mut names = protocol[features].as_array().cloned().unwrap_or_default();
            if !names.contains(&json!("timestampNtz")) {
                names.push(json!("timestampNtz"));
            }
            (protocol[version], protocol[features]) = (json!(number), json!(names));
        }
    }
    serde_json::from_value(protocol).map_err(plain)
}
