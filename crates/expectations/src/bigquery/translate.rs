//! Names, literals and operators.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::DFSchema;
use datafusion::execution::SessionState;
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, CastKind, CeilFloorKind, DateTimeField, Expr, Ident, UnaryOperator,
};
use tablegate_core::names::{self, Match};
use tablegate_core::{Error, Result};

use super::value::Cells;
use super::{Kind, Typed, Value, parse, unpacked};
use crate::functions::library;
use crate::table::{Table, Tables};
use crate::{Calendar, session, sql};

/// Deeper expressions would exhaust the stack. Chains of `AND`, `OR` and `||` count once.
const MAX_DEPTH: usize = 48;

/// A table that an expression can read.
pub(super) struct Frame<'a> {
    pub(super) table: &'a Table,
    /// What the expression calls it.
    pub(super) alias: String,
    /// What the generated SQL calls it.
    pub(super) qualifier: String,
}

/// What the names in an expression mean, and a record of what it read.
pub(crate) struct Scope<'a> {
    pub(super) calendar: &'a Calendar,
    pub(super) zone: &'static str,
    /// What subqueries can read, where they are allowed.
    pub(super) tables: Option<&'a Tables>,
    /// The table under test, then that of each enclosing subquery.
    pub(super) frames: Vec<Frame<'a>>,
    depth: usize,
    /// The columns of the table under test that were read.
    pub(crate) columns: Vec<String>,
    pub(crate) has_subquery: bool,
}

pub(super) fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::project(format!("`{what}` is not supported"))
}

impl<'a> Scope<'a> {
    pub(crate) fn new(
        calendar: &'a Calendar,
        table: Option<&'a Table>,
        tables: Option<&'a Tables>,
    ) -> Self {
        let frame =
            |table: &'a Table| Frame { table, alias: table.label.clone(), qualifier: table.sql() };
        Self {
            calendar,
            zone: calendar.zone.name(),
            tables,
            frames: table.map(frame).into_iter().collect(),
            depth: 0,
            columns: Vec::new(),
            has_subquery: false,
        }
    }

    pub(crate) fn translate(&mut self, expression: &Expr) -> Result<Typed> {
        if self.depth == MAX_DEPTH {
            return Err(Error::project("the expression is nested too deeply"));
        }
        self.depth += 1;
        let translated = self.node(expression);
        self.depth -= 1;
        translated
    }

    pub(crate) fn condition(&mut self, expression: &Expr) -> Result<String> {
        Ok(self.translate(expression)?.coerce(Kind::Bool, self.zone)?.sql)
    }

    pub(super) fn each<'e>(
        &mut self,
        all: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<Vec<Typed>> {
        all.into_iter().map(|expression| self.translate(expression)).collect()
    }

