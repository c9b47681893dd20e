//! A classifier as a project file writes it: its name, then a map of settings or a list of columns.
//!
//! A rule's own settings and the shared ones are in one map. `#[serde(flatten)]` would buffer it,
//! and so lose each error's place and each scalar's spelling.

#[cfg(feature = "schemars")]
mod schema;

use std::fmt;

use serde::de::{self, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tablegate_core::Literal;

use crate::classifier::Shared;
use crate::family::Rule;
use crate::family::custom::Call;
use crate::family::length::Length;
use crate::family::pattern::Pattern;
use crate::family::range::Range;
use crate::family::relational::{Relational, Test};
use crate::family::set::Set;
use crate::{Classifier, ClosedOn, Columns, Scale};

/// The keys of a rule's map.
fn keys(rule: &str) -> &'static [&'static str] {
    macro_rules! before_shared {
        ($($own:literal),*) => {
            &[$($own,)* "on_missing_column", "on_wrong_type", "on_wrong_value", "tags", "prefix"]
        };
    }
    macro_rules! shared_and {
        ($($own:literal),*) => { before_shared!("column_names" $(, $own)*) };
    }
    match rule {
        "is_between" | "is_not_between" => shared_and!("min_val", "max_val", "closed_on"),
        "is_in" | "is_not_in" => shared_and!("values"),
        "matches" | "does_not_match" => shared_and!("pattern"),
        "has_length" => shared_and!("min_len", "max_len"),
        "scale_categorizer" => shared_and!("scale"),
        "satisfies" => before_shared!("name", "condition"),
        "is_unique" => shared_and!("name"),
        "references" => before_shared!("column", "target_table", "target_column", "name"),
        "custom" => shared_and!("name", "settings"),
        _ => shared_and!(),
    }
}

/// The settings that are some rule's own. Their doc comments are what an editor shows.
#[derive(Default)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
struct Own {
    /// The lower bound. Leave it out for none.
    min_val: Option<Literal>,
    /// The upper bound. Leave it out for none.
    max_val: Option<Literal>,
    /// Which bounds belong to the range.
    #[cfg_attr(feature = "schemars", schemars(default))]
    closed_on: ClosedOn,
    /// The members of the set.
    #[cfg_attr(feature = "schemars", schemars(required))]
    values: Option<Vec<Literal>>,
    /// A regular expression, searched for anywhere in the value: anchor it with `^` and `$`.
    #[cfg_attr(feature = "schemars", schemars(required))]
    pattern: Option<String>,
    /// The fewest Unicode code points.
    min_len: Option<usize>,
    /// The most Unicode code points.
    max_len: Option<usize>,
    /// How the numbers are cut into bins.
    #[cfg_attr(feature = "schemars", schemars(with = "Scale"))]
    scale: Option<Box<Scale>>,
    /// The verdict's name; for `custom`, the name under which the classifier is registered.
    #[cfg_attr(feature = "schemars", schemars(required))]
    name: Option<String>,
    /// Anything, for the registered classifier to read.
    #[cfg_attr(feature = "schemars", schemars(default))]
    settings: serde_json::Value,
    /// One SQL expression over the row's columns, such as `shipped >= ordered`.
    #[cfg_attr(feature = "schemars", schemars(required))]
    condition: Option<String>,
    /// A column, or a list of them for a compound key.
    #[cfg_attr(feature = "schemars", schemars(required))]
    column: Option<Vec<String>>,
    /// The table that must hold each key.
    #[cfg_attr(feature = "schemars", schemars(required))]
    target_table: Option<String>,
    /// Its key, with as many parts as `column`.
    #[cfg_attr(feature = "schemars", schemars(required))]
    target_column: Option<Vec<String>>,
}

