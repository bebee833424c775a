//! What a copy keeps of one document.

use crate::rules::Answer;
use crate::search::plan::Cells;

/// The part's position, and the lengths of the id, the rank and what only a followed row has.
const HEADER: usize = 4 + 2 + 2 + 4;
const VERSION_SIZE: usize = 8 + 8;
/// The allocator's share of `packed`.
const OVERHEAD: usize = 16;

#[derive(Clone, Default)]
pub struct Row {
    /// A hit with what the lookup copies, or the error that copying gave. `None` if the document
    /// could not be read, so that keys which find it go to the server.
    pub answer: Option<Answer>,
    /// The header, the id, the rank, any version and time cells, and the cells, in one allocation.
    packed: Box<[u8]>,
}

/// Which write made a document. A later write to the same shard has a greater version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DocumentVersion {
    pub primary_term: u64,
    pub seq_no: u64,
}

impl Row {
    /// `None` if the id or the rank is too long. Only a followed row has a version and time cells.
    pub fn new(
        part: u32,
        id: &str,
        rank: &[u8],
        cells: Cells<'_>,
        version: Option<DocumentVersion>,
        time_cells: &[u8],
    ) -> Option<Self> {
        let followed = version.map_or(Vec::new(), |DocumentVersion { primary_term, seq_no }| {
            [&primary_term.to_le_bytes()[..], &seq_no.to_le_bytes(), time_cells].concat()
        });
        let pieces: [&[u8]; 8] = [
            &part.to_le_bytes(),
            &u16::try_from(id.len()).ok()?.to_le_bytes(),
            &u16::try_from(rank.len()).ok()?.to_le_bytes(),
            &u32::try_from(followed.len()).ok()?.to_le_bytes(),
            id.as_bytes(),
            rank,
            &followed,
            cells.0,
        ];
        Some(Self { answer: None, packed: pieces.concat().into() })
    }

    /// The position of the part that it was read from.
    pub fn part(&self) -> u32 {
        u32::from_le_bytes(self.bytes_at(0))
    }

    pub fn id(&self) -> &str {
        str::from_utf8(&self.packed[HEADER..self.rank_start()]).expect("it was packed from text")
    }

    pub fn rank(&self) -> &[u8] {
        &self.packed[self.rank_start()..self.version_start()]
    }

    /// Only for a followed row.
    pub fn version(&self) -> DocumentVersion {
        let start = self.version_start();
        debug_assert!(start + VERSION_SIZE <= self.cells_start(), "only a followed row is asked");
        DocumentVersion {
            primary_term: u64::from_le_bytes(self.bytes_at(start)),
            seq_no: u64::from_le_bytes(self.bytes_at(start + 8)),
        }
    }

    /// What a [`super::filter::FollowedFilter`] reads. Only for a followed row.
    pub fn time_cells(&self) -> Cells<'_> {
        Cells(&self.packed[self.version_start() + VERSION_SIZE..self.cells_start()])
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
        HEADER + usize::from(u16::from_le_bytes(self.bytes_at(4)))
    }

    fn version_start(&self) -> usize {
        self.rank_start() + usize::from(u16::from_le_bytes(self.bytes_at(6)))
    }

    fn cells_start(&self) -> usize {
        self.version_start() + u32::from_le_bytes(self.bytes_at(8)) as usize
    }

    fn bytes_at<const N: usize>(&self, start: usize) -> [u8; N] {
        std::array::from_fn(|at| self.packed[start + at])
    }
}
