//! The text of a condition, before it is planned.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, CastKind, ExactNumberInfo, Expr, Ident, Value, Visit, Visitor,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use tablegate_classifiers::ColumnPath;
use tablegate_core::names::fold;
use tablegate_core::{Code, Error, Number, Result};
use tablegate_sql::fields_of;

use super::literals::Decimal;
use crate::key_rule::RuleContext;

const FOR_ELEMENTS: &str =
    "a condition reads a list with a lambda, as in `NOT any_match(items, item -> item.qty <= 0)`";

/// Only text that is exactly one expression may be put in a query.
pub(super) fn check(sql: &str) -> Result<()> {
    struct Subqueries;

    impl Visitor for Subqueries {
        type Break = ();

        fn pre_visit_query(&mut self, _: &ast::Query) -> ControlFlow<()> {
            ControlFlow::Break(())
        }
    }

    tablegate_expectations::internal::check_query_size(sql)?;
    let parsed = Parser::new(&GenericDialect).try_with_sql(sql).and_then(|mut parser| {
        let expr = parser.parse_expr()?;
        parser.expect_token(&Token::EOF).map(|_| expr)
    });
    let expr = parsed.map_err(|cause| {
        let error = Error::project(format!("the condition is not one SQL expression: {cause}"));
        if sql.contains("[]") { error.with_help(FOR_ELEMENTS) } else { error }
    })?;
    if expr.visit(&mut Subqueries).is_break() {
        return Err(Error::project("the condition sees one row, so it takes no subquery")
            .with_help("`references` looks in another table"));
    }
    Ok(())
}

/// Puts one node of a condition in a form that the planner cannot take for something else.
pub(super) fn spell_out(expr: &mut Expr, rules: &RuleContext) -> Result<()> {
    let spelled = match &*expr {
        Expr::Identifier(name) if name.value.contains(['.', '[']) => {
            path(std::slice::from_ref(name), rules)?
        }
        Expr::CompoundIdentifier(names) => path(names, rules)?,
        Expr::Value(literal) if let Value::Number(digits, _) = &literal.value => {
            long_number(digits)
        }
        Expr::BinaryOp { op: BinaryOperator::Eq | BinaryOperator::NotEq, right, .. } if matches!(&**right, Expr::Value(literal) if literal.value == Value::Null) =>
        {
            return Err(Error::project(format!("`{expr}` is neither true nor false of any row"))
                .with_help("write `IS NULL` or `IS NOT NULL`"));
        }
        _ => None,
    };
    if let Some(spelled) = spelled {
        *expr = spelled;
    }
    Ok(())
}

/// Finds `buyer.email` as the other classifiers do. The table's name may come before it.
fn path(names: &[Ident], rules: &RuleContext) -> Result<Option<Expr>> {
    let is_qualified = names.len() > 1 && fold(&names[0].value) == fold(&rules.table);
    let dotted =
        |names: &[Ident]| Vec::from_iter(names.iter().map(|it| it.value.as_str())).join(".");
    let mut name = dotted(&names[usize::from(is_qualified)..]);
    let mut found = ColumnPath::resolve(&name, &rules.schema);
    if is_qualified && matches!(found, Ok(None)) {
        // A struct may have the name of its table.
        let unqualified = ColumnPath::resolve(&dotted(names), &rules.schema);
        if !matches!(unqualified, Ok(None)) {
            (name, found) = (dotted(names), unqualified);
        }
    }
    match found {
        Ok(Some(path)) if path.has_elements() => {
            Err(Error::project(format!("a row may have many `{name}`")).with_help(FOR_ELEMENTS))
        }
        Ok(Some(path)) => {
            Ok(Some(fields_of(Ident::with_quote('"', path.column().name()), path.field_names())))
        }
        // The planner then misses the column under its whole name.
        Ok(None) => Ok(Some(Expr::Identifier(Ident::with_quote('"', name)))),
        // The planner also takes the key of a map for a field, and refuses a field that is not there.
        Err(error) if error.code() == Code::UnknownColumn && names.len() > 1 => Ok(None),
        Err(error) => Err(error),
    }
}

/// A number with more digits than a float holds, as a decimal. The planner would make it a float.
fn long_number(digits: &str) -> Option<Expr> {
    let written: Number = digits.parse().ok()?;
    if digits.parse::<u64>().is_ok() || Number::from(written.to_f64()) == written {
        return None;
    }
    let Decimal { text, precision, scale } = Decimal::new(&written)?;
    let size = ExactNumberInfo::PrecisionAndScale(precision.into(), scale.into());
    Some(Expr::Cast {
        kind: CastKind::Cast,
        expr: Expr::value(Value::SingleQuotedString(text)).into(),
        data_type: ast::DataType::Decimal(size),
        array: false,
        format: None,
    })
}
