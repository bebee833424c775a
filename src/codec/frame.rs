//! A Schema Registry's framing: the id before a value or in a header, and Protobuf's message indexes.

use std::fmt;

use smallvec::{SmallVec, smallvec};
use uuid::Uuid;

use super::error::{CodecError, Result};
use super::wire::{self, ByteReader};
use crate::record::{Rejection, foreign};

pub const VALUE_HEADER: &str = "__value_schema_id";
pub const KEY_HEADER: &str = "__key_schema_id";
const MAX_INDEXES: i64 = 100;

/// The way to a message: its place in its file, then in each message that it is nested in.
pub type Indexes = SmallVec<[usize; 2]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SchemaId {
    Number(u32),
    Guid(Uuid),
}

#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub id: SchemaId,
    /// What follows the id in the header, if that is where the id was.
    rest_of_header: Option<&'a [u8]>,
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// `None` for bytes that are not framed. A header counts before a prefix, as it does for other readers.
    pub fn read(bytes: &'a [u8], header: Option<&'a [u8]>) -> Result<Option<Self>, Rejection> {
        if let Some(header) = header {
            let (id, rest) = split_id(header)
                .ok_or_else(|| CodecError::invalid("its header holds no schema id"))?;
            return Ok(Some(Self { id, rest_of_header: Some(rest), payload: bytes }));
        }
        if let [3, 0 | 5, _, ..] = bytes {
            let reason = "it starts as AWS Glue's framing does, which inlay does not read";
            return Err(CodecError::invalid(reason).into());
        }
        if bytes.first() != Some(&0) {
            return Ok(None);
        }
        let (id, payload) =
            split_id(bytes).ok_or_else(|| CodecError::invalid("it ends within its schema id"))?;
        Ok(Some(Self { id, rest_of_header: None, payload }))
    }

    /// Gives the indexes of a Protobuf message, and the message.
    pub(super) fn split_indexes(
        &self,
        has_message: impl Fn(&[usize]) -> bool,
    ) -> Result<(Indexes, &'a [u8])> {
        // Read as a count of indexes, no tag is less than this.
        const LEAST_TAG_AS_COUNT: usize = 4;
        match self.read_indexes() {
            Ok(split) if split.0.len() < LEAST_TAG_AS_COUNT || has_message(&split.0) => Ok(split),
            _ if self.rest_of_header.is_none()
                && (self.payload.is_empty() || foreign::is_protobuf(self.payload)) =>
            {
                Err(CodecError::invalid(
                    "it is Protobuf without its message indexes; have the producer write them after the schema id, which for a file's first message is one zero byte",
                ))
            }
            other => other,
        }
    }

    fn read_indexes(&self) -> Result<(Indexes, &'a [u8])> {
        let mut bytes = ByteReader(self.rest_of_header.unwrap_or(self.payload));
        let count = if self.rest_of_header == Some(&[]) { 0 } else { bytes.zigzag()? };
        if !(0..=MAX_INDEXES).contains(&count) {
            return Err(CodecError::invalid("it has no message indexes after its schema id"));
        }
        let mut indexes = if count == 0 { smallvec![0] } else { Indexes::new() };
        for _ in 0..count {
            indexes.push(bytes.zigzag()?.try_into().unwrap_or(usize::MAX));
        }
        Ok((indexes, if self.rest_of_header.is_some() { self.payload } else { bytes.0 }))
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

/// `indexes` is empty for the other formats.
pub fn prefix(id: u32, indexes: &[usize]) -> Vec<u8> {
    let mut prefix = vec![0];
    prefix.extend(id.to_be_bytes());
    match indexes {
        [] => {}
        [0] => prefix.push(0),
        _ => {
            for number in [&indexes.len()].into_iter().chain(indexes) {
                wire::put_zigzag(&mut prefix, *number as i64);
            }
        }
    }
    prefix
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(id) => id.fmt(f),
            Self::Guid(guid) => guid.fmt(f),
        }
    }
}
