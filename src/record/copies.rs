//! Which values of a record are copies of others, so that they can be written as those were read.

use std::collections::BTreeMap;

use super::json::Json;

/// By the address of each copy's text.
#[derive(Default)]
pub struct Copies(BTreeMap<usize, CopySource>);

struct CopySource {
    address: usize,
    /// How many bytes the copy has in common with it.
    length: usize,
}

impl Copies {
    /// Roughly the memory that it takes.
    pub fn size(&self) -> usize {
        2 * self.0.len() * size_of::<(usize, CopySource)>()
    }

    /// Notes that `copy` holds what `original` now does. Both texts have to outlive this.
    pub fn note(&mut self, copy: &Json<'_>, original: &Json<'_>) {
        let address = original.original_text().as_ptr().addr();
        let start = copy.original_text().as_ptr().addr();
        if !original.is_edited() {
            self.0.insert(start, CopySource { address, length: copy.original_text().len() });
            return;
        }
        // Only the opening bracket is sure to be where it was.
        self.0.insert(start, CopySource { address, length: 1 });
        for (copy, original) in copy.children().iter().zip(original.children()) {
            self.note(&copy.value, &original.value);
        }
    }

    /// The address of a value's text before it was copied any number of times.
    pub fn first_address(&self, value: &Json<'_>) -> usize {
        let mut address = value.original_text().as_ptr().addr();
        while let Some((start, original)) = self.0.range(..=address).next_back()
            && address - start < original.length
        {
            address = original.address + (address - start);
        }
        address
    }

    /// Where in `text` a value stands, or stood before it was copied.
    pub fn offset_in(&self, text: &str, value: &Json<'_>) -> Option<usize> {
        let offset = self.first_address(value).checked_sub(text.as_ptr().addr());
        offset.filter(|offset| *offset < text.len())
    }
}
