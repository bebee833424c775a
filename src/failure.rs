//! The one classification of a server's failures: retry, wait for a fix, or stop.

use std::fmt;

use crate::config::{Problem, Problems};

/// Why work against a server was not done. No record is ever at fault for one of these.
///
/// It is no [`std::error::Error`], so that `?` makes it an [`anyhow::Error`] with the right exit code.
#[derive(Clone, Debug)]
pub enum Failure {
    /// Retry, since it should pass by itself: no connection, overload, a garbled reply.
    Transient(String),
    /// Someone has to act, on credentials for example. A command ends, and a running worker waits.
    NeedsFix(Problems),
    /// Stop, since the job cannot go on as it is. `key` names the setting to change, if there is one.
    Fatal { key: Option<String>, message: String },
}

impl Failure {
    pub fn needs_fix(key: impl Into<String>, message: impl fmt::Display) -> Self {
        Problem::new(key, message).into()
    }

    pub fn fatal(message: impl fmt::Display) -> Self {
        Self::Fatal { key: None, message: format!("{message:#}") }
    }

    pub fn fatal_setting(key: impl Into<String>, message: impl fmt::Display) -> Self {
        Self::Fatal { key: Some(key.into()), message: message.to_string() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Transient(message) | Self::Fatal { key: None, message } => f.write_str(message),
            Self::Fatal { key: Some(key), message } => write!(f, "{key}: {message}"),
            Self::NeedsFix(problems) => {
                let errors: Vec<_> = problems.errors.iter().map(Problem::to_string).collect();
                f.write_str(&errors.join("; "))
            }
        }
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::NeedsFix(problem.into())
    }
}

impl From<Problems> for Failure {
    fn from(problems: Problems) -> Self {
        Self::NeedsFix(problems)
    }
}

/// A failure that names a setting becomes [`Problems`], and so exit code 2.
impl From<Failure> for anyhow::Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::NeedsFix(problems) => problems.into(),
            Failure::Fatal { key: Some(key), message } => {
                Problems::from(Problem { key, message }).into()
            }
            Failure::Transient(message) | Failure::Fatal { key: None, message } => {
                Self::msg(message)
            }
        }
    }
}
