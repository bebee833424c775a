//! Puts the view of a record that has a schema in place of its bytes, so that the lookups see only JSON.

use jiff::Timestamp;

use super::Input;
use crate::codec::{Bounds, Decoder, Encoder};
use crate::config::Limits;
use crate::record::{OwnedRecord, Rejection, Respelt};
use crate::registry::{Framing, Framings, RawRecord, SchemaSource};

/// Holds a slice's views, which its working records borrow.
#[derive(Default)]
pub struct Views {
    decoded: boxcar::Vec<Result<String, Rejection>>,
    respelt: boxcar::Vec<Respelt>,
}

impl Views {
    pub fn keep_respelt(&self, view: Respelt) -> &Respelt {
        &self.respelt[self.respelt.push(view)]
    }
}

/// How a record leaves, if not as the plain JSON that it came as.
#[derive(Clone, Copy, Default)]
pub struct Encoding<'a> {
    /// `None` for plain JSON.
    pub encoder: Option<&'a Encoder>,
    /// What decoded it, and from which bytes, if it has a schema.
    pub decoder: Option<&'a Decoder>,
    pub original: Option<&'a [u8]>,
    /// The memory of its views.
    pub memory: usize,
    /// Whether it is encoded only to see that it can be, and then leaves as JSON.
    pub is_shown: bool,
}

pub fn bounds(limits: Limits) -> Bounds {
    Bounds { max_size: limits.record_size.0, room: limits.memory_per_record() / 2 }
}

/// A record as the lookups see it.
#[derive(Clone, Copy)]
pub struct DecodedInput<'a> {
    pub input: Input<'a>,
    pub encoding: Encoding<'a>,
    pub views: &'a Views,
}

/// `None` for a job that has no schemas.
pub async fn framings<'a>(
    schemas: Option<&SchemaSource>,
    inputs: impl Iterator<Item = Input<'a>>,
) -> anyhow::Result<Option<Framings<'a>>> {
    let Some(schemas) = schemas else { return Ok(None) };
    let raw = |input: Input<'a>| RawRecord {
        value: input.value.ok().flatten(),
        envelope: input.envelope,
        is_dead_letter: input.is_dead_letter,
    };
    schemas.framings(&Vec::from_iter(inputs.map(raw))).await.map(Some)
}

pub fn decode<'a>(
    mut input: Input<'a>,
    framings: Option<&'a Framings<'_>>,
    position: usize,
    views: &'a Views,
    limits: Limits,
) -> DecodedInput<'a> {
    let Some(framings) = framings else {
        return DecodedInput { input, encoding: Encoding::default(), views };
    };
    let mut encoding =
        Encoding { encoder: framings.plain_encoder.as_deref(), ..Encoding::default() };
    let mut view_of = |framing: &Framing<'_>| {
        let view = match framing {
            Framing::Plain => return None,
            Framing::Unreadable(rejection) => Err(Rejection::clone(rejection)),
            Framing::Framed(_, bytes) if bytes.len() > limits.record_size.0 => {
                Err(Rejection::too_large("before", limits.record_size.0))
            }
            Framing::Framed(transcoder, bytes) => transcoder.decode(bytes, bounds(limits)),
        };
        encoding.memory += view.as_ref().map_or(0, String::capacity);
        Some(&views.decoded[views.decoded.push(view)])
    };
    input.envelope.decoded_key = framings.keys.get(position).and_then(&mut view_of);
    if let Some(Framing::Framed(transcoder, _)) = framings.keys.get(position) {
        input.envelope.key_schema = Some(&transcoder.decoder);
    }
    if let Some(view) = view_of(&framings.values[position]) {
        input.value = view.as_ref().map(|view| Some(view.as_bytes()));
    }
    if let Framing::Framed(transcoder, bytes) = &framings.values[position] {
        encoding.encoder = transcoder.encoder.as_deref();
        encoding.original = Some(*bytes);
        encoding.decoder = Some(&transcoder.decoder);
        input.envelope.value_schema = Some(&transcoder.decoder);
    }
    DecodedInput { input, encoding, views }
}

/// A tool's records, and all that their decoded forms borrow from.
pub struct DecodedSample<'r> {
    records: &'r [OwnedRecord],
    framings: Option<Framings<'r>>,
    views: Views,
}

impl<'r> DecodedSample<'r> {
    pub async fn new(
        records: &'r [OwnedRecord],
        schemas: Option<&SchemaSource>,
    ) -> anyhow::Result<Self> {
        let framings = framings(schemas, records.iter().map(Input::from)).await?;
        Ok(Self { records, framings, views: Views::default() })
    }

    pub fn get(&self, position: usize, limits: Limits) -> DecodedInput<'_> {
        let input = Input::from(&self.records[position]).at_time(Timestamp::now());
        let mut decoded = decode(input, self.framings.as_ref(), position, &self.views, limits);
        decoded.encoding.is_shown = true;
        decoded
    }
}

/// Each value as text: its view if it has a schema, and as it is if not. `None` if it has none, or cannot be read.
pub async fn as_json(
    records: &[OwnedRecord],
    schemas: Option<&SchemaSource>,
    limits: Limits,
) -> anyhow::Result<Vec<Option<String>>> {
    let decoded = DecodedSample::new(records, schemas).await?;
    let text = |position| {
        String::from_utf8(decoded.get(position, limits).input.value.ok()??.to_vec()).ok()
    };
    Ok((0..records.len()).map(text).collect())
}
