//! What inlay keeps of a document to compare it with keys: the values of each coordinate's field.
//!
//! They come from doc values and not from `_source`, where the same value may be an array, a number,
//! a dotted name, a `null_value` or a `copy_to`. A range has none that a search gives, and the `fields`
//! option drops one with a null bound, so that alone is read from `_source`.

/// Each value is a coordinate's position, two bytes of length, and the value.
#[derive(Clone, Copy, PartialEq)]
pub struct Cells<'a>(pub &'a [u8]);

impl<'a> Cells<'a> {
    pub const MAX_COORDINATES: usize = u8::MAX as usize;

    /// Gives `None` for a value that is longer than any which Lucene indexes.
    pub fn push(bytes: &mut Vec<u8>, coordinate: usize, value: &[u8]) -> Option<()> {
        bytes.push(coordinate.try_into().ok()?);
        bytes.extend(u16::try_from(value.len()).ok()?.to_le_bytes());
        bytes.extend(value);
        Some(())
    }

    pub fn values(self, coordinate: usize) -> impl Iterator<Item = &'a [u8]> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            while let Some((&[position, low, high], after)) = rest.split_first_chunk() {
                let value;
                (value, rest) = after.split_at(u16::from_le_bytes([low, high]).into());
                if usize::from(position) == coordinate {
                    return Some(value);
                }
            }
            None
        })
    }
}
