//! Goes over an object's members once, and keeps nothing.
//!
//! Plain strings and integers are passed over here, since they are most of most records. serde_json
//! judges every other value.

use serde::de::IgnoredAny;

/// Calls `found` with each member's name and its value as JSON. Gives `None` if `found` does, if a
/// name has an escape, or unless the text is one object with members and with nothing around it.
pub fn scan<'a>(
    text: &'a str,
    mut found: impl FnMut(&'a str, &'a str) -> Option<()>,
) -> Option<()> {
    let bytes = text.as_bytes();
    let mut at = after(bytes, 0, b'{')?;
    loop {
        let name_end = plain_string_end(bytes, at)?;
        let start = after(bytes, skip_space(bytes, name_end), b':')?;
        let end = value_end(text, start)?;
        found(&text[at + 1..name_end - 1], &text[start..end])?;
        at = skip_space(bytes, end);
        if &bytes[at..] == b"}" {
            return Some(());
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

fn value_end(text: &str, start: usize) -> Option<usize> {
    let bytes = text.as_bytes();
    if let Some(end) = plain_string_end(bytes, start).or_else(|| integer_end(bytes, start)) {
        return Some(end);
    }
    let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    Some(start + values.byte_offset())
}

/// For a string without escapes.
fn plain_string_end(bytes: &[u8], start: usize) -> Option<usize> {
    let contents = bytes[start..].strip_prefix(b"\"")?;
    let length = contents.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?;
    (contents[length] == b'"').then_some(start + length + 2)
}

fn integer_end(bytes: &[u8], start: usize) -> Option<usize> {
    let first = start + usize::from(*bytes.get(start)? == b'-');
    let digits = bytes[first..].iter().position(|byte| !byte.is_ascii_digit())?;
    let is_whole = !matches!(bytes[first + digits], b'.' | b'e' | b'E');
    (is_whole && (digits == 1 || (digits > 1 && bytes[first] != b'0'))).then_some(first + digits)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::record::json::Json;
    use crate::record::json::tests::{objects, seeded};

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 4000, ..seeded() })]

        #[test]
        fn it_finds_the_members_that_opening_finds_and_refuses_what_that_refuses(
            text in objects(), at: prop::sample::Index, damage in "[-0-9.eE ,:\"\\\\{}\t\x0c]{0,2}",
        ) {
            let mut chars: Vec<char> = text.chars().collect();
            let at = at.index(chars.len());
            chars.splice(at..at + at % 2, damage.chars());
            let damaged: String = chars.into_iter().collect();
            let mut scanned = Vec::new();
            let is_taken = scan(&damaged, |name, value| {
                scanned.push((format!("\"{name}\""), value));
                Some(())
            });
            let opened = Json::parse(&damaged).ok().filter(|_| damaged.starts_with('{') && damaged.ends_with('}'));
            let members: Vec<_> = opened.iter().flat_map(Json::children).map(|member| (member.name.to_owned(), member.value.original_text())).collect();
            let is_plain = !members.is_empty() && members.iter().all(|(name, _)| !name.contains('\\'));
            prop_assert_eq!(is_taken.map(|()| scanned), is_plain.then_some(members));
        }
    }
}
