//! The rows of a table with their answers, end to end in small blocks.
//!
//! That spares each row the allocator's overhead. A block has no gaps, so a row that is
//! removed leaves nothing to collect.

use std::ops::Range;

use super::map::NumberMap;
use super::row::{Row, RowBuf};
use crate::codec::{ByteReader, put_varint};
use crate::rules::{Answer, Copied};

const ROWS_PER_BLOCK: usize = 32;
/// A longer answer is kept apart, where it is shared and not copied.
const MAX_PACKED_ANSWER: usize = 512;
/// The allocator's share of a block.
const OVERHEAD: usize = 16;

/// A row is known by its slot. Until one is removed, slots come in the order of adding.
#[derive(Default)]
pub struct Rows {
    blocks: Vec<Block>,
    slots: u32,
    vacant: Vec<u32>,
    /// Errors and long answers, by slot.
    apart: NumberMap<Answer>,
    /// What the blocks and those answers have allocated.
    allocated: usize,
}

#[derive(Default)]
struct Block {
    bytes: Vec<u8>,
    /// Where each slot's bytes end. A vacant one has none.
    ends: [u32; ROWS_PER_BLOCK],
}

/// What a slot holds: one more than the length of its packed answer, or else 0; that answer; the row.
#[derive(Clone, Copy)]
pub struct Stored<'a>(pub &'a [u8]);

#[derive(PartialEq)]
pub enum StoredAnswer<'a> {
    /// The [lines](Copied::lines) of a hit.
    Packed(&'a [u8]),
    Apart(&'a Answer),
}

impl Rows {
    /// Gives the row's slot.
    pub fn insert(&mut self, row: &RowBuf) -> u32 {
        let slot = self.vacant.pop().unwrap_or(self.slots);
        self.slots = self.slots.max(slot + 1);
        self.blocks.resize_with((self.slots as usize).div_ceil(ROWS_PER_BLOCK), Block::default);
        let packed = match &row.answer {
            Some(Answer::Hit(copied)) if copied.lines().len() <= MAX_PACKED_ANSWER => {
                Some(copied.lines().as_bytes())
            }
            Some(answer) => {
                self.allocated += answer.size();
                self.apart.insert(slot, answer.clone());
                None
            }
            None => None,
        };
        let (lines, row) = (packed.unwrap_or_default(), row.as_row().0);
        let mut stored = Vec::with_capacity(2 + lines.len() + row.len());
        put_varint(&mut stored, packed.map_or(0, |lines| lines.len() as u64 + 1));
        stored.extend_from_slice(lines);
        stored.extend_from_slice(row);
        self.replace(slot, &stored);
        slot
    }

    pub fn remove(&mut self, slot: u32) {
        debug_assert!(!self.stored(slot).0.is_empty(), "a row is removed once");
        self.allocated -= self.apart.remove(slot).as_ref().map_or(0, Answer::size);
        self.replace(slot, &[]);
        self.vacant.push(slot);
    }

    fn replace(&mut self, slot: u32, new: &[u8]) {
        let Block { bytes, ends } = &mut self.blocks[slot as usize / ROWS_PER_BLOCK];
        let old = range_of(slot, ends);
        for end in &mut ends[slot as usize % ROWS_PER_BLOCK..] {
            *end = *end - old.len() as u32 + new.len() as u32;
        }
        self.allocated -= bytes.capacity();
        bytes.reserve_exact(new.len().saturating_sub(old.len()));
        bytes.splice(old, new.iter().copied());
        // A little room stays, since an update removes a row and then adds one like it.
        if bytes.capacity() > bytes.len() + bytes.len() / 8 {
            bytes.shrink_to_fit();
        }
        self.allocated += bytes.capacity();
    }

    pub fn stored(&self, slot: u32) -> Stored<'_> {
        let Block { bytes, ends } = &self.blocks[slot as usize / ROWS_PER_BLOCK];
        Stored(&bytes[range_of(slot, ends)])
    }

    pub fn get(&self, slot: u32) -> Row<'_> {
        self.stored(slot).split().1
    }

    /// `None` if the document could not be read.
    pub fn answer(&self, slot: u32) -> Option<StoredAnswer<'_>> {
        match self.stored(slot).split().0 {
            Some(lines) => Some(StoredAnswer::Packed(lines)),
            None => self.apart.get(slot).map(StoredAnswer::Apart),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, Row<'_>)> {
        let slots = (0..self.slots).filter(|slot| !self.stored(*slot).0.is_empty());
        slots.map(|slot| (slot, self.get(slot)))
    }

    pub fn len(&self) -> usize {
        self.slots as usize - self.vacant.len()
    }

    pub fn size(&self) -> usize {
        self.allocated
            + self.blocks.len() * (size_of::<Block>() + OVERHEAD)
            + self.vacant.capacity() * size_of::<u32>()
            + self.apart.size()
    }
}

fn range_of(slot: u32, ends: &[u32; ROWS_PER_BLOCK]) -> Range<usize> {
    let position = slot as usize % ROWS_PER_BLOCK;
    position.checked_sub(1).map_or(0, |before| ends[before] as usize)..ends[position] as usize
}

impl<'a> Stored<'a> {
    /// Gives the packed answer, if there is one, and the row.
    pub fn split(self) -> (Option<&'a [u8]>, Row<'a>) {
        let mut rest = ByteReader(self.0);
        let length = rest.varint().expect("the slot is not vacant").checked_sub(1);
        let lines = length.map(|length| rest.take(length).expect("it is read as it was packed"));
        (lines, Row(rest.0))
    }
}

impl From<StoredAnswer<'_>> for Answer {
    fn from(stored: StoredAnswer<'_>) -> Self {
        match stored {
            StoredAnswer::Packed(lines) => {
                Self::Hit(Copied::new(str::from_utf8(lines).expect("it was packed from text")))
            }
            StoredAnswer::Apart(answer) => answer.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::record::Kind;
    use crate::search::plan::Cells;

    #[test]
    fn it_holds_what_a_map_holds_and_gives_back_the_memory_of_what_is_removed() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut rows, mut expected) = (Rows::default(), BTreeMap::new());
        for turn in 0..3_000 {
            if rng.u8(..3) == 0
                && let Some(slot) = rng.choice(expected.keys().copied())
            {
                rows.remove(slot);
                expected.remove(&slot);
                continue;
            }
            let id = turn.to_string().repeat(rng.usize(1..50));
            let mut row = RowBuf::new(0, &id, &[], Cells(&[]), None, &[]).unwrap();
            row.answer = match rng.u8(..8) {
                0 => None,
                1 => Some(Kind::MissingValue.because(&id).into()),
                2 => Some(Answer::Hit(Copied::default())),
                _ => Some(Answer::Hit(Copied::new("é".repeat(rng.usize(..400))))),
            };
            assert!(expected.insert(rows.insert(&row), (id, row.answer)).is_none());
        }
        let held = rows
            .iter()
            .map(|(slot, row)| (slot, (row.id().to_owned(), rows.answer(slot).map(Answer::from))));
        assert_eq!(BTreeMap::from_iter(held), expected);
        assert_eq!(rows.len(), expected.len());

        expected.into_keys().for_each(|slot| rows.remove(slot));
        assert_eq!(rows.allocated, 0);
        assert!(rows.size() < 16 * rows.slots as usize, "{}", rows.size());
    }
}
