//! The one HTTP client, for the search cluster, the Schema Registry and OIDC's token endpoint.

mod aws;
mod client;
mod credentials;
mod error;
mod nodes;
mod redirect;
mod tls;

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

pub use aws::{AwsKeyring, RequestSigner, presigned_url};
pub use client::{HttpClient, MAX_REPLY_SIZE, Reply, Request};
pub use credentials::basic_authorization;
pub use error::{SendError, SendErrorKind};
pub use nodes::{Balancing, ServerNode, parse_urls};
pub use tls::{authorities_in, read_authorities};

pub const LONGEST_DELAY: Duration = Duration::from_secs(2);

/// Jittered, so that workers do not return to a recovering server in step.
pub fn backoff() -> impl Iterator<Item = Duration> {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(50))
        .with_max_delay(LONGEST_DELAY)
        .with_jitter()
        .without_max_times()
        .build()
}

/// Text as one segment of a URL's path, or one value of its query.
pub fn escaped(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}
