//! Whether a value lies between two bounds.

use std::cmp::Ordering;
use std::ops::{Bound, RangeBounds};

use arrow::datatypes::DataType;
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use tablegate_core::reading::Certainty;
use tablegate_core::verdict::NULL;
use tablegate_core::{Error, Literal, Number, Result};

use super::Family;
use crate::bits::{self, filled, pack, pack_text};
use crate::builder::{builder, settings};
use crate::classifier::invalid;
use crate::kernel::Kernel;
use crate::kind::{self, Kind};
use crate::moment::{Moment, time_of_day};
use crate::native::{self, Native, with_native};
use crate::numeral::{self, Numeral};
use crate::text::Needs;
use crate::verdicts::WRONG;
use crate::{Columns, Registry, Verdicts};

builder! {
    /// Passes numbers, dates, times or text within a range.
    IsBetween { key: "is_between", settings: Range }
}
builder! {
    /// Fails numbers, dates, times or text within a range.
    IsNotBetween { key: "is_not_between", settings: Range, negated: true }
}

macro_rules! constructors {
    ($($name:ident),*) => {$(
        impl $name {
            /// Judges these columns by a range such as `0..=100`, `0.0..1.0` or `"2025-01-01"..`.
            pub fn new<T: Into<Literal> + Clone>(
                columns: impl Into<Columns>,
                range: impl RangeBounds<T>,
            ) -> Self {
                Self::of(columns, Range::new(range))
            }

            /// Chooses which bounds belong to the range, whatever the Rust range said.
            pub fn closed_on(mut self, closed_on: ClosedOn) -> Self {
                self.rule.closed_on = closed_on;
                self
            }
        }
    )*};
}
constructors!(IsBetween, IsNotBetween);

/// Which bounds belong to a range.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum ClosedOn {
    /// `min <= value <= max`
    #[default]
    Both,
    /// `min <= value < max`
    Lower,
    /// `min < value <= max`
    Upper,
    /// `min < value < max`
    None,
}

impl ClosedOn {
    fn lower(self) -> bool {
        matches!(self, Self::Both | Self::Lower)
    }

    fn upper(self) -> bool {
        matches!(self, Self::Both | Self::Upper)
    }

    /// Whether a value is inside, given how it compares with each bound that there is.
    fn admits(self, to_min: Option<Ordering>, to_max: Option<Ordering>) -> bool {
        to_min.is_none_or(|order| order.is_gt() || (order.is_eq() && self.lower()))
            && to_max.is_none_or(|order| order.is_lt() || (order.is_eq() && self.upper()))
    }
}

settings! {
    Range {
        /// The lower bound. Leave it out for none.
        min_val: Option<Literal>,
        /// The upper bound. Leave it out for none.
        max_val: Option<Literal>,
        /// Which bounds belong to the range.
        #[serde(default)]
        closed_on: ClosedOn,
    }
}

impl Range {
    fn new<T: Into<Literal> + Clone>(range: impl RangeBounds<T>) -> Self {
        let split = |bound: Bound<&T>| match bound.cloned().map(Into::into) {
            Bound::Unbounded | Bound::Included(Literal::Null) | Bound::Excluded(Literal::Null) => {
                (None, true)
            }
            Bound::Included(literal) => (Some(literal), true),
            Bound::Excluded(literal) => (Some(literal), false),
        };
        let ((min, lower), (max, upper)) = (split(range.start_bound()), split(range.end_bound()));
        let closed_on = match (lower, upper) {
            (true, true) => ClosedOn::Both,
            (true, false) => ClosedOn::Lower,
            (false, true) => ClosedOn::Upper,
            (false, false) => ClosedOn::None,
        };
        Self { min_val: min, max_val: max, closed_on }
    }

    fn bounds(&self) -> impl Iterator<Item = &Literal> + Clone {
        self.min_val.iter().chain(&self.max_val)
    }