    fn node(&mut self, expression: &Expr) -> Result<Typed> {
        let zone = self.zone;
        let test = |sql: String, test: &str| Ok(Typed::condition(format!("({sql} IS {test})")));
        match expression {
            Expr::Nested(inner) => self.translate(inner),
            Expr::Identifier(name) => self.column(std::slice::from_ref(name)),
            Expr::CompoundIdentifier(path) => self.column(path),
            Expr::Value(value) => literal(&value.value, ""),
            Expr::TypedString(text) => {
                literal(&text.value.value, "")?.cast(&text.data_type.to_string(), false, zone)
            }
            Expr::UnaryOp { op, expr } => self.unary(*op, expr),
            Expr::BinaryOp { left, op, right } => self.binary(left, op, right),
            Expr::IsNull(value) => test(self.translate(value)?.sql, "NULL"),
            Expr::IsNotNull(value) => test(self.translate(value)?.sql, "NOT NULL"),
            Expr::IsUnknown(value) => test(self.condition(value)?, "NULL"),
            Expr::IsNotUnknown(value) => test(self.condition(value)?, "NOT NULL"),
            Expr::IsTrue(value) => test(self.condition(value)?, "TRUE"),
            Expr::IsNotTrue(value) => test(self.condition(value)?, "NOT TRUE"),
            Expr::IsFalse(value) => test(self.condition(value)?, "FALSE"),
            Expr::IsNotFalse(value) => test(self.condition(value)?, "NOT FALSE"),
            Expr::Between { expr, negated, low, high } => {
                Ok(self.between(expr, low, high)?.negated(*negated))
            }
            Expr::InList { expr, list, negated } => Ok(self.member(expr, list)?.negated(*negated)),
            Expr::InUnnest { expr, array_expr, negated } => match &**array_expr {
                Expr::Array(array) => Ok(self.member(expr, &array.elem)?.negated(*negated)),
                _ => Err(unsupported(expression)),
            },
            Expr::Like { negated, any: false, expr, pattern, escape_char: None } => {
                let value = self.translate(expr)?.coerce(Kind::Text, zone)?.sql;
                let pattern = self.translate(pattern)?.coerce(Kind::Text, zone)?.sql;
                Ok(Typed::condition(format!("({value} LIKE {pattern})")).negated(*negated))
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Expr::Cast { kind, expr, data_type, array: false, format: None }
                if matches!(kind, CastKind::Cast | CastKind::SafeCast) =>
            {
                self.translate(expr)?.cast(
                    &data_type.to_string(),
                    *kind == CastKind::SafeCast,
                    zone,
                )
            }
            Expr::InSubquery { .. } | Expr::Exists { .. } | Expr::Subquery(_) => {
                self.subquery(expression)
            }
            Expr::Function(function) => self.function(function),
            other => self.special_call(other),
        }
    }

    /// The functions that have a syntax of their own.
    fn special_call(&mut self, expression: &Expr) -> Result<Typed> {
        const WHOLE: CeilFloorKind = CeilFloorKind::DateTimeField(DateTimeField::NoDateTime);
        let (name, arguments): (_, Vec<&Expr>) = match expression {
            Expr::Extract { field, expr, .. } => return self.extract(&field.to_string(), expr),
            Expr::CompoundFieldAccess { root, access_chain } => {
                return self
                    .split_part(root, access_chain)
                    .unwrap_or_else(|| Err(unsupported(expression)));
            }
            Expr::Ceil { expr, field } if *field == WHOLE => ("ceil", vec![expr]),
            Expr::Floor { expr, field } if *field == WHOLE => ("floor", vec![expr]),
            Expr::Substring { expr, substring_from: Some(from), substring_for, .. } => {
                ("substr", [&**expr, from].into_iter().chain(substring_for.as_deref()).collect())
            }
            Expr::Trim { expr, trim_where: None, trim_what: None, trim_characters } => {
                ("trim", [&**expr].into_iter().chain(trim_characters.iter().flatten()).collect())
            }
            _ => return Err(unsupported(expression)),
        };
        self.call(name, false, &arguments)
    }

    fn column(&mut self, path: &[Ident]) -> Result<Typed> {
        let first = &path[0].value;
        let found = self.frames.iter().enumerate().rev().find_map(|(at, frame)| {
            let is_alias = path.len() > 1 && names::fold(&frame.alias) == names::fold(first);
            match frame.table.has(first) {
                true => Some((at, path)),
                false => is_alias.then(|| (at, &path[1..])),
            }
        });
        if found.is_none() && path.len() == 1 && first.eq_ignore_ascii_case("current_datetime") {
            return self.call("current_datetime", false, &[]);
        }
        let (at, path) = found.unwrap_or((self.frames.len().saturating_sub(1), path));
        let Some(frame) = self.frames.get(at) else {
            return Err(Error::project(format!("`{first}` is not a constant"))
                .with_help("put a name or a text in quotes"));
        };
        let field = frame.table.field(&path[0].value)?;
        if at == 0 && !self.columns.contains(field.name()) {
            self.columns.push(field.name().clone());
        }
        let (mut sql, mut data_type) = (sql::name(field.name()), field.data_type());
        if self.frames.len() > 1 {
            sql = format!("{}.{sql}", frame.qualifier);
        }
        for Ident { value: name, .. } in &path[1..] {
            let fields = match unpacked(data_type) {
                DataType::Struct(fields) => &fields[..],
                _ => &[],
            };
            let names = fields.iter().map(|field| field.name().as_str());
            let Match::One(at) = names::resolve(name, names.clone()) else {
                return Err(Error::project(format!("`{}` has no field `{name}`", field.name()))
                    .with_near_miss(name, names));
            };
            // The field of a null struct may hold anything.
            let name = sql::text(fields[at].name());
            sql = format!("CASE WHEN {sql} IS NOT NULL THEN get_field({sql}, {name}) END");
            data_type = fields[at].data_type();
        }
        Ok(Typed::column(sql, data_type))
    }

    fn unary(&mut self, operator: UnaryOperator, operand: &Expr) -> Result<Typed> {
        let function = match (operator, operand) {
            (UnaryOperator::Not, _) => {
                return Ok(Typed::condition(self.condition(operand)?).negated(true));
            }
            (UnaryOperator::Minus, Expr::Value(ast::ValueWithSpan { value, .. }))
                if matches!(value, ast::Value::Number(..)) =>
            {
                return literal(value, "-");
            }
            (UnaryOperator::Minus, _) => "subtract",
            (UnaryOperator::Plus, _) => "add",
            _ => return Err(unsupported(operator)),
        };
        let operands = vec![Value::Int(0).into(), self.translate(operand)?];
        self.library_call(function, false, operands)
    }

    fn binary(&mut self, left: &Expr, operator: &BinaryOperator, right: &Expr) -> Result<Typed> {
        use BinaryOperator as Op;
        match operator {
            Op::And | Op::Or | Op::StringConcat => {
                let (mut chain, mut first) = (vec![right], left);
                while let Expr::BinaryOp { left, op, right } = first
                    && op == operator
                {
                    chain.push(right);
                    first = left;
                }
                chain.push(first);
                chain.reverse();
                if *operator == Op::StringConcat {
                    return self.call("concat", false, &chain);
                }
                let chain = chain.into_iter().map(|operand| self.condition(operand));
                let join = if *operator == Op::And { sql::all } else { sql::any };
                Ok(Typed::condition(join(&chain.collect::<Result<Vec<_>>>()?)))
            }
            Op::Eq | Op::NotEq | Op::Lt | Op::LtEq | Op::Gt | Op::GtEq => self
                .translate(left)?
                .compare(&operator.to_string(), self.translate(right)?, self.zone),
            Op::Custom(name) if name == parse::DISTINCT || name == parse::NOT_DISTINCT => {
                Ok(self.distinct(left, right)?.negated(name == parse::NOT_DISTINCT))
            }
            Op::Plus if matches!(left, Expr::Interval(_)) => self.sum(right, left, false),
            Op::Plus | Op::Minus => self.sum(left, right, *operator == Op::Minus),
            Op::Multiply | Op::Divide => {
                let operands = self.each([left, right])?;
                let name = if *operator == Op::Divide { "divide" } else { "multiply" };
                self.library_call(name, false, operands)
            }
            _ => Err(unsupported(operator)),
        }
    }

    fn distinct(&mut self, left: &Expr, right: &Expr) -> Result<Typed> {
        let both = Typed::unify(self.each([left, right])?, Kind::Null, self.zone)?;
        let (left, right) = (both[0].clone().key()?.sql, both[1].clone().key()?.sql);
        Ok(Typed::condition(format!("({left} IS DISTINCT FROM {right})")))
    }

    fn between(&mut self, value: &Expr, low: &Expr, high: &Expr) -> Result<Typed> {
        let value = self.translate(value)?;
        let above = value.clone().compare(">=", self.translate(low)?, self.zone)?;
        let below = value.compare("<=", self.translate(high)?, self.zone)?;
        Ok(Typed::condition(sql::all(&[above.sql, below.sql])))
    }

    fn member(&mut self, value: &Expr, list: &[Expr]) -> Result<Typed> {
        let all = self.each([value].into_iter().chain(list))?;
        let mut list = Typed::unify(all, Kind::Null, self.zone)?;
        let value = list.remove(0);
        if value.kind == Kind::Float || list.is_empty() {
            let equal = |member| Ok(value.clone().compare("=", member, self.zone)?.sql);
            let tests: Result<Vec<_>> = list.into_iter().map(equal).collect();
            return Ok(Typed::condition(sql::any(&tests?)));
        }
        let list: Vec<String> = list.into_iter().map(|member| member.sql).collect();
        Ok(Typed::condition(format!("({} IN ({}))", value.sql, list.join(", "))))
    }

    fn case(
        &mut self,
        operand: Option<&Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&Expr>,
    ) -> Result<Typed> {
        let operand = self.each(operand)?.pop();
        let mut translated = Vec::new();
        for branch in branches {
            let mut condition = self.translate(&branch.condition)?;
            if let Some(operand) = operand.clone() {
                condition = operand.compare("=", condition, self.zone)?;
            }
            translated.push((condition, self.translate(&branch.result)?));
        }
        let otherwise = self.each(otherwise)?.pop().unwrap_or_else(|| Value::Null.into());
        Typed::case(translated, otherwise, self.zone)
    }
}

fn literal(value: &ast::Value, sign: &str) -> Result<Typed> {
    let read = |digits: String, kind: &str| {
        Typed::call(&library::CAST, false, &[Value::text(digits).into()], &[kind, "UTC"])
    };
    match value {
        ast::Value::Null => Ok(Value::Null.into()),
        ast::Value::Boolean(value) => Ok(Value::Bool(*value).into()),
        ast::Value::SingleQuotedString(text) => Ok(Value::text(text).into()),
        ast::Value::HexStringLiteral(digits) => read(format!("0x{digits}"), "INT64"),
        ast::Value::Number(digits, false) => {
            let whole = digits.bytes().all(|digit| digit.is_ascii_digit());
            read(format!("{sign}{digits}"), if whole { "INT64" } else { "FLOAT64" })
        }
        _ => Err(unsupported(value)),
    }
}

/// The value of an expression that reads no table.
pub(crate) fn constant(expression: &Expr, calendar: &Calendar) -> Result<Value<'static>> {
    static STATE: LazyLock<SessionState> =
        LazyLock::new(|| session::derive(&SessionContext::new()));
    let Typed { sql, constant, .. } = Scope::new(calendar, None, None).translate(expression)?;
    let evaluate = || -> datafusion::error::Result<_> {
        let schema = DFSchema::empty();
        let plan =
            STATE.create_physical_expr(STATE.create_logical_expr(&sql, &schema)?, &schema)?;
        let one_row = RecordBatchOptions::new().with_row_count(Some(1));
        let row = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), vec![], &one_row)?;
        let cells = Cells::new(&plan.evaluate(&row)?.into_array(1)?)?;
        let value = cells.reader()(0);
        Ok(value.into_owned())
    };
    constant.map_or_else(evaluate, Ok).map_err(|error| {
        Error::project(format!("`{expression}` has no value: {}", error.strip_backtrace()))
    })
}
