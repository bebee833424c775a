//! The many rows of one term, which gives those within a probe's limits, best first.
//!
//! It is a treap in the order of the first limit. Each node knows the least limits and the best
//! row below it, so a search enters only subtrees that may hold the next result.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use crate::search::plan::PointLimits;

/// A position in [`Tree::nodes`].
type Link = Option<u32>;

#[derive(Default)]
pub struct Tree {
    nodes: Vec<TreeNode>,
    vacant: Vec<u32>,
    root: Link,
}

struct TreeNode {
    row: u32,
    limits: PointLimits,
    left: Link,
    right: Link,
    least: PointLimits,
    best: u32,
}

/// `order` gives a row's place among all, the best being the least. It must not change.
impl Tree {
    pub const SIZE_PER_ROW: usize = size_of::<TreeNode>();

    pub fn size(&self) -> usize {
        size_of::<Self>()
            + self.nodes.capacity() * Self::SIZE_PER_ROW
            + self.vacant.capacity() * size_of::<u32>()
    }

    pub fn is_empty(&self) -> bool {
        self.root.is_none()
    }

    pub fn insert<O: Ord>(&mut self, row: u32, limits: PointLimits, order: &impl Fn(u32) -> O) {
        let node = TreeNode { row, limits, left: None, right: None, least: limits, best: row };
        let at = self.vacant.pop().unwrap_or(self.nodes.len() as u32);
        match self.nodes.get_mut(at as usize) {
            Some(place) => *place = node,
            None => {
                // Doubling would leave much room that counts against `max_size`.
                if self.nodes.len() == self.nodes.capacity() {
                    self.nodes.reserve_exact(self.nodes.len() / 4 + 1);
                }
                self.nodes.push(node);
            }
        }
        let (before, after) = self.split(self.root, (limits[0], row), order);
        let before = self.join(before, Some(at), order);
        self.root = self.join(before, after, order);
    }

    pub fn remove<O: Ord>(&mut self, row: u32, limits: PointLimits, order: &impl Fn(u32) -> O) {
        let (before, rest) = self.split(self.root, (limits[0], row), order);
        let (own, after) = self.split(rest, (limits[0], row + 1), order);
        self.vacant.extend(own);
        self.root = self.join(before, after, order);
    }

    pub fn best_first<O: Ord>(
        &self,
        most: PointLimits,
        order: impl Fn(u32) -> O,
    ) -> impl Iterator<Item = u32> {
        let is_within = move |limits: PointLimits| limits[0] <= most[0] && limits[1] <= most[1];
        // Each entry stands for a whole subtree, or with `false` for its top node alone.
        let mut queue = BinaryHeap::new();
        let mut subtrees = [self.root, None];
        std::iter::from_fn(move || {
            loop {
                for at in std::mem::take(&mut subtrees).into_iter().flatten() {
                    let node = &self.nodes[at as usize];
                    queue.extend(
                        is_within(node.least).then(|| Reverse((order(node.best), at, true))),
                    );
                }
                let Reverse((_, at, is_subtree)) = queue.pop()?;
                let node = &self.nodes[at as usize];
                if !is_subtree {
                    return Some(node.row);
                }
                queue.extend(is_within(node.limits).then(|| Reverse((order(node.row), at, false))));
                subtrees = [node.left, node.right];
            }
        })
    }

    /// Gives the nodes before `bound`, and the others.
    fn split<O: Ord>(
        &mut self,
        top: Link,
        bound: (u128, u32),
        order: &impl Fn(u32) -> O,
    ) -> (Link, Link) {
        let Some(at) = top else { return (None, None) };
        let TreeNode { row, limits, left, right, .. } = self.nodes[at as usize];
        if (limits[0], row) < bound {
            let (before, after) = self.split(right, bound, order);
            (self.link(at, left, before, order), after)
        } else {
            let (before, after) = self.split(left, bound, order);
            (before, self.link(at, after, right, order))
        }
    }

    fn join<O: Ord>(&mut self, before: Link, after: Link, order: &impl Fn(u32) -> O) -> Link {
        let (Some(first), Some(second)) = (before, after) else { return before.or(after) };
        let priority = |at: u32| FixedState::default().hash_one(at);
        if priority(first) > priority(second) {
            let TreeNode { left, right, .. } = self.nodes[first as usize];
            let right = self.join(right, after, order);
            self.link(first, left, right, order)
        } else {
            let TreeNode { left, right, .. } = self.nodes[second as usize];
            let left = self.join(before, left, order);
            self.link(second, left, right, order)
        }
    }

    /// Gives the node these children, and works out what it knows of them.
    fn link<O: Ord>(
        &mut self,
        at: u32,
        left: Link,
        right: Link,
        order: &impl Fn(u32) -> O,
    ) -> Link {
        let TreeNode { row, limits, .. } = self.nodes[at as usize];
        let mut least = limits;
        let mut best = row;
        for child in [left, right].into_iter().flatten() {
            let child = &self.nodes[child as usize];
            least = [least[0].min(child.least[0]), least[1].min(child.least[1])];
            best = std::cmp::min_by_key(best, child.best, |row| order(*row));
        }
        self.nodes[at as usize] = TreeNode { row, limits, left, right, least, best };
        Some(at)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_gives_what_filtering_and_sorting_all_rows_gives() {
        let mut rng = fastrand::Rng::with_seed(1);
        let ranks = Vec::from_iter((0..200).map(|_| rng.u8(..20)));
        let order = |row: u32| (ranks[row as usize], row);
        let (mut tree, mut all) = (Tree::default(), BTreeMap::new());
        for _ in 0..2_000 {
            let (row, limits) = (rng.u32(..200), [rng.u128(..30), rng.u128(..30)]);
            match all.remove(&row) {
                Some(limits) => tree.remove(row, limits, &order),
                None => {
                    tree.insert(row, limits, &order);
                    all.insert(row, limits);
                }
            }
            let within = all.iter().filter(|(_, own)| own[0] <= limits[0] && own[1] <= limits[1]);
            let mut expected = Vec::from_iter(within.map(|(row, _)| *row));
            expected.sort_by_key(|row| order(*row));
            assert_eq!(Vec::from_iter(tree.best_first(limits, order)), expected);
        }
    }

    #[test]
    fn finding_the_latest_start_or_a_covering_span_looks_at_few_of_many_rows() {
        for is_span in [false, true] {
            let (mut tree, looks) = (Tree::default(), Cell::new(0));
            let order = |row: u32| {
                looks.set(looks.get() + 1);
                Reverse(row)
            };
            let limits = |point: u32| [point.into(), if is_span { !u128::from(point) } else { 0 }];
            (0..20_000).for_each(|row| tree.insert(row, limits(row), &order));
            for point in (0..20_000).step_by(97) {
                looks.set(0);
                assert_eq!(tree.best_first(limits(point), order).next(), Some(point));
                assert!(looks.get() < 150, "{}", looks.get());
            }
        }
    }
}
