//! From SQL for an unknown warehouse to the BigQuery expressions that rules take.

use std::ops::ControlFlow;

use datafusion::arrow::datatypes::DataType;
use datafusion::sql::sqlparser::ast::{
    self, CastKind, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident,
    visit_expressions_mut,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use tablegate_connectors::parse_type;

use crate::import::sql_type;

/// What `CONCAT` makes of a null. Warehouses differ, so each test takes the reading that fails more.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Concat {
    /// As in Postgres and DuckDB.
    SkipsNulls,
    /// As in BigQuery and Snowflake.
    GivesNull,
}

#[derive(Default)]
pub(super) struct Ported {
    pub(super) sql: String,
    /// The columns that it reads, each followed by any fields within it.
    pub(super) paths: Vec<Vec<String>>,
    /// Where it may mean something else than it did in the warehouse.
    pub(super) doubts: Vec<&'static str>,
    /// Whether it only compares columns and whole numbers or text, on which warehouses agree.
    pub(super) is_plain: bool,
}

fn parse(sql: &str) -> Option<Expr> {
    tablegate_expectations::internal::check_query_size(sql).ok()?;
    let mut parser = Parser::new(&GenericDialect).try_with_sql(sql).ok()?;
    parser.parse_expr().ok().filter(|_| parser.peek_token().token == Token::EOF)
}

/// Whether what stands in a column's place is SQL, since dbt pastes it into a query as it is.
pub(super) fn is_expression(text: &str) -> bool {
    let is_word = text.trim().chars().all(|c| c.is_alphanumeric() || c == '_');
    let is_sql = |parsed| !matches!(parsed, Expr::Identifier(_) | Expr::Value(_));
    !is_word && (is_template(text) || text.contains("::") || parse(text).is_some_and(is_sql))
}

fn is_template(sql: &str) -> bool {
    sql.contains("{{") || sql.contains("{%")
}

/// The SQL as a rule takes it, or why it cannot be known what it means.
pub(super) fn port(sql: &str, concat: Concat) -> Result<Ported, &'static str> {
    let outside_text: String = sql.split('\'').step_by(2).collect();
    if is_template(sql) {
        return Err("its SQL is a template");
    }
    if outside_text.contains('"') || sql.contains('\\') {
        return Err(
            "warehouses differ on double quotes and backslashes; write backticks or single quotes",
        );
    }
    let mut ported = Ported { sql: sql.trim().to_owned(), ..Ported::default() };
    if outside_text.contains('/') {
        ported.doubts.push("`/` keeps the fraction, as not every warehouse does");
    }
    // What does not parse here is left for the rule to take or refuse.
    let Some(written) = parse(sql) else { return Ok(ported) };
    ported.is_plain = true;
    let mut rewritten = written.clone();
    let _ = visit_expressions_mut(&mut rewritten, |expr| {
        rewrite(expr, concat, &mut ported);
        ControlFlow::<()>::Continue(())
    });
    // A comment would swallow the bracket that is put after the SQL.
    if rewritten != written || outside_text.contains("--") {
        ported.sql = rewritten.to_string();
    }
    Ok(ported)
}

fn is_plain(expr: &Expr) -> bool {
    use Expr::*;
    match expr {
        Value(literal) => {
            !matches!(&literal.value, ast::Value::Number(digits, _) if digits.contains(['.', 'e', 'E']))
        }
        BinaryOp { op, .. } => {
            "= <> < <= > >= AND OR + - *".split(' ').any(|it| it == op.to_string())
        }
        Identifier(_) | Nested(_) | UnaryOp { .. } | Between { .. } | InList { .. } => true,
        other => matches!(other, IsNull(_) | IsNotNull(_) | IsTrue(_) | IsNotTrue(_) | IsFalse(_)),
    }
}

fn rewrite(expr: &mut Expr, concat: Concat, ported: &mut Ported) {
    ported.is_plain &= is_plain(expr);
    match expr {
        Expr::Substring { .. } => ported.doubts.push("a substring from position 0 starts at 1, as in BigQuery"),
        Expr::Identifier(name) => ported.paths.push(vec![name.value.clone()]),
        Expr::CompoundIdentifier(path) => {
            ported.paths.push(path.iter().map(|name| name.value.clone()).collect());
        }
        Expr::Cast { kind, data_type, .. } => {
            let is_safe = matches!(kind, CastKind::TryCast | CastKind::SafeCast);
            *kind = if is_safe { CastKind::SafeCast } else { CastKind::Cast };
            let written = data_type.to_string();
            if let Some(name) = bigquery_type(&written).filter(|name| *name != written) {
                *data_type = ast::DataType::Custom(vec![Ident::new(name)].into(), Vec::new());
            }
        }
        Expr::Function(call) => match call.name.to_string().to_uppercase().as_str() {
            "CONCAT" if concat == Concat::SkipsNulls => {
                ported
                    .doubts
                    .push("CONCAT skips a null, as it does in Postgres and not in BigQuery");
                if let FunctionArguments::List(list) = &mut call.args {
                    list.args.iter_mut().for_each(null_as_empty_text);
                }
            }
            "REGEXP_REPLACE" | "REGEXP_EXTRACT" => ported.doubts.push(
                "REGEXP_REPLACE changes every match and REGEXP_EXTRACT gives the group, as in BigQuery",
            ),
            "CONCAT" | "GREATEST" | "LEAST" => ported.doubts.push(
                "CONCAT, GREATEST and LEAST of a null are null, as in BigQuery and not in Postgres",
            ),
            _ => {}
        },
        _ => {}
    }
}

fn null_as_empty_text(argument: &mut FunctionArg) {
    if let FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) = argument
        && !matches!(value, Expr::Value(_))
        && let Some(text) = parse(&format!("IFNULL(CAST({value} AS STRING), '')"))
    {
        *value = text;
    }
}

fn bigquery_type(written: &str) -> Option<String> {
    let name = sql_type(written)?;
    Some(match parse_type(&name).ok()? {
        // A cast to `varchar(3)` cuts the text in some warehouses.
        DataType::Utf8 if written.contains('(') => return None,
        DataType::Int32 | DataType::Int64 => "INT64".into(),
        DataType::Float32 | DataType::Float64 => "FLOAT64".into(),
        DataType::Timestamp(_, None) => "DATETIME".into(),
        DataType::Timestamp(_, Some(_)) => "TIMESTAMP".into(),
        _ => name,
    })
}
