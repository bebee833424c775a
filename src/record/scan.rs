//! Goes over an object's members or an array's elements once, and keeps nothing.
//!
//! It reads eight bytes at a time, and knows only the common spellings. serde_json judges the others.

use std::ops::Range;

use serde::de::IgnoredAny;

/// Below this depth serde_json goes on, which needs no stack for it.
const MAX_DEPTH: usize = 16;

/// Where a member or an element stands in the text.
pub struct ChildSpan {
    /// With its quotes. Empty for an element.
    pub name: Range<usize>,
    pub value: Range<usize>,
}

/// Calls `found` for each member or element. Gives `None` if `found` does, if a member's name has an
/// escape, or unless the text is one valid object or array with nothing around it.
pub fn scan(text: &str, found: impl FnMut(ChildSpan) -> Option<()>) -> Option<()> {
    (container_end(text, 0, 0, found)? == text.len()).then_some(())
}

fn container_end(
    text: &str,
    start: usize,
    depth: usize,
    mut found: impl FnMut(ChildSpan) -> Option<()>,
) -> Option<usize> {
    let bytes = text.as_bytes();
    let close = match bytes.get(start)? {
        b'{' => b'}',
        b'[' => b']',
        _ => return None,
    };
    let mut at = skip_space(bytes, start + 1);
    if *bytes.get(at)? == close {
        return Some(at + 1);
    }
    loop {
        let mut name = at..at;
        if close == b'}' {
            name.end = plain_string_end(bytes, at)?;
            at = after(bytes, skip_space(bytes, name.end), b':')?;
        }
        let end = common_value_end(text, at, depth).or_else(|| any_value_end(text, at))?;
        found(ChildSpan { name, value: at..end })?;
        at = skip_space(bytes, end);
        if *bytes.get(at)? == close {
            return Some(at + 1);
        }
        at = after(bytes, at, b',')?;
    }
}

/// Where the next token starts, if `expected` stands at `at`.
fn after(bytes: &[u8], at: usize, expected: u8) -> Option<usize> {
    (*bytes.get(at)? == expected).then(|| skip_space(bytes, at + 1))
}

fn skip_space(bytes: &[u8], mut at: usize) -> usize {
    while let Some(b' ' | b'\t' | b'\n' | b'\r') = bytes.get(at) {
        at += 1;
    }
    at
}

#[inline(always)]
fn common_value_end(text: &str, start: usize, depth: usize) -> Option<usize> {
    let bytes = text.as_bytes();
    let word_end = |word: &[u8]| bytes[start..].starts_with(word).then_some(start + word.len());
    match bytes.get(start)? {
        b'"' => plain_string_end(bytes, start),
        b'-' | b'0'..=b'9' => plain_number_end(bytes, start),
        b'n' => word_end(b"null"),
        b't' => word_end(b"true"),
        b'f' => word_end(b"false"),
        _ if depth < MAX_DEPTH => nested_end(text, start, depth + 1),
        _ => None,
    }
}

fn nested_end(text: &str, start: usize, depth: usize) -> Option<usize> {
    container_end(text, start, depth, |_| Some(()))
}

#[cold]
fn any_value_end(text: &str, start: usize) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    Some(start + values.byte_offset())
}

/// For a string without escapes.
#[inline(always)]
fn plain_string_end(bytes: &[u8], start: usize) -> Option<usize> {
    (*bytes.get(start)? == b'"').then_some(())?;
    let is_special = |word| equal_to(word, b'"') | equal_to(word, b'\\') | less_than(word, b' ');
    let end = first_marked(bytes, start + 1, is_special);
    (*bytes.get(end)? == b'"').then_some(end + 1)
}

/// For a number without an exponent.
#[inline(always)]
fn plain_number_end(bytes: &[u8], start: usize) -> Option<usize> {
    let digits_end = |first| {
        let end = first_marked(bytes, first, |word| less_than(word, b'0') | more_than(word, b'9'));
        (end > first).then_some(end)
    };
    let first = start + usize::from(bytes[start] == b'-');
    let mut end = digits_end(first)?;
    if end > first + 1 && bytes[first] == b'0' {
        return None;
    }
    if *bytes.get(end)? == b'.' {
        end = digits_end(end + 1)?;
    }
    (!matches!(bytes.get(end)?, b'e' | b'E')).then_some(end)
}

/// The position of the first byte from `at` on that `mark` marks. It has to mark a zero, since those
/// stand for the bytes after the end.
#[inline(always)]
fn first_marked(bytes: &[u8], mut at: usize, mark: impl Fn(u64) -> u64) -> usize {
    loop {
        let rest = &bytes[at..];
        let word = match rest.first_chunk() {
            Some(word) => u64::from_le_bytes(*word),
            None => rest.iter().rfold(0, |word, byte| word << 8 | u64::from(*byte)),
        };
        let marks = mark(word);
        if marks != 0 {
            return at + marks.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
}

// These set the top bit of each of a word's bytes that passes. A carry may also mark the bytes after
// the first, which nobody looks at.

const LOW_BITS: u64 = u64::from_le_bytes([0x01; 8]);
const TOP_BITS: u64 = u64::from_le_bytes([0x80; 8]);

fn less_than(word: u64, ascii: u8) -> u64 {
    word.wrapping_sub(LOW_BITS * u64::from(ascii)) & !word & TOP_BITS
}

fn more_than(word: u64, ascii: u8) -> u64 {
    (word.wrapping_add(LOW_BITS * u64::from(0x7f - ascii)) | word) & TOP_BITS
}

fn equal_to(word: u64, ascii: u8) -> u64 {
    less_than(word ^ (LOW_BITS * u64::from(ascii)), 1)
}