    /// A number makes it a range of numbers, if the other bound at least spells one.
    fn kind(&self) -> Kind {
        let numbers = self.bounds().any(|bound| matches!(bound, Literal::Number(_)))
            && self.bounds().all(|bound| kind::number(bound).is_some());
        if numbers { Kind::Number } else { Kind::shared_by(self.bounds()) }
    }

    /// Whether the bounds are in the wrong order for every type that could take them.
    fn is_reversed(&self, min: &Literal, max: &Literal) -> bool {
        let as_numbers = kind::number(min).zip(kind::number(max)).map(|(a, b)| is_above(&a, &b));
        let (min, max) = (min.to_string(), max.to_string());
        match self.kind() {
            Kind::Number => as_numbers == Some(true),
            Kind::TimeOfDay => time_of_day(&min) > time_of_day(&max),
            Kind::Moment => Moment::parse(&min).zip(Moment::parse(&max)).is_some_and(|(a, b)| {
                a.has_zone() == b.has_zone() && a.instant(None) > b.instant(None)
            }),
            _ if self.bounds().any(|bound| matches!(bound, Literal::Number(_))) => false,
            _ => min > max && as_numbers != Some(false),
        }
    }

    fn reversed(&self) -> Error {
        let [min, max] = self.spelled().map(Option::unwrap_or_default);
        invalid("min_val", format_args!("({min}) is above `max_val` ({max})"))
            .with_help("swap them")
    }

    fn spelled(&self) -> [Option<String>; 2] {
        [&self.min_val, &self.max_val].map(|bound| bound.as_ref().map(Literal::to_string))
    }

    /// Both bounds as `read` gives them, or the literal that it refuses.
    fn read(
        &self,
        read: impl Fn(&Literal) -> Option<Number>,
    ) -> Result<[Option<Number>; 2], &Literal> {
        let [min, max] = [&self.min_val, &self.max_val].map(|bound| {
            let number = |literal| read(literal).filter(|n| *n != Number::Nan).ok_or(literal);
            bound.as_ref().map(number).transpose()
        });
        Ok([min?, max?])
    }

    fn text_kernel(&self) -> Result<Kernel> {
        let closed_on = self.closed_on;
        if let (Kind::Number, Ok(bounds)) = (self.kind(), self.read(kind::number)) {
            let [min, max] = bounds.map(|bound| bound.as_ref().map(Numeral::new));
            return Ok(Kernel::new(move |array| {
                numeral::judge(array, &|cell| {
                    let order = |bound| cell.compare(bound);
                    closed_on.admits(min.as_ref().map(order), max.as_ref().map(order))
                })
            }));
        }
        let [min, max] = self.spelled();
        // No file gives times of day a type, and as text `9:30` is after `17:00`.
        if self.kind() == Kind::TimeOfDay {
            let [min, max] = [min, max].map(|bound| time_of_day(&bound?));
            return Ok(Kernel::new(move |array| {
                let mut is_wrong = Vec::with_capacity(array.len());
                let pass = pack_text(array, |cell| {
                    let time = time_of_day(cell);
                    is_wrong.push(time.is_none());
                    time.is_some_and(|time| {
                        let order = |bound| time.cmp(bound);
                        closed_on.admits(min.as_ref().map(order), max.as_ref().map(order))
                    })
                });
                let wrong = pack(&is_wrong, |flag| flag);
                Verdicts::passing(pass).mark(WRONG, Some(wrong)).mark(NULL, bits::nulls(array))
            }));
        }
        if max.is_some() && min > max {
            return Err(self.reversed().context("as text"));
        }
        // One bad cell makes a column of dates text, and as text `unknown` is after every date.
        let of_dates = self.kind() == Kind::Moment;
        Ok(Kernel::new(move |array| {
            let pass = pack_text(array, |cell| {
                let order = |bound| cell.cmp(bound);
                closed_on.admits(min.as_deref().map(order), max.as_deref().map(order))
            });
            let no_date =
                |cell: &str| cell.get(..10).is_none_or(|day| day.parse::<NaiveDate>().is_err());
            let wrong = of_dates.then(|| pack_text(array, no_date));
            Verdicts::passing(pass).mark(WRONG, wrong).mark(NULL, bits::nulls(array))
        }))
    }
}

