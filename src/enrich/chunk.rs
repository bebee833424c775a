//! What became of a batch's records.

use std::ops::Range;

use super::draft::{Draft, State};
use crate::budget::{Charge, Ticket};
use crate::config::Limits;
use crate::record::Rejection;
use crate::rules::{Enriched, Labels, Output, Shaped, ShapingStep};

/// A part of a chunk's text.
type Span = Range<usize>;

/// The fates of some consecutive records.
#[derive(Default)]
pub struct Chunk {
    /// The rewritten records, end to end.
    text: String,
    fates: Vec<Fate<Span>>,
    /// One for each record if the job has an `output`, and otherwise none.
    labels: Vec<Labels>,
    label_bytes: usize,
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
            ..Self::default()
        }
    }

    pub(super) fn rejecting(rejection: Rejection) -> Self {
        Self { fates: vec![Fate::Rejected(rejection.into())], ..Self::default() }
    }

    pub(super) fn charge_to(&mut self, ticket: &Ticket) {
        self.charge = Some(ticket.charge(self.bytes()));
    }

    pub(super) fn push(
        &mut self,
        draft: Draft<'_>,
        output: Option<&Output>,
        limits: Limits,
        tell: &mut dyn FnMut(ShapingStep<'_, '_>),
    ) {
        let start = self.text.len();
        let (fate, labels) = self.finish(draft, output, limits, tell).unwrap_or_else(|rejection| {
            self.text.truncate(start);
            (Fate::Rejected(rejection), None)
        });
        self.fates.push(fate);
        if output.is_some() {
            let labels = labels.unwrap_or_default();
            self.label_bytes += labels.size();
            self.labels.push(labels);
        }
    }

    /// Adds the record's new value to `text`, if it has one.
    fn finish(
        &mut self,
        draft: Draft<'_>,
        output: Option<&Output>,
        limits: Limits,
        tell: &mut dyn FnMut(ShapingStep<'_, '_>),
    ) -> Result<(Fate<Span>, Option<Labels>), Box<Rejection>> {
        let Draft { state, envelope, outcomes, .. } = draft;
        let (start, max_size, room) =
            (self.text.len(), limits.record_size.0, limits.memory_per_record() / 2);
        let (json, unmatched) = match state {
            State::Open { json, unmatched } => (json, unmatched),
            State::Tombstone => {
                let labels =
                    output.map(|output| output.label_tombstone(envelope, room)).transpose()?;
                return Ok((Fate::Output(None), labels));
            }
            State::Dropped => return Ok((Fate::Dropped, None)),
            State::Rejected(rejection) => return Err(rejection),
        };
        if json.is_edited() {
            json.write(&mut self.text, start + max_size);
        }
        let (original, mut labels) = (json.original_text(), None);
        if let Some(output) = output
            && self.text.len() - start <= max_size
        {
            drop(json);
            let text = if self.text.len() > start { &self.text[start..] } else { original };
            let enriched = Enriched { text, envelope, outcomes: &outcomes, room, max_size };
            let Shaped { value, labels: found } = output.shape(&enriched, tell)?;
            if let Some(value) = value {
                self.text.replace_range(start.., &value);
            }
            labels = Some(found);
        }
        if self.text.len() - start > max_size {
            return Err(Rejection::too_large("after", max_size).into());
        }
        let value = Some(start..self.text.len()).filter(|range| !range.is_empty());
        Ok((if unmatched { Fate::Unmatched(value) } else { Fate::Output(value) }, labels))
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + self.label_bytes
    }

    pub fn labels(&self, record: usize) -> Option<&Labels> {
        self.labels.get(record)
    }

    pub fn records(&self) -> usize {
        self.fates.len()
    }

    pub fn fate(&self, record: usize) -> Fate<&str> {
        let text = |range: &Option<Span>| range.clone().map(|range| &self.text[range]);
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
