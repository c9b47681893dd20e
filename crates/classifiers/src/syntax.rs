//! A classifier as a project file writes it: its name, then a map of settings or a list of columns.
//!
//! A rule's own settings and the shared ones are in one map. To read it, `#[serde(flatten)]`
//! would buffer it, and so lose each error's place and each scalar's spelling.

#[cfg(feature = "schemars")]
mod schema;

use std::fmt;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::classifier::Shared;
use crate::family::{Logic, Rule};
use crate::{Classifier, Column, Columns, OnProblem};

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
        let nothing = MapDeserializer::<_, E>::new(std::iter::empty::<((), ())>());
        Ok(Classifier { rule: Rule::read(self.0, nothing)?, shared: Shared::new(columns) })
    }
}

impl<'de> DeserializeSeed<'de> for SettingsOf {
    type Value = Classifier;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Classifier, D::Error> {
        deserializer.deserialize_struct(self.0, Rule::setting_keys(self.0), self)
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

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Classifier, A::Error> {
        let (keys, mut shared) = (Rule::setting_keys(self.0), Shared::new(Columns::all()));
        let own = OwnEntries { map, keys, seen: Vec::new(), shared: &mut shared };
        let rule = Rule::read(self.0, MapAccessDeserializer::new(own))?;
        if let Logic::Row(rule) = rule.logic() {
            shared.columns = rule.columns().unwrap_or(shared.columns);
        }
        Ok(Classifier { rule, shared })
    }
}

/// The entries of a rule's map that are its own. It reads the others into `shared` as they go by.
struct OwnEntries<'a, A> {
    map: A,
    keys: &'static [&'static str],
    seen: Vec<&'static str>,
    shared: &'a mut Shared,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for OwnEntries<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        let Self { map, keys, seen, shared } = self;
        while let Some(key) = map.next_key_seed(Key::Setting(keys))? {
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
                own => return seed.deserialize(StrDeserializer::new(own)).map(Some),
            }
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}

impl Serialize for Classifier {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { rule, shared } = self;
        let has_names = Rule::setting_keys(rule.key()).contains(&"column_names");
        let written = Written {
            column_names: has_names.then_some(shared.columns.0.as_deref()),
            rule,
            on_missing_column: shared.on_missing_column,
            on_wrong_type: shared.on_wrong_type,
            on_wrong_value: shared.on_wrong_value,
            tags: &shared.tags,
            prefix: &shared.prefix,
        };
        serializer.collect_map([(rule.key(), written)])
    }
}

/// A rule's map. Appended tables store a hash of it, so the order of its keys must stay as it is.
#[derive(Serialize)]
struct Written<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    column_names: Option<Option<&'a [Column]>>,
    #[serde(flatten)]
    rule: &'a Rule,
    on_missing_column: OnProblem,
    on_wrong_type: OnProblem,
    on_wrong_value: OnProblem,
    tags: &'a [String],
    prefix: &'a str,
}
