//! The database in which dbt built a project. A manifest names its kind, and not how to reach it.

use std::path::Path;

use crate::draft::Entry;
use crate::import::Importer;
use crate::paths;

/// The variable of the project that says where the database is.
const DATABASE: &str = "database";

pub(super) struct Warehouse<'a> {
    /// dbt's name for its kind.
    pub(super) adapter: &'a str,
}

impl Warehouse<'_> {
    /// Writes the variables that every table uses. `database` is dbt's name for it.
    pub(super) fn declare(&self, importer: &mut Importer<'_>, database: &str) {
        let project = importer.contract.parent().unwrap_or(Path::new("")).join("..");
        let files = ["duckdb", "db"].map(|ending| project.join(format!("{database}.{ending}")));
        let file = files.iter().find(|file| self.adapter == "duckdb" && file.is_file());
        let uri = match file.and_then(|file| paths::relative(file, importer.folder).ok()) {
            Some(path) => {
                Entry::new(DATABASE, path).because("This file has the name of dbt's database.")
            }
            None => {
                importer.draft.warn("a manifest does not say how to reach its database, so set the environment variable DATABASE_URL");
                Entry::new(DATABASE, "${DATABASE_URL}")
            }
        };
        importer.draft.variables.push(uri);
        if self.adapter != "postgres" {
            let driver = if self.adapter == "sqlserver" { "mssql" } else { self.adapter };
            importer.draft.variables.push(
                Entry::new("driver", driver).because("The name or the path of an ADBC driver."),
            );
        }
    }

    /// The source of a relation, as dbt writes one in SQL.
    pub(super) fn relation(&self, name: &str, database: &str) -> Vec<Entry> {
        // DuckDB's sources may be files, or calls that read them.
        if name.starts_with('\'') || name.ends_with(')') {
            return self.query(&format!("SELECT * FROM {name}"));
        }
        let inside = [format!("\"{database}\"."), format!("{database}.")];
        let inside = inside
            .iter()
            .find_map(|it| name.strip_prefix(it))
            .filter(|_| self.adapter == "postgres");
        self.source(Entry::new("table", inside.unwrap_or(name)))
    }

    pub(super) fn query(&self, sql: &str) -> Vec<Entry> {
        self.source(Entry::new("query", sql))
    }

    fn source(&self, rows: Entry) -> Vec<Entry> {
        let place = format!("${{{DATABASE}}}");
        match self.adapter {
            "postgres" => vec![Entry::new("kind", "postgres"), Entry::new("url", place), rows],
            _ => vec![
                Entry::new("kind", "adbc"),
                Entry::new("driver", "${driver}"),
                Entry::new("uri", place),
                rows,
            ],
        }
    }
}
