//! Places the boxes of an acyclic graph in columns, so that every line runs left to right and
//! passes no box.

use std::collections::BTreeMap;

pub(super) const WIDTH: i64 = 204;
pub(super) const HEIGHT: i64 = 46;
const COLUMN_GAP: i64 = 76;
const ROW_GAP: i64 = 10;
const LANE: i64 = 2;

pub(super) struct Layout {
    /// The top left corner of each box.
    pub(super) corners: Vec<(i64, i64)>,
    /// An SVG path for each edge.
    pub(super) paths: Vec<String>,
    pub(super) size: (i64, i64),
}

/// A box, or the lane by which a box's lines cross a column.
#[derive(Default)]
struct Slot {
    column: usize,
    height: i64,
    middle: i64,
    /// The slots that it is joined to, on its left and on its right.
    sides: [Vec<usize>; 2],
}

/// `edges` are sorted, and each leads from a box to a later one.
pub(super) fn layout(boxes: usize, edges: &[(usize, usize)]) -> Layout {
    let slot = |column, height| Slot { column, height, ..Slot::default() };
    let mut slots: Vec<_> = columns(boxes, edges).into_iter().map(|at| slot(at, HEIGHT)).collect();
    let (mut lanes, mut routes) = (BTreeMap::new(), Vec::new());
    for &(from, to) in edges {
        let mut route = vec![from];
        for column in slots[from].column + 1..slots[to].column {
            route.push(*lanes.entry((from, column)).or_insert_with(|| {
                slots.push(slot(column, LANE));
                slots.len() - 1
            }));
        }
        route.push(to);
        for pair in route.windows(2) {
            slots[pair[0]].sides[1].push(pair[1]);
            slots[pair[1]].sides[0].push(pair[0]);
        }
        routes.push(route);
    }
    arrange(&mut slots);

    let top = slots.iter().map(|slot| slot.middle - slot.height / 2).min().unwrap_or(0);
    slots.iter_mut().for_each(|slot| slot.middle -= top);
    let left = |slot: &Slot| slot.column as i64 * (WIDTH + COLUMN_GAP);
    let path = |route: &Vec<usize>| {
        let start = &slots[route[0]];
        let hops = route.windows(2).map(|pair| {
            let (from, to) = (slots[pair[0]].middle, &slots[pair[1]]);
            let (x, y, bend) = (left(to), to.middle, left(to) - COLUMN_GAP / 2);
            format!("H{}C{bend} {from} {bend} {y} {} {y}", x - COLUMN_GAP, x - 6)
        });
        let (hops, x) = (hops.collect::<String>(), left(start) + WIDTH);
        format!("M{x} {}{hops}h5m-5-4l5 4l-5 4", start.middle)
    };
    let extent = |reach: &dyn Fn(&Slot) -> i64| slots.iter().map(reach).max().unwrap_or(0);
    Layout {
        corners: slots[..boxes].iter().map(|it| (left(it), it.middle - HEIGHT / 2)).collect(),
        paths: routes.iter().map(path).collect(),
        size: (extent(&|it| left(it) + WIDTH), extent(&|it| it.middle + it.height / 2)),
    }
}

/// Each box goes right of all its inputs, and one with none goes beside its first reader.
fn columns(boxes: usize, edges: &[(usize, usize)]) -> Vec<usize> {
    let mut columns = vec![0; boxes];
    for &(from, to) in edges {
        columns[to] = columns[to].max(columns[from] + 1);
    }
    for edges in edges.chunk_by(|a, b| a.0 == b.0) {
        if columns[edges[0].0] == 0 {
            columns[edges[0].0] = edges.iter().map(|&(_, to)| columns[to] - 1).min().unwrap_or(0);
        }
    }
    columns
}

/// Sweeps right and left by turns, putting each slot as near to those it is joined to as the
/// slots above it allow. Aligning with the topmost keeps the start of a tall graph in view.
fn arrange(slots: &mut [Slot]) {
    let mut columns = BTreeMap::<_, Vec<_>>::new();
    (0..slots.len()).for_each(|at| columns.entry(slots[at].column).or_default().push(at));
    let mut columns: Vec<_> = columns.into_values().collect();
    for side in [0, 1, 0, 1, 0] {
        columns.iter_mut().for_each(|column| place(column, slots, side));
        columns.reverse();
    }
    // The first column has nothing on its left to go by.
    columns.last_mut().into_iter().for_each(|first| place(first, slots, 1));
}

fn place(column: &mut [usize], slots: &mut [Slot], side: usize) {
    let topmost = |slots: &[Slot], at: usize| {
        slots[at].sides[side].iter().map(|&other| slots[other].middle).min()
    };
    column.sort_by_cached_key(|&at| topmost(slots, at).unwrap_or(slots[at].middle));
    let mut free = 0;
    for &at in &*column {
        let wanted = topmost(slots, at).unwrap_or(0);
        let slot = &mut slots[at];
        slot.middle = wanted.max(free + slot.height / 2);
        free = slot.middle + slot.height / 2 + ROW_GAP;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_every_graph_of_five_boxes_lines_run_rightwards_and_no_boxes_overlap() {
        let pairs = (0..5).flat_map(|from| (from + 1..5).map(move |to| (from, to)));
        for chosen in 0..1 << 10 {
            let edges = pairs.clone().enumerate().filter(|(bit, _)| chosen >> bit & 1 == 1);
            let edges: Vec<_> = edges.map(|(_, edge)| edge).collect();
            let Layout { corners, size, .. } = layout(5, &edges);
            assert!(edges.iter().all(|&(from, to)| corners[from].0 + WIDTH < corners[to].0));
            for (a, b) in pairs.clone().map(|(a, b)| (corners[a], corners[b])) {
                assert!(a.0 != b.0 || (a.1 - b.1).abs() > HEIGHT, "{edges:?}");
            }
            let fits = |&(x, y): &(i64, i64)| y >= 0 && x + WIDTH <= size.0 && y + HEIGHT <= size.1;
            assert!(corners.iter().all(fits), "{edges:?}");
        }
    }
}
