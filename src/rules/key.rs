//! Keys: the values that a record gives for a lookup's coordinates, packed into one buffer.
//!
//! Each part is a tag and its text. The tags are bytes that UTF-8 never holds, so they also
//! separate the parts, and equal values give equal bytes.

use std::borrow::Borrow;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use smallvec::SmallVec;

use crate::record::json::Shape;

const TEXT: u8 = 0xff;
const NUMBER: u8 = 0xfe;
const BOOLEAN: u8 = 0xfd;
const JSON: u8 = 0xfc;
const LOWEST_TAG: u8 = JSON;

/// Any double can be written out within this.
const MAX_EXPONENT: u32 = 400;

/// One coordinate's value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part<'a> {
    /// A string's contents.
    Text(&'a str),
    /// As the record spells it.
    Number(&'a str),
    Boolean(&'a str),
    /// A list for `op: any`, a shape, or an array or an object for a place in `query`.
    Json(&'a str),
}

impl<'a> Part<'a> {
    /// What an optional value of `query` is when the record lacks it. No other value is null.
    pub const ABSENT: Self = Self::Json("null");

    /// `text` is a string's contents, or the JSON of any other value.
    pub fn new(shape: Shape, text: &'a str) -> Self {
        match shape {
            Shape::String => Self::Text(text),
            Shape::Number => Self::Number(text),
            Shape::Boolean => Self::Boolean(text),
            Shape::Null | Shape::Array | Shape::Object => Self::Json(text),
        }
    }

    pub fn text(self) -> &'a str {
        let (Self::Text(text) | Self::Number(text) | Self::Boolean(text) | Self::Json(text)) = self;
        text
    }

    /// A number as an index would usually spell it, if the record spells it otherwise:
    /// `42` for `42.0`, and `12345678` for `1.2345678E7`. The zero of `1.10` may matter, and stays.
    pub fn plain_number(self) -> Option<String> {
        let Self::Number(text) = self else { return None };
        if !text.contains(['.', 'e', 'E']) && text != "-0" {
            return None;
        }
        let (sign, unsigned) = text.split_at(usize::from(text.starts_with('-')));
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let exponent = exponent.parse::<i32>().ok().filter(|n| n.unsigned_abs() <= MAX_EXPONENT)?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));

        // With zeros on both sides, the point stays among the digits wherever it moves.
        let zeros = "0".repeat(exponent.unsigned_abs() as usize);
        let digits = format!("{zeros}{whole}{fraction}{zeros}");
        let point = (zeros.len() + whole.len()).checked_add_signed(exponent as isize)?;
        let (whole, fraction) = digits.split_at_checked(point)?;
        match (whole.trim_start_matches('0'), fraction.trim_end_matches('0')) {
            ("", "") => Some("0".to_owned()),
            (whole, "") => Some(format!("{sign}{whole}")),
            _ if mantissa == unsigned => None,
            (whole, fraction) => Some(format!("{sign}{whole:0>1}.{fraction}")),
        }
    }

    fn tag(self) -> u8 {
        match self {
            Self::Text(_) => TEXT,
            Self::Number(_) => NUMBER,
            Self::Boolean(_) => BOOLEAN,
            Self::Json(_) => JSON,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key<'a>(&'a [u8]);

impl<'a> Key<'a> {
    /// In the order of the coordinates. A routing value comes last.
    pub fn parts(self) -> impl Iterator<Item = Part<'a>> {
        self.0.chunk_by(|_, next| *next < LOWEST_TAG).map(|tagged| {
            let text = str::from_utf8(&tagged[1..]).expect("parts are made from text");
            match tagged[0] {
                TEXT => Part::Text(text),
                NUMBER => Part::Number(text),
                BOOLEAN => Part::Boolean(text),
                _ => Part::Json(text),
            }
        })
    }

    /// Its parts as JSON, with commas between them.
    pub fn spelling(self) -> String {
        let spell = |part| match part {
            Part::Text(text) => crate::record::json::quote(text),
            other => other.text().to_owned(),
        };
        Vec::from_iter(self.parts().map(spell)).join(", ")
    }

    pub fn split_last(self) -> Option<(Self, Part<'a>)> {
        let (rest, last) = self.0.split_at(self.0.iter().rposition(|byte| *byte >= LOWEST_TAG)?);
        Some((Self(rest), Self(last).parts().next()?))
    }

    pub fn bytes(self) -> &'a [u8] {
        self.0
    }
}

/// An owned key, or one that is being built.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KeyBuf(Vec<u8>);

