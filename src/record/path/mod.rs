//! Record paths: Apache NiFi's RecordPath, read over JSON.

mod elements;
mod evaluate;
mod footprint;
mod functions;
mod merge;
mod moves;
mod nulls;
mod number;
mod outline;
mod parse;
mod plain;
mod scope;
mod short_number;
mod spelling;
mod target;
mod trace;
mod traits;
mod value;
mod walk;

use std::fmt;

pub use elements::ElementTarget;
pub use footprint::Footprint;
pub use merge::Overwrite;
pub use moves::Move;
pub use plain::{PlainPath, PlainStep};
pub use scope::{Outcomes, Scope};
pub use spelling::{spell_member, visit_values};
pub use target::{Target, WriteMode};
pub use value::Value;
pub use walk::Cursor;

use super::dotted::DottedPath;
use super::json::Name;
use functions::Function;

/// What the meaning of a path depends on, beyond its text.
#[derive(Clone, Copy, Default)]
pub struct Context<'c> {
    pub dotted_names: bool,
    /// The lookups that `outcome()` may name, in the order of the configuration.
    pub earlier: &'c [EarlierLookup],
    /// The `each` under which the path is evaluated.
    pub each: Option<&'c str>,
}

pub struct EarlierLookup {
    pub name: String,
    pub each: Option<String>,
}

/// A path, function call or comparison, with the text that the user wrote.
#[derive(Debug)]
pub struct RecordPath {
    source: String,
    expression: Expression,
}

#[derive(Debug)]
enum Expression {
    Literal(Value<'static>),
    Path(Path),
    Call(Function, Vec<Expression>),
    /// Steps into what a call gives.
    Within(Box<Expression>, Vec<Step>),
    Compare(Comparison, Box<[Expression; 2]>),
    /// Has one value for all siblings, so it is worked out once and not per element.
    Shared(Anchor, Box<Expression>),
}

/// The innermost value that an expression depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Anchor {
    Record,
    Parent,
    Current,
}

#[derive(Debug)]
struct Path {
    absolute: bool,
    steps: Vec<Step>,
}

#[derive(Debug)]
enum Step {
    Member(Name),
    /// Stands for consecutive members under `dotted_names: either`.
    Dotted(DottedPath),
    Members(Vec<Name>),
    /// Members at any depth: those of this name, or else all.
    Descendants {
        name: Option<Name>,
        dotted_names: bool,
    },
    Element(i64),
    /// Inclusive ranges of indices.
    Elements(Vec<(i64, i64)>),
    Children,
    Parent,
    Filter(Expression),
}

#[derive(Clone, Copy, Debug)]
enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl RecordPath {
    pub fn parse(source: &str, context: Context<'_>) -> Result<Self, SyntaxError> {
        let mut expression = parse::whole(source, context)?;
        if context.each.is_some() {
            expression = expression.shared_between_siblings();
        }
        Ok(Self { source: source.to_owned(), expression })
    }

    /// Parses something that is true or false.
    pub fn parse_predicate(source: &str, context: Context<'_>) -> Result<Self, SyntaxError> {
        let path = Self::parse(source, context)?;
        if !path.expression.is_predicate() {
            return Err(SyntaxError::new(source, source.len(), parse::EXPECTED_PREDICATE));
        }
        Ok(path)
    }

    /// Parses something that selects places in the record, as opposed to computing a value.
    pub fn parse_selector(source: &str, context: Context<'_>) -> Result<Self, SyntaxError> {
        let path = Self::parse(source, context)?;
        if !matches!(path.expression, Expression::Path(_)) {
            return Err(SyntaxError::new(source, 0, "expected a path such as `/items[*]`"));
        }
        Ok(path)
    }
}

impl fmt::Display for RecordPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

impl Expression {
    /// The expressions that it is made of, apart from the predicates in its steps.
    fn operands(&self) -> &[Self] {
        match self {
            Self::Literal(_) | Self::Path(_) => &[],
            Self::Call(_, arguments) => arguments,
            Self::Compare(_, sides) => &sides[..],
            Self::Within(inner, _) | Self::Shared(_, inner) => std::slice::from_ref(inner),
        }
    }

    /// Empty unless it is a path into the record.
    fn steps(&self) -> &[Step] {
        if let Self::Path(path) = self { &path.steps } else { &[] }
    }

    fn literal_text(&self) -> Option<String> {
        let Self::Literal(value) = self else { return None };
        Some(value.text().ok()?.into_owned())
    }

    fn is_predicate(&self) -> bool {
        match self {
            Self::Compare(..) => true,
            Self::Call(function, _) => function.is_test(),
            Self::Shared(_, inner) => inner.is_predicate(),
            _ => false,
        }
    }

    fn anchor(&self) -> Anchor {
        match self {
            _ if self.any(&mut Self::reads_element) => Anchor::Current,
            Self::Path(Path { absolute: true, .. }) => Anchor::Record,
            Self::Path(path) if matches!(path.steps.first(), Some(Step::Parent)) => Anchor::Parent,
            Self::Path(_) => Anchor::Current,
            Self::Shared(anchor, _) => *anchor,
            _ => self.operands().iter().map(Self::anchor).max().unwrap_or(Anchor::Record),
        }
    }

    fn shared_between_siblings(self) -> Self {
        match (self.anchor(), self) {
            (_, literal @ Self::Literal(_)) => literal,
            // Arithmetic reads an inner result as a number, and only text can be shared.
            (Anchor::Current, Self::Call(function, arguments))
            | (_, Self::Call(function @ Function::Arithmetic(_), arguments)) => Self::Call(
                function,
                arguments.into_iter().map(Self::shared_between_siblings).collect(),
            ),
            (Anchor::Current, Self::Compare(comparison, sides)) => {
                Self::Compare(comparison, sides.map(Self::shared_between_siblings).into())
            }
            (Anchor::Current, other) => other,
            (anchor, other) => Self::Shared(anchor, Box::new(other)),
        }
    }
}

/// A mistake in a path, shown with a caret under its column.
#[derive(Debug, thiserror::Error)]
#[error("{message} (column {column})\n  {path}\n  {caret:>column$}", caret = "^")]
pub struct SyntaxError {
    path: String,
    column: usize,
    message: String,
}

impl SyntaxError {
    pub fn new(path: &str, byte_offset: usize, message: impl Into<String>) -> Self {
        let column = path.char_indices().take_while(|(at, _)| *at < byte_offset).count() + 1;
        // A formatting width is 16 bits.
        Self { path: path.to_owned(), column: column.min(u16::MAX.into()), message: message.into() }
    }
}

#[cfg(test)]
mod tests;
