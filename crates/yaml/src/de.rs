//! Typed values from nodes, with every error kept.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};
use tablegate_core::{Error, Number};

use super::node::{Node, Value};

/// Reads values, and collects what is wrong with them.
#[derive(Default)]
pub struct Reader {
    errors: RefCell<Vec<Error>>,
}

impl Reader {
    pub fn report(&self, error: Error) {
        self.errors.borrow_mut().extend(error);
    }

    pub fn error_count(&self) -> usize {
        self.errors.borrow().len()
    }

    pub fn into_errors(self) -> Vec<Error> {
        self.errors.into_inner()
    }

    /// The node as a `T`, if nothing in it is wrong.
    pub fn read<T: DeserializeOwned>(&self, node: &Arc<Node>) -> Option<T> {
        let before = self.error_count();
        let de = De { node, reader: self };
        match de.placed(T::deserialize(de)) {
            Ok(value) => (self.error_count() == before).then_some(value),
            // A misspelt key also shows as a missing one.
            Err(Fault::Missing(_)) if self.error_count() > before => None,
            Err(Fault::Missing(error) | Fault::Other(error)) => {
                self.report(error);
                None
            }
        }
    }

    /// The value under `key`, if there is one and nothing in it is wrong.
    pub fn get<T: DeserializeOwned>(&self, map: &Node, key: &str) -> Option<T> {
        self.read::<Option<T>>(map.get(key)?)?
    }

    /// The entries of a map.
    pub fn entries<'a>(&self, node: &'a Node) -> &'a [(Arc<Node>, Arc<Node>)] {
        if !matches!(node.value, Value::Map(_)) && !node.is_null() {
            let error = Error::project(format!("expected a map of names, found {}", found(node)));
            self.report(error.with_help("write each entry as `name: ...`").at(node.place()));
        }
        node.entries()
    }

    /// The entries of a map whose key is one of `keys`. Any other is an error.
    pub fn fields<'a>(&self, node: &'a Node, keys: &[&str]) -> Vec<&'a (Arc<Node>, Arc<Node>)> {
        let (known, unknown): (Vec<_>, Vec<_>) = (self.entries(node).iter())
            .partition(|(key, _)| key.text().is_some_and(|key| keys.contains(&key)));
        for (key, _) in unknown {
            self.report(unknown_name("key", key.text().unwrap_or_default(), keys).at(key.place()));
        }
        known
    }
}

fn unknown_name(what: &str, name: &str, known: &[&str]) -> Error {
    Error::project(format!("unknown {what} `{name}`")).with_nearest(name, known.iter().copied())
}

fn found(node: &Node) -> String {
    match &node.value {
        Value::Scalar { text, .. } if text.is_empty() => "nothing".into(),
        Value::Scalar { text, .. } => format!("`{text}`"),
        Value::List(_) => "a list".into(),
        Value::Map(_) => "a map".into(),
    }
}

#[derive(Debug)]
enum Fault {
    Missing(Error),
    Other(Error),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Missing(error) | Self::Other(error)) = self;
        error.fmt(f)
    }
}

impl std::error::Error for Fault {}

impl de::Error for Fault {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::Other(Error::project(message.to_string()))
    }

    fn invalid_type(found: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        let expected = match expected.to_string() {
            name if name.starts_with("struct ") => "a map of settings".into(),
            name if name.starts_with('u') && name[1..].parse::<u8>().is_ok() || name == "usize" => {
                "a whole number, not negative".into()
            }
            name if name == "f64" => "a number".into(),
            name if name == "a boolean" => "`true` or `false`".into(),
            name => name,
        };
        let found = match found {
            de::Unexpected::Seq => "a list".into(),
            de::Unexpected::Map => "a map".into(),
            de::Unexpected::Unit => "nothing".into(),
            de::Unexpected::Str(text) => format!("`{text}`"),
            other => other.to_string(),
        };
        Self::custom(format!("expected {expected}, found {found}"))
    }

    fn invalid_value(found: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        Self::Other(unknown_name("name", name, known))
    }

    fn unknown_field(name: &str, known: &'static [&'static str]) -> Self {
        Self::Other(unknown_name("key", name, known))
    }

    fn missing_field(name: &'static str) -> Self {
        Self::Missing(Error::project(format!("`{name}` is missing here")))
    }
}

#[derive(Clone, Copy)]
struct De<'a> {
    node: &'a Arc<Node>,
    reader: &'a Reader,
}

impl<'a> De<'a> {
    fn to(self, node: &'a Arc<Node>) -> Self {
        Self { node, ..self }
    }

    fn placed<T>(self, result: Result<T, Fault>) -> Result<T, Fault> {
        result.map_err(|fault| match fault {
            Fault::Missing(error) => Fault::Missing(error.at(self.node.place())),
            Fault::Other(error) => Fault::Other(error.at(self.node.place())),
        })
    }

    fn map<'de, V: Visitor<'de>>(
        self,
        entries: impl IntoIterator<Item = &'a (Arc<Node>, Arc<Node>)>,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let entries = entries.into_iter().map(|(key, value)| (self.to(key), self.to(value)));
        self.placed(visitor.visit_map(MapDeserializer::new(entries)))
    }

