//! Turns the connection settings into URLs, headers and a transport per node.

use std::path::Path;

use elasticsearch::auth::{ClientCertificate, Credentials};
use elasticsearch::cert::{Certificate, CertificateValidation};
use elasticsearch::http::headers::{HeaderMap, HeaderName, HeaderValue};
use elasticsearch::http::transport::{
    CloudId, SingleNodeConnectionPool, Transport, TransportBuilder,
};
use openssl::pkcs12::Pkcs12;
use openssl::pkey::PKey;
use openssl::stack::Stack;
use openssl::x509::X509;
use secrecy::ExposeSecret;
use url::Url;

use crate::config::{Elasticsearch, Problem, Problems};
use crate::search::failure::Failure;

pub fn urls(config: &Elasticsearch, problems: &mut Problems) -> Vec<Url> {
    let written: Vec<_> = config.url.split_at_commas().collect();
    match (&config.cloud_id, written.is_empty()) {
        (None, true) => problems.add(
            "elasticsearch.url",
            "is required, or elasticsearch.cloud_id; add one, as in `url: http://localhost:9200`",
        ),
        (Some(_), false) => problems
            .add("elasticsearch.cloud_id", "is set beside elasticsearch.url; keep one of them"),
        (Some(id), true) => {
            let parsed = CloudId::parse(id.trim())
                // The library's message quotes the value, which may be an API key in the wrong place.
                .map_err(|_| "is not a cloud id; copy it whole from the deployment's page");
            return problems
                .note("elasticsearch.cloud_id", parsed)
                .map(|id| id.url)
                .into_iter()
                .collect();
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
        Url::parse(text).ok().filter(is_sound).ok_or_else(|| {
            let shown =
                if may_hold_password { "the value".to_owned() } else { format!("`{text}`") };
            format!("{shown} is not a URL such as `http://localhost:9200`")
        })
    };
    let parsed: Result<Vec<_>, _> = written.into_iter().map(parse).collect();
    problems.note("elasticsearch.url", parsed).unwrap_or_default()
}

pub fn headers(config: &Elasticsearch, problems: &mut Problems) -> HeaderMap {
    let mut headers = HeaderMap::new();
    // Compressing replies costs the search server CPU, which is the scarcest thing here.
    headers.insert("accept-encoding", HeaderValue::from_static("identity"));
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

pub fn transport(config: &Elasticsearch, url: Url) -> Result<Transport, Problem> {
    let mut builder = TransportBuilder::new(SingleNodeConnectionPool::new(url));
    if let Some(path) = &config.ca_file {
        let authorities = read_pem("elasticsearch.ca_file", path, "certificate", |pem| {
            Certificate::from_pem(pem).ok()
        })?;
        builder = builder.cert_validation(CertificateValidation::Full(authorities));
    }
    match (&config.cert_file, &config.key_file) {
        (Some(certificate), Some(key)) => {
            builder = builder.auth(Credentials::Certificate(identity(certificate, key)?))
        }
        (None, None) => {}
        _ => {
            return Err(Problem::new(
                "elasticsearch.cert_file",
                "goes together with elasticsearch.key_file; set both",
            ));
        }
    }
    builder.build().map_err(|error| {
        Problem::new("elasticsearch", format!("cannot set up the client: {error}"))
    })
}

/// The client library takes a client certificate only as PKCS #12.
fn identity(certificate: &Path, key: &Path) -> Result<ClientCertificate, Problem> {
    let read_chain = |pem: &[u8]| X509::stack_from_pem(pem).ok().filter(|chain| !chain.is_empty());
    let mut chain = read_pem("elasticsearch.cert_file", certificate, "certificate", read_chain)?;
    // The empty passphrase keeps OpenSSL from asking for one on the terminal.
    let key = read_pem("elasticsearch.key_file", key, "key without a passphrase", |pem| {
        PKey::private_key_from_pem_passphrase(pem, b"").ok()
    })?;
    let leaf = chain.remove(0);
    let bundle = || {
        let mut intermediates = Stack::new()?;
        chain.into_iter().try_for_each(|certificate| intermediates.push(certificate))?;
        Pkcs12::builder().pkey(&key).cert(&leaf).ca(intermediates).build2("")?.to_der()
    };
    let der = bundle().map_err(|_| {
        Problem::new(
            "elasticsearch.key_file",
            "is not the key of elasticsearch.cert_file; use a matching pair",
        )
    })?;
    Ok(ClientCertificate::Pkcs12(der, None))
}

fn read_pem<T>(
    key: &str,
    path: &Path,
    what: &str,
    parse: impl Fn(&[u8]) -> Option<T>,
) -> Result<T, Problem> {
    let shown = crate::config::shown_path(path);
    let text = crate::config::read_text(path)
        .map_err(|error| Problem::new(key, format!("cannot read {shown}: {error}")))?;
    parse(text.as_bytes())
        .ok_or_else(|| Problem::new(key, format!("{shown} holds no {what} in PEM form")))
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
