//! The `to_timestamp` functions. DataFusion's own leave the zone off a column that they make from
//! text, and on an executor would not know the project's zone at all.

use datafusion::arrow::array::make_array;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};
use datafusion::prelude::SessionContext;

pub(crate) fn register(context: &SessionContext) {
    let functions: Vec<_> =
        context.state_ref().read().scalar_functions().values().cloned().collect();
    for function in functions.iter().filter(|it| it.name().starts_with("to_timestamp")) {
        context.register_udf(Zoned(ScalarUDF::clone(function)).into());
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Zoned(ScalarUDF);

impl ScalarUDFImpl for Zoned {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let planned = call.return_type().clone();
        let is_elsewhere = self.0.return_type(&[])? != planned;
        let zoned =
            self.0.inner().with_updated_config(&call.config_options).filter(|_| is_elsewhere);
        Ok(match zoned.as_ref().unwrap_or(&self.0).inner().invoke_with_args(call)? {
            // The instants are right, and a cast would move them.
            ColumnarValue::Array(instants) => {
                make_array(instants.to_data().into_builder().data_type(planned).build()?).into()
            }
            scalar => scalar,
        })
    }
}