    /// A scalar by its looks. Only `true` and `false` are booleans, and `007` is a code.
    fn scalar<'de, V: Visitor<'de>>(self, text: &str, visitor: V) -> Result<V::Value, Fault> {
        let digits = text.trim_start_matches(['+', '-']).as_bytes();
        let numeric = matches!(digits, [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..])
            && !matches!(digits, [b'0', b'0'..=b'9', ..]);
        match (text.to_ascii_lowercase().as_str(), text.parse::<Number>()) {
            _ if self.node.is_null() => visitor.visit_unit(),
            ("true", _) => visitor.visit_bool(true),
            ("false", _) => visitor.visit_bool(false),
            (".nan", _) => visitor.visit_f64(f64::NAN),
            (".inf" | "+.inf", _) => visitor.visit_f64(f64::INFINITY),
            ("-.inf", _) => visitor.visit_f64(f64::NEG_INFINITY),
            (_, Ok(number)) if numeric => match (text.parse(), text.parse(), number.to_f64()) {
                (Ok(unsigned), ..) => visitor.visit_u64(unsigned),
                (_, Ok(signed), _) => visitor.visit_i64(signed),
                (.., float) if Number::from(float) == number => visitor.visit_f64(float),
                _ => visitor.visit_map(MapDeserializer::new([("number", text)].into_iter())),
            },
            _ => visitor.visit_str(text),
        }
    }
}

impl<'de> IntoDeserializer<'de, Fault> for De<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> de::Deserializer<'de> for De<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match &self.node.value {
            Value::Scalar { text, plain: true } => self.placed(self.scalar(text, visitor)),
            Value::Scalar { text, .. } => self.placed(visitor.visit_str(text)),
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Map(entries) => self.map(entries, visitor),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.node.text() {
            Some(text) => self.placed(visitor.visit_str(text)),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_str(visitor)
    }

    fn deserialize_char<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_str(visitor)
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.node.is_null() {
            visitor.visit_none()
        } else {
            self.placed(visitor.visit_some(self))
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        self.placed(visitor.visit_newtype_struct(self))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let items = SeqDeserializer::new(self.node.items().iter().map(|item| self.to(item)));
        self.placed(items.deserialize_any(visitor))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        match self.node.value {
            Value::Map(_) => self.map(self.reader.fields(self.node, keys), visitor),
            _ if self.node.is_null() => self.map([], visitor),
            // A derived struct would take a list's items for its fields, by position. Only a
            // classifier, which gives its name in lower case, takes a list: that of its columns.
            Value::List(_) if !name.starts_with(char::is_lowercase) => {
                self.placed(Err(de::Error::invalid_type(de::Unexpected::Seq, &visitor)))
            }
            _ => self.deserialize_str(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let help = "give each its own `-` item, with its settings indented below it";
        match &self.node.value {
            Value::Scalar { .. } => visitor.visit_enum(Variant { name: self, settings: None }),
            Value::Map(entries) if entries.len() == 1 => {
                let (name, settings) = &entries[0];
                visitor
                    .visit_enum(Variant { name: self.to(name), settings: Some(self.to(settings)) })
            }
            Value::Map(entries) if entries.len() > 1 => {
                let (first, second) = (&entries[0].0, &entries[1].0);
                let message = format!("{} stands beside {}", found(second), found(first));
                Err(Fault::Other(Error::project(message).with_help(help).at(second.place())))
            }
            _ => self.placed(Err(de::Error::custom(format!(
                "expected a name such as `{}`, found {}",
                names.first().unwrap_or(&""),
                found(self.node)
            )))),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 bytes byte_buf unit unit_struct tuple
        tuple_struct map ignored_any
    }
}

/// `name: settings`, or a name alone, which takes the defaults.
struct Variant<'a> {
    name: De<'a>,
    settings: Option<De<'a>>,
}

impl Variant<'_> {
    fn with_settings<T>(self, read: impl FnOnce(De<'_>) -> Result<T, Fault>) -> Result<T, Fault> {
        let name = self.name.node;
        let (document, value) = (Arc::clone(&name.document), Value::Map(Vec::new()));
        let none = Arc::new(Node { document, span: name.span, value, size: 1, height: 0 });
        let settings = self.settings.filter(|settings| !settings.node.is_null());
        self.name.placed(read(settings.unwrap_or(self.name.to(&none))))
    }
}

impl<'de> de::EnumAccess<'de> for Variant<'_> {
    type Error = Fault;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Fault> {
        Ok((self.name.placed(seed.deserialize(self.name))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_> {
    type Error = Fault;

    fn unit_variant(self) -> Result<(), Fault> {
        self.with_settings(|de| {
            de.reader.fields(de.node, &[]);
            Ok(())
        })
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Fault> {
        self.with_settings(|de| seed.deserialize(de))
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Fault> {
        self.with_settings(|de| de::Deserializer::deserialize_seq(de, visitor))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        self.with_settings(|de| de::Deserializer::deserialize_struct(de, "", keys, visitor))
    }
}
