use std::collections::BTreeSet;
use std::fmt;
use std::ops::ControlFlow;

use datafusion::common::TableReference;
use datafusion::sql::parser::{DFParser, Statement};
use datafusion::sql::resolve::resolve_table_references;
use datafusion::sql::sqlparser::ast;
use tablegate_core::{Error, Result};

use super::names::{self, Declared};
use super::{lambdas, planning_error};

/// One query that only reads, with its tables spelled as the project spells them.
#[derive(Debug, Clone)]
pub struct Query {
    pub(super) statement: Statement,
    pub(super) declared: Declared,
    references: Vec<TableReference>,
}

/// Its SQL in one spelling, with no comments.
impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.statement.fmt(f)
    }
}

impl Query {
    /// A query over `tables`.
    pub fn parse(sql: &str, tables: &[&str]) -> Result<Self> {
        let query = Self::parse_statement(sql, tables)?;
        if !matches!(&query.statement, Statement::Statement(inner) if matches!(**inner, ast::Statement::Query(_)))
        {
            return Err(Error::project("this must be a query, such as `SELECT ...`"));
        }
        let unknown = query.references.iter().filter(|reference| {
            reference.schema().is_some() || !tables.contains(&reference.table())
        });
        Error::all(unknown.map(|reference| {
            Error::project(format!("the query reads `{reference}`, and there is no such table"))
                .with_nearest(reference.table(), tables.iter().copied())
        }))?;
        Ok(query)
    }

    /// Any one statement, which may name tables outside `tables`. Planning refuses one that writes.
    pub fn parse_statement(sql: &str, tables: &[&str]) -> Result<Self> {
        tablegate_expectations::internal::check_query_size(sql)?;
        let mut statements = DFParser::parse_sql(sql).map_err(planning_error)?;
        let (Some(mut statement), None) = (statements.pop_front(), statements.pop_front()) else {
            return Err(Error::project("this must be exactly one query"));
        };
        names::visit(&mut statement, &mut lambdas::Lambdas);
        let declared = names::respell_tables(&mut statement, tables);
        let (mut references, _) =
            resolve_table_references(&statement, false).map_err(planning_error)?;
        references.retain(|reference| !declared.is_function(reference.table()));
        Ok(Self { statement, declared, references })
    }

    /// Changes its expressions before it is planned, innermost first.
    pub fn rewrite(&mut self, mut change: impl FnMut(&mut ast::Expr) -> Result<()>) -> Result<()> {
        let Statement::Statement(statement) = &mut self.statement else { return Ok(()) };
        let visited = ast::visit_expressions_mut(statement, |expr| {
            change(expr).map_or_else(ControlFlow::Break, ControlFlow::Continue)
        });
        visited.break_value().map_or(Ok(()), Err)
    }

    /// The tables that it reads, those of other schemas aside.
    pub fn tables(&self) -> BTreeSet<&str> {
        let bare = self.references.iter().filter(|reference| reference.schema().is_none());
        bare.map(TableReference::table).collect()
    }

    /// Whether it reads a table of the schema of this name.
    pub fn reads_schema(&self, schema: &str) -> bool {
        !self.tables_of(schema).is_empty()
    }

    /// The tables that it reads in the schema of this name, in lower case.
    pub fn tables_of(&self, schema: &str) -> BTreeSet<&str> {
        self.references
            .iter()
            .filter(|it| it.schema() == Some(schema))
            .map(TableReference::table)
            .collect()
    }
}