impl Family for Range {
    fn validate(&self) -> Result<()> {
        let numbers = self.kind() == Kind::Number;
        let bounds = [("min_val", &self.min_val), ("max_val", &self.max_val)];
        Error::all(bounds.into_iter().filter_map(|(key, bound)| match bound.as_ref()? {
            Literal::Bool(_) => Some(invalid(key, "must be a number, a date, a time or text")),
            bound if numbers && kind::number(bound) == Some(Number::Nan) => {
                Some(invalid(key, "is NaN, which is neither above nor below any number"))
            }
            _ => None,
        }))?;
        match (&self.min_val, &self.max_val) {
            (None, None) => Err(Error::project("it needs `min_val`, `max_val` or both")),
            (Some(min), Some(max)) if self.is_reversed(min, max) => Err(self.reversed()),
            _ => Ok(()),
        }
    }

    fn describe(&self) -> String {
        let [min, max] = self.spelled().map(Option::unwrap_or_default);
        let lower = if self.min_val.is_some() && !self.closed_on.lower() { "<" } else { "" };
        let upper = if self.max_val.is_some() && !self.closed_on.upper() { "<" } else { "" };
        format!("{min}{lower}..{upper}{max}")
    }

    fn fits(&self, kind: Kind) -> bool {
        kind == self.kind()
    }

    fn needs(&self, kind: Kind, certainty: Certainty) -> Option<Needs> {
        let spells_numbers = || self.bounds().all(|bound| kind::number(bound).is_some());
        match (kind, self.kind()) {
            (Kind::Number, Kind::Number) => Some(Needs::Digits),
            (Kind::Moment, Kind::Moment) => Some(Needs::Values),
            // Bounds in quotes would be numbers too, if the column had its type.
            (Kind::Number, _) if certainty == Certainty::Values && spells_numbers() => {
                Some(Needs::Values)
            }
            _ => None,
        }
    }

    fn kernel(&self, data_type: &DataType, registry: &Registry) -> Result<Option<Kernel>> {
        match Kind::of(data_type) {
            Kind::Null => Ok(Some(Kernel::all_null())),
            Kind::Boolean | Kind::Other => Ok(None),
            Kind::Text => self.text_kernel().map(Some),
            Kind::Number | Kind::Moment | Kind::TimeOfDay => {
                match self.read(|literal| kind::stored(literal, data_type, registry)) {
                    Err(literal) => Ok(Some(Kernel::cannot_take(literal, data_type))),
                    Ok([Some(min), Some(max)]) if is_above(&min, &max) => Err(self.reversed()),
                    Ok([min, max]) => Ok(with_native!(
                        data_type,
                        between(min.as_ref(), max.as_ref(), self.closed_on)
                    )),
                }
            }
        }
    }

    fn takes(&self) -> &'static str {
        "numbers, dates, times or text"
    }
}

fn is_above(a: &Number, b: &Number) -> bool {
    a.compare(b) == Some(Ordering::Greater)
}

/// Passes the values within bounds that are given in the column's own units.
pub(super) fn between<T: Native>(
    min: Option<&Number>,
    max: Option<&Number>,
    closed_on: ClosedOn,
) -> Kernel {
    let least = min.map_or(Some(T::LEAST), |min| T::above(min, closed_on.lower()));
    let greatest = max.map_or(Some(T::GREATEST), |max| T::below(max, closed_on.upper()));
    let ends = least.zip(greatest);
    Kernel::new(move |array| {
        native::judge(array, |values: &[T]| match ends {
            Some((least, greatest)) => pack(values, |value| (least <= value) & (value <= greatest)),
            None => filled(false, values.len()),
        })
    })
}
