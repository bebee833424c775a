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
}

impl Failure {
    pub fn setup(key: impl Into<String>, message: impl fmt::Display) -> Self {
        Self::Setup(vec![Problem::new(key, message)])
    }

    /// A search that got 403.
    pub fn forbidden(error: &ServerError) -> Self {
        let message = format!("the search was forbidden ({})", error.kind);
        match error.kind.as_str() {
            "security_exception" => Self::setup(
                "elasticsearch",
                format!("{message}; grant this user the `read` privilege on the index"),
            ),
            _ => Self::Passing(message),
        }
    }

    pub fn malformed(error: impl fmt::Display) -> Self {
        Self::Passing(format!("the reply is not what a search server sends: {error}"))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Passing(reason) => f.write_str(reason),
            Self::Setup(problems) => {
                f.write_str(&problems.iter().map(Problem::to_string).collect::<Vec<_>>().join("; "))
            }
        }
    }
}

impl From<Failure> for anyhow::Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Passing(reason) => anyhow::anyhow!(reason),
            Failure::Setup(problems) => Problems::from_iter(problems).into(),
        }
    }
}

/// The `error` of a reply or of one item.
#[derive(Clone, Debug)]
pub struct ServerError {
    pub kind: String,
    /// May quote the query, and so a record: not for logs, unless the query held none.
    pub reason: String,
}

impl ServerError {
    pub fn read(error: &Value) -> Self {
        let cause = error.pointer("/root_cause/0").unwrap_or(error);
        Self {
            kind: cause["type"].as_str().unwrap_or("error").to_owned(),
            reason: cause["reason"]
                .as_str()
                .or(error.as_str())
                .unwrap_or("no reason given")
                .to_owned(),
        }
    }
}
