use std::fmt;
use std::str::FromStr;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use tablegate_core::{Error, Result, names};

/// A BigQuery type without its parameters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Null,
    Bool,
    // Within the numbers and within the dates, a kind widens to those that follow it.
    Int,
    Numeric,
    Float,
    Date,
    Datetime,
    Timestamp,
    Time,
    Text,
    Bytes,
    Interval,
    Range,
    Array,
    Struct,
    Other,
}

/// The canonical names of each kind. The first is the one that messages use.
const NAMES: &[(Kind, &[&str])] = &[
    (Kind::Bool, &["BOOL"]),
    (Kind::Int, &["INT64", "INT32"]),
    (Kind::Numeric, &["NUMERIC", "BIGNUMERIC"]),
    (Kind::Float, &["FLOAT64", "FLOAT32"]),
    (Kind::Date, &["DATE"]),
    (Kind::Datetime, &["DATETIME"]),
    (Kind::Timestamp, &["TIMESTAMP"]),
    (Kind::Time, &["TIME"]),
    (Kind::Text, &["STRING"]),
    (Kind::Bytes, &["BYTES"]),
    (Kind::Interval, &["INTERVAL"]),
    (Kind::Range, &["RANGE"]),
    (Kind::Array, &["ARRAY"]),
    (Kind::Struct, &["STRUCT", "RECORD"]),
];

/// The type of the values, whatever their encoding.
pub(crate) fn unpacked(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => unpacked(values),
        DataType::RunEndEncoded(_, values) => unpacked(values.data_type()),
        plain => plain,
    }
}

fn element(data_type: &DataType) -> Option<&DataType> {
    use DataType::{FixedSizeList, LargeList, LargeListView, List, ListView};
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            Some(item.data_type())
        }
        FixedSizeList(item, _) => Some(item.data_type()),
        _ => None,
    }
}

impl Kind {
    pub(crate) fn of(data_type: &DataType) -> Self {
        match unpacked(data_type) {
            DataType::Null => Self::Null,
            DataType::Boolean => Self::Bool,
            DataType::Date32 | DataType::Date64 => Self::Date,
            DataType::Time32(_) | DataType::Time64(_) => Self::Time,
            DataType::Timestamp(_, None) => Self::Datetime,
            DataType::Timestamp(_, Some(_)) => Self::Timestamp,
            DataType::Interval(_) | DataType::Duration(_) => Self::Interval,
            DataType::Struct(_) => Self::Struct,
            other if other.is_integer() => Self::Int,
            other if other.is_floating() => Self::Float,
            other if other.is_decimal() => Self::Numeric,
            other if other.is_string() => Self::Text,
            other if other.is_binary() => Self::Bytes,
            other if element(other).is_some() => Self::Array,
            _ => Self::Other,
        }
    }

    /// The one Arrow type in which expressions compute values of this kind.
    pub(crate) fn arrow(self) -> DataType {
        match self {
            Self::Bool => DataType::Boolean,
            Self::Int => DataType::Int64,
            Self::Numeric => DataType::Decimal256(76, 38),
            Self::Float => DataType::Float64,
            Self::Date => DataType::Date32,
            Self::Datetime => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Self::Time => DataType::Time64(TimeUnit::Microsecond),
            Self::Text => DataType::Utf8View,
            Self::Bytes => DataType::BinaryView,
            _ => DataType::Null,
        }
    }

    pub(crate) fn is_scalar(self) -> bool {
        self <= Self::Bytes
    }

    pub(crate) fn is_number(self) -> bool {
        (Self::Int..=Self::Float).contains(&self)
    }

    pub(crate) fn has_date(self) -> bool {
        (Self::Date..=Self::Timestamp).contains(&self)
    }

    /// The kind in which values of both kinds can be compared.
    pub(crate) fn common(self, other: Self) -> Option<Self> {
        let (low, high) = (self.min(other), self.max(other));
        let related = low == high
            || low == Self::Null
            || (low.is_number() && high.is_number())
            || (low.has_date() && high.has_date());
        related.then_some(high)
    }

    /// Whether BigQuery has such a cast at all.
    pub(crate) fn casts_to(self, to: Self) -> bool {
        match (self, to) {
            _ if !self.is_scalar() || !to.is_scalar() => false,
            (Self::Text, _) | (_, Self::Text) => true,
            (Self::Bool, Self::Int) | (Self::Int, Self::Bool) => true,
            (Self::Datetime | Self::Timestamp, Self::Time) => true,
            _ => self.common(to).is_some(),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match NAMES.iter().find(|(kind, _)| kind == self) {
            Some((_, names)) => names[0],
            None if *self == Self::Null => "NULL",
            None => "a nested type",
        })
    }
}

/// What a type's parameters allow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Limit {
    None,
    Length(usize),
    Digits { precision: u32, scale: u32 },
}

