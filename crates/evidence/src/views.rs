//! The SQL by which DuckDB reads a committed table.

use std::path::PathBuf;

use datafusion::arrow::datatypes::{DataType, Schema, TimeUnit};
use tablegate_connectors::internal::open_parquet;
use tablegate_core::Result;

/// A view of these files with the columns of `schema`. Older files may lack a column, or have it in
/// a narrower type, so each stretch of files with one layout is read apart.
pub fn create_view(table: &str, schema: &Schema, files: Vec<PathBuf>) -> Result<String> {
    let mut stretches = Vec::<(String, Vec<String>)>::new();
    for file in files {
        let own = open_parquet(file.clone())?.schema();
        let columns = schema.fields().iter().map(|field| {
            let (column, wanted) = (name(field.name()), duckdb_type(field.data_type()));
            match own.field_with_name(field.name()) {
                Ok(found)
                    if found.data_type().equals_datatype(field.data_type())
                        && duckdb_type(found.data_type()) == wanted =>
                {
                    column
                }
                Ok(_) => format!("CAST({column} AS {wanted}) AS {column}"),
                Err(_) => format!("CAST(NULL AS {wanted}) AS {column}"),
            }
        });
        let columns = Vec::from_iter(columns).join(", ");
        let path = format!("'{}'", glob_escaped(&file.to_string_lossy()).replace('\'', "''"));
        match stretches.last_mut().filter(|(last, _)| *last == columns) {
            Some((_, paths)) => paths.push(path),
            None => stretches.push((columns, vec![path])),
        }
    }
    let selects = stretches.iter().map(|(columns, paths)| {
        let paths = paths.join(",\n  ");
        format!("SELECT {columns} FROM read_parquet([\n  {paths}\n], union_by_name = true, hive_partitioning = false)")
    });
    Ok(format!(
        "CREATE OR REPLACE VIEW {} AS\n{};",
        name(table),
        Vec::from_iter(selects).join("\nUNION ALL\n")
    ))
}

fn name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn glob_escaped(path: &str) -> String {
    path.chars()
        .map(|it| if "*?[".contains(it) { format!("[{it}]") } else { it.to_string() })
        .collect()
}

fn duckdb_type(data_type: &DataType) -> String {
    use DataType::*;
    let plain = match data_type {
        Decimal32(digits, scale) | Decimal64(digits, scale) | Decimal128(digits, scale) => {
            return format!("DECIMAL({digits}, {scale})");
        }
        List(item) | LargeList(item) | FixedSizeList(item, _) => {
            return format!("{}[]", duckdb_type(item.data_type()));
        }
        Struct(fields) => {
            let fields = fields
                .iter()
                .map(|it| format!("{} {}", name(it.name()), duckdb_type(it.data_type())));
            return format!("STRUCT({})", Vec::from_iter(fields).join(", "));
        }
        Map(entry, _) if let Struct(parts) = entry.data_type() => {
            return format!(
                "MAP({})",
                Vec::from_iter(parts.iter().map(|it| duckdb_type(it.data_type()))).join(", ")
            );
        }
        Boolean => "BOOLEAN",
        Int8 => "TINYINT",
        Int16 => "SMALLINT",
        Int32 => "INTEGER",
        Int64 | Duration(_) => "BIGINT",
        UInt8 => "UTINYINT",
        UInt16 => "USMALLINT",
        UInt32 => "UINTEGER",
        UInt64 => "UBIGINT",
        Float16 | Float32 => "FLOAT",
        Float64 | Decimal256(..) => "DOUBLE",
        Date32 | Date64 => "DATE",
        Time32(_) | Time64(_) => "TIME",
        Timestamp(_, Some(_)) => "TIMESTAMPTZ",
        Timestamp(TimeUnit::Nanosecond, None) => "TIMESTAMP_NS",
        Timestamp(_, None) => "TIMESTAMP",
        Interval(_) => "INTERVAL",
        Binary | FixedSizeBinary(_) => "BLOB",
        _ => "VARCHAR",
    };
    plain.to_owned()
}
