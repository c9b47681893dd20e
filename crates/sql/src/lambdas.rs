//! Lambdas such as `item -> item.qty > 0`, in a dialect whose parser does not know them.
//!
//! The parser reads the arrow as an operator, and the parameter as a column. The planner takes a
//! field of anything but a column only as `item['qty']`.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    AccessExpr, BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments,
    Ident, LambdaFunction, LambdaFunctionParameter, LambdaSyntax, OneOrManyWithParens, Subscript,
    Value, VisitorMut, visit_expressions_mut,
};
use tablegate_core::names::fold;

/// Puts lambdas and fields in the forms that the planner takes.
pub(super) struct Lambdas;

impl VisitorMut for Lambdas {
    type Break = Infallible;

    /// Inner expressions come first, so that an inner lambda's parameter hides an outer one.
    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        match expr {
            Expr::Function(Function { args: FunctionArguments::List(list), .. }) => {
                for argument in &mut list.args {
                    if let FunctionArg::Unnamed(FunctionArgExpr::Expr(argument)) = argument {
                        read_lambda(argument);
                    }
                }
            }
            Expr::CompoundFieldAccess { root, access_chain } => read_fields(root, access_chain),
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

/// `root['a']['b']`, for the names `a` and `b`.
pub fn fields_of<'a>(root: Ident, names: impl Iterator<Item = &'a str>) -> Expr {
    let (root, access_chain) = (Expr::Identifier(root), Vec::from_iter(names.map(field)));
    match access_chain.is_empty() {
        true => root,
        false => Expr::CompoundFieldAccess { root: root.into(), access_chain },
    }
}

fn field(name: &str) -> AccessExpr {
    let index = Expr::value(Value::SingleQuotedString(name.to_owned()));
    AccessExpr::Subscript(Subscript::Index { index })
}

/// In `t.items[1].qty`, the names before the subscript make a column and those after it are fields.
fn read_fields(root: &mut Expr, chain: &mut Vec<AccessExpr>) {
    if let Expr::Identifier(first) = root {
        let mut path = vec![first.clone()];
        while let Some(AccessExpr::Dot(Expr::Identifier(name))) = chain.first() {
            path.push(name.clone());
            chain.remove(0);
        }
        if path.len() > 1 {
            *root = Expr::CompoundIdentifier(path);
        }
    }
    for access in chain {
        if let AccessExpr::Dot(Expr::Identifier(name)) = access {
            *access = field(&name.value);
        }
    }
}

fn read_lambda(argument: &mut Expr) {
    let Some(parameters) = take_parameters(argument) else { return };
    let ControlFlow::Continue(()) = visit_expressions_mut(argument, |expr| {
        let path = match &*expr {
            Expr::Identifier(name) => std::slice::from_ref(name),
            Expr::CompoundIdentifier(path) => &path[..],
            _ => return ControlFlow::<Infallible>::Continue(()),
        };
        if let Some(parameter) =
            parameters.iter().find(|it| fold(&it.value) == fold(&path[0].value))
        {
            *expr = fields_of(parameter.clone(), path[1..].iter().map(|name| name.value.as_str()));
        }
        ControlFlow::Continue(())
    });
    let parameters =
        parameters.into_iter().map(|name| LambdaFunctionParameter { name, data_type: None });
    *argument = Expr::Lambda(LambdaFunction {
        params: OneOrManyWithParens::Many(parameters.collect()),
        body: argument.clone().into(),
        syntax: LambdaSyntax::Arrow,
    });
}

/// Takes `x ->` off the front of an expression. The arrow binds more tightly than `AND`, `OR` and
/// some other operators, so it may be at the bottom of their left operands.
fn take_parameters(expr: &mut Expr) -> Option<Vec<Ident>> {
    let Expr::BinaryOp { left, op, right } = expr else { return None };
    if *op != BinaryOperator::Arrow {
        return take_parameters(left);
    }
    let names = match &**left {
        Expr::Tuple(names) => &names[..],
        Expr::Nested(name) => std::slice::from_ref(&**name),
        name => std::slice::from_ref(name),
    };
    let names = names.iter().map(|name| match name {
        // The planner would lower-case a parameter with no quotes, and not its uses.
        Expr::Identifier(name) => Some(Ident::with_quote('"', &name.value)),
        _ => None,
    });
    let names = names.collect::<Option<_>>()?;
    *expr = Expr::clone(right);
    Some(names)
}
