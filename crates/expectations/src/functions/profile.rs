//! `tg_profile(day, column...)`: a [`Profiler`] of the rows of each day.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::NaiveDate;
use datafusion::arrow::array::{
    ArrayRef, AsArray, Date32Array, LargeBinaryArray, StructArray, UInt32Array,
};
use datafusion::arrow::compute::take_arrays;
use datafusion::arrow::datatypes::{DataType, Date32Type, Field, Fields};
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::Accumulator;
use tablegate_anomaly::Profiler;

use super::aggregate::{Aggregate, list, list_array, list_type, partials};

/// About how many bytes a profiler takes for each column.
const BYTES_PER_COLUMN: usize = 16 << 10;

pub(crate) static PROFILE: Aggregate = Aggregate {
    name: "tg_profile",
    returns: || DataType::Struct(fields()),
    state: &[DataType::Date32, DataType::LargeBinary],
    accumulator: |types| match types {
        [DataType::Date32, columns @ ..] => {
            Ok(Box::new(Profilers { types: columns.to_vec(), days: BTreeMap::new() }))
        }
        _ => plan_err!("tg_profile takes a date first"),
    },
};

fn fields() -> Fields {
    let field = |name, item| Field::new(name, list_type(item), false);
    vec![field("days", DataType::Date32), field("profilers", DataType::LargeBinary)].into()
}

/// What `tg_profile` returned, oldest first.
pub(crate) fn profilers(scalar: &ScalarValue) -> Option<Vec<(NaiveDate, Profiler)>> {
    let ScalarValue::Struct(found) = scalar else { return None };
    let [days, states] = found.columns() else { return None };
    let (days, states) =
        (days.as_list_opt::<i64>()?.value(0), states.as_list_opt::<i64>()?.value(0));
    let pairs = days.as_primitive_opt::<Date32Type>()?.iter().zip(states.as_binary_opt::<i64>()?);
    pairs
        .map(|(day, state)| {
            Some((NaiveDate::from_epoch_days(day?)?, Profiler::from_bytes(state?).ok()?))
        })
        .collect()
}

#[derive(Debug)]
struct Profilers {
    types: Vec<DataType>,
    days: BTreeMap<i32, Profiler>,
}

impl Profilers {
    fn of(&mut self, day: i32) -> &mut Profiler {
        self.days.entry(day).or_insert_with(|| Profiler::new(&self.types))
    }

    fn arrays(&self) -> Result<[ArrayRef; 2]> {
        let states = self.days.values().map(Profiler::to_bytes).collect::<Result<Vec<_>>>()?;
        Ok([
            Arc::new(Date32Array::from_iter_values(self.days.keys().copied())),
            Arc::new(LargeBinaryArray::from_iter_values(states)),
        ])
    }
}

impl Accumulator for Profilers {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        let (days, columns) = (arguments[0].as_primitive::<Date32Type>(), &arguments[1..]);
        let mut rows = BTreeMap::<i32, Vec<u32>>::new();
        for (day, row) in days.iter().zip(0..) {
            day.into_iter().for_each(|day| rows.entry(day).or_default().push(row));
        }
        rows.into_iter().try_for_each(|(day, rows)| match rows.len() == days.len() {
            true => self.of(day).add(columns),
            false => self.of(day).add(&take_arrays(columns, &UInt32Array::from(rows), None)?),
        })
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(self.arrays()?.map(list).into())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        for [days, states] in partials(states)? {
            for (&day, state) in days
                .as_primitive::<Date32Type>()
                .values()
                .iter()
                .zip(states.as_binary::<i64>().iter().flatten())
            {
                self.of(day).merge(Profiler::from_bytes(state)?)?;
            }
        }
        Ok(())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let lists = self.arrays()?.map(|items| Arc::new(list_array(items)) as ArrayRef);
        Ok(ScalarValue::Struct(Arc::new(StructArray::try_new(fields(), lists.into(), None)?)))
    }

    fn size(&self) -> usize {
        self.days.len() * self.types.len() * BYTES_PER_COLUMN
    }
}
