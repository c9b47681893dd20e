use std::fmt;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeZone};
use serde::de::{self, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Number;

/// A bound or a member of a set, as a rule states it. It takes a type when it meets a column.
///
/// Dates and times are ISO text. Serialised, a number that neither an `i64` nor an `f64` holds
/// exactly is `{"number": "<digits>"}`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Literal {
    /// No value.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// An exact number.
    Number(Number),
    /// Text, which may spell a date or a time.
    Text(String),
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Number(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
        }
    }
}

macro_rules! conversions {
    ($($($from:ty),* => |$value:ident| $literal:expr;)*) => {$($(
        impl From<$from> for Literal {
            fn from($value: $from) -> Self {
                $literal
            }
        }
    )*)*};
}
conversions! {
    i8, i16, i32, i64, i128, u8, u16, u32, u64, u128, f32, f64 => |value| Self::Number(value.into());
    Number => |value| Self::Number(value);
    bool => |value| Self::Bool(value);
    &str, String, NaiveDate, NaiveTime, NaiveDateTime => |value| Self::Text(value.to_string());
}

impl<Tz: TimeZone> From<DateTime<Tz>> for Literal {
    fn from(value: DateTime<Tz>) -> Self {
        Self::Text(value.to_rfc3339())
    }
}

impl<T: Into<Self>> From<Option<T>> for Literal {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

const EXACT_KEY: &str = "number";

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (text, float) = (self.to_string(), self.to_f64());
        if let Ok(integer) = text.parse() {
            serializer.serialize_i64(integer)
        } else if float.is_finite() && Self::from(float) == *self {
            serializer.serialize_f64(float)
        } else {
            let mut map = serializer.serialize_map(Some(1))?;
            map.serialize_entry(EXACT_KEY, &text)?;
            map.end()
        }
    }
}

impl Serialize for Literal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(value) => value.serialize(serializer),
            Self::Number(value) => value.serialize(serializer),
            Self::Text(value) => value.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Literal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LiteralVisitor)
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Literal::deserialize(deserializer)? {
            Literal::Number(number) => Ok(number),
            other => other.to_string().parse().map_err(de::Error::custom),
        }
    }
}

#[cfg(feature = "schemars")]
mod schema {
    use std::borrow::Cow;

    use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

    use super::{EXACT_KEY, Literal, Number};

    impl JsonSchema for Literal {
        fn schema_name() -> Cow<'static, str> {
            "Literal".into()
        }

        fn json_schema(generator: &mut SchemaGenerator) -> Schema {
            let number = generator.subschema_for::<Number>();
            json_schema!({"anyOf": [{"type": ["string", "boolean", "null"]}, number]})
        }
    }

    impl JsonSchema for Number {
        fn schema_name() -> Cow<'static, str> {
            "Number".into()
        }

        fn json_schema(_: &mut SchemaGenerator) -> Schema {
            let spelled = r"^[+-]?([0-9.][0-9.eE+-]*|[nN][aA][nN]|[iI][nN][fF][a-zA-Z]*)$";
            let digits = json_schema!({"type": ["number", "string"], "pattern": spelled});
            json_schema!({"anyOf": [digits, {
                "type": "object",
                "properties": {EXACT_KEY: digits},
                "required": [EXACT_KEY],
                "additionalProperties": false,
            }]})
        }
    }
}

struct LiteralVisitor;

macro_rules! visits {
    ($($visit:ident($from:ty)),*) => {$(
        fn $visit<E>(self, value: $from) -> Result<Literal, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for LiteralVisitor {
    type Value = Literal;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, a text, a date, true, false or null")
    }

    visits!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<Literal, E> {
        Ok(Literal::Null)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Literal, A::Error> {
        match map.next_entry::<String, String>()? {
            Some((key, digits)) if key == EXACT_KEY => {
                digits.parse().map(Literal::Number).map_err(de::Error::custom)
            }
            _ => Err(de::Error::invalid_type(de::Unexpected::Map, &self)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_literal_survives_json() {
        let long = "0.12345678901234567890123".parse::<Number>().unwrap();
        let literals: Vec<Literal> =
            vec![Literal::Null, true.into(), 7.into(), 0.1.into(), "7".into(), long.into()];
        let json = serde_json::to_string(&literals).unwrap();
        assert_eq!(json, r#"[null,true,7,0.1,"7",{"number":"0.12345678901234567890123"}]"#);
        assert_eq!(serde_json::from_str::<Vec<Literal>>(&json).unwrap(), literals);
    }
}
