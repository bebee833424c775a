//! Why a record cannot be enriched.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    InvalidJson,
    NotAnObject,
    TooLarge,
    TooDeep,
    BadKey,
    TooManyHits,
    MissingValue,
    Conflict,
    Miss,
    Unavailable,
    BadDocument,
    Refused,
    InvalidRecord,
    UnknownSchema,
    WrongType,
}

impl Kind {
    pub const ALL: [Self; 15] = [
        Self::InvalidJson,
        Self::NotAnObject,
        Self::TooLarge,
        Self::TooDeep,
        Self::BadKey,
        Self::TooManyHits,
        Self::MissingValue,
        Self::Conflict,
        Self::Miss,
        Self::Unavailable,
        Self::BadDocument,
        Self::Refused,
        Self::InvalidRecord,
        Self::UnknownSchema,
        Self::WrongType,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::InvalidJson => "invalid_json",
            Self::NotAnObject => "not_an_object",
            Self::TooLarge => "too_large",
            Self::TooDeep => "too_deep",
            Self::BadKey => "bad_key",
            Self::TooManyHits => "too_many_hits",
            Self::MissingValue => "missing_value",
            Self::Conflict => "conflict",
            Self::Miss => "miss",
            Self::Unavailable => "unavailable",
            Self::BadDocument => "bad_document",
            Self::Refused => "refused",
            Self::InvalidRecord => "invalid_record",
            Self::UnknownSchema => "unknown_schema",
            Self::WrongType => "wrong_type",
        }
    }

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
            "the record's opened values, keys and answers need more memory than one record may take; raise limits.record_size to accept it",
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
