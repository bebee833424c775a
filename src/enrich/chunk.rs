//! What became of a batch's records.

use std::ops::Range;

use super::draft::{Draft, State};
use crate::budget::{Charge, Ticket};
use crate::record::Rejection;

/// The fates of some consecutive records.
#[derive(Default)]
pub struct Chunk {
    /// The rewritten records, end to end.
    text: String,
    fates: Vec<Fate<Range<usize>>>,
    charge: Option<Charge>,
}

/// Where a record goes, with its new value; `None` if it goes as it came.
#[derive(Clone)]
pub enum Fate<V> {
    Output(Option<V>),
    Unmatched(Option<V>),
    Dropped,
    Rejected(Box<Rejection>),
}

impl Chunk {
    pub(super) fn with_capacity(bytes: usize, records: usize) -> Self {
        Self {
            text: String::with_capacity(bytes),
            fates: Vec::with_capacity(records),
            charge: None,
        }
    }

    pub(super) fn rejecting(rejection: Rejection) -> Self {
        Self { fates: vec![Fate::Rejected(rejection.into())], ..Self::default() }
    }

    pub(super) fn charge_to(&mut self, ticket: &Ticket) {
        self.charge = Some(ticket.charge(self.text.len()));
    }

    pub(super) fn push(&mut self, draft: Draft<'_>, max_size: usize) {
        let fate = match draft.state {
            State::Tombstone => Fate::Output(None),
            State::Dropped => Fate::Dropped,
            State::Rejected(rejection) => Fate::Rejected(rejection),
            State::Open { json, unmatched } => {
                let start = self.text.len();
                let value = json.is_edited().then(|| {
                    json.write(&mut self.text, start + max_size);
                    start..self.text.len()
                });
                if self.text.len() - start > max_size {
                    self.text.truncate(start);
                    Fate::Rejected(Rejection::too_large("after", max_size).into())
                } else if unmatched {
                    Fate::Unmatched(value)
                } else {
                    Fate::Output(value)
                }
            }
        };
        self.fates.push(fate);
    }

    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    pub fn records(&self) -> usize {
        self.fates.len()
    }

    pub fn fate(&self, record: usize) -> Fate<&str> {
        let text = |range: &Option<Range<usize>>| range.clone().map(|range| &self.text[range]);
        match &self.fates[record] {
            Fate::Output(value) => Fate::Output(text(value)),
            Fate::Unmatched(value) => Fate::Unmatched(text(value)),
            Fate::Dropped => Fate::Dropped,
            Fate::Rejected(rejection) => Fate::Rejected(rejection.clone()),
        }
    }

    pub fn fates(&self) -> impl Iterator<Item = Fate<&str>> {
        (0..self.records()).map(|record| self.fate(record))
    }
}
