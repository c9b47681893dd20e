//! Turns a function of single values into a DataFusion function.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Int32Type};
use datafusion::common::{DataFusionError, Result, ScalarValue, internal_err, plan_datafusion_err};
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};
use regex::Regex;
use tablegate_core::Error;
use tablegate_core::reading::Reading;

use crate::bigquery::dates::{Part, read_zone};
use crate::bigquery::value::{self, Cells};
use crate::bigquery::{Kind, Type, Value, cast, patterns};
use crate::sql;

/// `None` is an error, or null if the function was called in its safe form.
pub(super) type Body = for<'a> fn(&[Value<'a>], &Settings) -> Option<Value<'a>>;

/// A function that is null when any argument is.
#[derive(Debug)]
pub(crate) struct Function {
    pub(super) name: &'static str,
    pub(crate) takes: Takes,
    /// The constant texts that follow the arguments.
    pub(super) settings: &'static [Setting],
    pub(super) returns: Returns,
    pub(super) body: Body,
}

/// What the arguments of a call in a BigQuery expression are converted to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Takes {
    /// These kinds, of which so many at the end may be left out.
    Kinds(&'static [Kind], usize),
    /// So many numbers of one kind.
    Numbers(usize),
    /// The same, with integers as floats.
    Fractions(usize),
    FractionAndDigits,
    /// Any number of values of one kind.
    Alike,
    /// The translator has a rule for it.
    Special,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Returns {
    Kind(Kind),
    LikeFirst,
    /// The type among its settings.
    Named,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Setting {
    Type,
    Part,
    Zone,
    Pattern,
    Reading,
}

/// A call's settings, parsed once for all its rows.
pub(crate) struct Settings {
    pub(super) to: Type,
    pub(super) part: Part,
    pub(super) zone: Tz,
    pub(super) pattern: Option<Regex>,
    pub(super) reading: Option<Reading>,
}

impl Settings {
    pub(crate) fn read(function: &Function, texts: &[&str]) -> Result<Self, Error> {
        let zone = |text: &str| {
            read_zone(text).ok_or_else(|| Error::project(format!("`{text}` is not a time zone")))
        };
        let mut read = Self {
            to: Kind::Null.into(),
            part: Part::Day,
            zone: zone("Z")?,
            pattern: None,
            reading: None,
        };
        for (setting, text) in function.settings.iter().zip(texts) {
            match setting {
                Setting::Type => read.to = text.parse()?,
                Setting::Zone => read.zone = zone(text)?,
                Setting::Pattern => read.pattern = Some(patterns::regex(text)?),
                Setting::Reading => read.reading = Reading::parse(text),
                Setting::Part => {
                    let unknown = || Error::project(format!("`{text}` is not a part of a date"));
                    read.part = Part::read(text).ok_or_else(unknown)?;
                }
            }
        }
        Ok(read)
    }
}

impl Function {
    pub(super) const fn new(
        name: &'static str,
        takes: Takes,
        returns: Returns,
        body: Body,
    ) -> Self {
        Self { name, takes, settings: &[], returns, body }
    }

    pub(super) const fn special(
        name: &'static str,
        settings: &'static [Setting],
        returns: Returns,
        body: Body,
    ) -> Self {
        Self { name, takes: Takes::Special, settings, returns, body }
    }

    fn sql_name(&self, safe: bool) -> String {
        format!("tg_{}{}", if safe { "safe_" } else { "" }, self.name)
    }

    pub(crate) fn sql(&self, safe: bool, arguments: &[&str], settings: &[&str]) -> String {
        let settings = settings.iter().map(|setting| sql::text(setting));
        let all: Vec<String> = arguments.iter().map(ToString::to_string).chain(settings).collect();
        format!("{}({})", self.sql_name(safe), all.join(", "))
    }

    pub(crate) fn kind(&self, first: Option<Kind>, settings: &Settings) -> Kind {
        match self.returns {
            Returns::Kind(kind) => kind,
            Returns::LikeFirst => first.unwrap_or(Kind::Null),
            Returns::Named => settings.to.kind,
        }
    }

    /// The error holds the arguments.
    pub(crate) fn apply<'a>(
        &self,
        safe: bool,
        arguments: &[Value<'a>],
        settings: &Settings,
    ) -> Result<Value<'a>, String> {
        if arguments.iter().any(|argument| matches!(argument, Value::Null)) {
            return Ok(Value::Null);
        }
        let result = (self.body)(arguments, settings).filter(cast::is_in_range);
        result.or(safe.then_some(Value::Null)).ok_or_else(|| {
            let shown = |value| format!("`{}`", cast::to_text(value, settings.zone));
            let shown = arguments.iter().map(shown).collect::<Vec<_>>().join(", ");
            match self.returns {
                Returns::Named => format!("{shown} is not a valid {}", settings.to.kind),
                _ => format!("{} has no result for {shown}", self.name.to_uppercase()),
            }
        })
    }

    pub(super) fn udf(&'static self, safe: bool) -> ScalarUDF {
        let signature = Signature::variadic_any(Volatility::Immutable);
        Udf { name: self.sql_name(safe), function: self, safe, signature }.into()
    }
}

#[derive(Debug)]
struct Udf {
    name: String,
    function: &'static Function,
    safe: bool,
    signature: Signature,
}

impl PartialEq for Udf {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Udf {}

impl Hash for Udf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl Udf {
    /// How many of the arguments are not settings, and the settings.
    fn settings(&self, constants: &[Option<&ScalarValue>]) -> Result<(usize, Settings)> {
        let wrong = || plan_datafusion_err!("{} lacks its constant arguments", self.name);
        let count = constants.len().checked_sub(self.function.settings.len()).ok_or_else(wrong)?;
        let texts: Option<Vec<_>> =
            constants[count..].iter().map(|c| (*c)?.try_as_str()?).collect();
        let settings = Settings::read(self.function, &texts.ok_or_else(wrong)?);
        Ok((count, settings.map_err(|error| plan_datafusion_err!("{error}"))?))
    }

    /// An array of one row stands for a constant.
    fn run(
        &self,
        arrays: &[ArrayRef],
        rows: usize,
        kind: Kind,
        settings: &Settings,
    ) -> Result<ArrayRef> {
        let cells = arrays.iter().map(Cells::new).collect::<Result<Vec<_>>>()?;
        let readers: Vec<_> = cells.iter().map(Cells::reader).collect();
        let (mut arguments, mut results) =
            (vec![Value::Null; arrays.len()], Vec::with_capacity(rows));
        let varies: Vec<bool> = arrays.iter().map(|array| array.len() > 1).collect();
        for row in 0..rows {
            for (at, read) in readers.iter().enumerate().filter(|(at, _)| row == 0 || varies[*at]) {
                arguments[at] = read(row);
            }
            let result = self.function.apply(self.safe, &arguments, settings);
            results.push(result.map_err(DataFusionError::Execution)?);
        }
        value::array(kind, &results)
    }
}

impl ScalarUDFImpl for Udf {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("the type of {} depends on its constant arguments", self.name)
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs<'_>) -> Result<FieldRef> {
        let kind = match self.function.returns {
            Returns::Kind(kind) => kind,
            Returns::LikeFirst => {
                args.arg_fields.first().map_or(Kind::Null, |f| Kind::of(f.data_type()))
            }
            Returns::Named => self.settings(args.scalar_arguments)?.1.to.kind,
        };
        Ok(Arc::new(Field::new(&self.name, kind.arrow(), true)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let constants = call.args.iter().map(|argument| match argument {
            ColumnarValue::Scalar(constant) => Some(constant),
            ColumnarValue::Array(_) => None,
        });
        let constants: Vec<_> = constants.collect();
        let (count, settings) = self.settings(&constants)?;
        let arrays = call.args[..count].iter().map(|argument| match argument {
            ColumnarValue::Scalar(constant) => constant.to_array(),
            ColumnarValue::Array(array) => Ok(Arc::clone(array)),
        });
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        let kind = Kind::of(call.return_field.data_type());
        Ok(match &constants[..count] {
            all if all.iter().all(Option::is_some) => {
                ScalarValue::try_from_array(&self.run(&arrays, 1, kind, &settings)?, 0)?.into()
            }
            [None, others @ ..] if others.iter().all(Option::is_some) => {
                let run = |first: &ArrayRef| {
                    let arrays = [std::slice::from_ref(first), &arrays[1..]].concat();
                    self.run(&arrays, first.len(), kind, &settings)
                };
                per_entry(&arrays[0], run)?.into()
            }
            _ => self.run(&arrays, call.number_rows, kind, &settings)?.into(),
        })
    }
}

/// Computes once for each entry of a dictionary, where that is less work than once for each row.
pub(super) fn per_entry(
    array: &ArrayRef,
    compute: impl Fn(&ArrayRef) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let dictionary = array.as_any_dictionary_opt().filter(|d| d.values().len() < d.len());
    // An entry that fails may be one that no row holds.
    let Some((dictionary, entries)) = dictionary.and_then(|d| Some((d, compute(d.values()).ok()?)))
    else {
        return compute(array);
    };
    if let Some(keys) = dictionary.keys().as_primitive_opt::<Int32Type>()
        && let Some(verdicts) =
            entries.as_boolean_opt().filter(|verdicts| verdicts.null_count() == 0)
    {
        // Several times as fast as `take`, which sets one bit at a time.
        let (verdicts, indices): (Vec<bool>, &[i32]) =
            (verdicts.values().iter().collect(), keys.values());
        let verdict =
            |row: usize| verdicts.get(indices[row] as usize).is_some_and(|verdict| *verdict);
        let bits = BooleanBuffer::collect_bool(indices.len(), verdict);
        return Ok(Arc::new(BooleanArray::new(bits, keys.nulls().cloned())));
    }
    Ok(take(&entries, dictionary.keys(), None)?)
}
