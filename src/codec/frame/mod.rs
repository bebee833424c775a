//! Reads a registry's framing: the schema's id before a value or in a header, and which Protobuf message follows.

mod headers;
mod output;

use std::fmt;

use smallvec::{SmallVec, smallvec};
use uuid::Uuid;

pub use headers::{HeaderNames, KEY_HEADERS, VALUE_HEADERS};
pub use output::{FrameHeader, OutputFrame};

use super::error::{CodecError, Result};
use super::wire::ByteReader;
use crate::record::{Headers, Kind, Rejection, foreign};

const MAX_INDEXES: i64 = 100;
/// Of the one field in the message by which Apicurio names another.
const NAME_TAG: u8 = 0x0a;

/// The way to a message: its place in its file, then in each message that it is nested in.
pub type Indexes = SmallVec<[usize; 2]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SchemaId {
    /// As Confluent's API knows it.
    Number(u32),
    Guid(Uuid),
    Apicurio(IdKind, u32),
}

/// Apicurio numbers each version of an artifact, and apart from those each distinct text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IdKind {
    Global,
    Content,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FrameKind {
    /// An id of 4 bytes, and a Protobuf message's indexes.
    Confluent,
    /// An id of 4 bytes, and a Protobuf message's name.
    ApicurioShort,
    /// An id of 8 bytes, and a Protobuf message's name.
    ApicurioLong(IdKind),
    /// Headers hold both, and the value is bare.
    ApicurioHeaders(IdKind),
}

