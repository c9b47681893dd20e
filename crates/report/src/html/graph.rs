//! The lineage of tables and subscribers, drawn.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use askama::filters::HtmlSafe;
use tablegate_core::Status;
use tablegate_metaflags::{Id, Object};

use super::findings::Findings;
use super::layout::{HEIGHT, Layout, WIDTH, layout};
use super::standing::{Link, Standing, Standings};
use super::state::State;
use super::text::{counted, shortened};

/// Past this many boxes, what failed and what it affects are drawn by themselves first.
const MOST_AT_A_GLANCE: usize = 30;

#[derive(Template)]
#[template(path = "lineage.html", whitespace = "minimize")]
pub(super) struct Lineage<'a> {
    standings: &'a Standings<'a>,
    /// Each comes before all that depend on it.
    nodes: Vec<Node<'a>>,
    positions: BTreeMap<Id, usize>,
    edges: Vec<(usize, usize)>,
}

impl HtmlSafe for Lineage<'_> {}

struct Node<'a> {
    object: Object<'a>,
    anchor: Option<String>,
    /// `None` for what has no result of its own, such as a quarantine or a subscriber.
    state: Option<State>,
    /// What it is, in place of a state.
    role: String,
    tags: BTreeSet<&'a str>,
    has_failed: bool,
    is_affected: bool,
    below: BTreeSet<Id>,
}

/// Boxes that lines join into one piece.
struct Drawing<'a> {
    nodes: Vec<&'a Node<'a>>,
    edges: Vec<(usize, usize)>,
    layout: Layout,
}

impl<'a> Lineage<'a> {
    pub(super) fn new(standings: &'a Standings<'a>, findings: &Findings<'_>) -> Self {
        let tops = standings.catalog.objects().filter(|it| it.parent().is_none() && !it.deleted());
        let mut nodes: Vec<_> = tops.map(|it| Node::new(it, standings, findings)).collect();
        nodes.sort_by_key(|node| (Reverse(node.below.len()), node.object.name()));
        let positions = nodes.iter().enumerate().map(|(at, it)| (it.object.id(), at)).collect();
        let mut lineage = Self { standings, nodes, positions, edges: Vec::new() };
        lineage.edges = lineage.edges_among(|_| true);
        lineage
    }

    /// The dependencies among some nodes, without those that a chain of others implies.
    fn edges_among(&self, chosen: impl Fn(&Node<'_>) -> bool) -> Vec<(usize, usize)> {
        let mut edges = Vec::new();
        for (from, node) in self.nodes.iter().enumerate().filter(|(_, node)| chosen(node)) {
            let below = node.below.iter().filter_map(|id| self.positions.get(id).copied());
            let mut implied = BTreeSet::<Id>::new();
            for to in below.filter(|&to| to > from).collect::<BTreeSet<_>>() {
                let reader = &self.nodes[to];
                if chosen(reader) && !implied.contains(&reader.object.id()) {
                    edges.push((from, to));
                    implied.extend(&reader.below);
                }
            }
        }
        edges
    }

    /// What the drawing has next to a table: upstream, then downstream.
    pub(super) fn neighbours(&self, table: &Standing<'_>) -> (Vec<Link<'a>>, Vec<Link<'a>>) {
        let at = table.object.and_then(|object| self.positions.get(&object.id()));
        let link = |at: usize| self.standings.link(self.nodes[at].object.name());
        let inputs = self.edges.iter().filter(|edge| Some(&edge.1) == at).map(|edge| link(edge.0));
        let readers = self.edges.iter().filter(|edge| Some(&edge.0) == at).map(|edge| link(edge.1));
        (inputs.collect(), readers.collect())
    }

    fn is_large(&self) -> bool {
        self.nodes.len() > MOST_AT_A_GLANCE
    }

    fn whole(&self) -> Vec<Drawing<'_>> {
        self.drawings(|_| true)
    }

    fn trouble(&self) -> Vec<Drawing<'_>> {
        self.drawings(|node| self.is_large() && node.is_troubled())
    }

    /// Worst first, then largest first.
    fn drawings(&self, chosen: impl Fn(&Node<'_>) -> bool) -> Vec<Drawing<'_>> {
        let edges = self.edges_among(&chosen);
        let mut pieces: Vec<_> = (0..self.nodes.len()).collect();
        for &(from, to) in &edges {
            let (kept, merged) = (pieces[from], pieces[to]);
            pieces.iter_mut().filter(|piece| **piece == merged).for_each(|piece| *piece = kept);
        }
        let mut members = BTreeMap::<_, Vec<_>>::new();
        for at in (0..self.nodes.len()).filter(|&at| chosen(&self.nodes[at])) {
            members.entry(pieces[at]).or_default().push(at);
        }
        let draw = |members: Vec<usize>| {
            let own = |at| members.binary_search(at).ok();
            let edges: Vec<_> = edges.iter().filter_map(|(a, b)| own(a).zip(own(b))).collect();
            let nodes = members.iter().map(|&at| &self.nodes[at]).collect();
            Drawing { nodes, layout: layout(members.len(), &edges), edges }
        };
        let mut drawings: Vec<_> = members.into_values().map(draw).collect();
        drawings.sort_by_key(|drawing| {
            (!drawing.nodes.iter().any(|node| node.has_failed), Reverse(drawing.nodes.len()))
        });
        drawings
    }
}

impl<'a> Node<'a> {
    fn new(object: Object<'a>, standings: &'a Standings<'a>, findings: &Findings<'_>) -> Self {
        let table = standings.of(object);
        let rows = table.and_then(|table| table.last()?.derived).map(|(_, rows)| rows);
        let below = standings.catalog.downstream(object.id()).objects().into_iter();
        let has_failed = |table: &Standing<'_>| {
            let mut results = table.results.iter();
            table.state <= State::Failed || results.any(|(_, it)| it.status == Status::Failed)
        };
        Self {
            object,
            anchor: table.and_then(|table| standings.link(&table.name).anchor),
            state: table.filter(|table| table.is_shown()).map(|table| table.state),
            role: rows.map_or_else(|| object.kind().to_string(), |rows| counted(rows, "row")),
            tags: object.children().chain([object]).flat_map(Object::tags).collect(),
            has_failed: table.is_some_and(has_failed),
            is_affected: findings.affected.contains(&object.id()),
            below: below.map(|it| it.top().id()).filter(|id| *id != object.id()).collect(),
        }
    }

    fn is_troubled(&self) -> bool {
        self.has_failed || self.is_affected
    }

    fn status(&self) -> String {
        let words = [
            Some(self.state.map_or(self.role.as_str(), |state| state.label())),
            self.is_affected.then_some("affected"),
            self.object.deprecated().then_some("deprecated"),
        ];
        words.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    fn hashtags(&self) -> String {
        self.tags.iter().map(|tag| format!(" #{tag}")).collect()
    }
}

impl Drawing<'_> {
    /// The paths of the edges that `chosen` picks, as one.
    fn paths(&self, chosen: impl Fn(usize, usize) -> bool) -> String {
        let paths = self.edges.iter().zip(&self.layout.paths);
        paths.filter(|((from, to), _)| chosen(*from, *to)).map(|(_, path)| path.as_str()).collect()
    }

    fn lines(&self, troubled: bool) -> String {
        self.paths(|from, to| {
            troubled == (self.nodes[from].is_troubled() && self.nodes[to].is_affected)
        })
    }

    fn lines_at(&self, node: &usize) -> String {
        self.paths(|from, to| from == *node || to == *node)
    }
}
