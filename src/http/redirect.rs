//! Decides which redirects are followed.

use reqwest::header::LOCATION;
use reqwest::{Response, StatusCode};
use url::Url;

use super::error::SendErrorKind;

const MOST_REDIRECTS: usize = 5;

/// Where to send the request again, after so many redirects were `followed`.
pub fn target(response: &Response, followed: usize) -> Result<Url, SendErrorKind> {
    let status = response.status();
    let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
    let Some(url) = location.and_then(|location| response.url().join(location).ok()) else {
        return Err(SendErrorKind::Redirected { origin: "another address".to_owned(), status });
    };
    // Headers and keys must not reach another server, and other statuses would drop the body.
    if matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT)
        && url.origin() == response.url().origin()
        && followed < MOST_REDIRECTS
    {
        return Ok(url);
    }
    // Only the origin, since the rest may hold a token.
    Err(SendErrorKind::Redirected { origin: url.origin().ascii_serialization(), status })
}
