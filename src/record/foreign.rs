//! Names the encodings that inlay does not read, so that an error can give the cause and the fix.

const COMPRESSED: &str = "have the producer set Kafka's `compression.type` and send the value as it is, or unpack the file";
const FRAMED: &str = "inlay reads Avro and Protobuf only from Confluent's or Apicurio's serializers, or without a registry if `schema` is set";

/// Each encoding's first bytes, its name, and what to do.
const BY_FIRST_BYTES: [(&[u8], &str, &str); 8] = [
    (b"\x1f\x8b", "gzip", COMPRESSED),
    (b"\x28\xb5\x2f\xfd", "zstd", COMPRESSED),
    (b"\x04\x22\x4d\x18", "LZ4", COMPRESSED),
    (b"\x82SNAPPY\0", "Snappy", COMPRESSED),
    (b"Obj\x01", "an Avro container file", FRAMED),
    (b"\xc3\x01", "Avro's single-object encoding", FRAMED),
    (b"\x03\x00", "AWS Glue's wire format", FRAMED),
    (b"\x03\x05", "AWS Glue's wire format", FRAMED),
];

/// For bytes that no setting makes readable. Completes "the value ".
pub fn explain_by_first_bytes(bytes: &[u8]) -> Option<String> {
    let (_, name, fix) = BY_FIRST_BYTES.iter().find(|(start, ..)| bytes.starts_with(start))?;
    Some(format!("looks like {name}; {fix}"))
}

/// For bytes that are not JSON. Completes "the value ".
pub fn explain(bytes: &[u8]) -> Option<String> {
    if let Some(explanation) = explain_by_first_bytes(bytes) {
        return Some(explanation);
    }
    if let [0, 0, 0, 0, 0, _, _, _, _, ..] = bytes {
        return Some("looks like Apicurio's own wire format, with a schema id of 8 bytes; `inlay run` reads it if schema_registry.url is set, with `framing: apicurio`".into());
    }
    if let [0, _, _, _, _, payload @ ..] = bytes {
        let mut text = "starts with a zero byte, as Confluent's wire format does; `inlay run` reads it if schema_registry.url is set".to_owned();
        if is_protobuf(payload) {
            text += ", but what follows the id looks like Protobuf without its message indexes, which the producer has to add";
        }
        return Some(text);
    }
    // A few letters can be a message by chance. The usual first tag is a line feed.
    let is_text = str::from_utf8(bytes).is_ok_and(|text| !text.contains(char::is_control));
    (!is_text && is_protobuf(bytes))
        .then(|| "looks like Protobuf without a schema id; `inlay run` reads it if schema.file names its .proto file".into())
}

/// Whether the bytes are one or more whole fields of some message.
pub fn is_protobuf(mut bytes: &[u8]) -> bool {
    loop {
        match after_field(bytes) {
            Some([]) => return true,
            Some(rest) => bytes = rest,
            None => return false,
        }
    }
}

fn after_field(bytes: &[u8]) -> Option<&[u8]> {
    let (tag, rest) = split_varint(bytes).filter(|(tag, _)| tag >> 3 != 0)?;
    match tag & 7 {
        0 => Some(split_varint(rest)?.1),
        1 => rest.get(8..),
        2 => Some(split_sized(rest)?.1),
        5 => rest.get(4..),
        _ => None,
    }
}

/// Splits off as many bytes as the varint before them says.
pub fn split_sized(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = split_varint(bytes)?;
    rest.split_at_checked(length.try_into().ok()?)
}

fn split_varint(bytes: &[u8]) -> Option<(u64, &[u8])> {
    let (own, rest) = bytes.split_at(bytes.iter().take(10).position(|byte| *byte < 0x80)? + 1);
    Some((own.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)), rest))
}
