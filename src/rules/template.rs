//! A lookup's `query` as a tree, whose leaves alone can take a record's values.

use serde_json::Value;

use super::Part;

#[derive(Debug)]
pub enum Template {
    Fixed(Value),
    /// That of the coordinate at this position.
    Value(usize),
    Array(Vec<Piece>),
    Object(Vec<(String, Piece)>),
    /// A clause that needs a field of its own type: `geo_distance`, `knn` or `percolate`.
    Typed {
        /// That of the coordinate which names the field.
        position: usize,
        clause: Box<Template>,
        /// False below `has_child` and `has_parent`, where it finds other documents than the lookup does.
        finds_hits: bool,
    },
}

#[derive(Debug)]
pub struct Piece {
    pub template: Template,
    pub need: Need,
}

/// What becomes of an object or an array when one of its pieces is left out.
#[derive(Clone, Debug, PartialEq)]
pub enum Need {
    /// It is left out too.
    Essential,
    /// It is left out once all such pieces are. An empty `bool` would match every document.
    Alternative,
    /// It stays, with this in the piece's place.
    Replaceable(Value),
}

/// Where a `{$path: …}` stands.
#[derive(Debug)]
pub struct Place {
    pub takes: Takes,
    pub is_optional: bool,
    /// Those that its clause names. They may be patterns, and a script has none.
    pub fields: Vec<String>,
}

/// The one kind of value that a place takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Takes {
    /// A string, a number or a boolean, or under `terms` a list of them.
    Scalar,
    /// A scalar, which is sent as a string.
    Text,
    Point,
    Vector,
    Document,
    /// One of a script's `params`: a scalar, or a list of them.
    Parameter,
    /// An object of those.
    Parameters,
}

impl Template {
    /// `parts` are those of a key.
    pub fn is_left_out(&self, parts: &[Part<'_>]) -> bool {
        match self {
            Self::Fixed(_) => false,
            Self::Value(position) => parts[*position] == Part::ABSENT,
            Self::Typed { clause, .. } => clause.is_left_out(parts),
            Self::Array(_) | Self::Object(_) => {
                let is_gone = |piece: &Piece| piece.template.is_left_out(parts);
                let mut alternatives =
                    self.pieces().filter(|piece| piece.need == Need::Alternative).peekable();
                (alternatives.peek().is_some() && alternatives.all(is_gone))
                    || self.pieces().any(|piece| piece.need == Need::Essential && is_gone(piece))
            }
        }
    }

    /// Whether any of the key's values stands in a clause that is not left out.
    pub fn keeps_a_value(&self, parts: &[Part<'_>]) -> bool {
        match self {
            _ if self.is_left_out(parts) => false,
            Self::Value(_) => true,
            Self::Typed { clause, .. } => clause.keeps_a_value(parts),
            _ => self.pieces().any(|piece| piece.template.keeps_a_value(parts)),
        }
    }

    pub fn member(&self, name: &str) -> Option<&Self> {
        let Self::Object(members) = self else { return None };
        members.iter().find(|(own, _)| own == name).map(|(_, piece)| &piece.template)
    }

    fn pieces(&self) -> impl Iterator<Item = &Piece> {
        let (elements, members): (&[Piece], &[(String, Piece)]) = match self {
            Self::Array(elements) => (elements, &[]),
            Self::Object(members) => (&[], members),
            _ => (&[], &[]),
        };
        elements.iter().chain(members.iter().map(|(_, piece)| piece))
    }
}
