//! Moves between instants and the project's clocks, as the classifiers do.
//!
//! To compare an instant with a date, DataFusion reads it on UTC's clocks. In the other direction
//! it fails on a time that the clocks skip or repeat, which here takes the offset from before the
//! change.

use std::sync::Arc;

use chrono::{DateTime, Offset, TimeDelta, TimeZone};
use chrono_tz::Tz;
use datafusion::arrow::array::AsArray;
use datafusion::arrow::compute::cast as cast_array;
use datafusion::arrow::compute::kernels::cast_utils::string_to_datetime;
use datafusion::arrow::datatypes::{
    DataType, Field, FieldRef, Int64Type, IntervalMonthDayNano, TimeUnit,
};
use datafusion::arrow::error::ArrowError;
use datafusion::common::{DFSchema, Result, ScalarValue, internal_err, plan_err};
use datafusion::functions::datetime::to_local_time;
use datafusion::logical_expr::{
    BinaryExpr, Cast, ColumnarValue, Expr, ExprSchemable, Operator, ReturnFieldArgs,
    ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TryCast, Volatility, binary_expr,
    cast, lit, try_cast,
};

/// The same expression by the clocks of `zone`, if DataFusion would not go by those. It keeps its
/// type.
pub(super) fn rewrite(expr: &Expr, schema: &DFSchema, zone: &str) -> Option<Expr> {
    let clocks = Clocks { schema, zone };
    match expr {
        Expr::Cast(Cast { expr, field }) => clocks.cast(expr, field.data_type(), cast),
        Expr::TryCast(TryCast { expr, field }) => clocks.cast(expr, field.data_type(), try_cast),
        Expr::BinaryExpr(BinaryExpr { left, op: op @ Operator::Plus, right }) => {
            clocks.add_days(left, *op, right).or_else(|| clocks.add_days(right, *op, left))
        }
        Expr::BinaryExpr(BinaryExpr { left, op: op @ Operator::Minus, right }) => {
            clocks.add_days(left, *op, right).or_else(|| clocks.time_between(left, right))
        }
        // Without an origin, days are counted from a midnight in UTC.
        Expr::ScalarFunction(call) if call.name() == "date_bin" => {
            let [stride, time] = &call.args[..] else { return None };
            let is_days = interval(stride)?.nanoseconds == 0 && clocks.is_instant(time);
            is_days.then(|| clocks.instant(call.func.call(vec![stride.clone(), clock_time(time)])))
        }
        _ => None,
    }
}

struct Clocks<'a> {
    schema: &'a DFSchema,
    zone: &'a str,
}

impl Clocks<'_> {
    /// Whether it is a timestamp in the project's zone. Any other zone is one that a query asked for.
    fn is_instant(&self, expr: &Expr) -> bool {
        matches!(expr.get_type(self.schema), Ok(DataType::Timestamp(_, Some(zone))) if *zone == *self.zone)
    }

    fn instant(&self, clock_time: Expr) -> Expr {
        from_local_time().call(vec![clock_time, lit(self.zone)])
    }

    fn cast(&self, value: &Expr, to: &DataType, cast: fn(Expr, DataType) -> Expr) -> Option<Expr> {
        use DataType::{Date32, Date64, Timestamp};
        match (value.get_type(self.schema).ok()?, to) {
            (_, Timestamp(_, None) | Date64) if self.is_instant(value) => {
                Some(cast(clock_time(value), to.clone()))
            }
            (Timestamp(_, None) | Date32 | Date64, Timestamp(unit, Some(zone)))
                if **zone == *self.zone =>
            {
                Some(self.instant(cast(value.clone(), Timestamp(*unit, None))))
            }
            (from, Timestamp(unit, Some(zone))) if from.is_string() && **zone == *self.zone => {
                let Expr::Literal(text, _) = value else { return None };
                let text = text.try_as_str()??;
                // Only a text with no offset reads differently in two zones.
                let [west, east] =
                    [Tz::UTC, Tz::Etc__GMTMinus1].map(|it| string_to_datetime(&it, text));
                let is_local = west.ok()?.timestamp() != east.ok()?.timestamp();
                is_local.then(|| self.instant(cast(value.clone(), Timestamp(*unit, None))))
            }
            _ => None,
        }
    }

    /// A timestamp with no zone is subtracted from an instant, or the reverse, with no cast between.
    fn time_between(&self, later: &Expr, earlier: &Expr) -> Option<Expr> {
        let is_clock_time =
            |it: &Expr| matches!(it.get_type(self.schema), Ok(DataType::Timestamp(_, None)));
        if self.is_instant(later) && is_clock_time(earlier) {
            return Some(later.clone() - self.instant(earlier.clone()));
        }
        (is_clock_time(later) && self.is_instant(earlier))
            .then(|| self.instant(later.clone()) - earlier.clone())
    }

    /// Months and days are added on the clock, and anything shorter as time that passes.
    fn add_days(&self, time: &Expr, op: Operator, length: &Expr) -> Option<Expr> {
        let IntervalMonthDayNano { months, days, nanoseconds } = interval(length)?;
        if (months, days) == (0, 0) || !self.is_instant(time) {
            return None;
        }
        let [on_clock, passing] = [(months, days, 0), (0, 0, nanoseconds)]
            .map(|(months, days, nanos)| lit(ScalarValue::new_interval_mdn(months, days, nanos)));
        Some(binary_expr(self.instant(binary_expr(clock_time(time), op, on_clock)), op, passing))
    }
}

