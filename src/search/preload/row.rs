//! What a copy keeps of one document besides its answer, packed into bytes.
//!
//! In order they hold the part's position, the cells, the rank and the id, and for a followed row its
//! version and its time cells. Numbers and lengths are varints.

use crate::codec::{ByteReader, put_varint};
use crate::rules::Answer;
use crate::search::plan::Cells;

/// So that a position within a block of rows fits in 32 bits.
const MAX_SIZE: usize = 64 << 20;
/// The allocator's share of a [`RowBuf`].
const OVERHEAD: usize = 16;
const WELL_FORMED: &str = "it is read as it was packed";

#[derive(Clone, Copy, PartialEq)]
pub struct Row<'a>(pub(super) &'a [u8]);

/// A row that is not yet in a table.
#[derive(Default)]
pub struct RowBuf {
    /// A hit with what the lookup copies, or the error that copying gave. `None` if the document
    /// could not be read, so that keys which find it go to the server.
    pub answer: Option<Answer>,
    packed: Vec<u8>,
}

/// Which write made a document. A later write to the same shard has a greater version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DocumentVersion {
    pub primary_term: u64,
    pub seq_no: u64,
}

/// What follows the part's position, in order. Each but the last has its length before it.
#[derive(Clone, Copy)]
enum Piece {
    Cells,
    Rank,
    /// Empty if the id is the first value of the first coordinate, as it often is. No id is empty itself.
    Id,
    /// What only a followed row has.
    Followed,
}

impl RowBuf {
    /// `None` if it is too large. Only a followed row has a version and time cells.
    pub fn new(
        part: u32,
        id: &str,
        rank: &[u8],
        cells: Cells<'_>,
        version: Option<DocumentVersion>,
        time_cells: &[u8],
    ) -> Option<Self> {
        let is_id_in_cells = cells.values(0).next() == Some(id.as_bytes());
        let pieces = [cells.0, rank, if is_id_in_cells { &[] } else { id.as_bytes() }];
        let size = pieces.iter().map(|piece| piece.len()).sum::<usize>() + time_cells.len();
        // The numbers seldom take more.
        let mut packed = Vec::with_capacity(size + 12);
        put_varint(&mut packed, part.into());
        for piece in pieces {
            put_varint(&mut packed, piece.len() as u64);
            packed.extend_from_slice(piece);
        }
        if let Some(DocumentVersion { primary_term, seq_no }) = version {
            put_varint(&mut packed, primary_term);
            put_varint(&mut packed, seq_no);
            packed.extend_from_slice(time_cells);
        }
        (packed.len() <= MAX_SIZE).then_some(Self { answer: None, packed })
    }

    pub fn as_row(&self) -> Row<'_> {
        Row(&self.packed)
    }

    pub fn size(&self) -> usize {
        size_of::<Self>()
            + OVERHEAD
            + self.packed.capacity()
            + self.answer.as_ref().map_or(0, Answer::size)
    }
}

impl<'a> Row<'a> {
    /// The position of the part that it was read from.
    pub fn part(self) -> u32 {
        ByteReader(self.0).varint().expect(WELL_FORMED) as u32
    }

    pub fn cells(self) -> Cells<'a> {
        Cells(self.piece(Piece::Cells))
    }

    pub fn rank(self) -> &'a [u8] {
        self.piece(Piece::Rank)
    }

    pub fn id(self) -> &'a str {
        let id = match self.piece(Piece::Id) {
            [] => self.cells().values(0).next().unwrap_or_default(),
            own => own,
        };
        str::from_utf8(id).unwrap_or_default()
    }

    pub fn is_followed(self) -> bool {
        !self.piece(Piece::Followed).is_empty()
    }

    /// Only for a followed row.
    pub fn version(self) -> DocumentVersion {
        self.followed().0
    }

    /// What a [`super::filter::FollowedFilter`] reads. Only for a followed row.
    pub fn time_cells(self) -> Cells<'a> {
        self.followed().1
    }

    fn followed(self) -> (DocumentVersion, Cells<'a>) {
        let mut rest = ByteReader(self.piece(Piece::Followed));
        let mut number = || rest.varint().expect("only a followed row is asked");
        let version = DocumentVersion { primary_term: number(), seq_no: number() };
        (version, Cells(rest.0))
    }

    fn piece(self, wanted: Piece) -> &'a [u8] {
        let mut rest = ByteReader(self.0);
        rest.varint().expect(WELL_FORMED);
        let mut next = || rest.varint().and_then(|length| rest.take(length)).expect(WELL_FORMED);
        for _ in 0..wanted as usize {
            next();
        }
        if matches!(wanted, Piece::Followed) { rest.0 } else { next() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_gives_back_what_it_was_made_of_and_holds_an_id_once() {
        let long = "é".repeat(200);
        let mut cells = Vec::new();
        Cells::push(&mut cells, 0, long.as_bytes()).unwrap();
        let version = DocumentVersion { primary_term: 300, seq_no: i64::MAX as u64 };
        let sizes = ["a", &long].map(|id| {
            let made = RowBuf::new(1_000, id, b"rank", Cells(&cells), Some(version), b"time");
            let made = made.unwrap();
            let row = made.as_row();
            assert_eq!((row.part(), row.id(), row.rank()), (1_000, id, &b"rank"[..]));
            assert_eq!((row.cells().0, row.time_cells().0), (&cells[..], &b"time"[..]));
            assert_eq!((row.is_followed(), row.version()), (true, version));
            row.0.len()
        });
        assert!(sizes[1] < sizes[0]);
        assert!(!RowBuf::new(0, "a", &[], Cells(&[]), None, &[]).unwrap().as_row().is_followed());
    }
}
