//! Tests of a column against constants, in one pass.
//!
//! - `tg_is_in(text, member...)`: `IN` for a short list of texts. It judges a dictionary once for
//!   each entry, and short text without a branch that depends on the value.
//! - `tg_is_outside(float, low, high)`: `NOT BETWEEN`, which is true of NaN.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, make_view};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{Result, ScalarValue, exec_datafusion_err};
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use super::INLINE;
use super::scalar::per_entry;

pub(super) fn all() -> [ScalarUDF; 2] {
    let test = |name, judge: Judge| {
        Test { name, judge, signature: Signature::variadic_any(Volatility::Immutable) }.into()
    };
    [test("tg_is_in", is_in), test("tg_is_outside", is_outside)]
}

/// `None` if the constants are not of its types.
type Judge = fn(&ArrayRef, &[&ScalarValue]) -> Option<Result<ArrayRef>>;

fn is_in(column: &ArrayRef, members: &[&ScalarValue]) -> Option<Result<ArrayRef>> {
    let members: Vec<&str> = members.iter().map(|it| it.try_as_str()?).collect::<Option<_>>()?;
    Some(per_entry(column, |texts| listed(texts, &members)))
}

fn is_outside(column: &ArrayRef, bounds: &[&ScalarValue]) -> Option<Result<ArrayRef>> {
    let [&ScalarValue::Float64(Some(low)), &ScalarValue::Float64(Some(high))] = *bounds else {
        return None;
    };
    Some(per_entry(column, |floats| {
        let floats = cast(floats, &DataType::Float64)?;
        let outside = |value: f64| !((low <= value) & (value <= high));
        Ok(Arc::new(BooleanArray::from_unary(floats.as_primitive::<Float64Type>(), outside)))
    }))
}

fn listed(column: &ArrayRef, members: &[&str]) -> Result<ArrayRef> {
    let texts = cast(column, &DataType::Utf8View)?;
    let texts = texts.as_string_view();
    let (short, long): (Vec<&str>, Vec<&str>) =
        members.iter().partition(|member| member.len() <= INLINE);
    let short: Vec<u128> = short.iter().map(|member| make_view(member.as_bytes(), 0, 0)).collect();
    let views = &texts.views()[..];
    let found = BooleanBuffer::collect_bool(views.len(), |row| match views[row] as u32 as usize {
        ..=INLINE => short.iter().fold(false, |found, member| found | (*member == views[row])),
        _ => long.contains(&texts.value(row)),
    });
    // The cast makes empty text of a dictionary's null entries.
    Ok(Arc::new(BooleanArray::new(found, column.logical_nulls())))
}

#[derive(Debug)]
struct Test {
    name: &'static str,
    judge: Judge,
    signature: Signature,
}

impl PartialEq for Test {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Test {}

impl Hash for Test {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for Test {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let constants = call.args[1..].iter().map(|constant| match constant {
            ColumnarValue::Scalar(constant) => Some(constant),
            ColumnarValue::Array(_) => None,
        });
        let column = call.args[0].to_array(call.number_rows)?;
        let judged =
            constants.collect::<Option<Vec<_>>>().and_then(|it| (self.judge)(&column, &it));
        Ok(judged.ok_or_else(|| exec_datafusion_err!("{} needs constants", self.name))??.into())
    }
}