impl KeyBuf {
    pub fn push(&mut self, part: Part<'_>) {
        self.0.push(part.tag());
        self.0.extend_from_slice(part.text().as_bytes());
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn as_key(&self) -> Key<'_> {
        Key(&self.0)
    }
}

impl<'a> FromIterator<Part<'a>> for KeyBuf {
    fn from_iter<I: IntoIterator<Item = Part<'a>>>(parts: I) -> Self {
        let mut key = Self::default();
        for part in parts {
            key.push(part);
        }
        key
    }
}

/// Lets a map of owned keys be searched with [`Key::bytes`].
impl Borrow<[u8]> for KeyBuf {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl From<Key<'_>> for KeyBuf {
    fn from(key: Key<'_>) -> Self {
        Self(key.0.to_vec())
    }
}

/// A key's exact parts as an index holds them: text only. Documents are found by their terms.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(SmallVec<[u8; 32]>);

impl Term {
    /// `None` stands for a field that the document lacks.
    pub fn push(&mut self, text: Option<&str>) {
        self.0.push(if text.is_some() { TEXT } else { JSON });
        self.0.extend_from_slice(text.unwrap_or_default().as_bytes());
    }

    pub fn as_key(&self) -> Key<'_> {
        Key(&self.0)
    }
}

/// Distinct keys, numbered in the order in which they were first added.
#[derive(Default)]
pub struct KeySet {
    bytes: Vec<u8>,
    /// Where each key ends in `bytes`.
    ends: Vec<usize>,
    numbers: HashTable<u32>,
    hasher: RandomState,
}

impl KeySet {
    /// Gives the key's number.
    pub fn insert(&mut self, key: Key<'_>) -> usize {
        let hash = self.hasher.hash_one(key);
        if let Some(number) = self.find_hashed(hash, key) {
            return number;
        }
        let Self { bytes, ends, numbers, hasher } = self;
        let number = ends.len();
        bytes.extend_from_slice(key.0);
        ends.push(bytes.len());
        let rehash = |number: &u32| hasher.hash_one(key_at(bytes, ends, *number as usize));
        numbers.insert_unique(hash, number as u32, rehash);
        number
    }

    pub fn find(&self, key: Key<'_>) -> Option<usize> {
        self.find_hashed(self.hasher.hash_one(key), key)
    }

    fn find_hashed(&self, hash: u64, key: Key<'_>) -> Option<usize> {
        let found = self.numbers.find(hash, |number| self.get(*number as usize) == key);
        found.map(|number| *number as usize)
    }

    pub fn get(&self, number: usize) -> Key<'_> {
        key_at(&self.bytes, &self.ends, number)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Key<'_>> {
        (0..self.len()).map(|number| self.get(number))
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }
}

fn key_at<'a>(bytes: &'a [u8], ends: &[usize], number: usize) -> Key<'a> {
    let start = if number == 0 { 0 } else { ends[number - 1] };
    Key(&bytes[start..ends[number]])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_come_back_as_they_went_in() {
        let parts =
            [Part::Text(""), Part::Text("a\n\u{10ffff}"), Part::Number("7"), Part::Json("[]")];
        assert_eq!(Vec::from_iter(KeyBuf::from_iter(parts).as_key().parts()), parts);
    }

    #[test]
    fn every_spelling_of_a_number_has_one_plain_spelling() {
        for (number, plain) in [
            ("42.0", Some("42")),
            ("1.2345678E7", Some("12345678")),
            ("-1.0e+10", Some("-10000000000")),
            ("4200e-2", Some("42")),
            ("0.42E2", Some("42")),
            ("9.007199254740993E15", Some("9007199254740993")),
            ("1.23456785E7", Some("12345678.5")),
            ("-1.0E-4", Some("-0.0001")),
            ("-0.0", Some("0")),
            ("-0", Some("0")),
            ("420", None),
            ("1.10", None),
            ("1e999999999", None),
        ] {
            assert_eq!(Part::Number(number).plain_number().as_deref(), plain, "{number}");
        }
        assert_eq!(Part::Text("42.0").plain_number(), None);
    }

    #[test]
    fn a_number_and_its_text_are_two_keys() {
        let [number, text] =
            [Part::Number("7"), Part::Text("7")].map(|part| KeyBuf::from_iter([part]));
        let mut keys = KeySet::default();
        assert_eq!([&number, &text, &number].map(|key| keys.insert(key.as_key())), [0, 1, 0]);
    }
}
