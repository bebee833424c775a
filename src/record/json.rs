//! JSON that is opened only where it is read, so that all else keeps its bytes.

mod open;

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};
use std::fmt;

use bigdecimal::BigDecimal;
use serde_json::value::RawValue;
use smallvec::SmallVec;

pub use open::MemberFilter;
use open::{Opened, open};

/// The memory that each member or element of an opened value takes.
pub const CHILD_SIZE: usize = size_of::<Child<'_>>();

/// How deep anything goes that follows a record's own nesting.
pub const MAX_DEPTH: usize = 128;

/// The positions that lead from a record to one of its values.
pub type Location = SmallVec<[usize; 2]>;

/// The most memory that opening so much text can take: `1,` is an element.
pub fn most_to_open(text_size: usize) -> usize {
    text_size / 2 * CHILD_SIZE
}

/// Roughly how many members and elements it has, at every depth.
pub fn count_children(text: &str) -> usize {
    let mut strings = StringTracker::default();
    text.bytes().filter(|byte| !strings.is_in_string(*byte) && b",[{".contains(byte)).count()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

impl Shape {
    /// The shape of valid JSON text that has no leading white space.
    pub fn of(text: &str) -> Self {
        match text.as_bytes().first() {
            Some(b'{') => Self::Object,
            Some(b'[') => Self::Array,
            Some(b'"') => Self::String,
            Some(b't' | b'f') => Self::Boolean,
            Some(b'n') | None => Self::Null,
            Some(_) => Self::Number,
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Null => "null",
            Self::Boolean => "a boolean",
            Self::Number => "a number",
            Self::String => "a string",
            Self::Array => "an array",
            Self::Object => "an object",
        })
    }
}

/// A value that borrows its text from a record, a document or the configuration.
#[derive(Clone, Debug)]
pub struct Json<'a> {
    text: &'a str,
    children: OnceCell<Vec<Child<'a>>>,
    /// Whether any member name has an escape, so that names cannot be compared as they are spelt.
    has_escaped_names: Cell<bool>,
    /// How many of the last children are not in `text`.
    appended: u32,
    /// Whether any child that is in `text` may have changed.
    is_rewritten: bool,
}

/// A member of an object, an element of an array, or a run of members that a [`MemberFilter`] held back.
#[derive(Clone, Debug)]
pub struct Child<'a> {
    /// As spelt, with its quotes. Empty unless it is one member.
    pub name: &'a str,
    pub value: Json<'a>,
}

/// A member name, ready both to be compared and to be written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name {
    plain: String,
    quoted: String,
}

impl Name {
    pub fn new(plain: impl Into<String>) -> Self {
        let plain = plain.into();
        Self { quoted: quote(&plain), plain }
    }

    pub fn plain(&self) -> &str {
        &self.plain
    }

    pub fn quoted(&self) -> &str {
        &self.quoted
    }
}

impl<'a> Json<'a> {
    /// Wraps text that is known to be valid JSON.
    pub fn trusted(text: &'a str) -> Self {
        Self {
            text,
            children: OnceCell::new(),
            has_escaped_names: Cell::new(false),
            appended: 0,
            is_rewritten: false,
        }
    }

    pub fn empty_object() -> Self {
        Self { children: Vec::with_capacity(4).into(), ..Self::trusted("{}") }
    }

