//! What becomes of a record or a file that cannot be read.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tablegate_core::Threshold;

/// What becomes of a file that cannot be read.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum OnBadFile {
    /// The run fails.
    #[default]
    Fail,
    /// It is listed in this table, and the run goes on.
    ToTable(String),
}

impl OnBadFile {
    pub(crate) fn table(&self) -> Option<&str> {
        match self {
            Self::Fail => None,
            Self::ToTable(table) => Some(table),
        }
    }
}

/// What becomes of a record that cannot be read. It is written as `fail`, or as a map of these keys.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct OnBadRecord {
    pub(crate) to_table: Option<String>,
    pub(crate) threshold: Option<Threshold>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct BadRecordKeys {
    /// The record is listed in this table, and the run goes on.
    to_table: Option<String>,
    /// The run fails once the records that cannot be read reach this.
    #[serde(skip_serializing_if = "Option::is_none")]
    threshold: Option<Threshold>,
    /// `{fail: {}}` is the long way to write `fail`.
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "schemars", schemars(skip))]
    #[expect(dead_code, reason = "it is accepted and means the default")]
    fail: Option<IgnoredAny>,
}

impl Serialize for OnBadRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { to_table, threshold } = self.clone();
        BadRecordKeys { to_table, threshold, fail: None }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for OnBadRecord {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct FailOrMap;

        impl<'de> de::Visitor<'de> for FailOrMap {
            type Value = OnBadRecord;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("`fail`, or a map with `to_table`")
            }

            fn visit_str<E: de::Error>(self, word: &str) -> Result<OnBadRecord, E> {
                match word {
                    "fail" => Ok(OnBadRecord::default()),
                    _ => Err(E::invalid_value(de::Unexpected::Str(word), &self)),
                }
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<OnBadRecord, A::Error> {
                let BadRecordKeys { to_table, threshold, .. } =
                    Deserialize::deserialize(MapAccessDeserializer::new(map))?;
                Ok(OnBadRecord { to_table, threshold })
            }
        }

        deserializer.deserialize_any(FailOrMap)
    }
}

#[cfg(feature = "schemars")]
impl schemars::JsonSchema for OnBadRecord {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "OnBadRecord".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let keys = generator.subschema_for::<BadRecordKeys>();
        schemars::json_schema!({"anyOf": [{"const": "fail"}, keys]})
    }
}
