//! Respells the names in a query as the tables spell them.
//!
//! DataFusion either lower-cases names or takes them exactly. Here a name matches exactly, or else
//! the one name that differs only in letter case or outer spaces.

use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::common::{Column, Span};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    self, ExcludeSelectItem, Expr, Ident, JoinConstraint, JoinOperator, LambdaFunction, ObjectName,
    ObjectNamePart, OneOrManyWithParens, Select, SelectItem, SelectItemQualifiedWildcardKind,
    TableAlias, TableFactor, VisitMut, VisitorMut,
};
use tablegate_core::names::{Match, fold, resolve};
use tablegate_core::{Error, Result};

/// The names that a query itself introduces.
#[derive(Debug, Clone, Default)]
pub(super) struct Declared {
    common_tables: BTreeSet<String>,
    table_aliases: BTreeSet<String>,
    columns: BTreeSet<String>,
    functions: BTreeSet<String>,
}

impl Declared {
    pub(super) fn is_function(&self, name: &str) -> bool {
        self.functions.contains(name)
    }

    fn alias(&mut self, alias: &TableAlias) {
        self.table_aliases.insert(alias.name.value.clone());
        self.columns.extend(alias.columns.iter().map(|column| column.name.value.clone()));
    }
}

impl VisitorMut for Declared {
    type Break = Infallible;

