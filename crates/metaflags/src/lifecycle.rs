//! Who uses what: deprecated, deleted and unused objects.

use foldhash::{HashSet, HashSetExt};
use tablegate_core::{Code, Error, Warning};

use crate::flow::Link;
use crate::graph::Edge;
use crate::groups::Groups;
use crate::{Catalog, Flags, Kind, Object};

impl Catalog {
    /// Each use of a deprecated object by a live one. A deprecated table is named once for each
    /// reader, not once for each column.
    pub fn warnings(&self) -> Vec<Warning> {
        let counts = |edge: &Edge| match edge.link {
            Link::Makes => !self.object(edge.reader).deprecated(),
            _ => !self.is_internal(edge),
        };
        let uses = self.uses(|flags| flags.deprecated, counts).into_iter();
        uses.map(|(user, used)| {
            let (reader, input) = (with_owner(user), with_owner(used));
            Warning::coded(Code::Deprecated, format!("{reader} uses {input}, which is deprecated"))
                .on_table(user.top().name())
        })
        .collect()
    }

    pub(crate) fn uses_of_deleted(&self) -> impl Iterator<Item = Error> {
        self.uses(|flags| flags.deleted, |_| true).into_iter().map(|(user, used)| {
            Error::project(format!("`{user}` depends on `{used}`, which is deleted"))
                .with_help(format!("stop using it, or delete `{user}` too"))
                .about(user.name())
        })
    }

    /// Each `(user, used)` where a live object depends on a flagged one.
    fn uses(
        &self,
        flagged: impl Fn(&Flags) -> bool,
        counts: impl Fn(&Edge) -> bool,
    ) -> Vec<(Object<'_>, Object<'_>)> {
        let (mut uses, mut vague) = (Vec::new(), Vec::new());
        let is_flagged: Vec<_> = self.objects().map(|object| flagged(object.flags())).collect();
        for edge in &self.graph.edges {
            let (reader, input) = (self.object(edge.reader), self.object(edge.input));
            let Some(used) = [input.top(), input].into_iter().find(|it| is_flagged[it.id.index()])
            else {
                continue;
            };
            let makes_key = edge.link == Link::Makes && self.makers[edge.reader.index()].len() > 1;
            if reader.deleted() || makes_key || !counts(edge) {
                continue;
            }
            if used == input && edge.link != Link::Indirect {
                uses.push((reader, used));
            } else {
                // Every column of the reader may have this edge, so its table speaks for them.
                vague.push((reader.top(), used));
            }
        }
        let mut seen = HashSet::new();
        uses.retain(|(user, used)| seen.insert((user.id, used.id)));
        seen.extend(uses.iter().map(|(user, used)| (user.top().id, used.id)));
        uses.extend(vague.into_iter().filter(|(user, used)| seen.insert((user.id, used.id))));
        uses
    }

    /// Whether the edge stays within one object and its by-products.
    fn is_internal(&self, edge: &Edge) -> bool {
        let (reader, input) = (self.graph.top(edge.reader), self.graph.top(edge.input));
        let node = self.graph.node(reader);
        reader == input || node.kind == Kind::Table && node.derived_from == Some(input)
    }

    /// For each object, whether it is live and nothing else that is live needs it.
    pub(crate) fn unused(&self) -> Vec<bool> {
        let live = self.graph.edges.iter().filter(|edge| !self.object(edge.reader).deleted());
        let internal = live.clone().filter(|edge| self.is_internal(edge));
        let internal = internal.map(|edge| (edge.reader.index(), edge.input));
        let internal = Groups::new(self.graph.nodes.len(), internal);
        let mut needed: Vec<_> =
            live.filter(|it| !self.is_internal(it)).map(|it| it.input).collect();
        // A subscriber's users are outside the graph.
        let may_be_unused =
            |object: Object<'_>| !object.deleted() && object.kind() != Kind::Subscriber;
        let mut unused: Vec<_> = self.objects().map(may_be_unused).collect();
        while let Some(id) = needed.pop() {
            if std::mem::take(&mut unused[id.index()]) {
                needed.extend(internal[id.index()].iter().chain(&self.graph.parent(id)));
            }
        }
        unused
    }
}

fn with_owner(object: Object<'_>) -> String {
    match object.owner() {
        Some(owner) => format!("`{object}` ({owner})"),
        None => format!("`{object}`"),
    }
}
