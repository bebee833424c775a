//! The `Authorization` header, from the configuration or from a file that may rotate.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use reqwest::header::HeaderValue;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::config::{self, Access, Problem, Problems, Secret};

pub struct Credentials {
    section: &'static str,
    given: Option<Given>,
    header: Mutex<Option<HeaderValue>>,
}

struct Given {
    key: String,
    scheme: Scheme,
    source: SecretSource,
}

#[derive(Clone)]
enum Scheme {
    Basic { username: String },
    ApiKey,
    Bearer,
}

enum SecretSource {
    Inline(SecretString),
    File(PathBuf),
}

impl Credentials {
    /// Also moves any `user:password@` out of `urls`, so that they are safe to print.
    pub fn new(access: &Access<'_>, urls: &mut [Url], problems: &mut Problems) -> Self {
        let basic = Scheme::Basic { username: access.username.unwrap_or_default().to_owned() };
        let mut given = Vec::new();
        for (name, scheme, setting) in [
            ("password", basic, access.password),
            ("api_key", Scheme::ApiKey, access.api_key),
            ("bearer_token", Scheme::Bearer, access.bearer_token),
        ] {
            let mut add = |key, source| given.push(Given { key, scheme: scheme.clone(), source });
            if let Some(Secret(secret)) = setting.inline {
                add(access.key(name), SecretSource::Inline(secret.clone()));
            }
            if let Some(path) = setting.file {
                add(access.key(name) + "_file", SecretSource::File(path.into()));
            }
        }
        // All are collected, since each URL has to lose its password.
        let mut in_urls =
            Vec::from_iter(urls.iter_mut().filter_map(|url| take_from_url(access, url)));
        given.extend(in_urls.pop());

        let username = access.key("username");
        let password = access.key("password");
        match (access.username, access.password.inline.is_some() || access.password.file.is_some())
        {
            (None, true) => problems.add(username, "is required with a password; add it"),
            (Some(_), false) => problems
                .add(&password, format!("is required with {username}; add it, or {password}_file")),
            _ => {}
        }
        if let [first, second, ..] = &given[..] {
            problems.add(
                &second.key,
                format!("gives credentials, and so does {}; keep one of them", first.key),
            );
        }
        let given = given.pop();
        let header = given.as_ref().and_then(|given| problems.note(&given.key, given.header()));
        Self { section: access.section, given, header: Mutex::new(header) }
    }

    /// The setting that gives them, if any does.
    pub fn key(&self) -> Option<&str> {
        self.given.as_ref().map(|given| given.key.as_str())
    }

    pub fn header(&self) -> Option<HeaderValue> {
        self.header.lock().clone()
    }

    /// Reads the secret's file again. One caught in mid-rotation leaves the old secret in use.
    pub fn reread(&self) -> Option<HeaderValue> {
        let fresh = self.given.as_ref()?.header().ok()?;
        *self.header.lock() = Some(fresh.clone());
        Some(fresh)
    }

    pub fn refused(&self) -> Problem {
        match &self.given {
            Some(given) => Problem::new(
                &given.key,
                "these credentials were refused (401); check that they are right and have not expired",
            ),
            None => Problem::new(
                self.section,
                format!(
                    "credentials are required (401); set `username` and `password`{} or `bearer_token`",
                    if self.section == "elasticsearch" { ", `api_key`" } else { "" }
                ),
            ),
        }
    }

    /// For a server on AWS that has asked for a signature.
    pub fn unsigned(&self) -> Problem {
        Problem::new(
            format!("{}.aws", self.section),
            "is missing, and the domain's access policy allows only signed requests (403); add it, as in `aws: {region: eu-west-1}`, in place of any other credentials",
        )
    }
}

fn take_from_url(access: &Access<'_>, url: &mut Url) -> Option<Given> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let username = decode(url.username());
    let password = decode(url.password().unwrap_or_default());
    url.set_username("").and(url.set_password(None)).ok()?;
    (!username.is_empty() || !password.is_empty()).then(|| Given {
        key: access.key("url"),
        scheme: Scheme::Basic { username },
        source: SecretSource::Inline(password.into()),
    })
}

impl Given {
    fn header(&self) -> Result<HeaderValue, String> {
        let secret = match &self.source {
            SecretSource::Inline(secret) => secret.clone(),
            SecretSource::File(path) => config::read_text(path)
                .map_err(|error| format!("cannot read {}: {error}", config::shown_path(path)))?
                .into(),
        };
        let secret = secret.expose_secret().trim_matches(['\r', '\n']);
        let text = match &self.scheme {
            _ if secret.is_empty() => return Err("the secret is empty; give it a value".to_owned()),
            Scheme::Basic { username } => return basic_authorization(username, secret),
            Scheme::ApiKey if secret.contains(':') => {
                format!("ApiKey {}", BASE64_STANDARD.encode(secret.trim()))
            }
            Scheme::ApiKey => format!("ApiKey {}", secret.trim()),
            Scheme::Bearer => format!("Bearer {}", secret.trim()),
        };
        sensitive_header(&text)
    }
}

pub fn basic_authorization(username: &str, password: &str) -> Result<HeaderValue, String> {
    sensitive_header(&format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}"))))
}

pub fn sensitive_header(text: &str) -> Result<HeaderValue, String> {
    let mut header =
        HeaderValue::try_from(text).map_err(|_| "the secret must be one line of text")?;
    header.set_sensitive(true);
    Ok(header)
}
