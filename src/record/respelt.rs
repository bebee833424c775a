//! JSON in which some values are spelt as paths should see them, and not as they came.

use std::ops::Range;

use super::is_part_of;

#[derive(Default)]
pub struct Respelt {
    text: String,
    /// In the order of the text.
    values: Vec<RespeltValue>,
}

pub struct RespeltValue {
    place: Range<usize>,
    /// The JSON that it came as.
    pub stored: Box<str>,
    pub kind: RespeltKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RespeltKind {
    Decimal,
    /// A timestamp that came as milliseconds since 1970, which is what any number means as a date.
    EpochMillis,
    /// A date or a time that came as a count of any other unit.
    OtherTime,
}

impl Respelt {
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Roughly the memory that it takes.
    pub fn size(&self) -> usize {
        let stored: usize = self.values.iter().map(|value| value.stored.len()).sum();
        self.text.capacity() + self.values.capacity() * size_of::<RespeltValue>() + stored
    }

    pub fn push_unchanged(&mut self, text: &str) {
        self.text.push_str(text);
    }

    pub fn push_value(&mut self, shown: &str, stored: &str, kind: RespeltKind) {
        let place = self.text.len()..self.text.len() + shown.len();
        self.text.push_str(shown);
        self.values.push(RespeltValue { place, stored: stored.into(), kind });
    }

    /// Those within `part`. There are none unless it is a slice of this very text.
    pub fn values_in(&self, part: &str) -> &[RespeltValue] {
        if !is_part_of(part, &self.text) {
            return &[];
        }
        let before = |offset| self.values.partition_point(|value| value.place.start < offset);
        let start = self.offset_of(part);
        &self.values[before(start)..before(start + part.len())]
    }

    /// A slice of this text as it came. `None` if nothing in it is respelt.
    pub fn as_stored(&self, part: &str) -> Option<String> {
        let values = Some(self.values_in(part)).filter(|values| !values.is_empty())?;
        let start = self.offset_of(part);
        let (mut stored, mut copied) = (String::new(), start);
        for value in values {
            stored.extend([&self.text[copied..value.place.start], &value.stored]);
            copied = value.place.end;
        }
        Some(stored + &self.text[copied..start + part.len()])
    }

    fn offset_of(&self, part: &str) -> usize {
        part.as_ptr().addr() - self.text.as_ptr().addr()
    }
}
