//! Why a record cannot be enriched.

use std::fmt;

use super::named_enum;

named_enum!(Kind {
    InvalidJson => "invalid_json",
    NotAnObject => "not_an_object",
    TooLarge => "too_large",
    TooDeep => "too_deep",
    BadKey => "bad_key",
    TooManyHits => "too_many_hits",
    MissingValue => "missing_value",
    Conflict => "conflict",
    Miss => "miss",
    Unavailable => "unavailable",
    BadDocument => "bad_document",
    Refused => "refused",
    InvalidRecord => "invalid_record",
    UnknownSchema => "unknown_schema",
    WrongType => "wrong_type",
    Inexact => "inexact",
});

impl Kind {
    /// The message may be logged, so it must not quote the record.
    pub fn because(self, message: impl Into<String>) -> Rejection {
        Rejection { kind: self, message: message.into(), lookup: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    pub kind: Kind,
    pub message: String,
    pub lookup: Option<String>,
}

impl Rejection {
    pub fn too_large(when: &str, limit: usize) -> Self {
        Kind::TooLarge.because(format!(
            "the record is over {limit} bytes {when} enrichment; raise limits.record_size to accept it"
        ))
    }

    pub fn out_of_memory() -> Self {
        Kind::TooLarge.because(
            "the record's parsed values, lookup keys and search results need more memory than one record may take; raise limits.record_size to accept it",
        )
    }

    /// Roughly the memory that it takes.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.message.len()
    }

    pub fn by_lookup(self, name: &str) -> Self {
        Self { lookup: Some(name.to_owned()), ..self }
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind.name())?;
        if let Some(lookup) = &self.lookup {
            write!(f, " in lookup `{lookup}`")?;
        }
        write!(f, ": {}", self.message)
    }
}
