//! Bounds the time, memory and depth that one record may take, whatever its counts claim.

use super::flaw::Flaw;
use crate::record::json::{CHILD_SIZE, Json, MAX_DEPTH};

/// A null takes no bytes in Avro, so size alone bounds nothing.
const FREE_STEPS: usize = 1 << 20;
const STEPS_PER_BYTE: usize = 16;

#[derive(Clone, Copy)]
pub struct Bounds {
    /// The most bytes of a result.
    pub max_size: usize,
    /// The most memory besides that.
    pub room: usize,
}

pub struct Effort {
    steps: usize,
    room: usize,
    depth: usize,
    max_size: usize,
}

impl Effort {
    pub fn new(size: usize, Bounds { max_size, room }: Bounds) -> Self {
        let steps = size.saturating_mul(STEPS_PER_BYTE).saturating_add(FREE_STEPS);
        Self { steps, room, depth: 0, max_size }
    }

    /// What is left of them.
    pub fn bounds(&self) -> Bounds {
        Bounds { max_size: self.max_size, room: self.room }
    }

    /// To be called for each value, with the size of the result so far.
    pub fn step(&mut self, size: usize) -> Result<(), Flaw> {
        self.steps = self.steps.checked_sub(1).ok_or_else(Flaw::too_large)?;
        if size > self.max_size { Err(Flaw::too_large()) } else { Ok(()) }
    }

    pub fn occupy(&mut self, bytes: usize) -> Result<(), Flaw> {
        self.room = self.room.checked_sub(bytes).ok_or_else(Flaw::too_large)?;
        Ok(())
    }

    pub fn vacate(&mut self, bytes: usize) {
        self.room += bytes;
    }

    pub fn open(&mut self, node: &Json<'_>) -> Result<(), Flaw> {
        self.occupy(node.open_within(self.room / CHILD_SIZE).unwrap_or(usize::MAX))
    }

    pub fn descend(&mut self) -> Result<(), Flaw> {
        if self.depth == MAX_DEPTH {
            return Err(Flaw::too_deep());
        }
        self.depth += 1;
        Ok(())
    }

    pub fn ascend(&mut self) {
        self.depth -= 1;
    }
}