    pub fn empty_array() -> Self {
        Self { children: Vec::new().into(), ..Self::trusted("[]") }
    }

    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        Self::parse_within(text, usize::MAX)
    }

    /// Validates `text`. An object is opened in the same pass, since it is about to be read.
    /// One with more than `most` members is an error of the category `Data`.
    pub fn parse_within(text: &'a str, most: usize) -> serde_json::Result<Self> {
        let trimmed = text.trim_ascii();
        if Shape::of(trimmed) != Shape::Object {
            return serde_json::from_str(text).map(|raw: &RawValue| Self::trusted(raw.get()));
        }
        Ok(Self::opened_as(trimmed, open(text, most)?))
    }

    /// The same for an object of which only the members that pass the filter are wanted. The others
    /// are validated and written, but cannot be found. `None` if [`Self::parse_within`] has to do it.
    pub fn parse_filtered(text: &'a str, most: usize, filter: &MemberFilter) -> Option<Self> {
        Some(Self::opened_as(text, open::open_filtered(text, most, filter)?))
    }

    fn opened_as(text: &'a str, Opened { children, has_escaped_names }: Opened<'a>) -> Self {
        let has_escaped_names = has_escaped_names.into();
        Self { children: children.into(), has_escaped_names, ..Self::trusted(text) }
    }

    pub fn shape(&self) -> Shape {
        Shape::of(self.text)
    }

    /// The text that it came from, whatever was written since.
    pub fn original_text(&self) -> &'a str {
        self.text
    }

    /// The memory that its own children take, without what was opened below them.
    pub fn opened_size(&self) -> usize {
        self.children.get().map_or(0, |children| children.capacity() * CHILD_SIZE)
    }

    pub fn is_edited(&self) -> bool {
        self.is_rewritten || self.appended > 0
    }

    /// Members or elements; none for a scalar.
    pub fn children(&self) -> &[Child<'a>] {
        self.children.get_or_init(|| match self.shape() {
            Shape::Object | Shape::Array => {
                self.note_escapes(open(self.text, usize::MAX).expect("the text was validated"))
            }
            _ => Vec::new(),
        })
    }

    /// Opens the value unless it has more than `most` children. Gives the memory that this took.
    #[inline]
    pub fn open_within(&self, most: usize) -> Option<usize> {
        if self.children.get().is_some() || !matches!(self.shape(), Shape::Object | Shape::Array) {
            return Some(0);
        }
        let children = self.note_escapes(open(self.text, most).ok()?);
        Some(self.children.get_or_init(|| children).capacity() * CHILD_SIZE)
    }

    fn note_escapes(&self, opened: Opened<'a>) -> Vec<Child<'a>> {
        self.has_escaped_names.set(opened.has_escaped_names);
        opened.children
    }

    fn opened(&mut self) -> &mut Vec<Child<'a>> {
        self.children();
        self.children.get_mut().expect("opened just above")
    }

    pub fn child_mut(&mut self, position: usize) -> &mut Self {
        self.is_rewritten |= position < self.children().len() - self.appended as usize;
        &mut self.opened()[position].value
    }

    /// Adds a member to an object or an element to an array.
    pub fn append(&mut self, member: Child<'a>) {
        let is_escaped = has_escape(member.name);
        self.opened().push(member);
        *self.has_escaped_names.get_mut() |= is_escaped;
        self.appended += 1;
    }

    /// The member's value, to be written to. An object that lacks the member gains it as null.
    pub fn member_mut(&mut self, name: &'a Name) -> &mut Self {
        if let Some(position) = self.find_member(name) {
            return self.child_mut(position);
        }
        self.append(Child { name: &name.quoted, value: Json::trusted("null") });
        self.child_mut(self.children().len() - 1)
    }

    /// Removes the values at these sorted locations below it, and any other member of the same name.
    pub fn remove(&mut self, locations: &[&[usize]]) {
        debug_assert!(locations.is_sorted(), "the locations below one child lie together");
        let mut removed = SmallVec::<[usize; 8]>::new();
        for below_one in locations.chunk_by(|a, b| a[0] == b[0]) {
            let position = below_one[0][0];
            if below_one[0].len() == 1 {
                removed.push(position);
            } else {
                let below: Vec<_> = below_one.iter().map(|location| &location[1..]).collect();
                self.child_mut(position).remove(&below);
            }
        }
        if removed.is_empty() {
            return;
        }
        if self.shape() == Shape::Object {
            self.remove_members(&removed);
        } else {
            let mut position = 0;
            self.opened().retain(|_| {
                let is_kept = removed.binary_search(&position).is_err();
                position += 1;
                is_kept
            });
        }
        (self.is_rewritten, self.appended) = (true, 0);
    }

    fn remove_members(&mut self, positions: &[usize]) {
        const FEW: usize = 8;
        let are_few_and_plain = positions.len() <= FEW && !self.has_escaped_names.get();
        let members = self.opened();
        let removed = positions.iter().map(|position| &members[*position]);
        if are_few_and_plain {
            let names: SmallVec<[_; FEW]> = removed.map(|member| member.name).collect();
            members.retain(|member| !names.contains(&member.name));
        } else {
            let names: foldhash::HashSet<_> = removed.map(Child::plain_name).collect();
            members.retain(|member| !names.contains(&member.plain_name()));
        }
    }

    /// The value that these child positions lead to.
    pub fn at(&self, location: &[usize]) -> &Self {
        location.iter().fold(self, |node, position| &node.children()[*position].value)
    }

    /// As [`Self::at`], for positions that a write may have taken away since they were found.
    pub fn get(&self, location: &[usize]) -> Option<&Self> {
        location
            .iter()
            .try_fold(self, |node, position| Some(&node.children().get(*position)?.value))
    }

    pub fn at_mut(&mut self, location: &[usize]) -> &mut Self {
        location.iter().fold(self, |node, position| node.child_mut(*position))
    }

    /// Puts back an earlier copy of the value at `location`, the only one edited since.
    pub fn restore(&mut self, location: &[usize], earlier: Self, was_edited: bool) {
        *self.at_mut(location) = earlier;
        if !was_edited {
            let mut node = self;
            for position in location {
                node.is_rewritten = false;
                node = &mut node.opened()[*position].value;
            }
        }
    }

    /// Where the member stands. Of two with one name, the last counts.
    #[inline]
    pub fn find_member(&self, name: &Name) -> Option<usize> {
        self.find_member_before(name, usize::MAX)
    }

    /// The same among the positions before `end`.
    pub fn find_member_before(&self, name: &Name, end: usize) -> Option<usize> {
        if self.shape() != Shape::Object {
            return None;
        }
        let members = self.children();
        let mut members = members[..end.min(members.len())].iter();
        if self.has_escaped_names.get() {
            members
                .rposition(|member| unquote(member.name).is_some_and(|plain| plain == name.plain))
        } else {
            // Testing the first letter here spares most calls to `memcmp`.
            let (wanted, initial) = (name.quoted.as_bytes(), name.quoted.as_bytes()[1]);
            members.map(|member| member.name.as_bytes()).rposition(|name| {
                name.len() == wanted.len() && name[1] == initial && name == wanted
            })
        }
    }

    /// Where each member stands whose name passes the test, hidden duplicates too.
    pub fn find_members(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<usize> {
        if self.shape() != Shape::Object {
            return Vec::new();
        }
        let members = self.children();
        (0..members.len()).filter(|position| is_wanted(&members[*position].plain_name())).collect()
    }

    /// Where the element stands. A negative index counts from the end.
    pub fn find_element(&self, index: i64) -> Option<usize> {
        if self.shape() != Shape::Array {
            return None;
        }
        let length = self.children().len();
        usize::try_from(from_start(index, length)).ok().filter(|position| *position < length)
    }

    /// The positions of all children, less the members that a later one of the same name hides.
    pub fn visible_positions(&self) -> Vec<usize> {
        let children = self.children();
        if self.shape() != Shape::Object {
            return (0..children.len()).collect();
        }
        let mut seen = foldhash::HashSet::default();
        let mut positions: Vec<usize> = (0..children.len())
            .rev()
            .filter(|position| seen.insert(children[*position].plain_name()))
            .collect();
        positions.reverse();
        positions
    }

    pub fn text(&self) -> Cow<'a, str> {
        if !self.is_edited() {
            return Cow::Borrowed(self.text);
        }
        let mut text = String::new();
        self.write(&mut text, usize::MAX);
        Cow::Owned(text)
    }

    /// The bytes of its text, or soon more than `stop_after`.
    #[inline]
    pub fn size(&self, stop_after: usize) -> usize {
        if self.is_edited() { self.edited_size(stop_after) } else { self.text.len() }
    }

    fn edited_size(&self, stop_after: usize) -> usize {
        let copied = self.copied_children();
        let mut size = if copied > 0 { self.text.len() } else { 2 };
        for (position, child) in self.children().iter().enumerate().skip(copied) {
            if size > stop_after {
                break;
            }
            let punctuation = usize::from(position > 0) + usize::from(!child.name.is_empty());
            size += punctuation + child.name.len() + child.value.size(stop_after - size);
        }
        size
    }

    /// Where members were only added, the original ones are copied in one piece.
    fn copied_children(&self) -> usize {
        if self.is_rewritten { 0 } else { self.children().len() - self.appended as usize }
    }

    /// The same value, able to borrow what lives less long. Its cells rule out a mere coercion.
    pub fn reborrow<'b>(self) -> Json<'b>
    where
        'a: 'b,
    {
        let Self { text, children, has_escaped_names, appended, is_rewritten } = self;
        let reborrow = |child: Child<'a>| Child { name: child.name, value: child.value.reborrow() };
        let children = children.into_inner().map_or_else(OnceCell::new, |children| {
            Vec::from_iter(children.into_iter().map(reborrow)).into()
        });
        Json { text, children, has_escaped_names, appended, is_rewritten }
    }

    /// Appends the value to `out`, and gives up soon after `out` grows past `stop_after` bytes.
    #[inline]
    pub fn write(&self, out: &mut String, stop_after: usize) {
        if self.is_edited() { self.write_edited(out, stop_after) } else { out.push_str(self.text) }
    }

    fn write_edited(&self, out: &mut String, stop_after: usize) {
        let is_object = self.shape() == Shape::Object;
        let copied = self.copied_children();
        out.push_str(&self.text[..if copied > 0 { self.text.len() - 1 } else { 1 }]);
        for (position, child) in self.children().iter().enumerate().skip(copied) {
            if out.len() > stop_after {
                return;
            }
            if position > 0 {
                out.push(',');
            }
            if !child.name.is_empty() {
                out.push_str(child.name);
                out.push(':');
            }
            child.value.write(out, stop_after);
        }
        out.push(if is_object { '}' } else { ']' });
    }
}

