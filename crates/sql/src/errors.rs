use datafusion::arrow::error::ArrowError;
use datafusion::common::{DataFusionError, SchemaError};
use tablegate_core::{Code, Error};

/// An error from before any row was read, whose text therefore holds no value from a table.
pub fn planning_error(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::SchemaError(cause, _) => match cause.as_ref() {
            SchemaError::FieldNotFound { field, valid_fields } => {
                let names = valid_fields.iter().map(|valid| valid.name());
                let written = field.relation.as_ref().map_or_else(
                    || field.name.clone(),
                    |relation| format!("{relation}.{}", field.name),
                );
                Error::project(format!("the query finds no column `{written}`"))
                    .with_code(Code::UnknownColumn)
                    .with_nearest(&field.name, names)
            }
            other => Error::project(format!("the query is wrong: {other}")),
        },
        DataFusionError::SQL(cause, _) => Error::project(format!("the query is not SQL: {cause}")),
        other => Error::project(format!("the query is wrong: {}", other.message())),
    }
}

/// An error from while rows were read. One that a scan of ours raised comes back as it was.
pub fn running_error(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::External(cause) if let Some(ours) = cause.downcast_ref::<Error>() => {
            ours.clone()
        }
        DataFusionError::ResourcesExhausted(cause) => {
            Error::compute("the query needs more memory than it may use")
                .with_code(Code::OutOfMemory)
                .with_detail(cause)
                .with_help("raise the memory limit")
        }
        other @ DataFusionError::ArrowError(cause, _)
            if matches!(**cause, ArrowError::CastError(_) | ArrowError::ParseError(_)) =>
        {
            Error::compute("the query met a value that it cannot cast")
                .with_detail(other.message())
                .with_help("`TRY_CAST` gives null for such values")
        }
        DataFusionError::ArrowError(cause, _) if matches!(**cause, ArrowError::DivideByZero) => {
            Error::compute("the query divided by zero")
        }
        other => Error::compute("the query failed").with_detail(other.message()),
    }
}
