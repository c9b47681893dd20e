//! The little that differs between databases in the SQL that is sent.

use tablegate_core::{Error, Result};

use crate::names::TableName;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Sqlite,
    DuckDb,
    Postgres,
    /// Snowflake and Oracle, which put a name with no quotes in capitals.
    Capitals,
    /// MySQL and Spark, where double quotes make text.
    Backticks,
    BigQuery,
    Standard,
}

impl Dialect {
    pub(super) fn of(vendor: &str) -> Self {
        let known = [
            ("sqlite", Self::Sqlite),
            ("duckdb", Self::DuckDb),
            ("postgres", Self::Postgres),
            ("snowflake", Self::Capitals),
            ("oracle", Self::Capitals),
            ("mysql", Self::Backticks),
            ("mariadb", Self::Backticks),
            ("databricks", Self::Backticks),
            ("spark", Self::Backticks),
            ("bigquery", Self::BigQuery),
        ];
        let vendor = vendor.to_lowercase();
        known.into_iter().find(|(name, _)| vendor.contains(name)).map_or(Self::Standard, |it| it.1)
    }

    pub(super) fn quoted(self, name: &str) -> String {
        match self {
            // SQLite takes a name in double quotes for text if no column has it.
            Self::Sqlite | Self::Backticks => format!("`{}`", name.replace('`', "``")),
            Self::BigQuery => format!("`{}`", name.replace('\\', r"\\").replace('`', r"\`")),
            _ => format!("\"{}\"", name.replace('"', "\"\"")),
        }
    }

    /// Refuses a name that the database would cut short with no error.
    pub(super) fn check(self, name: &str) -> Result<()> {
        match self == Self::Postgres && name.len() > 63 {
            true => Err(Error::input(format!(
                "the name `{name}` is longer than the 63 bytes that Postgres keeps"
            ))),
            false => Ok(()),
        }
    }

    pub(super) fn table(self, name: &TableName) -> Result<Table> {
        let parts = name.0.iter().map(|part| match self {
            Self::Postgres if !part.is_quoted => part.text.to_ascii_lowercase(),
            Self::Capitals if !part.is_quoted => part.text.to_uppercase(),
            _ => part.text.clone(),
        });
        let mut above: Vec<_> = parts.collect();
        above.iter().try_for_each(|part| self.check(part))?;
        Ok(Table { name: above.pop().unwrap_or_default(), above, dialect: self })
    }
}

/// A table's name as the database keeps it. It displays as SQL.
#[derive(Debug, Clone)]
pub(super) struct Table {
    /// Its catalog and its schema, as far as they were given.
    pub(super) above: Vec<String>,
    pub(super) name: String,
    dialect: Dialect,
}

impl Table {
    /// Another table of the same schema.
    pub(super) fn sibling(&self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self.clone() }
    }
}

impl std::fmt::Display for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = self.above.iter().chain([&self.name]).map(|part| self.dialect.quoted(part));
        f.write_str(&Vec::from_iter(parts).join("."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_folded_and_quoted_as_its_database_would() {
        let name = TableName::parse(r#"Shop."a`\""b""#).unwrap();
        let sql = |vendor| Dialect::of(vendor).table(&name).unwrap().to_string();
        assert_eq!(sql("PostgreSQL"), r#""shop"."a`\""b""#);
        assert_eq!(sql("Snowflake"), r#""SHOP"."a`\""b""#);
        assert_eq!(sql("MySQL"), r#"`Shop`.`a``\"b`"#);
        assert_eq!(sql("BigQuery"), r#"`Shop`.`a\`\\"b`"#);
    }
}
