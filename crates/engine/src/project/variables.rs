//! The values of `vars`, and the places in a project file where they go.

use std::collections::BTreeMap;
use std::sync::Arc;

use tablegate_core::{Error, Literal, Result};
use tablegate_sql::parameters::{Reader as SqlReader, bind_parameters};
use tablegate_yaml::{Node, Reader, YamlPath};

/// The lists that hold rules. Nothing in them reads the environment.
const RULES: [&str; 3] = ["classifiers", "operators", "expect"];

#[derive(Default)]
pub(super) struct Variables(pub(super) BTreeMap<String, Arc<Node>>);

impl Variables {
    fn get(&self, name: &str) -> Result<&Arc<Node>> {
        self.0.get(name).ok_or_else(|| {
            let error = Error::project(format!("there is no variable `{name}`"))
                .with_help("declare it under `vars`");
            error.with_nearest(name, self.0.keys().map(String::as_str))
        })
    }

    /// Gives a declared variable another value.
    pub(super) fn set(&mut self, name: &str, value: Arc<Node>) -> Result<()> {
        self.get(name)?;
        self.0.insert(name.to_owned(), value);
        Ok(())
    }

    /// The same for a value from a command line, which is of the kind that the declared one is.
    pub(super) fn set_text(&mut self, name: &str, text: &str) -> Result<()> {
        let (declared, reader) = (self.get(name)?, Reader::default());
        let kind = |node: &Arc<Node>| {
            reader
                .read::<Literal>(node)
                .filter(|it| !matches!(it, Literal::Text(_) | Literal::Null))
        };
        let value = declared.with_text(text.to_owned(), kind(declared).is_some());
        let [was, is] =
            [declared, &value].map(|node| kind(node).as_ref().map(std::mem::discriminant));
        if was != is || declared.text().is_none() {
            return Err(Error::project(format!(
                "the variable `{name}` is declared with another kind of value than `{text}`"
            )));
        }
        self.set(name, value)
    }

    /// The node with each `${name}` filled in, and each `$name` in SQL bound. In the rules of a
    /// ruleset, `{table}` is the table that uses it.
    pub(super) fn fill(&self, node: &Arc<Node>, table: Option<&str>, reader: &Reader) -> Arc<Node> {
        if self.0.is_empty() && table.is_none() {
            return Arc::clone(node);
        }
        node.map_scalars(&mut Vec::new(), &mut |keys, scalar| {
            let text = scalar.text().unwrap_or_default();
            // A ruleset is filled in for each table that uses it.
            if !text.contains(['$', '{'])
                || matches!(
                    keys.first().map(String::as_str),
                    Some("vars" | "environments" | "rulesets")
                )
            {
                return Arc::clone(scalar);
            }
            self.scalar(keys, scalar, table).unwrap_or_else(|error| {
                reader.report(YamlPath::of(scalar).locate(error));
                Arc::clone(scalar)
            })
        })
    }

    fn scalar(
        &self,
        keys: &[String],
        scalar: &Arc<Node>,
        table: Option<&str>,
    ) -> Result<Arc<Node>> {
        let (mut text, has) = (scalar.text().unwrap_or_default().to_owned(), |key: &str| {
            keys.iter().any(|it| it == key)
        });
        let dialect = match keys.last().map(String::as_str) {
            Some("query") if has("source") || has("external") => Some(SqlReader::Database),
            Some("sql" | "query" | "condition") => Some(SqlReader::DataFusion),
            Some("where" | "where_clause") => Some(SqlReader::BigQuery),
            _ => None,
        };
        if let Some(table) = table {
            let name = match dialect {
                None => table.to_owned(),
                Some(SqlReader::BigQuery) => format!("`{}`", table.replace('`', "``")),
                Some(_) => format!("\"{}\"", table.replace('"', "\"\"")),
            };
            text =
                text.replace("${table}", "\0").replace("{table}", &name).replace('\0', "${table}");
        }
        if let Some(dialect) = dialect {
            return Ok(scalar.with_text(self.bind(&text, dialect)?, false));
        }
        let whole = text.strip_prefix("${").and_then(|it| self.0.get(it.strip_suffix('}')?));
        if let Some(value) = whole {
            return Ok(value.text().map_or_else(
                || Arc::clone(value),
                |text| scalar.with_text(text.to_owned(), value.plain().is_some()),
            ));
        }
        let (mut filled, mut rest) = (String::new(), text.as_str());
        while let Some((before, (name, after))) =
            rest.split_once("${").and_then(|(before, it)| Some((before, it.split_once('}')?)))
        {
            filled += before;
            match self.get(name).map(|value| value.text()) {
                Ok(Some(value)) => filled += value,
                Ok(None) => {
                    return Err(Error::project(format!(
                        "the variable `{name}` is a list or a map, so it must stand alone"
                    ))
                    .about(name));
                }
                Err(unknown) if RULES.into_iter().any(has) => return Err(unknown),
                Err(_) => filled += &format!("${{{name}}}"),
            }
            rest = after;
        }
        filled += rest;
        Ok(if Some(&*filled) == scalar.text() {
            Arc::clone(scalar)
        } else {
            scalar.with_text(filled, false)
        })
    }

    pub(super) fn bind(&self, sql: &str, dialect: SqlReader) -> Result<String> {
        if let Some(name) = self.0.keys().find(|name| sql.contains(&format!("${{{name}}}"))) {
            let error = Error::project(format!("the variable `{name}` cannot be spliced into SQL"));
            return Err(error
                .with_help(format!("write `${name}`, with no quotes, and it is bound as a value"))
                .about(name));
        }
        bind_parameters(sql, dialect, |name| {
            let values = Reader::default().read(self.get(name)?);
            values.ok_or_else(|| {
                Error::project(format!("the variable `{name}` is not a value or a list of values"))
                    .about(name)
            })
        })
    }
}
