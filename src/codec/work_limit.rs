//! Bounds the time, memory and depth that one record may take, whatever its counts claim.

use super::error::{CodecError, Result};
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

#[derive(Clone, Copy)]
pub struct WorkLimit {
    steps: usize,
    depth: usize,
    /// What is left of them.
    pub bounds: Bounds,
}

impl WorkLimit {
    pub fn new(size: usize, bounds: Bounds) -> Self {
        let steps = size.saturating_mul(STEPS_PER_BYTE).saturating_add(FREE_STEPS);
        Self { steps, depth: 0, bounds }
    }

    /// To be called for each value, with the size of the result so far.
    pub fn step(&mut self, size: usize) -> Result<()> {
        self.steps = self.steps.checked_sub(1).ok_or_else(CodecError::too_large)?;
        if size > self.bounds.max_size { Err(CodecError::too_large()) } else { Ok(()) }
    }

    pub fn occupy(&mut self, bytes: usize) -> Result<()> {
        self.bounds.room = self.bounds.room.checked_sub(bytes).ok_or_else(CodecError::too_large)?;
        Ok(())
    }

    pub fn open(&mut self, node: &Json<'_>) -> Result<()> {
        self.occupy(node.open_within(self.bounds.room / CHILD_SIZE).unwrap_or(usize::MAX))
    }

    pub fn descend(&mut self) -> Result<()> {
        if self.depth == MAX_DEPTH {
            return Err(CodecError::too_deep());
        }
        self.depth += 1;
        Ok(())
    }

    pub fn ascend(&mut self) {
        debug_assert!(self.depth > 0, "each ascent follows a descent");
        self.depth -= 1;
    }
}
