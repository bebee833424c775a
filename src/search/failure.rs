//! The ways in which asking the cluster can fail. None of them is a miss.

use std::fmt;

use serde_json::Value;

use crate::config::{Problem, Problems};

#[derive(Clone, Debug)]
pub enum Failure {
    /// It should pass by itself: no connection, overload, a partial or garbled reply.
    Passing(String),
    /// Someone has to act: credentials, a missing index, a mapping that does not fit.
    /// This ends start-up. Once running, the lookup waits for it to be mended.
    Setup(Vec<Problem>),

    // The rest may lie with what was asked, and so with one of the keys.
    /// The server refused one search of a request, or broke down on it.
    SearchRefused(ServerError),
    /// The server, or something before it, refused the request as a whole.
    RequestRefused(ServerError),
    TimedOut(String),
    /// A circuit breaker tripped, or a gateway lost patience. Less at once may pass.
    TooMuch(String),
    /// The reply was abandoned at this many bytes.
    ReplyTooLarge(usize),
    /// The server echoed a document that is not JSON.
    UnreadableDocument,
}

impl Failure {
    pub fn setup(key: impl Into<String>, message: impl fmt::Display) -> Self {
        Self::Setup(vec![Problem::new(key, message)])
    }

    pub fn malformed(error: impl fmt::Display) -> Self {
        Self::Passing(format!("the reply is not what a search server sends: {error}"))
    }

    pub fn closed(index: &str) -> Self {
        Self::Passing(format!("the index `{index}` is closed; open it"))
    }

    pub fn may_lie_with_keys(&self) -> bool {
        !matches!(self, Self::Passing(_) | Self::Setup(_))
    }

    pub fn may_lie_with_documents(&self) -> bool {
        self.is_about_size() || matches!(self, Self::UnreadableDocument)
    }

    /// Whether requests of this size are likely to fail whatever their keys.
    pub fn is_about_size(&self) -> bool {
        match self {
            Self::TimedOut(_) | Self::TooMuch(_) | Self::ReplyTooLarge(_) => true,
            Self::RequestRefused(error) => error.status == 413,
            _ => false,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Passing(reason) | Self::TimedOut(reason) | Self::TooMuch(reason) => {
                f.write_str(reason)
            }
            Self::Setup(problems) => {
                f.write_str(&problems.iter().map(Problem::to_string).collect::<Vec<_>>().join("; "))
            }
            Self::SearchRefused(ServerError { status, kind, .. }) => {
                write!(f, "the search failed with status {status} ({kind})")
            }
            Self::RequestRefused(ServerError { status, kind, .. }) => {
                write!(f, "the request was refused with status {status} ({kind})")
            }
            Self::ReplyTooLarge(limit) => write!(f, "a reply is over {limit} bytes"),
            Self::UnreadableDocument => f.write_str("a reply holds a document that is not JSON"),
        }
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::Setup(vec![problem])
    }
}

impl From<Failure> for anyhow::Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Setup(problems) => Problems::from_iter(problems).into(),
            other => anyhow::anyhow!(other.to_string()),
        }
    }
}

/// The `error` of a reply or of one search in it.
#[derive(Clone, Debug)]
pub struct ServerError {
    pub status: u16,
    /// The type of the root cause.
    pub kind: String,
    /// May quote the query, and so a record: not for logs, unless the query held none.
    pub reason: String,
    pub index: Option<String>,
}

impl ServerError {
    /// The kind of an error that does not have the form of a search server's.
    pub const FOREIGN: &str = "no search error";

    pub fn read(status: u16, error: &Value) -> Self {
        let cause = error.pointer("/root_cause/0").unwrap_or(error);
        let reason = cause["reason"].as_str().or(error.as_str());
        Self {
            status,
            kind: cause["type"].as_str().unwrap_or(Self::FOREIGN).to_owned(),
            reason: reason.unwrap_or("no reason given").to_owned(),
            index: cause["index"]
                .as_str()
                .or(error["failed_shards"][0]["index"].as_str())
                .map(str::to_owned),
        }
    }

    /// Whether the search server itself found fault with the request.
    pub fn is_bad_request(&self) -> bool {
        self.status == 400 && self.kind != Self::FOREIGN
    }
}
