use std::collections::BTreeSet;
use std::ops::Range;

use super::Source;

/// A column of one node of a plan.
pub(super) type Cell = usize;

/// Stands for the choice and order of rows.
pub(super) const ROWS: Cell = 0;
/// Depends on every scanned column. What cannot be understood depends on this.
pub(super) const EVERYTHING: Cell = 1;

#[derive(Clone, Default)]
struct Node {
    inputs: Vec<Cell>,
    source: Option<Source>,
    latest_walk: usize,
}

/// Which cells each cell is computed from. A recursive query makes cycles here, which need no
/// fixpoint as only reachability is asked.
pub(super) struct Cells {
    nodes: Vec<Node>,
    walks: usize,
}

impl Default for Cells {
    fn default() -> Self {
        Self { nodes: vec![Node::default(); EVERYTHING + 1], walks: 0 }
    }
}

impl Cells {
    pub(super) fn add(&mut self, count: usize) -> Range<Cell> {
        let start = self.nodes.len();
        self.nodes.resize_with(start + count, Node::default);
        start..start + count
    }

    pub(super) fn link(&mut self, cell: Cell, inputs: impl IntoIterator<Item = Cell>) {
        self.nodes[cell].inputs.extend(inputs);
    }

    /// Links each cell to the input at the same position.
    pub(super) fn pair(&mut self, cells: Range<Cell>, inputs: impl IntoIterator<Item = Cell>) {
        cells.zip(inputs).for_each(|(cell, input)| self.link(cell, [input]));
    }

    pub(super) fn link_source(&mut self, cell: Cell, source: Source) {
        let leaf = self.add(1).start;
        self.nodes[leaf].source = Some(source);
        self.link(cell, [leaf]);
        self.link(EVERYTHING, [leaf]);
    }

    pub(super) fn sources(&mut self, cell: Cell) -> BTreeSet<Source> {
        self.walks += 1;
        let (mut sources, mut pending) = (Vec::new(), vec![cell]);
        while let Some(cell) = pending.pop() {
            let node = &mut self.nodes[cell];
            if std::mem::replace(&mut node.latest_walk, self.walks) != self.walks {
                pending.extend(&node.inputs);
                sources.extend(node.source.clone());
            }
        }
        sources.into_iter().collect()
    }
}
