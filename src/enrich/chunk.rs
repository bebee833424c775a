//! What became of a batch's records.

use std::ops::Range;

use super::decoding::{Encoding, bounds};
use super::draft::{Draft, State};
use crate::budget::{Charge, Ticket};
use crate::codec::{Bounds, Destination, History, Original};
use crate::config::Limits;
use crate::record::json::Json;
use crate::record::{Copies, Rejection, Tail, Written};
use crate::rules::{Enriched, Labels, Output, SetValues, ShapingStep};

/// Where a record's new value lies in its chunk.
#[derive(Clone)]
enum Span {
    Text(Range<usize>),
    Encoded(Range<usize>),
}

/// The dispositions of some consecutive records.
#[derive(Default)]
pub struct Chunk {
    /// The rewritten records, end to end.
    text: String,
    encoded: Vec<u8>,
    dispositions: Vec<Disposition<Span>>,
    /// One for each record if the job has an `output`, and otherwise none.
    labels: Vec<Labels>,
    label_bytes: usize,
    charge: Option<Charge>,
}

/// Where a record goes, with its new value; `None` if it goes as it came.
#[derive(Clone)]
pub enum Disposition<V> {
    Output(Option<V>),
    Unmatched(Option<V>),
    Dropped,
    Rejected(Box<Rejection>),
}

impl Chunk {
    pub(super) fn with_capacity(bytes: usize, records: usize) -> Self {
        Self {
            text: String::with_capacity(bytes),
            dispositions: Vec::with_capacity(records),
            ..Self::default()
        }
    }

    pub(super) fn rejecting(rejection: Rejection) -> Self {
        Self { dispositions: vec![Disposition::Rejected(rejection.into())], ..Self::default() }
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
        let starts = (self.text.len(), self.encoded.len());
        let (disposition, labels) =
            self.finish(draft, output, limits, tell).unwrap_or_else(|rejection| {
                self.text.truncate(starts.0);
                self.encoded.truncate(starts.1);
                (Disposition::Rejected(rejection), None)
            });
        self.dispositions.push(disposition);
        if output.is_some() {
            let labels = labels.unwrap_or_default();
            self.label_bytes += labels.size();
            self.labels.push(labels);
        }
    }

    /// Adds a record that only gains its tail. Gives `None`, and adds nothing, if it would be rejected.
    pub(super) fn push_with_tail(
        &mut self,
        (record, encoding): (&str, Encoding<'_>),
        (tail, written): (&Tail, &Written<'_>),
        bounds: Bounds,
    ) -> Option<()> {
        let span = match (encoding.encoder, encoding.original) {
            (Some(encoder), original) => {
                let start = self.encoded.len();
                if encoder.encode_with_tail(original?, written, bounds, &mut self.encoded).is_none()
                {
                    self.encoded.truncate(start);
                    return None;
                }
                Some(Span::Encoded(start..self.encoded.len()))
            }
            (None, None) if !tail.has_value(written) => None,
            (None, _) => {
                let start = self.text.len();
                self.text.push_str(record.strip_suffix('}')?);
                tail.write_json(written, ',', &mut self.text);
                if self.text.len() - start > bounds.max_size {
                    self.text.truncate(start);
                    return None;
                }
                Some(Span::Text(start..self.text.len()))
            }
        };
        self.dispositions.push(Disposition::Output(span));
        Some(())
    }

    /// Adds the record's new value, if it has one.
    fn finish(
        &mut self,
        draft: Draft<'_>,
        output: Option<&Output>,
        limits: Limits,
        tell: &mut dyn FnMut(ShapingStep<'_, '_>),
    ) -> Result<(Disposition<Span>, Option<Labels>), Box<Rejection>> {
        let Draft { state, envelope, encoding, typing, connect, outcomes, written, .. } = draft;
        let bounds @ Bounds { max_size, room } = bounds(limits);
        let (json, unmatched) = match state {
            State::Open { json, unmatched } => (json, unmatched),
            State::Tombstone => {
                let labels =
                    output.map(|output| output.label_tombstone(envelope, room)).transpose()?;
                return Ok((Disposition::Output(None), labels));
            }
            State::Scanned(_) => unreachable!("it takes the shortcut, or is opened"),
            State::Dropped => return Ok((Disposition::Dropped, None)),
            State::Rejected(rejection) => return Err(rejection),
        };
        let view = json.original_text();
        let destination =
            Destination { encoder: encoding.encoder, connect: connect.as_deref(), bounds };
        let write = |record: &Json<'_>, SetValues { texts, copies }: SetValues<'_>| {
            let decoded = encoding.decoder.zip(encoding.original);
            let original =
                decoded.map(|(decoder, bytes)| Original { decoder, bytes, view, copies });
            let history = History { input: view, by_lookups: written, by_set: texts, copies };
            typing.finish(record, history, destination, |record| {
                self.write(record, original, encoding, bounds)
            })
        };
        let (value, labels) = match output {
            Some(output) => {
                let size = json.size(max_size);
                if size > max_size {
                    return Err(Rejection::too_large("after", max_size).into());
                }
                let has_schema = envelope.value_schema.is_some() || connect.is_some();
                let (record, outcomes) = (json.reborrow(), &outcomes);
                let enriched = Enriched { record, size, envelope, outcomes, room, has_schema };
                output.shape(enriched, tell, write).map(|(value, labels)| (value, Some(labels)))?
            }
            None => (write(&json, SetValues { texts: &[], copies: &Copies::default() })?, None),
        };
        Ok((
            if unmatched { Disposition::Unmatched(value) } else { Disposition::Output(value) },
            labels,
        ))
    }

    /// `None` if the record goes as it came.
    fn write(
        &mut self,
        record: &Json<'_>,
        original: Option<Original<'_>>,
        encoding: Encoding<'_>,
        bounds: Bounds,
    ) -> Result<Option<Span>, Rejection> {
        if let Some(encoder) = encoding.encoder {
            let start = self.encoded.len();
            encoder.encode(record, original, bounds, &mut self.encoded)?;
            if !encoding.is_shown {
                return Ok(Some(Span::Encoded(start..self.encoded.len())));
            }
        }
        if !record.is_edited() && encoding.original.is_none() {
            return Ok(None);
        }
        let start = self.text.len();
        record.write(&mut self.text, start + bounds.max_size);
        if self.text.len() - start > bounds.max_size {
            return Err(Rejection::too_large("after", bounds.max_size));
        }
        Ok(Some(Span::Text(start..self.text.len())))
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + self.encoded.len() + self.label_bytes
    }

    pub fn labels(&self, record: usize) -> Option<&Labels> {
        self.labels.get(record)
    }

    pub fn records(&self) -> usize {
        self.dispositions.len()
    }

    pub fn disposition(&self, record: usize) -> Disposition<&[u8]> {
        let bytes = |span: Span| match span {
            Span::Text(range) => &self.text.as_bytes()[range],
            Span::Encoded(range) => &self.encoded[range],
        };
        match &self.dispositions[record] {
            Disposition::Output(value) => Disposition::Output(value.clone().map(bytes)),
            Disposition::Unmatched(value) => Disposition::Unmatched(value.clone().map(bytes)),
            Disposition::Dropped => Disposition::Dropped,
            Disposition::Rejected(rejection) => Disposition::Rejected(rejection.clone()),
        }
    }

    pub fn dispositions(&self) -> impl Iterator<Item = Disposition<&[u8]>> {
        (0..self.records()).map(|record| self.disposition(record))
    }
}
