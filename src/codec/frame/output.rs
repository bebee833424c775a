//! Writes a registry's framing.

use super::{FrameKind, NAME_TAG, VALUE_HEADERS};
use crate::codec::document::Format;
use crate::codec::wire::{put_varint, put_zigzag};

/// How records tell their readers which schema they were written under.
#[derive(Clone, Copy)]
pub struct OutputFrame {
    pub kind: FrameKind,
    pub id: u32,
}

/// A header that goes with a value whose frame is not in its bytes.
pub struct FrameHeader {
    pub name: &'static str,
    pub value: Vec<u8>,
}

impl OutputFrame {
    /// What stands before each record. Only Protobuf has `indexes`, and the short name of a `message`.
    pub(in crate::codec) fn prefix(self, indexes: &[usize], message: Option<&str>) -> Vec<u8> {
        let mut prefix = vec![0];
        match self.kind {
            FrameKind::Confluent | FrameKind::ApicurioShort => prefix.extend(self.id.to_be_bytes()),
            FrameKind::ApicurioLong(_) => prefix.extend(u64::from(self.id).to_be_bytes()),
            FrameKind::ApicurioHeaders(_) => return Vec::new(),
        }
        match (self.kind, message) {
            (_, None) => {}
            (FrameKind::Confluent, _) if indexes == [0] => prefix.push(0),
            (FrameKind::Confluent, _) => {
                for number in [&indexes.len()].into_iter().chain(indexes) {
                    put_zigzag(&mut prefix, *number as i64);
                }
            }
            (_, Some(name)) => {
                let mut field = vec![NAME_TAG];
                put_varint(&mut field, name.len() as u64);
                field.extend(name.as_bytes());
                put_varint(&mut prefix, field.len() as u64);
                prefix.extend(field);
            }
        }
        prefix
    }

    pub(in crate::codec) fn headers(
        self,
        format: Format,
        message: Option<&str>,
    ) -> Option<Vec<FrameHeader>> {
        let FrameKind::ApicurioHeaders(kind) = self.kind else { return None };
        let header = |name, value: &[u8]| FrameHeader { name, value: value.into() };
        let id = u64::from(self.id).to_be_bytes();
        let mut headers = vec![header(VALUE_HEADERS.apicurio_id(kind), &id)];
        if format == Format::Avro {
            headers.push(header(VALUE_HEADERS.avro_encoding, b"BINARY"));
        }
        headers.extend(message.map(|name| header(VALUE_HEADERS.protobuf_message, name.as_bytes())));
        Some(headers)
    }
}
