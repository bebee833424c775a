//! The steps by which a path is followed through a schema.

/// A step, without what only a record can decide.
#[derive(Clone, Debug, PartialEq)]
pub enum Move {
    Members(Vec<String>),
    /// All members or elements.
    Children,
    SomeElements,
    /// The members of this name at any depth, or else all.
    Descendants(Option<String>),
    Predicate,
    Parent,
}

impl Move {
    pub fn member(name: &str) -> Self {
        Self::Members(vec![name.to_owned()])
    }
}
