//! Turns the connection settings into URLs, headers and an HTTP client.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Client;
use reqwest::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use secrecy::ExposeSecret;
use url::Url;

use crate::config::{Elasticsearch, Problem, Problems};
use crate::http;
use crate::search::failure::Failure;

/// Each ends in a slash.
pub fn urls(config: &Elasticsearch, needs_url: bool, problems: &mut Problems) -> Vec<Url> {
    let written: Vec<_> = config.url.split_at_commas().collect();
    match (&config.cloud_id, written.is_empty()) {
        (None, true) if !needs_url => {}
        (None, true) => problems.add(
            "elasticsearch.url",
            "is required, or elasticsearch.cloud_id; add one, as in `url: http://localhost:9200`",
        ),
        (Some(_), false) => problems
            .add("elasticsearch.cloud_id", "is set beside elasticsearch.url; keep one of them"),
        (Some(id), true) => {
            // The value is not quoted, since it may be an API key in the wrong place.
            let url = url_in_cloud_id(id.trim())
                .ok_or("is not a cloud id; copy it whole from the deployment's page");
            return Vec::from_iter(problems.note("elasticsearch.cloud_id", url));
        }
        (None, false) => {}
    }
    let may_hold_password =
        written.iter().any(|text| text.contains(['@', '?', '#']) || text.matches(':').count() > 1);
    let parse = |text: &str| {
        // An @ past the host means that a password's `/`, `?` or `#` cut the URL in the wrong place.
        let is_sound = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && !url[url::Position::BeforePath..].contains(['@', '?', '#'])
        };
        Url::parse(&format!("{}/", text.trim_end_matches('/'))).ok().filter(is_sound).ok_or_else(
            || {
                let shown =
                    if may_hold_password { "the value".to_owned() } else { format!("`{text}`") };
                format!("{shown} is not a URL such as `http://localhost:9200`")
            },
        )
    };
    let parsed: Result<Vec<_>, _> = written.into_iter().map(parse).collect();
    problems.note("elasticsearch.url", parsed).unwrap_or_default()
}

/// A cloud id is a name, a colon, and `domain$cluster$kibana` in Base64.
fn url_in_cloud_id(id: &str) -> Option<Url> {
    let (_, encoded) = id.rsplit_once(':')?;
    let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    let mut parts = decoded.split('$').map(str::trim).filter(|part| !part.is_empty());
    let (domain, cluster) = (parts.next()?, parts.next()?);
    Url::parse(&format!("https://{cluster}.{domain}/")).ok()
}

pub fn headers(config: &Elasticsearch, problems: &mut Problems) -> HeaderMap {
    let mut headers = HeaderMap::new();
    // Compressing replies costs the search server CPU, which is the scarcest thing here.
    headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    for (name, value) in &config.headers.0 {
        match (HeaderName::try_from(name), HeaderValue::try_from(value.expose_secret().trim())) {
            (Ok(name), Ok(mut value)) => {
                value.set_sensitive(true);
                headers.insert(name, value);
            }
            _ => problems.add(
                "elasticsearch.headers",
                format!("{name:?} is not a valid header; use one line of plain text"),
            ),
        }
    }
    headers
}

pub fn client(config: &Elasticsearch) -> Result<Client, Problem> {
    let authorities = match &config.ca_file {
        Some(path) => http::read_authorities("elasticsearch.ca_file", path)?,
        None => Vec::new(),
    };
    let identity = match (&config.cert_file, &config.key_file) {
        (Some(certificate), Some(key)) => {
            Some(http::read_identity("elasticsearch", certificate, key)?)
        }
        (None, None) => None,
        _ => {
            let message = "goes together with elasticsearch.key_file; set both";
            return Err(Problem::new("elasticsearch.cert_file", message));
        }
    };
    http::client(authorities, identity).map_err(|message| Problem::new("elasticsearch", message))
}

/// Tells a TLS failure that no retry will mend from a passing one.
pub fn tls_problem(node: &str, cause: &str) -> Option<Failure> {
    let has_any = |signs: &[&str]| signs.iter().any(|sign| cause.contains(sign));
    if has_any(&["certificate verify failed"]) {
        return Some(Failure::setup(
            "elasticsearch.ca_file",
            format!(
                "the certificate of {node} is not trusted; name the authority that signed it here, and check that it is in date and names this host"
            ),
        ));
    }
    if has_any(&[
        "certificate required",
        "unknown ca",
        "bad certificate",
        "certificate unknown",
        "certificate expired",
    ]) {
        return Some(Failure::setup(
            "elasticsearch.cert_file",
            format!(
                "{node} wants a client certificate that it trusts; set this and elasticsearch.key_file"
            ),
        ));
    }
    has_any(&["wrong version number", "packet length too long"]).then(|| {
        Failure::setup(
            "elasticsearch.url",
            format!("{node} does not speak TLS; use http:// or another port"),
        )
    })
}
