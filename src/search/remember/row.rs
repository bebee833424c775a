//! What a copy keeps of one document.

use crate::rules::Answer;
use crate::search::plan::Cells;

/// The part's position, the sequence number, and the lengths of the id and the rank.
const HEADER: usize = 4 + 8 + 2 + 2;
/// The allocator's share of `packed`.
const OVERHEAD: usize = 16;

#[derive(Clone, Default)]
pub struct Row {
    /// A hit with what the lookup copies, or the error that copying gave. `None` if the document
    /// could not be read, so that keys which find it go to the server.
    pub answer: Option<Answer>,
    /// The header, the id, the rank and the cells, in one allocation.
    packed: Box<[u8]>,
}

impl Row {
    /// `None` if the id or the rank is too long.
    pub fn new(
        (part, number): (u32, u64),
        id: &str,
        rank: &[u8],
        cells: Cells<'_>,
    ) -> Option<Self> {
        let [id_size, rank_size] = [id.len(), rank.len()].map(|size| u16::try_from(size).ok());
        let pieces: [&[u8]; 7] = [
            &part.to_le_bytes(),
            &number.to_le_bytes(),
            &id_size?.to_le_bytes(),
            &rank_size?.to_le_bytes(),
            id.as_bytes(),
            rank,
            cells.0,
        ];
        Some(Self { answer: None, packed: pieces.concat().into() })
    }

    /// The position of the part that it was read from.
    pub fn part(&self) -> u32 {
        u32::from_le_bytes(self.bytes_at(0))
    }

    /// Its `_seq_no`, if the copy follows its index.
    pub fn number(&self) -> u64 {
        u64::from_le_bytes(self.bytes_at(4))
    }

    pub fn id(&self) -> &str {
        str::from_utf8(&self.packed[HEADER..self.rank_start()]).expect("it was packed from text")
    }

    pub fn rank(&self) -> &[u8] {
        &self.packed[self.rank_start()..self.cells_start()]
    }

    pub fn cells(&self) -> Cells<'_> {
        Cells(&self.packed[self.cells_start()..])
    }

    /// Whether both were read from one version of one document.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.packed == other.packed
    }

    /// Whether it is only the place of one that was removed.
    pub fn is_vacant(&self) -> bool {
        self.packed.is_empty()
    }

    pub fn size(&self) -> usize {
        size_of::<Self>()
            + OVERHEAD
            + self.packed.len()
            + self.answer.as_ref().map_or(0, Answer::size)
    }

    fn rank_start(&self) -> usize {
        HEADER + usize::from(u16::from_le_bytes(self.bytes_at(12)))
    }

    fn cells_start(&self) -> usize {
        self.rank_start() + usize::from(u16::from_le_bytes(self.bytes_at(14)))
    }

    fn bytes_at<const N: usize>(&self, start: usize) -> [u8; N] {
        std::array::from_fn(|at| self.packed[start + at])
    }
}
