//! Turns the connection settings into URLs, headers and an HTTP client.

use reqwest::Client;
use reqwest::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use secrecy::ExposeSecret;
use url::Url;

use crate::config::{Access, Problem, Problems};

/// Each ends in a slash.
pub fn urls(written: &[&str], example: &str) -> Result<Vec<Url>, String> {
    let may_hold_password =
        written.iter().any(|text| text.contains(['@', '?', '#']) || text.matches(':').count() > 1);
    let parse = |text: &&str| {
        // An @ past the host means that a password's `/`, `?` or `#` cut the URL in the wrong place.
        let is_sound = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && !url[url::Position::BeforePath..].contains(['@', '?', '#'])
        };
        Url::parse(&format!("{}/", text.trim_end_matches('/'))).ok().filter(is_sound).ok_or_else(
            || {
                let shown =
                    if may_hold_password { "the value".to_owned() } else { format!("`{text}`") };
                format!("{shown} is not a URL such as `{example}`")
            },
        )
    };
    written.iter().map(parse).collect()
}

/// Each name occurs once, since servers refuse a repeated one. The user's value replaces inlay's.
pub fn headers(
    access: &Access<'_>,
    media_type: &'static str,
    problems: &mut Problems,
) -> HeaderMap {
    let mut headers = HeaderMap::new();
    // Compressing replies costs the search server CPU, which is the scarcest thing here.
    headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    headers.insert(ACCEPT, HeaderValue::from_static(media_type));
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    for (name, value) in &access.headers.0 {
        match (HeaderName::try_from(name), HeaderValue::try_from(value.expose_secret().trim())) {
            (Ok(name), Ok(mut value)) => {
                value.set_sensitive(true);
                headers.insert(name, value);
            }
            _ => problems.add(
                access.key("headers"),
                format!("{name:?} is not a valid header; use one line of plain text"),
            ),
        }
    }
    headers
}

pub fn client(access: &Access<'_>) -> Result<Client, Problem> {
    let authorities = match access.ca_file {
        Some(path) => super::read_authorities(&access.key("ca_file"), path)?,
        None => Vec::new(),
    };
    let identity = match (access.cert_file, access.key_file) {
        (Some(certificate), Some(key)) => {
            Some(super::read_identity(access.section, certificate, key)?)
        }
        (None, None) => None,
        _ => {
            let message = format!("goes together with {}; set both", access.key("key_file"));
            return Err(Problem::new(access.key("cert_file"), message));
        }
    };
    super::client(authorities, identity).map_err(|message| Problem::new(access.section, message))
}

/// Tells a TLS failure that no retry will mend from a passing one.
pub fn tls_problem(section: &str, node: &str, cause: &str) -> Option<Problem> {
    let has_any = |signs: &[&str]| signs.iter().any(|sign| cause.contains(sign));
    if has_any(&["certificate verify failed"]) {
        return Some(Problem::new(
            format!("{section}.ca_file"),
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
        return Some(Problem::new(
            format!("{section}.cert_file"),
            format!(
                "{node} wants a client certificate that it trusts; set this and {section}.key_file"
            ),
        ));
    }
    has_any(&["wrong version number", "packet length too long"]).then(|| {
        Problem::new(
            format!("{section}.url"),
            format!("{node} does not speak TLS; use http:// or another port"),
        )
    })
}
