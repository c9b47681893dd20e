//! Whether a value is one of a list.

use arrow::array::{Array, AsArray, StringViewArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;
use foldhash::HashSet;
use tablegate_core::reading::Certainty;
use tablegate_core::{Literal, Number, Result};

use super::Family;
use crate::bits::{filled, pack, pack_text};
use crate::builder::{builder, settings};
use crate::classifier::invalid;
use crate::kernel::Kernel;
use crate::kind::{self, Kind};
use crate::native::{self, Native, with_native};
use crate::numeral::{self, Numeral};
use crate::text::Needs;
use crate::{Columns, Registry, Verdicts};

/// Up to this many members, comparing with each is faster than hashing.
const FEW: usize = 6;

builder! {
    /// Passes the listed numbers, dates, times, text or booleans. Null and NaN may be listed.
    IsIn { key: "is_in", settings: Set }
}
builder! {
    /// Fails the listed numbers, dates, times, text or booleans. Null and NaN may be listed.
    IsNotIn { key: "is_not_in", settings: Set, negated: true }
}

macro_rules! constructors {
    ($($name:ident),*) => {$(
        impl $name {
            /// Judges these columns by these values.
            pub fn new(
                columns: impl Into<Columns>,
                values: impl IntoIterator<Item: Into<Literal>>,
            ) -> Self {
                Self::of(columns, Set { values: values.into_iter().map(Into::into).collect() })
            }
        }
    )*};
}
constructors!(IsIn, IsNotIn);

settings! {
    Set {
        /// The members of the set.
        values: Vec<Literal>,
    }
}

impl Set {
    fn kind(&self) -> Kind {
        Kind::shared_by(self.values.iter())
    }

    fn members(&self) -> impl Iterator<Item = &Literal> {
        self.values.iter().filter(|literal| **literal != Literal::Null)
    }

    /// The members as `read` gives them, or the first that it refuses.
    fn read<T>(&self, read: impl Fn(&Literal) -> Option<T>) -> Result<Vec<T>, &Literal> {
        self.members().map(|literal| read(literal).ok_or(literal)).collect()
    }

    /// The kernel with no regard to a listed null, or the member that the type cannot take.
    fn test(&self, data_type: &DataType, registry: &Registry) -> Result<Option<Kernel>, &Literal> {
        let mut numbers = match Kind::of(data_type) {
            Kind::Other => return Ok(None),
            Kind::Null => return Ok(Some(Kernel::all_null())),
            Kind::Boolean => return Ok(Some(booleans(&self.read(boolean)?))),
            Kind::Text if self.kind() == Kind::Number => self.read(kind::number)?,
            Kind::Text => return Ok(Some(texts(self.members().map(Literal::to_string).collect()))),
            Kind::Number | Kind::Moment | Kind::TimeOfDay => {
                self.read(|literal| kind::stored(literal, data_type, registry))?
            }
        };
        let lists_nan = numbers.contains(&Number::Nan);
        numbers.retain(|number| *number != Number::Nan);
        let kernel =
            with_native!(data_type, natives(&numbers)).unwrap_or_else(|| numerals(&numbers));
        Ok(Some(if lists_nan { kernel.deciding_nans(true) } else { kernel }))
    }
}

impl Family for Set {
    fn validate(&self) -> Result<()> {
        if self.values.is_empty() { Err(invalid("values", "is empty")) } else { Ok(()) }
    }

    fn fits(&self, kind: Kind) -> bool {
        kind != Kind::Null && [kind, Kind::Null].contains(&self.kind())
    }

    fn needs(&self, kind: Kind, _: Certainty) -> Option<Needs> {
        let needs = if kind == Kind::Number { Needs::Digits } else { Needs::Values };
        (kind == self.kind()).then_some(needs)
    }

    fn kernel(&self, data_type: &DataType, registry: &Registry) -> Result<Option<Kernel>> {
        Ok(match self.test(data_type, registry) {
            Err(literal) => Some(Kernel::cannot_take(literal, data_type)),
            Ok(Some(kernel)) if self.values.contains(&Literal::Null) => {
                Some(kernel.deciding_nulls(true))
            }
            Ok(kernel) => kernel,
        })
    }

    fn takes(&self) -> &'static str {
        "numbers, dates, times, text or booleans"
    }
}

fn boolean(literal: &Literal) -> Option<bool> {
    literal.to_string().trim().to_ascii_lowercase().parse().ok()
}

fn booleans(members: &[bool]) -> Kernel {
    let listed = (members.contains(&true), members.contains(&false));
    Kernel::new(move |array| {
        let pass = match listed {
            (true, false) => array.as_boolean().values().clone(),
            (false, true) => !array.as_boolean().values(),
            (both, _) => filled(both, array.len()),
        };
        Verdicts::of(array, pass)
    })
}

fn natives<T: Native>(numbers: &[Number]) -> Kernel {
    let members: Vec<T> = numbers.iter().filter_map(T::exactly).collect();
    let hashed: HashSet<T::Key> = members.iter().map(|member| member.key()).collect();
    Kernel::new(move |array| {
        native::judge(array, |values: &[T]| match members.len() {
            ..=FEW => equal_to_any(values, &members),
            _ => pack(values, |value| hashed.contains(&value.key())),
        })
    })
}

/// A pass for each member vectorises, which a loop over the members for each value would not.
fn equal_to_any<T: Copy + PartialEq>(values: &[T], members: &[T]) -> BooleanBuffer {
    let matches = members.iter().map(|&member| pack(values, |value| value == member));
    matches.reduce(|a, b| &a | &b).unwrap_or_else(|| filled(false, values.len()))
}

fn numerals(numbers: &[Number]) -> Kernel {
    let mut members: Vec<_> = numbers.iter().map(Numeral::new).collect();
    members.sort_by(Numeral::compare);
    Kernel::new(move |array| {
        numeral::judge(array, &|cell| {
            members.binary_search_by(|member| cell.compare(member).reverse()).is_ok()
        })
    })
}

fn texts(members: Vec<String>) -> Kernel {
    if members.len() > FEW {
        let hashed = HashSet::from_iter(members);
        return Kernel::new(move |array| {
            Verdicts::of(array, pack_text(array, |cell| hashed.contains(cell)))
        });
    }
    // A view holds short text whole, so equal views are equal text.
    let views = StringViewArray::from_iter_values(&members);
    let all_short = views.data_buffers().is_empty();
    Kernel::new(move |array: &dyn Array| {
        let pass = match array.as_string_view_opt() {
            Some(cells) if all_short => equal_to_any(cells.views(), views.views()),
            _ => pack_text(array, |cell| members.iter().any(|member| member == cell)),
        };
        Verdicts::of(array, pass)
    })
}
