use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, Span, StrInput};
use tablegate_core::{Error, Place, Result, grouped};

use super::node::{Document, Node, Value};

const MAX_DEPTH: usize = 64;
const MAX_NODES: usize = 5_000_000;

/// Reads one document. A repeated key is left out and added to `errors`, since the rest of the
/// file can still be checked.
pub fn parse(path: &Path, text: &str, errors: &mut Vec<Error>) -> Result<Arc<Node>> {
    // The parser takes a NUL for the end of the file, and would drop the checks after it.
    if let Some(line) = text.lines().position(|line| line.contains('\0')) {
        return Err(Error::project("this line holds a NUL character").at(Place::new(
            path,
            line + 1,
            1,
            1,
        )));
    }
    let lines = text.lines().map(str::to_owned).collect();
    let mut tree = Tree {
        parser: Parser::new_from_str(text),
        document: Arc::new(Document { path: path.to_owned(), lines }),
        anchors: HashMap::new(),
        errors,
    };
    let root = tree.node(0)?.ok_or_else(|| {
        Error::project("the file is empty")
            .with_help("a project needs `owner` and `tables`")
            .at(Place::new(path, 1, 1, 1))
    })?;
    match tree.node(0)? {
        Some(second) if !second.is_null() => Err(Error::project("a second document starts here")
            .with_help("remove the `---` above it, or `include` it as a file of its own")
            .at(second.place())),
        _ => Ok(root),
    }
}

struct Tree<'a> {
    parser: Parser<'a, StrInput<'a>>,
    document: Arc<Document>,
    anchors: HashMap<usize, Arc<Node>>,
    errors: &'a mut Vec<Error>,
}

impl Tree<'_> {
    /// The next node, or `None` at the end of a collection or of the file.
    fn node(&mut self, depth: usize) -> Result<Option<Arc<Node>>> {
        let (value, anchor, span) = loop {
            let Some(next) = self.parser.next_event() else { return Ok(None) };
            let (event, span) = next.map_err(|error| self.not_yaml(&error))?;
            if depth > MAX_DEPTH {
                return Err(self.too_deep(span));
            }
            match event {
                Event::Scalar(text, style, anchor, tag) => {
                    let plain =
                        style == ScalarStyle::Plain && tag.is_none_or(|tag| tag.suffix != "str");
                    break (Value::Scalar { text: text.into_owned(), plain }, anchor, span);
                }
                Event::SequenceStart(anchor, _) => {
                    break (Value::List(self.children(depth)?), anchor, span);
                }
                Event::MappingStart(anchor, _) => {
                    let children = self.children(depth)?;
                    break (Value::Map(self.entries(&children)?), anchor, span);
                }
                Event::Alias(anchor) => {
                    let node = self.anchors.get(&anchor).cloned();
                    return node
                        .map(Some)
                        .ok_or_else(|| self.error("this alias holds itself", span));
                }
                Event::SequenceEnd | Event::MappingEnd | Event::StreamEnd => return Ok(None),
                _ => {}
            }
        };
        let (size, height) = value.extent();
        if depth + height > MAX_DEPTH {
            return Err(self.too_deep(span));
        }
        if size > MAX_NODES {
            return Err(self.error(
                format!("this expands to more than {} values", grouped(MAX_NODES as u64)),
                span,
            ));
        }
        let node =
            Arc::new(Node { document: Arc::clone(&self.document), span, value, size, height });
        self.anchors.insert(anchor, Arc::clone(&node));
        Ok(Some(node))
    }

    fn children(&mut self, depth: usize) -> Result<Vec<Arc<Node>>> {
        std::iter::from_fn(|| self.node(depth + 1).transpose()).collect()
    }

    /// Pairs keys with values. A map's own keys win over those that `<<` merges into it.
    fn entries(&mut self, children: &[Arc<Node>]) -> Result<Vec<(Arc<Node>, Arc<Node>)>> {
        let (merges, own): (Vec<_>, Vec<_>) =
            children.chunks_exact(2).partition(|pair| pair[0].plain() == Some("<<"));
        let mut seen = HashSet::new();
        let mut entries = Vec::new();
        for pair in own {
            let key =
                pair[0].text().ok_or_else(|| self.error("a key must be text", pair[0].span))?;
            if seen.insert(key) {
                entries.push((Arc::clone(&pair[0]), Arc::clone(&pair[1])));
            } else {
                let error = self.error(format!("`{key}` is given twice"), pair[0].span);
                self.errors.push(error.with_help("merge the two, or rename one"));
            }
        }
        for merged in merges.iter().flat_map(|pair| pair[1].items()) {
            let Value::Map(merged) = &merged.value else {
                return Err(self.error("`<<` takes maps", merged.span));
            };
            let new =
                merged.iter().filter(|(key, _)| key.text().is_some_and(|key| seen.insert(key)));
            entries.extend(new.cloned());
        }
        Ok(entries)
    }

    fn not_yaml(&self, cause: &ScanError) -> Error {
        let error =
            self.error(format!("this is not YAML: {}", cause.info()), Span::empty(*cause.marker()));
        // Text that was pasted from a page often has these, and they cannot be seen.
        match self
            .document
            .lines
            .iter()
            .take(cause.marker().line())
            .rposition(|line| line.contains('\u{a0}'))
        {
            Some(at) => error.with_help(format!(
                "line {} has a no-break space, which is no space to YAML",
                at + 1
            )),
            None => error,
        }
    }

    fn too_deep(&self, span: Span) -> Error {
        self.error(format!("this nests deeper than {MAX_DEPTH} levels"), span)
    }

    fn error(&self, message: impl Into<String>, span: Span) -> Error {
        Error::project(message).at(self.document.place(span))
    }
}
