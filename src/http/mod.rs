//! The HTTP client for every server that inlay talks to besides the brokers.

mod credentials;
pub mod settings;

use std::error::Error;
use std::path::Path;
use std::time::{Duration, SystemTime};

use backon::{BackoffBuilder, ExponentialBuilder};
use openssl::pkey::PKey;
use openssl::x509::X509;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::RETRY_AFTER;
use reqwest::redirect::{Attempt, Policy};
use reqwest::{Certificate, Client, Identity, Response, StatusCode};

pub use credentials::Credentials;

use crate::config::{self, Problem};

const MOST_REDIRECTS: usize = 5;
pub const LONGEST_DELAY: Duration = Duration::from_secs(2);
/// A longer `Retry-After` is more likely a mistake than a plan.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);

/// Jittered, so that workers do not return to a recovering server in step.
pub fn backoff() -> impl Iterator<Item = Duration> {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(50))
        .with_max_delay(LONGEST_DELAY)
        .with_jitter()
        .without_max_times()
        .build()
}

/// How long a server that failed a request asks to be left alone.
pub fn retry_after(response: &Response) -> Option<Duration> {
    if response.status().is_success() {
        return None;
    }
    let value = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    let pause = match value.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok()?,
    };
    Some(pause.min(LONGEST_RETRY_AFTER))
}

/// `authorities` are trusted besides the system's.
pub fn client(authorities: Vec<Certificate>, identity: Option<Identity>) -> Result<Client, String> {
    let mut builder = Client::builder()
        .user_agent(concat!("inlay/", env!("CARGO_PKG_VERSION")))
        .redirect(Policy::custom(follow_within_origin));
    for authority in authorities {
        builder = builder.add_root_certificate(authority);
    }
    if let Some(identity) = identity {
        builder = builder.identity(identity);
    }
    builder.build().map_err(|error| format!("cannot set up the client: {}", root_cause(&error)))
}

/// Headers and keys must not reach another server, and other statuses would drop the body.
fn follow_within_origin(attempt: Attempt<'_>) -> reqwest::redirect::Action {
    let keeps_request =
        matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let stays = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
    if keeps_request && stays && attempt.previous().len() <= MOST_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

/// Text as one segment of a URL's path, or one value of its query.
pub fn escaped(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

/// The innermost error, which unlike the outer ones does not quote the URL.
pub fn root_cause(error: &reqwest::Error) -> String {
    let mut cause: &dyn Error = error;
    while let Some(inner) = cause.source() {
        cause = inner;
    }
    cause.to_string()
}

pub fn authorities_in(pem: &[u8]) -> Option<Vec<Certificate>> {
    let mut authorities = Vec::new();
    for certificate in X509::stack_from_pem(pem).ok()? {
        authorities.push(Certificate::from_der(&certificate.to_der().ok()?).ok()?);
    }
    (!authorities.is_empty()).then_some(authorities)
}

/// `setting` is the key that names the file.
pub fn read_authorities(setting: &str, path: &Path) -> Result<Vec<Certificate>, Problem> {
    read_pem(setting, path, "certificate", authorities_in)
}

/// Reads the files that `cert_file` and `key_file` name in this section.
pub fn read_identity(section: &str, certificate: &Path, key: &Path) -> Result<Identity, Problem> {
    let (cert_file, key_file) = (format!("{section}.cert_file"), format!("{section}.key_file"));
    let chain = read_pem(&cert_file, certificate, "certificate", |pem| {
        X509::stack_from_pem(pem).ok().filter(|chain| !chain.is_empty())
    })?;
    // The empty passphrase keeps OpenSSL from asking for one on the terminal.
    let key = read_pem(&key_file, key, "key without a passphrase", |pem| {
        PKey::private_key_from_pem_passphrase(pem, b"").ok()
    })?;
    let mismatch =
        || Problem::new(&key_file, format!("is not the key of {cert_file}; use a matching pair"));
    if !chain[0].public_key().is_ok_and(|public| public.public_eq(&key)) {
        return Err(mismatch());
    }
    let chain: Vec<u8> = chain.iter().flat_map(|link| link.to_pem().unwrap_or_default()).collect();
    let key = key.private_key_to_pem_pkcs8().map_err(|_| mismatch())?;
    Identity::from_pkcs8_pem(&chain, &key).map_err(|_| mismatch())
}

fn read_pem<T>(
    setting: &str,
    path: &Path,
    what: &str,
    parse: impl Fn(&[u8]) -> Option<T>,
) -> Result<T, Problem> {
    let shown = config::shown_path(path);
    let text = config::read_text(path)
        .map_err(|error| Problem::new(setting, format!("cannot read {shown}: {error}")))?;
    parse(text.as_bytes())
        .ok_or_else(|| Problem::new(setting, format!("{shown} holds no {what} in PEM form")))
}
