//! What a column's cells say about its type.
//!
//! Each cell rules out the types that cannot hold it, and the column takes the first type that is
//! left. Order does not matter, and a type that holds a sample's successors is still the first.

use arrow::datatypes::TimeUnit::{Microsecond, Nanosecond};
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};
use serde::{Deserialize, Serialize};
use tablegate_core::Warning;

use crate::spelling::{is_local_date, is_marked_number};
use crate::text_column::{AMBIGUOUS_DATES, AMBIGUOUS_NUMBERS, text_warning};
use crate::types::{UTC, type_name};
use crate::values::{self, MAX_FLOAT_INTEGER, Moment, Numeral};

/// A set of types. A lower bit is preferred.
pub(crate) type Types = u16;

const BOOLEAN: Types = 1;
const INTEGER: Types = 1 << 1;
const FLOAT: Types = 1 << 2;
const DECIMAL: Types = 1 << 3;
const DATE: Types = 1 << 4;
const MICROS: Types = 1 << 5;
const NANOS: Types = 1 << 6;
const ZONED_MICROS: Types = 1 << 7;
const ZONED_NANOS: Types = 1 << 8;
/// Text that an option could make numbers of, or dates.
const SPELT_NUMBER: Types = 1 << 9;
const SPELT_DATE: Types = 1 << 10;

const NUMBERS: Types = INTEGER | FLOAT | DECIMAL;
const LOCAL: Types = DATE | MICROS | NANOS;
const ZONED: Types = ZONED_MICROS | ZONED_NANOS;

/// Types that widen into one another, with what a message calls their values.
pub(crate) const FAMILIES: [(Types, &str); 4] = [
    (NUMBERS, "numbers"),
    (LOCAL, "dates"),
    (ZONED, "timestamps with a zone"),
    (BOOLEAN, "booleans"),
];

/// What programs and people write for a missing value.
const MARKERS: [&str; 31] = [
    "NA", "N/A", "na", "n/a", "N/a", "N.A.", "n.a.", "#N/A", "<NA>", "NaT", "NULL", "Null", "null",
    "(null)", "None", "NONE", "none", "nil", "missing", "\\N", "-", "--", "?", ".", "#DIV/0!",
    "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#DATA!",
];

