//! Fetches OIDC tokens for the brokers, as the `sasl.oauthbearer.*` properties say.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use reqwest::Certificate;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::assertion;
use super::tokens::{Token, TokenSource};
use crate::failure::Failure;
use crate::http::{self, HttpClient, Request, SendErrorKind};

const PREFIX: &str = "sasl.oauthbearer.";
const JWT_BEARER: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const AZURE_ENDPOINT: &str = "http://169.254.169.254/metadata/identity/oauth2/token";
const TIMEOUT: Duration = Duration::from_secs(20);

/// The errors of RFC 6749 by which a provider turns a client down.
const REFUSALS: [&str; 7] = [
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "invalid_scope",
    "unauthorized_client",
    "unsupported_grant_type",
    "access_denied",
];

/// The properties that inlay acts on and librdkafka never sees, less [`PREFIX`].
const OWN_PROPERTIES: [&str; 9] = [
    "method",
    "token.endpoint.url",
    "client.id",
    "client.secret",
    "scope",
    "extensions",
    "sub.claim.name",
    "grant.type",
    "metadata.authentication.type",
];

pub fn is_own_property(name: &str) -> bool {
    let is_own =
        |name: &str| OWN_PROPERTIES.contains(&name) || assertion::PROPERTIES.contains(&name);
    name.strip_prefix(PREFIX).is_some_and(is_own)
        || matches!(name, "https.ca.location" | "https.ca.pem")
}

/// Has no `Debug`: its properties hold secrets.
pub struct Oidc {
    /// Without [`PREFIX`].
    properties: BTreeMap<String, String>,
    grant: Grant,
    client: HttpClient,
    /// The setting under which the properties stand.
    config_key: String,
    /// Names and values in turn.
    extensions: Vec<String>,
}

/// How the client proves who it is.
enum Grant {
    ClientCredentials,
    JwtBearer,
    AzureMetadata,
}

impl Oidc {
    /// `None` if the properties do not ask for OIDC.
    pub fn new(config_key: &str, all: &BTreeMap<&str, &str>) -> Result<Option<Self>, String> {
        let own = all
            .iter()
            .filter_map(|(name, value)| Some((name.strip_prefix(PREFIX)?.into(), (*value).into())));
        let properties: BTreeMap<String, String> = own.collect();
        let is = |name: &str, value: &str| {
            properties.get(name).is_some_and(|set| set.eq_ignore_ascii_case(value))
        };
        for (name, allowed) in [
            ("method", ["default", "oidc"]),
            ("grant.type", ["client_credentials", JWT_BEARER]),
            ("metadata.authentication.type", ["none", "azure_imds"]),
        ] {
            if properties.contains_key(name) && !allowed.iter().any(|value| is(name, value)) {
                return Err(format!("{PREFIX}{name} is not one of {}", allowed.join(", ")));
            }
        }
        let uses_tokens =
            all.get("sasl.mechanism").is_some_and(|name| name.eq_ignore_ascii_case("OAUTHBEARER"))
                && all
                    .get("security.protocol")
                    .is_some_and(|name| name.to_lowercase().starts_with("sasl"));
        if !uses_tokens || !is("method", "oidc") {
            return Ok(None);
        }

        let required =
            |name: &str| properties.get(name).ok_or(format!("OIDC needs {PREFIX}{name}; add it"));
        let is_azure = is("metadata.authentication.type", "azure_imds");
        let url = required("token.endpoint.url").map(String::as_str);
        let url = if is_azure { url.unwrap_or(AZURE_ENDPOINT) } else { url? };
        let mut url =
            Url::parse(url).map_err(|_| format!("{PREFIX}token.endpoint.url is not a URL"))?;
        let mut headers = HeaderMap::new();
        headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
        let form = HeaderValue::from_static("application/x-www-form-urlencoded");
        let grant = if is_azure {
            let mut options =
                properties.get("config").into_iter().flat_map(|config| config.split(','));
            if let Some(query) = options.find_map(|option| option.trim().strip_prefix("query=")) {
                url.set_query(Some(query));
            }
            headers.insert("metadata", HeaderValue::from_static("true"));
            Grant::AzureMetadata
        } else if is("grant.type", JWT_BEARER) {
            assertion::make(&properties)?;
            headers.insert(CONTENT_TYPE, form);
            Grant::JwtBearer
        } else {
            let basic =
                http::basic_authorization(required("client.id")?, required("client.secret")?)?;
            headers.extend([(AUTHORIZATION, basic), (CONTENT_TYPE, form)]);
            Grant::ClientCredentials
        };
        let mut extensions = Vec::new();
        for pair in properties.get("extensions").into_iter().flat_map(|list| list.split(',')) {
            let (name, value) =
                pair.split_once('=').ok_or(format!("write {PREFIX}extensions as `a=1,b=2`"))?;
            extensions.extend([name.trim().to_owned(), value.to_owned()]);
        }
        let client = HttpClient::for_url(url, authorities(all)?, headers, TIMEOUT)?;
        Ok(Some(Self { properties, grant, client, config_key: config_key.to_owned(), extensions }))
    }