#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub id: SchemaId,
    pub kind: FrameKind,
    /// A Protobuf message's indexes or name, if a header has them.
    message_in_header: Option<&'a [u8]>,
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// `None` for bytes that are not framed. A header counts before a prefix, as it does for other readers.
    ///
    /// `long_ids` says what an id of 8 bytes stands for. Without it, Apicurio's framings are refused by name.
    pub fn find(
        bytes: &'a [u8],
        headers: Option<&'a dyn Headers>,
        names: &HeaderNames,
        long_ids: Option<IdKind>,
    ) -> Result<Option<Self>, Rejection> {
        if let Some(headers) = headers {
            if let Some(id) = headers.last(names.confluent_id) {
                return Self::read(bytes, Some(id));
            }
            // In this order Apicurio's deserializer takes them.
            for kind in [IdKind::Content, IdKind::Global] {
                let name = names.apicurio_id(kind);
                let Some(id) = headers.last(name) else { continue };
                if long_ids.is_none() {
                    return Err(unexpected_apicurio(&format!("its id in the header `{name}`")));
                }
                if headers.last(names.avro_encoding) == Some(b"JSON") {
                    return Err(Kind::InvalidRecord.because(
                        "the record is in Avro's JSON encoding, which inlay does not read; have the producer set `apicurio.registry.avro.encoding` to BINARY",
                    ));
                }
                let id = id.try_into().ok().and_then(|id| u64::from_be_bytes(id).try_into().ok());
                return Ok(Some(Self {
                    id: SchemaId::Apicurio(kind, id.ok_or_else(no_id_in_header)?),
                    kind: FrameKind::ApicurioHeaders(kind),
                    message_in_header: headers.last(names.protobuf_message),
                    payload: bytes,
                }));
            }
        }
        let Some(mut frame) = Self::read(bytes, None)? else { return Ok(None) };
        // No schema has the id 0, so those zeros are the first half of a longer one.
        if frame.id == SchemaId::Number(0)
            && let Some((id, payload)) = frame.payload.split_first_chunk()
        {
            let kind = long_ids.ok_or_else(|| unexpected_apicurio("an id of 8 bytes"))?;
            frame.id = SchemaId::Apicurio(kind, u32::from_be_bytes(*id));
            frame.kind = FrameKind::ApicurioLong(kind);
            frame.payload = payload;
        } else if long_ids.is_some() && split_name(frame.payload).is_some() {
            frame.kind = FrameKind::ApicurioShort;
        }
        Ok(Some(frame))
    }

    /// Confluent's framing alone. `header` is the one that holds its id.
    pub(super) fn read(
        bytes: &'a [u8],
        header: Option<&'a [u8]>,
    ) -> Result<Option<Self>, Rejection> {
        let kind = FrameKind::Confluent;
        if let Some(header) = header {
            let (id, rest) = split_id(header).ok_or_else(no_id_in_header)?;
            return Ok(Some(Self { id, kind, message_in_header: Some(rest), payload: bytes }));
        }
        if let [3, 0 | 5, _, ..] = bytes {
            let reason = "it looks like AWS Glue's wire format, which inlay does not read";
            return Err(CodecError::invalid(reason).into());
        }
        if bytes.first() != Some(&0) {
            return Ok(None);
        }
        let (id, payload) =
            split_id(bytes).ok_or_else(|| CodecError::invalid("it ends within its schema id"))?;
        Ok(Some(Self { id, kind, message_in_header: None, payload }))
    }

    /// Gives the name that Apicurio has for a Protobuf message, if there is one, and the message.
    pub(super) fn split_name(&self) -> (Option<&'a [u8]>, &'a [u8]) {
        if self.message_in_header.is_none()
            && let Some((name, message)) = split_name(self.payload)
        {
            return (Some(name), message);
        }
        (self.message_in_header, self.payload)
    }

    /// Gives the indexes of a Protobuf message, and the message.
    pub(super) fn split_indexes(
        &self,
        has_message: impl Fn(&[usize]) -> bool,
    ) -> Result<(Indexes, &'a [u8]), Rejection> {
        // Read as a count of indexes, no tag is less than this.
        const LEAST_TAG_AS_COUNT: usize = 4;
        let is_in_payload = self.message_in_header.is_none();
        let is_named = is_in_payload && split_name(self.payload).is_some();
        match self.read_indexes() {
            Ok(split)
                if (split.0.len() < LEAST_TAG_AS_COUNT && !is_named) || has_message(&split.0) =>
            {
                Ok(split)
            }
            _ if is_named => Err(unexpected_apicurio("its message's name after the id")),
            _ if is_in_payload && (self.payload.is_empty() || foreign::is_protobuf(self.payload)) => {
                Err(CodecError::invalid(
                    "it is Protobuf without its message indexes; have the producer write them after the schema id, which for a file's first message is one zero byte",
                ).into())
            }
            other => Ok(other?),
        }
    }

    fn read_indexes(&self) -> Result<(Indexes, &'a [u8])> {
        let mut bytes = ByteReader(self.message_in_header.unwrap_or(self.payload));
        let count = if self.message_in_header == Some(&[]) { 0 } else { bytes.zigzag()? };
        if !(0..=MAX_INDEXES).contains(&count) {
            return Err(CodecError::invalid("it has no message indexes after its schema id"));
        }
        let mut indexes = if count == 0 { smallvec![0] } else { Indexes::new() };
        for _ in 0..count {
            indexes.push(bytes.zigzag()?.try_into().unwrap_or(usize::MAX));
        }
        Ok((indexes, if self.message_in_header.is_some() { self.payload } else { bytes.0 }))
    }
}

fn split_id(bytes: &[u8]) -> Option<(SchemaId, &[u8])> {
    match bytes.split_first()? {
        (0, rest) => {
            let (id, rest) = rest.split_first_chunk()?;
            Some((SchemaId::Number(u32::from_be_bytes(*id)), rest))
        }
        (1, rest) => {
            let (guid, rest) = rest.split_first_chunk()?;
            Some((SchemaId::Guid(Uuid::from_bytes(*guid)), rest))
        }
        _ => None,
    }
}

/// Before a Protobuf message, Apicurio puts its length and then a message that holds only the name.
fn split_name(payload: &[u8]) -> Option<(&[u8], &[u8])> {
    let (&[NAME_TAG, ref field @ ..], message) = foreign::split_sized(payload)? else {
        return None;
    };
    let (name, rest) = foreign::split_sized(field)?;
    let is_name = name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    (is_name && !name.is_empty() && rest.is_empty()).then_some((name, message))
}

fn no_id_in_header() -> CodecError {
    CodecError::invalid("its header holds no schema id")
}

fn unexpected_apicurio(sign: &str) -> Rejection {
    Kind::InvalidRecord.because(format!(
        "the record is in Apicurio's own wire format, with {sign}; set `schema_registry.framing: apicurio`"
    ))
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(id) | Self::Apicurio(_, id) => id.fmt(f),
            Self::Guid(guid) => guid.fmt(f),
        }
    }
}
