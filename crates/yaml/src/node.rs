use std::path::PathBuf;
use std::sync::Arc;

use saphyr_parser::Span;
use tablegate_core::{Error, Place};

#[derive(Debug)]
pub(super) struct Document {
    pub(super) path: PathBuf,
    pub(super) lines: Vec<String>,
}

impl Document {
    /// The first line of a span.
    pub(super) fn place(&self, span: Span) -> Place {
        let (line, start) = (span.start.line(), span.start.col());
        let end =
            if span.end.line() == line { span.end.col() } else { self.line(line).chars().count() };
        Place::new(&self.path, line, start + 1, end.saturating_sub(start).max(1))
    }

    fn line(&self, number: usize) -> &str {
        self.lines.get(number.wrapping_sub(1)).map_or("", String::as_str)
    }
}

#[derive(Debug)]
pub struct Node {
    pub(super) document: Arc<Document>,
    pub(super) span: Span,
    pub(super) value: Value,
    /// How many nodes it holds once aliases are expanded, and on how many levels.
    pub(super) size: usize,
    pub(super) height: usize,
}

#[derive(Debug)]
pub(super) enum Value {
    /// Only a plain scalar, one with no quotes, can be anything but text.
    Scalar {
        text: String,
        plain: bool,
    },
    List(Vec<Arc<Node>>),
    Map(Vec<(Arc<Node>, Arc<Node>)>),
}

impl Value {
    /// The size and height of its node.
    pub(super) fn extent(&self) -> (usize, usize) {
        let grow = |(size, height): (usize, usize), child: &Arc<Node>| {
            (size + child.size, height.max(child.height + 1))
        };
        match self {
            Self::Scalar { .. } => (1, 0),
            Self::List(items) => items.iter().fold((1, 0), grow),
            Self::Map(entries) => entries.iter().map(|(_, value)| value).fold((1, 0), grow),
        }
    }
}

impl Node {
    pub fn place(&self) -> Place {
        match &self.value {
            Value::Map(entries) if !entries.is_empty() => entries[0].0.place(),
            _ => self.document.place(self.span),
        }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn plain(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar { text, plain: true } => Some(text),
            _ => None,
        }
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(self.plain(), Some("" | "~" | "null" | "Null" | "NULL"))
    }

    pub(super) fn entries(&self) -> &[(Arc<Self>, Arc<Self>)] {
        match &self.value {
            Value::Map(entries) => entries,
            _ => &[],
        }
    }

