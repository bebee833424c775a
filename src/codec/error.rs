//! What is wrong with a value and where in its record, or with the settings that a schema is derived by.

use std::borrow::Cow;

use crate::record::json::MAX_DEPTH;
use crate::record::{Kind, Rejection};

pub type Result<T, E = CodecError> = std::result::Result<T, E>;

/// A mistake, under the key of the setting that would correct it.
pub struct DeriveError {
    pub key: String,
    pub message: String,
}

/// Boxed, so that the results of the readers' smallest steps stay small.
#[derive(Debug)]
pub struct CodecError(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: Kind,
    reason: Cow<'static, str>,
    /// Holds only the schema's names, never a map's keys.
    path: String,
}

impl CodecError {
    #[cold]
    fn new(kind: Kind, reason: impl Into<Cow<'static, str>>) -> Self {
        Self(Box::new(Details { kind, reason: reason.into(), path: String::new() }))
    }

    /// Bytes that do not fit their schema.
    pub fn invalid(reason: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Kind::InvalidRecord, reason)
    }

    /// A value that does not fit its field.
    pub fn mismatch(reason: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Kind::WrongType, reason)
    }

    pub fn too_large() -> Self {
        Self::new(
            Kind::TooLarge,
            "the record holds more than its size or limits.record_size allows for; raise that to accept it",
        )
    }

    pub fn too_deep() -> Self {
        Self::new(Kind::TooDeep, format!("the record nests past {MAX_DEPTH} levels"))
    }

    pub fn is_mismatch(&self) -> bool {
        self.0.kind == Kind::WrongType
    }

    /// Notes that it lies below this member.
    pub fn below(mut self, name: &str) -> Self {
        self.0.path = format!("/{name}{}", self.0.path);
        self
    }

    /// `base` is the path of the value in which it was found.
    pub fn into_rejection(self, base: &str) -> Rejection {
        let Details { kind, reason, path } = *self.0;
        let place = match format!("{base}{path}") {
            path if path.is_empty() => "the record".to_owned(),
            path => format!("`{path}`"),
        };
        kind.because(match kind {
            Kind::InvalidRecord => format!("{place} does not fit its schema: {reason}"),
            Kind::WrongType => format!("{place} cannot be written: {reason}"),
            _ => reason.into_owned(),
        })
    }
}

/// For an error whose path starts at the record.
impl From<CodecError> for Rejection {
    fn from(error: CodecError) -> Self {
        error.into_rejection("")
    }
}
