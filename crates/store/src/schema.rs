use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, IntervalUnit, Schema, SchemaRef};
use tablegate_core::{Error, Result};

use crate::layout::{UUID, is_uuid};

/// The schema that a table has once it is stored, whatever layouts its batches came in.
///
/// Dictionaries and run ends give way to their values, text is `Utf8` and bytes are `Binary`, at
/// any depth. Every column is nullable. Fields keep their metadata; the schema's own is dropped.
pub fn stored_schema(schema: &Schema) -> SchemaRef {
    let fields = schema.fields().iter().map(|field| stored_field(field).with_nullable(true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

fn stored_field(field: &Field) -> Field {
    let mut stored = Field::new(field.name(), stored_type(field.data_type()), field.is_nullable())
        .with_metadata(field.metadata().clone());
    // A cast keeps a column's metadata, and other readers refuse a UUID of another type.
    if stored.extension_type_name() == Some(UUID) && !is_uuid(&stored) {
        stored.metadata_mut().retain(|key, _| !key.starts_with("ARROW:extension:"));
    }
    stored
}

pub(crate) fn stored_type(data_type: &DataType) -> DataType {
    use DataType::*;
    let inner = |field: &FieldRef| Arc::new(stored_field(field));
    match data_type {
        Dictionary(_, values) => stored_type(values),
        RunEndEncoded(_, values) => stored_type(values.data_type()),
        LargeUtf8 | Utf8View => Utf8,
        LargeBinary | BinaryView => Binary,
        List(item) | ListView(item) => List(inner(item)),
        LargeList(item) | LargeListView(item) => LargeList(inner(item)),
        FixedSizeList(item, length) => FixedSizeList(inner(item), *length),
        Map(entries, sorted) => Map(inner(entries), *sorted),
        Struct(fields) => Struct(fields.iter().map(inner).collect()),
        other => other.clone(),
    }
}

/// The stored schema, or an error for each column that Parquet cannot hold.
pub(crate) fn writable_schema(table: &str, schema: &Schema) -> Result<SchemaRef> {
    let schema = stored_schema(schema);
    if schema.fields().is_empty() {
        return Err(Error::project(format!("`{table}` has no columns, so it cannot be stored")));
    }
    let mut seen = HashSet::new();
    Error::all(schema.fields().iter().filter_map(|field| {
        let (name, data_type) = (field.name(), field.data_type());
        let (fault, help) = if !seen.insert(name) {
            ("appears twice".to_owned(), "rename one of them")
        } else if !parquet_holds(data_type) {
            let fault = format!("has the type {data_type}, which Parquet cannot hold");
            (fault, "cast it to another type, such as text")
        } else if data_type.is_nested() && !ipc::reads_back(field) {
            let message = format!("column `{name}` of `{table}` is nested too deeply to be stored");
            return Some(Error::input(message).with_help("a column may have 60 levels"));
        } else {
            return None;
        };
        Some(Error::project(format!("column `{name}` of `{table}` {fault}")).with_help(help))
    }))?;
    Ok(schema)
}

fn parquet_holds(data_type: &DataType) -> bool {
    use DataType::*;
    match data_type {
        Union(..) | Interval(IntervalUnit::MonthDayNano) | FixedSizeBinary(..=0) => false,
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            *scale >= 0
        }
        List(item) | LargeList(item) | FixedSizeList(item, _) | Map(item, _) => {
            parquet_holds(item.data_type())
        }
        Struct(fields) => {
            !fields.is_empty() && fields.iter().all(|field| parquet_holds(field.data_type()))
        }
        _ => true,
    }
}

/// A schema in a record: Arrow's IPC schema message, which the Arrow format itself keeps stable.
pub(crate) mod ipc {
    use std::fmt::Write;

    use arrow::datatypes::{FieldRef, Schema, SchemaRef};
    use arrow::ipc::convert::try_schema_from_flatbuffer_bytes;
    use arrow::ipc::writer::{DictionaryTracker, IpcDataGenerator, IpcWriteOptions};
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

    use crate::checksum::crc32;

    /// Arrow's decoder panics on some damaged messages, hence the checksum.
    #[derive(Serialize, Deserialize)]
    struct Encoded {
        arrow_ipc: String,
        crc32: u32,
    }

    fn message(schema: &Schema) -> Vec<u8> {
        let encoded = IpcDataGenerator::default().schema_to_bytes_with_dictionary_tracker(
            schema,
            &mut DictionaryTracker::new(false),
            &IpcWriteOptions::default(),
        );
        encoded.ipc_message
    }

    /// Arrow's encoder takes any depth of nesting, and its decoder does not.
    pub(super) fn reads_back(field: &FieldRef) -> bool {
        try_schema_from_flatbuffer_bytes(&message(&Schema::new([field.clone()]))).is_ok()
    }

    pub(crate) fn serialize<S: Serializer>(schema: &SchemaRef, to: S) -> Result<S::Ok, S::Error> {
        let (message, mut arrow_ipc) = (message(schema), String::new());
        for byte in &message {
            write!(arrow_ipc, "{byte:02x}").map_err(ser::Error::custom)?;
        }
        Encoded { arrow_ipc, crc32: crc32(&message) }.serialize(to)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<SchemaRef, D::Error> {
        let encoded = Encoded::deserialize(from)?;
        let byte = |pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
        let bytes: Option<Vec<u8>> = encoded.arrow_ipc.as_bytes().chunks(2).map(byte).collect();
        let bytes = bytes
            .filter(|bytes| crc32(bytes) == encoded.crc32)
            .ok_or_else(|| de::Error::custom("a schema does not match its checksum"))?;
        try_schema_from_flatbuffer_bytes(&bytes).map(Into::into).map_err(de::Error::custom)
    }
}
