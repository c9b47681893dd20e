//! Reads the cells of a text column as the numbers, dates or booleans that they spell.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, StringArray,
    TimestampMicrosecondArray,
};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, TimeUnit};
use chrono_tz::Tz;
use tablegate_core::Result;
use tablegate_core::reading::{Notation, Reading, ValueKind};

use crate::bind::convert;
use crate::kernel::Kernel;
use crate::kind::value_type;
use crate::{Verdicts, moment};

/// What a rule needs of a text column whose cells spell values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Needs {
    /// The values, in a type of their kind. Any other cell cannot be evaluated.
    Values,
    /// The same as text in plain notation, which the rule compares digit by digit.
    Digits,
    /// Only which cells are null or NaN. Any other cell counts as a value.
    Presence,
}

impl Needs {
    /// The types in which a kernel may be given values of a kind, the best first.
    pub(crate) fn types(self, kind: ValueKind) -> Vec<DataType> {
        match (self, kind) {
            (Self::Digits, _) => vec![DataType::Utf8],
            (Self::Presence, _) => vec![DataType::Float64],
            (_, ValueKind::Number) => vec![DataType::Float64, DataType::Int64],
            (_, ValueKind::Date) => vec![DataType::Timestamp(TimeUnit::Microsecond, None)],
            (_, ValueKind::Boolean) => vec![DataType::Boolean],
        }
    }
}

/// What a column of text holds, if its source has told.
pub(crate) fn reading(field: &Field) -> Option<Reading> {
    Reading::of(field.metadata()).filter(|_| value_type(field.data_type()).is_string())
}

/// Stands between a text column and a kernel that takes another type.
pub(crate) struct TextReader {
    pub(crate) kind: ValueKind,
    pub(crate) needs: Needs,
    /// One of [`Needs::types`].
    pub(crate) target: DataType,
    /// That of the whole column, for batches that do not tell their own.
    pub(crate) notation: Notation,
    pub(crate) zone: Tz,
}

impl TextReader {
    pub(crate) fn judge(
        &self,
        array: &dyn Array,
        field: Option<&Field>,
        kernel: &Kernel,
    ) -> Result<Verdicts> {
        let (values, unread) = self.read(array, field)?;
        Ok((kernel.run)(&values)?.mark_wrong(unread))
    }

    /// The values in the target type, and which of their nulls are cells that spell no value.
    /// `field` is that of the batch, which may tell the notation of its own file.
    pub(crate) fn read(
        &self,
        array: &dyn Array,
        field: Option<&Field>,
    ) -> Result<(ArrayRef, BooleanBuffer)> {
        let own = field.and_then(reading);
        let own = own.filter(|it| it.kind == Some(self.kind) && it.notation != Notation::Open);
        let notation = own.as_ref().map_or(&self.notation, |it| &it.notation);
        let text = convert(array, &DataType::Utf8)?;
        // As in a typed column of a file, a cell with nothing but spaces is null.
        let cells = text
            .as_string::<i32>()
            .iter()
            .map(|cell| cell.map(str::trim).filter(|it| !it.is_empty()));
        let cells: Vec<_> = cells.collect();
        if self.needs == Needs::Presence {
            let is_nan =
                |cell: &str| cell.trim_start_matches(['+', '-']).eq_ignore_ascii_case("nan");
            let values =
                cells.iter().map(|cell| cell.map(|it| if is_nan(it) { f64::NAN } else { 0.0 }));
            let unread = BooleanBuffer::new_unset(cells.len());
            return Ok((Arc::new(values.collect::<Float64Array>()), unread));
        }
        let values = self.parse(cells.iter().map(|cell| notation.plain(self.kind, (*cell)?)));
        let unread = BooleanBuffer::collect_bool(cells.len(), |row| {
            cells[row].is_some() && values.is_null(row)
        });
        Ok((values, unread))
    }

    /// A cell that does not parse is null.
    fn parse<'a>(&self, cells: impl Iterator<Item = Option<Cow<'a, str>>>) -> ArrayRef {
        match self.target {
            DataType::Float64 => {
                Arc::new(Float64Array::from_iter(cells.map(|it| it?.parse::<f64>().ok())))
            }
            DataType::Int64 => {
                Arc::new(Int64Array::from_iter(cells.map(|it| it?.parse::<i64>().ok())))
            }
            DataType::Boolean => {
                Arc::new(BooleanArray::from_iter(cells.map(|it| it?.parse::<bool>().ok())))
            }
            DataType::Timestamp(..) => Arc::new(TimestampMicrosecondArray::from_iter(
                cells.map(|it| moment::local_micros(&it?, self.zone)),
            )),
            _ => Arc::new(StringArray::from_iter(cells)),
        }
    }
}
