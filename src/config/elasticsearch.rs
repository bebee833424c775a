//! The `elasticsearch` section.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::access::SecretSetting;
use super::{Access, Count, Flag, OneOrMany, Period, Properties, SearchAws, Secret};

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Elasticsearch {
    /// One node's URL or several; a path prefix is kept. Give this or `cloud_id`.
    pub url: OneOrMany<String>,
    /// An Elastic Cloud deployment's id.
    pub cloud_id: Option<String>,
    /// The user for basic authentication.
    pub username: Option<String>,
    /// That user's password.
    pub password: Option<Secret>,
    /// A file that holds the password, read again when the server refuses it.
    pub password_file: Option<PathBuf>,
    /// An API key, encoded or as `id:key`.
    pub api_key: Option<Secret>,
    /// A file that holds the API key, read again when the server refuses it.
    pub api_key_file: Option<PathBuf>,
    /// A bearer token.
    pub bearer_token: Option<Secret>,
    /// A file that holds the bearer token, read again when the server refuses it.
    pub bearer_token_file: Option<PathBuf>,
    /// Signs each request for Amazon OpenSearch Service or Serverless, in place of the credentials above.
    pub aws: Option<SearchAws>,
    /// PEM certificates to trust, besides the system's.
    pub ca_file: Option<PathBuf>,
    /// The PEM client certificate, followed by any intermediates.
    pub cert_file: Option<PathBuf>,
    /// The client certificate's PEM key, not encrypted.
    pub key_file: Option<PathBuf>,
    /// Extra request headers.
    pub headers: Properties,
    /// How long one request may take.
    pub timeout: Period,
    /// The most requests in flight.
    pub concurrency: Count,
    /// A ceiling on the keys that this worker sends to the cluster each second.
    pub max_lookups_per_second: Option<Count>,
    /// After failing this long, lookups end in the error `unavailable` until the cluster answers again. Without it an outage becomes lag.
    pub give_up_after: Option<Period>,
    /// Ask for many exact keys in one item of the multi-search.
    pub fold: Flag,
}

impl Elasticsearch {
    pub fn access(&self) -> Access<'_> {
        Access {
            section: "elasticsearch",
            username: self.username.as_deref(),
            password: SecretSetting::new(&self.password, &self.password_file),
            api_key: SecretSetting::new(&self.api_key, &self.api_key_file),
            bearer_token: SecretSetting::new(&self.bearer_token, &self.bearer_token_file),
            ca_file: self.ca_file.as_deref(),
            cert_file: self.cert_file.as_deref(),
            key_file: self.key_file.as_deref(),
            headers: &self.headers,
            media_type: "application/json",
            timeout: self.timeout.0,
        }
    }
}

impl Default for Elasticsearch {
    fn default() -> Self {
        Self {
            url: OneOrMany::default(),
            cloud_id: None,
            username: None,
            password: None,
            password_file: None,
            api_key: None,
            api_key_file: None,
            bearer_token: None,
            bearer_token_file: None,
            aws: None,
            ca_file: None,
            cert_file: None,
            key_file: None,
            headers: Properties::default(),
            timeout: Period::millis(30_000),
            concurrency: Count(4),
            max_lookups_per_second: None,
            give_up_after: None,
            fold: Flag(true),
        }
    }
}
