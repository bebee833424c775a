//! The ways in which asking the cluster can fail. None of them is a miss.

use std::fmt;

use elasticsearch::http::response::{Cause, Exception};
use reqwest::StatusCode;
use serde_json::Value;

use crate::failure::Failure;
use crate::http::{Reply, SendError, SendErrorKind};

pub type SearchResult<T> = Result<T, SearchFailure>;

/// A [`Failure`], or one of the cases in which asking for less, or for other keys, may succeed.
#[derive(Clone, Debug)]
pub enum SearchFailure {
    /// It says nothing about what was asked.
    Cluster(Failure),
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
    /// The result counts no shard, and nothing shows that any was searched.
    NoShards,
    /// The server lacks the API that a scroll needs for its later pages.
    NoScroll,
}

impl SearchFailure {
    pub fn transient(reason: impl Into<String>) -> Self {
        Self::Cluster(Failure::Transient(reason.into()))
    }

    pub fn needs_fix(key: impl Into<String>, message: impl fmt::Display) -> Self {
        Self::Cluster(Failure::needs_fix(key, message))
    }

    pub fn malformed(error: impl fmt::Display) -> Self {
        Self::transient(format!("the reply is not what Elasticsearch or OpenSearch sends: {error}"))
    }

    pub fn blocked(failure: &str, block: &ServerError) -> Self {
        Self::transient(format!("{failure}, until this block is lifted: {}", block.reason))
    }

    pub fn closed(index: &str) -> Self {
        Self::transient(format!("the index `{index}` is closed; open it"))
    }

    pub fn may_lie_with_keys(&self) -> bool {
        !matches!(self, Self::Cluster(_) | Self::NoShards | Self::NoScroll)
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

impl fmt::Display for SearchFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster(failure) => failure.fmt(f),
            Self::TimedOut(reason) | Self::TooMuch(reason) => f.write_str(reason),
            Self::SearchRefused(ServerError { status, kind, .. }) => {
                write!(f, "the search failed with status {status} ({kind})")
            }
            Self::RequestRefused(ServerError { status, kind, .. }) => {
                write!(f, "the request was refused with status {status} ({kind})")
            }
            Self::ReplyTooLarge(limit) => write!(f, "a reply is over {limit} bytes"),
            Self::UnreadableDocument => f.write_str("a reply holds a document that is not JSON"),
            Self::NoShards => f.write_str("the search cluster searched no shard"),
            Self::NoScroll => f.write_str("the search cluster has no scroll API"),
        }
    }
}

impl From<SendError> for SearchFailure {
    fn from(error: SendError) -> Self {
        match error.kind {
            SendErrorKind::TimedOut(_) => Self::TimedOut(Failure::from(error).to_string()),
            SendErrorKind::ReplyTooLarge(limit) => Self::ReplyTooLarge(limit),
            _ => Self::Cluster(error.into()),
        }
    }
}

impl From<SearchFailure> for Failure {
    fn from(failure: SearchFailure) -> Self {
        match failure {
            SearchFailure::Cluster(failure) => failure,
            other => Self::Transient(other.to_string()),
        }
    }
}

impl From<SearchFailure> for anyhow::Error {
    fn from(failure: SearchFailure) -> Self {
        Failure::from(failure).into()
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
    pub const BLOCKED: &str = "cluster_block_exception";
    pub const TOO_MANY_BUCKETS: &str = "too_many_buckets_exception";

    /// `exception` is `None` for what a proxy sends in its place.
    pub fn new(status: u16, exception: Option<&Exception>) -> Self {
        let error = exception.map(Exception::error);
        let root = error.and_then(|error| error.root_cause().first());
        let kind = root.map_or(error.and_then(|error| error.ty()), Cause::ty);
        let reason = root.map_or(error.and_then(|error| error.reason()), Cause::reason);
        let index = error.and_then(|error| {
            let details = error.additional_details();
            let named = root.map_or(details, Cause::additional_details).get("index");
            let of_shard = || details.get("failed_shards")?[0]["index"].as_str();
            named.and_then(Value::as_str).or_else(of_shard)
        });
        Self {
            status,
            kind: kind.unwrap_or(Self::FOREIGN).to_owned(),
            reason: reason.unwrap_or("no reason given").to_owned(),
            index: index.map(str::to_owned),
        }
    }

    pub fn of(reply: &Reply) -> Self {
        Self::new(reply.status.as_u16(), exception_in(reply).as_ref())
    }

    /// Whether the search server itself found fault with the request.
    pub fn is_bad_request(&self) -> bool {
        self.status == 400 && self.kind != Self::FOREIGN
    }
}

pub fn exception_in(reply: &Reply) -> Option<Exception> {
    serde_json::from_slice(&reply.body).ok()
}

/// Whether a gateway knows no such path. A search server would name the thing that it did not find.
pub fn lacks_api(reply: &Reply) -> bool {
    matches!(reply.status, StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED)
        && ServerError::of(reply).kind == ServerError::FOREIGN
}

pub fn unexpected_reply(reply: &Reply) -> String {
    match ServerError::of(reply).kind.as_str() {
        ServerError::FOREIGN => format!("the search cluster answered {}", reply.status),
        kind => format!("the search cluster answered {} ({kind})", reply.status),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error_in(body: &str) -> ServerError {
        ServerError::of(&Reply::new(StatusCode::BAD_REQUEST, body.into()))
    }

    #[test]
    fn the_root_cause_and_its_index_are_found() {
        let error = error_in(
            r#"{"error":{"root_cause":[{"type":"query_shard_exception","reason":"bad key"}],
            "type":"search_phase_execution_exception","reason":null,"header":{"a":"b"},
            "failed_shards":[{"index":"things","reason":{"type":"x"}}],"caused_by":{"type":"y"}},"status":400}"#,
        );
        assert_eq!([&error.kind, &error.reason], ["query_shard_exception", "bad key"]);
        assert_eq!(error.index.as_deref(), Some("things"));

        let error = error_in(r#"{"error":{"type":"index_closed_exception","index":"old"}}"#);
        assert_eq!(error.kind, "index_closed_exception");
        assert_eq!(error.index.as_deref(), Some("old"));
    }

    #[test]
    fn a_proxy_s_error_is_not_taken_for_the_server_s() {
        for body in ["", "<html>", "[]", r#"{"error":null}"#, r#"{"error":{"type":4}}"#] {
            assert!(!error_in(body).is_bad_request(), "{body}");
        }
        let error = error_in(r#"{"error":"no handler found"}"#);
        assert_eq!([&error.kind, &error.reason], [ServerError::FOREIGN, "no handler found"]);
    }
}
