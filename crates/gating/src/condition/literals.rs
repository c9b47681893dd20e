//! How a number that is written in a condition meets the columns beside it.
//!
//! DataFusion reads `1.1` as a 64-bit float, and turns whatever meets it into one. Here it is exact
//! beside integers and decimals, and beside a float it takes that float's width.

use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::functions::string::expr_fn::btrim;
use datafusion::logical_expr::{BinaryExpr, Cast, Expr, ExprSchemable, Operator, cast, lit};
use tablegate_core::Number;

/// Functions whose result is as exact as their arguments are.
const EXACT_FUNCTIONS: [&str; 9] =
    ["abs", "ceil", "coalesce", "floor", "greatest", "least", "nullif", "nvl", "round"];

/// How many decimal places a dividend gains, so that a quotient is finer than a float.
const QUOTIENT_PLACES: u8 = 18;

/// A float holds every integer below this.
const EXACT_IN_FLOAT: f64 = 9_007_199_254_740_992.0;

/// Gives the numbers in a condition their types. It comes before DataFusion's own coercion.
pub(super) fn fit(condition: Expr, schema: &DFSchema) -> Result<Expr> {
    let fitted = condition.transform_up(|expr| {
        let fitted = match &expr {
            _ if is_comparison(&expr) => exact_operands(&expr, schema)
                .or_else(|| float_literals(&expr, schema))
                .or_else(|| text_as_numbers(&expr, schema)),
            Expr::Cast(Cast { field, .. }) if digits(field.data_type()).is_some() => {
                exact_operands(&expr, schema)
            }
            _ if is_arithmetic(&expr) => float_literals(&expr, schema),
            _ => None,
        };
        Ok(fitted.map_or(Transformed::no(expr), Transformed::yes))
    });
    fitted.data()
}

fn is_comparison(expr: &Expr) -> bool {
    use Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq};
    match expr {
        Expr::BinaryExpr(binary) => {
            matches!(
                binary.op,
                Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom
            )
        }
        other => matches!(other, Expr::Between(_) | Expr::InList(_)),
    }
}

/// Whether it computes a number from its operands, or chooses one of them.
fn is_arithmetic(expr: &Expr) -> bool {
    match expr {
        Expr::BinaryExpr(binary) => binary.op.is_numerical_operators(),
        Expr::ScalarFunction(call) => EXACT_FUNCTIONS.contains(&call.name()),
        Expr::Case(case) => case.expr.is_none(),
        other => matches!(other, Expr::Negative(_)),
    }
}

fn operands(expr: &Expr) -> Vec<&Expr> {
    let mut operands = Vec::new();
    _ = expr.apply_children(|operand| {
        operands.push(operand);
        Ok(TreeNodeRecursion::Continue)
    });
    operands
}

/// The expression with each operand changed, if `change` can change them all.
fn map_operands(expr: &Expr, mut change: impl FnMut(&Expr) -> Option<Expr>) -> Option<Expr> {
    let changed: Vec<_> = operands(expr).into_iter().map(&mut change).collect::<Option<_>>()?;
    let mut changed = changed.into_iter();
    expr.clone().map_children(|old| Ok(Transformed::yes(changed.next().unwrap_or(old)))).data().ok()
}

/// The value of a literal that is not a plain integer. One with many digits is a cast of its text.
fn fraction(expr: &Expr) -> Option<Number> {
    match expr {
        Expr::Literal(ScalarValue::Float64(value), _) => value.map(Number::from),
        Expr::Cast(Cast { expr, field }) if field.data_type().is_decimal() => {
            let number: Number = expr.as_literal()?.try_as_str()??.parse().ok()?;
            let Decimal { precision, scale, .. } = Decimal::new(&number)?;
            (digits(field.data_type()) == Some((precision, scale))).then_some(number)
        }
        _ => None,
    }
}

fn has_fraction(expr: &Expr) -> bool {
    fraction(expr).is_some()
        || (is_arithmetic(expr) && operands(expr).into_iter().any(has_fraction))
}

/// The precision and scale of a decimal type that holds every value of an exact type.
fn digits(data_type: &DataType) -> Option<(u8, i8)> {
    use DataType::{Decimal32, Decimal64, Decimal128, Decimal256, Dictionary};
    match data_type {
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale) => Some((*precision, *scale)),
        Dictionary(_, values) => digits(values),
        other => other.is_integer().then_some((20, 0)),
    }
}

/// A number as a decimal type can hold it.
pub(super) struct Decimal {
    pub(super) text: String,
    pub(super) precision: u8,
    pub(super) scale: i8,
}

impl Decimal {
    pub(super) fn new(number: &Number) -> Option<Self> {
        let Number::Finite(number) = number else { return None };
        let number = number.normalized();
        let places = number.fractional_digit_count();
        let precision = (number.digits().cast_signed() - places).max(1) + places.max(0);
        let precision =
            u8::try_from(precision).ok().filter(|it| *it <= DECIMAL256_MAX_PRECISION)?;
        Some(Self {
            text: number.to_plain_string(),
            precision,
            scale: places.max(0).try_into().ok()?,
        })
    }
}

