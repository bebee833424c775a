//! Which of the job's writes a value in a record came from, as the address of its text tells.

use std::collections::BTreeMap;

/// The texts that the job's writes put into a record. They have to outlive this.
#[derive(Default)]
pub struct WrittenTexts {
    /// The length of each, by the position of its write and its address.
    lengths: BTreeMap<(usize, usize), usize>,
}

impl WrittenTexts {
    /// Roughly the memory that it takes.
    pub fn size(&self) -> usize {
        2 * self.lengths.len() * size_of::<[usize; 3]>()
    }

    pub fn note(&mut self, write: usize, text: &str) {
        self.lengths.insert((write, text.as_ptr().addr()), text.len());
    }

    pub(super) fn has_address(&self, write: usize, address: usize) -> bool {
        let nearest = self.lengths.range((write, 0)..=(write, address)).next_back();
        nearest.is_some_and(|((_, start), length)| address - start < *length)
    }
}
