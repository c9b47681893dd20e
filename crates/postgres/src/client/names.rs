//! Names in statements.

use std::fmt;

use tablegate_core::{Error, Result};
use tokio_postgres::Client;

/// Postgres cuts a longer name short, with no error.
const MAX_BYTES: usize = 63;

/// A name as an SQL identifier.
pub(super) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Refuses a name that Postgres would not keep as it is.
pub(super) fn check(name: &str) -> Result<()> {
    let fault = match name.len() {
        0 => "is empty".to_owned(),
        1..=MAX_BYTES if name.contains('\0') => "holds a NUL".to_owned(),
        1..=MAX_BYTES => return Ok(()),
        _ => format!("is longer than the {MAX_BYTES} bytes that Postgres keeps"),
    };
    Err(Error::project(format!("the name `{name}` {fault}")))
}

/// `table` or `schema.table`. It displays as SQL.
#[derive(Debug, PartialEq)]
pub(super) struct TableName {
    pub(super) schema: Option<String>,
    pub(super) table: String,
}

impl TableName {
    /// As in SQL, double quotes keep capitals and dots.
    pub(super) fn parse(text: &str) -> Result<Self> {
        let (mut schemas, mut table, mut in_quotes) = (Vec::new(), String::new(), false);
        let mut letters = text.chars().peekable();
        while let Some(letter) = letters.next() {
            match letter {
                '"' if in_quotes && letters.next_if_eq(&'"').is_some() => table.push('"'),
                '"' => in_quotes = !in_quotes,
                _ if in_quotes => table.push(letter),
                '.' => schemas.push(std::mem::take(&mut table)),
                _ => table.push(letter.to_ascii_lowercase()),
            }
        }
        if in_quotes || schemas.len() > 1 {
            let message = format!("`{text}` is neither `table` nor `schema.table`");
            return Err(Error::project(message).about(text));
        }
        for part in schemas.iter().chain([&table]) {
            check(part).map_err(|error| error.about(text))?;
        }
        Ok(Self { schema: schemas.pop(), table })
    }

    /// The name with the schema in which the session finds the table, or else would create it.
    pub(super) async fn qualified(
        mut self,
        client: &Client,
    ) -> Result<Self, tokio_postgres::Error> {
        if self.schema.is_none() {
            let sql = "SELECT coalesce((SELECT nspname FROM pg_class c JOIN pg_namespace n
                ON n.oid = relnamespace WHERE c.oid = to_regclass($1)), current_schema())";
            self.schema = client.query_one(sql, &[&self.to_string()]).await?.try_get(0)?;
        }
        Ok(self)
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(schema) = &self.schema {
            write!(f, "{}.", quoted(schema))?;
        }
        f.write_str(&quoted(&self.table))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_fold_as_in_sql_and_stay_names() {
        let sql = |text| TableName::parse(text).map(|name| name.to_string());
        assert_eq!(sql("Public.Orders").unwrap(), r#""public"."orders""#);
        assert_eq!(sql(r#""A.b"."say ""hi""""#).unwrap(), r#""A.b"."say ""hi""""#);
        assert_eq!(sql("t; select 1").unwrap(), r#""t; select 1""#);
        for wrong in ["", "a.", "a.b.c", "\"a", "a\0", &"é".repeat(32)] {
            assert!(TableName::parse(wrong).is_err(), "{wrong}");
        }
    }
}
