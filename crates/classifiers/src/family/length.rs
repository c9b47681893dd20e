//! How many code points a text has.

use std::ops::{Bound, RangeBounds};

use arrow::array::{Array, AsArray, GenericStringArray, OffsetSizeTrait, StringViewArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;
use tablegate_core::{Error, Result};

use super::Family;
use crate::builder::{builder, settings};
use crate::classifier::invalid;
use crate::kernel::Kernel;
use crate::{Columns, Registry, Verdicts};

builder! {
    /// Passes text whose number of Unicode code points is within a range.
    HasLength { key: "has_length", settings: Length }
}

impl HasLength {
    /// Judges these columns by a range of lengths such as `2..=2`, `1..` or `..=80`.
    pub fn new(columns: impl Into<Columns>, lengths: impl RangeBounds<usize>) -> Self {
        let min = match lengths.start_bound() {
            Bound::Included(&min) => Some(min),
            Bound::Excluded(&below) => Some(below.saturating_add(1)),
            Bound::Unbounded => None,
        };
        let (min, max) = match lengths.end_bound() {
            Bound::Included(&max) => (min, Some(max)),
            // No length is below zero, so this must be refused as any empty range is.
            Bound::Excluded(0) => (min.max(Some(1)), Some(0)),
            Bound::Excluded(&above) => (min, Some(above - 1)),
            Bound::Unbounded => (min, None),
        };
        Self::of(columns, Length { min_len: min, max_len: max })
    }
}

settings! {
    Length {
        /// The fewest Unicode code points.
        min_len: Option<usize>,
        /// The most Unicode code points.
        max_len: Option<usize>,
    }
}

impl Family for Length {
    fn validate(&self) -> Result<()> {
        match (self.min_len, self.max_len) {
            (None, None) => Err(Error::project("it needs `min_len`, `max_len` or both")),
            (Some(min), Some(max)) if min > max => {
                Err(invalid("min_len", format_args!("({min}) is above `max_len` ({max})")))
            }
            _ => Ok(()),
        }
    }

    fn describe(&self) -> String {
        let [min, max] =
            [self.min_len, self.max_len].map(|len| len.map_or(String::new(), |n| n.to_string()));
        format!("{min}..{max}")
    }

    fn kernel(&self, data_type: &DataType, _: &Registry) -> Result<Option<Kernel>> {
        if !data_type.is_string() {
            return Ok(data_type.is_null().then(Kernel::all_null));
        }
        let limits =
            Limits { min: self.min_len.unwrap_or(0), max: self.max_len.unwrap_or(usize::MAX) };
        Ok(Some(Kernel::new(move |array| {
            let pass = match array.data_type() {
                DataType::Utf8 => limits.by_offsets(array.as_string::<i32>()),
                DataType::LargeUtf8 => limits.by_offsets(array.as_string::<i64>()),
                _ => limits.by_views(array.as_string_view()),
            };
            Verdicts::of(array, pass)
        })))
    }

    fn takes(&self) -> &'static str {
        "text"
    }
}

#[derive(Clone, Copy)]
struct Limits {
    min: usize,
    max: usize,
}

impl Limits {
    fn hold(self, length: usize) -> bool {
        (self.min <= length) & (length <= self.max)
    }

    /// A code point takes one to four bytes, which often settles the matter without counting.
    fn admit(self, text: &str) -> bool {
        let (fewest, most) = (text.len().div_ceil(4), text.len());
        if most < self.min || self.max < fewest {
            return false;
        }
        (self.min <= fewest && most <= self.max) || self.hold(text.chars().count())
    }

    fn by_offsets<O: OffsetSizeTrait>(self, text: &GenericStringArray<O>) -> BooleanBuffer {
        if text.is_ascii() {
            let (starts, ends) = (&text.value_offsets()[..text.len()], &text.value_offsets()[1..]);
            BooleanBuffer::collect_bool(text.len(), |row| {
                self.hold((ends[row] - starts[row]).as_usize())
            })
        } else {
            BooleanBuffer::collect_bool(text.len(), |row| self.admit(text.value(row)))
        }
    }

    fn by_views(self, text: &StringViewArray) -> BooleanBuffer {
        /// A view is a 4-byte length and, if they fit, up to 12 bytes of text.
        const INLINE: usize = 12;
        const NOT_ASCII: u128 = 0x8080_8080_8080_8080_8080_8080 << 32;
        let views: &[u128] = text.views();
        BooleanBuffer::collect_bool(views.len(), |row| match views[row] as u32 as usize {
            bytes @ ..=INLINE if views[row] & NOT_ASCII == 0 => self.hold(bytes),
            _ => self.admit(text.value(row)),
        })
    }
}