    fn pre_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<Infallible> {
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            self.common_tables.insert(cte.alias.name.value.clone());
            self.alias(&cte.alias);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Infallible> {
        for item in &select.projection {
            if let SelectItem::ExprWithAlias { alias, .. } = item {
                self.columns.insert(alias.value.clone());
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Infallible> {
        if let TableFactor::Table { name, args: Some(_), .. } = factor {
            for function in parts(name) {
                function.value.make_ascii_lowercase();
                self.functions.insert(function.value.clone());
            }
            // What `generate_series` and `range` call their column.
            self.columns.insert("value".into());
        }
        if let TableFactor::Table { alias: Some(alias), .. }
        | TableFactor::Derived { alias: Some(alias), .. }
        | TableFactor::UNNEST { alias: Some(alias), .. }
        | TableFactor::NestedJoin { alias: Some(alias), .. } = factor
        {
            self.alias(alias);
        }
        ControlFlow::Continue(())
    }
}

enum Role<'a> {
    Table,
    Qualifier,
    Column { qualifier: Option<&'a str> },
}

/// Calls a function on each name that refers to a table or a column.
struct Names<F>(F);

impl<F: FnMut(Role<'_>, &mut Ident)> Names<F> {
    fn column(&mut self, name: &mut Ident) {
        self.0(Role::Column { qualifier: None }, name);
    }

    fn wildcard(&mut self, options: &mut ast::WildcardAdditionalOptions) {
        let excluded = options.opt_exclude.iter_mut().flat_map(|exclude| match exclude {
            ExcludeSelectItem::Single(name) => std::slice::from_mut(name),
            ExcludeSelectItem::Multiple(names) => names,
        });
        let excepted = options.opt_except.iter_mut().flat_map(|except| {
            std::iter::once(&mut except.first_element).chain(&mut except.additional_elements)
        });
        let replaced = options.opt_replace.iter_mut().flat_map(|replace| &mut replace.items);
        let names = excluded.flat_map(parts).chain(excepted);
        names.chain(replaced.map(|item| &mut item.column_name)).for_each(|name| self.column(name));
    }
}

impl<F: FnMut(Role<'_>, &mut Ident)> VisitorMut for Names<F> {
    type Break = Infallible;

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Infallible> {
        if let TableFactor::Table { name, args: None, .. } = factor {
            match &mut name.0[..] {
                [ObjectNamePart::Identifier(table)] => self.0(Role::Table, table),
                _ => parts(name).for_each(|part| part.value.make_ascii_lowercase()),
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Infallible> {
        for item in &mut select.projection {
            if let SelectItem::QualifiedWildcard(
                SelectItemQualifiedWildcardKind::ObjectName(name),
                _,
            ) = item
            {
                parts(name).for_each(|part| self.0(Role::Qualifier, part));
            }
            if let SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options) = item
            {
                self.wildcard(options);
            }
        }
        for join in select.from.iter_mut().flat_map(|from| &mut from.joins) {
            use JoinOperator::{
                Anti, FullOuter, Inner, Join, Left, LeftAnti, LeftOuter, LeftSemi, Right,
                RightAnti, RightOuter, RightSemi, Semi,
            };
            if let Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on)
            | FullOuter(on) | Semi(on) | LeftSemi(on) | RightSemi(on) | Anti(on)
            | LeftAnti(on) | RightAnti(on) = &mut join.join_operator
                && let JoinConstraint::Using(names) = on
            {
                names.iter_mut().flat_map(parts).for_each(|name| self.column(name));
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        match expr {
            Expr::Identifier(name) => self.column(name),
            // A parameter must keep the spelling of its uses, which look like columns.
            Expr::Lambda(LambdaFunction { params: OneOrManyWithParens::Many(all), .. }) => {
                all.iter_mut().for_each(|it| self.column(&mut it.name));
            }
            Expr::CompoundIdentifier(path) => {
                if let [qualifier, name, ..] = &mut path[..] {
                    self.0(Role::Qualifier, qualifier);
                    self.0(Role::Column { qualifier: Some(&qualifier.value) }, name);
                }
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

fn parts(name: &mut ObjectName) -> impl Iterator<Item = &mut Ident> {
    name.0.iter_mut().filter_map(|part| match part {
        ObjectNamePart::Identifier(ident) => Some(ident),
        ObjectNamePart::Function(_) => None,
    })
}

pub(super) fn visit(statement: &mut Statement, visitor: &mut impl VisitorMut<Break = Infallible>) {
    match statement {
        Statement::Statement(inner) => {
            let ControlFlow::Continue(()) = inner.visit(visitor);
        }
        Statement::Explain(explain) => visit(&mut explain.statement, visitor),
        _ => {}
    }
}

fn respell<'a>(ident: &mut Ident, names: impl Iterator<Item = &'a str>) {
    let names: Vec<_> = names.collect::<BTreeSet<_>>().into_iter().collect();
    if let Match::One(at) = resolve(&ident.value, names.iter().copied()) {
        names[at].clone_into(&mut ident.value);
    }
}

/// Respells tables and the qualifiers of columns.
pub(super) fn respell_tables(statement: &mut Statement, tables: &[&str]) -> Declared {
    let mut declared = Declared::default();
    visit(statement, &mut declared);
    let mut qualifiers = declared.table_aliases.clone();
    let common = || declared.common_tables.iter().map(String::as_str);
    visit(
        statement,
        &mut Names(|role: Role<'_>, name: &mut Ident| {
            if matches!(role, Role::Table) {
                if !tables.contains(&name.value.as_str()) {
                    respell(name, common().chain(tables.iter().copied()));
                }
                qualifiers.insert(name.value.clone());
            }
        }),
    );
    visit(
        statement,
        &mut Names(|role: Role<'_>, name: &mut Ident| {
            if matches!(role, Role::Qualifier) {
                respell(name, qualifiers.iter().map(String::as_str));
            }
        }),
    );
    declared
}

/// Respells each column name that has one spelling in all of the query and its tables. Where there
/// are several, scope decides, and [`respell_missing`] asks the planner.
pub(super) fn respell_columns<'a>(
    statement: &mut Statement,
    declared: &'a Declared,
    columns: impl Iterator<Item = &'a str>,
) {
    let mut spellings: HashMap<String, Option<&str>> = HashMap::new();
    for name in columns.chain(declared.columns.iter().map(String::as_str)) {
        let only = spellings.entry(fold(name)).or_insert(Some(name));
        *only = only.filter(|only| *only == name);
    }
    visit(
        statement,
        &mut Names(|role: Role<'_>, name: &mut Ident| {
            if let (Role::Column { .. }, Some(Some(only))) =
                (role, spellings.get(&fold(&name.value)))
            {
                (*only).clone_into(&mut name.value);
            }
        }),
    );
}

/// Respells the name that the planner did not find as one of those in its scope. Returns whether
/// anything changed.
pub(super) fn respell_missing(
    statement: &mut Statement,
    missing: &Column,
    span: Option<Span>,
    in_scope: &[Column],
) -> Result<bool> {
    let in_scope = in_scope
        .iter()
        .filter(|column| missing.relation.is_none() || column.relation == missing.relation);
    let names: Vec<_> = in_scope.map(Column::name).collect::<BTreeSet<_>>().into_iter().collect();
    let found = match resolve(&missing.name, names.iter().copied()) {
        Match::One(at) if names[at] != missing.name => names[at],
        Match::Ambiguous(at) => {
            let (written, first, second) = (&missing.name, names[at[0]], names[at[1]]);
            return Err(Error::project(format!("`{written}` could be `{first}` or `{second}`"))
                .with_help("spell it exactly")
                .about(written));
        }
        _ => return Ok(false),
    };
    let mut changed = false;
    visit(
        statement,
        &mut Names(|role: Role<'_>, name: &mut Ident| {
            let Role::Column { qualifier } = role else { return };
            let end = (name.span.end.line, name.span.end.column);
            if name.value == missing.name
                && qualifier == missing.relation.as_ref().map(|relation| relation.table())
                && span.is_none_or(|span| (span.end.line, span.end.column) == end)
            {
                found.clone_into(&mut name.value);
                changed = true;
            }
        }),
    );
    Ok(changed)
}