impl Own {
    fn into_rule<E: de::Error>(self, rule: &str) -> Result<Rule, E> {
        let range = Range { min: self.min_val, max: self.max_val, closed_on: self.closed_on };
        let set = || self.values.map(Set).ok_or_else(|| E::missing_field("values"));
        let pattern = || self.pattern.map(Pattern).ok_or_else(|| E::missing_field("pattern"));
        Ok(match rule {
            "is_between" => Rule::IsBetween(range),
            "is_not_between" => Rule::IsNotBetween(range),
            "is_in" => Rule::IsIn(set()?),
            "is_not_in" => Rule::IsNotIn(set()?),
            "matches" => Rule::Matches(pattern()?),
            "does_not_match" => Rule::DoesNotMatch(pattern()?),
            "has_length" => Rule::HasLength(Length { min: self.min_len, max: self.max_len }),
            "scale_categorizer" => {
                Rule::ScaleCategorizer(self.scale.ok_or_else(|| E::missing_field("scale"))?)
            }
            "satisfies" => Rule::Satisfies(Relational {
                test: Test::Condition(self.condition.ok_or_else(|| E::missing_field("condition"))?),
                name: Some(self.name.ok_or_else(|| E::missing_field("name"))?),
            }),
            "is_unique" => Rule::IsUnique(Relational { name: self.name, test: Test::Unique }),
            "references" => {
                self.column.ok_or_else(|| E::missing_field("column"))?;
                let test = Test::Reference {
                    table: self.target_table.ok_or_else(|| E::missing_field("target_table"))?,
                    columns: self.target_column.ok_or_else(|| E::missing_field("target_column"))?,
                };
                Rule::References(Relational { name: self.name, test })
            }
            "custom" => {
                let name = self.name.ok_or_else(|| E::missing_field("name"))?;
                Rule::Custom(Call { name, settings: self.settings })
            }
            _ => {
                let found = Rule::WITHOUT_SETTINGS.into_iter().find(|known| known.key() == rule);
                found.ok_or_else(|| E::unknown_variant(rule, Rule::KEYS))?
            }
        })
    }
}

impl Rule {
    const WITHOUT_SETTINGS: [Self; 14] = [
        Self::IsNull,
        Self::IsNotNull,
        Self::IsNullOrNan,
        Self::IsNotNullNorNan,
        Self::IsNan,
        Self::IsNotNan,
        Self::IsPositive,
        Self::IsNegative,
        Self::IsZero,
        Self::IsNotZero,
        Self::IsPositiveOrZero,
        Self::IsNegativeOrZero,
        Self::IsTrue,
        Self::IsFalse,
    ];
}

impl<'de> Deserialize<'de> for Classifier {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_enum("Classifier", Rule::KEYS, NameVisitor)
    }
}

struct NameVisitor;

impl<'de> Visitor<'de> for NameVisitor {
    type Value = Classifier;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a classifier, such as `is_not_null: [id]`")
    }

    fn visit_enum<A: EnumAccess<'de>>(self, data: A) -> Result<Classifier, A::Error> {
        let (rule, settings) = data.variant_seed(Key::Rule)?;
        settings.newtype_variant_seed(SettingsOf(rule))
    }
}

/// Reads a rule's name, or one of these keys.
enum Key {
    Rule,
    Setting(&'static [&'static str]),
}

impl<'de> DeserializeSeed<'de> for Key {
    type Value = &'static str;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_identifier(self)
    }
}

impl Visitor<'_> for Key {
    type Value = &'static str;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a name")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        let find = |known: &[&'static str]| known.iter().copied().find(|key| *key == text);
        match self {
            Self::Rule => find(Rule::KEYS).ok_or_else(|| E::unknown_variant(text, Rule::KEYS)),
            Self::Setting(keys) => find(keys).ok_or_else(|| E::unknown_field(text, keys)),
        }
    }
}

