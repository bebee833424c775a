//! Why a request got no usable reply, and what the user is told to do about it.

use std::error::Error;
use std::time::Duration;

use reqwest::StatusCode;

use crate::failure::Failure;

/// OpenSSL's words for the alerts by which a server refuses a client's certificate.
const CLIENT_CERTIFICATE_ALERTS: [&str; 5] = [
    "certificate required",
    "unknown ca",
    "bad certificate",
    "certificate unknown",
    "certificate expired",
];

pub struct SendError {
    pub kind: SendErrorKind,
    pub(super) node: String,
    /// The section of the configuration that describes the server.
    pub(super) section: &'static str,
}

/// Each reads as the rest of a sentence about the server, and quotes nothing of its URL.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SendErrorKind {
    #[error("names no node")]
    NoNode,
    #[error("does not answer: {0}")]
    Unreachable(String),
    #[error("did not answer within {}", humantime::format_duration(*.0))]
    TimedOut(Duration),
    #[error("has asked for a pause (Retry-After)")]
    Paused,
    #[error("sent a reply of over {0} bytes")]
    ReplyTooLarge(usize),
    #[error("redirects to {origin} ({status}), which inlay does not follow")]
    Redirected { origin: String, status: StatusCode },
    /// The credentials are refused, or cannot be had.
    #[error("wants other credentials")]
    Unauthorized(Failure),
    #[error("has a certificate that is not trusted")]
    UntrustedCertificate,
    #[error("wants a client certificate that it trusts")]
    WantsClientCertificate,
    #[error("does not speak TLS")]
    NoTls,
}

impl SendErrorKind {
    pub(super) fn of(error: &reqwest::Error, timeout: Duration) -> Self {
        let cause = root_cause(error);
        let has_any = |signs: &[&str]| signs.iter().any(|sign| cause.contains(sign));
        if error.is_timeout() {
            Self::TimedOut(timeout)
        } else if has_any(&["certificate verify failed"]) {
            Self::UntrustedCertificate
        } else if has_any(&CLIENT_CERTIFICATE_ALERTS) {
            Self::WantsClientCertificate
        } else if has_any(&["wrong version number", "packet length too long"]) {
            Self::NoTls
        } else {
            Self::Unreachable(cause)
        }
    }
}

impl From<&SendError> for Failure {
    fn from(SendError { kind, node, section }: &SendError) -> Self {
        use SendErrorKind::*;
        let fix = |name: &str, message| Self::needs_fix(format!("{section}.{name}"), message);
        match kind {
            Unreachable(cause) => Self::Transient(format!(
                "cannot reach {node}: {cause}; is {section}.url right, and the service up?"
            )),
            TimedOut(timeout) => Self::Transient(format!(
                "{node} did not answer within {section}.timeout ({})",
                humantime::format_duration(*timeout)
            )),
            Paused | ReplyTooLarge(_) => Self::Transient(format!("{node} {kind}")),
            NoNode => fix("url", kind.to_string()),
            Redirected { .. } => fix("url", format!("{node} {kind}; put the final address here")),
            NoTls => fix("url", format!("{node} {kind}; use http:// or another port")),
            Unauthorized(failure) => failure.clone(),
            UntrustedCertificate => fix(
                "ca_file",
                format!(
                    "the certificate of {node} is not trusted; name the authority that signed it here, and check that it is in date and names this host"
                ),
            ),
            WantsClientCertificate => {
                fix("cert_file", format!("{node} {kind}; set this and {section}.key_file"))
            }
        }
    }
}

impl From<SendError> for Failure {
    fn from(error: SendError) -> Self {
        Self::from(&error)
    }
}

/// The innermost error, which unlike the outer ones does not quote the URL.
pub(super) fn root_cause(error: &reqwest::Error) -> String {
    let mut cause: &dyn Error = error;
    while let Some(inner) = cause.source() {
        cause = inner;
    }
    cause.to_string()
}
