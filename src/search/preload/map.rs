//! A hash map from numbers, which knows its size and gives memory back.

use foldhash::fast::RandomState;

pub struct NumberMap<V>(hashbrown::HashMap<u32, V, RandomState>);

impl<V> Default for NumberMap<V> {
    fn default() -> Self {
        Self(hashbrown::HashMap::default())
    }
}

impl<V> NumberMap<V> {
    pub const SIZE_PER_ENTRY: usize = size_per_entry::<(u32, V)>();

    pub fn get(&self, number: u32) -> Option<&V> {
        self.0.get(&number)
    }

    pub fn get_mut(&mut self, number: u32) -> Option<&mut V> {
        self.0.get_mut(&number)
    }

    pub fn insert(&mut self, number: u32, value: V) -> Option<V> {
        self.0.insert(number, value)
    }

    pub fn remove(&mut self, number: u32) -> Option<V> {
        let removed = self.0.remove(&number);
        if self.0.len() < self.0.capacity() / 4 {
            self.0.shrink_to_fit();
        }
        removed
    }

    /// At least that of a map which has just doubled, so that no doubling comes as a surprise.
    pub fn size(&self) -> usize {
        self.0.allocation_size().max(self.0.len() * Self::SIZE_PER_ENTRY)
    }
}

/// In a hash table that has just doubled, and so is seven sixteenths full. Each place has a byte more.
pub const fn size_per_entry<T>() -> usize {
    ((size_of::<T>() + 1) * 16).div_ceil(7)
}
