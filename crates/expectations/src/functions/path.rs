//! `tg_path(column, suffix)`: the values that a suffix such as `.email` or `[].qty` leads to inside
//! a column. If it passes through a list, each row gives one flat list of them.

use std::sync::Arc;

use datafusion::arrow::array::LargeListArray;
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{DataFusionError, Result, ScalarValue, internal_err, plan_err};
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};
use tablegate_classifiers::ColumnPath;

use crate::sql;

const NAME: &str = "tg_path";

/// SQL for the values at the end of a path. Each element of a list gets a row of its own.
pub(crate) fn sql(path: &ColumnPath) -> String {
    let column = sql::name(path.column().name());
    if path.is_whole() {
        return column;
    }
    let values = format!("{NAME}({column}, {})", sql::text(path.suffix()));
    if path.has_elements() { format!("unnest({values})") } else { values }
}

pub(super) fn udf() -> ScalarUDF {
    Follow(Signature::any(2, Volatility::Immutable)).into()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Follow(Signature);

fn external(error: tablegate_core::Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

fn path(column: &FieldRef, suffix: &ScalarValue) -> Result<ColumnPath> {
    let Some(suffix) = suffix.try_as_str().flatten() else {
        return plan_err!("{NAME} takes a path as text");
    };
    ColumnPath::whole(0, column).join(suffix).map_err(external)
}

fn element(path: &ColumnPath) -> FieldRef {
    Field::new_list_field(path.data_type().clone(), true).into()
}

impl ScalarUDFImpl for Follow {
    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("the type of {NAME} depends on its path")
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let ([column, _], [_, Some(suffix)]) = (call.arg_fields, call.scalar_arguments) else {
            return plan_err!("{NAME} takes a column and a constant path");
        };
        let path = path(column, suffix)?;
        let data_type = match path.has_elements() {
            true => DataType::LargeList(element(&path)),
            false => path.data_type().clone(),
        };
        Ok(Field::new(NAME, data_type, true).into())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let [column, ColumnarValue::Scalar(suffix)] = &call.args[..] else {
            return plan_err!("{NAME} takes a column and a constant path");
        };
        let path = path(&call.arg_fields[0], suffix)?;
        let inside = path.values(&column.to_array(call.number_rows)?).map_err(external)?;
        let values = Arc::clone(inside.values());
        let Some(offsets) = inside.offsets() else { return Ok(values.into()) };
        let offsets = OffsetBuffer::from_lengths(offsets.windows(2).map(|row| row[1] - row[0]));
        let lists = LargeListArray::try_new(element(&path), offsets, values, None)?;
        Ok(ColumnarValue::Array(Arc::new(lists)))
    }
}