/// Reads what follows the name of this rule.
struct SettingsOf(&'static str);

impl SettingsOf {
    fn with_defaults<E: de::Error>(self, columns: Columns) -> Result<Classifier, E> {
        Ok(Classifier { rule: Own::default().into_rule(self.0)?, shared: Shared::new(columns) })
    }
}

impl<'de> DeserializeSeed<'de> for SettingsOf {
    type Value = Classifier;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Classifier, D::Error> {
        deserializer.deserialize_struct(self.0, keys(self.0), self)
    }
}

impl<'de> Visitor<'de> for SettingsOf {
    type Value = Classifier;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of columns or a map of settings")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Classifier, E> {
        self.with_defaults(Columns::all())
    }

    fn visit_str<E: de::Error>(self, column: &str) -> Result<Classifier, E> {
        self.with_defaults(if column.is_empty() { Columns::all() } else { [column].into() })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<Classifier, A::Error> {
        let columns = Vec::deserialize(de::value::SeqAccessDeserializer::new(seq))?;
        self.with_defaults(Columns(Some(columns)))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Classifier, A::Error> {
        let (mut own, mut shared) = (Own::default(), Shared::new(Columns::all()));
        let mut seen = Vec::new();
        while let Some(key) = map.next_key_seed(Key::Setting(keys(self.0)))? {
            if seen.contains(&key) {
                return Err(de::Error::duplicate_field(key));
            }
            seen.push(key);
            match key {
                "column_names" => shared.columns = Columns(map.next_value()?),
                "on_missing_column" => shared.on_missing_column = map.next_value()?,
                "on_wrong_type" => shared.on_wrong_type = map.next_value()?,
                "on_wrong_value" => shared.on_wrong_value = map.next_value()?,
                "tags" => shared.tags = map.next_value()?,
                "prefix" => shared.prefix = map.next_value()?,
                "min_val" => own.min_val = map.next_value()?,
                "max_val" => own.max_val = map.next_value()?,
                "closed_on" => own.closed_on = map.next_value()?,
                "values" => own.values = Some(map.next_value()?),
                "pattern" => own.pattern = Some(map.next_value()?),
                "min_len" => own.min_len = map.next_value()?,
                "max_len" => own.max_len = map.next_value()?,
                "scale" => own.scale = Some(map.next_value()?),
                "name" => own.name = Some(map.next_value()?),
                "condition" => own.condition = Some(map.next_value()?),
                "column" => own.column = Some(map.next_value()?),
                "target_table" => own.target_table = Some(map.next_value()?),
                "target_column" => own.target_column = Some(map.next_value()?),
                _ => own.settings = map.next_value()?,
            }
        }
        if let Some(key) = &own.column {
            shared.columns = key.into();
        }
        Ok(Classifier { rule: own.into_rule(self.0)?, shared })
    }
}

impl Serialize for Classifier {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([(self.rule.key(), Settings(self))])
    }
}

struct Settings<'a>(&'a Classifier);

impl Serialize for Settings<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Classifier { rule, shared } = self.0;
        let mut map = serializer.serialize_map(None)?;
        for key in keys(rule.key()).iter().filter(|key| ["column_names", "column"].contains(key)) {
            map.serialize_entry(key, &shared.columns.0)?;
        }
        match rule {
            Rule::Satisfies(own) | Rule::IsUnique(own) | Rule::References(own) => {
                own.name.iter().try_for_each(|name| map.serialize_entry("name", name))?;
                match &own.test {
                    Test::Condition(sql) => map.serialize_entry("condition", sql)?,
                    Test::Unique => {}
                    Test::Reference { table, columns } => {
                        map.serialize_entry("target_table", table)?;
                        map.serialize_entry("target_column", columns)?;
                    }
                }
            }
            Rule::IsBetween(range) | Rule::IsNotBetween(range) => {
                map.serialize_entry("min_val", &range.min)?;
                map.serialize_entry("max_val", &range.max)?;
                map.serialize_entry("closed_on", &range.closed_on)?;
            }
            Rule::IsIn(set) | Rule::IsNotIn(set) => map.serialize_entry("values", &set.0)?,
            Rule::Matches(pattern) | Rule::DoesNotMatch(pattern) => {
                map.serialize_entry("pattern", &pattern.0)?;
            }
            Rule::HasLength(length) => {
                map.serialize_entry("min_len", &length.min)?;
                map.serialize_entry("max_len", &length.max)?;
            }
            Rule::ScaleCategorizer(scale) => map.serialize_entry("scale", scale)?,
            Rule::Custom(call) => {
                map.serialize_entry("name", &call.name)?;
                map.serialize_entry("settings", &call.settings)?;
            }
            _ => {}
        }
        map.serialize_entry("on_missing_column", &shared.on_missing_column)?;
        map.serialize_entry("on_wrong_type", &shared.on_wrong_type)?;
        map.serialize_entry("on_wrong_value", &shared.on_wrong_value)?;
        map.serialize_entry("tags", &shared.tags)?;
        map.serialize_entry("prefix", &shared.prefix)?;
        map.end()
    }
}