    async fn token(&self) -> Result<Token, Failure> {
        let needs_fix = |message: String| Failure::needs_fix(&self.config_key, message);
        let request = self.request().map_err(needs_fix)?;
        let reply = self.client.send(self.client.current_node(), &request).await;
        let reply = reply.map_err(|error| match error.kind {
            SendErrorKind::UntrustedCertificate => needs_fix(
                "the token endpoint's certificate is not trusted; name the authority that signed it in https.ca.location".into(),
            ),
            kind => Failure::Transient(format!("the token endpoint {kind}")),
        })?;
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        if let Some(value) = body["access_token"].as_str() {
            return self.read_token(value, &body).map_err(needs_fix);
        }
        Err(match REFUSALS.into_iter().find(|refusal| body["error"] == *refusal) {
            Some(refusal) => needs_fix(format!(
                "the token endpoint refuses this client ({refusal}); check {PREFIX}client.id, {PREFIX}client.secret and {PREFIX}scope"
            )),
            None => Failure::Transient(format!(
                "the token endpoint answered {} with no token",
                reply.status
            )),
        })
    }

    fn request(&self) -> Result<Request, String> {
        let mut form = form_urlencoded::Serializer::new(String::new());
        match self.grant {
            Grant::AzureMetadata => return Ok(Request::get("")),
            Grant::ClientCredentials => form.append_pair("grant_type", "client_credentials"),
            Grant::JwtBearer => form
                .append_pair("grant_type", JWT_BEARER)
                .append_pair("assertion", &assertion::make(&self.properties)?),
        };
        form.extend_pairs(self.properties.get("scope").map(|scope| ("scope", scope)));
        Ok(Request::post("", form.finish()))
    }

    /// The brokers verify a token. The client only needs to know whose it is, and until when.
    fn read_token(&self, value: &str, reply: &Value) -> Result<Token, String> {
        let payload = value.split('.').nth(1).unwrap_or_default().trim_end_matches('=');
        let claims = BASE64_URL_SAFE_NO_PAD.decode(payload).unwrap_or_default();
        let claims: Value = serde_json::from_slice(&claims).unwrap_or_default();
        let claim = self.properties.get("sub.claim.name").map_or("sub", String::as_str);
        let Some(principal) = claims[claim].as_str().filter(|name| !name.is_empty()) else {
            return Err(format!(
                "the token is not a JWT with the claim `{claim}`; check {PREFIX}sub.claim.name"
            ));
        };
        let after = |start: SystemTime, seconds: &Value| {
            start.checked_add(Duration::try_from_secs_f64(seconds.as_f64()?).ok()?)
        };
        let expires = after(UNIX_EPOCH, &claims["exp"])
            .or_else(|| after(SystemTime::now(), &reply["expires_in"]));
        let expires = expires.ok_or("the token has no claim `exp`; have the provider add it")?;
        let extensions = self.extensions.clone();
        Ok(Token { value: value.to_owned(), principal: principal.to_owned(), expires, extensions })
    }
}

impl TokenSource for Oidc {
    fn fetch(&self) -> BoxFuture<'_, Result<Token, Failure>> {
        self.token().boxed()
    }
}

fn authorities(properties: &BTreeMap<&str, &str>) -> Result<Vec<Certificate>, String> {
    if let Some(pem) = properties.get("https.ca.pem") {
        return http::authorities_in(pem.as_bytes())
            .ok_or("https.ca.pem holds no certificate".into());
    }
    match properties.get("https.ca.location").map(Path::new) {
        Some(path) if path.is_dir() => {
            let files = path.read_dir().into_iter().flatten().flatten();
            Ok(files
                .filter_map(|file| http::read_authorities("", &file.path()).ok())
                .flatten()
                .collect())
        }
        // `probe` stands for the system's authorities, which are always trusted.
        Some(path) if path != "probe" => {
            http::read_authorities("https.ca.location", path).map_err(|problem| problem.to_string())
        }
        _ => Ok(Vec::new()),
    }
}
