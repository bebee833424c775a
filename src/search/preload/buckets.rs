//! The slots of a table's rows, by the hashes of their terms.

use smallvec::{SmallVec, smallvec};

use super::map::NumberMap;
use super::tree::Tree;
use crate::search::plan::PointLimits;

/// So many rows of one term are looked at one by one.
const FEW: usize = 16;
/// Stands for the slots of a hash that has several.
const SEVERAL: u32 = u32::MAX;

pub type Slots = SmallVec<[u32; 4]>;

/// Terms may share a hash, since each row is judged anyway.
#[derive(Default)]
pub struct Buckets {
    /// Most hashes have one slot, which keeps this small.
    slots: NumberMap<u32>,
    postings: NumberMap<Postings>,
    /// What the postings have allocated.
    allocated: usize,
}

pub enum Bucket<'a> {
    Few(&'a [u32]),
    Many(&'a Tree),
}

/// The rows of a hash that has several.
enum Postings {
    Few(Slots),
    Many(Box<Tree>),
}

/// `limits` and `order` tell of the row in a slot, as a [`Tree`] needs.
impl Buckets {
    /// Roughly the most that a row takes for each of its terms.
    pub const SIZE_PER_TERM: usize = NumberMap::<u32>::SIZE_PER_ENTRY + Tree::SIZE_PER_ROW;

    pub fn get(&self, hash: u32) -> Bucket<'_> {
        match self.slots.get(hash) {
            None => Bucket::Few(&[]),
            Some(&SEVERAL) => match self.postings.get(hash).expect("its slot says so") {
                Postings::Few(slots) => Bucket::Few(slots),
                Postings::Many(tree) => Bucket::Many(tree),
            },
            Some(slot) => Bucket::Few(std::slice::from_ref(slot)),
        }
    }

    pub fn insert<O: Ord>(
        &mut self,
        hash: u32,
        slot: u32,
        limits: impl Fn(u32) -> PointLimits,
        order: impl Fn(u32) -> O,
    ) {
        let Some(other) = self.slots.insert(hash, slot) else { return };
        self.slots.insert(hash, SEVERAL);
        let Some(postings) = self.postings.get_mut(hash) else {
            self.postings.insert(hash, Postings::Few(smallvec![other, slot]));
            return;
        };
        self.allocated -= postings.allocated();
        match postings {
            Postings::Few(slots) if slots.len() < FEW => slots.push(slot),
            Postings::Few(slots) => {
                let mut tree = Box::<Tree>::default();
                for slot in slots.iter().copied().chain([slot]) {
                    tree.insert(slot, limits(slot), &order);
                }
                *postings = Postings::Many(tree);
            }
            Postings::Many(tree) => tree.insert(slot, limits(slot), &order),
        }
        self.allocated += postings.allocated();
    }

    pub fn remove<O: Ord>(
        &mut self,
        hash: u32,
        slot: u32,
        limits: PointLimits,
        order: impl Fn(u32) -> O,
    ) {
        if let Some(postings) = self.postings.get_mut(hash) {
            self.allocated -= postings.allocated();
            let is_left_empty = match postings {
                Postings::Few(slots) => {
                    slots.retain(|other| *other != slot);
                    slots.is_empty()
                }
                Postings::Many(tree) => {
                    tree.remove(slot, limits, &order);
                    tree.is_empty()
                }
            };
            if !is_left_empty {
                self.allocated += postings.allocated();
                return;
            }
            self.postings.remove(hash);
        }
        self.slots.remove(hash);
    }

    pub fn size(&self) -> usize {
        self.slots.size() + self.postings.size() + self.allocated
    }
}

impl Postings {
    fn allocated(&self) -> usize {
        match self {
            Self::Few(slots) if slots.spilled() => slots.capacity() * size_of::<u32>(),
            Self::Few(_) => 0,
            Self::Many(tree) => tree.size(),
        }
    }
}
