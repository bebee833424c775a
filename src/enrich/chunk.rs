//! What became of a batch's records.

use std::ops::Range;
use std::sync::Arc;

use super::decoding::{Encoding, bounds};
use super::working_record::{RecordState, WorkingRecord};
use crate::budget::{Charge, Ticket};
use crate::codec::{Bounds, Encoder, FrameHeader, History, Original, OutputEncoding};
use crate::record::json::Json;
use crate::record::{Copies, Rejection, Tail, Written};
use crate::rules::{Enriched, Labels, Output, SetValues, ShapingStep};

/// Where a record's new value lies in its chunk.
#[derive(Clone)]
enum ValueRange {
    Text(Range<usize>),
    Encoded(Range<usize>),
}

/// The dispositions of some consecutive records.
#[derive(Default)]
pub struct Chunk {
    /// The rewritten records, end to end.
    text: String,
    encoded: Vec<u8>,
    dispositions: Vec<Disposition<ValueRange>>,
    /// One for each record if the job has an `output`, and otherwise none.
    labels: Vec<Labels>,
    label_bytes: usize,
    /// By record, as far as the last that has any.
    frame_headers: Vec<Option<Arc<[FrameHeader]>>>,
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
        working: WorkingRecord<'_>,
        output: Option<&Output>,
        tell: &mut dyn FnMut(ShapingStep<'_, '_>),
    ) {
        let text_start = self.text.len();
        let encoded_start = self.encoded.len();
        let mut labels = Labels::default();
        let disposition =
            self.finish(working, output, &mut labels, tell).unwrap_or_else(|rejection| {
                self.text.truncate(text_start);
                self.encoded.truncate(encoded_start);
                Disposition::Rejected(rejection)
            });
        self.dispositions.push(disposition);
        if output.is_some() {
            self.push_labels(labels);
        }
    }

    pub(super) fn push_labels(&mut self, labels: Labels) {
        self.label_bytes += labels.size();
        self.labels.push(labels);
        debug_assert_eq!(self.labels.len(), self.records(), "every record has its labels");
    }

    /// Adds a record with its tail. `remainder` is given if `remove` has taken anything from it.
    /// Gives `None`, and adds nothing, if it might be rejected.
    pub(super) fn push_with_tail(
        &mut self,
        working: &WorkingRecord<'_>,
        remainder: Option<&str>,
        tail: &Tail,
        written: &Written<'_>,
    ) -> Option<()> {
        let RecordState::Open { json, .. } = &working.state else { return None };
        let (encoding, bounds) = (working.encoding, bounds(working.limits));
        (json.original_text().len() + tail.most_bytes(written) <= bounds.max_size).then_some(())?;
        let value = match (encoding.encoder, encoding.original) {
            (Some(encoder), original) => {
                debug_assert!(remainder.is_none(), "a job that removes anything encodes no tail");
                let start = self.encoded.len();
                if encoder.encode_with_tail(original?, written, bounds, &mut self.encoded).is_none()
                {
                    self.encoded.truncate(start);
                    return None;
                }
                Some(self.note_encoded(start, encoder))
            }
            (None, None) if remainder.is_none() && !tail.has_value(written) => None,
            (None, _) => {
                let start = self.text.len();
                tail.write_after(
                    remainder.unwrap_or(json.original_text()),
                    written,
                    &mut self.text,
                );
                Some(ValueRange::Text(start..self.text.len()))
            }
        };
        self.dispositions.push(Disposition::Output(value));
        Some(())
    }

    /// Adds the record's new value, if it has one. Sets `labels` only for a record that is written out.
    fn finish(
        &mut self,
        working: WorkingRecord<'_>,
        output: Option<&Output>,
        labels: &mut Labels,
        tell: &mut dyn FnMut(ShapingStep<'_, '_>),
    ) -> Result<Disposition<ValueRange>, Box<Rejection>> {
        let WorkingRecord {
            state,
            envelope,
            encoding,
            typing,
            connect,
            outcomes,
            written,
            limits,
            ..
        } = working;
        let bounds @ Bounds { max_size, room } = bounds(limits);
        let (json, unmatched) = match state {
            RecordState::Open { json, unmatched } => (json, unmatched),
            RecordState::Tombstone => {
                if let Some(output) = output {
                    *labels = output.label_tombstone(envelope, room)?;
                }
                return Ok(Disposition::Output(None));
            }
            RecordState::Dropped => return Ok(Disposition::Dropped),
            RecordState::Rejected(rejection) => return Err(rejection),
        };
        let view = json.original_text();
        let destination =
            OutputEncoding { encoder: encoding.encoder, connect: connect.as_deref(), bounds };
        let write = |record: &Json<'_>, SetValues { texts, copies }: SetValues<'_>| {
            let decoded = encoding.decoder.zip(encoding.original);
            let original =
                decoded.map(|(decoder, bytes)| Original { decoder, bytes, view, copies });
            let history = History {
                input: view,
                respelt: envelope.respelt_value,
                by_lookups: written,
                by_set: texts,
                copies,
            };
            typing.finish(record, history, destination, |record| {
                self.write(record, original, encoding, bounds)
            })
        };
        let value = match output {
            Some(output) => {
                let size = json.size(max_size);
                if size > max_size {
                    return Err(Rejection::too_large("after", max_size).into());
                }
                let has_schema = envelope.value_schema.is_some() || connect.is_some();
                let enriched = Enriched {
                    record: json,
                    size,
                    envelope,
                    outcomes: &outcomes,
                    room,
                    has_schema,
                };
                let value;
                (value, *labels) = output.shape(enriched, tell, write)?;
                value
            }
            None => write(&json, SetValues { texts: &[], copies: &Copies::default() })?,
        };
        Ok(if unmatched { Disposition::Unmatched(value) } else { Disposition::Output(value) })
    }

    /// `None` if the record goes as it came.
    fn write(
        &mut self,
        record: &Json<'_>,
        original: Option<Original<'_>>,
        encoding: Encoding<'_>,
        bounds: Bounds,
    ) -> Result<Option<ValueRange>, Rejection> {
        if let Some(encoder) = encoding.encoder {
            let start = self.encoded.len();
            encoder.encode(record, original, bounds, &mut self.encoded)?;
            if !encoding.is_shown {
                return Ok(Some(self.note_encoded(start, encoder)));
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
        Ok(Some(ValueRange::Text(start..self.text.len())))
    }

    /// For the value of the record that is being added, which this encoder wrote from `start` on.
    fn note_encoded(&mut self, start: usize, encoder: &Encoder) -> ValueRange {
        if let Some(headers) = encoder.frame_headers() {
            self.frame_headers.resize(self.dispositions.len(), None);
            self.frame_headers.push(Some(headers.clone()));
        }
        ValueRange::Encoded(start..self.encoded.len())
    }

    /// Those that name the schema of the record's new value, if its bytes do not.
    pub fn frame_headers(&self, record: usize) -> &[FrameHeader] {
        self.frame_headers.get(record).and_then(Option::as_deref).unwrap_or_default()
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
        let bytes = |value: ValueRange| match value {
            ValueRange::Text(range) => &self.text.as_bytes()[range],
            ValueRange::Encoded(range) => &self.encoded[range],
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
