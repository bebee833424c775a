//! Puts a framed record's view in place of its bytes, so that the lookups see only JSON.

use super::Input;
use crate::codec::{Bounds, Encoder};
use crate::config::Limits;
use crate::record::Rejection;
use crate::registry::{Framing, Framings};

/// Holds a slice's views, which its drafts borrow.
pub type Views = boxcar::Vec<Result<String, Rejection>>;

/// How a record leaves, if not as the plain JSON that it came as.
#[derive(Clone, Copy, Default)]
pub struct Encoding<'a> {
    /// `None` for plain JSON.
    pub encoder: Option<&'a Encoder>,
    /// The bytes that it was decoded from, if it was.
    pub original: Option<&'a [u8]>,
    /// The memory of its views.
    pub memory: usize,
}

pub fn bounds(limits: Limits) -> Bounds {
    Bounds { max_size: limits.record_size.0, room: limits.memory_per_record() / 2 }
}

pub fn decode<'a>(
    mut input: Input<'a>,
    framings: &'a Framings<'_>,
    position: usize,
    views: &'a Views,
    limits: Limits,
) -> (Input<'a>, Encoding<'a>) {
    let mut encoding =
        Encoding { encoder: framings.plain_encoder.as_deref(), ..Encoding::default() };
    let mut view_of = |framing: &Framing<'_>| {
        let view = match framing {
            Framing::Plain => return None,
            Framing::Unreadable(rejection) => Err(Rejection::clone(rejection)),
            Framing::Framed(_, bytes) if bytes.len() > limits.record_size.0 => {
                Err(Rejection::too_large("before", limits.record_size.0))
            }
            Framing::Framed(conversion, bytes) => {
                conversion.decoder.decode(bytes, conversion.encoder.as_deref(), bounds(limits))
            }
        };
        encoding.memory += view.as_ref().map_or(0, String::capacity);
        Some(&views[views.push(view)])
    };
    input.envelope.decoded_key = framings.keys.get(position).and_then(&mut view_of);
    if let Some(view) = view_of(&framings.values[position]) {
        input.value = view.as_ref().map(|view| Some(view.as_bytes()));
    }
    if let Framing::Framed(conversion, bytes) = &framings.values[position] {
        (encoding.encoder, encoding.original) = (conversion.encoder.as_deref(), Some(*bytes));
    }
    (input, encoding)
}