    /// The items of a list. Anything else is a list of one, and nothing at all is an empty list.
    pub fn items(self: &Arc<Self>) -> &[Arc<Self>] {
        match &self.value {
            Value::List(items) => items,
            _ if matches!(self.plain(), Some("" | "~")) => &[],
            _ => std::slice::from_ref(self),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Arc<Self>> {
        self.entries().iter().find(|(name, _)| name.text() == Some(key)).map(|(_, value)| value)
    }

    /// A map of those of its entries whose keys are `wanted`.
    pub fn with_keys(&self, wanted: impl Fn(&str) -> bool) -> Arc<Self> {
        let kept = self.entries().iter().filter(|(key, _)| wanted(key.text().unwrap_or_default()));
        let (document, value) = (Arc::clone(&self.document), Value::Map(kept.cloned().collect()));
        Arc::new(Self { document, value, ..*self })
    }

    /// A copy in which `change` has replaced scalar values. It is given the keys that lead to each.
    pub fn map_scalars(
        self: &Arc<Self>,
        keys: &mut Vec<String>,
        change: &mut impl FnMut(&[String], &Arc<Self>) -> Arc<Self>,
    ) -> Arc<Self> {
        let value = match &self.value {
            Value::Scalar { .. } => return change(keys, self),
            Value::List(items) => {
                Value::List(items.iter().map(|item| item.map_scalars(keys, change)).collect())
            }
            Value::Map(entries) => {
                let entry = |(key, value): &(Arc<Self>, Arc<Self>)| {
                    keys.push(key.text().unwrap_or_default().to_owned());
                    let value = value.map_scalars(keys, change);
                    keys.pop();
                    (Arc::clone(key), value)
                };
                Value::Map(entries.iter().map(entry).collect())
            }
        };
        Arc::new(Self { document: Arc::clone(&self.document), value, ..**self })
    }

    /// A scalar at the place of this node. Only a `plain` one can be anything but text.
    pub fn with_text(&self, text: String, plain: bool) -> Arc<Self> {
        Arc::new(Self {
            document: Arc::clone(&self.document),
            value: Value::Scalar { text, plain },
            ..*self
        })
    }

    fn scalars<'a>(&'a self, found: &mut Vec<&'a Self>) {
        match &self.value {
            Value::Scalar { .. } => found.push(self),
            Value::List(items) => items.iter().for_each(|item| item.scalars(found)),
            Value::Map(entries) => entries.iter().for_each(|(key, value)| {
                key.scalars(found);
                value.scalars(found);
            }),
        }
    }

    /// The scalar that is `subject`, or else where one holds it as a word, as SQL holds a name.
    fn find(&self, subject: &str) -> Option<Place> {
        let mut scalars = Vec::new();
        self.scalars(&mut scalars);
        let whole = scalars.iter().find(|scalar| scalar.text() == Some(subject));
        whole.map(|scalar| scalar.place()).or_else(|| scalars.iter().find_map(|s| s.word(subject)))
    }

    fn word(&self, word: &str) -> Option<Place> {
        self.text().filter(|text| text.contains(word))?;
        let (start, end) = (self.span.start, self.span.end);
        let in_word = |c: char| c.is_alphanumeric() || c == '_';
        (start.line()..=end.line()).find_map(|number| {
            let line = self.document.line(number);
            line.match_indices(word).find_map(|(at, _)| {
                let column = line[..at].chars().count();
                let inside = number > start.line() || column >= start.col();
                let alone =
                    !line[..at].ends_with(in_word) && !line[at + word.len()..].starts_with(in_word);
                (inside && alone).then(|| {
                    Place::new(&self.document.path, number, column + 1, word.chars().count())
                })
            })
        })
    }
}

/// Where a part of a project was declared. A part that was built in Rust has no place.
#[derive(Debug, Clone, Default)]
pub struct YamlPath {
    place: Option<Place>,
    node: Option<Arc<Node>>,
}

impl YamlPath {
    /// A map's entry, whose place is its key's.
    pub fn entry(key: &Node, value: &Arc<Node>) -> Self {
        Self { place: Some(key.place()), node: Some(Arc::clone(value)) }
    }

    pub fn of(node: &Arc<Node>) -> Self {
        Self::entry(node, node)
    }

    /// A place in something other than YAML.
    pub fn at(place: Option<Place>) -> Self {
        Self { place, node: None }
    }

    /// The value under `key`, or this place if there is none.
    pub fn key(&self, key: &str) -> Self {
        self.node.as_ref().and_then(|node| node.get(key)).map_or_else(|| self.clone(), Self::of)
    }

    /// The item at `index`, or this place if there is none.
    pub fn item(&self, index: usize) -> Self {
        let item = self.node.as_ref().and_then(|node| node.items().get(index));
        item.map_or_else(|| self.clone(), Self::of)
    }

    pub fn place(&self) -> Option<Place> {
        self.place.clone()
    }

    pub fn find(&self, subject: &str) -> Option<Place> {
        self.node.as_ref()?.find(subject)
    }

    /// Points each error that has no place yet at its subject, or else at this place.
    pub fn locate(&self, error: Error) -> Error {
        error.map_each(|error| {
            let found = error.subject().and_then(|subject| self.find(subject));
            error.at(found).at(self.place())
        })
    }
}
