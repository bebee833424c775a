//! Carries one HTTP request to the cluster, and its reply back.

mod cluster;
mod nodes;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::Value;

pub use cluster::Cluster;

use super::failure::{Failure, ServerError};
use crate::budget::Charge;

/// A reply is abandoned at this size, unless its request cannot be made smaller.
pub const MAX_REPLY_SIZE: usize = 8 << 20;

/// The seam under all that asks the cluster: tests put a failing one here.
pub trait Transport: Send + Sync {
    fn send<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Reply, Failure>>;
}

pub struct Request {
    pub method: Method,
    /// With its query string, and without a leading slash.
    pub path: String,
    pub body: Option<Bytes>,
    /// Whether it can be made smaller if its reply is over [`MAX_REPLY_SIZE`].
    pub is_divisible: bool,
}

impl Request {
    pub fn get(path: String) -> Self {
        Self { method: Method::GET, path, body: None, is_divisible: false }
    }

    pub fn post(path: &str, body: String) -> Self {
        let (path, body) = (path.to_owned(), Some(body.into()));
        Self { method: Method::POST, path, body, is_divisible: true }
    }
}

pub struct Reply {
    pub status: StatusCode,
    pub body: Vec<u8>,
    _charge: Charge,
}

impl Reply {
    pub fn new(status: StatusCode, body: Vec<u8>, charge: Charge) -> Self {
        Self { status, body, _charge: charge }
    }

    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Failure> {
        serde_json::from_slice(&self.body).map_err(|error| {
            // The server passes a stored document on as it is, comments and all.
            let is_in_document = error.is_syntax()
                && self.body.starts_with(b"{")
                && self.body.windows(10).any(|bytes| bytes == br#""_source":"#);
            if is_in_document {
                return Failure::UnreadableDocument;
            }
            // serde's own message could quote a document.
            Failure::malformed(format!("{:?} error at byte {}", error.classify(), error.column()))
        })
    }

    /// The `error` member of the body, or what stands for it in a proxy's error page.
    pub fn error(&self) -> Value {
        serde_json::from_slice::<Value>(&self.body)
            .map_or(Value::Null, |body| body.get("error").cloned().unwrap_or_default())
    }

    pub fn server_error(&self) -> ServerError {
        ServerError::read(self.status.as_u16(), &self.error())
    }

    pub fn unexpected(&self) -> String {
        match self.server_error().kind.as_str() {
            ServerError::FOREIGN => format!("the server answered {}", self.status),
            kind => format!("the server answered {} ({kind})", self.status),
        }
    }
}