pub(crate) fn is_marker(cell: &[u8]) -> bool {
    // No marker ends in a digit, as nearly every number and date does.
    !cell.last().is_some_and(u8::is_ascii_digit)
        && MARKERS.iter().any(|marker| marker.as_bytes() == cell)
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Evidence {
    /// The types that hold every cell but the markers.
    types: Types,
    /// Whether there is a cell other than spaces.
    is_filled: bool,
    /// Whether there is a cell other than markers, `nan` and `inf`.
    has_value: bool,
    /// Whether there is a number or a date in a spelling that is not read.
    is_spelt: bool,
    /// A bit for each of [`MARKERS`] that was seen.
    markers: u32,
    /// The most digits before and after a decimal point.
    whole: u64,
    scale: u64,
}

impl Evidence {
    pub(crate) const NONE: Self = Self {
        types: BOOLEAN | NUMBERS | LOCAL | ZONED | SPELT_NUMBER | SPELT_DATE,
        is_spelt: false,
        is_filled: false,
        has_value: false,
        markers: 0,
        whole: 0,
        scale: 0,
    };

    pub(crate) fn of<'a>(cells: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut evidence = Self::NONE;
        let cells = cells.into_iter().map(<[u8]>::trim_ascii);
        cells.filter(|cell| !cell.is_empty()).for_each(|cell| evidence.add(cell));
        evidence
    }

    /// Takes in a JSON string, which is never a boolean, nor a number but for `nan` and `inf`.
    pub(crate) fn add_string(&mut self, cell: &[u8]) {
        let mut alone = Self::of([cell]);
        if alone.has_value {
            alone.types &= LOCAL | ZONED | SPELT_DATE;
        }
        self.merge(&alone);
    }

    /// Takes in a cell that is trimmed and not empty.
    #[inline]
    pub(crate) fn add(&mut self, cell: &[u8]) {
        self.is_filled = true;
        let types = self.types_of(cell);
        if types == 0
            && let Some(marker) = MARKERS.iter().position(|marker| marker.as_bytes() == cell)
        {
            self.markers |= 1 << marker;
            return;
        }
        self.types &= types;
        self.has_value = self.has_value || !values::is_nan_or_infinity(cell);
    }

    /// The types that hold a cell, leaving out families that are ruled out already.
    #[inline]
    fn types_of(&mut self, cell: &[u8]) -> Types {
        let when = |holds: bool, types: Types| if holds { types } else { 0 };
        if self.types & (NUMBERS | SPELT_NUMBER) != 0 && !values::is_code(cell) {
            if let Some(integer) = values::integer(cell).map(i64::unsigned_abs) {
                self.whole =
                    self.whole.max(integer.checked_ilog10().map_or(0, |log| u64::from(log) + 1));
                return INTEGER
                    | DECIMAL
                    | SPELT_NUMBER
                    | when(integer <= MAX_FLOAT_INTEGER, FLOAT);
            }
            if let Some((whole, scale)) =
                Numeral::parse_quantity(cell).map(|numeral| numeral.size())
            {
                (self.whole, self.scale) = (self.whole.max(whole), self.scale.max(scale));
                return DECIMAL | SPELT_NUMBER | when(values::exact_float(cell).is_some(), FLOAT);
            }
            if values::is_nan_or_infinity(cell) {
                return FLOAT | SPELT_NUMBER;
            }
        }
        let Some(moment) = Moment::timestamp(cell) else {
            if values::boolean(cell).is_some() {
                return BOOLEAN;
            }
            let spelt =
                when(is_marked_number(cell), SPELT_NUMBER) | when(is_local_date(cell), SPELT_DATE);
            self.is_spelt |= spelt != 0;
            return spelt;
        };
        let units = when(moment.count(Microsecond).is_some(), MICROS | ZONED_MICROS)
            | when(moment.count(Nanosecond).is_some(), NANOS | ZONED_NANOS);
        let is_date = cell.len() == "YYYY-MM-DD".len();
        SPELT_DATE
            | when(is_date, DATE)
            | units & if moment.offset.is_some() { ZONED } else { LOCAL }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.types &= other.types;
        self.is_filled |= other.is_filled;
        self.is_spelt |= other.is_spelt;
        self.has_value |= other.has_value;
        self.markers |= other.markers;
        (self.whole, self.scale) = (self.whole.max(other.whole), self.scale.max(other.scale));
    }

    /// The types that hold every cell but the markers.
    #[inline]
    fn types(&self) -> Types {
        let is_too_long = self.whole + self.scale > u64::from(DECIMAL128_MAX_PRECISION);
        if is_too_long { self.types & !DECIMAL } else { self.types }
    }

    /// Whether one of `types` holds every cell.
    pub(crate) fn allows(&self, types: Types) -> bool {
        self.markers == 0 && self.types() & types != 0
    }

    /// Whether the cells are numbers, dates or booleans, in any spelling.
    pub(crate) fn has_values(&self) -> bool {
        self.has_value && !self.is_surely_text()
    }

    pub(crate) fn may_be_number(&self) -> bool {
        self.types & SPELT_NUMBER != 0
    }

    /// Whether the column is text only for the way in which it spells numbers or dates.
    pub(crate) fn is_misspelt(&self) -> bool {
        self.is_spelt && !self.is_surely_text()
    }

    pub(crate) fn is_filled(&self) -> bool {
        self.is_filled
    }

    /// Whether the column is text, with no warning, whatever other cells it has.
    #[inline]
    pub(crate) fn is_surely_text(&self) -> bool {
        self.types() == 0
    }

    /// Whether it is text so far, but more cells could change its type or its warning unnoticed.
    pub(crate) fn is_in_doubt(&self) -> bool {
        self.is_filled && !self.is_surely_text() && self.data_type() == DataType::Utf8
    }

    pub(crate) fn data_type(&self) -> DataType {
        if self.markers == 0 { self.type_without_markers() } else { DataType::Utf8 }
    }

    fn type_without_markers(&self) -> DataType {
        let types = if self.has_value { self.types() } else { 0 };
        match types & types.wrapping_neg() {
            BOOLEAN => DataType::Boolean,
            INTEGER => DataType::Int64,
            FLOAT => DataType::Float64,
            DECIMAL => DataType::Decimal128(DECIMAL128_MAX_PRECISION, self.scale as i8),
            DATE => DataType::Date32,
            MICROS => DataType::Timestamp(Microsecond, None),
            NANOS => DataType::Timestamp(Nanosecond, None),
            ZONED_MICROS => DataType::Timestamp(Microsecond, Some(UTC.into())),
            ZONED_NANOS => DataType::Timestamp(Nanosecond, Some(UTC.into())),
            _ => DataType::Utf8,
        }
    }

    /// Names the option that would give the column a type, if one would. A marker is one of a fixed
    /// list, so naming it gives away nothing from the table.
    pub(crate) fn warning(&self, name: &str) -> Option<Warning> {
        let otherwise = self.type_without_markers();
        if otherwise != self.data_type() {
            let seen = MARKERS.iter().enumerate().filter(|(bit, _)| self.markers >> bit & 1 == 1);
            let markers: Vec<_> = seen.map(|(_, marker)| *marker).collect();
            let cause = format!(
                "only because of `{}`; if that means null, set `null_values: ['{}']` to read it as {}",
                markers.join("` and `"),
                markers.join("', '"),
                type_name(&otherwise),
            );
            return Some(text_warning(name, &cause, "null_values"));
        }
        self.is_misspelt().then(|| match self.may_be_number() {
            true => text_warning(name, AMBIGUOUS_NUMBERS, "decimal"),
            false => text_warning(name, AMBIGUOUS_DATES, "date_format"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcut_for_numbers_hides_no_marker() {
        assert!(MARKERS.iter().all(|marker| is_marker(marker.as_bytes())));
    }
}
