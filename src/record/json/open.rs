//! Finds the members of an object or the elements of an array.

use std::fmt;
use std::ops::Range;

use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{Child, Json};
use crate::record::scan::{ChildSpan, scan};

/// Tells which of a record's members a job may touch, by their names' first letters and lengths.
/// It lets some others pass too, which costs only time.
pub struct MemberFilter {
    /// For each first byte, a bit for each length. The last stands for all greater lengths too.
    lengths: [u64; 256],
    names: usize,
}

impl MemberFilter {
    /// With `dotted_names`, a name also stands for the longer ones that begin with it.
    /// `None` if a name is empty.
    pub fn new<'n>(names: impl IntoIterator<Item = &'n str>, dotted_names: bool) -> Option<Self> {
        let mut filter = Self { lengths: [0; 256], names: 0 };
        let own_length = if dotted_names { u64::MAX } else { 1 };
        for name in names {
            let first = name.as_bytes().first()?;
            filter.lengths[usize::from(*first)] |= own_length << name.len().min(63);
            filter.names += 1;
        }
        Some(filter)
    }

    /// `name` has its quotes, and no escape.
    #[inline]
    fn passes(&self, name: &[u8]) -> bool {
        self.lengths[usize::from(name[1])] >> (name.len() - 2).min(63) & 1 == 1
    }
}

pub struct Opened<'a> {
    pub children: Vec<Child<'a>>,
    pub has_escaped_names: bool,
}

/// One with more than `most` children is an error of the category `Data`.
pub fn open(text: &str, most: usize) -> serde_json::Result<Opened<'_>> {
    let mut opener = Opener::new(text, most);
    let scanned = scan(text, |ChildSpan { name, value }| opener.push(&text[name], &text[value]));
    match scanned {
        Some(()) => Ok(Opened { children: opener.children, has_escaped_names: false }),
        None => {
            drop(opener);
            open_by_serde(text, most)
        }
    }
}

/// Makes one child, with no name, of each run of members that the filter holds back. `None` if
/// [`open`] has to do it.
pub fn open_filtered<'a>(text: &'a str, most: usize, filter: &MemberFilter) -> Option<Opened<'a>> {
    text.starts_with('{').then_some(())?;
    let guess = guess_children(text);
    let children = Vec::with_capacity(guess.min(filter.names + 4));
    let mut opener = Opener { children, guess, most };
    let mut members = 0;
    let mut run: Option<Range<usize>> = None;
    scan(text, |ChildSpan { name, value }| {
        members += 1;
        // A changed object is written with no white space between its members, so a run has none.
        let is_held_back =
            value.start == name.end + 1 && !filter.passes(&text.as_bytes()[name.clone()]);
        if let Some(ended) = run.take_if(|run| !is_held_back || name.start != run.end + 1) {
            opener.push("", &text[ended])?;
        }
        if !is_held_back {
            return opener.push(&text[name], &text[value]);
        }
        run.get_or_insert(name).end = value.end;
        Some(())
    })?;
    if let Some(last) = run {
        opener.push("", &text[last])?;
    }
    (members <= most).then_some(Opened { children: opener.children, has_escaped_names: false })
}

/// It knows every spelling, and words the errors.
pub fn open_by_serde(text: &str, most: usize) -> serde_json::Result<Opened<'_>> {
    let mut deserializer = serde_json::Deserializer::from_str(text);
    let children = deserializer.deserialize_any(Opener::new(text, most))?;
    deserializer.end()?;
    let has_escaped_names = children.iter().any(|child| child.name.contains('\\'));
    Ok(Opened { children, has_escaped_names })
}

/// Spares typical records any regrowth. It counts against a record's memory, so a larger guess would
/// reject records that pass today.
fn guess_children(text: &str) -> usize {
    (text.len() / 12).clamp(2, 32)
}

struct Opener<'a> {
    children: Vec<Child<'a>>,
    /// Fewer children grow to this first, so a filtered record never takes more memory than a whole one.
    guess: usize,
    most: usize,
}

impl<'a> Opener<'a> {
    fn new(text: &str, most: usize) -> Self {
        let guess = guess_children(text);
        Self { children: Vec::with_capacity(guess), guess, most }
    }

    #[inline]
    fn push(&mut self, name: &'a str, value: &'a str) -> Option<()> {
        let count = self.children.len();
        if count == self.most {
            return None;
        }
        // Doubling could take nearly twice the memory that `most` stands for.
        if count == self.children.capacity() {
            let capacity = if count < self.guess { self.guess } else { 2 * count };
            self.children.reserve_exact(capacity.min(self.most) - count);
        }
        self.children.push(Child { name, value: Json::trusted(value) });
        Some(())
    }

    fn push_raw<E: Error>(&mut self, name: &'a str, value: &'a RawValue) -> Result<(), E> {
        self.push(name, value.get()).ok_or_else(|| E::custom("too many values"))
    }
}

impl<'a> Visitor<'a> for Opener<'a> {
    type Value = Vec<Child<'a>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self::Value, A::Error> {
        while let Some((name, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            self.push_raw(name.get(), value)?;
        }
        Ok(self.children)
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut seq: A) -> Result<Self::Value, A::Error> {
        while let Some(value) = seq.next_element::<&RawValue>()? {
            self.push_raw("", value)?;
        }
        Ok(self.children)
    }
}