/// The expression with its operands computed in decimals, if only literals make them floats. The
/// wider decimals are slow, so they are for what might not fit the others.
fn exact_operands(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    if !operands(expr).into_iter().any(has_fraction) {
        return None;
    }
    [DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION].into_iter().find_map(|max_precision| {
        let decimals = Decimals { schema, max_precision };
        map_operands(expr, |operand| decimals.exact(operand)).filter(|exact| decimals.hold(exact))
    })
}

/// Arithmetic in decimals of one width.
struct Decimals<'a> {
    schema: &'a DFSchema,
    max_precision: u8,
}

impl Decimals<'_> {
    fn exact(&self, expr: &Expr) -> Option<Expr> {
        if let Some(number) = fraction(expr) {
            let Decimal { text, precision, scale } = Decimal::new(&number)?;
            return ScalarValue::from(text).cast_to(&self.of(precision, scale)?).ok().map(lit);
        }
        if !has_fraction(expr) {
            // The conditions of a `CASE` are among its operands.
            let is_number =
                !matches!(expr.get_type(self.schema).ok()?, DataType::Boolean | DataType::Null);
            return if is_number { self.widened(expr.clone(), 0) } else { Some(expr.clone()) };
        }
        let exact = match expr {
            // A column may be zero, by which only floats can be divided.
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Divide, right }) => {
                let divisor = right.as_literal()?.cast_to(&DataType::Float64).ok()?;
                let dividend = self.widened(self.exact(left)?, QUOTIENT_PLACES)?;
                (divisor != ScalarValue::from(0.0)).then_some(dividend / self.exact(right)?)?
            }
            // Its second argument counts places, and is no operand.
            Expr::ScalarFunction(call) if call.name() == "round" => {
                let (value, places) = call.args.split_first()?;
                call.func.call([&[self.exact(value)?], places].concat())
            }
            _ => map_operands(expr, |operand| self.exact(operand))?,
        };
        self.hold(&exact).then_some(exact)
    }

    /// An exact value as a decimal of this width, with so many more places.
    fn widened(&self, value: Expr, places: u8) -> Option<Expr> {
        let (precision, scale) = digits(&value.get_type(self.schema).ok()?)?;
        Some(cast(value, self.of(precision + places, scale + places.cast_signed())?))
    }

    fn of(&self, precision: u8, scale: i8) -> Option<DataType> {
        (precision <= self.max_precision).then_some(match self.max_precision {
            DECIMAL128_MAX_PRECISION => DataType::Decimal128(precision, scale),
            _ => DataType::Decimal256(precision, scale),
        })
    }

    /// Whether the operands are exact, and one type of this width has room to spare for them all.
    /// A type that is full may have been cut down to fit.
    fn hold(&self, expr: &Expr) -> bool {
        let (mut whole, mut places) = (0, 0);
        for operand in operands(expr) {
            match operand.get_type(self.schema) {
                Ok(DataType::Boolean | DataType::Null) => {}
                Ok(data_type) if let Some((precision, scale)) = digits(&data_type) => {
                    whole = whole.max(i16::from(precision) - i16::from(scale));
                    places = places.max(i16::from(scale));
                }
                _ => return false,
            }
        }
        whole + places < self.max_precision.into()
    }
}

/// The expression with its literals in the width of its widest float, if it has one.
fn float_literals(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    let others = operands(expr).into_iter().filter(|operand| fraction(operand).is_none());
    let floats =
        others.filter_map(|operand| operand.get_type(schema).ok()).filter(DataType::is_floating);
    let width = floats.max_by_key(DataType::primitive_width)?;
    map_operands(expr, |operand| {
        let Some(number) = fraction(operand) else { return Some(operand.clone()) };
        let wide = ScalarValue::from(number.to_f64());
        let narrow = wide.cast_to(&width).ok()?;
        // A literal that is too large or too small for the width must not become infinite or zero.
        let ScalarValue::Float64(Some(kept)) = narrow.cast_to(&DataType::Float64).ok()? else {
            return None;
        };
        Some(lit(if kept.is_normal() || kept == number.to_f64() { narrow } else { wide }))
    })
}

/// A comparison of text with numbers, with the text read as a float. DataFusion would read it as
/// the numbers' own type, so that `kg > 2` could not evaluate `2.5`.
fn text_as_numbers(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    let is_text = |operand: &Expr| {
        operand.as_literal().is_none() && operand.get_type(schema).is_ok_and(|it| it.is_string())
    };
    let is_number = |operand: &Expr| match operand.as_literal() {
        Some(ScalarValue::Int64(Some(integer))) => (*integer as f64).abs() < EXACT_IN_FLOAT,
        other => matches!(other, Some(ScalarValue::Float64(_))),
    };
    let all = operands(expr);
    if !all.iter().any(|it| is_text(it)) || !all.iter().any(|it| is_number(it)) {
        return None;
    }
    map_operands(expr, |operand| match is_text(operand) {
        true => Some(cast(btrim(vec![operand.clone()]), DataType::Float64)),
        false => is_number(operand).then(|| operand.clone()),
    })
}
