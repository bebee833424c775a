//! The `Authorization` header, from the configuration or from a file that may rotate.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use reqwest::header::HeaderValue;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::config::{self, Elasticsearch, Problems, Secret};
use crate::search::failure::Failure;

pub struct Credentials {
    given: Option<Given>,
    header: Mutex<Option<HeaderValue>>,
}

struct Given {
    key: String,
    scheme: Scheme,
    secret: Location,
}

#[derive(Clone)]
enum Scheme {
    Basic { username: String },
    ApiKey,
    Bearer,
}

enum Location {
    Inline(SecretString),
    File(PathBuf),
}

impl Credentials {
    /// Also moves any `user:password@` out of `urls`, so that they are safe to print.
    pub fn new(config: &Elasticsearch, urls: &mut [Url], problems: &mut Problems) -> Self {
        let basic = Scheme::Basic { username: config.username.clone().unwrap_or_default() };
        let mut given: Vec<_> = [
            ("password", basic, &config.password, &config.password_file),
            ("api_key", Scheme::ApiKey, &config.api_key, &config.api_key_file),
            ("bearer_token", Scheme::Bearer, &config.bearer_token, &config.bearer_token_file),
        ]
        .into_iter()
        .flat_map(|(name, scheme, inline, file)| {
            let inline =
                inline.clone().map(|Secret(secret)| (name.to_owned(), Location::Inline(secret)));
            let file = file.clone().map(|path| (format!("{name}_file"), Location::File(path)));
            inline.into_iter().chain(file).map(move |(name, secret)| Given {
                key: format!("elasticsearch.{name}"),
                scheme: scheme.clone(),
                secret,
            })
        })
        .collect();
        given.extend(urls.iter_mut().filter_map(take_from_url).collect::<Vec<_>>().pop());

        match (&config.username, config.password.is_some() || config.password_file.is_some()) {
            (None, true) => {
                problems.add("elasticsearch.username", "is required with a password; add it")
            }
            (Some(_), false) => problems.add(
                "elasticsearch.password",
                "is required with elasticsearch.username; add it, or elasticsearch.password_file",
            ),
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
        Self { given, header: Mutex::new(header) }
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

    pub fn refused(&self) -> Failure {
        match &self.given {
            Some(given) => Failure::setup(
                &given.key,
                "the server refuses these credentials (401); check that they are right and have not expired",
            ),
            None => Failure::setup(
                "elasticsearch",
                "the server wants credentials (401); set `username` and `password`, `api_key` or `bearer_token`",
            ),
        }
    }
}

fn take_from_url(url: &mut Url) -> Option<Given> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (username, password) = (decode(url.username()), decode(url.password().unwrap_or_default()));
    url.set_username("").and(url.set_password(None)).ok()?;
    (!username.is_empty() || !password.is_empty()).then(|| Given {
        key: "elasticsearch.url".to_owned(),
        scheme: Scheme::Basic { username },
        secret: Location::Inline(password.into()),
    })
}

impl Given {
    fn header(&self) -> Result<HeaderValue, String> {
        let secret = match &self.secret {
            Location::Inline(secret) => secret.clone(),
            Location::File(path) => config::read_text(path)
                .map_err(|error| format!("cannot read {}: {error}", config::shown_path(path)))?
                .into(),
        };
        let secret = secret.expose_secret().trim_matches(['\r', '\n']);
        let text = match &self.scheme {
            _ if secret.is_empty() => return Err("the secret is empty; give it a value".to_owned()),
            Scheme::Basic { username } => {
                format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{secret}")))
            }
            Scheme::ApiKey if secret.contains(':') => {
                format!("ApiKey {}", BASE64_STANDARD.encode(secret.trim()))
            }
            Scheme::ApiKey => format!("ApiKey {}", secret.trim()),
            Scheme::Bearer => format!("Bearer {}", secret.trim()),
        };
        let mut header =
            HeaderValue::try_from(text).map_err(|_| "the secret must be one line of text")?;
        header.set_sensitive(true);
        Ok(header)
    }
}