/// A BigQuery type as it is written, such as `NUMERIC(5, 2)` or `ARRAY<DATE>`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Type {
    pub(crate) kind: Kind,
    pub(crate) limit: Limit,
    /// `BIGNUMERIC` rather than `NUMERIC`.
    pub(crate) big: bool,
    /// What stands between angle brackets.
    pub(crate) parts: Vec<Type>,
}

impl From<Kind> for Type {
    fn from(kind: Kind) -> Self {
        Self { kind, limit: Limit::None, big: false, parts: Vec::new() }
    }
}

impl Type {
    /// The most digits that the type has before and after the point.
    pub(crate) fn digits(&self) -> (u32, u32) {
        match self.limit {
            Limit::Digits { precision, scale } => (precision - scale, scale),
            _ if self.big => (39, 38),
            _ => (29, 9),
        }
    }

    /// Whether BigQuery takes these parameters. A column of a file may have wider ones.
    pub(crate) fn is_within_bigquery(&self) -> bool {
        let (whole, scale) = self.digits();
        let most = if self.big { (38, 38) } else { (29, 9) };
        !matches!(self.limit, Limit::Digits { .. }) || (whole <= most.0 && scale <= most.1)
    }

    /// Whether a column of this Arrow type is of this type.
    pub(crate) fn describes(&self, data_type: &DataType) -> bool {
        use DataType::{Decimal32, Decimal64, Decimal128, Decimal256, Struct};
        let (data_type, kind) = (unpacked(data_type), Kind::of(data_type));
        if kind != self.kind && (self.kind, kind) != (Kind::Timestamp, Kind::Datetime) {
            return false;
        }
        match (data_type, self.limit, &self.parts[..]) {
            (
                Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s) | Decimal256(p, s),
                Limit::Digits { precision, scale },
                _,
            ) => (u32::from(*p), i64::from(*s)) == (precision, scale.into()),
            (_, _, []) => true,
            (Struct(fields), _, parts) => {
                parts.len() == fields.len()
                    && parts
                        .iter()
                        .zip(fields)
                        .all(|(part, field)| part.describes(field.data_type()))
            }
            (_, _, [part, ..]) => element(data_type).is_some_and(|item| part.describes(item)),
        }
    }
}

impl FromStr for Type {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        let text = written.trim().to_uppercase();
        let (name, rest) = text.split_at(text.find(['(', '<']).unwrap_or(text.len()));
        let name = names::canonical_type(name.trim()).unwrap_or(name.trim());
        let Some(&(kind, _)) = NAMES.iter().find(|(_, names)| names.contains(&name)) else {
            let error = if matches!(name, "JSON" | "GEOGRAPHY") {
                Error::project(format!("no column can be cast to {name}"))
                    .with_help("BigQuery makes such values only with functions; check for STRING")
            } else {
                let names = NAMES.iter().flat_map(|(_, names)| names.iter().copied());
                let names = names.chain(names::type_names());
                Error::project(format!("`{written}` is not a type")).with_nearest(name, names)
            };
            return Err(error.about(written));
        };
        let plain = Self { big: name == "BIGNUMERIC", ..kind.into() };
        plain.with_parameters(rest).ok_or_else(|| {
            Error::project(format!("`{written}` has parameters that {name} does not take"))
                .about(written)
        })
    }
}

impl Type {
    fn with_parameters(mut self, text: &str) -> Option<Self> {
        let between = |open, close| text.strip_prefix(open)?.strip_suffix(close);
        if let Some(inner) = between('(', ')') {
            let numbers: Option<Vec<u32>> =
                inner.split(',').map(|n| n.trim().parse().ok()).collect();
            self.limit = match (self.kind, &numbers?[..]) {
                (Kind::Text | Kind::Bytes, &[length @ 1..=u32::MAX]) => {
                    Limit::Length(length as usize)
                }
                (Kind::Numeric, &[precision @ 1..=76]) => Limit::Digits { precision, scale: 0 },
                (Kind::Numeric, &[precision @ 1..=76, scale]) if scale <= precision => {
                    Limit::Digits { precision, scale }
                }
                _ => return None,
            };
        } else if let Some(inner) = between('<', '>') {
            let mut depth = 0;
            let parts = inner.split(|letter| {
                depth += i32::from("(<".contains(letter)) - i32::from(")>".contains(letter));
                letter == ',' && depth == 0
            });
            // A struct's field may have a name before its type.
            let parse = |part: &str| {
                part.parse().ok().or_else(|| part.trim().split_once(' ')?.1.parse().ok())
            };
            self.parts = parts.map(parse).collect::<Option<_>>()?;
            match (self.kind, &self.parts[..]) {
                (Kind::Struct, _) | (Kind::Array, [_]) => {}
                (Kind::Range, [part]) if part.kind.has_date() => {}
                _ => return None,
            }
        } else if !text.is_empty() {
            return None;
        }
        Some(self)
    }
}