impl<'a> Child<'a> {
    /// The name without quotes or escapes; as spelt if it holds a lone surrogate.
    pub fn plain_name(&self) -> Cow<'a, str> {
        unquote(self.name).unwrap_or(Cow::Borrowed(self.name))
    }
}

/// Turns an index that may count from the end into one that counts from the start.
pub fn from_start(index: i64, length: usize) -> i64 {
    if index < 0 { index + length as i64 } else { index }
}

/// Whether the two are numbers of one value, however each is spelt.
pub fn is_same_number(one: &str, other: &str) -> bool {
    // Normalised first, since comparing would scale a number with a huge exponent.
    let value =
        |text: &str| Some(text.parse::<BigDecimal>().ok()?.normalized().into_bigint_and_exponent());
    value(one).is_some_and(|one| Some(one) == value(other))
}

/// The JSON pointer to a member of the value at `pointer`.
pub fn pointer_below(pointer: &str, name: &str) -> String {
    format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"))
}

pub fn quote(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len() + 2);
    push_quoted(&mut quoted, text);
    quoted
}

pub fn push_quoted(out: &mut String, text: &str) {
    if text.bytes().any(|byte| matches!(byte, b'"' | b'\\' | ..b' ')) {
        return out.push_str(&serde_json::Value::from(text).to_string());
    }
    out.extend(["\"", text, "\""]);
}