fn clock_time(instant: &Expr) -> Expr {
    to_local_time().call(vec![instant.clone()])
}

fn interval(expr: &Expr) -> Option<IntervalMonthDayNano> {
    match expr {
        Expr::Literal(ScalarValue::IntervalMonthDayNano(length), _) => *length,
        _ => None,
    }
}

/// `tg_from_local_time(time, zone)`: the instant at which the clocks of a zone show a time.
pub(super) fn from_local_time() -> ScalarUDF {
    FromLocalTime(Signature::any(2, Volatility::Immutable)).into()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct FromLocalTime(Signature);

impl ScalarUDFImpl for FromLocalTime {
    fn name(&self) -> &str {
        "tg_from_local_time"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("the type of {} depends on its zone", self.name())
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let zone = call.scalar_arguments.get(1).and_then(|zone| (*zone)?.try_as_str()?);
        let time = call.arg_fields.first().map(|time| (time.data_type(), time.is_nullable()));
        let (Some((DataType::Timestamp(unit, None), is_nullable)), Some(zone)) = (time, zone)
        else {
            return plan_err!("{} takes a timestamp with no zone, and a zone", self.name());
        };
        let data_type = DataType::Timestamp(*unit, Some(zone.into()));
        Ok(Arc::new(Field::new(self.name(), data_type, is_nullable)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let DataType::Timestamp(unit, Some(zone)) = call.return_type() else {
            return internal_err!("{} gives a timestamp with a zone", self.name());
        };
        let zone: Tz = zone.parse().or_else(|_| plan_err!("`{zone}` is not a time zone"))?;
        let per_second = match unit {
            TimeUnit::Second => 1,
            TimeUnit::Millisecond => 1_000,
            TimeUnit::Microsecond => 1_000_000,
            TimeUnit::Nanosecond => 1_000_000_000,
        };
        let ticks = cast_array(&call.args[0].to_array(call.number_rows)?, &DataType::Int64)?;
        let instants = ticks.as_primitive::<Int64Type>().try_unary::<_, Int64Type, _>(|ticks| {
            offset_seconds(ticks.div_euclid(per_second), zone)
                .and_then(|offset| ticks.checked_sub(offset * per_second))
                .ok_or_else(|| ArrowError::CastError("a timestamp is out of range".to_owned()))
        })?;
        // A cast from integers only gives them the type.
        Ok(cast_array(&instants, call.return_type())?.into())
    }
}

/// How far the clocks of a zone are ahead of UTC when they show so many seconds since 1970.
fn offset_seconds(on_clock: i64, zone: Tz) -> Option<i64> {
    let time = DateTime::from_timestamp(on_clock, 0)?.naive_utc();
    let offset = match zone.offset_from_local_datetime(&time).earliest() {
        Some(offset) => offset,
        None => zone.offset_from_utc_datetime(&time.checked_sub_signed(TimeDelta::days(1))?),
    };
    Some(offset.fix().local_minus_utc().into())
}