/// The text of a JSON string, unless it holds a lone surrogate.
pub fn unquote(string: &str) -> Option<Cow<'_, str>> {
    if has_escape(string) {
        return serde_json::from_str(string).ok().map(Cow::Owned);
    }
    string.strip_prefix('"')?.strip_suffix('"').map(Cow::Borrowed)
}

/// Most strings are short, and for those this is quicker than a search by `char`.
pub fn has_escape(string: &str) -> bool {
    string.as_bytes().contains(&b'\\')
}

/// Follows JSON text byte by byte, to tell structure from the contents of strings.
#[derive(Default)]
pub struct StringTracker {
    inside: bool,
    escaped: bool,
}

impl StringTracker {
    /// Whether this next byte is part of a string, its quotes included.
    pub fn is_in_string(&mut self, byte: u8) -> bool {
        let was_inside = self.inside;
        match byte {
            _ if self.escaped => self.escaped = false,
            b'\\' => self.escaped = self.inside,
            b'"' => self.inside = !self.inside,
            _ => {}
        }
        was_inside || self.inside
    }
}

/// Removes the white space between tokens.
pub fn compact(text: &str) -> String {
    let mut strings = StringTracker::default();
    let mut compacted = text.to_owned();
    compacted
        .retain(|c| strings.is_in_string(c.try_into().unwrap_or(0)) || !c.is_ascii_whitespace());
    compacted
}

#[cfg(test)]
pub mod tests;
